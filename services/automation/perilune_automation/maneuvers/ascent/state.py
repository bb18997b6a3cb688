"""The keys of `ascend`, and what an ascent remembers."""

import math
from typing import Annotated, Literal, NamedTuple

from perilune_automation.guidance.burns import Burn, Piecewise
from perilune_automation.guidance.engine import EngineEstimate
from perilune_automation.guidance.execution import Execution
from perilune_automation.guidance.keys import Altitude, Inclination, any_case
from perilune_automation.guidance.maneuver import Order
from perilune_automation.guidance.ship import Ship
from perilune_automation.maneuvers.orbit_change.insertion.steering import Insertion

Profile = Literal["gravity_turn", "optimal"]


class Ascend(Order):
    target_altitude: Altitude | None = None
    inclination: Inclination | None = None
    profile: Annotated[Profile, any_case(Profile)] | None = None


class Ascent(NamedTuple):
    profile: Profile
    """The steering that is being flown, which need not be the one that was ordered."""
    radius: float
    inclination: float | None
    is_small_moon: bool
    """Whether the tide is so strong that the burns after the main one must be aimed in the real dynamics."""
    is_quasi_satellite: bool = False
    engine: EngineEstimate = EngineEstimate()
    insertion: Insertion | None = None
    """Where the optimal profile's main burn ends."""
    steering: Piecewise | None = None
    then: Execution | None = None
    """The order that follows the main burn: a circularization, or a landing for a ship that can reach no orbit."""
    burn: Burn | None = None
    crossing: float | None = None
    """The next burn about a small moon, and for a hop, when the ship will reach its orbit."""
    shortfall: str | None = None
    """Why it has given up the orbit that was ordered."""

    def as_quasi_satellite(self, ship: Ship) -> "Ascent":
        """Its main burn sets out due west."""
        latitude = ship.body.latitude_longitude(ship.position, ship.time)[0]
        return self._replace(inclination=math.pi - abs(latitude), is_small_moon=True, is_quasi_satellite=True)
