"""A physics or automation worker's side of belonging to a world."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from perilune_shared.wire import subjects
from perilune_shared.wire.broker import Unreachable
from perilune_shared.wire.bus import Bus, Handler
from perilune_shared.wire.codec import Garbled
from perilune_shared.wire.hosting import Host
from perilune_shared.wire.presence import BEAT_SECONDS, Beat, Muster

_LEADERLESS_SECONDS = 1.0
_HANDOVER_SECONDS = 8.0
_ACCUSING_MUSTERS = 10
"""For how long it repeats its accusations. If they are lost, the fault comes again and so do they."""


class Attendance:
    def __init__(self, world: str, beat: Beat, host: Host[Any]) -> None:
        self._world, self._beat, self._host = world, beat, host
        self._muster: Muster | None = None
        self._heard, self._musters = asyncio.Event(), 0

    async def keep_beating(self, bus: Bus) -> None:
        """This may run in a thread of its own, with a bus of its own, so that a busy worker is not taken for dead."""
        while True:
            await self._send_beat(bus)
            await asyncio.sleep(BEAT_SECONDS)

    async def take_up(self, bus: Bus, handler: Handler) -> None:
        await bus.subscribe(subjects.worker(self._world, self._beat.role, self._beat.name), handler)
        await bus.subscribe(subjects.muster(self._world), partial(self._hear, bus))
        self._beat = replace(self._beat, state="willing")
        await self._send_beat(bus)

    async def stay(self) -> None:
        """Until it is cancelled. Raises `Unreachable` if the leader is of another build."""
        while True:
            require_build(await self._next_muster(), self._beat.build)

    async def hand_over(self, bus: Bus) -> None:
        """Returns once its shards have been checkpointed and taken away, or if no leader does that soon."""
        self._beat = replace(self._beat, state="leaving")
        await self._send_beat(bus)
        with suppress(TimeoutError):
            async with asyncio.timeout(_HANDOVER_SECONDS):
                while self._beat.name in (await asyncio.wait_for(self._next_muster(), _LEADERLESS_SECONDS)).seated:
                    pass

    def suspects(self) -> tuple[tuple[str, str], ...]:
        return self._muster.suspects if self._muster else ()

    async def _next_muster(self) -> Muster:
        self._heard.clear()
        await self._heard.wait()
        assert self._muster is not None
        return self._muster

    async def _send_beat(self, bus: Bus) -> None:
        await bus.publish(subjects.beat(self._world), replace(self._beat, generation=self._host.generation))

    async def _hear(self, bus: Bus, muster: Any) -> None:
        if not isinstance(muster, Muster):
            raise Garbled(f"a {type(muster).__name__} is not a muster")
        earlier, self._muster = self._muster, muster
        self._musters += 1
        if self._musters == _ACCUSING_MUSTERS:
            self._beat = replace(self._beat, accusations=())
        self._host.fence(muster.generation)
        self._heard.set()
        if earlier is None or earlier.leader != muster.leader:
            await self._send_beat(bus)


def require_build(muster: Muster, build: str) -> None:
    if muster.build != build:
        raise Unreachable(
            f"the world's scheduler runs build {muster.build}, and refuses this one, {build}. "
            "Install the same release everywhere, or stop the schedulers and start them again from this build."
        )
