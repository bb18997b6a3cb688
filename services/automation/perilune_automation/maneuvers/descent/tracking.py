"""Holds a ship on its descent, one cycle at a time, by feed-forward from the profile and pole placement about it.

Along the thrust axis the throttle acts at once, so the plant is a double integrator. Across it, the ship has to turn:
the axis is swept from where it is to where it should be at the cycle's end, which makes a triple integrator.
"""

import math
from typing import NamedTuple

from perilune_automation.guidance.command import LONGEST_BLIND_BURN, SHORTEST_SLEEP, Command
from perilune_automation.guidance.ship import Ship
from perilune_automation.maneuvers.descent.aiming import turn_rate
from perilune_automation.maneuvers.descent.calibration import Calibration
from perilune_automation.maneuvers.descent.numeric.profile import DROP_TIME, Descent, reference, time_of_gate
from perilune_shared.dynamics.records import Attitude
from perilune_shared.orbits.vectors import (
    ZERO,
    Vector,
    add,
    along,
    angle_between,
    blend,
    dot,
    norm,
    reject,
    scale,
    sub,
    unit,
)

_FINAL_CYCLE, _SHORTEST_CYCLE = 2.0, 0.5
_MOST_CHANGE = 0.25
"""Of the thrust vector, in one cycle."""
_RIPPLE = 0.5
"""In m/s: how far a pulsed engine lets the sink rate stray, close to the ground."""
_BRISKEST = 0.6
"""The share of an error that one cycle takes out."""
_THROTTLE_RATE, _SWAY_RATE = 1.0, 0.2
"""Per second: how fast errors along the thrust axis die away, and small ones across it."""


class Cycle(NamedTuple):
    end: float
    aim: Vector
    """Where to point by then."""
    throttle: float
    pulse: tuple[float, float] | None = None
    """For a thrust below the engine's least: when to fire, and the reading of the ship's Δv to stop at."""


class Fix(NamedTuple):
    """A ship against its descent."""

    offset: Vector
    drift: Vector
    thrust: Vector
    """The acceleration that the descent asks of the engine."""


def fix(ship: Ship, descent: Descent, time: float) -> Fix:
    bodies, area_per_mass = ship.world.system.model.bodies, ship.vehicle.drag_area / ship.mass
    position, velocity, thrust = reference(bodies, ship.body.index, descent, time, area_per_mass)
    return Fix(sub(ship.position, position), sub(ship.velocity, velocity), sub(thrust, _tide(ship, position, time)))


def _tide(ship: Ship, position: Vector, time: float) -> Vector:
    """The parent's, which on a moon like Phobos is a good part of the ship's weight."""
    body, parent = ship.body, ship.body.parent
    if parent is None or parent.mu / body.semi_major_axis**3 < 1e-4 * body.mu / body.radius**3:
        return ZERO
    there = ship.world.system.state(parent, body, time)[0]
    offset = sub(there, position)
    return blend(parent.mu / norm(offset) ** 3, offset, -parent.mu / norm(there) ** 3, there)


def next_cycle(ship: Ship, descent: Descent, engine: Calibration, now: Fix) -> Cycle:
    length, last = _length(ship, descent, engine, now)
    mean = fix(ship, descent, ship.time + 0.5 * length).thrust
    mean = along(scale(2.0 / 3.0, mean), 1.0 / 6.0, add(now.thrust, last))
    axis = engine.thrust_axis(ship.pointing)
    p, q = (min(-math.expm1(-rate * length), _BRISKEST) for rate in (_THROTTLE_RATE, _sway_rate(ship, now, axis)))
    offset, drift = scale(length**-2, now.offset), scale(1.0 / length, now.drift)

    push = -dot(blend(p * p, offset, p * (2.0 - 0.5 * p), drift), axis)
    askew = scale(-1.0, reject(now.thrust, axis))
    sway = blend(1.0 - q * (3.0 - 1.5 * q + q * q / 3.0), askew, -q * q, blend(q, offset, 3.0 - q, drift))
    sway = reject(sway, axis)
    full = engine.gain * ship.max_acceleration
    aim = unit(add(along(last, max(min(push, full), -0.5 * norm(last)), axis), sway)) if norm(last) else axis

    wanted = max(dot(mean, unit(add(axis, aim))) + push, 0.0)
    exhaust_speed, least = ship.vehicle.exhaust_speed, ship.vehicle.min_throttle
    throttle = -math.expm1(-wanted * length / exhaust_speed) * exhaust_speed / (full * length)
    cycle = Cycle(ship.time + length, engine.pointing_for(aim), min(throttle, 1.0))
    if not 0.0 < throttle < least:
        return cycle
    return cycle._replace(pulse=(ship.time + 0.5 * length * (1.0 - throttle / least), ship.delta_v + wanted * length))


def _sway_rate(ship: Ship, now: Fix, axis: Vector) -> float:
    """How fast errors across the axis are to die away: small ones faster, since they ask for little turning."""
    jerk = 0.3 * turn_rate(ship) * norm(now.thrust)
    offset, drift, askew = (norm(reject(error, axis)) + 1e-12 for error in now)
    within_reach = min(math.cbrt(jerk / offset), math.sqrt(jerk / (3.0 * drift)), jerk / (3.0 * askew))
    return max(2.0 * turn_rate(ship), min(within_reach, _SWAY_RATE))


def _length(ship: Ship, descent: Descent, engine: Calibration, now: Fix) -> tuple[float, Vector]:
    """A cycle over which the thrust changes little, and which straddles no corner of the profile; its last thrust."""
    gate = time_of_gate(descent)
    corner = next((t for t in (gate - descent.flare_time, gate, gate + DROP_TIME) if t > ship.time + 0.01), math.inf)
    longest = LONGEST_BLIND_BURN if corner < gate else _FINAL_CYCLE
    if not engine.knows(ship.pointing) and norm(now.thrust) > 1e-2:
        longest = 1.0
    weight = ship.body.mu / ship.body.radius**2
    if norm(now.thrust) < 1.2 * ship.vehicle.min_throttle * engine.gain * ship.max_acceleration:
        longest = min(longest, _pulse_period(ship, max(norm(now.thrust), weight)))
    while True:
        left = corner - ship.time
        length = left / math.ceil(left / longest - 1e-6) if left < math.inf else longest
        last = fix(ship, descent, ship.time + length * (1.0 - 1e-6)).thrust
        change = norm(sub(last, now.thrust)) / max(norm(last), norm(now.thrust), 0.3 * weight)
        if change <= _MOST_CHANGE or longest <= _SHORTEST_CYCLE:
            return length, last
        longest = max(length * max(0.9 * _MOST_CHANGE / change, 0.3), _SHORTEST_CYCLE)


def _pulse_period(ship: Ship, sag: float) -> float:
    """Between pulses the ship falls short of its path, by up to an eighth of sag·period², and its speed ripples.

    There is room for that aloft, but not near the ground, nor in air so thick that the ripple would add to the drag.
    """
    altitude, sink = max(ship.altitude, 0.0), max(-dot(ship.velocity, ship.up), 1e-3)
    period = min(math.sqrt(altitude / sag), 0.5 * altitude / sink)
    if air := ship.body.atmosphere:
        free_fall = math.sqrt(2.0 * ship.mass * sag / max(air.density(altitude) * ship.vehicle.drag_area, 1e-30))
        period = min(period, 0.2 * free_fall / sag)
    return max(period, 2.0 * _RIPPLE / sag, 10.0 * SHORTEST_SLEEP)


def command_for(cycle: Cycle, ship: Ship) -> Command:
    """What to do from now until the next instant of note in a cycle."""
    left = max(cycle.end - ship.time, SHORTEST_SLEEP)
    steering = Command(Attitude.DIRECTION, cycle.aim, throttle=cycle.throttle, wake_time=cycle.end)
    if angle_between(ship.pointing, cycle.aim) <= min(1.5 * turn_rate(ship) * left + 1e-3, 1.0):
        steering = steering._replace(direction=ship.pointing, turn=scale(1.0 / left, sub(cycle.aim, ship.pointing)))
    if cycle.pulse is None:
        return steering
    start, goal = cycle.pulse
    if ship.time < start:
        return steering._replace(throttle=0.0, wake_time=start)
    if ship.delta_v < goal - 1e-9 * max(1.0, goal):
        return steering._replace(throttle=ship.vehicle.min_throttle, wake_delta_v=goal)
    return steering._replace(throttle=0.0)
