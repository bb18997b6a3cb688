"""Parking, liftoff and contact."""

import math

import numpy as np
import pytest
from pytest import approx

from dynamics.rig import LUNA_MU, LUNA_RADIUS, Flight, length, lone, solar, still_luna
from perilune_shared.dynamics.path import fly_through
from perilune_shared.dynamics.records import Attitude, Cause, Status
from perilune_shared.orbits.vectors import along, scale, unit

GRAVITY = LUNA_MU / LUNA_RADIUS**2


def dropped_from(height, **traits):
    return Flight(still_luna(**traits), (0, 0, LUNA_RADIUS + height), (0, 0, 0))


def test_a_parked_ship_turns_with_the_ground():
    flight = Flight.landed(solar(), 0.5, "Earth")
    earth, end = solar().body("Earth"), flight.to(1e6)
    assert (end["status"], end["time"], end["revolutions"]) == (Status.LANDED, 1e6, 0.0)
    assert end["position"] == approx(earth.site(0.5, 0.0, 1e6), abs=1e-6)
    assert end["velocity"] == approx(earth.ground_velocity(end["position"]))
    assert end["pointing"] == approx(end["position"] / earth.radius)


def test_the_ground_at_28_5_degrees_moves_east_at_408_7_metres_a_second():
    end = Flight.landed(lone(spin=7.292115e-5), math.radians(28.5)).to(0.0)
    assert end["velocity"] == approx((0, 408.7, 0), abs=0.05)


def test_a_parked_ship_wakes_on_time():
    stop = Flight.landed(still_luna(spin=1e-4)).command(Attitude.LOCAL_VERTICAL, wake_time=77.7).to(100.0)
    assert (stop["cause"], stop["time"]) == (Cause.TIME, 77.7)


@pytest.mark.parametrize("latitude", [0.0, 0.7, math.pi / 2])
@pytest.mark.parametrize(("body", "thrust"), [("Luna", 2e4), ("Earth", 1e5), ("Phobos", 100.0)])
def test_a_strong_engine_lifts_off_at_once(body, thrust, latitude):
    flight = Flight.landed(solar(), latitude, body, thrust=thrust, drag_area=10.0, settling_time=5.0)
    stop = flight.command(Attitude.LOCAL_VERTICAL, throttle=1.0, wake_altitude=100.0).to(1e3)
    assert (stop["cause"], stop["status"], stop["time"]) == (Cause.LIFTOFF, Status.FLYING, 0.0)
    stop = flight.resume().to(1e3)
    assert stop["cause"] == Cause.ALTITUDE
    assert length(stop["position"]) - solar().body(body).radius == approx(100.0, abs=1e-6)


@pytest.mark.parametrize("spin", [0.0, 3e-4])
def test_a_weak_engine_lifts_off_when_it_has_burnt_enough(spin):
    flight = Flight.landed(still_luna(spin=spin), thrust=6_000.0).command(Attitude.LOCAL_VERTICAL, throttle=1.0)
    stop = flight.to(1e4)
    assert stop["cause"] == Cause.LIFTOFF
    assert stop["time"] == approx((5_000 - 6_000 / (GRAVITY - spin**2 * LUNA_RADIUS)) / 2.0, abs=1e-4)
    climbing = flight.resume().to(stop["time"] + 100.0)
    assert climbing["cause"] == Cause.NONE
    assert length(climbing["position"]) > LUNA_RADIUS + 10


def test_an_engine_too_weak_burns_dry_on_the_pad():
    system = still_luna(spin=1e-4)
    stop = Flight.landed(system, 0.3, thrust=3_000.0).command(Attitude.LOCAL_VERTICAL, throttle=1.0).to(1e4)
    assert (stop["cause"], stop["status"]) == (Cause.FUEL_EMPTY, Status.LANDED)
    assert stop["position"] == approx(system.bodies[0].site(0.3, 0.0, 3_000.0), abs=1e-4)


@pytest.mark.parametrize(("height", "status"), [(0.01, Status.LANDED), (30, Status.LANDED), (32, Status.CRASHED),
                                                (1e6, Status.CRASHED)])  # fmt: skip
def test_a_fall_ends_as_its_speed_says(height, status):
    stop, top = dropped_from(height).to(1e5), LUNA_RADIUS + height
    x = LUNA_RADIUS / top
    assert (stop["cause"], stop["status"]) == (Cause.CONTACT, status)
    assert stop["time"] == approx(
        math.sqrt(top**3 / 2 / LUNA_MU) * (math.sqrt(x - x * x) + math.acos(x**0.5)), abs=1e-5
    )
    assert stop["contact_speed"] == approx((math.sqrt(2 * LUNA_MU * (1 / LUNA_RADIUS - 1 / top)), 0), abs=1e-4)


def test_speed_across_the_moving_ground_counts():
    stop = Flight(still_luna(spin=1e-5), (LUNA_RADIUS + 1, 0, 0), (0, 0, 0)).to(10.0)
    assert stop["status"] == Status.CRASHED
    assert stop["contact_speed"][1] == approx(1e-5 * LUNA_RADIUS)


@pytest.mark.parametrize(("clearance", "cause"), [(0.05, Cause.NONE), (-0.05, Cause.CONTACT)])
def test_a_graze_inside_one_step(clearance, cause):
    flight = Flight.in_orbit(still_luna(), (LUNA_RADIUS + clearance) / 0.9, 0.1, anomaly=-0.5)
    assert flight.to(3_000.0)["cause"] == cause


@pytest.mark.parametrize("speed", [0.01, 5.0])
def test_a_hop_inside_one_step(speed):
    flight = Flight.landed(still_luna()).command(impulse=(speed, 0, 0)).resume()
    stop = flight.to(1e3)
    assert (stop["cause"], stop["status"]) == (Cause.CONTACT, Status.LANDED)
    assert stop["time"] == approx(2 * speed / GRAVITY, abs=2e-4)


def test_landing_cuts_the_engine_and_the_ship_can_leave_again():
    flight = dropped_from(10.0).command(Attitude.LOCAL_VERTICAL, throttle=0.3)
    stop = flight.to(100.0)
    assert (stop["status"], stop["throttle"]) == (Status.LANDED, 0.0)
    assert flight.command(Attitude.LOCAL_VERTICAL, throttle=1.0).to(100.0)["cause"] == Cause.LIFTOFF
    assert flight.resume().to(100.0)["cause"] == Cause.NONE


@pytest.mark.parametrize("speed", [3e5, 3e7])
def test_no_ship_is_fast_enough_to_pass_through_a_body(speed):
    """Each starts about the body's parent, outside the body's own sphere of influence."""
    system, random = solar(), np.random.default_rng(1)
    for body in system.bodies[1:]:
        away, flight_time = unit(random.normal(size=3)), 1.5 * body.soi / speed
        there, _ = system.state(body, body.parent, flight_time)
        flight = Flight(system, along(there, 1.5 * body.soi, away), scale(-speed, away), body.parent.name)
        end, _ = fly_through(system.integrator, flight.ships, 2 * flight_time)
        assert (end["status"], end["body"]) == (Status.CRASHED, body.index)


def test_a_wreck_stays_put_and_sleeps():
    flight = dropped_from(1e3).command(wake_time=50.0)
    wreck = flight.to(100.0)
    end = flight.command(Attitude.RADIAL, throttle=1.0, impulse=(0, 0, 100)).to(100.0)
    assert (end["cause"], end["status"], end["fuel"]) == (Cause.NONE, Status.CRASHED, 3_000.0)
    assert np.array_equal(end["position"], wreck["position"])
