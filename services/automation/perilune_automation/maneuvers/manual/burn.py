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
from perilune_automation.maneuvers.manual.steer import Direction
from perilune_shared.orbits import elements
from perilune_shared.orbits.anomaly import time_to_anomaly
from perilune_shared.orbits.elements import orbit_normal
from perilune_shared.orbits.vectors import Vector, angle_about, angle_between, cross, dot, norm, rotate, scale, unit

Heading = Literal["prograde", "retrograde", "normal", "antinormal", "radial", "antiradial"]
_SLACK = 60.0
_LONG_COAST = 1e6
"""Foreseeing a coast of this many seconds takes some milliseconds."""
_GRACE = 0.01
"""A ship this few radians past an anomaly is still on it."""
_WOBBLES = 4.0
"""An eccentricity of this many times J2's wobble keeps the osculating anomaly going round."""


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


class Trigger(NamedTuple):
    anomaly: float
    origin: Literal["periapsis", "node", "mean_periapsis"]
    """What the anomaly counts from."""
    armed_at: float
    """Until then the ship is still leaving a crossing that has been used."""
    expected_at: float
    bearing: Vector
    """Where the crossing is, for an anomaly that doesn't count from the osculating periapsis."""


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
        trigger = _set_trigger(math.radians(at.true_anomaly), ship, _last_used(at.true_anomaly, ship))
    state = BurnState(trigger, Burn(max(at.time or 0.0, ship.time), order.delta_v, _steering(order)), {})
    if order.finite:
        require_engine(ship)
        there = _foresee(state, ship)
        turned = ship.time + ship.slew_time(angle_between(ship.pointing, _direction(order, ship)))
        ignition = max(there.time - 0.5 * ship.burn_time(order.delta_v), turned)
        state = BurnState(None, state.burn._replace(ignition=ignition), _details(state, there))
    return Start(state, "coast" if state.trigger or state.burn.ignition > ship.time else "burn")


def _set_trigger(anomaly: float, ship: Ship, used_at: float) -> Trigger | None:
    """The trigger for an anomaly; None if the ship is there now. `used_at` is when a burn last fired there."""
    if ship.status == Status.LANDED:
        raise Abort("not_in_orbit", "a landed ship has no true anomaly")
    origin = _origin(anomaly, ship)
    past = math.remainder(_anomaly_of(origin, ship) - anomaly, math.tau)
    grace_time = _GRACE * dot(ship.position, ship.position) / max(norm(cross(ship.position, ship.velocity)), 1e-9)
    used = abs(past) <= _GRACE and ship.time - used_at <= 3.0 * grace_time
    if -1e-9 <= past <= _GRACE and not used:
        return None
    size, eccentricity, *_ = ship.elements
    lead = 3.0 * _GRACE if used else 0.0
    wait = time_to_anomaly(
        ship.body.mu, size, eccentricity if origin == "periapsis" else 0.0, anomaly + past + lead, anomaly
    )
    if wait == math.inf:
        raise Abort(
            "unreachable_anomaly", f"this open orbit will never reach a true anomaly of {math.degrees(anomaly):g}°"
        )
    armed_at = ship.time + lead / _GRACE * grace_time
    return Trigger(anomaly, origin, armed_at, armed_at + wait, _bearing(anomaly, origin, ship))


def _await_trigger(trigger: Trigger, ship: Ship) -> tuple[Trigger, Command | None]:
    """The trigger as it now stands, and the command to wait for it. There is none once the ship is there."""
    if ship.cause in (Cause.ANOMALY, Cause.BEARING):
        return trigger, None
    if ship.time < trigger.armed_at:
        return trigger, Command(wake_time=trigger.armed_at)
    wait = trigger.expected_at - trigger.armed_at
    if trigger.origin == "periapsis":
        return trigger, Command(wake_anomaly=trigger.anomaly)
    if trigger.origin == "node" and ship.time <= (nearly := trigger.expected_at - 0.05 * wait):  # the node drifts
        trigger = trigger._replace(bearing=_bearing(trigger.anomaly, "node", ship))
        return trigger, Command(wake_bearing=trigger.bearing, wake_time=nearly if ship.time < nearly else None)
    return trigger, Command(wake_bearing=trigger.bearing)


def _anomaly_of(origin: str, ship: Ship) -> float:
    return angle_about(orbit_normal(ship.position, ship.velocity), _zero_direction(origin, ship), ship.position)


def _origin(anomaly: float, ship: Ship) -> Literal["periapsis", "node", "mean_periapsis"]:
    eccentricity = ship.elements.eccentricity
    if eccentricity < elements.CIRCULAR:
        return "node"
    wobble = 1.5 * abs(ship.body.j2_area) / dot(ship.position, ship.position)
    at_an_apsis = abs(math.sin(anomaly)) < 1e-12  # the radius has a minimum and a maximum on any orbit
    return "periapsis" if at_an_apsis or eccentricity > _WOBBLES * wobble else "mean_periapsis"


def _zero_direction(origin: str, ship: Ship) -> Vector:
    body, position, velocity = ship.body, ship.position, ship.velocity
    if origin == "periapsis":
        return elements.eccentricity_vector(body.mu, position, velocity)
    if origin == "mean_periapsis":
        return elements.mean_eccentricity_vector(body.mu, body.j2_area, body.pole, position, velocity)
    node = cross(body.pole, orbit_normal(position, velocity))
    return (
        node if norm(node) > 1e4 * elements.EQUATORIAL else body.equator[0]
    )  # third bodies tilt an equatorial orbit a little


def _bearing(anomaly: float, origin: str, ship: Ship) -> Vector:
    return rotate(unit(_zero_direction(origin, ship)), orbit_normal(ship.position, ship.velocity), anomaly)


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
        trigger, command = _await_trigger(trigger, trial.ship)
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
    trigger, command = _await_trigger(state.trigger, ship)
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
    anomaly = _anomaly_of(state.trigger.origin, ship) if state.trigger else ship.elements.true_anomaly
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
