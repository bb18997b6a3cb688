"""The cost of one guided ascent, in a fleet of haulers that lift off from all over Luna on the optimal profile.

python -m benchmarks.ascents
"""

import time

import perilune


def scenario(count):
    site = {"body": "Luna", "lat": {"min": -90, "max": 90}, "lon": {"min": -180, "max": 180}}
    orders = [{"type": "ascend", "profile": "optimal"}]
    return {"fleets": [{"name": "hauler", "count": count, "class": "cargo_hauler", "landed": site, "orders": orders}]}


def measure(count=2000):
    """Seconds of CPU time per ascent, from the scenario to the result."""
    perilune.run(scenario(1))
    start = time.process_time()
    failures = perilune.run(scenario(count)).failures
    if failures:
        raise RuntimeError(f"{len(failures)} ships did not reach orbit")
    return (time.process_time() - start) / count


if __name__ == "__main__":
    print(f"{1e3 * measure():.2f} ms per ascent")
