"""Whole orders flown ahead on a copy of the ship: whether they would succeed, and by what burns and path."""

import math
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any, NamedTuple

from perilune_automation.guidance.command import Attitude, Command
from perilune_automation.guidance.execution import Execution
from perilune_automation.guidance.maneuver import Abort, Done, Order, require_delta_v
from perilune_automation.guidance.prediction import Trial
from perilune_automation.guidance.ship import Ship
from perilune_shared.orbits.vectors import Vector, norm

_MOST_COMMANDS = 30_000
UNFINISHED = "unfinished"
"""A rehearsal ends with this code after that many commands. The order has not failed, and is not refused for it."""
_PULSE_GAP = 10.0
"""Pulses that are at most this many seconds apart count as one burn."""
_WAYPOINT_ANGLE, _MOST_WAYPOINTS = 0.1, 500
"""A coast gets a waypoint for each turn through this angle, or fewer if it would have more than this many."""


class PlannedBurn(NamedTuple):
    time: float
    duration: float
    delta_v: float


class Waypoint(NamedTuple):
    time: float
    body: str
    position: Vector


class TrajectoryPlan(NamedTuple):
    """What an order is going to do. It has this one shape for every maneuver."""

    burns: list[PlannedBurn]
    arrival: float
    path: list[Waypoint]


class Rehearsal(NamedTuple):
    ending: Done | Abort
    wake_ups: list[Ship]
    """The ship at each wake-up, from the first to the last."""

    @property
    def completed(self) -> bool:
        return isinstance(self.ending, Done)

    @property
    def ship(self) -> Ship:
        """The ship as the order left it."""
        return self.wake_ups[-1]

    @property
    def delta_v(self) -> float:
        return self.ship.delta_v - self.wake_ups[0].delta_v

    @property
    def plan(self) -> TrajectoryPlan:
        burns: list[PlannedBurn] = []
        path = self.wake_ups[:1]
        for start, end in pairwise(self.wake_ups):
            if spent := end.delta_v - start.delta_v:
                goes_on = burns and start.time - burns[-1].time - burns[-1].duration <= _PULSE_GAP
                time, _, before = burns.pop() if goes_on else (start.time, 0.0, 0.0)
                burns.append(PlannedBurn(time, end.time - time, before + spent))
            path += [*(() if spent else _along_coast(start, end.time)), end]
        return TrajectoryPlan(burns, self.ship.time, [Waypoint(at.time, at.body.name, at.position) for at in path])


def _along_coast(ship: Ship, until: float) -> Iterator[Ship]:
    trial, shortest = Trial(ship), (until - ship.time) / _MOST_WAYPOINTS
    while True:
        radian = min(norm(ship.position) / max(norm(ship.velocity), 1e-9), ship.circular_period / math.tau)
        if not ship.time < (time := ship.time + max(_WAYPOINT_ANGLE * radian, shortest)) < until:
            return
        yield (ship := trial.coast(time))


def rehearse(order: Order | Mapping[str, Any] | Execution, ship: Ship, **changes: Any) -> Rehearsal:
    """Fly an order to its end on a copy: a new one, forced and with these changes to its keys, or one in flight."""
    ship.plan_in_background()
    if not isinstance(order, Execution):
        table = order.as_table() if isinstance(order, Order) else order
        order = Execution.of({**table, "force": True, "not_before": None, **changes}, ship)
    trial = Trial(Ship(ship.context._replace(history=(), may_plan=lambda ship, by: True), ship.row))
    wake_ups, steering = [trial.ship], Command(Attitude.PROGRADE)
    for _ in range(_MOST_COMMANDS):
        try:
            order, outcome = order.fly(trial.ship)
        except Abort as abort:
            return Rehearsal(abort, wake_ups)
        except Exception as error:
            return Rehearsal(Abort("guidance_failed", f"failed with {type(error).__name__}: {error}"), wake_ups)
        if isinstance(outcome, Done):
            return Rehearsal(outcome, wake_ups)
        wake_ups.append(trial.fly(steering := outcome.following(steering, trial.ship)))
    days, spent = (trial.ship.time - ship.time) / 86_400.0, trial.ship.delta_v - ship.delta_v
    return Rehearsal(Abort(UNFINISHED, f"its rehearsal was left after {days:,.1f} days and {spent:,.0f} m/s"), wake_ups)


def require_success(order: Order | Execution, ship: Ship, **changes: Any) -> None:
    """Refuse an order that fails in rehearsal, saying how much fuel it would take if that is what it lacks."""
    if isinstance(failure := rehearse(order, ship, **changes).ending, Done) or failure.code == UNFINISHED:
        return
    if failure.code == "fuel_empty":
        tanker = ship.vehicle._replace(dry_mass=1e-3 * ship.vehicle.dry_mass)  # as heavy, but nearly all fuel
        if (ample := rehearse(order, ship.changed(tanker, fuel=ship.mass - tanker.dry_mass), **changes)).completed:
            require_delta_v(order.order if isinstance(order, Execution) else order, ship, ample.delta_v)
        raise Abort("insufficient_fuel", f"needs more than the {ship.delta_v_left:,.0f} m/s that it has")
    code = "insufficient_thrust" if failure.code in ("crashed", "fell_back") else failure.code
    raise Abort(code, f"with {ship.max_acceleration:.3g} m/s² of thrust it is predicted to fail: {failure.reason}")
