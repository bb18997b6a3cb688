"""Exactly-once requests about a shard, over a bus that promises nothing.

Each request has a generation and a sequence number. A repeat gets the first answer again, and an older generation is
fenced off.
"""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from perilune_shared.formats import Tag
from perilune_shared.wire.bus import Bus, Unanswered
from perilune_shared.wire.codec import Garbled, message
from perilune_shared.wire.messages import Load

Core = TypeVar("Core")

_FIRST_WAIT, _LONGEST_WAIT = 1.0, 8.0
"""A request is repeated after the first of these seconds, and then ever less often, since slow work is not lost."""
_PAUSE = 0.05
"""The seconds between two tries, for when the bus fails at once."""


@message(Tag.ENVELOPE)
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


@message(Tag.FENCED)
@dataclass(frozen=True)
class Fenced:
    """The answer to a request of a generation that the worker does not hold the shard for."""


@message(Tag.BEGIN_SAVE)
@dataclass(frozen=True)
class BeginSave:
    """Asks physics to copy a shard's state and keep it for `FetchSave`, which is quick. The answer is `Ready`."""


@message(Tag.FETCH_SAVE)
@dataclass(frozen=True)
class FetchSave:
    """Asks for the `SavedShard` that `BeginSave` made. Physics answers with its bytes, having asked automation too."""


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
class _HostedShard(Generic[Core]):
    generation: int
    core: Core
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    sequence: int = 0
    answer: Any = None
    failure: Exception | None = None
    """What the shard's work has raised. Its state is then in doubt, so it does no more work."""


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
        self._hosted: dict[int, _HostedShard[Core]] = {}

    async def handle(self, envelope: Any) -> Any:
        if not isinstance(envelope, Envelope):
            raise Garbled(f"a {type(envelope).__name__} is not a request about a shard")
        vacant = envelope.generation == self.generation and envelope.shard not in self._hosted
        if isinstance(envelope.body, Load) and (vacant or envelope.generation > self.generation):
            core = self._open(envelope)
            self.fence(envelope.generation)
            self._hosted[envelope.shard] = _HostedShard(envelope.generation, core)
        hosted = self._hosted.get(envelope.shard)
        if hosted is None or hosted.generation != envelope.generation:
            return Fenced()
        async with hosted.turn:
            if envelope.sequence > hosted.sequence and not hosted.failure:
                try:
                    hosted.answer = await self._work(hosted.core, envelope.body)
                except Superseded:
                    hosted.answer = Fenced()
                except Exception as error:
                    hosted.failure = error
                hosted.sequence = envelope.sequence
            if hosted.failure:
                raise hosted.failure
            return hosted.answer if envelope.sequence == hosted.sequence else None

    def fence(self, generation: int) -> None:
        """Drop the shards of any older generation, for good."""
        if generation > self.generation:
            self.close()
            self.generation = generation

    def close(self) -> None:
        while self._hosted:
            self._close(self._hosted.popitem()[1].core)
