"""Estimates of the burn at one end of a trip. An arrival is described with time reversed, so both are departures."""

import math
from typing import NamedTuple

from perilune_shared.orbits.elements import orbit_normal, orbital_period
from perilune_shared.orbits.kepler import propagate
from perilune_shared.orbits.vectors import ZERO, Vector, along, angle_about, blend, dot, norm, rotate, sub, unit
from perilune_shared.world.bodies import Body

_PIECES = 5
_PLACES = 16
_ASKEW = (0.0036, -0.0048, 0.008)
"""Keeps a guess off the exact centre of a body on the line, where no way round is better than another."""


class End(NamedTuple):
    body: Body
    position: Vector
    velocity: Vector
    centre: tuple[Vector, Vector]
    """Its body's state about the one that both ends go round."""

    @property
    def gravity(self) -> float:
        return self.body.mu / dot(self.position, self.position)

    @property
    def radian(self) -> float:
        """The time in which a circular orbit here turns through one."""
        return math.sqrt(norm(self.position) / self.gravity)


class Push(NamedTuple):
    end: End
    size: float
    aim: Vector
    """The direction that it ends in."""
    excess: Vector | None = None
    """For a climb out of the end's gravity well, the velocity to leave it with."""


def direct(end: End, change: Vector) -> Push:
    return Push(end, norm(change), unit(change))


def climb(end: End, excess: Vector) -> Push:
    """Priced as from the best place in the orbit."""
    escape_squared, speed = 2.0 * end.body.mu / norm(end.position), norm(end.velocity)
    if speed * speed > 2.0 * escape_squared:  # the well does not hold it
        return direct(end, sub(excess, end.velocity))
    return Push(end, abs(math.sqrt(dot(excess, excess) + escape_squared) - speed), unit(excess), excess)


def with_gravity_loss(push: Push, acceleration: float) -> Push:
    """A weak engine's climb costs nearly what a spiral does: most of the orbital speed, and most of the excess."""
    if push.excess is None:
        return push
    strength = acceleration / push.end.gravity
    spiral = norm(push.end.velocity) * (1.0 - 0.8 * strength**0.25) + 0.8 * norm(push.excess)
    return push._replace(size=push.size + max(spiral - push.size, 0.0) / (1.0 + strength / 0.2))


def as_impulse(push: Push) -> Push:
    """The hyperbola through a point with a given asymptote has a closed form."""
    if push.excess is None:
        return push
    end, half = push.end, 0.5 * norm(push.excess)
    up = unit(end.position)
    mean = math.sqrt(end.body.mu / (norm(end.position) * max(1.0 + dot(up, push.aim), 1e-6)) + half * half)
    return direct(end, sub(blend(mean + half, push.aim, mean - half, up), end.velocity))


def best_impulse(push: Push) -> tuple[Push, float]:
    """From the best place in the end's orbit, and how much later that comes."""
    end = push.end
    lap = orbital_period(end.body.mu, end.position, end.velocity)
    options = []
    for delay in (lap * (k / _PLACES - 0.5) for k in range(_PLACES)):
        position, velocity = propagate(end.body.mu, end.position, end.velocity, delay)
        options.append((as_impulse(push._replace(end=end._replace(position=position, velocity=velocity))), delay))
    return min(options, key=lambda option: option[0].size)


def knots(push: Push, duration: float) -> tuple[list[float], tuple[Vector, ...]]:
    """Their times from the trip's end, closer together where gravity bends the path quickly, and their directions.

    A climb starts prograde, and swings round to its aim as the ship leaves the well. On the way out, an acceleration a
    against a gravity g spirals through g/4a radians.
    """
    end, duration = push.end, max(duration, 1e-3)
    acceleration = max(push.size, 1e-9) / duration
    normal, aim = orbit_normal(end.position, end.velocity), push.aim if push.aim != ZERO else unit(end.position)
    spiral = min(0.25 * end.gravity / acceleration, duration / end.radian, 20.0) if push.excess else 0.0
    usual = 0.5 + max(spiral, 0.6)
    swing = usual + math.remainder(angle_about(normal, end.velocity, aim) - usual, math.tau) if push.excess else 0.0
    leaving = math.sqrt(norm(end.position) / (end.gravity + 0.25 * acceleration)) * max(1.0, 0.8 * spiral)
    pieces = _PIECES + int(spiral)
    spans = [leaving * math.expm1(math.log1p(duration / leaving) * k / pieces) for k in range(pieces + 1)]
    turns = [-swing * math.exp(-((0.5 * span / leaving) ** 1.3)) for span in spans]
    return spans, tuple(along(rotate(aim, normal, turn), 1.0, _ASKEW) for turn in turns)
