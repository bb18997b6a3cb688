"""Records of any size, in one order, on a log. Each is appended only where its writer believes the log to end.

A record takes one entry or several, and counts once its last is stored. Every entry begins with the running totals of
the whole records so far, so the last entry says where things stand, and an event is found by bisection.
"""

import asyncio
import struct
from typing import Any, Literal, NamedTuple

from perilune_shared.formats import FORMAT, require_readable
from perilune_shared.wire.codec import Garbled, decode, encode
from perilune_shared.wire.store import LARGEST_ENTRY, Log, RetryingLog, StoreFault

_HEADER = struct.Struct("!BII5Q")
"""The format, this entry's index in its record, the number of entries in the record, and the totals."""
_CACHED_HEADERS, _CACHED_BYTES = 16_384, 8 * 2**20


class Totals(NamedTuple):
    generation: int = 0
    recovery_point: int = 0
    """The position of the last record that recovery can start from."""
    events: int = 0
    chunks: int = 0
    volume: int = 0
    """In bytes."""


class _Header(NamedTuple):
    part: int
    parts: int
    totals: Totals


class Trimmed(Exception):
    """What was asked for is no longer kept."""


class Journal:
    """A record's position is that of its last entry."""

    def __init__(self, log: Log) -> None:
        self._log, self._turn = RetryingLog(log), asyncio.Lock()
        self.position, self.totals = 0, Totals()
        self.dropped = Totals()
        """The totals of the records that are no longer kept."""
        self._first = 1
        self._headers: dict[int, _Header] = {}
        self._records: dict[int, tuple[int, Any]] = {}
        self._cached_bytes = 0

    async def open(self) -> None:
        if kept := await self._log.span():
            self.dropped, self.totals = (await self._header(kept[0])).totals, (await self._header(kept[-1])).totals
        self._first, self.position = kept.start, kept.stop - 1

    async def append(
        self, record: Any, *, generation: int = 0, recovery_point: bool = False, events: int = 0, chunks: int = 0
    ) -> None:
        """Raises `Conflict` if another has written since it was opened. If it raises or is cancelled, use a new one."""
        data = encode(record)
        parts = -(-len(data) // LARGEST_ENTRY)
        async with self._turn:
            before, position = self.totals, self.position
            after = Totals(
                max(before.generation, generation),
                position + parts if recovery_point else before.recovery_point,
                before.events + events,
                before.chunks + chunks,
                before.volume + len(data) + parts * _HEADER.size,
            )
            for part in range(parts):
                totals = after if part == parts - 1 else before
                content = data[part * LARGEST_ENTRY : (part + 1) * LARGEST_ENTRY]
                position = await self._log.append(_HEADER.pack(FORMAT, part, parts, *totals) + content, after=position)
                self._keep_header(position, _Header(part, parts, totals))
            self.position, self.totals = position, after
            self._keep_record(position, len(data), record)

    async def record(self, position: int) -> Any:
        if position in self._records:
            return self._records[position][1]
        last = await self._entry(position)
        first = position - (await self._header(position)).part
        data = b"".join([*[await self._entry(earlier) for earlier in range(first, position)], last])
        try:
            record = decode(data)
        except Garbled as fault:
            raise StoreFault(f"record {position} of the journal is damaged: {fault}") from None
        self._keep_record(position, len(data), record)
        return record

    async def since(self, position: int) -> list[Any]:
        """The whole records that follow a position."""
        records = []
        for later in range(position + 1, self.position + 1):
            header = await self._header(later)
            if header.part == header.parts - 1:
                records.append(await self.record(later))
        return records

    async def find(self, total: Literal["events", "chunks", "volume"], beyond: int) -> tuple[int, Totals]:
        """The record that took a total beyond a value, as it must have been, and the totals with that record."""
        if beyond < getattr(self.dropped, total):
            raise Trimmed
        low, high, stride = self._first, self.position, 1
        while high - low > 1:  # from the end in growing strides, since it is mostly the latest that is wanted
            probe, stride = max(high - stride, (low + high) // 2), 2 * stride
            if getattr((await self._header(probe)).totals, total) > beyond:
                high = probe
            else:
                low = probe
        return high, (await self._header(high)).totals

    async def trim(self, needed_from: int, retention: int) -> None:
        """Keep all from a record's position on, and before that about `retention` bytes in all."""
        if (excess := self.totals.volume - retention) > self.dropped.volume:
            first = max(self._first, min(needed_from, (await self.find("volume", excess))[0]))
            self._first, self.dropped = first, (await self._header(first)).totals
            await self._log.trim(first)

    async def _header(self, position: int) -> _Header:
        if position not in self._headers:
            await self._entry(position)
        return self._headers[position]

    async def _entry(self, position: int) -> bytes:
        if (entry := await self._log.read(position)) is None:
            raise Trimmed
        if len(entry) <= _HEADER.size or not entry[0]:
            raise StoreFault(f"entry {position} of the journal is damaged: it has no header")
        require_readable(f"entry {position} of the journal", entry[0])
        _, part, parts, *totals = _HEADER.unpack_from(entry)
        self._keep_header(position, _Header(part, parts, Totals(*totals)))
        return entry[_HEADER.size :]

    def _keep_header(self, position: int, header: _Header) -> None:
        if len(self._headers) >= _CACHED_HEADERS:
            del self._headers[next(iter(self._headers))]
        self._headers[position] = header

    def _keep_record(self, position: int, size: int, record: Any) -> None:
        while self._records and self._cached_bytes + size > _CACHED_BYTES:
            self._cached_bytes -= self._records.pop(next(iter(self._records)))[0]
        if position not in self._records:
            self._records[position], self._cached_bytes = (size, record), self._cached_bytes + size
