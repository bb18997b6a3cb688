"""`steer`, which is manual flight, and `wait`."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from perilune_automation.guidance.command import Attitude, Command
from perilune_automation.guidance.keys import Name, Number, Span, any_case
from perilune_automation.guidance.maneuver import (
    Abort,
    Done,
    Maneuver,
    Order,
    Outcome,
    Phase,
    Progress,
    Start,
    require_engine,
)
from perilune_automation.guidance.ship import Ship
from perilune_shared.orbits.vectors import ZERO, Vector, norm, scale, sub, unit

Mode = Literal[
    "prograde", "retrograde", "normal", "antinormal", "radial", "antiradial", "direction", "hold", "target_retrograde",
    "surface_retrograde", "local_vertical",
]  # fmt: skip
_TARGET_LOOK = 10.0
"""A target's velocity is read afresh this often."""


def _has_length(direction: Vector) -> Vector:
    if norm(direction) == 0.0:
        raise ValueError("a direction cannot be zero")
    return direction


Direction = Annotated[tuple[Number, Number, Number], AfterValidator(_has_length)]
_Fraction = Annotated[Number, Field(ge=-1, le=1)]


class Wait(Order):
    duration: Span


class Steer(Wait):
    attitude: Annotated[Mode, any_case(Mode)] | None = None
    direction: Direction | None = None
    target: Name | None = None
    throttle: Annotated[Number, Field(ge=0, le=1)] = 0.0
    translation: tuple[_Fraction, _Fraction, _Fraction] = ZERO

    @model_validator(mode="after")
    def _has_what_its_mode_needs(self) -> Self:
        if self.attitude and (self.attitude == "direction") != (self.direction is not None):
            raise ValueError('direction goes with attitude = "direction", which needs it')
        if (self.attitude == "target_retrograde") != (self.target is not None):
            raise ValueError('target goes with attitude = "target_retrograde", which needs it')
        return self


def _begin_wait(order: Wait, ship: Ship) -> Start[float]:
    return Start(ship.time + order.duration, "wait")


def _wait(order: Wait, end: float, ship: Ship) -> tuple[float, Outcome]:
    return end, Done() if ship.time >= end else Command(wake_time=end)


def _begin_steer(order: Steer, ship: Ship) -> Start[float]:
    vehicle = ship.vehicle
    if order.throttle:
        require_engine(ship)
    throttle = max(order.throttle, vehicle.min_throttle) if order.throttle else 0.0
    flow = throttle * vehicle.thrust / vehicle.exhaust_speed
    flow += min(norm(order.translation), 1.0) * vehicle.rcs_thrust / vehicle.rcs_exhaust_speed
    if (needed := flow * order.duration) > ship.fuel and not order.force:
        raise Abort("insufficient_fuel", f"needs {needed:,.1f} kg of fuel, has {ship.fuel:,.1f}")
    return Start(ship.time + order.duration, "steer")


def _steer(order: Steer, end: float, ship: Ship) -> tuple[float, Outcome]:
    if ship.time >= end:
        return end, Done()
    mode = order.attitude or ("direction" if order.direction else None)
    attitude, direction = mode and Attitude[mode.upper()], unit(order.direction or ZERO)
    command = Command(attitude, direction, throttle=order.throttle, translation=order.translation, wake_time=end)
    if order.target is None:
        return end, command
    if (target := ship.target(order.target)) is None:
        raise Abort("unknown_target", f"there is no ship, station or jump gate called {order.target!r}")
    now, soon = (target.state(ship.body, ship.time + ahead)[1] for ahead in (0.0, _TARGET_LOOK))
    turn = scale(1.0 / _TARGET_LOOK, sub(soon, now))
    return end, command._replace(direction=now, turn=turn, wake_time=min(end, ship.time + _TARGET_LOOK))


def _resume(order: Wait, progress: Progress, ship: Ship) -> Start[float]:
    return Start(progress.started + order.duration, order.type)


def _deadline(order: Wait, end: float, ship: Ship) -> float:
    return order.duration + 1.0


def _status(order: Wait, end: float, ship: Ship) -> str:
    return f"{order.type.capitalize()} — {end - ship.time:,.0f} s to go"


WAIT = Maneuver("wait", Wait, float, _begin_wait, {"wait": Phase(_wait, _deadline, status=_status)}, 2, _resume)
STEER = Maneuver("steer", Steer, float, _begin_steer, {"steer": Phase(_steer, _deadline, status=_status)}, 2, _resume)
