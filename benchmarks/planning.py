"""How long a bystander's clock stands while a hundred costly orders arrive at once, at 0.1 s ticks and time scale 1.

A client asks for the world's time every 10 ms, from before the orders until each has been planned or refused. With
`check`, the run is also recorded and verified, and then every worker is killed: the events that the new ones give must
be those of the recording, flown again.

    python -m benchmarks.planning [check]
"""

import asyncio
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import perilune
from benchmarks.workers import ROLES, WorkerPool
from perilune._cluster.remote import open_world
from perilune._cluster.server import PrivateServer, die_with_parent
from perilune._logs import configure_logs
from perilune_shared.wire.broker import Broker

EARTH = {"orbit": {"body": "Earth", "altitude": "800 km", "inclination": 28, "true_anomaly": {"min": 0, "max": 360}}}
LUNA = {"orbit": {"body": "Luna", "altitude": "100 km", "inclination": 60, "true_anomaly": {"min": 0, "max": 360}}}
KINDS = {
    "mars": (EARTH, {"type": "transfer", "target_body": "Mars"}),
    "neptune": (EARTH, {"type": "transfer", "target_body": "Neptune", "strategy": "parabolic", "max_wait": "60 d"}),
    "lander": (LUNA, {"type": "land", "target_lat": 20, "target_lon": 30}),
    "dasher": (EARTH, {"type": "transfer", "target_body": "Luna", "strategy": "brachistochrone"}),
    "dreamer": (EARTH | {"fuel": 20}, {"type": "transfer", "target_body": "Callisto", "strategy": "express"}),
}
COUNTS = {"mars": 20, "neptune": 4, "lander": 26, "dasher": 25, "dreamer": 25}
LONGEST_RUN = 600.0


class Outcome(NamedTuple):
    longest_stand: float
    seconds: float
    """Until the last order had been planned or refused."""
    refused: int


def scenario(counts):
    fleets = [{"name": name, "count": counts[name], "owner": name, **start} for name, (start, _) in KINDS.items()]
    return {"world": {"tick": 0.1}, "fleets": fleets}


def compile_kernels():
    trial = scenario(dict.fromkeys(KINDS, 1))
    for fleet, (_, order) in zip(trial["fleets"], KINDS.values(), strict=True):
        fleet["orders"] = [order] * (fleet["name"] != "neptune")  # it is long to plan, and has the kernels of Mars
    perilune.run({**trial, "world": {"duration": 600}})


async def watch_clock(url, changes):
    """Notes the real time of each change of the world's."""
    async with perilune.connect(url) as client:
        seen = None
        while True:
            if seen != (seen := (await client.info())["time"]):
                changes.append(time.monotonic())
            await asyncio.sleep(0.01)


async def give_orders(client):
    """Returns the records of the orders, once none of them is still waiting for its first plan."""
    orders = {f"{name}-{number + 1}": order for name, (_, order) in KINDS.items() for number in range(COUNTS[name])}
    await asyncio.gather(*(client.order(name, order) for name, order in orders.items()))
    waiting, records = set(orders), {}
    async with asyncio.timeout(LONGEST_RUN):
        while waiting:
            await asyncio.sleep(1.0)
            for name, ship in (await client.status(sorted(waiting)))["ships"].items():
                records[name] = record = ship["orders"][0]
                if record["outcome"] != "pending" and not record["status_text"].endswith("planning"):
                    waiting.remove(name)
    return records


async def fly(pool, check_in):
    async with open_world(pool.broker) as world:
        await world.launch(perilune.load(scenario(COUNTS)), time_scale=1, keep_alive=True, patience=None)
    changes, url = [], pool.broker.url
    recorder = check_in and await command("record", check_in / "run.mcap", "--nats", url)
    while check_in and not (check_in / "run.mcap").exists():
        await asyncio.sleep(0.1)
    watching = asyncio.create_task(watch_clock(url, changes))
    async with perilune.connect(url) as client:
        await asyncio.sleep(3.0)
        began = time.monotonic()
        records = await give_orders(client)
        seconds = time.monotonic() - began
        watching.cancel()
        if check_in:
            await check(pool, client, recorder, check_in / "run.mcap")
    stand = max(later - earlier for earlier, later in pairwise(changes) if later > began)
    return Outcome(stand, seconds, sum(record["outcome"] == "aborted" for record in records.values()))


async def command(*arguments):
    return await asyncio.create_subprocess_exec(
        sys.executable, "-m", "perilune", *map(str, arguments), preexec_fn=die_with_parent
    )


async def check(pool, client, recorder, path):
    for role in ROLES:
        pool.kill(role)
        pool.start(role)
    before = (await client.info())["time"]
    while (await client.info())["time"] < before + 20.0:
        await asyncio.sleep(1.0)
    await client.stop()
    published = [event async for event in client.events(cursor=0)]
    await recorder.wait()
    recording = perilune.open_recording(path)
    verification = await asyncio.to_thread(recording.verify)
    print(f"{verification.commands:,} commands verified; the first difference is {verification.difference}")
    again = await asyncio.to_thread(recording.resume, recording.start, until=recording.end)
    keys = ("time", "ship", "kind", "order", "phase", "outcome", "delta_v")
    is_same = [[[event.get(key) for key in keys] for event in events] for events in (published, again.events)]
    print(f"{len(published):,} events through the kill; the same as in one process: {is_same[0] == is_same[1]}")


def measure(checks=False):
    compile_kernels()
    with (
        tempfile.TemporaryDirectory() as folder,
        PrivateServer(Path(folder)) as server,
        WorkerPool(Broker(server.url)) as pool,
    ):
        return asyncio.run(fly(pool, Path(folder) if checks else None))


if __name__ == "__main__":
    configure_logs("warning")
    outcome = measure("check" in sys.argv)
    print(f"The clock stood for {outcome.longest_stand:.2f} s at the most")
    print(f"The orders were planned in {outcome.seconds:.0f} s, and {outcome.refused} of them refused")
