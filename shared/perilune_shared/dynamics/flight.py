"""The integrator's front door: takes ships to a time, or to whatever stops them first, and reports on them.

A ship is left with the step that spans that time planned but not taken. So the times that it is taken to, and the
company that it keeps on the way, change no bit of its flight.
"""

import heapq
import math
import threading

import numpy as np
from numpy.typing import ArrayLike

from perilune_shared.dynamics.block import board, fly_block
from perilune_shared.dynamics.control import step_end
from perilune_shared.dynamics.events import cut_at_first_event
from perilune_shared.dynamics.lanes import LANES, Workspace, kind_of, new_workspace, open_block
from perilune_shared.dynamics.probe import Point, is_parked, parked_point, point_of, probe, store_point
from perilune_shared.dynamics.records import SEGMENT, SNAPSHOT, Cause, Model, Plan, Record, Table
from perilune_shared.dynamics.transitions import accept_step, thrust_axis, tracked_to
from perilune_shared.jit import inlined, jitable, kernel
from perilune_shared.orbits.vectors import store

Step = tuple[float, float, int, int]
"""A step that a ship wants to take: its start and end, the kind of block that can take it, and the ship's slot."""

_CROWD = 1024
"""Ships are flown this many at a time: enough to fill blocks, and few enough to stay in the processor's cache."""


@jitable
def _catch_up(model: Model, ship: Record, until: float) -> bool:
    """Take what is planned up to `until`, and say whether the ship then needs a step worked out."""
    if ship.planned and ship.next.time <= until:
        accept_step(model, ship)
    if ship.cause or ship.planned:
        return False
    if ship.command.wake_time <= ship.now.time:
        ship.cause = Cause.TIME.value
        return False
    if not is_parked(ship):
        return True
    if ship.command.wake_time <= until:
        store_point(ship.now, parked_point(ship, model.bodies[ship.body], ship.command.wake_time))
        ship.cause = Cause.TIME.value
    return False


@jitable
def _wanted_step(model: Model, ship: Record, slot: int) -> Step:
    return ship.now.time, step_end(ship, model.bodies[ship.body].mu), kind_of(model, ship), slot


@jitable
def _note_segment(segment: Record, ship: Record, slot: int, start: Point, end: Point) -> None:
    segment.slot, segment.status, segment.body, segment.throttle = slot, ship.status, ship.body, ship.command.throttle
    for side in range(2):
        point = end if side else start
        segment.time[side], segment.fuel[side] = point.time, point.fuel
        store(segment.position[side], point.position)
        store(segment.velocity[side], point.velocity)
        store(segment.acceleration[side], point.acceleration)


@jitable
def _note_snapshot(snapshot: Record, ship: Record, body: Record, slot: int, point: Point) -> None:
    snapshot.slot, snapshot.status, snapshot.body, snapshot.cause = slot, ship.status, ship.body, ship.cause
    store_point(snapshot, point)
    axis, rate = thrust_axis(ship, body, point)
    store(snapshot.pointing, axis)
    store(snapshot.turning, rate)
    snapshot.throttle = ship.command.throttle
    snapshot.contact_speed[0], snapshot.contact_speed[1] = ship.contact_speed[0], ship.contact_speed[1]
    tracker = tracked_to(ship, point)
    snapshot.revolutions, snapshot.period = tracker.swept / math.tau, tracker.period


@inlined
def _point_at(model: Model, ships: Table, slot: int, work: Workspace, time: float) -> Point:
    ship = ships[slot]
    if ship.cause:
        return point_of(ship.now)
    if is_parked(ship):
        return parked_point(ship, model.bodies[ship.body], time)
    return probe(model, ships, slot, work, time, False)


@inlined
def _look_closely(model: Model, ships: Table, slot: int, work: Workspace, trail: Table) -> None:
    """Search a planned step for events if it may hold one, and note it at the head of the trail if there is one."""
    ship = ships[slot]
    first = probe(model, ships, slot, work, ship.now.time, True)
    last = probe(model, ships, slot, work, ship.next.time, True)
    if ship.planned == Plan.UNSEARCHED:
        cut_at_first_event(model, ships, slot, work, first, last)
    ship.planned = Plan.READY.value
    if len(trail):
        last = probe(model, ships, slot, work, ship.next.time, True) if ship.next_cause else last
        _note_segment(trail[0], ship, slot, first, last)


@kernel
def _fly(
    bodies: Table, series: Table, coefficients: Table, blocks: Table, arcs: Table,
    ships: Table, slots: Table, times: Table, snapshots: Table, trail: Table,
) -> int:  # fmt: skip
    """Fly the ships to each time in turn. Their wanted steps wait in a heap, which brings like ones together.

    Returns how many segments it wrote to the trail. If that is nearly full, it has stopped early.
    """
    model, work, block, written = Model(bodies, series, coefficients), Workspace(blocks, arcs), blocks[0], 0
    queue = [(0.0, 0.0, 0, 0) for _ in range(0)]  # how numba is told the type of an empty list
    boarded = np.empty(LANES, np.int64)
    for moment in range(len(times)):
        until, seen = times[moment], 0
        while queue or seen < len(slots):
            if not queue:
                while seen < len(slots) and len(queue) < _CROWD:
                    ship = ships[slots[seen]]
                    if not (ship.planned and ship.next.time > until) and _catch_up(model, ship, until):
                        heapq.heappush(queue, _wanted_step(model, ship, slots[seen]))
                    seen += 1
                continue
            if len(trail) and written + LANES > len(trail):
                return written
            start, end, kind, _ = queue[0]
            open_block(block, kind)
            while queue and block.count < LANES and queue[0][0] == start and queue[0][1] == end and queue[0][2] == kind:
                boarded[block.count] = heapq.heappop(queue)[3]
                board(model, ships, block, boarded[block.count], end - start)
            count = block.count
            fly_block(model, ships, work, start, end, end if len(trail) else until)
            for slot in boarded[:count]:
                ship = ships[slot]
                if ship.planned == Plan.UNSEARCHED or (ship.planned and len(trail)):
                    _look_closely(model, ships, slot, work, trail[written:])
                    written += len(trail) > 0
                if _catch_up(model, ship, until):
                    heapq.heappush(queue, _wanted_step(model, ship, slot))
        for k in range(snapshots.shape[1]):
            point, ship = _point_at(model, ships, slots[k], work, until), ships[slots[k]]
            _note_snapshot(snapshots[moment, k], ship, bodies[ship.body], slots[k], point)
    return written


class Integrator:
    """Flies tables of `SHIP` records through one model. Threads may share it."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self._threads = threading.local()

    def advance(self, ships: Table, slots: Table, until: float) -> None:
        """Take these ships to `until`. One that stops sooner is left there, with its `cause` set."""
        self._fly(ships, slots, np.array([until], float), _NO_SNAPSHOTS, _NO_TRAIL)

    def trace(self, ships: Table, slots: Table, until: float) -> Table:
        """As `advance`, returning the `SEGMENT` of every step that it worked out. A parked ship takes none."""
        pieces: list[Table] = []
        while True:
            trail = np.empty(4 * LANES << len(pieces), SEGMENT)
            written = self._fly(ships, slots, np.array([until], float), _NO_SNAPSHOTS, trail)
            pieces.append(trail[:written])
            if written + LANES <= len(trail):
                return np.concatenate(pieces)

    def survey(self, ships: Table, slots: Table, times: ArrayLike) -> Table:
        """Advance through rising times, with a `SNAPSHOT` for each time and ship. A stopped ship's is of its stop."""
        moments = np.array(times, np.float64)
        snapshots = np.empty((len(moments), len(slots)), SNAPSHOT)
        self._fly(ships, slots, moments, snapshots, _NO_TRAIL)
        return snapshots

    def _fly(self, ships: Table, slots: Table, times: Table, snapshots: Table, trail: Table) -> int:
        if not hasattr(self._threads, "work"):
            self._threads.work = new_workspace()
        blocks, arcs = self._threads.work
        return _fly(*self.model, blocks, arcs, ships, np.ascontiguousarray(slots, np.int64), times, snapshots, trail)


_NO_SNAPSHOTS = np.empty((0, 0), SNAPSHOT)
_NO_TRAIL = np.empty(0, SEGMENT)
