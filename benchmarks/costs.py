"""What one guided ascent costs each role and the broker, with one worker of each role.

python -m benchmarks.costs [ships]
"""

import sys
import tempfile
from pathlib import Path

import psutil

from benchmarks import scaling
from benchmarks.live_world import cpu_seconds
from benchmarks.workers import WorkerPool
from perilune._cluster.server import PrivateServer
from perilune_shared.wire.broker import Broker


def measure(count=2_000):
    """CPU seconds by role, and the bytes that the broker reads, for each ship."""
    with (
        tempfile.TemporaryDirectory() as folder,
        PrivateServer(Path(folder)) as server,
        WorkerPool(Broker(server.url)) as pool,
    ):
        (fleet := Path(folder) / "fleet.toml").write_text(scaling.FLEET.format(count=count))
        traffic = psutil.Process(server.process.pid).io_counters
        scaling.timed(fleet, "--nats", server.url)  # to warm the workers
        before, read = cpu_seconds(server, pool), traffic().read_chars
        scaling.timed(fleet, "--nats", server.url)
        spent = {name: (seconds - before[name]) / count for name, seconds in cpu_seconds(server, pool).items()}
        return spent, (traffic().read_chars - read) / count


if __name__ == "__main__":
    spent, size = measure(*map(int, sys.argv[1:]))
    print("CPU per ascent:", ", ".join(f"{name} {1e3 * seconds:.2f} ms" for name, seconds in spent.items()))
    print(f"{size / 1e3:.0f} KB into the broker")
