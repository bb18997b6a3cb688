"""A ship's state part of the way through a step.

It comes from a side step out of the step's start, so it is as accurate as the flight, and never disturbs it.
"""

from typing import NamedTuple

from perilune_shared.dynamics.attitude import ground_velocity
from perilune_shared.dynamics.forces.thrust import is_powered
from perilune_shared.dynamics.lanes import Workspace, add_lane, kind_of, open_block, read, write
from perilune_shared.dynamics.records import Model, Record, Status, Table
from perilune_shared.dynamics.stepper import take_step
from perilune_shared.jit import inlined, jitable
from perilune_shared.orbits.vectors import ZERO, Vector, rotate, store, vector


class Point(NamedTuple):
    """A state and, where they were asked for, its rates."""

    time: float
    position: Vector
    velocity: Vector
    fuel: float
    delta_v: float
    acceleration: Vector
    support: float


@inlined
def point_of(state: Record) -> Point:
    return Point(state.time, vector(state.position), vector(state.velocity), state.fuel, state.delta_v, ZERO, 0.0)


@jitable
def store_point(state: Record, point: Point) -> None:
    state.time, state.fuel, state.delta_v = point.time, point.fuel, point.delta_v
    store(state.position, point.position)
    store(state.velocity, point.velocity)


@jitable
def is_parked(ship: Record) -> bool:
    """Whether it only turns with the ground, and so needs no integration."""
    return bool(ship.status == Status.CRASHED or (ship.status == Status.LANDED and not is_powered(ship)))


@jitable
def parked_point(ship: Record, body: Record, time: float) -> Point:
    position = rotate(vector(ship.now.position), vector(body.pole), body.spin * (time - ship.now.time))
    return Point(time, position, ground_velocity(body, position), ship.now.fuel, ship.now.delta_v, ZERO, 0.0)


@jitable
def probe(model: Model, ships: Table, slot: int, work: Workspace, time: float, with_rates: bool) -> Point:
    ship, block = ships[slot], work.blocks[1]
    open_block(block, kind_of(model, ship))
    add_lane(block, ship, model.bodies[ship.body], slot)
    if time == ship.now.time:
        point = point_of(ship.now)
    elif ship.planned and time == ship.next.time:
        point = point_of(ship.next)
    else:
        take_step(model, ships, work.arcs, block, ship.now.time, time - ship.now.time)
        fuel = block.stage_fuel[0] if block.powered else ship.now.fuel
        delta_v = block.stage_delta_v[0] if block.powered else ship.now.delta_v
        point = Point(time, read(block.stage_position, 0), read(block.stage_velocity, 0), fuel, delta_v, ZERO, 0.0)
    if not with_rates:
        return point
    write(block.position, 0, point.position)
    write(block.velocity, 0, point.velocity)
    block.fuel[0] = point.fuel
    take_step(model, ships, work.arcs, block, time, 0.0)
    acceleration = read(block.acceleration[0], 0)
    return Point(time, point.position, point.velocity, point.fuel, point.delta_v, acceleration, block.support[0])
