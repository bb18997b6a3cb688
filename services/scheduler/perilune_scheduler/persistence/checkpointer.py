"""Takes checkpoints. The world stands still only while its shards copy their state. Storing the copies, and then
trimming the journal, is done in the background."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import replace

import structlog

from perilune_scheduler.driver import TickDriver
from perilune_scheduler.health import Counters
from perilune_scheduler.persistence.history import History
from perilune_scheduler.persistence.records import CheckpointStored
from perilune_shared.wire.hosting import BeginSave, FetchSave
from perilune_shared.wire.messages import Event

_LEAST_WORK, _WORK_PER_COST = 1.0, 5.0
"""A checkpoint is due when recomputing would take this many seconds, and this many times as long as the last took."""
_LEAST_BATCH_WORK = 10.0
"""The seconds for a world with no pace and no players, which would rather finish sooner than recover sooner."""
_MOST_ENTRIES = 1_000
"""A checkpoint is also due when recovery would have this many entries of the journal to read."""

_log = structlog.get_logger()


class Checkpointer:
    def __init__(self, driver: TickDriver, history: History, counters: Counters, on_done: Callable[[], None]) -> None:
        """`on_done` is called when background work ends, after which `take_if_due` raises whatever that raised."""
        self._driver, self._history, self._counters, self._on_done = driver, history, counters, on_done
        self._clock = asyncio.get_running_loop().time
        self.work = 0.0
        """The real seconds that the world has taken to fly since the last checkpoint."""
        self._cost, self._position = 0.0, history.journal.position
        self._storing: asyncio.Task[None] | None = None
        self._compacting: asyncio.Task[None] | None = None

    async def take_if_due(self) -> None:
        if self._compacting and self._compacting.done():
            await self._compacting
            self._compacting = None
        if self._storing and self._storing.done():
            await self._finish()
            if not self._compacting:
                self._compacting = asyncio.create_task(self._history.compact(self._position))
                self._compacting.add_done_callback(lambda _: self._on_done())
        if not self._storing and self._is_due():
            await self.begin()

    async def take(self, events: Sequence[Event] = ()) -> None:
        """Returns once the present moment is stored, and these events are published with it."""
        await self._finish()
        await self.begin(events)
        await self._finish()

    async def begin(self, events: Sequence[Event] = ()) -> None:
        started, timeline = self._clock(), self._driver.timeline
        begun = replace(self._history.begin_checkpoint(timeline.own_state()), events=list(events))
        self.work, self._position = 0.0, begun.after
        await self._driver.ask(dict.fromkeys(range(timeline.shard_count), BeginSave()))
        self._storing = asyncio.create_task(self._store(begun, started, self._clock() - started))
        self._storing.add_done_callback(lambda _: self._on_done())

    async def close(self) -> None:
        tasks = [task for task in (self._storing, self._compacting) if task]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def _is_due(self) -> bool:
        is_batch = self._driver.time_scale is None and not self._history.metadata.config.keep_alive
        enough_work = max(_LEAST_BATCH_WORK if is_batch else _LEAST_WORK, _WORK_PER_COST * self._cost)
        return self.work > enough_work or self._history.journal.position - self._position > _MOST_ENTRIES

    async def _finish(self) -> None:
        if self._storing:
            await self._storing
            self._storing = None

    async def _store(self, begun: CheckpointStored, started: float, standstill: float) -> None:
        await self._history.store_checkpoint(begun, self._parts())
        self._cost = self._clock() - started
        self._counters.checkpoints += 1
        _log.debug("checkpoint", tick=begun.metadata.tick, took=self._cost, standstill=standstill)

    async def _parts(self) -> AsyncIterator[bytes]:
        """The shards' copies are fetched one at a time, so that a tick never waits behind more than one."""
        for shard in range(self._driver.timeline.shard_count):
            yield (await self._driver.ask({shard: FetchSave()}))[shard]
