"""The `ascend` order, and what its phases remember."""

from typing import Annotated, Literal, NamedTuple

from perilune_automation.maneuver import Order
from perilune_automation.maneuvers.insertion.steering import Insertion
from perilune_automation.maneuvers.reshaping.phases import Reshaping
from perilune_automation.maneuvers.reshaping.shape import Altitude
from perilune_shared.orbits.vectors import Vector
from perilune_shared.world.starts import Inclination
from perilune_shared.world.tables import any_case

Profile = Literal["gravity_turn", "optimal"]


class Ascend(Order):
    target_altitude: Altitude | None = None
    inclination: Inclination | None = None
    profile: Annotated[Profile, any_case(Profile)] | None = None


class Course(NamedTuple):
    """The thrust's direction is `direction + turn·(t − since)`, until it is worked out afresh."""

    direction: Vector
    turn: Vector
    since: float
    until: float


class Ascent(NamedTuple):
    profile: Profile
    reshaping: Reshaping
    insertion: Insertion | None = None
    """Where the optimal profile's main burn ends."""
    course: Course | None = None

    @property
    def radius(self) -> float:
        return self.reshaping.shape.apoapsis

    @property
    def inclination(self) -> float | None:
        return self.reshaping.shape.inclination
