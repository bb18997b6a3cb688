"""Predicts a live order by flying it on a copy of its ship and target, which costs the world itself nothing."""

import asyncio
from collections.abc import Iterable
from typing import Any, Protocol

from perilune._loading import READERS
from perilune._local import local_workers
from perilune._result import Result
from perilune_automation.runtime.registry import read_order
from perilune_scheduler.timeline import Timeline
from perilune_shared.wire.inputs import GiveOrder, Spawn
from perilune_shared.wire.public import Map, Refused
from perilune_shared.world.casting import read_group
from perilune_shared.world.setting import build_world
from perilune_shared.world.tables import dotted, within

_BERTH = "its station"


class WorldQueries(Protocol):
    """The part of a client that a forecast reads the world through."""

    async def info(self) -> Map: ...

    async def find(self, name: str) -> Map: ...

    async def status(self, ships: Iterable[str]) -> Map: ...


async def forecast(client: WorldQueries, name: str, order: Map) -> Map:
    setting, found = (await client.info())["setting"], await client.find(name)
    name = found["name"]
    if found["kind"] != "ship":
        raise Refused("invalid", f"{name!r} is a {found['kind']}, which has no orders, fuel or rules")
    order = read_order(order, build_world(setting), within(dotted, "order")).as_table()
    status = await client.status([name, *([target] if isinstance(target := order.get("target"), str) else [])])
    if status["ships"][name]["status"] == "crashed":
        raise Refused("invalid", f"ship {name!r} has crashed")
    classes = {ship: (await client.find(ship))["class"] for ship in status["ships"]}
    flight = _fly(setting, status["time"], _copies(status, classes), GiveOrder(name, order))
    return await asyncio.to_thread(asyncio.run, flight)


def _copies(status: Map, classes: dict[str, str]) -> list[tuple[str, Map]]:
    """The section of each thing in a status, and its table as a scenario would have it."""
    stations = {name: _state(station) for name, station in status["stations"].items()}
    ships = []
    for name, ship in status["ships"].items():
        start: Map = {"state": _state(ship)}
        if ship["status"] == "landed":
            start = {"landed": {key: ship[key] for key in ("body", "lat", "lon")}}
        elif ship["status"] == "docked":
            berth = next((station for station, state in stations.items() if state == _state(ship)), _BERTH)
            stations[berth], start = _state(ship), {"docked": berth}
        if ship["status"] != "crashed":
            ships.append(("ships", {"name": name, "class": classes[name], "fuel": ship["fuel"], **start}))
    return [
        *(("stations", {"name": name, "state": state}) for name, state in stations.items()),
        *(("jumpgates", {"name": name, "state": _state(gate)}) for name, gate in status["jumpgates"].items()),
        *ships,
    ]


def _state(craft: Map) -> Map:
    return {key: craft[key] for key in ("body", "position", "velocity")}


async def _fly(setting: dict[str, Any], time: float, copies: list[tuple[str, Map]], order: GiveOrder) -> Map:
    timeline = Timeline(setting, shards=1, keep_alive=True)
    groups = [read_group(section, table, timeline.world, READERS, time=time) for section, table in copies]
    async with local_workers(timeline) as driver:
        await driver.run(timeline.load())
        while ticks := timeline.world.tick_at(time) - timeline.tick:
            await driver.run(timeline.advance(ticks))
        await driver.run(timeline.admit([Spawn(groups), order]))
        timeline.open_ended = True
        while not timeline.finished:
            await driver.step()
        report = await driver.run(timeline.report([order.ship]))
    record: Map = Result(report, []).to_dict()["ships"][order.ship]["orders"][0]
    return record
