"""Corrects a course until it holds in the real dynamics, by multiple shooting.

Every segment starts from a knot of its own, so a poor guess leaves small gaps all along the course, and not one vast
miss at its end. Each round writes the knots that close those gaps as linear functions of the controls, which are the
burns' times and pushes, and then picks the controls.
"""

import math
from typing import NamedTuple

import numpy as np

from perilune_automation.maneuvers.rendezvous.arcs.course import Burn, Course, Engine, Knot
from perilune_automation.maneuvers.rendezvous.arcs.ends import (
    CLOSING_RATE,
    Destination,
    Floats,
    Origin,
    miss,
    state_and_rate,
)
from perilune_automation.maneuvers.rendezvous.arcs.segments import LOWEST, POSITION, VELOCITY, Segments
from perilune_automation.maneuvers.rendezvous.arcs.step import least_burns
from perilune_shared.orbits.vectors import vector

_MOST_ROUNDS, _MOST_RETREATS = 40, 5
_THRIFTY_ROUNDS = 8
"""A draft gets this many full steps towards less Δv. After them, each step changes the burns as little as it can."""
_SETTLED, _LONGEST_STEP, _ASTRAY = 2e-4, 0.3, 30.0
"""As shares of a knot's radius and speed."""
_STIFFNESS = 10.0
"""Weighs a miss, in m/s, or a broken limit, in m/s or seconds, against Δv."""
_TOLERANCE = 0.5
_TRIM_PRICE = 4.0
"""Keeps a draft from leaning on its trims."""
_NUDGE = 1e-3


class _Model(NamedTuple):
    """A course to first order. Each row ends with a present value, after its slopes by the controls."""

    moves: Floats
    """Of each knot, once the gaps are closed."""
    wanted: Floats
    """These should be zero."""
    limits: Floats
    """These should not be negative."""
    delays: Floats
    """Of each ignition, as an angle of the orbit."""


def correct(
    course: Course, origin: Origin, destination: Destination, engine: Engine, thrifty: bool, is_lit: bool = False
) -> Course | None:
    """None if it doesn't converge. Unless it is `thrifty`, it changes the burns as little as it can.

    A first burn that `is_lit` keeps its time of ignition.
    """
    epoch = course.burns[0].ignition
    shooter = _Shooter(course, origin, destination, engine, epoch)
    controls = np.array([[burn.ignition - epoch, *burn.push] for burn in course.burns])
    states = np.array([[*knot.position, *knot.velocity] for knot in course.knots])
    prices = np.array([_TRIM_PRICE if thrifty and burn.role == "trim" else 1.0 for burn in course.burns])
    thrift, retreats, faults, caution, last_length = _THRIFTY_ROUNDS * thrifty, 0, 0, 2.0, math.inf
    change, moves = np.zeros_like(controls), np.zeros_like(states)
    for _ in range(_MOST_ROUNDS):
        model = shooter.linearise(controls, states)
        if model is None:
            if (retreats := retreats + 1) > _MOST_RETREATS or not change.any():
                return None
            change, moves = 0.5 * change, 0.5 * moves
            controls, states = controls - change, states - moves
            continue
        sizes = np.linalg.norm(controls[:, 1:], axis=1)
        total = float(sizes.sum()) + 1.0
        scales = shooter.segments.scales(states)[..., None]
        relative = model.moves / scales
        damping = (np.sqrt(caution * scales[:, 3:4] / len(states)) * relative).reshape(-1, controls.size + 1)
        squares = np.vstack(
            [
                _STIFFNESS * model.wanted,
                damping,
                np.sqrt(caution * (2.0 * sizes + 0.05 * total))[:, None] * model.delays,
            ]
        )
        if is_lit:
            squares = np.vstack([squares, _STIFFNESS**3 * np.eye(1, controls.size + 1)])
        pushes = controls[:, 1:] * bool(thrift)
        step = np.append(least_burns(squares, _STIFFNESS * model.limits, pushes, prices, total), 1.0)
        length = max(float(np.abs(relative @ step).max()), 0.3 * np.abs(step[:-1].reshape(-1, 4)[:, 1:]).max() / total)
        fault = max(np.abs(model.wanted @ step).max(), -(model.limits @ step).min())
        faults += fault > 10.0 * _TOLERANCE
        if not length < _ASTRAY or faults > _MOST_RETREATS:
            return None
        share = min(1.0, _LONGEST_STEP / max(length, _SETTLED))
        change, moves = share * step[:-1].reshape(-1, 4), share * model.moves @ step
        controls, states = controls + change, states + moves
        if length < _SETTLED:
            return _rewritten(course, controls, states, epoch) if fault < _TOLERANCE else None
        if thrift and share == 1.0:
            is_level = abs(np.linalg.norm(controls[:, 1:], axis=1).sum() + 1.0 - total) < 2e-4 * total
            thrift = 0 if is_level else thrift - 1
            caution, last_length = caution * (4.0 if length > 0.8 * last_length else 1.0), length
    return None


class _Shooter:
    def __init__(self, course: Course, origin: Origin, destination: Destination, engine: Engine, epoch: float) -> None:
        self.segments = Segments(course, origin.ship, engine, epoch)
        self._origin, self._destination, self._epoch = origin, destination, epoch
        self._terms, self._turning, self._bodies = course.terms, engine.turning, origin.ship.world.system.bodies
        roles = [burn.role for burn in course.burns]
        self._departure = self.segments.ignitions[roles.index("departure")] if "departure" in roles else None
        self._floors = np.array(course.terms.floors)[self.segments.bodies[1:]]
        self._midway: int | None = None

    def linearise(self, controls: Floats, states: Floats) -> _Model | None:
        """Also puts the first knot on the ship's path."""
        segments, size, bodies = self.segments, controls.size, self._bodies
        table = segments.timetable(controls + _NUDGE * np.eye(size + 1, size).reshape(size + 1, -1, 4))
        times = np.vstack([(table.times[:-1] - table.times[-1]) / _NUDGE, table.times[-1]]).T
        pushes = (table.pushes[:-1] - table.pushes[-1]).transpose(1, 2, 0) / _NUDGE
        first, last = (self._epoch + float(times[knot, -1]) for knot in (0, -1))
        states[0], rate = state_and_rate(self._origin, bodies[segments.bodies[0]], first)
        if (flown := segments.fly(states, table.times[-1], table.pushes[-1], table.masses[-1])) is None:
            return None
        ends, slopes = flown
        inputs = np.concatenate([times[:-1, None, :-1], times[1:, None, :-1], pushes], axis=1)
        ends[:, :6] -= states[1:]
        outputs = np.concatenate([slopes[..., 6:] @ inputs, ends[..., None]], axis=2)
        moves = np.zeros((len(states), 6, size + 1))
        moves[0, :, 0] = rate
        for segment, output in enumerate(outputs):
            output += slopes[segment, :, :6] @ moves[segment]
            moves[segment + 1] = output[:6]

        errors, by_state, by_time = miss(self._destination, bodies[segments.bodies[-1]], last, states[-1])
        wanted = by_state @ moves[-1] + np.column_stack([np.outer(by_time, times[-1, :-1]), errors])
        if self._terms.parabolic_about is not None:
            wanted = np.vstack([wanted, self._excess_speed(times[:, -1], states, moves)])
        heights = outputs[:, LOWEST]
        heights[:, -1] -= self._floors
        scales = segments.scales(states)[segments.ignitions]
        delays = np.eye(size, size + 1)[::4] * scales[:, 3:4] / scales[:, :1]
        return _Model(moves, wanted, np.vstack([CLOSING_RATE * heights, self._time_limits(times)]), delays)

    def _excess_speed(self, times: Floats, states: Floats, moves: Floats) -> Floats:
        """Over that of escape, at the knot nearest to the middle of the arc."""
        if self._midway is None:
            from_middle = np.abs(times - 0.5 * (times[self._departure] + times[-1]))
            self._midway = int(
                np.where(self.segments.bodies == self._terms.parabolic_about, from_middle, np.inf).argmin()
            )
        r, v = states[self._midway, POSITION], states[self._midway, VELOCITY]
        radius, speed = math.hypot(*r), math.hypot(*v)
        escape = math.sqrt(2.0 * self.segments.mu[self._midway] / radius)
        row = np.concatenate([0.5 * escape * r / radius**2, v / speed]) @ moves[self._midway]
        row[-1] += speed - escape
        return np.asarray(row)

    def _time_limits(self, times: Floats) -> Floats:
        terms, segments, one = self._terms, self.segments, np.eye(times.shape[1])[-1]
        gaps = times[segments.ignitions[1:]] - times[segments.cutoffs[:-1]] - self._turning * one
        limits = [*gaps, times[0] - (terms.earliest - self._epoch) * one]
        if self._departure is not None and terms.departed is None:
            limits.append((terms.latest - self._epoch) * one - times[self._departure])
        flight = times[-1] - (
            times[self._departure] if terms.departed is None else (terms.departed - self._epoch) * one
        )
        return np.array([*limits, flight - terms.shortest * one, terms.longest * one - flight])


def _rewritten(course: Course, controls: Floats, states: Floats, epoch: float) -> Course:
    burns = (
        Burn(burn.role, epoch + row[0], vector(row[1:]), burn.spin)
        for burn, row in zip(course.burns, controls.tolist(), strict=True)
    )
    knots = (
        Knot(knot.place, knot.body, vector(row), vector(row[3:]))
        for knot, row in zip(course.knots, states.tolist(), strict=True)
    )
    return Course(tuple(burns), tuple(knots), course.terms._replace(parabolic_about=None))
