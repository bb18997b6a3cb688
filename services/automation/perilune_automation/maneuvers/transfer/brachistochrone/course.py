"""A brachistochrone as it is stored and flown: a burn, a coast, and another burn."""

import math
from bisect import bisect_right
from typing import NamedTuple

from perilune_automation.guidance.command import Command
from perilune_automation.guidance.prediction import Trial
from perilune_automation.guidance.ship import Ship
from perilune_shared.dynamics.records import Attitude, Cause
from perilune_shared.orbits.vectors import ZERO, Vector, along, scale, sub

ALIGNED = 0.005
"""The engine is lit when the ship points within this angle of its direction."""


class Burn(NamedTuple):
    """The thrust follows a vector that moves evenly from knot to knot: the linear tangent law, in pieces."""

    times: tuple[float, ...]
    directions: tuple[Vector, ...]
    throttle: float = 1.0

    @property
    def ignition(self) -> float:
        return self.times[0]

    @property
    def cutoff(self) -> float:
        return self.times[-1]

    @property
    def duration(self) -> float:
        return self.cutoff - self.ignition

    def command(self, time: float) -> Command:
        """For a time before cut-off. It holds until the next knot."""
        knot = bisect_right(self.times, time)
        if knot == 0:
            return Command(Attitude.DIRECTION, self.directions[0], wake_time=self.ignition)
        (since, until), (first, last) = self.times[knot - 1 : knot + 1], self.directions[knot - 1 : knot + 1]
        turn = scale(1.0 / (until - since), sub(last, first))
        return Command(Attitude.DIRECTION, along(first, time - since, turn), turn, self.throttle, wake_time=until)

    def after(self, time: float) -> "Burn":
        """What is left of it."""
        if time >= self.cutoff:
            return Burn((time,), self.directions[-1:], self.throttle)
        if (knot := bisect_right(self.times, time)) == 0:
            return self
        return Burn((time, *self.times[knot:]), (self.command(time).direction, *self.directions[knot:]), self.throttle)


class Course(NamedTuple):
    boost: Burn
    brake: Burn
    end: tuple[Vector, Vector]
    """The position and velocity that it arrives with, about the goal's body."""
    trim: Vector = ZERO
    """A small change of velocity that it needs at once."""

    @property
    def arrival(self) -> float:
        return self.brake.cutoff

    @property
    def coast(self) -> float:
        return self.brake.ignition - self.boost.cutoff

    def after(self, time: float) -> "Course":
        return Course(self.boost.after(time), self.brake.after(time), self.end)

    def arriving(self, time: float) -> "Course":
        """With its coast lengthened to suit."""
        return self._replace(brake=self.brake._replace(times=tuple(t + time - self.arrival for t in self.brake.times)))

    def fuel(self, ship: Ship) -> float:
        firing = self.boost.duration * self.boost.throttle + self.brake.duration * self.brake.throttle
        return firing * ship.vehicle.thrust / ship.vehicle.exhaust_speed

    def delta_v(self, ship: Ship) -> float:
        return delta_v_of(self.fuel(ship), ship)


def delta_v_of(fuel: float, ship: Ship) -> float:
    return -ship.vehicle.exhaust_speed * math.log1p(-min(fuel / ship.mass, 0.999))


def turning_time(ship: Ship) -> float:
    """To turn end over end."""
    return ship.slew_time(math.pi, ALIGNED)


def forecast(course: Course, ship: Ship, until: float) -> Ship | None:
    """The ship at a later time, by the real dynamics. None if it meets the ground or runs dry first."""
    trial = Trial(ship)
    while ship.time < until:
        command = (course.boost if ship.time < course.boost.cutoff else course.brake).command(ship.time)
        ship = trial.fly(command._replace(wake_time=min(until, command.wake_time or until)))
        if ship.cause in (Cause.CONTACT, Cause.FUEL_EMPTY):
            return None
    return ship
