"""A ship's actor: its queue of orders, and the supervisor of the one that it is flying."""

import math
from collections.abc import Iterable, Mapping
from concurrent.futures import Executor
from typing import Any

from perilune_automation.blackbox import ROUNDS
from perilune_automation.command import Command
from perilune_automation.maneuver import Abort
from perilune_automation.progress import Log, Progress, plain
from perilune_automation.records import Ending, started_record, unstarted_record
from perilune_automation.ship import Dossier, Row, Ship
from perilune_shared.dynamics.records import Attitude, Cause, Status
from perilune_shared.orbits.vectors import ZERO, vector
from perilune_shared.wire.messages import Event, OrderRecord
from perilune_shared.world.classes import Vehicle
from perilune_shared.world.limits import MOST_ORDERS
from perilune_shared.world.setting import World
from perilune_shared.world.targets import Target

MOST_FAILURES = 3
_RESTART_PAUSE = 0.1


class Actor:
    """A plain object, which costs nothing while it sleeps."""

    def __init__(
        self, name: str, vehicle: Vehicle, world: World, targets: Mapping[str, Target], thinker: Executor | None = None
    ) -> None:
        self.history: list[OrderRecord] = []
        """Its last `MOST_ORDERS` finished orders."""
        self.dossier = Dossier(name, vehicle, world, targets, self.history)
        self.queue: list[dict[str, Any]] = []
        self.progress: Progress | None = None
        self._thinker = thinker
        self._given = 0
        self._mailbox: dict[str, tuple[float, Ending]] = {}
        """By order id: how it is to end, at its first wake-up from a given time on."""
        self._attitude, self._direction = Attitude.PROGRADE, ZERO
        self._restarting = False

    def save(self) -> dict[str, Any]:
        return {
            "history": list(self.history),
            "queue": list(self.queue),
            "progress": self.progress and self.progress.save(),
            "given": self._given,
            "mailbox": dict(self._mailbox),
            "attitude": [int(self._attitude), self._direction],
            "restarting": self._restarting,
        }

    def restore(self, saved: dict[str, Any]) -> None:
        self.history[:], self.queue = saved["history"], list(saved["queue"])
        self.progress = saved["progress"] and Progress.restored(saved["progress"], self._thinker)
        self._given, self._restarting = saved["given"], saved["restarting"]
        self._mailbox = {order: (time, Ending(*ending)) for order, (time, ending) in saved["mailbox"].items()}
        self._attitude, self._direction = Attitude(saved["attitude"][0]), vector(saved["attitude"][1])

    @property
    def open_orders(self) -> list[dict[str, Any]]:
        return [self.progress.log.table, *self.queue] if self.progress else self.queue

    def knows(self, order_id: str) -> bool:
        return any(order["id"] == order_id for order in (*self.open_orders, *self.history))

    def give(self, orders: Iterable[dict[str, Any]]) -> None:
        for order in orders:
            self._given += 1
            self.queue.append(order if "id" in order else {**order, "id": f"{self.dossier.name}-{self._given}"})

    def cancel(self, order_id: str | None, ending: Ending, time: float, events: list[Event]) -> None:
        """One order, or all. The one in flight ends at its next wake-up, which has the ship's state."""
        if self.progress and order_id in (None, self.progress.log.id):
            self.post(self.progress.log.id, time, ending)
        queue, self.queue = self.queue, []
        for order in queue:
            if order_id in (None, order["id"]):
                self._file(unstarted_record(order, ending, time), events)
            else:
                self.queue.append(order)

    def post(self, order_id: str, time: float, ending: Ending) -> None:
        """The order may be one that a rule has yet to give."""
        self._mailbox[order_id] = (time, ending)

    def wake(self, row: Row, events: list[Event]) -> Command:
        """Fly orders until one of them gives a command, or none is left."""
        while self.open_orders:
            ship = Ship(self.dossier, row)
            if self.progress is None:
                not_before = self.queue[0].get("not_before") or 0.0
                if not_before > ship.time and ship.status != Status.CRASHED:
                    return self._resolved(Command(wake_time=not_before), ship)
                order = self.queue.pop(0)
                self.progress = Progress(Log(order["id"], order, ship.time, ship.delta_v), self._thinker)
            result = self._supervise(self.progress, ship, events)
            if isinstance(result, Command):
                return self._resolved(result, ship)
            log, self.progress, self._restarting = self.progress.log, None, False
            self._file(started_record(log, result, ship), events)
            if result.outcome == "aborted":
                self.cancel(None, Ending("cancelled", "earlier_order_aborted", f"{log.id} aborted"), ship.time, events)
        return self._resolved(Command(), Ship(self.dossier, row))

    def records(self, row: Row) -> list[OrderRecord]:
        running = []
        if self.progress:
            ship = Ship(self.dossier, row)
            record = started_record(self.progress.log, Ending("running"), ship)
            if record["id"] not in self._mailbox:  # its wording may be what the watchdog is ending it for
                ROUNDS.enter(self.dossier.name, record["id"], ship.time)
                record["status_text"] = self.progress.status_text(ship)
            running.append(record)
        return [*self.history, *running, *(unstarted_record(order, Ending("pending")) for order in self.queue)]

    def _supervise(self, progress: Progress, ship: Ship, events: list[Event]) -> Command | Ending:
        """A phase that fails is tried again from its last good state, after a moment with the engine off."""
        log = progress.log
        if self._mailbox and self._mailbox.get(log.id, (math.inf,))[0] <= ship.time:
            return self._mailbox[log.id][1]
        if ship.status == Status.CRASHED:
            speed = math.hypot(*ship.contact_speed)
            return Ending("aborted", "crashed", f"crashed on {ship.body.name} at {speed:,.0f} m/s", {"speed": speed})
        if self._restarting:
            ship.cause, self._restarting = Cause.NEWS, False
        ROUNDS.enter(self.dossier.name, log.id, ship.time)
        try:
            try:
                outcome = progress.look(ship, events)
            except Abort as abort:
                return Ending("aborted", str(abort.code), str(abort.reason), plain(abort.details))
            if isinstance(outcome, Command):
                return outcome
            details = dict(plain(outcome.details))
            progress.show(str(outcome.phase), ship, events)
            if outcome.event:
                events.append({**details, "time": ship.time, "ship": ship.name, "kind": str(outcome.event)})
            return Ending("completed", details=details)
        except (Exception, SystemExit) as error:
            log.failures += 1
            cause = f"{type(error).__name__}: {error}"
        if log.failures >= MOST_FAILURES:
            return Ending("aborted", "guidance_failed", f"failed {log.failures} times, last with {cause}")
        events.append({"time": ship.time, "ship": ship.name, "kind": "actor_restart", "order": log.id, "cause": cause})
        self._restarting, log.hurried_looks = True, 0
        return Command(wake_time=ship.time + _RESTART_PAUSE)

    def _resolved(self, command: Command, ship: Ship) -> Command:
        """Fill in the attitude of a command that keeps it. A direction that was on the move is held where it is."""
        if ship.status == Status.LANDED and command.attitude is None:
            self._attitude = Attitude.LOCAL_VERTICAL
        if command.attitude is None:
            return Command(self._attitude, self._direction, ZERO, *command[3:])
        moving = any(command.turn) or command.attitude == Attitude.TARGET_RETROGRADE
        self._attitude, self._direction = Attitude.HOLD if moving else command.attitude, vector(command.direction)
        return command

    def _file(self, record: OrderRecord, events: list[Event]) -> None:
        self._mailbox.pop(record["id"], None)
        self.history.append(record)
        del self.history[:-MOST_ORDERS]
        summary = {key: record[key] for key in ("type", "outcome", "reason_code", "reason", "delta_v")}
        events.append(
            {"time": record["ended"], "ship": self.dossier.name, "kind": "order", "order": record["id"], **summary}
        )
