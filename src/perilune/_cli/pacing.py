"""The commands that set a live world's pace."""

import math
from typing import Annotated

import typer

from perilune._cli.app import app
from perilune._cli.broker import with_broker
from perilune._cli.session import with_client
from perilune._cli.status_table import headline
from perilune_shared.wire.broker import Broker
from perilune_shared.world.errors import InputError


@app.command(epilog="Example: perilune pause --nats nats://127.0.0.1:4222")
@with_broker
def pause(broker: Broker) -> None:
    """Hold a live world's time. It still takes orders."""
    typer.echo(headline(with_client(broker, lambda client: client.pause())))


@app.command(epilog="Example: perilune resume --nats nats://127.0.0.1:4222")
@with_broker
def resume(broker: Broker) -> None:
    """Let a paused world fly on."""
    typer.echo(headline(with_client(broker, lambda client: client.resume())))


@app.command(epilog="Example: perilune speed 60")
@with_broker
def speed(
    broker: Broker,
    scale: Annotated[str, typer.Argument(metavar="X", help="Simulated seconds per second, or max.")],
) -> None:
    """Set a live world's pace."""
    try:
        time_scale = math.inf if scale.lower() == "max" else float(scale)
    except ValueError:
        raise InputError(f"the speed is a number above 0, or max, not {scale!r}") from None
    typer.echo(
        headline(with_client(broker, lambda client: client.speed(None if time_scale == math.inf else time_scale)))
    )


@app.command(epilog="Example: perilune stop --world trial")
@with_broker
def stop(broker: Broker) -> None:
    """End a live world for good. Its last state can still be read."""
    typer.echo(headline(with_client(broker, lambda client: client.stop())))
