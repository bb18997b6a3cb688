"""Trips that cannot be flown, and targets that don't stay put."""

import pytest

import perilune
from journeys import Watched, assert_met, chase
from perilune_shared.wire.inputs import Despawn

LEO = {"body": "Earth", "altitude": 400e3}
GEO = {"body": "Earth", "altitude": 35_786e3, "true_anomaly": 90}
LLO = {"body": "Luna", "altitude": 100e3}
TO_LUNA = {**LEO, "inclination": 27}
DAY = 86_400


def refusal(scenario):
    ship = perilune.run(scenario).ships["ship"]
    assert (ship.orders[0].outcome, ship.delta_v) == ("aborted", 0.0)
    return ship.orders[0]


@pytest.mark.parametrize("strategy", ["hohmann", "fast", "express", "parabolic", "lambert"])
def test_too_little_fuel_is_refused_with_the_figures(strategy):
    order = refusal(chase(LEO, LLO, strategy=strategy, ship={"fuel": 100}))
    assert order.reason_code == "insufficient_fuel"
    assert order.reason == f"needs {order.details['needed']:,.0f} m/s, has 2,436 (from Earth to Luna)"
    assert 3_900 < order.details["needed"] < 5_000


def test_lambert_takes_extra_burns_if_it_has_not_the_fuel_for_one_arc():
    result = perilune.run(chase(LEO, {**LEO, "true_anomaly": 60}, strategy="lambert", ship={"fuel": 10}))
    assert_met(result)
    assert result.ships["ship"].delta_v < 100


def test_force_flies_it_anyway():
    order = perilune.run(chase(LEO, GEO, strategy="hohmann", ship={"fuel": 100}, force=True)).ships["ship"].orders[0]
    assert (order.reason_code, round(order.delta_v)) == ("fuel_empty", 2_436)


@pytest.mark.parametrize("errors", [{}, {"thrust": -0.02, "pointing": 0.2}])
def test_the_hauler_keeps_enough_to_capture(errors):
    """With fuel for the escape but not the capture it stays at home. With 2% more than it asks for, it arrives."""
    hauler = {"class": "cargo_hauler", "errors": errors}
    order = refusal(chase(TO_LUNA, LLO, strategy="hohmann", ship={**hauler, "fuel": 2_400}))
    assert 3_300 < order.details["available"] < order.details["needed"]
    fuel = 2_400 * 1.02 * order.details["needed"] / order.details["available"]
    result = perilune.run(chase(TO_LUNA, LLO, strategy="hohmann", ship={**hauler, "fuel": fuel}))
    assert_met(result)
    assert 0 < result.ships["ship"].fuel < 0.04 * fuel


def test_an_arc_through_the_planet_is_refused():
    order = refusal(chase(LEO, {**LEO, "true_anomaly": 60}, strategy="express", max_wait=600))
    assert order.reason_code == "unreachable"
    assert "stays clear of Earth" in order.reason


def test_a_flight_time_beyond_the_engine_is_refused():
    order = refusal(chase(LEO, GEO, strategy="lambert", flight_time=1_000))
    assert order.reason_code == "insufficient_thrust"
    assert "26.1 m/s²" in order.reason


def test_a_target_that_will_crash_first_is_refused():
    falling = {"body": "Earth", "periapsis_altitude": -3_000e3, "apoapsis_altitude": 500e3, "true_anomaly": 180}
    order = refusal(chase(LEO, falling, strategy="hohmann"))
    assert order.reason_code == "unreachable"
    assert "will hit Earth" in order.reason


def test_a_trip_past_the_ephemeris_is_refused():
    order = refusal(chase(LEO, LLO, strategy="lambert", flight_time="20 d", world={"epoch": "2053-10-01"}))
    assert order.reason_code == "unreachable"


@pytest.mark.parametrize("tick", [1, 600])
@pytest.mark.parametrize("time", [2_000, 12_000, 24_000])
@pytest.mark.parametrize("delta_v", [2, 300])
def test_follows_a_target_that_burns(time, delta_v, tick):
    """Before the departure, in mid-course and on the doorstep."""
    burn = {"type": "burn", "delta_v": delta_v, "direction": "normal", "at": {"time": time}, "finite": True}
    bench = Watched(chase(LEO, GEO, "ships", {"tick": tick}, target_keys={"orders": [burn]}, strategy="hohmann"))
    result = bench.finish()
    assert_met(result)
    assert result.ships["ship"].delta_v < 3_900 + 4 * delta_v


def test_follows_a_target_that_moves_to_another_orbit_of_luna():
    orders = [{"type": "change_orbit", "apoapsis_altitude": "900 km", "inclination": 10, "not_before": 2 * DAY}]
    keys = {"target_keys": {"orders": orders}, "strategy": "hohmann", "max_wait": DAY}
    assert_met(perilune.run(chase(TO_LUNA, LLO, "ships", **keys)))


@pytest.mark.parametrize(("target", "days", "body"), [(LLO, 1.0, "Luna"), (GEO, 0.15, "Earth")])
def test_a_vanished_target_leaves_the_ship_in_a_lasting_orbit(target, days, body):
    bench = Watched(chase(LEO, target, strategy="fast", world={"tick": 60, "duration": 30 * DAY}, max_wait="2 h"))
    while bench.timeline.time < days * DAY:
        bench.advance(36)
    bench.admit(Despawn("target"))
    ship = bench.finish().ships["ship"]
    assert (ship.orders[0].reason_code, ship.body, ship.status) == ("unknown_target", body, "flying")
    assert ship.delta_v > 2_000
    assert bench.least_headroom() > 0
