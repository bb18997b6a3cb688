"""The end of a rendezvous: from tens of kilometres and tens of m/s to rest beside the target.

A pulse sets the ship on its way, another corrects it each time that the wait has halved, and the last one stops it.
The miss that they have to remove comes from the real dynamics. Only their effect on it is linearised, about the
target's conic, so what is left over shrinks with the distance and the next correction takes it out.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from perilune_automation.guidance.burns import Burn, effort, fly_burn, plan_burn
from perilune_automation.guidance.command import SHORTEST_SLEEP, Command
from perilune_automation.guidance.maneuver import Abort, Done
from perilune_automation.guidance.points import Point, locate, offset
from perilune_automation.guidance.prediction import Trial
from perilune_automation.guidance.ship import Cause, Ship, Status
from perilune_automation.guidance.targeter import Floats
from perilune_shared.orbits.elements import apsides
from perilune_shared.orbits.formulae import circular_speed
from perilune_shared.orbits.kepler import propagate
from perilune_shared.orbits.vectors import Vector, X, Y, Z, add, along, norm, vector

NEAR, SLOW = 100.0, 0.5
"""A rendezvous ends within this distance and this speed."""
_SURE = 0.8
"""The share of those limits within which the ship calls itself there."""
_STILL = 0.05
"""A speed that is not worth another pulse."""
_ON_COURSE = 15.0
"""A miss of this many metres is not worth a correction; nor is one of `_ON_COURSE_SHARE` of the distance to go."""
_ON_COURSE_SHARE = 0.02
_REACH = 0.02
"""Relative motion is close to linear within this share of the orbit's radius and speed."""
_FARTHEST, _FASTEST = 1e6, 300.0
_SPEED_STEP = 1e-2
"""The effect of a pulse of this many m/s is measured."""
_SHORTEST_CLOSING = 5.0
_SHARES_OF_AN_ORBIT = (0.1, 0.2, 0.3, 0.4, 0.6, 0.75, 0.9)
_PULSES_PER_ORBIT = 12
_LONGER_TRAINS = (3, 4, 6, 9, 14, 20, 30, 45, 70, 100, 150, 220)
_DUTY = 0.7
"""The share of its time that a plan may spend turning and burning."""


class ApproachState(NamedTuple):
    burn: Burn | None = None
    arrival: float = -1.0
    pulses: int = 2
    delta_v: float = 0.0
    """The next plan has this many pulses, which should come to this Δv."""
    next_look: float = 0.0
    braking: float = 0.0
    is_stilled: bool = False
    """Whether a last pulse has taken out what speed there was on arrival."""


_Step = tuple[ApproachState, Command | Done | None]


def is_within_reach(target: Point, ship: Ship, margin: float = 1.0) -> bool:
    """Whether the target is near enough and slow enough for the approach alone."""
    distance, speed = map(norm, offset(target, ship))
    radius = norm(ship.position)
    farthest = min(max(_REACH * radius, 1e4), _FARTHEST)
    fastest = min(max(_REACH * circular_speed(ship.body.mu, radius), 100.0), _FASTEST)
    return distance <= margin * farthest and speed <= margin * fastest


def fly_approach(approach: ApproachState, name: str, ship: Ship, haste: float, force: bool) -> _Step:
    """One wake-up of an approach to the target of this name. The outcome is None if the target is out of reach."""
    if approach.burn:
        burn, command = fly_burn(approach.burn, ship)
        if command:
            return approach._replace(burn=burn), command
    target = locate(name, ship)
    distance, speed = map(norm, offset(target, ship))
    confirmation = _next_confirmation(target, ship)
    if distance <= _SURE * NEAR and speed <= _SURE * SLOW:
        if speed > _STILL and not approach.is_stilled and effort(speed, ship).fuel < 0.1 * ship.fuel:
            return _start(ApproachState(plan_burn(offset(target, ship)[1], ship), is_stilled=True), ship)
        approach = ApproachState(is_stilled=True)
        if confirmation == ship.time:
            return approach, Done({"distance": distance, "relative_speed": speed})
        if speed <= _STILL or confirmation - ship.time < 0.1 * NEAR / speed:
            time_to_stray = min((1.0 - _SURE) * NEAR / max(speed, 1e-6), ship.circular_period / 30.0)
            return approach, Command(wake_time=min(confirmation, ship.time + time_to_stray))
    elif target.acceleration > 0.1 * max(ship.vehicle.thrust, ship.vehicle.rcs_thrust) / ship.mass:
        return ApproachState(), Command()  # its cut-off will be news
    elif not is_within_reach(target, ship, margin=3.0):
        return approach, None
    return _close(approach._replace(burn=None), target, ship, haste, force)


def _close(approach: ApproachState, target: Point, ship: Ship, haste: float, force: bool) -> _Step:
    """Keep to the time of arrival while that costs about what it was going to; otherwise choose another."""
    plan: _PulsePlan | None = None
    if ship.time < approach.arrival:
        if approach.pulses == 2 and ship.time >= approach.braking and ship.cause != Cause.NEWS:
            there = Trial(ship).coast(approach.arrival)
            return _start(ApproachState(plan_burn(offset(target, there)[1], ship, approach.arrival)), ship)
        if ship.time < approach.next_look and ship.cause != Cause.NEWS:
            return approach, Command(wake_time=approach.next_look)
        plan = _pulses_for(target, ship, approach.arrival, approach.pulses)
    distance = norm(offset(target, ship)[0])
    on_course = plan and plan.pulses == 2 and plan.miss <= max(_ON_COURSE, _ON_COURSE_SHARE * distance)
    if not plan or not (on_course or (plan.duty <= 1.0 and plan.delta_v <= 1.3 * approach.delta_v + 0.1)):
        ship.plan_in_background()
        plan = _best_pulses(target, ship, haste, force)
    remaining, delta_v = plan.arrival - ship.time, plan.delta_v - (0.0 if on_course else norm(plan.first))
    stop = effort(delta_v, ship)
    braking = plan.arrival - 0.6 * stop.burn_time - stop.turn_time - 1.0
    if plan.pulses > 2:
        count, next_look = plan.pulses - 1, ship.time + remaining / (plan.pulses - 1)
        braking = max(braking, 0.5 * (next_look + plan.arrival))
    else:
        count, next_look = 2, ship.time + 0.5 * remaining
        if braking - next_look < 2.0 * stop.turn_time + 0.5 * stop.burn_time + 10.0:
            next_look = braking
    burn = None if on_course else plan_burn(plan.first, ship)
    return _start(ApproachState(burn, plan.arrival, count, delta_v, next_look, braking), ship)


def _start(approach: ApproachState, ship: Ship) -> _Step:
    burn, command = fly_burn(approach.burn, ship) if approach.burn else (None, None)
    return approach._replace(burn=burn), command or Command(wake_time=approach.next_look)


def _next_confirmation(target: Point, ship: Ship) -> float:
    """When the target's true state is next known. A ship's news comes at tick boundaries, so that is just after one."""
    if target.kind != "ship":
        return ship.time
    boundary = ship.world.time_of(ship.world.tick_at(ship.time - 2.0 * SHORTEST_SLEEP))
    return ship.time if boundary < ship.time else boundary + SHORTEST_SLEEP


class _PulsePlan(NamedTuple):
    """Evenly spaced pulses, the first of them now and the last on arrival."""

    arrival: float
    pulses: int
    first: Vector
    delta_v: float
    miss: float
    """By how far the ship would miss if it only coasted."""
    fuel: float
    duty: float
    """The longest pulse's share of the time between two."""


def _pulses_for(target: Point, ship: Ship, arrival: float, count: int, trial: Trial | None = None) -> _PulsePlan | None:
    """The least pulses that arrive at a given time. None if the way leads through ground or air."""
    there = (trial or Trial(ship)).coast(arrival)
    if there.status == Status.CRASHED or there.time < arrival:
        return None
    gap, drift = offset(target, there)
    start, span = target.state(ship.body, ship.time), arrival - ship.time
    times, lag = np.linspace(0.0, span, count), 0.0
    effects = np.hstack([_effect(ship.body.mu, start, time, span) for time in times.tolist()])
    for _ in range(2):  # the first pulse acts at its middle, which depends on its size
        if lag:
            effects[:, :3] = _effect(ship.body.mu, start, min(lag, 0.5 * times[1]), span)
        pulses = np.linalg.lstsq(effects, [*(part / span for part in gap), *drift])[0].reshape(count, 3)
        sizes = np.linalg.norm(pulses, axis=1).tolist()
        opening = effort(sizes[0], ship)
        lag = opening.turn_time + 0.5 * opening.burn_time
    first, longest = vector(pulses[0]), effort(max(sizes), ship)
    if not _stays_clear(ship, first, times[1]):
        return None
    fuel = sum(effort(size, ship).fuel for size in sizes)
    busy = longest.turn_time + longest.burn_time + (opening.turn_time if count == 2 else 0.0)
    duty = busy / min(times[1], 0.25 * ship.circular_period)
    return _PulsePlan(arrival, count, first, sum(sizes), norm(gap), fuel, duty)


def _best_pulses(target: Point, ship: Ship, haste: float, force: bool) -> _PulsePlan:
    """The least Δv + haste × time: by two pulses, or by a train of them where the engine is too weak for two."""
    possible = [plan for plan in _pairs(target, ship, haste) if plan and plan.duty <= _DUTY]
    affordable = [plan for plan in possible if plan.fuel <= ship.fuel]
    if affordable:
        return min(affordable, key=lambda plan: plan.delta_v + haste * plan.arrival)
    for plan in _trains(target, ship):
        if plan and plan.duty <= _DUTY:
            if plan.fuel <= ship.fuel:
                return plan
            possible.append(plan)
    if not possible:
        distance, speed = map(norm, offset(target, ship))
        reason = f"the ship's engines cannot close on {target.name} from {distance:,.0f} m and {speed:,.1f} m/s"
        raise Abort("unreachable", reason, distance=distance, relative_speed=speed)
    cheapest = min(possible, key=lambda plan: plan.fuel)
    if force:
        return cheapest
    needed, available = cheapest.delta_v, cheapest.delta_v * ship.fuel / cheapest.fuel
    reason = f"the approach needs {needed:,.1f} m/s, has {available:,.1f}"
    raise Abort("insufficient_fuel", reason, needed=needed, available=available)


def _pairs(target: Point, ship: Ship, haste: float) -> Iterator[_PulsePlan | None]:
    """Without gravity the best time is √(2·distance/haste), or the time to pass the target, or the time to stop."""
    distance, speed = map(norm, offset(target, ship))
    stopping, orbit = effort(speed, ship), ship.circular_period
    natural = max(math.sqrt(2.0 * distance / haste), 4.0 * (stopping.turn_time + stopping.burn_time), _SHORTEST_CLOSING)
    spans = {natural * factor for factor in (0.25, 0.5, 1.0, 2.0, 4.0, 16.0)} | {distance / max(speed, 1e-9)}
    spans |= {share * orbit for share in _SHARES_OF_AN_ORBIT}
    longest, trial = min(0.95 * orbit, 16.0 * natural), Trial(ship)
    for span in sorted(span for span in spans if _SHORTEST_CLOSING <= span <= longest):
        yield _pulses_for(target, ship, ship.time + span, 2, trial)


def _trains(target: Point, ship: Ship) -> Iterator[_PulsePlan | None]:
    distance, speed = map(norm, offset(target, ship))
    _, turning, burning, _ = effort(1.0, ship)
    natural = 4.0 * (turning + speed * burning) + 2.0 * math.sqrt(distance * burning)
    spacing, trial = min(ship.circular_period / _PULSES_PER_ORBIT, max(natural, _SHORTEST_CLOSING)), Trial(ship)
    for count in _LONGER_TRAINS:
        yield _pulses_for(target, ship, ship.time + (count - 1) * spacing, count, trial)


def _effect(mu: float, start: tuple[Vector, Vector], time: float, span: float) -> Floats:
    """How position/span and velocity at `span` change with a pulse at `time`: 6 × 3."""
    position, velocity = propagate(mu, *start, time)
    perturbed = [velocity, *(along(velocity, _SPEED_STEP, axis) for axis in (X, Y, Z))]
    ends = np.array([propagate(mu, position, one, span - time) for one in perturbed])
    ends[:, 0] /= span
    return np.asarray((ends[1:] - ends[0]).reshape(3, 6).T / _SPEED_STEP)


def _stays_clear(ship: Ship, pulse: Vector, span: float) -> bool:
    mu, velocity = ship.body.mu, add(ship.velocity, pulse)
    floor = min(ship.body.clear_radius + 500.0, 0.5 * (ship.body.radius + norm(ship.position)))
    floor = max(floor, min(ship.body.clear_radius, norm(ship.position) - 1e3))
    if apsides(mu, ship.position, velocity)[0] > floor:
        return True
    return all(norm(propagate(mu, ship.position, velocity, span * k / 32)[0]) > floor for k in range(1, 33))
