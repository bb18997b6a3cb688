"""A body's own gravity: a point mass and its J2."""

import math
from typing import Any

from perilune_shared.dynamics.records import Record
from perilune_shared.jit import inlined
from perilune_shared.orbits.vectors import along, dot, vector


@inlined
def with_gravity(total: Any, body: Record, r: Any, square: Any) -> Any:
    """An acceleration plus the body's gravity at `r`, where `square` is r·r."""
    inverse_square = 1.0 / square
    central = -body.mu * math.sqrt(square) * (inverse_square * inverse_square)
    total = along(total, central, r)
    if body.j2_area:
        north, bulge = dot(r, vector(body.pole)), 1.5 * body.j2_area * inverse_square * central
        total = along(total, bulge * (1.0 - 5.0 * north * north * inverse_square), r)
        total = along(total, 2.0 * north * bulge, vector(body.pole))
    return total
