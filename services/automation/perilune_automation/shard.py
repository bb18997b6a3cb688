"""One shard's automation: answers physics' snapshots with its actors' commands. It has no bus and no clock."""

from typing import Any

import numpy as np

from perilune_automation.guidance.command import Command, command_table
from perilune_automation.guidance.ship import ShipContext, rows
from perilune_automation.runtime.actor import Actor
from perilune_automation.runtime.planning import Planners, ShardPlanning
from perilune_automation.runtime.records import Ending
from perilune_automation.runtime.registry import open_order
from perilune_automation.runtime.rulebook import Rulebook
from perilune_automation.runtime.storage import Incompatible, StateReader, StateWriter, Stored
from perilune_shared.dynamics.records import Table
from perilune_shared.formats import FormatError
from perilune_shared.formats.automation import migrate_automation
from perilune_shared.wire.inputs import Cancel, Despawn, GiveOrder, Input, SetRules, Slip, Spawn, WatchdogAbort
from perilune_shared.wire.messages import (
    BoundaryInputs,
    Commands,
    Event,
    Load,
    LookUp,
    LookUpResult,
    OrderRecord,
    OrdersQuery,
    Ready,
    RuleQuery,
    RuleResult,
    Save,
    Snapshots,
    WakeList,
)
from perilune_shared.world.groups import Group, Numbers
from perilune_shared.world.limits import MOST_ORDERS
from perilune_shared.world.placement import vehicle_of
from perilune_shared.world.roster import Roster
from perilune_shared.world.setting import build_world
from perilune_shared.world.targets import Publication, Target


class _Save:
    """Copies on write: an actor is saved before its next change, or else at the end, while the clock runs again."""

    def __init__(self, actors: dict[int, Actor], rest: dict[str, Any]) -> None:
        self._unsaved, self._rest, self._writer = dict(actors), rest, StateWriter()
        self._saved: dict[int, Stored | None] = dict.fromkeys(actors)

    def copy(self, slot: int) -> None:
        if actor := self._unsaved.pop(slot, None):
            self._saved[slot] = actor.save(self._writer)

    def finish(self) -> dict[str, Any]:
        for slot in list(self._unsaved):
            self.copy(slot)
        return {"actors": list(map(list, self._saved.items())), "fields": self._writer.fields, **self._rest}


class AutomationShard:
    def __init__(self, load: Load, planners: Planners | None = None) -> None:
        """Without `planners`, it makes every plan itself as that falls due."""
        self.planning = ShardPlanning(load.setting, planners)
        saved = migrate_automation(load.saved.automation, load.saved.format) if load.saved else {}
        self._world = build_world(load.setting)
        self._roster = Roster(load.shard, load.shards, load.saved.members if load.saved else None)
        self._targets = {one.name: Target(self._world.system, one) for one in saved.get("targets", ())}
        self._rulebook = Rulebook(self._world.system, self._targets, saved.get("rules"))
        self._saving: _Save | None = None
        self._actors: dict[int, Actor] = {}
        """The actors by slot, for the ships that have ever been woken."""
        for slot, actor in saved.get("actors", ()):
            try:
                self._actor(slot).restore(actor, StateReader(self._world, saved["fields"]))
            except Incompatible as fault:
                raise FormatError(f"ship {self._roster.names[slot]!r}: {fault}") from None
        self._chasers = set(saved.get("chasers", ()))
        """The slots of the actors that may have an order with a target."""

    def answer(self, question: Load | Snapshots | BoundaryInputs | RuleQuery | OrdersQuery | LookUp | Save) -> Any:
        match question:
            case Snapshots(snapshots, pacing):
                self.planning.pacing, self.planning.slips, self.planning.seconds = pacing, [], 0.0
                return self._steer(snapshots)
            case BoundaryInputs():
                return self._take_in(question)
            case RuleQuery(snapshots):
                return self._apply_rules(snapshots)
            case OrdersQuery(snapshots, brief):
                return self._records(snapshots, brief)
            case LookUp(names):
                return self._look_up(names)
            case Save(is_deferred=True):
                self._saving = self._begin_save()
                return {}
            case Save():
                return self._begin_save().finish()
            case Load():
                return Ready([slot for slot, one in self._actors.items() if one.runner and one.runner.needs_resuming])

    def finish_save(self) -> dict[str, Any]:
        """The state as it was at the last deferred `Save`."""
        saving, self._saving = self._saving, None
        assert saving is not None
        return saving.finish()

    def _steer(self, snapshots: Table) -> Commands:
        packed, finished, services = [], [], []
        events: list[Event] = []
        for index, row in enumerate(rows(snapshots)):
            actor, known_events = self._actor(row[0]), len(events)
            command: Command = actor.wake(row, events)
            packed.append(command.packed())
            if command.service:
                services.append([index, *command.service])
            if not actor.open_orders:
                finished.append(index)
            if len(events) > known_events:
                self._rulebook.rearm(row[0], actor.open_orders)
        return Commands(command_table(packed), finished, services, events, self.planning.slips, self.planning.seconds)

    def _take_in(self, briefing: BoundaryInputs) -> WakeList:
        wake: set[int] = set()
        events: list[Event] = []
        for change in briefing.inputs:
            self._admit(change, briefing.time, wake, events)
        ruled = self._rulebook.settle()
        moved = self._hear(briefing.news)
        wanted = set(self._rulebook.targets)
        for slot in list(self._chasers):
            actor = self._actors[slot]
            if named := {order["target"] for order in actor.open_orders if isinstance(order.get("target"), str)}:
                wanted |= named
                if actor.runner and str(actor.runner.state.table.get("target")) in moved:
                    wake.add(slot)
            else:
                self._chasers.remove(slot)
        for name in set(self._targets) - wanted:
            del self._targets[name]
        return WakeList(_in_order(wake), events, sorted(wanted), ruled)

    def _admit(self, change: Input, time: float, wake: set[int], events: list[Event]) -> None:
        if isinstance(change, Spawn):
            for group in change.groups:
                self._spawn(group, wake)
            return
        if isinstance(change, Slip):  # its ship may be yet to spawn
            if self._roster.owns(change.ship):
                self.planning.expect(change)
            return
        slot = self._roster.slots.get(change.ship)
        if slot is None or (self._roster.group(slot).kind != "ship" and not isinstance(change, Despawn)):
            return
        actor = self._actor(slot)
        match change:
            case Despawn():
                self._roster.remove(change.ship)
                self._rulebook.set(slot, 0.0, [])
                del self._actors[slot]
                self.planning.drop(change.ship)
                self._chasers.discard(slot)
                wake.discard(slot)
            case SetRules(rules=rules):
                self._rulebook.set(slot, actor.context.vehicle.fuel_capacity, rules)
            case GiveOrder(order=order, interrupt=interrupt) if not actor.knows(order.get("id", "")):
                self._give(slot, [order], interrupt, time, wake, events)
            case Cancel(order_id=order_id):
                actor.cancel(order_id, Ending("cancelled", "cancelled", "cancelled on request"), time, events)
                self._rulebook.rearm(slot, actor.open_orders)
                if not actor.runner or order_id in (None, actor.runner.id):
                    wake.add(slot)
            case WatchdogAbort(order_id=order_id, time=since, reason=reason):
                actor.post(order_id, since, Ending("aborted", "watchdog", reason))

    def _spawn(self, group: Group, wake: set[int]) -> None:
        members = self._roster.add(group)
        if group.table.get("orders") or group.table.get("rules"):
            capacity = vehicle_of(self._world, group).fuel_capacity
            for slot, table in zip(members.slots.tolist(), group.tables(members.numbers), strict=True):
                self._rulebook.set(slot, capacity, table.get("rules", []))
                if table.get("orders"):
                    self._give(slot, table["orders"], False, 0.0, wake, [])

    def _give(
        self, slot: int, orders: list[dict[str, Any]], interrupt: bool, time: float, wake: set[int], events: list[Event]
    ) -> list[str]:
        """Returns the ids of the orders. Those that don't fit in the queue are cancelled."""
        actor = self._actor(slot)
        if interrupt or not actor.open_orders:
            wake.add(slot)
        if interrupt:
            actor.cancel(None, Ending("cancelled", "interrupted", "a new order took its place"), time, events)
            self._rulebook.rearm(slot, actor.open_orders)
        actor.give(orders)
        given = [order["id"] for order in actor.queue[-len(orders) :]]
        for order in actor.queue[MOST_ORDERS:]:
            actor.cancel(
                order["id"], Ending("cancelled", "queue_full", f"{MOST_ORDERS:,} orders were queued"), time, events
            )
        if any("target" in order for order in orders):
            self._chasers.add(slot)
        return given

    def _hear(self, news: list[Publication]) -> set[str]:
        """Returns the targets that have changed."""
        for publication in news:
            if publication.ship is None:
                self._targets.pop(publication.name, None)
            else:
                self._targets[publication.name] = Target(self._world.system, publication)
        return {publication.name for publication in news if publication.changed}

    def _apply_rules(self, snapshots: Table) -> RuleResult:
        wake: set[int] = set()
        events: list[Event] = []
        time = float(snapshots["time"][0, 0])
        fired, quiet = self._rulebook.check(snapshots)
        for ship_rule in fired:
            rule, name = ship_rule.rule, self._roster.names[ship_rule.slot]
            events.append({"time": time, "ship": name, "kind": "rule", "rule": rule.get("name", "rule")})
            ship_rule.awaiting = self._give(
                ship_rule.slot, rule["then"], rule.get("interrupt", False), time, wake, events
            )
        return RuleResult(_in_order(wake), events, quiet)

    def _records(self, snapshots: Table, brief: bool) -> dict[str, list[OrderRecord]]:
        with_actors = snapshots[np.array([slot in self._actors for slot in snapshots["slot"].tolist()], bool)]
        return {self._roster.names[row[0]]: self._actors[row[0]].records(row, brief) for row in rows(with_actors)}

    def _look_up(self, names: dict[str, list[str]]) -> LookUpResult:
        slots = {name: self._roster.slots[name] for name in names if name in self._roster.slots}
        orders = {name: self._actors[slot].look_up(names[name]) for name, slot in slots.items() if slot in self._actors}
        return LookUpResult(self._roster.members(np.array(list(slots.values()), np.int64)), orders)

    def _begin_save(self) -> _Save:
        targets = [target.publication for target in self._targets.values()]
        return _Save(
            self._actors, {"chasers": sorted(self._chasers), "rules": self._rulebook.save(), "targets": targets}
        )

    def _actor(self, slot: int) -> Actor:
        """Every change to an actor starts here."""
        if self._saving:
            self._saving.copy(slot)
        if slot not in self._actors:
            group = self._roster.group(slot)
            name, vehicle = self._roster.names[slot], vehicle_of(self._world, group)
            context = ShipContext(name, vehicle, self._world, self._targets, open_order)
            self._actors[slot] = Actor(context, group.table.get("owner"), self.planning)
        return self._actors[slot]


def _in_order(slots: set[int]) -> Numbers:
    return np.array(sorted(slots), np.int64)
