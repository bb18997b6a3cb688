"""Propagates a bundle of slightly different trajectories at once, coarsely, so that a solver can difference them.

They share their steps and the places of the bodies, which makes forty of them little dearer than a few. The forces
are gravity and thrust. Inside a body, gravity is that of a uniform ball, so a wrong guess may pass through one and
still be corrected.
"""

import math

import numpy as np

from perilune_automation.guidance import kernels
from perilune_automation.guidance.kernels import Model, Record, Table, inlined, jitable, state_about, with_gravity
from perilune_shared.orbits.vectors import ZERO, Vector, along, blend, dot, norm, store, sub, unit, vector

NEIGHBOUR = np.dtype([("index", "i8"), ("floor", "f8"), ("position", "f8", (3, 3)), ("velocity", "f8", (3, 3))])
"""A body that counts, the radius to keep outside of, and its state at the start, middle and end of a step."""
NODE = np.dtype([("time", "f8"), ("thrust", "f8"), ("direction", "f8", 3), ("clearance", "f8")])
"""From one node to the next, forward or back in time, the thrust is constant and the direction is interpolated.
`clearance` is filled in: about the least height over a floor on the way, as a share of that floor."""
MEMBER = np.dtype([("position", "f8", 3), ("velocity", "f8", 3), ("mass", "f8")])

_STEP_ANGLE, _MOST_STEPS = 0.2, 300
"""A step may turn through this angle, as seen from the nearest body. After this many in a leg, they are made long."""
_WOBBLE = 1.0
"""A body that swings the centre about by more than this many m/s has to be followed, however far off the ship is."""


@inlined
def _with_pull(total: Vector, body: Record, offset: Vector) -> Vector:
    return with_gravity(total, body, offset, max(dot(offset, offset), body.radius**2))  # type: ignore[no-any-return]


@inlined
def _place(neighbour: Record, stage: int, lag: float) -> Vector:
    """Where a body is for a member that is `lag` seconds later than the first."""
    return along(vector(neighbour.position[stage]), lag, vector(neighbour.velocity[stage]))


@jitable
def _gravity(bodies: Table, near: Table, stage: int, lag: float, position: Vector) -> Vector:
    """The acceleration about the first neighbour, less what that feels itself."""
    total = _with_pull(ZERO, bodies[near[0].index], position)
    for k in range(1, len(near)):
        body, place = bodies[near[k].index], _place(near[k], stage, lag)
        total = _with_pull(_with_pull(total, body, sub(position, place)), body, place)
    return total


@jitable
def _look_up(model: Model, near: Table, stage: int, time: float) -> None:
    for k in range(len(near)):
        position, velocity = state_about(model, near[k].index, near[0].index, time)
        store(near[k].position[stage], position)
        store(near[k].velocity[stage], velocity)


@jitable
def _fastest_rate(bodies: Table, near: Table, member: Record, thrust: float) -> float:
    """The fastest rate, in radians a second, at which things change for this member."""
    most = 0.0
    for k in range(len(near)):
        body, place, pace = bodies[near[k].index], vector(near[k].position[2]), vector(near[k].velocity[2])
        distance = max(norm(sub(vector(member.position), place)), body.radius)
        drift = sub(vector(member.velocity), pace)
        most = max(most, math.sqrt(dot(drift, drift) + body.mu / distance + distance * thrust / member.mass) / distance)
        if k > 0 and body.mu > _WOBBLE * norm(place) * norm(pace):
            most = max(most, 2.0 * _STEP_ANGLE * norm(pace) / norm(place))
    return most


@jitable
def _clearance(near: Table, lags: tuple[float, float], step: float, r: Vector, v: Vector, member: Record) -> float:
    """The least over a step from r and v. Where a distance passes its minimum, its rate is taken as linear."""
    least = 2.0
    for k in range(len(near)):
        start, end = sub(r, _place(near[k], 0, lags[0])), sub(vector(member.position), _place(near[k], 2, lags[1]))
        first, last = norm(start), norm(end)
        falling = step * dot(start, sub(v, vector(near[k].velocity[0]))) / first
        rising = step * dot(end, sub(vector(member.velocity), vector(near[k].velocity[2]))) / last
        nearest = min(first, last)
        if falling < 0.0 < rising:
            turn = falling / (falling - rising)
            bottom = (1.0 - turn) * (first + 0.5 * turn * falling) + turn * (last - 0.5 * (1.0 - turn) * rising)
            nearest = max(0.0, min(nearest, bottom))
        least = min(least, 2.0 * (nearest - near[k].floor) / (nearest + near[k].floor))
    return least


@jitable
def _step(
    bodies: Table, near: Table, exhaust: float, leg: Table, first_leg: Table, member: Record, done: float, share: float
) -> None:
    """Take a member a `share` further from one node to the next, by Nyström's fourth-order rule."""
    start, end = leg[0], leg[1]
    lag_at_start, lag_at_end = start.time - first_leg[0].time, end.time - first_leg[1].time
    step, position, velocity = share * (end.time - start.time), vector(member.position), vector(member.velocity)
    pull, opening, middle, lag, mass = ZERO, ZERO, ZERO, 0.0, 0.0
    for stage in range(3):
        part, elapsed = done + 0.5 * stage * share, 0.5 * stage * step
        lag = lag_at_start + part * (lag_at_end - lag_at_start)
        mass = max(member.mass - start.thrust * elapsed / exhaust, 1e-3 * member.mass)
        there = along(along(position, elapsed, velocity), 0.5 * elapsed * elapsed, pull)
        direction = unit(blend(1.0 - part, vector(start.direction), part, vector(end.direction)))
        opening, middle = middle, pull
        pull = along(_gravity(bodies, near, stage, lag, there), start.thrust / mass, direction)
    store(member.position, along(along(position, step, velocity), step * step / 6.0, along(opening, 2.0, middle)))
    store(member.velocity, along(velocity, step / 6.0, along(along(opening, 4.0, middle), 1.0, pull)))
    member.mass = mass
    lags = lag_at_start + done * (lag_at_end - lag_at_start), lag
    start.clearance = min(start.clearance, _clearance(near, lags, step, position, velocity, member))


@kernels.kernel
def propagate_bundle(
    bodies: Table, series: Table, coefficients: Table, near: Table, exhaust_speed: float, nodes: Table, members: Table
) -> None:
    """Take each member through its row of nodes. The first member chooses the steps."""
    model = Model(bodies, series, coefficients)
    _look_up(model, near, 2, nodes[0, 0].time)
    for k in range(nodes.shape[1] - 1):
        leg, done, steps = nodes[0, k : k + 2], 0.0, 0
        span = leg[1].time - leg[0].time
        while done < 1.0:
            share = _STEP_ANGLE / (_fastest_rate(bodies, near, members[0], leg[0].thrust) * abs(span))
            share = min(share if steps < _MOST_STEPS else 0.05, 0.5 if leg[0].thrust else 1.0, 1.0 - done)
            for neighbour in near:
                store(neighbour.position[0], vector(neighbour.position[2]))
                store(neighbour.velocity[0], vector(neighbour.velocity[2]))
            for stage in range(1, 3):
                _look_up(model, near, stage, leg[0].time + (done + 0.5 * stage * share) * span)
            for m in range(len(members)):
                _step(bodies, near, exhaust_speed, nodes[m, k : k + 2], leg, members[m], done, share)
            done, steps = done + share, steps + 1
