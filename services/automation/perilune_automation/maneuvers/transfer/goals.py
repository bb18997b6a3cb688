"""Where a journey ends: at a station, a ship, a jump gate or a Lagrange point, or in an orbit about a body."""

from typing import NamedTuple, Protocol

from perilune_automation.guidance.maneuver import Abort
from perilune_automation.guidance.ship import Ship
from perilune_automation.maneuvers.transfer.order import Transfer
from perilune_shared.dynamics.records import Status
from perilune_shared.orbits.kepler import propagate
from perilune_shared.orbits.vectors import Vector, norm
from perilune_shared.world.bodies import Body
from perilune_shared.world.errors import InputError
from perilune_shared.world.lagrange import LagrangePoint, find_lagrange_point
from perilune_shared.world.targets import Target


class Goal(Protocol):
    """Something to meet. It can be asked about the present, and about any later time."""

    @property
    def name(self) -> str: ...

    @property
    def kind(self) -> str:
        """One of station, ship, jumpgate and lagrange."""

    def body(self, time: float) -> Body:
        """Its reference body."""

    def state(self, centre: Body, time: float) -> tuple[Vector, Vector]:
        """Its position and velocity about any body."""

    @property
    def acceleration(self) -> float:
        """What its engines were giving at the last news of it."""


class _Craft(NamedTuple):
    target: Target

    @property
    def name(self) -> str:
        return self.target.name

    @property
    def kind(self) -> str:
        return self.target.kind

    def body(self, time: float) -> Body:
        return self.target.at(time).body

    def state(self, centre: Body, time: float) -> tuple[Vector, Vector]:
        return self.target.state(centre, time)

    @property
    def acceleration(self) -> float:
        assert self.target.publication.ship is not None
        ship = self.target.publication.ship[0]
        vehicle, command = ship["vehicle"], ship["command"]
        force = command["throttle"] * vehicle["thrust"] + norm(command["translation"]) * vehicle["rcs_thrust"]
        return float(force / (vehicle["dry_mass"] + ship["now"]["fuel"]))


class _Point(LagrangePoint):
    kind = "lagrange"
    acceleration = 0.0


class LastSeen(NamedTuple):
    """Stands in for a goal that is gone, on the conic through where it was going to be."""

    about: Body
    time: float
    position: Vector
    velocity: Vector

    def state(self, centre: Body, time: float) -> tuple[Vector, Vector]:
        assert centre is self.about
        return propagate(centre.mu, self.position, self.velocity, time - self.time)


def find_goal(name: str, ship: Ship) -> Goal:
    """What an order's `target` names, as it is known at this wake-up. Aborts if there is nothing there to meet."""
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
        point = find_lagrange_point(ship.world.system, name)
    except InputError as fault:
        raise Abort("unknown_target", f"there is nothing called {name!r}: {fault}") from None
    if point is None:
        raise Abort("unknown_target", f"there is no ship, station, jump gate or Lagrange point called {name!r}")
    return _Point(*point)


def final_orbit(order: Transfer, ship: Ship) -> tuple[Body, float]:
    """The body that a transfer ends about, and the radius of its circular orbit."""
    body = ship.world.system.body(order.target_body)
    return body, body.radius + (order.target_altitude or body.safe_orbit_altitude)
