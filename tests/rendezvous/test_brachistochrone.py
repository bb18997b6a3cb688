import math
import os
import random
from itertools import pairwise

import pytest

import perilune
from flying import assert_orbit, fly_one
from journeys import GEOSTATIONARY, LOW_EARTH, LOW_LUNAR, Watched, assert_met, chase, random_chase
from perilune_automation.guidance.execution import Execution

FRIGATE_TANK, HAULER_TANK = 15e3, 60e3


def through_space(rock, offset):
    """Rest to rest over 1e9 m at 1 m/s², with 20 km/s to spend. The fuel is 0.2% of the mass."""
    at = lambda x: {"body": "Rock", "position": [x, offset, 0], "velocity": [0, 0, 0]}  # noqa: E731
    order = {"type": "rendezvous", "target": "target", "strategy": "brachistochrone", "budget": 1}
    fuel = 1e4 * math.expm1(20e3 / 9.80665e6)
    return {
        "bodies": [{"name": "Rock", **rock}],
        "classes": {"torch": {"dry_mass": 1e4, "fuel_capacity": fuel, "thrust": 1e4 + fuel / 2, "isp": 1e6}},
        "stations": [{"name": "target", "state": at(5e8)}],
        "ships": [{"name": "ship", "class": "torch", "state": at(-5e8), "orders": [order]}],
    }


def test_the_braking_fuel_is_not_spent_on_the_way():
    """By the closed form it cruises at 10 km/s and arrives at 110,000 s."""
    bench = Watched(through_space({"mu": 1e3, "radius": 10}, offset=1e8))
    bench.advance_to(55_000)
    assert math.hypot(*bench.result().ships["ship"].velocity) == pytest.approx(10e3, rel=3e-3)
    assert_met(result := bench.finish())
    assert result.ships["ship"].orders[0].ended == pytest.approx(110_000, rel=3e-3)


@pytest.mark.parametrize(
    "planet",
    [
        {"mu": 4.9028e12, "radius": 1_737.4e3},
        {"mu": 3.986004418e14, "radius": 6_378_137},
        {"mu": 1e12, "radius": 3e6, "atmosphere": {"density": 1.2, "scale_height": 1e5, "ceiling": 3e6}},
    ],
)
def test_it_goes_round_a_planet_on_the_line(planet):
    bench = Watched(through_space(planet, offset=0))
    assert_met(result := bench.finish())
    assert bench.least_headroom() > 0
    assert result.ships["ship"].orders[0].ended == pytest.approx(110_000, rel=0.03)


def test_with_fuel_to_spare_it_takes_the_time_of_the_closed_form():
    scenario = through_space({"mu": 1e3, "radius": 10}, offset=1e8)
    scenario["classes"]["torch"].update(dry_mass=1e4 - 100, fuel_capacity=130, thrust=1e4)
    assert perilune.run(scenario).ships["ship"].orders[0].ended == pytest.approx(2 * math.sqrt(1e9), rel=0.01)


@pytest.fixture(scope="module")
def to_luna():
    """The frigate, by each budget. Thrusting all the way would take more than its tank, so every one binds."""
    flights = {}
    for budget in (0.25, None, 0.75, "fastest", "efficient"):
        assert_met(result := perilune.run(chase(LOW_EARTH, LOW_LUNAR, **({"budget": budget} if budget else {}))))
        flights[budget] = 1 - result.ships["ship"].fuel / FRIGATE_TANK, result.ships["ship"].orders[0].ended
    return flights


@pytest.mark.parametrize(("budget", "share"), [(0.25, 0.25), (None, 0.5), (0.75, 0.75), ("fastest", 0.9)])
def test_a_budget_is_used_and_not_passed(to_luna, budget, share):
    assert 0.99 * share < to_luna[budget][0] <= share


def test_more_fuel_is_always_quicker(to_luna):
    times = [to_luna[budget][1] for budget in (0.25, None, 0.75, "fastest")]
    assert all(quicker < 0.9 * slower for slower, quicker in pairwise(times))


def test_efficient_is_the_least_fuel_within_twice_the_fastest_time(to_luna):
    share, time = to_luna["efficient"]
    assert 1.97 < time / to_luna["fastest"][1] <= 2
    poorer = perilune.run(chase(LOW_EARTH, LOW_LUNAR, budget=0.97 * share)).ships["ship"].orders[0]
    assert poorer.ended > 2 * to_luna["fastest"][1]


def test_efficient_does_not_settle_for_an_earlier_lap_of_its_target():
    keys = {"ship": {"class": "long_range_explorer"}, "world": {"attitude": "instant"}}
    start = {**LOW_EARTH, "inclination": 27.66, "longitude_of_ascending_node": 352.7}
    fastest, efficient = (perilune.run(chase(start, LOW_LUNAR, budget=one, **keys)) for one in ("fastest", "efficient"))
    assert 0 <= 2 * fastest.time - efficient.time < 3_500  # half a lap


@pytest.mark.parametrize("error", [-0.02, 0.02])
@pytest.mark.parametrize(("ship_class", "tank"), [("fast_frigate", FRIGATE_TANK), ("cargo_hauler", HAULER_TANK)])
def test_fastest_to_luna_keeps_enough_to_capture_with_a_faulty_engine(ship_class, tank, error):
    ship = {"class": ship_class, "errors": {"thrust": error, "isp": error, "pointing": 0.2}}
    bench = Watched(chase(LOW_EARTH, LOW_LUNAR, ship=ship, budget="fastest"))
    assert_met(result := bench.finish())
    assert result.ships["ship"].fuel >= 0.1 * tank and bench.least_headroom() > 0
    assert result.ships["ship"].orders[0].phases[-5:] == ["escape", "interplanetary", "capture", "approach", "complete"]


def test_100_kg_of_fuel_is_refused_the_trip_to_luna():
    ship = perilune.run(chase(LOW_EARTH, LOW_LUNAR, ship={"fuel": 100}, budget="fastest")).ships["ship"]
    order = ship.orders[0]
    assert (order.outcome, order.reason_code, order.delta_v, ship.fuel) == ("aborted", "insufficient_fuel", 0, 100)
    assert "has 2,436" in order.reason and 3_900 < order.details["needed"] < 4_500


def test_forced_it_sets_out_and_says_that_it_ran_dry():
    order = perilune.run(chase(LOW_EARTH, GEOSTATIONARY, ship={"fuel": 50}, force=True)).ships["ship"].orders[0]
    assert (order.outcome, order.reason_code) == ("aborted", "fuel_empty")


def test_an_ion_engine_is_refused_for_another_body():
    scenario = chase(LOW_EARTH, LOW_LUNAR, ship={"class": "ion"})
    scenario["classes"] = {"ion": {"dry_mass": 2e3, "fuel_capacity": 1e3, "thrust": 1, "isp": 4e3}}
    order = perilune.run(scenario).ships["ship"].orders[0]
    assert (order.reason_code, order.delta_v) == ("unreachable", 0) and "0.000333 m/s²" in order.reason


def test_a_chemical_engine_that_cannot_throttle():
    scenario = chase(LOW_EARTH, GEOSTATIONARY, ship={"class": "stage"}, budget="fastest")
    scenario["classes"] = {
        "stage": {"dry_mass": 2e3, "fuel_capacity": 1e4, "thrust": 1e5, "isp": 450, "min_throttle": 1}
    }
    assert_met(result := perilune.run(scenario))
    assert result.ships["ship"].fuel >= 1e3 and result.time < 12_000  # Hohmann's transfer alone takes 19,000 s


def test_it_waits_for_a_better_moment_only_as_long_as_it_may():
    patient, hasty = (
        perilune.run(chase(LOW_EARTH, LOW_LUNAR, budget=0.15, **keys)).ships["ship"].orders[0]
        for keys in ({}, {"max_wait": 60})
    )
    assert "phase" in patient.phases and patient.ended < hasty.ended
    assert hasty.outcome == "completed" and hasty.ended - hasty.details["transfer_time"] < 60 + 200  # with its approach


@pytest.mark.parametrize(
    ("start", "body", "altitude", "ship_class"),
    [
        (LOW_EARTH, "Luna", 100e3, "fast_frigate"),
        (LOW_LUNAR, "Earth", 400e3, "cargo_hauler"),
        (LOW_EARTH, "Earth", 35_786e3, "long_range_explorer"),
        (LOW_EARTH, "Mars", 400e3, "fast_frigate"),
    ],
)
def test_transfer(start, body, altitude, ship_class):
    order = {"type": "transfer", "strategy": "brachistochrone", "target_body": body, "target_altitude": altitude}
    ship = fly_one([order], orbit=start, **{"class": ship_class})
    assert ship.body == body
    assert_orbit(ship.orders[0], altitude, altitude)


@pytest.mark.parametrize("seed", range(int(os.environ.get("PERILUNE_SEEDS", 12))))
def test_any_chase_arrives_within_its_budget_and_clear_of_every_body(seed):
    bench = Watched(scenario := random_chase(seed))
    keys = scenario["ships"][0]
    order, tank = keys["orders"][0], bench.timeline.world.vehicles[keys["class"]].fuel_capacity
    result = bench.finish()
    if result.ships["ship"].orders[0].reason_code == "insufficient_fuel":  # between planets, it waits for no window
        assert "Mars" in str(scenario) and result.ships["ship"].fuel == tank
        return
    assert_met(result, order["target"], scenario["world"]["epoch"])
    assert bench.least_headroom() > 0
    assert 1 - result.ships["ship"].fuel / tank <= (0.9 if isinstance(order["budget"], str) else order["budget"])


@pytest.mark.parametrize("seed", range(int(os.environ.get("PERILUNE_SEEDS", 6))))
def test_it_is_taken_up_again_in_every_stage_on_the_budget_that_it_began_with(seed, monkeypatch):
    """The state is dropped once in each stage, at a random wake-up, as a migration drops it."""
    draw, dropped, fly = random.Random(seed), set(), Execution.fly

    def forgetful(execution, ship, keep=None):
        row = execution.phase or ""
        if row.startswith("brachistochrone") and row not in dropped and draw.random() < (0.1 if ship.throttle else 0.3):
            dropped.add(row)
            execution = execution._replace(phase=None, state=None)
        return fly(execution, ship, keep)

    monkeypatch.setattr(Execution, "fly", forgetful)
    start, target = draw.choice([(LOW_EARTH, LOW_LUNAR), (LOW_LUNAR, LOW_EARTH), (GEOSTATIONARY, LOW_EARTH)])
    ship, budget = {"errors": {"thrust": draw.uniform(-0.02, 0.02), "pointing": 0.2}}, draw.uniform(0.2, 0.8)
    scenario = chase({**start, "true_anomaly": draw.uniform(0, 360)}, target, ship=ship, budget=budget)
    if seed % 2:
        order = {"type": "transfer", "target_body": target["body"], "target_altitude": target["altitude"]}
        scenario["ships"][0]["orders"] = [{**order, "strategy": "brachistochrone", "budget": budget}]
    result = (bench := Watched(scenario)).finish()
    if seed % 2:
        assert_orbit(result.ships["ship"].orders[0], target["altitude"], target["altitude"])
    else:
        assert_met(result)
    assert len(dropped) >= 2 and bench.least_headroom() > 0
    assert 1 - result.ships["ship"].fuel / FRIGATE_TANK <= 1.002 * budget
