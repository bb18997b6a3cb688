"""The kernel's workspace: a block of ships that take the same step together, one in each lane of a set of columns."""

import math
from typing import Any, NamedTuple

import numpy as np

from perilune_shared.dynamics.forces.thrust import is_powered
from perilune_shared.dynamics.records import MOST_BODIES, Model, Record, Status, Table
from perilune_shared.dynamics.tableau import NODES, STAGES
from perilune_shared.jit import inlined, jitable
from perilune_shared.orbits.vectors import Vector, norm, vector

LANES = 64
ARCS = 512

_PER_LANE = [
    # The start of the step
    ("position", "f8", (3, LANES)),
    ("velocity", "f8", (3, LANES)),
    ("fuel", "f8", LANES),
    ("delta_v", "f8", LANES),
    # The stage being evaluated, and in the end the result of the step
    ("stage_position", "f8", (3, LANES)),
    ("stage_velocity", "f8", (3, LANES)),
    ("stage_radius", "f8", LANES),
    ("stage_fuel", "f8", LANES),
    ("stage_delta_v", "f8", LANES),
    # Rates, by stage
    ("acceleration", "f8", (STAGES, 3, LANES)),
    ("flow", "f8", (STAGES, LANES)),
    ("felt", "f8", (STAGES, LANES)),  # the rate of spending Δv
    ("support", "f8", LANES),  # the ground's push on a landed ship, per unit mass
    ("error", "f8", LANES),  # the square of the step's error, in m²/s²
    # Drag area over mass, and the layer of air that the lane was last in, which lies between two radii
    ("ballistic", "f8", LANES),
    ("air_floor", "f8", LANES),
    ("air_ceiling", "f8", LANES),
    ("air_density", "f8", LANES),
    ("air_shape", "f8", (3, LANES)),
    # What decides whether a step needs a closer look
    ("slot", "i8", LANES),
    ("quiet_above", "f8", LANES),
    ("quiet_below", "f8", LANES),
    ("wake_time", "f8", LANES),
    ("swept", "f8", LANES),
    ("angle", "f8", LANES),
    ("lowest", "f8", LANES),
    ("highest", "f8", LANES),
    ("allowed", "f8", LANES),
    ("findings", "i8", LANES),
]
_SHARED = [
    # At each stage: where the perturbing bodies are, and their pull on the reference body
    ("perturber_position", "f8", (MOST_BODIES, 3, len(NODES))),
    ("pull_on_centre", "f8", (3, len(NODES))),
    ("count", "i8"),
    ("body", "i8"),
    ("perturbers", "i8"),
    ("powered", "i8"),
    ("feels_air", "i8"),  # whether air could slow any of its ships
    ("padding", "i8", 3),  # to a whole number of cache lines
]
BLOCK = np.dtype([*_PER_LANE, *_SHARED], align=True)

ARC = np.dtype([("cell", "i8"), ("centre", "i8"), ("body", "i8"), ("quintic", "f8", (6, 3))], align=True)
"""A short stretch of one body's path about another."""


class Workspace(NamedTuple):
    """Scratch memory for one thread. The second block serves side steps."""

    blocks: Table
    arcs: Table


def new_workspace() -> Workspace:
    memory = np.zeros(2 * BLOCK.itemsize + 64, np.uint8)
    on_a_cache_line = memory[-memory.ctypes.data % 64 :][: 2 * BLOCK.itemsize]
    return Workspace(on_a_cache_line.view(BLOCK), np.zeros(ARCS, ARC))


@inlined
def read(columns: Any, lane: int) -> Vector:
    return (columns[0, lane], columns[1, lane], columns[2, lane])


@inlined
def write(columns: Any, lane: int, a: Vector) -> None:
    columns[0, lane], columns[1, lane], columns[2, lane] = a


@inlined
def kind_of(model: Model, ship: Record) -> int:
    """What ships must have in common to share a block: their body, their perturbers, and thrust or none."""
    reach, radius, perturbers = model.bodies[ship.body].perturber_reach, norm(vector(ship.now.position)), 0
    while reach[perturbers] < radius:
        perturbers += 1
    return int((ship.body * MOST_BODIES + perturbers) * 2 + is_powered(ship))


@inlined
def open_block(block: Record, kind: int) -> None:
    block.count, block.feels_air, block.powered = 0, False, kind % 2
    block.body, block.perturbers = divmod(kind // 2, MOST_BODIES)


@inlined
def ballistic_coefficient(ship: Record, fuel: float) -> float:
    sheltered = ship.vehicle.drag_area == 0.0 or ship.status == Status.DOCKED
    return 0.0 if sheltered else float(ship.vehicle.drag_area / (ship.vehicle.dry_mass + fuel))


@jitable
def add_lane(block: Record, ship: Record, body: Record, slot: int) -> None:
    lane, now = block.count, ship.now
    block.count += 1
    block.slot[lane], block.fuel[lane], block.delta_v[lane] = slot, now.fuel, now.delta_v
    write(block.position, lane, vector(now.position))
    write(block.velocity, lane, vector(now.velocity))
    block.ballistic[lane], block.air_floor[lane] = ballistic_coefficient(ship, now.fuel), math.inf
    block.feels_air |= body.layers > 0 and block.ballistic[lane] != 0.0
