"""Ascents, judged from the physics state at the moment that the order ends."""

import math
import re

import numpy as np
import pytest

import perilune
from flying import Bench, assert_orbit, fly_one

CLASSES = ["fast_frigate", "cargo_hauler", "long_range_explorer"]
PROFILES = ["gravity_turn", "optimal"]
PHASES = ["launch", "gravity_turn", "coast_to_apoapsis", "circularize", "complete"]
APOLLO = {"classes": {"apollo": {"dry_mass": 2512, "fuel_capacity": 2376, "thrust": 15_409, "isp": 309.4}}}
STILL_LUNA = {"bodies": [{"name": "Luna", "mu": 4.9028e12, "radius": 1_737_400}]}
BARE_EARTH = {"bodies": [{"name": "Earth", "mu": 3.986004418e14, "radius": 6_378_137, "rotation_period": 86_164.0905}]}


def ascend(body, lat=0.0, kind="fast_frigate", world=None, extra=None, ship=None, **order):
    site = {"body": body, "lat": lat, "lon": 23.47}
    return fly_one([{"type": "ascend", **order}], world, extra, landed=site, **{"class": kind}, **ship or {})


@pytest.mark.parametrize("profile", PROFILES)
@pytest.mark.parametrize("lat", [0, 35, -70, 90])
@pytest.mark.parametrize("kind", CLASSES)
def test_every_class_reaches_lunar_orbit_from_equator_to_pole(kind, lat, profile):
    (order,) = ascend("Luna", lat, kind, profile=profile).orders
    assert_orbit(order, 50e3, 50e3)
    assert order.phases == PHASES
    assert (order.resolved["target_body"], order.resolved["target_sma"]) == ("Luna", 1_787_400)


@pytest.mark.parametrize("profile", PROFILES)
@pytest.mark.parametrize(
    ("body", "kind", "altitude"),
    [*(("Callisto", kind, 200e3) for kind in CLASSES), ("Mars", CLASSES[0], 300e3), ("Earth", CLASSES[0], 200e3)],
)
def test_it_reaches_orbit_from_other_bodies_and_through_air(body, kind, altitude, profile):
    target = {"target_altitude": altitude} if body == "Mars" else {}
    assert_orbit(ascend(body, 28.5, kind, profile=profile, **target).orders[0], altitude, altitude)


@pytest.mark.parametrize(("kind", "best"), [("apollo", 1837), ("fast_frigate", 1777), ("cargo_hauler", 1986)])
def test_the_optimal_profile_is_within_3_percent_of_a_numerical_optimum(kind, best):
    (order,) = ascend("Luna", 0, kind, extra=STILL_LUNA | APOLLO, profile="optimal", target_altitude=50e3).orders
    assert_orbit(order, 50e3, 50e3)
    assert order.delta_v == pytest.approx(best, rel=0.03)


def test_the_example_matches_apollo_11s_ascent():
    """Apollo 11 Mission Report (MSC-00171): 1,850 m/s in 434.9 s of powered flight."""
    result = perilune.run("apollo-ascent")
    (order,) = result.ships["eagle"].orders
    assert_orbit(order, 50e3, 50e3)
    cutoff = next(event["time"] for event in result.events if event.get("phase") == "coast_to_apoapsis")
    assert (order.delta_v, cutoff) == pytest.approx((1850.2, 434.9), rel=0.02)
    assert order.resolved["profile"] == "optimal"


def test_the_profile_is_the_gravity_turn_wherever_that_will_do():
    assert ascend("Luna").orders[0].resolved["profile"] == "gravity_turn"


@pytest.mark.parametrize(
    ("keys", "code", "figures"),
    [
        ({"body": "Earth", "kind": "cargo_hauler"}, "insufficient_thrust", "400.0 kN"),
        ({"body": "Luna", "kind": "apollo", "extra": APOLLO, "profile": "gravity_turn"}, "insufficient_fuel", "2,020"),
        ({"body": "Earth", "lat": 28.5, "extra": BARE_EARTH, "inclination": 10}, "unreachable_inclination", "28.50°"),
        ({"body": "Earth", "target_altitude": 30e3}, "unsafe_orbit", "atmosphere"),
    ],
)
def test_what_cannot_be_done_is_refused_on_the_ground(keys, code, figures):
    ship = ascend(**keys)
    assert (ship.orders[0].reason_code, ship.status, ship.delta_v) == (code, "landed", 0)
    assert figures in ship.orders[0].reason


def test_a_ship_in_flight_is_refused():
    assert fly_one([{"type": "ascend"}], orbit={"body": "Luna", "altitude": 9e4}).orders[0].reason_code == "not_landed"


@pytest.mark.parametrize("profile", PROFILES)
@pytest.mark.parametrize(("lat", "inclination"), [(28.5, 90), (90, 90), (28.5, 28.5), (-10, 140), (0, 0)])
def test_it_steers_for_an_inclination_against_the_grounds_motion(lat, inclination, profile):
    ship = ascend("Earth", lat, extra=BARE_EARTH, inclination=inclination, target_altitude=200e3, profile=profile)
    assert_orbit(ship.orders[0], 200e3, 200e3, radius=6_378_137)
    normal = np.cross(ship.orders[0].end_state.position, ship.orders[0].end_state.velocity)
    assert math.degrees(math.acos(normal[2] / np.linalg.norm(normal))) == pytest.approx(inclination, abs=0.1)


def test_the_tick_changes_nothing():
    ends = {ascend("Luna", 12, world={"tick": tick}).orders[0].end_state for tick in (0.1, 60, 3600)}
    assert len(ends) == 1


@pytest.mark.parametrize("profile", PROFILES)
@pytest.mark.parametrize("sign", [1, -1])
def test_guidance_absorbs_engine_errors(sign, profile):
    errors = {"errors": {"thrust": 0.02 * sign, "isp": -0.01 * sign, "pointing": 0.2}}
    assert_orbit(ascend("Luna", 20, "cargo_hauler", ship=errors, profile=profile).orders[0], 50e3, 50e3)


def test_the_status_text_follows_the_phases():
    order = {"type": "ascend", "profile": "gravity_turn"}
    ship = {"name": "s", "class": "cargo_hauler", "landed": {"body": "Luna"}, "orders": [order]}
    bench, texts = Bench({"world": {"tick": 5}, "ships": [ship]}), []
    while not bench.timeline.finished:
        bench.advance()
        texts.append(bench.result().ships["s"].orders[0].status_text)
    assert texts[0] == "Ascent — launch"
    for pattern in (r"gravity turn, apo \d\dkm / 50km", r"coast to apoapsis, \d+° to apo", "^Circularize — "):
        assert any(re.search(pattern, text) for text in texts), pattern


@pytest.mark.parametrize("thrust", [15e3, 25e3, 40e3])
def test_a_cutoff_near_periapsis_coasts_most_of_the_way_round(thrust):
    kind = {"classes": {"a": {**APOLLO["classes"]["apollo"], "thrust": thrust, "fuel_capacity": 3000}}}
    ship = {"name": "s", "class": "a", "landed": {"body": "Luna"}, "orders": [{"type": "ascend", "profile": "optimal"}]}
    starts = {event.get("phase"): event["time"] for event in perilune.run({**kind, "ships": [ship]}).events}
    assert starts["circularize"] - starts["coast_to_apoapsis"] > 5 * (starts["complete"] - starts["circularize"])
