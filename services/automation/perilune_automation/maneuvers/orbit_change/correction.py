"""Corrects an option in the real dynamics, by flying the coast that follows its impulse."""

import math

from perilune_automation.guidance.command import Command
from perilune_automation.guidance.ship import Cause, Ship
from perilune_automation.maneuvers.orbit_change.options import Arc, Deflect, Level, Option, Reach, foresee
from perilune_automation.maneuvers.orbit_change.target_orbit import TargetOrbit
from perilune_shared.orbits.elements import apsides, eccentricity_vector, orbit_normal
from perilune_shared.orbits.vectors import ZERO, Vector, add, norm, rotate, scale, unit

_MOST_AIMS = 8
_CLOSE = 0.1
"""An aim is moved until it is met within this share of its tolerance."""
_SLOPES = 0.1, 10.0
"""The least and the most that the real radius is believed to move for each metre of the aim."""
_LONG, _NEAR_APSIS = 0.4, 0.02
"""The logarithms of the ratio of a long ellipse's apsides, and of the ratio within which a radius is at one of them."""


def corrected(option: Option, orbit: TargetOrbit) -> Option:
    """Aim off by as much as J2, third bodies and drag will move the ship's radius at its next burn.

    A long ellipse has a true apsis, which third bodies swing far from its bearing. A round orbit may have none.
    """
    wanted, point, is_flyby = option.aim, option.seen or option.point, isinstance(option.law, Deflect)
    if not (option.later or is_flyby) or not (impulse := option.impulse):
        return option
    velocity, is_lower = add(point.velocity, impulse), wanted < norm(point.position)
    apsis, towards = apsides(point.body.mu, point.position, velocity)[not is_lower], _far_side(option, velocity)
    is_long = abs(math.log(wanted / norm(point.position))) > _LONG and abs(math.log(apsis / wanted)) < _NEAR_APSIS
    until, goal = Command(wake_bearing=towards), wanted
    if is_long or is_flyby:
        until, goal = Command(wake_anomaly=0.0 if is_lower else math.pi), apsis
    best = option = option._replace(far_side=towards, miss=math.inf)
    slope = 1.0
    for _ in range(_MOST_AIMS):
        there = coast_to(option.point, impulse, until, is_lower)
        if there is None or abs(miss := radius_of(orbit.seen(there) if option.seen else there) - goal) >= abs(
            best.miss
        ):
            break
        if best.miss < math.inf:
            slope = min(max((miss - best.miss) / (option.aim - best.aim), _SLOPES[0]), _SLOPES[1])
        best = option._replace(miss=miss)
        if option.then and there.cause != Cause.ALTITUDE:
            best = best._replace(later=norm(Level().impulse(there, option.then) or ZERO))
        option = option._replace(aim=max(option.aim - miss / slope, 0.1 * option.aim))
        if abs(miss) < _CLOSE * orbit.tolerance(wanted, point.body) or not (impulse := option.impulse):
            break
    return best


def _far_side(option: Option, velocity: Vector) -> Vector:
    """The direction in which the ship is at the aim, once it has this velocity."""
    point, law = option.point, option.law
    if isinstance(law, Arc):
        return rotate(point.up, orbit_normal(point.position, velocity), law.sweep)
    if isinstance(law, Reach | Deflect):
        periapsis = eccentricity_vector(point.body.mu, point.position, velocity)
        return unit(scale(norm(point.position) - option.aim, periapsis))
    return scale(-1.0, point.up)


def coast_to(point: Ship, impulse: Vector, until: Command, is_lower: bool) -> Ship | None:
    """As `foresee`. A coast that is bound lower ends early if it meets the air or the ground."""
    floor = point.body.clear_radius - point.body.radius + 1.0
    return foresee(point, until._replace(wake_altitude=floor) if is_lower else until, impulse)


def radius_of(end: Ship) -> float:
    """The radius at the end of a coast, or the periapsis that it was bound for if it ended early."""
    return end.apsides[0] if end.cause == Cause.ALTITUDE else norm(end.position)
