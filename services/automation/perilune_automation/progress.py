"""One order in flight: walks its maneuver's table of phases, and holds it to its deadlines."""

from concurrent.futures import Executor, Future
from dataclasses import dataclass, field, replace
from typing import Any

from pydantic_core import to_jsonable_python

from perilune_automation.command import Command
from perilune_automation.maneuver import Abort, Done, Goto, Maneuver, Order, Outcome, Phase
from perilune_automation.registry import find_maneuver, read_order
from perilune_automation.ship import Dossier, Row, Ship
from perilune_shared.dynamics.records import Cause
from perilune_shared.wire.messages import Event
from perilune_shared.world.targets import Publication, Target

LONGEST_BLIND_BURN = 10.0
SHORTEST_SLEEP = 1e-3
_MOST_HURRIED_LOOKS = 32
_MOST_TRANSITIONS = 20_000


def plain(value: Any) -> Any:
    """As JSON can hold it."""
    return to_jsonable_python(value, inf_nan_mode="null", fallback=lambda array: array.tolist())


@dataclass
class Log:
    """Everything about an order in flight that a checkpoint keeps, apart from its maneuver's state."""

    id: str
    table: dict[str, Any]
    started: float
    delta_v_before: float
    step: str | None = None
    """The row of the table that it is at; None until it has begun."""
    deadline: float = 0.0
    phases: list[str] = field(default_factory=list)
    resolved: dict[str, Any] = field(default_factory=dict)
    transitions: int = 0
    failures: int = 0
    last_look: float = -1.0
    hurried_looks: int = 0
    missed_news: bool = False
    thinking_about: Row | None = None
    """The snapshot that a long solve is working on, and the target as it was known then."""
    thinking_of: Publication | None = None


class Progress:
    def __init__(self, log: Log, thinker: Executor | None) -> None:
        self.log, self._thinker = log, thinker
        self._order: Order | None = None
        self._maneuver: Maneuver[Any, Any]
        self._state: Any = None
        self._stored_state: bytes | None = None
        self._thought: Future[tuple[Any, Outcome]] | None = None

    def save(self) -> dict[str, Any]:
        try:
            state = self._stored_state or (self._maneuver.dump_state(self._state) if self.log.step else None)
        except Exception:  # the fault is this order's alone, and shows if the checkpoint is ever loaded
            state = b""
        return {"log": vars(replace(self.log, phases=list(self.log.phases))), "state": state}

    @classmethod
    def restored(cls, saved: dict[str, Any], thinker: Executor | None) -> "Progress":
        progress = cls(Log(**{**saved["log"], "phases": list(saved["log"]["phases"])}), thinker)
        progress._stored_state = saved["state"]
        return progress

    def look(self, ship: Ship, events: list[Event]) -> Command | Done:
        """Fly one wake-up. If this raises, the state is still the last good one."""
        log, order = self.log, self._open(ship)
        first_look = log.step is None
        log.hurried_looks = log.hurried_looks + 1 if ship.time - log.last_look < 0.5 * SHORTEST_SLEEP else 0
        log.last_look = ship.time
        if log.hurried_looks > _MOST_HURRIED_LOOKS:
            raise RuntimeError("its commands let no time pass")
        if first_look:
            start = self._maneuver.begin(order, ship)
            log.resolved = plain(start.resolved)
            self._enter(start.phase, start.state, ship, events)
        while True:
            assert log.step is not None
            phase = self._maneuver.phases[log.step]
            if log.thinking_about and ship.time < (due := log.thinking_about[4] + phase.thinking_time):
                log.missed_news |= ship.cause == Cause.NEWS
                return Command(wake_time=due)
            state, outcome = self._conclude(ship) if log.thinking_about else phase.fly(order, self._state, ship)
            if isinstance(outcome, Goto):
                if outcome.phase not in phase.then:
                    raise ValueError(f"phase {log.step!r} may not go on to {outcome.phase!r}")
                self._enter(outcome.phase, state, ship, events)
                continue
            if isinstance(outcome, Command):
                outcome = self._bounded(outcome, ship, exact=first_look)
            elif not isinstance(outcome, Done):
                raise TypeError(f"phase {log.step!r} returned {outcome!r}, which is not a Command, a Goto or Done")
            self._state, log.thinking_about, log.thinking_of, log.missed_news = state, None, None, False
            return outcome

    def show(self, phase: str, ship: Ship, events: list[Event]) -> None:
        if self.log.phases[-1:] != [phase]:
            self.log.phases.append(phase)
            events.append({"time": ship.time, "ship": ship.name, "kind": "phase", "order": self.log.id, "phase": phase})

    def status_text(self, ship: Ship) -> str:
        title = self.log.table["type"].replace("_", " ").capitalize()
        if self.log.step is None:
            return str(title)
        try:
            order = self._open(ship)
            status = self._maneuver.phases[self.log.step].status
            text = status if isinstance(status, str) else str(status(order, self._state, ship))
        except Exception as error:  # a user's wording must not stop a report
            return f"{title} — no status: {error!r}"
        return text or f"{title} — {self.log.phases[-1].replace('_', ' ')}"

    def _open(self, ship: Ship) -> Order:
        if self._order is None:
            order = read_order(self.log.table, ship.world)
            self._maneuver = find_maneuver(order.type)
            if self._stored_state is not None:
                self._state = self._maneuver.load_state(self._stored_state)
            self._order, self._stored_state = order, None
        return self._order

    def _enter(self, step: str, state: Any, ship: Ship, events: list[Event]) -> None:
        log, phase = self.log, self._maneuver.phases[step]
        if log.transitions >= _MOST_TRANSITIONS:
            raise Abort("deadline", f"it went from phase to phase {_MOST_TRANSITIONS:,} times without ending")
        allowed = phase.deadline(self._order, state, ship) if callable(phase.deadline) else phase.deadline
        if not 0.0 <= allowed < 1e30:
            raise ValueError(f"the deadline of phase {step!r} is {allowed}")
        log.step, log.deadline, self._state = step, float(ship.time + allowed), state
        log.transitions += 1
        ship.cause = Cause.NEWS if log.missed_news and not phase.thinking_time else Cause.NONE
        log.thinking_about, log.thinking_of, log.missed_news, self._thought = None, None, False, None
        self.show(phase.shown_as or step, ship, events)
        if phase.thinking_time:
            target = ship.target(log.table.get("target", ""))
            log.thinking_about, log.thinking_of = ship.row, target.publication if target else None
            if self._thinker:
                self._thought = self._thinker.submit(phase.fly, self._order, state, self._frozen(ship.dossier))

    def _conclude(self, ship: Ship) -> tuple[Any, Outcome]:
        """The outcome of a long solve. After a restart or a reload, it is worked out again from the same snapshot."""
        assert self.log.step is not None
        thought, self._thought = self._thought, None
        phase: Phase[Any, Any] = self._maneuver.phases[self.log.step]
        return thought.result() if thought else phase.fly(self._order, self._state, self._frozen(ship.dossier))

    def _frozen(self, dossier: Dossier) -> Ship:
        assert self.log.thinking_about is not None
        known, targets = self.log.thinking_of, {}
        if known:
            current = dossier.targets.get(known.name)
            targets[known.name] = (
                current if current and current.publication is known else Target(dossier.world.system, known)
            )
        ship = Ship(dossier._replace(targets=targets), self.log.thinking_about)
        ship.cause = Cause.NONE
        return ship

    def _bounded(self, command: Command, ship: Ship, exact: bool) -> Command:
        """An order's first command may wake it at any time, since its last wake-up was another order's."""
        log, latest = self.log, self.log.deadline
        command.check()
        if ship.time >= latest and not command.is_instant:
            raise Abort("deadline", f"phase {log.phases[-1]} passed its deadline")
        if command.is_powered:
            if ship.fuel <= 0.0:
                raise Abort("fuel_empty", f"ran out of fuel in phase {log.phases[-1]}")
            latest = min(latest, ship.time + LONGEST_BLIND_BURN)
        wanted = latest if command.wake_time is None else min(command.wake_time, latest)
        wanted = max(wanted, ship.time if exact else ship.time + SHORTEST_SLEEP)
        return command if wanted == command.wake_time else command._replace(wake_time=wanted)
