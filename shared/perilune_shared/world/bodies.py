"""A body, and the frames that go with it."""

import math
from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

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
    vector,
)

_THIN_AIR = 1e-8
"""In kg/m³. Above it, a pass costs a ship centimetres per second."""


@dataclass(frozen=True)
class Atmosphere:
    """Densities at rising levels. The last level is the ceiling, with nothing above.

    Between levels the logarithm of the density is a natural cubic spline. Straight lines would leave a kink at each
    level, and stepping over those costs an orbit metres a day.
    """

    altitudes: tuple[float, ...]
    densities: tuple[float, ...]

    @classmethod
    def exponential(cls, density: float, scale_height: float, ceiling: float) -> "Atmosphere":
        ceiling = min(ceiling, 500.0 * scale_height)
        return cls((0.0, ceiling), (density, density * math.exp(-ceiling / scale_height)))

    @cached_property
    def shapes(self) -> list[Vector]:
        """For each layer, (a, b, c): x above its base, the density has changed by exp(a·x + b·x² + c·x³)."""
        depths = np.diff(self.altitudes)
        slopes = np.diff(np.log(self.densities)) / depths
        equations = np.eye(len(self.altitudes))
        for level, (below, above) in enumerate(pairwise(depths), 1):
            equations[level, level - 1 : level + 2] = below, 2.0 * (below + above), above
        b = np.linalg.solve(equations, np.pad(3.0 * np.diff(slopes), 1))
        a, c = slopes - depths * (2.0 * b[:-1] + b[1:]) / 3.0, np.diff(b) / (3.0 * depths)
        return [vector(shape) for shape in zip(a, b[:-1], c, strict=True)]

    def density(self, altitude: float) -> float:
        if altitude >= self.altitudes[-1]:
            return 0.0
        layer = max(bisect_right(self.altitudes, altitude) - 1, 0)
        x, (a, b, c) = altitude - self.altitudes[layer], self.shapes[layer]
        return self.densities[layer] * math.exp(x * (a + x * (b + x * c)))

    @cached_property
    def top(self) -> float:
        """The altitude that an orbit or a transfer has to stay above."""
        return float(np.interp(-math.log(_THIN_AIR), -np.log(self.densities), self.altitudes))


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
