"""What a ship on a brachistochrone remembers."""

import math
from typing import NamedTuple

from perilune_automation.guidance.ship import Ship
from perilune_automation.maneuvers.transfer.brachistochrone.course import Course
from perilune_automation.maneuvers.transfer.pulse import Pulse


class Gauges(NamedTuple):
    time: float
    mass: float
    delta_v: float
    throttle: float


class Dash(NamedTuple):
    course: Course
    body: int
    """The one that the course ends about."""
    is_across: bool
    """Whether it set out from another sphere of influence."""
    reserve: float
    """The fuel that its two burns must leave."""
    plans: int = 1
    last_review: float = 0.0
    next_review: float = 0.0
    trim: Pulse | None = None
    at_ignition: Gauges | None = None
    engine: tuple[float, float] | None = None
    """The thrust and exhaust speed that its first seconds of burning showed."""

    def calibrated(self, ship: Ship) -> "Dash":
        """The fuel gauge gives the flow; with the accelerometer, the rocket equation gives the exhaust speed."""
        if not self.at_ignition or (burnt := self.at_ignition.mass - ship.mass) <= 1e-9 * ship.mass:
            return self._replace(at_ignition=None)
        exhaust_speed = (ship.delta_v - self.at_ignition.delta_v) / math.log1p(burnt / ship.mass)
        thrust = exhaust_speed * burnt / ((ship.time - self.at_ignition.time) * self.at_ignition.throttle)
        return self._replace(at_ignition=None, engine=(thrust, exhaust_speed))

    def as_measured(self, ship: Ship) -> Ship:
        """The ship with the engine that it turned out to have."""
        if self.engine is None:
            return ship
        vehicle = ship.vehicle._replace(thrust=self.engine[0], exhaust_speed=self.engine[1])
        return Ship(ship.context._replace(vehicle=vehicle), ship.row)
