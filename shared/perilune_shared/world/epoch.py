"""A world's epoch is UTC. Its clock then counts SI seconds, and the ephemeris is read in TDB."""

from datetime import UTC, date, datetime, time
from typing import Annotated, Any

import erfa
from pydantic import BeforeValidator

J2000 = 2451545.0
DAY = 86400.0


def _read_epoch(value: Any) -> datetime:
    """A date alone is its midnight, and a time without an offset is UTC."""
    if isinstance(value, str):
        try:
            value = datetime.fromisoformat(value.strip().upper().removesuffix("UTC").strip())
        except ValueError as error:
            raise ValueError(f"{value!r} is not a date like 2027-01-01T00:00:00Z ({error})") from None
    if not isinstance(value, date):
        raise ValueError(f"expected a date like 2027-01-01T00:00:00Z, not {value!r}")
    moment = value if isinstance(value, datetime) else datetime.combine(value, time())
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


Epoch = Annotated[datetime, BeforeValidator(_read_epoch)]


def terrestrial_time(epoch: datetime) -> float:
    """Seconds of TT since J2000. Past the table of leap seconds, there are taken to be no more."""
    seconds = epoch.second + epoch.microsecond / 1e6
    # The bare ufuncs report such a "dubious year" in a status that is dropped here, not as a warning.
    *utc, _ = erfa.ufunc.dtf2d("UTC", epoch.year, epoch.month, epoch.day, epoch.hour, epoch.minute, seconds)
    *tai, _ = erfa.ufunc.utctai(*utc)
    whole, fraction = erfa.taitt(*tai)
    return float((whole - J2000) * DAY + fraction * DAY)


def barycentric_time(epoch: datetime) -> float:
    """Seconds of TDB since J2000."""
    seconds = terrestrial_time(epoch)
    return seconds + float(erfa.dtdb(J2000, seconds / DAY, 0.0, 0.0, 0.0, 0.0))
