"""The rows that the ballistic strategies add to a journey's table of phases."""

from collections.abc import Callable
from functools import partial
from typing import Any

from perilune_automation.guidance.command import Command
from perilune_automation.guidance.maneuver import Abort, Goto, Outcome, Phase, require_engine
from perilune_automation.guidance.ship import Ship
from perilune_automation.maneuvers.orbit_change.target_orbit import TargetOrbit
from perilune_automation.maneuvers.transfer import arrival
from perilune_automation.maneuvers.transfer.arcs import pilot
from perilune_automation.maneuvers.transfer.arcs.course import Course, Engine
from perilune_automation.maneuvers.transfer.arcs.ends import Destination, Ring
from perilune_automation.maneuvers.transfer.arcs.planner import plan
from perilune_automation.maneuvers.transfer.arcs.trip import pose
from perilune_automation.maneuvers.transfer.arcs.voyage import Voyage
from perilune_automation.maneuvers.transfer.arcs.windows import SHARE_OF_HOHMANN_TIME, SPARE_TIME
from perilune_automation.maneuvers.transfer.goals import final_orbit, find_goal
from perilune_automation.maneuvers.transfer.order import Journey, Rendezvous, Transfer
from perilune_automation.maneuvers.transfer.state import Failure, JourneyState
from perilune_shared.dynamics.records import Cause
from perilune_shared.orbits.vectors import norm

FIRST_ROW = "arc_plan"
_THINKING_TIME = 5.0
_MOST_PLANS = 30
_ACROSS = {"departure": "escape", "coast": "interplanetary", "arrival": "capture"}
_STAGES = ("plane_change", "phase", *_ACROSS, *_ACROSS.values())

Step = tuple[JourneyState, Outcome]


def _plan(order: Journey, state: JourneyState, ship: Ship) -> Step:
    """A course that the voyage still has is a corrected one, which a new plan has to beat."""
    require_engine(ship)
    destination = _destination(order, state, ship)
    there = destination.centre if isinstance(destination, Ring) else destination.body(ship.time)
    voyage = state.voyage or Voyage(ship.time, crosses=there is not ship.body)
    if isinstance(destination, Ring) and there is ship.body:
        radius = destination.radius
        if TargetOrbit(there.index, radius, radius).has_size(ship):
            return _arrive(order, state._replace(voyage=voyage), ship)
    if voyage.plans >= _MOST_PLANS:
        raise Abort("target_evades", f"the course was planned {voyage.plans} times, and each plan was overtaken")
    engine, now = Engine.of(ship, voyage.gain), ship.time + _THINKING_TIME
    courses, refusals = [voyage.course] if voyage.course else [], []
    for terms in _orders_to_try(order, state):
        try:
            since = voyage.began if state.departed is None else ship.time
            courses.append(plan(terms, pose(terms, ship, destination, engine, now, since), engine))
            break
        except Abort as refusal:
            refusals.append(refusal)
    if not courses:
        raise refusals[-1]
    course = min(courses, key=lambda course: course.delta_v)
    is_due = course.burns[0].ignition < now + 3.0 * engine.turning
    voyage = voyage._replace(course=course, is_aiming=is_due, has_news=False, plans=voyage.plans + 1)
    return state._replace(voyage=voyage), Goto(_stage(voyage))


def _orders_to_try(order: Journey, state: JourneyState) -> list[Journey]:
    """Once the ship has left, getting there matters more than the strategy's definition."""
    if state.departed is None:
        return [order]
    strategies = ["hohmann"] if state.failure or order.strategy == "hohmann" else [order.strategy, "hohmann"]
    return [order.model_copy(update={"strategy": one, "flight_time": None, "max_wait": None}) for one in strategies]


def _fly(stage: str, order: Journey, state: JourneyState, ship: Ship) -> Step:
    if ship.cause == Cause.NEWS:
        state = _with(state, has_news=True)
    while _stage(_voyage(state)) == stage:
        voyage = _voyage(state)
        state, outcome = (_burn if voyage.firing else _aim if voyage.is_aiming else _coast)(order, state, ship)
        if outcome is not None:
            return state, outcome
    return state, Goto(_stage(_voyage(state)))


def _coast(order: Journey, state: JourneyState, ship: Ship) -> tuple[JourneyState, Outcome | None]:
    """Corrects the course before each burn, and when a target has finished a maneuver."""
    voyage, course, destination = _voyage(state), _course(state), _destination(order, state, ship)
    engine = Engine.of(ship, voyage.gain)
    due = pilot.last_look(course, engine)
    has_moved = False
    if voyage.has_news and not (isinstance(destination, Ring) or destination.acceleration):
        state, has_moved = _with(state, has_news=False), pilot.has_moved(destination, course, ship)
    if ship.time < due and not has_moved:
        return state, Command(wake_time=due)
    if len(course.burns) == 1 and not has_moved:  # one burn alone can correct nothing
        return _with(state, is_aiming=True), None
    better = pilot.corrected(course, ship, destination, engine)
    if better and (better.delta_v <= ship.delta_v_left or order.force):
        has_time = better.burns[0].ignition > ship.time + _THINKING_TIME + 0.7 * engine.turning
        if has_time and pilot.is_much_dearer(better, course):
            return _with(state, course=better), Goto(FIRST_ROW)
        return _with(state, course=better, is_aiming=ship.time >= due), None
    return _with(state, course=None), Goto(FIRST_ROW)


def _aim(order: Journey, state: JourneyState, ship: Ship) -> tuple[JourneyState, Outcome | None]:
    voyage, course = _voyage(state), _course(state)
    burn, engine = course.burns[0], Engine.of(ship, voyage.gain)
    if voyage.has_news:
        _destination(order, state, ship)  # no burn is begun for a target that is gone
    if norm(burn.push) < pilot.NEGLIGIBLE:
        return _after_burn(order, _departing(order, state, burn.ignition), ship)
    if ship.time < burn.ignition:
        return state, pilot.aim(course, engine)
    return _with(_departing(order, state, ship.time), firing=pilot.ignite(course, ship, engine)), None


def _departing(order: Journey, state: JourneyState, time: float) -> JourneyState:
    """Starts the clock, if the next burn is the departure."""
    course = _course(state)
    if course.burns[0].role != "departure":
        return state
    longest = course.terms.longest / (SPARE_TIME if order.strategy in SHARE_OF_HOHMANN_TIME else 1.0)
    course, end = course._replace(terms=course.terms._replace(departed=time, longest=longest)), course.knots[-1]
    state = state._replace(departed=time if state.departed is None else state.departed)
    return _with(state, course=course, haven=(end.body, norm(end.position)))


def _burn(order: Journey, state: JourneyState, ship: Ship) -> tuple[JourneyState, Outcome | None]:
    """A burn is flown to its end whatever becomes of the target, since half of one may leave the ship falling."""
    voyage = _voyage(state)
    voyage = pilot.measured(voyage, ship, None if voyage.has_news else _destination(order, state, ship))
    state, command = state._replace(voyage=voyage), pilot.steer(voyage, ship)
    return (state, command) if command else _after_burn(order, state, ship)


def _after_burn(order: Journey, state: JourneyState, ship: Ship) -> tuple[JourneyState, Outcome | None]:
    if len((course := _course(state)).burns) > 1:
        return _with(state, course=course.after_first_burn(), is_aiming=False, firing=None), None
    return _arrive(order, state, ship)


def _arrive(order: Journey, state: JourneyState, ship: Ship) -> Step:
    state = _with(state._replace(arrived=ship.time), course=None, firing=None)
    if state.failure:
        return state, Goto("retreat")
    return arrival.hand_over(order, state, ship)


def _or_divert(
    fly: Callable[[Journey, JourneyState, Ship], Step], order: Journey, state: JourneyState, ship: Ship
) -> Step:
    """A ship that is aimed at a body when its rendezvous fails flies on, to use the braking fuel that it has kept."""
    try:
        return fly(order, state, ship)
    except Abort as abort:
        if state.failure:
            return state, Goto("retreat")
        haven = state.voyage and state.voyage.haven
        if isinstance(order, Transfer) or not haven or ship.world.system.bodies[haven[0]] in ship.body.lineage:
            raise
        state = state._replace(failure=Failure(abort.code, abort.reason, abort.details))
        return _with(state, course=None, firing=None, plans=0), Goto(FIRST_ROW)


def _destination(order: Journey, state: JourneyState, ship: Ship) -> Destination:
    if state.failure and (haven := _voyage(state).haven):
        return Ring(ship.world.system.bodies[haven[0]], haven[1])
    if isinstance(order, Transfer):
        return Ring(*final_orbit(order, ship))
    assert isinstance(order, Rendezvous)
    return find_goal(order.target, ship)


def _voyage(state: JourneyState) -> Voyage:
    assert state.voyage is not None
    return state.voyage


def _course(state: JourneyState) -> Course:
    assert state.voyage is not None and state.voyage.course is not None
    return state.voyage.course


def _with(state: JourneyState, **changes: Any) -> JourneyState:
    return state._replace(voyage=_voyage(state)._replace(**changes))


def _stage(voyage: Voyage) -> str:
    """The phase that a course is in: that of its next burn, or of the wait for it. Trims belong to the wait."""
    assert voyage.course is not None
    burns = voyage.course.burns
    role: str = next(burn.role for burn in burns if burn.role not in ("trim", "bend"))
    if not (voyage.is_aiming and burns[0].role == role):
        role = {"departure": "phase", "arrival": "coast"}.get(role, role)
    return _ACROSS.get(role, role) if voyage.crosses else role


def _deadline(order: Journey, state: JourneyState, ship: Ship) -> float:
    course = _course(state)
    return 3_600.0 + 2.0 * (course.burns[-1].ignition - ship.time + ship.burn_time(course.delta_v))


def _status(order: Journey, state: JourneyState, ship: Ship) -> str:
    voyage = _voyage(state)
    doing = "making for a safe orbit" if state.failure else _stage(voyage).replace("_", " ")
    if voyage.firing:
        return f"{order.type.capitalize()} — {doing}, {voyage.firing.cutoff - ship.delta_v:,.0f} m/s to go"
    burn = next(burn for burn in _course(state).burns if burn.role != "trim")
    return f"{order.type.capitalize()} — {doing}, {norm(burn.push):,.0f} m/s in {burn.ignition - ship.time:,.0f} s"


_NEXT = (*_STAGES, FIRST_ROW, "settle", "approach")

PHASES: dict[str, Phase[Any, JourneyState]] = {
    FIRST_ROW: Phase(
        partial(_or_divert, _plan), 2.0 * _THINKING_TIME, _NEXT, shown_as="transfer_plan", thinking_time=_THINKING_TIME
    ),
    **{stage: Phase(partial(_or_divert, partial(_fly, stage)), _deadline, _NEXT, _status) for stage in _STAGES},
}
