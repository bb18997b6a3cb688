"""`perilune run`."""

from typing import Annotated

import typer

from perilune._cli.app import JsonOption, ScenarioArgument, app


@app.command(epilog="Example: perilune run apollo-ascent --json")
def run(
    scenario: ScenarioArgument,
    json: JsonOption = False,
    time_scale: Annotated[
        float | None, typer.Option(metavar="X", help="Simulated seconds per second. Left out: as fast as it can.")
    ] = None,
) -> None:
    """Fly a scenario, and show how it went."""
    import asyncio

    from perilune._cli.progress import progress_line
    from perilune._cli.summary import finish
    from perilune._loading import load
    from perilune._local import fly

    with progress_line() as show:
        checked = load(scenario)
        result = asyncio.run(fly(checked, time_scale, lambda now: show(now.time, now.ships, now.busy)))
    finish(result, json)
