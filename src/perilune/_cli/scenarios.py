"""Commands about scenario files, which fly nothing."""

import json
from typing import Annotated

import typer

from perilune._cli.app import ScenarioArgument, app
from perilune._examples import EXAMPLES
from perilune_shared.world.errors import InputError, unknown


@app.command(epilog="Example: perilune check trip.toml")
def check(scenario: ScenarioArgument) -> None:
    """Validate a scenario without flying it."""
    from perilune._loading import load

    count = load(scenario).ship_count
    typer.echo(f"{scenario} is valid: {count:,} {'ship' if count == 1 else 'ships'}")


@app.command(epilog="Example: perilune schema > scenario.schema.json")
def schema() -> None:
    """Print the scenario file's JSON Schema, for editors."""
    from perilune._schema import scenario_schema

    typer.echo(json.dumps(scenario_schema(), indent=1))


@app.command(epilog="Example: perilune examples apollo-ascent > trip.toml")
def examples(name: Annotated[str | None, typer.Argument(help="The example to print.")] = None) -> None:
    """List the bundled scenarios, or print one to start from."""
    if name is None:
        for example, path in EXAMPLES.items():
            typer.echo(f"{example:16}{path.read_text('utf-8').splitlines()[0].removeprefix('#')}")
    elif name.lower() in EXAMPLES:
        typer.echo(EXAMPLES[name.lower()].read_bytes(), nl=False)
    else:
        raise InputError(unknown("example", name, EXAMPLES))
