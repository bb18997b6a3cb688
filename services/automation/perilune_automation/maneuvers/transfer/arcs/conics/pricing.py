"""The price of one transfer: its Δv, with surcharges for long burns, long waits and what it must not do.

A transfer is a point: the time of its departure, the time of its arrival, and a third number. That is the phasing lag
if it has phasing orbits, or the angle of its arc if the goal is a ring about the common body.
"""

import math

from perilune_automation.maneuvers.transfer.arcs.conics.legs import (
    PENALTY,
    connect,
    escape_velocity,
    parabolic_time,
    phase,
    ring_entry,
    trespass,
)
from perilune_automation.maneuvers.transfer.arcs.conics.problem import Problem, Way
from perilune_automation.maneuvers.transfer.arcs.conics.tracks import track_state
from perilune_shared.dynamics.records import Record, Table
from perilune_shared.jit import jitable
from perilune_shared.orbits.elements import inverse_semi_major_axis, orbit_normal
from perilune_shared.orbits.vectors import Vector, cross, dot, norm, rotate, scale, store, sub, unit

_IMPATIENCE = 0.02
"""The share of the Δv that it is worth to arrive e times sooner."""


@jitable
def _hyperbola(track: Record, arc: Record, position: Vector, excess: Vector) -> tuple[Vector, float]:
    """The velocity that escapes, and a surcharge for leaving so slowly that patched conics mean nothing."""
    velocity = escape_velocity(track.mu, position, excess)
    if dot(position, velocity) < 0.0:
        arc.depth = max(arc.depth, trespass(track, position, velocity, math.pi))
    return velocity, max(math.sqrt(track.mu / track.ceiling) - norm(excess), 0.0)


@jitable
def _spend(problem: Problem, mu: float, arc: Record, radius: float, size: float) -> tuple[float, float]:
    """What an impulse costs as a burn, which loses a little to gravity, and how long that takes."""
    exhaust = problem.exhaust_speed
    duration = -math.expm1(-size / exhaust) * math.exp(-arc.delta_v / exhaust) * exhaust / problem.acceleration
    strain = duration * math.sqrt(mu / radius**3)
    arc.strain, arc.delta_v = max(arc.strain, strain), arc.delta_v + size
    return size * (1.0 + problem.caution * strain * strain / 40.0), duration


@jitable
def _burn(problem: Problem, track: Record, arc: Record, end: int, position: Vector, push: Vector) -> float:
    """The price of the burn at one end. It cuts the corner between two conics, which may take it lower than either."""
    cost, duration = _spend(problem, track.mu, arc, norm(position), norm(push))
    arc.depth = max(arc.depth, 1.0 - (norm(position) + 0.125 * duration * dot(push, unit(position))) / track.floor)
    arc.lead[end] = 0.5 * duration
    return cost


@jitable
def _leave(problem: Problem, tracks: Table, arc: Record, r: Vector, v: Vector, velocity: Vector) -> float:
    """Follow the arc's first velocity down the tree to the ship, and price the burn there."""
    surcharge = 0.0
    for level in range(problem.up):
        if level:
            excess = sub(velocity, v)
            r, v = track_state(tracks[level], arc.departure)
            velocity, dawdling = _hyperbola(tracks[level], arc, r, excess)
            surcharge += dawdling
        store(arc.leaving[level, 0], r)
        store(arc.leaving[level, 1], velocity)
    store(arc.before, v)
    return surcharge + _burn(problem, tracks[problem.up - 1], arc, 0, r, sub(velocity, v))


@jitable
def _reach(problem: Problem, tracks: Table, arc: Record, r: Vector, v: Vector, velocity: Vector) -> float:
    """The same for the arc's last velocity and the goal: an arrival is an escape with time reversed."""
    surcharge = 0.0
    for level in range(problem.down):
        if level:
            track, excess = tracks[problem.up + level], sub(velocity, v)
            r, v = track_state(track, arc.arrival) if track.count else ring_entry(track, problem.ring, excess)
            velocity, dawdling = _hyperbola(track, arc, r, scale(-1.0, excess))
            velocity, surcharge = scale(-1.0, velocity), surcharge + dawdling
        store(arc.reaching[level, 0], r)
        store(arc.reaching[level, 1], velocity)
    store(arc.after, v)
    return surcharge + _burn(problem, tracks[problem.up + problem.down - 1], arc, 1, r, sub(v, velocity))


@jitable
def _goal(
    problem: Problem, track: Record, arc: Record, start: Vector, normal: Vector, angle: float
) -> tuple[Vector, Vector]:
    """Its state about the common body. A parabola has no time to choose, so that is found too, by the secant method."""
    up = rotate(unit(start), normal, angle)
    r, v = scale(problem.ring, up), scale(math.sqrt(track.mu / problem.ring), cross(normal, up))
    move, last_gap = 0.0, 0.0
    for _ in range(8):
        if track.count:
            r, v = track_state(track, arc.arrival)
        if not problem.parabolic:
            break
        gap = arc.departure + parabolic_time(track.mu, start, r, normal, problem.bias) - arc.arrival
        if not abs(gap) > 1e-5 * (arc.arrival - arc.departure):
            break
        move, last_gap = gap / min(max((last_gap - gap) / move, 0.3), 2.0) if move else gap, gap
        arc.arrival = max(arc.arrival + move, 0.5 * (arc.departure + arc.arrival))
    return r, v


@jitable
def _price(problem: Problem, tracks: Table, way: Way, arc: Record, third: float) -> float:
    top, arc.depth, arc.strain, arc.delta_v = tracks[0], 0.0, 0.0, 0.0
    if way.phased:
        r0, v0, size = phase(top, arc, problem.earliest + 2.0 * problem.turning, third)
        if size == math.inf:
            return math.inf
        total = _spend(problem, top.mu, arc, norm(r0), size)[0]
    else:
        total, (r0, v0) = 0.0, track_state(top, arc.departure)
    r1, v1 = _goal(problem, tracks[problem.up], arc, r0, scale(way.sense, orbit_normal(r0, v0)), third)
    leaving, reaching, bend = connect(top, way, arc, r0, v0, r1, v1)
    total += _leave(problem, tracks, arc, r0, v0, leaving)
    total += _spend(problem, top.mu, arc, 0.5 * (norm(r0) + norm(r1)), bend)[0]
    total += _reach(problem, tracks, arc, r1, v1, reaching)
    speed = max(norm(leaving), norm(reaching))
    crowding = (arc.lead[0] + arc.lead[1] + problem.turning) / (arc.arrival - arc.departure) - 0.6
    total += speed * (PENALTY * arc.depth + problem.caution * max(crowding, 0.0))
    error = inverse_semi_major_axis(top.mu, r0, leaving) - problem.bias
    if problem.parabolic and abs(error) > 0.1 * abs(problem.bias) + 1e-3 / max(norm(r0), norm(r1)):
        return math.inf
    total *= 1.0 + _IMPATIENCE * math.log1p((arc.arrival - problem.earliest) / problem.hohmann_time)
    return total if total < math.inf else math.inf


@jitable
def _confine(problem: Problem, arc: Record, slack: float) -> float:
    """Move the arc's times within their bounds, which allow for its burns. Returns how far they moved."""
    burns = arc.lead[0] + arc.lead[1]
    departure = min(max(arc.departure, problem.earliest + arc.lead[0]), problem.latest + arc.lead[0] + slack)
    span = min(max(arc.arrival - departure, problem.shortest - burns - slack), problem.longest - burns)
    arrival = min(departure + max(span, 0.01 * problem.shortest), problem.horizon - arc.lead[1])
    moved = abs(departure - arc.departure) + abs(arrival - arc.arrival)
    arc.departure, arc.arrival = departure, arrival
    return float(moved)


@jitable
def price(problem: Problem, tracks: Table, way: Way, arc: Record, point: Vector) -> float:
    """Of the allowed transfer that is nearest to a point. It is left in `arc`."""
    arc.departure, arc.arrival, arc.lead[0], arc.lead[1] = point[0], point[1], 0.0, 0.0
    _confine(problem, arc, min(0.4 * problem.shortest, problem.exhaust_speed / problem.acceleration))
    total, moved, departure, arrival = math.inf, 0.0, 0.0, 0.0
    for _ in range(3):
        total = _price(problem, tracks, way, arc, point[2])
        departure, arrival = arc.departure, arc.arrival
        if total == math.inf:
            return total
        moved = _confine(problem, arc, 0.0) / (arc.lead[0] + arc.lead[1] + 1.0)
        if moved < 0.02:
            break
    arc.departure, arc.arrival = departure, arrival
    return total * (1.0 + 0.3 * max(moved - 0.02, 0.0))
