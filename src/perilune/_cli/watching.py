"""The commands that look at a live world."""

import json as json_module
import shutil
import sys
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from perilune._cli.app import Exit, JsonOption, app
from perilune._cli.broker import with_broker
from perilune._cli.session import with_client
from perilune._cli.status_table import Map, headline, rows, table
from perilune._words import clock
from perilune_shared.wire.broker import Broker

if TYPE_CHECKING:
    from perilune._client.client import Client

_MOST_ROWS = 50
"""How many names are listed by default: about a screenful."""
_REFRESH_SECONDS = 0.5
"""The pause between two looks of `watch`, each of which costs the world a report."""

Names = Annotated[list[str] | None, typer.Argument(metavar="[SHIP]...", help="Left out: everything.")]
OwnerOption = Annotated[str | None, typer.Option(metavar="NAME", help="Only this owner's ships.")]
LimitOption = Annotated[int | None, typer.Option(metavar="N", min=0, help="Only the first N by name.")]


@app.command(epilog="Example: perilune status eagle --json")
@with_broker
def status(
    broker: Broker, ships: Names = None, owner: OwnerOption = None, limit: LimitOption = None, json: JsonOption = False
) -> None:
    """Show a live world as it stands."""
    if limit is None and not (json or ships):
        limit = _MOST_ROWS
    shown = with_client(broker, lambda client: _status(client, ships, owner, limit))
    typer.echo(json_module.dumps(shown, allow_nan=False) if json else "\n".join(table(shown)))


@app.command(epilog="Example: perilune watch --owner ada")
@with_broker
def watch(broker: Broker, ships: Names = None, owner: OwnerOption = None, limit: LimitOption = None) -> None:
    """Show a live table of ships, phases and status text, until the world ends or Ctrl-C.

    Into a file or a pipe, it writes a line whenever a ship's phase changes.
    """
    if limit is None and not ships:
        limit = max(1, shutil.get_terminal_size().lines - 4) if sys.stdout.isatty() else _MOST_ROWS

    async def act(client: "Client") -> Map:
        with _screen() if sys.stdout.isatty() else _log_lines() as show:
            async for shown in _statuses(client, ships, owner, limit):
                show(shown)
        return shown

    last = with_client(broker, act)["ships"].values()
    failed = any(s["status"] == "crashed" or any(o["outcome"] != "completed" for o in s["orders"]) for s in last)
    raise typer.Exit(Exit.FAILURE if failed else Exit.SUCCESS)


async def _status(client: "Client", ships: list[str] | None, owner: str | None, limit: int | None) -> Map:
    shown = await client.status(ships or None, owner=owner, limit=limit)
    for name in sorted(set(ships or ()).difference(row.ship for row in rows(shown))):
        await client.find(name)
    return shown


async def _statuses(
    client: "Client", ships: list[str] | None, owner: str | None, limit: int | None
) -> AsyncIterator[Map]:
    """Choosing among all ships is costly, so it is done again only when some have come or gone."""
    import asyncio

    yield (shown := await _status(client, ships, owner, limit))
    while shown["world"]["state"] != "ended":
        await asyncio.sleep(_REFRESH_SECONDS)
        names, population = [row.ship for row in rows(shown)], shown["world"]["population"]
        shown = await client.status(names)
        if shown["world"]["population"] != population or len(rows(shown)) < len(names):
            shown = await client.status(ships or None, owner=owner, limit=limit)
        yield shown


@contextmanager
def _screen() -> Iterator[Callable[[Map], None]]:
    from rich.live import Live
    from rich.text import Text

    with Live(auto_refresh=False) as live:
        yield lambda shown: live.update(Text("\n".join(table(shown)), no_wrap=True, overflow="ellipsis"), refresh=True)


@contextmanager
def _log_lines() -> Iterator[Callable[[Map], None]]:
    seen: dict[str | None, object] = {}

    def show(shown: Map) -> None:
        for row in rows(shown):
            if seen.get(row.ship) != (now := (row.status, row.body, row.order, row.phase)):
                seen[row.ship] = now
                typer.echo("  ".join(filter(None, [f"T+{clock(shown['time'])}", *row])))
        if seen.get(None) != (
            now_paced := (shown["world"]["state"], shown["world"]["time_scale"], shown["world"]["trouble"])
        ):
            seen[None] = now_paced
            typer.echo(headline(shown["world"]))

    yield show
