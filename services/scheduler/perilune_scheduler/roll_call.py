"""The leader's side of knowing its workers: says that it leads, and hears who is there."""

import asyncio
import random
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from perilune_scheduler.crew import MOST_SILENCE, Crew, Seating
from perilune_scheduler.watchdog import Watchdog
from perilune_shared.wire import subjects
from perilune_shared.wire.bus import Bus, Unanswered
from perilune_shared.wire.checks import Check, Checked
from perilune_shared.wire.codec import Garbled
from perilune_shared.wire.presence import BEAT_SECONDS, Beat, Muster
from perilune_shared.wire.public import Refused

_CHECK_SECONDS = 10.0
_MOST_DOUBLINGS = 4


class RollCall:
    def __init__(self, bus: Bus, world: str, name: str, build: str, on_change: Callable[[], None]) -> None:
        self._bus, self._world, self._name, self._build, self._on_change = bus, world, name, build, on_change
        self.crew, self.watchdog = Crew(), Watchdog()
        self.generation, self.seating = 0, Seating()
        self.setbacks = 0
        """Each doubles the silence that is put up with, in case it is the work itself that keeps workers silent."""

    async def run(self) -> None:
        beats = await self._bus.subscribe(subjects.beat(self._world), self._hear_beat)
        echoes = await self._bus.subscribe(subjects.muster(self._world), self._hear_muster)
        try:
            while True:
                await self.call()
                await asyncio.sleep(BEAT_SECONDS)
        finally:
            await beats.unsubscribe()
            await echoes.unsubscribe()

    async def call(self) -> None:
        muster = Muster(self._name, self._build, self.generation, self.seating.names, tuple(self.watchdog.suspects))
        await self._bus.publish(subjects.muster(self._world), muster)

    async def check(self, check: Check) -> Checked:
        """Have any automation worker read what a client wrote."""
        if names := self.crew.names("automation"):
            with suppress(Unanswered):
                subject = subjects.worker(self._world, "automation", random.choice(names))
                return await self._bus.request(subject, check, _CHECK_SECONDS)  # type: ignore[no-any-return]
        raise Refused("unavailable", "no automation worker answers")

    async def _hear_beat(self, beat: Any) -> None:
        if not isinstance(beat, Beat):
            raise Garbled(f"a {type(beat).__name__} is not a beat")
        if beat.build == self._build:
            self.crew.hear(beat)
            self.watchdog.hear(beat)
            self._on_change()

    async def _hear_muster(self, muster: Any) -> None:
        if isinstance(muster, Muster) and muster.leader == self._name:
            self.crew.count_muster(MOST_SILENCE * 2 ** min(self.setbacks, _MOST_DOUBLINGS))
            self._on_change()
