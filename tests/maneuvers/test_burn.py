"""Burns, against Kepler's equation and the rocket equation."""

import math

import numpy as np
import pytest

from flying import fly_one

MU, RADIUS, G0 = 3.986004418e14, 6_378_137.0, 9.80665
POINT_EARTH = {"bodies": [{"name": "Earth", "mu": MU, "radius": RADIUS}]}
A, E = 10_000e3, 0.3
TICKS = [1, 60, 3600]


def ellipse(anomaly):
    return {"body": "Earth", "semi_major_axis": A, "eccentricity": E, "true_anomaly": anomaly}


def burn(anomaly, delta_v=100.0, **keys):
    return {"type": "burn", "delta_v": delta_v, "at": {"true_anomaly": anomaly}, **keys}


def fly(orders, orbit, tick=10, **ship):
    return fly_one(orders, {"tick": tick}, POINT_EARTH, orbit=orbit, **ship)


def since_periapsis(a, e, degrees):
    eccentric = 2 * math.atan(math.sqrt((1 - e) / (1 + e)) * math.tan(math.radians(degrees) / 2))
    return (eccentric - e * math.sin(eccentric)) % math.tau * math.sqrt(a**3 / MU)


def place(a, e, degrees):
    angle = math.radians(degrees)
    return a * (1 - e * e) / (1 + e * math.cos(angle)) * np.array([math.cos(angle), math.sin(angle), 0.0])


@pytest.mark.parametrize("tick", TICKS)
@pytest.mark.parametrize(("anomaly", "time"), [(0, 1552.110), (90, 3104.221), (269, 9927.890)])
def test_it_fires_at_the_anomaly(anomaly, time, tick):
    (order,) = fly([burn(anomaly)], ellipse(270), tick).orders
    assert order.outcome == "completed"
    assert order.ended == pytest.approx(time, abs=1e-3)
    assert math.dist(order.end_state.position, place(A, E, anomaly)) < 1.0
    assert order.details["scheduled_dt"] == pytest.approx(order.ended % tick)
    assert math.remainder(order.details["true_anomaly"] - anomaly, 360) == pytest.approx(0, abs=1e-5)


@pytest.mark.parametrize("tick", TICKS)
def test_two_burns_fall_in_one_tick(tick):
    """The first is at periapsis, so it leaves the apsides on their line. The second comes 4 s later."""
    first, second = fly([burn(0), burn(0.3)], ellipse(270), tick).orders
    periapsis = A * (1 - E)
    a = 1 / (2 / periapsis - (math.sqrt(MU * (1 + E) / periapsis) + 100) ** 2 / MU)
    assert second.ended - first.ended == pytest.approx(since_periapsis(a, 1 - periapsis / a, 0.3), abs=1e-3)
    assert math.dist(second.end_state.position, place(a, 1 - periapsis / a, 0.3)) < 1.0
    assert tick == 1 or first.ended // tick == second.ended // tick


@pytest.mark.parametrize("tick", TICKS)
def test_one_crossing_fires_one_burn(tick):
    ship = fly([burn(0)] * 3, ellipse(0), tick)
    assert [order.ended for order in ship.orders] == pytest.approx([0, 10_637.259, 22_051.584], abs=1e-3)
    assert ship.orbit.apoapsis_altitude + RADIUS == pytest.approx(16_035_329, abs=1.0)


def test_fast_time_does_not_pass_a_burn():
    order = {"type": "burn", "delta_v": 50, "at": {"time": 1_000_003.7}}
    ships = [fly_one([order], {"tick": tick, "duration": 1_004_400}, POINT_EARTH, orbit=ellipse(0)) for tick in TICKS]
    assert {ship.orders[0].ended for ship in ships} == {1_000_003.7}
    assert len({(ship.position, ship.velocity) for ship in ships}) == 1


@pytest.mark.parametrize(("past", "waits"), [(0.0, False), (0.009, False), (0.011, True)])
def test_a_ship_just_past_its_anomaly_fires_at_once(past, waits):
    (order,) = fly([burn(40)], ellipse(40 + math.degrees(past))).orders
    assert order.ended > 9_000 if waits else order.ended == 0.0


@pytest.mark.parametrize(("inclination", "direction"), [(0, (0, 1, 0)), (90, (0, 0, 1))])
def test_a_circular_orbit_counts_from_its_node_or_from_x(inclination, direction):
    orbit = {"body": "Earth", "altitude": 500e3, "inclination": inclination, "true_anomaly": 10}
    (order,) = fly([burn(90)], {**orbit, "longitude_of_ascending_node": 50}).orders
    assert math.dist(order.end_state.position, (RADIUS + 500e3) * np.array(direction)) < 1.0


@pytest.mark.parametrize("anomaly", [0, 100, 180, 300])
def test_a_nearly_circular_orbit_under_j2_comes_round_to_every_anomaly(anomaly):
    orbit = {"body": "Earth", "periapsis_altitude": 500e3, "apoapsis_altitude": 503e3, "inclination": 52}
    (order,) = fly_one([burn(anomaly, 1.0)], orbit={**orbit, "true_anomaly": 20}).orders
    assert order.outcome == "completed"
    assert order.ended < 2 * 5_680
    if anomaly in (0, 180):
        assert np.dot(order.end_state.position, order.end_state.velocity) / 6.9e6 == pytest.approx(0, abs=1e-3)


@pytest.mark.parametrize(
    ("direction", "push"),
    [
        ("prograde", (0, 1, 0)),
        ("retrograde", (0, -1, 0)),
        ("normal", (0, 0, 1)),
        ("antinormal", (0, 0, -1)),
        ("radial", (1, 0, 0)),
        ("antiradial", (-1, 0, 0)),
        ([3, 0, 4], (0.6, 0, 0.8)),
    ],
)
def test_an_impulse_goes_where_it_is_told_and_costs_what_tsiolkovsky_says(direction, push):
    (order,) = fly([{"type": "burn", "delta_v": 200, "direction": direction}], ellipse(0)).orders
    before = np.array([0, math.sqrt(MU / A * (1 + E) / (1 - E)), 0])
    assert order.end_state.velocity == pytest.approx(before + 200 * np.array(push), abs=1e-6)
    assert order.end_state.fuel == pytest.approx(23_000 * math.exp(-200 / (20_000 * G0)) - 8_000)


def test_a_finite_burn_is_centred_on_its_trigger():
    ship = fly([burn(0, 300, finite=True)], ellipse(270), **{"class": "cargo_hauler"})
    duration = 160e3 * 15e3 * G0 / 400e3 * -math.expm1(-300 / (15e3 * G0))
    assert ship.orders[0].delta_v == pytest.approx(300)
    assert ship.orders[0].ended == pytest.approx(1552.110 + duration / 2, abs=0.1)
    impulsive = fly([burn(0, 300)], ellipse(270))
    assert ship.orbit.semi_major_axis == pytest.approx(impulsive.orbit.semi_major_axis, rel=1e-4)


def test_an_anomaly_that_an_open_orbit_never_reaches_is_refused():
    hyperbola = {"body": "Earth", "semi_major_axis": -20_000e3, "eccentricity": 1.5, "true_anomaly": 30}
    for anomaly in (10, 170):
        ship = fly([burn(anomaly)], hyperbola)
        assert (ship.orders[0].reason_code, ship.fuel) == ("unreachable_anomaly", 15_000)


def test_a_refusal_gives_the_figures_spends_nothing_and_cancels_the_rest():
    ship = fly([burn(0, 3_930), {"type": "wait", "duration": 5}], ellipse(270), fuel=100)
    refused, cancelled = ship.orders
    assert (refused.outcome, refused.reason) == ("aborted", "needs 3,930 m/s, has 2,436")
    assert (cancelled.outcome, ship.fuel) == ("cancelled", 100)


def test_a_forced_burn_runs_dry_and_says_so():
    ship = fly([burn(0, 3_930, force=True)], ellipse(270), fuel=100)
    assert (ship.orders[0].reason_code, ship.fuel) == ("fuel_empty", 0)
    assert ship.delta_v == pytest.approx(20_000 * G0 * math.log(8_100 / 8_000))
