"""Turns requests into inputs. Whatever can be known to be wrong is refused before anything is stored."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any, Literal
from weakref import WeakValueDictionary

from perilune_scheduler.gateway.directory import Directory, Entry
from perilune_scheduler.gateway.world import WorldControls, WorldView
from perilune_shared.wire import inputs, requests
from perilune_shared.wire.messages import Check
from perilune_shared.wire.public import MOST_SPAWNED, Map, Refused
from perilune_shared.wire.subjects import Address
from perilune_shared.world.casting import SECTIONS
from perilune_shared.world.groups import Group
from perilune_shared.world.limits import MOST_ORDERS, MOST_SHIPS
from perilune_shared.world.placement import vehicle_of
from perilune_shared.world.setting import build_world

_OPEN = ("running", "pending")


class Changes:
    """Requests about one ship take turns, and so do those that add or remove names: each is checked against the
    world that it will act on."""

    def __init__(self, view: WorldView, controls: WorldControls, directory: Directory) -> None:
        self._view, self._controls, self._directory = view, controls, directory
        self._ship_turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._naming_turn = asyncio.Lock()

    async def spawn(self, request: requests.Spawn) -> Map:
        async with self._naming_turn:
            return await self._once(f"spawn\0{request.id}", lambda: self._spawn(request))

    async def change(self, request: requests.Change, address: Address) -> Map:
        receipt = "\0".join([type(request).__name__, address.owner or "", address.ship, request.id])
        async with self._ship_turns.setdefault(address.ship, asyncio.Lock()):
            match request:
                case requests.Order():
                    return await self._order(request, address, receipt)
                case requests.Cancel():
                    return await self._once(receipt, lambda: self._cancel(request, address))
                case requests.Set():
                    return await self._once(receipt, lambda: self._set(request, address))
                case _:
                    async with self._naming_turn:
                        return await self._once(receipt, lambda: self._despawn(address))

    async def _once(self, receipt: str, checked: Callable[[], Awaitable[list[inputs.Input]]]) -> Map:
        if (time := await self._controls.receipt(receipt)) is not None:
            return {"time": time, "repeat": True}
        self._require_unended()
        return {"time": await self._controls.submit(await checked(), receipt), "repeat": False}

    async def _order(self, request: requests.Order, address: Address, receipt: str) -> Map:
        """It is the ship that remembers an order. The receipt only says when it was given."""
        ship = await self._ship(address)
        order = await self._read("order", {"id": request.id, **request.order})
        if order["id"] != request.id:
            raise Refused("invalid", f"order.id: {order['id']!r} differs from the request's id, {request.id!r}")
        if earlier := next((record for record in ship.orders if record["id"] == request.id), None):
            if order != {"id": request.id, "type": earlier["type"], **earlier["parameters"]}:
                raise Refused("id_in_use", f"ship {address.ship!r} has another order with the id {request.id!r}")
            time = await self._controls.receipt(receipt)
            return {"time": self._view.info().time if time is None else time, "repeat": True}
        self._require_unended()
        if not request.interrupt and sum(record["outcome"] in _OPEN for record in ship.orders) >= MOST_ORDERS:
            raise Refused("limit", f"ship {address.ship!r} has {MOST_ORDERS:,} orders to fly, which is the limit")
        time = await self._controls.submit([inputs.GiveOrder(address.ship, order, request.interrupt)], receipt)
        return {"time": time, "repeat": False}

    async def _cancel(self, request: requests.Cancel, address: Address) -> list[inputs.Input]:
        ship = await self._ship(address)
        if request.order is not None and all(record["id"] != request.order for record in ship.orders):
            raise Refused("unknown_order", f"ship {address.ship!r} has no order with the id {request.order!r}")
        return [inputs.Cancel(address.ship, request.order)]

    async def _set(self, request: requests.Set, address: Address) -> list[inputs.Input]:
        ship = await self._ship(address)
        changes: list[inputs.Input] = []
        if request.fuel is not None:
            capacity = vehicle_of(build_world(self._view.setting), ship.group).fuel_capacity
            if request.fuel > capacity:
                raise Refused("invalid", f"fuel: is more than the {capacity:,g} kg that the tanks hold")
            changes.append(inputs.SetFuel(address.ship, request.fuel))
        if request.rules is not None:
            changes.append(inputs.SetRules(address.ship, await self._read("rules", request.rules)))
        return changes

    async def _despawn(self, address: Address) -> list[inputs.Input]:
        await self._owned(address)
        return [inputs.Despawn(address.ship)]

    async def _spawn(self, request: requests.Spawn) -> list[inputs.Input]:
        size = len(request.ships) + len(request.stations) + len(request.jumpgates) + sum(map(_count, request.fleets))
        if size > MOST_SPAWNED:
            raise Refused("limit", f"{size:,} ships are more than the {MOST_SPAWNED:,} that one request may spawn")
        if self._view.info().population + size > MOST_SHIPS:
            raise Refused("limit", f"{size:,} more ships would pass the world's limit of {MOST_SHIPS:,}")
        groups: list[Group] = await self._read("groups", {section: getattr(request, section) for section in SECTIONS})
        if not groups:
            raise Refused("invalid", f"there is nothing to spawn; give {', '.join(SECTIONS)} or several of them")
        names = [group.member_name(number) for group in groups for number in range(1, group.size + 1)]
        docks = {group.table["docked"] for group in groups if "docked" in group.table}
        docks -= {group.name for group in groups if group.kind == "station"}
        present = await self._directory.look_up([*names, *docks])
        if taken := next((name for name in names if name in present), None):
            raise Refused("duplicate_name", f"there is already a {present[taken].group.kind} called {taken!r}")
        for dock in sorted(docks):
            if dock not in present or present[dock].group.kind != "station":
                raise Refused("invalid", f"docked: there is no station called {dock!r}")
        return [inputs.Spawn(groups)]

    async def _owned(self, address: Address) -> Entry:
        """The broker has checked that the client may use this owner's subjects. This makes that mean something."""
        entry = await self._directory.find(address.ship)
        if entry.owner != address.owner:
            claim = "has an owner" if address.owner is None else f"does not belong to {address.owner!r}"
            raise Refused("wrong_owner", f"{entry.group.kind} {address.ship!r} {claim}")
        return entry

    async def _ship(self, address: Address) -> Entry:
        entry = await self._owned(address)
        if entry.group.kind != "ship":
            raise Refused("invalid", f"{address.ship!r} is a {entry.group.kind}, which has no orders, fuel or rules")
        return entry

    async def _read(self, what: Literal["order", "rules", "groups"], written: Any) -> Any:
        checked = await self._controls.check(Check(self._view.setting, self._view.info().time, what, written))
        if checked.fault is not None:
            raise Refused("invalid", checked.fault)
        return checked.read

    def _require_unended(self) -> None:
        if self._view.info().state == "ended":
            raise Refused("ended", "the world has ended")


def _count(fleet: Any) -> int:
    """The size of a fleet whose table has not been checked yet."""
    items = fleet.items() if isinstance(fleet, dict) else ()
    return sum(max(value, 0) for key, value in items if key.lower() == "count" and isinstance(value, int))
