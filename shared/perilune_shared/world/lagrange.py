"""The Lagrange points of a body and its parent, from their separation and orbital plane at each instant."""

import math
import re
from functools import cache
from typing import NamedTuple

from perilune_shared.orbits.vectors import Vector, add, along, blend, cross, norm, scale, unit
from perilune_shared.world.bodies import Body
from perilune_shared.world.errors import InputError
from perilune_shared.world.system import System

_NAME = re.compile(r"(.+[-–].+?)\s+L(\d+)", re.IGNORECASE)
_NUDGE = 30.0
"""Half the interval over which the orbital plane's motion is measured."""


@cache
def lagrange_place(mass_ratio: float, number: int) -> tuple[float, float]:
    """Where L1 … L5 is from the larger body, in separations: toward the smaller one, and ahead of it.

    `mass_ratio` is the smaller body's share of their mass. On the line through both, their pulls balance the
    centrifugal force once in each of the three stretches that they divide it into.
    """
    if number >= 4:
        return 0.5, math.sqrt(0.75) if number == 4 else -math.sqrt(0.75)
    low, high = ((0.0, 1.0), (1.0, 2.0), (-2.0, 0.0))[number - 1]
    while low < (x := 0.5 * (low + high)) < high:
        outward = x - mass_ratio - (1.0 - mass_ratio) * x / abs(x) ** 3 - mass_ratio * (x - 1.0) / abs(x - 1.0) ** 3
        low, high = (x, high) if outward < 0.0 else (low, x)
    return x, 0.0


class LagrangePoint(NamedTuple):
    system: System
    primary: Body
    secondary: Body
    number: int

    @property
    def name(self) -> str:
        return f"{self.primary.name}-{self.secondary.name} L{self.number}"

    def state(self, centre: Body, time: float) -> tuple[Vector, Vector]:
        """Its position about any body, and that position's rate of change."""
        toward, ahead = lagrange_place(self.secondary.mu / (self.primary.mu + self.secondary.mu), self.number)
        r, v = self.system.state(self.secondary, self.primary, time)
        position, velocity = scale(toward, r), scale(toward, v)
        if ahead:
            normal = unit(cross(r, v))
            tilting = blend(0.5 / _NUDGE, self._normal(time + _NUDGE), -0.5 / _NUDGE, self._normal(time - _NUDGE))
            position = along(position, ahead, cross(normal, r))
            velocity = along(velocity, ahead, add(cross(normal, v), cross(tilting, r)))
        if centre is self.primary:
            return position, velocity
        r, v = self.system.state(self.primary, centre, time)
        return add(position, r), add(velocity, v)

    def body(self, time: float) -> Body:
        """Whose sphere of influence it is in."""
        inside = (body for body in self.secondary.lineage if norm(self.state(body, time)[0]) < body.soi)
        return next(inside)

    def _normal(self, time: float) -> Vector:
        return unit(cross(*self.system.state(self.secondary, self.primary, time)))


def find_lagrange_point(system: System, name: str) -> LagrangePoint | None:
    """Reads "Earth-Luna L4". None if the name has another form; `InputError` if it has this one but is no point."""
    if not (match := _NAME.fullmatch(name.strip())):
        return None
    if not 1 <= (number := int(match[2])) <= 5:
        raise InputError("Lagrange points go from L1 to L5")
    faults = []
    for dash in re.finditer("[-–]", pair := match[1]):  # a body's own name may have one
        try:
            bodies = system.body(pair[: dash.start()]), system.body(pair[dash.end() :])
        except InputError as fault:
            faults.append(fault)
            continue
        primary, secondary = sorted(bodies, key=lambda body: len(body.lineage))
        if secondary.parent is not primary:
            raise InputError(f"{secondary.name} does not orbit {primary.name}, so they have no Lagrange points")
        return LagrangePoint(system, primary, secondary, number)
    raise faults[0]
