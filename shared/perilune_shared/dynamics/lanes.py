"""The kernel's workspace: a block of ships that take the same step together, one in each lane of a set of columns.

Columns have a fixed size and lie in one record, so the compiler knows that they don't overlap and vectorises every
loop over the lanes.
"""

from typing import Any, NamedTuple

import numpy as np

from perilune_shared.dynamics.records import MOST_BODIES, Model, Record, Table
from perilune_shared.dynamics.tableau import STAGES
from perilune_shared.jit import inlined, jitable
from perilune_shared.orbits.vectors import Vector

LANES = 64
RUN = 64
"""A block takes at most this many steps before its ships are grouped anew."""

_PER_LANE = [
    # The start of the step
    ("position", "f8", (3, LANES)),
    ("velocity", "f8", (3, LANES)),
    ("fuel", "f8", LANES),
    ("delta_v", "f8", LANES),
    # The stage being evaluated, and in the end the result of the step
    ("stage_position", "f8", (3, LANES)),
    ("stage_velocity", "f8", (3, LANES)),
    ("stage_fuel", "f8", LANES),
    ("stage_delta_v", "f8", LANES),
    # Rates, by stage
    ("acceleration", "f8", (STAGES, 3, LANES)),
    ("flow", "f8", (STAGES, LANES)),
    ("felt", "f8", (STAGES, LANES)),  # the rate of spending Δv
    ("support", "f8", LANES),  # the ground's push on a landed ship, per unit mass
    ("total", "f8", (3, LANES)),
    ("error", "f8", LANES),  # the square of the step's error, in m²/s²
    # What decides whether a step needs a closer look
    ("slot", "i8", LANES),
    ("quiet_above", "f8", LANES),
    ("quiet_below", "f8", LANES),
    ("wake_time", "f8", LANES),
    ("swept", "f8", LANES),
    ("angle", "f8", LANES),
    ("findings", "i8", LANES),
]
_SHARED = [
    ("count", "i8"),
    ("body", "i8"),
    ("tides", "i8"),
    ("powered", "i8"),
]
BLOCK = np.dtype([*_PER_LANE, *_SHARED], align=True)

SKY = np.dtype(
    [
        ("time", "f8"),
        ("step", "f8"),
        ("body", "i8"),
        ("tides", "i8"),
        ("position", "f8", (STAGES, MOST_BODIES, 3)),
        ("pull_on_centre", "f8", (STAGES, 3)),
    ],
    align=True,
)
"""Where the tide-raising bodies are at each stage of one step. Every block that takes that step shares it."""


class Workspace(NamedTuple):
    """Scratch memory for one thread. The last block and the last two skies serve side steps."""

    blocks: Table
    skies: Table


def new_workspace() -> Workspace:
    skies = np.zeros(RUN + 2, SKY)
    skies["body"] = -1
    return Workspace(np.zeros(2, BLOCK), skies)


@inlined
def read(columns: Any, lane: int) -> Vector:
    return (columns[0, lane], columns[1, lane], columns[2, lane])


@inlined
def write(columns: Any, lane: int, a: Vector) -> None:
    columns[0, lane], columns[1, lane], columns[2, lane] = a


@jitable
def tides_felt(model: Model, body: int, radius: float) -> int:
    """How many of a body's neighbours raise a tide worth counting at this distance from it."""
    count = 0
    while model.bodies[body].tide_reach[count] < radius:
        count += 1
    return count


@jitable
def load_lane(block: Record, lane: int, slot: int, state: Record) -> None:
    block.slot[lane] = slot
    for axis in range(3):
        block.position[axis, lane], block.velocity[axis, lane] = state.position[axis], state.velocity[axis]
        for stage in range(STAGES):  # a stale infinity would survive its zero weight
            block.acceleration[stage, axis, lane] = 0.0
    block.fuel[lane], block.delta_v[lane] = state.fuel, state.delta_v
