"""The two ends of a course: the path that the ship is on, and the condition that it must meet at the last cut-off."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from perilune_automation.guidance.prediction import twin_of
from perilune_automation.guidance.ship import Ship
from perilune_automation.maneuvers.transfer.goals import Goal
from perilune_shared.dynamics.path import Path
from perilune_shared.orbits.kepler import propagate
from perilune_shared.orbits.vectors import Vector, add, vector
from perilune_shared.world.bodies import Body

Floats = NDArray[np.float64]

CLOSING_RATE = 1e-3
"""In 1/s. It puts a distance on one scale with a speed, as about what it would cost to close."""
_NUDGE = 1e-2


class Ring(NamedTuple):
    """Any circular orbit of this radius."""

    centre: Body
    radius: float


Destination = Goal | Ring


class Origin:
    """The ship's path if it only coasts."""

    def __init__(self, ship: Ship) -> None:
        self.ship, self._system = ship, ship.world.system
        self._path = Path(self._system.integrator, twin_of(ship))

    def state(self, centre: Body, time: float) -> tuple[Vector, Vector]:
        ship = self.ship
        if time < ship.time:  # a correction may overshoot
            body, (r, v) = ship.body, propagate(ship.body.mu, ship.position, ship.velocity, time - ship.time)
        else:
            seen = self._path.at(time)[1]
            body, r, v = self._system.bodies[seen["body"]], vector(seen["position"]), vector(seen["velocity"])
        shift, drift = self._system.state(body, centre, time)
        return add(r, shift), add(v, drift)


def state_and_rate(source: Origin | Goal, centre: Body, time: float) -> tuple[Floats, Floats]:
    now, soon = (np.ravel(source.state(centre, moment)) for moment in (time, time + _NUDGE))
    return now, (soon - now) / ((time + _NUDGE) - time)


def miss(destination: Destination, centre: Body, time: float, state: Floats) -> tuple[Floats, Floats, Floats]:
    """By how many m/s a state misses, and how that changes with the state and with the time."""
    if not isinstance(destination, Ring):
        wanted, rate = state_and_rate(destination, centre, time)
        weights = np.repeat([CLOSING_RATE, 1.0], 3)
        return weights * (state - wanted), np.diag(weights), -weights * rate
    r, v = state[:3], state[3:]
    radius, speed = math.hypot(*r), math.hypot(*v)
    up, climb = r / radius, float(r @ v) / radius
    errors = [CLOSING_RATE * (radius - destination.radius), climb, speed - math.sqrt(centre.mu / destination.radius)]
    slopes = [[*CLOSING_RATE * up, 0, 0, 0], [*(v - climb * up) / radius, *up], [0, 0, 0, *v / speed]]
    return np.array(errors), np.array(slopes), np.zeros(3)
