"""The MCAP file itself: messages on topics, in compressed and checksummed chunks.

It is written from the library's records and not by its `Writer`, which remembers every chunk for an index. Here memory
stays the same however long the file grows.
"""

import os
import struct
import time
import zlib
from collections.abc import Iterator
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import BinaryIO

import zstandard
from mcap.data_stream import RecordBuilder
from mcap.exceptions import McapError
from mcap.records import Channel, Chunk, DataEnd, Footer, Header, McapRecord, Message, Metadata
from mcap.stream_reader import StreamReader
from mcap.writer import MCAP0_MAGIC

from perilune_shared.formats import FORMAT, require_readable
from perilune_shared.world.errors import InputError

_NAME = "perilune"
_FULL_CHUNK = 16 * 2**10
"""The bytes after which an MCAP chunk is ended: enough to compress well, and little to lose."""
_LONGEST_UNSAVED = 1.0
"""The seconds after which an MCAP chunk is ended in any case: about the most that a killed process loses."""


class CutShort(Exception):
    """The file stops before its end, and is sound up to there."""


class Damaged(InputError):
    def __init__(self, path: Path, cause: object) -> None:
        super().__init__(f"{path} is damaged: {cause}")


class Output:
    """A file that is already there is kept until the first message comes, so a run that cannot start loses nothing."""

    def __init__(self, path: Path) -> None:
        self._path, self._is_new = path, not path.exists()
        try:
            self._file = path.open("ab")
        except OSError as error:
            raise self._unwritable(error) from None
        self._checksum = 0
        self._channels: dict[str, int] = {}
        self._chunk, self._span, self._saved_at = RecordBuilder(), (0, 0), 0.0

    def add(self, topic: str, seconds: float, data: bytes) -> None:
        """`seconds` is simulated time, and never falls."""
        if not self._channels:
            self._begin()
        stamp = round(seconds * 1e9)
        self._span = self._span[0] if self._chunk.count else stamp, stamp
        if topic not in self._channels:
            self._channels[topic] = len(self._channels)
            Channel(self._channels[topic], f"/{topic}", "msgpack", {}, 0).write(self._chunk)
        Message(self._channels[topic], stamp, data, stamp, 0).write(self._chunk)

    def may_save(self) -> None:
        """Marks a place at which a chunk may end."""
        if self._chunk.count >= _FULL_CHUNK or time.monotonic() - self._saved_at > _LONGEST_UNSAVED:
            self.save()

    def save(self) -> None:
        if data := self._chunk.end():  # type: ignore[no-untyped-call]
            start, end = self._span
            self._write(_serialised(Chunk("zstd", zstandard.compress(data), end, start, zlib.crc32(data), len(data))))
        self._saved_at = time.monotonic()

    def close(self) -> None:
        if self._file.closed:
            return
        with self._file:
            if self._channels:
                self.save()
                self._write(_serialised(DataEnd(self._checksum), Footer(0, 0, 0)) + MCAP0_MAGIC)
            elif self._is_new:
                self._path.unlink()

    def _begin(self) -> None:
        if self._path.is_file():
            self._file.truncate(0)
        header = Header("", f"{_NAME}/{version(_NAME)}")
        self._write(MCAP0_MAGIC + _serialised(header, Metadata(_NAME, {"format": str(FORMAT)})))

    def _write(self, data: bytes) -> None:
        """Nothing follows a write that failed, so the file is then only cut short."""
        self._checksum = zlib.crc32(data, self._checksum)
        try:
            self._file.write(data)
            self._file.flush()
        except OSError as error:
            with suppress(OSError):
                self._file.close()
            raise self._unwritable(error) from None

    def _unwritable(self, error: OSError) -> InputError:
        return InputError(f"cannot record to {self._path}: {error.strerror}")


def _serialised(*records: McapRecord) -> bytes:
    builder = RecordBuilder()
    for record in records:
        record.write(builder)
    return builder.end()  # type: ignore[no-untyped-call, no-any-return]


def read_messages(path: Path) -> Iterator[tuple[str, bytes]]:
    """Each message with its topic, in the order written. Raises `CutShort` where the file is, or `InputError`."""
    try:
        file = path.open("rb")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    with file:
        if not MCAP0_MAGIC.startswith(file.read(len(MCAP0_MAGIC))):
            raise InputError(f"{path} is not a recording: it does not begin as an MCAP file does")
        topics: dict[int, str] = {}
        ours = False
        for record in _records(path, file):
            if isinstance(record, Metadata) and record.name == _NAME:
                _check_format(path, record.metadata.get("format", ""))
                ours = True
            elif isinstance(record, Channel):
                topics[record.id] = record.topic.removeprefix("/")
            elif isinstance(record, Message) and ours:
                yield topics.get(record.channel_id, ""), record.data
        if not ours:
            raise InputError(f"{path} is not a recording: it is an MCAP file, but not one of Perilune's")


def _records(path: Path, file: BinaryIO) -> Iterator[McapRecord]:
    """A file that cannot be read to its end is cut short if it lacks the closing magic, and damaged if it has it."""
    size = file.seek(0, os.SEEK_END)
    file.seek(max(0, size - len(MCAP0_MAGIC)))
    closed = size > len(MCAP0_MAGIC) and file.read() == MCAP0_MAGIC
    file.seek(0)
    try:
        yield from StreamReader(file, validate_crcs=True).records
    except (McapError, ValueError, struct.error, zstandard.ZstdError, MemoryError, OverflowError) as error:
        if not closed and file.tell() >= size:
            raise CutShort from None
        raise Damaged(path, f"the data before byte {file.tell():,} fails its checks") from error


def _check_format(path: Path, stated: str) -> None:
    if not stated.isdecimal() or int(stated) < 1:
        raise Damaged(path, f"its format is given as {stated!r}")
    require_readable(str(path), int(stated))
