"""How a journey ends: by an approach, by rounding off the orbit, or by a retreat to a safe orbit if it has failed."""

from dataclasses import replace
from typing import Any

from perilune_automation.guidance.command import Command
from perilune_automation.guidance.execution import Execution
from perilune_automation.guidance.keys import LONGEST_RUN
from perilune_automation.guidance.maneuver import Abort, Done, Goto, Outcome, Phase
from perilune_automation.guidance.points import locate, offset
from perilune_automation.guidance.rehearsal import rehearse
from perilune_automation.guidance.ship import Cause, Ship, Status
from perilune_automation.maneuvers.orbit_change.orders import circularization, orbit_in_words
from perilune_automation.maneuvers.proximity.approach import fly_approach
from perilune_automation.maneuvers.transfer.order import Journey, Rendezvous, Transfer
from perilune_automation.maneuvers.transfer.parking import coast_to_end, is_safe, parking_orbits, safe_until
from perilune_automation.maneuvers.transfer.state import JourneyState, PendingAbort
from perilune_shared.orbits.formulae import circular_speed
from perilune_shared.orbits.vectors import dot, norm

_ROUND_ENOUGH = 0.1
"""A retreat may end at this eccentricity."""
_HASTE, _GREAT_HASTE = 1 / 300, 1 / 20
"""In an approach, a second is worth this many m/s: to most strategies, and to a brachistochrone."""


Step = tuple[JourneyState, Outcome]

ROWS = ("approach", "settle")
"""The rows that `hand_over` may go on to."""


def hand_over(order: Journey, state: JourneyState, ship: Ship) -> tuple[JourneyState, Goto]:
    """Ends a strategy's part, once it has brought the ship near its target or its final orbit."""
    state = state._replace(arrived=ship.time if state.arrived is None else state.arrived)
    if isinstance(order, Transfer):
        return state._replace(orbit_change=circularization(ship, order.final_orbit(ship)[1])), Goto("settle")
    return state, Goto("approach")


def can_stop(ship: Ship) -> bool:
    """Whether the ship is in a safe orbit, or could reach one from here."""
    return ship.is_in_safe_orbit or rehearse(circularization(ship), ship).ship.is_in_safe_orbit


def loss_of_target(order: Journey, ship: Ship) -> Abort | None:
    """Why a rendezvous has nothing to meet, if that is so."""
    try:
        if isinstance(order, Rendezvous):
            locate(order.target, ship)
    except Abort as abort:
        return abort
    return None


def naming_the_bodies(abort: Abort, order: Journey, ship: Ship) -> Abort:
    """The abort, with where the journey leads if its reason does not say."""
    here = there = ship.body
    if isinstance(order, Transfer):
        there = order.final_orbit(ship)[0]
    elif isinstance(order, Rendezvous) and not loss_of_target(order, ship):
        there = locate(order.target, ship).body(ship.time)
    if there.name in abort.reason or abort.code in ("target_crashed", "target_landed", "not_flying"):
        return abort
    where = f"about {here.name}" if there is here else f"from {here.name} to {there.name}"
    return Abort(abort.code, f"{abort.reason} ({where})", **abort.details)


def with_retreat(phase: Phase[Any, JourneyState]) -> Phase[Any, JourneyState]:
    """The same row, but an abort that would leave the ship falling or escaping first takes it to a safe orbit."""

    def fly(order: Journey, state: JourneyState, ship: Ship) -> Step:
        try:
            return phase.fly(order, state, ship)
        except Abort as abort:
            abort = naming_the_bodies(abort, order, ship)
            if ship.status != Status.FLYING or ship.delta_v == state.delta_v_before:
                raise abort from None
            if is_safe(ship):
                raise _with_fate(PendingAbort.of(abort), "has stopped in", ship) from None
            return state._replace(failure=PendingAbort.of(abort), orbit_change=None), Goto("retreat")

    return replace(phase, fly=fly, then=(*phase.then, "retreat"))


def _approach(order: Rendezvous, state: JourneyState, ship: Ship) -> Step:
    if ship.cause == Cause.SERVED:
        if ship.status != Status.DOCKED:
            raise Abort("docking_refused", f"{order.target} did not take the ship")
        return state, Done({**state.alongside, **state.details(ship.time)})
    haste = _GREAT_HASTE if order.strategy == "brachistochrone" else _HASTE
    approach, outcome = fly_approach(state.approach, order.target, ship, haste, order.force)
    state = state._replace(approach=approach, arrived=ship.time if state.arrived is None else state.arrived)
    if not isinstance(outcome, Done):
        return state, outcome or Goto("start_over")
    if order.dock:
        return state._replace(alongside=dict(outcome.details)), Command(service=("dock", order.target))
    return state, Done({**outcome.details, **state.details(ship.time)})


def _approach_deadline(order: Rendezvous, state: JourneyState, ship: Ship) -> float:
    """A weak engine may need dozens of orbits, and a ship's state is confirmed only once a tick."""
    return 86_400.0 + min(60.0 * ship.circular_period, 30 * 86_400.0) + 10.0 * ship.world.options.tick


def _approach_status(order: Rendezvous, state: JourneyState, ship: Ship) -> str:
    if loss_of_target(order, ship):
        return ""
    distance, speed = map(norm, offset(locate(order.target, ship), ship))
    return f"Rendezvous — approach, {distance:,.0f} m at {speed:,.1f} m/s"


def _settle(order: Journey, state: JourneyState, ship: Ship) -> Step:
    assert state.orbit_change is not None
    orbit_change, outcome = state.orbit_change.fly(ship)
    if isinstance(outcome, Done):
        outcome = Done({**outcome.details, **state.details(ship.time)})
    return state._replace(orbit_change=orbit_change), outcome


def _retreat(order: Journey, state: JourneyState, ship: Ship) -> Step:
    failure = state.failure
    assert failure is not None
    try:
        if state.orbit_change is None:
            ship.plan_in_background()
            if entry := _entry_to_wait_for(ship):
                return state, Command(wake_time=entry.time + 1.0)
            if refuge := _refuge(ship):
                return state._replace(orbit_change=refuge), Goto("retreat")
        elif not _is_parked(state.orbit_change, ship):
            state, outcome = _settle(order, state, ship)
            if not isinstance(outcome, Done):
                return state, outcome
    except Abort:
        pass  # the first cause is the one to report, with the orbit that the ship is left in
    raise _with_fate(failure, "went to" if ship.is_in_safe_orbit else "cannot reach", ship)


def _with_fate(failure: PendingAbort, verb: str, ship: Ship) -> Abort:
    code, reason, details = failure
    if " a safe orbit " not in reason:  # a sub-maneuver may have said so already
        reason += f"; the ship {verb} a safe orbit about {ship.body.name} ({orbit_in_words(ship)})"
    return Abort(code, reason, **details)


def _entry_to_wait_for(ship: Ship) -> Ship | None:
    """A ship that is aimed at a moon or a planet stops there, if it can. This is how it enters that body's sphere."""
    entry = coast_to_end(ship, safe_until(ship))
    return entry if entry.body.parent is ship.body and _refuge(entry) else None


def _refuge(ship: Ship) -> Execution | None:
    """The way to a round orbit; or else to any that lasts; or else past the body, for a ship that would hit it."""
    rounding = circularization(ship)
    if is_safe(rounded := rehearse(rounding, ship).ship) and rounded.fuel > 0.0:
        return rounding
    for keys, _ in list(parking_orbits(ship, safe_until(ship)))[-1:]:
        if (flight := rehearse(keys, ship)).completed and is_safe(flight.ship):
            return Execution.of(keys, ship)
    if rounded.is_in_safe_orbit:
        return rounding
    past = {"type": "change_orbit", "periapsis_altitude": ship.body.safe_orbit_altitude, "force": True}
    is_falling = ship.apsides[0] < ship.body.clear_radius and dot(ship.position, ship.velocity) < 0.0
    return Execution.of(past, ship) if is_falling and rehearse(past, ship).completed else None


def _is_parked(orbit_change: Execution, ship: Ship) -> bool:
    """Whether the orbit is fairly round; or, without the fuel for that, well inside the sphere of influence."""
    if ship.fuel <= 0.0 or not ship.is_in_safe_orbit or orbit_change.order.type != "circularize":
        return ship.fuel <= 0.0
    body = ship.body
    if ship.delta_v_left < norm(ship.velocity) - circular_speed(body.mu, norm(ship.position)):
        return ship.apsides[1] < 0.25 * body.soi
    return orbit_change.phase != "burn" and ship.elements.eccentricity < _ROUND_ENOUGH and is_safe(ship)


def _status(order: Journey, state: JourneyState, ship: Ship) -> str:
    doing = "making for a safe orbit" if state.failure else "rounding the orbit"
    return f"{order.type.capitalize()} — {doing}, {orbit_in_words(ship)}"


PHASES: dict[str, Phase[Any, JourneyState]] = {
    "approach": Phase(_approach, _approach_deadline, ("start_over",), _approach_status),
    "settle": Phase(_settle, LONGEST_RUN, (), _status, shown_as="approach"),
}
RETREAT: Phase[Any, JourneyState] = Phase(_retreat, LONGEST_RUN, ("retreat",), _status, shown_as="safe_orbit")
