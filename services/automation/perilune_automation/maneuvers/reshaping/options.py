"""The impulses that could come next on the way to a shape, each priced with those that would have to follow it."""

import math
from collections.abc import Iterator
from typing import Literal, NamedTuple

from perilune_automation.command import Command
from perilune_automation.maneuvers.insertion.steering import heading
from perilune_automation.maneuvers.reshaping.shape import Shape
from perilune_automation.prediction import Trial
from perilune_automation.ship import Ship
from perilune_shared.dynamics.records import Cause
from perilune_shared.orbits.anomaly import time_to_apsides
from perilune_shared.orbits.elements import apsides, orbit_normal, orbital_period
from perilune_shared.orbits.vectors import ZERO, Vector, add, blend, cross, dot, norm, reject, rotate, scale, sub, unit

_LEVEL = 1e-5
"""A flight path angle below this is an apsis."""
_NEAR_THE_NODE = 0.01
BRIEF = 0.02
"""A burn that takes no more than this share of a circuit may keep one direction."""


class Option(NamedTuple):
    point: Ship
    """The ship where the impulse would be."""
    kind: Literal["level", "reach", "tilt"]
    """To make this point an apsis and put the other at `aim`; only to put an apsis at `aim`; or to turn the plane."""
    aim: float
    later: float = 0.0
    """The Δv that would remain to be spent."""
    inclination: float | None = None
    radius: float | None = None
    """Where a long burn should level off, if that is not at the point's own radius."""
    far_side: Vector | None = None

    @property
    def push(self) -> Vector | None:
        """None if no impulse here does it."""
        ship, up = self.point, self.point.up
        mu, radius, climb = ship.body.mu, norm(ship.position), dot(ship.velocity, up)
        if self.kind == "tilt":
            return sub(rotate(ship.velocity, up, self.aim), ship.velocity)
        if self.kind == "level":
            return sub(scale(apsis_speed(mu, radius, self.aim), heading(ship, self.inclination)), ship.velocity)
        if abs(self.aim - radius) < 1e-9 * radius:
            return None
        square = apsis_speed(mu, radius, self.aim) ** 2 - climb**2 / (1.0 - (radius / self.aim) ** 2)
        course = reject(ship.velocity, up)
        return blend(math.sqrt(square), heading(ship, None), -1.0, course) if square > 0.0 else None


def apsis_speed(mu: float, radius: float, opposite: float) -> float:
    return math.sqrt(2.0 * mu * opposite / (radius * (radius + opposite)))


def circuit(ship: Ship) -> float:
    """The period of a circular orbit at the ship's radius: the time scale of its motion here."""
    return math.tau * math.sqrt(norm(ship.position) ** 3 / ship.body.mu)


def is_safe(ship: Ship) -> bool:
    """Whether it could stay in this orbit."""
    periapsis, apoapsis = apsides(ship.body.mu, ship.position, ship.velocity)
    return periapsis > ship.body.clear_radius and apoapsis < ship.body.soi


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


def coming_apsides(ship: Ship) -> list[Ship]:
    """The next two as they would really be flown, for as long as they clear the ground and the air."""
    climb = dot(ship.velocity, ship.up)
    is_level = abs(climb) <= _LEVEL * norm(ship.velocity)
    rising = dot(ship.velocity, ship.velocity) * norm(ship.position) > ship.body.mu if is_level else climb > 0.0
    found, point = [ship] if is_level else [], ship
    while len(found) < 2 and (rising or apsides(ship.body.mu, point.position, point.velocity)[0] > ship.body.radius):
        there = foresee(point, Command(wake_anomaly=math.pi if rising else 0.0))
        if there is None or norm(there.position) < ship.body.clear_radius:
            break
        found.append(point := there)
        rising = not rising
    return [point for point in found if norm(point.position) >= ship.body.clear_radius]


def sizing_options(shape: Shape, ship: Ship, far_side: Vector | None) -> Iterator[Option]:
    """`far_side` is where the last burn meant to bring the ship to its radius. J2 may keep that from being an apsis."""
    turning_points = coming_apsides(ship)
    if far_side and (point := foresee(ship, Command(wake_bearing=far_side))):
        turning_points.append(point)
    options = [option for point in turning_points for option in _levelling(shape, point, is_apsis=True)]
    if ship not in turning_points:
        options += [*_levelling(shape, ship, is_apsis=False), *_reaching(shape, ship)]
    is_on_course = any(not option.later and option.point in turning_points for option in options)
    yield from (option for option in options if not (option.later and is_on_course))
    low, high = apsides(ship.body.mu, ship.position, ship.velocity)
    crosses = shape.is_circular and low < shape.apoapsis < high
    if crosses and (point := foresee(ship, Command(wake_altitude=shape.apoapsis - ship.body.radius))):
        yield Option(point, "level", shape.apoapsis)


def tilting_options(shape: Shape, ship: Ship) -> Iterator[Option]:
    """At either node or, from the equator, at once."""
    node = cross(ship.body.pole, orbit_normal(ship.position, ship.velocity))
    if norm(node) < 1e-4:
        yield from (Option(point, "tilt", shape.tilt_error(ship)) for point in [ship, *coming_apsides(ship)])
        return
    for sense in (1.0, -1.0):
        if point := foresee(ship, Command(wake_bearing=unit(scale(sense, node)))):
            yield Option(point, "tilt", sense * (shape.tilt_error(point) or shape.tilt_error(ship)))


def _ends(shape: Shape) -> set[tuple[float, float]]:
    return {(shape.periapsis, shape.apoapsis), (shape.apoapsis, shape.periapsis)}


def _levelling(shape: Shape, point: Ship, is_apsis: bool) -> Iterator[Option]:
    body, radius = point.body, norm(point.position)
    # A plane is turned on the way only where that is cheap: at the top of the orbit near a node, or before it has one.
    at_a_high_node = abs(dot(point.up, body.pole)) < _NEAR_THE_NODE and radius > 0.9 * shape.apoapsis
    is_brief = point.burn_time(abs(shape.tilt_error(point)) * norm(point.velocity)) < BRIEF * circuit(point)
    is_suborbital = apsides(body.mu, point.position, point.velocity)[0] < body.radius
    inclination = shape.inclination if (at_a_high_node and is_brief) or (is_suborbital and is_apsis) else None
    for here, opposite in sorted(_ends(shape)):
        last = Option(point, "level", opposite, 0.0, inclination)
        leeway = 0.7 * shape.tolerance(here, body)
        if shape.is_circular and is_apsis:  # a long burn can steer to the radius
            gain = norm(last.push or point.velocity)
            steerable = 0.02 * gain * point.burn_time(gain) if gain > 0.05 * norm(point.velocity) else 0.0
            last, leeway = last._replace(radius=here), leeway + min(steerable, 0.02 * here)
        if abs(radius - here) <= leeway:
            yield last
        elif here > radius or radius >= body.clear_radius:
            later = abs(apsis_speed(body.mu, here, opposite) - apsis_speed(body.mu, here, radius))
            yield Option(point, "level", here, later, inclination)


def _reaching(shape: Shape, ship: Ship) -> Iterator[Option]:
    mu = ship.body.mu
    for there, opposite in sorted(_ends(shape)):
        option = Option(ship, "reach", there)
        if push := option.push:
            velocity = add(ship.velocity, push)
            arrives_first = there > norm(ship.position) and dot(velocity, ship.position) > 0.0
            departs = there < norm(ship.position) and dot(velocity, ship.position) > 0.0
            low, high = apsides(mu, ship.position, velocity)
            if (arrives_first or low > ship.body.clear_radius) and not (departs and high > ship.body.soi):
                arrival_speed = norm(cross(ship.position, velocity)) / there
                yield option._replace(later=abs(apsis_speed(mu, there, opposite) - arrival_speed))
