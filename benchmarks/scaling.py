"""The guided fleet on `--workers 2`, beside itself in one process.

Each is timed as a whole `perilune run` command, so the workers' figure includes starting the broker and themselves.
The most that the machine allows is shown by separate commands, which fly a part of the fleet each at the same time.

    python -m benchmarks.scaling [ships] [workers] [repeats]
"""

import re
import resource
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

FLEET = """
[[fleets]]
name = "hauler"
count = {count}
class = "cargo_hauler"
landed = {{ body = "Luna", lat = {{ min = -90, max = 90 }}, lon = {{ min = -180, max = 180 }} }}
orders = [{{ type = "ascend", profile = "optimal" }}]
"""


class Timing(NamedTuple):
    seconds: float
    cpu_seconds: float
    """Of all its processes."""
    flight_seconds: float
    """From the launch to the result, as the command reports it."""
    digest: str


class Outcome(NamedTuple):
    alone: Timing
    shared: Timing
    apart_seconds: float

    @property
    def speedup(self):
        return self.alone.seconds / self.shared.seconds

    @property
    def ceiling(self):
        return self.alone.seconds / self.apart_seconds

    @property
    def flight_speedup(self):
        return self.alone.flight_seconds / self.shared.flight_seconds


def timed(scenario, *options):
    before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    command = [sys.executable, "-m", "perilune", "run", str(scenario), *options]
    summary = subprocess.run(command, check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout
    seconds, after = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
    flight, digest = re.search(r"flown in ([\d.]+) s. Digest (\w+)", summary).groups()
    return Timing(seconds, sum(after[:2]) - sum(before[:2]), float(flight), digest)


def side_by_side(scenario, copies):
    with ThreadPoolExecutor(copies) as threads:
        return max(timing.seconds for timing in threads.map(timed, [scenario] * copies))


def measure(count=2_000, workers=2, repeats=3):
    """The best of each, taken in turns."""
    with tempfile.TemporaryDirectory() as folder:
        (whole := Path(folder) / "whole.toml").write_text(FLEET.format(count=count))
        (part := Path(folder) / "part.toml").write_text(FLEET.format(count=count // workers))
        timed(part)  # which compiles the kernels, if need be
        turns = [
            (timed(whole), timed(whole, "--workers", str(workers)), side_by_side(part, workers)) for _ in range(repeats)
        ]
    alone, shared, apart = zip(*turns, strict=True)
    if len({timing.digest for timing in alone + shared}) != 1:
        raise RuntimeError("the runs came to different results")
    return Outcome(min(alone), min(shared), min(apart))


if __name__ == "__main__":
    outcome = measure(*map(int, sys.argv[1:]))
    for name, timing in [("one process", outcome.alone), ("workers", outcome.shared)]:
        print(
            f"{name}: {timing.seconds:.2f} s, {timing.flight_seconds:.2f} s in flight; CPU {timing.cpu_seconds:.2f} s"
        )
    print(f"{outcome.speedup:.2f} times as fast, and {outcome.flight_speedup:.2f} times in flight")
    print(f"separate commands: {outcome.apart_seconds:.2f} s, which is {outcome.ceiling:.2f} times as fast")
