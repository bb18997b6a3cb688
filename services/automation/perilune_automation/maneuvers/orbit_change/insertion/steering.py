"""Flies a linear-tangent burn in closed loop: solves afresh at each look, until too little of it is left to steer."""

import math
from typing import NamedTuple

from perilune_automation.guidance.burns import Piecewise
from perilune_automation.guidance.ship import Ship
from perilune_automation.maneuvers.orbit_change.insertion.linear_tangent import Motion, solve
from perilune_shared.orbits.formulae import circular_speed
from perilune_shared.orbits.vectors import Vector, along, blend, cross, dot, norm, perpendicular, reject, scale, unit

BLIND_TIME = 12.0
"""Nearer than this to the end, meeting the height would take wild steering."""
_DRIFTING = 10.0
"""Below this many m/s, a ship's own course says nothing of where to go."""


class Insertion(NamedTuple):
    radius: float
    climb: float
    speed: float
    """The radius, rate of climb and horizontal speed at which the burn is to end."""
    tangent: float = 0.0
    """The tangents of the pitch at `solved_at` and at the end of the burn."""
    last_tangent: float = 0.0
    solved_at: float = 0.0
    duration: float = 0.0
    """It counts from `solved_at`, and is zero until a burn has been found."""

    def left(self, time: float) -> float:
        return self.solved_at + self.duration - time

    def next_look(self, time: float) -> float:
        """How long its steering may be held before it is solved again."""
        return max(0.3 * self.left(time), 1.0)


def heading(ship: Ship, inclination: float | None) -> Vector:
    """The horizontal direction of the orbit through here that has this inclination, or else the ship's own course."""
    up, pole = ship.up, ship.body.pole
    course, east = reject(ship.velocity, up), cross(pole, up)
    cosine = norm(east)
    if inclination is None or cosine < 1e-9:
        if norm(course) > min(_DRIFTING, 0.1 * circular_speed(ship.body.mu, ship.body.radius)):
            return unit(course)
        return scale(math.copysign(1.0 / cosine, ship.body.spin), east) if cosine > 1e-9 else perpendicular(up)
    east = scale(1.0 / cosine, east)
    north, eastward = cross(up, east), max(-1.0, min(math.cos(inclination) / cosine, 1.0))
    # A ship that has yet to choose heads for the equator, so that it cannot overshoot its inclination.
    northward = dot(course, north) if abs(dot(course, north)) > 1e-4 * norm(course) + 1e-3 else -dot(up, pole) - 1e-9
    return blend(eastward, east, math.copysign(math.sqrt(1.0 - eastward * eastward), northward), north)


def air_at(ship: Ship, altitude: float) -> tuple[float, float]:
    """The drag per unit mass over the square of the airspeed, and one over the scale height."""
    air = ship.body.atmosphere
    if air is None or not (above := air.density(altitude + 1.0)):
        return 0.0, 1.0
    return 0.5 * above * ship.vehicle.drag_area / ship.mass, math.log(air.density(altitude) / above)


class Situation:
    """A ship as the small model sees it, on its way to a given horizontal speed."""

    def __init__(self, ship: Ship, speed: float, inclination: float | None) -> None:
        self.ship, self.up, final = ship, ship.up, heading(ship, inclination)
        side = cross(self.up, final)
        ahead, across = dot(ship.velocity, final), dot(ship.velocity, side)
        self.motion: Motion = (norm(ship.position), dot(ship.velocity, self.up), ahead, across)
        self.to_gain = math.hypot(speed - ahead, across) + 1e-12
        forward, sideways = (speed - ahead) / self.to_gain, -across / self.to_gain
        self.forward = blend(forward, final, sideways, side)
        drag, falloff = air_at(ship, ship.altitude)
        wind = dot(ship.body.ground_velocity(ship.position), final) if drag else 0.0
        self._figures = (
            ship.body.mu,
            ship.max_acceleration,
            ship.vehicle.exhaust_speed,
            forward,
            sideways,
            drag,
            falloff,
            wind,
        )

    def solved(self, plan: Insertion) -> Insertion | None:
        """The plan with its steering worked out from here, if some burn meets it without meeting the ground."""
        ship, left = self.ship, plan.left(self.ship.time)
        guesses = [(0.5, 0.0, ship.burn_time(1.1 * self.to_gain)), (2.0, 0.0, ship.burn_time(2.0 * self.to_gain))]
        if plan.duration and left > 0.0:
            guesses.insert(0, (tangent_at(plan, ship.time), plan.last_tangent, left))
        for guess in guesses:
            (first, last, duration), lowest = solve(self._figures, self.motion, plan[:3], guess)
            if lowest:
                found = Insertion(*plan[:3], first, last, ship.time, duration)
                return found if lowest > ship.body.radius else None
        return None

    def steering(self, plan: Insertion, span: float) -> Piecewise:
        """The plan's steering for the next `span` seconds."""
        ship, (radius, _, _, _) = self.ship, self.motion
        direction = along(self.forward, tangent_at(plan, ship.time), self.up)
        carried = cross(scale(1.0 / radius**2, cross(ship.position, ship.velocity)), direction)
        turn = along(carried, (plan.last_tangent - plan.tangent) / plan.duration, self.up)
        return Piecewise((ship.time, ship.time + span), (direction, along(direction, span, turn)))


def tangent_at(plan: Insertion, time: float) -> float:
    return plan.tangent + (plan.last_tangent - plan.tangent) * min((time - plan.solved_at) / plan.duration, 1.0)


def updated(plan: Insertion, situation: Situation) -> Insertion | None:
    """The plan solved again, or kept for its last seconds. None if there is no burn to follow."""
    ship, left = situation.ship, plan.left(situation.ship.time)
    if plan.duration and left < max(BLIND_TIME, ship.vehicle.settling_time):
        return plan
    return situation.solved(plan) or (plan if plan.duration and left < 4.0 * BLIND_TIME else None)
