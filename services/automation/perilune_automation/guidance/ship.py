"""A ship as guidance sees it: one snapshot, what is known of the world around it, and what its vehicle can do."""

import math
import struct
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from perilune_shared.dynamics.records import SNAPSHOT, Table
from perilune_shared.dynamics.records import Cause as Cause
from perilune_shared.dynamics.records import Status as Status
from perilune_shared.orbits import formulae
from perilune_shared.orbits.elements import Elements, apsides, state_to_elements
from perilune_shared.orbits.vectors import Vector, add, into_frame, norm, sub, unit
from perilune_shared.world.bodies import Body as Body
from perilune_shared.world.classes import Vehicle
from perilune_shared.world.setting import World
from perilune_shared.world.targets import Target

Row = Sequence[Any]
"""A `SNAPSHOT` as plain numbers. Only this module knows their order."""

_LAYOUT = struct.Struct("4q20d")
_COLUMNS = {name: field[1] // 8 for name, field in (SNAPSHOT.fields or {}).items()}
_STATUSES, _CAUSES = list(Status), list(Cause)


def rows(snapshots: Table) -> Iterator[Row]:
    return _LAYOUT.iter_unpack(snapshots.tobytes())


def as_table(row: Row) -> Table:
    return np.frombuffer(_LAYOUT.pack(*row), SNAPSHOT)


class ShipContext(NamedTuple):
    """What is known of a ship apart from its snapshots."""

    name: str
    vehicle: Vehicle
    world: World
    targets: Mapping[str, Target]
    open_order: Callable[[Any, World], Any]
    """Gives the maneuver and the parsed keys of an order's table."""
    history: Sequence[dict[str, Any]] = ()
    planning_time: float = 0.0
    time_slipped: float = 0.0
    """How long its order has waited for plans in all. Deadlines do not count that time."""
    may_plan: Callable[["Ship", float], bool] = lambda ship, by: True
    """It stands behind `Ship.can_plan_by`."""


class Ship:
    """Everything is in SI and radians. Vectors are on ICRF axes, centred on `body`."""

    __slots__ = (
        "body", "cause", "context", "delta_v", "fuel", "pointing", "position", "row", "status", "time", "vehicle",
        "velocity",
    )  # fmt: skip

    def __init__(self, context: ShipContext, row: Row) -> None:
        self.context, self.row, self.vehicle = context, row, context.vehicle
        self.status, self.body = _STATUSES[row[1]], context.world.system.bodies[row[2]]
        self.cause = _CAUSES[row[3]]
        """What woke it. `NONE` on a phase's first look; `NEWS` when its target has maneuvered, or after a restart."""
        self.time: float = row[4]
        self.position: Vector = (row[5], row[6], row[7])
        self.velocity: Vector = (row[8], row[9], row[10])
        self.fuel: float = row[11]
        self.delta_v: float = row[12]
        """All that it has ever spent, as an accelerometer would measure it."""
        self.pointing: Vector = (row[13], row[14], row[15])

    def changed(self, vehicle: Vehicle | None = None, **columns: Any) -> "Ship":
        """A copy with another vehicle, or other values of `time`, `position`, `velocity`, `fuel` and the like."""
        row = list(self.row)
        for name, value in columns.items():
            values = value if isinstance(value, tuple) else (value,)
            row[_COLUMNS[name] : _COLUMNS[name] + len(values)] = values
        return Ship(self.context._replace(vehicle=vehicle) if vehicle else self.context, row)

    def after_impulse(self, delta_v: Vector) -> "Ship":
        """A copy that has had this impulse, whether or not it had the fuel."""
        fuel = max(0.0, self.fuel - self.fuel_for(norm(delta_v)))
        return self.changed(status=int(Status.FLYING), velocity=add(self.velocity, delta_v), fuel=fuel)

    # The world around it

    @property
    def dossier(self) -> ShipContext:
        """The name that `context` was released under."""
        return self.context

    @property
    def name(self) -> str:
        return self.context.name

    @property
    def world(self) -> World:
        return self.context.world

    @property
    def history(self) -> Sequence[dict[str, Any]]:
        """The records of its finished orders."""
        return self.context.history

    def target(self, name: str) -> Target | None:
        """The ship, station or gate that its order's `target` key names; None if there is no such thing."""
        return self.context.targets.get(name)

    def find_body(self, name: str) -> Body:
        """Any body of its world, in any letter case."""
        return self.world.system.body(name)

    # Planning

    def plan_in_background(self) -> None:
        """Declare that the rest of this wake-up may take long, so that a live world does not stop its clock for it.

        In a batch run this does nothing. In a live world the phase is left here, the ship coasts, and a planner process
        runs the phase again for a slightly later time, when the call returns.
        """
        self.context.may_plan(self, math.inf)

    def can_plan_by(self, time: float) -> bool:
        """As `plan_in_background`, for a ship that can coast only until `time`. False if no planner is done by then."""
        return self.context.may_plan(self, time)

    @property
    def planning_time(self) -> float:
        """How long the ship had to coast for its last background plan. It is zero in a batch run."""
        return self.context.planning_time

    # Where it is

    @property
    def turning(self) -> Vector:
        """The angular velocity of its slew."""
        return (self.row[16], self.row[17], self.row[18])

    @property
    def throttle(self) -> float:
        return float(self.row[19])

    @property
    def contact_speed(self) -> tuple[float, float]:
        """Its speeds downward and across the ground, when it last met it."""
        return (self.row[20], self.row[21])

    @property
    def altitude(self) -> float:
        return norm(self.position) - self.body.radius

    @property
    def up(self) -> Vector:
        return unit(self.position)

    @property
    def surface_velocity(self) -> Vector:
        return sub(self.velocity, self.body.ground_velocity(self.position))

    @property
    def elements(self) -> Elements:
        """The elements of its osculating orbit, about its body's equator."""
        equator = self.body.equator
        return state_to_elements(self.body.mu, into_frame(equator, self.position), into_frame(equator, self.velocity))

    @property
    def apsides(self) -> tuple[float, float]:
        """The radii of its periapsis and apoapsis. An open orbit's apoapsis is infinite."""
        return apsides(self.body.mu, self.position, self.velocity)

    @property
    def circular_period(self) -> float:
        """The period of a circular orbit at its radius, which is the time scale of its motion here."""
        return formulae.circular_period(self.body.mu, norm(self.position))

    @property
    def is_in_safe_orbit(self) -> bool:
        """Whether its orbit clears the ground and the air, and stays in its body's sphere of influence."""
        periapsis, apoapsis = self.apsides
        return periapsis > self.body.clear_radius and apoapsis < self.body.soi

    # What its vehicle can do. `after` is a Δv that it will have spent first.

    @property
    def mass(self) -> float:
        return self.vehicle.dry_mass + self.fuel

    @property
    def max_acceleration(self) -> float:
        return self.vehicle.thrust / self.mass

    @property
    def delta_v_left(self) -> float:
        return self.vehicle.exhaust_speed * math.log1p(self.fuel / self.vehicle.dry_mass)

    def acceleration_after(self, delta_v: float) -> float:
        """Its acceleration at full throttle, once it has spent this Δv."""
        return self.max_acceleration * math.exp(delta_v / self.vehicle.exhaust_speed)

    def fuel_for(self, delta_v: float, after: float = 0.0) -> float:
        """The fuel that its main engine burns for a Δv."""
        exhaust_speed = self.vehicle.exhaust_speed
        return formulae.fuel_for(delta_v, self.mass * math.exp(-after / exhaust_speed), exhaust_speed)

    def delta_v_from(self, fuel: float) -> float:
        """The Δv that its main engine gives for some fuel, which may be more than it has."""
        return formulae.delta_v_from(min(fuel, 0.999 * self.mass), self.mass, self.vehicle.exhaust_speed)

    def burn_time(self, delta_v: float, after: float = 0.0) -> float:
        """How long its main engine takes over a Δv, at full throttle."""
        return self.fuel_for(delta_v, after) * self.vehicle.exhaust_speed / self.vehicle.thrust

    def slew_time(self, angle: float = math.pi, tolerance: float = 0.002) -> float:
        """How long a turn from rest takes to come within a tolerance of its direction."""
        if angle <= tolerance:
            return 0.0
        constants = decay = math.log(angle / tolerance)
        for _ in range(4):  # the error falls as (1 + x)·exp(−x)
            constants = decay + math.log1p(constants)
        return 0.25 * self.vehicle.settling_time * constants
