"""`rendezvous` and `transfer`: a strategy takes the ship there, and `approach` closes the last kilometres.

Each part has its own rows of the one table of phases, and its own slot in the state.
"""

from typing import Any

from perilune_automation.guidance.maneuver import Abort, Goto, Maneuver, Outcome, Phase, Progress, Start
from perilune_automation.guidance.points import locate, offset
from perilune_automation.guidance.ship import Ship, Status
from perilune_automation.maneuvers.proximity.approach import NEAR, is_within_reach
from perilune_automation.maneuvers.transfer import arrival, spiralling
from perilune_automation.maneuvers.transfer.ballistic import phases as ballistic
from perilune_automation.maneuvers.transfer.brachistochrone import phases as brachistochrone
from perilune_automation.maneuvers.transfer.order import Journey, Rendezvous, Transfer
from perilune_automation.maneuvers.transfer.state import JourneyState, PendingAbort
from perilune_shared.orbits.vectors import norm

_MOST_ATTEMPTS = 8


def _first_phase(order: Journey, ship: Ship) -> str:
    if ship.status == Status.LANDED:
        raise Abort("not_flying", f"the ship is on the ground of {ship.body.name}; it must ascend first")
    if spiralling.is_needed(order, ship):
        return spiralling.FIRST_ROW
    if isinstance(order, Rendezvous) and _is_next_door(order, ship):
        return "approach"
    if order.strategy == "brachistochrone":
        return brachistochrone.FIRST_ROW
    return ballistic.FIRST_ROW


def _is_next_door(order: Rendezvous, ship: Ship) -> bool:
    """Whether the target is so near at the outset that there is no transfer to fly."""
    target = locate(order.target, ship)
    if order.strategy == "brachistochrone" and norm(offset(target, ship)[0]) > 10.0 * NEAR:
        return False
    return order.flight_time is None and is_within_reach(target, ship, margin=0.1)


def _start_over(order: Journey, state: JourneyState, ship: Ship) -> tuple[JourneyState, Outcome]:
    if state.attempt >= _MOST_ATTEMPTS:
        raise Abort("target_evades", f"the ship set out {state.attempt} times, and its goal was gone each time")
    afresh = JourneyState(state.delta_v_before, state.departed, attempt=state.attempt + 1)
    return afresh, Goto(_first_phase(order, ship))


def _begin_rendezvous(order: Rendezvous, ship: Ship) -> Start[JourneyState]:
    goal = locate(order.target, ship)
    if goal.kind == "body":
        reason = f"there is no ship, station, jump gate or Lagrange point called {order.target!r}"
        raise Abort("unknown_target", f"{reason}; a transfer goes to a body")
    if order.dock and goal.kind != "station":
        raise Abort("invalid_target", f"{goal.name} is not a station, so the ship cannot dock there")
    resolved = {"strategy": order.strategy, "target_type": goal.kind, "target_body": goal.body(ship.time).name}
    return Start(JourneyState(ship.delta_v), _first_phase(order, ship), resolved)


def _begin_transfer(order: Transfer, ship: Ship) -> Start[JourneyState]:
    body, radius = order.final_orbit(ship)
    resolved = {"strategy": order.strategy, "target_body": body.name, "target_sma": radius}
    return Start(JourneyState(ship.delta_v), _first_phase(order, ship), resolved)


def _resume(order: Journey, progress: Progress, ship: Ship) -> Start[JourneyState]:
    has_left = any(phase in progress.phases for phase in ("departure", "escape"))
    state = JourneyState(progress.delta_v_before, progress.started if has_left else None)
    if progress.phases[-1] == "safe_orbit":
        cause = arrival.loss_of_target(order, ship) or Abort("unreachable", "the order failed before it was resumed")
        return Start(state._replace(failure=PendingAbort.of(cause)), "retreat")
    if progress.phases[-1] == "spiral":
        return Start(state._replace(departed=progress.started), "spiral")
    if progress.phases[-1] == "approach":
        state, goto = arrival.hand_over(order, state, ship)
    else:
        strategy = brachistochrone if order.strategy == "brachistochrone" else ballistic
        state, goto = strategy.resume(order, state, progress, ship)
    return Start(state, goto.phase)


_PARTS = {**ballistic.PHASES, **brachistochrone.PHASES, **arrival.PHASES}
_PARTS = {**{name: spiralling.as_last_resort(phase) for name, phase in _PARTS.items()}, **spiralling.PHASES}
_START_OVER: Phase[Any, JourneyState] = Phase(_start_over, 1.0, tuple(_PARTS), shown_as="transfer_plan")
_PHASES = {
    **{name: arrival.with_retreat(phase) for name, phase in {**_PARTS, "start_over": _START_OVER}.items()},
    "retreat": arrival.RETREAT,
}

RENDEZVOUS = Maneuver("rendezvous", Rendezvous, JourneyState, _begin_rendezvous, _PHASES, version=2, resume=_resume)
TRANSFER = Maneuver("transfer", Transfer, JourneyState, _begin_transfer, _PHASES, version=2, resume=_resume)
