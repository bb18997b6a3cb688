"""Each condition stops a ship where the closed form says."""

import math

import numpy as np
import pytest
from pytest import approx

from dynamics.rig import EARTH_MU, EARTH_RADIUS, LUNA_MU, LUNA_RADIUS, Flight, angle, length, lone, solar, still_luna
from perilune_shared.dynamics.records import Attitude, Cause
from perilune_shared.orbits.elements import apsides
from perilune_shared.world.bodies import Body
from perilune_shared.world.system import System

A, E = 1e7, 0.3
MOTION = math.sqrt(EARTH_MU / A**3)


def kepler_time(anomaly):
    eccentric = 2 * math.atan(math.sqrt((1 - E) / (1 + E)) * math.tan(anomaly / 2))
    return (eccentric - E * math.sin(eccentric)) / MOTION


@pytest.mark.parametrize(("degrees", "wait"), [(0, 1_552.110), (90, 3_104.221), (269, 9_927.890)])
def test_time_to_an_anomaly(degrees, wait):
    stop = Flight.in_orbit(lone(), A, E, anomaly=math.radians(270)).command(wake_anomaly=math.radians(degrees)).to(1e5)
    assert stop["cause"] == Cause.ANOMALY
    assert stop["time"] == approx(wait, abs=1e-3)


def test_anomalies_and_bearings_at_random():
    for start, wanted, tilt in np.random.default_rng(1).uniform(0, math.tau, (100, 3)):
        wait = (kepler_time(wanted) - kepler_time(start)) % (math.tau / MOTION)
        bearing = (math.cos(wanted), math.sin(wanted) * math.cos(tilt), math.sin(wanted) * math.sin(tilt))
        by_anomaly = Flight.in_orbit(lone(), A, E, tilt, start).command(wake_anomaly=wanted).to(1e5)
        by_bearing = Flight.in_orbit(lone(), A, E, tilt, start).command(wake_bearing=bearing).to(1e5)
        assert (by_anomaly["cause"], by_bearing["cause"]) == (Cause.ANOMALY, Cause.BEARING)
        assert (by_anomaly["time"], by_bearing["time"]) == approx((wait, wait), abs=1e-4)
        assert angle(by_bearing["position"], bearing) < 1e-10


def test_three_burns_at_periapsis_take_three_passes():
    flight, times = Flight.in_orbit(lone(), A, E), []
    now = flight.to(0.0)
    for _ in range(3):
        times.append(now["time"])
        after = flight.command(impulse=100 * now["velocity"] / length(now["velocity"])).to(1e5)
        now = flight.command(wake_anomaly=0.0).to(1e5)
    assert times == approx([0.0, 10_637.259, 22_051.584], abs=1e-3)
    assert apsides(EARTH_MU, after["position"], after["velocity"])[1] == approx(16_035_329, abs=1)


@pytest.mark.parametrize("depth", [1.0, 1e3, 1e6])
def test_an_altitude_is_met_on_the_way_up_and_down_even_in_one_step(depth):
    radius = A * (1 + E) - depth
    flight = Flight.in_orbit(lone(), A, E).command(wake_altitude=radius - EARTH_RADIUS)
    rising = kepler_time(math.acos((A * (1 - E * E) / radius - 1) / E))
    for time in (rising, math.tau / MOTION - rising, math.tau / MOTION + rising):
        stop = flight.resume().to(1e5)
        assert stop["cause"] == Cause.ALTITUDE
        assert stop["time"] == approx(time, abs=0.02 / math.sqrt(depth))
        assert length(stop["position"]) == approx(radius, abs=1e-5)


def test_an_altitude_just_out_of_reach_is_never_met():
    flight = Flight.in_orbit(lone(), A, E).command(wake_altitude=A * (1 + E) + 1 - EARTH_RADIUS)
    assert flight.to(3e4)["cause"] == Cause.NONE


@pytest.mark.parametrize("climb", [5.0, -5.0])
def test_a_ship_that_starts_on_its_altitude_wakes_when_it_comes_back(climb):
    flight = Flight(still_luna(), (LUNA_RADIUS + 1e4, 0, 0), (climb, 0 if climb > 0 else 2_400, 0))
    stop = flight.command(wake_altitude=1e4).to(1e3)
    assert stop["cause"] == Cause.ALTITUDE
    assert np.dot(stop["position"], stop["velocity"]) / length(stop["position"]) == approx(-climb)


def test_a_root_on_a_step_edge_is_met_once():
    edge = Flight.in_orbit(lone(), A, E).to(1_024.0)
    flight = Flight.in_orbit(lone(), A, E).command(wake_altitude=length(edge["position"]) - EARTH_RADIUS)
    assert flight.to(1e5)["time"] == approx(1_024.0, abs=1e-8)
    assert flight.resume().to(1e5)["time"] == approx(math.tau / MOTION - 1_024.0, abs=1e-4)


@pytest.mark.parametrize("across", [0.0, 1e-9, 1.0])
def test_the_top_of_a_vertical_arc(across):
    flight = Flight(still_luna(), (0, 0, LUNA_RADIUS), (across, 0, 300)).command(wake_anomaly=math.pi)
    stop = flight.to(1e3)
    assert stop["cause"] == Cause.ANOMALY
    assert length(stop["position"]) == approx(1 / (1 / LUNA_RADIUS - 300**2 / 2 / LUNA_MU), abs=0.1)


def test_apoapsis_on_a_vertical_climb():
    flight = Flight.landed(still_luna()).command(Attitude.RADIAL, throttle=1.0, wake_apoapsis=LUNA_RADIUS + 5e4)
    flight.to(1e3)
    stop = flight.resume().to(1e3)
    energy = length(stop["velocity"]) ** 2 / 2 - LUNA_MU / length(stop["position"])
    assert stop["cause"] == Cause.APOAPSIS
    assert -LUNA_MU / energy == approx(LUNA_RADIUS + 5e4, abs=1e-3)


@pytest.mark.parametrize(
    ("mode", "column", "radius"),
    [
        (Attitude.PROGRADE, "wake_apoapsis", 2e7),
        (Attitude.RETROGRADE, "wake_apoapsis", 1.2e7),
        (Attitude.PROGRADE, "wake_periapsis", 7.2e6),
        (Attitude.RETROGRADE, "wake_periapsis", 6.5e6),
    ],
)
def test_an_apsis_is_met_from_either_side(mode, column, radius):
    stop = Flight.in_orbit(lone(), A, E, anomaly=2.0).command(mode, throttle=1.0, **{column: radius}).to(1e3)
    assert stop["cause"] == Cause[column.removeprefix("wake_").upper()]
    assert apsides(EARTH_MU, stop["position"], stop["velocity"])[column == "wake_apoapsis"] == approx(radius, abs=1e-3)


def test_the_first_of_several_conditions_wins():
    flight = Flight.in_orbit(lone(), A, E).command(wake_anomaly=0.020, wake_bearing=(1, 0.01, 0), wake_time=17.0)
    stops = [flight.resume().to(1e3) for _ in range(3)]
    assert [stop["cause"] for stop in stops] == [Cause.BEARING, Cause.ANOMALY, Cause.TIME]


def test_a_time_already_past_wakes_the_ship_where_it_is():
    stop = Flight.in_orbit(lone(), A, E).command(wake_time=-5.0).to(10.0)
    assert (stop["cause"], stop["time"]) == (Cause.TIME, 0.0)


def test_a_flyby_enters_and_leaves_a_sphere_smaller_than_its_step():
    system = solar()
    mars, phobos = system.body("Mars"), system.body("Phobos")
    position, velocity = map(np.array, system.state(phobos, mars, 0.0))
    ahead, above = velocity / length(velocity), np.array(phobos.pole)
    flight = Flight(system, position - 1e5 * ahead + 2e4 * above, velocity + 5e3 * ahead, "Mars")
    entry, departure = flight.to(1e3), flight.resume().to(1e3)
    assert [(stop["cause"], stop["body"]) for stop in (entry, departure)] == [
        (Cause.SOI, phobos.index),
        (Cause.SOI, mars.index),
    ]
    assert length(entry["position"]) == approx(phobos.soi, abs=1e-3)
    assert departure["time"] - entry["time"] == approx(2 * math.sqrt(phobos.soi**2 - 4e8) / 5e3, rel=1e-3)


def test_a_ship_leaves_a_far_pebble_once():
    sun = Body("Sun", 0, None, 1.327e20, 7e8)
    orbit = {"semi_major_axis": 6e12, "state_at_epoch": ((6e12, 0.0, 0.0), (0.0, 4_703.0, 0.0)), "eccentricity": 0.01}
    system = System([sun, Body("Pebble", 1, sun, 1e-3, 10.0, **orbit)])
    for heading in np.random.default_rng(2).normal(size=(20, 3)):
        flight = Flight(system, 100 * heading / length(heading), heading / length(heading), "Pebble")
        assert flight.to(1e5)["body"] == sun.index
        assert flight.resume().to(1e5)["cause"] == Cause.NONE
