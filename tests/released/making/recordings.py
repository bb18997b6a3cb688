"""Made ../recordings. It drives the internals of b8eb79e and runs only against that commit, so it is never run again.

Each flight is flown twice. The first time shows how long the ship spends in each row of its order's phase table, with
the engine on and off. The second is recorded, with a checkpoint in the middle of the longest stay of each kind.
"""

import asyncio
import json
import sys
from itertools import groupby, pairwise
from pathlib import Path
from unittest.mock import patch

import perilune
from perilune._local import Flight, local_workers
from perilune._recording.reel import Reel
from perilune._recording.writer import Writer
from perilune.guidance import register
from perilune_automation.actor import Actor
from perilune_scheduler.timeline import Timeline
from perilune_shared.wire.inputs import Despawn, Spawn
from released.kicks import KICKS

FOLDER = Path(__file__).parents[1] / "recordings"
CLASSES = {
    "ascent_stage": {"dry_mass": 2512, "fuel_capacity": 2600, "thrust": 15409, "isp": 309.4},
    "lander": {"dry_mass": 6950, "fuel_capacity": 8200, "thrust": 43900, "isp": 305, "min_throttle": 0.1},
    "tug": {"dry_mass": 4000, "fuel_capacity": 16000, "thrust": 100000, "isp": 450},
    "orbiter": {"dry_mass": 3000, "fuel_capacity": 1500, "thrust": 4000, "isp": 320},
}
ERRORS = {"thrust": -0.015, "isp": -0.005, "pointing": 0.15}
BAD_ERRORS = {"thrust": -0.08, "isp": -0.01, "pointing": 1}
PAD = {"body": "Luna", "lat": 0.674, "lon": 23.473}
SITE = {"target_lat": 0.674, "target_lon": 23.473}


def orbit(body, km, apoapsis_km=None, **angles):
    return {"body": body, "periapsis_altitude": km * 1e3, "apoapsis_altitude": (apoapsis_km or km) * 1e3, **angles}


def flight(vehicle, start, *orders, station=None, despawn=None, only=None, **ship):
    """`only` names the rows to catch, where other flights have the rest. At `despawn`, the station is removed."""
    ship = {"name": "ship", "class": vehicle, "landed" if "lat" in start else "orbit": start, "orders": orders, **ship}
    scenario = {
        "world": {"tick": 1},
        "classes": {name: table for name, table in CLASSES.items() if name == vehicle},
        "stations": [{"name": "station", "orbit": station}] if station else [],
        "ships": [ship],
    }
    return json.loads(json.dumps(scenario)), despawn, only


def order(kind, **keys):
    return {"type": kind, **keys}


def meet(**keys):
    return order("rendezvous", target="station", **keys)


def transfer(body, km, **keys):
    return order("transfer", target_body=body, target_altitude=km * 1e3, **keys)


LEO, LLO, OVAL = orbit("Earth", 400, inclination=28), orbit("Luna", 100), orbit("Luna", 100, 900, true_anomaly=40)
HIGH = orbit("Earth", 8000, inclination=28, true_anomaly=90)
DASH = {"strategy": "brachistochrone", "budget": 0.25}

FLIGHTS = {
    "ascend-gravity-turn": flight("ascent_stage", PAD, order("ascend", target_altitude=50e3, profile="gravity_turn")),
    "ascend-optimal": flight(
        "ascent_stage",
        PAD,
        order("ascend", target_altitude=80e3, inclination=30, profile="optimal"),
        fuel=2250,
        errors=ERRORS,
    ),
    "ascend-through-air": flight(
        "fast_frigate", {"body": "Earth", "lat": 28.5, "lon": -80.6}, order("ascend"), only=("coast", "trim")
    ),
    "burn-impulse-at-time": flight("orbiter", OVAL, order("burn", delta_v=40, at={"time": 300}), fuel=50),
    "burn-impulse-at-anomaly": flight("orbiter", OVAL, order("burn", delta_v=40, at={"true_anomaly": 180}), fuel=50),
    "burn-finite-at-time": flight(
        "orbiter", OVAL, order("burn", delta_v=90, direction="normal", finite=True, at={"time": 300}), fuel=100
    ),
    "burn-finite-at-anomaly": flight(
        "orbiter", OVAL, order("burn", delta_v=90, finite=True, at={"true_anomaly": 180}), fuel=100, errors=ERRORS
    ),
    "steer-and-wait": flight(
        "orbiter",
        LLO,
        order("steer", attitude="prograde", throttle=0.5, duration=60),
        order("wait", duration=200),
        order("burn", delta_v=5, not_before=500),
        fuel=60,
    ),
    "circularize": flight("orbiter", OVAL, order("circularize"), fuel=150),
    "circularize-to-altitude": flight(
        "orbiter", OVAL, order("circularize", target_altitude=400e3), fuel=180, errors=ERRORS
    ),
    "change-orbit": flight(
        "orbiter", OVAL, order("change_orbit", periapsis_altitude=200e3, apoapsis_altitude=1500e3), fuel=120
    ),
    "change-inclination": flight(
        "orbiter",
        orbit("Luna", 200, inclination=20, true_anomaly=100),
        order("change_orbit", inclination=25),
        fuel=160,
        errors=ERRORS,
    ),
    "land-anywhere": flight("lander", LLO, order("land"), fuel=6800),
    "land-on-site": flight(
        "lander", orbit("Luna", 100, inclination=170), order("land", **SITE, max_wait=0), errors=ERRORS
    ),
    "land-off-the-track": flight(
        "cargo_hauler",
        LLO,
        order("land", target_lat=60, target_lon=40, max_wait=0),
        errors=ERRORS,
        only=("plane_change",),
    ),
    "land-anywhere-from-parking": flight(
        "lander", OVAL, order("land", parking_orbit=True), only=("deorbit:coast", "deorbit:burn")
    ),
    "land-on-site-from-parking": flight(
        "lander",
        OVAL,
        order("land", target_lat=8, target_lon=23, parking_orbit=True, max_wait=0),
        only=("plane_change:coast", "plane_change:burn"),
    ),
    "rendezvous-and-dock": flight(
        "orbiter",
        orbit("Luna", 60),
        meet(max_wait="4 h", dock=True),
        order("wait", duration=30),
        order("undock"),
        order("dock", target="station"),
        station=orbit("Luna", 200, inclination=1, true_anomaly=25),
        fuel=130,
        errors=ERRORS,
    ),
    "rendezvous-by-phasing": flight(
        "orbiter",
        LLO,
        meet(max_wait="8 h"),
        station=orbit("Luna", 100, true_anomaly=-30),
        fuel=100,
        only=("phase", "coast"),
    ),
    "rendezvous-across-planes": flight(
        "tug",
        LLO,
        meet(),
        station=orbit("Luna", 300, inclination=80, true_anomaly=40),
        fuel=2600,
        only=("plane_change",),
    ),
    "rendezvous-nearby": flight(
        "orbiter", LLO, meet(dock=True), station=orbit("Luna", 100.5, true_anomaly=0.06), fuel=20, errors=ERRORS
    ),
    "rendezvous-at-luna": flight(
        "tug",
        LEO,
        meet(strategy="express", max_wait="3 h"),
        station=orbit("Luna", 2000, inclination=10),
        fuel=7500,
        errors=ERRORS,
    ),
    "rendezvous-fast": flight("tug", LEO, meet(strategy="fast"), station=HIGH, fuel=5000, only=("departure", "coast")),
    "rendezvous-lambert": flight(
        "tug", LEO, meet(strategy="lambert", flight_time=4500), station=HIGH, fuel=4200, only=("phase", "arrival")
    ),
    "rendezvous-lost": flight(
        "fast_frigate",
        LEO,
        meet(strategy="parabolic", max_wait="2 h"),
        station=HIGH,
        despawn="coast",
        only=("retreat",),
    ),
    "rendezvous-dash": flight("fast_frigate", LEO, meet(**DASH), station=orbit("Earth", 35786, true_anomaly=200)),
    "rendezvous-dash-to-luna": flight("fast_frigate", LEO, meet(**DASH), station=LLO, errors=ERRORS),
    "rendezvous-dash-lost": flight(
        "fast_frigate", LEO, meet(**DASH), station=orbit("Earth", 35786), despawn="dash_coast", only=("retreat",)
    ),
    "transfer-up": flight("tug", LEO, transfer("Earth", 8000), fuel=3200, errors=ERRORS),
    "transfer-to-luna": flight("tug", LEO, transfer("Luna", 100, max_wait="3 h"), fuel=6500, errors=ERRORS),
    "transfer-rounding-off": flight(
        "orbiter", LEO, transfer("Earth", 2500), fuel=1200, errors=BAD_ERRORS, only=("settle",)
    ),
    "transfer-rounding-off-at-luna": flight(
        "tug", LEO, transfer("Luna", 100, max_wait="3 h"), fuel=7000, errors=BAD_ERRORS, only=("settle",)
    ),
    "transfer-dash-from-ellipse": flight(
        "fast_frigate",
        orbit("Earth", 400, 20000, true_anomaly=300),
        transfer("Earth", 35786, strategy="brachistochrone", budget=0.03),
        only=("dash_wait",),
    ),
    "transfer-dash-rounding-off": flight(
        "cargo_hauler", LEO, transfer("Earth", 35786, **DASH), errors=ERRORS, only=("settle",)
    ),
    "transfer-dash": flight("fast_frigate", LEO, transfer("Earth", 35786, **DASH), errors=ERRORS),
    "transfer-dash-to-luna": flight("fast_frigate", LEO, transfer("Luna", 100, **DASH)),
    "own-maneuver": flight("orbiter", LLO, order("kicks", delta_v=60), order("circularize"), fuel=130),
}


def thrusts(command):
    return bool(command.throttle > 0.0 or any(command.translation))


async def fly(scenario, despawn=None, checkpoints=(), on_take=None):
    """A recording runs from the first of the checkpoints to the last, and has no others."""
    scenario = perilune.load(scenario)
    timeline = Timeline(scenario.setting, 1)
    async with local_workers(timeline) as conductor:
        flown = Flight(conductor)
        await conductor.carry(timeline.load())
        await flown.admit([Spawn(scenario.cast)])
        for tick in sorted({*checkpoints, *([despawn] if despawn else [])}):
            while timeline.tick < tick and not timeline.finished:  # in one take, to keep the file small
                flown.events += await conductor.step(tick - timeline.tick)
            if tick == despawn:
                await flown.admit([Despawn("station")])
            elif tick == min(checkpoints):
                on_take.events.extend(flown.events)
                await flown.record(on_take)
            else:
                await flown._cut(with_checkpoint=True)
        flown._tape = None
        return await flown.finish()


def stays(scenario, despawn=None):
    """For each order, row and state of the engine: the middle of the longest stay that spans a tick boundary."""
    looks, wake = [], Actor.wake

    def watched(actor, row, events):
        command = wake(actor, row, events)
        log = actor.progress and actor.progress.log
        looks.append((row[4], log and (log.id, log.step, thrusts(command))))
        return command

    with patch.object(Actor, "wake", watched):
        asyncio.run(fly(scenario, despawn))
    starts = [next(group) for _, group in groupby(looks, key=lambda look: look[1])]
    spans = [(end - start, start, key) for (start, key), (end, _) in pairwise(starts) if key]
    middles = [(key, round(start + length / 2), start, start + length) for length, start, key in sorted(spans)]
    return {key: tick for key, tick, start, end in middles if start < tick < end}


def summary(ship):
    keys = ("id", "type", "outcome", "reason_code", "phases", "started", "ended", "delta_v", "details")
    return {
        **{key: getattr(ship, key) for key in ("status", "body", "position", "velocity", "fuel")},
        "orders": [{key: getattr(one, key) for key in keys} for one in ship.orders],
    }


def make(name):
    scenario, despawn, only = FLIGHTS[name]
    if despawn:
        despawn = next(tick for (_, row, on), tick in stays(scenario).items() if row == despawn and not on)
    burning = {tick: on for (_, row, on), tick in stays(scenario, despawn).items() if not only or row in only}
    path = FOLDER / f"{name}.mcap"
    with Writer(path) as writer:

        def on_take(take):
            writer.write(take)

        on_take.events = writer._earlier_events
        result = asyncio.run(fly(scenario, despawn, burning, on_take))
        writer.conclude(0.0)
    recording, checkpoints = perilune.open_recording(path), []
    for take in Reel(path).takes():
        if take.has("checkpoint"):
            ((_, actor),) = take.one("checkpoint").shards[0].automation["actors"]
            log, ship = actor["progress"]["log"], recording.result(take.time).ships["ship"]
            assert recording.resume(take.time).digest == result.digest
            checkpoints.append(
                {
                    "time": take.time,
                    "order": log["id"],
                    "type": log["table"]["type"],
                    "row": log["step"],
                    "burning": burning[take.tick],
                    "phases": log["phases"],
                    "delta_v": ship.delta_v - log["delta_v_before"],
                    "altitude": ship.altitude,
                }
            )
    notes = {"scenario": scenario, "checkpoints": checkpoints, "end": summary(result.ships["ship"])}
    path.with_suffix(".json").write_text(json.dumps(notes, indent=1, ensure_ascii=False) + "\n", "utf-8")
    ship = result.ships["ship"]
    print(name, path.stat().st_size, round(ship.fuel), [(o.outcome, o.reason, round(o.delta_v)) for o in ship.orders])
    print("   ", *(f"{one['row']}{'*' * one['burning']}@{one['time']:.0f}" for one in checkpoints), flush=True)


if __name__ == "__main__":
    register(KICKS)
    for name in sys.argv[1:] or FLIGHTS:
        make(name)
