"""What every command shares."""

from enum import IntEnum
from pathlib import Path
from typing import Annotated

import typer

from perilune_shared.world.errors import InputError


class Exit(IntEnum):
    SUCCESS = 0
    FAILURE = 1
    """An order did not complete, a ship crashed, or a check found a difference."""
    BAD_INPUT = 2
    UNREACHABLE = 3


app = typer.Typer(
    help="Flies fleets of ships by autopilot through the real solar system.",
    epilog="Example: perilune run apollo-ascent",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

ScenarioArgument = Annotated[str, typer.Argument(metavar="SCENARIO", help="A TOML file, or a bundled example's name.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the result as JSON, and nothing else.")]
RecordOption = Annotated[Path | None, typer.Option(metavar="FILE", help="Write the message stream to an MCAP file.")]
ReportOption = Annotated[Path | None, typer.Option(metavar="FILE", help="Write a report, as one HTML file.")]

WATCHDOG_SECONDS = 15.0


def _above_zero(value: float) -> float:
    if not value > 0.0:
        raise InputError(f"--watchdog must be above 0, not {value}")
    return value


WatchdogOption = Annotated[
    float,
    typer.Option(
        metavar="SECONDS",
        envvar="PERILUNE_WATCHDOG",
        callback=_above_zero,
        help="How long one call of a maneuver may run in a worker before its order is aborted.",
    ),
]


def complain(message: str) -> None:
    for line in message.splitlines():
        typer.echo(f"error: {line}", err=True)
