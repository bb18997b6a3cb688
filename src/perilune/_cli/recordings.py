"""Commands that make something of a recording."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from perilune._cli.app import JsonOption, RecordOption, ReportOption, app
from perilune._cli.assignments import read_assignments
from perilune._cli.outputs import kept
from perilune._cli.summary import finish
from perilune._words import clock
from perilune_shared.world.errors import InputError

if TYPE_CHECKING:
    from perilune._recording.api import Recording
    from perilune._recording.reader import RecordingReader

FileArgument = Annotated[Path, typer.Argument(metavar="FILE", help="A recording.")]


@app.command(epilog="Example: perilune resume-from flight.mcap --at 2h --order 'eagle land target_lat=10 target_lon=0'")
def resume_from(
    file: FileArgument,
    at: Annotated[str, typer.Option(metavar="TIME", help="It goes on from the first tick boundary at or after this.")],
    order: Annotated[
        list[str] | None,
        typer.Option(metavar="'SHIP TYPE [KEY=VALUE]...'", help="In place of that ship's orders; may be repeated."),
    ] = None,
    orders: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The same from a TOML file: SHIP = [{ type = ... }, ...].")
    ] = None,
    until: Annotated[str | None, typer.Option(metavar="TIME", help="Left out: the scenario's own end.")] = None,
    json: JsonOption = False,
    record: RecordOption = None,
    report: ReportOption = None,
) -> None:
    """Fly on from a moment in a recording, with the same orders or others."""
    from perilune._cli.progress import compile_notice
    from perilune._loading import read_file

    recording, tables = _recording(file), read_file(orders) if orders else {}
    for ship, table in map(_read_order, order or ()):
        tables[ship] = [*earlier, table] if isinstance(earlier := tables.get(ship, []), list) else earlier
    with compile_notice(), kept(record, report, file) as destination:
        result = recording.resume(at, tables, until, destination)
    finish(result, json)


@app.command(epilog="Example: perilune report flight.mcap -o flight.html")
def report(
    file: FileArgument,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Left out: beside the recording.")
    ] = None,
    ship: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A ship to draw; may be repeated. Left out: up to 40.")
    ] = None,
) -> None:
    """Show a recording as one HTML file, which works offline."""
    _recording(file).report(path := output or file.with_suffix(".html"), ship)
    typer.echo(f"Wrote {path}", err=True)


@app.command(epilog="Example: perilune export flight.mcap --format oem --ship eagle -o eagle.oem")
def export(
    file: FileArgument,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="PATH", help="A folder, for several ships' OEMs.")],
    format: Annotated[
        str | None, typer.Option(metavar="csv|jsonl|oem", help="Left out: by the output's suffix, or else csv.")
    ] = None,
    ship: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A ship or a station; may be repeated. Left out: all ships."),
    ] = None,
    step: Annotated[str, typer.Option(metavar="TIME", help="Between samples.")] = "60",
) -> None:
    """Write a recording's trajectories as CSV, JSON Lines or CCSDS OEM."""
    kind: Any = format or {".jsonl": "jsonl", ".oem": "oem"}.get(output.suffix.lower(), "csv")
    written = _recording(file).export(output, kind, ship, step)
    typer.echo(f"Wrote {written[0] if len(written) == 1 else f'{len(written):,} files in {output}'}", err=True)


def opened(file: Path) -> "RecordingReader":
    from perilune._recording.reader import RecordingReader

    if (reader := RecordingReader(file)).cut_short:
        typer.echo(f"warning: {file} is cut short; it plays up to T+{clock(reader.end)}", err=True)
    return reader


def _recording(file: Path) -> "Recording":
    from perilune._recording.api import Recording

    return Recording(opened(file))


def _read_order(line: str) -> tuple[str, dict[str, Any]]:
    try:
        ship, kind, *assignments = shlex.split(line)
    except ValueError:
        raise InputError(f"--order takes 'SHIP TYPE [KEY=VALUE]...' as one argument, not {line!r}") from None
    return ship, read_assignments(assignments, type=kind)
