"""A feedback law of the Q-law's kind: thrust goes where it most quickly lowers an estimate of the Δv that is left.

The estimate is Edelbaum's (1961) Δv between circular orbits, with the change of eccentricity added to its angle. So the
law follows his optimum, and climbs to turn a plane. It beats his Δv, since its yaw varies round each revolution.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

from perilune_automation.guidance.ship import Ship
from perilune_automation.maneuvers.spiral.orbits import Orbit
from perilune_shared.orbits.formulae import circular_speed
from perilune_shared.orbits.vectors import (
    Vector,
    X,
    Y,
    Z,
    along,
    angle_between,
    blend,
    cross,
    dot,
    norm,
    rotate,
    scale,
    sub,
    unit,
    vector,
)

PER_TILT, PER_ECCENTRICITY = 0.5 * math.pi, 0.649
"""What steady thrust pays, in orbital speeds, for a radian of tilt and for a unit of eccentricity (Edelbaum, 1961)."""
_DIFFERENCE_STEP = 1e-8
_HIGHEST, _FARTHEST = 0.15, 16.0
"""A spiral climbs to turn its plane no higher than this share of the sphere of influence, or this many of its goals."""
BEARABLE_DRAG = 0.05
"""A spiral keeps above the air whose drag is this share of its thrust."""
_BARRIER_SLOPE = 2.0
"""Well below the floor, this many orbital speeds are added to the estimate for each e-fold of the periapsis. That is
four times what it costs to raise an orbit, so climbing comes first."""


class Room(NamedTuple):
    """The radii that a spiral keeps between, unless it starts or ends outside them."""

    floor: float
    ceiling: float
    band: float
    """The depth below the floor over which the steering turns to a climb."""

    @classmethod
    def on_the_way(cls, ship: Ship, aim: Orbit) -> "Room":
        body = ship.body
        floor = max(body.radius + body.safe_orbit_altitude, 1.001 * body.clear_radius)
        while floor < aim.periapsis and drag_at(ship, floor) > BEARABLE_DRAG * ship.max_acceleration:
            floor += 0.05 * (floor - body.radius)
        floor, ceiling = min(floor, aim.periapsis), min(_HIGHEST * body.soi, _FARTHEST * aim.semi_major_axis)
        return cls(floor, max(ceiling, aim.semi_major_axis), max(0.25 * (floor - body.clear_radius), 1e-4 * floor))


def drag_at(ship: Ship, radius: float) -> float:
    """The ship's drag in a circular orbit."""
    density = ship.body.atmosphere.density(radius - ship.body.radius) if ship.body.atmosphere else 0.0
    return 0.5 * density * ship.body.mu / radius * ship.vehicle.drag_area / ship.mass


def reshaping(orbit: Orbit, aim: Orbit) -> float:
    """The Δv that turns one orbit's eccentricity vector into another's, in orbital speeds."""
    ends = _as_angle(orbit.eccentricity), _as_angle(aim.carried(aim.eccentricity, orbit))
    return PER_ECCENTRICITY * norm(sub(*ends))


def tilting(orbit: Orbit, aim: Orbit) -> float:
    """The Δv that turns one orbit's plane into another's, in orbital speeds. It is least about the line of apsides."""
    hinge = unit(cross(orbit.momentum, aim.momentum))
    midway = blend(0.5, orbit.eccentricity, 0.5, aim.carried(aim.eccentricity, orbit))
    easing = 1.0 - 5.0 * dot(hinge, midway) ** 2 / (1.0 + 4.0 * dot(midway, midway))
    return PER_TILT * angle_between(orbit.momentum, aim.momentum) * math.sqrt(easing)


def _as_angle(eccentricity: Vector) -> Vector:
    """The vector with the arcsine of its length, which steady thrust changes at the same rate on any ellipse."""
    return scale(math.asin(norm(eccentricity)), unit(eccentricity))


def delta_v_to_go(orbit: Orbit, aim: Orbit, slowest: float = 0.0) -> float:
    """Edelbaum's Δv is a straight line in a plane whose radius is the orbital speed, and whose angle is the turn.

    Where that line would pass below the `slowest` speed, and so too high, it goes round the circle of that speed.
    """
    speeds, angle = (orbit.speed, aim.speed), math.hypot(tilting(orbit, aim), reshaping(orbit, aim))
    around = angle - sum(math.acos(min(slowest / speed, 1.0)) for speed in speeds)
    if around > 0.0:
        return slowest * around + sum(math.sqrt(max(speed**2 - slowest**2, 0.0)) for speed in speeds)
    return math.hypot(speeds[0] - speeds[1], 2.0 * math.sqrt(speeds[0] * speeds[1]) * math.sin(0.5 * angle))


def slowest_speed(orbit: Orbit, room: Room) -> float:
    return min(circular_speed(orbit.body.mu, room.ceiling), orbit.speed)


def _barrier(orbit: Orbit, room: Room) -> float:
    """A penalty for a periapsis below the floor. It overlooks an eccentricity that moves it by less than the band."""
    size = orbit.semi_major_axis
    depth = room.floor - size + math.hypot(size * norm(orbit.eccentricity), room.band) - room.band
    slope = _BARRIER_SLOPE * circular_speed(orbit.body.mu, room.floor) / room.floor
    return slope * (math.hypot(max(depth, 0.0), room.band) - room.band)


def steering(orbit: Orbit, aim: Orbit, room: Room, hold: float) -> tuple[Vector, Vector]:
    """The weights of `Attitude.PRIMER` that go down the estimate's gradient, turned as the orbit is in mid-hold."""
    (body, momentum, eccentricity), slowest = orbit, slowest_speed(orbit, room)

    def cost(momentum: Vector, eccentricity: Vector) -> float:
        moved = Orbit(body, momentum, eccentricity)
        return delta_v_to_go(moved, aim, slowest) + _barrier(moved, room)

    def descent(stepped: Callable[[Vector], float]) -> Vector:
        return vector([(here - stepped(axis)) / step for axis in (X, Y, Z)])

    here, step = cost(momentum, eccentricity), _DIFFERENCE_STEP
    on_momentum = descent(lambda axis: cost(along(momentum, step * norm(momentum), axis), eccentricity))
    on_eccentricity = descent(lambda axis: cost(momentum, along(eccentricity, step, axis)))
    node, periapsis = (0.5 * hold * orbit.precession).tolist()
    on_eccentricity = rotate(on_eccentricity, orbit.normal, periapsis)
    return rotate(on_momentum, body.pole, node), rotate(on_eccentricity, body.pole, node)
