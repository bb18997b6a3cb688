"""A recording, as users open it."""

from collections.abc import Sequence
from datetime import datetime
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from numpy.typing import ArrayLike

from perilune._recording.reader import RecordingReader
from perilune._recording.reconstruction import read_result
from perilune._recording.tracks import columns_at, read_tracks
from perilune._result import Result
from perilune_shared.world.errors import InputError
from perilune_shared.world.quantities import to_number

if TYPE_CHECKING:
    from perilune._recording.resumption import Orders
    from perilune._recording.verification import Verification

File = str | PathLike[str]
Time = float | str
"""A time is a number of seconds, or a string with a unit."""


def open_recording(path: File) -> "Recording":
    """Raises `InputError` if the file is damaged, of a newer format, or no recording."""
    return Recording(RecordingReader(Path(path)))


class Recording:
    """Only `verify` and `resume` run today's physics and guidance. All else comes from the file alone."""

    def __init__(self, reader: RecordingReader) -> None:
        self._reader = reader
        self.epoch: datetime = reader.epoch
        self.start, self.end = reader.start, reader.end
        self.cut_short = reader.cut_short
        """Whether the file stops early. It then holds the flight up to `end`."""

    def __repr__(self) -> str:
        return f"<Recording {self._reader.path} from {self.start:,g} s to {self.end:,g} s>"

    def result(self, at: Time | None = None) -> Result:
        """The world at its end, or at any earlier time."""
        return read_result(self._reader, self.end if at is None else self._moment(at))

    def states(self, ship: str, times: ArrayLike) -> dict[str, Any]:
        """An array for each column of an export, with a row for each time at which the ship was in the world."""
        return columns_at(read_tracks(self._reader, [ship])[ship], self._reader.sky, times)

    def export(
        self,
        path: File,
        format: Literal["csv", "jsonl", "oem"] = "csv",
        ships: Sequence[str] | None = None,
        step: Time = 60.0,
    ) -> list[Path]:
        """Returns the files written. An OEM holds one ship, so several go into a folder."""
        from perilune._recording.export import export

        return export(self._reader, Path(path), format, _listed(ships), seconds("step", step))

    def report(self, path: File, ships: Sequence[str] | None = None, title: str | None = None) -> None:
        """Write the flight as one HTML file, which draws these ships, or else those that failed and some others."""
        from perilune._report.flight import write_report

        write_report(self._reader, Path(path), _listed(ships), title)

    def verify(self, tolerance: float = 0.0) -> "Verification":
        """Compare with what today's code does. Its `difference` is the earliest, or None."""
        from perilune._recording.verification import verify

        return verify(self._reader, tolerance)

    def resume(
        self, at: Time, orders: "Orders | None" = None, until: Time | None = None, record: File | None = None
    ) -> Result:
        """Fly on from the first tick boundary at or after a time. A ship in `orders` flies those instead of its own."""
        from perilune._local import wait_for
        from perilune._recording.resumption import resume

        end = None if until is None else seconds("until", until)
        if record is not None:
            self._reader.require_other_file(Path(record))
        return wait_for(resume(self._reader, self._moment(at), orders or {}, end, record))

    def _moment(self, at: Time) -> float:
        if not self.start <= (time := seconds("at", at)) <= self.end:
            raise InputError(f"{self._reader.path} covers {self.start:,g} s to {self.end:,g} s, and not {time:,g} s")
        return time


def _listed(ships: Sequence[str] | None) -> Sequence[str] | None:
    return [ships] if isinstance(ships, str) else ships


def seconds(key: str, time: Time) -> float:
    try:
        return to_number(time, "s")
    except ValueError as fault:
        raise InputError(f"{key}: {fault}") from None
