"""How long an orbit lasts in the real dynamics, and the orbits near it that last longer."""

import math
from collections.abc import Iterator
from typing import Any

from perilune_automation.guidance.command import Command
from perilune_automation.guidance.prediction import Trial
from perilune_automation.guidance.ship import Cause, Ship
from perilune_shared.orbits.elements import eccentricity_vector, orbit_normal
from perilune_shared.orbits.formulae import apsis_speed, half_period
from perilune_shared.orbits.vectors import cross, dot, norm, scale, unit

_RAISE, _MOST_RAISES = 1.2, 12
"""The periapsis altitude is raised by this factor at a time, which makes a low orbit last a few times longer."""
_CEILINGS = (0.25, 0.12, 0.06, 0.0)
"""The apoapsis is brought under each of these shares of the sphere of influence in turn, away from third bodies."""
_SAFE_TIME, _SAFE_ORBITS = 86_400.0, 2.0
"""An orbit is safe to be left in if it lasts this long, and for this many revolutions."""

Keys = dict[str, Any]


def coast_to_end(ship: Ship, until: float) -> Ship:
    """The ship as it falls into the air, meets the ground or changes its sphere of influence; or else at `until`."""
    trial, air = Trial(ship), ship.body.clear_radius - ship.body.radius
    while True:
        there = trial.fly(Command(wake_time=min(until, ship.world.system.end), wake_altitude=air or None))
        if there.cause != Cause.ALTITUDE or dot(there.position, there.velocity) <= 0.0:
            return there
        trial.coast(there.time + 1.0)  # it is climbing out of the air


def safe_until(ship: Ship) -> float:
    """The time until which an orbit has to last to count as safe."""
    periapsis, apoapsis = ship.apsides
    period = 2.0 * half_period(ship.body.mu, periapsis, apoapsis) if apoapsis < ship.body.soi else ship.circular_period
    return ship.time + max(_SAFE_TIME, _SAFE_ORBITS * period)


def is_safe(ship: Ship) -> bool:
    """Whether the ship may be left as it is. An orbit that only looks safe may decay, or run into a moon."""
    return ship.is_in_safe_orbit and coast_to_end(ship, safe_until(ship)).cause == Cause.TIME


def parking_orbits(ship: Ship, until: float) -> Iterator[tuple[Keys, float]]:
    """Orders for orbits ever further from the ship's own, each with the time when it ends, until one lasts.

    Drag calls for a higher periapsis, and a third body for a lower apoapsis.
    """
    body, (periapsis, apoapsis) = ship.body, ship.apsides
    lowest = max(min(periapsis, _CEILINGS[0] * body.soi) - body.radius, body.safe_orbit_altitude)
    lows = [body.radius + lowest * _RAISE**k for k in range(_MOST_RAISES if body.clear_radius > body.radius else 1)]
    highs = [min(apoapsis, share * body.soi) for share in _CEILINGS]
    shapes = [(low, highs[0]) for low in lows] + [(lows[0], high) for high in highs[1:]]
    for low, high in dict.fromkeys((low, max(low, high)) for low, high in shapes):
        if high < math.inf and not (math.isclose(low, periapsis) and math.isclose(high, apoapsis)):
            end = coast_to_end(_at_periapsis(ship, low, high), until)
            altitudes = {"periapsis_altitude": low - body.radius, "apoapsis_altitude": high - body.radius}
            yield {"type": "change_orbit", "force": True, **altitudes}, until if end.cause == Cause.TIME else end.time
            if end.cause == Cause.TIME:
                return


def _at_periapsis(ship: Ship, periapsis: float, apoapsis: float) -> Ship:
    """The ship on an orbit of another size, with the same plane and line of apsides."""
    towards = eccentricity_vector(ship.body.mu, ship.position, ship.velocity)
    up = unit(towards) if norm(towards) > 1e-6 else ship.up
    ahead = cross(orbit_normal(ship.position, ship.velocity), up)
    speed = apsis_speed(ship.body.mu, periapsis, apoapsis)
    return ship.changed(position=scale(periapsis, up), velocity=scale(speed, ahead))
