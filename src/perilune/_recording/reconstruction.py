"""A recorded world at any moment, put together from its chunks as they are read."""

import math
from collections import deque
from collections.abc import Iterable

import numpy as np

from perilune._outcomes import BodyState
from perilune._recording.reader import RecordingReader, StoredChunk
from perilune._recording.ship_index import GONE, ShipIndex
from perilune._recording.tracks import settled, states_along
from perilune._result import Bodies, Result
from perilune_shared.dynamics.records import SEGMENT, SNAPSHOT, Table
from perilune_shared.wire.messages import Event, OrderRecord, ShardReport, Snapshots, event_order
from perilune_shared.wire.state import WorldReport

_TRACED = ("status", "body", "time", "position", "velocity", "fuel", "throttle")


class Reconstruction:
    """The world at the time of the last `seek`. What segments leave out, such as attitude, is as it was last seen."""

    def __init__(self, reader: RecordingReader) -> None:
        self._chunks = reader.chunks()
        first = next(self._chunks)
        self._coming = next(self._chunks, None)
        self._reader, self.ships = reader, ShipIndex(first.one("checkpoint"))
        self.chunk, self._report = first, first.one("report")
        self._coming_events: deque[Event] = deque()
        self._segments, self._seen = np.zeros(0, SEGMENT), np.zeros(0, SNAPSHOT)
        self._sightings = self._seen
        """This chunk's snapshots, in order of time."""
        self._orders: dict[str, dict[str, OrderRecord]] = {}
        self._reported: dict[str, tuple[float, float]] = {}
        """When each ship's orders were last reported, and its Δv then."""
        self._phase_times: dict[tuple[str, str], list[float]] = {}
        self._take_report([])

    @property
    def reach(self) -> float:
        """The time that `seek` can reach by reading one more chunk."""
        return (self._coming or self.chunk).time

    def seek(self, time: float) -> list[Event]:
        """Go forward to a time, and return the events on the way, in order."""
        while (chunk := self._coming) and (self.chunk.time < time or chunk.time <= time):
            self._load(chunk)
            self._coming = next(self._chunks, None)
        passed = []
        while self._coming_events and self._coming_events[0]["time"] <= time:
            passed.append(self._coming_events.popleft())
        return passed

    def report(self, time: float, names: Iterable[str] | None = None) -> WorldReport:
        seen, segments = self._last_seen(time), self._segments[_current(self._segments, time)]
        present = seen["slot"] != GONE
        traced = states_along(self._reader.sky, segments, np.full(len(segments), time))
        stale = (seen["time"][traced["slot"]] < time) | (seen["cause"][traced["slot"]] != 0) | ~present[traced["slot"]]
        for column in ("slot", *_TRACED):
            seen[column][traced["slot"][stale]] = traced[column][stale]
        present[traced["slot"]] = traced["status"] != GONE
        if names is not None:
            present &= np.isin(seen["slot"], [self.ships.numbers.get(name, GONE) for name in names])
        numbers = np.flatnonzero(present)
        orders = {
            name: self._records(name, time, float(seen["delta_v"][number]))
            for number in numbers.tolist()
            if (name := self.ships.names[number]) in self._orders
        }
        tick = math.ceil(time / self._reader.tick_length - 1e-9)
        shard = ShardReport(self.ships.members(numbers), seen[numbers], orders)
        return WorldReport(self._reader.setting, tick, [shard], self._report.guidance_steps)

    def counts(self, time: float) -> tuple[int, int]:
        """How many things there are in the world, and how many ships have orders."""
        busy = sum(
            any(record["ended"] is None or record["ended"] > time for record in records.values())
            for records in self._orders.values()
        )
        return self.ships.population, busy

    def _load(self, chunk: StoredChunk) -> None:
        since, ships = self.chunk.time, self.ships
        self._seen = self._last_seen(since)
        pieces, sightings = [self._segments[_current(self._segments, since)]], []
        for (shard, segments), dialogue in zip(ships.trails(chunk, since), chunk.all("dialogue"), strict=True):
            pieces.append(segments)
            for number in segments["slot"][segments["status"] == GONE].tolist():
                self._orders.pop(ships.names[number], None)
            if looks := [question.snapshots for question, _ in dialogue if isinstance(question, Snapshots)]:
                sightings.append(ships.renumbered(shard, np.concatenate(looks)))
        self._segments = settled(np.concatenate(pieces))
        self.chunk, self._report, self._phase_times = chunk, chunk.one("report"), {}
        self._coming_events += (events := sorted(chunk.events(), key=event_order))
        for event in events:
            if event["kind"] == "phase":
                self._phase_times.setdefault((event["ship"], event["order"]), []).append(event["time"])
        self._take_report(sightings)

    def _take_report(self, sightings: list[Table]) -> None:
        for shard, report in enumerate(self._report.shards):
            sightings.append(self.ships.renumbered(shard, report.snapshots))
            spent = dict(zip(sightings[-1]["slot"].tolist(), sightings[-1]["delta_v"].tolist(), strict=True))
            for name, records in report.orders.items():
                self._reported[name] = self.chunk.time, spent[self.ships.numbers[name]]
                known = {} if self.chunk.has("checkpoint") else self._orders.get(name, {})
                ended = {key: record for key, record in known.items() if record["ended"] is not None}
                self._orders[name] = ended | {record["id"]: record for record in records}
        every = np.concatenate([np.zeros(0, SNAPSHOT), *sightings])
        self._sightings = every[np.argsort(every["time"], kind="stable")]

    def _last_seen(self, time: float) -> Table:
        """Each ship's last snapshot up to a time, indexed by its number."""
        seen = np.zeros(len(self.ships.names), SNAPSHOT)
        seen["slot"], seen["period"] = GONE, np.nan
        seen[: len(self._seen)] = self._seen
        sightings = self._sightings[: np.searchsorted(self._sightings["time"], time, side="right")]
        seen[sightings["slot"]] = sightings
        return seen

    def _records(self, name: str, time: float, delta_v: float) -> list[OrderRecord]:
        """A ship's orders as they stood at a time, by which it had spent `delta_v`."""
        (reported_at, spent), records = self._reported[name], []
        for record in reversed(self._orders[name].values()):
            spent -= record["delta_v"]
            if time != reported_at and (record["ended"] is None or record["ended"] > time):
                to_come = sum(moment > time for moment in self._phase_times.get((name, record["id"]), ()))
                phases = record["phases"][: len(record["phases"]) - to_come]
                record = _unfinished(record, phases, max(0.0, delta_v - spent))
            records.append(record)
        return records[::-1]


def _unfinished(record: OrderRecord, phases: list[str], delta_v: float) -> OrderRecord:
    record = record | dict.fromkeys(("reason_code", "reason", "ended", "end_state")) | {"details": {}, "phases": phases}
    if not phases:
        return record | {"outcome": "pending", "phase": None, "status_text": "Pending", "started": None, "delta_v": 0.0}
    text = f"{record['type'].capitalize()} — {phases[-1]}".replace("_", " ")
    return record | {"outcome": "running", "phase": phases[-1], "status_text": text, "delta_v": delta_v}


def _current(segments: Table, time: float) -> Table:
    """The row of each ship's last segment to have begun. The segments must be `settled`."""
    begun = np.flatnonzero(segments["time"][:, 0] <= time)
    ships = segments["slot"][begun]
    return begun[np.append(ships[:-1] != ships[1:], True)[: len(begun)]]  # type: ignore[no-any-return]


class RecordedResult(Result):
    def __init__(self, reader: RecordingReader, report: WorldReport, time: float, events: list[Event]) -> None:
        self._reader, self._time = reader, time
        outcome = reader.outcome if time == reader.end else None
        super().__init__(report, events, outcome["wall_seconds"] if outcome else 0.0)
        if outcome:
            self.digest = outcome["digest"]
            self.bodies = {
                name: BodyState(
                    state["parent"], *(tuple(state[key]) for key in ("position", "velocity", "orientation"))
                )
                for name, state in outcome["bodies"].items()
            }

    def _bodies_and_time(self) -> tuple[Bodies, float]:
        return self._reader.sky, self._time


def read_result(reader: RecordingReader, time: float) -> Result:
    """A last checkpoint comes with a report of everyone. Any other moment is put together from all that went before."""
    events = list(reader.earlier_events)
    if time == reader.end and reader.ends_with_checkpoint:
        for chunk in reader.chunks():
            events += chunk.events()
        return RecordedResult(reader, chunk.one("report"), time, events)
    reconstruction = Reconstruction(reader)
    events += reconstruction.seek(time)
    return RecordedResult(reader, reconstruction.report(time), time, events)
