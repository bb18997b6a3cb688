"""Where something starts, as users write it."""

from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from perilune_shared.orbits.elements import elements_to_state
from perilune_shared.world.bodies import Body
from perilune_shared.world.limits import FARTHEST, FASTEST
from perilune_shared.world.quantities import Angle, Length, Number, Speed
from perilune_shared.world.tables import BodyName, UserTable

Distance = Annotated[Length, Field(ge=-FARTHEST, le=FARTHEST)]
Rate = Annotated[Speed, Field(ge=-FASTEST, le=FASTEST)]
Latitude = Annotated[Angle, Field(ge=-90, le=90)]
Inclination = Annotated[Angle, Field(ge=0, le=180)]
Turn = Annotated[Angle, Field(ge=-1e6, le=1e6)]

Columns = NDArray[np.float64]

_SIZES = (
    {"altitude"},
    {"periapsis_altitude", "apoapsis_altitude"},
    {"semi_major_axis"},
    {"semi_major_axis", "eccentricity"},
)
_ANGLES = ("inclination", "longitude_of_ascending_node", "argument_of_periapsis", "true_anomaly")


class Landed(UserTable):
    body: BodyName
    lat: Latitude = 0.0
    lon: Turn = 0.0


class State(UserTable):
    body: BodyName
    position: tuple[Distance, Distance, Distance]
    velocity: tuple[Rate, Rate, Rate]


class Orbit(UserTable):
    body: BodyName
    altitude: Distance | None = None
    periapsis_altitude: Distance | None = None
    apoapsis_altitude: Distance | None = None
    semi_major_axis: Distance | None = None
    eccentricity: Annotated[Number, Field(ge=0, le=1e6)] | None = None
    inclination: Inclination = 0.0
    longitude_of_ascending_node: Turn = 0.0
    argument_of_periapsis: Turn = 0.0
    true_anomaly: Turn = 0.0

    @model_validator(mode="after")
    def _has_one_size(self) -> Self:
        if {key for size in _SIZES for key in size if getattr(self, key) is not None} not in _SIZES:
            raise ValueError(
                "give its size one way: altitude; periapsis_altitude and apoapsis_altitude; "
                "or semi_major_axis and eccentricity"
            )
        return self


class ImpossibleStart(ValueError):
    def __init__(self, row: int, key: str, why: str) -> None:
        super().__init__(f"{key}: {why}")
        self.row = row
        """The first of a fleet's members that it holds for."""


def require(holds: Any, key: str, why: str) -> None:
    if not np.all(holds):
        raise ImpossibleStart(int(np.argmin(holds)), key, why)


def conic_of(orbit: dict[str, Any], centre: Body) -> tuple[Any, Any]:
    """The semi-latus rectum and eccentricity of an `Orbit`'s table, any of whose numbers may be an array."""
    if orbit.get("semi_major_axis") is not None:
        eccentricity = orbit["eccentricity"] if orbit.get("eccentricity") is not None else 0.0
        size = orbit["semi_major_axis"] * (1.0 - eccentricity * eccentricity)
        require(size > 0.0, "orbit.semi_major_axis", "must be positive below eccentricity 1, and negative above")
        return size, eccentricity
    low, high = ("altitude",) * 2 if orbit.get("altitude") is not None else ("periapsis_altitude", "apoapsis_altitude")
    periapsis, apoapsis = centre.radius + orbit[low], centre.radius + orbit[high]
    require(periapsis > 0.0, f"orbit.{low}", f"is below ground, past the centre of {centre.name}")
    require(apoapsis >= periapsis, f"orbit.{high}", "is below periapsis_altitude")
    return 2.0 * periapsis * apoapsis / (periapsis + apoapsis), (apoapsis - periapsis) / (apoapsis + periapsis)


def orbit_state(orbit: dict[str, Any], centre: Body, mu: float, count: int) -> tuple[Columns, Columns]:
    """Positions and velocities on ICRF axes, for `count` orbits at once."""
    size, eccentricity = conic_of(orbit, centre)
    angles = [np.radians(np.full(count, orbit.get(key, 0.0))) for key in _ANGLES]
    require(1.0 + eccentricity * np.cos(angles[-1]) > 1e-9, "orbit.true_anomaly", "an open orbit never gets there")
    position, velocity = elements_to_state(mu, size, eccentricity, *angles)
    return on_icrf_axes(centre.equator, position), on_icrf_axes(centre.equator, velocity)


def on_icrf_axes(axes: Any, vectors: Columns) -> Columns:
    """Not a matrix product, whose rounding may depend on how many rows it has."""
    x, y, z = np.array(axes)
    return np.asarray(vectors[:, :1] * x + vectors[:, 1:2] * y + vectors[:, 2:] * z)
