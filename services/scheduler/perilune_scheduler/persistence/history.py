"""One world's past, as one leader reads it and adds to it. Nothing is told to a client before it is here."""

import secrets
import time
from collections.abc import AsyncIterator
from dataclasses import replace

from perilune_scheduler.cursors import Cursors, LeaderEpoch
from perilune_scheduler.persistence.archive import EventArchive
from perilune_scheduler.persistence.backup import Backup
from perilune_scheduler.persistence.journal import Journal, Trimmed
from perilune_scheduler.persistence.records import (
    CheckpointStored,
    LeaderClaim,
    Pace,
    Step,
    WorldCreated,
    WorldMetadata,
    WorldRestored,
)
from perilune_shared.wire.codec import Garbled, decode
from perilune_shared.wire.control import WorldConfig
from perilune_shared.wire.messages import Event, SavedShard, world_event
from perilune_shared.wire.state import Checkpoint, TimelineState
from perilune_shared.wire.store import LARGEST_ENTRY, Store, StoreFault
from perilune_shared.world.scenario import Scenario
from perilune_shared.world.setting import build_world

EVENT_RETENTION = 256 * 2**20
"""The bytes of events that are kept by default, which is about two million events."""

_JOURNAL_TAIL = 64 * 2**20
"""The bytes of the journal that are kept beyond what recovery needs, so that most batch runs never archive an event."""
_RECORDED_TAIL = 256 * 2**20
"""The same while the world is being recorded. It is how far behind the recording's client may fall."""
EVENT_BATCH = 1_000
"""The most events in one record of the archive, which is the unit that it is trimmed by."""


class History:
    """If a method that writes raises or is cancelled, what was stored is in doubt: open a new one."""

    def __init__(self, store: Store, scheduler: str, retention: int = EVENT_RETENTION) -> None:
        self.journal, self._checkpoints = Journal(store.journal), store.checkpoints
        self._archive, self._retention = EventArchive(store.events, retention), retention
        self._claim = LeaderClaim(scheduler)
        self._has_epoch = False
        self.start: WorldCreated | CheckpointStored | None = None
        """What recovery starts from, or None if the store holds no world."""
        self.steps: list[Step] = []
        """The steps that followed `start` when the history was opened, until recovery takes them."""
        self.metadata: WorldMetadata

    async def open(self) -> None:
        """Fence off any other writer, then read. Raises `Conflict` if another gets in first, or `FormatError`."""
        await self.journal.open()
        await self._append_claim()
        if self.journal.totals.recovery_point:
            try:
                self.start, self.steps, self.metadata = await self._read_from_recovery_point()
            except Trimmed:
                raise StoreFault("the journal has lost records that follow its last checkpoint") from None
        await self._archive.open(*((self.cursors, self.event_count) if self.start else (Cursors(), 0)))

    # Writing

    async def create_world(self, config: WorldConfig, scenario: Scenario, fingerprint: str) -> None:
        totals, pace = self.journal.totals, Pace(config.time_scale)
        metadata = WorldMetadata(
            config, fingerprint, scenario.setting, pace, config.recorded, totals.events, totals.chunks
        )
        await self.journal.append(created := WorldCreated(metadata, scenario.cast), recovery_point=True)
        self.start, self.steps, self.metadata = created, [], metadata.copy()
        self._archive.forget()

    async def begin_generation(self, after: int) -> int:
        """Returns a generation number that is above any in the journal, and above `after`."""
        await self._append_claim(max(self.journal.totals.generation, after) + 1)
        return self.journal.totals.generation

    async def commit(self, record: Step | Pace) -> None:
        if isinstance(record, Step):
            if record.events:
                await self._begin_epoch()
            # The step that ends a recording counts as a chunk too, so that a reader cannot miss the gap.
            chunks = record.chunk is not None or self.metadata.recorded
            await self.journal.append(record, events=len(record.events), chunks=chunks)
        else:
            await self.journal.append(record)
        self.metadata.apply(record)

    async def _append_claim(self, generation: int = 0) -> None:
        """A claim keeps the journal's format, so that a world which this build refuses still opens in the older one."""
        await self.journal.append(self._claim, generation=generation, format=self.journal.format)

    async def _begin_epoch(self) -> None:
        if not self._has_epoch:
            epoch = LeaderEpoch(_new_epoch_id(), self.event_count, self.cursors.place(self.event_count).cursor)
            await self.journal.append(epoch)
            self.metadata.apply(epoch)
            self._has_epoch = True

    # Checkpoints

    def begin_checkpoint(self, timeline: TimelineState) -> CheckpointStored:
        self.metadata.epochs = self.cursors.since(self.oldest_event)
        return CheckpointStored(self.journal.position, self.metadata.copy(), timeline, [])

    async def store_checkpoint(self, begun: CheckpointStored, shards: AsyncIterator[bytes]) -> None:
        parts = [await self._store_part(data) async for data in shards]
        if begun.events:
            await self._begin_epoch()
        await self.journal.append(replace(begun, parts=parts), recovery_point=True, events=len(begun.events))
        await self._checkpoints.trim(parts[0][0])

    async def read_checkpoint(self, stored: CheckpointStored) -> Checkpoint:
        shards: list[SavedShard] = []
        for positions in stored.parts:
            try:
                shards.append(decode(await self._read_part(positions)))
            except (Trimmed, Garbled):
                raise StoreFault(f"shard {len(shards)} of the last checkpoint is missing or damaged") from None
        return Checkpoint(stored.metadata.setting, stored.metadata.tick, stored.timeline, shards)

    async def compact(self, needed_after: int) -> None:
        """Trim the journal, up to a position at the most. The events that it loses are archived first."""
        tail = _RECORDED_TAIL if self.metadata.recorded else min(_JOURNAL_TAIL, self._retention)
        position, totals = await self.journal.trim_point(tail, needed_after)
        earlier, index = self.metadata.earlier_events, max(self._archive.kept.stop, self._oldest_in_journal)
        while (count := min(totals.events - earlier - index, EVENT_BATCH)) > 0:
            await self._archive.append(index, await self.journal.events(earlier + index, count), self.cursors)
            index += count
        await self.journal.trim(position, totals)

    async def _store_part(self, data: bytes) -> list[int]:
        pieces = range(0, len(data), LARGEST_ENTRY)
        return [await self._checkpoints.append(data[start : start + LARGEST_ENTRY]) for start in pieces]

    async def _read_part(self, positions: list[int]) -> bytes:
        pieces = [piece for position in positions if (piece := await self._checkpoints.read(position)) is not None]
        if len(pieces) < len(positions):
            raise Trimmed
        return b"".join(pieces)

    async def _read_from_recovery_point(self) -> tuple[WorldCreated | CheckpointStored, list[Step], WorldMetadata]:
        """The start, the steps and the metadata, all as they are at the moment of the call."""
        position, end = self.journal.totals.recovery_point, self.journal.position
        point = await self.journal.record(position)
        records = await self.journal.between(point.after if isinstance(point, CheckpointStored) else position, end)
        start, steps = (point.start, point.steps) if isinstance(point, WorldRestored) else (point, [])
        metadata = point.metadata.copy()
        for record in records:
            metadata.apply(record)
        return start, [*steps, *(record for record in records if isinstance(record, Step))], metadata

    # Backups

    async def back_up(self) -> Backup:
        """A copy of the world as it is stored, without its events. Raises `Trimmed` if a checkpoint overtakes it."""
        event_count = self.event_count
        start, steps, metadata = await self._read_from_recovery_point()
        shards = [await self._read_part(part) for part in start.parts] if isinstance(start, CheckpointStored) else []
        return Backup(metadata, start, shards, _without_chunks(steps), event_count, event_count)

    async def restore(self, backup: Backup, world_id: str) -> None:
        start, index = backup.start, backup.first_event
        if isinstance(start, CheckpointStored):
            start = replace(start, parts=[await self._store_part(data) for data in backup.shards])
        self._archive.forget()
        for page in backup.event_pages:
            await self._archive.append(index, events := decode(page), Cursors(backup.metadata.epochs))
            index += len(events)
        earlier_events = self.journal.totals.events - backup.event_count
        metadata = replace(backup.metadata, earlier_events=earlier_events, imported_events=backup.event_count)
        await self._append_restored(metadata, start, backup.steps, world_id)

    async def fork(self, world_id: str) -> None:
        """Give the world a new id and new cursors, once its store is known to have been put back to an older copy."""
        assert self.start is not None
        await self._append_restored(self.metadata, self.start, _without_chunks(self.steps), world_id)

    async def _append_restored(
        self, metadata: WorldMetadata, start: WorldCreated | CheckpointStored, steps: list[Step], world_id: str
    ) -> None:
        """No world has a million events a second, so the microseconds since 1970 are past any cursor given out."""
        cursors, count = Cursors(metadata.epochs), self.journal.totals.events - metadata.earlier_events
        cursor = cursors.place(count).cursor
        now = build_world(metadata.setting).time_of(metadata.tick)
        event = world_event(now, "restored", from_world_id=metadata.config.id, from_cursor=cursor)
        metadata = replace(
            metadata,
            config=replace(metadata.config, id=world_id, recorded=False),
            recorded=False,
            earlier_chunks=self.journal.totals.chunks,
            epochs=cursors.followed_by(LeaderEpoch(_new_epoch_id(), count, max(time.time_ns() // 1_000, cursor))),
        )
        await self.journal.append(WorldRestored(metadata, start, steps, [event]), recovery_point=True, events=1)
        self.start, self.steps, self.metadata = start, list(steps), metadata.copy()

    # Events and chunks

    @property
    def cursors(self) -> Cursors:
        return Cursors(self.metadata.epochs)

    @property
    def event_count(self) -> int:
        return self.journal.totals.events - self.metadata.earlier_events

    @property
    def oldest_event(self) -> int:
        """The index of the oldest event that is kept."""
        archived, in_journal = self._archive.kept, self._oldest_in_journal
        return min(archived.start, in_journal) if archived.stop >= in_journal else in_journal

    @property
    def chunk_count(self) -> int:
        return self.journal.totals.chunks - self.metadata.earlier_chunks

    def has_lost(self, index: int, leader_epoch: str) -> bool:
        """Whether the event before an index, which was seen with this leader epoch, is not one of this history's."""
        if index > self.event_count:
            return True
        return index >= self.oldest_event and self.cursors.place(index).leader_epoch != leader_epoch

    def is_behind(self, other: "History") -> bool:
        """Whether this is the same world as in a history that was read earlier, and lacks some of what that had."""
        if not (self.start and other.start and self.metadata.config.id == other.metadata.config.id):
            return False
        last_seen = other.event_count, other.cursors.place(other.event_count).leader_epoch
        return self.journal.position <= other.journal.position or self.has_lost(*last_seen)

    async def events(self, index: int, most: int) -> list[Event]:
        """The events that follow an index: `most` of them, unless there are fewer. Raises `Trimmed`."""
        events: list[Event] = []
        end = min(index + most, self.event_count)
        while (first := index + len(events)) < end:
            if first < self.oldest_event:
                raise Trimmed
            if first < self._oldest_in_journal:
                events += await self._archive.events(first, end - first)
                continue
            dropped = self.journal.dropped
            try:
                events += await self.journal.events(self.metadata.earlier_events + first, end - first)
            except Trimmed:
                if self.journal.dropped == dropped:  # otherwise they have just been moved to the archive
                    raise
        return events

    async def chunk(self, number: int) -> bytes:
        """A chunk that has been made, counting from 0. Raises `Trimmed`."""
        position, _ = await self.journal.find("chunks", self.metadata.earlier_chunks + number)
        step: Step = await self.journal.record(position)
        if step.chunk is None:
            raise Trimmed
        return step.chunk

    @property
    def _oldest_in_journal(self) -> int:
        return max(self.journal.dropped.events - self.metadata.earlier_events, self.metadata.imported_events)


def _new_epoch_id() -> str:
    return secrets.token_hex(6)


def _without_chunks(steps: list[Step]) -> list[Step]:
    return [replace(step, chunk=None) for step in steps]
