"""A large live world against the clock: 1 s ticks at time scale 1, over NATS, with checkpoints.

Most ships coast in low Earth orbit, 1,000 fly the optimal ascent from Luna, and every second a client sends one more
of the coasting ones to meet a station. A tick overruns if it is not flown and stored by the time that the next is due.

    python -m benchmarks.live_world [ships] [seconds] [workers of each role]
"""

import asyncio
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import psutil

import perilune
from benchmarks import ascents
from benchmarks.workers import ROLES, WorkerPool
from perilune._cluster.remote import open_world
from perilune._cluster.server import PrivateServer
from perilune._logs import configure_logs
from perilune_shared.wire.broker import Broker
from perilune_shared.wire.control import ReadCounters

GUIDED = 1_000
STATION = {"name": "hub", "orbit": {"body": "Earth", "altitude": "2000 km", "inclination": 10}}
RENDEZVOUS = {"type": "rendezvous", "target": "hub"}


class Outcome(NamedTuple):
    ticks: int
    overruns: int
    checkpoints: int
    recoveries: int
    orders: int
    refused: int
    """Orders that had been aborted by the end."""
    mean_tick_seconds: float
    cpu_seconds_per_tick: dict[str, float]
    """By role, and the broker's."""


def scenario(ships, guided=GUIDED):
    orbit = {
        "body": "Earth",
        "altitude": {"min": "500 km", "max": "1200 km"},
        "inclination": {"min": 0, "max": 30},
        "true_anomaly": {"min": 0, "max": 360},
    }
    coasting = {"name": "probe", "count": ships - guided, "orbit": orbit}
    return {"world": {"tick": 1}, "stations": [STATION], "fleets": [coasting, *ascents.scenario(guided)["fleets"]]}


def compile_kernels():
    trial = scenario(2, guided=1)
    trial["fleets"][0]["orders"] = [RENDEZVOUS]
    perilune.run({**trial, "world": {"duration": 60}})


def cpu_seconds(server, pool):
    spent = {role: sum(worker.cpu_seconds for worker in pool.of(role)) for role in ROLES}
    return {**spent, "broker": sum(psutil.Process(server.process.pid).cpu_times()[:2])}


async def fly(server, pool, ships, seconds):
    async with open_world(pool.broker) as world:
        plan = perilune.load(scenario(ships))
        await world.launch(plan, time_scale=1, keep_alive=True, workers=len(pool.of("physics")), patience=None)
        async with perilune.connect(server.url) as client:
            before, started, orders = cpu_seconds(server, pool), time.monotonic(), []
            names = [f"probe-{number}" for number in range(1, seconds + 1)]
            for number, name in enumerate(names, 1):
                orders.append(asyncio.create_task(client.order(name, RENDEZVOUS)))
                await asyncio.sleep(started + number - time.monotonic())
            counters, after = await world.ask(ReadCounters(world.config.id)), cpu_seconds(server, pool)
            await asyncio.gather(*orders)
            ordered = (await client.status(names))["ships"].values()
    ticks = counters["ticks"]
    return Outcome(
        *(counters[name] for name in ("ticks", "overruns", "checkpoints", "recoveries")),
        orders=len(orders),
        refused=sum(ship["orders"][0]["outcome"] == "aborted" for ship in ordered),
        mean_tick_seconds=counters["tick_seconds"] / ticks,
        cpu_seconds_per_tick={name: (after[name] - before[name]) / ticks for name in after},
    )


def measure(ships=100_000, seconds=300, workers=2):
    compile_kernels()
    with (
        tempfile.TemporaryDirectory() as folder,
        PrivateServer(Path(folder)) as server,
        WorkerPool(Broker(server.url), physics=workers, automation=workers) as pool,
    ):
        return asyncio.run(fly(server, pool, ships, seconds))


if __name__ == "__main__":
    configure_logs("warning")
    outcome = measure(*map(int, sys.argv[1:]))
    print(f"{outcome.overruns} overruns in {outcome.ticks} ticks, which took {outcome.mean_tick_seconds:.3f} s each")
    print(f"{outcome.checkpoints} checkpoints, {outcome.recoveries} recoveries")
    print(f"{outcome.orders} rendezvous ordered, {outcome.refused} refused")
    print("CPU per tick:", ", ".join(f"{name} {1e3 * s:.0f} ms" for name, s in outcome.cpu_seconds_per_tick.items()))
