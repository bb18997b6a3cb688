"""Opens a JPL SPK file, for the kernel to read its Chebyshev series in place."""

import math
import struct
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from perilune_shared.dynamics.records import SERIES, Table
from perilune_shared.world.errors import InputError


class Ephemeris(NamedTuple):
    series: Table
    coefficients: NDArray[np.float64]
    start: float
    """The span that it covers, in seconds from the epoch."""
    end: float


NO_EPHEMERIS = Ephemeris(np.zeros(0, SERIES), np.frombuffer(b""), -math.inf, math.inf)


def open_ephemeris(path: str | None, segments: Sequence[tuple[int, int, int]], epoch: float) -> Ephemeris:
    """The series for these (sign, centre, target) segments, timed from `epoch` in TDB seconds. With no path, DE421."""
    from jplephem.spk import SPK

    file = Path(path or str(files("skyfield_data") / "data" / "de421.bsp"))
    series = np.zeros(len(segments), SERIES)
    try:
        with SPK.open(str(file)) as kernel:
            found = [kernel[centre, target] for _, centre, target in segments]
            if kernel.daf.endian != "<" or any(segment.data_type != 2 for segment in found):
                raise ValueError("only little-endian files of type 2 segments are read")
        words = np.asarray(np.memmap(file, "<f8", "r"))
        for row, ((sign, _, _), segment) in enumerate(zip(segments, found, strict=True)):
            start, span, size, count = words[segment.end_i - 4 : segment.end_i]
            series[row] = (sign, start - epoch, span, segment.start_i - 1, (size - 2) // 3, count)
    except (OSError, ValueError, KeyError, struct.error) as error:
        raise InputError(f"world: ephemeris: cannot use {file} as a planetary ephemeris: {error}") from None
    start, end = max(segment.start_second for segment in found), min(segment.end_second for segment in found)
    return Ephemeris(series, words, start - epoch, end - epoch)
