"""The types that an order's keys are declared with, and the limits on them."""

from typing import Annotated

from pydantic import Field

from perilune_shared.world.errors import unknown
from perilune_shared.world.limits import DOCKING_DISTANCE, DOCKING_SPEED, FARTHEST, FASTEST, LONGEST_RUN
from perilune_shared.world.quantities import Angle, Duration, Length, Mass, Number, Speed, read_quantity
from perilune_shared.world.starts import Inclination, Turn
from perilune_shared.world.tables import BodyName, Name, UserTable, any_case

Span = Annotated[Duration, Field(ge=0, le=LONGEST_RUN)]
Altitude = Annotated[Length, Field(gt=0, le=FARTHEST)]

__all__ = [
    "DOCKING_DISTANCE", "DOCKING_SPEED", "FASTEST", "LONGEST_RUN", "Altitude", "Angle", "BodyName", "Duration",
    "Inclination", "Length", "Mass", "Name", "Number", "Span", "Speed", "Turn", "UserTable", "any_case",
    "read_quantity", "unknown",
]  # fmt: skip
