"""Takes a ship to a true anomaly, on orbits that have one and on those that hardly do."""

import math
from typing import Literal, NamedTuple

from perilune_automation.guidance.command import Command
from perilune_automation.guidance.maneuver import Abort
from perilune_automation.guidance.ship import Cause, Ship, Status
from perilune_shared.orbits.anomaly import time_to_anomaly
from perilune_shared.orbits.elements import (
    CIRCULAR,
    EQUATORIAL,
    eccentricity_vector,
    mean_eccentricity_vector,
    orbit_normal,
)
from perilune_shared.orbits.vectors import Vector, angle_about, cross, dot, norm, rotate, unit

_GRACE = 0.01
"""A ship this few radians past an anomaly is still on it."""
_WOBBLES = 4.0
"""An eccentricity of this many times J2's wobble keeps the osculating anomaly going round."""


class Trigger(NamedTuple):
    anomaly: float
    origin: Literal["periapsis", "node", "mean_periapsis"]
    """What the anomaly counts from."""
    armed_at: float
    """Until then the ship is still leaving a crossing that has been used."""
    expected_at: float
    bearing: Vector
    """Where the crossing is, for an anomaly that doesn't count from the osculating periapsis."""


def set_trigger(anomaly: float, ship: Ship, used_at: float) -> Trigger | None:
    """The trigger for an anomaly; None if the ship is there now. `used_at` is when a burn last fired there."""
    if ship.status == Status.LANDED:
        raise Abort("not_in_orbit", "a landed ship has no true anomaly")
    origin = _origin(anomaly, ship)
    past = math.remainder(anomaly_of(origin, ship) - anomaly, math.tau)
    grace_time = _GRACE * dot(ship.position, ship.position) / max(norm(cross(ship.position, ship.velocity)), 1e-9)
    used = abs(past) <= _GRACE and ship.time - used_at <= 3.0 * grace_time
    if -1e-9 <= past <= _GRACE and not used:
        return None
    size, eccentricity, *_ = ship.elements
    lead = 3.0 * _GRACE if used else 0.0
    wait = time_to_anomaly(
        ship.body.mu, size, eccentricity if origin == "periapsis" else 0.0, anomaly + past + lead, anomaly
    )
    if wait == math.inf:
        raise Abort(
            "unreachable_anomaly", f"this open orbit will never reach a true anomaly of {math.degrees(anomaly):g}°"
        )
    armed_at = ship.time + lead / _GRACE * grace_time
    return Trigger(anomaly, origin, armed_at, armed_at + wait, _bearing(anomaly, origin, ship))


def await_trigger(trigger: Trigger, ship: Ship) -> tuple[Trigger, Command | None]:
    """The trigger as it now stands, and the command to wait for it. There is none once the ship is there."""
    if ship.cause in (Cause.ANOMALY, Cause.BEARING):
        return trigger, None
    if ship.time < trigger.armed_at:
        return trigger, Command(wake_time=trigger.armed_at)
    wait = trigger.expected_at - trigger.armed_at
    if trigger.origin == "periapsis":
        return trigger, Command(wake_anomaly=trigger.anomaly)
    if trigger.origin == "node" and ship.time <= (nearly := trigger.expected_at - 0.05 * wait):  # the node drifts
        trigger = trigger._replace(bearing=_bearing(trigger.anomaly, "node", ship))
        return trigger, Command(wake_bearing=trigger.bearing, wake_time=nearly if ship.time < nearly else None)
    return trigger, Command(wake_bearing=trigger.bearing)


def anomaly_of(origin: str, ship: Ship) -> float:
    return angle_about(orbit_normal(ship.position, ship.velocity), _zero_direction(origin, ship), ship.position)


def _origin(anomaly: float, ship: Ship) -> Literal["periapsis", "node", "mean_periapsis"]:
    eccentricity = ship.elements.eccentricity
    if eccentricity < CIRCULAR:
        return "node"
    wobble = 1.5 * abs(ship.body.j2_area) / dot(ship.position, ship.position)
    at_an_apsis = abs(math.sin(anomaly)) < 1e-12  # the radius has a minimum and a maximum on any orbit
    return "periapsis" if at_an_apsis or eccentricity > _WOBBLES * wobble else "mean_periapsis"


def _zero_direction(origin: str, ship: Ship) -> Vector:
    body, position, velocity = ship.body, ship.position, ship.velocity
    if origin == "periapsis":
        return eccentricity_vector(body.mu, position, velocity)
    if origin == "mean_periapsis":
        return mean_eccentricity_vector(body.mu, body.j2_area, body.pole, position, velocity)
    node = cross(body.pole, orbit_normal(position, velocity))
    return node if norm(node) > 1e4 * EQUATORIAL else body.equator[0]  # third bodies tilt an equatorial orbit a little


def _bearing(anomaly: float, origin: str, ship: Ship) -> Vector:
    return rotate(unit(_zero_direction(origin, ship)), orbit_normal(ship.position, ship.velocity), anomaly)
