"""Chooses the next burn of an orbit change, among impulses that are each costed with those that must follow."""

import math
from typing import NamedTuple

from perilune_automation.guidance.command import Command
from perilune_automation.guidance.maneuver import Abort
from perilune_automation.guidance.ship import Ship
from perilune_automation.maneuvers.orbit_change.apsidal import apsidal_options, short_arcs
from perilune_automation.maneuvers.orbit_change.correction import coast_to, corrected, radius_of
from perilune_automation.maneuvers.orbit_change.legs import Leg, burn_angle, leg_for, pause
from perilune_automation.maneuvers.orbit_change.options import Deflect, Option, foresee
from perilune_automation.maneuvers.orbit_change.target_orbit import TargetOrbit
from perilune_automation.maneuvers.orbit_change.turning import searched_option
from perilune_shared.orbits.anomaly import time_to_apsides
from perilune_shared.orbits.vectors import ZERO, norm

_IMPATIENCE, _MOST_IMPATIENCE = 2e-4, 0.005
"""Waiting one orbit is worth this share of the orbital speed, but no wait is worth more than that share of the Δv."""
_DETOUR_CHARGE = 0.007
"""A detour takes days, and must save this share of the Δv."""
_WORTH_ANOTHER = 0.01
"""A ship that is on course for its last impulse goes a longer way only to save this share of its Δv and its speed."""
_AS_PLANNED = 1.005
"""The search for more impulses ends once fewer will do for this many times the Δv that the last plan left over."""
_NOTHING = 1e-9
"""An impulse this small, as a fraction of the speed, would only bring the same choice round again."""
_IMPULSIVE = 0.4
"""A burn that cannot be split is flown in one direction only if it lasts less than this angle of a circular orbit."""


class History(NamedTuple):
    """What the planner is told of the burns so far."""

    last: Leg | None
    whole: float
    """The Δv of the first plan; zero while that is being made."""
    is_hasty: bool
    """Whether its plans have stopped gaining, so that it should take any last impulse that it is offered."""


def next_leg(orbit: TargetOrbit, ship: Ship, history: History) -> Leg | None:
    """None if the ship has arrived."""
    if orbit.is_flyby:
        return _flyby_leg(orbit, ship)
    if orbit.is_reached(ship):
        return None
    far_side = history.last and history.last.far_side
    # With J2, the place where the last burn meant to bring the ship to its radius may be no apsis.
    expected = foresee(ship, Command(wake_bearing=far_side)) if far_side else None
    if option := _searched(orbit, ship, expected, history) or _apsidal(orbit, ship, expected, history):
        return leg_for(option, ship, may_steer=not (history.last and history.last.has_fizzled(ship)))
    raise Abort("unreachable_orbit", f"no burn leads from this path about {ship.body.name} to that orbit")


def _searched(orbit: TargetOrbit, ship: Ship, expected: Ship | None, history: History) -> Option | None:
    """The search is for turns and for mean orbits. A ship that is in danger, with no time for it, first makes safe."""
    (low, high), body, is_safe = ship.apsides, ship.body, ship.is_in_safe_orbit
    if not (orbit.tilt_error(ship) or (expected and orbit.tilt_error(expected)) or (orbit.is_mean and is_safe)):
        return None
    next_apsis = min(time_to_apsides(body.mu, ship.position, ship.velocity))
    if is_safe:
        ship.plan_in_background()
    elif (low < body.radius and high < body.soi and not expected) or not ship.can_plan_by(ship.time + 0.5 * next_apsis):
        return None
    enough = math.inf if history.is_hasty else _AS_PLANNED * history.last.later if history.last else 0.0
    option = searched_option(orbit, ship, expected, enough)
    return corrected(option, orbit) if option and (is_safe or burn_angle(option) < _IMPULSIVE) else None


def _apsidal(orbit: TargetOrbit, ship: Ship, expected: Ship | None, history: History) -> Option | None:
    """Where the orbits are calm, only the best option needs correcting. Elsewhere the dynamics decide which is best."""
    options = [option for option in apsidal_options(orbit, ship, expected) if option.impulse]
    if not (is_calm := orbit.is_calm(ship)):
        options = [corrected(option, orbit) for option in options]
        if not any(_is_sound(option, orbit) for option in options):
            options += [corrected(option, orbit) for option in short_arcs(orbit, ship) if option.impulse]
        options = [option for option in options if _is_sound(option, orbit)] or options
    if on_course := [option for option in options if option.is_on_course]:
        worth = min(one.delta_v - _WORTH_ANOTHER * (one.delta_v + norm(one.point.velocity)) for one in on_course)
        options = [one for one in options if not one.later or (one.delta_v < worth and not history.is_hasty)]
    for option in sorted(options, key=lambda option: _cost(option, ship, history.whole)):
        option = corrected(option, orbit) if is_calm else option
        if norm(option.impulse or ZERO) > _NOTHING * norm(ship.velocity):
            return option
    return None


def _is_sound(option: Option, orbit: TargetOrbit) -> bool:
    return abs(option.miss) < orbit.tolerance(orbit.apoapsis, option.point.body) or (
        option.is_detour and option.miss < math.inf
    )


def _cost(option: Option, ship: Ship, whole: float) -> float:
    delta_v = option.delta_v
    orbits = (option.point.time - ship.time) / option.point.circular_period + 0.5 * bool(option.later)
    waiting = min(_IMPATIENCE * norm(option.point.velocity), _MOST_IMPATIENCE * max(whole, delta_v) / max(orbits, 1.0))
    return delta_v * (1.0 + _DETOUR_CHARGE * option.is_detour) + waiting * orbits


def _flyby_leg(orbit: TargetOrbit, ship: Ship) -> Leg | None:
    """The periapsis that will really be flown is put right at once. The osculating one agrees later, near the body."""
    body, wanted = ship.body, orbit.periapsis
    wait = time_to_apsides(body.mu, ship.position, ship.velocity)[0]
    nearest = coast_to(ship, ZERO, Command(wake_anomaly=0.0), is_lower=True)
    is_on_course = nearest and abs(radius_of(nearest) - wanted) <= orbit.tolerance(wanted, body)
    if orbit.is_reached(ship) and (is_on_course or not nearest):
        return None
    if is_on_course and not orbit.tilt_error(ship):
        return pause(ship.time + 0.5 * wait)
    option = Option(ship, Deflect(orbit.inclination), wanted)
    if wait == math.inf or not option.impulse:
        raise Abort("unreachable_orbit", f"the ship is too near {body.name} to move its periapsis there, or past it")
    return leg_for(option, ship, lambda postponed: corrected(postponed, orbit))
