"""Coasting, against a SciPy integration that shares no code with the kernel and reads DE421 through jplephem.

`pytest -rP` shows each miss.
"""

import math
from functools import cache
from importlib.resources import files

import numpy as np
import pytest
from jplephem.spk import SPK
from pytest import approx
from scipy.integrate import solve_ivp
from scipy.interpolate import CubicSpline
from scipy.spatial.transform import Rotation

from dynamics.rig import EARTH_MU, EARTH_RADIUS, EPOCH, Flight, fleet, length, lone, solar
from perilune_shared.dynamics.records import Cause, Status
from perilune_shared.orbits.elements import (
    eccentricity_vector,
    elements_to_state,
    mean_eccentricity_vector,
    state_to_elements,
)
from perilune_shared.orbits.kepler import propagate
from perilune_shared.orbits.vectors import vector
from perilune_shared.world.bodies import Atmosphere
from perilune_shared.world.system import THIRD_BODY_FLOOR

DAY = 86_400.0
EARTH_J2_AREA = 1.08262668e-3 * 6_378_137.0**2
CHAINS = {
    "Sun": [(0, 10)], "Mercury": [(0, 1)], "Venus": [(0, 2)], "Earth": [(0, 3), (3, 399)], "Luna": [(0, 3), (3, 301)],
    "Mars": [(0, 4)], "Jupiter": [(0, 5)], "Saturn": [(0, 6)], "Uranus": [(0, 7)], "Neptune": [(0, 8)],
}  # fmt: skip


def two_body_path(moon, times):
    def rates(_, state):
        return np.r_[state[3:], -(moon.mu + moon.parent.mu) * state[:3] / length(state[:3]) ** 3]

    start = np.ravel(moon.state_at_epoch)
    return solve_ivp(rates, times[[0, -1]], start, "DOP853", times, rtol=3e-14, atol=1e-9).y[:3].T


@cache
def sky(centre, days):
    """The other bodies' masses, and their positions about the centre as a function of time."""
    times = np.linspace(0, days * DAY, 1_000)
    with SPK.open(str(files("skyfield_data") / "data" / "de421.bsp")) as kernel:
        dates = 2451545.0 + EPOCH // DAY, (EPOCH % DAY + times) / DAY
        places = {name: 1e3 * sum(kernel[link].compute(*dates) for link in chain).T for name, chain in CHAINS.items()}
    family = solar().body(centre).lineage
    for moon in solar().bodies:
        if moon.name not in CHAINS and moon.parent in family:
            places[moon.name] = places[moon.parent.name] + two_body_path(moon, times)
    others = [name for name in places if name != centre]
    path = CubicSpline(times, np.stack([places[name] - places[centre] for name in others], axis=1))
    return np.array([solar().body(name).mu for name in others]), path, others


def truth(body, ships, days, until=None, max_step=np.inf):
    """Where the ships end, all integrated as one system. Every body in the sky pulls, however weakly."""
    masses, path, _ = sky(body.name, days)
    pole, now, vehicle = np.array(body.pole), ships["now"], ships["vehicle"]
    ballistic = (vehicle["drag_area"] / (vehicle["dry_mass"] + now["fuel"]))[:, None]
    if air := body.atmosphere:
        log_density = CubicSpline(air.altitudes, np.log(air.densities), bc_type="natural")

    def size(vectors):
        return np.sqrt((vectors * vectors).sum(axis=-1, keepdims=True))

    def rates(time, state):
        (r, v), others = state.reshape(2, -1, 3), path(time)
        radius, north, offsets = size(r), (r @ pole)[:, None], others - r[:, None]
        a = -body.mu * r / radius**3 + masses @ (offsets / size(offsets) ** 3 - others / size(others) ** 3)
        a += 1.5 * body.mu * body.j2_area / radius**5 * ((5 * (north / radius) ** 2 - 1) * r - 2 * north * pole)
        if air and ballistic.any():
            altitude, wind = radius - body.radius, body.spin * np.cross(pole, r) - v
            density = np.exp(log_density(np.minimum(altitude, air.altitudes[-1]))) * (altitude < air.altitudes[-1])
            a += 0.5 * density * ballistic * size(wind) * wind
        return np.r_[v.ravel(), a.ravel()]

    start = np.r_[now["position"].ravel(), now["velocity"].ravel()]
    span = now["time"][0], until or days * DAY
    flight = solve_ivp(rates, span, start, "DOP853", rtol=3e-14, atol=1e-9, max_step=max_step)
    return flight.y[:, -1].reshape(2, -1, 3)[0]


def scattered(body, lowest, highest, most_eccentric, count=24, **vehicle):
    """Ships in every plane, with periapsis between two altitudes."""
    random = np.random.default_rng(1)
    e, angles = random.uniform(0, most_eccentric, count), random.uniform(0, math.tau, (4, count))
    size = (body.radius + np.linspace(lowest, highest, count)) * (1 + e)
    return fleet(body, *elements_to_state(body.mu, size, e, *angles), **vehicle)


def shown(miss):
    print(f"worst miss {miss:,.2f} m")
    return miss


def worst_miss(name, lowest, highest, most_eccentric, drag_area=0.0, days=1, count=24):
    body = solar().body(name)
    ships = scattered(body, lowest, highest, most_eccentric, count, drag_area=drag_area)
    expected = truth(body, ships, days, max_step=120.0 if drag_area else np.inf)
    ends = solar().integrator.survey(ships, np.arange(count), [days * DAY])[0]
    assert not ends["cause"].any()
    return shown(np.linalg.norm(ends["position"] - expected, axis=1).max())


ORBITS = {
    "low Earth": ("Earth", 200e3, 1_000e3, 0.01),
    "low Earth, with drag": ("Earth", 220e3, 600e3, 0.01, 20.0),
    "eccentric Earth, with drag": ("Earth", 200e3, 500e3, 0.75, 20.0),
    "geosynchronous": ("Earth", 35_786e3, 35_786e3, 0.0),
    "low lunar": ("Luna", 30e3, 300e3, 0.1),
    "low Venus, with drag": ("Venus", 450e3, 800e3, 0.1, 20.0),
    "low Mars, with drag": ("Mars", 250e3, 800e3, 0.1, 20.0),
    "low Io": ("Io", 200e3, 500e3, 0.02),
    "low Callisto": ("Callisto", 100e3, 2_000e3, 0.1),
    "among Jupiter's moons": ("Jupiter", 200_000e3, 2_000_000e3, 0.1),
}


@pytest.mark.parametrize("orbits", ORBITS)
def test_a_day_ends_within_a_metre(orbits):
    assert worst_miss(*ORBITS[orbits]) < 1.0


def translunar():
    """A coast from 200 km up that passes Luna after about four days."""
    system = solar()
    there, motion = map(np.array, system.state(system.body("Luna"), system.body("Earth"), 4.4 * DAY))
    out, ahead = there / length(there), np.cross(np.cross(there, motion), there)
    return Flight(system, -6_571e3 * out, -10_925.0 * ahead / length(ahead), "Earth")


def translunar_misses():
    """Of each leg (to Luna's sphere, through it, and on), flown by SciPy from where the kernel began it."""
    system, flight = solar(), translunar()
    for name, following, cause in (("Earth", "Luna", Cause.SOI), ("Luna", "Earth", Cause.SOI), ("Earth", "Earth", 0)):
        start, stop = flight.ships.copy(), flight.resume().to(7 * DAY)
        assert (stop["cause"], stop["body"]) == (cause, system.body(following).index)
        _, path, names = sky(name, 7)
        origin = path(stop["time"])[names.index(following)] if cause else 0.0
        yield length(origin + stop["position"] - truth(system.body(name), start, 7, stop["time"])[0])


def test_a_flight_past_luna_changes_body_twice():
    assert shown(max(translunar_misses())) < 5.0


def test_a_change_of_body_keeps_the_velocity():
    stop = translunar().to(7 * DAY)
    _, path, names = sky("Earth", 7)
    assert length(stop["position"]) == approx(solar().body("Luna").soi, abs=1e-3)
    before = translunar().to(stop["time"] - 1e-4)["velocity"]
    assert stop["velocity"] + path(stop["time"], 1)[names.index("Luna")] == approx(before, abs=1e-5)


def test_an_interplanetary_cruise_misses_only_the_third_bodies_below_the_floor():
    assert worst_miss("Sun", 1.7e11, 1.8e11, 0.05, days=200, count=4) < 0.5 * THIRD_BODY_FLOOR * (200 * DAY) ** 2


def test_two_body_flight_keeps_to_its_conic():
    ships = scattered(lone().bodies[0], 200e3, 40_000e3, 0.95, 500)
    starts = [(vector(now["position"]), vector(now["velocity"])) for now in ships["now"]]
    ends = lone().integrator.survey(ships, np.arange(500), [DAY])[0]["position"]
    conics = [propagate(EARTH_MU, *start, DAY)[0] for start in starts]
    assert shown(np.linalg.norm(ends - conics, axis=1).max()) < 1.0


def test_a_month_in_low_orbit_keeps_within_the_square_of_its_days_in_metres():
    start = tuple(map(vector, elements_to_state(EARTH_MU, 6.778e6, 0.001, 0.9, 0, 0, 0)))
    end = Flight(lone(), *start).to(30 * DAY)
    assert shown(length(end["position"] - propagate(EARTH_MU, *start, 30 * DAY)[0])) < 30**2


def test_j2_drift_curtis_12_2():
    """Curtis, Orbital Mechanics for Engineering Students, as poliastro's tests carry it: −0.172° and 0.282° an hour."""
    start = (-2384460.0, 5729010.0, 3050460.0), (-7361.38, -2989.97, 1643.54)
    end = Flight(lone(j2_area=EARTH_J2_AREA), *start).to(2 * DAY)
    drift = np.subtract(
        state_to_elements(EARTH_MU, end["position"], end["velocity"]), state_to_elements(EARTH_MU, *start)
    )
    assert drift[3:5] / (2 * DAY) == approx((-8.338795e-7, 1.367175e-6), rel=0.01)


def test_relative_motion_curtis_two_impulse_rendezvous():
    """Curtis's inputs, with the digits of Orekit's Clohessy–Wiltshire test. That theory is linear, so it is shrunk."""
    rate, duration, shrink = 0.00115697, 28_800.0, 1e-5
    offset, drift = np.array([20e3, 20e3, 20e3]), np.array([-20.0, 20.0, -5.0])
    first, second = (29.35751149, -66.75115106, 13.02971971), (25.82081590, 0.47235106, 24.49302413)
    spin, station = np.array([0, 0, rate]), np.array([math.cbrt(EARTH_MU / rate**2), 0, 0])
    positions = np.array([station, station + shrink * offset])
    ships = fleet(lone().bodies[0], positions, np.cross(spin, positions))
    ships["now"]["velocity"][1] += shrink * (drift + first)
    ends = lone().integrator.survey(ships, [0, 1], [duration])[0]
    back = Rotation.from_rotvec(-duration * spin)
    gap, closing = (back.apply(ends[column][1] - ends[column][0]) / shrink for column in ("position", "velocity"))
    assert length(gap) < 1e-3 * length(offset)
    assert np.cross(spin, gap) - closing == approx(second, abs=2e-3)


@pytest.mark.parametrize("inclination", [0.0, 0.9, math.pi / 2])
def test_the_mean_eccentricity_holds_still_under_j2(inclination):
    system = lone(j2_area=EARTH_J2_AREA)
    seen = system.integrator.survey(Flight.in_orbit(system, 7e6, 0, inclination).ships, [0], range(0, 6_000, 100))[:, 0]
    states = list(zip(seen["position"], seen["velocity"], strict=True))
    osculating = [eccentricity_vector(EARTH_MU, *state) for state in states]
    mean = [mean_eccentricity_vector(EARTH_MU, EARTH_J2_AREA, (0, 0, 1), *state) for state in states]
    assert np.ptp(mean, axis=0).max() < 0.02 * np.ptp(osculating, axis=0).max()


@pytest.mark.parametrize(("inclination", "wind"), [(0.0, -1), (math.pi, 1)])
def test_drag_lowers_a_circle_as_king_hele_says(inclination, wind):
    """da/dt = −ρ·(Cd·A/m)·√(μa), times the square of the airspeed over the speed."""
    system, a = lone(spin=7.292e-5, atmosphere=Atmosphere.exponential(1e-12, 1e12, 2e6)), 7e6
    end = Flight.in_orbit(system, a, 0, inclination, drag_area=50.0).to(DAY)
    lost = a - 1 / (2 / length(end["position"]) - length(end["velocity"]) ** 2 / EARTH_MU)
    airspeed = 1 + wind * 7.292e-5 * a / math.sqrt(EARTH_MU / a)
    assert lost == approx(1e-12 * 0.01 * math.sqrt(EARTH_MU * a) * airspeed**2 * DAY, rel=1e-4)


@pytest.mark.parametrize("name", ["Earth", "Mars", "Venus", "Titan"])
def test_an_entry_ends_at_terminal_velocity(name):
    body = solar().body(name)
    flight = Flight.in_orbit(solar(), body.clear_radius / 1.02, 0.02, 0.5, math.pi, name, drag_area=2_000.0)
    stop = flight.to(2 * DAY)
    assert stop["cause"] == Cause.CONTACT
    terminal = math.sqrt(2 * 5_000 * body.mu / body.radius**2 / (body.atmosphere.density(0) * 2_000))
    assert stop["contact_speed"][0] == approx(terminal, rel=0.01)


@pytest.mark.parametrize("speed", [0.0, 8e3, 3e5])
def test_a_feather_settles_at_the_slowest_fall_however_it_arrives(speed):
    system = lone(atmosphere=Atmosphere.exponential(1.2, 8e3, 1e5))
    stop = Flight(system, (EARTH_RADIUS + 100, 0, 0), (0, speed, 0), drag_area=1e9).to(DAY)
    assert (stop["cause"], stop["status"]) == (Cause.CONTACT, Status.LANDED)
    assert stop["contact_speed"] == approx((EARTH_MU / EARTH_RADIUS**2 / 32, 0), abs=1e-5)


def test_a_docked_ship_feels_no_drag():
    docked, bare = (Flight.in_orbit(solar(), 6.6e6, body="Earth", drag_area=area) for area in (50.0, 0.0))
    docked.ships["status"] = Status.DOCKED
    assert np.array_equal(docked.to(DAY)["position"], bare.to(DAY)["position"])
