"""Writes a recording's tracks as CSV, JSON Lines or OEM."""

import csv
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TextIO
from urllib.parse import quote

import numpy as np

from perilune._files import writing
from perilune._recording.oem import oem_lines
from perilune._recording.reader import RecordingReader
from perilune._recording.tracks import Track, columns_at, grid, read_tracks
from perilune_shared.world.errors import InputError, unknown

SHORTEST_STEP = 1e-3
MOST_SAMPLES = 10_000_000
"""The most samples that an export takes of one ship."""

_FORMATS = ("csv", "jsonl", "oem")
_HEADER = "ship,time,status,body,x,y,z,vx,vy,vz,altitude,speed,lat,lon,fuel,throttle"
_BATCH = 10_000
"""Samples are worked out and written this many at a time, which bounds the memory that they take."""


def export(reader: RecordingReader, path: Path, format: str, names: Sequence[str] | None, step: float) -> list[Path]:
    """Stations and jump gates are left out unless they are named."""
    if (format := format.lower()) not in _FORMATS:
        raise InputError(unknown("format", format, _FORMATS))
    if step < (least := max(SHORTEST_STEP, (reader.end - reader.start) / MOST_SAMPLES)):
        raise InputError(f"step: must be at least {least:g} s for this recording, not {step:g} s")
    reader.require_other_file(path)
    tracks = [track for track in read_tracks(reader, names or None).values() if names or track.kind == "ship"]
    if format == "oem":
        return _write_oems(reader, tracks, path, step)
    with writing(path) as file:
        (_write_csv if format == "csv" else _write_json_lines)(file, _rows(reader, tracks, step))
    return [path]


def _rows(reader: RecordingReader, tracks: list[Track], step: float) -> Iterator[dict[str, Any]]:
    for track in tracks:
        times = grid(track.start, track.end, step)
        for batch in np.array_split(times, len(times) // _BATCH + 1):
            columns = columns_at(track, reader.sky, batch)
            for values in zip(*(column.tolist() for column in columns.values()), strict=True):
                yield {"ship": track.name, **dict(zip(columns, values, strict=True))}


def _write_csv(file: TextIO, rows: Iterator[dict[str, Any]]) -> None:
    writer = csv.writer(file)
    writer.writerow(_HEADER.split(","))
    for row in rows:
        ship, time, status, body, position, velocity, *numbers = row.values()
        writer.writerow([_as_text(ship), time, status, _as_text(body), *position, *velocity, *numbers])


def _as_text(cell: str) -> str:
    """A spreadsheet takes a cell that starts with one of these for a formula, unless an apostrophe comes first."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell


def _write_json_lines(file: TextIO, rows: Iterator[dict[str, Any]]) -> None:
    file.writelines(json.dumps(row, allow_nan=False) + "\n" for row in rows)


def _write_oems(reader: RecordingReader, tracks: list[Track], path: Path, step: float) -> list[Path]:
    if not tracks:
        raise InputError(f"{reader.path} has no ship; name a station or a jump gate to export it")
    if len(tracks) == 1 and not path.is_dir():
        paths = [path]
    elif path.suffix and not path.is_dir():
        raise InputError(f"an OEM holds one ship, and here are {len(tracks):,}; name one, or a folder to write them to")
    else:
        paths = _files_in(path, [track.name for track in tracks])
    for track, target in zip(tracks, paths, strict=True):
        with writing(target) as file:
            file.writelines(line + "\n" for line in oem_lines(reader, track, step))
    return paths


def _files_in(folder: Path, names: list[str]) -> list[Path]:
    """Names that differ only in letter case are one file on some systems, so the later ones are numbered."""
    taken: dict[str, int] = {}
    paths = []
    for name in names:
        stem = quote(name, safe=" ").replace(".", "%2E")[:200]
        taken[stem.lower()] = count = taken.get(stem.lower(), 0) + 1
        paths.append(folder / (f"{stem}.oem" if count == 1 else f"{stem}.{count}.oem"))
    return paths
