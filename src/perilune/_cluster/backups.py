"""Copies a live world to a file, and back.

The file is a line that names it and its format, and then a `Backup` in one zstd frame with a checksum.
"""

import os
import re
import secrets
from dataclasses import replace
from pathlib import Path

import zstandard

from perilune._cluster.remote import START_SECONDS, RemoteWorld
from perilune_scheduler.persistence.backup import Backup
from perilune_scheduler.persistence.history import EVENT_BATCH
from perilune_shared.formats import FORMAT, FormatError, require_readable
from perilune_shared.wire.codec import Garbled, decode, encode
from perilune_shared.wire.control import STORING_SECONDS, FetchBackup, Join, Restore, WorldConfig
from perilune_shared.wire.heartbeats import this_build
from perilune_shared.wire.nats_bus import LARGEST_MESSAGE
from perilune_shared.world.errors import InputError

_HEADER = b"perilune backup, format %d\n"
_HEADER_PATTERN = re.compile(rb"perilune backup, format (\d{1,9})\n")
_MOST_RESTORED_EVENT_BYTES = LARGEST_MESSAGE // 4
"""A backup is restored in one message, most of which must be left for the ships."""
_FETCH_SECONDS = 10.0
"""How long the scheduler is given at first to read a checkpoint from the store. It is given longer with each try."""


async def fetch_backup(world: RemoteWorld) -> Backup:
    world.config = await world.ask(Join(this_build()), START_SECONDS)
    backup: Backup = decode(await world.ask(FetchBackup(world.config.id), START_SECONDS, _FETCH_SECONDS))
    first = end = 0
    pages: list[bytes] = []
    async for index, events in world.stored_events(backup.event_count):
        if index != end:  # those before have expired
            first, pages = index, []
        pages += [encode(events[start : start + EVENT_BATCH]) for start in range(0, len(events), EVENT_BATCH)]
        end = index + len(events)
    return replace(backup, first_event=first, event_pages=pages) if end == backup.event_count else backup


def restorable(backup: Backup) -> Backup:
    """The backup without the oldest of its events, if it has more than can be restored."""
    pages, first = backup.event_pages, backup.first_event
    excess = sum(map(len, pages)) - _MOST_RESTORED_EVENT_BYTES
    while excess > 0:
        pages, first, excess = pages[1:], first + len(decode(pages[0])), excess - len(pages[0])
    return replace(backup, first_event=first, event_pages=pages)


async def restore_backup(world: RemoteWorld, backup: Backup, replace_world: bool) -> WorldConfig:
    request = Restore(this_build(), secrets.token_hex(8), encode(backup), replace_world)
    if len(request.backup) > LARGEST_MESSAGE - 2**10:
        raise InputError(f"the backup holds {len(request.backup):,} bytes, and the limit is {LARGEST_MESSAGE:,}")
    config: WorldConfig = await world.ask(request, START_SECONDS, STORING_SECONDS)
    world.config = config
    return config


def write_backup(backup: Backup, path: Path) -> None:
    """A file that is there already is replaced only by a whole backup."""
    data = _HEADER % FORMAT + zstandard.ZstdCompressor(write_checksum=True).compress(encode(backup))
    path = path.resolve() if path.is_file() else path
    is_stream = path.exists() and not path.is_file()  # such as /dev/stdout
    draft = path if is_stream else path.with_name(f".{path.name}.{secrets.token_hex(4)}")
    try:
        with draft.open("wb") as file:
            file.write(data)
            if not is_stream:
                file.flush()
                os.fsync(file.fileno())
                draft.replace(path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
    finally:
        if not is_stream:
            draft.unlink(missing_ok=True)


def read_backup(path: Path) -> Backup:
    try:
        with path.open("rb") as file:
            if not (header := _HEADER_PATTERN.fullmatch(file.readline(64))):
                raise InputError(f"{path} is not a backup: it does not begin as those of `perilune backup` do")
            require_readable(str(path), int(header[1]))
            frame = file.read()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    try:
        backup = decode((reader := zstandard.ZstdDecompressor().decompressobj()).decompress(frame))
        if not (reader.eof and isinstance(backup, Backup)):
            raise Garbled
    except (zstandard.ZstdError, Garbled):
        raise InputError(f"{path} is damaged or cut short") from None
    except FormatError as fault:
        raise FormatError(f"{path} cannot be loaded: {fault}") from None
    return backup
