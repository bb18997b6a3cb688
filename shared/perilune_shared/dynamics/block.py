"""Flies a block of ships through a run of steps that they share.

While a lane's steps are uneventful it stays in the columns. Anything else (an error too large or small, a watch that
may be met, the end of the run) sends it back to its ship's record with the step planned. The screen that tells the two
apart only saves time: a quiet step that is looked at closely comes out the same.
"""

import math

from perilune_shared.dynamics.conditions import has_conditions
from perilune_shared.dynamics.control import (
    SHORTEST_STEP,
    allowed_error,
    could_double,
    may_double_at,
    power_of_two_below,
)
from perilune_shared.dynamics.events import radius_bounds
from perilune_shared.dynamics.lanes import Workspace, add_lane, read, write
from perilune_shared.dynamics.packs import WIDTH, load, load_vectors, save, save_vectors
from perilune_shared.dynamics.records import Cause, Model, Plan, Record, Table
from perilune_shared.dynamics.stepper import take_step
from perilune_shared.jit import inlined, jitable
from perilune_shared.orbits.tracker import Tracker, completes_lap, leg_angle, track
from perilune_shared.orbits.vectors import norm, store, vector

_RUN = 64
"""A block takes at most this many steps before its ships are grouped anew."""

# What the screen can find in a lane's step.
_TOO_LONG, _TOO_SHORT, _WATCHFUL, _LAST, _LAP = 1, 2, 4, 8, 16


@jitable
def board(model: Model, ships: Table, block: Record, slot: int, step: float) -> None:
    """Put a ship in the next lane, with the band of radii in which nothing can happen to it."""
    ship, body, lane = ships[slot], model.bodies[block.body], block.count
    add_lane(block, ship, body, slot)
    radius = norm(vector(ship.now.position))
    above = max(body.radius, body.perturber_reach[block.perturbers - 1] if block.perturbers else 0.0)
    below = min(body.soi, body.perturber_reach[block.perturbers])
    for k in range(len(model.bodies)):
        moon = model.bodies[k]
        if moon.parent == block.body and radius > moon.farthest + moon.soi:
            above = max(above, moon.farthest + moon.soi)
        elif moon.parent == block.body:
            below = min(below, moon.nearest - moon.soi)
    block.quiet_above[lane] = math.inf if block.powered or has_conditions(ship) else above
    block.quiet_below[lane] = below
    # A step cut short to meet the grid or a wake-up cannot be repeated, so it is the lane's last.
    block.wake_time[lane] = ship.command.wake_time if ship.step == step else -math.inf
    block.swept[lane] = ship.tracker.swept


@inlined
def _measure(block: Record, first: int, mu: float, step: float) -> None:
    """What the screen needs to know of a pack of lanes."""
    r0, r1 = load_vectors(block.position, first), load_vectors(block.stage_position, first)
    v0, v1 = load_vectors(block.velocity, first), load_vectors(block.stage_velocity, first)
    radius0, radius1 = norm(r0), norm(r1)
    lowest, highest = radius_bounds(r0, radius0, v0, r1, radius1, v1, step)
    save(block.lowest, first, lowest)
    save(block.highest, first, highest)
    save(block.allowed, first, allowed_error(mu, radius0, block.powered))
    save(block.angle, first, leg_angle(r0, radius0, r1, radius1))


@jitable
def _screen(block: Record, mu: float, end: float, step: float) -> int:
    """Note what each lane's step needs, and say whether any needs anything."""
    for first in range(0, block.count, WIDTH):
        _measure(block, first, mu, step)
    doubling, found = may_double_at(end, step, block.powered), 0
    for lane in range(block.count):
        allowed, error = block.allowed[lane], block.error[lane]
        lowest, highest, angle = block.lowest[lane], block.highest[lane], block.angle[lane]
        findings = _TOO_LONG * (not error <= allowed) + _TOO_SHORT * (doubling & could_double(error, allowed))
        findings += _WATCHFUL * ((lowest <= block.quiet_above[lane]) | (highest >= block.quiet_below[lane]))
        findings += _LAST * (block.wake_time[lane] <= end + step) + _LAP * completes_lap(block.swept[lane], angle)
        block.findings[lane] = findings
        found |= findings
    return found


@jitable
def _alight(ship: Record, block: Record, lane: int, start: float, end: float) -> None:
    """Write a lane back to its ship, with the step planned unless it was too long."""
    now, planned, findings = ship.now, ship.next, block.findings[lane]
    now.time, ship.tracker.swept = start, block.swept[lane]
    store(now.position, read(block.position, lane))
    store(now.velocity, read(block.velocity, lane))
    if findings & _TOO_LONG and ship.step > SHORTEST_STEP:
        ship.step = power_of_two_below(min(ship.step, end - start))
        return
    ship.next_step = 2.0 * ship.step if findings & _TOO_SHORT and end - start > 0.99 * ship.step else ship.step
    planned.time = end
    store(planned.position, read(block.stage_position, lane))
    store(planned.velocity, read(block.stage_velocity, lane))
    planned.fuel = block.stage_fuel[lane] if block.powered else now.fuel
    planned.delta_v = block.stage_delta_v[lane] if block.powered else now.delta_v
    ship.planned = Plan.UNSEARCHED.value if findings & _WATCHFUL else Plan.READY.value
    ship.next_cause = Cause.TIME.value if end == ship.command.wake_time else Cause.NONE.value


@jitable
def _time_lap(tracker: Record, block: Record, lane: int, start: float, end: float) -> None:
    before = Tracker(block.swept[lane], tracker.lap_time, tracker.period)
    r0, v0 = read(block.position, lane), read(block.velocity, lane)
    r1, v1 = read(block.stage_position, lane), read(block.stage_velocity, lane)
    tracker.swept, tracker.lap_time, tracker.period = track(before, start, r0, v0, end, r1, v1)


@inlined
def _fill_gap(block: Record, lane: int) -> None:
    """Move the last lane, with all that a coasting ship takes to its next step, into one that has alighted."""
    block.count = last = block.count - 1
    write(block.stage_position, lane, read(block.stage_position, last))
    write(block.stage_velocity, lane, read(block.stage_velocity, last))
    block.slot[lane], block.wake_time[lane] = block.slot[last], block.wake_time[last]
    block.swept[lane], block.angle[lane] = block.swept[last], block.angle[last]
    block.quiet_above[lane], block.quiet_below[lane] = block.quiet_above[last], block.quiet_below[last]
    block.ballistic[lane], block.air_floor[lane] = block.ballistic[last], math.inf


@inlined
def _carry_on(block: Record, first: int) -> None:
    save_vectors(block.position, first, load_vectors(block.stage_position, first))
    save_vectors(block.velocity, first, load_vectors(block.stage_velocity, first))
    save(block.swept, first, load(block.swept, first) + load(block.angle, first))


@inlined
def fly_block(model: Model, ships: Table, work: Workspace, start: float, end: float, until: float) -> None:
    """Step the boarded ships until each has alighted: at the latest, with the step that reaches `until`."""
    block = work.blocks[0]
    step = end - start
    while block.count:
        take_step(model, ships, work.arcs, block, start, step)
        found = _screen(block, model.bodies[block.body].mu, end, step)
        over = end >= until or int(end / step) % _RUN == 0
        if found or over:
            for lane in range(block.count - 1, -1, -1):
                if over or block.findings[lane] & ~_LAP:
                    _alight(ships[block.slot[lane]], block, lane, start, end)
                    _fill_gap(block, lane)
                elif block.findings[lane]:
                    _time_lap(ships[block.slot[lane]].tracker, block, lane, start, end)
        for first in range(0, block.count, WIDTH):
            _carry_on(block, first)
        start, end = end, end + step
