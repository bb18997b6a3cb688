"""The one interface that a scheduler stores through: numbered logs."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol, TypeVar

from perilune_shared.wire.bus import Unanswered

Answer = TypeVar("Answer")

LARGEST_ENTRY = 2**19
"""The most bytes in one entry: half of what a broker carries in one message by default."""
LOG_NAMES = ("lease", "journal", "vault", "events")
"""The name that each of a `Store`'s logs has in its stream and its subject."""

_PAUSE, _FULL_PAUSE = 0.05, 0.5
"""The seconds before a request is repeated: if it was lost, and if the store was full, which the broker logs."""
_MOST_TRIM_PARTS = 500
"""This keeps a trim from holding up the next checkpoint for minutes. The next trim removes what is left."""


class Conflict(Exception):
    """The log does not end where its writer thought."""


class StoreFault(Exception):
    """The store refuses, or holds something that cannot be read. The message says what."""


class StoreFull(StoreFault):
    """The store has no room. The request may succeed later."""


class Log(Protocol):
    """Entries are numbered from 1. A method may raise `Unanswered`, having done its work or not, or `StoreFault`."""

    async def append(self, entry: bytes, after: int | None = None) -> int:
        """Returns its position. Raises `Conflict` if `after` is given and is not the last position."""

    async def read(self, position: int) -> bytes | None: ...

    async def span(self) -> range:
        """The positions that are kept. It stops where the next entry will go."""

    async def trim(self, before: int) -> bool | None:
        """Returns true if it has removed only some of the entries before a position, and should be called again."""


class Store(NamedTuple):
    """One world's logs."""

    lease: Log
    journal: Log
    checkpoints: Log
    events: Log


@dataclass(eq=False)
class _Call:
    """A call of a log's method that has not returned yet."""

    last_answer: float
    """When it began, or when the store last refused it for want of room."""
    refusal: str | None = None


class RetryingLog:
    """A log whose methods repeat their request until the store answers, and has room."""

    def __init__(self, log: Log) -> None:
        self._log, self._clock = log, asyncio.get_running_loop().time
        self._calls: set[_Call] = set()

    def silence(self) -> float:
        """For how many seconds some request has gone unanswered. This and `full` may be called from any thread."""
        return max((self._clock() - call.last_answer for call in self._calls.copy()), default=0.0)

    def full(self) -> str | None:
        """The store's own words, while some request waits for room."""
        return next((call.refusal for call in self._calls.copy() if call.refusal), None)

    async def append(self, entry: bytes, after: int | None = None) -> int:
        """Without `after`, it may leave copies before the position that it returns."""
        try:
            return await self._retry(lambda: self._log.append(entry, after))
        except Conflict:
            # The other writer may be an earlier try of ours, whose answer was lost.
            if after is not None and await self.read(after + 1) == entry:
                return after + 1
            raise

    async def read(self, position: int) -> bytes | None:
        return await self._retry(lambda: self._log.read(position))

    async def span(self) -> range:
        return await self._retry(self._log.span)

    async def trim(self, before: int) -> None:
        """Each part of a long trim is a request of its own, so that it is not taken for the store's silence."""
        for _ in range(_MOST_TRIM_PARTS):
            if not await self._retry(lambda: self._log.trim(before)):
                return

    async def _retry(self, attempt: Callable[[], Awaitable[Answer]]) -> Answer:
        self._calls.add(call := _Call(self._clock()))
        try:
            while True:
                try:
                    return await attempt()
                except Unanswered:
                    call.refusal = None
                    await asyncio.sleep(_PAUSE)
                except StoreFull as refusal:
                    call.last_answer, call.refusal = self._clock(), str(refusal)
                    await asyncio.sleep(_FULL_PAUSE)
        finally:
            self._calls.discard(call)
