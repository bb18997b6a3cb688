"""`rendezvous` and `transfer`: a strategy takes the ship there, and `approach` closes the last kilometres.

Each part has its own rows of the one table of phases, and its own slot in the state.
"""

from typing import Any

from perilune_automation.guidance.maneuver import Abort, Goto, Maneuver, Outcome, Phase, Progress, Start
from perilune_automation.guidance.ship import Ship
from perilune_automation.maneuvers.proximity import approach
from perilune_automation.maneuvers.transfer import arrival
from perilune_automation.maneuvers.transfer.arcs import phases as arcs
from perilune_automation.maneuvers.transfer.brachistochrone import phases as brachistochrone
from perilune_automation.maneuvers.transfer.goals import final_orbit, find_goal
from perilune_automation.maneuvers.transfer.order import Journey, Rendezvous, Transfer
from perilune_automation.maneuvers.transfer.state import JourneyState
from perilune_shared.dynamics.records import Status

_MOST_ATTEMPTS = 8


def _first_phase(order: Journey, ship: Ship) -> str:
    if ship.status == Status.LANDED:
        raise Abort("not_flying", f"the ship is on the ground of {ship.body.name}; it must ascend first")
    if isinstance(order, Rendezvous) and approach.is_next_door(order, ship):
        return "approach"
    if order.strategy == "brachistochrone":
        return brachistochrone.FIRST_ROW
    return arcs.FIRST_ROW


def _start_over(order: Journey, state: JourneyState, ship: Ship) -> tuple[JourneyState, Outcome]:
    if state.attempt >= _MOST_ATTEMPTS:
        raise Abort("target_evades", f"the ship set out {state.attempt} times, and its goal was gone each time")
    return JourneyState(state.delta_v_before, state.departed, attempt=state.attempt + 1), Goto(
        _first_phase(order, ship)
    )


def _begin_rendezvous(order: Rendezvous, ship: Ship) -> Start[JourneyState]:
    goal = find_goal(order.target, ship)
    if order.dock and goal.kind != "station":
        raise Abort("invalid_target", f"{goal.name} is not a station, so the ship cannot dock there")
    resolved = {"strategy": order.strategy, "target_type": goal.kind, "target_body": goal.body(ship.time).name}
    return Start(JourneyState(ship.delta_v), _first_phase(order, ship), resolved)


def _begin_transfer(order: Transfer, ship: Ship) -> Start[JourneyState]:
    body, radius = final_orbit(order, ship)
    resolved = {"strategy": order.strategy, "target_body": body.name, "target_sma": radius}
    return Start(JourneyState(ship.delta_v), _first_phase(order, ship), resolved)


def _resume(order: Journey, progress: Progress, ship: Ship) -> Start[JourneyState]:
    has_left = any(phase in progress.phases for phase in ("departure", "escape"))
    state = JourneyState(progress.delta_v_before, progress.started if has_left else None)
    if progress.phases[-1] == "approach":
        state, goto = arrival.hand_over(order, state, ship)
    elif order.strategy == "brachistochrone":
        state, goto = brachistochrone.resume(order, state, progress, ship)
    else:
        goto = Goto(arcs.FIRST_ROW)
    return Start(state, goto.phase)


_PARTS: dict[str, Phase[Any, JourneyState]] = {
    **approach.PHASES,
    **arcs.PHASES,
    **brachistochrone.PHASES,
    "settle": arrival.SETTLE,
}
_START_OVER: Phase[Any, JourneyState] = Phase(_start_over, 1.0, tuple(_PARTS), shown_as="transfer_plan")
_PHASES = {
    **{name: arrival.with_retreat(phase) for name, phase in {**_PARTS, "start_over": _START_OVER}.items()},
    "retreat": arrival.RETREAT,
}

RENDEZVOUS = Maneuver("rendezvous", Rendezvous, JourneyState, _begin_rendezvous, _PHASES, version=2, resume=_resume)
TRANSFER = Maneuver("transfer", Transfer, JourneyState, _begin_transfer, _PHASES, version=2, resume=_resume)
