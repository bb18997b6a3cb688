"""Rounds off the orbit at the end of a transfer, or takes a ship whose journey has failed to a safe one."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from perilune_automation.guidance.execution import Execution
from perilune_automation.guidance.keys import LONGEST_RUN
from perilune_automation.guidance.maneuver import Abort, Done, Goto, Outcome, Phase
from perilune_automation.guidance.rehearsal import rehearse
from perilune_automation.guidance.ship import Ship, Status
from perilune_automation.maneuvers.orbit_change.orders import circularization, orbit_in_words
from perilune_automation.maneuvers.transfer.order import Journey, Transfer
from perilune_automation.maneuvers.transfer.state import Failure, JourneyState
from perilune_shared.orbits.vectors import norm

_ROUND_ENOUGH = 0.1


ROWS = ("approach", "settle")
"""The rows that `hand_over` may go on to."""


def hand_over(order: Journey, state: JourneyState, ship: Ship) -> tuple[JourneyState, Goto]:
    """Ends a strategy's part, once it has brought the ship near its target or its final orbit."""
    state = state._replace(arrived=ship.time if state.arrived is None else state.arrived)
    if isinstance(order, Transfer):
        return state._replace(settling=circularization(ship, order.final_orbit(ship)[1])), Goto("settle")
    return state, Goto("approach")


def can_stop(ship: Ship) -> bool:
    """Whether the ship is in a safe orbit, or could reach one from here."""
    return ship.is_in_safe_orbit or rehearse(circularization(ship), ship).ship.is_in_safe_orbit


def with_retreat(phase: Phase[Any, JourneyState]) -> Phase[Any, JourneyState]:
    """The same row, but an abort that would leave the ship falling or escaping first takes it to a safe orbit."""
    return replace(phase, fly=partial(_fly_or_retreat, phase.fly), then=(*phase.then, "retreat"))


def _fly_or_retreat(
    fly: Callable[[Journey, JourneyState, Ship], tuple[JourneyState, Outcome]],
    order: Journey,
    state: JourneyState,
    ship: Ship,
) -> tuple[JourneyState, Outcome]:
    try:
        return fly(order, state, ship)
    except Abort as abort:
        if ship.status != Status.FLYING or ship.delta_v == state.delta_v_before or ship.is_in_safe_orbit:
            raise
        return state._replace(failure=Failure(abort.code, abort.reason, abort.details), settling=None), Goto("retreat")


def _settle(order: Journey, state: JourneyState, ship: Ship) -> tuple[JourneyState, Outcome]:
    assert state.settling is not None
    settling, outcome = state.settling.fly(ship)
    if isinstance(outcome, Done):
        outcome = Done({**outcome.details, **state.details(ship.time)})
    return state._replace(settling=settling), outcome


def _retreat(order: Journey, state: JourneyState, ship: Ship) -> tuple[JourneyState, Outcome]:
    assert state.failure is not None
    code, reason, details = state.failure
    try:
        if state.settling is None and can_stop(ship):
            return state._replace(settling=circularization(ship)), Goto("retreat")
        if state.settling and not _is_parked(state.settling, ship):
            state, outcome = _settle(order, state, ship)
            if not isinstance(outcome, Done):
                return state, outcome
    except Abort:
        pass  # the first cause is the one to report, with the orbit that the ship is left in
    where = f"about {ship.body.name} ({orbit_in_words(ship)})"
    fate = f"the ship {'went to' if ship.is_in_safe_orbit else 'cannot reach'} a safe orbit {where}"
    raise Abort(code, f"{reason}; {fate}", **details)


def _is_parked(settling: Execution, ship: Ship) -> bool:
    """In a fairly round orbit; or, without the fuel for that, well inside its body's hold."""
    if ship.fuel <= 0.0 or not ship.is_in_safe_orbit:
        return ship.fuel <= 0.0
    body = ship.body
    if ship.delta_v_left < norm(ship.velocity) - math.sqrt(body.mu / norm(ship.position)):
        return ship.apsides[1] < 0.25 * body.soi
    return settling.phase != "burn" and ship.elements.eccentricity < _ROUND_ENOUGH


def _status(order: Journey, state: JourneyState, ship: Ship) -> str:
    doing = "making for a safe orbit" if state.failure else "rounding the orbit"
    return f"{order.type.capitalize()} — {doing}, {orbit_in_words(ship)}"


SETTLE: Phase[Any, JourneyState] = Phase(_settle, LONGEST_RUN, (), _status, shown_as="approach")
RETREAT: Phase[Any, JourneyState] = Phase(_retreat, LONGEST_RUN, ("retreat",), _status, shown_as="safe_orbit")
