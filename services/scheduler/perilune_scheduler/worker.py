"""The scheduler worker: stands by until it has the lease, and leads the world for as long as it keeps that."""

import asyncio
from contextlib import suppress
from functools import partial
from typing import Any

import structlog

from perilune_scheduler.leadership.control import answer_control
from perilune_scheduler.leadership.lease import Deposed, Lease
from perilune_scheduler.leadership.term import LeaderTerm, SchedulerContext, ServeClients
from perilune_scheduler.live import LiveWorld
from perilune_scheduler.persistence.history import RETENTION
from perilune_shared.wire import subjects
from perilune_shared.wire.bus import Bus
from perilune_shared.wire.heartbeats import LeaderHeartbeat, require_build
from perilune_shared.wire.racing import race
from perilune_shared.wire.store import Store

_HANDOVER_SECONDS, _SECONDS_A_SHIP, _RELEASE_SECONDS = 7.0, 3e-5, 1.0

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
        retention: int = RETENTION,
    ) -> None:
        self._context, self._serve_clients = SchedulerContext(bus, store, world, name, build, retention), serve_clients
        self._lease = Lease(store.lease, name)
        self._term: LeaderTerm | None = None

    @property
    def leading(self) -> bool:
        return self._term is not None

    @property
    def live(self) -> LiveWorld | None:
        return self._term.live if self._term else None

    async def run(self, stop: asyncio.Event) -> None:
        """Until `stop` is set and it has handed over. Raises `StoreFault`, or `Unreachable` if it is refused."""
        while not stop.is_set():
            await race(self._lease.acquire(), self._check_leader_build(), stop.wait())
            if not stop.is_set():
                try:
                    await self._lead(stop)
                except Deposed:
                    _log.warning("another scheduler leads now")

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


async def _drain_on(stop: asyncio.Event, term: LeaderTerm) -> None:
    await stop.wait()
    term.drain()
    await asyncio.sleep(_HANDOVER_SECONDS + _SECONDS_A_SHIP * (term.live.info().population if term.live else 0))
    _log.warning("leaving without a last checkpoint")
