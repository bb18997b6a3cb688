"""A plan as it is stored and flown: finite burns, and a chain of states that runs through them."""

import math
from typing import Literal, NamedTuple

from perilune_automation.guidance.ship import Ship
from perilune_shared.orbits.vectors import Vector, norm, rotate, unit

Role = Literal["plane_change", "phase", "departure", "bend", "trim", "arrival"]

SHORTEST_BURN = 1.0
"""A small burn is throttled down to last about this long."""


class Burn(NamedTuple):
    role: Role
    ignition: float
    push: Vector
    """Its Δv, along the direction that it has half-way through. A trim is zero until it is needed."""
    spin: Vector
    """The angular velocity of that direction."""

    def direction(self, since_middle: float) -> Vector:
        return rotate(unit(self.push), unit(self.spin), norm(self.spin) * since_middle)


class Knot(NamedTuple):
    place: float
    """From 0 to 1 through the first burn, from 1 to 2 through the coast after it, and so on."""
    body: int
    position: Vector
    velocity: Vector


class Terms(NamedTuple):
    """What a course has to keep to."""

    earliest: float
    """For its first ignition."""
    latest: float
    """For the departure's ignition."""
    shortest: float
    longest: float
    """From that ignition to the last cut-off."""
    floors: tuple[float, ...]
    """By body, the radius to stay above."""
    parabolic_about: int | None = None
    """Binds a draft. Later corrections are too small to matter to it."""
    departed: float | None = None


class Course(NamedTuple):
    burns: tuple[Burn, ...]
    knots: tuple[Knot, ...]
    terms: Terms
    end: float
    """The time of its last knot."""

    @property
    def delta_v(self) -> float:
        return sum(norm(burn.push) for burn in self.burns)

    def after_first_burn(self) -> "Course":
        knots = tuple(knot._replace(place=knot.place - 2.0) for knot in self.knots if knot.place >= 2.0)
        return self._replace(burns=self.burns[1:], knots=knots)

    def resumed(self, rest: Burn, share: float) -> "Course":
        """With the `rest` of its first burn, of which a share has been flown."""
        ahead = (knot for knot in self.knots if knot.place > share)
        knots = (
            knot._replace(place=max((knot.place - share) / (1.0 - share), 0.0)) if knot.place < 1.0 else knot
            for knot in ahead
        )
        return self._replace(burns=(rest, *self.burns[1:]), knots=(self.knots[0], *knots))


class Engine(NamedTuple):
    """A ship's main engine, with the thrust that it has been measured to give."""

    thrust: float
    exhaust_speed: float
    mass: float
    turning: float
    """The time to leave for turning before a burn."""

    @classmethod
    def of(cls, ship: Ship, gain: float) -> "Engine":
        turning = ship.slew_time(math.pi, 1e-3) + 1.0
        return cls(gain * ship.vehicle.thrust, ship.vehicle.exhaust_speed, ship.mass, turning)

    def full_throttle_time(self, size: float, spent: float = 0.0) -> float:
        """Of a burn that comes after `spent` m/s of others."""
        fuel = -self.mass * math.exp(-spent / self.exhaust_speed) * math.expm1(-size / self.exhaust_speed)
        return fuel * self.exhaust_speed / self.thrust

    def duration(self, size: float, spent: float = 0.0) -> float:
        return math.hypot(self.full_throttle_time(size, spent), SHORTEST_BURN)
