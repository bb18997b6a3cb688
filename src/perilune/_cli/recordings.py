"""Commands that read a recording."""

import json as jsonlib
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from perilune._cli.app import Exit, JsonOption, app
from perilune._cli.summary import clock, finish
from perilune_shared.world.errors import InputError

if TYPE_CHECKING:
    from perilune._recording.api import Recording
    from perilune._recording.verification import Verification

FileArgument = Annotated[Path, typer.Argument(metavar="FILE", help="A recording.")]


@app.command(epilog="Example: perilune replay flight.mcap --verify")
def replay(
    file: FileArgument,
    json: JsonOption = False,
    verify: Annotated[bool, typer.Option("--verify", help="Compare with today's guidance and physics.")] = False,
    tolerance: Annotated[
        float | None, typer.Option(metavar="X", help="The relative difference that --verify allows, such as 1e-9.")
    ] = None,
) -> None:
    """Show a recording's result, or check today's code against it."""
    if tolerance is not None and not verify:
        raise InputError("--tolerance goes with --verify")
    recording = opened(file)
    if verify:
        _judge(recording.verify(tolerance or 0.0), json)
    finish(recording.result(), json)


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
    written = opened(file).export(output, kind, ship, step)
    typer.echo(f"Wrote {written[0] if len(written) == 1 else f'{len(written):,} files in {output}'}", err=True)


def opened(file: Path) -> "Recording":
    from perilune._recording.api import open_recording

    recording = open_recording(file)
    if recording.cut_short:
        typer.echo(f"warning: {file} is cut short; it plays up to T+{clock(recording.end)}", err=True)
    return recording


def _judge(verification: "Verification", as_json: bool) -> None:
    from perilune_automation.progress import plain

    found = verification.difference
    if as_json:
        typer.echo(jsonlib.dumps(plain(verification)))
    elif found is None:
        typer.echo(f"No difference in {verification.commands:,} commands and {verification.states:,} states")
    else:
        typer.echo(f"Today's {found.service} differs from the recording, first at T+{clock(found.time)}")
        for key in ("time", "ship", "phase", "field", "recorded", "today"):
            typer.echo(f"  {key:10}{getattr(found, key)}")
    raise typer.Exit(Exit.FAILURE if found else Exit.SUCCESS)
