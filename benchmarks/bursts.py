"""Bursts of orders and heavy telemetry, in a world with ticks of 0.1 s at time scale 1, over NATS.

One client gives all of a burst's orders at once. In another process, a second owner gives an order, asks for the time
and reads telemetry throughout.

    python -m benchmarks.bursts [orders]
"""

import asyncio
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import pairwise
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

import perilune
from benchmarks.workers import WorkerPool
from perilune._cluster.remote import open_world
from perilune._cluster.server import PrivateServer
from perilune._logs import configure_logs
from perilune_shared.wire.broker import Broker

ORBIT = {"body": "Earth", "altitude": {"min": "500 km", "max": "1200 km"}, "true_anomaly": {"min": 0, "max": 360}}
BYSTANDER = {"name": "bystander", "owner": "bob", "orbit": {"body": "Earth", "altitude": "800 km"}}
WAIT = {"type": "wait", "duration": "1 h"}
TICK = 0.1
FEW_SHIPS, FOLLOWED, RATE, TELEMETRY_SECONDS = 20, 500, 10, 4
_CLOCK_POLL_SECONDS, _ORDER_PAUSE = 0.01, 0.05


class Burst(NamedTuple):
    per_second: float
    failed: int
    slowest_other: float
    """The longest that the other owner waited for a receipt, in seconds."""
    longest_delay: float
    """The longest that the other owner saw the same time in `info`, less the tick for which it should."""


class Rates(NamedTuple):
    """Frames a second of each ship."""

    bystander: float
    heavy: float


class Outcome(NamedTuple):
    few_ships: Burst
    many_ships: Burst
    telemetry: Rates


async def launch(broker, ships):
    fleet = {"name": "probe", "count": ships, "owner": "ada", "orbit": ORBIT}
    plan = perilune.load({"world": {"tick": TICK}, "ships": [BYSTANDER], "fleets": [fleet]})
    async with open_world(broker) as world:
        await world.launch(plan, time_scale=1, keep_alive=True, replace=True, patience=None)


async def stand_by(url):
    """Until the world is stopped. Returns the slowest order and the longest delay of a tick."""
    waits, changes = [], {}
    async with perilune.connect(url) as world:

        async def give_orders():
            while True:
                started = time.monotonic()
                await world.order("bystander", WAIT, interrupt=True)
                waits.append(time.monotonic() - started)
                await asyncio.sleep(_ORDER_PAUSE)

        ordering = asyncio.create_task(give_orders())
        while (info := await world.info())["state"] != "ended":
            changes.setdefault(info["time"], time.monotonic())
            await asyncio.sleep(_CLOCK_POLL_SECONDS)
        ordering.cancel()
        await asyncio.gather(ordering, return_exceptions=True)
    return max(waits), max(later - earlier for earlier, later in pairwise(changes.values())) - TICK


async def follow(url, ships):
    frames = 0
    async with perilune.connect(url) as world:
        stream = world.telemetry(ships, RATE)
        await anext(stream)
        started = time.monotonic()
        while time.monotonic() - started < TELEMETRY_SECONDS:
            await anext(stream)
            frames += 1
        await stream.aclose()
    return frames / len(ships) / TELEMETRY_SECONDS


def run(work, *arguments):
    return asyncio.run(work(*arguments))


async def burst(broker, other_process, ships, orders):
    await launch(broker, ships)
    bystander = asyncio.wrap_future(other_process.submit(run, stand_by, broker.url))
    async with perilune.connect(broker.url) as world:
        await anext(world.events(["bystander"], cursor=0))
        started = time.monotonic()
        given = (world.order(f"probe-{number % ships + 1}", WAIT) for number in range(orders))
        receipts = await asyncio.gather(*given, return_exceptions=True)
        seconds = time.monotonic() - started
        await world.stop()
        stored = sum(len(ship["orders"]) for ship in (await world.status(owner="ada"))["ships"].values())
    failed = sum(not isinstance(receipt, perilune.Receipt) for receipt in receipts)
    if not failed and stored != orders:
        raise RuntimeError(f"{orders:,} orders were acknowledged, and the ships have {stored:,}")
    return Burst(orders / seconds, failed, *await bystander)


async def telemetry(broker, other_process):
    await launch(broker, FOLLOWED)
    bystander = asyncio.wrap_future(other_process.submit(run, follow, broker.url, ["bystander"]))
    heavy = await follow(broker.url, [f"probe-{number}" for number in range(1, FOLLOWED + 1)])
    return Rates(await bystander, heavy)


def measure(orders=20_000):
    with (
        tempfile.TemporaryDirectory() as folder,
        PrivateServer(Path(folder)) as server,
        WorkerPool(broker := Broker(server.url)),
        ProcessPoolExecutor(1, get_context("spawn")) as other_process,
    ):
        bursts = [run(burst, broker, other_process, ships, orders) for ships in (FEW_SHIPS, orders)]
        return Outcome(*bursts, run(telemetry, broker, other_process))


if __name__ == "__main__":
    configure_logs("warning")
    print(*measure(*map(int, sys.argv[1:])), sep="\n")
