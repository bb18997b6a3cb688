"""Drag, in air that turns with the ground."""

import math
from typing import Any

from perilune_shared.dynamics.attitude import ground_velocity
from perilune_shared.dynamics.lanes import write
from perilune_shared.dynamics.packs import Packs, exp, load, load_vectors
from perilune_shared.dynamics.records import Record
from perilune_shared.jit import inlined, jitable
from perilune_shared.orbits.vectors import ZERO, norm, scale, sub, vector

_FASTEST_BRAKING = 32.0
"""The most that drag can be, per second, over the airspeed. A feather or a meteor would otherwise outrun any step."""


@inlined
def drag(area_per_mass: Any, density: Any, wind: Any) -> Any:
    """The acceleration of a ship that feels this wind. The area includes the drag coefficient."""
    return scale(min(0.5 * area_per_mass * norm(wind) * density, _FASTEST_BRAKING), wind)


@jitable
def air_density(body: Record, altitude: float) -> float:
    """The density at one point, for a planner's model. Below the ground it is that at the ground."""
    layer = body.layers
    while layer > 0 and altitude < body.layer_base[layer]:
        layer -= 1
    if layer == body.layers:
        return 0.0
    height, (a, b, c) = max(altitude - body.layer_base[layer], 0.0), vector(body.layer_shape[layer])
    return float(body.layer_density[layer] * math.exp(height * (a + height * (b + height * c))))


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
def drag_on_lanes(body: Record, block: Record, first: int, r: Packs, v: Packs) -> Packs:
    """The drag on the pack of lanes that starts at `first`, whose layers are up to date."""
    height = load(block.stage_radius, first) - load(block.air_floor, first)
    a, b, c = load_vectors(block.air_shape, first)
    density = load(block.air_density, first) * exp(height * (a + height * (b + height * c)))
    return drag(load(block.ballistic, first), density, sub(ground_velocity(body, r), v))  # type: ignore[no-any-return]
