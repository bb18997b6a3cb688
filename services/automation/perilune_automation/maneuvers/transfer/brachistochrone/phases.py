"""Flies a brachistochrone, and now and then corrects it for where the ship and its goal really are."""

import math
from contextlib import suppress
from functools import partial
from typing import Any

from perilune_automation.guidance.burns import effort, fly_burn, plan_burn
from perilune_automation.guidance.command import Command
from perilune_automation.guidance.maneuver import Abort, Goto, Outcome, Phase, Progress, require_delta_v, require_engine
from perilune_automation.guidance.points import Coast, locate
from perilune_automation.guidance.ship import Cause, Ship
from perilune_automation.guidance.targeter import correct
from perilune_automation.maneuvers.transfer import arrival
from perilune_automation.maneuvers.transfer.brachistochrone import planner
from perilune_automation.maneuvers.transfer.brachistochrone.guesses import braking_only
from perilune_automation.maneuvers.transfer.brachistochrone.shooting import FUEL, TIME, TRIM, Limits, Shooting
from perilune_automation.maneuvers.transfer.brachistochrone.trajectory import Flight, Route, Trajectory, flip_time
from perilune_automation.maneuvers.transfer.order import Journey, Rendezvous, Transfer
from perilune_automation.maneuvers.transfer.state import JourneyState
from perilune_shared.orbits.vectors import norm, vector

FIRST_ROW = "brachistochrone_plan"
_STAGES = {
    "wait": ("phase", "phase", "ignition"),
    "boost": ("departure", "escape", "thrusting, cut-off"),
    "coast": ("coast", "interplanetary", "coasting, braking"),
    "brake": ("arrival", "capture", "braking, arrival"),
}
"""Each stage's phase on a trip within one sphere of influence, its phase on one across several, and its status."""
_IN_A_BURN, _IN_A_COAST, _UPON_NEWS, _SOONEST = 0.35, 0.6, 0.03, 2.0
"""A correction is due when this share of the rest of a burn, a coast or the trip has gone, but not within seconds."""
_TOO_LATE = 4.0
"""Within this many settling times of arrival, the ship would lag too far behind a correction."""
_NEAR_DISTANCE, _NEAR_SPEED, _SMALLEST_TRIM = 3e3, 30.0, 2e-3
"""The approach can make up a miss of this many metres and m/s, and a trim of fewer m/s than the last is not flown."""
_MOST_PLANS, _CAUTION_IN_FLIGHT = 8, 0.5


def _route(order: Journey, ship: Ship) -> Route:
    if isinstance(order, Transfer):
        return Route(ship, *order.final_orbit(ship))
    assert isinstance(order, Rendezvous)
    return Route(ship, (goal := locate(order.target, ship)).body(ship.time), goal=goal)


def _plan(order: Journey, state: JourneyState, ship: Ship, started: float | None = None) -> tuple[JourneyState, Goto]:
    require_engine(ship)
    ship.plan_in_background()
    trajectory = planner.plan(order, route := _route(order, ship), ship.time if started is None else started)
    reserve = ship.fuel - max(planner.budget(order, ship)[1], trajectory.fuel(ship))
    return _go_on(order, state, Flight(trajectory, route.body.index, route.body is not ship.body, reserve), ship)


def resume(order: Journey, state: JourneyState, progress: Progress, ship: Ship) -> tuple[JourneyState, Goto]:
    """Take the order up again on what is left of its budget. After the boost, a guess and a correction will do."""
    phase, spent = progress.phases[-1], ship.delta_v - progress.delta_v_before
    if not spent or phase in ("transfer_plan", "phase"):
        return _plan(order, state, ship, progress.started)
    route, fuel = _route(order, ship), planner.budget(order, ship, spent)[1]
    guess = braking_only(route, is_braking := phase in _STAGES["brake"])
    due = ship.time + _SOONEST * is_braking  # a ship that is braking first measures its engine
    flight = Flight(guess, route.body.index, "escape" in progress.phases, ship.fuel - fuel, 0, ship.time, due)
    if phase in _STAGES["boost"] and fuel > 0.0:
        ship.plan_in_background()
        limits = Limits(fuel, (ship.time, ship.time), caution=_CAUTION_IN_FLIGHT)
        if quickest := planner.search(route, limits, TIME):
            trajectory = planner.within_budget(order, route, limits, quickest, progress.started)
            flight = flight._replace(trajectory=trajectory, plans=1)
    return _go_on(order, state, flight, ship)


def _go_on(order: Journey, state: JourneyState, flight: Flight, ship: Ship) -> tuple[JourneyState, Goto]:
    """Go to the stage that the trajectory is in."""
    state = state._replace(brachistochrone=flight)
    for stage in _STAGES:
        if ship.time < _end(stage, flight.trajectory, ship):
            return state, Goto(_row(stage, flight.is_across))
    return arrival.hand_over(order, state, ship)


def _fly(stage: str, order: Journey, state: JourneyState, ship: Ship) -> tuple[JourneyState, Outcome]:
    flight = state.brachistochrone
    assert flight is not None
    flight = flight._replace(engine=flight.engine.updated(ship)) if flight.engine.stretch else flight
    if ship.cause == Cause.NEWS:  # a goal under thrust makes news at every tick, and need not be heeded as often
        soonest = flight.last_correction + _UPON_NEWS * (flight.trajectory.brake.end - flight.last_correction)
        flight = flight._replace(next_correction=min(flight.next_correction, soonest))
    if ship.time >= flight.next_correction and not flight.trim:
        plans = flight.plans
        if flight.trajectory.brake.end - ship.time > _TOO_LATE * ship.vehicle.settling_time + _SOONEST:
            flight = _steered(order, flight, flight.engine.applied(ship))
        flight = flight._replace(last_correction=ship.time, next_correction=_next_correction(flight, ship))
        if flight.plans != plans:
            return _go_on(order, state, flight, ship)
    if flight.trim:
        trim, command = fly_burn(flight.trim, ship)
        flight = flight._replace(trim=trim if command else None)
        if command:
            return state._replace(brachistochrone=flight), command
    if ship.time >= (end := _end(stage, flight.trajectory, ship)):
        return _go_on(order, state, flight, ship)
    command = Command(wake_time=end) if stage == "wait" else fly_burn(flight.trajectory.burn(ship.time), ship)[1]
    assert command is not None
    if command.throttle and not flight.engine.is_measured:
        flight = flight._replace(engine=flight.engine.watching(ship, command))
        state = state._replace(departed=ship.time if state.departed is None else state.departed)
    if flight.next_correction < (command.wake_time or end):
        command = command._replace(wake_time=flight.next_correction)
    return state if flight is state.brachistochrone else state._replace(brachistochrone=flight), command


def _next_correction(flight: Flight, ship: Ship) -> float:
    """Corrections crowd toward the end of a burn or a coast. A burn's first comes soon, for an engine that is off."""
    now, (boost, brake, _, _) = ship.time, flight.trajectory
    burn = boost if now < boost.end else brake
    if now >= burn.start and flight.engine.is_measured:
        pause = max(_IN_A_BURN * (burn.end - now), _SOONEST, 0.5 * ship.vehicle.settling_time)
        return now + pause if now + 1.5 * pause < burn.end else burn.end
    pause, too_brief = _IN_A_COAST * (burn.start - now), 0.1 * burn.duration + 2.0 * (flip_time(ship) + _SOONEST)
    if burn is brake and pause > too_brief:
        return now + pause
    return max(now, burn.start) + max(min(_IN_A_BURN * burn.duration, 10.0 + 0.1 * burn.duration), 1e-3)


def _steered(order: Journey, flight: Flight, ship: Ship) -> Flight:
    """Correct the flight, or else plan it again. Failing both, the ship still stops where its goal was going to be."""
    boost, brake, throttle, end = left = flight.trajectory.after(ship.time)
    fuel = ship.fuel - (flight.reserve if boost.duration else min(flight.reserve, 0.0))
    if (ignition := left.burn(ship.time).ignition) > ship.time:
        ship.can_plan_by(ignition - flip_time(ship))  # if it cannot, a correction is brief enough to be made here
    try:
        route = _route(order, ship)
    except Abort:
        if arrival.can_stop(ship):
            raise
    else:
        corrected, will_do = _corrected(flight, route, fuel)
        if will_do:
            return corrected
        latest = math.inf if boost.duration else brake.start + (1.0 - throttle) * brake.duration
        if flight.plans < _MOST_PLANS and ship.can_plan_by(latest):
            flight, budget = flight._replace(plans=flight.plans + 1), ship.fuel - flight.reserve
            window = ship.time + flip_time(ship), max(ship.time + flip_time(ship), boost.start)
            for limit in sorted({min(1.2 * left.fuel(ship), budget), budget, planner.FASTEST_SHARE * ship.fuel}):
                if limit > 0.0 and (fresh := planner.search(route, Limits(limit, window), TIME)):
                    reserve = min(flight.reserve, ship.fuel - fresh.fuel(ship))
                    return flight._replace(trajectory=fresh, body=route.body.index, reserve=reserve)
    require_delta_v(order, ship, ship.delta_v_from(left.fuel(ship)))
    stand_in = ship.changed(time=brake.end, body=flight.body, position=end[0], velocity=end[1])
    with suppress(Abort):
        return _corrected(flight, Route(ship, stand_in.body, goal=Coast(stand_in)), fuel)[0]
    return flight


def _corrected(flight: Flight, route: Route, fuel: float) -> tuple[Flight, bool]:
    """The flight after the least change that brings it back onto its goal, and whether it has come near enough."""
    ship, left = route.ship, flight.trajectory.after(route.ship.time)
    window = min(left.boost.start, ship.time + flip_time(ship)), left.boost.start
    limits = Limits(fuel, window, caution=_CAUTION_IN_FLIGHT)
    if not flight.plans:
        shooting = Shooting(route, left, limits).in_flight(keeps_margins=left.coast > 0.0)
        left, flight = shooting.trajectory(planner.optimised(shooting, FUEL).values), flight._replace(plans=1)
    shooting = Shooting(route, left, limits).in_flight()
    found = correct(shooting, shooting.start, planner.EXACT, damping=3e-3)
    trajectory, trim = shooting.trajectory(found.values), vector(shooting.unscaled(found.values)[TRIM])
    if any(trim) and effort(norm(trim), ship).burn_time > 0.3 * (trajectory.brake.start - ship.time):
        return flight, False
    speed, burn = found.violation * shooting.speed, plan_burn(trim, ship) if norm(trim) > _SMALLEST_TRIM else None
    is_near = 0.5 * speed * shooting.time <= _NEAR_DISTANCE and speed <= _NEAR_SPEED
    will_do = is_near or found.violation <= planner.ROUGH
    return flight._replace(trajectory=trajectory, body=route.body.index, trim=burn), will_do


def _end(stage: str, trajectory: Trajectory, ship: Ship) -> float:
    if stage == "wait":
        return trajectory.boost.start - 2.0 * flip_time(ship) - 1.0
    return trajectory.boost.end if stage == "boost" else trajectory.brake.times[0 if stage == "coast" else -1]


def _deadline(order: Journey, state: JourneyState, ship: Ship) -> float:
    """Corrections may put the arrival off, for a goal that runs away."""
    assert state.brachistochrone is not None
    return 3_600.0 + 3.0 * max(state.brachistochrone.trajectory.brake.end - ship.time, 0.0)


def _status(stage: str, order: Journey, state: JourneyState, ship: Ship) -> str:
    assert state.brachistochrone is not None
    trajectory = state.brachistochrone.trajectory
    until = trajectory.boost.start if stage == "wait" else _end(stage, trajectory, ship)
    return f"{order.type.capitalize()} — {_STAGES[stage][2]} in {max(until - ship.time, 0.0):,.0f} s"


def _row(stage: str, is_across: bool) -> str:
    return f"brachistochrone_{stage}{'_across' * is_across}"


_ROWS = {_row(stage, is_across): (stage, _STAGES[stage][is_across]) for stage in _STAGES for is_across in (False, True)}
PHASES: dict[str, Phase[Any, JourneyState]] = {
    row: Phase(partial(_fly, stage), _deadline, (*_ROWS, *arrival.ROWS), partial(_status, stage), name)
    for row, (stage, name) in _ROWS.items()
} | {FIRST_ROW: Phase(_plan, 1.0, tuple(_ROWS), shown_as="transfer_plan")}
