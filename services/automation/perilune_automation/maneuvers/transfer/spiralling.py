"""The rows by which a journey about one body spirals, when its engine is too weak for the strategy that it names."""

import math
from dataclasses import replace
from typing import Any

from perilune_automation.guidance.maneuver import Abort, Goto, Phase
from perilune_automation.guidance.points import locate
from perilune_automation.guidance.ship import Ship
from perilune_automation.maneuvers.orbit_change.target_orbit import TargetOrbit
from perilune_automation.maneuvers.spiral.goals import Goal, ToCraft, ToOrbit
from perilune_automation.maneuvers.spiral.pilot import fly_spiral
from perilune_automation.maneuvers.spiral.preflight import estimate, must_spiral, require_means, time_allowed
from perilune_automation.maneuvers.transfer import arrival
from perilune_automation.maneuvers.transfer.brachistochrone.planner import budget
from perilune_automation.maneuvers.transfer.order import Journey, Rendezvous, Transfer
from perilune_automation.maneuvers.transfer.state import JourneyState

FIRST_ROW = "spiral_plan"
_SHORTEST, _SHORTEST_FOR_HOHMANN = 1.0, 0.1
"""A refusal stands if a spiral would thrust for fewer revolutions than this, since another strategy would do better.
None would where `hohmann` lacks the thrust."""


def is_needed(order: Journey, ship: Ship) -> bool:
    """A spiral cannot keep to a `flight_time`, so an order that has one never spirals."""
    return order.flight_time is None and must_spiral(_goal(order, ship), ship)


def as_last_resort(phase: Phase[Any, JourneyState]) -> Phase[Any, JourneyState]:
    """The same row, but a journey that it would refuse for a weak engine spirals instead."""

    def fly(order: Journey, state: JourneyState, ship: Ship) -> arrival.Step:
        try:
            return phase.fly(order, state, ship)
        except Abort as refusal:
            is_for_thrust = refusal.code in ("insufficient_thrust", "unreachable", "no_convergence")
            if not is_for_thrust or ship.delta_v != state.delta_v_before or order.flight_time is not None:
                raise
            is_last = (order.strategy, refusal.code) == ("hohmann", "insufficient_thrust")
            cost = estimate(_goal(order, ship), ship)
            if cost is None or cost.revolutions < (_SHORTEST_FOR_HOHMANN if is_last else _SHORTEST):
                raise
            return state, Goto(FIRST_ROW)

    return replace(phase, fly=fly, then=(*phase.then, FIRST_ROW))


def _goal(order: Journey, ship: Ship) -> Goal:
    if isinstance(order, Rendezvous):
        return ToCraft(locate(order.target, ship), math.inf if order.max_wait is None else order.max_wait)
    assert isinstance(order, Transfer)
    body, radius = order.final_orbit(ship)
    return ToOrbit(TargetOrbit(body.index, radius, radius))


def _plan(order: Journey, state: JourneyState, ship: Ship) -> arrival.Step:
    if order.strategy == "brachistochrone":  # it has only the fuel of its budget
        fuel = min(max(budget(order, ship, ship.delta_v - state.delta_v_before)[0], 0.0), ship.fuel)
        ship = ship.changed(ship.vehicle._replace(dry_mass=ship.mass - fuel), fuel=fuel)
    require_means(order, _goal(order, ship), ship)
    return state._replace(departed=ship.time if state.departed is None else state.departed), Goto("spiral")


def _spiral(order: Journey, state: JourneyState, ship: Ship) -> arrival.Step:
    spiral, command = fly_spiral(state.spiral, _goal(order, ship), ship, order.force)
    return (state._replace(spiral=spiral), command) if command else arrival.hand_over(order, state, ship)


def _deadline(order: Journey, state: JourneyState, ship: Ship) -> float:
    return time_allowed(_goal(order, ship), ship)


def _status(order: Journey, state: JourneyState, ship: Ship) -> str:
    return f"{order.type.capitalize()} — {state.spiral.in_words(ship)}"


PHASES: dict[str, Phase[Any, JourneyState]] = {
    FIRST_ROW: Phase(_plan, _deadline, ("spiral",), shown_as="transfer_plan"),
    "spiral": Phase(_spiral, _deadline, arrival.ROWS, _status),
}
