"""Holds a ship on its descent, one cycle at a time, by feed-forward from the profile and pole placement about it.

Along the thrust axis the throttle acts at once, so the plant is a double integrator. Across it, the ship has to turn:
the axis is swept from where it is to where it should be at the cycle's end, which makes a triple integrator.
"""

import math
from typing import NamedTuple

from perilune_automation.guidance.burns import Burn, Piecewise, fly_burn
from perilune_automation.guidance.command import LONGEST_BLIND_BURN, SHORTEST_SLEEP, Command
from perilune_automation.guidance.engine import EngineEstimate
from perilune_automation.guidance.kernels import third_body
from perilune_automation.guidance.ship import Ship
from perilune_automation.maneuvers.descent.kernels.profile import DROP_TIME, Descent, reference, time_of_gate
from perilune_automation.maneuvers.descent.targeting import turn_rate
from perilune_shared.orbits.vectors import Vector, add, along, angle_between, blend, dot, norm, reject, scale, sub, unit

_FINAL_CYCLE, _SHORTEST_CYCLE, _MOST_CHANGE = 2.0, 0.5, 0.25
"""The seconds of a cycle from the flare on, and at least; and the share by which the thrust may change in one."""
_RIPPLE = 0.5
"""A pulsed engine lets the sink rate stray by this many m/s, close to the ground."""
_THROTTLE_RATE, _SWAY_RATE, _BRISKEST = 1.0, 0.2, 0.6
"""How fast errors die away along the thrust axis and across it, per second; and the most that one cycle takes out."""
_THROTTLED = 0.3
"""The weight of an error along the thrust axis, which takes no turning to correct."""


class Deviation(NamedTuple):
    """A ship's position and velocity less its descent's, and the acceleration that the descent asks of the engine."""

    offset: Vector
    drift: Vector
    thrust: Vector


def deviation(ship: Ship, descent: Descent, time: float) -> Deviation:
    body, system = ship.body, ship.world.system
    area_per_mass = ship.vehicle.drag_area / ship.mass
    position, velocity, thrust = reference(system.model.bodies, body.index, descent, time, area_per_mass)
    if body.parent and body.parent.mu / body.semi_major_axis**3 > 1e-4 * body.mu / body.radius**3:  # as on Phobos
        thrust = sub(thrust, third_body(body.parent.mu, system.state(body.parent, body, time)[0], position))
    return Deviation(sub(ship.position, position), sub(ship.velocity, velocity), thrust)


def is_lost(ship: Ship, descent: Descent, now: Deviation, tolerance: float) -> bool:
    """Whether it has strayed too far to be brought back gently in the time that is left."""
    if ship.time < descent.ignition + 2.0 / turn_rate(ship):  # still swinging onto it
        return False
    axis, weight = unit(now.thrust), ship.body.mu / ship.body.radius**2
    sideways = norm(reject(now.offset, axis)) + norm(reject(now.drift, axis)) / turn_rate(ship)
    error, left = sideways + _THROTTLED * abs(dot(now.offset, axis)), max(time_of_gate(descent) - ship.time, 0.0)
    return error > tolerance + min(0.1 * ship.altitude, 0.01 * weight * left**2)


def next_cycle(ship: Ship, descent: Descent, engine: EngineEstimate, now: Deviation) -> Burn:
    """The next cycle's burn. A thrust below the engine's least is given as a pulse in the middle of the cycle."""
    length, last = _length(ship, descent, engine, now)
    mean = deviation(ship, descent, ship.time + 0.5 * length).thrust
    mean = along(scale(2.0 / 3.0, mean), 1.0 / 6.0, add(now.thrust, last))
    axis = engine.thrust_axis(ship.pointing)
    p, q = (min(-math.expm1(-rate * length), _BRISKEST) for rate in (_THROTTLE_RATE, _sway_rate(ship, now, axis)))
    offset, drift = scale(length**-2, now.offset), scale(1.0 / length, now.drift)

    push = -dot(blend(p * p, offset, p * (2.0 - 0.5 * p), drift), axis)
    askew = scale(-1.0, reject(now.thrust, axis))
    sway = blend(1.0 - q * (3.0 - 1.5 * q + q * q / 3.0), askew, -q * q, blend(q, offset, 3.0 - q, drift))
    sway = reject(sway, axis)
    full = ship.max_acceleration
    aim = unit(add(along(last, max(min(push, full), -0.5 * norm(last)), axis), sway)) if norm(last) else axis

    wanted = max(dot(mean, unit(add(axis, aim))) + push, 0.0)
    exhaust_speed, least = ship.vehicle.exhaust_speed, ship.vehicle.min_throttle
    throttle = -math.expm1(-wanted * length / exhaust_speed) * exhaust_speed / (full * length)
    aim, end = engine.pointing_for(aim), ship.time + length
    can_sweep = angle_between(ship.pointing, aim) <= min(1.5 * turn_rate(ship) * length + 1e-3, 1.0)
    steering = Piecewise((ship.time, end), (ship.pointing if can_sweep else aim, aim))
    if not 0.0 < throttle < least:
        return Burn(ship.time, math.inf, steering, min(throttle, 1.0), until_time=end)
    return Burn(ship.time + 0.5 * length * (1.0 - throttle / least), wanted * length, steering, least, until_time=end)


def _sway_rate(ship: Ship, now: Deviation, axis: Vector) -> float:
    """How fast errors across the axis are to die away: small ones faster, since they ask for little turning."""
    jerk = 0.3 * turn_rate(ship) * norm(now.thrust)
    offset, drift, askew = (norm(reject(error, axis)) + 1e-12 for error in now)
    within_reach = min(math.cbrt(jerk / offset), math.sqrt(jerk / (3.0 * drift)), jerk / (3.0 * askew))
    return max(2.0 * turn_rate(ship), min(within_reach, _SWAY_RATE))


def _length(ship: Ship, descent: Descent, engine: EngineEstimate, now: Deviation) -> tuple[float, Vector]:
    """A cycle over which the thrust changes little, and which straddles no corner of the profile; its last thrust."""
    gate = time_of_gate(descent)
    corner = next((t for t in (gate - descent.flare_time, gate, gate + DROP_TIME) if t > ship.time + 0.01), math.inf)
    longest = LONGEST_BLIND_BURN if corner < gate else _FINAL_CYCLE
    if not engine.knows(ship.pointing) and norm(now.thrust) > 1e-2:
        longest = 1.0
    weight = ship.body.mu / ship.body.radius**2
    if norm(now.thrust) < 1.2 * ship.vehicle.min_throttle * ship.max_acceleration:
        longest = min(longest, _pulse_period(ship, max(norm(now.thrust), weight)))
    while True:
        left = corner - ship.time
        length = left / math.ceil(left / longest - 1e-6) if left < math.inf else longest
        last = deviation(ship, descent, ship.time + length * (1.0 - 1e-6)).thrust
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


def fly_cycle(cycle: Burn, ship: Ship) -> tuple[Burn, Command]:
    """As `fly_burn`, but the ship goes on turning before and after a pulse."""
    cycle, command = fly_burn(cycle, ship)
    if command and command.throttle:
        return cycle, command
    return cycle, cycle.steering.command(ship.time)._replace(wake_time=cycle.ignition if command else cycle.until_time)
