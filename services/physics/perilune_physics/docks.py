"""Docking. Stations never maneuver, so every shard flies its own copy of each, and gets the very same bits."""

import math
from typing import Any

import numpy as np

from perilune_shared.dynamics.records import Cause, Status, Table
from perilune_shared.orbits.vectors import norm, sub, vector
from perilune_shared.wire.messages import DocksState
from perilune_shared.world.groups import Group, Numbers
from perilune_shared.world.limits import DOCKING_DISTANCE, DOCKING_SPEED
from perilune_shared.world.placement import place
from perilune_shared.world.setting import World
from perilune_shared.world.targets import Publication, Target

_CONDITIONS = ("wake_altitude", "wake_apoapsis", "wake_periapsis", "wake_anomaly", "wake_delta_v")


class Docks:
    def __init__(self, world: World, saved: DocksState) -> None:
        self._world = world
        self._stations = {one.name: Target(world.system, one) for one in saved.stations}
        self._berths = dict(saved.berths)
        """The station that each docked ship is at, by slot."""

    def save(self) -> DocksState:
        stations = [station.publication for station in self._stations.values()]
        return DocksState(stations, list(self._berths.items()))

    def open(self, groups: list[Group], time: float) -> None:
        for group in groups:
            if group.kind == "station" and group.name not in self._stations:
                publication = Publication(group.name, "station", place(self._world, group, group.numbers, time))
                self._stations[group.name] = Target(self._world.system, publication)

    def close(self, name: str, slot: int | None, ships: Table) -> Numbers:
        """Forget a ship or a station that has left the world. Returns the slots of the ships that this casts off."""
        self._stations.pop(name, None)
        self._berths.pop(-1 if slot is None else slot, None)
        adrift = np.array([slot for slot, station in self._berths.items() if station == name], np.int64)
        for slot in adrift.tolist():
            ships["status"][slot] = Status.FLYING
            del self._berths[slot]
        return adrift

    def start_docked(self, ships: Table, slot: int, station: str, time: float) -> None:
        self._take_in(ships[slot], slot, station)
        self._follow(ships[slot], station, time, shares_steps=True)

    def serve(self, ships: Table, slot: int, service: str, name: str) -> dict[str, Any] | None:
        """Grant or refuse a stopped ship's request; either way it is woken at once. Returns the event, if granted.

        A request to dock that names no station goes to the nearest that would grant it.
        """
        ship = ships[slot]
        ship["cause"] = Cause.SERVED
        if service == "undock" and ship["status"] == Status.DOCKED:
            ship["status"] = Status.FLYING
            return {"kind": "undocked", "station": self._berths.pop(slot)}
        if service != "dock" or ship["status"] not in (Status.FLYING, Status.DOCKED):
            return None
        offsets = [(*self._offset(ship, one), one) for one in self._stations if name in ("", one)]
        willing = [offset for offset in offsets if offset[0] <= DOCKING_DISTANCE and offset[1] <= DOCKING_SPEED]
        if not willing:
            return None
        self._take_in(ship, slot, station := min(willing)[2])
        return {"kind": "docked", "station": station}

    def moor(self, ships: Table, slots: Numbers) -> None:
        """Put those of these ships that are still docked, having just taken a command, back on their station's path."""
        for slot in [slot for slot in slots.tolist() if slot in self._berths] if self._berths else ():
            ship = ships[slot]
            if ship["status"] != Status.DOCKED:
                del self._berths[slot]
                continue
            command = ship["command"]
            watches = [command[column] for column in _CONDITIONS] + [command["wake_bearing"][0]]
            shares_steps = not ship["cause"] and all(map(math.isnan, watches))
            self._follow(ship, self._berths[slot], float(ship["now"]["time"]), shares_steps)

    def _offset(self, ship: Any, name: str) -> tuple[float, float]:
        now = ship["now"]
        position, velocity = self._stations[name].state(self._world.system.bodies[ship["body"]], float(now["time"]))
        return norm(sub(vector(now["position"]), position)), norm(sub(vector(now["velocity"]), velocity))

    def _take_in(self, ship: Any, slot: int, station: str) -> None:
        ship["status"], self._berths[slot] = Status.DOCKED, station
        ship["now"]["fuel"] = ship["vehicle"]["fuel_capacity"]

    def _follow(self, ship: Any, name: str, time: float, shares_steps: bool) -> None:
        """A ship that shares its station's steps stays exactly with it. One with a watch takes its own."""
        (station,), snapshot, _ = self._stations[name].path.at(time)
        ship["body"] = station["body"]
        if shares_steps and station["planned"] and not ship["command"]["wake_time"] <= station["next"]["time"]:
            fuel, delta_v = ship["now"]["fuel"], ship["now"]["delta_v"]
            for column in ("step", "now", "planned", "next", "next_cause", "next_body", "next_step"):
                ship[column] = station[column]
            ship["tracker"]["swept"] -= math.tau * snapshot["revolutions"] - station["tracker"]["swept"]
            for state in (ship["now"], ship["next"]):
                state["fuel"], state["delta_v"] = fuel, delta_v
        else:
            ship["now"]["position"], ship["now"]["velocity"] = snapshot["position"], snapshot["velocity"]
