"""Where something will be, quickly: samples of its real path, joined by conics that drift as J2 makes them."""

import math

import numpy as np

from perilune_shared.dynamics.records import Record
from perilune_shared.jit import jitable, kernel
from perilune_shared.orbits.elements import inverse_semi_major_axis
from perilune_shared.orbits.kepler import conic_state
from perilune_shared.orbits.vectors import Vector, blend, cross, dot, norm, rotate, scale, vector

MOST_SAMPLES = 256

TRACK = np.dtype(
    [
        # The body that it goes round.
        ("mu", "f8"),
        ("j2_area", "f8"),
        ("pole", "f8", 3),
        ("floor", "f8"),  # the radii that an arc about that body must keep between
        ("ceiling", "f8"),
        ("period", "f8"),
        # Its samples.
        ("start", "f8"),
        ("step", "f8"),
        ("count", "i8"),
        ("states", "f8", (MOST_SAMPLES, 2, 3)),
    ],
    align=True,
)

_OVERLAP = 0.3
"""The share of the way between two samples over which one's conic fades into the other's."""


@jitable
def secular_rates(mu: float, j2_area: float, pole: Vector, r: Vector, v: Vector) -> tuple[float, float, float]:
    """Of a closed orbit's mean anomaly, periapsis and node, to first order in J2 (Brouwer, 1959).

    The mean semi-major axis comes from the energy, which J2 conserves.
    """
    alpha, momentum, radius = inverse_semi_major_axis(mu, r, v), cross(r, v), norm(r)
    p = dot(momentum, momentum) / mu
    cosine, eta, strength = dot(momentum, pole) / norm(momentum), math.sqrt(p * alpha), j2_area / (p * p)
    flatness = 1.5 * cosine * cosine - 0.5
    mean = alpha - j2_area * (3.0 * (dot(r, pole) / radius) ** 2 - 1.0) / radius**3 - strength * alpha * eta * flatness
    if not (strength < 0.05 and 0.9 * alpha < mean < 1.1 * alpha):  # too steep or too nearly open for the theory
        mean, strength = alpha, 0.0
    n = math.sqrt(mu * mean**3)
    anomaly = n * (1.0 + 1.5 * strength * eta * flatness)
    return anomaly, 0.75 * n * strength * (5.0 * cosine * cosine - 1.0), -1.5 * n * strength * cosine


@jitable
def drifted_state(mu: float, j2_area: float, pole: Vector, r: Vector, v: Vector, span: float) -> tuple[Vector, Vector]:
    alpha, momentum = inverse_semi_major_axis(mu, r, v), cross(r, v)
    if j2_area == 0.0 or alpha <= 0.0 or norm(momentum) == 0.0:
        return conic_state(mu, r, v, span)
    anomaly, periapsis, node = secular_rates(mu, j2_area, pole, r, v)
    r, v = conic_state(mu, r, v, span * anomaly / math.sqrt(mu * alpha**3))
    normal = scale(1.0 / norm(momentum), momentum)
    r, v = rotate(r, normal, periapsis * span), rotate(v, normal, periapsis * span)
    return rotate(r, pole, node * span), rotate(v, pole, node * span)


@kernel
def drift(mu: float, j2_area: float, pole: Vector, r: Vector, v: Vector, span: float) -> tuple[Vector, Vector]:
    """`drifted_state`, for Python."""
    return drifted_state(mu, j2_area, pole, r, v, span)


@jitable
def _from_sample(track: Record, sample: int, time: float) -> tuple[Vector, Vector]:
    r, v = vector(track.states[sample, 0]), vector(track.states[sample, 1])
    return drifted_state(track.mu, track.j2_area, vector(track.pole), r, v, time - track.start - sample * track.step)


@jitable
def track_state(track: Record, time: float) -> tuple[Vector, Vector]:
    place = (time - track.start) / track.step
    sample = min(max(math.floor(place), 0), track.count - 2)
    weight = 0.5 + (place - sample - 0.5) / _OVERLAP
    r, v = _from_sample(track, sample + (weight >= 1.0), time)
    if not 0.0 < weight < 1.0:
        return r, v
    next_r, next_v = _from_sample(track, sample + 1, time)
    return blend(1.0 - weight, r, weight, next_r), blend(1.0 - weight, v, weight, next_v)
