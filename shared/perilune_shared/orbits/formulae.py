"""Closed forms for two-body orbits, transfers between them, and rockets."""

import math
from itertools import pairwise

from perilune_shared.jit import jitable
from perilune_shared.orbits.elements import inverse_semi_major_axis
from perilune_shared.orbits.vectors import Vector, blend, cross, dot, norm, unit

_STRONGEST_J2 = 0.05
"""First-order theory is not trusted where J2·(R/p)² is larger than this."""


@jitable
def circular_speed(mu: float, radius: float) -> float:
    return math.sqrt(mu / radius)


@jitable
def circular_period(mu: float, radius: float) -> float:
    """The period of a circular orbit, and so of any ellipse whose semi-major axis is that radius."""
    return math.tau * math.sqrt(radius**3 / mu)


@jitable
def apsis_speed(mu: float, radius: float, opposite: float) -> float:
    """The speed at one apsis of the ellipse that has the other at `opposite`."""
    return math.sqrt(2.0 * mu * opposite / (radius * (radius + opposite)))


@jitable
def half_period(mu: float, radius: float, opposite: float) -> float:
    """The time from one apsis of an ellipse to the other."""
    return 0.5 * circular_period(mu, 0.5 * (radius + opposite))


def hohmann(mu: float, *radii: float) -> tuple[float, float]:
    """The Δv and the time from one circular orbit to another in its plane. A radius between makes it bi-elliptic."""
    stops = (radii[0], *radii, radii[-1])
    delta_v = sum(
        abs(apsis_speed(mu, here, after) - apsis_speed(mu, here, before))
        for before, here, after in zip(stops, stops[1:], stops[2:], strict=False)
    )
    return delta_v, sum(half_period(mu, *leg) for leg in pairwise(radii))


@jitable
def hyperbolic_velocity(mu: float, position: Vector, excess: Vector) -> Vector:
    """The velocity at a position that leads to a given velocity at infinity (Battin, 1999, section 6.8)."""
    speed, out, up = norm(excess), unit(excess), unit(position)
    d = math.sqrt(1.0 + 4.0 * mu / (norm(position) * speed * speed * (1.0 + dot(out, up))))
    return blend(0.5 * speed * (d + 1.0), out, 0.5 * speed * (d - 1.0), up)


@jitable
def mean_inverse_semi_major_axis(mu: float, j2_area: float, pole: Vector, r: Vector, v: Vector) -> float:
    """A closed orbit's 1/a without J2's short-period terms. It comes from the energy, which J2 conserves."""
    alpha, momentum, radius = inverse_semi_major_axis(mu, r, v), cross(r, v), norm(r)
    p = dot(momentum, momentum) / mu
    cosine, eta, strength = dot(momentum, pole) / norm(momentum), math.sqrt(p * alpha), j2_area / (p * p)
    flatness = 1.5 * cosine * cosine - 0.5
    return alpha - j2_area * (3.0 * (dot(r, pole) / radius) ** 2 - 1.0) / radius**3 - strength * alpha * eta * flatness


@jitable
def secular_rates(mu: float, j2_area: float, pole: Vector, r: Vector, v: Vector) -> tuple[float, float, float]:
    """The rates of a closed orbit's mean anomaly, periapsis and node, to first order in J2 (Brouwer, 1959)."""
    alpha, momentum = inverse_semi_major_axis(mu, r, v), cross(r, v)
    p, mean = dot(momentum, momentum) / mu, mean_inverse_semi_major_axis(mu, j2_area, pole, r, v)
    cosine, eta, strength = dot(momentum, pole) / norm(momentum), math.sqrt(p * alpha), j2_area / (p * p)
    if not (strength < _STRONGEST_J2 and 0.9 * alpha < mean < 1.1 * alpha):  # too steep or too nearly open
        mean, strength = alpha, 0.0
    n = math.sqrt(mu * mean**3)
    anomaly = n * (1.0 + 1.5 * strength * eta * (1.5 * cosine * cosine - 0.5))
    return anomaly, 0.75 * n * strength * (5.0 * cosine * cosine - 1.0), -1.5 * n * strength * cosine


@jitable
def fuel_for(delta_v: float, mass: float, exhaust_speed: float) -> float:
    """The fuel that a rocket of this initial mass burns for a Δv, by Tsiolkovsky's equation."""
    return -mass * math.expm1(-delta_v / exhaust_speed)


@jitable
def delta_v_from(fuel: float, mass: float, exhaust_speed: float) -> float:
    """The Δv that a rocket of this initial mass gains by burning some fuel."""
    return -exhaust_speed * math.log1p(-fuel / mass)
