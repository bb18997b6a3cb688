"""What a course has to do: where it ends, and the bodies that pull on it and stand in its way."""

import math
from typing import NamedTuple

import numpy as np

from perilune_automation.guidance.maneuver import Abort
from perilune_automation.guidance.prediction import twin_of
from perilune_automation.guidance.ship import Ship
from perilune_automation.maneuvers.transfer.brachistochrone.sketch import NEIGHBOUR
from perilune_automation.maneuvers.transfer.goals import Goal, LastSeen, final_orbit, find_goal
from perilune_automation.maneuvers.transfer.order import Journey, Rendezvous, Transfer
from perilune_shared.dynamics.records import Table
from perilune_shared.orbits.elements import apsides
from perilune_shared.orbits.vectors import ZERO, Vector, norm, sub
from perilune_shared.world.bodies import Body
from perilune_shared.world.targets import Publication, Target

_BERTH = 0.02
"""A body is given this share of its radius as a margin, where the trip's ends leave room for that."""


class Destination(NamedTuple):
    body: Body
    goal: Goal | LastSeen | None
    radius: float = 0.0
    """With no goal, the course ends in any circular orbit of this radius."""


def destination_of(order: Journey, ship: Ship) -> Destination:
    if isinstance(order, Rendezvous):
        goal = find_goal(order.target, ship)
        return Destination(goal.body(ship.time), goal)
    assert isinstance(order, Transfer)
    body, radius = final_orbit(order, ship)
    return Destination(body, None, radius)


class Trip:
    def __init__(self, ship: Ship, destination: Destination) -> None:
        self.ship, self.system = ship, ship.world.system
        self.body, self.goal, self.radius = destination
        self.adrift = Target(self.system, Publication(ship.name, "ship", twin_of(ship)))
        """The ship, if it only coasts."""
        there = self.goal.state(self.body, ship.time) if self.goal else (ZERO, ZERO)
        self.common = next(body for body in ship.body.lineage if body in self.body.lineage)
        """The smallest body that both ends go round."""
        self.distance = norm(sub(self.adrift.state(self.body, ship.time)[0], there[0]))
        self._lowest = {ship.body: _lowest(ship.body, ship.position, ship.velocity)}
        lowest = _lowest(self.body, *there) if self.goal else self.radius
        self._lowest[self.body] = min(lowest, self._lowest.get(self.body, math.inf))
        if self.goal and lowest <= self.body.clear_radius:
            raise Abort("unsafe_orbit", f"the target is inside the atmosphere of {self.body.name}")
        self._on_the_way = [
            body for body in self.system.bodies if body.parent is self.common and self._is_near_the_way(body)
        ]

    def sky(self, ends: tuple[Body, ...], caution: float) -> Table:
        """For `sketch`: the common body first, those below it that these ends go round, their moons, and any that is
        not far out of the way. `caution` is the share of its margin that each is given."""
        wells = [body for end in ends for body in end.lineage if body not in self.common.lineage]
        moons = [body for body in self.system.bodies if body.parent in wells]
        bodies = list(dict.fromkeys([*self.common.lineage, *wells, *moons, *self._on_the_way]))
        sky = np.zeros(len(bodies), NEIGHBOUR)
        sky["index"], sky["floor"] = [body.index for body in bodies], [self._floor(body, caution) for body in bodies]
        return sky

    def _floor(self, body: Body, caution: float) -> float:
        lowest = self._lowest.get(body, math.inf)
        if lowest < body.clear_radius:  # a ship that starts in the air must keep off the ground
            return body.radius + 0.5 * caution * (lowest - body.radius)
        return body.clear_radius + caution * min(_BERTH * body.radius, 0.5 * (lowest - body.clear_radius))

    def _is_near_the_way(self, body: Body) -> bool:
        """Every moon is, since it may come round in time."""
        now = self.ship.time
        detour = norm(self.adrift.state(body, now)[0]) + norm(self.system.state(body, self.body, now)[0])
        reach = self.distance + self.radius + norm(self.ship.position) + body.radius
        return self.common.parent is not None or detour < 2.0 * reach


def _lowest(body: Body, position: Vector, velocity: Vector) -> float:
    """The radius at which an end of the trip may be found."""
    periapsis = apsides(body.mu, position, velocity)[0]
    return periapsis if periapsis > body.clear_radius else norm(position)
