"""Where the thrust axis points, in closed form, so that a coasting ship never integrates its attitude.

The axis is the commanded direction turned through an error. The error dies away, critically damped, from the moment
of the command; the direction itself may move (prograde does), and the axis follows that motion without lag.
"""

import math

from perilune_shared.dynamics.records import Attitude, Record
from perilune_shared.jit import inlined, jitable
from perilune_shared.orbits.elements import orbit_normal
from perilune_shared.orbits.vectors import (
    ZERO,
    Vector,
    along,
    angle_between,
    blend,
    cross,
    dot,
    norm,
    perpendicular,
    reject,
    rotate,
    scale,
    sub,
    unit,
    vector,
)

_SETTLED = 40.0
"""After this many time constants no bit of an error is left."""
_LEAN = 0.04
"""The outward lean of a primer vector, as a share of its greatest part across the plane. Without it, a ship that only
turns its plane would flip over in an instant, twice an orbit. With it that takes 1% of an orbit, for 0.3% more Δv."""


@inlined
def ground_velocity(body: Record, position: Vector) -> Vector:
    """The velocity of the ground, or of the air that turns with it."""
    return scale(body.spin, cross(vector(body.pole), position))


@jitable
def primer(mu: float, on_momentum: Vector, on_eccentricity: Vector, r: Vector, v: Vector) -> Vector:
    """The gradient, with respect to velocity, of on_momentum·dh/|h| + on_eccentricity·de, but for its `_LEAN`.

    These are Gauss's variational equations for the vectors h and e. Any function of an orbit's size, shape and plane is
    a function of those two, so the weights can stand for the gradient of any such function, or for its costates.
    """
    momentum = cross(r, v)
    lean = _LEAN * norm(reject(on_momentum, unit(momentum)))
    by_momentum = along(cross(on_momentum, r), lean, r)
    by_eccentricity = blend(2.0 * dot(on_eccentricity, r), v, -dot(on_eccentricity, v), r)
    by_eccentricity = along(by_eccentricity, -dot(r, v), on_eccentricity)
    return blend(1.0 / max(norm(momentum), 1e-9), by_momentum, 1.0 / mu, by_eccentricity)


@jitable
def commanded_direction(ship: Record, body: Record, time: float, position: Vector, velocity: Vector) -> Vector:
    """A mode that has no direction just now, such as prograde at rest, points up."""
    mode = ship.command.attitude
    given = along(vector(ship.command.direction), time - ship.slew.since, vector(ship.command.turn))
    if mode == Attitude.DIRECTION:
        aim = given
    elif mode == Attitude.PROGRADE:
        aim = velocity
    elif mode == Attitude.RETROGRADE:
        aim = sub(ZERO, velocity)
    elif mode == Attitude.NORMAL:
        aim = orbit_normal(position, velocity)
    elif mode == Attitude.ANTINORMAL:
        aim = sub(ZERO, orbit_normal(position, velocity))
    elif mode == Attitude.ANTIRADIAL:
        aim = sub(ZERO, position)
    elif mode == Attitude.SURFACE_RETROGRADE:
        aim = sub(ground_velocity(body, position), velocity)
    elif mode == Attitude.TARGET_RETROGRADE:
        aim = sub(given, velocity)
    elif mode == Attitude.PRIMER:
        aim = unit(primer(body.mu, vector(ship.command.direction), vector(ship.command.turn), position, velocity))
    else:
        aim = position
    return unit(aim if norm(aim) > 1e-9 else position)


@jitable
def slew_error(ship: Record, time: float) -> tuple[Vector, Vector]:
    """The rotation vector from the commanded direction to the axis, and its rate."""
    elapsed = time - ship.slew.since
    if 4.0 * elapsed >= _SETTLED * ship.vehicle.settling_time:
        return ZERO, ZERO
    frequency = 4.0 / ship.vehicle.settling_time
    error, rate = vector(ship.slew.error), vector(ship.slew.rate)
    drift, decay = along(rate, frequency, error), math.exp(-frequency * elapsed)
    return scale(decay, along(error, elapsed, drift)), scale(decay, along(rate, -frequency * elapsed, drift))


@jitable
def turned(direction: Vector, rotation: Vector) -> Vector:
    angle = norm(rotation)
    return rotate(direction, scale(1.0 / angle, rotation), angle) if angle > 1e-16 else direction


@jitable
def rotation_between(start: Vector, end: Vector) -> Vector:
    """The shortest rotation vector from one unit vector to another."""
    axis = cross(start, end)
    return scale(angle_between(start, end), unit(axis) if norm(axis) > 1e-12 else perpendicular(start))
