"""`perilune backup` and `perilune restore`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from perilune._cli.app import app
from perilune._cli.broker import with_broker
from perilune._words import clock, counted
from perilune_shared.wire.broker import Broker

if TYPE_CHECKING:
    from perilune_scheduler.persistence.backup import Backup


@app.command(epilog="Example: perilune backup monday.backup")
@with_broker
def backup(broker: Broker, file: Annotated[Path, typer.Argument(metavar="FILE", help="The file to write.")]) -> None:
    """Copy a live world, with its events, to a file. The world goes on meanwhile."""
    import asyncio

    from perilune._cluster.backups import fetch_backup, write_backup
    from perilune._cluster.remote import open_world
    from perilune._files import require_writable

    async def fetch() -> "Backup":
        async with open_world(broker) as world:
            return await fetch_backup(world)

    require_writable(file)
    write_backup(copy := asyncio.run(fetch()), file)
    typer.echo(f"Wrote {file}: world {broker.world} {_described(copy)}", err=True)


@app.command(epilog="Example: perilune restore monday.backup --replace")
@with_broker
def restore(
    broker: Broker,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A file that `perilune backup` wrote.")],
    replace: Annotated[bool, typer.Option("--replace", help="End any world that is flying here.")] = False,
) -> None:
    """Start a live world from a backup. It gets a new world_id, so that its clients notice."""
    import asyncio

    from perilune._cluster.backups import read_backup, restorable, restore_backup
    from perilune._cluster.remote import open_world

    async def send(copy: "Backup") -> str:
        async with open_world(broker) as world:
            return (await restore_backup(world, copy, replace)).id

    world_id = asyncio.run(send(copy := restorable(read_backup(file))))
    typer.echo(f"Restored world {broker.world} {_described(copy)}; its world_id is now {world_id}", err=True)


def _described(copy: "Backup") -> str:
    from perilune_shared.world.setting import build_world

    time = build_world(copy.metadata.setting).time_of(copy.metadata.tick)
    events = counted(copy.event_count - copy.first_event, "event")
    return f"at T+{clock(time)}, with a population of {copy.metadata.ships:,} and {events}"
