"""Reading an epoch, and its time scales."""

from datetime import UTC, date, datetime

import pytest
from pydantic import TypeAdapter, ValidationError
from pytest import approx
from skyfield.api import load

from perilune_shared.world.epoch import DAY, J2000, Epoch, barycentric_time, terrestrial_time

read = TypeAdapter(Epoch).validate_python


@pytest.mark.parametrize(
    "written",
    [
        "2026-01-01T00:00:00Z",
        "2026-01-01 00:00:00Z",
        "2026-01-01T05:30:00+05:30",
        "2025-12-31t19:00:00-05:00",
        " 2026-01-01 00:00 utc",
        "2026-01-01",
        date(2026, 1, 1),
        datetime(2026, 1, 1),
    ],
)
def test_new_year_2026_is_69_184_seconds_later_in_tt(written):
    assert terrestrial_time(read(written)) == approx((2461041.5 - J2000) * DAY + 69.184, abs=1e-6)


@pytest.mark.parametrize(("written", "cause"), [("2026-13-01T00:00:00Z", "month"), ("soon", "like"), (2026, "like")])
def test_what_is_no_date_is_refused(written, cause):
    with pytest.raises(ValidationError, match=cause):
        read(written)


def test_a_leap_second_is_counted():
    assert terrestrial_time(read("2017-01-01")) - terrestrial_time(read("2016-12-31T23:59:59")) == approx(2.0, abs=1e-6)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("year", [1975, 2000, 2026, 2050])
def test_tdb_agrees_with_skyfield(year):
    moment = datetime(year, 4, 3, 2, 1, 0, 500_000, UTC)
    theirs = load.timescale().from_datetime(moment)
    assert barycentric_time(moment) == approx((theirs.whole - J2000) * DAY + theirs.tdb_fraction * DAY, abs=2e-5)
