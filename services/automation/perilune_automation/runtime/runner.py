"""One order as its actor runs it: its execution, its events, and its supervision."""

from dataclasses import dataclass
from typing import Any

from perilune_automation.guidance.command import SHORTEST_SLEEP, Command
from perilune_automation.guidance.execution import Execution, plain
from perilune_automation.guidance.maneuver import Abort, Done, Progress
from perilune_automation.guidance.ship import Cause, Ship
from perilune_automation.runtime.jobs import Deferred, Fault
from perilune_automation.runtime.planning import OrderPlanning
from perilune_automation.runtime.records import Ending, started_record
from perilune_automation.runtime.storage import Incompatible, StateReader, StateWriter, Stored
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
    def __init__(self, state: OrderState, progress: Progress, planning: OrderPlanning) -> None:
        self.state, self.progress, self.planning = state, progress, planning
        self.id: str = state.table["id"]
        self._execution: Execution | None = None

    def save(self, writer: StateWriter) -> Stored:
        state, execution = dict(vars(self.state)), None
        try:
            execution = self._execution and writer.write(self._execution)
        except Exception as error:
            state["fault"] = f"its state could not be stored: {error}"
        return {
            "state": state,
            "progress": self.progress._asdict(),
            "execution": execution,
            "planning": self.planning.save(),
        }

    @classmethod
    def load(cls, stored: Stored, reader: StateReader, planning: OrderPlanning) -> "OrderRunner":
        runner = cls(OrderState(**stored["state"]), reader.progress(stored["progress"]), planning)
        planning.restore(stored["planning"])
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
        is_dropped = self._execution and self._execution.phase is None and self.progress.phases
        return bool(is_dropped) and not self.planning.is_waiting and not self.state.is_restarting

    def wake(self, ship: Ship, last: Command, events: list[Event]) -> Command | Ending:
        """A phase that fails is tried again from its last good state, after a moment with the engine off."""
        state = self.state
        if state.fault:
            return Ending("aborted", "guidance_failed", state.fault)
        if state.is_restarting:
            ship.cause, state.is_restarting = Cause.NEWS, False
        try:
            outcome = self._look(ship, last, events)
            if not isinstance(outcome, Fault):
                return outcome if isinstance(outcome, Command) else _ending(outcome, ship, events)
            cause = outcome.cause
        except Exception as error:
            cause = f"{type(error).__name__}: {error}"
        state.failures += 1
        if state.failures >= MOST_FAILURES:
            return Ending("aborted", "guidance_failed", f"failed {state.failures} times, last with {cause}")
        events.append({"time": ship.time, "ship": ship.name, "kind": "actor_restart", "order": self.id, "cause": cause})
        state.is_restarting, state.hurried_looks = True, 0
        return Command(wake_time=ship.time + _RESTART_PAUSE)

    def record(self, ending: Ending, ship: Ship) -> OrderRecord:
        return started_record(self.state.table, self.progress, ending, ship)

    def status_text(self, ship: Ship) -> str:
        title: str = self.state.table["type"].replace("_", " ").capitalize()
        if self.planning.is_waiting:
            return f"{title} — planning"
        try:
            return self._execution.status(ship) if self._execution else title
        except Exception as error:  # a user's wording must not stop a report
            return f"{title} — no status: {error!r}"

    def _look(self, ship: Ship, last: Command, events: list[Event]) -> Command | Done | Abort | Fault:
        """Fly a wake-up, keep the last good state, and announce the phases that it has entered."""
        state = self.state
        state.hurried_looks = state.hurried_looks + 1 if ship.time - state.last_look < 0.5 * SHORTEST_SLEEP else 0
        state.last_look = ship.time
        if state.hurried_looks > _MOST_HURRIED_LOOKS:
            raise RuntimeError("its commands let no time pass")
        self._execution, outcome = self.planning.look(self._execution or Execution.of(state.table, ship), ship, last)
        if (progress := self._execution.progress) is not self.progress:
            for phase in progress.phases[len(self.progress.phases) :]:
                events.append({"time": ship.time, "ship": ship.name, "kind": "phase", "order": self.id, "phase": phase})
            self.progress = progress
        assert not isinstance(outcome, Deferred)
        return outcome


def _ending(outcome: Done | Abort, ship: Ship, events: list[Event]) -> Ending:
    if isinstance(outcome, Abort):
        return Ending("aborted", str(outcome.code), str(outcome.reason), plain(outcome.details))
    if outcome.event:
        events.append({**outcome.details, "time": ship.time, "ship": ship.name, "kind": str(outcome.event)})
    return Ending("completed", details=dict(outcome.details))
