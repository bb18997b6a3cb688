"""A durable world as its clients see it: a gateway's `WorldView` and `WorldControls`. It lasts through recoveries."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, Literal

from perilune_scheduler.cursors import Cursors
from perilune_scheduler.gateway.world import WorldInfo
from perilune_scheduler.generation import Clients
from perilune_scheduler.health import Health, Trouble
from perilune_scheduler.persistence.history import History
from perilune_scheduler.persistence.journal import Trimmed
from perilune_scheduler.transaction import Transaction
from perilune_shared.wire.codec import encode
from perilune_shared.wire.control import ChunkOffset, ChunkReply, PollReply
from perilune_shared.wire.messages import Check, Checked, Event
from perilune_shared.wire.public import Refused
from perilune_shared.wire.state import WorldReport
from perilune_shared.world.setting import build_world

_POLL_EVENTS, _POLL_SECONDS = 20_000, 0.25
"""A poll is answered with up to this many events, after this long if there are fewer: it feeds a progress line."""


class LiveWorld:
    def __init__(self, history: History, health: Health, check: Callable[[Check], Awaitable[list[Checked]]]) -> None:
        self.history = history
        """It is replaced at each recovery."""
        self.config, self.health, self._check = history.metadata.config, health, check
        self.clients, self._world = Clients(), build_world(history.metadata.setting)
        self.queue = self.clients.queue
        health.reset()
        self.counters, health.on_change = health.counters, self._on_trouble
        if self._state == "running" and history.metadata.pace.time_scale:
            health.next_tick_due = asyncio.get_running_loop().time()

    @property
    def setting(self) -> dict[str, Any]:
        return self.history.metadata.setting

    @property
    def cursors(self) -> Cursors:
        return self.history.cursors

    def info(self) -> WorldInfo:
        history, trouble = self.history, self.health.trouble
        metadata, newest = history.metadata, history.cursors.place(history.event_count)
        return WorldInfo(
            self._state,
            self._world.time_of(metadata.tick),
            metadata.pace.time_scale,
            metadata.ships,
            metadata.busy,
            newest.cursor,
            history.cursors.place(history.oldest_event).cursor,
            self.config.id,
            trouble.cause if trouble else None,
            trouble.code if trouble else None,
            self.health.lag,
            newest.leader_epoch,
        )

    async def report(self, names: list[str] | None, brief: bool = False) -> WorldReport:
        return await self.queue.run(lambda generation: generation.report(names, brief))

    async def events(self, index: int, most: int) -> list[Event]:
        try:
            return await self.history.events(index, most)
        except Trimmed:
            cursor = self.cursors.place(index).cursor
            raise Refused("expired", f"the events that follow cursor {cursor:,} are no longer kept") from None

    async def pause(self) -> None:
        await self.queue.run(lambda generation: generation.change_pace(paused=True))

    async def resume(self) -> None:
        if self._at_the_end_of_time:
            raise Refused("ended", "the world has come to the end of its ephemeris")
        await self.queue.run(lambda generation: generation.change_pace(paused=False))

    async def speed(self, time_scale: float | None) -> None:
        await self.queue.run(lambda generation: generation.change_pace(time_scale=time_scale))

    async def stop(self) -> None:
        await self.queue.run(lambda generation: generation.change_pace(stopped=True))

    async def check(self, check: Check) -> list[Checked]:
        return await self.queue.unless_rejected(lambda: self._check(check))

    async def transact(self, transaction: Transaction) -> None:
        await self.queue.submit(transaction)

    # For `perilune run`, `record` and `backup`.

    async def poll(self, index: int, leader_epoch: str | None) -> PollReply | None:
        """The events after an index. None if the event before it was lost when the store was put back."""
        if not self.history.metadata.ended and self.history.event_count - index < _POLL_EVENTS:
            with suppress(TimeoutError):
                await asyncio.wait_for(self.clients.ended.wait(), _POLL_SECONDS)
        if leader_epoch is not None and self.history.has_lost(index, leader_epoch):
            return None
        index = max(index, self.history.oldest_event)
        events = await self.events(index, _POLL_EVENTS)
        index, now = index + len(events), self.info()
        last = now.state == "ended" and index >= self.history.event_count
        return PollReply(
            now.time, now.population, now.busy, events, index, self.cursors.place(index).leader_epoch, last
        )

    async def flush_chunk(self) -> ChunkOffset:
        return await self.queue.run(lambda generation: generation.flush_chunk())

    async def fetch_chunk(self, number: int) -> ChunkReply:
        self.clients.chunk_fetched_at, history = asyncio.get_running_loop().time(), self.history
        if number >= history.chunk_count:
            return ChunkReply(None, history.metadata.ended)
        try:
            return ChunkReply(await history.chunk(number), False)
        except Trimmed:
            raise Refused("expired", "the recorder fell too far behind the world") from None

    async def back_up(self) -> bytes:
        try:
            return encode(await self.history.back_up())
        except Trimmed:
            raise Refused("unavailable", "a newer checkpoint has replaced the one that was being read") from None

    def _on_trouble(self, trouble: Trouble | None) -> None:
        self.queue.refusal = trouble.cause if trouble and trouble.blocks_requests else None
        if self.queue.refusal:
            self.queue.reject_all(self.queue.refusal)

    @property
    def _state(self) -> Literal["running", "paused", "ended"]:
        metadata = self.history.metadata
        return (
            "ended" if metadata.ended else "paused" if metadata.pace.paused or self._at_the_end_of_time else "running"
        )

    @property
    def _at_the_end_of_time(self) -> bool:
        return self.history.metadata.tick >= self._world.last_tick
