"""A seeded campaign of targeted landings, flown with faultless engines and again with errors.

Each is judged by what physics reports, the touchdown event and the ship's place, and not by what its order claims.

    python -m benchmarks.landings [landings] [seed]
"""

import math
import sys
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

import perilune

MOST_MISS, MOST_SINK, MOST_SLIP = 5.0, 2.0, 0.5

_LANDER = {"dry_mass": 4_000, "fuel_capacity": 16_000, "thrust": 60e3, "isp": 330, "min_throttle": 0.3}
"""A chemical lander that cannot throttle down to a hover, with the fuel for any change of plane."""
_ASTEROID = {"name": "Asteroid", "mu": 1.25e9, "radius": 120e3, "rotation_period": 30_000, "j2": 0.02}
"""A full frigate's thrust is 300 times its weight here."""
_ERRORS = {"thrust": {"min": -0.02, "max": 0.02}, "pointing": {"min": -0.2, "max": 0.2}}


class Pairing(NamedTuple):
    body: str
    radius: float
    altitudes: tuple[float, float]
    """The bounds of periapsis. Apoapsis is up to twice as high as the greater."""
    ship_class: str
    fuel: float | None = None
    """For a class that is too heavy to hover there with full tanks."""


_LUNA, _MARS = ("Luna", 1_737.4e3, (50e3, 150e3)), ("Mars", 3_389.5e3, (250e3, 400e3))
_CALLISTO, _EARTH = ("Callisto", 2_410.3e3, (100e3, 300e3)), ("Earth", 6_371e3, (300e3, 500e3))
_SMALL = ("Asteroid", _ASTEROID["radius"], (20e3, 60e3))
_BUILT_IN = ("fast_frigate", "long_range_explorer", "cargo_hauler")
PAIRINGS = [
    *(Pairing(*place, ship_class) for place in (_LUNA, _CALLISTO, _SMALL) for ship_class in _BUILT_IN),
    Pairing(*_LUNA, "lander"),
    Pairing(*_MARS, "fast_frigate"),
    Pairing(*_MARS, "long_range_explorer"),
    Pairing(*_MARS, "cargo_hauler", 9_000),
    Pairing(*_EARTH, "fast_frigate"),
    Pairing(*_EARTH, "long_range_explorer", 5_000),
]


class Landing(NamedTuple):
    pairing: Pairing
    name: str
    reason: str | None
    """Why its order did not complete."""
    miss: float
    sink: float
    slip: float
    delta_v: float

    @property
    def is_good(self) -> bool:
        return self.reason is None and self.miss <= MOST_MISS and self.sink <= MOST_SINK and self.slip <= MOST_SLIP


def scenario(pairing: Pairing, count: int, seed: int, with_errors: bool) -> dict[str, Any]:
    (low, high), turn = pairing.altitudes, {"min": 0, "max": 360}
    orbit = {
        "body": pairing.body,
        "periapsis_altitude": {"min": low, "max": high},
        "apoapsis_altitude": {"min": high, "max": 2 * high},
        "inclination": {"min": 0, "max": 180},
        **dict.fromkeys(("longitude_of_ascending_node", "argument_of_periapsis", "true_anomaly"), turn),
    }
    fleet = {
        "name": f"{pairing.ship_class}-{pairing.body}",
        "count": count,
        "seed": seed,
        "class": pairing.ship_class,
        "orbit": orbit,
        "orders": [{"type": "land", "target_lat": {"min": -90, "max": 90}, "target_lon": {"min": -180, "max": 180}}],
        **({"fuel": pairing.fuel} if pairing.fuel else {}),
        **({"errors": _ERRORS} if with_errors else {}),
    }
    bodies = {"bodies": [_ASTEROID]} if pairing.body == _ASTEROID["name"] else {}
    return {"classes": {"lander": _LANDER}, "fleets": [fleet], **bodies}


def distance(radius: float, first: tuple[float, float], second: tuple[float, float]) -> float:
    """Over the ground, between two latitudes and longitudes, by the haversine formula."""
    lat1, lon1, lat2, lon2 = map(math.radians, (*first, *second))
    haversine = math.sin((lat2 - lat1) / 2) ** 2 + math.cos(lat1) * math.cos(lat2) * math.sin((lon2 - lon1) / 2) ** 2
    return 2.0 * radius * math.asin(math.sqrt(haversine))


def fly(pairing: Pairing, count: int, seed: int, with_errors: bool) -> Iterator[Landing]:
    result = perilune.run(scenario(pairing, count, seed, with_errors))
    contacts = {event["ship"]: event for event in result.events if event["kind"] in ("touchdown", "crash")}
    for name, ship in result.ships.items():
        (order,), contact = ship.orders, contacts.get(name, {})
        spot = order.parameters["target_lat"], order.parameters["target_lon"]
        miss = distance(pairing.radius, (ship.lat, ship.lon), spot) if ship.status == "landed" else math.inf
        speeds = (contact.get(key, math.inf) for key in ("vertical_speed", "horizontal_speed"))
        yield Landing(pairing, name, order.reason, miss, *speeds, ship.delta_v)


def _row(title: str, landings: list[Landing], cpu_seconds: float) -> str:
    columns = np.array([landing[3:] for landing in landings]).T
    spreads = (f"{np.median(column):.3f} / {column.max():.3f}" for column in columns[:3])
    good = f"{sum(landing.is_good for landing in landings)} of {len(landings)}"
    cells = (title, good, *spreads, f"{np.median(columns[3]):,.0f}", f"{cpu_seconds / len(landings):.2f}")
    return f"| {' | '.join(cells)} |"


def main(total: int = 1_000, seed: int = 1) -> int:
    list(fly(PAIRINGS[0], 1, seed, False))  # compiles
    failures = []
    for with_errors in (False, True):
        print(f"\n{'With' if with_errors else 'Without'} errors; median / worst\n")
        print("| body, class | good | miss, m | down, m/s | across, m/s | Δv, m/s | CPU, s |\n" + "|---" * 7 + "|")
        everything, began = [], time.process_time()
        for k, pairing in enumerate(PAIRINGS[:total]):
            start = time.process_time()
            landings = list(fly(pairing, len(range(k, total, len(PAIRINGS))), seed, with_errors))
            print(_row(f"{pairing.body}, {pairing.ship_class}", landings, time.process_time() - start), flush=True)
            everything += landings
        print(_row("all", everything, time.process_time() - began))
        failures += [(with_errors, landing) for landing in everything if not landing.is_good]
    for with_errors, landing in failures:
        print(f"failed {'with' if with_errors else 'without'} errors: {landing.name}: {landing.reason or landing}")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
