"""One term of a scheduler as leader: a world's generations, one after another. Whatever goes wrong with one
generation, the answer is to begin the next."""

import asyncio
import secrets
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal, NamedTuple

import structlog

from perilune_scheduler.driver import TickDriver
from perilune_scheduler.generation import Generation
from perilune_scheduler.health import Health, Trouble
from perilune_scheduler.leadership.lease import Lease
from perilune_scheduler.live import LiveWorld
from perilune_scheduler.membership.failure_detector import FailureDetector
from perilune_scheduler.membership.members import ShardAssignment
from perilune_scheduler.persistence.history import History
from perilune_scheduler.timeline import Timeline
from perilune_shared.wire import subjects
from perilune_shared.wire.bus import Bus, Failed
from perilune_shared.wire.heartbeats import HEARTBEAT_SECONDS
from perilune_shared.wire.hosting import Superseded
from perilune_shared.wire.racing import race
from perilune_shared.wire.store import Conflict, Store, StoreFault
from perilune_shared.world.errors import InputError

ServeClients = Callable[[LiveWorld], Awaitable[None]]
"""A function that serves a world to its clients until it is cancelled."""

_DISCOVERY_ROUNDS = 3
"""A new leader has heard from every live worker after this many rounds of heartbeats."""
_MOST_FAULTS = 3
"""After this many generations have raised with no checkpoint in between, the fault is taken to come every time."""
_FAULT_SECONDS = 10.0
"""The pause between the tries that follow, in case a worker has been mended meanwhile."""

_log = structlog.get_logger()


@dataclass
class SchedulerContext:
    """What a scheduler works with in every one of its terms."""

    bus: Bus
    store: Store
    world: str
    name: str
    build: str
    retention: int
    health: Health
    last_history: History | None = None
    """The history that it last led. Comparing the store with it shows if that has been put back to an older copy."""


class PendingWorld(NamedTuple):
    """A world that is to take the place of the present one, between two generations."""

    store: Callable[[History], Awaitable[None]]
    stored: asyncio.Event


class _Refused(Exception):
    """This build cannot load the world's checkpoint, or take in an input that has been stored since."""


class LeaderTerm:
    def __init__(self, context: SchedulerContext, lease: Lease, serve_clients: ServeClients) -> None:
        self._context, self._lease, self._serve_clients = context, lease, serve_clients
        self.health = context.health
        self.detector = FailureDetector(context.bus, context.world, context.name, context.build, self._review_members)
        self.live: LiveWorld | None = None
        self.opened = False
        """Whether `live` is what the store holds."""
        self.pending: PendingWorld | None = None
        self._generation: Generation | None = None
        self._interruption, self._new_world = asyncio.Event(), asyncio.Event()
        self._leaving = False
        self._faults, self._last_recovery_point = 0, -1

    async def run(self) -> None:
        """Lead until drained. Raises `Deposed`, `StoreFault`, or `FormatError` for a journal of a later release."""
        try:
            await race(self._lease.keep(), self.detector.run(), self._serve_worlds(), self._fly_generations())
        finally:
            self.health.reset()
            if self.live:
                self.live.queue.reject_all("the scheduler is handing over")

    async def is_current(self) -> bool:
        """Whether the store confirms, within a second, that it holds nothing newer than this term has read."""
        with suppress(TimeoutError):
            async with asyncio.timeout(1.0):
                return (history := self._context.last_history) is not None and not await history.journal.is_overtaken()
        return False

    def replace_world(self, pending: PendingWorld) -> None:
        self.pending = pending
        self._interruption.set()

    def drain(self) -> None:
        """End the term at the next boundary, with a checkpoint."""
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
                self.health.begin_wait(self._explain_recovery)

    async def _open(self) -> History:
        context = self._context
        await self._lease.renew()
        history = History(context.store, context.name, context.retention)
        await history.open()
        if pending := self.pending:
            await pending.store(history)
            _log.info("stored a new world", shards=history.metadata.config.shards)
        elif context.last_history and history.is_behind(context.last_history):
            await history.fork(secrets.token_hex(8))
            _log.warning("the store has been put back to an older copy, so the world has a new id")
        context.last_history = history
        if self.live and history.start and self.live.config.id == history.metadata.config.id:
            self.live.history = history
        elif self.live or history.start:
            if self.live:
                self.live.queue.reject_all("the world has been replaced")
                self.detector.watchdog.reset()
                self.health.reset()
            self.live = LiveWorld(history, self.health, self.detector.check) if history.start else None
            self._new_world.set()
        self.opened = True
        if pending:
            self.pending = None
            pending.stored.set()
        return history

    async def _fly(self, history: History) -> None:
        self._note_progress(history)
        self.health.begin_wait(self._explain_recovery)
        try:
            await self._fly_generation(history, await self._gather(history))
        except (Superseded, Conflict):
            raise
        except _Refused as refusal:
            await self._stand_still(Trouble("refused", f"this build cannot load the world: {refusal}"))
        except Exception as fault:
            foreseen = isinstance(fault, Failed | InputError | StoreFault)
            _log.error("the generation failed", cause=str(fault), exc_info=not foreseen)
            self._faults += 1
            if self._faults >= _MOST_FAULTS:
                await self._stand_still(Trouble("fault", f"the world cannot go on: {fault}"))

    async def _stand_still(self, trouble: Trouble) -> None:
        self.detector.assignment = ShardAssignment()  # so that a worker which is to be replaced may leave at once
        if not self._leaving:
            self.health.report(trouble)
            await asyncio.sleep(_FAULT_SECONDS)

    async def _gather(self, history: History) -> ShardAssignment:
        """Wait until each role has a worker. A world that has flown before waits to hear from all of them."""
        members = self.detector.members
        while (missing := members.missing()) or (history.metadata.tick and members.rounds < _DISCOVERY_ROUNDS):
            if members.rounds >= _DISCOVERY_ROUNDS:
                self.health.report(Trouble("no_worker", f"there is no {' or '.join(missing)} worker"))
            await asyncio.sleep(HEARTBEAT_SECONDS / 2)
        if (reported := self.health.reported) and not reported.permanent:
            self.health.report(None)
        return members.assignment(history.metadata.config.shards)

    async def _fly_generation(self, history: History, assignment: ShardAssignment) -> None:
        assert self.live is not None
        context, detector, metadata = self._context, self.detector, history.metadata
        number = await history.begin_generation(detector.members.newest_generation)
        physics = [subjects.worker(context.world, "physics", name) for name in assignment.physics]
        automation = [subjects.worker(context.world, "automation", name) for name in assignment.automation]
        timeline = Timeline(metadata.setting, metadata.config.shards)
        driver = TickDriver(context.bus, timeline, number, physics, automation)
        aborts = detector.watchdog.aborts
        self._generation = generation = Generation(
            driver, history, self.live.clients, self.health, aborts, context.build
        )
        detector.generation, detector.assignment = number, assignment
        self.health.counters.recoveries += bool(history.steps)
        try:
            await detector.send_heartbeat()
            try:
                await generation.recover()
            except InputError as fault:
                raise _Refused(fault) from None
            _log.info("flying", generation=number, time=timeline.time, physics=len(physics), automation=len(automation))
            self.health.end_wait()
            self.health.report(None)
            await generation.fly(self._explain_step)
        finally:
            self._generation = None
            await generation.close()

    def _explain_step(self) -> Trouble:
        return self._explain("slow", "the workers are taking long over a step")

    def _explain_recovery(self) -> Trouble:
        return self._explain("recovering", "the world is being loaded and recomputed")

    def _explain(self, code: Literal["slow", "recovering"], otherwise: str) -> Trouble:
        members, assignment = self.detector.members, self.detector.assignment
        for worker in members.silent(assignment):
            return Trouble(code, f"{worker.role} worker {worker.name} has fallen silent")
        for ship, order_id in members.stuck_orders(assignment):
            return Trouble(code, f"automation is taking long over order {order_id!r} of ship {ship!r}", ship)
        return Trouble(code, otherwise)

    def _review_members(self) -> None:
        if self._generation and self.live:
            self._note_progress(self.live.history)
            members, assignment = self.detector.members, self.detector.assignment
            if lost := members.lost(assignment):
                _log.warning("lost a worker", workers=lost)
                self.detector.failed_generations += 1
                self._generation = None
                self._interruption.set()
            elif members.assignment(self.live.config.shards) != assignment:
                self._generation.drain()

    def _note_progress(self, history: History) -> None:
        if (recovery_point := history.journal.totals.recovery_point) != self._last_recovery_point:
            self._faults, self.detector.failed_generations, self._last_recovery_point = 0, 0, recovery_point
