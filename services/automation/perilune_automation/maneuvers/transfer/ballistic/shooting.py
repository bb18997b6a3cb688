"""Corrects a plan until it holds in the real dynamics, by multiple shooting.

Every segment starts from a node of its own, so a poor guess leaves small gaps all along the plan, and not one vast
miss at its end. Each iteration closes those gaps to first order, with the controls that cost least. It answers as the
targeter does, but takes its own steps, since it minimises a sum of norms and not of squares.
"""

import math
from typing import Literal, NamedTuple

import numpy as np

from perilune_automation.guidance.burns import Burn, Inertial
from perilune_automation.guidance.points import Coast, Point
from perilune_automation.guidance.ship import Body
from perilune_automation.guidance.targeter import Failure, FailureCause, Floats, Solution
from perilune_automation.maneuvers.transfer.ballistic.plan import (
    CLOSING_RATE,
    BallisticPlan,
    CircularOrbit,
    Destination,
    steering_of,
    turn_time,
)
from perilune_automation.maneuvers.transfer.ballistic.segments import LOWEST, POSITION, VELOCITY, Segments
from perilune_shared.orbits.formulae import circular_speed
from perilune_shared.orbits.vectors import scale, unit, vector

Occasion = Literal["first_guess", "coasting", "burning"]
"""A first guess is also made cheaper. A plan in flight is changed as little as can be, and a lit burn stays lit."""

_MOST_ITERATIONS, _MOST_SETBACKS = 40, 6
_ECONOMISING_STEPS = 8
"""A first guess may take this many full steps towards less Δv."""
_SETTLED, _TRUST, _DIVERGED = 2e-4, 0.3, 30.0
"""These are lengths of a step, as shares of a node's radius and speed."""
_STIFFNESS = 10.0
"""This weighs a miss, in m/s, or a broken limit, in m/s or seconds, against Δv."""
_NEAR_ENOUGH, _TOLERANCE, _HOPELESS = 0.05, 0.5, 5.0
"""In the same units: a violation that is not chased further, one that will do, and one that counts as a setback."""
_TRIM_WEIGHT = 4.0
"""A trim's Δv counts this many times over, to keep a first guess from leaning on its trims."""
_CONTROL_STEP, _TIME_STEP = 1e-3, 1e-2
"""The difference steps of a control, and of the time along a path."""
_REWEIGHTINGS, _MOST_REWEIGHTINGS, _LEAST_BURN = 8, 20, 1e-3


def correct(
    plan: BallisticPlan, origin: Coast, destination: Destination, occasion: Occasion
) -> BallisticPlan | Failure:
    corrector = Corrector(plan, origin, destination)
    found = corrector.solve(occasion)
    return corrector.plan_of(found) if isinstance(found, Solution) else found


class _Linearisation(NamedTuple):
    """Each row holds its derivatives by the controls, and then its present value."""

    moves: Floats
    """How each node moves, once the gaps are closed."""
    scales: Floats
    """The size of each part of each node."""
    equalities: Floats
    inequalities: Floats
    """The first should be zero, and the second should not be negative."""
    delays: Floats
    """How each ignition moves, as an angle of the orbit."""


class Corrector:
    """The controls are each burn's ignition and Δv. Closing the gaps between segments fixes the nodes from them."""

    def __init__(self, plan: BallisticPlan, origin: Coast, destination: Destination) -> None:
        self._plan, self._origin, self._destination, self._epoch = plan, origin, destination, plan.burns[0].ignition
        self._segments, roles = Segments(plan, origin.ship, self._epoch), plan.roles
        self._departure = self._segments.ignitions[roles.index("departure")] if "departure" in roles else None
        self._floors = np.array(plan.constraints.floors)[self._segments.bodies[1:]]
        self._midway: int | None = None

    def solve(self, occasion: Occasion) -> Solution | Failure:
        """The values are the controls and then the nodes, and the residuals are the miss at the destination."""
        plan, is_guess = self._plan, occasion == "first_guess"
        vectors = [scale(burn.delta_v, steering_of(burn).direction) for burn in plan.burns]
        controls = np.column_stack([[burn.ignition - self._epoch for burn in plan.burns], vectors])
        states = np.array([[*node.position, *node.velocity] for node in plan.nodes])
        weights = np.array([_TRIM_WEIGHT if is_guess and role == "trim" else 1.0 for role in plan.roles])
        economising, setbacks, damping, last_length = _ECONOMISING_STEPS * is_guess, 0, 2.0, math.inf
        change, moves, forgiven = np.zeros_like(controls), np.zeros_like(states), np.zeros(1)
        miss, violation = np.zeros(0), math.inf
        cause: FailureCause | None = "iteration_limit"
        for iteration in range(1, _MOST_ITERATIONS + 1):  # noqa: B007
            if (linear := self._linearised(controls, states)) is None:
                if (setbacks := setbacks + 1) > _MOST_SETBACKS or not change.any():
                    cause = "undefined"
                    break
                change, moves = 0.5 * change, 0.5 * moves
                controls, states = controls - change, states - moves
                continue
            total, delta_vs = _total(controls), controls[:, 1:]
            squares = _squares(linear, delta_vs, forgiven, damping, is_lit=occasion == "burning")
            limits = _STIFFNESS * linear.inequalities
            step = _least_delta_v(squares, limits, delta_vs * bool(economising), weights, total)
            change, moves, miss = step[:-1].reshape(-1, 4), linear.moves @ step, linear.equalities @ step
            length = max(np.abs(moves / linear.scales[..., 0]).max(), _TRUST * np.abs(change[:, 1:]).max() / total)
            violation = max(np.abs(miss).max(), -(linear.inequalities @ step).min())
            setbacks += violation > _HOPELESS
            if not length < _DIVERGED or setbacks > _MOST_SETBACKS:
                cause = "infeasible" if length < _DIVERGED else "diverged"
                break
            if length > _TRUST:
                change, moves = _TRUST / length * change, _TRUST / length * moves
            controls, states = controls + change, states + moves
            if length < _SETTLED:
                cause = None if violation < _TOLERANCE else "infeasible"
                break
            if economising and length <= _TRUST:
                economising = 0 if abs(_total(controls) - total) < _SETTLED * total else economising - 1
                damping, last_length = damping * (4.0 if length > 0.8 * last_length else 1.0), length
            forgiven = miss * (not economising and violation < _NEAR_ENOUGH)
        found = Solution(np.append(controls, states), miss, float(violation), iteration)
        return Failure(*found, cause) if cause else found

    def plan_of(self, solution: Solution) -> BallisticPlan:
        plan, size = self._plan, 4 * len(self._plan.burns)
        controls, states = solution.values[:size].reshape(-1, 4), solution.values[size:].reshape(-1, 6)
        burns = tuple(
            Burn(self._epoch + delay, math.hypot(*delta_v), Inertial(unit(vector(delta_v)), steering_of(burn).spin))
            for burn, (delay, *delta_v) in zip(plan.burns, controls.tolist(), strict=True)
        )
        nodes = tuple(
            node._replace(position=vector(row), velocity=vector(row[3:]))
            for node, row in zip(plan.nodes, states.tolist(), strict=True)
        )
        end = self._epoch + float(self._segments.timetable(controls[None]).times[0, -1])
        return plan._replace(burns=burns, nodes=nodes, end=end).constrained(parabolic_about=None)

    def _linearised(self, controls: Floats, states: Floats) -> _Linearisation | None:
        """None if a segment cannot be flown. The first of the `states` is moved onto the ship's path."""
        segments, size, bodies = self._segments, controls.size, self._origin.ship.world.system.bodies
        table = segments.timetable(controls + _CONTROL_STEP * np.eye(size + 1, size).reshape(size + 1, -1, 4))
        times = np.vstack([(table.times[:-1] - table.times[-1]) / _CONTROL_STEP, table.times[-1]]).T
        delta_vs = (table.delta_vs[:-1] - table.delta_vs[-1]).transpose(1, 2, 0) / _CONTROL_STEP
        first, last = (self._epoch + float(times[node, -1]) for node in (0, -1))
        states[0], rate = _state_and_rate(self._origin, bodies[segments.bodies[0]], first)
        if (flown := segments.fly(states, table.times[-1], table.delta_vs[-1], table.masses[-1])) is None:
            return None
        ends, jacobian = flown
        inputs = np.concatenate([times[:-1, None, :-1], times[1:, None, :-1], delta_vs], axis=1)
        ends[:, :6] -= states[1:]
        outputs = np.concatenate([jacobian[..., 6:] @ inputs, ends[..., None]], axis=2)
        moves = np.zeros((len(states), 6, size + 1))
        moves[0, :, 0] = rate
        for segment, output in enumerate(outputs):
            output += jacobian[segment, :, :6] @ moves[segment]
            moves[segment + 1] = output[:6]

        errors, by_state, by_time = _miss(self._destination, bodies[segments.bodies[-1]], last, states[-1])
        wanted = by_state @ moves[-1] + np.column_stack([np.outer(by_time, times[-1, :-1]), errors])
        if self._plan.constraints.parabolic_about is not None:
            wanted = np.vstack([wanted, self._excess_speed(times[:, -1], states, moves)])
        heights = outputs[:, LOWEST]
        heights[:, -1] -= self._floors
        scales = segments.scales(states)
        delays = np.eye(size, size + 1)[::4] * (scales[:, 3:4] / scales[:, :1])[segments.ignitions]
        limits = np.vstack([CLOSING_RATE * heights, self._time_limits(times)])
        return _Linearisation(moves, scales[..., None], wanted, limits, delays)

    def _excess_speed(self, times: Floats, states: Floats, moves: Floats) -> Floats:
        """The speed over that of escape, at the node nearest to the middle of the arc."""
        if self._midway is None:
            from_middle = np.abs(times - 0.5 * (times[self._departure] + times[-1]))
            from_middle[self._segments.bodies != self._plan.constraints.parabolic_about] = np.inf
            self._midway = int(from_middle.argmin())
        r, v = states[self._midway, POSITION], states[self._midway, VELOCITY]
        radius, speed = math.hypot(*r), math.hypot(*v)
        escape = math.sqrt(2.0 * self._segments.mu[self._midway] / radius)
        row = np.concatenate([0.5 * escape * r / radius**2, v / speed]) @ moves[self._midway]
        row[-1] += speed - escape
        return np.asarray(row)

    def _time_limits(self, times: Floats) -> Floats:
        constraints, segments, one = self._plan.constraints, self._segments, np.eye(times.shape[1])[-1]
        gaps = times[segments.ignitions[1:]] - times[segments.cutoffs[:-1]] - turn_time(self._origin.ship) * one
        limits = [*gaps, times[0] - (constraints.earliest - self._epoch) * one]
        if self._departure is not None and constraints.departed is None:
            limits.append((constraints.latest - self._epoch) * one - times[self._departure])
        left = times[self._departure] if constraints.departed is None else (constraints.departed - self._epoch) * one
        flight = times[-1] - left
        return np.array([*limits, flight - constraints.shortest * one, constraints.longest * one - flight])


def _state_and_rate(source: Point, centre: Body, time: float) -> tuple[Floats, Floats]:
    now, soon = (np.ravel(source.state(centre, moment)) for moment in (time, time + _TIME_STEP))
    return now, (soon - now) / ((time + _TIME_STEP) - time)


def _miss(destination: Destination, centre: Body, time: float, state: Floats) -> tuple[Floats, Floats, Floats]:
    """By how many m/s a state misses, and how that changes with the state and with the time."""
    if not isinstance(destination, CircularOrbit):
        wanted, rate = _state_and_rate(destination, centre, time)
        weights = np.repeat([CLOSING_RATE, 1.0], 3)
        return weights * (state - wanted), np.diag(weights), -weights * rate
    r, v = state[:3], state[3:]
    radius, speed = math.hypot(*r), math.hypot(*v)
    up, climb, wanted_speed = r / radius, float(r @ v) / radius, circular_speed(centre.mu, destination.radius)
    errors = [CLOSING_RATE * (radius - destination.radius), climb, speed - wanted_speed]
    jacobian = [[*CLOSING_RATE * up, 0, 0, 0], [*(v - climb * up) / radius, *up], [0, 0, 0, *v / speed]]
    return np.array(errors), np.array(jacobian), np.zeros(3)


def _total(controls: Floats) -> float:
    """The sum of the burns. It is never quite zero, since it serves as a scale."""
    return float(np.linalg.norm(controls[:, 1:], axis=1).sum()) + 1.0


def _squares(linear: _Linearisation, delta_vs: Floats, forgiven: Floats, damping: float, is_lit: bool) -> Floats:
    """What a step should keep small, besides its burns: the miss, and what the first order leaves out.

    A node that moves by an angle θ leaves an error of about θ² times its speed, and a burn, of θ² times its size.
    """
    sizes, miss = np.linalg.norm(delta_vs, axis=1, keepdims=True), linear.equalities.copy()
    miss[:, -1] -= forgiven
    speeds = np.maximum(linear.scales[:, 3:4], sizes.sum())
    nodes = np.sqrt(damping * speeds / len(linear.moves)) * linear.moves / linear.scales
    burns = np.sqrt(damping * (2.0 * sizes + 0.05 * (sizes.sum() + 1.0))) * linear.delays
    pinned = _STIFFNESS**3 * np.eye(int(is_lit), miss.shape[1])
    return np.vstack([_STIFFNESS * miss, nodes.reshape(-1, miss.shape[1]), burns, pinned])


def _least_delta_v(squares: Floats, limits: Floats, delta_vs: Floats, weights: Floats, typical: float) -> Floats:
    """The change of controls that minimises Σ weight·|Δv + change| + ½|squares|² + ½|min(limits, 0)|², and a 1.

    It uses iteratively reweighted least squares, in variables that make `squares` the identity: a metre per second at
    one end of a plan may be worth a million kilometres at the other. `typical` is about the size of the burns.
    """
    size = squares.shape[1] - 1
    is_delta_v = np.arange(size) % 4 > 0
    weakest = 1e-2 / typical
    rows = np.vstack([squares, np.sqrt(weakest) * np.eye(size, size + 1)[is_delta_v]])
    triangle = np.asarray(np.linalg.qr(rows, mode="r"))
    back = np.linalg.inv(triangle[:size, :size])
    start = -back @ triangle[:size, size]
    burns, jacobian = back[is_delta_v], limits[:, :-1] @ back
    offsets, margins = delta_vs.ravel() + start[is_delta_v], limits[:, -1] + limits[:, :-1] @ start
    sizes, active = np.linalg.norm(delta_vs, axis=1) + 0.01 * typical, np.zeros(len(limits), bool)
    for turn in range(_MOST_REWEIGHTINGS):
        weighted = burns.T * np.repeat(weights / sizes, 3)
        curvature = np.eye(size) + weighted @ burns + jacobian[active].T @ jacobian[active]
        change = -np.linalg.solve(curvature, weighted @ offsets + jacobian[active].T @ margins[active])
        sizes = np.linalg.norm((offsets + burns @ change).reshape(-1, 3), axis=1) + _LEAST_BURN
        broken = margins + jacobian @ change < 0.0
        if turn >= _REWEIGHTINGS - 1 and not (broken & ~active).any():
            break
        active = broken if turn < _REWEIGHTINGS - 2 else active | broken
    return np.append(start + back @ change, 1.0)
