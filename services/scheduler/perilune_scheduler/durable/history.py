"""One world's past, as one leader reads it and adds to it. Nothing is told to a client before it is here."""

from collections.abc import AsyncIterator
from dataclasses import replace
from typing import Any

from perilune_scheduler.durable.journal import Journal, Trimmed
from perilune_scheduler.durable.records import Checkpointed, Claim, Founding, Ledger, Pace, Step
from perilune_shared.wire.codec import Garbled, decode
from perilune_shared.wire.control import Charter
from perilune_shared.wire.messages import Event, SavedShard
from perilune_shared.wire.state import Checkpoint
from perilune_shared.wire.store import LARGEST_ENTRY, Insistent, Store, StoreFault
from perilune_shared.world.scenario import Scenario

RETENTION = 256 * 2**20
"""Bytes of the journal that are kept for their events and takes, after recovery has no more need of them."""


class History:
    """If a method that writes raises or is cancelled, what was stored is in doubt: open a new one."""

    def __init__(self, store: Store, scheduler: str, retention: int = RETENTION) -> None:
        self.journal, self._vault = Journal(store.journal), Insistent(store.vault)
        self._claim, self._retention = Claim(scheduler), retention
        self.anchor: Founding | Checkpointed | None = None
        self.ledger: Ledger
        """Once there is an anchor."""
        self.steps: list[Step] = []
        """Those that followed the anchor when it was opened."""

    async def open(self) -> None:
        """Shut out any other writer, then read. Raises `Conflict` if another gets in first."""
        await self.journal.open()
        await self.journal.append(self._claim)
        if position := self.journal.totals.anchor:
            try:
                self.anchor = anchor = await self.journal.record(position)
                records = await self.journal.since(anchor.after if isinstance(anchor, Checkpointed) else position)
            except Trimmed:
                raise StoreFault("the journal has lost records that follow its last checkpoint") from None
            self.ledger = _copy(anchor.ledger)
            for record in records:
                self.ledger.enter(record)
            self.steps = [record for record in records if isinstance(record, Step)]

    async def found(self, charter: Charter, scenario: Scenario, fingerprint: str) -> None:
        totals, pace = self.journal.totals, Pace(charter.time_scale)
        ledger = Ledger(charter, fingerprint, scenario.setting, pace, charter.taped, totals.events, totals.takes)
        await self.journal.append(founding := Founding(ledger, scenario.cast), anchor=True)
        self.anchor, self.ledger, self.steps = founding, _copy(ledger), []

    async def begin_generation(self, after: int) -> int:
        await self.journal.append(self._claim, generation=max(self.journal.totals.generation, after) + 1)
        return self.journal.totals.generation

    async def commit(self, record: Step | Pace) -> None:
        if isinstance(record, Step):
            # The step that ends a recording counts as a take too, so that a reader cannot miss the gap.
            takes = record.take is not None or self.ledger.taped
            await self.journal.append(record, events=len(record.events), takes=takes)
        else:
            await self.journal.append(record)
        self.ledger.enter(record)

    def begin_checkpoint(self, timeline: dict[str, Any]) -> Checkpointed:
        return Checkpointed(self.journal.position, _copy(self.ledger), timeline, [])

    async def store_checkpoint(self, begun: Checkpointed, shards: AsyncIterator[bytes]) -> None:
        parts = []
        async for data in shards:
            pieces = range(0, len(data), LARGEST_ENTRY)
            parts.append([await self._vault.append(data[start : start + LARGEST_ENTRY]) for start in pieces])
        await self.journal.append(replace(begun, parts=parts), anchor=True)
        await self._vault.trim(parts[0][0])
        await self.journal.trim(begun.after, self._retention)

    async def read_checkpoint(self, stored: Checkpointed) -> Checkpoint:
        shards: list[SavedShard] = []
        for positions in stored.parts:
            try:
                shards.append(decode(b"".join([await self._vault.read(position) or b"" for position in positions])))
            except Garbled:
                raise StoreFault(f"shard {len(shards)} of the last checkpoint is missing or damaged") from None
        return Checkpoint(stored.ledger.setting, stored.ledger.tick, stored.timeline, shards)

    @property
    def cursor(self) -> int:
        """How many events the world has had."""
        return self.journal.totals.events - self.ledger.earlier_events

    @property
    def oldest_cursor(self) -> int:
        return max(self.journal.dropped.events - self.ledger.earlier_events, 0)

    @property
    def takes(self) -> int:
        return self.journal.totals.takes - self.ledger.earlier_takes

    async def events(self, cursor: int, most: int) -> list[Event]:
        """Raises `Trimmed`."""
        events: list[Event] = []
        while len(events) < most and cursor + len(events) < self.cursor:
            before = self.ledger.earlier_events + cursor + len(events)
            position, totals = await self.journal.find("events", before)
            step: Step = await self.journal.record(position)
            first = len(step.events) - (totals.events - before)
            events += step.events[first : first + most - len(events)]
        return events

    async def take(self, number: int) -> bytes:
        """One of those that have been made, counting from 0. Raises `Trimmed`."""
        position, _ = await self.journal.find("takes", self.ledger.earlier_takes + number)
        step: Step = await self.journal.record(position)
        if step.take is None:
            raise Trimmed
        return step.take


def _copy(ledger: Ledger) -> Ledger:
    return replace(ledger, receipts=dict(ledger.receipts))
