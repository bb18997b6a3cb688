"""One recording with a bit of everything in it, which most tests here share."""

import asyncio
from typing import NamedTuple

import pytest

import perilune
from perilune._local import Flight, local_workers, recorded
from perilune_scheduler.timeline import Timeline
from perilune_shared.wire.inputs import Despawn, GiveOrder, SetFuel, Spawn

LOW = {"body": "Luna", "altitude": 100e3}
MEDLEY = {
    "world": {"duration": 30_000},
    "stations": [{"name": "gateway", "orbit": LOW}],
    "ships": [
        {
            "name": "riser",
            "class": "cargo_hauler",
            "landed": {"body": "Luna", "lat": 20, "lon": 170},
            "orders": [{"type": "wait", "duration": 333}, {"type": "ascend"}, {"type": "land", "not_before": 9000}],
        },
        {
            "name": "molniya",
            "orbit": {"body": "Earth", "semi_major_axis": 26_561.8e3, "eccentricity": 0.74, "inclination": 63.4},
        },
        {"name": "low", "orbit": {"body": "Earth", "altitude": 250e3, "inclination": 51}},
        {"name": "leaver", "orbit": LOW, "orders": [{"type": "burn", "delta_v": 3000, "at": {"time": 1234.5}}]},
        {
            "name": "meteor",
            "orbit": {"body": "Earth", "periapsis_altitude": 20e3, "apoapsis_altitude": 900e3, "true_anomaly": 180},
        },
        {"name": "guest", "docked": "gateway", "orders": [{"type": "burn", "delta_v": 20, "not_before": 20_000}]},
        {"name": "parked", "landed": {"body": "Mars", "lat": -4, "lon": 137}},
    ],
}


class Flown(NamedTuple):
    scenario: dict
    path: object
    result: perilune.Result


@pytest.fixture(scope="session")
def medley(tmp_path_factory):
    path = tmp_path_factory.mktemp("recordings") / "medley.mcap"
    return Flown(MEDLEY, path, perilune.run(MEDLEY, record=path))


@pytest.fixture(scope="session")
def lively(tmp_path_factory):
    """Three shards, recorded from 500 s on, in mid-burn. Ships come, go and get orders; a slot is used twice."""
    scenario = {
        "world": {"duration": 6000},
        "fleets": [{"name": "sat", "count": 6, "orbit": LOW | {"inclination": {"min": 0, "max": 90}}}],
        "ships": [
            {
                "name": "riser",
                "class": "cargo_hauler",
                "landed": {"body": "Luna", "lat": 0, "lon": 0},
                "orders": [{"type": "ascend"}],
            }
        ],
    }
    checked, path = perilune.load(scenario), tmp_path_factory.mktemp("recordings") / "lively.mcap"
    newcomers = perilune.load({"fleets": [{"name": "new", "count": 4, "orbit": LOW | {"altitude": 300e3}}]}).cast
    script = {
        100: [GiveOrder("sat-1", {"type": "burn", "delta_v": 50.0}), SetFuel("sat-3", 100.0)],
        200: [Despawn("sat-2")],
        300: [Spawn(newcomers)],
    }

    async def fly():
        timeline = Timeline(checked.setting, 3)
        async with local_workers(timeline) as driver:
            flight = Flight(driver)
            await driver.run(timeline.load())
            await flight.admit([Spawn(checked.cast)])
            await flight.fly_to(50)

            async def fly_on(on_chunk):
                await flight.record(on_chunk)
                for tick, inputs in script.items():
                    await flight.fly_to(tick)
                    await flight.admit(inputs)
                return await flight.finish()

            return await recorded(path, fly_on, flight.events)

    return Flown(scenario, path, asyncio.run(fly()))
