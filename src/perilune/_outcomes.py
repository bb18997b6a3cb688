"""The parts of a result. SI, with angles in degrees; vectors are on ICRF axes, centred on the named body."""

from dataclasses import dataclass, field
from typing import Any, Literal

from perilune_shared.orbits.vectors import Vector


@dataclass(frozen=True)
class State:
    body: str
    position: Vector
    velocity: Vector


@dataclass(frozen=True)
class EndState(State):
    fuel: float


@dataclass(frozen=True)
class BodyState:
    parent: str | None
    position: Vector
    velocity: Vector
    orientation: tuple[float, float, float, float]
    """The quaternion (w, x, y, z) that turns body-fixed vectors onto ICRF axes."""


@dataclass(frozen=True)
class Orbit:
    """Osculating, about the body's equator."""

    semi_major_axis: float | None
    """Negative for a hyperbola, and None for a parabola."""
    eccentricity: float
    inclination: float
    periapsis_altitude: float
    apoapsis_altitude: float | None
    """None for an open orbit."""
    longitude_of_ascending_node: float
    argument_of_periapsis: float
    true_anomaly: float
    mean_altitude: float | None = None
    """The semi-major axis without the swing that J2 gives it in each revolution, less the radius. None if open."""


@dataclass(frozen=True)
class OrderResult:
    id: str
    type: str
    outcome: Literal["completed", "aborted", "cancelled", "running", "pending"]
    reason_code: str | None
    reason: str | None
    phase: str | None
    status_text: str
    started: float | None
    ended: float | None
    delta_v: float
    phases: list[str]
    end_state: EndState | None
    details: dict[str, Any]
    parameters: dict[str, Any]
    """The order's parameters, as they were given."""
    resolved: dict[str, Any] = field(default_factory=dict)
    """What the maneuver worked out from them. In JSON these stand beside the other keys."""


@dataclass(frozen=True)
class ShipResult:
    status: Literal["flying", "landed", "docked", "crashed"]
    body: str
    position: Vector
    velocity: Vector
    fuel: float
    orbit: Orbit
    altitude: float
    lat: float
    lon: float
    pointing: Vector
    throttle: float
    revolutions: float
    period: float | None
    delta_v: float
    owner: str | None
    draws: dict[str, float]
    """What a fleet's member drew, by key."""
    orders: list[OrderResult]
