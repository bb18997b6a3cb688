"""The burn executor. A maneuver plans a `Burn`, and `fly_burn` turns the ship, ignites and cuts off.

A burn is cut off by the accelerometer, so an engine that is stronger or weaker than its class still gives the right Δv.
A maneuver that steers in closed loop replaces the burn's steering at each wake-up.
"""

import math
from bisect import bisect_right
from typing import NamedTuple

from perilune_automation.guidance.command import Attitude, Command
from perilune_automation.guidance.ship import Cause, Ship
from perilune_shared.orbits.formulae import fuel_for
from perilune_shared.orbits.vectors import ZERO, Vector, along, angle_between, cross, norm, rotate, scale, sub, unit

ALIGNED = 0.01
"""A small burn is lit once the ship points within this angle of its direction."""
SHORTEST_BURN = 1.0
"""A small burn is throttled down to last about this long, if the engine allows."""
_BRIEF = 10.0
"""Thrusters that are done within this many seconds are used, however quick the main engine would be."""
_SPARE_FUEL = 0.02
"""Thrusters that are thirstier than the main engine may use this share of the fuel on one burn."""


class Along(NamedTuple):
    """Steering that follows one of the orbit's own directions, such as `Attitude.PROGRADE`."""

    attitude: Attitude

    def command(self, time: float) -> Command:
        return Command(self.attitude)


class Inertial(NamedTuple):
    """Steering in a direction that is fixed, or that has this value at `epoch` and an angular velocity of `spin`."""

    direction: Vector
    spin: Vector = ZERO
    epoch: float = 0.0

    def command(self, time: float) -> Command:
        direction = rotate(self.direction, unit(self.spin), norm(self.spin) * (time - self.epoch))
        return Command(Attitude.DIRECTION, direction, cross(self.spin, direction))


class Piecewise(NamedTuple):
    """Steering along a vector that moves evenly from each node to the next: the linear tangent law, in pieces."""

    times: tuple[float, ...]
    directions: tuple[Vector, ...]

    @property
    def start(self) -> float:
        return self.times[0]

    @property
    def end(self) -> float:
        return self.times[-1]

    @property
    def duration(self) -> float:
        return self.end - self.start

    def after(self, time: float) -> "Piecewise":
        """What is left of it at a time."""
        if (node := bisect_right(self.times, time)) == 0:
            return self
        return Piecewise((time, *self.times[node:]), (self.command(time).direction, *self.directions[node:]))

    def command(self, time: float) -> Command:
        """It holds until the next node. Outside the nodes, the direction is that of the nearest."""
        node = bisect_right(self.times, time)
        if not 0 < node < len(self.times):
            return Command(Attitude.DIRECTION, self.directions[-1 if node else 0])
        (since, until), (first, last) = self.times[node - 1 : node + 1], self.directions[node - 1 : node + 1]
        turn = scale(1.0 / (until - since), sub(last, first))
        return Command(Attitude.DIRECTION, along(first, time - since, turn), turn, wake_time=until)


class Burn(NamedTuple):
    ignition: float
    delta_v: float
    """It is cut off at this Δv, unless one of the `until` conditions comes first."""
    steering: Along | Inertial | Piecewise
    throttle: float = 1.0
    on_thrusters: bool = False
    """Thrusters push in any direction without turning the ship. They need `Inertial` steering."""
    until_time: float | None = None
    until_apoapsis: float | None = None
    until_periapsis: float | None = None
    lit_at: float | None = None
    """The reading of `Ship.delta_v` at ignition, once that has come."""

    def left(self, ship: Ship) -> float:
        """The Δv that it has yet to give."""
        return self.delta_v if self.lit_at is None else self.lit_at + self.delta_v - ship.delta_v


class Effort(NamedTuple):
    """What a burn would take."""

    on_thrusters: bool
    turn_time: float
    burn_time: float
    fuel: float


def effort(delta_v: float, ship: Ship, angle: float = math.pi) -> Effort:
    """A burn's effort on the thrusters or the engine, whichever suits. It lies `angle` from where the ship points."""
    vehicle, main, thrusters = ship.vehicle, None, None
    if vehicle.thrust:
        main = Effort(False, ship.slew_time(angle, ALIGNED), ship.burn_time(delta_v), ship.fuel_for(delta_v))
    if vehicle.rcs_thrust:
        fuel = fuel_for(delta_v, ship.mass, vehicle.rcs_exhaust_speed)
        thrusters = Effort(True, 0.0, fuel * vehicle.rcs_exhaust_speed / vehicle.rcs_thrust, fuel)
    if main and thrusters:
        is_prompt = thrusters.burn_time <= max(_BRIEF, main.turn_time + main.burn_time)
        return thrusters if is_prompt and thrusters.fuel <= max(main.fuel, _SPARE_FUEL * ship.fuel) else main
    return main or thrusters or Effort(True, 0.0, math.inf, 0.0)


def plan_burn(delta_v: Vector, ship: Ship, centre: float = -math.inf) -> Burn:
    """The burn that stands for an impulse: centred on a time, or as soon after it as the ship can turn."""
    size, direction = norm(delta_v), unit(delta_v)
    needs = effort(size, ship, angle_between(ship.pointing, direction))
    throttle = min(max(needs.burn_time / SHORTEST_BURN, 1e-9 if needs.on_thrusters else ship.vehicle.min_throttle), 1.0)
    ignition = max(centre - 0.5 * needs.burn_time / (throttle or 1.0), ship.time + needs.turn_time)
    return Burn(ignition, size, Inertial(direction), throttle, needs.on_thrusters)


def fly_burn(burn: Burn, ship: Ship) -> tuple[Burn, Command | None]:
    """The burn as it now stands, which the phase must keep, and its command. There is none once it is over."""
    if ship.time < burn.ignition:
        if burn.on_thrusters:
            return burn, Command(wake_time=burn.ignition)
        return burn, burn.steering.command(burn.ignition)._replace(turn=ZERO, wake_time=burn.ignition)
    if burn.lit_at is None:
        burn = burn._replace(lit_at=ship.delta_v)
    elif ship.cause in (Cause.APOAPSIS, Cause.PERIAPSIS):
        return burn, None
    left, until = burn.left(ship), math.inf if burn.until_time is None else burn.until_time
    if left <= 1e-9 * max(1.0, ship.delta_v) or ship.time >= until:
        return burn, None
    aim, cutoff = burn.steering.command(ship.time), ship.delta_v + left if left < math.inf else None
    until = min(until, aim.wake_time or until)
    command = Command(translation=scale(burn.throttle, aim.direction)) if burn.on_thrusters else aim
    return burn, command._replace(
        throttle=0.0 if burn.on_thrusters else burn.throttle,
        wake_time=until if until < math.inf else None,
        wake_apoapsis=burn.until_apoapsis,
        wake_periapsis=burn.until_periapsis,
        wake_delta_v=cutoff,
    )
