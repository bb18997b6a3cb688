"""One generation of a durable world: recomputes it up to the end of its history, then flies it on.

Each step is flown first and stored next, and only then is anyone told. So the history holds nothing that cannot be
flown, and a step that was never stored is one that nobody has seen.
"""

import asyncio
from dataclasses import replace
from typing import Any

import structlog

from perilune_scheduler.driver import TickDriver
from perilune_scheduler.health import Health
from perilune_scheduler.persistence.checkpointer import Checkpointer
from perilune_scheduler.persistence.history import History
from perilune_scheduler.persistence.records import CheckpointStored, Step, WorldCreated
from perilune_scheduler.recording.recorder import Recorder
from perilune_scheduler.request_queue import RequestQueue, settle
from perilune_shared.wire.bus import Failed
from perilune_shared.wire.codec import encode
from perilune_shared.wire.control import ChunkOffset
from perilune_shared.wire.inputs import Input, Spawn, WatchdogAbort
from perilune_shared.wire.messages import Event
from perilune_shared.wire.public import Refused
from perilune_shared.wire.state import WorldReport
from perilune_shared.world.errors import InputError

_RECORDING_TIMEOUT = 60.0
"""Seconds that a world is taped for with no recorder asking."""

_log = structlog.get_logger()


class Generation:
    def __init__(
        self,
        driver: TickDriver,
        history: History,
        queue: RequestQueue["Generation"],
        health: Health,
        aborts: list[WatchdogAbort],
        build: str,
    ) -> None:
        self._driver, self._timeline = driver, driver.timeline
        self._history, self._metadata = history, history.metadata
        self._queue, self._aborts, self._build = queue, aborts, build
        self._health = health
        self._checkpointer = Checkpointer(driver, history, health.counters, queue.wakeup.set)
        self._clock = asyncio.get_running_loop().time
        self._recorder: Recorder | None = None
        self._wanted = True

    async def recover(self) -> None:
        driver, timeline, recovery_point = self._driver, self._timeline, self._history.recovery_point
        steps, self._history.steps = self._history.steps, []
        checkpoint = (
            await self._history.read_checkpoint(recovery_point)
            if isinstance(recovery_point, CheckpointStored)
            else None
        )
        await driver.run(timeline.load(checkpoint))
        timeline.open_ended = False
        for step in steps:
            if step.inputs or step is steps[-1]:
                while timeline.tick < step.tick:
                    await driver.step(step.tick - timeline.tick)
            if step.inputs:
                await driver.run(timeline.admit(step.inputs))
        self._keep_pace()
        if self._metadata.recorded:
            self._start_recorder()
            await self._commit([], [], [])
        if isinstance(recovery_point, WorldCreated) and not self._metadata.populated:
            await self._admit([Spawn(recovery_point.groups)], [])
            await self._checkpointer.take_if_due()
        elif steps:
            await self._checkpointer.begin()

    async def fly(self) -> None:
        """Until it is wound up."""
        queue = self._queue
        self._keep_pace()  # from now, so that a paced world does not race to make up for its recovery
        while self._wanted:
            queue.wakeup.clear()
            await self._serve()
            await self._checkpointer.take_if_due()
            if self._metadata.ended:
                self._health.ended.set()
            if self._metadata.ended or self._metadata.pace.paused or self._timeline.finished:
                await queue.wait(None)
            elif (seconds := self._driver.time_to_next_tick()) > 1e-3:
                await queue.wait(seconds)
            else:
                await self._step()
        await self._checkpointer.take()

    def drain(self) -> None:
        """End at the next boundary, with a checkpoint."""
        self._wanted = False
        self._queue.wakeup.set()

    async def close(self) -> None:
        self._driver.close()
        await self._checkpointer.close()

    # Tasks

    async def report(self, names: list[str] | None) -> WorldReport:
        return await self._driver.run(self._timeline.report(names))

    async def change_pace(self, **changes: Any) -> None:
        if (pace := replace(self._metadata.pace, **changes)) != self._metadata.pace:
            await self._history.commit(pace)
            self._keep_pace()

    async def flush_chunk(self) -> ChunkOffset:
        self._health.chunk_fetched_at = self._clock()
        if not self._recorder:
            self._start_recorder()
        await self._commit([], [], [], with_checkpoint=True)
        return ChunkOffset(self._history.chunks - 1, self._history.cursor)

    async def _serve(self) -> None:
        queue = self._queue
        if aborts := list(self._aborts):
            await self._admit(list(aborts), [])
            del self._aborts[: len(aborts)]
        if queue.submissions:
            await self._take_submissions()
        tasks, queue.tasks = queue.tasks, []
        for task in tasks:
            if not task.done.done():
                settle(task.done, await task.work(self))

    async def _take_submissions(self) -> None:
        batch, self._queue.submissions = self._queue.submissions, []
        outcome: float | Refused = Refused("ended", "the world has ended")
        if not self._metadata.ended:
            inputs = [change for submission in batch for change in submission.inputs]
            try:
                await self._admit(inputs, [submission.receipt for submission in batch if submission.receipt])
            except (Failed, InputError) as fault:
                for submission in batch:
                    settle(submission.done, Refused("internal", f"the world could not take it in: {fault}"))
                raise
            outcome = self._timeline.time
        for submission in batch:
            settle(submission.done, outcome)

    async def _admit(self, inputs: list[Input], receipts: list[str]) -> None:
        started = self._clock()
        events = await self._driver.run(self._timeline.admit(inputs)) if inputs else []
        self._checkpointer.work += self._clock() - started
        await self._commit(inputs, receipts, events)

    async def _step(self) -> None:
        timeline, counters = self._timeline, self._health.counters
        started, tick, guidance_steps = self._clock(), timeline.tick, timeline.guidance_steps
        events = await self._driver.step(self._recorder.most_ticks if self._recorder else None)
        await self._commit([], [], events)
        took = self._clock() - started
        self._checkpointer.work += took
        counters.ticks += timeline.tick - tick
        counters.tick_seconds += took
        counters.guidance_steps += timeline.guidance_steps - guidance_steps
        counters.restarts += sum(event["kind"] == "actor_restart" for event in events)
        if (slack := self._driver.time_to_next_tick()) < 0.0 and not timeline.finished:
            counters.overruns += 1
            _log.debug("overrun", tick=timeline.tick, took=took, late=-slack)

    async def _commit(
        self, inputs: list[Input], receipts: list[str], events: list[Event], with_checkpoint: bool = False
    ) -> None:
        timeline, chunk = self._timeline, None
        if self._recorder and self._clock() - self._health.chunk_fetched_at > _RECORDING_TIMEOUT:
            self._recorder, self._driver.listener, timeline.traced = None, None, False
        if self._recorder:
            chunk = encode(await self._driver.run(self._recorder.chunk(with_checkpoint)))
        may_end = (self._metadata.populated or bool(inputs)) and (
            self._has_duration or not self._metadata.config.keep_alive
        )
        ended = may_end and timeline.finished
        step = Step(timeline.tick, inputs, receipts, events, chunk, timeline.ships, timeline.busy, ended, self._build)
        await self._history.commit(step)

    def _keep_pace(self) -> None:
        """With no pace and no orders, a world that is kept alive waits, where it would race to the ephemeris' end."""
        time_scale = self._metadata.pace.time_scale
        self._driver.set_pace(time_scale)
        self._timeline.open_ended = not self._has_duration and not (self._metadata.config.keep_alive and time_scale)

    def _start_recorder(self) -> None:
        self._recorder = Recorder(self._timeline)
        self._driver.listener = self._recorder.observe

    @property
    def _has_duration(self) -> bool:
        return self._timeline.world.options.duration is not None
