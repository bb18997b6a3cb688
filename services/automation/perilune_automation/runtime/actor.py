"""A ship's actor: its queue of orders, the one that it is flying, and the records of those that have ended."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from perilune_automation.guidance.command import Attitude, Command
from perilune_automation.guidance.maneuver import Progress
from perilune_automation.guidance.ship import Row, Ship, ShipContext, Status
from perilune_automation.runtime.blackbox import BLACK_BOX
from perilune_automation.runtime.planning import OrderPlanning, ShardPlanning
from perilune_automation.runtime.records import Ending, unstarted_record
from perilune_automation.runtime.runner import OrderRunner, OrderState
from perilune_automation.runtime.storage import StateReader, StateWriter, Stored, require_maneuver
from perilune_shared.orbits.vectors import vector
from perilune_shared.wire.messages import BRIEF_ORDERS, Event, KnownOrders, OrderRecord
from perilune_shared.world.limits import MOST_ORDERS


class Actor:
    """It is a plain object, which costs nothing while it sleeps."""

    def __init__(self, context: ShipContext, owner: str | None, planning: ShardPlanning) -> None:
        self.history: list[OrderRecord] = []
        """The records of its last `MOST_ORDERS` finished orders."""
        self.context, self._owner, self._planning = context._replace(history=self.history), owner, planning
        self.queue: list[dict[str, Any]] = []
        self.runner: OrderRunner | None = None
        self._given = 0
        self._ids: dict[str, int] = {}
        """How many of its open and remembered orders have each id. A rule may give the same one again."""
        self._mailbox: dict[str, tuple[float, Ending]] = {}
        """How an order is to end, by its id. That happens at its first wake-up from the given time on."""
        self._last_command = Command(Attitude.PROGRADE)

    def save(self, writer: StateWriter) -> Stored:
        last = self._last_command
        return {
            "history": list(self.history),
            "queue": list(self.queue),
            "running": self.runner and self.runner.save(writer),
            "given": self._given,
            "mailbox": {order: {"time": time, **ending._asdict()} for order, (time, ending) in self._mailbox.items()},
            "steering": {"attitude": last.attitude, "direction": vector(last.direction), "turn": vector(last.turn)},
        }

    def restore(self, saved: Stored, reader: StateReader) -> None:
        self.history[:], self.queue, self._given = saved["history"], list(saved["queue"]), saved["given"]
        for order in self.queue:
            require_maneuver(order["type"])
        if running := saved["running"]:
            self.runner = OrderRunner.load(running, reader, self._planning_of(running["state"]["table"]))
        self._ids = dict(Counter(order["id"] for order in (*self.open_orders, *self.history)))
        for order_id, posted in saved["mailbox"].items():
            self.post(order_id, posted["time"], Ending(*(posted[field] for field in Ending._fields)))
        last = saved["steering"]
        self._last_command = Command(Attitude(last["attitude"]), vector(last["direction"]), vector(last["turn"]))

    @property
    def open_orders(self) -> list[dict[str, Any]]:
        return [self.runner.state.table, *self.queue] if self.runner else self.queue

    def knows(self, order_id: str) -> bool:
        return order_id in self._ids

    def look_up(self, order_ids: Iterable[str]) -> KnownOrders:
        """Its orders are searched only if it knows one of the ids, as it does when a client repeats itself."""
        tables: dict[str, dict[str, Any]] = {}
        queued_ids = []
        if known := set(filter(self.knows, order_ids)):
            tables = {order["id"]: order for order in reversed(self.open_orders) if order["id"] in known}
            for record in reversed(self.history):
                if record["id"] in known:
                    tables[record["id"]] = {"id": record["id"], "type": record["type"], **record["parameters"]}
            queued_ids = [order["id"] for order in self.queue if order["id"] in known]
        return KnownOrders(tables, queued_ids, len(self.queue), self.runner is not None)

    def give(self, orders: Iterable[dict[str, Any]]) -> None:
        for order in orders:
            self._given += 1
            self.queue.append(order if "id" in order else {**order, "id": f"{self.context.name}-{self._given}"})
            order_id = self.queue[-1]["id"]
            self._ids[order_id] = self._ids.get(order_id, 0) + 1

    def cancel(self, order_id: str | None, ending: Ending, time: float, events: list[Event]) -> None:
        """End one order, or all. The one in flight ends at its next wake-up, which has the ship's state."""
        if self.runner and order_id in (None, self.runner.id):
            self.post(self.runner.id, time, ending)
        queue, self.queue = self.queue, []
        for order in queue:
            if order_id in (None, order["id"]):
                self._file(unstarted_record(order, ending, time), events)
            else:
                self.queue.append(order)

    def post(self, order_id: str, time: float, ending: Ending) -> None:
        """Have an order end at its first wake-up from a time on. It may be one that a rule has yet to give."""
        self._mailbox[order_id] = (time, ending)

    def wake(self, row: Row, events: list[Event]) -> Command:
        """Fly orders until one of them gives a command, or none is left."""
        while not isinstance(outcome := self._fly(ship := Ship(self.context, row), events), Command):
            assert self.runner is not None
            runner, self.runner = self.runner, None
            runner.planning.close(ship.name)
            self._file(runner.record(outcome, ship), events)
            if outcome.outcome == "aborted":
                self.cancel(
                    None, Ending("cancelled", "earlier_order_aborted", f"{runner.id} aborted"), ship.time, events
                )
        self._last_command = outcome.following(self._last_command, ship)
        return self._last_command

    def records(self, row: Row, brief: bool = False) -> list[OrderRecord]:
        running = []
        if self.runner:
            ship = Ship(self.context, row)
            running.append(self.runner.record(Ending("running"), ship))
            if self.runner.id not in self._mailbox:  # its wording may be what the watchdog is ending it for
                BLACK_BOX.enter(ship.name, self.runner.id, ship.time)
                running[0]["status_text"] = self.runner.status_text(ship)
        ended = self.history[-1:] if brief else self.history
        queued = self.queue[: BRIEF_ORDERS - len(running)] if brief else self.queue
        return [*ended, *running, *(unstarted_record(order, Ending("pending")) for order in queued)]

    def _fly(self, ship: Ship, events: list[Event]) -> Command | Ending:
        if self.runner is None:
            if not self.queue:
                return Command()
            not_before = self.queue[0].get("not_before") or 0.0
            if not_before > ship.time and ship.status != Status.CRASHED:
                return Command(wake_time=not_before)
            table = self.queue.pop(0)
            self.runner = OrderRunner(OrderState(table), Progress(ship.time, ship.delta_v), self._planning_of(table))
        if (posted := self._mailbox.get(self.runner.id)) and posted[0] <= ship.time:
            return posted[1]
        BLACK_BOX.enter(ship.name, self.runner.id, ship.time)
        return self.runner.wake(ship, self._last_command, events)

    def _planning_of(self, table: dict[str, Any]) -> OrderPlanning:
        return OrderPlanning(self._planning, table["id"], self._owner)

    def _file(self, record: OrderRecord, events: list[Event]) -> None:
        self._mailbox.pop(record["id"], None)
        self.history.append(record)
        if len(self.history) > MOST_ORDERS:
            forgotten = self.history.pop(0)["id"]
            if others := self._ids.pop(forgotten) - 1:
                self._ids[forgotten] = others
        summary = {key: record[key] for key in ("type", "outcome", "reason_code", "reason", "delta_v")}
        events.append(
            {"time": record["ended"], "ship": self.context.name, "kind": "order", "order": record["id"], **summary}
        )
