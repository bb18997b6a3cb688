"""How time and memory grow with the fleet: an hour in low orbit with all forces on, one ship in a hundred maneuvering.

Each size is flown in a process of its own, for its peak memory.

    python -m benchmarks.growth [SMALL LARGE]
"""

import multiprocessing
import resource
import sys
import time
from typing import NamedTuple

import perilune


class Cost(NamedTuple):
    cpu_seconds: float
    peak_bytes: int


def scenario(count):
    turn = {"min": 0, "max": 360}
    orbit = {"body": "Earth", "altitude": {"min": 400e3, "max": 900e3}, "inclination": {"min": 0, "max": 98}}
    orbit |= {"longitude_of_ascending_node": turn, "true_anomaly": turn}
    orders = [{"type": "circularize", "target_altitude": 1000e3}]
    fleets = [
        {"name": "coaster", "count": count - count // 100, "orbit": orbit},
        {"name": "climber", "count": count // 100, "orbit": orbit, "orders": orders},
    ]
    return {"world": {"duration": 3600}, "fleets": fleets}


def cost(count):
    perilune.run(scenario(100))
    times = []
    for _ in range(3):
        start = time.process_time()
        _ = perilune.run(scenario(count)).digest
        times.append(time.process_time() - start)
    return Cost(min(times), 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)


def measure(small=10_000, large=100_000):
    """The costs of the two sizes, and the bytes per added ship."""
    with multiprocessing.get_context("forkserver").Pool(1, maxtasksperchild=1) as pool:
        few, many = pool.map(cost, [small, large], chunksize=1)
    return few, many, (many.peak_bytes - few.peak_bytes) / (large - small)


if __name__ == "__main__":
    *costs, each = measure(*map(int, sys.argv[1:]))
    print(*costs, f"{each:,.0f} bytes per added ship", sep="\n")
