"""Flies one leg: coasts, turns in time, burns, and cuts off."""

import math

from perilune_automation.command import Command
from perilune_automation.maneuver import Abort
from perilune_automation.maneuvers.insertion.steering import Situation, updated
from perilune_automation.maneuvers.reshaping.legs import Leg, longest_burn
from perilune_automation.maneuvers.reshaping.shape import Shape
from perilune_automation.ship import Ship
from perilune_shared.dynamics.records import Attitude, Cause, Status
from perilune_shared.orbits.vectors import along, dot, norm, scale, unit

_GENTLE = 1.0
"""A short burn is throttled to last this many seconds."""


def has_arrived(shape: Shape, ship: Ship) -> bool:
    """Raises `Abort` if it no longer can."""
    if ship.status == Status.LANDED or ship.body.index != shape.body:
        raise Abort("left_orbit", f"the ship is {ship.status.name.lower()} at {ship.body.name}, and not in its orbit")
    return shape.has_size(ship) and not shape.tilt_error(ship)


def turning_time(leg: Leg, ship: Ship) -> float:
    return leg.ignition - ship.slew_time(math.pi)


def coast(leg: Leg, ship: Ship) -> Command | None:
    """None once it is time to burn."""
    if ship.time >= leg.ignition:
        return None
    if leg.law == "thrusters":
        return Command(wake_time=leg.ignition)
    if ship.time < turning_time(leg, ship):
        return Command(Attitude.PROGRADE, wake_time=turning_time(leg, ship))
    return _pointed(leg)._replace(wake_time=leg.ignition)


def burn(leg: Leg, ship: Ship) -> tuple[Leg, Command | None]:
    """No command once the burn is over."""
    cutoff = ship.delta_v + longest_burn(leg, ship) if leg.cutoff is None else leg.cutoff
    left = cutoff - ship.delta_v
    if left <= 1e-9 or ship.cause in (Cause.APOAPSIS, Cause.PERIAPSIS, Cause.DELTA_V):
        return leg, None
    leg = leg._replace(cutoff=cutoff)
    if leg.law == "thrusters":
        full = norm(leg.push) * ship.mass / ship.vehicle.rcs_thrust
        return leg, Command(translation=scale(min(1.0, full / _GENTLE), unit(leg.push)), wake_delta_v=cutoff)
    if leg.law == "insertion":
        return _insert(leg, ship, cutoff)
    command = _pointed(leg)._replace(throttle=min(1.0, ship.burn_time(norm(leg.push)) / _GENTLE), wake_delta_v=cutoff)
    if leg.law == "tangential":
        far_side = "wake_apoapsis" if leg.aim > norm(ship.position) else "wake_periapsis"
        command = command._replace(**{far_side: leg.aim})  # type: ignore[arg-type]
    return leg, command


def _pointed(leg: Leg) -> Command:
    if leg.law == "tangential":
        return Command(Attitude.PROGRADE if leg.sense > 0.0 else Attitude.RETROGRADE)
    if leg.law == "normal":
        return Command(Attitude.NORMAL if leg.sense > 0.0 else Attitude.ANTINORMAL)
    return Command(Attitude.DIRECTION, unit(leg.push))


def _insert(leg: Leg, ship: Ship, cutoff: float) -> tuple[Leg, Command | None]:
    assert leg.insertion is not None
    situation = Situation(ship, leg.insertion.speed, leg.inclination)
    plan = updated(leg.insertion, situation)
    if plan is None:
        return leg, _level_off(situation, cutoff)
    command = situation.command(plan)
    if plan.solved_at != ship.time:  # the last seconds, in which it only has to get the speed right
        if dot(situation.forward, ship.pointing) <= 0.0:
            return leg, None
        rest = situation.to_gain * math.hypot(1.0, 0.5 * (plan.last_tangent + dot(command.direction, situation.up)))
        command = command._replace(wake_time=None, wake_delta_v=min(cutoff, ship.delta_v + rest))
    return leg._replace(insertion=plan), command


def _level_off(situation: Situation, cutoff: float) -> Command:
    """Where no burn ends at the right height: gain the speed and stop the climb, at whatever height that comes to."""
    ship, (radius, climb, ahead, across) = situation.ship, situation.motion
    weight = (ship.body.mu / radius - ahead**2 - across**2) / radius
    duration = ship.burn_time(situation.to_gain)
    push = along(scale(situation.to_gain, situation.forward), 0.5 * weight * duration - climb, situation.up)
    rest = min(cutoff, ship.delta_v + norm(push))
    return Command(
        Attitude.DIRECTION, unit(push), throttle=1.0, wake_time=ship.time + max(0.3 * duration, 2.0), wake_delta_v=rest
    )
