"""Whether the workers' memory stays flat while ships come and go, through the Python client and a real broker.

Each wave spawns a fleet whose names have never been used, and then despawns its ships one request at a time.

    python -m benchmarks.churn [SHIPS]
"""

import asyncio
import sys
import tempfile
import time
from pathlib import Path

import psutil

import perilune
from benchmarks.workers import ROLES, WorkerPool
from perilune._cluster.remote import open_world
from perilune._cluster.server import PrivateServer
from perilune_shared.wire.broker import Broker

WAVE, SAMPLES = 1_000, 10
ORBIT = {"body": "Earth", "altitude": {"min": 400e3, "max": 900e3}}


def resident_bytes(worker):
    """An automation worker's shards are in the largest of its processes."""
    process = psutil.Process(worker.pid)
    return max(one.memory_info().rss for one in [process, *process.children(recursive=True)])


async def churn(pool, ships):
    """Yields, at even intervals, how many ships have come and gone, and each role's resident bytes."""
    async with open_world(pool.broker) as world:
        await world.launch(perilune.load({"world": {"tick": 1}}), time_scale=1, keep_alive=True, patience=None)
    async with perilune.connect(pool.broker.url, patience=600) as client:
        for wave in range(1, (waves := ships // WAVE) + 1):
            name = f"wave{wave}"
            await client.spawn(fleets=[{"name": name, "count": WAVE, "owner": "ada", "orbit": ORBIT}])
            await asyncio.gather(*(client.despawn(f"{name}-{k}", owner="ada") for k in range(1, WAVE + 1)))
            if wave % max(waves // SAMPLES, 1) == 0:
                yield wave * WAVE, [resident_bytes(pool.of(role)[0]) for role in ROLES]
        assert (await client.info())["population"] == 0


async def show(pool, ships):
    print(f"{'ships':>10}", *(f"{f'{role}, MB':>15}" for role in ROLES), f"{'seconds':>8}")
    started = time.monotonic()
    async for count, sizes in churn(pool, ships):
        print(
            f"{count:10,}", *(f"{size / 1e6:15.1f}" for size in sizes), f"{time.monotonic() - started:8.0f}", flush=True
        )


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as folder,
        PrivateServer(Path(folder)) as server,
        WorkerPool(Broker(server.url)) as workers,
    ):
        asyncio.run(show(workers, int(sys.argv[1]) if sys.argv[1:] else 1_000_000))
