"""The orbit to reach, when it has been reached, and the room that a body leaves for getting there."""

import math
from typing import NamedTuple

from perilune_automation.guidance.maneuver import Abort
from perilune_automation.guidance.ship import Body, Ship
from perilune_automation.maneuvers.orbit_change.mean_elements import NEARLY_CIRCULAR, on_mean_orbit
from perilune_shared.orbits.elements import orbit_normal
from perilune_shared.orbits.vectors import angle_between

TILT_TOLERANCE = math.radians(0.04)
ROOM = 0.9
"""The share of its sphere of influence within which a body holds an orbit."""
_SPARE = 0.8
"""The share of the promised tolerance that is used."""
_LOOSE = 10.0
"""An apsis that was not asked for may stray by this many tolerances."""
_CALM, _WITHOUT_THIRD_BODIES = 1.0 / 3.0, 0.85
"""The shares of a sphere of influence that a detour may climb to, with third bodies to disturb it and without."""
_LARGE_MOON = 0.005
"""A moon whose sphere of influence is this share of its orbit's radius is too likely to be met."""
_LONGEST_DETOUR = 60.0 * 86_400.0
"""No orbit that is flown only to make a burn cheaper has a longer period."""


class TargetOrbit(NamedTuple):
    body: int
    periapsis: float
    apoapsis: float
    """The apsides are radii. An infinite apoapsis makes it a flyby, of which only the periapsis matters."""
    inclination: float | None = None
    loose: tuple[bool, bool] = (False, False)
    """Which apsides were not asked for, and need only stay about where they were."""
    given_tolerance: float | None = None
    is_mean: bool = False
    may_detour: bool = True
    """Whether the way there may climb above both orbits, where that is cheaper."""

    @property
    def is_circular(self) -> bool:
        return self.periapsis == self.apoapsis

    @property
    def is_flyby(self) -> bool:
        return self.apoapsis == math.inf

    @property
    def eccentricity(self) -> float:
        return 1.0 - 2.0 * self.periapsis / (self.apoapsis + self.periapsis)

    def tolerance(self, radius: float, body: Body) -> float:
        """Unless it is given, it is 1 km or 0.1%, or less where that would not make a small orbit round."""
        is_loose = self.loose[radius != self.periapsis]
        usual = min(max(1e3, 1e-3 * radius) * (_LOOSE if is_loose else _SPARE), 0.015 * radius)
        allowed = usual if self.given_tolerance is None else max(self.given_tolerance, usual * is_loose)
        return min(allowed, 0.5 * (radius - body.clear_radius))

    def seen(self, ship: Ship) -> Ship:
        """The ship in the elements that this orbit is given in."""
        return on_mean_orbit(ship, self.eccentricity < NEARLY_CIRCULAR) if self.is_mean else ship

    def has_size(self, ship: Ship) -> bool:
        pairs = zip(self.seen(ship).apsides, (self.periapsis, self.apoapsis), strict=True)
        return all(goal == math.inf or abs(one - goal) <= self.tolerance(goal, ship.body) for one, goal in pairs)

    def tilt_error(self, ship: Ship) -> float:
        """How much inclination it has yet to gain; zero once that is within tolerance."""
        if self.inclination is None:
            return 0.0
        ship = self.seen(ship)
        error = self.inclination - angle_between(ship.body.pole, orbit_normal(ship.position, ship.velocity))
        return error if abs(error) > TILT_TOLERANCE else 0.0

    def is_reached(self, ship: Ship) -> bool:
        return self.has_size(ship) and not self.tilt_error(ship)

    def is_calm(self, ship: Ship) -> bool:
        """Whether both this orbit and the ship's are nearly Keplerian. An open one counts as far as the ship is out."""
        (low, high), radius = ship.apsides, ship.altitude + ship.body.radius
        low = min(self.periapsis, max(low, ship.body.clear_radius))
        return is_nearly_keplerian(ship.body, low, max(self.apoapsis, high if high < ship.body.soi else radius))

    def ceiling(self, ship: Ship) -> float:
        """The greatest radius on the way there. It keeps clear of third bodies, and inside the next large moon."""
        body, world, apoapsis = ship.body, ship.world, ship.apsides[1]
        top = max(self.apoapsis, apoapsis if apoapsis < ROOM * body.soi else ship.altitude + body.radius)
        if not self.may_detour:
            return top
        share = _CALM if "third_body" in world.options.forces else _WITHOUT_THIRD_BODIES
        limits = [share * body.soi, 2.0 * math.cbrt(body.mu * (_LONGEST_DETOUR / math.tau) ** 2)]
        for moon in world.system.bodies:
            distance = moon.semi_major_axis
            if moon.parent is body and moon.soi > _LARGE_MOON * distance and distance > top:
                limits.append(distance * (1.0 - moon.eccentricity) - 1.5 * moon.soi)
        return max(top, min(limits))


def is_nearly_keplerian(body: Body, periapsis: float, apoapsis: float) -> bool:
    """Whether J2 and third bodies are so weak there that the burns are sure to converge."""
    return abs(body.j2_area) < 3e-3 * periapsis**2 and apoapsis < 0.2 * body.soi


def require_room(body: Body, periapsis: float, apoapsis: float) -> None:
    """Refuse an orbit that the body has no room for."""
    floor, ceiling = (body.clear_radius - body.radius) / 1e3, (ROOM * body.soi - body.radius) / 1e3
    if periapsis <= body.clear_radius:
        what = f"{body.name}'s atmosphere, which reaches {floor:,.0f} km" if floor else f"the ground of {body.name}"
        raise Abort("unsafe_orbit", f"an altitude of {(periapsis - body.radius) / 1e3:,.1f} km does not clear {what}")
    if apoapsis >= ROOM * body.soi:
        reason = f"{body.name} holds orbits up to {ceiling:,.0f} km, not {(apoapsis - body.radius) / 1e3:,.0f} km"
        raise Abort("unsafe_orbit", reason)
