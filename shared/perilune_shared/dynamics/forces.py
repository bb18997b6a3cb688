"""Gravity, tides, J2, drag and thrust, at one stage of a step."""

import math

from perilune_shared.dynamics.attitude import ground_velocity
from perilune_shared.dynamics.engine import propulsion
from perilune_shared.dynamics.lanes import read, write
from perilune_shared.dynamics.packs import Packs, exp, load, load_vectors, save
from perilune_shared.dynamics.records import Model, Record, Status
from perilune_shared.dynamics.sky import pull
from perilune_shared.jit import inlined, jitable
from perilune_shared.orbits.vectors import ZERO, along, dot, norm, scale, sub, unit, vector

_FASTEST_BRAKING = 32.0
"""The most that drag can be, per second, over the airspeed. A feather or a meteor would otherwise outrun any step."""


@inlined
def gravity(model: Model, block: Record, stage: int, first: int, r: Packs) -> Packs:
    """On the pack of lanes that starts at `first`, less what the reference body feels. Notes their radii."""
    body, square = model.bodies[block.body], dot(r, r)
    radius, inverse_square = math.sqrt(square), 1.0 / square
    save(block.stage_radius, first, radius)
    central = -body.mu * radius * (inverse_square * inverse_square)
    total = along(sub(ZERO, read(block.pull_on_centre, stage)), central, r)
    if body.j2_area:
        north, bulge = dot(r, vector(body.pole)), 1.5 * body.j2_area * inverse_square * central
        total = along(total, bulge * (1.0 - 5.0 * north * north * inverse_square), r)
        total = along(total, 2.0 * north * bulge, vector(body.pole))
    for tide in range(block.tides):
        offset = sub(read(block.sky[tide], stage), r)
        total = along(total, pull(model.bodies[body.tide_body[tide]].mu, offset), offset)
    return total


@jitable
def _enter_layer(body: Record, block: Record, lane: int) -> None:
    """Above the air, or for a ship that air cannot slow, the layer is an empty one."""
    radius, layer = block.stage_radius[lane], body.layers
    while layer > 0 and radius < body.radius + body.layer_base[layer]:
        layer -= 1
    floor, ceiling = body.radius + body.layer_base[layer], math.inf
    density, shape = 0.0, ZERO
    if block.ballistic[lane] == 0.0:
        floor = 0.0
    elif layer < body.layers:
        ceiling = body.radius + body.layer_base[layer + 1]
        density, shape = body.layer_density[layer], vector(body.layer_shape[layer])
    block.air_floor[lane], block.air_ceiling[lane], block.air_density[lane] = floor, ceiling, density
    write(block.air_shape, lane, shape)


@inlined
def find_air(body: Record, block: Record) -> bool:
    """Bring each lane's layer up to date, and say whether any is in air."""
    strayed = in_air = False
    for lane in range(block.count):
        radius = block.stage_radius[lane]
        strayed |= (radius < block.air_floor[lane]) | (radius >= block.air_ceiling[lane])
        in_air |= block.air_density[lane] > 0.0
    if strayed:
        for lane in range(block.count):
            if not block.air_floor[lane] <= block.stage_radius[lane] < block.air_ceiling[lane]:
                _enter_layer(body, block, lane)
    return in_air or strayed


@inlined
def drag(body: Record, block: Record, first: int, r: Packs, v: Packs) -> Packs:
    height = load(block.stage_radius, first) - load(block.air_floor, first)
    a, b, c = load_vectors(block.air_shape, first)
    density = load(block.air_density, first) * exp(height * (a + height * (b + height * c)))
    wind = sub(ground_velocity(body, r), v)
    return scale(min(0.5 * load(block.ballistic, first) * norm(wind) * density, _FASTEST_BRAKING), wind)


@inlined
def add_thrust(ship: Record, body: Record, block: Record, stage: int, lane: int, time: float) -> None:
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
