"""One spell as leader: a world's generations, one after another. Whatever goes wrong, the answer is a new one."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import NamedTuple

import structlog

from perilune_scheduler.driver import TickDriver
from perilune_scheduler.generation import Generation
from perilune_scheduler.leadership.lease import Lease
from perilune_scheduler.live import LiveWorld
from perilune_scheduler.membership.failure_detector import FailureDetector
from perilune_scheduler.membership.members import ShardAssignment
from perilune_scheduler.persistence.history import History
from perilune_scheduler.timeline import Timeline
from perilune_shared.wire import subjects
from perilune_shared.wire.bus import Bus, Failed
from perilune_shared.wire.control import Unavailable, WorldConfig
from perilune_shared.wire.heartbeats import HEARTBEAT_SECONDS
from perilune_shared.wire.hosting import Superseded
from perilune_shared.wire.racing import race
from perilune_shared.wire.store import Conflict, Store, StoreFault
from perilune_shared.world.errors import InputError
from perilune_shared.world.scenario import Scenario

ServeClients = Callable[[LiveWorld], Awaitable[None]]
"""Serves a world to its clients, until it is cancelled."""

_DISCOVERY_ROUNDS = 3
"""By when every worker has been heard from."""
_MOST_FAULTS = 3
_FAULT_SECONDS = 10.0

_log = structlog.get_logger()


class SchedulerContext(NamedTuple):
    """What a scheduler is given to work with."""

    bus: Bus
    store: Store
    world: str
    name: str
    build: str
    retention: int


class PendingLaunch(NamedTuple):
    config: WorldConfig
    scenario: Scenario
    fingerprint: str
    created: asyncio.Event


class LeaderTerm:
    def __init__(self, context: SchedulerContext, lease: Lease, serve_clients: ServeClients) -> None:
        self._context, self._lease, self._serve_clients = context, lease, serve_clients
        self.detector = FailureDetector(context.bus, context.world, context.name, context.build, self._review_members)
        self.live: LiveWorld | None = None
        self.opened = False
        """Whether `live` is what the store holds."""
        self.pending: PendingLaunch | None = None
        self._generation: Generation | None = None
        self._interruption, self._new_world = asyncio.Event(), asyncio.Event()
        self._leaving = False
        self._faults, self._last_recovery_point = 0, -1

    async def run(self) -> None:
        """Until it has wound up, or raises `Deposed` or `StoreFault`."""
        try:
            await race(self._lease.keep(), self.detector.run(), self._serve_worlds(), self._fly_generations())
        finally:
            if self.live:
                self.live.queue.reject_all("the scheduler is handing over")

    def request_launch(self, pending: PendingLaunch) -> None:
        self.pending = pending
        self._interruption.set()

    def drain(self) -> None:
        self._leaving = True
        self._generation.drain() if self._generation else self._interruption.set()

    async def _serve_worlds(self) -> None:
        while True:
            self._new_world.clear()
            await race(self._new_world.wait(), *([self._serve_clients(self.live)] if self.live else []))

    async def _fly_generations(self) -> None:
        while not self._leaving:
            try:
                history = await self._open()
                self._interruption.clear()
                if not (self.pending or self._leaving):
                    await race(self._interruption.wait(), self._fly(history) if self.live else asyncio.Future())
            except Superseded:
                _log.warning("a worker no longer has its shard")
            except Conflict:
                _log.warning("another scheduler has written to the journal")
            finally:
                self._generation, self.detector.assignment = None, ShardAssignment()
            if self.live:
                self.live.queue.reject_all("the world is recovering")

    async def _open(self) -> History:
        await self._lease.renew()
        history = History(self._context.store, self._context.name, self._context.retention)
        await history.open()
        if pending := self.pending:
            await history.create_world(pending.config, pending.scenario, pending.fingerprint)
            _log.info("created a world", shards=pending.config.shards)
        if self.live and history.recovery_point and self.live.config.id == history.metadata.config.id:
            self.live.history = history
        elif self.live or history.recovery_point:
            if self.live:
                self.live.queue.reject_all("the world has been replaced")
                self.detector.watchdog.reset()
            self.live = LiveWorld(history, self.detector.check) if history.recovery_point else None
            self._new_world.set()
        self.opened, self.pending = True, None
        if pending:
            pending.created.set()
        return history

    async def _fly(self, history: History) -> None:
        self.detector.failed_generations += 1
        self._note_progress(history)
        if others := {step.build for step in history.steps} - {self._context.build}:
            cause = f"build {others.pop()} has flown this world past its last checkpoint, and this is another build"
            self._report(Unavailable(f"{cause}. Start that one and stop it with SIGTERM, or replace the world.", True))
            await asyncio.Future()
        try:
            await self._fly_generation(history, await self._gather(history))
        except (Superseded, Conflict):
            raise
        except Exception as fault:
            foreseen = isinstance(fault, Failed | InputError | StoreFault)
            _log.error("the generation failed", cause=str(fault), exc_info=not foreseen)
            self._generation, self._faults = None, self._faults + 1
            if self._faults >= _MOST_FAULTS and not self._leaving:
                self._report(Unavailable(f"the world cannot go on: {fault}", permanent=True))
                await asyncio.sleep(_FAULT_SECONDS)

    async def _gather(self, history: History) -> ShardAssignment:
        members = self.detector.members
        while (missing := members.missing()) or (history.metadata.tick and members.rounds < _DISCOVERY_ROUNDS):
            if members.rounds >= _DISCOVERY_ROUNDS:
                self._report(Unavailable(f"there is no {' or '.join(missing)} worker"))
            await asyncio.sleep(HEARTBEAT_SECONDS / 2)
        return members.assignment(history.metadata.config.shards)

    async def _fly_generation(self, history: History, assignment: ShardAssignment) -> None:
        assert self.live is not None
        context, detector, queue, metadata = self._context, self.detector, self.live.queue, history.metadata
        health = self.live.health
        number = await history.begin_generation(detector.members.newest_generation)
        physics = [subjects.worker(context.world, "physics", name) for name in assignment.physics]
        automation = [subjects.worker(context.world, "automation", name) for name in assignment.automation]
        driver = TickDriver(
            context.bus, Timeline(metadata.setting, metadata.config.shards), number, physics, automation
        )
        self._generation = generation = Generation(
            driver, history, queue, health, detector.watchdog.aborts, context.build
        )
        detector.generation, detector.assignment, health.trouble = number, assignment, None
        queue.refusal = None
        health.counters.recoveries += bool(history.steps)
        try:
            await detector.send_heartbeat()
            await generation.recover()
            workers = {"physics": len(physics), "automation": len(automation)}
            _log.info("flying", generation=number, time=driver.timeline.time, **workers)
            await generation.fly()
        finally:
            await generation.close()

    def _review_members(self) -> None:
        if self._generation and self.live:
            self._note_progress(self.live.history)
            members, assignment = self.detector.members, self.detector.assignment
            if lost := members.lost(assignment):
                _log.warning("lost a worker", workers=lost)
                self._generation = None
                self._interruption.set()
            elif members.assignment(self.live.config.shards) != assignment:
                self._generation.drain()

    def _note_progress(self, history: History) -> None:
        if history.journal.totals.recovery_point != self._last_recovery_point:
            self._faults, self.detector.failed_generations, self._last_recovery_point = (
                0,
                0,
                history.journal.totals.recovery_point,
            )

    def _report(self, trouble: Unavailable) -> None:
        assert self.live is not None
        if trouble != self.live.health.trouble:
            _log.warning("the world stands still", cause=trouble.cause)
        self.live.health.trouble, self.live.queue.refusal = trouble, trouble.cause
        self.live.queue.reject_all(trouble.cause)
