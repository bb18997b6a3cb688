"""Reads a position off a `SEGMENT`: the quintic that has its position, velocity and acceleration at both ends."""

import numpy as np
from numpy.typing import NDArray

from perilune_shared.dynamics.records import Table

Floats = NDArray[np.float64]


def fraction_along(segments: Table, times: Floats) -> Floats:
    """0 at each segment's start and 1 at its end. One that has no length, or no end, stays at 0."""
    start, end = segments["time"].T
    return np.asarray(np.divide(times - start, end - start, out=np.zeros(len(segments)), where=end > start))


def interpolate(segments: Table, times: Floats) -> tuple[Floats, Floats]:
    """A position and a velocity for each segment, at its own time."""
    length = np.diff(segments["time"])
    h, s = np.where((length > 0.0) & (length < np.inf), length, 1.0), fraction_along(segments, times)[:, None]
    (r0, r1), (v0, v1), (a0, a1) = (segments[name].swapaxes(0, 1) for name in ("position", "velocity", "acceleration"))
    # What the parabola out of the start misses at the end, in position, velocity and acceleration, each as a speed.
    dr, dv, da = (r1 - r0) / h - v0 - 0.5 * a0 * h, v1 - v0 - a0 * h, (a1 - a0) * h
    c2, c3, c4, c5 = 0.5 * a0 * h, 10 * dr - 4 * dv + 0.5 * da, 7 * dv - 15 * dr - da, 6 * dr - 3 * dv + 0.5 * da
    position = r0 + h * s * (v0 + s * (c2 + s * (c3 + s * (c4 + s * c5))))
    return position, v0 + s * (2 * c2 + s * (3 * c3 + s * (4 * c4 + s * 5 * c5)))
