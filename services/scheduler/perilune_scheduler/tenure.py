"""One spell as leader: a world's generations, one after another. Whatever goes wrong, the answer is a new one."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import NamedTuple

import structlog

from perilune_scheduler.conductor import Conductor
from perilune_scheduler.crew import Seating
from perilune_scheduler.durable.history import History
from perilune_scheduler.durable.lease import Lease
from perilune_scheduler.generation import Generation
from perilune_scheduler.live import LiveWorld
from perilune_scheduler.roll_call import RollCall
from perilune_scheduler.timeline import Timeline
from perilune_shared.wire import subjects
from perilune_shared.wire.bus import Bus, Failed
from perilune_shared.wire.control import Charter, NotNow
from perilune_shared.wire.hosting import Superseded
from perilune_shared.wire.presence import BEAT_SECONDS
from perilune_shared.wire.racing import race
from perilune_shared.wire.store import Conflict, Store, StoreFault
from perilune_shared.world.errors import InputError
from perilune_shared.world.scenario import Scenario

Front = Callable[[LiveWorld], Awaitable[None]]
"""Serves a world to its clients, until it is cancelled."""

_GATHERING_MUSTERS = 3
"""By when every worker has been heard from."""
_MOST_FAULTS = 3
_FAULT_SECONDS = 10.0

_log = structlog.get_logger()


class Post(NamedTuple):
    """What a scheduler is given to work with."""

    bus: Bus
    store: Store
    world: str
    name: str
    build: str
    retention: int


class Proposal(NamedTuple):
    charter: Charter
    scenario: Scenario
    fingerprint: str
    founded: asyncio.Event


class Tenure:
    def __init__(self, post: Post, lease: Lease, front: Front) -> None:
        self._post, self._lease, self._front = post, lease, front
        self.roll_call = RollCall(post.bus, post.world, post.name, post.build, self._review_crew)
        self.live: LiveWorld | None = None
        self.opened = False
        """Whether `live` is what the store holds."""
        self.proposal: Proposal | None = None
        self._generation: Generation | None = None
        self._interruption, self._new_world = asyncio.Event(), asyncio.Event()
        self._leaving = False
        self._faults, self._last_anchor = 0, -1

    async def run(self) -> None:
        """Until it has wound up, or raises `Deposed` or `StoreFault`."""
        try:
            await race(self._lease.keep(), self.roll_call.run(), self._serve_worlds(), self._fly_generations())
        finally:
            if self.live:
                self.live.desk.turn_away("the scheduler is handing over")

    def propose(self, proposal: Proposal) -> None:
        self.proposal = proposal
        self._interruption.set()

    def wind_up(self) -> None:
        self._leaving = True
        self._generation.wind_up() if self._generation else self._interruption.set()

    async def _serve_worlds(self) -> None:
        while True:
            self._new_world.clear()
            await race(self._new_world.wait(), *([self._front(self.live)] if self.live else []))

    async def _fly_generations(self) -> None:
        while not self._leaving:
            try:
                history = await self._open()
                self._interruption.clear()
                if not (self.proposal or self._leaving):
                    await race(self._interruption.wait(), self._fly(history) if self.live else asyncio.Future())
            except Superseded:
                _log.warning("a worker no longer has its shard")
            except Conflict:
                _log.warning("another scheduler has written to the journal")
            finally:
                self._generation, self.roll_call.seating = None, Seating()
            if self.live:
                self.live.desk.turn_away("the world is recovering")

    async def _open(self) -> History:
        await self._lease.renew()
        history = History(self._post.store, self._post.name, self._post.retention)
        await history.open()
        if proposal := self.proposal:
            await history.found(proposal.charter, proposal.scenario, proposal.fingerprint)
            _log.info("founded a world", shards=proposal.charter.shards)
        if self.live and history.anchor and self.live.charter.id == history.ledger.charter.id:
            self.live.history = history
        elif self.live or history.anchor:
            if self.live:
                self.live.desk.turn_away("the world has been replaced")
                self.roll_call.watchdog.acquit()
            self.live = LiveWorld(history, self.roll_call.check) if history.anchor else None
            self._new_world.set()
        self.opened, self.proposal = True, None
        if proposal:
            proposal.founded.set()
        return history

    async def _fly(self, history: History) -> None:
        self.roll_call.setbacks += 1
        self._note_progress(history)
        if others := {step.build for step in history.steps} - {self._post.build}:
            cause = f"build {others.pop()} has flown this world past its last checkpoint, and this is another build"
            self._report(NotNow(f"{cause}. Start that one and stop it with SIGTERM, or replace the world.", True))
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
                self._report(NotNow(f"the world cannot go on: {fault}", lasting=True))
                await asyncio.sleep(_FAULT_SECONDS)

    async def _gather(self, history: History) -> Seating:
        crew = self.roll_call.crew
        while (missing := crew.missing()) or (history.ledger.tick and crew.musters < _GATHERING_MUSTERS):
            if crew.musters >= _GATHERING_MUSTERS:
                self._report(NotNow(f"there is no {' or '.join(missing)} worker"))
            await asyncio.sleep(BEAT_SECONDS / 2)
        return crew.seating(history.ledger.charter.shards)

    async def _fly_generation(self, history: History, seating: Seating) -> None:
        assert self.live is not None
        post, roll_call, desk, ledger = self._post, self.roll_call, self.live.desk, history.ledger
        number = await history.begin_generation(roll_call.crew.newest_generation)
        physics = [subjects.worker(post.world, "physics", name) for name in seating.physics]
        automation = [subjects.worker(post.world, "automation", name) for name in seating.automation]
        conductor = Conductor(post.bus, Timeline(ledger.setting, ledger.charter.shards), number, physics, automation)
        self._generation = generation = Generation(conductor, history, desk, roll_call.watchdog.verdicts, post.build)
        roll_call.generation, roll_call.seating, desk.trouble = number, seating, None
        desk.vitals.recoveries += bool(history.steps)
        try:
            await roll_call.call()
            await generation.recover()
            workers = {"physics": len(physics), "automation": len(automation)}
            _log.info("flying", generation=number, time=conductor.timeline.time, **workers)
            await generation.fly()
        finally:
            await generation.close()

    def _review_crew(self) -> None:
        if self._generation and self.live:
            self._note_progress(self.live.history)
            crew, seating = self.roll_call.crew, self.roll_call.seating
            if lost := crew.lost(seating):
                _log.warning("lost a worker", workers=lost)
                self._generation = None
                self._interruption.set()
            elif crew.seating(self.live.charter.shards) != seating:
                self._generation.wind_up()

    def _note_progress(self, history: History) -> None:
        if history.journal.totals.anchor != self._last_anchor:
            self._faults, self.roll_call.setbacks, self._last_anchor = 0, 0, history.journal.totals.anchor

    def _report(self, trouble: NotNow) -> None:
        assert self.live is not None
        if trouble != self.live.desk.trouble:
            _log.warning("the world stands still", cause=trouble.cause)
        self.live.desk.trouble = trouble
        self.live.desk.turn_away(trouble.cause)
