"""Flies a scenario in this process: the three workers, on the memory bus."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager

from perilune._loading import Source, load
from perilune._result import Result
from perilune_automation.worker import automation_host
from perilune_physics.worker import physics_host
from perilune_scheduler.conductor import Conductor, Listener
from perilune_scheduler.timeline import Timeline
from perilune_shared.wire import subjects
from perilune_shared.wire.inputs import Spawn
from perilune_shared.wire.memory import MemoryBus
from perilune_shared.world.errors import InputError
from perilune_shared.world.scenario import Scenario

Watcher = Callable[[Timeline], None]
"""Is shown the timeline after each grant."""


def run(scenario: Source, *, time_scale: float | None = None) -> Result:
    """Fly a scenario to its end, at `time_scale` simulated seconds per second or as fast as it can."""
    flight = fly(load(scenario), time_scale)
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:  # as in a notebook
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(asyncio.run, flight).result()
    return asyncio.run(flight)


@asynccontextmanager
async def local_workers(timeline: Timeline, listener: Listener | None = None) -> AsyncIterator[Conductor]:
    bus = MemoryBus()
    physics, automation = physics_host(bus), automation_host()
    addresses = subjects.worker("local", "physics", "only"), subjects.worker("local", "automation", "only")
    await bus.subscribe(addresses[0], physics.handle)
    await bus.subscribe(addresses[1], automation.handle)
    try:
        yield Conductor(bus, timeline, 1, addresses[:1], addresses[1:], listener)
    finally:
        physics.close()
        automation.close()


async def fly(
    scenario: Scenario, time_scale: float | None = None, watcher: Watcher | None = None, shards: int = 1
) -> Result:
    if time_scale is not None and not time_scale > 0.0:
        raise InputError(f"the time scale must be above 0, not {time_scale}")
    started, timeline = time.perf_counter(), Timeline(scenario.setting, shards)
    async with local_workers(timeline) as conductor:
        await conductor.carry(timeline.load())
        events = await conductor.carry(timeline.admit([Spawn(scenario.cast)]))
        conductor.set_pace(time_scale)
        while not timeline.finished:
            events += await conductor.step()
            if watcher:
                watcher(timeline)
        report = await conductor.carry(timeline.report())
    return Result(report, events, time.perf_counter() - started)
