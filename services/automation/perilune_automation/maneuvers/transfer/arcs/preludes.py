"""First burns that make the rest of a trip cheaper. Each prelude comes with the trip that remains after it."""

import math
from collections.abc import Iterator

from perilune_automation.guidance.ship import Ship
from perilune_automation.maneuvers.transfer.arcs.ends import Origin, Ring
from perilune_automation.maneuvers.transfer.arcs.sketch import Conic, Impulse
from perilune_automation.maneuvers.transfer.arcs.trip import Trip
from perilune_automation.maneuvers.transfer.goals import Goal
from perilune_shared.orbits.anomaly import time_to_apsides
from perilune_shared.orbits.elements import apsides, eccentricity_vector, orbit_normal, orbital_period
from perilune_shared.orbits.formulae import apsis_speed, hohmann
from perilune_shared.orbits.vectors import Vector, along, angle_about, angle_between, cross, dot, norm, scale, sub, unit

Prelude = tuple[list[Impulse], Trip]

_WORTH_A_CLIMB, _NEARLY_LEVEL = math.radians(30.0), math.radians(5.0)
_SHARES_OF_THE_WAIT = (0.25, 0.7)
"""That a high orbit may take."""
_HIGHEST = 0.25
"""As a share of the sphere of influence. Above it, tides would move the periapsis too far."""
_ONE_PASS, _TOO_LONG = 1.2, 1.7
"""As angles of an orbit: how long each of several burns lasts, and a departure that is better split into them."""
_MOST_PASSES = 12


def preludes(trip: Trip, best: list[Impulse] | None, price: float) -> Iterator[Prelude]:
    """Those that might improve on the `best` transfer without one."""
    goal, body = trip.destination, trip.home.bodies[-1]
    if not (trip.home.is_held and trip.origin.ship.body is body):
        return
    if best:
        yield from _passes(trip, best[0].before, next(impulse for impulse in best if impulse.role == "departure"))
    if trip.is_local and not isinstance(goal, Ring):
        here = _on_path(trip.origin, trip.problem.earliest + 0.15 * trip.home.period)
        yield from _plane_changes(trip, goal, here)
        if price > 1.3 * hohmann(body.mu, trip.home.size, trip.away.size)[0]:
            yield from _early_crossing(trip, goal, here)


def _plane_changes(trip: Trip, goal: Goal, here: Conic) -> Iterator[Prelude]:
    """Climb from a node, turn where the ship is slow, and come down in the goal's plane."""
    body, heights = here.body, set()
    for share in _SHARES_OF_THE_WAIT:
        period = share * (trip.problem.latest - here.time - 0.5 * trip.home.period)
        if period < trip.home.period:
            continue
        plane = _normal(_goal_at(trip, goal, here.time + period))
        if (tilt := angle_between(_normal(here), plane)) < _WORTH_A_CLIMB:
            continue
        node = _lower_node(trip.origin, here, plane)
        radius, sine = norm(node.position), math.sin(0.5 * tilt)
        best = radius * max(sine / (1.0 - 2.0 * sine), 1.5) if sine < 0.5 else math.inf  # between equal circles
        apoapsis = min(2.0 * math.cbrt(body.mu * (period / math.tau) ** 2) - radius, _HIGHEST * body.soi, best)
        if apoapsis <= 1.2 * max(radius, trip.away.periapsis) or apoapsis in heights:
            continue
        heights.add(apoapsis)
        up = unit(node.position)  # the radius half a turn on doesn't depend on the rate of climb, so that is kept
        climb = Impulse(
            "plane_change", node, along(_from_apsis(node, _normal(node), apoapsis), dot(up, node.velocity), up)
        )
        if (ascent := climb.after.time_to_sweep(math.pi)) > trip.problem.latest - node.time:
            continue
        top = climb.after.at(node.time + ascent)
        there = _goal_at(trip, goal, 2.0 * top.time - node.time)
        periapsis = min(_radius_towards(there, node.position), apoapsis)
        periapsis = periapsis if periapsis > trip.terms.floors[body.index] else radius
        yield _prelude(trip, climb, Impulse("plane_change", top, _from_apsis(top, _normal(there), periapsis)))


def _early_crossing(trip: Trip, goal: Goal, here: Conic) -> Iterator[Prelude]:
    """Go out to the goal's orbit at once, since the phase may be cheaper to gain from there."""
    there = _goal_at(trip, goal, here.time)
    far = _radius_towards(there, scale(-1.0, here.position))
    is_near = (
        angle_between(_normal(here), _normal(there)) < _NEARLY_LEVEL
        and 0.01 < abs(math.log(far / norm(here.position))) < 1.0
    )
    if (
        is_near
        and far > trip.terms.floors[here.body.index]
        and trip.problem.latest > here.time + 2.0 * trip.away.period
    ):
        yield _prelude(trip, Impulse("phase", here, _from_apsis(here, _normal(here), far)))


def _passes(trip: Trip, point: Conic, departure: Impulse) -> Iterator[Prelude]:
    """A weak engine gains its speed a little at each periapsis, and the departure is only the last of those burns."""
    problem, mu = trip.problem, point.body.mu
    speed, radius = norm(point.velocity), norm(point.position)
    size = _ONE_PASS * problem.acceleration * radius / speed
    needed = norm(departure.velocity) - speed
    if needed < _TOO_LONG / _ONE_PASS * size:
        return
    count = min(math.ceil(needed / size), _MOST_PASSES + 1)
    size, periods = needed / count, list[float]()
    for done in range(1, count):
        faster = scale(1.0 + done * size / speed, point.velocity)
        period = orbital_period(mu, point.position, faster)
        is_in_time = sum(periods) + 1.3 * period < problem.latest - problem.earliest - trip.home.period
        if is_in_time and apsides(mu, point.position, faster)[1] < _HIGHEST * point.body.soi:
            periods.append(period)
    here = _on_path(
        trip.origin, max(problem.earliest + size / problem.acceleration, point.time - sum(periods) - trip.home.period)
    )
    here = _on_path(
        trip.origin,
        here.time + here.time_to_sweep(angle_about(_normal(here), here.position, point.position) % math.tau),
    )
    impulses = []
    for _ in periods:
        impulses.append(_coasting(trip, Impulse("phase", here, along(here.velocity, size, unit(here.velocity)))))
        origin = Origin(_as_ship(trip, impulses[-1].after))
        top = _on_path(origin, here.time + 0.75 * orbital_period(mu, here.position, impulses[-1].velocity))
        here = _on_path(origin, top.time + time_to_apsides(mu, top.position, top.velocity)[0])
    if impulses:
        yield _prelude(trip, *impulses)


def _prelude(trip: Trip, *impulses: Impulse) -> Prelude:
    last = impulses[-1]
    burning = norm(sub(last.velocity, last.before.velocity)) / trip.problem.acceleration
    rest = trip.starting_from(_as_ship(trip, last.after), last.before.time + burning + 2.0 * trip.problem.turning)
    return [*impulses[:-1], _coasting(trip, last)], rest


def _coasting(trip: Trip, impulse: Impulse) -> Impulse:
    """With the real path after it, which on a high orbit is far from a conic."""
    origin = Origin(_as_ship(trip, impulse.after))
    return impulse._replace(coast=lambda time: _on_path(origin, time))


def _as_ship(trip: Trip, state: Conic) -> Ship:
    ship = trip.origin.ship
    return Ship(ship.context, (*ship.row[:4], state.time, *state.position, *state.velocity, *ship.row[11:]))


def _on_path(origin: Origin, time: float) -> Conic:
    return Conic(origin.ship.body, time, *origin.state(origin.ship.body, time))


def _goal_at(trip: Trip, goal: Goal, time: float) -> Conic:
    body, time = trip.home.bodies[0], min(time, trip.problem.horizon)
    return Conic(body, time, *goal.state(body, time))


def _normal(orbit: Conic) -> Vector:
    return orbit_normal(orbit.position, orbit.velocity)


def _radius_towards(orbit: Conic, direction: Vector) -> float:
    """Infinite, to all purposes, where an open orbit never goes."""
    mu, momentum = orbit.body.mu, cross(orbit.position, orbit.velocity)
    leaning = dot(eccentricity_vector(mu, orbit.position, orbit.velocity), unit(direction))
    return dot(momentum, momentum) / (mu * max(1.0 + leaning, 1e-9))


def _from_apsis(point: Conic, normal: Vector, opposite: float) -> Vector:
    """The velocity that makes a point one apsis of an orbit."""
    return scale(apsis_speed(point.body.mu, norm(point.position), opposite), unit(cross(normal, point.position)))


def _lower_node(origin: Origin, here: Conic, plane: Vector) -> Conic:
    """The ship's next crossing of a plane, or the one after if that is much lower."""
    normal = _normal(here)
    angle = angle_about(normal, here.position, cross(normal, plane)) % math.pi
    first, second = (_on_path(origin, here.time + here.time_to_sweep(angle + extra)) for extra in (0.0, math.pi))
    return second if norm(second.position) < 0.9 * norm(first.position) else first
