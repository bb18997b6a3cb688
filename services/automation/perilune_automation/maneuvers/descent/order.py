"""The `land` order's keys, and what a landing remembers from one look to the next."""

import math
from typing import Annotated, NamedTuple, Self

from pydantic import Field, StrictBool, model_validator

from perilune_automation.guidance.execution import Execution
from perilune_automation.guidance.keys import Span
from perilune_automation.guidance.maneuver import Order
from perilune_automation.guidance.ship import Ship
from perilune_automation.maneuvers.descent.aiming import Burn, Entry
from perilune_automation.maneuvers.descent.calibration import Calibration
from perilune_automation.maneuvers.descent.itinerary import Itinerary
from perilune_automation.maneuvers.descent.numeric.profile import Descent
from perilune_automation.maneuvers.descent.passes import Turn
from perilune_automation.maneuvers.descent.tracking import Cycle
from perilune_shared.orbits.vectors import Vector, unit
from perilune_shared.world.bodies import Body
from perilune_shared.world.quantities import Angle
from perilune_shared.world.tables import BodyName


class Land(Order):
    target_body: BodyName | None = None
    target_lat: Annotated[Angle, Field(ge=-90, le=90)] | None = None
    target_lon: Annotated[Angle, Field(ge=-360, le=360)] | None = None
    max_wait: Span = 86_400.0
    """How long it may stay in orbit for the body's spin to bring the site nearer to its track."""
    parking_orbit: StrictBool | None = None
    """Whether to circularize at the body's safe orbit altitude first. Left out: if that is cheaper."""

    @model_validator(mode="after")
    def _is_a_spot(self) -> Self:
        if (self.target_lat is None) != (self.target_lon is None):
            raise ValueError("give both target_lat and target_lon, or neither")
        return self

    def site(self, body: Body) -> Vector | None:
        """The direction of its spot at the epoch."""
        if self.target_lat is None or self.target_lon is None:
            return None
        return unit(body.site(math.radians(self.target_lat), math.radians(self.target_lon), 0.0))


class State(NamedTuple):
    body: str
    engine: Calibration
    turn: Turn | None
    burn: Burn | None
    entry: Entry | None
    descent: Descent
    """Until the braking phase, only a forecast."""
    goal: float | None = None
    """The reading of the ship's Δv at which the burn in progress ends."""
    attempts: int = 0
    """The plane changes, trims or new descents that this phase has taken."""
    cycle: Cycle | None = None
    parking: Execution | None = None
    """The burns to a parking orbit, from which all of the above is planned afresh."""

    @classmethod
    def flying(cls, way: Itinerary, ship: Ship, engine: Calibration, attempts: int = 0) -> "State":
        return cls(ship.body.name, engine, way.turn, way.burn, way.entry, way.forecast.descent, attempts=attempts)
