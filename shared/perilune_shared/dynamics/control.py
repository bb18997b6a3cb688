"""Chooses a ship's steps, from its own state and command alone.

A coasting ship's steps are powers of two on a grid anchored at the epoch. So ships in like orbits take the very same
steps, and can share a block, though none of them knows of the others.
"""

import math

from perilune_shared.dynamics.forces.thrust import is_powered
from perilune_shared.dynamics.records import Record
from perilune_shared.jit import inlined, jitable
from perilune_shared.orbits.vectors import norm, vector

SHORTEST_STEP = 2.0**-8
"""Taken whatever its error, so that a force that chatters cannot stall a ship."""
LONGEST_STEP = 2.0**17

_COASTING_TOLERANCE = 1e-10
"""The velocity error allowed in a step, as a fraction of the circular speed."""
_LOOSEST = 3e-7
"""And at most this, in m/s: an error of δv grows to 3·δv·t along the track, whatever the body."""
_POWERED_TOLERANCE = 1e-6
"""Allowed besides, in m/s, under thrust."""
_ROOM_TO_DOUBLE = 2.0**-17
"""Doubling a step multiplies its squared error by about 2¹⁶."""


@inlined
def allowed_error(mu: float, radius: float, powered: int) -> float:
    """Squared, like the stepper's estimate."""
    return min(_COASTING_TOLERANCE**2 * mu / radius, _LOOSEST**2) + _POWERED_TOLERANCE**2 * powered


@inlined
def could_double(error: float, allowed: float) -> bool:
    return error < _ROOM_TO_DOUBLE * allowed


@inlined
def may_double_at(time: float, step: float, powered: int) -> bool:
    return step < LONGEST_STEP and (powered != 0 or math.floor(time / (2.0 * step)) * 2.0 * step == time)


@jitable
def power_of_two_below(length: float) -> float:
    """The longest step that is shorter than this."""
    step = LONGEST_STEP
    while step >= length and step > SHORTEST_STEP:
        step *= 0.5
    return step


@jitable
def step_end(ship: Record, mu: float) -> float:
    """When the ship's next step should end. Under thrust it shares its steps with nobody, so it ignores the grid."""
    time = ship.now.time
    if ship.step == 0.0:
        radius = norm(vector(ship.now.position))
        ship.step = power_of_two_below(0.16 * radius / max(math.sqrt(mu / radius), norm(vector(ship.now.velocity))))
    end = time + ship.step if is_powered(ship) else (math.floor(time / ship.step) + 1.0) * ship.step
    return float(ship.command.wake_time if ship.command.wake_time < end else end)
