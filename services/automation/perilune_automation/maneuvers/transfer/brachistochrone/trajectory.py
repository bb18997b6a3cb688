"""A brachistochrone's two burns, the route that they must serve, and what a ship that flies them remembers."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from perilune_automation.guidance.burns import Burn, Piecewise
from perilune_automation.guidance.engine import EngineEstimate
from perilune_automation.guidance.maneuver import Abort
from perilune_automation.guidance.points import Coast, Point
from perilune_automation.guidance.ship import Body, Ship
from perilune_shared.orbits.elements import apsides
from perilune_shared.orbits.vectors import ZERO, Vector, norm

ALIGNED = 0.005
"""The engine is lit when the ship points within this angle of its direction."""
_HEADROOM = 0.02
"""A body is passed at this share of its radius above its air, where the route's ends leave room for that."""


class Trajectory(NamedTuple):
    """Each burn lasts from the first node of its steering to the last. `throttle` is the braking burn's."""

    boost: Piecewise
    brake: Piecewise
    throttle: float
    end: tuple[Vector, Vector]
    """The position and velocity that it arrives with, about the destination's body."""

    @property
    def coast(self) -> float:
        return self.brake.start - self.boost.end

    def burn(self, time: float) -> Burn:
        """The burn that is under way at a time, or comes next."""
        steering, throttle = (self.boost, 1.0) if time < self.boost.end else (self.brake, self.throttle)
        return Burn(steering.start, math.inf, steering, throttle, until_time=steering.end)

    def after(self, time: float) -> "Trajectory":
        return self._replace(boost=self.boost.after(time), brake=self.brake.after(time))

    def delayed(self, delay: float) -> "Trajectory":
        return self._replace(brake=self.brake._replace(times=tuple(time + delay for time in self.brake.times)))

    def fuel(self, ship: Ship) -> float:
        firing = self.boost.duration + self.brake.duration * self.throttle
        return firing * ship.vehicle.thrust / ship.vehicle.exhaust_speed


class Flight(NamedTuple):
    trajectory: Trajectory
    body: int
    """The body that the trajectory ends about."""
    is_across: bool
    """Whether the ship set out from another sphere of influence."""
    reserve: float
    """The fuel that the two burns must leave."""
    plans: int = 1
    """How many plans it has had. With none, its trajectory is a guess."""
    last_correction: float = 0.0
    next_correction: float = 0.0
    trim: Burn | None = None
    engine: EngineEstimate = EngineEstimate()


def flip_time(ship: Ship) -> float:
    return ship.slew_time(math.pi, ALIGNED)


class Route:
    """The two ends of a trip, and the bodies that pull on the ship and stand in its way."""

    def __init__(self, ship: Ship, body: Body, radius: float = 0.0, goal: Point | None = None) -> None:
        """With no goal, it ends in any circular orbit of this radius about the body."""
        self.ship, self.body, self.goal, self.radius = ship, body, goal, radius
        self.system, self.coast = ship.world.system, Coast(ship)
        self.common = next(one for one in ship.body.lineage if one in body.lineage)
        """The smallest body that both ends go round."""
        there = goal.state(body, ship.time) if goal else (ZERO, ZERO)
        self.distance = math.dist(self.coast.state(body, ship.time)[0], there[0])
        lowest = _lowest_radius(body, *there) if goal else radius
        if goal and lowest <= body.clear_radius:
            raise Abort("unsafe_orbit", f"the target is inside the atmosphere of {body.name}")
        self._lowest = {ship.body: _lowest_radius(ship.body, ship.position, ship.velocity)}
        self._lowest[body] = min(lowest, self._lowest.get(body, math.inf))
        self._on_the_way = [one for one in self.system.bodies if one.parent is self.common and self._is_on_the_way(one)]

    def neighbours(self, caution: float, *ends: Body) -> Iterator[tuple[int, float, int, int]]:
        """A `NEIGHBOUR` for each body that counts, whose floor has the share `caution` of the usual headroom.

        The common body comes first, then those below it that these ends go round, their moons, and any on the way.
        """
        wells = [body for end in ends for body in end.lineage if body not in self.common.lineage]
        moons = [body for body in self.system.bodies if body.parent in wells]
        for body in dict.fromkeys([*self.common.lineage, *wells, *moons, *self._on_the_way]):
            lowest, clear = self._lowest.get(body, math.inf), body.clear_radius
            in_air = body.radius + 0.5 * caution * (lowest - body.radius)  # such a ship must only keep off the ground
            in_space = clear + caution * min(_HEADROOM * body.radius, 0.5 * (lowest - clear))
            yield body.index, in_air if lowest < clear else in_space, 0, 0

    def _is_on_the_way(self, body: Body) -> bool:
        """Every moon is, since it may come round in time."""
        now = self.ship.time
        detour = norm(self.coast.state(body, now)[0]) + norm(self.system.state(body, self.body, now)[0])
        reach = self.distance + self.radius + norm(self.ship.position) + body.radius
        return self.common.parent is not None or detour < 2.0 * reach


def _lowest_radius(body: Body, position: Vector, velocity: Vector) -> float:
    periapsis = apsides(body.mu, position, velocity)[0]
    return periapsis if periapsis > body.clear_radius else norm(position)
