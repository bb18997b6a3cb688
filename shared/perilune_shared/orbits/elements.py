"""Orbital elements, to and from a state. Angles refer to the x-y plane of whatever axes the state is on."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from perilune_shared.jit import jitable
from perilune_shared.orbits.vectors import Vector, X, Z, angle_about, blend, cross, dot, norm, perpendicular, unit

CIRCULAR = 1e-6
"""Below this eccentricity there is no periapsis, and the anomaly counts from the ascending node."""
EQUATORIAL = 1e-9
"""Below this sine of the inclination there is no node, and +x stands in for it."""


class Elements(NamedTuple):
    """Sized by the semi-latus rectum, which is finite on every conic."""

    semi_latus_rectum: float
    eccentricity: float
    inclination: float
    longitude_of_ascending_node: float
    argument_of_periapsis: float
    true_anomaly: float


@jitable
def eccentricity_vector(mu: float, position: Vector, velocity: Vector) -> Vector:
    return blend(dot(velocity, velocity) / mu - 1.0 / norm(position), position, -dot(position, velocity) / mu, velocity)


@jitable
def inverse_semi_major_axis(mu: float, position: Vector, velocity: Vector) -> float:
    """1/a, which passes smoothly through zero at escape."""
    return 2.0 / norm(position) - dot(velocity, velocity) / mu


@jitable
def apsides(mu: float, position: Vector, velocity: Vector) -> tuple[float, float]:
    """Periapsis and apoapsis radii. An open orbit's apoapsis is infinite."""
    momentum = cross(position, velocity)
    eccentricity = norm(eccentricity_vector(mu, position, velocity))
    alpha = inverse_semi_major_axis(mu, position, velocity)
    periapsis = dot(momentum, momentum) / (mu * (1.0 + eccentricity))
    return periapsis, (1.0 + eccentricity) / alpha if alpha > 0.0 else math.inf


@jitable
def orbital_period(mu: float, position: Vector, velocity: Vector) -> float:
    """Infinite for an open orbit."""
    alpha = inverse_semi_major_axis(mu, position, velocity)
    return math.tau / math.sqrt(mu * alpha**3) if alpha > 0.0 else math.inf


@jitable
def orbit_normal(position: Vector, velocity: Vector) -> Vector:
    """A purely radial flight lies in many planes, and gets one of them."""
    momentum = cross(position, velocity)
    return unit(momentum) if norm(momentum) > 1e-12 * norm(position) * norm(velocity) else perpendicular(position)


def state_to_elements(mu: float, position: Vector, velocity: Vector) -> Elements:
    momentum, normal = cross(position, velocity), orbit_normal(position, velocity)
    tilt = math.hypot(normal[0], normal[1])
    node = unit(cross(Z, normal)) if tilt > EQUATORIAL else X
    towards_periapsis = eccentricity_vector(mu, position, velocity)
    eccentricity = norm(towards_periapsis)
    origin = towards_periapsis if eccentricity >= CIRCULAR else node
    return Elements(
        dot(momentum, momentum) / mu,
        eccentricity,
        math.atan2(tilt, normal[2]),
        math.atan2(node[1], node[0]) % math.tau,
        angle_about(normal, node, origin) % math.tau,
        angle_about(normal, origin, position) % math.tau,
    )


def elements_to_state(mu: float, *elements: ArrayLike) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Position and velocity from the six `Elements`. Each may be an array, for a whole fleet at once."""
    p, e, inclination, node, argument, anomaly = np.broadcast_arrays(*map(np.float64, elements))  # type: ignore[arg-type]
    latitude = argument + anomaly

    def in_plane(towards_node: Any, ahead_of_node: Any) -> NDArray[np.float64]:
        level = ahead_of_node * np.cos(inclination)
        x = towards_node * np.cos(node) - level * np.sin(node)
        y = towards_node * np.sin(node) + level * np.cos(node)
        return np.stack([x, y, ahead_of_node * np.sin(inclination)], axis=-1)

    radius, speed = p / (1.0 + e * np.cos(anomaly)), np.sqrt(mu / p)
    return (
        in_plane(radius * np.cos(latitude), radius * np.sin(latitude)),
        in_plane(-speed * (np.sin(latitude) + e * np.sin(argument)), speed * (np.cos(latitude) + e * np.cos(argument))),
    )


def mean_eccentricity_vector(mu: float, j2_area: float, pole: Vector, position: Vector, velocity: Vector) -> Vector:
    """A near-circular orbit's eccentricity vector less J2's first-order short-period terms; `j2_area` is J2·R²."""
    normal = orbit_normal(position, velocity)
    tilt = cross(pole, normal)
    node = unit(tilt) if norm(tilt) > EQUATORIAL else unit(position)
    u, s2 = angle_about(normal, node, position), dot(tilt, tilt)
    k = 1.5 * j2_area * inverse_semi_major_axis(mu, position, velocity) ** 2
    wobble = blend(
        k * ((1.0 - 1.25 * s2) * math.cos(u) + 7.0 / 12.0 * s2 * math.cos(3.0 * u)),
        node,
        k * ((1.0 - 1.75 * s2) * math.sin(u) + 7.0 / 12.0 * s2 * math.sin(3.0 * u)),
        cross(normal, node),
    )
    return blend(1.0, eccentricity_vector(mu, position, velocity), -1.0, wobble)
