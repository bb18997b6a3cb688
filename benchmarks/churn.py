"""Whether the workers' memory stays flat while ships come and go, through the gateway and a real broker.

Each wave spawns a fleet whose names have never been used, and then despawns its ships with a request for each. The
world has one shard and the despawns are bare NATS requests, which leaves the scheduler most of the machine.

    python -m benchmarks.churn [SHIPS]
"""

import asyncio
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import msgpack
import nats
import psutil

import perilune
from benchmarks.workers import ROLES, WorkerPool
from perilune._cluster.remote import open_world
from perilune._cluster.server import PrivateServer
from perilune_shared.wire.broker import Broker

WAVE, SAMPLES = 1_000, 20
MOST_GROWTH = 5e6
"""It exits 1 if the scheduler grows by more bytes than this, which over a million ships is 5 for each."""
ORBIT = {"body": "Earth", "altitude": {"min": 400e3, "max": 900e3}}


def resident_bytes(worker):
    """Without mapped files, whose pages come and go. An automation worker's shards are in its largest process."""
    process = psutil.Process(worker.pid)
    usages = [one.memory_info() for one in [process, *process.children(recursive=True)]]
    return max(usage.rss - usage.shared for usage in usages)


async def despawn_all(broker, names):
    """Sends every request at once, and again whatever is not acknowledged."""
    inbox, left, done = broker.new_inbox(), set(names), asyncio.Event()

    async def note(answer):
        if answer.data and msgpack.unpackb(answer.data)["ok"]:
            left.discard(answer.subject.rpartition(".")[2])
        if not left:
            done.set()

    answers = await broker.subscribe(f"{inbox}.*", cb=note)
    while left:
        for name in list(left):
            subject = f"perilune.v1.default.request.despawn.ada.{name}"
            await broker.publish(subject, msgpack.packb({"id": name}), f"{inbox}.{name}")
        with suppress(TimeoutError):
            await asyncio.wait_for(done.wait(), 10.0)
    await answers.unsubscribe()


async def churn(pool, ships):
    """Yields, at even intervals, how many ships have come and gone, and each role's resident bytes."""
    async with open_world(pool.broker) as world:
        await world.launch(
            perilune.load({"world": {"tick": 1}}), time_scale=1, keep_alive=True, shards=1, patience=None
        )
    async with perilune.connect(pool.broker.url, patience=600) as client, await nats.connect(pool.broker.url) as broker:
        for wave in range(1, (waves := ships // WAVE) + 1):
            name = f"wave{wave}"
            await client.spawn(fleets=[{"name": name, "count": WAVE, "owner": "ada", "orbit": ORBIT}])
            await despawn_all(broker, [f"{name}-{k}" for k in range(1, WAVE + 1)])
            if wave % max(waves // SAMPLES, 1) == 0:
                yield wave * WAVE, [resident_bytes(pool.of(role)[0]) for role in ROLES]
        assert (await client.info())["population"] == 0


async def show(pool, ships):
    """Prints each sample, and returns how much the scheduler has grown since the first."""
    print(f"{'ships':>10}", *(f"{f'{role}, MB':>15}" for role in ROLES), f"{'seconds':>8}")
    started, scheduler = time.monotonic(), []
    async for count, sizes in churn(pool, ships):
        scheduler.append(sizes[ROLES.index("scheduler")])
        print(
            f"{count:10,}", *(f"{size / 1e6:15.1f}" for size in sizes), f"{time.monotonic() - started:8.0f}", flush=True
        )
    return scheduler[-1] - scheduler[0]


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as folder,
        PrivateServer(Path(folder)) as server,
        WorkerPool(Broker(server.url)) as workers,
    ):
        growth = asyncio.run(show(workers, int(sys.argv[1]) if sys.argv[1:] else 1_000_000))
    sys.exit(growth > MOST_GROWTH)
