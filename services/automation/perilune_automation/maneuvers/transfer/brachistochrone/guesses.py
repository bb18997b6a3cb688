"""First guesses at a trajectory, from conics and straight lines. None of them is right, and most need only be near.

An arrival is described with time reversed, so that the burns at both ends are estimated as departures.
"""

import math
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from perilune_automation.guidance.burns import Piecewise
from perilune_automation.guidance.ship import Body, Ship
from perilune_automation.maneuvers.transfer.brachistochrone.shooting import Limits
from perilune_automation.maneuvers.transfer.brachistochrone.trajectory import Route, Trajectory, flip_time
from perilune_shared.orbits import vectors
from perilune_shared.orbits.elements import orbit_normal, orbital_period
from perilune_shared.orbits.formulae import circular_period, circular_speed, hyperbolic_velocity
from perilune_shared.orbits.kepler import propagate
from perilune_shared.orbits.lambert import lambert
from perilune_shared.orbits.vectors import ZERO, Vector, along, cross, dot, norm, reject, rotate, scale, sub, unit

_BRAKING_THROTTLE = 0.98
"""The rest is kept in hand, for corrections."""
_WAITS, _PLACES, _PIECES = 8, 16, 5
"""How many ignitions and places of arrival are tried round an orbit, and the fewest pieces in a burn's steering."""
_GROWTH, _MOST_FLIGHT_TIMES = 1.12, 60
"""Each flight time that is tried is this much longer than the last."""
_IMPULSIVE, _SPIRAL = 0.4, 12.0
"""A burn that lasts fewer radians of its orbit is an impulse; a weak one that lasts more needs too many nodes."""
_MOST_EXHAUST_SPEEDS = 6.0
"""A Δv of more would take a ship that is all fuel."""
_ASKEW = (0.0036, -0.0048, 0.008)
"""This keeps a guess off the exact centre of a body on the line, where no way round is better than another."""


class _Endpoint(NamedTuple):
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
        """The time in which a circular orbit here turns through one radian."""
        return math.sqrt(norm(self.position) / self.gravity)


class _Departure(NamedTuple):
    start: _Endpoint
    delta_v: float
    aim: Vector
    """The direction that the burn ends in."""
    excess: Vector | None = None
    """For a climb out of the gravity well, the velocity to leave it with."""


class Guess(NamedTuple):
    ignition: float
    arrival: float
    delta_v: float
    boost: _Departure
    brake: _Departure


def families(route: Route, limits: Limits) -> Iterator[list[Guess]]:
    """For each wait and each kind of path, the guesses that the engine has time for, from the quickest on."""
    ship, (earliest, latest), arrivals = route.ship, limits.ignition, _arrivals(route, limits)
    ignitions = [time for k in range(_WAITS) if (time := earliest + ship.circular_period * k / _WAITS) <= latest]
    for ignition, angle in product(ignitions, [0.0] if route.goal else [0.1, 1.5, 3.0]):
        centre, soonest = route.system.state(ship.body, route.common, ignition), ignition + flip_time(ship)
        start = _Endpoint(ship.body, *route.coast.state(ship.body, ignition), centre)
        found: dict[object, list[Guess]] = {}
        for arrival in (time for time in arrivals if time > soonest):
            if norm((finish := _finish(route, start, arrival, angle)).position) <= route.body.clear_radius:
                break
            for kind, boost, brake in _paths(route, arrival - ignition, start, finish):
                if guess := _finite(ship, ignition, arrival, boost, brake):
                    found.setdefault(kind, []).append(guess)
        yield from found.values()


def trajectory_of(guess: Guess, ship: Ship) -> Trajectory:
    ignition, arrival, _, first, last = guess
    if last.excess and ship.burn_time(last.delta_v) < _IMPULSIVE * (end := last.start).radian:
        period = orbital_period(end.body.mu, end.position, end.velocity)
        delays = [period * (k / _PLACES - 0.5) for k in range(_PLACES)] if period < 0.3 * (arrival - ignition) else [0]
        last, sooner = min(((_as_impulse(last, delay), delay) for delay in delays), key=lambda one: one[0].delta_v)
        arrival -= sooner
    throttle = max(_BRAKING_THROTTLE, ship.vehicle.min_throttle)
    braking = ship.burn_time(last.delta_v, after=first.delta_v) / throttle
    spans, directions = _nodes(first, ship.burn_time(first.delta_v))
    boost = Piecewise(tuple(ignition + span for span in spans), directions)
    (spans, directions), arrival = _nodes(last, braking), max(arrival, boost.end + flip_time(ship) + braking)
    brake = Piecewise(tuple(arrival - span for span in reversed(spans)), directions[::-1])
    return Trajectory(boost, brake, throttle, (last.start.position, scale(-1.0, last.start.velocity)))


def braking_only(route: Route, is_braking: bool) -> Trajectory:
    """For a ship whose boost is over: one straight burn that stops it where its coast comes nearest to its goal."""
    ship, throttle = route.ship, max(_BRAKING_THROTTLE, route.ship.vehicle.min_throttle)
    ignition, braking, nodes = ship.time, 0.0, range(_PIECES + 1)
    for _ in range(_PLACES):
        position, velocity = route.coast.state(route.body, ignition)
        end = route.goal.state(route.body, ignition + braking) if route.goal else _joining(route, position, velocity)
        change, mean = sub(end[1], velocity), vectors.blend(0.5, velocity, 0.5, end[1])
        braking = max(ship.burn_time(norm(change)) / throttle, 1e-3)
        short = dot(along(sub(end[0], position), -braking, mean), change) / min(-dot(change, change), -1e-9)
        ignition = ship.time if is_braking else max(ship.time, ignition + 0.5 * short)
    brake = Piecewise(tuple(ignition + braking * k / _PIECES for k in nodes), (unit(change),) * len(nodes))
    return Trajectory(Piecewise((ship.time,), (ship.pointing,)), brake, throttle, end)


def _joining(route: Route, position: Vector, velocity: Vector) -> tuple[Vector, Vector]:
    """The circular orbit's state where a straight line next meets its radius, or comes nearest to that."""
    nearest = reject(position, heading := unit(velocity))
    reach = math.sqrt(max(route.radius**2 - dot(nearest, nearest), 0.0))
    up = unit(along(nearest, math.copysign(reach, route.radius - norm(position)), heading))
    return scale(route.radius, up), scale(circular_speed(route.body.mu, route.radius), unit(reject(velocity, up)))


def _arrivals(route: Route, limits: Limits) -> list[float]:
    """The times to try: from less than a trip through empty space would take, to more than a few orbits."""
    ship, radius = route.ship, norm(route.coast.state(route.common, route.ship.time)[0])
    distance, earliest = max(abs(route.distance - route.radius), 1.0), limits.ignition[0]
    sprint = 2.0 * math.sqrt(distance * ship.vehicle.dry_mass / ship.vehicle.thrust) + 2.0 * flip_time(ship)
    cruise = 2.0 * distance / max(ship.delta_v_from(limits.fuel), 1e-3)
    orbit = circular_period(route.common.mu, max(radius, 0.5 * (distance + radius), route.radius))
    longest = max(4.0 * sprint, 4.0 * ship.burn_time(2.0 * norm(ship.velocity)), min(20.0 * cruise, 3.0 * orbit))
    shortest, longest = 0.5 * min(sprint, orbit), min(longest, limits.arrival - earliest, route.system.end - earliest)
    count = min(2 + int(math.log(max(longest / shortest, 1.0)) / math.log(_GROWTH)), _MOST_FLIGHT_TIMES)
    return [earliest + span for span in np.geomspace(min(shortest, longest), longest, count).tolist()]


def _finish(route: Route, start: _Endpoint, time: float, angle: float) -> _Endpoint:
    """With no goal, the finish is in the orbit to be reached, `angle` on from where the ship starts."""
    body, centre = route.body, route.system.state(route.body, route.common, time)
    if route.goal:
        position, velocity = route.goal.state(body, time)
    else:
        up = unit(sub(vectors.add(start.centre[0], start.position), centre[0]))
        normal = orbit_normal(start.position, start.velocity) if start.body is body else body.pole
        normal = unit(reject(normal, up)) if norm(cross(normal, up)) > 1e-6 else vectors.perpendicular(up)
        up = rotate(up, normal, angle)
        position, velocity = scale(route.radius, up), scale(circular_speed(body.mu, route.radius), cross(normal, up))
    return _Endpoint(body, position, scale(-1.0, velocity), (centre[0], scale(-1.0, centre[1])))


def _paths(route: Route, span: float, *ends: _Endpoint) -> Iterator[tuple[object, _Departure, _Departure]]:
    """Each kind of path, with its burns: a conic of the common body, either way round, or a line out of its well."""
    (start, finish), mu = ends, route.common.mu
    places, paces = zip(*(end[1:3] if end.body is route.common else end.centre for end in ends), strict=True)
    normal, kinds = orbit_normal(places[0], paces[0]), [_direct if end.body is route.common else _climb for end in ends]
    orbits = span / circular_period(mu, 0.5 * (norm(places[0]) + norm(places[1])))
    whole = product([1.0], range(max(1, int(orbits) - 1), int(orbits + 1.2)), (False, True))
    for sense, turns, larger in [(1.0, 0, False), (-1.0, 0, False), *whole]:
        if arc := lambert(mu, places[0], places[1], span, scale(sense, normal), turns, larger):
            boost, brake = kinds[0](start, sub(arc[0], paces[0])), kinds[1](finish, sub(scale(-1.0, arc[1]), paces[1]))
            yield (sense, turns, larger), boost, brake
    for low, high in ((0, 1), (1, 0)):
        if ends[low].body is route.common and (radius := norm(places[high])) > 2.0 * norm(places[low]):
            speed, outward = radius / span, unit(places[high])
            inner = _climb(ends[low], scale(math.sqrt(max(speed**2 - 2.0 * mu / radius, 0.01 * speed**2)), outward))
            outer = kinds[high](ends[high], sub(scale(-speed, outward), paces[high]))
            yield ("line", inner, outer) if low == 0 else ("line", outer, inner)


def _direct(start: _Endpoint, change: Vector) -> _Departure:
    return _Departure(start, norm(change), unit(change))


def _climb(start: _Endpoint, excess: Vector) -> _Departure:
    """It is costed as from the best place in the orbit."""
    escape_squared, speed = 2.0 * start.body.mu / norm(start.position), norm(start.velocity)
    if speed * speed > 2.0 * escape_squared:  # the well does not hold it
        return _direct(start, sub(excess, start.velocity))
    return _Departure(start, abs(math.sqrt(dot(excess, excess) + escape_squared) - speed), unit(excess), excess)


def _as_impulse(burn: _Departure, delay: float = 0.0) -> _Departure:
    start, _, _, excess = burn
    if excess is None:
        return burn
    position, velocity = propagate(start.body.mu, start.position, start.velocity, delay) if delay else start[1:3]
    leaving = hyperbolic_velocity(start.body.mu, position, along(excess, 1e-3, _ASKEW))
    return _direct(start._replace(position=position, velocity=velocity), sub(leaving, velocity))


def _with_gravity_loss(burn: _Departure, acceleration: float) -> float:
    """A weak engine's climb costs nearly what a spiral does: most of the orbital speed, and most of the excess."""
    strength = acceleration / burn.start.gravity
    spiral = norm(burn.start.velocity) * (1.0 - 0.8 * strength**0.25) + 0.8 * norm(burn.excess) if burn.excess else 0.0
    return burn.delta_v + max(spiral - burn.delta_v, 0.0) / (1.0 + strength / 0.2)


def _finite(ship: Ship, ignition: float, arrival: float, boost: _Departure, brake: _Departure) -> Guess | None:
    """A burn covers only half the ground of an impulse meanwhile, so it is longer. None if the engine is too weak."""
    boost = _as_impulse(boost) if ship.burn_time(boost.delta_v) < _IMPULSIVE * boost.start.radian else boost
    first, last = (_with_gravity_loss(burn, ship.max_acceleration) for burn in (boost, brake))
    if (share := ship.burn_time(first + last) / (arrival - ignition)) >= 0.5:
        return None
    total = (factor := 2.0 / (1.0 + math.sqrt(1.0 - 2.0 * share))) * (first + last)
    boost, brake = boost._replace(delta_v=factor * first), brake._replace(delta_v=factor * last)
    has_time = ship.burn_time(total) + flip_time(ship) < arrival - ignition
    weak = [burn for burn in (boost, brake) if ship.max_acceleration < 0.02 * burn.start.gravity]
    spirals = any(ship.burn_time(burn.delta_v) > _SPIRAL * burn.start.radian for burn in weak)
    is_possible = has_time and not spirals and total <= _MOST_EXHAUST_SPEEDS * ship.vehicle.exhaust_speed
    return Guess(ignition, arrival, total, boost, brake) if is_possible else None


def _nodes(burn: _Departure, duration: float) -> tuple[list[float], tuple[Vector, ...]]:
    """A burn's nodes: their times from its end of the trip, closer where gravity bends the path, and their directions.

    A climb starts prograde, and swings round to its aim as the ship leaves the well. On the way out, an acceleration a
    against a gravity g spirals through g/4a radians.
    """
    start, duration = burn.start, max(duration, 1e-3)
    acceleration, normal = max(burn.delta_v, 1e-9) / duration, orbit_normal(start.position, start.velocity)
    aim, spiral, swing = burn.aim if burn.aim != ZERO else unit(start.position), 0.0, 0.0
    if burn.excess:
        usual = 0.5 + max(spiral := min(0.25 * start.gravity / acceleration, duration / start.radian, 20.0), 0.6)
        swing = usual + math.remainder(vectors.angle_about(normal, start.velocity, aim) - usual, math.tau)
    leaving = math.sqrt(norm(start.position) / (start.gravity + 0.25 * acceleration)) * max(1.0, 0.8 * spiral)
    pieces = _PIECES + int(spiral)
    spans = [leaving * math.expm1(math.log1p(duration / leaving) * k / pieces) for k in range(pieces + 1)]
    turns = [-swing * math.exp(-((0.5 * span / leaving) ** 1.3)) for span in spans]
    return spans, tuple(along(rotate(aim, normal, turn), 1.0, _ASKEW) for turn in turns)
