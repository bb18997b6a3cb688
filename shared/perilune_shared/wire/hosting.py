"""Exactly-once requests about a shard, over a bus that promises nothing.

Each request has a generation and a sequence number. A repeat gets the first answer again, and an older generation is
fenced off.
"""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from perilune_shared.wire.bus import Bus, Unanswered
from perilune_shared.wire.codec import Garbled, message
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

    def __post_init__(self) -> None:
        if not type(self.generation) is type(self.sequence) is type(self.shard) is int:
            raise TypeError("an envelope's numbers must be whole")


@message
@dataclass(frozen=True)
class Fenced:
    """The answer to a request of a generation that the worker does not hold the shard for."""


@message
@dataclass(frozen=True)
class Stash:
    """Asks physics to save a shard and keep that aside, which is quick. Answered by `Ready`."""


@message
@dataclass(frozen=True)
class Collect:
    """Answered by the `SavedShard` that was stashed, encoded."""


class Superseded(Exception):
    """The generation that this work belongs to is over."""


class Caller:
    """Numbers the requests about one shard in one generation, and repeats each until it is answered."""

    def __init__(self, bus: Bus, subject: str, generation: int, shard: int, partner: str = "") -> None:
        self._bus, self._subject, self._partner = bus, subject, partner
        self._generation, self._shard, self._sequence = generation, shard, 0
        self._turn = asyncio.Lock()
        self.superseded = False

    async def ask(self, body: Any) -> Any:
        clock = asyncio.get_running_loop().time
        async with self._turn:
            self._sequence += 1
            envelope, started = Envelope(self._generation, self._sequence, self._shard, self._partner, body), clock()
            while not self.superseded:
                try:
                    wait = min(_FIRST_WAIT + clock() - started, _LONGEST_WAIT)
                    answer = await self._bus.request(self._subject, envelope, wait)
                except Unanswered:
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
    failure: Exception | None = None
    """Once its work has raised, its state is in doubt, and it does no more."""


class Host(Generic[Core]):
    """A worker's shards. `Load` opens one, and is then the first request that it works on."""

    def __init__(
        self,
        open_shard: Callable[[Envelope], Core],
        work: Callable[[Core, Any], Awaitable[Any]],
        close_shard: Callable[[Core], None],
    ) -> None:
        self._open, self._work, self._close = open_shard, work, close_shard
        self.generation = 0
        self._seats: dict[int, _Seat[Core]] = {}

    async def handle(self, envelope: Any) -> Any:
        if not isinstance(envelope, Envelope):
            raise Garbled(f"a {type(envelope).__name__} is not a request about a shard")
        vacant = envelope.generation == self.generation and envelope.shard not in self._seats
        if isinstance(envelope.body, Load) and (vacant or envelope.generation > self.generation):
            core = self._open(envelope)
            self.fence(envelope.generation)
            self._seats[envelope.shard] = _Seat(envelope.generation, core)
        seat = self._seats.get(envelope.shard)
        if seat is None or seat.generation != envelope.generation:
            return Fenced()
        async with seat.turn:
            if envelope.sequence > seat.sequence and not seat.failure:
                try:
                    seat.answer = await self._work(seat.core, envelope.body)
                except Superseded:
                    seat.answer = Fenced()
                except Exception as error:
                    seat.failure = error
                seat.sequence = envelope.sequence
            if seat.failure:
                raise seat.failure
            return seat.answer if envelope.sequence == seat.sequence else None

    def fence(self, generation: int) -> None:
        """Drop the shards of any older generation, for good."""
        if generation > self.generation:
            self.close()
            self.generation = generation

    def close(self) -> None:
        while self._seats:
            self._close(self._seats.popitem()[1].core)
