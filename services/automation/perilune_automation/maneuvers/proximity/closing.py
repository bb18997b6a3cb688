"""Plans the pulses that bring a ship to rest beside a goal nearby.

The miss that they have to remove comes from the real dynamics. Only their effect on it is linearised, about the
goal's conic, so what is left over shrinks with the distance and the next correction takes it out.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from perilune_automation.guidance.maneuver import Abort
from perilune_automation.guidance.prediction import Trial
from perilune_automation.guidance.ship import Ship
from perilune_automation.maneuvers.transfer.goals import Goal
from perilune_automation.maneuvers.transfer.pulse import effort
from perilune_shared.dynamics.records import Status
from perilune_shared.orbits.elements import apsides
from perilune_shared.orbits.kepler import propagate
from perilune_shared.orbits.vectors import Vector, X, Y, Z, add, along, norm, sub, vector

_NUDGE = 1e-2
"""In m/s: the pulse whose effect is measured."""
_SHORTEST_CLOSING = 5.0
_SHARES_OF_AN_ORBIT = (0.1, 0.2, 0.3, 0.4, 0.6, 0.75, 0.9)
_PULSES_PER_ORBIT = 12
_LONGER_TRAINS = (3, 4, 6, 9, 14, 20, 30, 45, 70, 100, 150, 220)
_DUTY = 0.7
"""The share of its time that a plan may spend turning and burning."""


class Closing(NamedTuple):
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


def circuit(ship: Ship) -> float:
    """The period of a circular orbit where the ship is: the time in which gravity bends relative motion round."""
    return math.tau * math.sqrt(norm(ship.position) ** 3 / ship.body.mu)


def offset(goal: Goal, ship: Ship) -> tuple[Vector, Vector]:
    """The goal's position and velocity relative to the ship."""
    position, velocity = goal.state(ship.body, ship.time)
    return sub(position, ship.position), sub(velocity, ship.velocity)


def close_by(goal: Goal, ship: Ship, arrival: float, count: int, trial: Trial | None = None) -> Closing | None:
    """The least pulses that arrive at a given time. None if the way leads through ground or air."""
    there = (trial or Trial(ship)).coast(arrival)
    if there.status == Status.CRASHED or there.time < arrival:
        return None
    gap, drift = offset(goal, there)
    start, span = goal.state(ship.body, ship.time), arrival - ship.time
    times, lag = np.linspace(0.0, span, count), 0.0
    effects = np.hstack([_effect(ship.body.mu, start, time, span) for time in times.tolist()])
    for _ in range(2):  # the first pulse acts at its middle, which depends on its size
        if lag:
            effects[:, :3] = _effect(ship.body.mu, start, min(lag, 0.5 * times[1]), span)
        pulses = np.linalg.lstsq(effects, [*(part / span for part in gap), *drift])[0].reshape(count, 3)
        sizes = np.linalg.norm(pulses, axis=1).tolist()
        opening = effort(sizes[0], ship)
        lag = opening.turn + 0.5 * opening.burn
    first, longest = vector(pulses[0]), effort(max(sizes), ship)
    if not _stays_clear(ship, first, times[1]):
        return None
    fuel = sum(effort(size, ship).fuel for size in sizes)
    duty = (longest.turn + longest.burn + (opening.turn if count == 2 else 0.0)) / min(times[1], 0.25 * circuit(ship))
    return Closing(arrival, count, first, sum(sizes), norm(gap), fuel, duty)


def best_closing(goal: Goal, ship: Ship, haste: float, force: bool) -> Closing:
    """The least Δv + haste × time: by two pulses, or by a train of them where the engine is too weak for two."""
    possible = [plan for plan in _pairs(goal, ship, haste) if plan and plan.duty <= _DUTY]
    affordable = [plan for plan in possible if plan.fuel <= ship.fuel]
    if affordable:
        return min(affordable, key=lambda plan: plan.delta_v + haste * plan.arrival)
    for plan in _trains(goal, ship):
        if plan and plan.duty <= _DUTY:
            if plan.fuel <= ship.fuel:
                return plan
            possible.append(plan)
    if not possible:
        distance, speed = map(norm, offset(goal, ship))
        reason = f"the ship's engines cannot close on {goal.name} from {distance:,.0f} m and {speed:,.1f} m/s"
        raise Abort("unreachable", reason, distance=distance, relative_speed=speed)
    cheapest = min(possible, key=lambda plan: plan.fuel)
    if force:
        return cheapest
    needed, available = cheapest.delta_v, cheapest.delta_v * ship.fuel / cheapest.fuel
    reason = f"the approach needs {needed:,.1f} m/s, has {available:,.1f}"
    raise Abort("insufficient_fuel", reason, needed=needed, available=available)


def _pairs(goal: Goal, ship: Ship, haste: float) -> Iterator[Closing | None]:
    """Without gravity the best time is √(2·distance/haste), or the time to pass the goal, or the time to stop."""
    distance, speed = map(norm, offset(goal, ship))
    stopping, orbit = effort(speed, ship), circuit(ship)
    natural = max(math.sqrt(2.0 * distance / haste), 4.0 * (stopping.turn + stopping.burn), _SHORTEST_CLOSING)
    spans = {natural * factor for factor in (0.25, 0.5, 1.0, 2.0, 4.0, 16.0)} | {distance / max(speed, 1e-9)}
    spans |= {share * orbit for share in _SHARES_OF_AN_ORBIT}
    longest, trial = min(0.95 * orbit, 16.0 * natural), Trial(ship)
    for span in sorted(span for span in spans if _SHORTEST_CLOSING <= span <= longest):
        yield close_by(goal, ship, ship.time + span, 2, trial)


def _trains(goal: Goal, ship: Ship) -> Iterator[Closing | None]:
    distance, speed = map(norm, offset(goal, ship))
    unit_pulse = effort(1.0, ship)
    natural = 4.0 * (unit_pulse.turn + speed * unit_pulse.burn) + 2.0 * math.sqrt(distance * unit_pulse.burn)
    spacing, trial = min(circuit(ship) / _PULSES_PER_ORBIT, max(natural, _SHORTEST_CLOSING)), Trial(ship)
    for count in _LONGER_TRAINS:
        yield close_by(goal, ship, ship.time + (count - 1) * spacing, count, trial)


def _effect(mu: float, start: tuple[Vector, Vector], time: float, span: float) -> NDArray[np.float64]:
    """How position/span and velocity at `span` change with a pulse at `time`: 6 × 3."""
    position, velocity = propagate(mu, *start, time)
    nudged = [velocity, *(along(velocity, _NUDGE, axis) for axis in (X, Y, Z))]
    ends = np.array([propagate(mu, position, one, span - time) for one in nudged])
    ends[:, 0] /= span
    return np.asarray((ends[1:] - ends[0]).reshape(3, 6).T / _NUDGE)


def _stays_clear(ship: Ship, pulse: Vector, span: float) -> bool:
    mu, velocity = ship.body.mu, add(ship.velocity, pulse)
    floor = min(ship.body.clear_radius + 500.0, 0.5 * (ship.body.radius + norm(ship.position)))
    floor = max(floor, min(ship.body.clear_radius, norm(ship.position) - 1e3))
    if apsides(mu, ship.position, velocity)[0] > floor:
        return True
    return all(norm(propagate(mu, ship.position, velocity, span * k / 32)[0]) > floor for k in range(1, 33))
