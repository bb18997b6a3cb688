"""Launches a scenario on the workers at a broker, follows it to its end, and fetches its recording."""

import asyncio
import secrets
import time
from collections import deque
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

import structlog

from perilune._local import Destination, OnChunk, recorded
from perilune._result import Result
from perilune_shared.wire import subjects
from perilune_shared.wire.broker import Broker, Unreachable
from perilune_shared.wire.bus import Bus, Failed, Unanswered
from perilune_shared.wire.codec import decode
from perilune_shared.wire.control import (
    ChunkReply,
    FetchChunk,
    FinalReport,
    FlushChunk,
    Join,
    Launch,
    Poll,
    PollReply,
    Unavailable,
    WorldConfig,
)
from perilune_shared.wire.heartbeats import this_build
from perilune_shared.wire.messages import Event
from perilune_shared.wire.nats_bus import open_bus
from perilune_shared.wire.state import Chunk
from perilune_shared.world.scenario import Scenario

START_SECONDS = 7.0
"""How long a launch waits for workers: long enough for a new scheduler to take a dead one's lease."""
DEFAULT_SHARDS = 12
"""Twelve shards divide evenly among 1, 2, 3, 4, 6 or 12 workers."""
_POLL_SECONDS = 0.05
"""The pause before a request is repeated."""
_ANSWER_SECONDS, _LONGEST_ANSWER_SECONDS = 2.0, 30.0
"""How long an answer is waited for at first, and how much that may grow while none comes."""
_REPORT_SECONDS_A_SHIP = 1e-4
"""The extra time that the final report is given, which is several times what it takes."""
_MOST_EVENTS_KEPT_ALIVE = 1_000_000
"""The result of a world that is kept alive has only its latest events, so that following it takes bounded memory."""

_log = structlog.get_logger()


class RemoteWorld:
    """A world on NATS workers. Once it is launched or joined, any absence of the broker or workers is waited out."""

    def __init__(self, bus: Bus, broker: Broker, require_alive: Callable[[], None] = lambda: None) -> None:
        self._bus, self._broker, self._require_alive = bus, broker, require_alive
        self.config: WorldConfig
        self.attached = False
        """Whether the world was flying before `launch` was called."""

    async def launch(
        self,
        scenario: Scenario,
        *,
        time_scale: float | None = None,
        keep_alive: bool = False,
        replace: bool = False,
        recorded: bool = False,
        shards: int | None = None,
        workers: int = 1,
        patience: float | None = START_SECONDS,
    ) -> None:
        """Launch a scenario, or attach to it if it is flying. Raises `InputError` if another is, or `Unreachable`."""
        shards = shards or (DEFAULT_SHARDS if keep_alive else max(1, min(scenario.ship_count, DEFAULT_SHARDS)))
        config = WorldConfig(secrets.token_hex(8), shards, keep_alive, time_scale, recorded)
        self.config = await self.ask(Launch(this_build(), scenario, config, replace, workers), patience)
        self.attached = self.config.id != config.id
        await self.ask(Join(this_build()))

    async def join(self) -> "ChunkStream":
        """Begin to record, at a checkpoint."""
        self.config = await self.ask(Join(this_build()), START_SECONDS)
        offset = await self.ask(FlushChunk(self.config.id))
        earlier = [event async for _, events in self.stored_events(offset.event_count) for event in events]
        return ChunkStream(self, offset.chunk, earlier)

    async def stored_events(self, count: int) -> AsyncIterator[tuple[int, list[Event]]]:
        """Those of the world's first `count` events that are still kept: in batches, each with its first's index."""
        index = 0
        while index < count:
            poll: PollReply = await self.ask(Poll(self.config.id, index))
            if (first := poll.index - len(poll.events)) < count:
                yield first, poll.events[: count - first]
            index = poll.index

    async def follow(self, show: Callable[[float, int, int], None] = lambda *_: None) -> Result:
        """Follow the world to its end. `show` is told the time, the number of ships, and how many have orders."""
        started, index, leader_epoch = time.perf_counter(), 0, None
        events: deque[Event] = deque(maxlen=_MOST_EVENTS_KEPT_ALIVE if self.config.keep_alive else None)
        while True:
            poll: PollReply = await self.ask(Poll(self.config.id, index, leader_epoch))
            if missed := poll.index - len(poll.events) - index:
                _log.warning("the result will lack events that are no longer kept", count=missed)
            events += poll.events
            index, leader_epoch = poll.index, poll.leader_epoch
            show(poll.time, poll.ships, poll.busy)
            if poll.last:
                report = await self.ask(FinalReport(self.config.id), work=poll.ships * _REPORT_SECONDS_A_SHIP)
                return Result(report, list(events), time.perf_counter() - started)

    async def ask(self, request: Any, patience: float | None = None, work: float = 0.0) -> Any:
        """`work` is how many seconds the answer may take to make. They do not count against `patience`."""
        clock = asyncio.get_running_loop().time
        started = hopeful = clock()
        told = ""
        while True:
            waited = clock() - started
            wait = work + _ANSWER_SECONDS + min(0.5 * waited, patience or _LONGEST_ANSWER_SECONDS)
            try:
                answer = await self._bus.request(subjects.control(self._broker.world), request, wait)
            except Unanswered:
                answer = Unavailable(
                    "no scheduler answers; start `perilune worker scheduler`, on a broker with JetStream"
                )
            except Failed as failure:
                answer = Unavailable(f"its scheduler failed: {failure}", permanent=True)
            if not isinstance(answer, Unavailable):
                return answer
            self._require_alive()
            hopeful = clock() if answer.transient else hopeful + min(work, clock() - started - waited)
            if answer.permanent or (patience and clock() - hopeful > patience):
                raise Unreachable(f"world {self._broker.world!r} at {self._broker.address}: {answer.cause}")
            if waited > START_SECONDS and told != answer.cause:
                _log.warning("waiting for the world", cause=(told := answer.cause))
            await asyncio.sleep(_POLL_SECONDS)


@dataclass
class ChunkStream:
    world: RemoteWorld
    first: int
    earlier_events: list[Event]

    async def chunks(self, stop: asyncio.Event | None = None) -> AsyncIterator[Chunk]:
        """Each chunk once, until the world ends or `stop` is set. The first and the last have a checkpoint."""
        world, number, last = self.world, self.first, None
        while last is None or number <= last:
            reply: ChunkReply = await world.ask(FetchChunk(world.config.id, number))
            if reply.chunk is not None:
                yield decode(reply.chunk)
                number += 1
            if last is None and (reply.ended or (stop and stop.is_set())):
                last = (await world.ask(FlushChunk(world.config.id))).chunk
            elif reply.chunk is None:
                await asyncio.sleep(_POLL_SECONDS)


@asynccontextmanager
async def open_world(broker: Broker, require_alive: Callable[[], None] = lambda: None) -> AsyncIterator[RemoteWorld]:
    """`require_alive` is called while it waits, and may raise to end that."""
    async with open_bus(broker, broker.login) as bus:
        yield RemoteWorld(bus, broker, require_alive)


Show = Callable[[float, int, int], None]


async def fly_remotely(
    scenario: Scenario,
    broker: Broker,
    show: Show = lambda *_: None,
    record: Destination = None,
    require_alive: Callable[[], None] = lambda: None,
    **terms: Any,
) -> Result:
    """`terms` are those of `RemoteWorld.launch`."""
    if record:
        from perilune._recording.writer import Writer

        with Writer(record):  # a file that cannot be written is refused before any world is replaced
            pass
    async with open_world(broker, require_alive) as world:
        await world.launch(scenario, recorded=record is not None, **terms)
        stream = await world.join() if record and world.attached else ChunkStream(world, 0, [])
        return await recorded(record, lambda on_chunk: _follow(world, stream, show, on_chunk), stream.earlier_events)


async def detach(scenario: Scenario, broker: Broker, **terms: Any) -> bool:
    """Returns whether it was flying already."""
    async with open_world(broker) as world:
        await world.launch(scenario, **terms)
        return world.attached


async def _follow(world: RemoteWorld, stream: ChunkStream, show: Show, on_chunk: OnChunk | None) -> Result:
    async def pass_chunks() -> None:
        if on_chunk:
            async for chunk in stream.chunks():
                on_chunk(chunk)

    return (await asyncio.gather(world.follow(show), pass_chunks()))[0]
