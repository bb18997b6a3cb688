"""First guesses at a course, from conics and straight lines. None of them is right, and most need only be near."""

import math
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from perilune_automation.guidance.ship import Ship
from perilune_automation.maneuvers.transfer.brachistochrone.course import Burn, Course, delta_v_of, turning_time
from perilune_automation.maneuvers.transfer.brachistochrone.pushes import (
    End,
    Push,
    as_impulse,
    best_impulse,
    climb,
    direct,
    knots,
    with_gravity_loss,
)
from perilune_automation.maneuvers.transfer.brachistochrone.shooting import Limits
from perilune_automation.maneuvers.transfer.brachistochrone.trip import Trip
from perilune_shared.orbits.elements import orbit_normal, orbital_period
from perilune_shared.orbits.lambert import lambert
from perilune_shared.orbits.vectors import add, cross, norm, perpendicular, reject, rotate, scale, sub, unit

_BRAKING_THROTTLE = 0.98
"""The rest is kept in hand, for corrections."""
_WAITS = 8
_GROWTH = 1.12
"""Each flight time that is tried is this much longer than the last."""
_BRIEF = 0.4
"""A burn during which the orbit turns through fewer radians than this is guessed as an impulse."""
_SPIRAL = 12.0
"""A weak one that takes more is a spiral, which a few knots cannot describe."""
_MOST_EXHAUST_SPEEDS = 6.0
"""A Δv of more would take a ship that is all fuel."""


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
            if norm((finish := _finish(trip, start, arrival, angle)).position) <= trip.body.clear_radius:
                break
            for kind, boost, brake in _pushes(trip, start, finish, arrival - ignition):
                boost = as_impulse(boost) if ship.burn_time(boost.size) < _BRIEF * start.radian else boost
                guess = Guess(ignition, arrival, *_lengthened(trip, boost, brake, arrival - ignition))
                if _suits_engine(guess, trip.ship):
                    found.setdefault(kind, []).append(guess)
        yield from found.values()


def course_of(guess: Guess, trip: Trip) -> Course:
    ship, (ignition, arrival, first, last) = trip.ship, guess
    if ship.burn_time(last.size) < _BRIEF * last.end.radian and last.excess:
        has_laps = orbital_period(trip.body.mu, last.end.position, last.end.velocity) < 0.3 * (arrival - ignition)
        last, sooner = best_impulse(last) if has_laps else (as_impulse(last), 0.0)
        arrival -= sooner
    throttle = max(_BRAKING_THROTTLE, ship.vehicle.min_throttle)
    boosting = ship.burn_time(first.size)
    braking = (ship.burn_time(first.size + last.size) - boosting) / throttle
    spans, directions = knots(first, boosting)
    boost = Burn(tuple(ignition + span for span in spans), directions)
    spans, directions = knots(last, braking)
    arrival = max(arrival, boost.cutoff + turning_time(ship) + braking)
    brake = Burn(tuple(arrival - span for span in reversed(spans)), directions[::-1], throttle)
    return Course(boost, brake, (last.end.position, scale(-1.0, last.end.velocity)))


def _suits_engine(guess: Guess, ship: Ship) -> bool:
    if guess.delta_v > _MOST_EXHAUST_SPEEDS * ship.vehicle.exhaust_speed:
        return False
    return ship.burn_time(guess.delta_v) + turning_time(ship) < guess.arrival - guess.ignition and not any(
        ship.max_acceleration < 0.02 * push.end.gravity and ship.burn_time(push.size) > _SPIRAL * push.end.radian
        for push in (guess.boost, guess.brake)
    )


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
    longest = max(4.0 * dash, 4.0 * stop, min(20.0 * cruise, 3.0 * orbit))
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
    kinds = [direct if end.body is common else climb for end in ends]
    for sense, laps, larger in arcs:
        if arc := lambert(common.mu, places[0], places[1], span, scale(sense, normal), laps, larger):
            boost, brake = kinds[0](start, sub(arc[0], pace[0])), kinds[1](finish, sub(scale(-1.0, arc[1]), pace[1]))
            yield f"conic {sense} {laps} {larger}", boost, brake
    for low, high in ((0, 1), (1, 0)):
        if ends[low].body is common and (radius := norm(places[high])) > 2.0 * norm(places[low]):
            speed, outward = radius / span, unit(places[high])
            excess = math.sqrt(max(speed * speed - 2.0 * common.mu / radius, 0.01 * speed * speed))
            inner = climb(ends[low], scale(excess, outward))
            outer = kinds[high](ends[high], sub(scale(-speed, outward), pace[high]))
            yield ("line", inner, outer) if low == 0 else ("line", outer, inner)


def _lengthened(trip: Trip, boost: Push, brake: Push, span: float) -> tuple[Push, Push]:
    """A burn that takes time covers only half the ground of an impulse meanwhile, so it has to be longer."""
    boost, brake = (with_gravity_loss(push, trip.ship.max_acceleration) for push in (boost, brake))
    share = trip.ship.burn_time(boost.size + brake.size) / span
    factor = 2.0 / (1.0 + math.sqrt(1.0 - 2.0 * share)) if share < 0.5 else math.inf
    return boost._replace(size=boost.size * factor), brake._replace(size=brake.size * factor)
