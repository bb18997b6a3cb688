"""Chooses the next burn, and works out how an engine of finite thrust flies it."""

import math
from typing import Literal, NamedTuple

from perilune_automation.command import Command
from perilune_automation.maneuver import Abort
from perilune_automation.maneuvers.insertion.steering import BLIND_TIME, Insertion
from perilune_automation.maneuvers.reshaping.options import (
    BRIEF,
    Option,
    apsis_speed,
    circuit,
    foresee,
    is_safe,
    sizing_options,
    tilting_options,
)
from perilune_automation.maneuvers.reshaping.shape import Shape
from perilune_automation.prediction import Trial
from perilune_automation.ship import Ship
from perilune_shared.dynamics.records import Cause
from perilune_shared.orbits.elements import apsides, eccentricity_vector
from perilune_shared.orbits.vectors import ZERO, Vector, add, angle_between, dot, norm, reject, scale, unit

_IMPATIENCE = 2e-4
"""What waiting one orbit is worth, as a fraction of the orbital speed."""
_NOTHING = 1e-7
"""A push this small, as a fraction of the speed, would only bring the same choice round again."""
_MOST_AIMS = 6
_LONG = 0.4
"""The logarithm of the ratio of a long ellipse's apsides."""
_LONGEST = 0.2
"""A burn that takes more than this share of a circuit is better spread over several passes."""


class Leg(NamedTuple):
    law: Literal["thrusters", "fixed", "tangential", "normal", "insertion"]
    push: Vector
    """The impulse that it stands for."""
    ignition: float
    sense: float
    """Whether a tangential burn is prograde, or a normal one along the normal."""
    aim: float
    """The radius at which it puts the far apsis."""
    cost: float
    """Of this burn and those that must follow, as impulses."""
    is_last: bool
    inclination: float | None
    far_side: Vector | None
    insertion: Insertion | None = None
    cutoff: float | None = None
    """The reading of the ship's Δv at which it ends, once it has begun."""


def next_leg(shape: Shape, ship: Ship, far_side: Vector | None) -> Leg:
    """The plane is turned before the orbit shrinks or after it grows, where the ship is slowest."""
    shrinks = apsides(ship.body.mu, ship.position, ship.velocity)[1] >= shape.apoapsis
    options = (
        [] if shape.has_size(ship) else [option for option in sizing_options(shape, ship, far_side) if option.push]
    )
    ranked = sorted(options, key=lambda option: _price(option, ship))
    aimed = (_corrected(option, shape) if option.later else option for option in ranked)
    best = next((option for option in aimed if norm(option.push or ZERO) > _NOTHING * norm(ship.velocity)), None)
    if shape.tilt_error(ship) and is_safe(ship) and (best is None or (shrinks and best.inclination is None)):
        best = min(tilting_options(shape, ship), key=lambda option: _price(option, ship), default=best)
    if best is None:
        raise Abort("unreachable_orbit", f"no burn leads from this path about {ship.body.name} to that orbit")
    return _flown(best, ship)


def _price(option: Option, ship: Ship) -> float:
    orbits = (option.point.time - ship.time) / circuit(option.point) + 0.5 * bool(option.later)
    return norm(option.push or ZERO) + option.later + _IMPATIENCE * orbits * norm(option.point.velocity)


def _corrected(option: Option, shape: Shape) -> Option:
    """Aim off by as much as J2, tides and drag will move the far apsis."""
    wanted, point = option.aim, option.point
    towards = scale(-1.0, point.up)
    if option.kind == "reach":
        periapsis = eccentricity_vector(point.body.mu, point.position, add(point.velocity, option.push or ZERO))
        towards = unit(scale(norm(point.position) - wanted, periapsis))
    option = option._replace(far_side=towards)
    best, least = option, math.inf
    for _ in range(_MOST_AIMS):
        miss = _far_radius(option, towards) - wanted
        if not abs(miss) < least:
            break
        best, least, option = option, abs(miss), option._replace(aim=max(option.aim - miss, 0.1 * option.aim))
        if least < 0.1 * shape.tolerance(wanted, point.body) or not option.push:
            break
    return best


def _far_radius(option: Option, towards: Vector) -> float:
    """As it would be flown; NaN if the ship would never get there.

    A long ellipse has a true apsis, which tides swing far from its bearing. A round orbit may have none.
    """
    point = option.point
    is_long, is_lower = abs(math.log(option.aim / norm(point.position))) > _LONG, option.aim < norm(point.position)
    command = Command(wake_anomaly=0.0 if is_lower else math.pi) if is_long else Command(wake_bearing=towards)
    floor = point.body.clear_radius - point.body.radius + 1.0
    there = foresee(point, command._replace(wake_altitude=floor) if is_lower else command, option.push or ZERO)
    if there is None:
        return math.nan
    is_too_low = there.cause == Cause.ALTITUDE
    return apsides(there.body.mu, there.position, there.velocity)[0] if is_too_low else norm(there.position)


def _flown(option: Option, ship: Ship, may_slip: bool = True) -> Leg:
    point, push, vehicle = option.point, option.push or ZERO, ship.vehicle
    size, radius, turning = norm(push), norm(point.position), ship.slew_time(angle_between(ship.pointing, push))
    duration, lead, insertion = ship.burn_time(size), 0.5, None
    sense = math.copysign(1.0, option.aim if option.kind == "tilt" else dot(push, point.velocity))
    is_brief = duration < BRIEF * circuit(point)
    law: Literal["thrusters", "fixed", "tangential", "normal", "insertion"]
    if size * ship.mass < vehicle.rcs_thrust * min(vehicle.settling_time + 2.0, BRIEF * circuit(point)):
        law, duration, turning = "thrusters", size * ship.mass / vehicle.rcs_thrust, 0.0
    elif option.kind == "level" and duration > BLIND_TIME and _must_steer(option, ship, duration):
        level = option.radius or radius
        law, insertion = "insertion", Insertion(level, 0.0, apsis_speed(ship.body.mu, level, option.aim))
        lead += max(0.0, 1.0 - norm(reject(point.velocity, point.up)) / insertion.speed) / 6.0
    elif is_brief or option.kind == "reach":
        law = "fixed"
    else:
        law = "normal" if option.kind == "tilt" else "tangential"
        duration = min(duration, _LONGEST * circuit(point)) if is_safe(ship) else duration
    ignition = point.time - lead * duration
    if ignition < ship.time + turning and may_slip and law in ("thrusters", "fixed"):
        later = option._replace(point=Trial(ship).coast(ship.time + turning + 0.5 * duration))
        if later.push and later.point.body is ship.body and later.point.status == ship.status:
            return _flown(later, ship, may_slip=False)
    ignition = max(ignition, ship.time + turning * (may_slip and law != "insertion"))
    cost = size + option.later
    return Leg(
        law, push, ignition, sense, option.aim, cost, not option.later, option.inclination, option.far_side, insertion
    )


def longest_burn(leg: Leg, ship: Ship) -> float:
    """The Δv after which a burn that ends on a condition is given up, for another pass to finish."""
    spare = norm(leg.push) * (2.0 if leg.law == "insertion" else 1.5 if leg.law == "tangential" else 1.0)
    by_passes = leg.law in ("tangential", "normal") and is_safe(ship)
    return min(spare, _LONGEST * circuit(ship) * ship.max_acceleration) if by_passes else spare


def _must_steer(option: Option, ship: Ship, duration: float) -> bool:
    """Whether the burn leaves an orbit much rounder than it finds it, and cannot be spread over several passes."""
    point = option.point
    radius = norm(point.position)
    rounder = point.elements.eccentricity > 2.0 * abs(option.aim - radius) / (option.aim + radius) + 0.02
    return rounder and (duration < _LONGEST * circuit(point) or not is_safe(ship))
