"""`circularize` and `change_orbit`."""

import math
import random

import numpy as np
import pytest

from flying import SIZES, assert_orbit, fly_one

MU, RADIUS = SIZES["Earth"]
TWO_BODY = {"forces": []}
CLASSES = ["fast_frigate", "cargo_hauler", "long_range_explorer"]


def between(low, high, body="Earth", **angles):
    return {"body": body, "periapsis_altitude": low, "apoapsis_altitude": high, **angles}


def speed(radius, opposite):
    return math.sqrt(2 * MU * opposite / (radius * (radius + opposite)))


def test_a_higher_circle_costs_what_hohmann_says():
    order = {"type": "circularize", "target_altitude": "35786 km"}
    (flown,) = fly_one([order], TWO_BODY, orbit=between(400e3, 400e3)).orders
    low, high = RADIUS + 400e3, RADIUS + 35_786e3
    assert_orbit(flown, 35_786e3, 35_786e3)
    ideal = speed(low, high) - speed(low, low) + speed(high, high) - speed(high, low)
    assert flown.delta_v == pytest.approx(ideal, rel=0.005)


@pytest.mark.parametrize(("low", "anomaly", "chosen"), [(300e3, 20, 900e3), (300e3, 200, 300e3), (-500e3, 120, 900e3)])
def test_with_no_target_it_takes_the_next_apsis_that_is_clear(low, anomaly, chosen):
    (order,) = fly_one([{"type": "circularize"}], TWO_BODY, orbit=between(low, 900e3, true_anomaly=anomaly)).orders
    assert_orbit(order, chosen, chosen)


def test_it_captures_as_apollo_11_did():
    """Apollo 11 Mission Report: 2,514.6 m/s at 160.6 km; 889.3 m/s to 111 × 314 km, then 48.4 m/s to round it off."""
    mu, radius = SIZES["Luna"]
    a = 1 / (2 / (radius + 160_568) - 2514.6**2 / mu)
    arrival = {"body": "Luna", "semi_major_axis": a, "eccentricity": 1 - (radius + 111_120) / a, "true_anomaly": -60}
    orders = [
        {"type": "change_orbit", "apoapsis_altitude": 314_284},
        {"type": "circularize", "target_altitude": 111_120},
    ]
    capture, rounding = fly_one(orders, TWO_BODY, orbit=arrival).orders
    assert_orbit(rounding, 111_120, 111_120)
    assert capture.delta_v + rounding.delta_v == pytest.approx(889.254 + 48.402, rel=0.04)


def test_a_weak_engine_ignites_early_and_steers():
    weak = {"classes": {"weak": {"dry_mass": 900, "fuel_capacity": 100, "thrust": 300, "isp": 3000}}}
    arc = between(-600e3, 50e3, "Luna", true_anomaly=156)
    (order,) = fly_one([{"type": "circularize"}], None, weak, orbit=arc, **{"class": "weak"}).orders
    assert_orbit(order, 50e3, 50e3)
    assert 195.6 <= order.delta_v < 1.25 * 195.6


def test_a_plane_change_costs_what_the_law_of_cosines_says():
    start = between(800e3, 800e3, inclination=20, true_anomaly=70)
    ship = fly_one([{"type": "change_orbit", "inclination": 30}], TWO_BODY, orbit=start)
    assert ship.orbit.inclination == pytest.approx(30, abs=0.05)
    assert ship.delta_v == pytest.approx(2 * math.sqrt(MU / (RADIUS + 800e3)) * math.sin(math.radians(5)), rel=0.01)


def test_an_apsis_that_is_not_named_stays():
    order = {"type": "change_orbit", "apoapsis_altitude": "5000 km"}
    assert_orbit(fly_one([order], TWO_BODY, orbit=between(500e3, 700e3, true_anomaly=90)).orders[0], 500e3, 5000e3)


@pytest.mark.parametrize(
    ("order", "ship", "code"),
    [
        ({"type": "circularize", "target_altitude": 35_786e3}, {"fuel": 100}, "insufficient_fuel"),
        ({"type": "change_orbit", "inclination": 90}, {"fuel": 100}, "insufficient_fuel"),
        ({"type": "change_orbit", "periapsis_altitude": 20e3}, {}, "unsafe_orbit"),
        ({"type": "circularize", "target_altitude": 5e9}, {}, "unsafe_orbit"),
    ],
)
def test_what_cannot_be_done_is_refused(order, ship, code):
    flown = fly_one([order], orbit=between(400e3, 400e3), **ship)
    assert (flown.orders[0].reason_code, flown.delta_v) == (code, 0)


@pytest.mark.parametrize("seed", range(40))
def test_any_orbit_becomes_any_other_with_all_forces_and_engine_errors(seed):
    draw = random.Random(seed)
    body, floor = draw.choice([("Earth", 300e3), ("Luna", 40e3), ("Mars", 300e3), ("Callisto", 60e3)])
    before, after = (sorted(floor * 20 ** draw.random() for _ in range(2)) for _ in range(2))
    start = between(*before, body, inclination=draw.uniform(0, 180), true_anomaly=draw.uniform(0, 360))
    tilt = float(np.clip(start["inclination"] + draw.uniform(-30, 30), 0, 180))
    order = {"type": "change_orbit", "periapsis_altitude": after[0], "apoapsis_altitude": after[1], "inclination": tilt}
    errors = {"thrust": draw.uniform(-0.02, 0.02), "pointing": draw.uniform(0, 0.2)}
    ship = fly_one([order], {"tick": 0.1}, orbit=start, errors=errors, **{"class": draw.choice(CLASSES)})
    assert_orbit(ship.orders[0], *after)
    assert ship.orbit.inclination == pytest.approx(tilt, abs=0.05)


@pytest.mark.parametrize(("body", "start", "goal"), [("Luna", 35_000e3, 50e3), ("Io", 3_000e3, 100e3)])
def test_it_aims_off_for_a_strong_tide(body, start, goal):
    order = {"type": "circularize", "target_altitude": goal}
    ship = fly_one([order], {"tick": 1}, orbit=between(start, start, body, inclination=40))
    assert ship.orders[0].outcome == "completed"
    assert (ship.orbit.periapsis_altitude, ship.orbit.apoapsis_altitude) == pytest.approx((goal, goal), abs=1.8e3)
