"""What Basilisk takes to coast one ship round the Earth in 10 s steps: the yardstick for guided flight.

Basilisk gets the least work that it can be given: a point mass, its default fourth-order Runge–Kutta, no flight
software and no logging. Only `ExecuteSimulation` is timed, and the ship must end where Kepler's laws put it.

    python -m benchmarks.basilisk
"""

import math
import time
from typing import NamedTuple

from Basilisk.simulation import spacecraft
from Basilisk.utilities import SimulationBaseClass, macros, simIncludeGravBody

HOUR, STEP = 3_600.0, 10.0
RADIUS = 6_771e3
ALLOWED_MISS = 1.0


class Cost(NamedTuple):
    """In seconds of CPU time."""

    per_step: float
    per_hour: float


def coast(duration):
    """The CPU time of one flight in a circular orbit."""
    simulation, ship = SimulationBaseClass.SimBaseClass(), spacecraft.Spacecraft()
    simulation.CreateNewProcess("dynamics").addTask(simulation.CreateNewTask("flight", macros.sec2nano(STEP)))
    simulation.AddModelToTask("flight", ship)
    gravity = simIncludeGravBody.gravBodyFactory()
    earth = gravity.createEarth()
    earth.isCentralBody = True
    gravity.addBodiesTo(ship)
    rate = math.sqrt(earth.mu / RADIUS**3)
    ship.hub.r_CN_NInit, ship.hub.v_CN_NInit = [RADIUS, 0.0, 0.0], [0.0, RADIUS * rate, 0.0]
    simulation.InitializeSimulation()
    simulation.ConfigureStopTime(macros.sec2nano(duration))

    start = time.process_time()
    simulation.ExecuteSimulation()
    seconds = time.process_time() - start

    expected = RADIUS * math.cos(rate * duration), RADIUS * math.sin(rate * duration), 0.0
    if (miss := math.dist(ship.scStateOutMsg.read().r_BN_N, expected)) > ALLOWED_MISS:
        raise RuntimeError(f"Basilisk ended {miss:.1f} m from Kepler's answer")
    return seconds


def measure(flights=25):
    """The least that an hour took, in this many flights."""
    per_hour = min(coast(HOUR) for _ in range(flights))
    return Cost(per_hour * STEP / HOUR, per_hour)


if __name__ == "__main__":
    cost = measure()
    print(f"Basilisk {1e6 * cost.per_step:.1f} µs per ship-step, {1e3 * cost.per_hour:.2f} ms per ship-hour")
