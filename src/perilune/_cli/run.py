"""`perilune run`."""

import os
import signal
import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from perilune._cli.app import (
    WATCHDOG_SECONDS,
    JsonOption,
    RecordOption,
    ReportOption,
    ScenarioArgument,
    WatchdogOption,
    app,
)
from perilune._cli.broker import with_broker
from perilune._cli.outputs import kept
from perilune_shared.wire.broker import VARIABLES, Broker
from perilune_shared.world.errors import InputError
from perilune_shared.world.limits import MOST_SHARDS

if TYPE_CHECKING:
    from perilune._local import Destination
    from perilune._result import Result
    from perilune_shared.world.scenario import Scenario

_MOST_WORKERS = 256


@app.command(epilog="Example: perilune run lunar-fleet --workers 2 --json")
@with_broker
def run(
    scenario: ScenarioArgument,
    json: JsonOption = False,
    time_scale: Annotated[
        float | None, typer.Option(metavar="X", help="Simulated seconds per second. Left out: as fast as it can.")
    ] = None,
    record: RecordOption = None,
    report: ReportOption = None,
    workers: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            min=1,
            max=_MOST_WORKERS,
            help="Fly it on a private NATS server, with N physics and N automation processes.",
        ),
    ] = None,
    shards: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            min=1,
            max=MOST_SHARDS,
            help="How many parts the ships are split into, and so how many workers of a role can share them.",
        ),
    ] = None,
    keep_alive: Annotated[bool, typer.Option("--keep-alive", help="Stay up for live orders, until stopped.")] = False,
    detach: Annotated[bool, typer.Option("--detach", help="With --nats: return once it is stored.")] = False,
    replace: Annotated[bool, typer.Option("--replace", help="With --nats: end whatever the world is flying.")] = False,
    watchdog: WatchdogOption = WATCHDOG_SECONDS,
    broker: Broker | None = None,
) -> None:
    """Fly a scenario, and show how it went: in this process, on --workers of its own, or on those at --nats."""
    if workers and broker and broker.url == os.environ.get(VARIABLES["url"]):
        broker = None
    for wrong, fault in [
        (time_scale is not None and not time_scale > 0.0, f"the time scale must be above 0, not {time_scale}"),
        (workers and broker, "--workers starts a broker of its own, so it does not go with --nats"),
        ((detach or replace) and not broker, "--detach and --replace need --nats"),
        (keep_alive and not (workers or broker), "--keep-alive needs --nats or --workers, for orders to reach it"),
        (detach and (record or report or json), "--detach waits for no result, so it has none to print or keep"),
    ]:
        if wrong:
            raise InputError(fault)

    import asyncio

    from perilune._cli.progress import compile_notice, progress_line
    from perilune._cli.summary import finish
    from perilune._loading import load
    from perilune._local import fly, recorded

    with compile_notice():
        checked = load(scenario)
    terms = {"time_scale": time_scale, "keep_alive": keep_alive, "replace": replace, "shards": shards}
    if broker and detach:
        _detach(checked, broker, terms)
        return
    with kept(record, report, Path(scenario)) as file:
        if broker:
            result = _fly_at(checked, broker, file, terms)
        elif workers:
            result = _fly_privately(checked, workers, watchdog, file, terms)
        else:
            with progress_line() as show:
                flight = partial(fly, checked, time_scale, lambda now: show(now.time, now.ships, now.busy), shards or 1)
                result = asyncio.run(recorded(file, flight))
    finish(result, json)


def _detach(scenario: "Scenario", broker: Broker, terms: dict[str, Any]) -> None:
    import asyncio

    from perilune._cluster.remote import detach

    already = asyncio.run(detach(scenario, broker, **terms))
    typer.echo(f"World {broker.world} at {broker.address} is {'already' if already else 'now'} flying this scenario.")


def _fly_at(scenario: "Scenario", broker: Broker, record: "Destination", terms: dict[str, Any]) -> "Result":
    import asyncio

    from perilune._cli.progress import progress_line
    from perilune._cluster.remote import fly_remotely

    try:
        with progress_line() as show:
            return asyncio.run(fly_remotely(scenario, broker, show, record, **terms))
    except KeyboardInterrupt:
        typer.echo("The world flies on. Run this again to attach, or end it with `perilune stop`.", err=True)
        raise


def _fly_privately(
    scenario: "Scenario", workers: int, watchdog: float, record: "Destination", terms: dict[str, Any]
) -> "Result":
    import asyncio

    from perilune._cli.progress import compile_notice, progress_line
    from perilune._cluster.private import private_cluster
    from perilune._cluster.remote import fly_remotely
    from perilune._logs import configure_logs

    configure_logs("warning")
    signal.signal(signal.SIGTERM, lambda received, _: sys.exit(128 + received))
    terms |= {"shards": terms["shards"] or workers, "workers": workers, "patience": None}
    with compile_notice(), private_cluster(workers, watchdog) as cluster:
        if terms["keep_alive"]:
            typer.echo(f"Give live commands with --nats {cluster.broker.url}", err=True)
        with progress_line() as show:
            return asyncio.run(fly_remotely(scenario, cluster.broker, show, record, cluster.require_alive, **terms))
