"""Decides a batch of changes at a tick boundary: which become inputs, which are repeats, and which are refused.

It has no bus and no clock. Each change is judged against the world as the changes before it in the batch leave it.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from perilune_scheduler.transaction import Boundary, Decision
from perilune_shared.wire import inputs, requests
from perilune_shared.wire.messages import KnownOrders, LookUp
from perilune_shared.wire.public import Refused
from perilune_shared.wire.subjects import Address
from perilune_shared.world.groups import Group
from perilune_shared.world.limits import MOST_ORDERS, MOST_SHIPS
from perilune_shared.world.placement import vehicle_of


@dataclass
class Change:
    """A client's request to change the world."""

    request: requests.Change
    address: Address | None
    """The ship that it is about, or None for a spawn."""
    read: Any = None
    """Its order, rules or groups as automation has read them, or a `Refused` that says what is wrong with them."""

    @property
    def receipt(self) -> str:
        """The name under which the world remembers that the change was made."""
        if self.address is None:
            return f"spawn\0{self.request.id}"
        return "\0".join([type(self.request).__name__, self.address.owner or "", self.address.ship, self.request.id])

    def checked(self) -> Any:
        if isinstance(self.read, Refused):
            raise self.read
        return self.read


class Accepted(NamedTuple):
    time: float
    repeat: bool


@dataclass
class _Entity:
    """A ship, station or jump gate, with what the batch needs to know of its orders."""

    group: Group
    tables: dict[str, dict[str, Any]] = field(default_factory=dict)
    """The ship's orders that the batch names, by id."""
    queued_ids: set[str] = field(default_factory=set)
    """The ids of the orders in `tables` that have not begun."""
    queued: int = 0
    flying: bool = False

    @classmethod
    def of(cls, group: Group, known: KnownOrders | None) -> "_Entity":
        return (
            cls(group, dict(known.tables), set(known.queued_ids), known.queued, known.flying) if known else cls(group)
        )

    def give(self, order: dict[str, Any]) -> None:
        self.tables[order["id"]] = order
        self.queued_ids.add(order["id"])
        self.queued += 1

    def cancel(self, order_id: str | None) -> None:
        """An order in flight stays open until its ship is next woken, which is after the batch."""
        if order_id is None:
            self.queued_ids, self.queued = set(), 0
        elif order_id in self.queued_ids:
            self.queued_ids.remove(order_id)
            self.queued -= 1


class Batch:
    """A transaction: the world answers `query` at a boundary, and takes in what `decide` returns at the same one."""

    def __init__(self, changes: list[Change]) -> None:
        self._changes = changes
        self.outcomes: dict[int, Accepted | Refused] = {}
        """What was decided, by each change's index. Nobody may be told until the decision is stored."""

    @property
    def query(self) -> LookUp:
        asked: dict[str, list[str]] = {}
        for change in self._changes:
            if change.address:
                request, ids = change.request, asked.setdefault(change.address.ship, [])
                if isinstance(request, requests.Order):
                    ids.append(request.id)
                elif isinstance(request, requests.Cancel) and request.order is not None:
                    ids.append(request.order)
            elif not isinstance(change.read, Refused):
                for name in (*_names(change.read), *_docks(change.read)):
                    asked.setdefault(name, [])
        return LookUp(asked)

    def decide(self, boundary: Boundary) -> Decision:
        """Spawns come last, since only automation knows what orders a new ship starts with."""
        draft = _Draft(boundary)
        for index, change in sorted(enumerate(self._changes), key=lambda pair: pair[1].address is None):
            try:
                self.outcomes[index] = draft.take(change)
            except Refused as refusal:
                self.outcomes[index] = refusal
        return Decision(draft.inputs, list(draft.receipts))


class _Draft:
    """The world at a boundary, with the changes that have been accepted so far."""

    def __init__(self, boundary: Boundary) -> None:
        self._boundary, self._population = boundary, boundary.population
        self._entities = {
            name: _Entity.of(members.group, shard.orders.get(name))
            for shard in boundary.shards
            for members in shard.members
            for name in members.names
        }
        self.inputs: list[inputs.Input] = []
        self.receipts: dict[str, float] = {}

    def take(self, change: Change) -> Accepted:
        """Raises `Refused`, having changed nothing."""
        request, address = change.request, change.address
        if address is None:
            return self._once(change, lambda: self._spawn(change.checked()))
        match request:
            case requests.Order():
                return self._order(change, request, address)
            case requests.Cancel():
                return self._once(change, lambda: self._cancel(request, address))
            case requests.Set():
                return self._once(change, lambda: self._set(change, request, address))
            case _:
                return self._once(change, lambda: self._despawn(address))

    def _once(self, change: Change, make: Callable[[], list[inputs.Input]]) -> Accepted:
        if (time := self._time_of(change.receipt)) is not None:
            return Accepted(time, repeat=True)
        self._require_unended()
        return self._accept(change, make())

    def _accept(self, change: Change, made: list[inputs.Input]) -> Accepted:
        self.inputs += made
        self.receipts[change.receipt] = self._boundary.time
        return Accepted(self._boundary.time, repeat=False)

    def _order(self, change: Change, request: requests.Order, address: Address) -> Accepted:
        """It is the ship that remembers an order. The receipt only says when it was given."""
        ship, order = self._ship(address), change.checked()
        if (written_id := order.get("id")) != request.id:
            raise Refused("invalid", f"order.id: {written_id!r} differs from the request's id, {request.id!r}")
        if earlier := ship.tables.get(request.id):
            if order != earlier:
                raise Refused("id_in_use", f"ship {address.ship!r} has another order with the id {request.id!r}")
            time = self._time_of(change.receipt)
            return Accepted(self._boundary.time if time is None else time, repeat=True)
        self._require_unended()
        if request.interrupt:
            ship.cancel(None)
        elif ship.queued + ship.flying >= MOST_ORDERS:
            raise Refused("limit", f"ship {address.ship!r} has {MOST_ORDERS:,} orders to fly, which is the limit")
        ship.give(order)
        return self._accept(change, [inputs.GiveOrder(address.ship, order, request.interrupt)])

    def _cancel(self, request: requests.Cancel, address: Address) -> list[inputs.Input]:
        ship = self._ship(address)
        if request.order is not None and request.order not in ship.tables:
            raise Refused("unknown_order", f"ship {address.ship!r} has no order with the id {request.order!r}")
        ship.cancel(request.order)
        return [inputs.Cancel(address.ship, request.order)]

    def _set(self, change: Change, request: requests.Set, address: Address) -> list[inputs.Input]:
        ship = self._ship(address)
        made: list[inputs.Input] = []
        if request.fuel is not None:
            capacity = vehicle_of(self._boundary.world, ship.group).fuel_capacity
            if request.fuel > capacity:
                raise Refused("invalid", f"fuel: is more than the {capacity:,g} kg that the tanks hold")
            made.append(inputs.SetFuel(address.ship, request.fuel))
        if request.rules is not None:
            made.append(inputs.SetRules(address.ship, change.checked()))
        return made

    def _despawn(self, address: Address) -> list[inputs.Input]:
        self._owned(address)
        del self._entities[address.ship]
        self._population -= 1
        return [inputs.Despawn(address.ship)]

    def _spawn(self, groups: list[Group]) -> list[inputs.Input]:
        names, present = _names(groups), self._entities
        if self._population + len(names) > MOST_SHIPS:
            raise Refused("limit", f"{len(names):,} more ships would pass the world's limit of {MOST_SHIPS:,}")
        if taken := next((name for name in names if name in present), None):
            raise Refused("duplicate_name", f"there is already a {present[taken].group.kind} called {taken!r}")
        for dock in _docks(groups):
            if dock not in present or present[dock].group.kind != "station":
                raise Refused("invalid", f"docked: there is no station called {dock!r}")
        for group in groups:
            present.update(dict.fromkeys(_names([group]), _Entity(group)))
        self._population += len(names)
        return [inputs.Spawn(groups)]

    def _owned(self, address: Address) -> _Entity:
        """The broker has checked that the client may use this owner's subjects. This makes that mean something."""
        if (entity := self._entities.get(address.ship)) is None:
            raise Refused("unknown_ship", f"unknown ship {address.ship!r}")
        if entity.group.table.get("owner") != address.owner:
            claim = "has an owner" if address.owner is None else f"does not belong to {address.owner!r}"
            raise Refused("wrong_owner", f"{entity.group.kind} {address.ship!r} {claim}")
        return entity

    def _ship(self, address: Address) -> _Entity:
        entity = self._owned(address)
        if entity.group.kind != "ship":
            raise Refused("invalid", f"{address.ship!r} is a {entity.group.kind}, which has no orders, fuel or rules")
        return entity

    def _time_of(self, receipt: str) -> float | None:
        if (tick := self._boundary.receipts.get(receipt)) is None or receipt in self.receipts:
            return self.receipts.get(receipt)
        return self._boundary.world.time_of(tick)

    def _require_unended(self) -> None:
        if self._boundary.ended:
            raise Refused("ended", "the world has ended")


def _names(groups: list[Group]) -> list[str]:
    return [group.member_name(number) for group in groups for number in range(1, group.size + 1)]


def _docks(groups: list[Group]) -> list[str]:
    """The stations that must exist already, for these groups to start docked."""
    docks = {group.table["docked"] for group in groups if "docked" in group.table}
    return sorted(docks - {group.name for group in groups if group.kind == "station"})
