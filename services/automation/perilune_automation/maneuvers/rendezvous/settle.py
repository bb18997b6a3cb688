"""Rounds off the orbit at the end of a transfer, or takes a ship whose journey has failed to a safe one."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from perilune_automation.maneuver import Abort, Done, Goto, Outcome, Phase
from perilune_automation.maneuvers.circularize import CIRCULARIZE, Circularize
from perilune_automation.maneuvers.rendezvous.order import Journey
from perilune_automation.maneuvers.rendezvous.state import Failure, Settling, State
from perilune_automation.maneuvers.reshaping.options import is_safe
from perilune_automation.maneuvers.reshaping.phases import PHASES as RESHAPING
from perilune_automation.maneuvers.reshaping.phases import Reshaping, orbit_in_words, planned
from perilune_automation.maneuvers.reshaping.shape import Shape
from perilune_automation.prediction import rehearse
from perilune_automation.ship import Ship
from perilune_shared.dynamics.records import Status
from perilune_shared.orbits.elements import apsides
from perilune_shared.orbits.vectors import norm
from perilune_shared.world.bodies import Body

_ANY_ROUND_ORBIT = Circularize(type="circularize", force=True)
_ROUND_ENOUGH = 0.1


def begin(state: State, ship: Ship, body: Body, radius: float) -> tuple[State, Outcome]:
    """For a row that has brought the ship near its final orbit, and lists "settle" among those it goes on to."""
    reshaping = planned(Reshaping(Shape(body.index, radius, radius)), ship)
    arrived = ship.time if state.arrived is None else state.arrived
    return state._replace(arrived=arrived, settling=Settling(reshaping)), Goto("settle")


def can_stop(ship: Ship) -> bool:
    """Whether the ship is in a safe orbit, or could reach one from here."""
    return is_safe(ship) or is_safe(rehearse(_ANY_ROUND_ORBIT, ship).ship)


def with_retreat(phase: Phase[Any, State]) -> Phase[Any, State]:
    """The same row, but an abort that would leave the ship falling or escaping first takes it to a safe orbit."""
    return replace(phase, fly=partial(_fly_or_retreat, phase.fly), then=(*phase.then, "retreat"))


def _fly_or_retreat(
    fly: Callable[[Journey, State, Ship], tuple[State, Outcome]], order: Journey, state: State, ship: Ship
) -> tuple[State, Outcome]:
    try:
        return fly(order, state, ship)
    except Abort as abort:
        if ship.status != Status.FLYING or ship.delta_v == state.delta_v_before or is_safe(ship):
            raise
        return state._replace(failure=Failure(abort.code, abort.reason, abort.details), settling=None), Goto("retreat")


def _settle(row: str, order: Journey, state: State, ship: Ship) -> tuple[State, Outcome]:
    assert state.settling is not None
    reshaping, outcome = RESHAPING[state.settling.step].fly(order, state.settling.reshaping, ship)
    if isinstance(outcome, Goto):
        return state._replace(settling=Settling(reshaping, outcome.phase)), Goto(row)
    if isinstance(outcome, Done):
        outcome = Done({**outcome.details, **state.details(ship.time)})
    return state._replace(settling=state.settling._replace(reshaping=reshaping)), outcome


def _retreat(order: Journey, state: State, ship: Ship) -> tuple[State, Outcome]:
    assert state.failure is not None
    code, reason, details = state.failure
    try:
        if state.settling is None and can_stop(ship):
            return state._replace(settling=Settling(CIRCULARIZE.begin(_ANY_ROUND_ORBIT, ship).state)), Goto("retreat")
        if state.settling and not _is_parked(state.settling, ship):
            state, outcome = _settle("retreat", order, state, ship)
            if not isinstance(outcome, Done):
                return state, outcome
    except Abort:
        pass  # the first cause is the one to report, with the orbit that the ship is left in
    where = f"about {ship.body.name} ({orbit_in_words(ship)})"
    fate = f"the ship went to a safe orbit {where}" if is_safe(ship) else f"the ship cannot reach a safe orbit {where}"
    raise Abort(code, f"{reason}; {fate}", **details)


def _is_parked(settling: Settling, ship: Ship) -> bool:
    """In a fairly round orbit; or, without the fuel for that, well inside its body's hold."""
    if ship.fuel <= 0.0 or not is_safe(ship):
        return ship.fuel <= 0.0
    body = ship.body
    if ship.delta_v_left < norm(ship.velocity) - math.sqrt(body.mu / norm(ship.position)):
        return apsides(body.mu, ship.position, ship.velocity)[1] < 0.25 * body.soi
    return settling.step == "coast" and ship.elements.eccentricity < _ROUND_ENOUGH


def _deadline(order: Journey, state: State, ship: Ship) -> float:
    if state.settling is None:
        return 1.0
    deadline = RESHAPING[state.settling.step].deadline
    return deadline(order, state.settling.reshaping, ship) if callable(deadline) else deadline


def _status(order: Journey, state: State, ship: Ship) -> str:
    doing = "making for a safe orbit" if state.failure else "rounding the orbit"
    return f"{order.type.capitalize()} — {doing}, {orbit_in_words(ship)}"


SETTLE: Phase[Any, State] = Phase(partial(_settle, "settle"), _deadline, ("settle",), _status, shown_as="approach")
RETREAT: Phase[Any, State] = Phase(_retreat, _deadline, ("retreat",), _status, shown_as="safe_orbit")
