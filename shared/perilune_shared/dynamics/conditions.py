"""What can stop a ship inside a step. Each watch has a margin, which falls through zero at the moment it is met.

Watches are numbered as their `Cause` up to `SOI`. From there, the first is leaving the reference body's sphere of
influence and the rest are entering each other body's.
"""

import math

from perilune_shared.dynamics.forces.thrust import is_powered
from perilune_shared.dynamics.motion import state_about_parent
from perilune_shared.dynamics.probe import Point
from perilune_shared.dynamics.records import Cause, Model, Record, Status
from perilune_shared.jit import inlined, jitable
from perilune_shared.orbits.elements import eccentricity_vector, inverse_semi_major_axis, orbit_normal
from perilune_shared.orbits.vectors import along, cross, dot, norm, sub, vector

ENTERING = int(Cause.SOI) + 1
"""Watch `ENTERING + k` is entering body k's sphere of influence."""

_SKIN = 1e-6
"""Contact is this far under the surface, so that rounding never brings a ship back down as it lifts off."""
_LIFT = 1e-9
_HYSTERESIS = 1e-12
"""A ship leaves a sphere of influence this far outside it, as a fraction of the body's distance from its parent."""


@inlined
def _setting(command: Record, watch: int) -> float:
    """NaN for a condition that the command doesn't set."""
    orbital = command.wake_altitude, command.wake_apoapsis, command.wake_periapsis, command.wake_anomaly
    return float((*orbital, command.wake_bearing[0], command.wake_delta_v)[watch - Cause.ALTITUDE.value])


@inlined
def has_conditions(ship: Record) -> bool:
    found = False
    for watch in range(Cause.ALTITUDE.value, Cause.DELTA_V.value + 1):
        found |= not math.isnan(_setting(ship.command, watch))
    return found


@inlined
def is_watched(model: Model, ship: Record, watch: int, lowest: float, highest: float) -> bool:
    """Whether a step that stays between these radii could meet the watch."""
    if watch == Cause.LIFTOFF:
        return bool(ship.status == Status.LANDED)
    if watch == Cause.FUEL_EMPTY:
        return is_powered(ship)
    if ship.status == Status.LANDED and watch != Cause.DELTA_V:
        return False
    if watch == Cause.CONTACT:
        return bool(lowest <= model.bodies[ship.body].radius)
    if watch == Cause.SOI:
        return bool(highest >= model.bodies[ship.body].soi)
    if watch >= ENTERING:
        other = model.bodies[watch - ENTERING]
        return bool(
            other.parent == ship.body and lowest <= other.farthest + other.soi and highest >= other.nearest - other.soi
        )
    return not math.isnan(_setting(ship.command, watch))


@inlined
def is_either_way(watch: int) -> bool:
    """Whether it is met on crossing zero from either side."""
    return watch == Cause.ALTITUDE or watch == Cause.APOAPSIS or watch == Cause.PERIAPSIS


@inlined
def is_a_limit(watch: int) -> bool:
    """Whether it is met at once by a ship that is already past it."""
    return not (is_either_way(watch) or watch == Cause.ANOMALY or watch == Cause.BEARING)


@jitable
def margin(model: Model, ship: Record, watch: int, point: Point) -> float:
    body, command, r, v = model.bodies[ship.body], ship.command, point.position, point.velocity
    radius, momentum = norm(r), norm(cross(r, v))
    if watch == Cause.CONTACT:
        return float(radius - body.radius + _SKIN)
    if watch == Cause.LIFTOFF:
        return point.support + _LIFT
    if watch == Cause.FUEL_EMPTY:
        return point.fuel
    if watch == Cause.ALTITUDE:
        return float(radius - body.radius - command.wake_altitude)
    if watch == Cause.APOAPSIS:  # as reciprocals, which stay finite through escape
        eccentricity = norm(eccentricity_vector(body.mu, r, v))
        return float(inverse_semi_major_axis(body.mu, r, v) / (1.0 + eccentricity) - 1.0 / command.wake_apoapsis)
    if watch == Cause.PERIAPSIS:
        eccentricity = norm(eccentricity_vector(body.mu, r, v))
        return float(momentum * momentum / (body.mu * (1.0 + eccentricity)) - command.wake_periapsis)
    if watch == Cause.ANOMALY and abs(math.sin(command.wake_anomaly)) < 1e-12:  # an apsis, even in vertical flight
        return -math.cos(command.wake_anomaly) * dot(r, v) / radius
    if watch == Cause.ANOMALY:  # e·sin(wanted − ν)
        e_cosine, e_sine = momentum * momentum / (body.mu * radius) - 1.0, momentum * dot(r, v) / (body.mu * radius)
        return float(math.sin(command.wake_anomaly) * e_cosine - math.cos(command.wake_anomaly) * e_sine)
    if watch == Cause.BEARING:
        return dot(cross(r, vector(command.wake_bearing)), orbit_normal(r, v)) / radius
    if watch == Cause.DELTA_V:
        return float(command.wake_delta_v - point.delta_v)
    if watch == Cause.SOI:
        return float(body.soi + _HYSTERESIS * body.farthest - radius)
    other = watch - ENTERING
    return float(norm(sub(r, state_about_parent(model, other, point.time)[0])) - model.bodies[other].soi)


@inlined
def nudged(point: Point, lapse: float) -> Point:
    """The point a moment later, for a margin's slope."""
    position, velocity = along(point.position, lapse, point.velocity), along(point.velocity, lapse, point.acceleration)
    return Point(point.time + lapse, position, velocity, point.fuel, point.delta_v, point.acceleration, point.support)
