"""`perilune replay`."""

import json as json_module
import math
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from perilune._cli.app import Exit, JsonOption, app
from perilune._cli.broker import with_broker
from perilune._cli.recordings import FileArgument, opened
from perilune._cli.summary import finish
from perilune._words import clock
from perilune_shared.wire.broker import Broker
from perilune_shared.world.errors import InputError

if TYPE_CHECKING:
    from perilune._recording.reader import RecordingReader

_PLAYING_SECONDS = 60.0
"""How long a recording takes to play onto a broker when no time scale is given."""


@app.command(epilog="Example: perilune replay flight.mcap --verify")
@with_broker
def replay(
    file: FileArgument,
    json: JsonOption = False,
    verify: Annotated[bool, typer.Option("--verify", help="Compare with today's guidance and physics.")] = False,
    tolerance: Annotated[
        float | None, typer.Option(metavar="X", help="The relative difference that --verify allows, such as 1e-9.")
    ] = None,
    time_scale: Annotated[
        float | None,
        typer.Option(metavar="X", help="With --nats: simulated seconds per second. Left out: it takes a minute."),
    ] = None,
    paused: Annotated[bool, typer.Option("--paused", help="With --nats: wait for `perilune resume`.")] = False,
    keep_alive: Annotated[
        bool, typer.Option("--keep-alive", help="With --nats: serve its end until `perilune stop`.")
    ] = False,
    broker: Broker | None = None,
) -> None:
    """Show a recording's result, check today's code against it, or play it onto a broker.

    At a broker it is a world of its own, called `replay` unless --world names another that is not in use.
    """
    from perilune._recording.reconstruction import read_result

    if tolerance is not None and not verify:
        raise InputError("--tolerance goes with --verify")
    if (time_scale is not None or paused or keep_alive) and (verify or not broker):
        raise InputError("--time-scale, --paused and --keep-alive go with --nats, and not with --verify")
    if time_scale is not None and not time_scale > 0.0:
        raise InputError(f"the time scale must be above 0, not {time_scale}")
    reader = opened(file)
    if verify:
        _verify(reader, tolerance or 0.0, json)
    if broker:
        _play(
            reader, broker, time_scale or max(1.0, (reader.end - reader.start) / _PLAYING_SECONDS), paused, keep_alive
        )
    finish(read_result(reader, reader.end), json)


def _play(reader: "RecordingReader", broker: Broker, time_scale: float, paused: bool, keep_alive: bool) -> None:
    import asyncio

    from perilune._recording.playback import PlaybackWorld, play_onto

    def announce(world: str) -> None:
        typer.echo(
            f"Playing as world {world}. See it: perilune watch --nats {broker.address} --world {world}", err=True
        )

    playback = PlaybackWorld(reader, None if time_scale == math.inf else time_scale, paused)
    asyncio.run(play_onto(broker, playback, keep_alive, announce))


def _verify(reader: "RecordingReader", tolerance: float, as_json: bool) -> NoReturn:
    from perilune._cli.progress import compile_notice
    from perilune._recording.verification import verify
    from perilune_automation.guidance.execution import plain

    with compile_notice():
        verification = verify(reader, tolerance)
    found = verification.difference
    if as_json:
        typer.echo(json_module.dumps(plain(verification)))
    elif found is None:
        typer.echo(f"No difference in {verification.commands:,} commands and {verification.states:,} states")
    else:
        typer.echo(f"Today's {found.service} differs from the recording, first at T+{clock(found.time)}")
        for key in ("time", "ship", "phase", "field", "recorded", "today"):
            typer.echo(f"  {key:10}{getattr(found, key)}")
    raise typer.Exit(Exit.FAILURE if found else Exit.SUCCESS)
