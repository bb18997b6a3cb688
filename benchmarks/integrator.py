"""What the integrator costs where planners and live worlds lean on it, with all forces on.

python -m benchmarks.integrator
"""

import itertools
import time
import timeit

import numpy as np

import perilune
from perilune_shared.dynamics.records import Attitude, idle_commands
from perilune_shared.dynamics.transitions import obey
from perilune_shared.world.placement import place

DAY = 86_400.0


def fleet(count, body, altitude, **keys):
    """The system, and the records and slots of frigates in circular orbits of every inclination."""
    orbit = {"body": body, "altitude": altitude, "inclination": {"min": 0, "max": 180}}
    scenario = perilune.load({"fleets": [{"name": "ship", "count": count, "seed": 0, "orbit": orbit, **keys}]})
    slots = np.arange(count)
    return scenario.world.system, place(scenario.world, scenario.cast[0], slots + 1, 0.0), slots


def least(work, number):
    """CPU seconds a call."""
    return min(timeit.repeat(work, timer=time.process_time, number=number, repeat=7)) / number


def lone_day(body, altitude):
    system, ship, slots = fleet(1, body, altitude)
    return least(lambda: system.integrator.advance(ship.copy(), slots, 10 * DAY), 3) / 10


def look():
    system, ship, slots = fleet(1, "Earth", "400 km")
    return least(lambda: system.integrator.survey(ship, slots, (1.0,)), 1_000)


def powered_step(count=1_000):
    """A command, 10 s of thrust and a snapshot, for each ship of a fleet."""
    system, ships, slots = fleet(count, "Luna", "100 km", **{"class": "cargo_hauler"})
    commands = idle_commands(count, Attitude.PROGRADE)
    commands["throttle"], commands["wake_time"] = 1.0, 0.0

    def step():
        commands["wake_time"] += 10.0
        obey(system.model.bodies, ships, slots, commands)
        system.integrator.survey(ships, slots, (DAY,))

    return least(step, 2) / count


def sleeping_ticks(count=1_000_000):
    """The median and the longest of the 1 s ticks that span a step. In the longest, every ship takes its next."""
    system, ships, slots = fleet(count, "Earth", {"min": "400 km", "max": "900 km"})
    system.integrator.advance(ships, slots, 500.0)
    ticks = itertools.count(501.0)
    times = timeit.repeat(
        lambda: system.integrator.advance(ships, slots, next(ticks)), timer=time.process_time, number=1, repeat=25
    )
    return float(np.median(times)), max(times)


if __name__ == "__main__":
    for body, altitude in (("Earth", 400), ("Earth", 35_786), ("Luna", 100), ("Mars", 400), ("Callisto", 200)):
        print(f"{1e6 * lone_day(body, 1e3 * altitude):7.0f} µs  a day of one ship, {altitude:,} km above {body}")
    print(f"{1e6 * look():7.1f} µs  one snapshot, from Python")
    print(f"{1e6 * powered_step():7.1f} µs  a powered step of one ship in a fleet")
    usual, longest = sleeping_ticks()
    print(f"{1e3 * usual:7.0f} ms  a tick of 1,000,000 sleeping ships, and {1e3 * longest:.0f} ms when they all step")
