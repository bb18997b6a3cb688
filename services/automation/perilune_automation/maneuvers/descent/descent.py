"""The phases under power, which all track one descent, and the verdict at its end."""

import math

from perilune_automation.guidance.command import Command
from perilune_automation.guidance.maneuver import Abort, Done, Goto, Outcome
from perilune_automation.guidance.ship import Ship
from perilune_automation.maneuvers.descent.aiming import find_descent, turn_rate
from perilune_automation.maneuvers.descent.numeric.profile import DROP_TIME, gate_height, terminal_height, time_of_gate
from perilune_automation.maneuvers.descent.order import Land, State
from perilune_automation.maneuvers.descent.tracking import Fix, command_for, fix, next_cycle
from perilune_shared.dynamics.records import Attitude, Cause
from perilune_shared.orbits.elements import apsides
from perilune_shared.orbits.vectors import dot, norm, reject, rotate, scale, sub, unit

MOST_SINK, MOST_SLIP, MOST_MISS = 2.0, 0.5, 5.0
"""A touchdown's limits: m/s down, m/s across the ground, and metres from the spot."""
_MOST_NEW_DESCENTS = 12
_THROTTLED = 0.3
"""The weight of an error along the thrust axis, which takes no turning to mend."""
_EARLY = 1e-6


def braking(order: Land, state: State, ship: Ship) -> tuple[State, Outcome]:
    descent = state.descent
    if ship.time >= time_of_gate(descent) - _EARLY or ship.cause == Cause.ALTITUDE:
        return state, Goto("vertical_descent")
    return _track(order, state, ship, 0.5 * gate_height(descent))


def vertical_descent(order: Land, state: State, ship: Ship) -> tuple[State, Outcome]:
    descent = state.descent
    if ship.time >= time_of_gate(descent) + DROP_TIME - _EARLY or ship.cause == Cause.ALTITUDE:
        return state, Goto("terminal")
    return _track(order, state, ship, 0.5 * terminal_height(descent))


def terminal(order: Land, state: State, ship: Ship) -> tuple[State, Outcome]:
    return _track(order, state, ship, None)


def _track(order: Land, state: State, ship: Ship, floor: float | None) -> tuple[State, Outcome]:
    """A ship that falls through the `floor` ahead of its time has lost its descent, but is in the next phase."""
    if ship.fuel <= 0.0:
        if apsides(ship.body.mu, ship.position, ship.velocity)[0] > ship.body.clear_radius:
            raise Abort("fuel_empty", "ran out of fuel while still in orbit")
        return state, Command(wake_altitude=floor)
    cycle = state.cycle
    if cycle is None or ship.time >= cycle.end - _EARLY:
        if ship.time >= state.descent.ignition:
            now = fix(ship, state.descent, ship.time)
            if state.attempts < _MOST_NEW_DESCENTS and _is_lost(state, ship, now):
                state = _with_new_descent(order, state, ship)
                now = fix(ship, state.descent, ship.time)
        if ship.time < (ignition := state.descent.ignition):
            facing = state.engine.pointing_for(unit(fix(ship, state.descent, ignition).thrust))
            return state._replace(cycle=None), Command(Attitude.DIRECTION, facing, wake_time=ignition)
        cycle = next_cycle(ship, state.descent, state.engine, now)
    return state._replace(cycle=cycle), command_for(cycle, ship)._replace(wake_altitude=floor)


def _is_lost(state: State, ship: Ship, now: Fix) -> bool:
    """Whether it has strayed too far to be brought back gently in the time that is left."""
    if ship.time < state.descent.ignition + 2.0 / turn_rate(ship):  # still swinging onto it
        return False
    axis, weight = unit(now.thrust), ship.body.mu / ship.body.radius**2
    sideways = norm(reject(now.offset, axis)) + norm(reject(now.drift, axis)) / turn_rate(ship)
    error = sideways + _THROTTLED * abs(dot(now.offset, axis))
    left = max(time_of_gate(state.descent) - ship.time, 0.0)
    return error > 0.6 * MOST_MISS + min(0.1 * ship.altitude, 0.01 * weight * left**2)


def _with_new_descent(order: Land, state: State, ship: Ship) -> State:
    """From here and now: to the site if that is safe, and otherwise to wherever is."""
    site, gain = order.site(ship.body), state.engine.gain
    found = find_descent(ship, gain, site, ship.time)
    if site and found.strain > 0.1:
        found = min(found, find_descent(ship, gain, None, ship.time), key=lambda appraisal: appraisal.strain)
    return state._replace(descent=found.descent, attempts=state.attempts + 1)


def verdict(order: Land, ship: Ship) -> Done:
    """Of a ship that has met the ground and is in one piece."""
    body, (sink, slip) = ship.body, ship.contact_speed
    site, (latitude, longitude) = order.site(body), body.latitude_longitude(ship.position, ship.time)
    miss = norm(sub(ship.position, scale(body.radius, rotate(site, body.pole, body.spin * ship.time)))) if site else 0.0
    details = {"miss": miss, "vertical_speed": sink, "horizontal_speed": slip}
    details |= {"lat": math.degrees(latitude), "lon": math.degrees(longitude)}
    if sink > MOST_SINK or slip > MOST_SLIP:
        reason = f"met the ground at {sink:.1f} m/s down and {slip:.1f} across"
        raise Abort("hard_landing", f"{reason}; the limits are {MOST_SINK:g} and {MOST_SLIP:g}", **details)
    if miss > MOST_MISS:
        raise Abort("missed_site", f"landed {miss:,.0f} m from the spot; the limit is {MOST_MISS:g}", **details)
    return Done(details, phase="touchdown")
