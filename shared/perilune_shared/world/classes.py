"""Classes of ship."""

from typing import Annotated, NamedTuple

from pydantic import Field

from perilune_shared.dynamics.records import G0
from perilune_shared.world.quantities import Area, Duration, Force, Mass, Number
from perilune_shared.world.tables import UserTable


class Vehicle(NamedTuple):
    """A class as guidance and the kernel's `VEHICLE` columns know it."""

    dry_mass: float
    fuel_capacity: float
    thrust: float
    exhaust_speed: float
    min_throttle: float
    rcs_thrust: float
    rcs_exhaust_speed: float
    settling_time: float
    """Zero where attitude is instant."""
    drag_area: float


SpecificImpulse = Annotated[Duration, Field(ge=1, le=1e6)]


class ShipClass(UserTable):
    dry_mass: Annotated[Mass, Field(ge=1e-3, le=1e15)]
    fuel_capacity: Annotated[Mass, Field(ge=0, le=1e15)]
    thrust: Annotated[Force, Field(ge=0, le=1e18)]
    isp: SpecificImpulse
    min_throttle: Annotated[Number, Field(ge=0, le=1)] = 0.0
    rcs_thrust: Annotated[Force, Field(ge=0, le=1e18)] | None = None
    rcs_isp: SpecificImpulse | None = None
    settling_time: Annotated[Duration, Field(ge=0, le=3_600)] = 4.0
    drag_area: Annotated[Area, Field(ge=0, le=1e9)] = 10.0

    def vehicle(self, slews: bool) -> Vehicle:
        return Vehicle(
            self.dry_mass,
            self.fuel_capacity,
            self.thrust,
            self.isp * G0,
            self.min_throttle,
            0.02 * self.thrust if self.rcs_thrust is None else self.rcs_thrust,
            (self.rcs_isp or self.isp) * G0,
            self.settling_time if slews else 0.0,
            self.drag_area,
        )


_COLUMNS = ("dry_mass", "fuel_capacity", "thrust", "isp", "rcs_thrust", "rcs_isp", "settling_time", "drag_area")
_ROWS = {
    "fast_frigate": (8e3, 15e3, 600e3, 20e3, 4e3, 3e3, 8.0, 40.0),
    "cargo_hauler": (100e3, 60e3, 400e3, 15e3, 10e3, 3e3, 27.0, 300.0),
    "long_range_explorer": (20e3, 40e3, 300e3, 30e3, 5e3, 3e3, 15.0, 80.0),
}
BUILT_IN_CLASSES = {
    name: ShipClass.model_construct(None, **dict(zip(_COLUMNS, row, strict=True))) for name, row in _ROWS.items()
}
DEFAULT_CLASS = "fast_frigate"

INERT = Vehicle(1.0, 0.0, 0.0, 1.0, 0.0, 0.0, 1.0, 0.0, 0.0)
"""A station or a jump gate: it has no engine, and feels no drag."""
