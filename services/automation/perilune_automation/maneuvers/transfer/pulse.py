"""A small change of velocity, on the thrusters or the main engine, whichever suits it.

It is cut off by the accelerometer, so an engine that is stronger or weaker than its class still gives the right Δv.
"""

import math
from typing import NamedTuple

from perilune_automation.guidance.command import Command
from perilune_automation.guidance.ship import Ship
from perilune_shared.dynamics.records import Attitude
from perilune_shared.orbits.vectors import Vector, angle_between, norm, scale, unit

ALIGNED = 0.01
"""The main engine is lit once the ship points within this angle of its direction."""
_BRIEF = 10.0
"""Thrusters that are done within this many seconds are used, however quick the main engine would be."""
_SHORTEST = 0.5
"""A burn is throttled down to last at least this long."""
_SPARE_FUEL = 0.02
"""Thrusters that are thirstier than the main engine may use this share of the fuel on one pulse."""


class Pulse(NamedTuple):
    direction: Vector
    ignition: float
    cutoff: float
    """The reading of the ship's Δv at which it is over."""
    throttle: float
    on_main: bool


class Effort(NamedTuple):
    """What a pulse would take."""

    on_main: bool
    turn: float
    burn: float
    fuel: float


def effort(size: float, ship: Ship, angle: float = math.pi) -> Effort:
    """For a pulse whose direction is `angle` from where the ship points."""
    vehicle = ship.vehicle
    main = rcs = None
    if vehicle.thrust:
        fuel = -ship.mass * math.expm1(-size / vehicle.exhaust_speed)
        main = Effort(True, ship.slew_time(angle, ALIGNED), fuel * vehicle.exhaust_speed / vehicle.thrust, fuel)
    if vehicle.rcs_thrust:
        fuel = -ship.mass * math.expm1(-size / vehicle.rcs_exhaust_speed)
        rcs = Effort(False, 0.0, fuel * vehicle.rcs_exhaust_speed / vehicle.rcs_thrust, fuel)
    if main and rcs:
        prompt = rcs.burn <= max(_BRIEF, main.turn + main.burn)
        return rcs if prompt and rcs.fuel <= max(main.fuel, _SPARE_FUEL * ship.fuel) else main
    return main or rcs or Effort(False, 0.0, math.inf, 0.0)


def plan_pulse(change: Vector, ship: Ship, centre: float = -math.inf) -> Pulse:
    """Centred on a time, or as soon after it as the ship can turn."""
    size, direction = norm(change), unit(change)
    needs = effort(size, ship, angle_between(ship.pointing, direction))
    ignition = max(centre - 0.5 * needs.burn, ship.time + needs.turn)
    return Pulse(direction, ignition, ship.delta_v + size, min(1.0, needs.burn / _SHORTEST), needs.on_main)


def fire(pulse: Pulse, ship: Ship) -> Command | None:
    """None once it is over."""
    if ship.delta_v >= pulse.cutoff - 1e-6:
        return None
    aim = Command(Attitude.DIRECTION, pulse.direction) if pulse.on_main else Command()
    if ship.time < pulse.ignition:
        return aim._replace(wake_time=pulse.ignition)
    if pulse.on_main:
        return aim._replace(throttle=pulse.throttle, wake_delta_v=pulse.cutoff)
    return Command(translation=scale(pulse.throttle, pulse.direction), wake_delta_v=pulse.cutoff)
