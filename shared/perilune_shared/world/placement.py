"""Turns a group's members into ship records, all at once."""

from typing import Any, NamedTuple

import numpy as np

from perilune_shared.dynamics.records import Attitude, Status, Table, new_ships
from perilune_shared.world.bodies import Body
from perilune_shared.world.classes import DEFAULT_CLASS, INERT, Vehicle
from perilune_shared.world.groups import Group, Numbers
from perilune_shared.world.setting import World
from perilune_shared.world.starts import Columns, ImpossibleStart, on_icrf_axes, orbit_state, require
from perilune_shared.world.tle import tle_state


class Start(NamedTuple):
    body: Body
    status: Status
    position: Columns
    velocity: Columns


def vehicle_of(world: World, group: Group) -> Vehicle:
    return world.vehicles[group.table.get("class", DEFAULT_CLASS)] if group.kind == "ship" else INERT


def place(world: World, group: Group, numbers: Numbers, time: float) -> Table:
    """These members' `SHIP` records. Those that start docked are yet to be moored."""
    table, vehicle, ships = group.columns(numbers), vehicle_of(world, group), new_ships(len(numbers))
    ships["vehicle"] = tuple(vehicle)
    now, errors = ships["now"], table.get("errors", {})
    now["time"] = ships["slew"]["since"] = ships["tracker"]["lap_time"] = time
    now["fuel"] = table.get("fuel", vehicle.fuel_capacity)
    ships["errors"]["thrust"], ships["errors"]["isp"] = errors.get("thrust", 0.0), errors.get("isp", 0.0)
    ships["errors"]["pointing"] = np.radians(errors.get("pointing", 0.0))
    if "docked" not in table:
        start = start_of(world, table, len(numbers), time)
        ships["body"], ships["status"] = start.body.index, start.status
        now["position"], now["velocity"] = start.position, start.velocity
        if start.status == Status.LANDED:
            ships["command"]["attitude"] = Attitude.LOCAL_VERTICAL
    return ships


def start_of(world: World, table: dict[str, Any], count: int, time: float) -> Start:
    """Where `count` ships start, from their table of columns. Raises `ImpossibleStart`."""
    if "tle" in table:
        return _from_elements(world, table["tle"], count, time)
    key = next(key for key in ("landed", "orbit", "state") if key in table)
    given = table[key]
    body = world.system.body(given["body"])
    if key == "landed":
        return _on_the_ground(given, body, count, time)
    if key == "orbit":
        position, velocity = orbit_state(given, body, body.mu, count)
    else:
        position, velocity = (_stacked(given[vector], count) for vector in ("position", "velocity"))
    radius = np.linalg.norm(position, axis=1)
    size_key = next((f"{key}.{size}" for size in given if size.endswith(("altitude", "axis", "position"))), key)
    require(radius >= body.radius, size_key, f"the start is below ground: {body.name}'s radius is {body.radius:,.0f} m")
    for other in world.system.bodies:
        if other is not body and (other.parent is body or radius.max() > body.soi):
            distance = np.linalg.norm(position - world.system.state(other, body, time)[0], axis=1)
            require(distance >= other.radius, size_key, f"the start is below ground on {other.name}")
    return Start(body, Status.FLYING, position, velocity)


def _from_elements(world: World, lines: list[str], count: int, time: float) -> Start:
    earth = next((body for body in world.system.bodies if body.name == "Earth" and body.segments), None)
    if earth is None:
        raise ImpossibleStart(0, "tle", "needs the real Earth, and this world has bodies of its own")
    position, velocity = tle_state(lines, world.options.epoch, time)
    return Start(earth, Status.FLYING, _stacked(position, count), _stacked(velocity, count))


def _on_the_ground(site: dict[str, Any], body: Body, count: int, time: float) -> Start:
    require(body.has_surface, "landed.body", f"{body.name} has no surface")
    latitude, longitude = (np.radians(np.full(count, site.get(key, 0.0))) for key in ("lat", "lon"))
    level = np.cos(latitude)
    fixed = body.radius * _stacked((level * np.cos(longitude), level * np.sin(longitude), np.sin(latitude)), count)
    position = on_icrf_axes(body.fixed_axes(time), fixed)
    return Start(body, Status.LANDED, position, body.spin * np.cross(body.pole, position))


def _stacked(components: Any, count: int) -> Columns:
    return np.stack([np.full(count, component) for component in components], axis=1)
