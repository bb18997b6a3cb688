"""`perilune matrix`."""

import json
from collections.abc import Iterable
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from perilune._cli.app import Exit, JsonOption, ReportOption, app
from perilune._files import require_writable
from perilune._words import clock
from perilune_shared.world.errors import InputError

if TYPE_CHECKING:
    from perilune.matrix import Case, Flight

_ROW = "{:<15} {:<9} {:<8} {:<5} {:<19} {:<9} {:>11} {:>8} {:>7} {:>6} {:>6}"
_HEADINGS = ("strategy", "budget", "target", "soi", "class", "outcome", "time", "Δv m/s", "fuel kg", "miss m", "m/s")


class _Attitude(StrEnum):
    SLEW = "slew"
    INSTANT = "instant"


@app.command(epilog="Example: perilune matrix --strategy hohmann --strategy fast --soi cross")
def matrix(
    strategy: Annotated[
        list[str] | None, typer.Option(help="hohmann, fast, express, parabolic, lambert or brachistochrone.")
    ] = None,
    budget: Annotated[list[str] | None, typer.Option(help="efficient, fastest, none, 0.25 or 0.75.")] = None,
    target_type: Annotated[list[str] | None, typer.Option(help="station, ship, jumpgate or lagrange.")] = None,
    soi: Annotated[list[str] | None, typer.Option(help="same or cross.")] = None,
    ship_class: Annotated[list[str] | None, typer.Option(help="A built-in class.")] = None,
    attitude: Annotated[_Attitude, typer.Option(case_sensitive=False, help="How ships turn.")] = _Attitude.SLEW,
    processes: Annotated[int | None, typer.Option(min=1, max=256, help="Left out: one for each core.")] = None,
    write: Annotated[Path | None, typer.Option(metavar="DIR", help="Write scenario files, and fly nothing.")] = None,
    report: ReportOption = None,
    as_json: JsonOption = False,
) -> None:
    """Fly the 240 rendezvous cases to their end. Each filter may be given several times."""
    from perilune._cli.progress import compile_notice
    from perilune.matrix import cases, fly

    chosen = cases(strategy=strategy, budget=budget, target_type=target_type, soi=soi, ship_class=ship_class)
    if not chosen:
        raise InputError("no case passes all these filters; only brachistochrone has a budget")
    if write:
        _write(chosen, attitude, write, as_json)
        return
    if report:
        require_writable(report)
    with compile_notice():
        flying = fly(chosen, attitude=attitude, processes=processes)
        flights = list(flying) if as_json else _tabulate(flying)
    if report:
        from perilune._report.matrix import write_matrix_report

        write_matrix_report(flights, report)
    completed = sum(flight.outcome == "completed" for flight in flights)
    typer.echo(json.dumps(list(map(vars, flights))) if as_json else f"{completed} of {len(flights)} completed")
    raise typer.Exit(Exit.SUCCESS if completed == len(flights) else Exit.FAILURE)


def _write(chosen: list["Case"], attitude: str, folder: Path, as_json: bool) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for case in chosen:
            (folder / f"{case.name}.toml").write_text(case.toml(attitude), "utf-8")
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}") from None
    typer.echo(json.dumps(list(map(vars, chosen))) if as_json else f"Wrote {len(chosen)} scenarios to {folder}")


def _tabulate(flying: Iterable["Flight"]) -> list["Flight"]:
    """Prints each row as soon as it has been flown."""
    typer.secho(_ROW.format(*_HEADINGS), bold=True)
    flights = []
    for flight in flying:
        case = flight.strategy, flight.budget or "", flight.target_type, flight.soi, flight.ship_class
        cost = clock(flight.duration), f"{flight.delta_v:,.0f}", f"{flight.fuel:,.0f}"
        miss = f"{flight.distance:,.1f}", f"{flight.relative_speed:,.3f}"
        typer.secho(_ROW.format(*case, flight.outcome, *cost, *miss), fg="red" if flight.reason else None)
        if flight.reason:
            typer.echo(f"  {flight.reason}")
        flights.append(flight)
    return flights
