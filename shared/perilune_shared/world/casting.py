"""Checks one ship, fleet, station or jump gate as users wrote it, and makes it a `Group`."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from perilune_shared.world.craft import Fleet, Ship, Station
from perilune_shared.world.errors import InputError
from perilune_shared.world.groups import Group, Kind, Spread, substituted
from perilune_shared.world.limits import MOST_ORDERS
from perilune_shared.world.placement import start_of, vehicle_of
from perilune_shared.world.quantities import Drawn, to_number
from perilune_shared.world.setting import World
from perilune_shared.world.starts import ImpossibleStart, require
from perilune_shared.world.tables import Location, Place, UserTable, dotted, fold_keys, parse, within

Reader = Callable[[Any, World, Place], UserTable]
Readers = dict[str, Reader]
"""How to parse an item of `orders` and of `rules`, which only automation knows."""

SECTIONS: dict[str, tuple[Kind, type[Station]]] = {
    "stations": ("station", Station),
    "jumpgates": ("jumpgate", Station),
    "ships": ("ship", Ship),
    "fleets": ("ship", Fleet),
}
_SHAPES = (("min", "max"), ("mean", "sigma"))


def read_group(section: str, table: Any, world: World, readers: Readers, position: int = 0, time: float = 0.0) -> Group:
    """`position` is the table's place in its section, to call it by if it has no name."""
    kind, model = SECTIONS[section]
    name = next((table[key] for key in table if str(key).lower() == "name"), None) if isinstance(table, dict) else None
    label = f"{section[:-1]} {name!r}" if isinstance(name, str) else f"{section}[{position + 1}]"

    def check(table: Any, label: str = label) -> dict[str, Any]:
        return _checked(model, table, world, readers, label)

    spreads: list[Spread] = []
    if model is Fleet:
        table, spreads = _without_spreads(table, check, label)
    checked = check(table)
    keys = {key: value for key, value in checked.items() if key not in ("name", "count", "seed")}
    group = Group(kind, checked["name"], keys, checked.get("count"), checked.get("seed", 0), spreads)
    if group.size:
        # A key's bounds hold for every member if they hold for the two that drew its extremes.
        draws = [group.draw(spread, group.numbers) for spread in spreads]
        extremes = np.array(sorted({int(row) + 1 for values in draws for row in (values.argmin(), values.argmax())}))
        for number, member in zip(extremes, group.tables(extremes), strict=True):
            check({**checked, **member}, f"ship {group.member_name(number)!r}")
        _check_start(world, group, time)
    return group


def _checked(model: type[Station], table: Any, world: World, readers: Readers, label: str) -> dict[str, Any]:
    """Goes on after a fault, to report them all."""
    faults: list[str] = []
    checked: dict[str, Any] = {}

    def place(location: Location) -> str:
        return f"{label}: {dotted(location)}" if location else label

    try:
        craft = parse(model, table, place, world)
        checked = craft.model_dump(
            mode="json", by_alias=True, exclude_unset=True, exclude_none=True, exclude=set(readers)
        )
    except InputError as fault:
        faults.append(str(fault))
    for key, items in table.items() if isinstance(table, dict) else ():
        key = str(key).lower()
        if key in readers and isinstance(items, list | tuple) and len(items) <= MOST_ORDERS:
            checked[key] = []
            for index, item in enumerate(items):
                try:
                    checked[key].append(readers[key](item, world, within(place, key, index)).as_table())
                except InputError as fault:
                    faults.append(str(fault))
    if faults:
        raise InputError("\n".join(faults[:10]))
    ids = [order["id"] for order in checked.get("orders", ()) if "id" in order]
    if len(set(ids)) < len(ids):
        raise InputError(f"{label}: orders: two have the id {next(one for one in ids if ids.count(one) > 1)!r}")
    return checked


def _without_spreads(table: Any, check: Callable[[Any], Any], label: str) -> tuple[Any, list[Spread]]:
    """A fleet's table with a typical number for each spread. Validating it once first finds each one's unit."""
    found = [(path, bounds, Drawn()) for path, bounds in _find_spreads(table, ())]
    probe = table
    for path, _, drawn in found:
        probe = substituted(probe, path, drawn)
    with suppress(InputError):
        check(probe)
    spreads = []
    for path, bounds, drawn in found:
        if drawn.unit is not None:  # otherwise the key is at fault, as the real check will say
            spread = _spread(
                tuple(part.lower() if isinstance(part, str) else part for part in path), bounds, drawn.unit, label
            )
            typical = 0.5 * (spread.first + spread.second) if spread.shape == "uniform" else spread.first
            table = substituted(table, path, typical)
            spreads.append(spread)
    return table, spreads


def _find_spreads(value: Any, path: Location) -> Iterator[tuple[Location, dict[str, Any]]]:
    if isinstance(value, dict) and any(str(key).lower() in keys for key in value for keys in _SHAPES) and path:
        yield path, value
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _find_spreads(item, (*path, key))


def _spread(path: Location, bounds: dict[str, Any], unit: str, label: str) -> Spread:
    try:
        bounds = fold_keys(bounds)
        keys = next((keys for keys in _SHAPES if set(keys) == set(bounds)), None)
        if keys is None:
            raise ValueError(f"a random number takes min and max, or mean and sigma, not {' and '.join(bounds)}")
        first, second = (to_number(bounds[key], unit) for key in keys)
        if second < (first if "min" in keys else 0.0):
            raise ValueError("max is below min" if "min" in keys else "sigma is negative")
    except ValueError as fault:
        raise InputError(f"{label}: {dotted(path)}: {fault}") from None
    return Spread(list(path), "uniform" if "min" in keys else "normal", first, second)


def _check_start(world: World, group: Group, time: float) -> None:
    table, capacity = group.columns(group.numbers), vehicle_of(world, group).fuel_capacity
    try:
        require(table.get("fuel", 0.0) <= capacity, "fuel", f"is more than the {capacity:,g} kg that the tanks hold")
        if "docked" not in table:
            start_of(world, table, group.size, time)
    except ImpossibleStart as fault:
        raise InputError(f"{group.kind} {group.member_name(fault.row + 1)!r}: {fault}") from None
