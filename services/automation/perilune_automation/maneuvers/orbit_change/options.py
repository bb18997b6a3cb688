"""An option for the next impulse of an orbit change, and the laws that give that impulse.

A law says what the orbit is to be afterwards, in terms of the point where it is applied and of one radius, its aim. So
it still holds when the point has been found again in the real dynamics, or the aim has been moved to allow for them.
"""

import math
from typing import NamedTuple

from perilune_automation.guidance.command import Command
from perilune_automation.guidance.prediction import Trial
from perilune_automation.guidance.ship import Cause, Ship
from perilune_automation.maneuvers.orbit_change.insertion.steering import heading
from perilune_shared.orbits.anomaly import time_to_apsides
from perilune_shared.orbits.elements import orbital_period
from perilune_shared.orbits.formulae import apsis_speed
from perilune_shared.orbits.vectors import ZERO, Vector, blend, dot, norm, reject, rotate, sub, unit

_PROJECTIONS = 8


class Level(NamedTuple):
    """Makes this point an apsis, with the other at the aim."""

    inclination: float | None = None
    radius: float | None = None
    """Where a long burn should level off, if that is not at the point's own radius."""

    def impulse(self, ship: Ship, aim: float) -> Vector | None:
        return _change(ship, 0.0, apsis_speed(ship.body.mu, norm(ship.position), aim), heading(ship, self.inclination))


class Reach(NamedTuple):
    """Puts an apsis at the aim, by a change in the horizontal speed alone."""

    def impulse(self, ship: Ship, aim: float) -> Vector | None:
        climb = dot(ship.velocity, ship.up)
        speed = _speed_to_reach(ship, aim, climb)
        return _change(ship, climb, speed, heading(ship, None)) if speed else None


class Deflect(NamedTuple):
    """Puts the periapsis at the aim by the least impulse, whatever that does to the apoapsis."""

    inclination: float | None

    def impulse(self, ship: Ship, aim: float) -> Vector | None:
        radius, course = norm(ship.position), heading(ship, self.inclination)
        if aim >= radius:
            return None
        climb = climb_now = dot(ship.velocity, ship.up)
        for _ in range(_PROJECTIONS):  # such velocities lie on a hyperbola, and this finds its nearest point
            speed = _speed_to_reach(ship, aim, climb)
            slope = climb / (speed * ((radius / aim) ** 2 - 1.0))
            climb += (climb_now - climb + slope * (dot(ship.velocity, course) - speed)) / (1.0 + slope * slope)
        return _change(ship, climb, _speed_to_reach(ship, aim, climb), course)


class Join(NamedTuple):
    """Turns the plane about the vertical, and makes this the point of a conic that has these e·cos ν and e·sin ν."""

    turn: float
    e_cos: float
    e_sin: float

    def impulse(self, ship: Ship, aim: float) -> Vector | None:
        speed = math.sqrt(ship.body.mu / (norm(ship.position) * (1.0 + self.e_cos)))
        return _change(ship, speed * self.e_sin, speed * (1.0 + self.e_cos), _turned(ship, self.turn))


class Arc(NamedTuple):
    """Turns the plane, adds to the tangent of the flight path angle, and is at the aim after sweeping an angle."""

    turn: float
    slope: float
    sweep: float

    def impulse(self, ship: Ship, aim: float) -> Vector | None:
        radius, cosine = norm(ship.position), math.cos(self.sweep)
        slope = dot(ship.velocity, ship.up) / norm(reject(ship.velocity, ship.up)) + self.slope
        if (bend := 1.0 / aim - (cosine - slope * math.sin(self.sweep)) / radius) <= 0.0:
            return None
        speed = math.sqrt(ship.body.mu * (1.0 - cosine) / bend) / radius
        return _change(ship, slope * speed, speed, _turned(ship, self.turn))


class Option(NamedTuple):
    point: Ship
    """The ship where the impulse would be."""
    law: Level | Reach | Deflect | Join | Arc
    aim: float
    later: float = 0.0
    """The Δv that would remain to be spent."""
    then: float | None = None
    """If the next impulse is the last, and levels off at the aim: the radius of the opposite apsis."""
    is_on_course: bool = False
    """Whether it is the last impulse, at an apsis or where the impulse before it was aimed."""
    is_detour: bool = False
    """Whether it climbs above both orbits, for a burn that is cheaper there."""
    far_side: Vector | None = None
    miss: float = 0.0
    """Once it has been corrected: the direction of the next impulse, and how far from its radius the ship would be."""
    seen: Ship | None = None
    """The point on its mean orbit, if that is what the law speaks of."""

    @property
    def impulse(self) -> Vector | None:
        """None if the law cannot be met here."""
        return self.law.impulse(self.seen or self.point, self.aim)

    @property
    def delta_v(self) -> float:
        return norm(self.impulse or ZERO) + self.later


def _change(ship: Ship, climb: float, speed: float, course: Vector) -> Vector:
    return sub(blend(climb, ship.up, speed, course), ship.velocity)


def _turned(ship: Ship, turn: float) -> Vector:
    return rotate(unit(reject(ship.velocity, ship.up)), ship.up, turn)


def _speed_to_reach(ship: Ship, apsis: float, climb: float) -> float:
    """The horizontal speed that, with this rate of climb, gives an apsis at this radius; zero if none does."""
    radius = norm(ship.position)
    if abs(apsis - radius) < 1e-9 * radius:
        return 0.0
    square = apsis_speed(ship.body.mu, radius, apsis) ** 2 - climb**2 / (1.0 - (radius / apsis) ** 2)
    return math.sqrt(max(square, 0.0))


def foresee(ship: Ship, command: Command, impulse: Vector = ZERO) -> Ship | None:
    """The ship when a coasting command's condition is met, unless it leaves its orbit or goes right round first."""
    trial = Trial(ship)
    velocity = trial.fly(Command(impulse=impulse)).velocity if any(impulse) else ship.velocity
    period = orbital_period(ship.body.mu, ship.position, velocity)
    wait = period if period < math.inf else time_to_apsides(ship.body.mu, ship.position, velocity)[0]
    if wait == math.inf:
        return None
    there = trial.fly(command._replace(wake_time=min(ship.time + 1.2 * wait + 1.0, ship.world.system.end)))
    return there if there.cause in (Cause.ANOMALY, Cause.ALTITUDE, Cause.BEARING) else None
