"""The twelve modes, and the slew between them."""

import math

import numpy as np
import pytest
from pytest import approx
from scipy.integrate import quad

from dynamics.rig import EARTH_MU, Flight, angle, deep_space, length, lone
from perilune_shared.dynamics.records import Attitude

SPIN = 7.292115e-5
GIVEN, TURN = np.array([100.0, -7_000.0, 300.0]), np.array([1.0, 2.0, -3.0])
AIMS = {
    Attitude.DIRECTION: lambda t, r, v: GIVEN + t * TURN,
    Attitude.PROGRADE: lambda t, r, v: v,
    Attitude.RETROGRADE: lambda t, r, v: -v,
    Attitude.NORMAL: lambda t, r, v: np.cross(r, v),
    Attitude.ANTINORMAL: lambda t, r, v: np.cross(v, r),
    Attitude.RADIAL: lambda t, r, v: r,
    Attitude.ANTIRADIAL: lambda t, r, v: -r,
    Attitude.LOCAL_VERTICAL: lambda t, r, v: r,
    Attitude.SURFACE_RETROGRADE: lambda t, r, v: np.cross((0, 0, SPIN), r) - v,
    Attitude.TARGET_RETROGRADE: lambda t, r, v: GIVEN + t * TURN - v,
}


def facing_x(settling_time):
    return Flight(deep_space(), (1e9, 0, 0), (0, 0, 0), settling_time=settling_time)


@pytest.mark.parametrize("mode", AIMS, ids=lambda mode: mode.name)
@pytest.mark.parametrize("settling_time", [0.0, 20.0])
def test_each_mode_points_and_pushes_its_way(mode, settling_time):
    flight = Flight.in_orbit(lone(spin=SPIN), 9e6, 0.2, 1.0, 1.0, settling_time=settling_time)
    end = flight.command(mode, direction=GIVEN, turn=TURN, wake_time=300.0).to(300.0)
    aim = AIMS[mode](300.0, end["position"], end["velocity"])
    assert angle(end["pointing"], aim) < 1e-12
    assert length(end["pointing"]) == approx(1.0)

    stopped = flight.ships.copy()
    pushed = flight.command(mode, direction=GIVEN + 300 * TURN, turn=TURN, throttle=1.0).to(300.01)
    flight.ships = stopped
    assert angle(pushed["velocity"] - flight.command().to(300.01)["velocity"], aim) < 1e-4


@pytest.mark.parametrize("seed", range(5))
def test_the_primer_is_the_gradient_of_the_weighted_elements(seed):
    random = np.random.default_rng(seed)
    on_momentum, on_eccentricity = random.normal(size=(2, 3))
    flight = Flight.in_orbit(lone(), 2e7, *random.uniform(0, [0.6, math.pi, math.tau]))
    end = flight.command(Attitude.PRIMER, direction=on_momentum, turn=on_eccentricity).to(500.0)
    r, v, h = end["position"], end["velocity"], np.cross(end["position"], end["velocity"])

    def weighted(v):
        eccentricity = np.cross(v, np.cross(r, v)) / EARTH_MU - r / length(r)
        return on_momentum @ np.cross(r, v) / length(h) + on_eccentricity @ eccentricity

    gradient = np.array([weighted(v + step) - weighted(v - step) for step in 0.5 * np.eye(3)])
    lean = 0.04 * length(np.cross(on_momentum, h)) * r / length(h) ** 2
    assert angle(end["pointing"], gradient + lean) < 1e-9


def test_steering_by_the_primer_turns_a_plane_at_edelbaums_price():
    flight = Flight.in_orbit(lone(), 7e6, thrust=2.0, exhaust_speed=3e4)
    end = flight.command(Attitude.PRIMER, direction=(0, -1, 0), throttle=1.0).to(20 * 5828.5)
    tilt = angle(np.cross(end["position"], end["velocity"]), (0, 0, 1))
    assert end["delta_v"] == approx(math.pi / 2 * math.sqrt(EARTH_MU / 7e6) * tilt, rel=0.005)


def test_hold_keeps_the_axis_among_the_stars():
    flight = Flight.in_orbit(lone(), 7e6, settling_time=20.0).command(Attitude.HOLD)
    assert flight.to(2_000.0)["pointing"] == approx((0, 1, 0))


@pytest.mark.parametrize("turn", [0.01, math.pi / 2, math.pi])
def test_a_slew_is_critically_damped(turn):
    wanted = (math.cos(turn), math.sin(turn), 0)
    flight = facing_x(20.0).command(Attitude.DIRECTION, direction=wanted)
    for time in (0.0, 1.0, 5.0, 20.0, 60.0):
        now, phase = flight.to(time), time * 4 / 20
        assert angle(now["pointing"], wanted) == approx(turn * (1 + phase) * math.exp(-phase), abs=1e-12)
        assert length(now["turning"]) == approx(turn * 0.2 * phase * math.exp(-phase), abs=1e-12)


def test_a_new_command_carries_a_slew_on_without_a_jolt():
    whole = facing_x(20.0).command(Attitude.DIRECTION, direction=(0, 1, 0))
    broken = facing_x(20.0).command(Attitude.DIRECTION, direction=(0, 1, 0), wake_time=4.0)
    broken.to(4.0)
    broken.command(Attitude.DIRECTION, direction=(0, 1, 0))
    assert broken.to(9.0)["pointing"] == approx(whole.to(9.0)["pointing"], abs=1e-12)


@pytest.mark.parametrize("settling_time", [0.5, 20.0])
def test_the_pointing_error_scales_the_throttle(settling_time):
    def share(time):
        phase = 4 * time / settling_time
        return max(0.0, math.cos(math.pi * (1 + phase) * math.exp(-phase)))

    end = facing_x(settling_time).command(Attitude.ANTIRADIAL, throttle=1.0).to(100.0)
    seconds_at_full = quad(share, 0, 100, points=np.array([0.4196, 1, 4]) * settling_time, epsabs=1e-10, limit=200)[0]
    assert 3_000 - end["fuel"] == approx(seconds_at_full * 20_000 / 3_000, abs=1e-3)
    assert length(end["velocity"]) < end["delta_v"]
