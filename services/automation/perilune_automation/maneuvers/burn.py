"""`burn`: a given Δv at an exact time or true anomaly, as an impulse or on the engine."""

import math
from typing import Annotated, Any, Literal, NamedTuple, Self, get_args

from pydantic import Discriminator, Field, StrictBool, Tag, model_validator

from perilune_automation.command import Command
from perilune_automation.maneuver import (
    Abort,
    Done,
    Goto,
    Maneuver,
    Order,
    Outcome,
    Phase,
    Span,
    Start,
    require_delta_v,
    require_engine,
)
from perilune_automation.maneuvers.anomaly_trigger import Trigger, anomaly_of, await_trigger, set_trigger
from perilune_automation.maneuvers.steer import Direction
from perilune_automation.prediction import Trial
from perilune_automation.ship import Ship
from perilune_shared.dynamics.records import Attitude, Cause, Status
from perilune_shared.orbits.elements import orbit_normal
from perilune_shared.orbits.vectors import Vector, angle_between, norm, scale, unit
from perilune_shared.world.limits import FASTEST
from perilune_shared.world.quantities import Speed
from perilune_shared.world.starts import Turn
from perilune_shared.world.tables import UserTable, any_case

Heading = Literal["prograde", "retrograde", "normal", "antinormal", "radial", "antiradial"]
_SLACK = 60.0


class At(UserTable):
    time: Span | None = None
    true_anomaly: Turn | None = None

    @model_validator(mode="after")
    def _is_one_trigger(self) -> Self:
        if (self.time is None) == (self.true_anomaly is None):
            raise ValueError("give either time or true_anomaly")
        return self


class Burn(Order):
    delta_v: Annotated[Speed, Field(ge=0, le=FASTEST)]
    direction: Annotated[
        Annotated[Heading, any_case(Heading), Tag("")] | Annotated[Direction, Tag("vector")],
        Discriminator(lambda direction: "" if isinstance(direction, str) else "vector"),
    ] = "prograde"
    at: At | None = None
    finite: StrictBool = False


class State(NamedTuple):
    trigger: Trigger | None
    time: float
    """When to fire, if there is no trigger; for a finite burn, its centre."""
    ignition: float
    goal: float
    """The reading of the ship's Δv at which it is done."""
    details: dict[str, float]


def _begin(order: Burn, ship: Ship) -> Start[State]:
    require_delta_v(order, ship, order.delta_v)
    at, trigger = order.at or At(time=ship.time), None
    time = ship.time if at.time is None else at.time
    if time < ship.time:
        raise Abort("time_passed", f"its time, {time:,.3f} s, had passed when the order began at {ship.time:,.3f} s")
    if at.true_anomaly is not None:
        trigger = set_trigger(math.radians(at.true_anomaly), ship, _last_used(at.true_anomaly, ship))
    state = State(trigger, time, time, ship.delta_v + order.delta_v, {})
    if not order.finite:
        return Start(state, "coast" if trigger or time > ship.time else "burn")
    require_engine(ship)
    there = _foresee(state, ship)
    turned = ship.time + ship.slew_time(angle_between(ship.pointing, _direction(order, ship)))
    ignition = max(there.time - 0.5 * ship.burn_time(order.delta_v), turned)
    state = State(None, there.time, ignition, state.goal, _details(state, there))
    return Start(state, "coast" if ignition > ship.time else "burn")


def _last_used(anomaly: float, ship: Ship) -> float:
    for record in reversed(ship.history):
        used = (record["parameters"].get("at") or {}).get("true_anomaly") if record["type"] == "burn" else None
        if used is not None and record["outcome"] == "completed" and math.remainder(used - anomaly, 360.0) == 0.0:
            return float(record["ended"])
    return -math.inf


def _foresee(state: State, ship: Ship) -> Ship:
    """The ship at its trigger, had it coasted there."""
    trial, trigger = Trial(ship), state.trigger
    if trigger is None:
        return trial.coast(state.time)
    limit = ship.time + _longest_coast(state, ship)
    while trial.ship.time < limit and trial.ship.status != Status.CRASHED:
        trigger, command = await_trigger(trigger, trial.ship)
        if command is None:
            return trial.ship
        trial.fly(command._replace(wake_time=command.wake_time or limit))
    raise Abort("unreachable_anomaly", "the ship will not come to that true anomaly")


def _coast(order: Burn, state: State, ship: Ship) -> tuple[State, Outcome]:
    if state.trigger is None:
        aim = _aim(order) if order.finite else Command()
        return state, Goto("burn") if ship.time >= state.ignition else aim._replace(wake_time=state.ignition)
    if ship.cause in (Cause.SOI, Cause.CONTACT):
        raise Abort("unreachable_anomaly", f"the ship left its orbit for {ship.body.name} before that true anomaly")
    trigger, command = await_trigger(state.trigger, ship)
    return state._replace(trigger=trigger), command or Goto("burn")


def _burn(order: Burn, state: State, ship: Ship) -> tuple[State, Outcome]:
    if not state.details:
        state = state._replace(details=_details(state, ship))
    if ship.delta_v >= state.goal - 1e-9 * max(1.0, state.goal):
        return state, Done({**state.details, "delta_v": order.delta_v}, event="burn")
    if order.finite:
        return state, _aim(order)._replace(throttle=1.0, wake_delta_v=state.goal)
    if ship.fuel <= 0.0:
        raise Abort("fuel_empty", f"ran out of fuel {state.goal - ship.delta_v:,.0f} m/s short")
    return state, Command(impulse=scale(order.delta_v, _direction(order, ship)))


def _aim(order: Burn) -> Command:
    if isinstance(order.direction, str):
        return Command(Attitude[order.direction.upper()])
    return Command(Attitude.DIRECTION, unit(order.direction))


def _direction(order: Burn, ship: Ship) -> Vector:
    if not isinstance(order.direction, str):
        return unit(order.direction)
    axis, reversed_ = divmod(get_args(Heading).index(order.direction), 2)
    along = (unit(ship.velocity), orbit_normal(ship.position, ship.velocity), ship.up)[axis]
    return scale(-1.0 if reversed_ else 1.0, along) if norm(along) else ship.up


def _details(state: State, ship: Ship) -> dict[str, Any]:
    anomaly = anomaly_of(state.trigger.origin, ship) if state.trigger else ship.elements.true_anomaly
    return {
        "true_anomaly": round(math.degrees(anomaly), 9) % 360.0,
        "scheduled_dt": ship.time % ship.world.options.tick,
    }


def _longest_coast(state: State, ship: Ship) -> float:
    """A perturbed anomaly may take another revolution or two to come round."""
    if state.trigger is None:
        return state.ignition - ship.time + _SLACK
    circuit = math.tau * math.sqrt(norm(ship.position) ** 3 / ship.body.mu)
    return 3.0 * (state.trigger.expected_at - ship.time + circuit) + _SLACK


def _longest_burn(order: Burn, state: State, ship: Ship) -> float:
    return _SLACK + (3.0 * ship.burn_time(order.delta_v) + 3.0 * ship.vehicle.settling_time if order.finite else 0.0)


def _coast_status(order: Burn, state: State, ship: Ship) -> str:
    wait = (state.trigger.expected_at if state.trigger else state.ignition) - ship.time
    return f"Burn — {order.delta_v:,.1f} m/s in {max(wait, 0.0):,.0f} s"


BURN = Maneuver(
    "burn",
    Burn,
    State,
    _begin,
    {
        "coast": Phase(_coast, lambda _, state, ship: _longest_coast(state, ship), ("burn",), _coast_status),
        "burn": Phase(
            _burn, _longest_burn, status=lambda _, state, ship: f"Burn — {state.goal - ship.delta_v:,.1f} m/s to go"
        ),
    },
)
