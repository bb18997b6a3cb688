"""Plans a course, or says why there is none."""

from perilune_automation.maneuver import Abort, require_delta_v
from perilune_automation.maneuvers.rendezvous.arcs.course import Course, Engine
from perilune_automation.maneuvers.rendezvous.arcs.draft import draft
from perilune_automation.maneuvers.rendezvous.arcs.options import Option, options
from perilune_automation.maneuvers.rendezvous.arcs.shooting import correct
from perilune_automation.maneuvers.rendezvous.arcs.trip import Trip
from perilune_automation.maneuvers.rendezvous.order import Journey

_ATTEMPTS, _TRIES = 3, 3
"""Searches, and drafts corrected after each."""
_AS_SKETCHED = 1.1
"""A course that costs more than this times its option's price sends the planner on to the next option."""
_HOPELESS = 1.3
_LONG_BURN = 1.5
"""The angle of an orbit beyond which a burn is nothing like an impulse."""


def with_reserve(delta_v: float) -> float:
    """For trims and the approach."""
    return 1.005 * delta_v + 1.0


def plan(order: Journey, trip: Trip, engine: Engine) -> Course:
    ship, tried = trip.origin.ship, list[Option]()
    courses: list[Course] = []
    for attempt in range(_ATTEMPTS):
        found = options(trip, order.strategy, attempt)
        if found and not attempt and (least := min(option.delta_v for option in found)) > _HOPELESS * ship.delta_v_left:
            require_delta_v(order, ship, with_reserve(least))
        for option in found[:_TRIES]:
            if any(course.delta_v < _AS_SKETCHED * option.price + 10.0 for course in courses):
                break
            tried.append(option)
            guess = draft(option.impulses, engine, trip.terms)
            if course := correct(guess, trip.origin, trip.destination, engine, thrifty=True):
                courses.append(course)
        if courses:
            best = min(courses, key=lambda course: course.delta_v)
            require_delta_v(order, ship, with_reserve(best.delta_v))
            return best
    raise _refusal(order, trip, tried)


def _refusal(order: Journey, trip: Trip, tried: list[Option]) -> Abort:
    ship, problem = trip.origin.ship, trip.problem
    wait = max(problem.latest - ship.time, 0.0)
    bounds = f"leaves within {wait:,.0f} s and takes at most {problem.longest:,.0f} s"
    if not tried:
        reason = f"no {order.strategy} arc that {bounds} stays clear of {trip.home.bodies[0].name}"
        return Abort("unreachable", reason, max_wait=wait, flight_time=problem.longest)
    best = min(tried, key=lambda option: option.delta_v)
    require_delta_v(order, ship, with_reserve(best.delta_v))
    burning = ship.burn_time(best.delta_v)
    if best.strain > _LONG_BURN or burning > 0.5 * problem.longest:
        reason = (
            f"at {ship.max_acceleration:.3g} m/s² the {best.delta_v:,.0f} m/s would take {burning:,.0f} s of burning"
        )
        return Abort("insufficient_thrust", f"{reason}, too long for a ballistic arc", needed=best.delta_v)
    reason = f"no {order.strategy} arc that {bounds} could be flown; the best on conics takes {best.delta_v:,.0f} m/s"
    return Abort("no_convergence", reason, needed=best.delta_v)
