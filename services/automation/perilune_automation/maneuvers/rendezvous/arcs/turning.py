"""A large change of plane, made cheaply: climb, turn where the ship is slow, and come down in the goal's plane."""

import math
from collections.abc import Iterator

from perilune_automation.maneuvers.rendezvous.arcs.ends import Ring
from perilune_automation.maneuvers.rendezvous.arcs.sketch import Conic, Impulse
from perilune_automation.maneuvers.rendezvous.arcs.trip import Trip
from perilune_automation.maneuvers.rendezvous.goals import Goal
from perilune_automation.ship import Ship
from perilune_shared.orbits.elements import eccentricity_vector, orbit_normal
from perilune_shared.orbits.hohmann import apsis_speed, half_period
from perilune_shared.orbits.vectors import Vector, angle_about, angle_between, cross, dot, norm, scale, unit

_WORTH_A_CLIMB = math.radians(30.0)
_SHARES_OF_THE_WAIT = (0.25, 0.7)
"""That the high orbit may take."""
_HIGHEST = 0.25
"""As a share of the sphere of influence. Above it, tides would move the periapsis too far."""


def plane_changes(trip: Trip) -> Iterator[tuple[list[Impulse], Trip]]:
    """Pairs of first burns, each with the trip that remains after it."""
    goal, problem, body = trip.destination, trip.problem, trip.home.bodies[0]
    if isinstance(goal, Ring) or not (trip.is_local and trip.home.is_held and trip.origin.ship.body is body):
        return
    start = problem.earliest + 0.15 * trip.home.period
    here, heights = Conic(body, start, *trip.origin.state(body, start)), set()
    for share in _SHARES_OF_THE_WAIT:
        period = share * (problem.latest - start - 0.5 * trip.home.period)
        if period < trip.home.period:
            continue
        there = Conic(body, start + period, *goal.state(body, min(start + period, problem.horizon)))
        tilt = angle_between(_normal(here), _normal(there))
        if tilt < _WORTH_A_CLIMB:
            continue
        node = _lower_node(trip, here, _normal(there))
        radius, sine = norm(node.position), math.sin(0.5 * tilt)
        best = radius * max(sine / (1.0 - 2.0 * sine), 1.5) if sine < 0.5 else math.inf  # between equal circles
        apoapsis = min(2.0 * math.cbrt(body.mu * (period / math.tau) ** 2) - radius, _HIGHEST * body.soi, best)
        if apoapsis > 1.2 * max(radius, trip.away.periapsis) and apoapsis not in heights:
            heights.add(apoapsis)
            yield _over_the_top(trip, goal, node, apoapsis)


def _normal(orbit: Conic) -> Vector:
    return orbit_normal(orbit.position, orbit.velocity)


def _lower_node(trip: Trip, here: Conic, plane: Vector) -> Conic:
    """The ship's next crossing of a plane, or the one after if that is much lower."""
    normal = _normal(here)
    angle = angle_about(normal, here.position, cross(normal, plane)) % math.pi
    first, second = (here.at(here.time + here.time_to_sweep(angle + extra)) for extra in (0.0, math.pi))
    time = second.time if norm(second.position) < 0.9 * norm(first.position) else first.time
    return Conic(here.body, time, *trip.origin.state(here.body, time))


def _over_the_top(trip: Trip, goal: Goal, node: Conic, apoapsis: float) -> tuple[list[Impulse], Trip]:
    body, radius, up = node.body, norm(node.position), unit(node.position)
    climb = Impulse("plane_change", node, scale(apsis_speed(body.mu, radius, apoapsis), cross(_normal(node), up)))
    half = half_period(body.mu, radius, apoapsis)
    top = climb.after.at(node.time + half)
    r, v = goal.state(body, min(top.time + half, trip.problem.horizon))
    meeting = dot(cross(r, v), cross(r, v)) / (body.mu * (1.0 + dot(eccentricity_vector(body.mu, r, v), up)))
    periapsis = min(meeting, apoapsis) if meeting > trip.terms.floors[body.index] else radius
    turn = Impulse("plane_change", top, scale(apsis_speed(body.mu, apoapsis, periapsis), unit(cross(up, cross(r, v)))))
    ship = trip.origin.ship
    turned = Ship(ship.dossier, (*ship.row[:4], top.time, *top.position, *turn.velocity, *ship.row[11:]))
    rest = trip.starting_from(turned, top.time + 0.1 * half + 2.0 * trip.problem.turning)

    def descent(time: float) -> Conic:
        return Conic(body, time, *rest.origin.state(body, time))

    return [climb, turn._replace(coast=descent)], rest
