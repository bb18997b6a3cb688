"""Where each end of a journey hangs in the tree of bodies, as patched conics should see it."""

import math
from typing import NamedTuple

from perilune_automation.guidance.command import Command
from perilune_automation.guidance.prediction import Trial
from perilune_automation.guidance.ship import Ship
from perilune_automation.maneuvers.transfer.arcs.ends import Destination, Origin, Ring
from perilune_automation.maneuvers.transfer.goals import Goal
from perilune_shared.dynamics.records import Cause
from perilune_shared.orbits.elements import apsides
from perilune_shared.orbits.formulae import half_period
from perilune_shared.orbits.vectors import Vector, norm
from perilune_shared.world.bodies import Body
from perilune_shared.world.lagrange import LagrangePoint

_HELD, _FREE = 0.6, 0.4
"""As shares of a sphere of influence: an orbit within the first belongs to the body, and a ship that is on no such
orbit belongs to the parent once it is past the second."""


class End(NamedTuple):
    bodies: tuple[Body, ...]
    """From the body that both ends have in common, down to the one that this end goes round."""
    periapsis: float = 0.0
    apoapsis: float = 0.0
    """About that last body. What has no closed orbit is taken to stay at its distance."""
    is_held: bool = True
    is_ring: bool = False
    free_from: float = 0.0
    """When it will be far enough from a body that has been left out."""

    @property
    def period(self) -> float:
        return 2.0 * half_period(self.bodies[-1].mu, self.periapsis, self.apoapsis)

    @property
    def size(self) -> float:
        """Its radius about the common body, for the Hohmann time. A body's is its least, so limits always hold."""
        if len(self.bodies) == 1:
            return 0.5 * (self.periapsis + self.apoapsis) if self.is_held else self.periapsis
        return self.bodies[1].semi_major_axis * (1.0 - self.bodies[1].eccentricity)

    @property
    def reach(self) -> float:
        """Its greatest radius about the common body."""
        if len(self.bodies) == 1:
            return self.apoapsis
        return self.bodies[1].semi_major_axis * (1.0 + self.bodies[1].eccentricity)

    @property
    def year(self) -> float:
        """Its period about the common body."""
        return 2.0 * half_period(self.bodies[0].mu, self.size, self.reach) if len(self.bodies) > 1 else self.period

    def with_orbit(self, position: Vector, velocity: Vector) -> "End":
        periapsis, apoapsis = apsides(self.bodies[-1].mu, position, velocity)
        if math.isinf(apoapsis) or apoapsis > self.bodies[-1].soi:
            return self._replace(periapsis=norm(position), apoapsis=norm(position), is_held=False)
        return self._replace(periapsis=periapsis, apoapsis=apoapsis)

    def floor(self, body: Body) -> float:
        """Half-way from a body's air to its safe orbit, or lower if this end is."""
        margin = 0.5 * max(body.radius + body.safe_orbit_altitude - body.clear_radius, 1e-3 * body.radius)
        if body is self.bodies[-1] and self.periapsis > body.clear_radius:
            margin = min(margin, 0.7 * (self.periapsis - body.clear_radius))
        return body.clear_radius + margin


def find_ends(ship: Ship, destination: Destination) -> tuple[End, End]:
    origin, now = Origin(ship), ship.time
    there = destination.centre if isinstance(destination, Ring) else _centre_of_goal(destination, ship)
    here, free_from = ship.body, now
    if here.parent and here not in there.lineage and _apoapsis(origin, here, now) > _hold(here):
        free = ship
        if norm(ship.position) < _FREE * here.soi:
            month = 2.0 * half_period(here.mu, here.soi, here.soi)
            free = Trial(ship).fly(Command(wake_time=now + month, wake_altitude=_FREE * here.soi - here.radius))
        if free is ship or free.cause == Cause.ALTITUDE:
            here, free_from = here.parent, free.time
    top = next(body for body in here.lineage if body in there.lineage)
    home = End(_descent(top, here), free_from=free_from).with_orbit(*origin.state(here, free_from))
    if isinstance(destination, Ring):
        return home, End(_descent(top, there), destination.radius, destination.radius, is_ring=True)
    if isinstance(destination, LagrangePoint):
        moon = destination.secondary
        share = norm(destination.state(there, now)[0]) / norm(
            ship.world.system.state(moon, destination.primary, now)[0]
        )
        low, high = (share * moon.semi_major_axis * (1.0 + sign * moon.eccentricity) for sign in (-1.0, 1.0))
        return home, End(_descent(top, there), low, high, is_held=False)
    return home, End(_descent(top, there)).with_orbit(*destination.state(there, now))


def _centre_of_goal(goal: Goal, ship: Ship) -> Body:
    if isinstance(goal, LagrangePoint):
        return goal.secondary if goal.number <= 2 and goal.secondary in ship.body.lineage else goal.primary
    body = goal.body(ship.time)
    limit = body.soi if body in ship.body.lineage else _hold(body)
    return body.parent if body.parent and _apoapsis(goal, body, ship.time) > limit else body


def _hold(body: Body) -> float:
    """A body too small to hold anything is still in the way, so it keeps whatever is near its ground."""
    return max(_HELD * body.soi, 2.0 * body.radius)


def _apoapsis(source: Origin | Goal, body: Body, time: float) -> float:
    return apsides(body.mu, *source.state(body, time))[1]


def _descent(top: Body, bottom: Body) -> tuple[Body, ...]:
    return bottom.lineage[bottom.lineage.index(top) :: -1]
