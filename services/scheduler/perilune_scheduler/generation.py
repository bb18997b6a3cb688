"""One generation of a durable world: recomputes it up to the end of its history, then flies it on.

Each step is flown first and stored next, and only then is anyone told. So the history holds nothing that cannot be
flown, and a step that was never stored is one that nobody has seen.
"""

import asyncio
from dataclasses import replace
from typing import Any

import structlog

from perilune_scheduler.checkpointer import Checkpointer
from perilune_scheduler.conductor import Conductor
from perilune_scheduler.desk import Desk, settle
from perilune_scheduler.durable.history import History
from perilune_scheduler.durable.records import Checkpointed, Founding, Step
from perilune_scheduler.tape import Tape
from perilune_shared.wire.bus import Failed
from perilune_shared.wire.codec import encode
from perilune_shared.wire.control import Splice
from perilune_shared.wire.inputs import Condemn, Input, Spawn
from perilune_shared.wire.messages import Event
from perilune_shared.wire.public import Refused
from perilune_shared.wire.state import WorldReport
from perilune_shared.world.errors import InputError

_RECORDER_PATIENCE = 60.0
"""Seconds that a world is taped for with no recorder asking."""

_log = structlog.get_logger()


class Generation:
    def __init__(self, conductor: Conductor, history: History, desk: Desk, verdicts: list[Condemn], build: str) -> None:
        self._conductor, self._timeline = conductor, conductor.timeline
        self._history, self._ledger = history, history.ledger
        self._desk, self._verdicts, self._build = desk, verdicts, build
        self._checkpointer = Checkpointer(conductor, history, desk)
        self._clock = asyncio.get_running_loop().time
        self._tape: Tape | None = None
        self._wanted = True

    async def recover(self) -> None:
        conductor, timeline, anchor = self._conductor, self._timeline, self._history.anchor
        steps, self._history.steps = self._history.steps, []
        checkpoint = await self._history.read_checkpoint(anchor) if isinstance(anchor, Checkpointed) else None
        await conductor.carry(timeline.load(checkpoint))
        timeline.open_ended = False
        for step in steps:
            if step.inputs or step is steps[-1]:
                while timeline.tick < step.tick:
                    await conductor.step(step.tick - timeline.tick)
            if step.inputs:
                await conductor.carry(timeline.admit(step.inputs))
        self._keep_pace()
        if self._ledger.taped:
            self._start_tape()
            await self._commit([], [], [])
        if isinstance(anchor, Founding) and not self._ledger.peopled:
            await self._admit([Spawn(anchor.cast)], [])
            await self._checkpointer.take_if_due()
        elif steps:
            await self._checkpointer.begin()

    async def fly(self) -> None:
        """Until it is wound up."""
        desk = self._desk
        self._keep_pace()  # from now, so that a paced world does not race to make up for its recovery
        while self._wanted:
            desk.bell.clear()
            await self._serve()
            await self._checkpointer.take_if_due()
            if self._ledger.ended:
                desk.ended.set()
            if self._ledger.ended or self._ledger.pace.paused or self._timeline.finished:
                await desk.wait(None)
            elif (seconds := self._conductor.time_to_next_tick()) > 1e-3:
                await desk.wait(seconds)
            else:
                await self._step()
        await self._checkpointer.take()

    def wind_up(self) -> None:
        """End at the next boundary, with a checkpoint."""
        self._wanted = False
        self._desk.bell.set()

    async def close(self) -> None:
        self._conductor.close()
        await self._checkpointer.close()

    # Errands

    async def report(self, names: list[str] | None) -> WorldReport:
        return await self._conductor.carry(self._timeline.report(names))

    async def change_pace(self, **changes: Any) -> None:
        if (pace := replace(self._ledger.pace, **changes)) != self._ledger.pace:
            await self._history.commit(pace)
            self._keep_pace()

    async def cut(self) -> Splice:
        self._desk.recorder_heard = self._clock()
        if not self._tape:
            self._start_tape()
        await self._commit([], [], [], with_checkpoint=True)
        return Splice(self._history.takes - 1, self._history.cursor)

    async def _serve(self) -> None:
        desk = self._desk
        if verdicts := list(self._verdicts):
            await self._admit(list(verdicts), [])
            del self._verdicts[: len(verdicts)]
        if desk.submissions:
            await self._take_submissions()
        errands, desk.errands = desk.errands, []
        for errand in errands:
            if not errand.done.done():
                settle(errand.done, await errand.work(self))

    async def _take_submissions(self) -> None:
        batch, self._desk.submissions = self._desk.submissions, []
        outcome: float | Refused = Refused("ended", "the world has ended")
        if not self._ledger.ended:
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
        events = await self._conductor.carry(self._timeline.admit(inputs)) if inputs else []
        self._checkpointer.work += self._clock() - started
        await self._commit(inputs, receipts, events)

    async def _step(self) -> None:
        timeline, vitals = self._timeline, self._desk.vitals
        started, tick, guidance_steps = self._clock(), timeline.tick, timeline.guidance_steps
        events = await self._conductor.step(self._tape.most_ticks if self._tape else None)
        await self._commit([], [], events)
        took = self._clock() - started
        self._checkpointer.work += took
        vitals.ticks += timeline.tick - tick
        vitals.tick_seconds += took
        vitals.guidance_steps += timeline.guidance_steps - guidance_steps
        vitals.restarts += sum(event["kind"] == "actor_restart" for event in events)
        if (slack := self._conductor.time_to_next_tick()) < 0.0 and not timeline.finished:
            vitals.overruns += 1
            _log.debug("overrun", tick=timeline.tick, took=took, late=-slack)

    async def _commit(
        self, inputs: list[Input], receipts: list[str], events: list[Event], with_checkpoint: bool = False
    ) -> None:
        timeline, take = self._timeline, None
        if self._tape and self._clock() - self._desk.recorder_heard > _RECORDER_PATIENCE:
            self._tape, self._conductor.listener, timeline.traced = None, None, False
        if self._tape:
            take = encode(await self._conductor.carry(self._tape.take(with_checkpoint)))
        may_end = (self._ledger.peopled or bool(inputs)) and (self._has_duration or not self._ledger.charter.keep_alive)
        ended = may_end and timeline.finished
        step = Step(timeline.tick, inputs, receipts, events, take, timeline.ships, timeline.busy, ended, self._build)
        await self._history.commit(step)

    def _keep_pace(self) -> None:
        """With no pace and no orders, a world that is kept alive waits, where it would race to the ephemeris' end."""
        time_scale = self._ledger.pace.time_scale
        self._conductor.set_pace(time_scale)
        self._timeline.open_ended = not self._has_duration and not (self._ledger.charter.keep_alive and time_scale)

    def _start_tape(self) -> None:
        self._tape = Tape(self._timeline)
        self._conductor.listener = self._tape.hear

    @property
    def _has_duration(self) -> bool:
        return self._timeline.world.options.duration is not None
