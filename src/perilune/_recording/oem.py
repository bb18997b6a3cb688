"""One track as a CCSDS Orbit Ephemeris Message, version 2.0 (CCSDS 502.0-B-2), in its plain-text form."""

from collections.abc import Iterator
from datetime import UTC, datetime

import erfa
import numpy as np

from perilune._recording.reader import RecordingReader
from perilune._recording.tracks import Arc, Track, grid
from perilune_shared.wire.segments import Floats
from perilune_shared.world.epoch import DAY, J2000, terrestrial_time

_DEGREE = 7
"""The degree of Lagrange interpolation that an OEM asks for. It holds a low orbit to 0.1 m at steps of 60 s."""
_DIGITS = 6
"""The decimal places of a second in an epoch. Each state is sampled at its epoch as that is printed."""
_CLOSEST = 1e-3
"""In steps. A sample nearer than this to a segment's end would make interpolation ill-conditioned."""


def oem_lines(reader: RecordingReader, track: Track, step: float) -> Iterator[str]:
    """Each arc is a segment, so that no reader interpolates across an impulse, an ignition or a change of centre."""
    yield from (
        "CCSDS_OEM_VERS = 2.0",
        f"CREATION_DATE = {datetime.now(UTC):%Y-%m-%dT%H:%M:%S}",
        "ORIGINATOR = PERILUNE",
    )
    arcs = list(track.arcs())
    for arc in arcs:
        if len(times := _sample_times(arc, step)) == 1 and arc is not arcs[-1]:
            continue
        states, epochs = track.at(times, arc), _in_utc(reader.epoch, times)
        centre = reader.sky.bodies[states["body"][0]].name.upper()
        metadata = {
            "OBJECT_NAME": track.name,
            "OBJECT_ID": track.name,
            "CENTER_NAME": "MOON" if centre == "LUNA" else centre,
            "REF_FRAME": "ICRF",
            "TIME_SYSTEM": "UTC",
            "START_TIME": epochs[0],
            "STOP_TIME": epochs[-1],
        }
        if len(times) > 1:
            metadata |= {"INTERPOLATION": "LAGRANGE", "INTERPOLATION_DEGREE": str(min(_DEGREE, len(times) - 1))}
        yield from ("", "META_START", *(f"{key} = {_ascii(value)}" for key, value in metadata.items()), "META_STOP", "")
        for epoch, position, velocity in zip(epochs, states["position"] / 1e3, states["velocity"] / 1e3, strict=True):
            yield " ".join([epoch, *(f"{value:.15e}" for value in (*position, *velocity))])


def _sample_times(arc: Arc, step: float) -> Floats:
    """A short arc gets samples between the steps too, until it has enough for the stated degree."""
    times = grid(arc.start, arc.end, step)
    crowded = np.minimum(times - arc.start, arc.end - times) < _CLOSEST * min(step, arc.end - arc.start)
    crowded[[0, -1]] = False
    times = times[~crowded]
    while 1 < len(times) <= _DEGREE:
        widest = int(np.diff(times).argmax())
        times = np.insert(times, widest + 1, times[widest : widest + 2].mean())
    return np.unique(times.round(_DIGITS))


def _in_utc(epoch: datetime, times: Floats) -> list[str]:
    """The world's clock counts SI seconds, so a leap second on the way shifts the labels."""
    days, start = divmod(terrestrial_time(epoch.replace(microsecond=0)), DAY)
    more_days, seconds = np.divmod(times, DAY)
    fractions = (round(start, _DIGITS) + epoch.microsecond / 1e6 + seconds) / DAY
    *utc, _ = erfa.ufunc.taiutc(*erfa.tttai(J2000 + days + more_days, fractions))
    years, months, days_of_month, clocks, _ = erfa.ufunc.d2dtf("UTC", _DIGITS, *utc)
    return [
        f"{year:04}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}.{fraction:0{_DIGITS}}"
        for year, month, day, (hour, minute, second, fraction) in zip(
            years.tolist(), months.tolist(), days_of_month.tolist(), clocks.tolist(), strict=True
        )
    ]


def _ascii(text: str) -> str:
    """The standard allows printable ASCII alone."""
    return text.encode("unicode_escape").decode()
