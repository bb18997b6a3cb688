"""`perilune run`."""

from functools import partial
from typing import Annotated

import typer

from perilune._cli.app import JsonOption, RecordOption, ScenarioArgument, app


@app.command(epilog="Example: perilune run apollo-ascent --json")
def run(
    scenario: ScenarioArgument,
    json: JsonOption = False,
    time_scale: Annotated[
        float | None, typer.Option(metavar="X", help="Simulated seconds per second. Left out: as fast as it can.")
    ] = None,
    record: RecordOption = None,
) -> None:
    """Fly a scenario, and show how it went."""
    import asyncio

    from perilune._cli.progress import progress_line
    from perilune._cli.summary import finish
    from perilune._loading import load
    from perilune._local import fly, recorded

    with progress_line() as show:
        checked = load(scenario)
        flight = partial(fly, checked, time_scale, lambda now: show(now.time, now.ships, now.busy))
        result = asyncio.run(recorded(record, lambda on_take: flight(on_take=on_take)))
    finish(result, json)
