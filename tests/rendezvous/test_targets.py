"""Targets that are near, that maneuver, that are in another shard, or that are lost on the way."""

import math

import pytest

import perilune
from flying import Bench
from journeys import GEOSTATIONARY, LOW_EARTH, LOW_LUNAR, Watched, assert_met, chase, separation
from perilune_shared.wire.inputs import Despawn, SetFuel
from perilune_shared.world.roster import shard_of

STRATEGIES = ["brachistochrone", "hohmann"]


def after_ship(orders, target=GEOSTATIONARY, errors=None, **keys):
    return chase(LOW_EARTH, target, "ships", target_keys={"orders": orders, "errors": errors or {}}, **keys)


def burn(delta_v, direction, time):
    return {"type": "burn", "delta_v": delta_v, "direction": direction, "not_before": time}


def assert_safe(ship):
    assert ship.status == "flying" and ship.throttle == 0
    assert ship.orbit.apoapsis_altitude and ship.orbit.periapsis_altitude > {"Earth": 130e3, "Luna": 0}[ship.body]


@pytest.mark.parametrize("ship_class", ["fast_frigate", "cargo_hauler"])
def test_a_neighbour_is_met_by_the_approach_alone(ship_class):
    scenario = chase(LOW_EARTH, {**LOW_EARTH, "true_anomaly": 0.05}, ship={"class": ship_class}, strategy="hohmann")
    assert_met(result := perilune.run(scenario))
    order = result.ships["ship"].orders[0]
    assert order.phases == ["approach", "complete"] and order.delta_v < 10


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("time", [300, 1_500, 2_150])
def test_a_target_that_maneuvers_is_still_met(strategy, time):
    assert_met(perilune.run(after_ship([burn(300, "normal", time)], strategy=strategy)))


@pytest.mark.parametrize("attitude", ["slew", "instant"])
def test_a_target_that_leaves_while_the_ship_is_braking_takes_a_new_plan(attitude):
    assert_met(result := perilune.run(after_ship([burn(3_000, "normal", 1_900)], world={"attitude": attitude})))
    assert result.ships["ship"].orders[0].phases.count("departure") == 2


def test_a_target_under_thrust_with_a_faulty_engine_is_met():
    steer = {"type": "steer", "attitude": "prograde", "throttle": 0.02, "duration": 1_800}
    assert_met(perilune.run(after_ship([steer], errors={"thrust": 0.02, "pointing": 0.2})))


def test_arrival_is_not_claimed_on_old_news():
    """The ship arrives in mid-tick, where the target would have been but for a burn that it has not yet heard of."""
    assert_met(result := perilune.run(after_ship([burn(20, "normal", 1_000)], world={"tick": 3_600})))
    assert result.ships["ship"].orders[0].ended > 3_600


def test_shards_and_reloads_change_no_bit():
    scenario = after_ship([burn(300, "normal", 900)], world={"tick": 60}, budget=0.25)
    scenario["ships"][0]["errors"] = {"thrust": -0.02, "pointing": 0.2}
    apart = next(count for count in range(2, 9) if shard_of("ship", count) != shard_of("target", count))
    assert_met(result := perilune.run(scenario))
    assert Bench(scenario, apart).finish(ticks=1, reloading=True).digest == result.digest


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("time", [2_000, 9_000, 12_000])
def test_a_target_that_is_despawned_leaves_the_ship_in_a_safe_orbit(strategy, time):
    bench = Watched(chase(LOW_EARTH, LOW_LUNAR, strategy=strategy))
    bench.advance_to(time)
    bench.admit(Despawn("target"))
    ship = bench.finish().ships["ship"]
    assert (ship.orders[0].outcome, ship.orders[0].reason_code) == ("aborted", "unknown_target")
    assert_safe(ship)
    assert bench.least_headroom() > 0


def test_a_ship_that_loses_its_fuel_stops_while_it_can():
    bench = Watched(chase(LOW_EARTH, LOW_LUNAR, budget="fastest"))
    bench.advance_to(200)
    bench.admit(SetFuel("ship", 100.0))
    ship = bench.finish().ships["ship"]
    assert (ship.orders[0].reason_code, ship.orders[0].phases[-1]) == ("insufficient_fuel", "safe_orbit")
    assert_safe(ship)


def test_a_retreat_survives_reloads():
    scenario = after_ship([burn(1_500, "retrograde", 3_000)], LOW_LUNAR, world={"tick": 600})
    ship = (result := perilune.run(scenario)).ships["ship"]
    assert (ship.orders[0].reason_code, ship.orders[0].phases[-1]) == ("target_crashed", "safe_orbit")
    assert "went to a safe orbit" in ship.orders[0].reason
    assert_safe(ship)
    assert Bench(scenario, 2).finish(ticks=1, reloading=True).digest == result.digest


@pytest.mark.parametrize(
    ("keys", "code"),
    [
        ({"target": "nobody"}, "unknown_target"),
        ({"target": "ship"}, "invalid_target"),
        ({"target": "Earth-Mars L1"}, "unknown_target"),
        ({"target": "grounded"}, "target_landed"),
        ({"dock": True}, "invalid_target"),
    ],
)
def test_a_target_that_cannot_be_met_is_refused(keys, code):
    scenario = chase(LOW_EARTH, LOW_LUNAR, "jumpgates")
    scenario["ships"][0]["orders"][0].update(keys)
    scenario["ships"].append({"name": "grounded", "landed": {"body": "Luna"}})
    order = perilune.run(scenario).ships["ship"].orders[0]
    assert (order.outcome, order.reason_code, order.delta_v) == ("aborted", code, 0)


def test_the_details_are_what_physics_shows():
    result = perilune.run(chase(LOW_EARTH, GEOSTATIONARY, world={"tick": 0.1}))
    details = result.ships["ship"].orders[0].details
    assert (details["distance"], details["relative_speed"]) == pytest.approx(separation(result), abs=0.01)
    assert math.isclose(details["transfer_time"], result.time, rel_tol=0.05)


@pytest.mark.parametrize(
    "engines",
    [
        {"thrust": 2, "rcs_thrust": 0},
        {"thrust": 0, "rcs_thrust": 50},
        {"thrust": 1e5, "min_throttle": 1, "rcs_thrust": 0},
    ],
)
def test_the_approach_makes_do_with_any_engine(engines):
    target = {**LOW_LUNAR, "altitude": 101e3, "true_anomaly": 0.1}
    scenario = chase(LOW_LUNAR, target, ship={"class": "tug"}, strategy="hohmann")
    scenario["classes"] = {"tug": {"dry_mass": 2e3, "fuel_capacity": 100, "isp": 300, **engines}}
    assert_met(perilune.run(scenario))
