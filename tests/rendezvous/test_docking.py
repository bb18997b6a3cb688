import math

import pytest

import perilune
from flying import Bench
from journeys import LOW_EARTH, separation
from perilune_shared.wire.inputs import Despawn

METRES_PER_DEGREE = math.radians(6_771e3)
DOCK, UNDOCK = {"type": "dock", "target": "target"}, {"type": "undock"}


def beside(orders, metres=200, inclination=0, **ship):
    orbit = {**LOW_EARTH, "true_anomaly": metres / METRES_PER_DEGREE, "inclination": inclination}
    start = {} if "docked" in ship else {"orbit": orbit}
    ships = [{"name": "ship", "fuel": 100, "orders": orders, **start, **ship}]
    return {"stations": [{"name": "target", "orbit": LOW_EARTH}], "ships": ships}


def wait(duration):
    return {"type": "wait", "duration": duration}


@pytest.mark.parametrize("dock", [DOCK, {"type": "dock"}])
def test_a_docked_ship_is_refuelled_and_moves_with_its_station(dock):
    result = perilune.run(beside([dock, wait("2 d")]))
    assert (result.ships["ship"].status, result.ships["ship"].fuel) == ("docked", 15_000)
    assert separation(result) == pytest.approx((0, 0), abs=0.01)  # though drag would have taken it kilometres away
    assert [event["station"] for event in result.events if event["kind"] == "docked"] == ["target"]


@pytest.mark.parametrize(("keys", "figure"), [({"metres": 510}, "510 m"), ({"inclination": 0.04}, "5.4 m/s")])
def test_too_far_or_too_fast_is_refused_with_the_figures(keys, figure):
    ship = perilune.run(beside([DOCK], **keys)).ships["ship"]
    assert (ship.status, ship.fuel, ship.orders[0].reason_code) == ("flying", 100, "docking_refused")
    assert figure in ship.orders[0].reason


@pytest.mark.parametrize(
    "leave", [UNDOCK, {"type": "burn", "delta_v": 1}, {"type": "circularize", "target_altitude": 5e5}]
)
def test_undock_or_any_order_that_flies_releases_it(leave):
    result = perilune.run(beside([wait(100), leave, wait("1 d")], docked="target"))
    assert not result.failures and result.ships["ship"].status == "flying"
    assert separation(result)[0] > 100


def test_a_ship_that_is_not_docked_cannot_undock():
    assert perilune.run(beside([UNDOCK])).ships["ship"].orders[0].reason_code == "not_docked"


def test_a_ship_is_cast_off_when_its_station_is_despawned():
    bench = Bench(beside([wait(1_000)], docked="target"), shards=3)
    bench.advance(10)
    bench.admit(Despawn("target"))
    ship = bench.finish().ships["ship"]
    assert ship.status == "flying" and ship.altitude == pytest.approx(400e3, abs=20e3)


@pytest.mark.parametrize("strategy", ["hohmann", "brachistochrone"])
def test_from_one_dock_to_another_in_any_number_of_shards(strategy):
    trip = {"type": "rendezvous", "target": "high", "strategy": strategy, "dock": True}
    scenario = {**beside([wait(500), trip, wait(500)], docked="target"), "world": {"tick": 300}}
    scenario["stations"].append({"name": "high", "orbit": {"body": "Earth", "altitude": 2e6, "true_anomaly": 40}})
    result = perilune.run(scenario)
    assert (result.ships["ship"].status, result.ships["ship"].fuel) == ("docked", 15_000)
    assert separation(result, "high") == pytest.approx((0, 0), abs=0.01)
    assert Bench(scenario, 3).finish(ticks=1, reloading=True).digest == result.digest


def test_lunar_shuttle_could_not_land_without_refuelling():
    result = perilune.run("lunar-shuttle")
    shuttle = result.ships["shuttle"]
    ascent, rendezvous, landing = shuttle.orders
    assert not result.failures and shuttle.status == "landed"
    assert (shuttle.lat, shuttle.lon) == pytest.approx((0.674, 23.473), abs=math.degrees(5 / 1_737.4e3))
    assert ascent.end_state.fuel < rendezvous.end_state.fuel - landing.end_state.fuel
    assert rendezvous.end_state.fuel == 3_600
