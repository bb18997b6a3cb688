"""Flies a ballistic plan: the rows that it adds to a journey's table of phases."""

import math  # noqa: I001
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, cast

from perilune_automation.guidance.burns import Burn, Inertial, fly_burn
from perilune_automation.guidance.command import LONGEST_BLIND_BURN, Command
from perilune_automation.guidance.execution import Execution
from perilune_automation.guidance.maneuver import Abort, Goto, Outcome, Phase, Progress, require_delta_v, require_engine
from perilune_automation.guidance.points import Coast, Point, locate, offset
from perilune_automation.guidance.ship import Cause, Ship
from perilune_automation.guidance.targeter import Failure
from perilune_automation.maneuvers.orbit_change.target_orbit import TargetOrbit
from perilune_automation.maneuvers.transfer import arrival
from perilune_automation.maneuvers.transfer.ballistic import orbit_changes
from perilune_automation.maneuvers.transfer.ballistic.departure import Departure, DeparturePlanner
from perilune_automation.maneuvers.transfer.ballistic.plan import (
    CLOSING_RATE, BallisticPlan, BallisticState, CircularOrbit, Constraints, Destination, burn_duration, steering_of,
    turn_time,
)  # fmt: skip

from perilune_automation.maneuvers.transfer.ballistic.problem import LEAD, SHARE_OF_HOHMANN_TIME, SPARE_TIME
from perilune_automation.maneuvers.transfer.ballistic.shooting import correct
from perilune_automation.maneuvers.transfer.order import Journey, Rendezvous, Transfer
from perilune_automation.maneuvers.transfer.state import JourneyState, PendingAbort
from perilune_shared.orbits.vectors import norm, unit

FIRST_ROW = orbit_changes.PLAN_ROW
_MOST_PLANS = 30
_NEGLIGIBLE = 5e-3
"""A burn of fewer m/s is skipped."""
_OFF_COURSE = 1.0
"""A target has moved when it would take this many m/s to follow it."""
_NOTICEABLE = 1e-3
"""An error in the thrust of this share is worth a correction in mid-burn."""
_ARC_BEATS = 0.999
"""An arc is flown in place of an orbit change if it costs less than this share of that."""
_ACROSS = {"departure": "escape", "coast": "interplanetary", "arrival": "capture"}
_ROWS = ("plane_change", "phase", *_ACROSS, *_ACROSS.values())

Step = tuple[JourneyState, Outcome]


def resume(order: Journey, state: JourneyState, progress: Progress, ship: Ship) -> tuple[JourneyState, Goto]:
    """A ship that is braking goes on braking. Any other plans again from where it is."""
    body, phase = ship.find_body(progress.resolved["target_body"]), progress.phases[-1]
    crosses = body is not ship.body or "escape" in progress.phases
    fallback = None if state.departed is None else (body.index, body.radius + body.safe_orbit_altitude)
    state = state._replace(ballistic=BallisticState(progress.started, crosses, fallback_orbit=fallback))
    if isinstance(order, Transfer) and body is ship.body and phase in ("coast", "arrival", "capture"):
        return arrival.hand_over(order, state, ship)
    if isinstance(order, Rendezvous) and phase in ("arrival", "capture") and not arrival.loss_of_target(order, ship):
        velocity = offset(locate(order.target, ship), ship)[1]
        burn = Burn(ship.time, norm(velocity), Inertial(unit(velocity)))
        plan = BallisticPlan(("arrival",), (burn,), (), Constraints(0.0, 0.0, 0.0, 0.0, ()), ship.time)
        return _go_on(_with(state, plan=plan, is_committed=True))
    return state, Goto(FIRST_ROW)


def _make_plan(order: Journey, state: JourneyState, ship: Ship) -> Step:
    """A plan that the state still has is a corrected one, which a new plan has to beat."""
    require_engine(ship)
    destination = _destination(order, state, ship)
    there = destination.centre if isinstance(destination, CircularOrbit) else destination.body(ship.time)
    flight = state.ballistic or BallisticState(ship.time, crosses=there is not ship.body)
    state = state._replace(ballistic=flight)
    if isinstance(destination, CircularOrbit) and there is ship.body:
        radius = destination.radius
        if TargetOrbit(there.index, radius, radius).has_size(ship):
            return _arrive(order, state, ship)
    if flight.plans >= _MOST_PLANS:
        raise Abort("target_evades", f"the course was planned {flight.plans} times, and each plan was overtaken")
    ship.plan_in_background()
    change = None if state.failure else orbit_changes.as_orbit_change(order, ship)
    state, found = _with(state, has_news=False, plans=flight.plans + 1), [Departure(flight.plan)] if flight.plan else []
    try:
        state, departure = (_set_out if state.departed is None else _carry_on)(order, state, destination, ship)
        found.append(departure)
    except Abort:
        if not (found or change):
            raise
    if change and all(_ARC_BEATS * change[1] <= one.delta_v for one in found):
        return _with(state, plan=None)._replace(orbit_change=change[0]), Goto(orbit_changes.FIRST_ROW)
    departure = min(found, key=lambda one: one.delta_v)
    if departure.parking:
        state = state._replace(orbit_change=Execution.of(departure.parking, ship))
        return _with(state, plan=None, has_parked=True), Goto(orbit_changes.PARKING_ROW)
    is_due = departure.plan.burns[0].ignition < ship.time + LEAD + 3.0 * turn_time(ship)
    return _go_on(_with(state, plan=departure.plan, is_committed=is_due))


def _set_out(order: Journey, state: JourneyState, goal: Destination, ship: Ship) -> tuple[JourneyState, Departure]:
    """If `max_wait` makes the journey costly or impossible, the record says what a longer wait would do."""
    planner = DeparturePlanner(order, ship, goal, _flight(state).began)
    try:
        departure = planner.best(may_park=not _flight(state).has_parked)
    except Abort as refusal:
        needed = refusal.details["needed"] if refusal.code == "insufficient_fuel" else math.inf
        if not (advice := planner.saving_from_waiting(needed)):
            raise
        later = f"after a wait of {advice['best_wait']:,.0f} s it would take {advice['delta_v_after_wait']:,.0f} m/s"
        raise Abort(refusal.code, f"{refusal.reason}; {later}", **refusal.details, **advice) from None
    if _flight(state).plans == 1:
        state = state._replace(advice=planner.saving_from_waiting(departure.delta_v))
    return state, departure


def _carry_on(order: Journey, state: JourneyState, goal: Destination, ship: Ship) -> tuple[JourneyState, Departure]:
    """Once the ship has left, getting there matters more than the strategy's definition."""

    def by(strategy: str) -> Departure:
        keys = order.model_copy(update={"strategy": strategy, "flight_time": None, "max_wait": None})
        return DeparturePlanner(keys, ship, goal, ship.time).best(may_park=not _flight(state).has_parked)

    if not state.failure and order.strategy != "hohmann":
        with suppress(Abort):
            return state, by(order.strategy)
    return state, by("hohmann")


def _fly_plan(order: Journey, state: JourneyState, ship: Ship) -> Step:
    if ship.cause == Cause.NEWS:
        state = _with(state, has_news=True)
    if _plan(state).burns[0].lit_at is not None:
        return _burn(order, state, ship)
    return (_aim if _flight(state).is_committed else _coast)(order, state, ship)


def _coast(order: Journey, state: JourneyState, ship: Ship) -> Step:
    """Corrects the plan before each burn, and when a target has finished a maneuver."""
    plan, destination, turning = _plan(state), _destination(order, state, ship), turn_time(ship)
    ignition, has_moved = plan.burns[0].ignition, False
    due = ignition - 1.5 * turning - 0.1 * burn_duration(ship, plan.burns[0].delta_v) - 2.0 * ship.planning_time
    if _flight(state).has_news and not (isinstance(destination, CircularOrbit) or destination.acceleration):
        state, has_moved = _with(state, has_news=False), _has_moved(destination, plan, ship)
    if has_moved:
        ship.plan_in_background()
    elif ship.time < due:
        return state, Command(wake_time=due)
    elif len(plan.burns) == 1 or not ship.can_plan_by(ignition - turning):  # one burn alone can correct nothing
        return _go_on(_with(state, is_committed=True))
    earliest = min(ship.time + turning, max(ignition, ship.time))
    limited = plan.constrained(earliest=earliest, latest=max(plan.constraints.latest, earliest))
    better = correct(limited, Coast(ship), destination, "coasting")
    if isinstance(better, Failure) or (better.delta_v > ship.delta_v_left and not order.force):
        return _with(state, plan=None), Goto(FIRST_ROW)
    is_much_dearer = better.delta_v > 1.1 * plan.delta_v + 10.0
    if is_much_dearer and better.burns[0].ignition > ship.time + LEAD + 0.7 * turning:
        return _with(state, plan=better), Goto(FIRST_ROW)
    return _go_on(_with(state, plan=better, is_committed=ship.time >= due))


def _has_moved(target: Point, plan: BallisticPlan, ship: Ship) -> bool:
    """Whether the target will no longer be at the end of the plan. Most news of a ship is only that it has turned."""
    end = plan.nodes[-1]
    position, velocity = target.state(ship.world.system.bodies[end.body], max(plan.end, ship.time))
    return CLOSING_RATE * math.dist(position, end.position) + math.dist(velocity, end.velocity) > _OFF_COURSE


def _aim(order: Journey, state: JourneyState, ship: Ship) -> Step:
    burn = _plan(state).burns[0]
    if _flight(state).has_news:
        _destination(order, state, ship)  # no burn is begun for a target that is gone
    if burn.delta_v < _NEGLIGIBLE:
        return _after_burn(order, _departing(order, state, burn.ignition), ship)
    return _steer(order, state if ship.time < burn.ignition else _departing(order, state, ship.time), ship)


def _departing(order: Journey, state: JourneyState, time: float) -> JourneyState:
    """Starts the clock, if the next burn is the departure."""
    if (plan := _plan(state)).roles[0] != "departure":
        return state
    longest = plan.constraints.longest / (SPARE_TIME if order.strategy in SHARE_OF_HOHMANN_TIME else 1.0)
    plan, end = plan.constrained(departed=time, longest=longest), plan.nodes[-1]
    state = state._replace(departed=time if state.departed is None else state.departed)
    return _with(state, plan=plan, fallback_orbit=(end.body, norm(end.position)))


def _burn(order: Journey, state: JourneyState, ship: Ship) -> Step:
    """A burn is flown to its end whatever becomes of the target, since half of one may leave the ship falling.

    It measures the engine as it goes, and a surprise in the thrust changes the rest of it.
    """
    flight, plan = _flight(state), _plan(state)
    if flight.engine.stretch:
        state = _with(state, engine=flight.engine.updated(ship))
        expected, ship = ship.vehicle.thrust, _flight(state).engine.applied(ship)
        has_time = len(plan.burns) > 1 and burn_duration(ship, plan.burns[0].left(ship)) > 3.0 * turn_time(ship)
        needed = plan.delta_v - plan.burns[0].delta_v + plan.burns[0].left(ship)
        if len(plan.burns) > 1 and ship.is_in_safe_orbit:  # a thirsty engine is stopped while that is still safe
            require_delta_v(order, ship, needed)
        is_surprise = abs(ship.vehicle.thrust / expected - 1.0) >= _NOTICEABLE
        if is_surprise and has_time and not flight.has_news and ship.can_plan_by(ship.time):
            better = correct(plan.from_mid_burn(ship), Coast(ship), _destination(order, state, ship), "burning")
            if not isinstance(better, Failure):
                state = _with(state, plan=better.with_first_burn(better.burns[0]._replace(ignition=ship.time)))
    return _steer(order, state, ship)


def _steer(order: Journey, state: JourneyState, ship: Ship) -> Step:
    plan, engine = _plan(state), _flight(state).engine
    if (burn := plan.burns[0]).lit_at is None:
        duration = burn_duration(ship, burn.delta_v)
        steering = steering_of(burn)._replace(epoch=max(burn.ignition, ship.time) + 0.5 * duration)
        burn = burn._replace(steering=steering, throttle=ship.burn_time(burn.delta_v) / duration)
    burn, command = fly_burn(burn, ship)
    if command is None:
        return _after_burn(order, state, ship)
    if any(engine.misalignment):  # over a long burn, even a small one would add up to kilometres
        command = command._replace(direction=engine.pointing_for(command.direction))
    if not engine.is_measured or ship.burn_time(burn.left(ship)) > LONGEST_BLIND_BURN:
        engine = engine.watching(ship, command)
    is_same = burn is plan.burns[0] and engine is _flight(state).engine
    return state if is_same else _with(state, plan=plan.with_first_burn(burn), engine=engine), command


def _after_burn(order: Journey, state: JourneyState, ship: Ship) -> Step:
    if len((plan := _plan(state)).burns) > 1:
        return _go_on(_with(state, plan=plan.after_first_burn(), is_committed=False))
    return _arrive(order, state, ship)


def _arrive(order: Journey, state: JourneyState, ship: Ship) -> Step:
    state = _with(state._replace(arrived=ship.time), plan=None)
    return (state, Goto("retreat")) if state.failure else arrival.hand_over(order, state, ship)


def _or_divert(fly: Callable[..., Step], order: Journey, state: JourneyState, ship: Ship) -> Step:
    """A ship that is aimed at a body when its rendezvous fails flies on, to use the braking fuel that it has kept."""
    try:
        return fly(order, state, state.ballistic.engine.applied(ship) if state.ballistic else ship)
    except Abort as abort:
        if state.failure:
            return state, Goto("retreat")
        orbit = state.ballistic and state.ballistic.fallback_orbit
        if isinstance(order, Transfer) or not orbit or ship.world.system.bodies[orbit[0]] in ship.body.lineage:
            raise
        return _with(state._replace(failure=PendingAbort.of(abort)), plan=None, plans=0), Goto(FIRST_ROW)


def _destination(order: Journey, state: JourneyState, ship: Ship) -> Destination:
    if state.failure and (orbit := _flight(state).fallback_orbit):
        return CircularOrbit(ship.world.system.bodies[orbit[0]], orbit[1])
    if isinstance(order, Transfer):
        return CircularOrbit(*order.final_orbit(ship))
    assert isinstance(order, Rendezvous)
    return locate(order.target, ship)


def _flight(state: JourneyState) -> BallisticState:
    return cast(BallisticState, state.ballistic)


def _plan(state: JourneyState) -> BallisticPlan:
    return cast(BallisticPlan, _flight(state).plan)


def _with(state: JourneyState, **changes: Any) -> JourneyState:
    return state._replace(ballistic=_flight(state)._replace(**changes))


def _go_on(state: JourneyState) -> tuple[JourneyState, Goto]:
    """The row is that of the plan's next burn, or of the wait for it. Trims belong to the wait."""
    roles = _plan(state).roles
    row: str = next(role for role in roles if role not in ("trim", "broken_plane"))
    if not (_flight(state).is_committed and roles[0] == row):
        row = {"departure": "phase", "arrival": "coast"}.get(row, row)
    return state, Goto(_ACROSS.get(row, row) if _flight(state).crosses else row)


def _deadline(order: Journey, state: JourneyState, ship: Ship) -> float:
    plan = _plan(state)
    return 3_600.0 + 2.0 * (max(plan.burns[-1].ignition - ship.time, 0.0) + ship.burn_time(plan.delta_v))


def _status(row: str, order: Journey, state: JourneyState, ship: Ship) -> str:
    plan, doing = _plan(state), "making for a safe orbit" if state.failure else row.replace("_", " ")
    if plan.burns[0].lit_at is not None:
        return f"{order.type.capitalize()} — {doing}, {plan.burns[0].left(ship):,.0f} m/s to go"
    burn = next(burn for role, burn in zip(plan.roles, plan.burns, strict=True) if role != "trim")
    return f"{order.type.capitalize()} — {doing}, {burn.delta_v:,.0f} m/s in {burn.ignition - ship.time:,.0f} s"


_NEXT = (*_ROWS, FIRST_ROW, *arrival.ROWS)
_ORBIT_CHANGES = (orbit_changes.FIRST_ROW, orbit_changes.PARKING_ROW)

PHASES: dict[str, Phase[Any, JourneyState]] = {
    FIRST_ROW: Phase(partial(_or_divert, _make_plan), LEAD, (*_NEXT, *_ORBIT_CHANGES), shown_as="transfer_plan"),
    **orbit_changes.PHASES,
    **{row: Phase(partial(_or_divert, _fly_plan), _deadline, _NEXT, partial(_status, row)) for row in _ROWS},
}
