"""A course to first order: its knots and its conditions, as linear functions of the controls.

The controls are each burn's ignition and push. Closing the gaps between segments fixes every knot in terms of them.
"""

import math
from typing import NamedTuple

import numpy as np

from perilune_automation.maneuvers.transfer.arcs.course import Course, Engine
from perilune_automation.maneuvers.transfer.arcs.ends import (
    CLOSING_RATE,
    Destination,
    Floats,
    Origin,
    miss,
    state_and_rate,
)
from perilune_automation.maneuvers.transfer.arcs.segments import LOWEST, POSITION, VELOCITY, Segments

_NUDGE = 1e-3


class Linear(NamedTuple):
    """Each row ends with a present value, after its slopes by the controls."""

    moves: Floats
    """Of each knot, once the gaps are closed."""
    scales: Floats
    """The size of each part of each knot."""
    wanted: Floats
    """These should be zero."""
    limits: Floats
    """These should not be negative."""
    delays: Floats
    """Of each ignition, as an angle of the orbit."""


class Lineariser:
    def __init__(self, course: Course, origin: Origin, destination: Destination, engine: Engine, epoch: float) -> None:
        self._segments = Segments(course, origin.ship, engine, epoch)
        self._origin, self._destination, self._epoch = origin, destination, epoch
        self._terms, self._turning, self._bodies = course.terms, engine.turning, origin.ship.world.system.bodies
        roles = [burn.role for burn in course.burns]
        self._departure = self._segments.ignitions[roles.index("departure")] if "departure" in roles else None
        self._floors = np.array(course.terms.floors)[self._segments.bodies[1:]]
        self._midway: int | None = None

    def about(self, controls: Floats, states: Floats) -> Linear | None:
        """None if a segment comes to grief. The first of the `states` is moved onto the ship's path."""
        segments, size, bodies = self._segments, controls.size, self._bodies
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
        scales = segments.scales(states)
        delays = np.eye(size, size + 1)[::4] * (scales[:, 3:4] / scales[:, :1])[segments.ignitions]
        return Linear(
            moves, scales[..., None], wanted, np.vstack([CLOSING_RATE * heights, self._time_limits(times)]), delays
        )

    def end(self, controls: Floats) -> float:
        return self._epoch + float(self._segments.timetable(controls[None]).times[0, -1])

    def _excess_speed(self, times: Floats, states: Floats, moves: Floats) -> Floats:
        """Over that of escape, at the knot nearest to the middle of the arc."""
        if self._midway is None:
            from_middle = np.abs(times - 0.5 * (times[self._departure] + times[-1]))
            self._midway = int(
                np.where(self._segments.bodies == self._terms.parabolic_about, from_middle, np.inf).argmin()
            )
        r, v = states[self._midway, POSITION], states[self._midway, VELOCITY]
        radius, speed = math.hypot(*r), math.hypot(*v)
        escape = math.sqrt(2.0 * self._segments.mu[self._midway] / radius)
        row = np.concatenate([0.5 * escape * r / radius**2, v / speed]) @ moves[self._midway]
        row[-1] += speed - escape
        return np.asarray(row)

    def _time_limits(self, times: Floats) -> Floats:
        terms, segments, one = self._terms, self._segments, np.eye(times.shape[1])[-1]
        gaps = times[segments.ignitions[1:]] - times[segments.cutoffs[:-1]] - self._turning * one
        limits = [*gaps, times[0] - (terms.earliest - self._epoch) * one]
        if self._departure is not None and terms.departed is None:
            limits.append((terms.latest - self._epoch) * one - times[self._departure])
        flight = times[-1] - (
            times[self._departure] if terms.departed is None else (terms.departed - self._epoch) * one
        )
        return np.array([*limits, flight - terms.shortest * one, terms.longest * one - flight])
