"""The scheduler worker: stands by until it has the lease, and leads the world for as long as it keeps that."""

import asyncio
from contextlib import suppress
from functools import partial
from typing import Any

import structlog

from perilune_scheduler.control import answer_control
from perilune_scheduler.durable.history import RETENTION
from perilune_scheduler.durable.lease import Deposed, Lease
from perilune_scheduler.live import LiveWorld
from perilune_scheduler.tenure import Front, Post, Tenure
from perilune_shared.wire import subjects
from perilune_shared.wire.attendance import require_build
from perilune_shared.wire.bus import Bus
from perilune_shared.wire.presence import Muster
from perilune_shared.wire.racing import race
from perilune_shared.wire.store import Store

_HANDOVER_SECONDS, _SECONDS_A_SHIP, _RELEASE_SECONDS = 7.0, 3e-5, 1.0

_log = structlog.get_logger()


class Scheduler:
    def __init__(
        self, bus: Bus, store: Store, world: str, name: str, build: str, front: Front, retention: int = RETENTION
    ) -> None:
        self._post, self._front = Post(bus, store, world, name, build, retention), front
        self._lease = Lease(store.lease, name)
        self._tenure: Tenure | None = None

    @property
    def leading(self) -> bool:
        return self._tenure is not None

    @property
    def live(self) -> LiveWorld | None:
        return self._tenure.live if self._tenure else None

    async def run(self, stop: asyncio.Event) -> None:
        """Until `stop` is set and it has handed over. Raises `StoreFault`, or `Unreachable` if it is refused."""
        while not stop.is_set():
            await race(self._lease.acquire(), self._heed_leader(), stop.wait())
            if not stop.is_set():
                try:
                    await self._lead(stop)
                except Deposed:
                    _log.warning("another scheduler leads now")

    async def _heed_leader(self) -> None:
        bus, musters = self._post.bus, asyncio.Queue[Any]()
        subscription = await bus.subscribe(subjects.muster(self._post.world), musters.put)
        try:
            while True:
                if isinstance(muster := await musters.get(), Muster):
                    require_build(muster, self._post.build)
        finally:
            await subscription.unsubscribe()

    async def _lead(self, stop: asyncio.Event) -> None:
        _log.info("leading")
        post = self._post
        self._tenure = tenure = Tenure(post, self._lease, self._front)
        control = await post.bus.subscribe(subjects.control(post.world), partial(answer_control, tenure, post.build))
        try:
            await race(tenure.run(), _wind_up_on(stop, tenure))
        finally:
            self._tenure = None
            await control.unsubscribe()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._lease.release(), _RELEASE_SECONDS)


async def _wind_up_on(stop: asyncio.Event, tenure: Tenure) -> None:
    await stop.wait()
    tenure.wind_up()
    await asyncio.sleep(_HANDOVER_SECONDS + _SECONDS_A_SHIP * (tenure.live.standing().population if tenure.live else 0))
    _log.warning("leaving without a last checkpoint")
