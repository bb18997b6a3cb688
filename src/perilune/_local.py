"""Flies a scenario in this process: the three workers, on the memory bus."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from os import PathLike
from typing import Any

from perilune._loading import Source, load
from perilune._result import Result
from perilune_automation.worker import automation_host
from perilune_physics.worker import physics_host
from perilune_scheduler.driver import Listener, TickDriver
from perilune_scheduler.recording.recorder import Recorder
from perilune_scheduler.timeline import Timeline
from perilune_shared.wire import subjects
from perilune_shared.wire.inputs import Input, Spawn
from perilune_shared.wire.memory import MemoryBus
from perilune_shared.wire.messages import Event
from perilune_shared.wire.state import Chunk
from perilune_shared.world.errors import InputError
from perilune_shared.world.scenario import Scenario

Destination = str | PathLike[str] | None
OnChunk = Callable[[Chunk], None]
Watcher = Callable[[Timeline], None]
"""A watcher is shown the timeline after each grant."""


def run(scenario: Source, *, time_scale: float | None = None, record: Destination = None) -> Result:
    """Fly a scenario to its end, at `time_scale` simulated seconds per second or as fast as it can.

    `record` names a file to write the flight to, for `open_recording`.
    """
    checked = load(scenario)
    return wait_for(recorded(record, lambda on_chunk: fly(checked, time_scale, on_chunk=on_chunk)))


def wait_for(flight: Coroutine[Any, Any, Result]) -> Result:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:  # as in a notebook
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(asyncio.run, flight).result()
    return asyncio.run(flight)


@asynccontextmanager
async def local_workers(timeline: Timeline, listener: Listener | None = None) -> AsyncIterator[TickDriver]:
    bus = MemoryBus()
    planners = None
    if timeline.world.options.late_plans == "slip":
        from perilune_automation.runtime.planners import planner_pool

        planners = planner_pool()
    physics, automation = physics_host(bus), automation_host(planners)
    addresses = subjects.worker("local", "physics", "only"), subjects.worker("local", "automation", "only")
    await bus.subscribe(addresses[0], physics.handle)
    await bus.subscribe(addresses[1], automation.handle)
    try:
        yield TickDriver(bus, timeline, 1, addresses[:1], addresses[1:], listener)
    finally:
        physics.close()
        automation.close()
        if planners:
            planners.close()


class Flight:
    """A timeline that is loaded on local workers, with its events so far."""

    def __init__(self, driver: TickDriver, watcher: Watcher | None = None, events: Iterable[Event] = ()) -> None:
        self._driver, self._timeline, self._watcher = driver, driver.timeline, watcher
        self._started, self.events = time.perf_counter(), list(events)
        self._recorder: Recorder | None = None

    async def record(self, on_chunk: OnChunk | None) -> None:
        """Record from the present boundary on. The first chunk and the last have a checkpoint."""
        if on_chunk:
            self._recorder, self._on_chunk = Recorder(self._timeline), on_chunk
            self._driver.listener = self._recorder.observe
            await self._flush_chunk()

    async def admit(self, inputs: list[Input]) -> None:
        self.events += await self._driver.run(self._timeline.admit(inputs))
        await self._flush_chunk()

    async def fly_to(self, tick: int) -> None:
        while (left := tick - self._timeline.tick) > 0 and not self._timeline.finished:
            self.events += await self._driver.step(min(left, self._recorder.most_ticks) if self._recorder else left)
            await self._flush_chunk()
            if self._watcher:
                self._watcher(self._timeline)

    async def finish(self) -> Result:
        await self.fly_to(self._timeline.world.last_tick)
        await self._flush_chunk(with_checkpoint=True)
        report = await self._driver.run(self._timeline.report())
        return Result(report, self.events, time.perf_counter() - self._started)

    async def _flush_chunk(self, with_checkpoint: bool = False) -> None:
        if self._recorder:
            self._on_chunk(await self._driver.run(self._recorder.chunk(with_checkpoint)))


async def fly(
    scenario: Scenario,
    time_scale: float | None = None,
    watcher: Watcher | None = None,
    shards: int = 1,
    on_chunk: OnChunk | None = None,
) -> Result:
    if time_scale is not None and not time_scale > 0.0:
        raise InputError(f"the time scale must be above 0, not {time_scale}")
    timeline = Timeline(scenario.setting, shards)
    async with local_workers(timeline) as driver:
        flight = Flight(driver, watcher)
        await driver.run(timeline.load())
        await flight.record(on_chunk)
        await flight.admit([Spawn(scenario.cast)])
        driver.set_pace(time_scale)
        return await flight.finish()


async def recorded(
    path: Destination, flight: Callable[[OnChunk | None], Awaitable[Result]], earlier_events: Sequence[Event] = ()
) -> Result:
    """Writes any flight's chunks to a file, if one is named."""
    if path is None:
        return await flight(None)
    from perilune._recording.writer import Writer

    with Writer(path, earlier_events) as writer:
        result = await flight(writer.write)
        writer.conclude(result.stats["wall_seconds"])
    return result
