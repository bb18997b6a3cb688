"""First guesses at a course, from conics and straight lines. None of them is right, and most need only be near."""

import math
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from perilune_automation.maneuvers.rendezvous.brachistochrone.course import Burn, Course, delta_v_of, turning_time
from perilune_automation.maneuvers.rendezvous.brachistochrone.shooting import Limits
from perilune_automation.maneuvers.rendezvous.brachistochrone.trip import Trip
from perilune_shared.orbits.elements import orbit_normal
from perilune_shared.orbits.lambert import lambert
from perilune_shared.orbits.vectors import (
    ZERO,
    Vector,
    add,
    along,
    angle_about,
    cross,
    dot,
    norm,
    perpendicular,
    reject,
    rotate,
    scale,
    sub,
    unit,
)  # fmt: skip
from perilune_shared.world.bodies import Body

BRAKING_THROTTLE = 0.98
"""The rest is kept in hand, for corrections."""
_KNOTS = 6
_WAITS = 8
_GROWTH = 1.12
"""Each flight time that is tried is this much longer than the last."""
_ASKEW = (0.0036, -0.0048, 0.008)
"""Keeps a guess off the exact centre of a body on the line, where no way round is better than another."""


class End(NamedTuple):
    """An end of the trip. The arrival is described with time reversed, so that both are departures."""

    body: Body
    position: Vector
    velocity: Vector
    centre: tuple[Vector, Vector]
    """Its body's state about the one that both ends go round."""


class Push(NamedTuple):
    """The burn at one end: its Δv, and the direction that it ends in."""

    end: End
    size: float
    aim: Vector
    swing: float = 0.0
    """The angle through which it turns to that direction, about the orbit's normal, as it climbs out of the well."""


class Guess(NamedTuple):
    ignition: float
    arrival: float
    boost: Push
    brake: Push

    @property
    def delta_v(self) -> float:
        return self.boost.size + self.brake.size


def families(trip: Trip, limits: Limits) -> Iterator[list[Guess]]:
    """For each wait and each kind of path, the guesses that the engine has time for, from the quickest on."""
    ship, turning = trip.ship, turning_time(trip.ship)
    arrivals = _arrivals(trip, limits)
    ignitions = _ignitions(trip, limits)
    angles = [0.0] if trip.goal else [0.1, 1.5, 3.0]
    for ignition, angle in product(ignitions, angles):
        start = End(
            ship.body, *trip.adrift.state(ship.body, ignition), trip.system.state(ship.body, trip.common, ignition)
        )
        found: dict[str, list[Guess]] = {}
        for arrival in (time for time in arrivals if time > ignition + turning):
            for kind, boost, brake in _pushes(trip, start, _finish(trip, start, arrival, angle), arrival - ignition):
                if ship.burn_time(boost.size + brake.size) + turning < arrival - ignition:
                    found.setdefault(kind, []).append(Guess(ignition, arrival, boost, brake))
        yield from found.values()


def course_of(guess: Guess, trip: Trip) -> Course:
    ship, end = trip.ship, guess.brake.end
    throttle = max(BRAKING_THROTTLE, ship.vehicle.min_throttle)
    boosting = ship.burn_time(guess.boost.size)
    braking = (ship.burn_time(guess.delta_v) - boosting) / throttle
    spans, directions = _knots(guess.boost, boosting)
    boost = Burn(tuple(guess.ignition + span for span in spans), directions)
    spans, directions = _knots(guess.brake, braking)
    arrival = max(guess.arrival, boost.cutoff + turning_time(ship) + braking)
    brake = Burn(tuple(arrival - span for span in reversed(spans)), directions[::-1], throttle)
    return Course(boost, brake, (end.position, scale(-1.0, end.velocity)))


def _ignitions(trip: Trip, limits: Limits) -> list[float]:
    """Round one orbit, unless the ship is too far out for that to help."""
    ship, (earliest, latest) = trip.ship, limits.ignition
    circuit = math.tau * math.sqrt(norm(ship.position) ** 3 / ship.body.mu)
    return [time for k in range(_WAITS) if (time := earliest + circuit * k / _WAITS) <= latest]


def _arrivals(trip: Trip, limits: Limits) -> list[float]:
    """From less than a dash through empty space would take, to more than a few orbits."""
    ship, (position, _) = trip.ship, trip.adrift.state(trip.common, trip.ship.time)
    distance = max(abs(trip.distance - trip.radius), 1.0)
    dash = 2.0 * math.sqrt(distance * ship.vehicle.dry_mass / ship.vehicle.thrust) + 2.0 * turning_time(ship)
    cruise = 2.0 * distance / max(delta_v_of(limits.fuel, ship), 1e-3)
    reach = max(norm(position), 0.5 * (distance + norm(position)), trip.radius)
    orbit = math.tau * math.sqrt(reach**3 / trip.common.mu)
    stop = ship.burn_time(2.0 * norm(ship.velocity))
    shortest = 0.5 * min(dash, orbit)
    longest = max(4.0 * dash, 4.0 * stop, min(10.0 * cruise, 3.0 * orbit))
    longest = min(longest, limits.arrival - limits.ignition[0], trip.system.end - limits.ignition[0])
    count = min(2 + int(math.log(max(longest / shortest, 1.0)) / math.log(_GROWTH)), 60)
    return [limits.ignition[0] + span for span in np.geomspace(min(shortest, longest), longest, count).tolist()]


def _finish(trip: Trip, start: End, time: float, angle: float) -> End:
    """With no goal, it is in the orbit to be reached, `angle` on from where the ship is now."""
    centre = trip.system.state(trip.body, trip.common, time)
    if trip.goal:
        position, velocity = trip.goal.state(trip.body, time)
    else:
        up = unit(sub(add(start.centre[0], start.position), centre[0]))
        normal = orbit_normal(start.position, start.velocity) if start.body is trip.body else trip.body.pole
        normal = unit(reject(normal, up)) if norm(cross(normal, up)) > 1e-6 else perpendicular(up)
        up = rotate(up, normal, angle)
        position, velocity = scale(trip.radius, up), scale(math.sqrt(trip.body.mu / trip.radius), cross(normal, up))
    return End(trip.body, position, scale(-1.0, velocity), (centre[0], scale(-1.0, centre[1])))


def _pushes(trip: Trip, start: End, finish: End, span: float) -> Iterator[tuple[str, Push, Push]]:
    """Along a conic of the common body, either way round; or along a straight line from a climb out of its well."""
    ends, common = (start, finish), trip.common
    places = [end.position if end.body is common else end.centre[0] for end in ends]
    pace = [end.velocity if end.body is common else end.centre[1] for end in ends]
    normal = orbit_normal(places[0], pace[0])
    orbits = span * math.sqrt(common.mu / (0.5 * (norm(places[0]) + norm(places[1]))) ** 3) / math.tau
    arcs = [(1.0, 0, False), (-1.0, 0, False)]
    arcs += [
        (1.0, laps, larger) for laps in range(max(1, int(orbits) - 1), int(orbits + 1.2)) for larger in (False, True)
    ]
    for sense, laps, larger in arcs:
        if arc := lambert(common.mu, places[0], places[1], span, scale(sense, normal), laps, larger):
            changes = sub(arc[0], pace[0]), sub(scale(-1.0, arc[1]), pace[1])
            boost, brake = (_push(end, change, common) for end, change in zip(ends, changes, strict=True))
            yield f"conic {sense} {laps} {larger}", *_lengthened(trip, boost, brake, span)
    for low, high in ((0, 1), (1, 0)):
        if ends[low].body is common and norm(places[high]) > 2.0 * norm(places[low]):
            speed, radius = norm(places[high]) / span, norm(places[high])
            course = scale(speed, unit(places[high]))
            excess = math.sqrt(max(speed * speed - 2.0 * common.mu / radius, 0.01 * speed * speed))
            climb, other = (
                _climb(ends[low], scale(excess, unit(course))),
                _push(ends[high], sub(scale(-1.0, course), pace[high]), common),
            )
            yield "line", *_lengthened(trip, *((climb, other) if low == 0 else (other, climb)), span)


def _push(end: End, change: Vector, common: Body) -> Push:
    return Push(end, norm(change), unit(change)) if end.body is common else _climb(end, change)


def _climb(end: End, excess: Vector) -> Push:
    """Out of a well, to leave it with this velocity: prograde at first, then round to where it is going."""
    mu, radius, speed = end.body.mu, norm(end.position), norm(end.velocity)
    if speed * speed * radius > 4.0 * mu:  # it is not held, so it only has to change its velocity
        return Push(end, norm(sub(excess, end.velocity)), unit(sub(excess, end.velocity)))
    size = abs(math.sqrt(dot(excess, excess) + 2.0 * mu / radius) - speed)
    swing = angle_about(orbit_normal(end.position, end.velocity), end.velocity, excess)
    return Push(end, size, unit(excess), swing + math.tau if swing < -2.0 else swing)


def _lengthened(trip: Trip, boost: Push, brake: Push, span: float) -> tuple[Push, Push]:
    """A burn that takes time covers only half the ground of an impulse meanwhile, so it has to be longer."""
    share = min(trip.ship.burn_time(boost.size + brake.size) / span, 0.5)
    factor = 2.0 / (1.0 + math.sqrt(1.0 - 2.0 * share)) * (1.0 if share < 0.5 else 9.0)
    return boost._replace(size=boost.size * factor), brake._replace(size=brake.size * factor)


def _knots(push: Push, duration: float) -> tuple[list[float], tuple[Vector, ...]]:
    """Their times from the trip's end, closer together where gravity bends the path quickly, and their directions."""
    end, duration = push.end, max(duration, 1e-3)
    radius, acceleration = norm(end.position), max(push.size, 1e-6) / duration
    escape = math.sqrt(radius / (end.body.mu / radius**2 + 0.25 * acceleration))
    spans = [escape * math.expm1(math.log1p(duration / escape) * k / (_KNOTS - 1)) for k in range(_KNOTS)]
    normal, aim = orbit_normal(end.position, end.velocity), push.aim if push.aim != ZERO else unit(end.position)
    left = [math.exp(-((span / (2.0 * escape)) ** 1.5)) for span in spans]
    return spans, tuple(along(rotate(aim, normal, -push.swing * share), 1.0, _ASKEW) for share in left)
