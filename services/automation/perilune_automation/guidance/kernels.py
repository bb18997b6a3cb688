"""What a maneuver's compiled search is built from: the compiler's decorators, the tables, and the real force laws."""

from perilune_shared.dynamics.forces.drag import air_density, drag
from perilune_shared.dynamics.forces.gravity import with_gravity
from perilune_shared.dynamics.forces.third_body import third_body
from perilune_shared.dynamics.motion import state_about
from perilune_shared.dynamics.records import Model, Record, Table, new_ships
from perilune_shared.jit import inlined, jitable, kernel

__all__ = [
    "Model", "Record", "Table", "air_density", "drag", "inlined", "jitable", "kernel", "new_ships", "state_about",
    "third_body", "with_gravity",
]  # fmt: skip
