"""Revolutions and periods, of ships as the kernel flies them and of moons."""

import math

import numpy as np
import pytest
from pytest import approx

import perilune
from dynamics.rig import EARTH_MU, LUNA_MU, Flight, lone, solar, still_luna
from flying import fly_one
from perilune_shared.orbits.tracker import leg_angle

DAY = 86_400.0


def kepler_period(mu, a):
    return math.tau * math.sqrt(a**3 / mu)


def tracker_after(duration, **sections):
    return perilune.run({"world": {"duration": duration, "tick": DAY}, **sections}).body_revolutions


def test_a_leg_is_measured_at_any_angle():
    for angle in np.linspace(0, math.pi, 200):
        measured = leg_angle((2.0, 0.0, 0.0), 2.0, (3 * math.cos(angle), 0.0, 3 * math.sin(angle)), 3.0)
        assert measured == (approx(angle, abs=1e-9) if angle <= 1 else approx(angle, rel=0.05))


@pytest.mark.parametrize("anomaly", [0.0, 2.0, math.pi])
def test_molniya(anomaly):
    end = Flight.in_orbit(lone(), 26_561.8e3, 0.74, math.radians(63.4), anomaly).to(2.2 * DAY)
    assert end["period"] == approx(kepler_period(EARTH_MU, 26_561.8e3), abs=0.01)
    assert round(end["period"]) == 43_082
    assert math.floor(end["revolutions"]) == 4


def test_molniya_1_36_under_every_force():
    """Object 09880's published elements for day 176 of 2006: 2.00813614 turns a day."""
    a = (EARTH_MU / 1.460357811304e-4**2) ** (1 / 3)
    flight = Flight.in_orbit(solar(), a, 0.7069051, 1.127426846, math.pi, "Earth")
    assert flight.to(2 * DAY)["period"] == approx(43_024.97, rel=1e-3)


@pytest.mark.parametrize("degrees", [0, 51.6, 90, 98, 180])
@pytest.mark.parametrize(("system", "mu", "a"), [(lone(), EARTH_MU, 7e6), (still_luna(), LUNA_MU, 1_837.4e3)])
def test_any_plane(system, mu, a, degrees):
    flight, period = Flight.in_orbit(system, a, 0.0, math.radians(degrees), 1.0), kepler_period(mu, a)
    assert math.isnan(flight.to(0.999 * period)["period"])
    end = flight.to(10.25 * period)
    assert end["revolutions"] == approx(10.25, abs=1e-7)
    assert end["period"] == approx(period, abs=1e-3)


def test_a_precessing_orbit_is_followed():
    """In 60 days its plane goes most of the way round. The swept angle is the integral of h/r²."""
    flight, times = Flight.in_orbit(solar(), 7e6, 0.01, 0.9, body="Earth"), np.linspace(0, 60 * DAY, 20_001)
    seen = solar().integrator.survey(flight.ships, [0], times)[:, 0]
    rates = np.linalg.norm(np.cross(seen["position"], seen["velocity"]), axis=1) / (seen["position"] ** 2).sum(axis=1)
    assert seen["revolutions"][-1] == approx(np.trapezoid(rates, times) / math.tau, abs=1e-3)


@pytest.mark.parametrize("inclination", [0, 63.4, 90, 180])
def test_a_tick_longer_than_the_orbit_changes_nothing(inclination):
    orbit = {"body": "Earth", "semi_major_axis": 26_561.8e3, "eccentricity": 0.74, "inclination": inclination}
    ships = [fly_one([], {"duration": 3 * DAY, "tick": tick, "forces": []}, orbit=orbit) for tick in (1, 3_600, DAY)]
    assert len({(ship.revolutions, ship.period) for ship in ships}) == 1
    assert ships[0].period == approx(kepler_period(EARTH_MU, 26_561.8e3), abs=0.01)
    assert math.floor(ships[0].revolutions) == 6


def test_luna_takes_a_sidereal_month_and_earth_a_sidereal_year():
    luna, earth, jupiter, sun = map(tracker_after(1_461 * DAY), ("Luna", "Earth", "Jupiter", "Sun"))
    assert 1_461 / luna.revolutions == approx(27.321661, rel=1e-3)
    assert luna.period / DAY == approx(27.32, abs=0.15)
    assert earth.period / DAY == approx(365.25636, abs=0.01)
    assert (jupiter.period, sun) == (None, (0.0, None))


@pytest.mark.parametrize(("name", "days"), [("Phobos", 0.31891), ("Callisto", 16.689), ("Titan", 15.945)])
def test_other_moons_keep_their_published_periods(name, days):
    moon = tracker_after(400 * DAY)(name)
    assert moon.period / DAY == approx(days, rel=1e-4)
    assert moon.revolutions == approx(400 / days, abs=0.02)


@pytest.mark.parametrize("laps", [0.5, 1.5, 2.0, 1_000.5])
@pytest.mark.parametrize(("eccentricity", "inclination"), [(0.0, 90), (0.74, 63.4), (0.99, 180)])
def test_a_users_moon_in_any_orbit(eccentricity, inclination, laps):
    orbit = {"body": "Planet", "semi_major_axis": 2e7, "eccentricity": eccentricity, "inclination": inclination}
    bodies = [{"name": "Planet", "mu": 4e14, "radius": 1e5}, {"name": "Moon", "mu": 1e13, "radius": 1, "orbit": orbit}]
    period = kepler_period(4.1e14, 2e7)
    moon = tracker_after(laps * period, bodies=bodies)("Moon")
    assert moon.revolutions == approx(laps, abs=1e-6)
    assert moon.period == (approx(period, abs=0.01) if laps > 1 else None)
