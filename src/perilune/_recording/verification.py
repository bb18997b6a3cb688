"""Holds today's code to a recording: automation is fed the recorded snapshots, and physics the recorded commands.

Neither hears the other, so a difference is found in the service that makes it, and does not spread.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any, Literal

import numpy as np

from perilune._recording.differences import Mismatch, in_tables, in_values
from perilune._recording.reader import RecordingReader, StoredChunk
from perilune._recording.reconstruction import Reconstruction
from perilune._recording.ship_index import ShipIndex
from perilune_automation.shard import AutomationShard
from perilune_physics.shard import PhysicsShard
from perilune_shared.dynamics.records import Table
from perilune_shared.formats import FormatError
from perilune_shared.wire.messages import Commands, Event, Load, OrdersQuery, Report, Snapshots, Tick, TickDone
from perilune_shared.wire.state import Checkpoint
from perilune_shared.world.errors import InputError

Service = Literal["automation", "physics"]


@dataclass(frozen=True)
class Difference:
    service: Service
    time: float
    ship: str | None
    """None if the difference is in what a whole shard said."""
    phase: str | None
    field: str
    recorded: Any
    today: Any


@dataclass(frozen=True)
class Verification:
    difference: Difference | None
    """The earliest difference, or None."""
    commands: int
    states: int
    """How many commands and how many states were compared."""
    checkpoints: int
    """How many checkpoints were loaded into both services, which is all of them."""


def verify(reader: RecordingReader, tolerance: float = 0.0) -> Verification:
    """Raises `FormatError` if any checkpoint cannot be loaded, whether or not there is a difference before it."""
    if not 0.0 <= tolerance < math.inf:
        raise InputError(f"the tolerance must be 0 or more, not {tolerance}")
    verifier, found, checkpoints = None, None, 0
    for chunk in reader.chunks():
        if chunk.has("checkpoint"):
            _require_loadable(reader, chunk)
            checkpoints += 1
        if verifier is None:
            verifier = _Verifier(chunk, tolerance)
        elif found is None:
            found = min(verifier.compare(chunk), key=lambda difference: difference.time, default=None)
    assert verifier is not None
    earliest = found and replace(found, phase=_phase(reader, found))
    return Verification(earliest, verifier.commands, verifier.states, checkpoints)


def _require_loadable(reader: RecordingReader, chunk: StoredChunk) -> None:
    for load in _loads(chunk.one("checkpoint")):
        try:
            PhysicsShard(load)
            AutomationShard(load)
        except InputError as fault:
            raise FormatError(f"{reader.path}: the checkpoint at {chunk.time:,g} s cannot be loaded: {fault}") from None


def _phase(reader: RecordingReader, difference: Difference) -> str | None:
    """A command belongs to the phase that its wake-up ended in, and a state to the one that led up to it."""
    time = difference.time if difference.service == "automation" else math.nextafter(difference.time, 0.0)
    time = min(max(time, reader.start), reader.end)
    reconstruction = Reconstruction(reader)
    reconstruction.seek(time)
    orders = reconstruction.report(time, [difference.ship or ""]).shards[0].orders
    return next((order["phase"] for order in reversed(orders.get(difference.ship or "", ())) if order["phase"]), None)


def _loads(checkpoint: Checkpoint) -> list[Load]:
    return [Load(checkpoint.setting, k, len(checkpoint.shards), saved) for k, saved in enumerate(checkpoint.shards)]


class _Verifier:
    def __init__(self, first: StoredChunk, tolerance: float) -> None:
        self._tolerance, self._time = tolerance, first.time
        self._ships = ShipIndex(first.one("checkpoint"))
        self._physics = [PhysicsShard(load) for load in _loads(first.one("checkpoint"))]
        self._automation = [AutomationShard(load) for load in _loads(first.one("checkpoint"))]
        self._lost: set[int] = set()
        """The shards whose physics has asked something that the recording has no answer to."""
        self.commands = self.states = 0

    def compare(self, chunk: StoredChunk) -> Iterator[Difference]:
        for (shard, tick), dialogue, done in zip(
            chunk.all("tick"), chunk.all("dialogue"), chunk.all("done"), strict=True
        ):
            self._ships.follow(shard, tick)
            for question, answer in dialogue:
                yield from self._of_automation(shard, question, answer)
            if shard not in self._lost:
                yield from self._of_physics(shard, tick, dialogue, done)
        self._time = chunk.time
        if checkpoint := chunk.one("checkpoint"):
            for shard, report in enumerate(chunk.one("report").shards):
                if shard not in self._lost:
                    query: OrdersQuery = next(self._physics[shard].answer(Report()))
                    yield from self._of_states(shard, report.snapshots, query.snapshots)
            if self._tolerance:  # so that another processor's rounding does not add up
                self._physics = [PhysicsShard(load) for load in _loads(checkpoint)]

    def _of_automation(self, shard: int, question: Any, recorded: Any) -> Iterator[Difference]:
        for slip in recorded.slips if isinstance(recorded, Commands) else ():
            self._automation[shard].planning.expect(slip)
        today = self._automation[shard].answer(question)
        if isinstance(recorded, Commands):
            self.commands += len(recorded.commands)
            for row, mismatch in in_tables(recorded.commands, today.commands, self._tolerance):
                yield self._at("automation", shard, question.snapshots[row], mismatch)
            for field, done_by in (("finished", _finished), ("service", _services)):
                one, other = done_by(recorded), done_by(today)
                for row in sorted(row for row in {*one, *other} if one.get(row) != other.get(row)):
                    mismatch = Mismatch(field, one.get(row), other.get(row))
                    yield self._at("automation", shard, question.snapshots[row], mismatch)
        elif odd := in_values(replace(recorded, events=[]), replace(today, events=[]), self._tolerance, "answer"):
            yield Difference("automation", self._time, None, None, *odd)
        yield from self._of_events("automation", recorded.events, today.events)

    def _of_physics(self, shard: int, tick: Tick, dialogue: list[list[Any]], done: TickDone) -> Iterator[Difference]:
        operation, answer = self._physics[shard].answer(replace(tick, traced=False)), None
        for recorded, reply in [*dialogue, [done, None]]:
            try:
                today = operation.send(answer)
            except StopIteration as end:
                today = end.value
            if isinstance(recorded, Snapshots) or isinstance(today, Snapshots):
                tables = [one.snapshots if isinstance(one, Snapshots) else None for one in (recorded, today)]
                yield from self._of_states(shard, *tables)
            elif type(today) is not type(recorded):
                self._lost.add(shard)
                yield Difference(
                    "physics", self._time, None, None, "message", *(type(one).__name__ for one in (recorded, today))
                )
            elif isinstance(today, TickDone):
                yield from self._of_events("physics", done.events, today.events)
            if shard in self._lost:
                return
            answer = reply

    def _of_states(self, shard: int, recorded: Table | None, today: Table | None) -> Iterator[Difference]:
        if recorded is not None and today is not None and np.array_equal(recorded["slot"], today["slot"]):
            self.states += len(recorded)
            for row, mismatch in in_tables(recorded, today, self._tolerance):
                yield self._at("physics", shard, recorded[row], mismatch)
            return
        self._lost.add(shard)
        one, other = ({} if table is None else {int(row["slot"]): row for row in table} for table in (recorded, today))
        for slot in one.keys() ^ other.keys():
            mismatch = Mismatch("woken", slot in one, slot in other)
            yield self._at("physics", shard, one[slot] if slot in one else other[slot], mismatch)

    def _of_events(self, service: Service, recorded: list[Event], today: list[Event]) -> Iterator[Difference]:
        if not in_values(recorded, today, self._tolerance, "events"):
            return
        one, other = _by_ship(recorded), _by_ship(today)
        for ship in sorted({*one, *other}):
            for first, second in zip_longest(one.get(ship, ()), other.get(ship, ())):
                if mismatch := in_values(first, second, self._tolerance, "event"):
                    yield Difference(service, (first or second)["time"], ship, None, *mismatch)
                    break

    def _at(self, service: Service, shard: int, snapshot: Any, mismatch: Mismatch) -> Difference:
        field = f"{'command' if service == 'automation' else 'state'}.{mismatch.field}"
        ship = self._ships.name(shard, int(snapshot["slot"]))
        return Difference(service, float(snapshot["time"]), ship, None, field, mismatch.recorded, mismatch.today)


def _finished(commands: Commands) -> dict[int, Any]:
    return dict.fromkeys(commands.finished, True)


def _services(commands: Commands) -> dict[int, Any]:
    return {row: request for row, *request in commands.services}


def _by_ship(events: list[Event]) -> dict[str, list[Event]]:
    grouped: dict[str, list[Event]] = {}
    for event in events:
        grouped.setdefault(event["ship"], []).append(event)
    return grouped
