"""Seeded spirals, judged by the physics state and by Edelbaum's formula, and the CPU time of one that takes six months.

python -m benchmarks.spirals [spirals] [rendezvous]
"""

import math
import random
import statistics
import sys
import time
from typing import Any, NamedTuple

import numpy as np

import perilune

MOST_FROM_EDELBAUM, MOST_CPU_SECONDS = 0.05, 5.0
G0, DAY, MASS = 9.80665, 86_400.0, 2_500.0
_SHORTEST, _LONGEST = 7.0 * DAY, 240.0 * DAY
"""The bounds of the time under thrust. An order with less may be flown as burns in passes, and not as a spiral."""

BODIES = {
    "Earth": (3.986004418e14, 6_371e3, 350e3, 40_000e3),
    "Luna": (4.9028e12, 1_737.4e3, 60e3, 3_000e3),
    "Mars": (4.2828375214e13, 3_389.5e3, 300e3, 18_000e3),
    "Venus": (3.24858592e14, 6_051.8e3, 550e3, 30_000e3),
    "Callisto": (7.179289e12, 2_410.3e3, 200e3, 3_000e3),
}
"""μ, the radius, and the bounds of the altitudes that are drawn."""


class Flown(NamedTuple):
    name: str
    is_there: bool
    reason: str | None
    ratio: float
    """Its Δv over Edelbaum's."""
    days: float
    cpu_seconds: float


def edelbaum(mu: float, start: float, end: float, tilt: float) -> float:
    """The Δv of steady thrust between two circular orbits of these radii, whose planes are `tilt` degrees apart."""
    first, last = math.sqrt(mu / start), math.sqrt(mu / end)
    return math.sqrt(first**2 + last**2 - 2.0 * first * last * math.cos(0.5 * math.pi * math.radians(tilt)))


def tug(orbit: dict[str, Any], order: dict[str, Any], thrust: float, delta_v: float, **keys: Any) -> dict[str, Any]:
    """A scenario with all forces on, whose one ship weighs 2,500 kg and has this Δv."""
    errors, isp = keys.pop("errors", {}), keys.setdefault("isp", 3_000)
    dry_mass = MASS * math.exp(-delta_v / (isp * G0))
    kind = {"dry_mass": dry_mass, "fuel_capacity": MASS - dry_mass, "thrust": thrust, "drag_area": 20, **keys}
    ship = {"name": "ship", "class": "tug", "orbit": orbit, "errors": errors, "orders": [order]}
    return {"classes": {"tug": kind}, "ships": [ship]}


def random_spiral(seed: int, meets: bool = False) -> tuple[dict[str, Any], float]:
    """A scenario, and Edelbaum's Δv for it. Every other ship has engine errors, and every third cannot throttle."""
    draw = random.Random(seed)
    body = draw.choice([*BODIES, "Earth", "Earth"])
    mu, radius, lowest, highest = BODIES[body]
    start, end = (lowest * (highest / lowest) ** draw.random() for _ in range(2))
    first = draw.uniform(0.0, 180.0)
    last = min(max(first + draw.uniform(-40.0, 40.0) * draw.random(), 0.0), 180.0)
    delta_v = edelbaum(mu, radius + start, radius + end, last - first)
    period = math.tau * math.sqrt(math.sqrt((radius + start) * (radius + end)) ** 3 / mu)
    duration = min(max(15.0 * 100.0 ** draw.random() * period, _SHORTEST), _LONGEST)
    node = {"body": body, "longitude_of_ascending_node": draw.uniform(0.0, 360.0)}
    orbit = {**node, "altitude": start, "inclination": first, "true_anomaly": draw.uniform(0.0, 360.0)}
    errors = {
        "thrust": draw.uniform(-0.02, 0.02),
        "isp": draw.uniform(-0.02, 0.02),
        "pointing": draw.uniform(-0.2, 0.2),
    }
    keys = {
        "errors": errors if seed % 2 else {},
        "min_throttle": float(seed % 3 == 0),
        "isp": draw.uniform(1_500, 4_000),
    }
    thrust = MASS * max(delta_v / duration, 2e-5)
    if not meets:
        order = {"type": "change_orbit", "periapsis_altitude": end, "apoapsis_altitude": end, "inclination": last}
        return tug(orbit, order, thrust, 1.15 * delta_v + 5.0, **keys), delta_v
    node["longitude_of_ascending_node"] += draw.uniform(-10.0, 10.0)
    station = {**node, "altitude": end, "inclination": last, "true_anomaly": draw.uniform(0.0, 360.0)}
    scenario = tug(orbit, {"type": "rendezvous", "target": "target"}, thrust, 2.0 * delta_v + 3_000.0, **keys)
    return {**scenario, "stations": [{"name": "target", "orbit": station}]}, delta_v


def six_months() -> tuple[dict[str, Any], float]:
    """From 400 km at 28.5° to geostationary orbit, with so little fuel to spare that it is rehearsed."""
    delta_v = edelbaum(BODIES["Earth"][0], 6_771e3, 42_164e3, 28.5)
    order = {"type": "change_orbit", "periapsis_altitude": 35_793e3, "apoapsis_altitude": 35_793e3, "inclination": 0}
    return tug({"body": "Earth", "altitude": 400e3, "inclination": 28.5}, order, 0.83, 1.05 * delta_v), delta_v


def is_there(result: Any, order: dict[str, Any]) -> bool:
    """Whether the ship's position and velocity, as the run ends, are within the order's tolerances."""
    ship = result.ships["ship"]
    if station := result.stations.get("target"):
        return math.dist(ship.position, station.position) <= 100.0 and math.dist(ship.velocity, station.velocity) <= 0.5
    mu, radius, *_ = BODIES[ship.body]
    r, v, wanted = np.array(ship.position), np.array(ship.velocity), radius + order["apoapsis_altitude"]
    size = 1.0 / (2.0 / np.linalg.norm(r) - v @ v / mu)
    eccentricity = np.linalg.norm(np.cross(v, np.cross(r, v)) / mu - r / np.linalg.norm(r))
    is_sized = abs(size - wanted) + size * eccentricity <= max(1e3, 1e-3 * wanted)
    return bool(is_sized and abs(ship.orbit.inclination - order["inclination"]) <= 0.05)


def fly(name: str, scenario: dict[str, Any], delta_v: float) -> Flown:
    began = time.process_time()
    result = perilune.run(scenario)
    seconds, (record,) = time.process_time() - began, result.ships["ship"].orders
    arrived = record.outcome == "completed" and is_there(result, scenario["ships"][0]["orders"][0])
    return Flown(name, arrived, record.reason, record.delta_v / delta_v, result.time / DAY, seconds)


def _row(title: str, flights: list[Flown]) -> str:
    ratios, days, seconds = (sorted(column) for column in list(zip(*flights, strict=True))[3:])
    spread = f"{ratios[0]:.3f} / {statistics.median(ratios):.3f} / {ratios[-1]:.3f}"
    arrived = f"{sum(one.is_there for one in flights)} of {len(flights)}"
    cpu = f"{statistics.median(seconds):.2f} / {seconds[-1]:.2f}"
    return f"| {title} | {arrived} | {spread} | {days[0]:.1f} to {days[-1]:.0f} | {cpu} |"


def main(spirals: int = 100, meetings: int = 40) -> int:
    fly("warm", *random_spiral(0))
    long = fly("six months", *six_months())
    changes = [fly(f"spiral {seed}", *random_spiral(seed)) for seed in range(spirals)]
    rendezvous = [fly(f"rendezvous {seed}", *random_spiral(seed, meets=True)) for seed in range(meetings)]
    print("| flights | arrived | Δv over Edelbaum's: least / median / most | days | CPU, s: median / most |")
    print("|---" * 5 + "|")
    for title, flights in (("six months", [long]), ("`change_orbit`", changes), ("`rendezvous`", rendezvous)):
        if flights:
            print(_row(title, flights))
    failures = [one for one in (long, *changes, *rendezvous) if not one.is_there]
    failures += [one for one in (long, *changes) if one.is_there and one.ratio > 1.0 + MOST_FROM_EDELBAUM]
    for failure in failures:
        print(failure)
    return int(bool(failures) or long.cpu_seconds > MOST_CPU_SECONDS)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
