"""What is known of a ship, station or gate that another one steers by."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from perilune_shared.dynamics.path import Path
from perilune_shared.dynamics.records import Status, Table
from perilune_shared.orbits.vectors import Vector, add, vector
from perilune_shared.world.bodies import Body
from perilune_shared.world.groups import Kind
from perilune_shared.world.system import System


@dataclass(frozen=True)
class Publication:
    """A target's record at a tick boundary: its state, its command and so its next wake-up."""

    name: str
    kind: Kind
    ship: Table | None
    """A table of one, without its errors. None if nothing has this name."""
    busy: bool = False
    """Whether it has an actor that will wake."""
    changed: bool = False
    """Whether it has taken a command since it was last published."""


class Sighting(NamedTuple):
    body: Body
    position: Vector
    velocity: Vector
    status: Status
    foreseen: bool
    """False once its actor has woken. From then on it is only supposed to coast."""


class Target:
    def __init__(self, system: System, publication: Publication) -> None:
        assert publication.ship is not None
        self.publication = publication
        self.name, self.kind = publication.name, publication.kind
        self.path = Path(system.integrator, publication.ship)
        self._system = system

    def at(self, time: float) -> Sighting:
        """At the present time or any later one."""
        _, snapshot, woken = self.path.at(time)
        position, velocity = vector(snapshot["position"]), vector(snapshot["velocity"])
        foreseen = not self.publication.busy or woken == math.inf
        return Sighting(self._system.bodies[snapshot["body"]], position, velocity, Status(snapshot["status"]), foreseen)

    def state(self, centre: Body, time: float) -> tuple[Vector, Vector]:
        """Its position and velocity about any body."""
        seen = self.at(time)
        if seen.body is centre:
            return seen.position, seen.velocity
        position, velocity = self._system.state(seen.body, centre, time)
        return add(seen.position, position), add(seen.velocity, velocity)
