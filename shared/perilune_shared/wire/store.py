"""The one interface that a scheduler stores through: numbered logs."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import NamedTuple, Protocol, TypeVar

import structlog

from perilune_shared.wire.bus import Unanswered

Answer = TypeVar("Answer")

LARGEST_ENTRY = 2**19
"""In bytes: half of what a broker carries in one message by default."""
LOG_NAMES = ("lease", "journal", "vault")
"""The name that each of a `Store`'s logs has in its stream and its subject."""

_PAUSE, _TRIES_IN_SILENCE = 0.05, 60

_log = structlog.get_logger()


class Conflict(Exception):
    """The log does not end where its writer thought."""


class StoreFault(Exception):
    """The store refuses, or holds something that cannot be read. The message says what."""


class Log(Protocol):
    """Entries are numbered from 1. A method may raise `Unanswered`, having done its work or not, or `StoreFault`."""

    async def append(self, entry: bytes, after: int | None = None) -> int:
        """Returns its position. Raises `Conflict` if `after` is given and is not the last position."""

    async def read(self, position: int) -> bytes | None: ...

    async def span(self) -> range:
        """The positions that are kept. It stops where the next entry will go."""

    async def trim(self, before: int) -> None: ...


class Store(NamedTuple):
    """One world's logs."""

    lease: Log
    journal: Log
    checkpoints: Log


class RetryingLog:
    """A log whose methods repeat their request until the store answers."""

    def __init__(self, log: Log) -> None:
        self._log = log

    async def append(self, entry: bytes, after: int | None = None) -> int:
        """Without `after`, it may leave copies before the position that it returns."""
        try:
            return await _retry(lambda: self._log.append(entry, after))
        except Conflict:
            # The other writer may be an earlier try of ours, whose answer was lost.
            if after is not None and await self.read(after + 1) == entry:
                return after + 1
            raise

    async def read(self, position: int) -> bytes | None:
        return await _retry(lambda: self._log.read(position))

    async def span(self) -> range:
        return await _retry(self._log.span)

    async def trim(self, before: int) -> None:
        await _retry(lambda: self._log.trim(before))


async def _retry(attempt: Callable[[], Awaitable[Answer]]) -> Answer:
    tries = 0
    while True:
        try:
            return await attempt()
        except Unanswered:
            if (tries := tries + 1) == _TRIES_IN_SILENCE:
                _log.warning("the store does not answer; the broker must be up, with JetStream on (nats-server -js)")
            await asyncio.sleep(_PAUSE)
