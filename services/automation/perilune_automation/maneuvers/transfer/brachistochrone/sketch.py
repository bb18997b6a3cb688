"""Flies a bundle of slightly different courses at once, coarsely, so that a solver can take their differences.

They share their steps and the places of the bodies, which makes forty of them little dearer than a few. The forces
are point masses, J2 and thrust; `course.forecast` says what that leaves out. Inside a body, gravity is
that of a uniform ball, so a wrong guess may pass through one and still be mended.
"""

import math

import numpy as np

from perilune_shared.dynamics.motion import state_about
from perilune_shared.dynamics.records import Model, Record, Table
from perilune_shared.jit import inlined, jitable, kernel
from perilune_shared.orbits.vectors import ZERO, Vector, along, blend, dot, norm, scale, store, sub, unit, vector

NEIGHBOUR = np.dtype(
    [("index", "i8"), ("floor", "f8"), ("position", "f8", (3, 3)), ("velocity", "f8", (3, 3))], align=True
)
"""A body that counts, the radius to keep outside of, and its state at the start, middle and end of a step."""

KNOT = np.dtype([("time", "f8"), ("thrust", "f8"), ("direction", "f8", 3), ("clearance", "f8")], align=True)
"""From one knot to the next, forward or back in time, the thrust is constant and the direction is interpolated.
`clearance` is filled in: about the least height over a floor on the way, as a share of that floor."""

MEMBER = np.dtype([("position", "f8", 3), ("velocity", "f8", 3), ("mass", "f8")], align=True)

_STEP = 0.2
"""The angle through which a step may turn, as seen from the nearest body."""
_WOBBLE = 1.0
"""A body that swings the centre about by more than this many m/s has to be followed, however far off the ship is."""
_MOST_STEPS = 300
_LIGHTEST = 1e-3
_FAINT = 1e-7
"""J2 is left out where it is less than this share of a body's pull."""


@inlined
def _pull(body: Record, offset: Vector) -> Vector:
    square = max(dot(offset, offset), body.radius * body.radius)
    central = -body.mu / (square * math.sqrt(square))
    if square * _FAINT > body.j2_area:
        return scale(central, offset)
    north, bulge = dot(offset, vector(body.pole)), 1.5 * body.j2_area * central / square
    return blend(central + bulge * (1.0 - 5.0 * north * north / square), offset, 2.0 * north * bulge, vector(body.pole))


@inlined
def _place(neighbour: Record, stage: int, lag: float) -> Vector:
    """Where a body is for a member that is `lag` seconds later than the first."""
    return along(vector(neighbour.position[stage]), lag, vector(neighbour.velocity[stage]))


@jitable
def _gravity(bodies: Table, sky: Table, stage: int, lag: float, position: Vector) -> Vector:
    """About the first neighbour, less what that feels itself."""
    total = _pull(bodies[sky[0].index], position)
    for k in range(1, len(sky)):
        body, place = bodies[sky[k].index], _place(sky[k], stage, lag)
        total = along(along(total, 1.0, _pull(body, sub(position, place))), 1.0, _pull(body, place))
    return total


@jitable
def _look_up(model: Model, sky: Table, stage: int, time: float) -> None:
    for k in range(len(sky)):
        position, velocity = state_about(model, sky[k].index, sky[0].index, time)
        store(sky[k].position[stage], position)
        store(sky[k].velocity[stage], velocity)


@jitable
def _haste(bodies: Table, sky: Table, member: Record, thrust: float) -> float:
    """The fastest rate, in radians a second, at which things change for this member."""
    most = 0.0
    for k in range(len(sky)):
        body, drift = bodies[sky[k].index], sub(vector(member.velocity), vector(sky[k].velocity[2]))
        distance = max(norm(sub(vector(member.position), vector(sky[k].position[2]))), body.radius)
        most = max(most, math.sqrt(dot(drift, drift) + body.mu / distance + distance * thrust / member.mass) / distance)
        apart, speed = norm(vector(sky[k].position[2])), norm(vector(sky[k].velocity[2]))
        if k > 0 and body.mu > _WOBBLE * apart * speed:
            most = max(most, 0.4 * speed / apart)
    return most


@jitable
def _clearance(
    sky: Table, early: float, late: float, step: float, before: tuple[Vector, Vector], member: Record
) -> float:
    """Over one step. Where the distance from a body turns from falling to rising, its rate is taken as linear."""
    least = 2.0
    for k in range(len(sky)):
        start, end = sub(before[0], _place(sky[k], 0, early)), sub(vector(member.position), _place(sky[k], 2, late))
        first, last = norm(start), norm(end)
        falling = step * dot(start, sub(before[1], vector(sky[k].velocity[0]))) / first
        rising = step * dot(end, sub(vector(member.velocity), vector(sky[k].velocity[2]))) / last
        nearest = min(first, last)
        if falling < 0.0 < rising:
            turn = falling / (falling - rising)
            bottom = (1.0 - turn) * (first + 0.5 * turn * falling) + turn * (last - 0.5 * (1.0 - turn) * rising)
            nearest = max(0.0, min(nearest, bottom))
        least = min(least, 2.0 * (nearest - sky[k].floor) / (nearest + sky[k].floor))
    return least


@jitable
def _step(
    bodies: Table,
    sky: Table,
    exhaust_speed: float,
    leg: Table,
    first_leg: Table,
    member: Record,
    done: float,
    share: float,
) -> None:
    """Take a member a `share` further from one knot to the next, by Nyström's fourth-order rule."""
    start, end = leg[0], leg[1]
    lag_at_start, lag_at_end = start.time - first_leg[0].time, end.time - first_leg[1].time
    step, position, velocity = share * (end.time - start.time), vector(member.position), vector(member.velocity)
    there, pull, opening, middle, lag = position, ZERO, ZERO, ZERO, 0.0
    mass = lightest = _LIGHTEST * member.mass
    for stage in range(3):
        part, elapsed = done + 0.5 * stage * share, 0.5 * stage * step
        lag = lag_at_start + part * (lag_at_end - lag_at_start)
        mass = max(member.mass - start.thrust * elapsed / exhaust_speed, lightest)
        there = along(along(position, elapsed, velocity), 0.5 * elapsed * elapsed, pull)
        direction = unit(blend(1.0 - part, vector(start.direction), part, vector(end.direction)))
        opening, middle = middle, pull
        pull = along(_gravity(bodies, sky, stage, lag, there), start.thrust / mass, direction)
    sixth = step / 6.0
    store(member.position, along(along(position, step, velocity), step * sixth, along(opening, 2.0, middle)))
    store(member.velocity, along(velocity, sixth, along(along(opening, 4.0, middle), 1.0, pull)))
    member.mass = mass
    early = lag_at_start + done * (lag_at_end - lag_at_start)
    start.clearance = min(start.clearance, _clearance(sky, early, lag, step, (position, velocity), member))


@kernel
def sketch(
    bodies: Table, series: Table, coefficients: Table, sky: Table, exhaust_speed: float, knots: Table, members: Table
) -> None:
    """Take each member through its row of knots. The first member chooses the steps."""
    model = Model(bodies, series, coefficients)
    _look_up(model, sky, 2, knots[0, 0].time)
    for k in range(knots.shape[1] - 1):
        leg, done, steps = knots[0, k : k + 2], 0.0, 0
        span = leg[1].time - leg[0].time
        while done < 1.0:
            share = _STEP / (_haste(bodies, sky, members[0], leg[0].thrust) * abs(span))
            share = min(share if steps < _MOST_STEPS else 0.05, 0.5 if leg[0].thrust else 1.0, 1.0 - done)
            for neighbour in sky:
                store(neighbour.position[0], vector(neighbour.position[2]))
                store(neighbour.velocity[0], vector(neighbour.velocity[2]))
            for stage in range(1, 3):
                _look_up(model, sky, stage, leg[0].time + (done + 0.5 * stage * share) * span)
            for m in range(len(members)):
                _step(bodies, sky, exhaust_speed, knots[m, k : k + 2], leg, members[m], done, share)
            done, steps = done + share, steps + 1
