"""Places the tide-raising bodies at every stage of a step.

Within a short step a body is read from a cubic through two exact states, good to about 1e-10 of its distance. The
cubics lie on a fixed grid of times, so remembering them changes no bit.
"""

import math

from perilune_shared.dynamics.lanes import ARCS, write
from perilune_shared.dynamics.motion import state_about
from perilune_shared.dynamics.packs import WIDTH, Pack, Packs, load, load_vectors, save_vectors, zeros
from perilune_shared.dynamics.records import Model, Record, Table
from perilune_shared.dynamics.tableau import NODES, STAGES
from perilune_shared.jit import inlined, jitable
from perilune_shared.orbits.vectors import along, blend, dot, scale, store, sub, vector


@inlined
def pull(mu: float, offset: Packs) -> Pack:
    """μ/d³: times the offset to a point mass, its pull."""
    square = dot(offset, offset)
    return mu / (square * math.sqrt(square))


@jitable
def _fit(model: Model, arc: Record, span: float) -> None:
    """Hermite's cubic over two cells of the grid, in powers of the fraction of the way."""
    r0, v0 = state_about(model, arc.body, arc.centre, arc.cell * span)
    r1, v1 = state_about(model, arc.body, arc.centre, (arc.cell + 2) * span)
    chord, d0, d1 = sub(r1, r0), scale(2.0 * span, v0), scale(2.0 * span, v1)
    store(arc.cubic[0], r0)
    store(arc.cubic[1], d0)
    store(arc.cubic[2], sub(blend(3.0, chord, -2.0, d0), d1))
    store(arc.cubic[3], along(blend(-2.0, chord, 1.0, d0), 1.0, d1))


@inlined
def _place(model: Model, arcs: Table, block: Record, tide: int, time: float, step: float) -> None:
    body, span = model.bodies[block.body].tide_body[tide], model.bodies[block.body].tide_span[tide]
    if step > span:
        for stage in range(STAGES):
            write(block.sky[tide], stage, state_about(model, body, block.body, time + NODES[stage] * step)[0])
        return
    cell = math.floor(time / span)
    arc = arcs[(67 * cell + 19 * block.body + body) % ARCS]
    if arc.cell != cell or arc.centre != block.body or arc.body != body:
        arc.cell, arc.centre, arc.body = cell, block.body, body
        _fit(model, arc, span)
    for first in range(0, STAGES, WIDTH):
        x = ((time - cell * span) + load(NODES, first) * step) * (0.5 / span)
        tail = along(vector(arc.cubic[1]), x, along(vector(arc.cubic[2]), x, vector(arc.cubic[3])))
        save_vectors(block.sky[tide], first, along(vector(arc.cubic[0]), x, tail))


@inlined
def place_tides(model: Model, arcs: Table, block: Record, time: float, step: float) -> None:
    """Fill in the block's sky."""
    for tide in range(block.tides):
        _place(model, arcs, block, tide, time, step)
    for first in range(0, STAGES, WIDTH):
        total = zeros()
        for tide in range(block.tides):
            position = load_vectors(block.sky[tide], first)
            total = along(total, pull(model.bodies[model.bodies[block.body].tide_body[tide]].mu, position), position)
        save_vectors(block.pull_on_centre, first, total)
