"""`dock` and `undock`: requests that physics grants or refuses."""

from perilune_automation.guidance.command import Command
from perilune_automation.guidance.keys import DOCKING_DISTANCE, DOCKING_SPEED, Name
from perilune_automation.guidance.maneuver import Abort, Done, Maneuver, Order, Outcome, Phase, Start
from perilune_automation.guidance.ship import Cause, Ship, Status
from perilune_shared.orbits.vectors import norm, sub

Details = dict[str, float]
_LIMITS = f"within {DOCKING_DISTANCE:,.0f} m and {DOCKING_SPEED:,.0f} m/s"


class Dock(Order):
    target: Name | None = None
    """The station to dock at. Left out, it is the nearest."""


def _begin_dock(order: Dock, ship: Ship) -> Start[Details]:
    if order.target is None:
        return Start({}, "dock")
    if (target := ship.target(order.target)) is None:
        raise Abort("unknown_target", f"there is no station called {order.target!r}")
    if target.kind != "station":
        raise Abort("invalid_target", f"{order.target} is not a station, so the ship cannot dock there")
    position, velocity = target.state(ship.body, ship.time)
    details = {"distance": norm(sub(position, ship.position)), "relative_speed": norm(sub(velocity, ship.velocity))}
    return Start(details, "dock")


def _dock(order: Dock, details: Details, ship: Ship) -> tuple[Details, Outcome]:
    if ship.cause != Cause.SERVED:
        return details, Command(service=("dock", order.target or ""))
    if not details:
        if ship.status != Status.DOCKED:
            raise Abort("docking_refused", f"no station is {_LIMITS}")
        return details, Done()
    distance, speed = details["distance"], details["relative_speed"]
    if ship.status != Status.DOCKED or distance > DOCKING_DISTANCE or speed > DOCKING_SPEED:  # it may be at another
        reason = f"{order.target} is {distance:,.0f} m away at {speed:,.1f} m/s, and takes a ship {_LIMITS}"
        raise Abort("docking_refused", reason, **details)
    return details, Done(details)


def _begin_undock(order: Order, ship: Ship) -> Start[None]:
    if ship.status != Status.DOCKED:
        raise Abort("not_docked", "the ship is not docked")
    return Start(None, "undock")


def _undock(order: Order, state: None, ship: Ship) -> tuple[None, Outcome]:
    return state, Command(service=("undock", "")) if ship.status == Status.DOCKED else Done()


_DOCK, _UNDOCK = {"dock": Phase(_dock, 1.0, status="Dock")}, {"undock": Phase(_undock, 1.0, status="Undock")}
DOCK = Maneuver("dock", Dock, Details, _begin_dock, _DOCK, 2, lambda order, _, ship: _begin_dock(order, ship))
UNDOCK = Maneuver("undock", Order, None, _begin_undock, _UNDOCK, 2, lambda *_: Start(None, "undock"))
