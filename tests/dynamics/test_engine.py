"""Thrust, fuel and impulses, against the rocket equation."""

import math

import numpy as np
import pytest
from pytest import approx
from scipy.integrate import solve_ivp

from dynamics.rig import Flight, angle, deep_space, length, lone
from perilune_shared.dynamics.records import Attitude, Cause

FAR, AT_REST = (1e9, 0.0, 0.0), (0.0, 0.0, 0.0)
FLOW = 20_000 / 3_000


def adrift(**vehicle):
    return Flight(deep_space(), FAR, AT_REST, **vehicle)


def test_a_burn_follows_the_rocket_equation():
    stop = adrift().command(Attitude.DIRECTION, direction=(0, 1, 0), throttle=1.0, wake_time=300.0).to(1e4)
    mass = 5_000 - 300 * FLOW
    gained = 3_000 * math.log(5_000 / mass)
    assert (stop["cause"], stop["time"]) == (Cause.TIME, 300.0)
    assert stop["fuel"] == approx(mass - 2_000, abs=1e-9)
    assert stop["velocity"] == approx((0, gained, 0), abs=1e-6)
    assert stop["delta_v"] == approx(gained, abs=1e-6)
    assert stop["position"][1] == approx(3_000 * 300 - gained * mass / FLOW, abs=1e-3)


@pytest.mark.parametrize("dry_mass", [2_000.0, 3.0])
def test_an_empty_tank_stops_the_ship_and_the_engine(dry_mass):
    flight = adrift(dry_mass=dry_mass).command(Attitude.DIRECTION, direction=(0, 1, 0), throttle=1.0)
    stop = flight.to(1e4)
    assert (stop["cause"], stop["fuel"], stop["throttle"]) == (Cause.FUEL_EMPTY, 0.0, 0.0)
    assert stop["time"] == approx(3_000 / FLOW, abs=1e-8)
    assert stop["velocity"][1] == approx(3_000 * math.log(1 + 3_000 / dry_mass), abs=1e-4)
    later = flight.command(throttle=1.0, translation=(1, 0, 0)).to(1e4)
    assert (later["cause"], later["fuel"], later["delta_v"]) == (Cause.NONE, 0.0, stop["delta_v"])


def test_a_burn_stops_on_its_delta_v():
    stop = adrift().command(Attitude.RADIAL, throttle=0.5, wake_delta_v=100.0).to(1e4)
    assert stop["cause"] == Cause.DELTA_V
    assert stop["time"] == approx(5_000 * -math.expm1(-100 / 3_000) / (0.5 * FLOW), abs=1e-7)
    assert length(stop["velocity"]) == approx(100.0, abs=1e-7)


@pytest.mark.parametrize(("asked", "given"), [(0.0, 0.0), (0.1, 0.4), (0.7, 0.7), (3.0, 1.0), (-1.0, 0.0)])
def test_the_throttle_keeps_to_its_range(asked, given):
    end = adrift(min_throttle=0.4).command(Attitude.RADIAL, throttle=asked).to(10.0)
    assert end["throttle"] == given
    assert 3_000 - end["fuel"] == approx(10 * given * FLOW)


def test_thrusters_push_without_turning_the_ship():
    end = adrift().command(Attitude.RADIAL, translation=(0, 0, -5)).to(100.0)
    assert end["velocity"] == approx((0, 0, -2_000 * math.log(5_000 / 4_980)), abs=1e-9)
    assert end["pointing"] == approx((1, 0, 0), abs=1e-6)


def test_a_ship_needs_no_thrusters():
    end = adrift(rcs_thrust=0.0, rcs_exhaust_speed=0.0).command(Attitude.RADIAL, throttle=1.0).to(3.0)
    assert end["fuel"] == approx(2_980)


def test_engine_errors():
    flight = adrift()
    flight.ships["errors"] = (0.02, -0.01, 0.003)
    end = flight.command(Attitude.DIRECTION, direction=(0, 1, 0), throttle=1.0).to(100.0)
    burnt = 100 * FLOW * 1.02 / 0.99
    assert 3_000 - end["fuel"] == approx(burnt)
    assert length(end["velocity"]) == approx(2_970 * math.log(5_000 / (5_000 - burnt)))
    assert angle(end["velocity"], (0, 1, 0)) == approx(0.003)


def test_an_impulse_is_served_at_once():
    stop = adrift(settling_time=100.0).command(impulse=(0, 300, 400)).to(10.0)
    assert (stop["cause"], stop["time"], stop["delta_v"]) == (Cause.SERVED, 0.0, 500.0)
    assert stop["velocity"] == approx((0, 300, 400))
    assert stop["fuel"] == approx(5_000 * math.exp(-500 / 3_000) - 2_000)


def test_an_impulse_goes_as_far_as_the_fuel():
    stop = adrift().command(impulse=(0, 1e5, 0)).to(10.0)
    assert stop["fuel"] == 0.0
    assert stop["velocity"][1] == approx(3_000 * math.log(2.5))


def test_a_spiral_agrees_with_scipy():
    flight = Flight.in_orbit(lone(), 7e6, inclination=0.5, thrust=500.0)
    start = np.r_[flight.ships["now"]["position"][0], flight.ships["now"]["velocity"][0]]

    def rates(t, y):
        push = 500.0 / (5_000 - t * 500 / 3_000)
        return np.r_[y[3:], -3.986004418e14 * y[:3] / length(y[:3]) ** 3 + push * y[3:] / length(y[3:])]

    truth = solve_ivp(rates, (0, 15_000), start, "DOP853", rtol=1e-13, atol=1e-9).y[:, -1]
    end = flight.command(Attitude.PROGRADE, throttle=1.0).to(15_000.0)
    assert length(end["position"] - truth[:3]) < 0.1
