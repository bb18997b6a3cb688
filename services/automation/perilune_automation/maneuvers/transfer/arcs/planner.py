"""Plans a course, or says why there is none."""

import math
from statistics import median

from perilune_automation.guidance.maneuver import Abort, require_delta_v
from perilune_automation.maneuvers.transfer.arcs.course import Course, Engine
from perilune_automation.maneuvers.transfer.arcs.draft import draft
from perilune_automation.maneuvers.transfer.arcs.options import Option, is_one_arc, options
from perilune_automation.maneuvers.transfer.arcs.shooting import correct
from perilune_automation.maneuvers.transfer.arcs.trip import Trip
from perilune_automation.maneuvers.transfer.order import Journey
from perilune_shared.orbits.elements import inverse_semi_major_axis
from perilune_shared.orbits.vectors import norm

_ATTEMPTS, _TRIES = 3, 4
"""Searches, and drafts corrected after each."""
_FAR_BEYOND = 1.3
"""There is no shooting when every option needs this many times the ship's Δv."""
_BOUNDLESS = 1e9
_LONG_BURN, _ENDLESS_BURN = 1.0, 5.0
"""As angles of an orbit: a burn that is little like an impulse, and one that is not worth trying."""


def plan(order: Journey, trip: Trip, engine: Engine) -> Course:
    """The cheapest of the options that hold in the real dynamics. Raises `Abort` if the ship can fly none."""
    ship, courses = trip.origin.ship, list[Course]()
    available = math.inf if order.force else ship.delta_v_left
    attempts = [(trip, attempt) for attempt in range(_ATTEMPTS)]
    if trip.problem.parabolic and not trip.is_local:
        attempts.insert(0, (_calibrated(trip, engine), 0))
    for posed, attempt in attempts:
        found = [option for option in options(posed, order.strategy, attempt) if option.strain < _ENDLESS_BURN]
        is_hopeful = any(option.delta_v < _FAR_BEYOND * available for option in found)
        for option in found[:_TRIES] if is_hopeful else ():
            if not any(course.delta_v <= min(_to_beat(option), available) for course in courses):
                guess = draft(option.impulses, engine, trip.terms)
                courses += filter(None, [correct(guess, trip.origin, trip.destination, engine, "draft")])
        is_affordable = any(_with_reserve(course.delta_v) <= available for course in courses)
        lacks_fuel = bool(courses or (found and not is_hopeful))
        if is_affordable or (lacks_fuel and not is_one_arc(order.strategy, attempt)):
            break
    if not courses:
        raise _refusal(order, trip)
    best = min(courses, key=lambda course: course.delta_v)
    require_delta_v(order, ship, _with_reserve(best.delta_v))
    return best


def _calibrated(trip: Trip, engine: Engine) -> Trip:
    """The bodies at the ends hurry the ship along, so the real arc with a parabola's times has too little energy.

    Shooting could mend that only by changing those times, which are tied to the phases of the orbits at both ends.
    """
    top = trip.home.bodies[0]
    for option in options(trip, "parabolic", 0)[:1]:
        guess = draft(option.impulses, engine, trip.terms._replace(parabolic_about=None))
        if course := correct(guess, trip.origin, trip.destination, engine, "draft"):
            knots = [knot for knot in course.knots if knot.body == top.index]
            alphas = [inverse_semi_major_axis(top.mu, knot.position, knot.velocity) for knot in knots]
            return trip._replace(problem=trip.problem._replace(bias=-median(alphas or [0.0])))
    return trip


def _with_reserve(delta_v: float) -> float:
    """For trims and the approach."""
    return 1.005 * delta_v + 1.0


def _to_beat(option: Option) -> float:
    """The Δv of a course that makes an option not worth correcting.

    Conics misjudge any option by about J2 times the speed, and a change of plane is only roughly drawn.
    """
    share = 0.92 if option.impulses[0].role == "plane_change" else 1.05
    return share * max(option.delta_v, 0.95 * option.price) - 2e-3 * norm(option.impulses[0].before.velocity)


def _refusal(order: Journey, trip: Trip) -> Abort:
    """What a ship with boundless thrust could do tells whether geometry, fuel or thrust is to blame."""
    ship, problem = trip.origin.ship, trip.problem
    if trip.crash < math.inf:
        reason = f"the target will hit {trip.away.bodies[-1].name} in {trip.crash - ship.time:,.0f} s"
        return Abort("unreachable", f"{reason}, and no {order.strategy} arc reaches it in time", crash_time=trip.crash)
    wait = max(problem.latest - ship.time, 0.0)
    arc = f"no {order.strategy} arc that leaves within {wait:,.0f} s and takes at most {problem.longest:,.0f} s"
    ideal = options(trip._replace(problem=problem._replace(acceleration=_BOUNDLESS)), order.strategy, 1)
    if not ideal:
        reason = f"{arc} stays clear of {trip.home.bodies[0].name}"
        return Abort("unreachable", reason, max_wait=wait, flight_time=problem.longest)
    best = min(ideal, key=lambda option: option.delta_v)
    require_delta_v(order, ship, _with_reserve(best.delta_v))
    burning = ship.burn_time(best.delta_v)
    if best.strain * _BOUNDLESS / problem.acceleration > _LONG_BURN or burning > 0.3 * problem.longest:
        reason = f"{best.delta_v:,.0f} m/s at {ship.max_acceleration:.3g} m/s² is {burning:,.0f} s of burning"
        return Abort("insufficient_thrust", f"{reason}, too long for a ballistic arc", needed=best.delta_v)
    reason = f"{arc} holds in the real dynamics; the best on conics takes {best.delta_v:,.0f} m/s"
    return Abort("no_convergence", reason, needed=best.delta_v)
