"""Launches a scenario on the workers at a broker, follows it to its end, and fetches its takes."""

import asyncio
import secrets
import time
from collections import deque
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

import structlog

from perilune._result import Result
from perilune_shared.wire import subjects
from perilune_shared.wire.broker import Broker, Unreachable
from perilune_shared.wire.bus import Bus, Failed, Unanswered
from perilune_shared.wire.codec import decode
from perilune_shared.wire.control import Bulletin, Charter, Conclude, Cut, Footage, Join, Launch, NotNow, Poll, Wind
from perilune_shared.wire.messages import Event
from perilune_shared.wire.nats_bus import open_bus
from perilune_shared.wire.presence import this_build
from perilune_shared.wire.takes import Take
from perilune_shared.world.scenario import Scenario

START_SECONDS = 7.0
"""How long it waits for workers at first: long enough for a new scheduler to take a dead one's lease."""
DEFAULT_SHARDS = 12
_POLL_SECONDS, _ANSWER_SECONDS, _LONGEST_ANSWER_SECONDS = 0.05, 2.0, 30.0
_REPORT_SECONDS_A_SHIP = 1e-4
_MOST_EVENTS_KEPT_ALIVE = 1_000_000

_log = structlog.get_logger()


class RemoteWorld:
    """Once it has launched or joined, it waits out any absence of the broker or the workers."""

    def __init__(self, bus: Bus, broker: Broker, require_alive: Callable[[], None] = lambda: None) -> None:
        self._bus, self._broker, self._require_alive = bus, broker, require_alive
        self.charter: Charter
        self.attached = False
        """Whether the world was flying before it came."""

    async def launch(
        self,
        scenario: Scenario,
        *,
        time_scale: float | None = None,
        keep_alive: bool = False,
        replace: bool = False,
        taped: bool = False,
        shards: int | None = None,
        workers: int = 1,
        patience: float | None = START_SECONDS,
    ) -> None:
        """Or attach to it, if it is flying. Raises `InputError` if another is, or `Unreachable`."""
        shards = shards or (DEFAULT_SHARDS if keep_alive else max(1, min(scenario.ship_count, DEFAULT_SHARDS)))
        charter = Charter(secrets.token_hex(8), shards, keep_alive, time_scale, taped)
        self.charter = await self.ask(Launch(this_build(), scenario, charter, replace, workers), patience)
        self.attached = self.charter.id != charter.id
        await self.ask(Join(this_build()))

    async def join(self) -> "Reel":
        """Begin to record, at a checkpoint."""
        self.charter = await self.ask(Join(this_build()), START_SECONDS)
        splice, earlier, cursor = await self.ask(Cut(self.charter.id)), [], 0
        while cursor < splice.cursor:
            bulletin: Bulletin = await self.ask(Poll(self.charter.id, cursor))
            earlier += bulletin.events[: max(0, len(bulletin.events) - (bulletin.cursor - splice.cursor))]
            cursor = bulletin.cursor
        return Reel(self, splice.take, earlier)

    async def follow(self, show: Callable[[float, int, int], None] = lambda *_: None) -> Result:
        """To its end. `show` is told the time, the number of ships, and how many have orders."""
        started, cursor = time.perf_counter(), 0
        events: deque[Event] = deque(maxlen=_MOST_EVENTS_KEPT_ALIVE if self.charter.keep_alive else None)
        while True:
            bulletin: Bulletin = await self.ask(Poll(self.charter.id, cursor))
            if missed := bulletin.cursor - len(bulletin.events) - cursor:
                _log.warning("the result will lack events that are no longer kept", count=missed)
            events += bulletin.events
            cursor = bulletin.cursor
            show(bulletin.time, bulletin.ships, bulletin.busy)
            if bulletin.last:
                report = await self.ask(Conclude(self.charter.id), work=bulletin.ships * _REPORT_SECONDS_A_SHIP)
                return Result(report, list(events), time.perf_counter() - started)

    async def ask(self, request: Any, patience: float | None = None, work: float = 0.0) -> Any:
        """`work` is how many seconds the answer may take to make."""
        clock = asyncio.get_running_loop().time
        started = hopeful = clock()
        told = ""
        while True:
            waited = clock() - started
            wait = work + _ANSWER_SECONDS + min(0.5 * waited, patience or _LONGEST_ANSWER_SECONDS)
            try:
                answer = await self._bus.request(subjects.control(self._broker.world), request, wait)
            except Unanswered:
                answer = NotNow("no scheduler answers; start `perilune worker scheduler`, on a broker with JetStream")
            except Failed as failure:
                answer = NotNow(f"its scheduler failed: {failure}", lasting=True)
            if not isinstance(answer, NotNow):
                return answer
            self._require_alive()
            hopeful = clock() if answer.passing else hopeful
            if answer.lasting or (patience and clock() - hopeful > patience):
                raise Unreachable(f"world {self._broker.world!r} at {self._broker.address}: {answer.cause}")
            if waited > START_SECONDS and told != answer.cause:
                _log.warning("waiting for the world", cause=(told := answer.cause))
            await asyncio.sleep(_POLL_SECONDS)


@dataclass
class Reel:
    world: RemoteWorld
    first: int
    earlier_events: list[Event]

    async def takes(self, stop: asyncio.Event | None = None) -> AsyncIterator[Take]:
        """Each once, until the world ends or `stop` is set. The first and the last have a checkpoint."""
        world, number, last = self.world, self.first, None
        while last is None or number <= last:
            footage: Footage = await world.ask(Wind(world.charter.id, number))
            if footage.take is not None:
                yield decode(footage.take)
                number += 1
            if last is None and (footage.ended or (stop and stop.is_set())):
                last = (await world.ask(Cut(world.charter.id))).take
            elif footage.take is None:
                await asyncio.sleep(_POLL_SECONDS)


@asynccontextmanager
async def open_world(broker: Broker, require_alive: Callable[[], None] = lambda: None) -> AsyncIterator[RemoteWorld]:
    """`require_alive` is called while it waits, and may raise to end that."""
    async with open_bus(broker, broker.login) as bus:
        yield RemoteWorld(bus, broker, require_alive)
