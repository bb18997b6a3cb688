"""The rows that the ballistic strategies add to a journey's table of phases."""

from functools import partial
from typing import Any

from perilune_automation.command import Command
from perilune_automation.maneuver import Abort, Goto, Outcome, Phase, require_engine
from perilune_automation.maneuvers.rendezvous import settle
from perilune_automation.maneuvers.rendezvous.arcs import pilot
from perilune_automation.maneuvers.rendezvous.arcs.course import Engine
from perilune_automation.maneuvers.rendezvous.arcs.ends import Destination, Ring
from perilune_automation.maneuvers.rendezvous.arcs.planner import plan
from perilune_automation.maneuvers.rendezvous.arcs.trip import SHARE_OF_HOHMANN_TIME, SPARE_TIME, pose
from perilune_automation.maneuvers.rendezvous.arcs.voyage import Voyage
from perilune_automation.maneuvers.rendezvous.goals import final_orbit, find_goal
from perilune_automation.maneuvers.rendezvous.order import Journey, Rendezvous, Transfer
from perilune_automation.maneuvers.rendezvous.state import State
from perilune_automation.maneuvers.reshaping.shape import Shape
from perilune_automation.ship import Ship
from perilune_shared.dynamics.records import Cause
from perilune_shared.orbits.vectors import norm

FIRST_ROW = "arc_plan"
THINKING_TIME = 5.0
_MOST_PLANS = 30
_DEARER = 1.1
"""A correction that makes the rest of a course this much dearer is weighed against a new plan."""
_ACROSS = {"departure": "escape", "coast": "interplanetary", "arrival": "capture"}
_STAGES = ("plane_change", "phase", *_ACROSS, *_ACROSS.values())

Step = tuple[State, Outcome]


def _destination(order: Journey, ship: Ship) -> Destination:
    if isinstance(order, Transfer):
        return Ring(*final_orbit(order, ship))
    assert isinstance(order, Rendezvous)
    return find_goal(order.target, ship)


def _with(state: State, **changes: Any) -> State:
    return state._replace(voyage=_voyage(state)._replace(**changes))


def _voyage(state: State) -> Voyage:
    assert state.voyage is not None
    return state.voyage


def _stage(voyage: Voyage) -> str:
    """The phase that a course is in: that of its next burn, or of the wait for it. Trims belong to the wait."""
    assert voyage.course is not None
    burns = voyage.course.burns
    role: str = next(burn.role for burn in burns if burn.role not in ("trim", "bend"))
    if not (voyage.is_aiming and burns[0].role == role):
        role = {"departure": "phase", "arrival": "coast"}.get(role, role)
    return _ACROSS.get(role, role) if voyage.crosses else role


def _plan(order: Journey, state: State, ship: Ship) -> Step:
    require_engine(ship)
    destination = _destination(order, ship)
    there = destination.centre if isinstance(destination, Ring) else destination.body(ship.time)
    voyage = state.voyage or Voyage(ship.time, crosses=there is not ship.body)
    state = state._replace(voyage=voyage)
    if (
        isinstance(destination, Ring)
        and there is ship.body
        and Shape(there.index, destination.radius, destination.radius).has_size(ship)
    ):
        return settle.begin(state, ship, *destination)
    if voyage.plans >= _MOST_PLANS:
        raise Abort("target_evades", f"the course was planned {voyage.plans} times, and each plan was overtaken")
    engine, now = Engine.of(ship, voyage.gain), ship.time + THINKING_TIME
    try:
        trip = pose(order, ship, destination, engine, now, ship.time if state.departed is not None else voyage.began)
        course = plan(order, trip, engine)
    except Abort:
        if voyage.course is None:
            raise
        course = voyage.course
    if voyage.course and voyage.course.delta_v < course.delta_v:
        course = voyage.course
    is_due = course.burns[0].ignition < now + 3.0 * engine.turning
    state = _with(state, course=course, is_aiming=is_due, firing=None, review=None, plans=voyage.plans + 1)
    return state, Goto(_stage(_voyage(state)))


def _fly(stage: str, order: Journey, state: State, ship: Ship) -> Step:
    if ship.cause == Cause.NEWS:
        state = _with(state, review=ship.time + max(30.0, 2.0 * ship.world.options.tick))
        ship.cause = Cause.NONE
    while _stage(_voyage(state)) == stage:
        state, outcome = (_burn if _voyage(state).firing else _wait)(order, state, ship)
        if outcome is not None:
            return state, outcome
    return state, Goto(_stage(_voyage(state)))


def _wait(order: Journey, state: State, ship: Ship) -> tuple[State, Outcome | None]:
    voyage, destination = _voyage(state), _destination(order, ship)
    course, engine = voyage.course, Engine.of(ship, voyage.gain)
    assert course is not None
    burn = course.burns[0]
    if voyage.is_aiming:
        if norm(burn.push) < pilot.NEGLIGIBLE:
            return _after_burn(order, _departing(order, state, burn.ignition), ship)
        if ship.time < burn.ignition:
            return state, pilot.aim(course, engine)
        return _with(_departing(order, state, ship.time), firing=pilot.ignite(course, ship, engine)), None
    due = pilot.last_look(course, engine)
    if ship.time < (look := min(due, voyage.review or due)):
        return state, Command(wake_time=look)
    if len(course.burns) == 1 and voyage.review is None:  # one burn alone can correct nothing
        return _with(state, is_aiming=True), None
    better = pilot.corrected(course, ship, destination, engine)
    if better and better.delta_v > ship.delta_v_left and not order.force:
        better = None
    if better is None or better.delta_v > _DEARER * course.delta_v + 10.0:
        if better and pilot.last_look(better, engine) < ship.time + THINKING_TIME and voyage.review is None:
            return _with(state, course=better, is_aiming=True), None
        is_in_time = better and better.burns[0].ignition > ship.time + THINKING_TIME + 0.7 * engine.turning
        return _with(state, course=better if is_in_time else None), Goto(FIRST_ROW)
    return _with(state, course=better, review=None, is_aiming=ship.time >= due), None


def _departing(order: Journey, state: State, time: float) -> State:
    """Starts the clock, if the next burn is the departure."""
    course = _voyage(state).course
    assert course is not None
    if course.burns[0].role != "departure":
        return state
    longest = course.terms.longest / (SPARE_TIME if order.strategy in SHARE_OF_HOHMANN_TIME else 1.0)
    terms = course.terms._replace(departed=time, longest=longest)
    return _with(state._replace(departed=time), course=course._replace(terms=terms))


def _burn(order: Journey, state: State, ship: Ship) -> tuple[State, Outcome | None]:
    """A burn is flown to its end whatever becomes of the target, since half of one may leave the ship falling."""
    voyage = _voyage(state)
    voyage = pilot.measured(voyage, ship, None if voyage.review else _destination(order, ship))
    assert voyage.course is not None and voyage.firing is not None
    state, command = state._replace(voyage=voyage), pilot.steer(voyage.course, voyage.firing, ship)
    return (state, command) if command else _after_burn(order, state, ship)


def _after_burn(order: Journey, state: State, ship: Ship) -> tuple[State, Outcome | None]:
    course = _voyage(state).course
    assert course is not None
    if len(course.burns) > 1:
        return _with(state, course=course.after_first_burn(), is_aiming=False, firing=None), None
    state = _with(state._replace(arrived=ship.time), course=None, firing=None)
    return (
        settle.begin(state, ship, *final_orbit(order, ship))
        if isinstance(order, Transfer)
        else (state, Goto("approach"))
    )


def _deadline(order: Journey, state: State, ship: Ship) -> float:
    course = _voyage(state).course
    assert course is not None
    return 3_600.0 + 2.0 * (course.burns[-1].ignition - ship.time + ship.burn_time(course.delta_v))


def _status(order: Journey, state: State, ship: Ship) -> str:
    voyage = _voyage(state)
    title = order.type.capitalize()
    if voyage.course is None:
        return ""
    title = f"{title} — {_stage(voyage).replace('_', ' ')}"
    if voyage.firing:
        return f"{title}, {voyage.firing.cutoff - ship.delta_v:,.0f} m/s to go"
    burn = next(burn for burn in voyage.course.burns if burn.role != "trim")
    return f"{title}, {norm(burn.push):,.0f} m/s burn in {burn.ignition - ship.time:,.0f} s"


_NEXT = (*_STAGES, FIRST_ROW, "settle", "approach")

PHASES: dict[str, Phase[Any, State]] = {
    FIRST_ROW: Phase(_plan, 2.0 * THINKING_TIME, _NEXT, shown_as="transfer_plan", thinking_time=THINKING_TIME),
    **{stage: Phase(partial(_fly, stage), _deadline, _NEXT, _status) for stage in _STAGES},
}
