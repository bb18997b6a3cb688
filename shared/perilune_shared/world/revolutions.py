"""The orbit tracker, applied to a moon or a planet."""

import math
from collections.abc import Callable
from typing import NamedTuple

from perilune_shared.orbits.elements import orbital_period
from perilune_shared.orbits.tracker import Tracker, track
from perilune_shared.orbits.vectors import ZERO, Vector, norm
from perilune_shared.world.bodies import Body

_LEG = 0.25
"""A body is followed in legs over which a circular orbit at its distance would turn through this angle."""


class Revolutions(NamedTuple):
    revolutions: float
    period: float | None
    """Of the last full one."""


def revolutions_of(
    body: Body, state: Callable[[Body, Body, float], tuple[Vector, Vector]], start: float, end: float
) -> Revolutions:
    """About its parent, between two times. `state` gives one body about another."""
    if body.parent is None:
        return Revolutions(0.0, None)
    mu, skipped = body.mu + body.parent.mu, 0.0
    if body.state_at_epoch != (ZERO, ZERO) and end - start > (period := orbital_period(mu, *body.state_at_epoch)):
        laps, rest = divmod(end - start, period)  # a conic repeats itself, so only its last lap needs following
        skipped, start, end = laps - 1.0, start % period, start % period + period + rest
    tracker, time, (position, velocity) = Tracker(0.0, start), start, state(body, body.parent, start)
    while time < end:
        before = time, position, velocity
        time = min(time + max(_LEG * math.sqrt(norm(position) ** 3 / mu), math.ulp(time)), end)
        position, velocity = state(body, body.parent, time)
        tracker = track(tracker, *before, time, position, velocity)
    return Revolutions(skipped + tracker.swept / math.tau, None if math.isnan(tracker.period) else tracker.period)
