"""One Runge–Kutta step for every lane of a block, a pack of lanes at a time."""

import math

from perilune_shared.dynamics.attitude import ground_velocity
from perilune_shared.dynamics.forces.drag import drag_on_lanes, find_air
from perilune_shared.dynamics.forces.gravity import with_gravity
from perilune_shared.dynamics.forces.third_body import place_perturbers, with_third_bodies
from perilune_shared.dynamics.forces.thrust import propulsion
from perilune_shared.dynamics.lanes import ballistic_coefficient, read, write
from perilune_shared.dynamics.packs import WIDTH, Packs, load_vectors, save, save_vectors, zeros
from perilune_shared.dynamics.records import Model, Record, Status, Table
from perilune_shared.dynamics.tableau import (
    FIFTH_ORDER_ERROR,
    NODES,
    POSITION_WEIGHTS,
    STAGES,
    THIRD_ORDER_ERROR,
    VELOCITY_WEIGHTS,
)
from perilune_shared.jit import inlined, jitable
from perilune_shared.orbits.vectors import ZERO, add, along, blend, dot, sub, unit


@inlined
def _weigh(block: Record, weights: Table, stages: int, first: int) -> Packs:
    """A weighted sum of the accelerations at the first few stages."""
    total = zeros()
    for stage in range(stages):
        if weights[stage]:
            total = along(total, weights[stage], load_vectors(block.acceleration[stage], first))
    return total


@inlined
def _form_position(block: Record, stage: int, first: int, step: float) -> Packs:
    fall = _weigh(block, POSITION_WEIGHTS[stage], stage, first)
    travel = blend(NODES[stage] * step, load_vectors(block.velocity, first), step * step, fall)
    position = add(load_vectors(block.position, first), travel)
    save_vectors(block.stage_position, first, position)
    return position


@inlined
def _form_velocity(block: Record, stage: int, first: int, step: float) -> Packs:
    velocity = along(load_vectors(block.velocity, first), step, _weigh(block, VELOCITY_WEIGHTS[stage], stage, first))
    save_vectors(block.stage_velocity, first, velocity)
    return velocity


@jitable
def _form_fuel(ships: Table, block: Record, stage: int, step: float) -> None:
    for lane in range(block.count):
        flow = felt = 0.0
        for earlier in range(stage):
            flow += VELOCITY_WEIGHTS[stage, earlier] * block.flow[earlier, lane]
            felt += VELOCITY_WEIGHTS[stage, earlier] * block.felt[earlier, lane]
        block.stage_fuel[lane] = block.fuel[lane] - step * flow
        block.stage_delta_v[lane] = block.delta_v[lane] + step * felt
        block.ballistic[lane] = ballistic_coefficient(ships[block.slot[lane]], block.stage_fuel[lane])


@inlined
def _gravity(model: Model, block: Record, stage: int, first: int, r: Packs) -> Packs:
    """The pull of every body on a pack of lanes, less what their reference body feels. It notes their radii."""
    square = dot(r, r)
    save(block.stage_radius, first, math.sqrt(square))
    own = with_gravity(sub(ZERO, read(block.pull_on_centre, stage)), model.bodies[block.body], r, square)
    return with_third_bodies(own, model, block, stage, r)


@inlined
def _add_thrust(ship: Record, body: Record, block: Record, stage: int, lane: int, time: float) -> None:
    """A landed ship goes round with the ground, which makes up whatever force that takes."""
    r, v = read(block.stage_position, lane), read(block.stage_velocity, lane)
    force, magnitude, flow = propulsion(ship, body, time, r, v)
    lightness = 1.0 / (ship.vehicle.dry_mass + block.stage_fuel[lane])
    acceleration = along(read(block.acceleration[stage], lane), lightness, force)
    if ship.status == Status.LANDED:
        free, acceleration = acceleration, ground_velocity(body, v)
        block.support[lane] = dot(sub(acceleration, free), unit(r))
    write(block.acceleration[stage], lane, acceleration)
    block.flow[stage, lane], block.felt[stage, lane] = flow, magnitude * lightness


@inlined
def _evaluate(model: Model, ships: Table, block: Record, stage: int, time: float, step: float) -> None:
    body, rates = model.bodies[block.body], block.acceleration[stage]
    for first in range(0, block.count, WIDTH):
        save_vectors(rates, first, _gravity(model, block, stage, first, _form_position(block, stage, first, step)))
    if block.powered:
        _form_fuel(ships, block, stage, step)
    in_air = block.feels_air != 0 and find_air(body, block)
    if in_air or block.powered:
        for first in range(0, block.count, WIDTH):
            velocity = _form_velocity(block, stage, first, step)
            if in_air:
                resistance = drag_on_lanes(body, block, first, load_vectors(block.stage_position, first), velocity)
                save_vectors(rates, first, add(load_vectors(rates, first), resistance))
    if block.powered:
        for lane in range(block.count):
            _add_thrust(ships[block.slot[lane]], body, block, stage, lane, time + NODES[stage] * step)


@inlined
def _finish(block: Record, first: int, step: float) -> None:
    """The result, and its error by Hairer's blend of the fifth- and third-order estimates on the velocity."""
    _form_position(block, STAGES, first, step)
    _form_velocity(block, STAGES, first, step)
    close, rough = _weigh(block, FIFTH_ORDER_ERROR, STAGES, first), _weigh(block, THIRD_ORDER_ERROR, STAGES, first)
    fifth, third = dot(close, close), dot(rough, rough)
    save(block.error, first, step * step * fifth * fifth / (fifth + 0.01 * third + 1e-300))


@jitable
def take_step(model: Model, ships: Table, arcs: Table, block: Record, time: float, step: float) -> None:
    """Leave the step's result in the block's stage columns. A step of zero evaluates just the rates, as stage 0."""
    place_perturbers(model, arcs, block, time, step)
    for stage in range(STAGES):
        _evaluate(model, ships, block, stage, time, step)
        if step == 0.0:
            return
    for first in range(0, block.count, WIDTH):
        _finish(block, first, step)
    if block.powered:
        _form_fuel(ships, block, STAGES, step)
