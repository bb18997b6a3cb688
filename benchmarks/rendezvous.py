"""A seeded campaign of rendezvous by the ballistic strategies, between random orbits at random epochs.

An arrival is judged against a second run that holds the target alone, and not by what the order claims.

    python benchmarks/rendezvous.py [flights] [seed]
"""

import math
import random
import statistics
import sys
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any, Literal, NamedTuple

import perilune

NEAR, SLOW = 100.0, 0.5
STRATEGIES = ("hohmann", "fast", "express", "parabolic", "lambert")
MOONS = ("Io", "Europa", "Ganymede", "Callisto")

_TUG = {"dry_mass": 2_000, "fuel_capacity": 8_000, "thrust": 60e3, "isp": 450, "min_throttle": 0.1}
"""A chemical stage with 7,100 m/s, which some of the trips are beyond."""
_CLASSES = ("fast_frigate", "long_range_explorer", "cargo_hauler", "tug")
_ALTITUDES = {"Earth": (300e3, 40_000e3), "Luna": (60e3, 3_000e3), **dict.fromkeys(MOONS, (150e3, 800e3))}

Table = dict[str, Any]
Verdict = Literal["arrived", "lacks fuel", "failed", "false", "crashed"]


def _orbit(draw: random.Random, body: str, tilts: tuple[float, float] = (0.0, 180.0), highest: float = 0.0) -> Table:
    """Its apsides are spread evenly in their logarithm, and a third of the orbits are circles."""
    low, high = _ALTITUDES[body][0], highest or _ALTITUDES[body][1]
    apsides = sorted(low * (high / low) ** draw.random() for _ in range(2))
    angles = ("longitude_of_ascending_node", "argument_of_periapsis", "true_anomaly")
    return {
        "body": body,
        "periapsis_altitude": apsides[0],
        "apoapsis_altitude": apsides[draw.random() > 1 / 3],
        "inclination": draw.uniform(*tilts),
        **{angle: draw.uniform(0.0, 360.0) for angle in angles},
    }


def _co_orbital(draw: random.Random) -> tuple[Table, Table]:
    body = draw.choice(["Earth", "Luna"])
    start = _orbit(draw, body, highest=4.0 * _ALTITUDES[body][0])
    return start, {**start, "true_anomaly": draw.uniform(0.0, 360.0)}


def _retrograde(draw: random.Random) -> tuple[Table, Table]:
    return _orbit(draw, "Earth", (0.0, 30.0)), _orbit(draw, "Earth", (150.0, 180.0))


def _between_moons(draw: random.Random) -> tuple[Table, Table]:
    first, second = draw.sample(MOONS, 2)
    return _orbit(draw, first), _orbit(draw, second)


TRIPS: dict[str, Callable[[random.Random], tuple[Table, Table]]] = {
    "about Earth": lambda draw: (_orbit(draw, "Earth", (0.0, 100.0)), _orbit(draw, "Earth", (0.0, 100.0))),
    "about Luna": lambda draw: (_orbit(draw, "Luna"), _orbit(draw, "Luna")),
    "co-orbital": _co_orbital,
    "retrograde": _retrograde,
    "Earth to Luna": lambda draw: (_orbit(draw, "Earth"), _orbit(draw, "Luna")),
    "Luna to Earth": lambda draw: (_orbit(draw, "Luna"), _orbit(draw, "Earth")),
    "Jupiter's moons": _between_moons,
}


class Flight(NamedTuple):
    number: int
    trip: str
    verdict: Verdict
    reason: str | None
    distance: float
    speed: float
    delta_v: float
    cpu_seconds: float


def scenario(number: int, seed: int) -> Table:
    """Every other ship has errors of up to 2% in thrust, 1% in specific impulse and 0.2° in pointing."""
    draw = random.Random(f"{seed} {number}")
    start, end = list(TRIPS.values())[number % len(TRIPS)](draw)
    epoch = datetime(2025, 1, 1, tzinfo=UTC) + timedelta(days=draw.uniform(0.0, 7_000.0))
    ship = {
        "name": "chaser",
        "class": draw.choice(_CLASSES),
        "orbit": start,
        "orders": [{"type": "rendezvous", "target": "target", "strategy": STRATEGIES[number % len(STRATEGIES)]}],
    }
    world = {"epoch": epoch, "tick": draw.choice([1, 10, 60, 3_600])}
    if number % 2:
        limits = {"thrust": 0.02, "isp": 0.01, "pointing": 0.2}
        ship["errors"] = {key: draw.uniform(-limit, limit) for key, limit in limits.items()}
    return {"world": world, "classes": {"tug": _TUG}, "ships": [ship], "stations": [{"name": "target", "orbit": end}]}


def fly(number: int, seed: int) -> Flight:
    setting, began = scenario(number, seed), time.process_time()
    ship = perilune.run(setting).ships["chaser"]
    (order,), cpu_seconds = ship.orders, time.process_time() - began
    assert order.end_state is not None
    alone = {"world": {**setting["world"], "duration": order.ended}, "stations": setting["stations"]}
    target, end = perilune.run(alone).stations["target"], order.end_state
    distance = math.dist(end.position, target.position) if end.body == target.body else math.inf
    speed = math.dist(end.velocity, target.velocity)
    verdict: Verdict
    if ship.status != "flying":
        verdict = "crashed"
    elif order.outcome == "completed":
        verdict = "arrived" if distance <= NEAR and speed <= SLOW else "false"
    else:
        verdict = "lacks fuel" if order.reason_code == "insufficient_fuel" and not order.delta_v else "failed"
    trip = list(TRIPS)[number % len(TRIPS)]
    return Flight(number, trip, verdict, order.reason, distance, speed, order.delta_v, cpu_seconds)


def _row(title: str, flights: list[Flight]) -> str:
    arrivals = [flight for flight in flights if flight.verdict == "arrived"]
    refused = sum(flight.verdict == "lacks fuel" for flight in flights)
    cells = (
        title,
        f"{len(arrivals)} of {len(flights) - refused}",
        refused,
        f"{max((flight.distance for flight in arrivals), default=math.nan):.0f}",
        f"{max((flight.speed for flight in arrivals), default=math.nan):.2f}",
        f"{statistics.median([flight.delta_v for flight in arrivals] or [math.nan]):,.0f}",
        f"{statistics.mean(flight.cpu_seconds for flight in flights):.2f}",
    )
    return f"| {' | '.join(map(str, cells))} |"


def main(total: int = 500, seed: int = 1) -> int:
    fly(0, seed)  # compiles
    flights = [fly(number, seed) for number in range(total)]
    print("| trip | arrived | refused for fuel | worst miss, m | worst speed, m/s | median Δv, m/s | CPU, s |")
    print("|---" * 7 + "|")
    for trip in list(TRIPS)[:total]:
        print(_row(trip, [flight for flight in flights if flight.trip == trip]))
    print(_row("all", flights))
    fuelled = [flight for flight in flights if flight.verdict != "lacks fuel"]
    failures = [flight for flight in fuelled if flight.verdict != "arrived"]
    for flight in failures:
        print(f"{flight.verdict}: number {flight.number}, {flight.trip}: {flight.reason}")
    return any(flight.verdict != "failed" for flight in failures) or len(failures) > 0.01 * len(fuelled)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
