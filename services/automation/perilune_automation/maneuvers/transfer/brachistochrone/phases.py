"""Flies a brachistochrone. Most looks only repeat the course's command, and so cost next to nothing."""

from functools import partial
from typing import Any

from perilune_automation.guidance.command import Command
from perilune_automation.guidance.maneuver import Goto, Outcome, Phase, Progress, require_engine
from perilune_automation.guidance.ship import Ship
from perilune_automation.maneuvers.transfer import arrival
from perilune_automation.maneuvers.transfer.brachistochrone.budgets import plan
from perilune_automation.maneuvers.transfer.brachistochrone.course import Course, turning_time
from perilune_automation.maneuvers.transfer.brachistochrone.dash import Dash, Gauges
from perilune_automation.maneuvers.transfer.brachistochrone.reviews import after_news, reviewed
from perilune_automation.maneuvers.transfer.brachistochrone.trip import Trip, destination_of
from perilune_automation.maneuvers.transfer.order import Journey
from perilune_automation.maneuvers.transfer.pulse import fire
from perilune_automation.maneuvers.transfer.state import JourneyState
from perilune_shared.dynamics.records import Cause

FIRST_ROW = "dash_plan"
_THINKING_TIME = 3.0
_STAGES = {
    "wait": ("phase", "phase"),
    "boost": ("departure", "escape"),
    "coast": ("coast", "interplanetary"),
    "brake": ("arrival", "capture"),
}
"""What each is called on a trip within one sphere of influence, and on one across several."""


def resume(order: Journey, state: JourneyState, progress: Progress, ship: Ship) -> tuple[JourneyState, Goto]:
    """Takes the order up again from where the ship is."""
    return state, Goto(FIRST_ROW)


def _plan(order: Journey, state: JourneyState, ship: Ship) -> tuple[JourneyState, Outcome]:
    require_engine(ship)
    trip = Trip(ship, destination_of(order, ship))
    course, reserve = plan(order, trip, _THINKING_TIME)
    dash = Dash(course, trip.body.index, trip.body is not ship.body, reserve)
    return state._replace(brachistochrone=dash), _set_out(dash, ship, delay=_THINKING_TIME)


def _set_out(dash: Dash, ship: Ship, delay: float = 0.0) -> Goto:
    return Goto(_row("wait" if _end("wait", dash.course, ship) > ship.time + delay else "boost", dash.is_across))


def _fly(stage: str, order: Journey, state: JourneyState, ship: Ship) -> tuple[JourneyState, Outcome]:
    assert state.brachistochrone is not None
    dash = after_news(state.brachistochrone) if ship.cause == Cause.NEWS else state.brachistochrone
    if ship.time >= dash.next_review and not dash.trim:
        dash = reviewed(order, dash.calibrated(ship), ship)
        if dash.plans != state.brachistochrone.plans and dash.course.boost.cutoff > ship.time:
            return state._replace(brachistochrone=dash), _set_out(dash, ship)
    if dash.trim:
        if command := fire(dash.trim, ship):
            return state._replace(brachistochrone=dash), command
        dash = dash._replace(trim=None)
    if ship.time >= (end := _end(stage, dash.course, ship)):
        return _go_on(stage, order, state._replace(brachistochrone=dash), ship)
    burn = dash.course.boost if stage == "boost" else dash.course.brake
    command = Command(wake_time=end) if stage == "wait" else burn.command(ship.time)
    if command.throttle and not (dash.engine or dash.at_ignition):
        dash = dash._replace(at_ignition=Gauges(ship.time, ship.mass, ship.delta_v, command.throttle))
        state = state._replace(departed=ship.time if state.departed is None else state.departed)
    if dash.next_review < (command.wake_time or end):
        command = command._replace(wake_time=dash.next_review)
    return state if dash is state.brachistochrone else state._replace(brachistochrone=dash), command


def _end(stage: str, course: Course, ship: Ship) -> float:
    if stage == "wait":
        return course.boost.ignition - 2.0 * turning_time(ship) - 1.0
    return course.boost.cutoff if stage == "boost" else course.brake.ignition if stage == "coast" else course.arrival


def _go_on(stage: str, order: Journey, state: JourneyState, ship: Ship) -> tuple[JourneyState, Outcome]:
    assert state.brachistochrone is not None
    if stage != "brake":
        return state, Goto(_row([*_STAGES][[*_STAGES].index(stage) + 1], state.brachistochrone.is_across))
    return arrival.hand_over(order, state, ship)


def _deadline(order: Journey, state: JourneyState, ship: Ship) -> float:
    """Corrections may put the arrival off, for a goal that runs away."""
    assert state.brachistochrone is not None
    return 3_600.0 + 3.0 * max(state.brachistochrone.course.arrival - ship.time, 0.0)


def _status(stage: str, order: Journey, state: JourneyState, ship: Ship) -> str:
    assert state.brachistochrone is not None
    course = state.brachistochrone.course
    doing = {
        "wait": "ignition",
        "boost": "thrusting, cut-off",
        "coast": "coasting, braking",
        "brake": "braking, arrival",
    }
    until = course.boost.ignition if stage == "wait" else _end(stage, course, ship)
    return f"{order.type.capitalize()} — {doing[stage]} in {max(until - ship.time, 0.0):,.0f} s"


def _row(stage: str, is_across: bool) -> str:
    return f"dash_{stage}_across" if is_across else f"dash_{stage}"


_ROWS = tuple(_row(stage, is_across) for stage in _STAGES for is_across in (False, True))
PHASES: dict[str, Phase[Any, JourneyState]] = {
    FIRST_ROW: Phase(_plan, 2.0 * _THINKING_TIME, _ROWS, shown_as="transfer_plan", thinking_time=_THINKING_TIME),
    **{
        _row(stage, is_across): Phase(
            partial(_fly, stage), _deadline, (*_ROWS, *arrival.ROWS), partial(_status, stage), names[is_across]
        )
        for stage, names in _STAGES.items()
        for is_across in (False, True)
    },
}
