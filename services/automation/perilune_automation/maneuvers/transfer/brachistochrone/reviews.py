"""Now and then in flight, the course is held up against where the ship and its goal really are."""

from contextlib import suppress

from perilune_automation.guidance.maneuver import Abort, require_delta_v
from perilune_automation.guidance.ship import Ship
from perilune_automation.maneuvers.transfer.arrival import can_stop
from perilune_automation.maneuvers.transfer.brachistochrone.budgets import replan
from perilune_automation.maneuvers.transfer.brachistochrone.correcting import corrected
from perilune_automation.maneuvers.transfer.brachistochrone.course import Course, turning_time
from perilune_automation.maneuvers.transfer.brachistochrone.dash import Dash
from perilune_automation.maneuvers.transfer.brachistochrone.trip import Destination, Trip, destination_of
from perilune_automation.maneuvers.transfer.goals import LastSeen
from perilune_automation.maneuvers.transfer.order import Journey
from perilune_automation.maneuvers.transfer.pulse import plan_pulse
from perilune_shared.orbits.vectors import ZERO, norm

_BURN, _COAST, _NEWS = 0.35, 0.6, 0.03
"""A review is due when this share of what was left of a burn or a coast has gone by; or of the trip, upon news."""
_SOONEST = 2.0
_TOO_LATE = 4.0
"""Within this many settling times of arrival, the ship would lag too far behind a correction."""
_SMALLEST_TRIM = 2e-3
_MOST_PLANS = 8


def after_news(dash: Dash) -> Dash:
    """A goal that is under thrust makes news at every tick, and need not be heeded as often as that."""
    soonest = dash.last_review + _NEWS * (dash.course.arrival - dash.last_review)
    return dash._replace(next_review=min(dash.next_review, soonest))


def next_review(course: Course, ship: Ship) -> float:
    """They crowd toward the end of a burn or a coast. The first of a burn comes soon, to measure the engine."""
    now, turning = ship.time, turning_time(ship)
    burn = course.boost if now < course.boost.cutoff else course.brake
    if now >= burn.ignition:
        pause = max(_BURN * (burn.cutoff - now), _SOONEST, 0.5 * ship.vehicle.settling_time)
        return now + pause if now + 1.5 * pause < burn.cutoff else burn.cutoff
    pause = _COAST * (burn.ignition - now)
    if burn is course.brake and pause > 0.1 * burn.duration + 2.0 * (turning + _SOONEST):
        return now + pause
    return burn.ignition + min(_BURN * burn.duration, 10.0 + 0.1 * burn.duration)


def reviewed(order: Journey, dash: Dash, ship: Ship) -> Dash:
    if dash.course.arrival - ship.time > _TOO_LATE * ship.vehicle.settling_time + _SOONEST:
        dash = _steered(order, dash, dash.as_measured(ship))
    trim = plan_pulse(dash.course.trim, ship) if norm(dash.course.trim) > _SMALLEST_TRIM else None
    course = dash.course._replace(trim=ZERO)
    return dash._replace(course=course, trim=trim, last_review=ship.time, next_review=next_review(course, ship))


def _steered(order: Journey, dash: Dash, ship: Ship) -> Dash:
    """By a correction, or else a new plan. Failing both, the ship still stops where its goal was going to be."""
    fuel = ship.fuel - (dash.reserve if ship.time < dash.course.boost.cutoff else min(dash.reserve, 0.0))
    try:
        trip = Trip(ship, destination_of(order, ship))
    except Abort:
        if can_stop(ship):
            raise
    else:
        course, will_do = corrected(dash.course, trip, fuel)
        if will_do:
            return dash._replace(course=course, body=trip.body.index)
        if dash.plans < _MOST_PLANS:
            dash = dash._replace(plans=dash.plans + 1)
            if fresh := replan(trip, dash.course, dash.reserve):
                reserve = min(dash.reserve, ship.fuel - fresh.fuel(ship))
                return dash._replace(course=fresh, body=trip.body.index, reserve=reserve)
    body, course = ship.world.system.bodies[dash.body], dash.course
    require_delta_v(order, ship, course.after(ship.time).delta_v(ship))
    with suppress(Abort):
        trip = Trip(ship, Destination(body, LastSeen(body, course.arrival, *course.end)))
        course = corrected(course, trip, fuel)[0]
    return dash._replace(course=course)
