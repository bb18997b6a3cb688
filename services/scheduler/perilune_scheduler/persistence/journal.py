"""Records of any size, in one order, on a log. Each is appended only where its writer believes the log to end.

A record takes one entry or several, and counts once its last is stored. Every entry begins with the running totals of
the whole records so far, so the last entry says where things stand, and an event is found by bisection.
"""

import asyncio
import struct
from collections import OrderedDict
from typing import Any, Literal, NamedTuple

from perilune_shared.formats import FORMAT, require_readable
from perilune_shared.wire.codec import Garbled, decode, encode
from perilune_shared.wire.messages import Event
from perilune_shared.wire.store import LARGEST_ENTRY, Log, StoreFault

_HEADER = struct.Struct("!BII5Q")
"""The format, this entry's index in its record, the number of entries in the record, and the totals."""
_READS_AT_ONCE = 16
"""Recovery reads this many entries together. Even the largest are then within what a broker holds for a reader."""
_CACHED_HEADERS, _CACHED_BYTES = 16_384, 8 * 2**20
"""The latest headers and records are kept in memory, since clients that keep up ask only for those."""


class Totals(NamedTuple):
    generation: int = 0
    recovery_point: int = 0
    """The position of the last record that recovery can start from."""
    events: int = 0
    chunks: int = 0
    volume: int = 0
    """The size of the records, in bytes."""


class _Header(NamedTuple):
    format: int
    part: int
    parts: int
    totals: Totals


class Trimmed(Exception):
    """What was asked for is no longer kept."""


class Journal:
    """A record's position is that of its last entry. Reading raises `FormatError` for what a later release wrote."""

    def __init__(self, log: Log) -> None:
        self._log, self._turn = log, asyncio.Lock()
        self.position, self.totals = 0, Totals()
        self.format = FORMAT
        """The format of the last entry."""
        self.dropped = Totals()
        """The totals of the records that can no longer be read."""
        self._dropped_at = 0
        """The position that has those totals. Its entry is the first that is kept, and may be the end of a record."""
        self._headers: OrderedDict[int, _Header] = OrderedDict()
        self._records: OrderedDict[int, tuple[int, Any]] = OrderedDict()
        self._cached_bytes = 0

    async def open(self) -> None:
        if kept := await self._log.span():
            last = await self._header(kept[-1])
            self.format, self.totals = last.format, last.totals
            if kept[0] > 1:
                self._dropped_at, self.dropped = kept[0], (await self._header(kept[0])).totals
        else:
            self._dropped_at = kept.stop - 1
        self.position = kept.stop - 1

    async def append(
        self,
        record: Any,
        *,
        generation: int = 0,
        recovery_point: bool = False,
        events: int = 0,
        chunks: int = 0,
        format: int = FORMAT,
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
                position = await self._log.append(_HEADER.pack(format, part, parts, *totals) + content, after=position)
                self._keep_header(position, _Header(format, part, parts, totals))
            self.position, self.totals, self.format = position, after, format
            if events or chunks:
                self._keep_record(position, len(data), record)

    async def is_overtaken(self) -> bool:
        """Whether another scheduler has written since this one last did."""
        async with self._turn:
            return (await self._log.span()).stop - 1 > self.position

    async def record(self, position: int) -> Any:
        if position in self._records:
            return self._records[position][1]
        header, last = await self._entry(position)
        return await self._assemble(position, header, last)

    async def between(self, position: int, end: int) -> list[Any]:
        """The whole records that follow a position, up to and with the one at `end`."""
        records = []
        for first in range(position + 1, end + 1, _READS_AT_ONCE):
            batch = range(first, end + 1)[:_READS_AT_ONCE]
            for later, (header, content) in zip(batch, await asyncio.gather(*map(self._entry, batch)), strict=True):
                if header.part == header.parts - 1:
                    records.append(await self._assemble(later, header, content))
        return records

    async def events(self, before: int, count: int) -> list[Event]:
        """So many events, which follow the first `before` of the journal's. They must have been stored."""
        events: list[Event] = []
        position = None
        while len(events) < count:
            position, totals = await self.find("events", before + len(events), position)
            stored = (await self.record(position)).events
            first = len(stored) - (totals.events - before - len(events))
            events += stored[first : first + count - len(events)]
        return events

    async def find(
        self, total: Literal["events", "chunks", "volume"], beyond: int, after: int | None = None
    ) -> tuple[int, Totals]:
        """The position of the record that took a total beyond a value, as one must have, and the totals there.

        It searches in growing strides: forward from `after`, if the record is known to follow that position, and
        otherwise back from the end, since it is mostly the latest that is wanted.
        """
        if beyond < getattr(self.dropped, total):
            raise Trimmed
        low, high, stride = max(self._dropped_at, after or 0), self.position, 1
        while high - low > 1:
            middle = (low + high) // 2
            probe, stride = max(high - stride, middle) if after is None else min(low + stride, middle), 2 * stride
            if getattr((await self._header(probe)).totals, total) > beyond:
                high = probe
            else:
                low = probe
        return high, (await self._header(high)).totals

    async def trim_point(self, size: int, needed_after: int) -> tuple[int, Totals]:
        """Where to trim to keep the last `size` bytes and all that follows `needed_after`, and the totals there."""
        position = self._dropped_at
        if (excess := self.totals.volume - max(size, 1)) > self.dropped.volume:
            oldest, _ = await self.find("volume", excess)
            position = min(needed_after, oldest - (await self._header(oldest)).parts)
        if position <= max(self._dropped_at, 1):
            return self._dropped_at, self.dropped
        return position, (await self._header(position)).totals

    async def trim(self, position: int, totals: Totals) -> None:
        if position > self._dropped_at:
            self._dropped_at, self.dropped = position, totals
            await self._log.trim(position)

    async def _assemble(self, position: int, header: _Header, last: bytes) -> Any:
        earlier = [(await self._entry(one))[1] for one in range(position - header.part, position)]
        try:
            record = decode(data := b"".join([*earlier, last]))
        except Garbled as fault:
            raise StoreFault(f"record {position} of the journal is damaged: {fault}") from None
        self._keep_record(position, len(data), record)
        return record

    async def _header(self, position: int) -> _Header:
        return self._headers.get(position) or (await self._entry(position))[0]

    async def _entry(self, position: int) -> tuple[_Header, bytes]:
        if (entry := await self._log.read(position)) is None:
            raise Trimmed
        require_readable(f"entry {position} of the journal", entry[0] if entry else 0)
        if len(entry) <= _HEADER.size or not entry[0]:
            raise StoreFault(f"entry {position} of the journal is damaged: it has no header")
        format, part, parts, *totals = _HEADER.unpack_from(entry)
        self._keep_header(position, header := _Header(format, part, parts, Totals(*totals)))
        return header, entry[_HEADER.size :]

    def _keep_header(self, position: int, header: _Header) -> None:
        self._headers[position] = header
        if len(self._headers) > _CACHED_HEADERS:
            self._headers.popitem(last=False)

    def _keep_record(self, position: int, size: int, record: Any) -> None:
        if position not in self._records:
            while self._records and self._cached_bytes + size > _CACHED_BYTES:
                self._cached_bytes -= self._records.popitem(last=False)[1][0]
            self._records[position], self._cached_bytes = (size, record), self._cached_bytes + size
