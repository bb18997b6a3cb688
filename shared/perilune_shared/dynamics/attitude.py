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
    cross,
    norm,
    perpendicular,
    rotate,
    scale,
    sub,
    unit,
    vector,
)

_SETTLED = 40.0
"""After this many time constants no bit of an error is left."""


@inlined
def ground_velocity(body: Record, position: Vector) -> Vector:
    """The velocity of the ground, or of the air that turns with it."""
    return scale(body.spin, cross(vector(body.pole), position))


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
