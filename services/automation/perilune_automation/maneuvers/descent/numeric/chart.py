"""A flat chart of a round, spinning world, on which a descent is a polynomial.

It is the azimuthal equidistant projection about the site, turning with the ground. A point on it is a vector whose
part along `site` is the altitude, and whose remainder is the way from the site over the ground. `site` is a unit
vector on the ground's axes: those that were ICRF's at the epoch, and have turned with the body since.
"""

import math

from perilune_shared.dynamics.records import Record
from perilune_shared.jit import jitable
from perilune_shared.orbits.vectors import Vector, add, along, blend, cross, dot, norm, reject, rotate, scale, vector

_LAPSE = 0.125
"""Seconds to either side, for rates by central differences."""


@jitable
def onto_ground_axes(body: Record, time: float, position: Vector, velocity: Vector) -> tuple[Vector, Vector]:
    """An inertial state as the ground sees it."""
    pole, angle = vector(body.pole), -body.spin * time
    return rotate(position, pole, angle), rotate(along(velocity, -body.spin, cross(pole, position)), pole, angle)


@jitable
def _charted(radius: float, site: Vector, position: Vector) -> Vector:
    aside = reject(position, site)
    stretch = radius * math.atan2(norm(aside), dot(position, site)) / norm(aside) if norm(aside) > 0.0 else 0.0
    return blend(stretch, aside, norm(position) - radius, site)


@jitable
def _placed(radius: float, site: Vector, point: Vector) -> Vector:
    aside, distance = reject(point, site), radius + dot(point, site)
    angle = norm(aside) / radius
    shrink = math.sin(angle) / angle if angle > 0.0 else 1.0
    return blend(distance * math.cos(angle), site, distance * shrink / radius, aside)


@jitable
def onto_chart(radius: float, site: Vector, position: Vector, velocity: Vector) -> tuple[Vector, Vector]:
    """A point and its rate, from a state on the ground's axes."""
    later = _charted(radius, site, along(position, _LAPSE, velocity))
    earlier = _charted(radius, site, along(position, -_LAPSE, velocity))
    return _charted(radius, site, position), blend(0.5 / _LAPSE, later, -0.5 / _LAPSE, earlier)


@jitable
def off_chart(radius: float, site: Vector, point: Vector, rate: Vector, bend: Vector) -> tuple[Vector, Vector, Vector]:
    """Position, velocity and acceleration on the ground's axes, from a point and its first two derivatives."""
    position, middle = _placed(radius, site, point), along(point, 0.5 * _LAPSE**2, bend)
    later = _placed(radius, site, along(middle, _LAPSE, rate))
    earlier = _placed(radius, site, along(middle, -_LAPSE, rate))
    acceleration = scale(_LAPSE**-2, along(add(later, earlier), -2.0, position))
    return position, blend(0.5 / _LAPSE, later, -0.5 / _LAPSE, earlier), acceleration
