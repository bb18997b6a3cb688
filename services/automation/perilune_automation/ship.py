"""A ship as guidance sees it: one snapshot, and what is known of the world around it."""

import math
import struct
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from perilune_shared.dynamics.records import Cause, Status, Table
from perilune_shared.orbits.elements import Elements, state_to_elements
from perilune_shared.orbits.vectors import Vector, into_frame, norm, sub, unit
from perilune_shared.world.classes import Vehicle
from perilune_shared.world.setting import World
from perilune_shared.world.targets import Target

Row = Sequence[Any]
"""A `SNAPSHOT` as plain numbers."""

_LAYOUT = struct.Struct("4q20d")
_STATUSES, _CAUSES = list(Status), list(Cause)


def rows(snapshots: Table) -> Iterator[Row]:
    return _LAYOUT.iter_unpack(snapshots.tobytes())


class Dossier(NamedTuple):
    """What is known of a ship apart from its snapshots."""

    name: str
    vehicle: Vehicle
    world: World
    targets: Mapping[str, Target]
    history: Sequence[dict[str, Any]]


class Ship:
    """SI and radians. Vectors are on ICRF axes, centred on `body`."""

    __slots__ = (
        "body", "cause", "delta_v", "dossier", "fuel", "pointing", "position", "row", "status", "time", "vehicle",
        "velocity",
    )  # fmt: skip

    def __init__(self, dossier: Dossier, row: Row) -> None:
        self.dossier, self.row, self.vehicle = dossier, row, dossier.vehicle
        self.status, self.body = _STATUSES[row[1]], dossier.world.system.bodies[row[2]]
        self.cause = _CAUSES[row[3]]
        """What woke it. `NONE` on a phase's first look; `NEWS` when its target has maneuvered, or after a restart."""
        self.time: float = row[4]
        self.position: Vector = (row[5], row[6], row[7])
        self.velocity: Vector = (row[8], row[9], row[10])
        self.fuel: float = row[11]
        self.delta_v: float = row[12]
        """All that it has ever spent, as an accelerometer would measure it."""
        self.pointing: Vector = (row[13], row[14], row[15])

    @property
    def name(self) -> str:
        return self.dossier.name

    @property
    def world(self) -> World:
        return self.dossier.world

    @property
    def history(self) -> Sequence[dict[str, Any]]:
        """The records of its finished orders."""
        return self.dossier.history

    def target(self, name: str) -> Target | None:
        """What its order's `target` key names; None if there is no such thing."""
        return self.dossier.targets.get(name)

    @property
    def turning(self) -> Vector:
        """The angular velocity of its slew."""
        return (self.row[16], self.row[17], self.row[18])

    @property
    def throttle(self) -> float:
        return float(self.row[19])

    @property
    def contact_speed(self) -> tuple[float, float]:
        """Downward and across the ground, when it last met it."""
        return (self.row[20], self.row[21])

    @property
    def mass(self) -> float:
        return self.vehicle.dry_mass + self.fuel

    @property
    def max_acceleration(self) -> float:
        return self.vehicle.thrust / self.mass

    @property
    def delta_v_left(self) -> float:
        return self.vehicle.exhaust_speed * math.log1p(self.fuel / self.vehicle.dry_mass)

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
        """Of its osculating orbit, about its body's equator."""
        equator = self.body.equator
        return state_to_elements(self.body.mu, into_frame(equator, self.position), into_frame(equator, self.velocity))

    def burn_time(self, delta_v: float) -> float:
        """At full throttle, starting now."""
        exhaust_speed = self.vehicle.exhaust_speed
        return -math.expm1(-delta_v / exhaust_speed) * self.mass * exhaust_speed / self.vehicle.thrust

    def slew_time(self, angle: float, tolerance: float = 0.002) -> float:
        """How long a turn from rest takes to come within a tolerance of its direction."""
        if angle <= tolerance:
            return 0.0
        constants = decay = math.log(angle / tolerance)
        for _ in range(4):  # the error falls as (1 + x)·exp(−x)
            constants = decay + math.log1p(constants)
        return 0.25 * self.vehicle.settling_time * constants
