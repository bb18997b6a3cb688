"""The end of a rendezvous: from tens of kilometres and tens of m/s to rest beside the goal, and into its dock.

A pulse sets the ship on its way, another corrects it each time that the wait has halved, and the last one stops it.
"""

import math
from typing import Any

from perilune_automation.guidance.command import SHORTEST_SLEEP, Command
from perilune_automation.guidance.maneuver import Abort, Done, Goto, Outcome, Phase
from perilune_automation.guidance.prediction import Trial
from perilune_automation.guidance.ship import Ship
from perilune_automation.maneuvers.proximity.closing import Closing, best_closing, circuit, close_by, offset
from perilune_automation.maneuvers.transfer.goals import Goal, find_goal
from perilune_automation.maneuvers.transfer.order import Rendezvous
from perilune_automation.maneuvers.transfer.pulse import effort, fire, plan_pulse
from perilune_automation.maneuvers.transfer.state import Approach, JourneyState
from perilune_shared.dynamics.records import Cause, Status
from perilune_shared.orbits.vectors import norm

NEAR, SLOW = 100.0, 0.5
"""A rendezvous ends within this distance and this speed."""
_SURE = 0.8
"""The share of those limits within which the ship calls itself there."""
_STILL = 0.05
"""A speed that is not worth another pulse."""
_ON_COURSE = 15.0
"""A miss of this many metres is not worth a correction; nor is one of `_ON_COURSE_SHARE` of the distance to go."""
_ON_COURSE_SHARE = 0.02
_HASTE, _GREAT_HASTE = 1 / 300, 1 / 20
"""The m/s that a second is worth: to most strategies, and to a brachistochrone."""
_REACH = 0.02
"""Relative motion is close to linear within this share of the orbit's radius and speed."""
_FARTHEST, _FASTEST = 1e6, 300.0


def is_within_reach(goal: Goal, ship: Ship, margin: float = 1.0) -> bool:
    """Whether the goal is near enough and slow enough for the approach alone."""
    distance, speed = map(norm, offset(goal, ship))
    radius = norm(ship.position)
    farthest = min(max(_REACH * radius, 1e4), _FARTHEST)
    fastest = min(max(_REACH * math.sqrt(ship.body.mu / radius), 100.0), _FASTEST)
    return distance <= margin * farthest and speed <= margin * fastest


def is_next_door(order: Rendezvous, ship: Ship) -> bool:
    """Whether the goal is so near at the outset that there is no transfer to fly."""
    goal = find_goal(order.target, ship)
    if order.strategy == "brachistochrone" and norm(offset(goal, ship)[0]) > 10.0 * NEAR:
        return False
    return order.flight_time is None and is_within_reach(goal, ship, margin=0.1)


def _approach(order: Rendezvous, state: JourneyState, ship: Ship) -> tuple[JourneyState, Outcome]:
    approach = state.approach
    if state.arrived is None:
        state = state._replace(arrived=ship.time)
    if approach.pulse and (command := fire(approach.pulse, ship)):
        return state, command
    goal = find_goal(order.target, ship)
    distance, speed = map(norm, offset(goal, ship))
    confirmation = _next_confirmation(goal, ship)
    if distance <= _SURE * NEAR and speed <= _SURE * SLOW:
        if speed > _STILL and not approach.is_stilled and effort(speed, ship).fuel < 0.1 * ship.fuel:
            approach, command = _start(Approach(plan_pulse(offset(goal, ship)[1], ship), is_stilled=True), ship)
            return state._replace(approach=approach), command
        state = state._replace(approach=Approach(distance=distance, speed=speed, is_stilled=True))
        if confirmation == ship.time:
            return state, Goto("berth") if order.dock else Done(_details(state, ship))
        if speed <= _STILL or confirmation - ship.time < 0.1 * NEAR / speed:
            return state, Command(wake_time=min(confirmation, ship.time + _time_to_stray(speed, ship)))
    elif goal.acceleration > 0.1 * max(ship.vehicle.thrust, ship.vehicle.rcs_thrust) / ship.mass:
        return state._replace(approach=Approach()), Command()  # its cut-off will be news
    elif not is_within_reach(goal, ship, margin=3.0):
        return state, Goto("start_over")
    approach, command = _close(order, approach._replace(pulse=None), goal, ship)
    return state._replace(approach=approach), command


def _close(order: Rendezvous, approach: Approach, goal: Goal, ship: Ship) -> tuple[Approach, Command]:
    """Keep to the time of arrival while that costs about what it was going to; otherwise choose another."""
    plan: Closing | None = None
    if ship.time < approach.arrival:
        if approach.pulses == 2 and ship.time >= approach.braking and ship.cause != Cause.NEWS:
            there = Trial(ship).coast(approach.arrival)
            return _start(Approach(pulse=plan_pulse(offset(goal, there)[1], ship, approach.arrival)), ship)
        if ship.time < approach.next_look and ship.cause != Cause.NEWS:
            return approach, Command(wake_time=approach.next_look)
        plan = close_by(goal, ship, approach.arrival, approach.pulses)
    distance = norm(offset(goal, ship)[0])
    on_course = plan and plan.pulses == 2 and plan.miss <= max(_ON_COURSE, _ON_COURSE_SHARE * distance)
    if not plan or not (on_course or (plan.duty <= 1.0 and plan.delta_v <= 1.3 * approach.delta_v + 0.1)):
        haste = _GREAT_HASTE if order.strategy == "brachistochrone" else _HASTE
        plan = best_closing(goal, ship, haste, order.force)
    remaining, delta_v = plan.arrival - ship.time, plan.delta_v - (0.0 if on_course else norm(plan.first))
    stop = effort(delta_v, ship)
    braking = plan.arrival - 0.6 * stop.burn - stop.turn - 1.0
    if plan.pulses > 2:
        count, next_look = plan.pulses - 1, ship.time + remaining / (plan.pulses - 1)
        braking = max(braking, 0.5 * (next_look + plan.arrival))
    else:
        count, next_look = 2, ship.time + 0.5 * remaining
        if braking - next_look < 2.0 * stop.turn + 0.5 * stop.burn + 10.0:
            next_look = braking
    approach = Approach(
        None if on_course else plan_pulse(plan.first, ship), plan.arrival, count, delta_v, next_look, braking
    )
    return _start(approach, ship)


def _start(approach: Approach, ship: Ship) -> tuple[Approach, Command]:
    command = approach.pulse and fire(approach.pulse, ship)
    return approach, command or Command(wake_time=approach.next_look)


def _next_confirmation(goal: Goal, ship: Ship) -> float:
    """When the goal's true state is next known. A ship's news comes at tick boundaries, so that is just after one."""
    if goal.kind != "ship":
        return ship.time
    boundary = ship.world.time_of(ship.world.tick_at(ship.time - 2.0 * SHORTEST_SLEEP))
    return ship.time if boundary < ship.time else boundary + SHORTEST_SLEEP


def _time_to_stray(speed: float, ship: Ship) -> float:
    return min((1.0 - _SURE) * NEAR / max(speed, 1e-6), circuit(ship) / 30.0)


def _berth(order: Rendezvous, state: JourneyState, ship: Ship) -> tuple[JourneyState, Outcome]:
    if ship.cause != Cause.SERVED:
        return state, Command(service=("dock", order.target))
    if ship.status != Status.DOCKED:
        raise Abort("docking_refused", f"{order.target} did not take the ship")
    return state, Done(_details(state, ship))


def _details(state: JourneyState, ship: Ship) -> dict[str, Any]:
    return {"distance": state.approach.distance, "relative_speed": state.approach.speed, **state.details(ship.time)}


def _deadline(order: Rendezvous, state: JourneyState, ship: Ship) -> float:
    """A weak engine may need dozens of orbits, and a ship's state is confirmed only once a tick."""
    return 86_400.0 + min(60.0 * circuit(ship), 30 * 86_400.0) + 10.0 * ship.world.options.tick


def _status(order: Rendezvous, state: JourneyState, ship: Ship) -> str:
    try:
        distance, speed = map(norm, offset(find_goal(order.target, ship), ship))
    except Abort:
        return ""
    return f"Rendezvous — approach, {distance:,.0f} m at {speed:,.1f} m/s"


PHASES: dict[str, Phase[Any, JourneyState]] = {
    "approach": Phase(_approach, _deadline, ("berth", "start_over"), _status),
    "berth": Phase(_berth, 1.0, shown_as="approach"),
}
