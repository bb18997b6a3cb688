"""A ship's orbit without the swing that J2 gives it in each revolution, to first order (Kozai, 1959)."""

import math

from perilune_automation.guidance.ship import Ship
from perilune_shared.orbits.elements import eccentricity_vector, mean_eccentricity_vector, orbit_normal
from perilune_shared.orbits.formulae import mean_inverse_semi_major_axis
from perilune_shared.orbits.vectors import blend, cross, dot, norm, reject, rotate, scale, unit

NEARLY_CIRCULAR = 0.02
"""Below this eccentricity, a circular orbit's terms give it more exactly than the size and the angular momentum do."""


def on_mean_orbit(ship: Ship, is_nearly_circular: bool) -> Ship:
    """The ship moved up or down onto its mean orbit. One that is not in a safe orbit has none, and stays as it is."""
    body = ship.body
    if not (body.j2_area and ship.is_in_safe_orbit):
        return ship
    field, motion = (body.mu, body.j2_area, body.pole), (ship.position, ship.velocity)
    inverse_size = mean_inverse_semi_major_axis(*field, *motion)
    if inverse_size * body.soi <= 1.0:
        return ship
    p, e, inclination, _, argument, anomaly = ship.elements
    harmonics = [math.cos(2.0 * argument + k * anomaly) for k in (1, 2, 3)]
    swing = 0.75 * body.j2_area / p**2 * (e * harmonics[0] + harmonics[1] + e * harmonics[2] / 3.0)
    normal = orbit_normal(*motion)
    node = cross(body.pole, normal)
    normal = rotate(normal, unit(node), -swing * math.sin(inclination) * math.cos(inclination))
    if is_nearly_circular:
        towards_periapsis = mean_eccentricity_vector(*field, *motion)
        p = (1.0 - dot(towards_periapsis, towards_periapsis)) / inverse_size
    else:
        p *= 1.0 - 2.0 * swing * norm(node) ** 2
        e = math.sqrt(max(1.0 - p * inverse_size, 0.0))
        towards_periapsis = scale(e, unit(eccentricity_vector(body.mu, *motion)))
    if p <= 0.0:
        return ship
    up = unit(reject(ship.position, normal))
    ahead, speed = cross(normal, up), math.sqrt(body.mu / p)
    e_cos, e_sin = dot(towards_periapsis, up), -dot(towards_periapsis, ahead)
    velocity = blend(speed * e_sin, up, speed * (1.0 + e_cos), ahead)
    return ship.changed(position=scale(p / (1.0 + e_cos), up), velocity=velocity)
