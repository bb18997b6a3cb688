"""Ships' paths, read from the segments of a recording and sampled as named columns: SI, with angles in degrees."""

import math
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from perilune._recording.reader import RecordingReader
from perilune._recording.ship_index import GONE, ShipIndex
from perilune._recording.sky import Sky, latitudes_longitudes, spun
from perilune_shared.dynamics.records import SEGMENT, SNAPSHOT, Status, Table
from perilune_shared.wire.segments import Floats, fraction_along, interpolate
from perilune_shared.world.errors import InputError, unknown
from perilune_shared.world.groups import Kind

_SLIGHTEST_JUMP = 0.05
"""A jump in velocity of this many m/s is more than a segment's error. A smaller impulse shows in the fuel."""


def settled(segments: Table) -> Table:
    """The segments sorted by ship and then by time, without those that a later one replaced."""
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


def read_tracks(reader: RecordingReader, names: Collection[str] | None = None) -> dict[str, Track]:
    """The tracks of these ships and stations in this order, or of all. Only their segments are held in memory."""
    chunks = reader.chunks()
    chunk = next(chunks)
    ships, pieces = ShipIndex(chunk.one("checkpoint")), [np.zeros(0, SEGMENT)]

    def keep(segments: Table) -> None:
        wanted = None if names is None else [ships.numbers[name] for name in names if name in ships.numbers]
        pieces.append(segments if wanted is None else segments[np.isin(segments["slot"], wanted)])

    def keep_report() -> None:
        """Keep the chunk's report, so that a track begins and ends with the very states that were reported."""
        for shard, report in enumerate(chunk.one("report").shards):
            keep(_instants(ships.renumbered(shard, report.snapshots)))

    keep_report()
    since = chunk.time
    for chunk in chunks:
        for _, segments in ships.trails(chunk, since):
            keep(segments)
        since = chunk.time
    keep_report()
    segments = settled(np.concatenate(pieces))
    bounds = np.searchsorted(segments["slot"], np.arange(len(ships.names) + 1))
    tracks = {}
    for name in ships.listing() if names is None else names:
        if (number := ships.numbers.get(name)) is None:
            raise InputError(f"{reader.path}: {unknown('ship', name, ships.names[:10_000])}")
        if len(own := segments[bounds[number] : bounds[number + 1]]) and (own["status"] != GONE).any():
            tracks[name] = Track(name, ships.origins[number][0].kind, own, reader.sky)
    return tracks


def _instants(snapshots: Table) -> Table:
    segments = np.zeros(len(snapshots), SEGMENT)
    for column in ("slot", "status", "body", "throttle"):
        segments[column] = snapshots[column]
    for column in ("time", "position", "velocity", "fuel"):
        segments[column] = snapshots[column][:, None]
    return segments


_STATUSES = np.array([status.name.lower() for status in Status])


def grid(start: float, end: float, step: float) -> Floats:
    """Both ends, and each multiple of the step between them."""
    multiples = np.arange(math.floor(start / step), math.ceil(end / step) + 1) * step
    return np.unique([start, *multiples[(multiples > start + 1e-9 * step) & (multiples < end - 1e-9 * step)], end])


def columns_at(track: Track, sky: Sky, times: ArrayLike) -> dict[str, Any]:
    return columns_of(track.at(np.atleast_1d(np.asarray(times, float))), sky)


def columns_of(states: Table, sky: Sky) -> dict[str, Any]:
    altitude, latitude, longitude = np.zeros((3, len(states)))
    for index in np.unique(states["body"]).tolist():
        body, rows = sky.bodies[index], states["body"] == index
        altitude[rows] = np.linalg.norm(states["position"][rows], axis=1) - body.radius
        latitude[rows], longitude[rows] = latitudes_longitudes(body, states["position"][rows], states["time"][rows])
    return {
        "time": states["time"],
        "status": _STATUSES[states["status"]],
        "body": np.array([body.name for body in sky.bodies])[states["body"]],
        "position": states["position"],
        "velocity": states["velocity"],
        "altitude": altitude,
        "speed": np.linalg.norm(states["velocity"], axis=1),
        "lat": latitude,
        "lon": longitude,
        "fuel": states["fuel"],
        "throttle": states["throttle"],
    }
