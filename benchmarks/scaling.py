"""The guided fleet on `--workers 2`, beside itself in one process.

Each is timed as a whole `perilune run` command, so the workers' figure includes starting the broker and themselves.

    python -m benchmarks.scaling [ships] [workers] [repeats]
"""

import re
import resource
import subprocess
import sys
import tempfile
import time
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

    @property
    def speedup(self):
        return self.alone.seconds / self.shared.seconds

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


def measure(count=2_000, workers=2, repeats=3):
    """The best of each, taken in turns."""
    with tempfile.TemporaryDirectory() as folder:
        (scenario := Path(folder) / "fleet.toml").write_text(FLEET.format(count=1))
        timed(scenario)  # which compiles the kernels, if need be
        scenario.write_text(FLEET.format(count=count))
        alone, shared = zip(
            *[(timed(scenario), timed(scenario, "--workers", str(workers))) for _ in range(repeats)], strict=True
        )
    if len({timing.digest for timing in alone + shared}) != 1:
        raise RuntimeError("the runs came to different results")
    return Outcome(min(alone), min(shared))


if __name__ == "__main__":
    outcome = measure(*map(int, sys.argv[1:]))
    for name, timing in zip(["one process", "workers"], outcome, strict=True):
        print(
            f"{name}: {timing.seconds:.2f} s, {timing.flight_seconds:.2f} s in flight; CPU {timing.cpu_seconds:.2f} s"
        )
    print(f"{outcome.speedup:.2f} times as fast, and {outcome.flight_speedup:.2f} times in flight")
