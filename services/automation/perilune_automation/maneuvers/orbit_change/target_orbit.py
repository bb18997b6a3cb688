"""The orbit to reach, and when it has been reached."""

import math
from typing import NamedTuple

from perilune_automation.guidance.maneuver import Abort
from perilune_automation.guidance.ship import Body, Ship
from perilune_shared.orbits.elements import orbit_normal
from perilune_shared.orbits.vectors import angle_between

_TILT_TOLERANCE = math.radians(0.04)
_SPARE = 0.8
"""The share of the promised tolerance that is used."""
_LOOSE = 10.0
"""An apsis that was not asked for may stray by this many tolerances."""


class TargetOrbit(NamedTuple):
    body: int
    periapsis: float
    apoapsis: float
    """The apsides are radii."""
    inclination: float | None = None
    loose: tuple[bool, bool] = (False, False)
    """Which apsides were not asked for, and need only stay about where they were."""

    @property
    def is_circular(self) -> bool:
        return self.periapsis == self.apoapsis

    def tolerance(self, radius: float, body: Body) -> float:
        """It is 1 km or 0.1%, or less where that would not make a small orbit round, or keep it off the ground."""
        is_loose = self.loose[radius != self.periapsis]
        promised = max(1e3, 1e-3 * radius) * (_LOOSE if is_loose else _SPARE)
        return min(promised, 0.015 * radius, 0.5 * (radius - body.radius))

    def has_size(self, ship: Ship) -> bool:
        flown, wanted = ship.apsides, (self.periapsis, self.apoapsis)
        return all(abs(one - goal) <= self.tolerance(goal, ship.body) for one, goal in zip(flown, wanted, strict=True))

    def tilt_error(self, ship: Ship) -> float:
        """How much inclination it has yet to gain; zero once that is within tolerance."""
        if self.inclination is None:
            return 0.0
        error = self.inclination - angle_between(ship.body.pole, orbit_normal(ship.position, ship.velocity))
        return error if abs(error) > _TILT_TOLERANCE else 0.0


def is_nearly_keplerian(body: Body, periapsis: float, apoapsis: float) -> bool:
    """Whether J2 and third bodies are so weak there that the burns are sure to converge."""
    return abs(body.j2_area) < 3e-3 * periapsis**2 and apoapsis < 0.2 * body.soi


def require_room(body: Body, periapsis: float, apoapsis: float) -> None:
    """Refuse an orbit that the body has no room for."""
    floor, ceiling = (body.clear_radius - body.radius) / 1e3, (0.9 * body.soi - body.radius) / 1e3
    if periapsis <= body.clear_radius:
        what = f"{body.name}'s atmosphere, which reaches {floor:,.0f} km" if floor else "the ground"
        raise Abort("unsafe_orbit", f"an altitude of {(periapsis - body.radius) / 1e3:,.1f} km does not clear {what}")
    if apoapsis >= 0.9 * body.soi:
        reason = f"{body.name} holds orbits up to {ceiling:,.0f} km, not {(apoapsis - body.radius) / 1e3:,.0f} km"
        raise Abort("unsafe_orbit", reason)
