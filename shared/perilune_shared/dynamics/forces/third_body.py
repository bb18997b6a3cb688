"""The pull of other bodies on a ship, less their pull on its reference body.

Within a short step a body is read from a quintic through three exact states, good to about 1e-10 of its distance. The
quintics lie on a fixed grid of times, so remembering them changes no bit.
"""

import math
from typing import Any

from perilune_shared.dynamics.lanes import ARCS, read, write
from perilune_shared.dynamics.motion import state_about
from perilune_shared.dynamics.packs import WIDTH, Packs, load, load_vectors, save_vectors, zeros
from perilune_shared.dynamics.records import Model, Record, Table
from perilune_shared.dynamics.tableau import NODES, STAGES
from perilune_shared.jit import inlined, jitable
from perilune_shared.orbits.vectors import ZERO, along, blend, dot, scale, store, sub, vector


@inlined
def with_pull(total: Any, mu: float, offset: Any) -> Any:
    """An acceleration plus the pull of a point mass at this offset."""
    square = dot(offset, offset)
    return along(total, mu / (square * math.sqrt(square)), offset)


@inlined
def third_body(mu: float, place: Any, r: Any) -> Any:
    """The perturbation at `r` by a body at `place`, both measured from the reference body."""
    return with_pull(with_pull(ZERO, -mu, place), mu, sub(place, r))


@inlined
def with_third_bodies(total: Packs, model: Model, block: Record, stage: int, r: Packs) -> Packs:
    """An acceleration plus the direct pull of the block's perturbers on a pack of its lanes."""
    for perturber in range(block.perturbers):
        mu = model.bodies[model.bodies[block.body].perturber[perturber]].mu
        total = with_pull(total, mu, sub(read(block.perturber_position[perturber], stage), r))
    return total


@jitable
def _fit(model: Model, arc: Record, span: float) -> None:
    """Hermite's quintic over two cells of the grid, in powers of x, which runs from −1 to 1."""
    r0, v0 = state_about(model, arc.body, arc.centre, arc.cell * span)
    r1, v1 = state_about(model, arc.body, arc.centre, (arc.cell + 1) * span)
    r2, v2 = state_about(model, arc.body, arc.centre, (arc.cell + 2) * span)
    # At x = 1: what the even and the odd powers above the first add to the value, and to the slope.
    even, even_slope = blend(0.5, sub(r2, r1), 0.5, sub(r0, r1)), scale(0.5 * span, sub(v2, v0))
    odd, odd_slope = blend(0.5, sub(r2, r0), -span, v1), blend(0.5 * span, sub(v2, v1), 0.5 * span, sub(v0, v1))
    store(arc.quintic[0], r1)
    store(arc.quintic[1], scale(span, v1))
    store(arc.quintic[2], blend(2.0, even, -0.5, even_slope))
    store(arc.quintic[3], blend(2.5, odd, -0.5, odd_slope))
    store(arc.quintic[4], blend(-1.0, even, 0.5, even_slope))
    store(arc.quintic[5], blend(-1.5, odd, 0.5, odd_slope))


@inlined
def _place(model: Model, arcs: Table, block: Record, perturber: int, time: float, step: float) -> None:
    body, span = model.bodies[block.body].perturber[perturber], model.bodies[block.body].perturber_span[perturber]
    if step > span:
        for stage in range(STAGES):
            write(
                block.perturber_position[perturber],
                stage,
                state_about(model, body, block.body, time + NODES[stage] * step)[0],
            )
        return
    cell = math.floor(time / span)
    arc = arcs[(67 * cell + 19 * block.body + body) % ARCS]
    if arc.cell != cell or arc.centre != block.body or arc.body != body:
        arc.cell, arc.centre, arc.body = cell, block.body, body
        _fit(model, arc, span)
    for first in range(0, STAGES, WIDTH):
        x = ((time - (cell + 1) * span) + load(NODES, first) * step) * (1.0 / span)
        position = along(vector(arc.quintic[4]), x, vector(arc.quintic[5]))
        for power in range(3, -1, -1):
            position = along(vector(arc.quintic[power]), x, position)
        save_vectors(block.perturber_position[perturber], first, position)


@inlined
def place_perturbers(model: Model, arcs: Table, block: Record, time: float, step: float) -> None:
    """Work out where the block's perturbers are at each stage of a step, and their pull on its reference body."""
    for perturber in range(block.perturbers):
        _place(model, arcs, block, perturber, time, step)
    for first in range(0, STAGES, WIDTH):
        total = zeros()
        for perturber in range(block.perturbers):
            position = load_vectors(block.perturber_position[perturber], first)
            total = with_pull(total, model.bodies[model.bodies[block.body].perturber[perturber]].mu, position)
        save_vectors(block.pull_on_centre, first, total)
