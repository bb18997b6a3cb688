"""An order in flight: it walks its maneuver's table of phases, and is held to their deadlines."""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from pydantic_core import core_schema, to_jsonable_python

from perilune_automation.guidance.command import SHORTEST_SLEEP, Command
from perilune_automation.guidance.maneuver import Abort, Done, Goto, Maneuver, Order, Outcome, Phase, Progress
from perilune_automation.guidance.ship import Cause, Row, Ship, Status
from perilune_shared.world.targets import Publication, Target

_MOST_TRANSITIONS = 20_000


def plain(value: Any) -> Any:
    """A value as JSON can hold it."""
    return to_jsonable_python(value, inf_nan_mode="null", fallback=lambda array: array.tolist())


class Thinking(NamedTuple):
    """A phase with a `thinking_time`, while that lasts."""

    snapshot: Row | None = None
    target: Publication | None = None
    """The ship and its target as the phase found them, once it has looked."""
    missed_news: bool = False
    result: tuple[Any, Outcome] | Abort | None = None
    """It is not stored, since the two above give it again."""


class Execution(NamedTuple):
    """It is immutable and can be stored, so a phase flies a sub-maneuver by keeping one of these in its state."""

    maneuver: Maneuver[Any, Any]
    order: Order
    progress: Progress
    phase: str | None = None
    """Its row of the table. None until it has begun, or when it is to be taken up again."""
    state: Any = None
    deadline: float = 0.0
    transitions: int = 0
    thinking: Thinking | None = None

    @classmethod
    def of(cls, table: Mapping[str, Any], ship: Ship) -> "Execution":
        """An order as a scenario would give it. It begins when it is first flown."""
        maneuver, order = ship.context.open_order(dict(table), ship.world)
        return cls(maneuver, order, Progress(ship.time, ship.delta_v))

    def fly(self, ship: Ship, keep: Callable[["Execution"], None] | None = None) -> tuple["Execution", Command | Done]:
        """Fly one wake-up. `keep` is given it as it enters each phase, so that a fault need not undo those."""
        if ship.status == Status.CRASHED:
            speed = math.hypot(*ship.contact_speed)
            raise Abort("crashed", f"crashed on {ship.body.name} at {speed:,.0f} m/s", speed=speed)
        is_first_look = self.phase is None
        self, outcome = self._begin(ship) if is_first_look else self._step(ship)
        while isinstance(outcome, Goto):
            if keep:
                keep(self)
            self, outcome = self._step(ship)
        if isinstance(outcome, Command):
            return self, self._bounded(outcome, ship, is_first_look)
        if not isinstance(outcome, Done):
            raise TypeError(f"phase {self.phase!r} returned {outcome!r}, which is not a Command, a Goto or Done")
        return self._replace(progress=self.progress.showing(str(outcome.phase))), outcome

    def status(self, ship: Ship) -> str:
        """What it is doing, in a line."""
        title = self.order.type.replace("_", " ").capitalize()
        if self.phase is None:
            return title
        status = self.maneuver.phases[self.phase].status
        text = status if isinstance(status, str) else str(status(self.order, self.state, ship))
        return text or f"{title} — {self.progress.phases[-1].replace('_', ' ')}"

    def _begin(self, ship: Ship) -> tuple["Execution", Outcome]:
        progress, resume = self.progress, self.maneuver.resume
        start = (
            resume(self.order, progress, ship) if resume and progress.phases else self.maneuver.begin(self.order, ship)
        )
        begun = self._replace(progress=progress._replace(resolved={**plain(start.resolved), **progress.resolved}))
        return begun._entering(start.phase, start.state, ship), Goto(start.phase)

    def _step(self, ship: Ship) -> tuple["Execution", Outcome]:
        assert self.phase is not None
        phase = self.maneuver.phases[self.phase]
        if self.thinking:
            thinking = self._thought(phase, self.thinking, ship)
            assert thinking.snapshot is not None
            if ship.time < (due := Ship(ship.context, thinking.snapshot).time + phase.thinking_time):
                return self._replace(thinking=thinking), Command(wake_time=due)
            if not isinstance(thinking.result, tuple):
                raise thinking.result  # type: ignore[misc]
            state, outcome = thinking.result
        else:
            state, outcome = phase.fly(self.order, self.state, ship)
        if isinstance(outcome, Goto):
            if outcome.phase not in phase.then:
                raise ValueError(f"phase {self.phase!r} may not go on to {outcome.phase!r}")
            return self._entering(outcome.phase, state, ship), outcome
        if state is self.state and not self.thinking:
            return self, outcome
        return self._replace(state=state, thinking=None), outcome

    def _thought(self, phase: Phase[Any, Any], thinking: Thinking, ship: Ship) -> Thinking:
        """A thinking phase's result. After a reload, it is worked out again from the same snapshot."""
        if thinking.snapshot is None:
            ship.plan_in_background()
            target = ship.target(str(getattr(self.order, "target", "")))
            thinking = Thinking(ship.row, target.publication if target else None)
        elif ship.cause == Cause.NEWS:
            thinking = thinking._replace(missed_news=True)
        if thinking.snapshot and thinking.result is None:
            targets = {known.name: Target(ship.world.system, known)} if (known := thinking.target) else {}
            context = ship.context._replace(targets=targets, may_plan=lambda ship, by: True)
            then = Ship(context, thinking.snapshot).changed(cause=int(Cause.NONE))
            try:
                return thinking._replace(result=phase.fly(self.order, self.state, then))
            except Abort as abort:
                return thinking._replace(result=abort)
        return thinking

    def _entering(self, name: str, state: Any, ship: Ship) -> "Execution":
        phase = self.maneuver.phases[name]
        if self.transitions >= _MOST_TRANSITIONS:
            raise Abort("deadline", f"it went from phase to phase {_MOST_TRANSITIONS:,} times without ending")
        allowed = phase.deadline(self.order, state, ship) if callable(phase.deadline) else phase.deadline
        if not 0.0 <= allowed < 1e30:
            raise ValueError(f"the deadline of phase {name!r} is {allowed}")
        ship.cause = Cause.NEWS if self.thinking and self.thinking.missed_news else Cause.NONE
        progress, deadline = (
            self.progress.showing(phase.shown_as or name),
            float(ship.time + allowed - ship.context.time_slipped),
        )
        thinking = Thinking() if phase.thinking_time else None
        return Execution(self.maneuver, self.order, progress, name, state, deadline, self.transitions + 1, thinking)

    def _bounded(self, command: Command, ship: Ship, is_first_look: bool) -> Command:
        """An order's first command may wake it at any time, since its last wake-up was another order's."""
        command.check()
        latest = self.deadline + ship.context.time_slipped
        if ship.time >= latest and not command.is_instant:
            raise Abort("deadline", f"phase {self.progress.phases[-1]} passed its deadline")
        if command.is_powered:
            if ship.fuel <= 0.0:
                raise Abort("fuel_empty", f"ran out of fuel in phase {self.progress.phases[-1]}")
            latest = min(latest, ship.time + command.longest_burn)
        wanted = latest if command.wake_time is None else min(command.wake_time, latest)
        wanted = max(wanted, ship.time if is_first_look else ship.time + SHORTEST_SLEEP)
        return command if wanted == command.wake_time else command._replace(wake_time=wanted)

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: Any) -> core_schema.CoreSchema:
        """Within a state, it is stored and loaded by the `StateWriter` or `StateReader` that is at work."""
        dump = core_schema.plain_serializer_function_ser_schema(
            lambda one, info: info.context.write(one), info_arg=True
        )
        return core_schema.with_info_plain_validator_function(
            lambda one, info: info.context.read(one), serialization=dump
        )
