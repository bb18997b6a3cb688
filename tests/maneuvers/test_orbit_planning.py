"""What `circularize` and `change_orbit` cost real vehicles, and how they keep station, fly by and give up."""

import math
import random

import numpy as np
import pytest
from benchmarks import orbit_changes

from flying import SIZES, assert_orbit, fly_one
from perilune_shared.orbits.formulae import hohmann

MU, RADIUS = SIZES["Earth"]
TWO_BODY = {"forces": []}
CLASSES = {
    "classes": {
        "upper_stage": {"dry_mass": 5000, "fuel_capacity": 9400, "thrust": "100 kN", "isp": 450},
        "comsat": {"dry_mass": 2500, "fuel_capacity": 2500, "thrust": 450, "isp": 321},
        "smallsat": {"dry_mass": 150, "fuel_capacity": 10, "thrust": 1, "isp": 220, "drag_area": 2.2}
        | {"min_throttle": 1, "settling_time": 60},
    }
}
GEOSTATIONARY = {
    "type": "change_orbit",
    "periapsis_altitude": 35_793e3,
    "apoapsis_altitude": 35_793e3,
    "inclination": 0,
}
LOW = {"body": "Earth", "altitude": 250e3, "inclination": 27}
TRANSFER = {"body": "Earth", "periapsis_altitude": 250e3, "apoapsis_altitude": 35_793e3, "inclination": 27}
TRANSFER["argument_of_periapsis"] = 180


def fly(order, kind, orbit, world=None, **ship):
    return fly_one([order], world, CLASSES, orbit=orbit, **{"class": kind}, **ship)


@pytest.mark.parametrize(
    ("kind", "start", "most"),
    [
        *(("upper_stage", {**LOW, "true_anomaly": anomaly}, 4_300) for anomaly in (0, 90, 200)),
        ("fast_frigate", TRANSFER, 1_840),
        ("comsat", TRANSFER, 1_900),
    ],
)
def test_geostationary_orbit_costs_little_more_than_impulses_at_the_nodes(kind, start, most):
    """By the law of cosines those are 4,220 m/s from the low orbit, sharing the turn, and 1,801 from the transfer."""
    ship = fly(GEOSTATIONARY, kind, start)
    assert_orbit(order := ship.orders[0], 35_793e3, 35_793e3)
    assert ship.orbit.inclination < 0.05
    assert order.delta_v < most
    assert order.resolved["predicted_delta_v"] == pytest.approx(order.delta_v, rel=0.01)


@pytest.mark.parametrize(("kind", "start", "most"), [("upper_stage", LOW, 4_300), ("comsat", TRANSFER, 1_900)])
def test_a_weak_and_crooked_engine_costs_little_more(kind, start, most):
    (order,) = fly(GEOSTATIONARY, kind, start, errors={"thrust": -0.02, "pointing": 0.2}).orders
    assert_orbit(order, 35_793e3, 35_793e3)
    assert order.delta_v < most


@pytest.mark.parametrize("number", [*range(15), 736])
def test_a_random_change_is_within_two_percent_of_an_independent_optimum(number):
    """In the last, the ship has just passed the best place for its first burn."""
    assert orbit_changes.excess(number) < orbit_changes.ALLOWED_EXCESS


def test_the_reference_finds_the_textbook_turn_to_geostationary_orbit():
    low, high, turn = RADIUS + 250e3, RADIUS + 35_793e3, math.radians(27)
    first = np.linspace(0, turn, 2_000)
    shared = sum(
        np.sqrt(MU / here * (1 + ratio - 2 * np.sqrt(ratio) * np.cos(angle)))
        for here, ratio, angle in ((low, 2 * high / (low + high), first), (high, 2 * low / (low + high), turn - first))
    )
    found = orbit_changes.optimum(MU, (low, low, turn, 0), (high, high, 0), RADIUS, 2 * high)
    assert found == pytest.approx(shared.min(), rel=1e-3)


def test_a_far_orbit_is_reached_by_three_burns_where_that_beats_hohmann():
    mu, radius = SIZES["Mars"]
    order = {"type": "circularize", "target_altitude": 130_000e3}
    (flown,) = fly(order, "fast_frigate", {"body": "Mars", "altitude": 300e3}, TWO_BODY).orders
    assert_orbit(flown, 130_000e3, 130_000e3)
    assert flown.delta_v < 0.98 * hohmann(mu, radius + 300e3, radius + 130_000e3)[0]


def test_a_large_turn_is_made_high_up():
    """In one burn it would take √2 times the orbital speed, and by way of infinity 0.83 times."""
    mu, radius = SIZES["Luna"]
    start = {"body": "Luna", "altitude": 100e3, "inclination": 10}
    ship = fly({"type": "change_orbit", "inclination": 100}, "fast_frigate", start)
    assert (ship.orders[0].outcome, ship.orbit.inclination) == ("completed", pytest.approx(100, abs=0.05))
    assert ship.delta_v < math.sqrt(mu / (radius + 100e3))


def falling(body, periapsis, eccentricity, distance):
    nearest = SIZES[body][1] + periapsis
    anomaly = -math.degrees(math.acos((nearest * (1 + eccentricity) / distance - 1) / eccentricity))
    size = {"semi_major_axis": nearest / (1 - eccentricity), "eccentricity": eccentricity}
    return {"body": body, **size, "inclination": 40, "true_anomaly": anomaly}


@pytest.mark.parametrize(
    ("body", "eccentricity", "distance", "most"),
    [("Luna", 1.3, 50_000e3, 60), ("Mars", 1.8, 200_000e3, 40), ("Earth", 0.9, 80_000e3, 100)],
)
def test_a_collision_course_is_turned_into_a_pass(body, eccentricity, distance, most):
    raised = {"type": "change_orbit", "periapsis_altitude": 300e3}
    marker = {"type": "burn", "delta_v": 1e-3, "at": {"true_anomaly": 0}}
    first, at_periapsis = fly_one([raised, marker], orbit=falling(body, -500e3, eccentricity, distance)).orders
    assert (first.outcome, at_periapsis.outcome) == ("completed", "completed")
    assert first.details["periapsis_altitude"] == pytest.approx(300e3, abs=7e3)
    assert first.delta_v < most
    if eccentricity > 1:
        assert math.hypot(*at_periapsis.end_state.position) - SIZES[body][1] == pytest.approx(300e3, abs=4e3)


def test_the_reboost_rule_spends_little_more_than_drag_takes():
    """Drag takes 1.8 m/s in these 30 days. A rule on the osculating periapsis fires hundreds of times."""
    rule = {
        "mode": "continuous",
        "when": [{"field": "orbit.mean_altitude", "op": "<", "value": "440 km"}],
        "then": [{"type": "circularize", "target_altitude": "441 km", "elements": "mean", "tolerance": "100 m"}],
    }
    start = {"body": "Earth", "altitude": "450 km", "inclination": 97.2, "longitude_of_ascending_node": 80}
    ship = fly_one([], {"duration": "30 d", "tick": 60}, CLASSES, orbit=start, rules=[rule], **{"class": "smallsat"})
    assert 2 <= len(ship.orders) <= 5
    assert {order.outcome for order in ship.orders} == {"completed"}
    assert ship.delta_v < 4
    assert 440e3 <= ship.orbit.mean_altitude <= 441.1e3


@pytest.mark.parametrize(("body", "low", "high"), [("Earth", 500e3, 500e3), ("Mars", 400e3, 3_000e3)])
def test_mean_elements_are_the_average_of_the_osculating_ones(body, low, high):
    mu, radius = SIZES[body]
    keys = {"periapsis_altitude": low, "apoapsis_altitude": high, "elements": "mean", "tolerance": 50}
    world, start = {"forces": ["j2"]}, {"body": body, "altitude": 450e3, "inclination": 60}
    ship = fly_one([{"type": "change_orbit", **keys}], world, orbit=start)
    assert ship.orbit.mean_altitude == pytest.approx((low + high) / 2, abs=50)
    count, size = 48, radius + (low + high) / 2
    step = math.tau * math.sqrt(size**3 / mu) / count
    marks = [{"type": "wait", "duration": step}] * count
    states = [
        order.end_state for order in fly_one([{"type": "change_orbit", **keys}, *marks], world, orbit=start).orders
    ]
    r, v = (np.array([getattr(state, key) for state in states[1:]]) for key in ("position", "velocity"))
    distances = np.linalg.norm(r, axis=1)
    eccentricities = np.cross(v, np.cross(r, v)) / mu - r / distances[:, None]
    assert np.mean(1 / (2 / distances - (v * v).sum(axis=1) / mu)) == pytest.approx(size, abs=100)
    assert size * np.linalg.norm(eccentricities.mean(axis=0)) == pytest.approx(
        (high - low) / 2, abs=150 + 1e-3 * (high - low)
    )


def test_rules_and_results_agree_on_the_mean_altitude():
    start = {"body": "Earth", "periapsis_altitude": 400e3, "apoapsis_altitude": 4_000e3, "inclination": 50}
    world = {"forces": ["j2"], "duration": 3_000}
    mean = fly_one([], world, orbit=start).orbit.mean_altitude
    when = [{"field": "orbit.mean_altitude", "op": op, "value": mean + off} for op, off in ((">", -50), ("<", 50))]
    rule = {"when": when, "then": [{"type": "wait", "duration": 1}]}
    assert fly_one([], world, orbit=start, rules=[rule]).orders[0].started <= 10
    assert fly_one([], orbit=falling("Earth", 300e3, 1.5, 50_000e3)).orbit.mean_altitude is None


def test_an_orbit_within_the_tolerance_is_left_alone():
    order = {"type": "circularize", "target_altitude": 270e3, "tolerance": "25 km"}
    (flown,) = fly(order, "fast_frigate", LOW).orders
    assert (flown.outcome, flown.delta_v) == ("completed", 0)


def test_an_engine_that_proves_too_thirsty_stops_in_a_safe_orbit_with_fuel_left():
    ship = fly(GEOSTATIONARY, "upper_stage", LOW, errors={"isp": -0.12})
    (order,) = ship.orders
    assert (order.outcome, order.reason_code) == ("aborted", "insufficient_fuel")
    assert "stopped in a safe orbit" in order.reason
    assert ship.fuel > 8_000
    assert ship.orbit.periapsis_altitude > 200e3


@pytest.mark.parametrize(
    ("order", "ship"),
    [
        ({"type": "change_orbit", "inclination": 90}, {"fuel": 10, "orbit": {"body": "Luna", "altitude": 90e3}}),
        ({"type": "circularize", "target_altitude": 1e8}, {"orbit": {"body": "Luna", "altitude": 90e3}}),
        ({"type": "circularize"}, {"landed": {"body": "Luna", "lat": 0, "lon": 0}}),
        ({"type": "change_orbit", "inclination": 9}, {"orbit": {**falling("Luna", 90e3, 2, 9e6), "true_anomaly": 50}}),
    ],
)
def test_a_refusal_names_the_body(order, ship):
    (flown,) = fly_one([order], **ship).orders
    assert (flown.outcome, flown.delta_v) == ("aborted", 0)
    assert "Luna" in flown.reason


@pytest.mark.parametrize("seed", range(6))
def test_just_above_jupiter_a_chemical_engine_arrives_with_errors(seed):
    draw = random.Random(seed)
    before, after = (sorted(5_000e3 * 2 ** draw.random() for _ in range(2)) for _ in range(2))
    keys = ("periapsis_altitude", "apoapsis_altitude")
    start = {"body": "Jupiter", **dict(zip(keys, before, strict=True)), "inclination": draw.uniform(0, 90)}
    order = {"type": "change_orbit", **dict(zip(keys, after, strict=True)), "inclination": start["inclination"] + 2}
    (flown,) = fly(order, "upper_stage", start, errors={"thrust": draw.uniform(-0.02, 0.02), "pointing": 0.2}).orders
    assert flown.outcome == "completed", flown.reason
    assert [flown.details[key] for key in keys] == pytest.approx(after, abs=80e3)
