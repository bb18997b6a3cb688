"""Finds the cheapest transfer among thousands of local minima, one for each pair of passes round two orbits.

A transfer is a point: the times of its departure and arrival, and a third number. That is its phasing lag, or the angle
of its arc if the target is any circular orbit. Its cost is its Δv, with surcharges for long burns and broken limits.
The search samples the whole box, descends from the best samples, and then hops from basin to basin by steps of every
size. The samples and hops come from a fixed sequence, so its answer and its effort are always the same.
"""

import math  # noqa: I001

import numpy as np

from perilune_automation.guidance.kernels import Record, Table, jitable, kernel
from perilune_automation.maneuvers.transfer.ballistic.conics.model import (
    MOST_PHASING_ORBITS, Family, Plane, SearchProblem, drifted_state, state_at,
)  # fmt: skip
from perilune_shared.orbits.elements import apsides, inverse_semi_major_axis, orbit_normal
from perilune_shared.orbits.formulae import circular_speed, hyperbolic_velocity, secular_rates
from perilune_shared.orbits.lambert import arc_velocity, planar_arc, plane_through
from perilune_shared.orbits.vectors import (
    ZERO, Vector, X, Y, Z, along, angle_about, angle_between, blend, cross, dot, norm, perpendicular, reject, rotate,
    scale, store, sub, unit, vector,
)  # fmt: skip

_PENALTY = 20.0
"""Straying past a limit by some share costs this many times that share of the speed: more than it could save."""
_GRAVITY_LOSS = 1.0 / 40.0
"""A burn over an arc of θ radians costs this many times θ² more than its impulse."""
_CROWDED = 0.6
"""Burning and turning may take this share of a flight without a surcharge."""
_IMPATIENCE = 0.02
"""The cost grows by this share of the logarithm of the time to arrival: 1.4% each time that it doubles."""
_SAMPLES_A_HOP = 24
_KEPT = 4
_STEPS = (2.0**0.5, 3.0**0.5, 5.0**0.5, 7.0**0.5, 11.0**0.5, 13.0**0.5)
"""Multiples of these fill a box evenly (Weyl's sequence)."""


@jitable
def _orbit_entry(ephemeris: Record, radius: float, excess: Vector) -> tuple[Vector, Vector]:
    """The circular orbit's state under the periapsis of the hyperbola that comes in nearest to the equator."""
    heading = unit(excess)
    normal = reject(vector(ephemeris.pole), heading)
    normal = unit(normal) if norm(normal) > 1e-6 else perpendicular(heading)
    ahead = rotate(heading, normal, math.asin(1.0 / (1.0 + radius * dot(excess, excess) / ephemeris.mu)))
    return scale(radius, cross(ahead, normal)), scale(circular_speed(ephemeris.mu, radius), ahead)


@jitable
def _radius_violation(ephemeris: Record, position: Vector, velocity: Vector, angle: float) -> float:
    """How far a conic strays below the floor or above the ceiling within an angle, as a share of that radius."""
    radius, momentum = norm(position), norm(cross(position, velocity))
    anomaly = math.atan2(momentum * dot(position, velocity), momentum * momentum - ephemeris.mu * radius)
    periapsis, apoapsis = apsides(ephemeris.mu, position, velocity)
    below = 1.0 - periapsis / ephemeris.floor if -anomaly % math.tau < angle else 0.0
    above = 1.0 - ephemeris.ceiling / apoapsis if math.pi - anomaly < angle and apoapsis < math.inf else 0.0
    return max(below, above, 0.0)


@jitable
def _phasing(ephemeris: Record, arc: Record, earliest: float, lag: float) -> tuple[Vector, Vector, float]:
    """Whole orbits of another period bring the ship, at the departure, to where it would have been `lag` later.

    Returns that state, and the Δv that begins them: infinite if there is no time for one.
    """
    mu, pole = ephemeris.mu, vector(ephemeris.pole)
    orbits = min((arc.departure + lag - earliest) // ephemeris.period, MOST_PHASING_ORBITS)
    arc.phasing_time = arc.departure + lag - orbits * ephemeris.period
    span, (r, v) = arc.departure - arc.phasing_time, state_at(ephemeris, arc.phasing_time)
    alpha = inverse_semi_major_axis(mu, r, v) * (orbits * ephemeris.period / span) ** (2.0 / 3.0)
    if not (orbits >= 1.0 and 0.0 < alpha < 2.0 / norm(r)):
        return r, v, math.inf
    arc.phasing_gain = math.sqrt(mu * (2.0 / norm(r) - alpha)) / norm(v)
    arc.depth = max(arc.depth, _radius_violation(ephemeris, r, scale(arc.phasing_gain, v), math.tau))
    end_r, end_v = drifted_state(mu, ephemeris.j2_area, pole, r, scale(arc.phasing_gain, v), span)
    return end_r, end_v, abs(arc.phasing_gain - 1.0) * norm(v)


@jitable
def _parabolic_time(mu: float, start: Vector, end: Vector, normal: Vector, alpha: float) -> float:
    """Euler's equation for the arc that turns right-handedly about `normal`, with Lagrange's next term in α = 1/a."""
    chord = norm(sub(end, start))
    s, side = 0.5 * (norm(start) + norm(end) + chord), dot(normal, cross(start, end))
    far, near = math.sqrt(s**3), math.copysign(math.sqrt(abs(s - chord) ** 3), side)
    return math.sqrt(2.0 / mu) * ((far - near) / 3.0 + alpha * (far * s - near * (s - chord)) / 20.0)


@jitable
def _planes(family: Family, r0: Vector, v0: Vector, r1: Vector, v1: Vector) -> tuple[Vector, Vector, float, float]:
    """The arc's normals before and after its bend, and the angles that it sweeps before and after."""
    normal = scale(family.sense, orbit_normal(r0, v0))
    if family.plane == Plane.EXACT:
        normal = plane_through(r0, r1, normal)
        return normal, normal, 0.0, angle_about(normal, r0, r1) % math.tau
    if family.plane == Plane.TARGETS:
        normal = unit(reject(orbit_normal(r1, v1), unit(r0)))
    best = math.acos((norm(r1) - norm(r0)) / (norm(r1) + norm(r0)))  # on a Hohmann ellipse
    before = angle_about(normal, r0, r1) % math.tau - max(best, abs(dot(normal, unit(r1))))
    hinge = rotate(r0, normal, before)
    return normal, unit(cross(hinge, r1)), before if before > 0.1 else math.nan, angle_between(hinge, r1)


@jitable
def _connect(
    ephemeris: Record, family: Family, arc: Record, r0: Vector, v0: Vector, r1: Vector, v1: Vector
) -> tuple[Vector, Vector, float]:
    """The velocities at both ends of the arc from one state to another, and the Δv of its bend. NaN if it has none."""
    mu, pole, span = ephemeris.mu, vector(ephemeris.pole), arc.arrival - arc.departure
    twist, alpha = 0.0, inverse_semi_major_axis(mu, r0, v0)
    if family.revolves and alpha > 0.0:  # over several orbits the arc's plane precesses much as the ship's does
        twist = secular_rates(mu, ephemeris.j2_area, pole, r0, v0)[2] * span
        r1, v1 = rotate(r1, pole, -twist), rotate(v1, pole, -twist)
    first, second, arc.bend, rest = _planes(family, r0, v0, r1, v1)
    angle, most = arc.bend + rest, 0
    if family.revolves:
        other = inverse_semi_major_axis(mu, r1, v1)
        size = 0.5 / alpha + 0.5 / other if min(alpha, other) > 0.0 else 0.5 * (norm(r0) + norm(r1))
        most = max(math.floor((span * math.sqrt(mu / size**3) - angle) / math.tau + 0.75), 0)
    least, depth = math.inf, 0.0
    leaving = reaching = (math.nan, math.nan, math.nan)
    for choice in range(max(2 * most - 2, 1), 2 * most + 2):  # two arcs for each count of revolutions, but one for none
        revolutions, larger = choice // 2, choice % 2 == 1
        rising, arriving, momentum = planar_arc(mu, norm(r0), norm(r1), angle, span, revolutions, larger)
        start, end = arc_velocity(r0, first, rising, momentum), arc_velocity(r1, second, arriving, momentum)
        strays = _radius_violation(ephemeris, r0, start, angle + math.tau * revolutions)
        cost = norm(sub(start, v0)) + norm(sub(end, v1)) + _PENALTY * norm(start) * strays
        if cost < least:
            least, depth, leaving, reaching = cost, strays, start, end
    arc.depth = max(arc.depth, depth)
    across, climb = dot(cross(first, unit(r0)), leaving), dot(unit(r0), leaving)
    circling = mu / (across * norm(r0))
    at_bend = circling + (across - circling) * math.cos(arc.bend) - climb * math.sin(arc.bend)
    return leaving, rotate(reaching, pole, twist), abs(at_bend) * norm(sub(first, second))


@jitable
def _finite_burn(problem: SearchProblem, mu: float, arc: Record, radius: float, size: float) -> tuple[float, float]:
    """What an impulse costs as a burn, which loses a little to gravity, and how long that takes."""
    exhaust = problem.exhaust_speed
    duration = -math.expm1(-size / exhaust) * math.exp(-arc.delta_v / exhaust) * exhaust / problem.acceleration
    burn_arc = duration * math.sqrt(mu / radius**3)
    arc.burn_arc, arc.delta_v = max(arc.burn_arc, burn_arc), arc.delta_v + size
    return size * (1.0 + problem.caution * _GRAVITY_LOSS * burn_arc**2), duration


@jitable
def _end_cost(
    problem: SearchProblem, ephemerides: Table, arc: Record, end: int, r: Vector, v: Vector, velocity: Vector
) -> float:
    """Follow the arc's velocity down the tree to the ship (end 0) or the target (1), and give the burn's cost there.

    An arrival is an escape with time reversed. One so slow that patched conics mean nothing has a surcharge. A burn
    cuts the corner between two conics, which may take it lower than either.
    """
    sign, time, surcharge = 1.0 - 2.0 * end, arc.arrival if end else arc.departure, 0.0
    for level in range(problem.down if end else problem.up):
        inner, excess = ephemerides[end * problem.up + level], sub(velocity, v)
        if level:
            r, v = state_at(inner, time) if inner.count else _orbit_entry(inner, problem.radius, excess)
            outward = hyperbolic_velocity(inner.mu, r, scale(sign, excess))
            if dot(r, outward) < 0.0:
                arc.depth = max(arc.depth, _radius_violation(inner, r, outward, math.pi))
            velocity = scale(sign, outward)
            surcharge += max(circular_speed(inner.mu, inner.ceiling) - norm(excess), 0.0)
        store(arc.states[end, level, 0], r)
        store(arc.states[end, level, 1], velocity)
    store(arc.outside[end], v)
    delta_v = scale(sign, sub(velocity, v))
    cost, duration = _finite_burn(problem, inner.mu, arc, norm(r), norm(delta_v))
    arc.depth = max(arc.depth, 1.0 - (norm(r) + 0.125 * duration * dot(delta_v, unit(r))) / inner.floor)
    arc.lead[end] = 0.5 * duration
    return surcharge + cost


@jitable
def _target_state(
    problem: SearchProblem, ephemeris: Record, arc: Record, start: Vector, normal: Vector, angle: float
) -> tuple[Vector, Vector]:
    """The target's state about the common body. A parabola fixes the time too, which the secant method finds."""
    up = rotate(unit(start), normal, angle)
    r, v = scale(problem.radius, up), scale(circular_speed(ephemeris.mu, problem.radius), cross(normal, up))
    move, last_gap = 0.0, 0.0
    for _ in range(8):
        if ephemeris.count:
            r, v = state_at(ephemeris, arc.arrival)
        if not problem.parabolic:
            break
        gap = arc.departure + _parabolic_time(ephemeris.mu, start, r, normal, problem.bias) - arc.arrival
        if not abs(gap) > 1e-5 * (arc.arrival - arc.departure):
            break
        move, last_gap = gap / min(max((last_gap - gap) / move, 0.3), 2.0) if move else gap, gap
        arc.arrival = max(arc.arrival + move, 0.5 * (arc.departure + arc.arrival))
    return r, v


@jitable
def _total_cost(problem: SearchProblem, ephemerides: Table, family: Family, arc: Record, third: float) -> float:
    top, arc.depth, arc.burn_arc, arc.delta_v = ephemerides[0], 0.0, 0.0, 0.0
    if family.phased:
        r0, v0, size = _phasing(top, arc, problem.earliest + 2.0 * problem.turn_time, third)
        if size == math.inf:
            return math.inf
        total = _finite_burn(problem, top.mu, arc, norm(r0), size)[0]
    else:
        total, (r0, v0) = 0.0, state_at(top, arc.departure)
    r1, v1 = _target_state(problem, ephemerides[problem.up], arc, r0, scale(family.sense, orbit_normal(r0, v0)), third)
    leaving, reaching, bend = _connect(top, family, arc, r0, v0, r1, v1)
    total += _end_cost(problem, ephemerides, arc, 0, r0, v0, leaving)
    total += _finite_burn(problem, top.mu, arc, 0.5 * (norm(r0) + norm(r1)), bend)[0]
    total += _end_cost(problem, ephemerides, arc, 1, r1, v1, reaching)
    speed = max(norm(leaving), norm(reaching))
    crowding = (arc.lead[0] + arc.lead[1] + problem.turn_time) / (arc.arrival - arc.departure) - _CROWDED
    total += speed * (_PENALTY * arc.depth + problem.caution * max(crowding, 0.0))
    error = inverse_semi_major_axis(top.mu, r0, leaving) - problem.bias
    if problem.parabolic and abs(error) > 0.1 * abs(problem.bias) + 1e-3 / max(norm(r0), norm(r1)):
        return math.inf
    total *= 1.0 + _IMPATIENCE * math.log1p((arc.arrival - problem.earliest) / problem.hohmann_time)
    return total if total < math.inf else math.inf


@jitable
def _confine(problem: SearchProblem, arc: Record, slack: float) -> float:
    """Move the arc's times within their bounds, which allow for its burns. Returns how far they moved."""
    burns = arc.lead[0] + arc.lead[1]
    departure = min(max(arc.departure, problem.earliest + arc.lead[0]), problem.latest + arc.lead[0] + slack)
    span = min(max(arc.arrival - departure, problem.shortest - burns - slack), problem.longest - burns)
    arrival = min(departure + max(span, 0.01 * problem.shortest), problem.horizon - arc.lead[1])
    moved = abs(departure - arc.departure) + abs(arrival - arc.arrival)
    arc.departure, arc.arrival = departure, arrival
    return float(moved)


@jitable
def _cost_of(problem: SearchProblem, ephemerides: Table, family: Family, arc: Record, point: Vector) -> float:
    """The cost of the allowed transfer that is nearest to a point. That transfer is left in `arc`."""
    arc.departure, arc.arrival, arc.lead[0], arc.lead[1] = point[0], point[1], 0.0, 0.0
    _confine(problem, arc, min(0.4 * problem.shortest, problem.exhaust_speed / problem.acceleration))
    total, moved, departure, arrival = math.inf, 0.0, 0.0, 0.0
    for _ in range(3):
        total = _total_cost(problem, ephemerides, family, arc, point[2])
        departure, arrival = arc.departure, arc.arrival
        if total == math.inf:
            return total
        moved = _confine(problem, arc, 0.0) / (arc.lead[0] + arc.lead[1] + 1.0)
        if moved < 0.02:
            break
    arc.departure, arc.arrival = departure, arrival
    return total * (1.0 + 0.3 * max(moved - 0.02, 0.0))


@jitable
def _draw(count: int, axis: int) -> float:
    return float(count * _STEPS[axis] % 1.0)


@jitable
def _insert(ranking: Table, size: int, point: Vector, value: float) -> None:
    """Each row is a point and its value, the lowest first. The last of the first `size` rows is dropped."""
    row = size - 1
    while row and ranking[row - 1, 3] > value:
        for column in range(4):
            ranking[row, column] = ranking[row - 1, column]
        row -= 1
    store(ranking[row], point)
    ranking[row, 3] = value


@jitable
def _descend(
    problem: SearchProblem, ephemerides: Table, family: Family, arc: Record, simplex: Table, start: Vector,
    scales: Vector, moves: int,
) -> tuple[Vector, float]:  # fmt: skip
    """Nelder and Mead's method. A failed contraction is kept, in place of shrinking the whole simplex."""
    last = 3 if scales[2] else 2
    for row in range(last + 1):
        point = along(start, scales[row - 1], (X, Y, Z)[row - 1]) if row else start
        _insert(simplex, row + 1, point, _cost_of(problem, ephemerides, family, arc, point))
    for _ in range(moves):
        if not simplex[last, 3] - simplex[0, 3] > 1e-6 * simplex[0, 3]:
            break
        centre, worst = ZERO, vector(simplex[last])
        for row in range(last):
            centre = along(centre, 1.0 / last, vector(simplex[row]))
        point = blend(2.0, centre, -1.0, worst)
        value = _cost_of(problem, ephemerides, family, arc, point)
        if not simplex[0, 3] <= value < simplex[last - 1, 3]:
            reach = 2.0 if value < simplex[0, 3] else 0.5 if value < simplex[last, 3] else -0.5
            other = blend(1.0 + reach, centre, -reach, worst)
            other_value = _cost_of(problem, ephemerides, family, arc, other)
            if other_value < value or reach < 0.0:
                point, value = other, other_value
        _insert(simplex, last + 1, point, value)
    least = _cost_of(problem, ephemerides, family, arc, vector(simplex[0]))
    point = (arc.departure, arc.arrival, simplex[0, 2])  # the vertex may lie far outside the box
    value = _cost_of(problem, ephemerides, family, arc, point)
    return (point, value) if value < 1.001 * least else (vector(simplex[0]), least)


@jitable
def _sample(problem: SearchProblem, third: tuple[float, float], count: int) -> Vector:
    """A point of the box. Every other one favours early departures and short flights."""
    wait, span = _draw(count, 0) ** (1 + 2 * (count % 2)), _draw(count, 1) ** (1 + count % 2)
    departure = problem.earliest + wait * (problem.latest - problem.earliest)
    arrival = departure + problem.shortest + span * (problem.longest - problem.shortest)
    return departure, arrival, third[0] + _draw(count, 2) * (third[1] - third[0])


@jitable
def _jump(count: int, axis: int, least: float, most: float) -> float:
    """A step in either direction, of a size whose logarithm is spread evenly."""
    return math.copysign(least * max(most / least, 1.0) ** _draw(count, axis), _draw(count, axis + 3) - 0.5)


@kernel
def search(
    problem: SearchProblem, ephemerides: Table, family: Family, arcs: Table, third: tuple[float, float], scales: Vector,
    first: int, hops: int, known: Vector,
) -> tuple[Vector, float]:  # fmt: skip
    """The best point and its cost, with its transfer in `arcs[0]`.

    `third` bounds the point's third number, and `scales` are the widths of a basin. `first` is where in the sequence
    to start, and `known` is a point to improve on.
    """
    arc, simplex, kept = arcs[0], np.empty((4, 4)), np.full((_KEPT, 4), math.inf)
    _insert(kept, _KEPT, known, _cost_of(problem, ephemerides, family, arc, known))
    for count in range(first, first + _SAMPLES_A_HOP * hops):
        point = _sample(problem, third, count)
        value = _cost_of(problem, ephemerides, family, arc, point)
        if value < kept[-1, 3]:
            _insert(kept, _KEPT, point, value)
    best, least = known, math.inf
    for turn in range(_KEPT + hops + 2):
        count, moves, start = first + turn, 40 if scales[2] else 24, best
        if turn < _KEPT:
            start = vector(kept[turn]) if kept[turn, 3] < math.inf else known
        elif turn < _KEPT + hops:
            delay = _jump(count, 0, scales[0], problem.latest - problem.earliest)
            stretch = _jump(count, 1, scales[1], 0.3 * (problem.longest - problem.shortest)) if turn % 3 else 0.0
            lag = _jump(count, 2, scales[2], third[1] - third[0]) if scales[2] and turn % 2 else 0.0
            start = (best[0] + delay, best[1] + delay + stretch, best[2] + lag)
        else:
            moves *= 4
        point, value = _descend(problem, ephemerides, family, arc, simplex, start, scales, moves)
        if value < least:
            best, least = point, value
    return best, _cost_of(problem, ephemerides, family, arc, best)
