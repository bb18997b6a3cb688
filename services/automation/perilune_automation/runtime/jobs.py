"""A planning job: one wake-up of one order, worked out ahead of its time, in any process and with the same bits."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from perilune_automation.guidance.command import Command
from perilune_automation.guidance.execution import Execution, plain
from perilune_automation.guidance.maneuver import Abort, Done, Order
from perilune_automation.guidance.prediction import Trial
from perilune_automation.guidance.rehearsal import rehearse
from perilune_automation.guidance.ship import Cause, Row, Ship, ShipContext, Status
from perilune_automation.runtime.registry import open_order
from perilune_shared.world.classes import Vehicle
from perilune_shared.world.setting import build_world
from perilune_shared.world.targets import Publication, Target


class Deferred(BaseException):
    """Leaves a phase whose wake-up is to become a job. Like a cancellation, it passes through `except Exception`."""


class Fault(NamedTuple):
    """A phase raised something other than an `Abort`."""

    cause: str


class Look(NamedTuple):
    """What came of a wake-up, and the order's last good state."""

    execution: Execution
    outcome: Command | Done | Abort | Fault | Deferred


def look(execution: Execution, ship: Ship) -> Look:
    entered = [execution]
    try:
        if not execution.progress.phases:
            _require_reserve(execution.order, ship)
        execution, outcome = execution.fly(ship, entered.append)
        if isinstance(outcome, Done):
            outcome = outcome._replace(details=dict(plain(outcome.details)))
        return Look(execution, outcome)
    except (Abort, Deferred) as ending:
        return Look(entered[-1], ending)
    except (Exception, SystemExit) as error:
        return Look(entered[-1], Fault(f"{type(error).__name__}: {error}"))


def _require_reserve(order: Order, ship: Ship) -> None:
    """A rehearsal predicts any order's Δv. A maneuver that has a key of its own called `reserve` keeps its meaning."""
    if order.force or not order.reserve:
        return
    owner = next(kind for kind in type(order).__mro__ if "reserve" in getattr(kind, "__annotations__", ()))
    if owner is Order and (rehearsal := rehearse(order, ship)).completed:
        needed, available = (1.0 + order.reserve) * rehearsal.delta_v, ship.delta_v_left
        if needed > available:
            reason = f"needs {rehearsal.delta_v:,.0f} m/s at {ship.body.name} and {order.reserve:.0%} in reserve"
            raise Abort("insufficient_fuel", f"{reason}, has {available:,.0f}", needed=needed, available=available)


Kind = tuple[str, str | None]


def kind_of(execution: Execution) -> Kind:
    """Jobs of one maneuver and phase tend to take as long as each other."""
    return execution.maneuver.name, execution.phase


class Job(NamedTuple):
    setting: dict[str, Any]
    name: str
    vehicle: Vehicle
    history: Sequence[dict[str, Any]]
    execution: Execution
    snapshot: Row
    target: Publication | None
    """The ship and its target, as they were known when the job was made."""
    coast: Command
    """What the ship flies meanwhile. Its `wake_time` is the time that the job plans for."""
    cause: Cause
    planning_time: float
    time_slipped: float

    def run(self) -> Look:
        world = build_world(self.setting)
        targets = {self.target.name: Target(world.system, self.target)} if self.target else {}
        context = ShipContext(
            self.name, self.vehicle, world, targets, open_order, self.history, self.planning_time, self.time_slipped
        )
        trial = Trial(Ship(context, self.snapshot))
        while trial.ship.time < (self.coast.wake_time or 0.0) and trial.ship.status != Status.CRASHED:
            trial.fly(self.coast)
        trial.ship.cause = self.cause
        return look(self.execution, trial.ship)
