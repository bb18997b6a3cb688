"""The phases in orbit: the plane change, the wait, and the deorbit burn with its trims."""

import math

from perilune_automation.guidance.command import Command
from perilune_automation.guidance.maneuver import Goto, Outcome
from perilune_automation.guidance.prediction import Trial
from perilune_automation.guidance.ship import Ship
from perilune_automation.maneuvers.descent.aiming import Burn, correct, descent_through, miss
from perilune_automation.maneuvers.descent.itinerary import plan
from perilune_automation.maneuvers.descent.order import Land, State
from perilune_automation.maneuvers.descent.passes import Turn, notice
from perilune_shared.dynamics.records import Attitude
from perilune_shared.orbits.anomaly import time_to_apsides
from perilune_shared.orbits.elements import inverse_semi_major_axis, orbit_normal
from perilune_shared.orbits.vectors import ZERO, Vector, cross, dot, norm, rotate, scale, sub, unit

_MOST_TURNS, _MOST_TRIMS = 3, 4
_SHORTEST_BURN = 2.0
"""A small burn is throttled to last this long."""
_TURN_PER_LOOK = 0.15
_TOLERABLE_STRAIN = 0.02
"""It eats into the thrust that is kept for corrections, but leaves most of it."""


def replanned(order: Land, state: State, ship: Ship, attempts: int) -> State:
    """From the orbit that the ship has reached, after this many plane changes."""
    way = plan(ship, state.engine.gain, order.site(ship.body), order.max_wait, may_turn=attempts < _MOST_TURNS)
    return State.flying(way, ship, state.engine, attempts)


def plane_change(order: Land, state: State, ship: Ship) -> tuple[State, Outcome]:
    """Thrust along the orbit's normal, which turns its plane and leaves its shape alone."""
    turn, site, engine = state.turn, order.site(ship.body), state.engine
    if turn is None or site is None or ship.fuel <= 0.0:
        return state._replace(attempts=0, goal=None), Goto("coast_to_deorbit")
    normal = orbit_normal(ship.position, ship.velocity)
    if state.goal is None:
        ignition = turn.time - 0.5 * ship.burn_time(turn.delta_v) / engine.gain
        if ship.time < ignition - 1.5 * notice(ship):
            return state, Command(wake_time=ignition - notice(ship))
        if ship.time < ignition:
            side = math.copysign(1.0, _turn_to_go(turn, site, Trial(ship).coast(turn.time)))
            return state, Command(Attitude.DIRECTION, engine.pointing_for(scale(side, normal)), wake_time=ignition)
        state = state._replace(goal=ship.delta_v + 1.5 * turn.delta_v)
    assert state.goal is not None
    side, speed = math.copysign(1.0, dot(ship.pointing, normal)), norm(cross(ship.up, ship.velocity))
    to_go = min(speed * _turn_ahead(side * _turn_to_go(turn, site, ship), state, ship), state.goal - ship.delta_v)
    if to_go < 1e-4 * turn.delta_v:
        return replanned(order, state, ship, state.attempts + 1), Goto("plane_change")
    throttle = _throttle(turn.delta_v, state, ship)
    rate = throttle * engine.gain * ship.max_acceleration / speed
    angle = min(to_go / speed, _TURN_PER_LOOK, rate * (10.0 if engine.knows(ship.pointing) else 1.0))
    first = scale(side, normal)
    first, last = engine.pointing_for(first), engine.pointing_for(rotate(first, ship.up, side * angle))
    sweep, goal = scale(rate / angle, sub(last, first)), ship.delta_v + angle * speed
    return state, Command(Attitude.DIRECTION, first, sweep, throttle, wake_delta_v=goal)


def _turn_ahead(angle: float, state: State, ship: Ship) -> float:
    """A plane is the same after a half turn. Early in a long burn, what looks like an overshoot is a long way to go."""
    assert state.turn is not None and state.goal is not None
    early = state.goal - ship.delta_v > state.turn.delta_v
    return angle + math.pi if early and angle < -0.25 * math.pi else angle


def _turn_to_go(turn: Turn, site: Vector, ship: Ship) -> float:
    """The turn about the vertical that puts the site in the orbit's plane, allowing for J2's drift of the node."""
    body, normal = ship.body, orbit_normal(ship.position, ship.velocity)
    motion = math.sqrt(body.mu * max(inverse_semi_major_axis(body.mu, ship.position, ship.velocity), 0.0) ** 3)
    size = norm(cross(ship.position, ship.velocity)) ** 2 / body.mu
    drift = -1.5 * motion * body.j2_area / size**2 * dot(normal, body.pole)
    spot = rotate(site, body.pole, body.spin * turn.landing - drift * (turn.landing - ship.time))
    return math.remainder(math.atan2(dot(spot, normal), dot(spot, cross(normal, ship.up))), math.pi)


def _throttle(delta_v: float, state: State, ship: Ship) -> float:
    gentle = delta_v / (_SHORTEST_BURN * state.engine.gain * ship.max_acceleration)
    return min(max(gentle, ship.vehicle.min_throttle), 1.0)


def _ignition(burn: Burn, state: State, ship: Ship) -> float:
    size = norm(burn.delta_v)
    return burn.time - 0.5 * ship.burn_time(size) / (state.engine.gain * _throttle(size, state, ship))


def _facing(burn: Burn, state: State) -> Command:
    return Command(Attitude.DIRECTION, state.engine.pointing_for(unit(burn.delta_v)))


def coast_to_deorbit(order: Land, state: State, ship: Ship) -> tuple[State, Outcome]:
    if state.burn and any(state.burn.delta_v) and ship.time < (ignition := _ignition(state.burn, state, ship)):
        return state, _facing(state.burn, state)._replace(wake_time=ignition)
    return state, Goto("deorbit")


def deorbit(order: Land, state: State, ship: Ship) -> tuple[State, Outcome]:
    """The burn, and then as many trims as it takes for the arc to make its entry, or a new plan if it can't."""
    burn = state.burn
    if burn is None:
        return state._replace(attempts=0, goal=None), Goto("braking")
    size = norm(burn.delta_v)
    if size and ship.fuel > 0.0:
        if state.goal is None and ship.time < (ignition := _ignition(burn, state, ship)):
            return state, _facing(burn, state)._replace(wake_time=ignition)
        goal = ship.delta_v + size if state.goal is None else state.goal
        if ship.delta_v < goal - 1e-9 * size - 1e-14 * goal:
            burning = _facing(burn, state)._replace(throttle=_throttle(size, state, ship), wake_delta_v=goal)
            return state._replace(goal=goal), burning
    assert state.entry is not None
    site = order.site(ship.body)
    if trim := _trim(site, state, ship):
        return state._replace(burn=trim, goal=None, attempts=state.attempts + 1), Goto("deorbit")
    found = descent_through(state.entry, ship, state.engine.gain, site)
    if found.strain > _TOLERABLE_STRAIN and state.attempts < _MOST_TRIMS and ship.fuel > 0.0:
        way = plan(ship, state.engine.gain, site, order.max_wait, may_turn=False)
        if way.burn and way.forecast.strain < 0.5 * found.strain:
            return State.flying(way, ship, state.engine, state.attempts + 1), Goto("deorbit")
    return state._replace(burn=None, descent=found.descent, attempts=0, goal=None), Goto("braking")


def _trim(site: Vector | None, state: State, ship: Ship) -> Burn | None:
    """A quarter of the way down, where a burn has a hold on every part of the miss."""
    entry = state.entry
    assert entry is not None
    if state.attempts >= _MOST_TRIMS or ship.fuel <= 0.0:
        return None
    error = norm(tuple(miss(ship, site, entry)))
    way_down = min(time_to_apsides(ship.body.mu, ship.position, ship.velocity)[0], entry.time - ship.time)
    time = ship.time + max(0.25 * way_down, 2.0 * notice(ship))
    if error <= 1.0 or time + 2.0 * notice(ship) > entry.time:
        return None
    there = Trial(ship).coast(time)
    if there.time < time or there.body is not ship.body:
        return None
    delta_v, left = correct(there, site, entry, ZERO)
    in_time = ship.burn_time(norm(delta_v)) < 2.0 * (time - ship.time - notice(ship))
    return Burn(time, delta_v) if left < 0.5 * error and in_time else None
