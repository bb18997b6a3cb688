"""A durable world as its clients see it: a gateway's `WorldView` and `WorldControls`. It lasts through recoveries."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from perilune_scheduler.gateway.world import WorldInfo
from perilune_scheduler.generation import Generation
from perilune_scheduler.health import Health
from perilune_scheduler.persistence.history import History
from perilune_scheduler.persistence.journal import Trimmed
from perilune_scheduler.request_queue import RequestQueue
from perilune_shared.wire.control import ChunkOffset, ChunkReply, PollReply
from perilune_shared.wire.inputs import Input
from perilune_shared.wire.messages import Check, Checked, Event
from perilune_shared.wire.public import Refused
from perilune_shared.wire.state import WorldReport
from perilune_shared.world.setting import build_world

_POLL_EVENTS, _POLL_SECONDS = 20_000, 0.25


class LiveWorld:
    def __init__(self, history: History, check: Callable[[Check], Awaitable[Checked]]) -> None:
        self.history = history
        """Replaced at each recovery."""
        self.config, self.queue, self._check = history.metadata.config, RequestQueue[Generation](), check
        self.health = Health()
        self.counters = self.health.counters

    @property
    def setting(self) -> dict[str, Any]:
        return self.history.metadata.setting

    def info(self) -> WorldInfo:
        history, metadata = self.history, self.history.metadata
        return WorldInfo(
            "ended" if metadata.ended else "paused" if metadata.pace.paused or self._at_the_end_of_time else "running",
            self._time_of(metadata.tick),
            metadata.pace.time_scale,
            metadata.ships,
            metadata.busy,
            history.cursor,
            history.oldest_cursor,
            self.config.id,
            self.health.trouble.cause if self.health.trouble else None,
        )

    async def report(self, names: list[str] | None) -> WorldReport:
        return await self.queue.run(lambda generation: generation.report(names))

    async def events(self, cursor: int, most: int) -> list[Event]:
        try:
            return await self.history.events(cursor, most)
        except Trimmed:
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

    async def check(self, check: Check) -> Checked:
        return await self._check(check)

    async def submit(self, inputs: list[Input], receipt: str | None) -> float:
        return await self.queue.submit(inputs, receipt)

    async def receipt(self, receipt: str) -> float | None:
        if receipt not in self.history.metadata.receipts:
            await self.queue.run(lambda _: asyncio.sleep(0))  # by when any write that was in doubt has been settled
        tick = self.history.metadata.receipts.get(receipt)
        return None if tick is None else self._time_of(tick)

    async def poll(self, cursor: int) -> PollReply:
        """Waits a moment, unless it has much to tell or the world ends."""
        if not self.history.metadata.ended and self.history.cursor - cursor < _POLL_EVENTS:
            with suppress(TimeoutError):
                await asyncio.wait_for(self.health.ended.wait(), _POLL_SECONDS)
        cursor = max(cursor, self.history.oldest_cursor)
        events, now = await self.events(cursor, _POLL_EVENTS), self.info()
        cursor += len(events)
        return PollReply(
            now.time, now.population, now.busy, events, cursor, now.state == "ended" and cursor >= now.cursor
        )

    async def flush_chunk(self) -> ChunkOffset:
        return await self.queue.run(lambda generation: generation.flush_chunk())

    async def fetch_chunk(self, number: int) -> ChunkReply:
        self.health.chunk_fetched_at, history = asyncio.get_running_loop().time(), self.history
        try:
            return (
                ChunkReply(await history.chunk(number), False)
                if number < history.chunks
                else ChunkReply(None, history.metadata.ended)
            )
        except Trimmed:
            raise Refused("expired", "the recorder fell too far behind the world") from None

    @property
    def _at_the_end_of_time(self) -> bool:
        return self.history.metadata.tick >= build_world(self.setting).last_tick

    def _time_of(self, tick: int) -> float:
        return build_world(self.setting).time_of(tick)
