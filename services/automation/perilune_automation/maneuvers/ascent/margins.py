"""What an ascent does once its engine proves to be off its class: steer more cheaply, aim lower, or turn back."""

import math

from perilune_automation.guidance.execution import Execution
from perilune_automation.guidance.prediction import Trial
from perilune_automation.guidance.ship import Body, Ship, Status
from perilune_automation.maneuvers.ascent.state import Ascend, Ascent
from perilune_automation.maneuvers.ascent.steering import drag_loss, main_burn
from perilune_shared.orbits.formulae import circular_speed
from perilune_shared.orbits.vectors import cross, dot, norm, reject

_MOST_LOOKS = 400
"""A main burn is flown ahead for at most this many commands, which bounds the work at a wake-up under thrust."""
_DEARER, _TIGHT = 1.03, 0.97
"""The other steering is tried if the engine makes this one so many times dearer, or it takes this share of the Δv."""
_LOWEST_SHARE, _SPARE = 0.25, 0.005
"""The lowest refuge has this share of the safe orbit's height over ground and air, and leaves this share of the Δv."""


def lowest_radius(body: Body) -> float:
    """The radius of the lowest orbit that a ship which is short of fuel settles for."""
    return body.clear_radius + _LOWEST_SHARE * max(body.radius + body.safe_orbit_altitude - body.clear_radius, 0.0)


def within_means(order: Ascend, ascent: Ascent, ship: Ship) -> Ascent:
    """The ascent as the measured engine allows it. `ship` has the engine of its class."""
    ascent = ascent._replace(steering=None, insertion=None)
    measured = ascent.engine.applied(ship)
    needed, left = _cost(ascent, measured), measured.delta_v_left
    if needed > _TIGHT * left or (ascent.profile == "gravity_turn" and needed > _DEARER * _cost(ascent, ship)):
        other = ascent._replace(profile="optimal" if ascent.profile == "gravity_turn" else "gravity_turn")
        if (cost := _cost(other, measured)) < needed:
            ascent, needed = other, cost
    if not left < needed < math.inf or order.force or ascent.is_small_moon:
        return ascent
    shortfall = f"with its engine as measured it needs {needed:,.0f} m/s more and has {left:,.0f}"
    lowest = ascent._replace(radius=min(lowest_radius(ship.body), ascent.radius), profile="optimal")
    if (least := _cost(lowest, measured)) > left:
        return ascent._replace(shortfall=shortfall, then=landing(ship))
    share = max((1.0 - _SPARE) * left - least, 0.0) / (needed - least)  # the cost grows about as the potential does
    radius = 1.0 / ((1.0 - share) / lowest.radius + share / ascent.radius)
    lower = lowest._replace(radius=radius)
    return (lower if _cost(lower, measured) <= left else lowest)._replace(shortfall=shortfall)


def landing(ship: Ship) -> Execution:
    return Execution.of({"type": "land", "force": True}, ship)


def circularization_cost(ship: Ship, radius: float) -> float:
    """The impulse that rounds the ship's orbit at this radius, which its apoapsis is near."""
    return circular_speed(ship.body.mu, radius) - norm(cross(ship.position, ship.velocity)) / radius


def _cost(ascent: Ascent, ship: Ship) -> float:
    """The Δv of the rest of an ascent, however much fuel that takes; infinite if it does not lead to orbit."""
    tanker = ship.vehicle._replace(dry_mass=0.2 * ship.vehicle.dry_mass)  # as heavy, but more of it is fuel
    trial = Trial(ship.changed(tanker, fuel=ship.mass - tanker.dry_mass))
    for _ in range(_MOST_LOOKS):
        ascent, command = main_burn(ascent, trial.ship)
        if command is None or trial.fly(command).status != Status.FLYING or not trial.ship.fuel:
            break
    end, body = trial.ship, ship.body
    climb, airspeed = dot(end.velocity, end.up), norm(reject(end.surface_velocity, end.up))
    if command is not None or (climb < 0.0 and end.apsides[0] < body.radius):
        return math.inf
    impulse = circularization_cost(end, ascent.radius)
    weight = (body.mu / ascent.radius - (circular_speed(body.mu, ascent.radius) - impulse) ** 2) / ascent.radius
    gravity_loss = impulse * (weight / end.max_acceleration) ** 2 / 8.0
    return end.delta_v - ship.delta_v + drag_loss(end, end.altitude, climb, airspeed) + impulse + gravity_loss
