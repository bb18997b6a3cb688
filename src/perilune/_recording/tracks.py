"""Ships' paths, read from the segments of a recording."""

import math
from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from perilune._recording.cast import GONE, Cast
from perilune._recording.reel import Reel
from perilune._recording.sky import Sky, spun
from perilune_shared.dynamics.records import SEGMENT, SNAPSHOT, Table
from perilune_shared.wire.segments import Floats, fraction_along, interpolate
from perilune_shared.world.errors import InputError, unknown
from perilune_shared.world.groups import Kind

_SLIGHTEST_JUMP = 0.05
"""In m/s: more than a segment's error. A smaller impulse shows in the fuel."""


def settled(segments: Table) -> Table:
    """By ship and then by time, without those that a later one replaced."""
    segments = segments[np.argsort(segments["slot"], kind="stable")]
    _, ranks = np.unique(segments["time"][:, 0], return_inverse=True)
    keys = segments["slot"] * len(segments) + ranks
    least_to_come = np.minimum.accumulate(keys[::-1])[::-1]
    return segments[np.append(keys[:-1] < least_to_come[1:], True)[: len(keys)]]  # type: ignore[no-any-return]


def states_along(sky: Sky, segments: Table, times: Floats) -> Table:
    """A `SNAPSHOT` from each segment at its own time, in the columns that segments have."""
    states = np.zeros(len(segments), SNAPSHOT)
    for column in ("slot", "status", "body", "throttle"):
        states[column] = segments[column]
    first, last = segments["fuel"].T
    states["time"], states["fuel"] = times, first + (last - first) * fraction_along(segments, times)
    states["position"], states["velocity"] = interpolate(segments, times)
    parked = segments["time"][:, 1] == math.inf
    for index in np.unique(segments["body"][parked]).tolist():
        body, rows = sky.bodies[index], parked & (segments["body"] == index)
        places = spun(body, segments["position"][rows, 0], times[rows] - segments["time"][rows, 0])
        states["position"][rows], states["velocity"][rows] = places, body.spin * np.cross(body.pole, places)
    return states


class Arc(NamedTuple):
    """A stretch of smooth motion: about one body, with no impulse, and with the engines either on or off."""

    start: float
    end: float
    segments: Table


class Track:
    """One ship from `start` to `end`. At the instant of a jump, its state is the one after."""

    def __init__(self, name: str, kind: Kind, segments: Table, sky: Sky) -> None:
        self.name, self.kind, self._sky = name, kind, sky
        self._segments = segments[segments["time"][:, 0] <= sky.end]
        self.start = float(segments["time"][0, 0])
        self.end = float(segments["time"][-1, 0]) if segments["status"][-1] == GONE else sky.end

    def at(self, times: Floats, arc: Arc | None = None) -> Table:
        """Leaves out the times at which it was not in the world. Given an arc, its two ends belong to it."""
        segments = self._segments if arc is None else arc.segments
        starts = segments["time"][:, 0]
        if arc is None:
            times = times[(times >= self.start) & (times <= self.end)]
        rows = np.maximum(np.searchsorted(starts, times, side="right") - 1, 0)
        rows -= (segments["status"][rows] == GONE) & (starts[rows] == times) & (rows > 0)
        states = states_along(self._sky, segments[rows], times)
        return states[states["status"] != GONE]  # type: ignore[no-any-return]

    def arcs(self) -> Iterator[Arc]:
        segments = self._segments
        before, after, joints = segments[:-1], segments[1:], segments["time"][1:, 0]
        arriving = states_along(self._sky, before, joints)
        burning = (segments["throttle"] > 0.0) | (segments["fuel"][:, 1] < segments["fuel"][:, 0])
        burning[1:] |= burning[:-1] & (after["time"][:, 1] == joints)  # one of no length cannot tell
        broken = (before["body"] != after["body"]) | (before["status"] != after["status"])
        broken |= (burning[:-1] != burning[1:]) | (~burning[:-1] & (arriving["fuel"] != after["fuel"][:, 0]))
        broken |= np.linalg.norm(arriving["velocity"] - after["velocity"][:, 0], axis=1) > _SLIGHTEST_JUMP
        ends = [*joints[broken].tolist(), self.end]
        for piece, end in zip(np.split(segments, np.flatnonzero(broken) + 1), ends, strict=True):
            if piece["status"][0] != GONE:
                yield Arc(float(piece["time"][0, 0]), end, piece)


def read_tracks(reel: Reel, names: Collection[str] | None = None) -> dict[str, Track]:
    """Of these ships and stations in this order, or of all. Only their segments are held in memory."""
    takes = reel.takes()
    take = next(takes)
    cast, pieces = Cast(take.one("checkpoint")), [np.zeros(0, SEGMENT)]

    def keep(segments: Table) -> None:
        wanted = None if names is None else [cast.numbers[name] for name in names if name in cast.numbers]
        pieces.append(segments if wanted is None else segments[np.isin(segments["slot"], wanted)])

    def keep_report() -> None:
        """So that a track begins and ends with the very states that were reported."""
        for shard, report in enumerate(take.one("report").shards):
            keep(_instants(cast.renumbered(shard, report.snapshots)))

    keep_report()
    since = take.time
    for take in takes:
        for _, segments in cast.trails(take, since):
            keep(segments)
        since = take.time
    keep_report()
    segments = settled(np.concatenate(pieces))
    bounds = np.searchsorted(segments["slot"], np.arange(len(cast.names) + 1))
    tracks = {}
    for name in cast.listing() if names is None else names:
        if (number := cast.numbers.get(name)) is None:
            raise InputError(f"{reel.path}: {unknown('ship', name, cast.names[:10_000])}")
        if len(own := segments[bounds[number] : bounds[number + 1]]) and (own["status"] != GONE).any():
            tracks[name] = Track(name, cast.origins[number][0].kind, own, reel.sky)
    return tracks


def _instants(snapshots: Table) -> Table:
    segments = np.zeros(len(snapshots), SEGMENT)
    for column in ("slot", "status", "body", "throttle"):
        segments[column] = snapshots[column]
    for column in ("time", "position", "velocity", "fuel"):
        segments[column] = snapshots[column][:, None]
    return segments
