"""Whether an orbit will last, against drag and the pull of other bodies."""

import math

from perilune_automation.guidance.command import Command
from perilune_automation.guidance.prediction import Trial
from perilune_automation.guidance.ship import Body, Ship, Status
from perilune_shared.orbits.formulae import circular_period

HORIZON, _FEWEST_ORBITS, _MOST_ORBITS = 7.0 * 86_400.0, 3.0, 200.0
"""An orbit lasts if it is there after a week, or after these many revolutions if a week holds fewer or more."""
_DEEP = 0.05
"""Within this share of a sphere of influence, the bound on what can disturb an orbit is trusted."""


def tidal_ratio(body: Body, radius: float) -> float:
    """The body's mean motion about its parent, over that of an orbit of this radius about the body."""
    if body.parent is None:
        return 0.0
    return circular_period(body.mu, radius) / circular_period(body.parent.mu, body.semi_major_axis)


def lifetime_warning(ship: Ship) -> dict[str, str]:
    """A `warning` for an order's details if the ship, left to coast, would soon fall or drift away; else nothing.

    It takes microseconds for a calm orbit, and a few milliseconds for one that has to be flown ahead.
    """
    body, (periapsis, apoapsis) = ship.body, ship.apsides
    period = circular_period(body.mu, min(0.5 * (periapsis + apoapsis), body.soi))
    horizon = min(max(HORIZON, _FEWEST_ORBITS * period), _MOST_ORBITS * period, ship.world.system.end - ship.time)
    if apoapsis < _DEEP * body.soi and _greatest_sinking(ship, horizon / period) < periapsis - body.clear_radius:
        return {}
    trial = Trial(ship)
    while trial.ship.time < ship.time + horizon:
        later = trial.fly(Command(wake_time=ship.time + horizon))
        if later.status != Status.FLYING or body not in later.body.lineage:
            fate = f"drift away from {body.name}" if later.status == Status.FLYING else f"fall on {later.body.name}"
            hours = (later.time - ship.time) / 3_600.0
            when = f"{hours:.1f} hours" if hours < 48.0 else f"{hours / 24.0:,.1f} days"
            return {"warning": f"this orbit will not last: the ship will {fate} in about {when}"}
    return {}


def _greatest_sinking(ship: Ship, orbits: float) -> float:
    """A generous bound on how far J2, the parent's tide and drag can lower the periapsis in so many orbits."""
    body, (periapsis, apoapsis) = ship.body, ship.apsides
    tide, angle = tidal_ratio(body, apoapsis) ** 2, math.tau * orbits
    forced = 4.0 * abs(body.j2_area) / periapsis + 5.0 * tide * apoapsis
    pumped = (forced + apoapsis - periapsis) * math.expm1(min(3.0 * tide * angle, 30.0))  # by Lidov and Kozai's effect
    density = body.atmosphere.density(periapsis - forced - body.radius) if body.atmosphere else 0.0
    return forced + pumped + 20.0 * density * ship.vehicle.drag_area / ship.mass * periapsis**2 * angle
