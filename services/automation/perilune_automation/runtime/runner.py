"""One order as its actor runs it: its execution, its events, and its supervision."""

from dataclasses import dataclass
from typing import Any

from perilune_automation.guidance.command import SHORTEST_SLEEP, Command
from perilune_automation.guidance.execution import Execution, plain
from perilune_automation.guidance.maneuver import Abort, Done, Progress
from perilune_automation.guidance.ship import Cause, Ship
from perilune_automation.guidance.storage import Incompatible, StateReader, StateWriter, Stored
from perilune_automation.runtime.records import Ending, started_record
from perilune_shared.wire.messages import Event, OrderRecord

MOST_FAILURES = 3
_RESTART_PAUSE = 0.1
_MOST_HURRIED_LOOKS = 32
"""A phase that is woken this often with no time passing has failed."""


@dataclass
class OrderState:
    """What a checkpoint keeps of an order, beside its execution."""

    table: dict[str, Any]
    failures: int = 0
    is_restarting: bool = False
    last_look: float = -1.0
    hurried_looks: int = 0
    fault: str | None = None
    """Why its execution could not be stored or loaded. That ends this order, and no other."""


class OrderRunner:
    def __init__(self, state: OrderState, progress: Progress, execution: Execution | None = None) -> None:
        self.state, self.progress, self._execution = state, progress, execution
        self.id: str = state.table["id"]

    def save(self, writer: StateWriter) -> Stored:
        stored = {"state": dict(vars(self.state)), "progress": self.progress._asdict(), "execution": None}
        try:
            stored["execution"] = self._execution and writer.write(self._execution)
        except Exception as error:
            stored["state"] = {**vars(self.state), "fault": f"its state could not be stored: {error}"}
        return stored

    @classmethod
    def load(cls, stored: Stored, reader: StateReader) -> "OrderRunner":
        runner = cls(OrderState(**stored["state"]), reader.progress(stored["progress"]))
        try:
            runner._execution = stored["execution"] and reader.read(stored["execution"])
        except Incompatible:
            raise
        except Exception as error:
            runner.state.fault = f"its state could not be loaded: {error}"
        return runner

    @property
    def needs_resuming(self) -> bool:
        """Whether it was stored by an older version, so that the ship is flying a command that nobody now stands by."""
        return bool(self._execution and self._execution.phase is None and self.progress.phases)

    def wake(self, ship: Ship, events: list[Event]) -> Command | Ending:
        """A phase that fails is tried again from its last good state, after a moment with the engine off."""
        state = self.state
        if state.fault:
            return Ending("aborted", "guidance_failed", state.fault)
        if state.is_restarting:
            ship.cause, state.is_restarting = Cause.NEWS, False
        try:
            return self._look(ship, events)
        except (Exception, SystemExit) as error:
            state.failures += 1
            cause = f"{type(error).__name__}: {error}"
        if state.failures >= MOST_FAILURES:
            return Ending("aborted", "guidance_failed", f"failed {state.failures} times, last with {cause}")
        events.append({"time": ship.time, "ship": ship.name, "kind": "actor_restart", "order": self.id, "cause": cause})
        state.is_restarting, state.hurried_looks = True, 0
        return Command(wake_time=ship.time + _RESTART_PAUSE)

    def record(self, ending: Ending, ship: Ship) -> OrderRecord:
        return started_record(self.state.table, self.progress, ending, ship)

    def status_text(self, ship: Ship) -> str:
        title: str = self.state.table["type"].replace("_", " ").capitalize()
        try:
            return self._execution.status(ship) if self._execution else title
        except Exception as error:  # a user's wording must not stop a report
            return f"{title} — no status: {error!r}"

    def _look(self, ship: Ship, events: list[Event]) -> Command | Ending:
        state = self.state
        state.hurried_looks = state.hurried_looks + 1 if ship.time - state.last_look < 0.5 * SHORTEST_SLEEP else 0
        state.last_look = ship.time
        if state.hurried_looks > _MOST_HURRIED_LOOKS:
            raise RuntimeError("its commands let no time pass")
        if self._execution is None:
            self._execution = Execution.of(state.table, ship)
        try:
            execution, outcome = self._execution.fly(ship, lambda entered: self._keep(entered, ship, events))
        except Abort as abort:
            return Ending("aborted", str(abort.code), str(abort.reason), plain(abort.details))
        details = dict(plain(outcome.details)) if isinstance(outcome, Done) else {}
        self._keep(execution, ship, events)
        if isinstance(outcome, Command):
            return outcome
        if outcome.event:
            events.append({**details, "time": ship.time, "ship": ship.name, "kind": str(outcome.event)})
        return Ending("completed", details=details)

    def _keep(self, execution: Execution, ship: Ship, events: list[Event]) -> None:
        """Take an execution as the last good one, and announce the phases that it has entered."""
        self._execution = execution
        if execution.progress is not self.progress:
            for phase in execution.progress.phases[len(self.progress.phases) :]:
                events.append({"time": ship.time, "ship": ship.name, "kind": "phase", "order": self.id, "phase": phase})
            self.progress = execution.progress
