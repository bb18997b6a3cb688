"""The orbit changes that a ballistic journey flies as sub-maneuvers: to a parking orbit, or the whole of a transfer."""

import math
from functools import partial
from itertools import pairwise
from typing import Any

from perilune_automation.guidance.execution import Execution
from perilune_automation.guidance.keys import LONGEST_RUN
from perilune_automation.guidance.maneuver import Done, Goto, Phase
from perilune_automation.guidance.points import Coast
from perilune_automation.guidance.rehearsal import rehearse
from perilune_automation.guidance.ship import Ship
from perilune_automation.maneuvers.orbit_change.orders import orbit_in_words
from perilune_automation.maneuvers.transfer import arrival
from perilune_automation.maneuvers.transfer.arrival import Step
from perilune_automation.maneuvers.transfer.ballistic.problem import wanders_about
from perilune_automation.maneuvers.transfer.order import Journey, Transfer
from perilune_automation.maneuvers.transfer.state import JourneyState

PLAN_ROW, PARKING_ROW, FIRST_ROW = "arc_plan", "parking", "orbit_phase"
_STAGES = ("phase", "departure", "coast", "arrival")
_TOUCHING = 0.02
"""The departure is over when an apsis has come within this share of the final radius."""


def as_orbit_change(order: Journey, ship: Ship) -> tuple[Execution, float] | None:
    """The `circularize` that a `hohmann` transfer about the ship's own body is, and its Δv, if it leaves in time."""
    if not (isinstance(order, Transfer) and order.strategy == "hohmann"):
        return None
    body, radius = order.final_orbit(ship)
    if body is not ship.body or wanders_about(Coast(ship), ship):
        return None
    keys = {"type": "circularize", "target_altitude": radius - body.radius, "force": order.force}
    flight = rehearse(keys, ship)
    lit = next((before.time for before, after in pairwise(flight.wake_ups) if after.delta_v > ship.delta_v), math.inf)
    if order.max_wait is not None and lit > ship.time + order.max_wait:
        return None
    return Execution.of(keys, ship), flight.delta_v if flight.completed else math.inf


def _park(order: Journey, state: JourneyState, ship: Ship) -> Step:
    assert state.orbit_change is not None
    change, outcome = state.orbit_change.fly(ship)
    if isinstance(outcome, Done):
        return state._replace(orbit_change=None), Goto(PLAN_ROW)
    return state._replace(orbit_change=change), outcome


def _change_orbit(stage: int, order: Transfer, state: JourneyState, ship: Ship) -> Step:
    """The record shows it in the phases that any other transfer has."""
    assert state.orbit_change is not None
    change, outcome = state.orbit_change.fly(ship)
    if isinstance(outcome, Done):
        return arrival.hand_over(order, state, ship)
    state, is_burning = state._replace(orbit_change=change), change.progress.phases[-1] != "coast"
    (low, high), radius = ship.apsides, order.final_orbit(ship)[1]
    has_left = not is_burning and (1.0 - _TOUCHING) * low < radius < (1.0 + _TOUCHING) * high
    if not (is_burning, has_left, is_burning, False)[stage]:
        return state, outcome
    departed = ship.time if state.departed is None else state.departed
    return state._replace(departed=departed), Goto(f"orbit_{_STAGES[stage + 1]}")


def _status(doing: str, order: Journey, state: JourneyState, ship: Ship) -> str:
    return f"{order.type.capitalize()} — {doing}, {orbit_in_words(ship)}"


PHASES: dict[str, Phase[Any, JourneyState]] = {
    PARKING_ROW: Phase(_park, LONGEST_RUN, (PLAN_ROW,), partial(_status, "moving to an orbit that lasts"), "phase"),
    **{
        f"orbit_{name}": Phase(
            partial(_change_orbit, stage),
            LONGEST_RUN,
            (*(f"orbit_{after}" for after in _STAGES[stage + 1 : stage + 2]), "settle"),
            partial(_status, name),
            name,
        )
        for stage, name in enumerate(_STAGES)
    },
}
