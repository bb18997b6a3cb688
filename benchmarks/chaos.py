"""Kills and freezes the workers and the broker of a live world, in mid-burn and while orders arrive.

Afterwards the same scenario is flown in one process, with each acknowledged order given at its acknowledged time. The
two must agree in every bit and every event. A recovery is timed from the signal until a client sees the world's clock
pass where it stood. A frozen worker is thawed only after that, so it comes back to a world that has moved on. The
broker, of which there is one, is started again at once or thawed after a second.

    python -m benchmarks.chaos [faults] [seed]
"""

import asyncio
import itertools
import signal
import sys
import tempfile
import time
from pathlib import Path
from random import Random
from statistics import median
from typing import NamedTuple

import perilune
from benchmarks.workers import ROLES, WorkerPool
from perilune._cluster.remote import open_world
from perilune._cluster.server import PrivateServer
from perilune._local import Flight, local_workers
from perilune._logs import configure_logs
from perilune_automation.guidance.registry import read_order
from perilune_scheduler.timeline import Timeline
from perilune_shared.wire.broker import Broker
from perilune_shared.wire.inputs import GiveOrder, Spawn

SHIPS, SHARDS = 24, 4
FAULTS = list(itertools.product(["kill", "freeze"], [*ROLES, "broker"]))
PATIENCE = 300.0


class Outcome(NamedTuple):
    identical: bool
    orders: int
    events: int
    recoveries: list[tuple[str, str, float]]
    """Each is what was done, to which process, and the seconds until the world went on."""


def scenario():
    """Every ship is under thrust all the time, but for the live orders that interrupt it."""
    orbit = {"body": "Earth", "altitude": {"min": "800 km", "max": "2000 km"}, "inclination": {"min": 0, "max": 90}}
    fleet = {"name": "probe", "count": SHIPS, "seed": 1, "orbit": orbit, "orders": [thrust("prograde")]}
    return perilune.load({"world": {"tick": 2}, "fleets": [fleet]})


def thrust(attitude):
    return {"type": "steer", "attitude": attitude, "throttle": 1e-4, "duration": 1e6}


async def give_orders(client, random, given, done):
    while not done.is_set():
        ship, order = f"probe-{random.randint(1, SHIPS)}", thrust(random.choice(["prograde", "normal", "radial"]))
        receipt = await client.order(ship, order, interrupt=True)
        given.append((receipt.time, ship, {"id": receipt.id, **order}))
        await asyncio.sleep(random.uniform(0.0, 0.4))


async def until_it_flies(client):
    """It asks on a short leash: a client that waits out a lost request would be timing itself."""
    times = []
    async with asyncio.timeout(PATIENCE):
        while len(set(times)) < 3:  # one tick may have been on its way to the store already
            try:
                times.append((await asyncio.wait_for(client.info(), 0.25))["time"])
                await asyncio.sleep(0.03)
            except TimeoutError:
                pass


async def strike(how, role, server, pool, client, random):
    """Returns the seconds that the recovery took."""
    if role == "scheduler":
        victim = max(pool.of(role), key=lambda one: [entry["timestamp"] for entry in one.logged("leading")][-1:])
    else:
        victim = None if role == "broker" else random.choice(pool.of(role))
    started = time.perf_counter()
    if victim and how == "kill":
        pool.end(victim)
    elif victim:
        victim.signal_group(signal.SIGSTOP)
    elif how == "kill":
        server.kill()
        server.start()
    else:
        server.process.send_signal(signal.SIGSTOP)
        await asyncio.sleep(1.0)
        server.process.send_signal(signal.SIGCONT)
    await until_it_flies(client)
    took = time.perf_counter() - started
    if victim and how == "kill":
        await asyncio.to_thread(pool.start(role).wait_for, "ready")
    elif victim:
        victim.signal_group(signal.SIGCONT)
    return took


async def fly_disturbed(server, pool, faults, random):
    given, recoveries, done = [], [], asyncio.Event()
    async with open_world(pool.broker) as world:
        await world.launch(scenario(), time_scale=20, keep_alive=True, shards=SHARDS, workers=2, patience=PATIENCE)
        async with perilune.connect(server.url, patience=PATIENCE) as client:
            ordering = asyncio.create_task(give_orders(client, Random(random.random()), given, done))
            deck = [fault for _ in range(0, faults, len(FAULTS)) for fault in random.sample(FAULTS, len(FAULTS))]
            for how, role in deck[:faults]:
                await asyncio.sleep(random.uniform(0.5, 1.5))
                await until_it_flies(client)
                recoveries.append((how, role, await strike(how, role, server, pool, client, random)))
            done.set()
            await ordering
            await until_it_flies(client)
            await client.stop()
        return await world.follow(), given, recoveries


async def fly_undisturbed(given, end):
    plan = scenario()
    timeline = Timeline(plan.setting, 1)
    async with local_workers(timeline) as driver:
        flight = Flight(driver)
        await driver.run(timeline.load())
        await flight.admit([Spawn(plan.cast)])
        for moment, ship, order in given:
            await flight.fly_to(plan.world.tick_at(moment))
            await flight.admit([GiveOrder(ship, read_order(order, plan.world).as_table(), interrupt=True)])
        await flight.fly_to(plan.world.tick_at(end))
        return perilune.Result(await driver.run(timeline.report()), flight.events)


def measure(faults=100, seed=0):
    with (
        tempfile.TemporaryDirectory() as folder,
        PrivateServer(Path(folder)) as server,
        WorkerPool(Broker(server.url), 2, 2, 2) as pool,
    ):
        result, given, recoveries = asyncio.run(fly_disturbed(server, pool, faults, Random(seed)))
    expected = asyncio.run(fly_undisturbed(given, result.time))
    identical = (result.digest, result.events) == (expected.digest, expected.events)
    return Outcome(identical, len(given), len(result.events), recoveries)


if __name__ == "__main__":
    configure_logs("error")
    outcome = measure(*map(int, sys.argv[1:]))
    for fault in FAULTS:
        if times := [seconds for *kind, seconds in outcome.recoveries if tuple(kind) == fault]:
            print(f"{' '.join(fault):18} {len(times):3} times: median {median(times):.1f} s, worst {max(times):.1f} s")
    verdict = "the same as" if outcome.identical else "DIFFERENT FROM"
    print(f"{outcome.orders:,} orders and {outcome.events:,} events; the result is {verdict} the undisturbed one")
    sys.exit(not outcome.identical)
