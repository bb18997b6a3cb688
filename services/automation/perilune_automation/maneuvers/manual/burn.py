"""`burn`: a given Δv at an exact time or true anomaly, as an impulse or on the engine."""

import math
from typing import Annotated, Any, Literal, NamedTuple, Self, get_args

from pydantic import Discriminator, Field, StrictBool, Tag, model_validator

from perilune_automation.guidance.burns import Along, Burn, Inertial, fly_burn
from perilune_automation.guidance.command import Attitude, Command
from perilune_automation.guidance.keys import FASTEST, Span, Speed, Turn, UserTable, any_case
from perilune_automation.guidance.maneuver import (
    Abort,
    Done,
    Goto,
    Maneuver,
    Order,
    Outcome,
    Phase,
    Progress,
    Start,
    require_delta_v,
    require_engine,
)
from perilune_automation.guidance.prediction import Trial
from perilune_automation.guidance.ship import Cause, Ship, Status
from perilune_automation.maneuvers.manual.anomaly_trigger import Trigger, anomaly_of, await_trigger, set_trigger
from perilune_automation.maneuvers.manual.steer import Direction
from perilune_shared.orbits.elements import orbit_normal
from perilune_shared.orbits.vectors import Vector, angle_between, norm, scale, unit

Heading = Literal["prograde", "retrograde", "normal", "antinormal", "radial", "antiradial"]
_SLACK = 60.0
_LONG_COAST = 1e6
"""Foreseeing a coast of this many seconds takes some milliseconds."""


class At(UserTable):
    time: Span | None = None
    true_anomaly: Turn | None = None

    @model_validator(mode="after")
    def _is_one_trigger(self) -> Self:
        if (self.time is None) == (self.true_anomaly is None):
            raise ValueError("give either time or true_anomaly")
        return self


class BurnOrder(Order):
    delta_v: Annotated[Speed, Field(ge=0, le=FASTEST)]
    direction: Annotated[
        Annotated[Heading, any_case(Heading), Tag("")] | Annotated[Direction, Tag("vector")],
        Discriminator(lambda direction: "" if isinstance(direction, str) else "vector"),
    ] = "prograde"
    at: At | None = None
    finite: StrictBool = False


class BurnState(NamedTuple):
    trigger: Trigger | None
    burn: Burn
    """An impulse has only its time and its size from this."""
    details: dict[str, float]


def _begin(order: BurnOrder, ship: Ship) -> Start[BurnState]:
    require_delta_v(order, ship, order.delta_v)
    if order.at and (time := order.at.time) is not None and time < ship.time:
        raise Abort("time_passed", f"its time, {time:,.3f} s, had passed when the order began at {ship.time:,.3f} s")
    return _scheduled(order, ship)


def _resume(order: BurnOrder, progress: Progress, ship: Ship) -> Start[BurnState]:
    """A burn under way goes on with the rest of its Δv."""
    if progress.phases[-1] == "coast":
        return _scheduled(order, ship)
    burn = Burn(ship.time, order.delta_v, _steering(order), lit_at=progress.delta_v_before)
    return Start(BurnState(None, burn, {}), "burn")


def _scheduled(order: BurnOrder, ship: Ship) -> Start[BurnState]:
    at, trigger = order.at or At(time=ship.time), None
    if at.true_anomaly is not None:
        trigger = set_trigger(math.radians(at.true_anomaly), ship, _last_used(at.true_anomaly, ship))
    state = BurnState(trigger, Burn(max(at.time or 0.0, ship.time), order.delta_v, _steering(order)), {})
    if order.finite:
        require_engine(ship)
        there = _foresee(state, ship)
        turned = ship.time + ship.slew_time(angle_between(ship.pointing, _direction(order, ship)))
        ignition = max(there.time - 0.5 * ship.burn_time(order.delta_v), turned)
        state = BurnState(None, state.burn._replace(ignition=ignition), _details(state, there))
    return Start(state, "coast" if state.trigger or state.burn.ignition > ship.time else "burn")


def _last_used(anomaly: float, ship: Ship) -> float:
    for record in reversed(ship.history):
        used = (record["parameters"].get("at") or {}).get("true_anomaly") if record["type"] == "burn" else None
        if used is not None and record["outcome"] == "completed" and math.remainder(used - anomaly, 360.0) == 0.0:
            return float(record["ended"])
    return -math.inf


def _foresee(state: BurnState, ship: Ship) -> Ship:
    """The ship at its trigger, had it coasted there."""
    trial, trigger = Trial(ship), state.trigger
    limit = ship.time + _longest_coast(state, ship)
    if limit - ship.time > _LONG_COAST:
        ship.plan_in_background()
    if trigger is None:
        return trial.coast(state.burn.ignition)
    while trial.ship.time < limit and trial.ship.status != Status.CRASHED:
        trigger, command = await_trigger(trigger, trial.ship)
        if command is None:
            return trial.ship
        trial.fly(command._replace(wake_time=command.wake_time or limit))
    raise Abort("unreachable_anomaly", "the ship will not come to that true anomaly")


def _coast(order: BurnOrder, state: BurnState, ship: Ship) -> tuple[BurnState, Outcome]:
    if state.trigger is None:
        if ship.time >= state.burn.ignition:
            return state, Goto("burn")
        return state, (order.finite and fly_burn(state.burn, ship)[1]) or Command(wake_time=state.burn.ignition)
    if ship.cause in (Cause.SOI, Cause.CONTACT):
        raise Abort("unreachable_anomaly", f"the ship left its orbit for {ship.body.name} before that true anomaly")
    trigger, command = await_trigger(state.trigger, ship)
    return state._replace(trigger=trigger), command or Goto("burn")


def _burn(order: BurnOrder, state: BurnState, ship: Ship) -> tuple[BurnState, Outcome]:
    burn, command = fly_burn(state.burn, ship)
    state = BurnState(state.trigger, burn, state.details or _details(state, ship))
    if command is None:
        return state, Done({**state.details, "delta_v": order.delta_v}, event="burn")
    if not order.finite and ship.fuel <= 0.0:
        raise Abort("fuel_empty", f"ran out of fuel {burn.left(ship):,.0f} m/s short")
    return state, command if order.finite else Command(impulse=scale(order.delta_v, _direction(order, ship)))


def _steering(order: BurnOrder) -> Along | Inertial:
    return (
        Along(Attitude[order.direction.upper()])
        if isinstance(order.direction, str)
        else Inertial(unit(order.direction))
    )


def _direction(order: BurnOrder, ship: Ship) -> Vector:
    if not isinstance(order.direction, str):
        return unit(order.direction)
    axis, reversed_ = divmod(get_args(Heading).index(order.direction), 2)
    along = (unit(ship.velocity), orbit_normal(ship.position, ship.velocity), ship.up)[axis]
    return scale(-1.0 if reversed_ else 1.0, along) if norm(along) else ship.up


def _details(state: BurnState, ship: Ship) -> dict[str, Any]:
    anomaly = anomaly_of(state.trigger.origin, ship) if state.trigger else ship.elements.true_anomaly
    return {
        "true_anomaly": round(math.degrees(anomaly), 9) % 360.0,
        "scheduled_dt": ship.time % ship.world.options.tick,
    }


def _longest_coast(state: BurnState, ship: Ship) -> float:
    """A perturbed anomaly may take another revolution or two to come round."""
    if state.trigger is None:
        return state.burn.ignition - ship.time + _SLACK
    return 3.0 * (state.trigger.expected_at - ship.time + ship.circular_period) + _SLACK


def _longest_burn(order: BurnOrder, state: BurnState, ship: Ship) -> float:
    return _SLACK + (3.0 * ship.burn_time(order.delta_v) + 3.0 * ship.vehicle.settling_time if order.finite else 0.0)


def _coast_status(order: BurnOrder, state: BurnState, ship: Ship) -> str:
    wait = (state.trigger.expected_at if state.trigger else state.burn.ignition) - ship.time
    return f"Burn — {order.delta_v:,.1f} m/s in {max(wait, 0.0):,.0f} s"


def _burn_status(order: BurnOrder, state: BurnState, ship: Ship) -> str:
    return f"Burn — {state.burn.left(ship):,.1f} m/s to go"


_PHASES: dict[str, Phase[BurnOrder, BurnState]] = {
    "coast": Phase(_coast, lambda _, state, ship: _longest_coast(state, ship), ("burn",), _coast_status),
    "burn": Phase(_burn, _longest_burn, status=_burn_status),
}
BURN = Maneuver("burn", BurnOrder, BurnState, _begin, _PHASES, version=2, resume=_resume)
