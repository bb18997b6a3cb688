"""Anything that a ship can steer by, at any time: a craft, a body's centre or a Lagrange point."""

from typing import NamedTuple, Protocol

from perilune_automation.guidance.maneuver import Abort
from perilune_automation.guidance.prediction import twin_of
from perilune_automation.guidance.ship import Body, Ship, Status
from perilune_shared.orbits.kepler import propagate
from perilune_shared.orbits.vectors import Vector, add, norm, sub
from perilune_shared.world.errors import InputError
from perilune_shared.world.lagrange import LagrangePoint as LagrangePoint
from perilune_shared.world.lagrange import find_lagrange_point
from perilune_shared.world.system import System as System
from perilune_shared.world.targets import Publication, Target


class Point(Protocol):
    """It can be asked about the present, and about any later time."""

    @property
    def name(self) -> str: ...

    @property
    def kind(self) -> str:
        """One of station, ship, jumpgate, lagrange and body."""

    @property
    def acceleration(self) -> float:
        """What its engines were giving at the last news of it."""

    def body(self, time: float) -> Body:
        """The body whose sphere of influence it is in."""

    def state(self, centre: Body, time: float) -> tuple[Vector, Vector]:
        """Its position and velocity about any body."""


class _Craft:
    def __init__(self, target: Target) -> None:
        assert target.publication.ship is not None
        self.name, self.kind, self.state, self._target = target.name, target.kind, target.state, target
        ship = target.publication.ship[0]
        vehicle, command = ship["vehicle"], ship["command"]
        force = command["throttle"] * vehicle["thrust"] + norm(command["translation"]) * vehicle["rcs_thrust"]
        self.acceleration = float(force / (vehicle["dry_mass"] + ship["now"]["fuel"]))

    def body(self, time: float) -> Body:
        return self._target.at(time).body


class _Lagrange(LagrangePoint):
    kind, acceleration = "lagrange", 0.0


class _Centre(NamedTuple):
    system: System
    of: Body
    name: str
    kind: str = "body"
    acceleration: float = 0.0

    def body(self, time: float) -> Body:
        return self.of

    def state(self, centre: Body, time: float) -> tuple[Vector, Vector]:
        return self.system.state(self.of, centre, time)


class Coast:
    """Where a ship will be if it only coasts. An earlier time, which a solver may try, is answered on its conic."""

    kind, acceleration = "ship", 0.0

    def __init__(self, ship: Ship) -> None:
        self.ship, self.name = ship, ship.name
        self._target = Target(ship.world.system, Publication(ship.name, "ship", twin_of(ship)))

    def body(self, time: float) -> Body:
        return self._target.at(max(time, self.ship.time)).body

    def state(self, centre: Body, time: float) -> tuple[Vector, Vector]:
        if time >= (ship := self.ship).time:
            return self._target.state(centre, time)
        position, velocity = propagate(ship.body.mu, ship.position, ship.velocity, time - ship.time)
        shift, drift = ship.world.system.state(ship.body, centre, time)
        return add(position, shift), add(velocity, drift)


def locate(name: str, ship: Ship) -> Point:
    """The order's `target`, a body, or a point such as "Earth-Luna L2". It aborts if nothing of that name is aloft."""
    if name == ship.name:
        raise Abort("invalid_target", "a ship cannot be its own target")
    if target := ship.target(name):
        seen = target.at(ship.time)
        if seen.status == Status.CRASHED:
            raise Abort("target_crashed", f"{name} has crashed on {seen.body.name}")
        if seen.status == Status.LANDED:
            raise Abort("target_landed", f"{name} is on the ground of {seen.body.name}")
        return _Craft(target)
    try:
        if point := find_lagrange_point(ship.world.system, name):
            return _Lagrange(*point)
    except InputError as fault:
        raise Abort("unknown_target", f"there is nothing called {name!r}: {fault}") from None
    try:
        return _Centre(ship.world.system, body := ship.find_body(name), body.name)
    except InputError:
        reason = f"there is no ship, station, jump gate or Lagrange point called {name!r}"
        raise Abort("unknown_target", reason) from None


def offset(point: Point, ship: Ship) -> tuple[Vector, Vector]:
    """A point's position and velocity relative to the ship."""
    position, velocity = point.state(ship.body, ship.time)
    return sub(position, ship.position), sub(velocity, ship.velocity)
