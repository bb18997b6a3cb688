"""A body, and the frames that go with it."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from perilune_shared.orbits.vectors import (
    ZERO,
    Axes,
    Vector,
    X,
    Y,
    Z,
    cross,
    into_frame,
    out_of_frame,
    reject,
    rotate,
    scale,
    unit,
)

_THIN_AIR = 1e-8
"""In kg/m³. Above it, a pass costs a ship centimetres per second."""


@dataclass(frozen=True)
class Atmosphere:
    """Density falls exponentially from each level to the next. The last level is the ceiling, with nothing above."""

    altitudes: tuple[float, ...]
    densities: tuple[float, ...]

    @classmethod
    def exponential(cls, density: float, scale_height: float, ceiling: float) -> "Atmosphere":
        ceiling = min(ceiling, 500.0 * scale_height)
        return cls((0.0, ceiling), (density, density * math.exp(-ceiling / scale_height)))

    @cached_property
    def falloffs(self) -> list[float]:
        """One over each layer's scale height."""
        levels = pairwise(zip(self.altitudes, self.densities, strict=True))
        return [math.log(dense / thin) / (high - low) for (low, dense), (high, thin) in levels]

    @cached_property
    def top(self) -> float:
        """The altitude that an orbit or a transfer has to stay above."""
        for layer, falloff in enumerate(self.falloffs):
            if self.densities[layer + 1] < _THIN_AIR:
                return max(0.0, self.altitudes[layer] + math.log(self.densities[layer] / _THIN_AIR) / falloff)
        return self.altitudes[-1]


@dataclass(frozen=True, eq=False)
class Body:
    """A spinning sphere, whose pole stays where it was at the epoch. A force that its world turns off is absent."""

    name: str
    index: int
    parent: "Body | None"
    mu: float
    radius: float
    pole: Vector = Z
    prime_meridian: Vector = X
    """The direction of longitude 0 at the epoch."""
    spin: float = 0.0
    j2_area: float = 0.0
    """J2 times the square of its reference radius."""
    atmosphere: Atmosphere | None = None
    safe_orbit_altitude: float = 0.0
    has_surface: bool = True
    semi_major_axis: float = math.inf
    eccentricity: float = 0.0
    """Of its orbit about its parent. For a body on the ephemeris, the most that its distance strays from the mean."""
    state_at_epoch: tuple[Vector, Vector] = (ZERO, ZERO)
    """For a body on a Kepler orbit."""
    segments: tuple[tuple[int, int, int], ...] = ()
    """For a body on the ephemeris: the (sign, centre, target) of each SPK segment that sums to its place."""

    @cached_property
    def soi(self) -> float:
        """The radius of its sphere of influence: Laplace's, but at least twice its own."""
        if self.parent is None:
            return math.inf
        return max(self.semi_major_axis * math.pow(self.mu / self.parent.mu, 0.4), 2.0 * self.radius)

    @cached_property
    def lineage(self) -> tuple["Body", ...]:
        """This body, its parent, and so on to the root."""
        return (self, *(self.parent.lineage if self.parent else ()))

    @cached_property
    def clear_radius(self) -> float:
        """The radius below which lie ground or thick air."""
        return self.radius + (self.atmosphere.top if self.atmosphere else 0.0)

    @cached_property
    def equator(self) -> Axes:
        """The frame of orbital angles. It doesn't turn: z is the pole, and x is ICRF's +x brought into the equator."""
        x = unit(reject(X if abs(self.pole[0]) < 0.999 else Y, self.pole))
        return x, cross(self.pole, x), self.pole

    def fixed_axes(self, time: float) -> Axes:
        x = rotate(self.prime_meridian, self.pole, self.spin * time)
        return x, cross(self.pole, x), self.pole

    def ground_velocity(self, position: Vector) -> Vector:
        return scale(self.spin, cross(self.pole, position))

    def site(self, latitude: float, longitude: float, time: float) -> Vector:
        """Where a spot on the ground is, on ICRF axes."""
        level = self.radius * math.cos(latitude)
        fixed = (level * math.cos(longitude), level * math.sin(longitude), self.radius * math.sin(latitude))
        return out_of_frame(self.fixed_axes(time), fixed)

    def latitude_longitude(self, position: Vector, time: float) -> tuple[float, float]:
        x, y, z = into_frame(self.fixed_axes(time), position)
        return math.atan2(z, math.hypot(x, y)), math.atan2(y, x)

    def orientation(self, time: float) -> tuple[float, float, float, float]:
        """The unit quaternion (w, x, y, z) that turns body-fixed vectors onto ICRF axes (Shepperd's method)."""
        (xx, yx, zx), (xy, yy, zy), (xz, yz, zz) = self.fixed_axes(time)
        rows = (
            (1.0 + xx + yy + zz, zy - yz, xz - zx, yx - xy),
            (zy - yz, 1.0 + xx - yy - zz, xy + yx, xz + zx),
            (xz - zx, xy + yx, 1.0 - xx + yy - zz, yz + zy),
            (yx - xy, xz + zx, yz + zy, 1.0 - xx - yy + zz),
        )
        w, x, y, z = rows[max(range(4), key=lambda k: rows[k][k])]
        size = math.copysign(math.hypot(w, x, y, z), w)
        return w / size, x / size, y / size, z / size
