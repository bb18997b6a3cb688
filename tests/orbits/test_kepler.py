"""Two-body propagation, against textbook examples and an integration.

Vallado is Fundamentals of Astrodynamics and Applications; Curtis is Orbital Mechanics for Engineering Students. Their
figures are as poliastro's tests carry them.
"""

import math

import numpy as np
import pytest
from pytest import approx
from scipy.integrate import solve_ivp

from perilune_shared.orbits.kepler import conic_state, propagate, stumpff
from perilune_shared.orbits.vectors import cross, norm, sub, vector

MU = 3.986004418e14


def random_states(seed, count):
    """From nearly at rest to twice the speed of escape."""
    random = np.random.default_rng(seed)
    for _ in range(count):
        radius, (out, along) = 10 ** random.uniform(6.5, 9), random.normal(size=(2, 3))
        speed = random.uniform(0.1, 2.8) * math.sqrt(MU / radius)
        duration = random.uniform(-10, 10) * math.sqrt(radius**3 / MU)
        yield vector(radius * out / norm(out)), vector(speed * along / norm(along)), duration


def test_vallado_2_4():
    position, velocity = propagate(MU, (1131340.0, -2282343.0, 6672423.0), (-5643.05, 4303.33, 2428.79), 2400.0)
    assert position == approx((-4219752.7, 4363029.2, -3958766.6), abs=0.2)
    assert velocity == approx((3689.866, -1916.735, -6112.511), abs=0.002)


def test_curtis_3_5_hyperbolic():
    position, velocity = propagate(MU, (6678136.6, 0.0, 0.0), (0.0, 15000.0, 0.0), 14941.0)
    assert norm(position) == approx(163_180e3, rel=1e-4)
    assert norm(velocity) == approx(10_510, rel=1e-3)


def test_curtis_problem_3_15_parabolic():
    position, _ = propagate(MU, (6.6e6, 0.0, 0.0), (0.0, 10990.35998804, 0.0), 129600.0)
    assert norm(position) == approx(304_700e3, rel=1e-4)


def test_circular_equatorial():
    start = (0.0, 7e6, 0.0), (-7546.053290, 0.0, 0.0)
    assert propagate(MU, *start, 0.0) == start
    assert propagate(MU, *start, 1457.129)[0] == approx((-7e6, 0, 0), abs=4)  # the time is given to 0.5 ms


def test_retrograde_equatorial():
    assert propagate(MU, (0.0, 7e6, 0.0), (8500.0, 0.0, 0.0), 1000.0)[0] == approx((7115503.7, 3515661.0, 0), abs=0.1)


@pytest.mark.parametrize("eccentricity", [1 - 1e-9, 1.0, 1 + 1e-9])
def test_near_parabolic(eccentricity):
    position, _ = propagate(MU, (7e6, 0.0, 0.0), (0.0, math.sqrt(MU * (1 + eccentricity) / 7e6), 0.0), 3600.0)
    assert position == approx((-9516351.13, 21504832.75, 0), abs=0.05)


def test_a_vertical_throw_comes_back():
    position, velocity = propagate(MU, (7e6, 0.0, 0.0), (1.0, 0.0, 0.0), 2 * 7e6**2 / MU)
    assert (*position, *velocity) == approx((7e6, 0, 0, -1, 0, 0), abs=1e-6)


@pytest.mark.parametrize("speed", [7e3, 1.1e4, 1e6])
def test_a_century_keeps_the_energy(speed):
    position, velocity = propagate(MU, (7e6, 0.0, 0.0), (0.0, speed, 0.0), 3e9)
    assert norm(velocity) ** 2 / 2 - MU / norm(position) == approx(speed**2 / 2 - MU / 7e6, rel=1e-9)


@pytest.mark.parametrize("z", [-1.0, 1.0])
def test_the_stumpff_series_meets_the_closed_form(z):
    assert stumpff(z) == approx(stumpff(z * (1 + 1e-15)), rel=1e-14)


def test_any_conic_agrees_with_scipy():
    def rates(_, y):
        return np.r_[y[3:], -MU * y[:3] / norm(y) ** 3]

    for position, velocity, duration in random_states(1, 15):
        truth = solve_ivp(rates, (0, duration), position + velocity, "DOP853", rtol=1e-13, atol=1e-9).y[:3, -1]
        assert norm(sub(propagate(MU, position, velocity, duration)[0], truth)) < 1e-8 * norm(truth)


def test_any_conic_keeps_its_momentum_and_runs_backwards():
    for position, velocity, duration in random_states(2, 2_000):
        there = propagate(MU, position, velocity, duration)
        assert there[0] == approx(conic_state(MU, position, velocity, duration)[0], rel=1e-9)
        assert norm(sub(cross(*there), cross(position, velocity))) < 1e-10 * norm(position) * norm(velocity)
        assert norm(sub(propagate(MU, *there, -duration)[0], position)) < 1e-8 * norm(position)
