"""Real satellites: a two-line element set, taken by SGP4 to the moment that its ship starts."""

from datetime import datetime, timedelta
from typing import Annotated, Any

import erfa
import numpy as np
from pydantic import BeforeValidator

from perilune_shared.world.epoch import DAY, J2000, terrestrial_time
from perilune_shared.world.starts import Columns, ImpossibleStart

STALEST = timedelta(days=90)
"""SGP4 loses a kilometre or more a day. Further than this from its epoch, a set no longer says where a satellite is."""


def _read_lines(given: Any) -> tuple[str, str]:
    """Two lines, or three with the satellite's name on top; in a list, or pasted as one string."""
    from sgp4.earth_gravity import wgs72
    from sgp4.io import twoline2rv, verify_checksum

    if not all(isinstance(line, str) for line in (given if isinstance(given, list | tuple) else [given])):
        raise ValueError('expected ["line 1", "line 2"]')
    text = given if isinstance(given, str) else "\n".join(given)
    lines = [line.strip() for line in text.replace("\N{NO-BREAK SPACE}", " ").splitlines() if line.strip()]
    if len(lines) not in (2, 3):
        raise ValueError(f"expected two lines, not {len(lines)}")
    first, second = lines[-2:]
    if lengths := {len(first), len(second)} - {69}:
        raise ValueError(f"a line has {lengths.pop()} characters, not 69; its columns are fixed, so keep every space")
    verify_checksum(first, second)
    try:
        twoline2rv(first, second, wgs72)  # the pure-Python reader, because it checks the columns
    except (ArithmeticError, TypeError):
        raise ValueError("its elements describe no orbit") from None
    return first, second


Tle = Annotated[tuple[str, str], BeforeValidator(_read_lines)]


def tle_state(lines: list[str], epoch: datetime, time: float) -> tuple[Columns, Columns]:
    """Position and velocity about Earth on ICRF axes, `time` seconds after a world's epoch."""
    from sgp4.api import SGP4_ERRORS, Satrec
    from sgp4.conveniences import jday_datetime, sat_epoch_datetime

    satellite, moment = Satrec.twoline2rv(*lines), epoch + timedelta(seconds=time)
    if abs(moment - (measured := sat_epoch_datetime(satellite))) > STALEST:
        dates = f"{measured:%Y-%m-%d}, more than {STALEST.days} days from {moment:%Y-%m-%d}"
        raise ImpossibleStart(0, "tle", f"it is dated {dates}; set world.epoch near its date, or use a newer one")
    day = jday_datetime(moment)
    error, position, velocity = satellite.sgp4(*day)
    if error:
        raise ImpossibleStart(0, "tle", f"SGP4 cannot take it to {moment:%Y-%m-%d}: {SGP4_ERRORS[error]}")
    turn = _teme_to_icrf(day, (J2000, (terrestrial_time(epoch) + time) / DAY))
    return 1e3 * turn @ np.array(position), 1e3 * turn @ np.array(velocity)


def _teme_to_icrf(universal: tuple[float, float], terrestrial: tuple[float, float]) -> Columns:
    """TEME is the true equator, with x at Greenwich less the 1982 mean sidereal time (Vallado et al., AIAA 2006-6753).

    UT1 enters only by the difference of two sidereal times, so UTC does for it.
    """
    equinox_to_x = erfa.gst06a(*universal, *terrestrial) - erfa.gmst82(*universal)
    return np.asarray(erfa.rz(equinox_to_x, erfa.pnm06a(*terrestrial)).T)
