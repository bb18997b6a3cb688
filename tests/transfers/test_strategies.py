"""Each ballistic strategy against its definition, and against the closed forms of two-body transfers."""

import math
from functools import cache

import numpy as np
import pytest
from pytest import approx

import perilune
from flying import fly_one
from journeys import assert_met, chase
from perilune.matrix import cases, fly

MU, EARTH = 3.986004418e14, 6_371e3
LOW, HIGH = EARTH + 400e3, EARTH + 35_786e3
HOHMANN_TIME = math.pi * math.sqrt((0.5 * (LOW + HIGH)) ** 3 / MU)
LEAVING, REACHING = (math.sqrt(MU * (2 / radius - 2 / (LOW + HIGH))) for radius in (LOW, HIGH))
HOHMANN = LEAVING - math.sqrt(MU / LOW) + math.sqrt(MU / HIGH) - REACHING

LEO = {"body": "Earth", "altitude": 400e3}
GEO = {"body": "Earth", "altitude": 35_786e3, "true_anomaly": 90}
LLO = {"body": "Luna", "altitude": 100e3}
AHEAD = {**LEO, "true_anomaly": 60}
POINT_MASS = {"forces": []}
STRATEGIES = ("hohmann", "fast", "express", "parabolic", "lambert")


def flown(start, target, strategy, **keys):
    """The order's record, and when each phase first began."""
    result = perilune.run(chase(start, target, strategy=strategy, **keys))
    assert_met(result)
    began = {event["phase"]: event["time"] for event in reversed(result.events) if event["kind"] == "phase"}
    return result.ships["ship"].orders[0], began


@cache
def to_geo(strategy):
    return flown(LEO, GEO, strategy)


def test_hohmann_is_the_textbook_transfer():
    order, _ = flown(LEO, GEO, "hohmann", world=POINT_MASS)
    assert order.delta_v == approx(HOHMANN, rel=1e-3)
    assert order.details["transfer_time"] == approx(HOHMANN_TIME, rel=0.02)
    assert order.phases == ["transfer_plan", "phase", "departure", "coast", "arrival", "approach", "complete"]


@pytest.mark.parametrize(
    ("soi", "ship_class", "most"),
    [("same", "fast_frigate", 3_935), ("same", "cargo_hauler", 4_240), ("cross", "fast_frigate", 4_400)],
)
def test_hohmann_keeps_to_its_budget(soi, ship_class, most):
    (flight,) = fly(cases(strategy="hohmann", target_type="station", soi=soi, ship_class=ship_class))
    assert flight.outcome == "completed"
    assert flight.delta_v <= most
    assert flight.phases[2:5] == (
        ["departure", "coast", "arrival"] if soi == "same" else ["escape", "interplanetary", "capture"]
    )


def test_hohmann_shares_a_change_of_plane_between_its_burns():
    tilt, shares = math.radians(28.5), np.linspace(0.0, 0.2, 2_001)

    def burn(before, after, angle):
        return np.sqrt(before**2 + after**2 - 2 * before * after * np.cos(angle))

    costs = burn(math.sqrt(MU / LOW), LEAVING, shares * tilt) + burn(
        REACHING, math.sqrt(MU / HIGH), (1 - shares) * tilt
    )
    order, _ = flown({**LEO, "inclination": 28.5}, GEO, "hohmann", world=POINT_MASS)
    assert costs.min() - 1 < order.delta_v < costs.min() + 15 < costs[0]


def test_hohmann_climbs_to_reverse_its_orbit():
    order, _ = flown(LEO, {**AHEAD, "inclination": 180}, "hohmann")
    assert "plane_change" in order.phases
    assert order.delta_v < 0.5 * 2 * math.sqrt(MU / LOW)


def test_hohmann_phases_as_gently_as_its_wait_allows():
    """Gaining an angle θ in n orbits costs 2·v·θ/(6π·n)."""
    order, began = flown(LEO, AHEAD, "hohmann", world=POINT_MASS)
    orbits = 86_400 // (math.tau * math.sqrt(LOW**3 / MU))
    assert order.delta_v == approx(2 * math.sqrt(MU / LOW) * math.radians(60) / (6 * math.pi * orbits), rel=0.1)
    assert began["departure"] <= 86_400 + 30


def test_hohmann_phases_from_the_higher_orbit_when_its_own_is_too_near_the_air():
    target = {**LEO, "altitude": 600e3, "true_anomaly": 300}
    order, _ = flown(LEO, target, "hohmann", max_wait="12 h")
    assert order.delta_v < 250  # 111 m/s to climb, and 120 to lose 60° in seven orbits up there


def test_a_weak_engine_departs_over_several_passes():
    tug = {"dry_mass": 1_000, "fuel_capacity": 500, "thrust": 300, "isp": 3_000}
    result = perilune.run({**chase(LEO, GEO, strategy="hohmann", ship={"class": "tug"}), "classes": {"tug": tug}})
    assert_met(result)
    assert result.ships["ship"].delta_v < math.sqrt(MU / LOW) - math.sqrt(MU / HIGH)  # what a slow spiral costs


@pytest.mark.parametrize(("strategy", "share"), [("fast", 0.75), ("express", 0.55)])
def test_quick_arcs_use_their_share_of_the_hohmann_time(strategy, share):
    order, began = to_geo(strategy)
    assert 0.95 * share * HOHMANN_TIME < order.details["transfer_time"] <= share * HOHMANN_TIME
    assert began["approach"] - began["departure"] == approx(order.details["transfer_time"], abs=60)


@pytest.mark.parametrize(("strategy", "share"), [("fast", 0.75), ("express", 0.55)])
def test_quick_arcs_to_luna_beat_a_hohmann_transfer_to_its_perigee(strategy, share):
    order, _ = flown(LEO, LLO, strategy, ship={"class": "cargo_hauler"})
    assert order.details["transfer_time"] <= share * math.pi * math.sqrt((0.5 * (LOW + 356_400e3)) ** 3 / MU)


@pytest.mark.parametrize("target", [GEO, LLO])
def test_parabolic_coasts_at_the_speed_of_escape(target):
    order, began = flown(LEO, target, "parabolic")
    midway = began.get("departure", began.get("escape")) + 0.5 * order.details["transfer_time"]
    ship = perilune.run(chase(LEO, target, strategy="parabolic", world={"duration": midway})).ships["ship"]
    assert math.hypot(*ship.velocity) == approx(math.sqrt(2 * MU / math.hypot(*ship.position)), rel=1e-3)


def test_haste_costs_more():
    orders = [to_geo(strategy)[0] for strategy in STRATEGIES[:4]]
    assert all(np.diff([order.delta_v for order in orders]) > 300)
    assert all(np.diff([order.details["transfer_time"] for order in orders]) < -1_000)


@pytest.mark.parametrize("flight_time", [4_000, 10_000, 30_000])
def test_lambert_takes_the_time_that_it_is_given(flight_time):
    order, _ = flown(LEO, GEO, "lambert", flight_time=flight_time)
    assert order.details["transfer_time"] == approx(flight_time, abs=1.0)
    assert order.delta_v > to_geo("lambert")[0].delta_v + 300


def test_lambert_goes_round_several_times_when_that_is_cheapest():
    order, _ = flown(LEO, {**LEO, "true_anomaly": -20}, "lambert", flight_time=22_480, world=POINT_MASS)
    assert order.delta_v == approx(2 * math.sqrt(MU / LOW) * math.radians(20) / (6 * math.pi * 4), rel=0.1)


def test_lambert_is_one_arc_where_hohmann_phases():
    """To GEO the cheapest arc is Hohmann's. In the ship's own orbit the two differ."""
    assert to_geo("lambert")[0].delta_v == approx(to_geo("hohmann")[0].delta_v, abs=5)
    hohmann, lambert = (flown(LEO, AHEAD, strategy)[0] for strategy in ("hohmann", "lambert"))
    assert hohmann.delta_v < 0.6 * lambert.delta_v
    for share in (0.6, 0.8):
        forced, _ = flown(LEO, AHEAD, "lambert", flight_time=share * lambert.details["transfer_time"])
        assert forced.delta_v > lambert.delta_v


@pytest.mark.parametrize("max_wait", [0, 3_000])
def test_max_wait_bounds_the_departure(max_wait):
    order, began = flown(LEO, GEO, "hohmann", max_wait=max_wait)
    assert began["approach"] - order.details["transfer_time"] <= max(max_wait + 0.1, 30)
    assert to_geo("hohmann")[1]["departure"] > max_wait + 60


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_transfer_ends_in_its_circle(strategy):
    order = {"type": "transfer", "target_body": "Luna", "target_altitude": "100 km", "strategy": strategy}
    errors = {"thrust": 0.02, "pointing": 0.2}
    end = fly_one([order], orbit=LEO, errors=errors, **{"class": "cargo_hauler"})
    assert (end.orders[0].outcome, end.body) == ("completed", "Luna")
    assert (end.orbit.periapsis_altitude, end.orbit.apoapsis_altitude) == approx((100e3, 100e3), abs=1_840)


def test_transfer_about_one_body_is_hohmanns():
    ship = fly_one([{"type": "transfer", "target_body": "Earth", "target_altitude": 35_786e3}], POINT_MASS, orbit=LEO)
    assert ship.orders[0].delta_v == approx(HOHMANN, rel=1e-3)


def test_earth_to_mars_waits_for_the_window():
    """A Hohmann transfer between the planets' mean orbits costs 5,650 m/s from and to 400 km, and takes 259 days."""
    result = perilune.run("earth-to-mars")
    ship, began = result.ships["freighter"], {e["phase"]: e["time"] for e in result.events if e["kind"] == "phase"}
    assert ship.orders[0].phases[1:5] == ["phase", "escape", "interplanetary", "capture"]
    assert (ship.orders[0].outcome, ship.body) == ("completed", "Mars")
    assert ship.orbit.periapsis_altitude == approx(400e3, abs=3_800)
    assert 30 < began["escape"] / 86_400 < 130
    assert ship.orders[0].delta_v < 1.1 * 5_650
