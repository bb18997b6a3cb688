"""`change_orbit`: new apsides, a new inclination, or both."""

import math
from typing import Self

from pydantic import model_validator

from perilune_automation.maneuver import Abort, Maneuver, Order, Start
from perilune_automation.maneuvers.reshaping.phases import PHASES, Reshaping, begin, require_flight
from perilune_automation.maneuvers.reshaping.shape import Altitude, Shape
from perilune_automation.ship import Ship
from perilune_shared.orbits.elements import apsides
from perilune_shared.world.starts import Inclination


class ChangeOrbit(Order):
    periapsis_altitude: Altitude | None = None
    apoapsis_altitude: Altitude | None = None
    inclination: Inclination | None = None

    @model_validator(mode="after")
    def _is_an_orbit(self) -> Self:
        if self.periapsis_altitude is None and self.apoapsis_altitude is None and self.inclination is None:
            raise ValueError("give at least one of periapsis_altitude, apoapsis_altitude and inclination")
        if (self.periapsis_altitude or 0.0) > (self.apoapsis_altitude or math.inf):
            raise ValueError("apoapsis_altitude is below periapsis_altitude")
        return self


def _begin(order: ChangeOrbit, ship: Ship) -> Start[Reshaping]:
    """An apsis that isn't given stays where it is, unless the other one passes it."""
    require_flight(ship)
    body, given = ship.body, (order.periapsis_altitude, order.apoapsis_altitude)
    present = apsides(body.mu, ship.position, ship.velocity)
    low, high = (
        now if altitude is None else body.radius + altitude for now, altitude in zip(present, given, strict=True)
    )
    if high == math.inf:
        raise Abort("open_orbit", "the orbit is open, so the order needs an apoapsis_altitude")
    loose = (given[0] is None, given[1] is None)
    if low >= high:
        low = high = high if loose[0] else low
        loose = (all(loose),) * 2
    inclination = None if order.inclination is None else math.radians(order.inclination)
    return begin(order, Shape(body.index, low, high, inclination, loose), ship)


CHANGE_ORBIT = Maneuver("change_orbit", ChangeOrbit, Reshaping, _begin, PHASES)
