"""`perilune record`."""

import math
import signal
import time
from pathlib import Path
from typing import Annotated

import typer

from perilune._cli.app import app
from perilune._cli.broker import with_broker
from perilune._words import clock
from perilune_shared.wire.broker import Broker
from perilune_shared.world.errors import InputError

_SIGNALS = (signal.SIGINT, signal.SIGTERM)


@app.command(epilog="Example: perilune record evening.mcap --duration 2h")
@with_broker
def record(
    broker: Broker,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The MCAP file to write.")],
    duration: Annotated[
        str | None, typer.Option(metavar="TIME", help="Stop once this much simulated time is recorded.")
    ] = None,
) -> None:
    """Record a live world from a checkpoint taken now, until it ends or Ctrl-C."""
    import asyncio

    from perilune._files import require_writable
    from perilune._recording.api import seconds

    if (length := math.inf if duration is None else seconds("duration", duration)) < 0.0:
        raise InputError(f"duration: must be 0 or more, not {duration}")
    require_writable(file)
    asyncio.run(_record(broker, file, length))


async def _record(broker: Broker, file: Path, duration: float) -> None:
    import asyncio

    from perilune._cluster.remote import open_world
    from perilune._recording.writer import Writer

    loop, stop, started = asyncio.get_running_loop(), asyncio.Event(), time.perf_counter()

    def drain() -> None:
        """The last checkpoint needs the world. If that is away, a second signal ends the wait."""
        stop.set()
        for number in _SIGNALS:
            loop.remove_signal_handler(number)

    async with open_world(broker) as world:
        stream, start = await world.join(), None
        for number in _SIGNALS:
            loop.add_signal_handler(number, drain)
        with Writer(file, stream.earlier_events) as writer:
            async for chunk in stream.chunks(stop):
                writer.write(chunk)
                if start is None:
                    typer.echo(f"Recording world {broker.world} from T+{clock(start := chunk.time)}", err=True)
                if chunk.time - start >= duration:
                    stop.set()
            writer.conclude(time.perf_counter() - started)
    typer.echo(f"Wrote {file}, up to T+{clock(chunk.time)}", err=True)
