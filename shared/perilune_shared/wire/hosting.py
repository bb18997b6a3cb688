"""Exactly-once requests about a shard, over a bus that promises nothing.

Each request has a generation and a sequence number. A repeat gets the first answer again, and an older generation is
fenced off.
"""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from perilune_shared.wire.bus import Bus, Unanswered
from perilune_shared.wire.codec import message
from perilune_shared.wire.messages import Load

Core = TypeVar("Core")

_FIRST_WAIT, _LONGEST_WAIT, _PAUSE = 1.0, 8.0, 0.05


@message
@dataclass(frozen=True)
class Envelope:
    generation: int
    sequence: int
    shard: int
    partner: str
    """The subject of the shard's automation worker."""
    body: Any


@message
@dataclass(frozen=True)
class Fenced:
    """The answer to a request of a generation that the worker does not hold the shard for."""


class Superseded(Exception):
    """The generation that this work belongs to is over."""


class Caller:
    """Numbers the requests about one shard in one generation, and repeats each until it is answered."""

    def __init__(self, bus: Bus, subject: str, generation: int, shard: int, partner: str = "") -> None:
        self._bus, self._subject, self._generation, self._shard, self._partner = (
            bus,
            subject,
            generation,
            shard,
            partner,
        )
        self._sequence = 0
        self.superseded = False

    async def ask(self, body: Any) -> Any:
        self._sequence += 1
        envelope, wait = Envelope(self._generation, self._sequence, self._shard, self._partner, body), _FIRST_WAIT
        while not self.superseded:
            try:
                answer = await self._bus.request(self._subject, envelope, wait)
            except Unanswered:
                wait = min(2.0 * wait, _LONGEST_WAIT)
                await asyncio.sleep(_PAUSE)
                continue
            if not isinstance(answer, Fenced):
                return answer
            break
        raise Superseded


@dataclass
class _Seat(Generic[Core]):
    generation: int
    core: Core
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    sequence: int = 0
    answer: Any = None


class Host(Generic[Core]):
    """A worker's shards. `Load` opens one, and is then the first request that it works on."""

    def __init__(
        self,
        open_shard: Callable[[Envelope], Core],
        work: Callable[[Core, Any], Awaitable[Any]],
        close_shard: Callable[[Core], None],
    ) -> None:
        self._open, self._work, self._close = open_shard, work, close_shard
        self._generation = 0
        self._seats: dict[int, _Seat[Core]] = {}

    async def handle(self, envelope: Envelope) -> Any:
        if isinstance(envelope.body, Load) and envelope.generation >= self._generation:
            if envelope.generation > self._generation:
                self.close()
                self._generation = envelope.generation
            if envelope.shard not in self._seats:
                self._seats[envelope.shard] = _Seat(envelope.generation, self._open(envelope))
        seat = self._seats.get(envelope.shard)
        if seat is None or seat.generation != envelope.generation:
            return Fenced()
        async with seat.turn:
            if envelope.sequence > seat.sequence:
                try:
                    seat.answer = await self._work(seat.core, envelope.body)
                except Superseded:
                    seat.answer = Fenced()
                seat.sequence = envelope.sequence
            return seat.answer if envelope.sequence == seat.sequence else None

    def close(self) -> None:
        while self._seats:
            self._close(self._seats.popitem()[1].core)
