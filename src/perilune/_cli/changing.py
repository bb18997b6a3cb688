"""The commands that change a live world."""

import json as json_module
from typing import TYPE_CHECKING, Annotated, Any

import typer

from perilune._cli.app import Exit, JsonOption, app
from perilune._cli.assignments import read_assignments
from perilune._cli.broker import with_broker
from perilune._cli.session import with_client
from perilune._words import clock
from perilune_shared.wire.broker import Broker
from perilune_shared.world.errors import InputError, unknown

if TYPE_CHECKING:
    from perilune._client.client import Client, Receipt

_SECTIONS = ("ships", "fleets", "stations", "jumpgates")

ShipArgument = Annotated[str, typer.Argument(metavar="SHIP", help="A ship's name.")]
Assignments = Annotated[
    list[str] | None,
    typer.Argument(metavar="[KEY=VALUE]...", help="Keys as in a scenario, dotted if nested. A value is TOML, or text."),
]
IdOption = Annotated[
    str | None, typer.Option("--id", metavar="ID", help="Makes it safe to repeat: the same id again does nothing.")
]


@app.command(epilog="Example: perilune order eagle ascend target_altitude=50km --wait")
@with_broker
def order(
    broker: Broker,
    ship: ShipArgument,
    kind: Annotated[str, typer.Argument(metavar="TYPE", help="ascend, burn, land, rendezvous…")],
    assignments: Assignments = None,
    interrupt: Annotated[bool, typer.Option("--interrupt", help="Cancel its other orders, and fly this now.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only predict Δv and time, if it began now.")] = False,
    wait: Annotated[bool, typer.Option("--wait", help="Wait for it to end, and exit 1 unless it completed.")] = False,
    id: IdOption = None,
    json: JsonOption = False,
) -> None:
    """Give a ship of a live world an order."""
    table = read_assignments(assignments, type=kind)

    async def act(client: "Client") -> dict[str, Any] | None:
        if dry_run:
            from perilune._cli.progress import progress_line

            with progress_line():
                return await client.predict(ship, table)
        receipt = await client.order(ship, table, interrupt=interrupt, id=id)
        if not (json and wait):
            _confirm(receipt, f"{ship} has order {receipt.id}", json)
        return await client.outcome(ship, receipt.id) if wait else None

    if record := with_client(broker, act):
        typer.echo(json_module.dumps(record) if json else f"{'Predicted: ' * dry_run}{_ending(record)}")
        raise typer.Exit(Exit.SUCCESS if record["outcome"] == "completed" else Exit.FAILURE)


@app.command(epilog="Example: perilune cancel eagle")
@with_broker
def cancel(
    broker: Broker,
    ship: ShipArgument,
    order: Annotated[str | None, typer.Argument(metavar="[ORDER]", help="An order's id. Left out: all.")] = None,
    id: IdOption = None,
) -> None:
    """Cancel a ship's orders, and cut its engine."""
    receipt = with_client(broker, lambda client: client.cancel(ship, order, id=id))
    _confirm(receipt, f"Cancelled {f'order {order}' if order else 'the orders'} of {ship}")


@app.command(epilog="Example: perilune spawn eagle owner=ada orbit.body=Luna orbit.altitude=100km")
@with_broker
def spawn(
    broker: Broker,
    name: Annotated[str, typer.Argument(metavar="NAME", help="With no keys: a TOML file of [[ships]] and the like.")],
    assignments: Assignments = None,
    station: Annotated[bool, typer.Option("--station", help="It is a station.")] = False,
    jumpgate: Annotated[bool, typer.Option("--jumpgate", help="It is a jump gate.")] = False,
    id: IdOption = None,
) -> None:
    """Add a ship, a fleet (with count=N), a station or a jump gate to a live world."""
    if station and jumpgate:
        raise InputError("give --station or --jumpgate, not both")
    if assignments or station or jumpgate:
        table = read_assignments(assignments, name=name)
        section = "stations" if station else "jumpgates" if jumpgate else "fleets" if "count" in table else "ships"
        sections = {section: [table]}
    else:
        sections = _read_lists(name, _SECTIONS, f"a ship needs a start, as in `spawn {name} docked=STATION`")
    _confirm(with_client(broker, lambda client: client.spawn(**sections, id=id)), f"Spawned {name}")


@app.command(epilog="Example: perilune despawn eagle")
@with_broker
def despawn(
    broker: Broker,
    name: Annotated[str, typer.Argument(metavar="NAME", help="A ship, station or jump gate.")],
    id: IdOption = None,
) -> None:
    """Remove something from a live world."""
    _confirm(with_client(broker, lambda client: client.despawn(name, id=id)), f"Despawned {name}")


@app.command("set", epilog="Example: perilune set eagle fuel=2000kg --rules rules.toml")
@with_broker
def set_(
    broker: Broker,
    ship: ShipArgument,
    assignments: Assignments = None,
    rules: Annotated[str | None, typer.Option(metavar="FILE", help="A TOML file of [[rules]].")] = None,
    id: IdOption = None,
) -> None:
    """Set a ship's fuel, or replace its rules. rules=[] removes them."""
    table = read_assignments(assignments, **_read_lists(rules, ("rules",), "it holds [[rules]]") if rules else {})
    if strays := [key for key in table if key not in ("fuel", "rules")]:
        raise InputError(unknown("key", strays[0], ("fuel", "rules")))
    if not isinstance(table.get("rules", []), list):
        raise InputError("rules: must be a list; a file of them goes after --rules")
    _confirm(
        with_client(broker, lambda client: client.set(ship, **table, id=id)), f"Set {ship}'s {' and '.join(table)}"
    )


def _read_lists(file: str, keys: tuple[str, ...], advice: str) -> dict[str, list[Any]]:
    from perilune._loading import read_file

    try:
        document = {key.lower(): value for key, value in read_file(file).items() if key.lower() != "format"}
    except InputError as fault:
        raise InputError(f"{fault}\n{advice}") from None
    for key, value in document.items():
        if key not in keys or not isinstance(value, list):
            raise InputError(f"{file}: {key}: this file may hold only {', '.join(f'[[{one}]]' for one in keys)}")
    return document


def _confirm(receipt: "Receipt", words: str, as_json: bool = False) -> None:
    when = "already" if receipt.repeat else f"at T+{clock(receipt.time)}"
    typer.echo(json_module.dumps(vars(receipt)) if as_json else f"{words} {when}")


def _ending(record: dict[str, Any]) -> str:
    line = f"{record['type']} {record['outcome']}"
    if record["started"] is not None and record["ended"] is not None:
        line += f" at T+{clock(record['ended'])}, after {clock(record['ended'] - record['started'])}"
    line += f", Δv {record['delta_v']:,.1f} m/s" + (f": {record['reason']}" if record["reason"] else "")
    return line + (f"\nwarning: {warning}" if (warning := record["details"].get("warning")) else "")
