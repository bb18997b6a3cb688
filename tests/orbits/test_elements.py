"""Elements and times to an anomaly. Vallado's examples are as poliastro's tests carry them."""

import math
from itertools import product

import numpy as np
import pytest
from pytest import approx

from perilune_shared.orbits.anomaly import time_to_anomaly, time_to_apsides
from perilune_shared.orbits.elements import apsides, elements_to_state, orbital_period, state_to_elements
from perilune_shared.orbits.kepler import propagate
from perilune_shared.orbits.vectors import dot, norm, sub, vector

MU = 3.986004418e14
VALLADO = (11_067_790.0, 0.83285, *np.radians([87.87, 227.89, 53.38, 92.335]))


def state(*elements):
    return tuple(map(vector, elements_to_state(MU, *elements)))


def test_vallado_2_5():
    elements = state_to_elements(MU, (6524384.0, 6862875.0, 6448296.0), (4901.327, 5533.756, -1976.341))
    assert elements == approx(VALLADO, rel=1e-4)


def test_vallado_2_6():
    position, velocity = state(*VALLADO)
    assert position == approx((6525344, 6861535, 6449125), abs=50)
    assert velocity == approx((4902.276, 5533.124, -1975.709), abs=0.05)


def test_retrograde_equatorial():
    elements = state_to_elements(MU, (0.0, 7e6, 0.0), (8500.0, 0.0, 0.0))
    assert elements[1:5] == approx((0.268814, math.pi, 0.0, math.radians(270)), abs=1e-6)


def test_a_circle_counts_from_its_node_or_from_x():
    assert state_to_elements(MU, *state(7e6, 0, 1, 2, 0.25, 0.5))[3:] == approx((2, 0, 0.75))
    assert state_to_elements(MU, *state(7e6, 0, 0, 2, 0.25, 0.5))[3:] == approx((0, 0, 2.75))


def test_no_orbit_is_singular():
    random = np.random.default_rng(1)
    for e, inclination, _ in product([0, 1e-12, 1e-5, 0.5, 1, 3], [0, 1e-12, 1, math.pi / 2, math.pi], range(20)):
        position, velocity = state(9e6, e, inclination, *random.uniform(0, math.tau, 2), random.uniform(-1.8, 1.8))
        again = state(*state_to_elements(MU, position, velocity))
        assert (*again[0], *again[1]) == approx(position + velocity, abs=1e-3)


def test_a_fleet_converts_as_each_ship_does():
    elements = np.random.default_rng(2).uniform(0.1, 0.9, (6, 5)) * [[1e8], [1], [3], [6], [6], [6]]
    assert elements_to_state(MU, *elements)[1] == approx(np.array([state(*each)[1] for each in elements.T]))


def test_molniya_takes_half_a_sidereal_day():
    molniya = state(26_600e3 * (1 - 0.75**2), 0.75, *np.radians([63.4, 0, 270, 80]))
    assert orbital_period(MU, *molniya) == approx(86_164.0905 / 2, rel=0.003)
    assert apsides(MU, *molniya) == approx((6_650e3, 46_550e3))


def test_an_open_orbit_has_no_apoapsis_or_period():
    hyperbola = state(2.1e7, 2, 0, 0, 0, 1)
    assert apsides(MU, *hyperbola) == (approx(7e6), math.inf)
    assert orbital_period(MU, *hyperbola) == math.inf
    assert time_to_apsides(MU, *hyperbola) == (math.inf, math.inf)


@pytest.mark.parametrize(("degrees", "wait"), [(0, 1_552.110), (90, 3_104.221), (269, 9_927.890)])
def test_time_to_an_anomaly(degrees, wait):
    assert time_to_anomaly(MU, 9.1e6, 0.3, math.radians(270), math.radians(degrees)) == approx(wait, abs=1e-3)


@pytest.mark.parametrize("degrees", [0, 121, 180, 230])
def test_an_open_orbit_never_goes_back_or_past_its_asymptote(degrees):
    assert time_to_anomaly(MU, 2.1e7, 2.0, 0.5, math.radians(degrees)) == math.inf


@pytest.mark.parametrize("e", [0.01, 0.7, 1 - 1e-9, 1.0, 1 + 1e-9, 2.0])
def test_waiting_that_long_gets_there(e):
    for now, then in np.sort(np.random.default_rng(3).uniform(-2, 2, (50, 2))):
        start = state(9e6, e, 1, 2, 3, now)
        arrival = propagate(MU, *start, time_to_anomaly(MU, 9e6, e, now, then))[0]
        assert norm(sub(arrival, state(9e6, e, 1, 2, 3, then)[0])) < 1e-2
        if now < 0:
            assert time_to_apsides(MU, *start)[0] == approx(time_to_anomaly(MU, 9e6, e, now, 0.0), abs=1e-6)


def test_the_top_of_a_vertical_throw():
    start = (7e6, 0.0, 0.0), (500.0, 0.0, 0.0)
    top = propagate(MU, *start, time_to_apsides(MU, *start)[1])
    assert dot(*top) / norm(top[0]) == approx(0.0, abs=1e-9)
    assert norm(top[0]) == approx(apsides(MU, *start)[1])
