"""Random orbit changes by a strong engine, each against an independent optimum of two or three impulses.

python -m benchmarks.orbit_changes [COUNT] [--forces]

Gravity is a point mass's, as it is in the optimum, unless --forces adds J2, third bodies and drag to the flights.
"""

import argparse
import math
import random
from typing import NamedTuple

import numpy as np

import perilune
from benchmarks.impulsive_optimum import optimum

STRONG = {"dry_mass": 1000, "fuel_capacity": 1000, "thrust": 4e6, "isp": 30_000, "settling_time": 1, "drag_area": 1}
ALLOWED_EXCESS = 0.02


class Body(NamedTuple):
    mu: float
    radius: float
    lowest: float
    highest: float
    """Orbits are drawn between these altitudes, and the optimum may not go below the first."""
    ceiling: float
    """The optimum may not climb above this radius: 85% of the sphere of influence, or just inside a large moon's."""


BODIES = {
    "Earth": Body(3.986004418e14, 6_371e3, 200e3, 100_000e3, 257_000e3),
    "Luna": Body(4.9028e12, 1_737.4e3, 50e3, 12_000e3, 56_000e3),
    "Mars": Body(4.282837e13, 3_389.5e3, 300e3, 60_000e3, 490_000e3),
    "Jupiter": Body(1.26686534e17, 69_911e3, 5_000e3, 250_000e3, 408_000e3),
    "Callisto": Body(7.179289e12, 2_410.3e3, 200e3, 7_000e3, 32_000e3),
}


def draw(number):
    """A start and an order. A fifth keep the plane, a fifth only turn it, and the rest change everything."""
    chance = random.Random(number)
    name = list(BODIES)[number % len(BODIES)]
    body = BODIES[name]

    def apsides():
        low, high = sorted(body.lowest * (body.highest / body.lowest) ** chance.random() for _ in range(2))
        return {"periapsis_altitude": low, "apoapsis_altitude": high if chance.random() < 0.7 else low}

    angles = {
        key: chance.uniform(0, 360) for key in ("longitude_of_ascending_node", "argument_of_periapsis", "true_anomaly")
    }
    start = {"body": name, **apsides(), "inclination": chance.uniform(0, 180), **angles}
    turn = chance.choice([-1, 1]) * 120 ** chance.random()
    tilt = {"inclination": min(max(start["inclination"] + turn, 0), 180)}
    keys = chance.choice([apsides(), tilt, *[{**apsides(), **tilt}] * 3])
    return start, {"type": "change_orbit", **keys}


def reference(start, order):
    body = BODIES[start["body"]]
    before, after = (
        [body.radius + keys[key] for key in ("periapsis_altitude", "apoapsis_altitude")]
        for keys in (start, {**start, **order})
    )
    angles = [math.radians(start[key]) for key in ("inclination", "argument_of_periapsis")]
    tilt = math.radians(order["inclination"]) if "inclination" in order else None
    return optimum(body.mu, (*before, *angles), (*after, tilt), body.radius + body.lowest, body.ceiling)


def excess(number, forces=False):
    """The share by which the flight costs more than the optimum; infinite if it does not complete."""
    start, order = draw(number)
    ship = {"name": "ship", "class": "strong", "orbit": start, "orders": [order]}
    scenario = {"world": {} if forces else {"forces": []}, "classes": {"strong": STRONG}, "ships": [ship]}
    (flown,) = perilune.run(scenario).ships["ship"].orders
    return flown.delta_v / reference(start, order) - 1 if flown.outcome == "completed" else math.inf


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int, nargs="?", default=1000)
    parser.add_argument("--forces", action="store_true")
    options = parser.parse_args()
    excesses = np.zeros(options.count)
    for number in range(options.count):
        excesses[number] = excess(number, options.forces)
        if excesses[number] > ALLOWED_EXCESS:
            print(f"{number}: {excesses[number]:+.2%}", *draw(number), flush=True)
    over = np.flatnonzero(excesses > ALLOWED_EXCESS)
    shares = {"least": 0, "5%": 5, "median": 50, "95%": 95, "99%": 99, "most": 100}
    print(
        *(f"{name} {np.percentile(excesses, share, method='nearest'):+.2%}" for name, share in shares.items()), sep=", "
    )
    print(f"{options.count - len(over)} of {options.count} are within {ALLOWED_EXCESS:.0%} of the optimum")
    raise SystemExit(len(over) > 0 and not options.forces)


if __name__ == "__main__":
    main()
