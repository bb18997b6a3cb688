"""`--record` and `--report`, for each command that flies."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import combinations
from pathlib import Path
from tempfile import TemporaryDirectory

import typer

from perilune._files import require_writable
from perilune_shared.world.errors import InputError


@contextmanager
def kept(record: Path | None, report: Path | None, source: Path) -> Iterator[Path | None]:
    """Gives the file to record to, and makes the report from it afterwards. `source` is what the command reads."""
    for one, other in combinations(filter(None, (source, record, report)), 2):
        if one.resolve() == other.resolve():
            raise InputError(f"{other} is named twice, and would be overwritten; name another file to write")
    if report is None:
        yield record
        return
    from perilune._recording.api import open_recording

    require_writable(report)
    with TemporaryDirectory(prefix="perilune-") as folder:
        yield (recording := record or Path(folder) / "flight.mcap")
        open_recording(recording).report(report, title=source.stem)
    typer.echo(f"Wrote {report}", err=True)
