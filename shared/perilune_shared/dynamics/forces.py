"""Gravity, tides, J2, drag and thrust, for every lane of a block at one stage of a step."""

import math

from perilune_shared.dynamics.attitude import ground_velocity
from perilune_shared.dynamics.engine import propulsion
from perilune_shared.dynamics.lanes import read, write
from perilune_shared.dynamics.motion import state_about
from perilune_shared.dynamics.records import Model, Record, Status, Table
from perilune_shared.jit import inlined, jitable
from perilune_shared.orbits.vectors import ZERO, Vector, along, blend, dot, norm, store, sub, unit, vector


@inlined
def _pull(mu: float, offset: Vector) -> float:
    """μ/d³: times the offset to a point mass, its pull."""
    square = dot(offset, offset)
    return mu / (square * math.sqrt(square))


@jitable
def place_tides(model: Model, sky: Record, stage: int, time: float) -> None:
    """Find the tide-raising bodies at one stage, and their pull on the reference body."""
    pull = ZERO
    for k in range(sky.tides):
        other = model.bodies[sky.body].tide_body[k]
        position = state_about(model, other, sky.body, time)[0]
        store(sky.position[stage, k], position)
        pull = along(pull, _pull(model.bodies[other].mu, position), position)
    store(sky.pull_on_centre[stage], pull)


@jitable
def air_density(body: Record, altitude: float) -> float:
    if body.layers == 0 or altitude >= body.layer_base[body.layers]:
        return 0.0
    layer = body.layers - 1
    while layer > 0 and altitude < body.layer_base[layer]:
        layer -= 1
    return float(body.layer_density[layer] * math.exp((body.layer_base[layer] - altitude) * body.layer_falloff[layer]))


@inlined
def _gravity(model: Model, block: Record, sky: Record, stage: int) -> None:
    body, out = model.bodies[block.body], block.acceleration[stage]
    mu, j2_area, pole = body.mu, body.j2_area, vector(body.pole)
    pull_on_centre = vector(sky.pull_on_centre[stage])
    if j2_area == 0.0:
        for lane in range(block.count):
            r = read(block.stage_position, lane)
            write(out, lane, blend(-_pull(mu, r), r, -1.0, pull_on_centre))
    else:
        for lane in range(block.count):
            r = read(block.stage_position, lane)
            inverse_square, north = 1.0 / dot(r, r), dot(r, pole)
            central = -mu * inverse_square * math.sqrt(inverse_square)
            bulge = 1.5 * j2_area * inverse_square * central
            radial = central + bulge * (1.0 - 5.0 * north * north * inverse_square)
            write(out, lane, sub(blend(radial, r, 2.0 * bulge * north, pole), pull_on_centre))
    for k in range(block.tides):
        mu, position = model.bodies[body.tide_body[k]].mu, vector(sky.position[stage, k])
        for lane in range(block.count):
            offset = sub(position, read(block.stage_position, lane))
            write(out, lane, along(read(out, lane), _pull(mu, offset), offset))


@inlined
def _drag(body: Record, ships: Table, block: Record, stage: int) -> None:
    for lane in range(block.count):
        r = read(block.stage_position, lane)
        density = air_density(body, norm(r) - body.radius)
        if (
            density * ships[block.slot[lane]].vehicle.drag_area > 0.0
            and ships[block.slot[lane]].status != Status.DOCKED
        ):
            vehicle = ships[block.slot[lane]].vehicle
            mass = vehicle.dry_mass + (block.stage_fuel[lane] if block.powered else block.fuel[lane])
            wind = sub(ground_velocity(body, r), read(block.stage_velocity, lane))
            strength = 0.5 * density * norm(wind) * vehicle.drag_area / mass
            write(block.acceleration[stage], lane, along(read(block.acceleration[stage], lane), strength, wind))


@inlined
def _thrust(body: Record, ships: Table, block: Record, stage: int, time: float) -> None:
    for lane in range(block.count):
        ship, r, v = ships[block.slot[lane]], read(block.stage_position, lane), read(block.stage_velocity, lane)
        force, magnitude, flow = propulsion(ship, body, time, r, v)
        mass = ship.vehicle.dry_mass + block.stage_fuel[lane]
        acceleration = along(read(block.acceleration[stage], lane), 1.0 / mass, force)
        if ship.status == Status.LANDED:
            free, acceleration = acceleration, ground_velocity(body, v)
            block.support[lane] = dot(sub(acceleration, free), unit(r))
        write(block.acceleration[stage], lane, acceleration)
        block.flow[stage, lane], block.felt[stage, lane] = flow, magnitude / mass


@jitable
def accelerate(model: Model, ships: Table, block: Record, sky: Record, stage: int, time: float) -> None:
    """Fill in the block's rates for one stage, from its stage columns."""
    body = model.bodies[block.body]
    _gravity(model, block, sky, stage)
    if body.layers:
        _drag(body, ships, block, stage)
    if block.powered:
        _thrust(body, ships, block, stage, time)
