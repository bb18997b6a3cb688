"""The scheduler worker: stands by until it has the lease, and leads the world for as long as it keeps that."""

import asyncio
from contextlib import suppress
from functools import partial
from typing import Any

import structlog

from perilune_scheduler.health import Health
from perilune_scheduler.leadership.control import answer_control
from perilune_scheduler.leadership.lease import Deposed, Lease
from perilune_scheduler.leadership.term import LeaderTerm, SchedulerContext, ServeClients
from perilune_scheduler.live import LiveWorld
from perilune_scheduler.persistence.history import EVENT_RETENTION
from perilune_shared.wire import subjects
from perilune_shared.wire.bus import Bus
from perilune_shared.wire.heartbeats import LeaderHeartbeat, has_disconnected, require_build
from perilune_shared.wire.racing import race
from perilune_shared.wire.store import RetryingLog, Store

_HANDOVER_SECONDS, _SECONDS_A_SHIP = 7.0, 3e-5
"""How long a leader that is told to stop waits for its last checkpoint. A small world is done within Docker's 10 s."""
_RELEASE_SECONDS = 1.0
"""How long it then tries to free the lease, which only saves the next leader a wait."""

_log = structlog.get_logger()


class Scheduler:
    def __init__(
        self,
        bus: Bus,
        store: Store,
        world: str,
        name: str,
        build: str,
        serve_clients: ServeClients,
        retention: int = EVENT_RETENTION,
    ) -> None:
        """`retention` is how many bytes of events are kept."""
        logs = [RetryingLog(log) for log in store]
        self.health, store = Health(logs), Store(*logs)
        self._context = SchedulerContext(bus, store, world, name, build, retention, self.health)
        self._serve_clients = serve_clients
        self._lease = Lease(
            store.lease, name, lambda holder: has_disconnected(bus, subjects.worker(world, "scheduler", holder))
        )
        self._term: LeaderTerm | None = None

    @property
    def leading(self) -> bool:
        return self._term is not None

    def surely_leads(self) -> bool:
        """False if another may have taken over unknown to this one, as when it was frozen or cut off from the store."""
        return self.leading and self._lease.is_fresh()

    @property
    def live(self) -> LiveWorld | None:
        return self._term.live if self._term else None

    async def run(self, stop: asyncio.Event) -> None:
        """Run until `stop` is set and the world has been handed over.

        Raises `StoreFault`, `FormatError` for a store of a later release, or `Unreachable` if the leader is of another
        build.
        """
        await race(self._stand_by_and_lead(stop), self.health.watch())

    async def _stand_by_and_lead(self, stop: asyncio.Event) -> None:
        context = self._context
        # A standby learns that this scheduler has ended when the broker says that nobody listens here.
        await context.bus.subscribe(subjects.worker(context.world, "scheduler", context.name), _ignore)
        await race(self._check_store(), stop.wait())
        while not stop.is_set():
            await race(self._lease.acquire(), self._check_leader_build(), stop.wait())
            if not stop.is_set():
                try:
                    await self._lead(stop)
                except Deposed:
                    _log.warning("another scheduler leads now")

    async def _check_store(self) -> None:
        """Have every log made or checked now, and not when it is first needed."""
        for log in self._context.store:
            await log.span()

    async def _check_leader_build(self) -> None:
        bus, rounds = self._context.bus, asyncio.Queue[Any]()
        subscription = await bus.subscribe(subjects.leader_heartbeat(self._context.world), rounds.put)
        try:
            while True:
                if isinstance(leader_heartbeat := await rounds.get(), LeaderHeartbeat):
                    require_build(leader_heartbeat, self._context.build)
        finally:
            await subscription.unsubscribe()

    async def _lead(self, stop: asyncio.Event) -> None:
        _log.info("leading")
        context = self._context
        self._term = term = LeaderTerm(context, self._lease, self._serve_clients)
        control = await context.bus.subscribe(
            subjects.control(context.world), partial(answer_control, term, context.build)
        )
        try:
            await race(term.run(), _drain_on(stop, term))
        finally:
            self._term = None
            await control.unsubscribe()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._lease.release(), _RELEASE_SECONDS)


async def _ignore(_: Any) -> None:
    pass


async def _drain_on(stop: asyncio.Event, term: LeaderTerm) -> None:
    await stop.wait()
    term.drain()
    await asyncio.sleep(_HANDOVER_SECONDS + _SECONDS_A_SHIP * (term.live.info().population if term.live else 0))
    _log.warning("leaving without a last checkpoint")
