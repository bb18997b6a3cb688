"""Counts revolutions and times them, by the angle swept in the orbit's own plane.

Each leg adds the angle between its two ends, so no plane is special, and a plane that precesses is followed.
"""

import math
from typing import NamedTuple

import numpy as np

from perilune_shared.jit import inlined, jitable
from perilune_shared.orbits.vectors import Vector, add, cross, dot, norm, scale, sub


class Tracker(NamedTuple):
    swept: float = 0.0
    lap_time: float = 0.0
    """When the current revolution began."""
    period: float = math.nan
    """The last full revolution, as flown."""


@inlined
def leg_angle(start: Vector, start_radius: float, end: Vector, end_radius: float) -> float:
    """The angle between two positions: good to 1e-9 up to a radian, and to 5% beyond.

    It is a series in the tangent of a quarter of the angle, since atan2 has no vector form.
    """
    a, b = scale(end_radius, start), scale(start_radius, end)
    t = norm(sub(a, b)) / (2.0 * start_radius * end_radius + norm(add(a, b)))
    s = t * t
    return 4.0 * t * (1.0 - s * (1 / 3 - s * (1 / 5 - s * (1 / 7 - s * (1 / 9 - s * (1 / 11 - s * (1 / 13)))))))


@inlined
def _laps(swept: float) -> float:
    return float(np.floor(swept * (1.0 / math.tau)))


@inlined
def completes_lap(swept: float, angle: float) -> bool:
    return _laps(swept + angle) > _laps(swept)


@jitable
def _pace(position: Vector, velocity: Vector) -> tuple[float, float]:
    """The first two derivatives of time with respect to the angle swept."""
    momentum = norm(cross(position, velocity))
    pace = dot(position, position) / momentum
    return pace, 2.0 * pace * dot(position, velocity) / momentum


@jitable
def track(tracker: Tracker, t0: float, r0: Vector, v0: Vector, t1: float, r1: Vector, v1: Vector) -> Tracker:
    """The tracker after a leg of at most half a radian."""
    angle = leg_angle(r0, norm(r0), r1, norm(r1))
    swept = tracker.swept + angle
    if not completes_lap(tracker.swept, angle):
        return Tracker(swept, tracker.lap_time, tracker.period)
    # Time as a quintic in the angle, matched to both ends, says when the lap closed.
    x = 1.0 - (swept - _laps(swept) * math.tau) / angle
    y = 1.0 - x
    (pace0, bend0), (pace1, bend1) = _pace(r0, v0), _pace(r1, v1)
    elapsed = y**3 * x * angle * ((1.0 + 3.0 * x) * pace0 + 0.5 * x * angle * bend0)
    elapsed += x**3 * y * angle * (0.5 * y * angle * bend1 - (1.0 + 3.0 * y) * pace1)
    elapsed += x**3 * (1.0 + 3.0 * y + 6.0 * y * y) * (t1 - t0)
    closed = t0 + max(0.0, min(elapsed, t1 - t0))
    return Tracker(swept, closed, closed - tracker.lap_time)
