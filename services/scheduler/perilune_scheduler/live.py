"""A durable world as its clients see it: a gateway's `Stage` and `Controls`. It lasts through recoveries."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from perilune_scheduler.desk import Desk
from perilune_scheduler.durable.history import History
from perilune_scheduler.durable.journal import Trimmed
from perilune_scheduler.gateway.stage import Standing
from perilune_shared.wire.checks import Check, Checked
from perilune_shared.wire.control import Bulletin, Footage, Splice
from perilune_shared.wire.inputs import Input
from perilune_shared.wire.messages import Event
from perilune_shared.wire.public import Refused
from perilune_shared.wire.state import WorldReport
from perilune_shared.world.setting import build_world

_BULLETIN_EVENTS, _BULLETIN_SECONDS = 20_000, 0.25


class LiveWorld:
    def __init__(self, history: History, check: Callable[[Check], Awaitable[Checked]]) -> None:
        self.history = history
        """Replaced at each recovery."""
        self.charter, self.desk, self._check = history.ledger.charter, Desk(), check
        self.vitals = self.desk.vitals

    @property
    def setting(self) -> dict[str, Any]:
        return self.history.ledger.setting

    def standing(self) -> Standing:
        history, ledger = self.history, self.history.ledger
        return Standing(
            "ended" if ledger.ended else "paused" if ledger.pace.paused or self._at_the_end_of_time else "running",
            self._time_of(ledger.tick),
            ledger.pace.time_scale,
            ledger.ships,
            ledger.busy,
            history.cursor,
            history.oldest_cursor,
            self.charter.id,
            self.desk.trouble.cause if self.desk.trouble else None,
        )

    async def report(self, names: list[str] | None) -> WorldReport:
        return await self.desk.run(lambda generation: generation.report(names))  # type: ignore[no-any-return]

    async def events(self, cursor: int, most: int) -> list[Event]:
        try:
            return await self.history.events(cursor, most)
        except Trimmed:
            raise Refused("expired", f"the events that follow cursor {cursor:,} are no longer kept") from None

    async def pause(self) -> None:
        await self.desk.run(lambda generation: generation.change_pace(paused=True))

    async def resume(self) -> None:
        if self._at_the_end_of_time:
            raise Refused("ended", "the world has come to the end of its ephemeris")
        await self.desk.run(lambda generation: generation.change_pace(paused=False))

    async def speed(self, time_scale: float | None) -> None:
        await self.desk.run(lambda generation: generation.change_pace(time_scale=time_scale))

    async def stop(self) -> None:
        await self.desk.run(lambda generation: generation.change_pace(stopped=True))

    async def check(self, check: Check) -> Checked:
        return await self._check(check)

    async def submit(self, inputs: list[Input], receipt: str | None) -> float:
        return await self.desk.submit(inputs, receipt)

    async def receipt(self, receipt: str) -> float | None:
        if receipt not in self.history.ledger.receipts:
            await self.desk.run(lambda _: asyncio.sleep(0))  # by when any write that was in doubt has been settled
        tick = self.history.ledger.receipts.get(receipt)
        return None if tick is None else self._time_of(tick)

    async def bulletin(self, cursor: int) -> Bulletin:
        """Waits a moment, unless it has much to tell or the world ends."""
        if not self.history.ledger.ended and self.history.cursor - cursor < _BULLETIN_EVENTS:
            with suppress(TimeoutError):
                await asyncio.wait_for(self.desk.ended.wait(), _BULLETIN_SECONDS)
        cursor = max(cursor, self.history.oldest_cursor)
        events, now = await self.events(cursor, _BULLETIN_EVENTS), self.standing()
        cursor += len(events)
        return Bulletin(
            now.time, now.population, now.busy, events, cursor, now.state == "ended" and cursor >= now.cursor
        )

    async def cut(self) -> Splice:
        return await self.desk.run(lambda generation: generation.cut())  # type: ignore[no-any-return]

    async def footage(self, number: int) -> Footage:
        self.desk.recorder_heard, history = asyncio.get_running_loop().time(), self.history
        try:
            return (
                Footage(await history.take(number), False)
                if number < history.takes
                else Footage(None, history.ledger.ended)
            )
        except Trimmed:
            raise Refused("expired", "the recorder fell too far behind the world") from None

    @property
    def _at_the_end_of_time(self) -> bool:
        return self.history.ledger.tick >= build_world(self.setting).last_tick

    def _time_of(self, tick: int) -> float:
        return build_world(self.setting).time_of(tick)
