"""One generation of a durable world: recomputes it up to the end of its history, then flies it on.

Each step is flown first and stored next, and only then is anyone told. So the history holds nothing that cannot be
flown, and a step that was never stored is one that nobody has seen.
"""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import structlog

from perilune_scheduler.driver import TickDriver
from perilune_scheduler.health import Health, Trouble
from perilune_scheduler.persistence.checkpointer import Checkpointer
from perilune_scheduler.persistence.history import History
from perilune_scheduler.persistence.records import CheckpointStored, Step, WorldCreated
from perilune_scheduler.recording.recorder import Recorder
from perilune_scheduler.request_queue import RequestQueue, Submission, settle
from perilune_scheduler.transaction import Boundary
from perilune_shared.wire.bus import Failed
from perilune_shared.wire.codec import encode
from perilune_shared.wire.control import ChunkOffset
from perilune_shared.wire.inputs import Despawn, Input, Spawn, WatchdogAbort
from perilune_shared.wire.messages import Event, world_event
from perilune_shared.wire.public import Refused
from perilune_shared.wire.state import WorldReport
from perilune_shared.world.errors import InputError

_RECORDING_TIMEOUT = 60.0
"""A world stops being recorded when nobody has fetched a chunk for this many seconds."""
_SHORTEST_WAIT = 1e-3
"""A tick that is due within this many seconds is flown now, since a timer is no more exact."""
_FULL_STORE_SECONDS = 0.1
"""How often a world that waits for room in its store looks whether there is any."""

_log = structlog.get_logger()


class Clients:
    """What a world's generations share with its clients. It outlasts each generation."""

    def __init__(self) -> None:
        self.queue = RequestQueue[Generation]()
        self.ended = asyncio.Event()
        """It is set once the world has ended."""
        self.chunk_fetched_at = asyncio.get_running_loop().time()


class Generation:
    def __init__(
        self,
        driver: TickDriver,
        history: History,
        clients: Clients,
        health: Health,
        aborts: list[WatchdogAbort],
        build: str,
    ) -> None:
        self._driver, self._timeline = driver, driver.timeline
        self._history, self._metadata = history, history.metadata
        self._clients, self._queue, self._health = clients, clients.queue, health
        self._aborts, self._build = aborts, build
        self._checkpointer = Checkpointer(driver, history, health.counters, self._queue.wakeup.set)
        self._clock = asyncio.get_running_loop().time
        self._recorder: Recorder | None = None
        self._wanted = True

    async def recover(self) -> None:
        """Load the last checkpoint, and recompute the steps since. Raises `InputError` if a worker refuses them."""
        start, steps, self._history.steps = self._history.start, self._history.steps, []
        checkpoint = await self._history.read_checkpoint(start) if isinstance(start, CheckpointStored) else None
        await self._driver.run(self._timeline.load(checkpoint))
        since, upgrading = self._timeline.time, any(step.build != self._build for step in steps)
        recomputed = await self._recompute(steps)
        self._keep_pace()
        if upgrading:
            await self._upgrade(steps, recomputed, since)
        elif self._metadata.recorded:
            self._start_recorder()
            await self._commit([], [], [])
        if isinstance(start, WorldCreated) and not self._metadata.populated:
            await self._admit([Spawn(start.groups)], [])
            await self._checkpointer.take_if_due()
        elif steps and not upgrading:
            await self._checkpointer.begin()

    async def fly(self, explain_wait: Callable[[], Trouble]) -> None:
        """Fly until `drain` is called. `explain_wait` says what the workers are doing, if they take too long."""
        queue, health = self._queue, self._health
        health.counters.lost_seconds += health.lag
        self._keep_pace()  # from now, so that a paced world does not race to make up for its recovery
        while self._wanted:
            queue.wakeup.clear()
            self._note_due_time()
            health.end_wait()
            if self._is_running:
                health.begin_wait(explain_wait)
            await self._serve()
            await self._checkpointer.take_if_due()
            if self._metadata.ended:
                self._clients.ended.set()
            if (seconds := self._seconds_to_wait()) is None or seconds > _SHORTEST_WAIT:
                self._note_due_time()
                health.end_wait()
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

    # Tasks, which clients queue.

    async def report(self, names: list[str] | None, brief: bool) -> WorldReport:
        return await self._driver.run(self._timeline.brief_report(names) if brief else self._timeline.report(names))

    async def change_pace(self, **changes: Any) -> None:
        if (pace := replace(self._metadata.pace, **changes)) != self._metadata.pace:
            await self._history.commit(pace)
            self._keep_pace()
            self._note_due_time()

    async def flush_chunk(self) -> ChunkOffset:
        self._clients.chunk_fetched_at = self._clock()
        if not self._recorder:
            self._start_recorder()
        await self._commit([], [], [], with_checkpoint=True)
        return ChunkOffset(self._history.chunk_count - 1, self._history.event_count)

    # Recovery

    async def _recompute(self, steps: list[Step]) -> list[Event]:
        driver, timeline = self._driver, self._timeline
        timeline.open_ended, events = False, []
        if slips := list[Input](slip for step in steps for slip in step.slips):
            await driver.run(timeline.admit(slips))
        for step in steps:
            if step.inputs or step is steps[-1]:
                while timeline.tick < step.tick:
                    events += await driver.step(step.tick - timeline.tick)
            if step.inputs:
                events += await driver.run(timeline.admit(step.inputs))
        timeline.take_planning()  # the journal has those slips already
        return events

    async def _upgrade(self, steps: list[Step], recomputed: list[Event], since: float) -> None:
        """Go on from steps that another build flew, and that this one has flown again with other bits.

        The new flight and the events that tell of it are stored in one record, a checkpoint. A crash before that has
        changed nothing, and after it no step of the other build is left to recompute. A recording ends here.
        """
        published = [event for step in steps for event in step.events]
        despawned = [change.ship for step in steps for change in step.inputs if isinstance(change, Despawn)]
        unpublished = self._timeline.reconciler.reconcile(published, recomputed, despawned)
        facts = {"from_build": steps[-1].build, "to_build": self._build, "recomputed_since": since}
        await self._checkpointer.take([world_event(self._timeline.time, "upgraded", **facts), *unpublished])
        _log.warning("recomputed what another build had flown", **facts)
        await self._commit([], [], [])

    # Flight

    async def _serve(self) -> None:
        queue = self._queue
        if aborts := list(self._aborts):
            await self._admit(list(aborts), [])
            del self._aborts[: len(aborts)]
        submissions, queue.submissions = queue.submissions, []
        for submission in submissions:
            await self._transact(submission)
        tasks, queue.tasks = queue.tasks, []
        for task in tasks:
            if not task.done.done():
                settle(task.done, await task.work(self))

    async def _transact(self, submission: Submission) -> None:
        timeline, metadata, transaction = self._timeline, self._metadata, submission.transaction
        try:
            found = await self._driver.run(timeline.look_up(transaction.query))
            boundary = Boundary(timeline.world, timeline.time, metadata.ended, timeline.ships, metadata.receipts, found)
            if (decision := transaction.decide(boundary)).inputs:
                await self._admit(decision.inputs, decision.receipts)
        except (Failed, InputError) as fault:
            settle(submission.done, Refused("internal", f"the world could not take it in: {fault}"))
            raise
        settle(submission.done, None)

    async def _admit(self, inputs: list[Input], receipts: list[str]) -> None:
        started = self._clock()
        events = await self._driver.run(self._timeline.admit(inputs)) if inputs else []
        self._checkpointer.work += self._clock() - started
        await self._commit(inputs, receipts, events)

    async def _step(self) -> None:
        timeline, counters = self._timeline, self._health.counters
        counters.lost_seconds += self._driver.limit_catch_up()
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
        if self._recorder and self._clock() - self._clients.chunk_fetched_at > _RECORDING_TIMEOUT:
            self._recorder, self._driver.listener, timeline.traced = None, None, False
        if self._recorder:
            chunk = encode(await self._driver.run(self._recorder.chunk(with_checkpoint)))
        populated = self._metadata.populated or bool(inputs)
        may_end = populated and (self._has_duration or not self._metadata.config.keep_alive)
        ended = self._metadata.finished or (may_end and timeline.finished)
        slips, planning_seconds = timeline.take_planning()
        self._checkpointer.work += planning_seconds
        self._health.counters.slips += len(slips)
        counts = timeline.ships, timeline.busy
        await self._history.commit(
            Step(timeline.tick, inputs, receipts, events, chunk, *counts, ended, self._build, slips)
        )

    def _keep_pace(self) -> None:
        """With no pace and no orders, a world that is kept alive waits, where it would race to the ephemeris' end."""
        time_scale = self._metadata.pace.time_scale
        self._driver.set_pace(time_scale, self._metadata.config.keep_alive)
        self._timeline.open_ended = not self._has_duration and not (self._metadata.config.keep_alive and time_scale)

    def _seconds_to_wait(self) -> float | None:
        """How long it is until the next tick can be flown. None if only a request can change that."""
        if not self._is_running:
            return None
        return _FULL_STORE_SECONDS if self._health.store_is_full else self._driver.time_to_next_tick()

    def _note_due_time(self) -> None:
        paced = self._is_running and self._driver.time_scale is not None
        self._health.next_tick_due = self._clock() + self._driver.time_to_next_tick() if paced else None

    @property
    def _is_running(self) -> bool:
        return not (self._metadata.ended or self._metadata.pace.paused or self._timeline.finished)

    def _start_recorder(self) -> None:
        self._recorder = Recorder(self._timeline)
        self._driver.listener = self._recorder.observe

    @property
    def _has_duration(self) -> bool:
        return self._timeline.world.options.duration is not None
