"""A recording's file, checked once and then read from the start as often as needed, a chunk at a time."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from perilune._recording.container import CutShort, Damaged, read_messages
from perilune._recording.sky import Sky
from perilune_shared.formats import FormatError
from perilune_shared.wire.codec import Garbled, decode
from perilune_shared.wire.messages import Event
from perilune_shared.world.errors import InputError


class StoredChunk:
    """One chunk of a recording. Its messages stay as bytes until they are asked for."""

    def __init__(self, path: Path, messages: dict[str, list[bytes]]) -> None:
        self._path, self._messages = path, messages
        mark = self.one("take")
        self.time: float = mark["time"]
        self.tick: int = mark["tick"]

    def has(self, topic: str) -> bool:
        return topic in self._messages

    def all(self, topic: str) -> Iterator[Any]:
        """The n-th messages on `tick`, `dialogue`, `trail` and `done` belong together."""
        return (_decoded(self._path, data) for data in self._messages.get(topic, ()))

    def one(self, topic: str) -> Any:
        return next(self.all(topic), None)

    def events(self) -> list[Event]:
        return [event for done in self.all("done") for event in done.events]


class RecordingReader:
    def __init__(self, path: Path) -> None:
        self.path, self.cut_short = path, False
        self.outcome: dict[str, Any] | None = None
        """The stored digest, bodies and run time. None unless the flight was recorded to a planned end."""
        self._chunk_count = 0
        world, excerpts, checkpoints, first, last = None, [], [], b"", b""
        try:
            for topic, data in read_messages(path):
                if topic == "take":
                    first, last, self._chunk_count = first or data, data, self._chunk_count + 1
                elif topic == "checkpoint":
                    checkpoints.append(self._chunk_count)
                elif topic == "world":
                    world = _decoded(path, data)
                elif topic == "ephemeris":
                    excerpts.append(_decoded(path, data))
                elif topic == "outcome":
                    self.outcome = _decoded(path, data)
        except CutShort:
            self.cut_short = True
        if world is None or not first:
            raise InputError(f"{path} {'is cut short' if self.cut_short else 'ends'} before its first checkpoint")
        self.ends_with_checkpoint = self._chunk_count - 1 in checkpoints
        self.start: float = _decoded(path, first)["time"]
        self.end: float = _decoded(path, last)["time"]
        self.last_tick: int = _decoded(path, last)["tick"]
        self.setting: dict[str, Any] = world["setting"]
        self.epoch = datetime.fromisoformat(world["epoch"])
        self.tick_length: float = world["tick"]
        self.earlier_events: list[Event] = world["events"]
        self.sky = Sky(world["bodies"], excerpts, self.start, self.end)

    def chunks(self) -> Iterator[StoredChunk]:
        """Every chunk in order. Of a file that is still being written, only those that it had when it was opened."""
        messages: dict[str, list[bytes]] = defaultdict(list)
        left = self._chunk_count
        with suppress(CutShort):
            for topic, data in read_messages(self.path):
                messages[topic].append(data)
                if topic == "take":
                    yield StoredChunk(self.path, messages)
                    messages, left = defaultdict(list), left - 1
                    if not left:
                        return

    def require_other_file(self, output: Path) -> None:
        if output.exists() and output.samefile(self.path):
            raise InputError(f"{output} is the recording itself; name another file to write")


def _decoded(path: Path, data: bytes) -> Any:
    try:
        return decode(data)
    except Garbled as error:
        raise Damaged(path, error) from None
    except FormatError as error:
        raise FormatError(f"{path} cannot be loaded: {error}") from None
