"""A seeded campaign of missions by chemical vehicles with little fuel to spare, over every order and body.

Each mission is first flown with a faultless engine and all the fuel that its mass allows, to learn its Δv. It is then
given 5 to 20% more than that, and flown with errors. It is judged by the state that physics reports.

    python -m benchmarks.missions [--missions N] [--seed N] [--only ORDER] [--processes N]
    python -m benchmarks.missions --show NUMBER     # prints one mission's scenario as JSON, and flies it
"""

import argparse
import json
import math
import random
import sys
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import NamedTuple

import numpy as np

import perilune
from benchmarks.landings import distance
from perilune_shared.world.setting import build_world

G0 = 9.80665
LEAST_DRY_SHARE = 0.02
"""A mission that would need a lighter vehicle than this is beyond one stage, and is drawn again."""
MOST_MISS, MOST_SINK, MOST_SLIP = 1.0, 2.0, 0.5
NEAR, SLOW = 100.0, 0.5
LASTING = 2 * 86_400.0
MOST_FAILURES = 0.001
BALLISTIC = ("hohmann", "hohmann", "lambert", "fast", "express", "parabolic")

BODIES = [body for body in build_world({}).system.bodies if body.parent]
GROUND = [body for body in BODIES if body.has_surface]
HOPS = [
    (one, other)
    for one in BODIES
    for other in BODIES
    if one is not other and (one.parent is other.parent or one.parent is other or other.parent is one)
]


def _spread(draw, low, high):
    """Evenly in the logarithm."""
    return low * (high / low) ** draw.random()


def _altitude(draw, body, highest=6.0):
    """Above the air, and well within the body's hold."""
    low = body.safe_orbit_altitude
    return _spread(draw, low, max(min(highest * body.radius, 0.2 * body.soi - body.radius), 1.2 * low))


def _orbit(draw, body, highest=6.0, tilts=(0.0, 180.0)):
    low, high = sorted(_altitude(draw, body, highest) for _ in range(2))
    angles = {
        key: draw.uniform(0, 360) for key in ("longitude_of_ascending_node", "argument_of_periapsis", "true_anomaly")
    }
    apsides = {"periapsis_altitude": low, "apoapsis_altitude": draw.choice([low, high, high])}
    return {"body": body.name, **apsides, "inclination": draw.uniform(*tilts), **angles}


# Each of these draws a body, the least thrust over weight that is worth trying, a start, an order and any station.


def _ascend(draw):
    body, lat = draw.choice(GROUND), draw.uniform(-70, 70)
    order = {"type": "ascend", **draw.choice([{}, {"profile": "optimal"}, {"profile": "gravity_turn"}])}
    order |= draw.choice([{}, {"target_altitude": _altitude(draw, body, 0.3)}])
    order |= draw.choice([{}, {"inclination": draw.uniform(abs(lat) + 1, 179 - abs(lat))}])
    return body, 1.1, {"landed": {"body": body.name, "lat": lat, "lon": draw.uniform(-180, 180)}}, order, None


def _land(draw):
    body, site = draw.choice(GROUND), {"target_lat": draw.uniform(-90, 90), "target_lon": draw.uniform(-180, 180)}
    order = {"type": "land", **draw.choice([{}, site, site, site])}
    return body, 0.7, {"orbit": _orbit(draw, body, draw.choice([0.2, 0.2, 3.0]))}, order, None


def _circularize(draw):
    body = draw.choice(BODIES)
    order = {"type": "circularize", **draw.choice([{}, {"target_altitude": _altitude(draw, body)}])}
    return body, 0.05, {"orbit": _orbit(draw, body)}, order, None


def _change_orbit(draw):
    body = draw.choice(BODIES)
    start, goal = _orbit(draw, body), _orbit(draw, body)
    size = {key: goal[key] for key in ("periapsis_altitude", "apoapsis_altitude")}
    tilt = {"inclination": abs(math.remainder(start["inclination"] + draw.uniform(-40, 40), 360))}
    return body, 0.05, {"orbit": start}, {"type": "change_orbit", **draw.choice([size, tilt, size | tilt])}, None


def _rendezvous(draw):
    body, tilt = draw.choice(BODIES), draw.uniform(0, 160)
    start, goal = (_orbit(draw, body, 2.0, (tilt, tilt + 20)) for _ in range(2))
    goal["longitude_of_ascending_node"] = (start["longitude_of_ascending_node"] + draw.uniform(-20, 20)) % 360
    strategy = draw.choice([*BALLISTIC, "brachistochrone"])
    order = {"type": "rendezvous", "target": "goal", "strategy": strategy, "dock": draw.random() < 0.3}
    return body, 0.05, {"orbit": start}, order, goal


def _transfer(draw):
    body, there = draw.choice(HOPS)
    order = {"type": "transfer", "target_body": there.name, "strategy": draw.choice(["hohmann"] * 4 + ["fast"])}
    return body, 0.05, {"orbit": _orbit(draw, body, 1.0, (0.0, 60.0))}, order, None


def _burn(draw):
    body = draw.choice(BODIES)
    order = {"type": "burn", "finite": True, "delta_v": draw.uniform(0.005, 0.05) * math.sqrt(body.mu / body.radius)}
    order |= {"direction": draw.choice(["prograde", "normal"]), "at": {"true_anomaly": draw.uniform(0, 360)}}
    return body, 0.05, {"orbit": _orbit(draw, body, 1.0)}, order, None


KINDS = [_ascend, _land, _change_orbit, _circularize] * 4 + [_rendezvous, _rendezvous, _transfer, _burn]


class Mission(NamedTuple):
    number: int
    order: str
    body: str
    verdict: str
    """One of completed, refused, failed, false and crashed."""
    reason: str | None
    miss: float
    cpu_seconds: float


def _trial(number, draw):
    """A scenario whose vehicle is nearly all fuel."""
    body, least_thrust, start, order, station = KINDS[number % len(KINDS)](draw)
    mass = _spread(draw, 500.0, 200e3)
    vehicle = {
        "dry_mass": LEAST_DRY_SHARE * mass,
        "fuel_capacity": (1.0 - LEAST_DRY_SHARE) * mass,
        "thrust": _spread(draw, least_thrust, 3.0) * mass * body.mu / body.radius**2,
        "isp": draw.uniform(220, 460),
        "min_throttle": draw.choice([0.0, 0.1, 0.4, 1.0]),
        "drag_area": mass / _spread(draw, 300.0, 3_000.0),
        "settling_time": draw.choice([4, 4, 10, 30]),
    }
    epoch = datetime(2025, 1, 1, tzinfo=UTC) + timedelta(days=draw.uniform(0, 5_000))
    return {
        "world": {"epoch": epoch.isoformat(), "tick": draw.choice([10, 60, 3_600])},
        "classes": {"vehicle": vehicle},
        "stations": [{"name": "goal", "orbit": station}] if station else [],
        "ships": [{"name": "ship", "class": "vehicle", **start, "orders": [order]}],
    }


def scenario(number, seed):
    """It is drawn again until it is one that a single stage can fly, and that needs the engine."""
    draw = random.Random(f"{seed} {number}")
    while True:
        drawn, spare = _trial(number, draw), draw.uniform(1.05, 1.2)
        vehicle, (ship,) = drawn["classes"]["vehicle"], drawn["ships"]
        (order,) = ship["orders"]
        if is_dash := order.get("strategy") == "brachistochrone":  # it spends whatever it is given
            ship["orders"], spare = [{**order, "strategy": "hohmann"}], 1.5 * spare
        flown = perilune.run(drawn).ships["ship"].orders[0]
        if flown.outcome != "completed" and flown.delta_v:
            return drawn  # it has failed in flight even so, which must be counted
        dry_share = math.exp(-spare * flown.delta_v / (vehicle["isp"] * G0))
        if LEAST_DRY_SHARE < dry_share < 1.0:
            mass = vehicle["dry_mass"] + vehicle["fuel_capacity"]
            vehicle |= {"dry_mass": dry_share * mass, "fuel_capacity": (1.0 - dry_share) * mass}
            ship["errors"] = {"thrust": draw.uniform(-0.02, 0.02), "pointing": draw.uniform(-0.2, 0.2)}
            ship["orders"] = [order | ({"budget": "fastest"} if is_dash else {})]
            return drawn


def _has_orbit(flown, record, drawn):
    """Whether the apsides and the inclination that were asked for are within the manual's tolerances."""
    end, keys = flown.end_state, flown.parameters
    body = build_world(perilune.load(drawn).setting).system.body(end.body)
    position, velocity = np.array(end.position), np.array(end.velocity)
    momentum = np.cross(position, velocity)
    size = 1.0 / (2.0 / np.linalg.norm(position) - velocity @ velocity / body.mu)
    eccentricity = math.sqrt(max(1.0 - momentum @ momentum / (body.mu * size), 0.0))
    wanted = [body.radius + keys[key] for key in ("periapsis_altitude", "apoapsis_altitude") if key in keys]
    if flown.type != "change_orbit":
        wanted = [record["target_sma"]] * 2
    tilt = math.degrees(math.acos(np.clip(momentum @ body.pole / np.linalg.norm(momentum), -1.0, 1.0)))
    errors = [
        (size * (1 + sign * eccentricity) - radius, radius) for sign, radius in zip((-1, 1), wanted, strict=False)
    ]
    is_there = end.body == record["target_body"] and abs(tilt - keys.get("inclination", tilt)) <= 0.05
    return is_there and all(abs(error) <= max(1e3, 1e-3 * radius) for error, radius in errors)


def _judge(drawn, result):
    """Whether a completed order's goal holds, and by how many metres it is missed."""
    ship = result.ships["ship"]
    (flown,), keys = ship.orders, ship.orders[0].parameters
    if flown.type == "land":
        contact = next(event for event in result.events if event["kind"] == "touchdown")
        spot = keys.get("target_lat", ship.lat), keys.get("target_lon", ship.lon)
        miss = distance(math.hypot(*ship.position), (ship.lat, ship.lon), spot)
        is_soft = contact["vertical_speed"] <= MOST_SINK and contact["horizontal_speed"] <= MOST_SLIP
        return ship.status == "landed" and is_soft and miss <= MOST_MISS, miss
    if flown.type == "rendezvous":
        alone = {"world": {**drawn["world"], "duration": flown.ended}, "stations": drawn["stations"]}
        goal, end = perilune.run(alone).stations["goal"], flown.end_state
        miss, speed = math.dist(end.position, goal.position), math.dist(end.velocity, goal.velocity)
        return end.body == goal.body and miss <= NEAR and speed <= SLOW, miss
    if flown.type == "burn":
        return abs(flown.delta_v - keys["delta_v"]) < 1e-3, 0.0
    if flown.resolved.get("quasi_satellite"):  # it is not round, and what it promises is to last
        later = perilune.run({**drawn, "world": {**drawn["world"], "duration": flown.ended + LASTING}}).ships["ship"]
        return (later.status, later.body) == ("flying", ship.body), 0.0
    return _has_orbit(flown, result.to_dict()["ships"]["ship"]["orders"][0], drawn), 0.0


def fly(number, seed=1):
    began, drawn = time.process_time(), scenario(number, seed)
    result = perilune.run(drawn)
    ship, miss = result.ships["ship"], 0.0
    (flown,), (start,) = ship.orders, drawn["ships"]
    if ship.status == "crashed":
        verdict = "crashed"
    elif flown.outcome == "completed":
        holds, miss = _judge(drawn, result)
        verdict = "completed" if holds else "false"
    else:
        verdict = "failed" if flown.delta_v else "refused"
    body = (start.get("orbit") or start["landed"])["body"]
    reason = flown.reason and f"{flown.reason_code}: {flown.reason}"
    return Mission(number, flown.type, body, verdict, reason, miss, time.process_time() - began)


def _row(title, missions):
    verdicts = Counter(mission.verdict for mission in missions)
    counts = (verdicts[verdict] for verdict in ("completed", "refused", "failed", "false", "crashed"))
    worst, cpu = max(mission.miss for mission in missions), sum(mission.cpu_seconds for mission in missions)
    cells = (title, *(f"{count:,}" for count in (len(missions), *counts)), f"{worst:.2f}", f"{cpu / len(missions):.2f}")
    return f"| {' | '.join(cells)} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for flag, default in (("--missions", 10_000), ("--seed", 1), ("--processes", 2), ("--show", None)):
        parser.add_argument(flag, type=int, default=default)
    parser.add_argument("--only")
    options = parser.parse_args()
    if options.show is not None:
        print(json.dumps(scenario(options.show, options.seed)), fly(options.show, options.seed), sep="\n")
        return 0
    numbers = [n for n in range(options.missions) if options.only in (None, KINDS[n % len(KINDS)].__name__[1:])]
    missions = []
    with ProcessPoolExecutor(options.processes) as pool:
        for mission in (pool.map if options.processes > 1 else map)(partial(fly, seed=options.seed), numbers):
            missions.append(mission)
            if mission.verdict != "completed":
                print(mission.verdict, *mission[:3], mission.reason or f"missed by {mission.miss:.2f} m", flush=True)
    print("| order | missions | completed | refused | failed | false | crashed | worst miss, m | CPU, s |")
    print("|---" * 9 + "|")
    for order in sorted({mission.order for mission in missions}):
        print(_row(f"`{order}`", [mission for mission in missions if mission.order == order]))
    print(_row("all", missions))
    verdicts = Counter(mission.verdict for mission in missions)
    return bool(verdicts["false"] or verdicts["crashed"] or verdicts["failed"] >= MOST_FAILURES * len(missions))


if __name__ == "__main__":
    sys.exit(main())
