"""One world's past, as one leader reads it and adds to it. Nothing is told to a client before it is here."""

from collections.abc import AsyncIterator
from dataclasses import replace

from perilune_scheduler.persistence.journal import Journal, Trimmed
from perilune_scheduler.persistence.records import (
    CheckpointStored,
    LeaderClaim,
    Pace,
    Step,
    WorldCreated,
    WorldMetadata,
)
from perilune_shared.wire.codec import Garbled, decode
from perilune_shared.wire.control import WorldConfig
from perilune_shared.wire.messages import Event, SavedShard
from perilune_shared.wire.state import Checkpoint, TimelineState
from perilune_shared.wire.store import LARGEST_ENTRY, RetryingLog, Store, StoreFault
from perilune_shared.world.scenario import Scenario

RETENTION = 256 * 2**20
"""Bytes of the journal that are kept for their events and takes, after recovery has no more need of them."""


class History:
    """If a method that writes raises or is cancelled, what was stored is in doubt: open a new one."""

    def __init__(self, store: Store, scheduler: str, retention: int = RETENTION) -> None:
        self.journal, self._checkpoints = Journal(store.journal), RetryingLog(store.checkpoints)
        self._claim, self._retention = LeaderClaim(scheduler), retention
        self.recovery_point: WorldCreated | CheckpointStored | None = None
        self.metadata: WorldMetadata
        """Once there is an anchor."""
        self.steps: list[Step] = []
        """Those that followed the anchor when it was opened."""

    async def open(self) -> None:
        """Shut out any other writer, then read. Raises `Conflict` if another gets in first."""
        await self.journal.open()
        await self.journal.append(self._claim)
        if position := self.journal.totals.recovery_point:
            try:
                self.recovery_point = recovery_point = await self.journal.record(position)
                records = await self.journal.since(
                    recovery_point.after if isinstance(recovery_point, CheckpointStored) else position
                )
            except Trimmed:
                raise StoreFault("the journal has lost records that follow its last checkpoint") from None
            self.metadata = _copy(recovery_point.metadata)
            for record in records:
                self.metadata.apply(record)
            self.steps = [record for record in records if isinstance(record, Step)]

    async def create_world(self, config: WorldConfig, scenario: Scenario, fingerprint: str) -> None:
        totals, pace = self.journal.totals, Pace(config.time_scale)
        metadata = WorldMetadata(
            config, fingerprint, scenario.setting, pace, config.recorded, totals.events, totals.chunks
        )
        await self.journal.append(created := WorldCreated(metadata, scenario.cast), recovery_point=True)
        self.recovery_point, self.metadata, self.steps = created, _copy(metadata), []

    async def begin_generation(self, after: int) -> int:
        await self.journal.append(self._claim, generation=max(self.journal.totals.generation, after) + 1)
        return self.journal.totals.generation

    async def commit(self, record: Step | Pace) -> None:
        if isinstance(record, Step):
            # The step that ends a recording counts as a take too, so that a reader cannot miss the gap.
            chunks = record.chunk is not None or self.metadata.recorded
            await self.journal.append(record, events=len(record.events), chunks=chunks)
        else:
            await self.journal.append(record)
        self.metadata.apply(record)

    def begin_checkpoint(self, timeline: TimelineState) -> CheckpointStored:
        return CheckpointStored(self.journal.position, _copy(self.metadata), timeline, [])

    async def store_checkpoint(self, begun: CheckpointStored, shards: AsyncIterator[bytes]) -> None:
        parts = []
        async for data in shards:
            pieces = range(0, len(data), LARGEST_ENTRY)
            parts.append([await self._checkpoints.append(data[start : start + LARGEST_ENTRY]) for start in pieces])
        await self.journal.append(replace(begun, parts=parts), recovery_point=True)
        await self._checkpoints.trim(parts[0][0])
        await self.journal.trim(begun.after, self._retention)

    async def read_checkpoint(self, stored: CheckpointStored) -> Checkpoint:
        shards: list[SavedShard] = []
        for positions in stored.parts:
            try:
                shards.append(
                    decode(b"".join([await self._checkpoints.read(position) or b"" for position in positions]))
                )
            except Garbled:
                raise StoreFault(f"shard {len(shards)} of the last checkpoint is missing or damaged") from None
        return Checkpoint(stored.metadata.setting, stored.metadata.tick, stored.timeline, shards)

    @property
    def cursor(self) -> int:
        """How many events the world has had."""
        return self.journal.totals.events - self.metadata.earlier_events

    @property
    def oldest_cursor(self) -> int:
        return max(self.journal.dropped.events - self.metadata.earlier_events, 0)

    @property
    def chunks(self) -> int:
        return self.journal.totals.chunks - self.metadata.earlier_chunks

    async def events(self, cursor: int, most: int) -> list[Event]:
        """Raises `Trimmed`."""
        events: list[Event] = []
        while len(events) < most and cursor + len(events) < self.cursor:
            before = self.metadata.earlier_events + cursor + len(events)
            position, totals = await self.journal.find("events", before)
            step: Step = await self.journal.record(position)
            first = len(step.events) - (totals.events - before)
            events += step.events[first : first + most - len(events)]
        return events

    async def chunk(self, number: int) -> bytes:
        """One of those that have been made, counting from 0. Raises `Trimmed`."""
        position, _ = await self.journal.find("chunks", self.metadata.earlier_chunks + number)
        step: Step = await self.journal.record(position)
        if step.chunk is None:
            raise Trimmed
        return step.chunk


def _copy(metadata: WorldMetadata) -> WorldMetadata:
    return replace(metadata, receipts=dict(metadata.receipts))
