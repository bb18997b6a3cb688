"""One Runge–Kutta step for every lane of a block."""

from perilune_shared.dynamics.forces import accelerate, place_tides
from perilune_shared.dynamics.lanes import read, write
from perilune_shared.dynamics.records import Model, Record, Table
from perilune_shared.dynamics.tableau import (
    FIFTH_ORDER_ROW,
    NODES,
    POSITION_ROWS,
    STAGES,
    THIRD_ORDER_ROW,
    VELOCITY_ROWS,
    WEIGHTS,
)
from perilune_shared.jit import inlined, jitable
from perilune_shared.orbits.vectors import along, dot


@jitable
def _weigh(block: Record, row: int, stages: int) -> None:
    """Sum the first `stages` accelerations into `block.total`, with one row's weights, four stages to a pass."""
    k, total = block.acceleration, block.total
    for j in range(0, stages, 4):
        a, b, c, d = WEIGHTS[row, j], WEIGHTS[row, j + 1], WEIGHTS[row, j + 2], WEIGHTS[row, j + 3]
        for axis in range(3):
            for lane in range(block.count):
                part = (a * k[j, axis, lane] + b * k[j + 1, axis, lane]) + (
                    c * k[j + 2, axis, lane] + d * k[j + 3, axis, lane]
                )
                total[axis, lane] = total[axis, lane] + part if j else part


@inlined
def _form_stage(block: Record, stage: int, step: float, with_velocity: bool) -> None:
    _weigh(block, POSITION_ROWS + stage, stage)
    lead = NODES[stage]
    for lane in range(block.count):
        drift = along(along((0.0, 0.0, 0.0), lead, read(block.velocity, lane)), step, read(block.total, lane))
        write(block.stage_position, lane, along(read(block.position, lane), step, drift))
    if with_velocity:
        _weigh(block, VELOCITY_ROWS + stage, stage)
        for lane in range(block.count):
            write(block.stage_velocity, lane, along(read(block.velocity, lane), step, read(block.total, lane)))
    if block.powered:
        for lane in range(block.count):
            flow = felt = 0.0
            for j in range(stage):
                flow += WEIGHTS[VELOCITY_ROWS + stage, j] * block.flow[j, lane]
                felt += WEIGHTS[VELOCITY_ROWS + stage, j] * block.felt[j, lane]
            block.stage_fuel[lane] = block.fuel[lane] - step * flow
            block.stage_delta_v[lane] = block.delta_v[lane] + step * felt


@inlined
def _estimate_error(block: Record, step: float) -> None:
    """Hairer's blend of the fifth- and third-order estimates, on the velocity."""
    _weigh(block, FIFTH_ORDER_ROW, STAGES)
    for lane in range(block.count):
        block.error[lane] = dot(read(block.total, lane), read(block.total, lane))
    _weigh(block, THIRD_ORDER_ROW, STAGES)
    for lane in range(block.count):
        fifth, third = block.error[lane], dot(read(block.total, lane), read(block.total, lane))
        block.error[lane] = step * step * fifth * fifth / (fifth + 0.01 * third + 1e-300)


@jitable
def take_step(model: Model, ships: Table, block: Record, sky: Record, time: float, step: float) -> None:
    """Leave the step's result in the block's stage columns. A step of zero evaluates just the rates, as stage 0."""
    stale = sky.time != time or sky.step != step or sky.body != block.body or sky.tides != block.tides
    sky.time, sky.step, sky.body, sky.tides = time, step, block.body, block.tides
    needs_velocity = block.powered != 0 or model.bodies[block.body].layers != 0
    for lane in range(block.count):
        write(block.total, lane, (0.0, 0.0, 0.0))
    for stage in range(STAGES + 1):
        _form_stage(block, stage, step, needs_velocity or stage == STAGES)
        if stage < STAGES:
            if stale:
                place_tides(model, sky, stage, time + NODES[stage] * step)
            accelerate(model, ships, block, sky, stage, time + NODES[stage] * step)
        if step == 0.0:
            return
    _estimate_error(block, step)
