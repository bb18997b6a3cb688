"""Lambert's problem against published answers and Kepler's equation, and Hohmann's transfer against Vallado."""

import math

import numpy as np
import pytest
from pytest import approx

from perilune_shared.orbits.elements import apsides, orbital_period
from perilune_shared.orbits.formulae import hohmann
from perilune_shared.orbits.kepler import propagate
from perilune_shared.orbits.lambert import lambert
from perilune_shared.orbits.vectors import Y, Z, cross, dot, norm, scale, sub, unit, vector

MU = 3.986004418e14
DOWN = (0.0, 0.0, -1.0)
DER = (22_592_145.603, -1_599_915.239, -19_783_950.506), (1_922_067.697, 4_054_157.051, -8_925_727.465), 36_000.0

# The books' examples, as the test suites of lamberthub and poliastro give them.
PUBLISHED = {
    "vallado_7_5": (
        ((15_945_340.0, 0.0, 0.0), (12_214_838.99, 10_249_467.31, 0.0), 4_560.0, Z),
        ((2_058.913, 2_915.965, 0.0), (-3_451.565, 910.315, 0.0)),
        0.005,
    ),
    "curtis_5_2": (
        ((5e6, 10e6, 2.1e6), (-14.6e6, 2.5e6, 7e6), 3_600.0, Z),
        ((-5_992.5, 1_925.4, 3_245.6), (-3_312.5, -4_196.6, -385.29)),
        0.1,
    ),
    "curtis_5_3_hyperbolic": (
        ((273_378e3, 0.0, 0.0), (145_820e3, 12_758e3, 0.0), 48_600.0, Z),
        ((-2_435.6, 267.41, 0.0),),
        0.1,
    ),
    "der_prograde": (
        (*DER, Z),
        ((2_000.652697, 387.688615, -2_666.94776), (-3_792.46619, -1_777.07641, 6_856.814395)),
        0.01,
    ),
    "der_retrograde": (
        (*DER, DOWN),
        ((2_966.16042, -1_275.77231, -755.45632), (5_843.7455, -200.47673, -5_486.15883)),
        0.02,
    ),
}


@pytest.mark.parametrize("source", PUBLISHED)
def test_lambert(source):
    problem, velocities, tolerance = PUBLISHED[source]
    for found, published in zip(lambert(MU, *problem, 0, False), velocities, strict=False):
        assert found == approx(published, abs=tolerance)


@pytest.mark.parametrize(("normal", "velocity"), [(Z, (0.0, 8_713.432, 0.0)), (Y, (0.0, 0.0, -8_713.432))])
def test_at_180_degrees_the_normal_gives_the_plane(normal, velocity):
    """Hohmann's ellipse from 7,000 to 14,000 km."""
    leaving, _ = lambert(MU, (7e6, 0.0, 0.0), (-14e6, 0.0, 0.0), 5_353.834395, normal, 0, False)
    assert leaving == approx(velocity, abs=1e-3)


def test_the_normal_gives_the_direction():
    start, end = (7e6, 0.0, 0.0), (0.0, -8e6, 0.0)
    prograde, retrograde = (lambert(MU, start, end, 2_000.0, normal, 0, False)[0] for normal in (Z, DOWN))
    assert prograde == approx((-4_646.745, 5_837.547, 0.0), abs=1e-3)
    assert retrograde == approx((1_832.591, -7_087.560, 0.0), abs=1e-3)
    assert apsides(MU, start, prograde)[0] < 6_378_137.0


@pytest.mark.parametrize("excess", [0.0, 1e-9, -1e-9, 1e-4, -1e-4])
def test_near_the_parabola(excess):
    start, velocity = (7e6, 0.0, 0.0), (0.0, math.sqrt(2.0 * MU / 7e6) * (1.0 + excess), 0.0)
    end, _ = propagate(MU, start, velocity, 3_600.0)
    assert lambert(MU, start, end, 3_600.0, Z, 0, False)[0] == approx(velocity, abs=1e-7)


def test_recovers_any_conic_that_kepler_flew():
    random, revolutions_seen = np.random.default_rng(4), set()
    for _ in range(3_000):
        start = scale(10 ** random.uniform(6.8, 8.5), unit(vector(random.normal(size=3))))
        circular = math.sqrt(MU / norm(start))
        velocity = scale(circular * random.uniform(0.3, 2.5), unit(vector(random.normal(size=3))))
        duration = norm(start) / circular * 10 ** random.uniform(-2.0, 1.7)
        end, final = propagate(MU, start, velocity, duration)
        revolutions, normal = int(duration / orbital_period(MU, start, velocity)), cross(start, velocity)
        arcs = [lambert(MU, start, end, duration, normal, revolutions, larger) for larger in (False, True)]
        assert min(norm(sub(one, velocity)) + norm(sub(other, final)) for one, other in arcs) < 1e-7 * circular
        assert dot(arcs[0][0], arcs[0][0]) <= dot(arcs[1][0], arcs[1][0])
        revolutions_seen.add(revolutions)
    assert revolutions_seen >= set(range(12))


@pytest.mark.parametrize(
    ("end", "duration", "normal", "revolutions"),
    [
        ((0.0, 7e6, 0.0), 3_000.0, Z, 1),
        ((0.0, 7e6, 0.0), 0.0, Z, 0),
        ((0.0, 7e6, 0.0), math.nan, Z, 0),
        ((7e6, 0.0, 0.0), 3_000.0, Z, 0),
        ((-8e6, 0.0, 0.0), 3_000.0, (1.0, 0.0, 0.0), 0),
    ],
)
def test_no_arc(end, duration, normal, revolutions):
    assert lambert(MU, (7e6, 0.0, 0.0), end, duration, normal, revolutions, False) is None


def test_hohmann_vallado_6_1():
    assert hohmann(MU, 6_569_480.71, 42_159_485.17) == approx((3_935.224, 18_924.1668), rel=1e-5)


def test_bi_elliptic_vallado_6_2():
    assert hohmann(MU, 6_569_480.71, 510_251_136.6, 382_688_136.6) == approx((3_904.057, 2_138_111.2908), rel=1e-5)
