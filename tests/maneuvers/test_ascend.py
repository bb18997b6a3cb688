"""Ascents, judged from the physics state at the moment that the order ends."""

import math
import random
import re

import numpy as np
import pytest

import perilune
from commands import perilune as command
from flying import Bench, assert_orbit, fly_one
from perilune_automation.guidance.execution import Execution
from perilune_shared.world.setting import build_world

CLASSES = ["fast_frigate", "cargo_hauler", "long_range_explorer"]
PROFILES = ["gravity_turn", "optimal"]
PHASES = ["launch", "gravity_turn", "coast_to_apoapsis", "circularize", "complete"]
APOLLO = {"classes": {"apollo": {"dry_mass": 2512, "fuel_capacity": 2376, "thrust": 15_409, "isp": 309.4}}}
HOPPER = {"classes": {"hopper": {"dry_mass": 985, "fuel_capacity": 15, "thrust": 10, "isp": 220}}}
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
    assert figures in ship.orders[0].reason and keys["body"] in ship.orders[0].reason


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


MARTIAN = {
    "classes": {
        "small": {"dry_mass": 557.1553, "fuel_capacity": 2435.8447, "thrust": 18679.9, "isp": 346, "drag_area": 3.7}
        | {"min_throttle": 0.1, "settling_time": 30},
        "large": {"dry_mass": 1894.2, "fuel_capacity": 61245.8, "thrust": 672094.8, "isp": 353, "drag_area": 30.8}
        | {"min_throttle": 0.1},
    },
    "world": {"epoch": "2036-05-14T00:00:00Z"},
}


def fly_all(scenario, kind, site, variants):
    """A ship for each pair of order keys and errors."""
    ships = [
        {"name": f"s{k}", "class": kind, "landed": site, "orders": [{"type": "ascend", **keys}], "errors": errors}
        for k, (keys, errors) in enumerate(variants)
    ]
    flown = perilune.run({**scenario, "ships": ships}).ships
    return [flown[ship["name"]].orders[0] for ship in ships]


def test_a_missed_cutoff_is_planned_again():
    """The ship is slow to turn, so it ends its main burn off the planned height."""
    draw, keys = random.Random(1), {"target_altitude": 312_107, "inclination": 90, "profile": "optimal"}
    errors = [{"thrust": 0.0111, "isp": 0.0064, "pointing": 0.175}] + [
        {"thrust": draw.uniform(-0.02, 0.02), "isp": draw.uniform(-0.01, 0.01), "pointing": draw.uniform(-0.2, 0.2)}
        for _ in range(39)
    ]
    orders = fly_all(MARTIAN, "small", {"body": "Mars", "lat": -11.98, "lon": 6.79}, [(keys, one) for one in errors])
    for order in orders:
        assert_orbit(order, 312_107, 312_107)
    assert max(order.delta_v for order in orders) < 1.05 * min(order.delta_v for order in orders)


def test_optimal_flies_what_the_gravity_turn_does_for_no_more():
    variants = [({"target_altitude": 436_572, "inclination": 69.92, "profile": one}, {}) for one in PROFILES]
    turn, optimal = fly_all(MARTIAN, "large", {"body": "Mars", "lat": 0, "lon": -148.52}, variants)
    assert_orbit(turn, 436_572, 436_572)
    assert_orbit(optimal, 436_572, 436_572)
    assert optimal.delta_v <= turn.delta_v


@pytest.mark.parametrize("inclination", [22, 98, 135, 150])
def test_the_gravity_turn_does_not_dive_into_the_air_in_any_direction(inclination):
    variants = [({"target_altitude": 240e3, "inclination": inclination, "profile": one}, {}) for one in PROFILES]
    turn, optimal = fly_all({}, "fast_frigate", {"body": "Earth", "lat": -22, "lon": 110}, variants)
    assert_orbit(turn, 240e3, 240e3)
    assert optimal.delta_v <= turn.delta_v < min(13_000, 1.06 * optimal.delta_v)


@pytest.mark.parametrize("profile", PROFILES)
@pytest.mark.parametrize(("body", "thrust", "fuel"), [("Luna", 14.5e3, 3e3), ("Mars", 8e4, 12e3), ("Earth", 9e5, 5e4)])
def test_a_weak_engine_costs_a_few_percent(body, thrust, fuel, profile):
    kind = {"classes": {"a": {"dry_mass": 2e3, "fuel_capacity": fuel, "thrust": thrust, "isp": 400, "drag_area": 4}}}
    variants = [({"profile": profile}, {"thrust": error}) for error in (0, -0.02)]
    sound, weak = fly_all(kind, "a", {"body": body, "lat": 10}, variants)
    assert (sound.outcome, weak.outcome) == ("completed", "completed"), weak.reason
    assert weak.delta_v < 1.04 * sound.delta_v


def thirsty_apollo(error):
    """It has little to spare for an orbit 400 km up, and then its engine proves thirsty."""
    extra = {"classes": {"apollo": {**APOLLO["classes"]["apollo"], "fuel_capacity": 2600, "min_throttle": 0.1}}}
    return ascend("Luna", 0, "apollo", None, extra, {"errors": {"isp": error}}, profile="optimal", target_altitude=4e5)


@pytest.mark.parametrize("error", [-0.09, -0.11])
def test_a_ship_that_cannot_reach_its_orbit_stops_in_a_lower_one(error):
    assert thirsty_apollo(0).orders[0].outcome == "completed"
    ship = thirsty_apollo(error)
    assert ship.orders[0].reason_code == "insufficient_fuel" and "lower, safe orbit" in ship.orders[0].reason
    assert 10e3 < ship.orbit.periapsis_altitude < 390e3 and ship.fuel > 0


def test_a_ship_that_can_reach_no_orbit_lands_again():
    ship = thirsty_apollo(-0.25)
    assert (ship.status, ship.orders[0].reason_code) == ("landed", "insufficient_fuel")
    assert "landed again on Luna" in ship.orders[0].reason


@pytest.mark.parametrize("lat", [0, 40, -90])
@pytest.mark.parametrize("body", ["Phobos", "Deimos"])
@pytest.mark.parametrize("kind", ["fast_frigate", "hopper"])
def test_the_default_orbit_lasts_about_a_small_moon(kind, body, lat):
    errors = {"errors": {"thrust": -0.02, "pointing": 0.2}}
    ship = ascend(body, lat, kind, {"duration": "7 d", "tick": 3600}, HOPPER, errors)
    assert (ship.orders[0].outcome, ship.status, ship.body) == ("completed", "flying", body), ship.orders[0].reason
    assert "warning" not in ship.orders[0].details


@pytest.mark.parametrize(
    ("body", "keys"),
    [("Deimos", {"inclination": 90}), ("Earth", {"target_altitude": 140e3}), ("Phobos", {"inclination": 0})],
)
def test_an_orbit_that_was_asked_for_and_will_not_last_gets_a_true_warning(body, keys):
    (order,) = ascend(body, **keys).orders
    number, unit = re.search(r"will not last.* about ([\d.]+) (hours|days)", order.details["warning"]).groups()
    lifetime = float(number) * (3_600 if unit == "hours" else 86_400)
    for share, is_there in ((0.85, True), (1.15, False)):
        ship = ascend(body, world={"duration": order.ended + share * lifetime}, **keys)
        assert ((ship.status, ship.body) == ("flying", body)) is is_there


@pytest.mark.parametrize(("lat", "inclination"), [(0, 0), (-4, 76), (20, 153), (50, 130)])
def test_a_weak_engine_reaches_a_circular_orbit_about_phobos(lat, inclination):
    errors = {"errors": {"thrust": 0.02, "pointing": 0.2}}
    ship = ascend("Phobos", lat, "hopper", None, HOPPER, errors, inclination=inclination, profile="optimal")
    end, pole = ship.orders[0].end_state, build_world({}).system.body("Phobos").pole
    assert ship.orders[0].outcome == "completed", ship.orders[0].reason
    assert math.hypot(*end.position) == pytest.approx(14_080, abs=1e3)
    assert math.hypot(*end.velocity) == pytest.approx(math.sqrt(7.087e5 / math.hypot(*end.position)), rel=0.03)
    normal = np.cross(end.position, end.velocity)
    assert math.degrees(math.acos(normal @ pole / np.linalg.norm(normal))) == pytest.approx(inclination, abs=0.1)


def test_the_summary_shows_a_warning(tmp_path):
    site, order = 'landed = { body = "Earth" }', 'orders = [{ type = "ascend", target_altitude = "140 km" }]'
    (path := tmp_path / "low.toml").write_text(f'[[ships]]\nname = "s"\n{site}\n{order}\n')
    assert "warning: this orbit will not last: the ship will fall on Earth" in command("run", path).stdout


@pytest.mark.parametrize("seed", range(8))
def test_it_is_taken_up_again_at_any_wake_up(seed, monkeypatch):
    draw, fly = random.Random(seed), Execution.fly
    body, keys = ["Luna", "Mars", "Phobos", "Callisto"][seed % 4], {"profile": PROFILES[seed // 4]}
    keys["ship"] = {"errors": {"thrust": draw.uniform(-0.02, 0.02), "pointing": 0.2}}
    (steady,) = ascend(body, 20, **keys).orders

    def forgetful(execution, ship, keep=None):
        if keep and execution.phase and draw.random() < 0.2:
            execution = execution._replace(phase=None, state=None)
        return fly(execution, ship, keep)

    monkeypatch.setattr(Execution, "fly", forgetful)
    (order,) = ascend(body, 20, **keys).orders
    assert order.outcome == "completed" and order.delta_v < 1.01 * steady.delta_v + 5.0
