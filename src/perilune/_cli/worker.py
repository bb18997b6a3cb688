"""`perilune worker`."""

from contextlib import suppress
from functools import partial
from typing import Annotated

import typer

from perilune._cli.app import WATCHDOG_SECONDS, WatchdogOption, app
from perilune._cli.broker import with_broker
from perilune_shared.wire.broker import Broker
from perilune_shared.wire.stream_settings import MOST_REPLICAS
from perilune_shared.wire.subjects import Role
from perilune_shared.world.errors import InputError

_LEAST_RETENTION = 10**6
"""A smaller size has most likely lost its unit, and would throw away a world's events."""


@app.command(epilog="Example: perilune worker physics --nats nats://127.0.0.1:4222")
@with_broker
def worker(
    role: Annotated[Role, typer.Argument(metavar="ROLE")],
    broker: Broker,
    watchdog: WatchdogOption = WATCHDOG_SECONDS,
    metrics: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Serve /metrics and /health here. Left out: no port.")
    ] = None,
    replicas: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            min=1,
            max=MOST_REPLICAS,
            help="A scheduler's copies of the world's streams. Left out: 3 on a cluster of three or more, else 1.",
        ),
    ] = None,
    event_retention: Annotated[
        str | None,
        typer.Option(
            metavar="SIZE",
            envvar="PERILUNE_EVENT_RETENTION",
            help="How much of the latest events a scheduler keeps, such as 2GB. Left out: 256MiB.",
        ),
    ] = None,
    planners: Annotated[
        int | None, typer.Option(min=1, max=256, help="The most planner processes that an automation worker runs.")
    ] = None,
) -> None:
    """Serve a world as one worker. Start any number of each role, in any order; SIGTERM hands its work over."""
    address = _listening_address(metrics) if metrics is not None else None
    if replicas is not None and role != "scheduler":
        raise InputError("--replicas is for a scheduler, which alone uses the world's streams")

    import gc

    from perilune._cluster.supervisor import Incarnation, ProcessSupervisor
    from perilune._cluster.worker import StoreSettings, import_maneuvers, work
    from perilune_automation.runtime.planners import planner_pool

    store = StoreSettings(replicas) if event_retention is None else StoreSettings(replicas, _size(event_retention))
    gc.freeze()
    if role == "automation":
        import_maneuvers()
        pool = partial(planner_pool, planners, watchdog)
        raise typer.Exit(
            ProcessSupervisor(partial(work, role, broker, metrics=address, new_planners=pool), watchdog).run()
        )
    work(role, broker, Incarnation.first(), address, store)


def _size(text: str) -> int:
    from pydantic import ByteSize, TypeAdapter, ValidationError

    with suppress(ValidationError):
        if (size := int(TypeAdapter(ByteSize).validate_python(text))) >= _LEAST_RETENTION:
            return size
    raise InputError(f"--event-retention takes a size of 1MB or more, such as 500MB or 2GiB, not {text!r}")


def _listening_address(text: str) -> tuple[str, int]:
    host, _, port = text.rpartition(":")
    if not (host and port.isdecimal() and int(port) < 2**16):
        raise InputError(f"--metrics takes HOST:PORT, such as 127.0.0.1:9464, not {text!r}")
    return host.strip("[]"), int(port)
