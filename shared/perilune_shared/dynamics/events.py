"""Finds the first watch that a planned step meets, and cuts the step short exactly there."""

import math

from perilune_shared.dynamics.conditions import ENTERING, is_a_limit, is_either_way, is_watched, margin, nudged
from perilune_shared.dynamics.lanes import Workspace
from perilune_shared.dynamics.probe import Point, probe, store_point
from perilune_shared.dynamics.records import Cause, Model, Record, Table
from perilune_shared.jit import inlined, jitable
from perilune_shared.orbits.vectors import Vector, dot, norm

_TIME_TOLERANCE = 1e-9
_MOST_ITERATIONS = 60


@inlined
def radius_bounds(
    r0: Vector, radius0: float, v0: Vector, r1: Vector, radius1: float, v1: Vector, step: float
) -> tuple[float, float]:
    """Radii that a step stays between, allowing for an apsis inside it."""
    overshoot = step * min(abs(dot(r0, v0)), abs(dot(r1, v1))) / min(radius0, radius1)
    return min(radius0, radius1) - overshoot, max(radius0, radius1) + overshoot


@jitable
def _reading(model: Model, ship: Record, watch: int, point: Point, lapse: float) -> float:
    """The watch's margin or, given a lapse to difference it over, the margin's slope."""
    value = margin(model, ship, watch, nudged(point, lapse))
    return (value - margin(model, ship, watch, nudged(point, -lapse))) / (2.0 * lapse) if lapse else value


@jitable
def _root(
    model: Model, ships: Table, slot: int, work: Workspace, watch: int, lapse: float, early: Point, late: Point
) -> Point:
    """The first point past the zero of a reading that changes sign between two points (Anderson and Björck, 1973)."""
    ship = ships[slot]
    before, after = _reading(model, ship, watch, early, lapse), _reading(model, ship, watch, late, lapse)
    tolerance = max(lapse, _TIME_TOLERANCE, 4e-16 * late.time)
    for _ in range(_MOST_ITERATIONS):
        width = late.time - early.time
        if width <= 2.0 * tolerance or after == 0.0:
            break
        time = early.time + min(max(width * before / (before - after), tolerance), width - tolerance)
        point = probe(model, ships, slot, work, time, lapse != 0.0 or watch == Cause.LIFTOFF)
        value = _reading(model, ship, watch, point, lapse)
        if value * before > 0.0:
            gain = 1.0 - value / before
            early, before, after = point, value, after * (gain if gain > 0.0 else 0.5)
        else:
            gain = 1.0 - value / after
            late, after, before = point, value, before * (gain if gain > 0.0 else 0.5)
    return late


@inlined
def _crossing(
    model: Model, ships: Table, slot: int, work: Workspace, watch: int, start: Point, end: Point
) -> tuple[bool, Point]:
    """Whether the watch is met between two points, and where it first is."""
    ship, step = ships[slot], end.time - start.time
    first = _reading(model, ship, watch, start, 0.0)
    if step <= 0.0:
        return False, end
    if first <= 0.0 and is_a_limit(watch):
        return True, start
    lapse, side = max(1e-4 * step, 1e-6), 1.0
    if is_either_way(watch):  # a ship that starts right on it is on the side that it is leaving for
        side = math.copysign(1.0, first if first else _reading(model, ship, watch, start, lapse))
    first, last = side * first, side * _reading(model, ship, watch, end, 0.0)
    if (first > 0.0) == (last > 0.0):
        # It may have crossed and come back. Then it turned round, and the tangents at both ends reach zero.
        outward = side * _reading(model, ship, watch, start, lapse)
        homeward = side * _reading(model, ship, watch, end, lapse)
        towards = -1.0 if first > 0.0 else 1.0
        if towards * outward * step <= abs(first) or -towards * homeward * step <= abs(last):
            return False, end
        turn = _root(model, ships, slot, work, watch, lapse, start, end)
        middle = side * _reading(model, ship, watch, turn, 0.0)
        if first > 0.0:
            end, last = turn, middle
        else:
            start, first = turn, middle
    if first > 0.0 >= last:
        return True, _root(model, ships, slot, work, watch, 0.0, start, end)
    return False, end


@inlined
def cut_at_first_event(model: Model, ships: Table, slot: int, work: Workspace, start: Point, end: Point) -> None:
    ship, r0, r1 = ships[slot], start.position, end.position
    lowest, highest = radius_bounds(r0, norm(r0), start.velocity, r1, norm(r1), end.velocity, end.time - start.time)
    first, earliest = 0, end
    for watch in range(ENTERING + len(model.bodies) - 1, 0, -1):  # downwards, so that a tie goes to the gravest cause
        if is_watched(model, ship, watch, lowest, highest):
            met, point = _crossing(model, ships, slot, work, watch, start, end)
            if met and point.time <= earliest.time:
                first, earliest = watch, point
    if first:
        store_point(ship.next, earliest)
        ship.next_cause = min(first, Cause.SOI.value)
        ship.next_body = first - ENTERING if first >= ENTERING else model.bodies[ship.body].parent
