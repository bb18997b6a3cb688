"""Bodies that a scenario defines in place of the solar system."""

import math
from dataclasses import replace
from typing import Annotated, Self

from pydantic import Field, model_validator

from perilune_shared.orbits.vectors import X, Z, rotate, vector
from perilune_shared.world.bodies import Atmosphere, Body
from perilune_shared.world.errors import InputError, unknown
from perilune_shared.world.quantities import Density, Duration, GravitationalParameter, Length, Mass, Number
from perilune_shared.world.starts import ImpossibleStart, Orbit, Turn, conic_of, orbit_state
from perilune_shared.world.tables import Name, UserTable

GRAVITATIONAL_CONSTANT = 6.67430e-11
"""CODATA 2018."""

Size = Annotated[Length, Field(ge=1, le=1e13)]


class UserAtmosphere(UserTable):
    density: Annotated[Density, Field(ge=1e-30, le=1e4)]
    scale_height: Size
    ceiling: Size


class UserBody(UserTable):
    name: Name
    mu: Annotated[GravitationalParameter, Field(ge=1e-6, le=1e24)] | None = None
    mass: Annotated[Mass, Field(ge=1e4, le=1e34)] | None = None
    radius: Size
    orbit: Orbit | None = None
    rotation_period: Duration | None = None
    prime_meridian_at_epoch: Turn = 0.0
    j2: Annotated[Number, Field(ge=-0.5, le=0.5)] = 0.0
    safe_orbit_altitude: Size | None = None
    atmosphere: UserAtmosphere | None = None

    @model_validator(mode="after")
    def _is_a_body(self) -> Self:
        if (self.mu is None) == (self.mass is None):
            raise ValueError("give either mu or mass")
        if self.rotation_period is not None and abs(self.rotation_period) < 1.0:
            raise ValueError("rotation_period must be at least 1 s; leave it out for a body that doesn't spin")
        return self


def user_system(tables: list[UserBody], with_j2: bool, with_air: bool) -> list[Body]:
    """The bodies, parents first, however they were listed."""
    waiting = {table.name.casefold(): table for table in tables}
    if len(waiting) < len(tables):
        twice = next(table.name for table in tables if waiting[table.name.casefold()] is not table)
        raise InputError(f"body {twice!r}: name: another body has this name")
    if sum(table.orbit is None for table in tables) != 1:
        raise InputError("bodies: exactly one body must have no orbit: the one that the others go round")
    for table in tables:
        if table.orbit and table.orbit.body.casefold() not in waiting:
            problem = unknown("body", table.orbit.body, [other.name for other in tables])
            raise InputError(f"body {table.name!r}: orbit.body: {problem}")
    built: dict[str, Body] = {}
    while waiting:
        ready = [key for key, table in waiting.items() if not table.orbit or table.orbit.body.casefold() in built]
        if not ready:
            raise InputError(f"body {next(iter(waiting.values())).name!r}: orbit.body: its parents form a ring")
        for key in ready:
            table = waiting.pop(key)
            body = _at_rest(table, len(built), with_j2, with_air)
            built[key] = _in_orbit(body, table.orbit, built[table.orbit.body.casefold()]) if table.orbit else body
    return list(built.values())


def _at_rest(table: UserBody, index: int, with_j2: bool, with_air: bool) -> Body:
    air = Atmosphere.exponential(**dict(table.atmosphere)) if table.atmosphere else None
    return Body(
        name=table.name,
        index=index,
        parent=None,
        mu=table.mu or GRAVITATIONAL_CONSTANT * (table.mass or 0.0),
        radius=table.radius,
        prime_meridian=rotate(X, Z, math.radians(table.prime_meridian_at_epoch)),
        spin=math.tau / table.rotation_period if table.rotation_period else 0.0,
        j2_area=table.j2 * table.radius**2 if with_j2 else 0.0,
        atmosphere=air if with_air else None,
        safe_orbit_altitude=table.safe_orbit_altitude
        or max(0.03 * table.radius, min(0.5 * table.radius, 10e3), 1.2 * air.altitudes[-1] if air else 0.0),
    )


def _in_orbit(body: Body, orbit: Orbit, parent: Body) -> Body:
    try:
        size, eccentricity = conic_of(orbit.as_table(), parent)
        position, velocity = orbit_state(orbit.as_table(), parent, parent.mu + body.mu, 1)
    except ImpossibleStart as fault:
        raise InputError(f"body {body.name!r}: {fault}") from None
    if eccentricity >= 1.0 or size / (1.0 + eccentricity) <= parent.radius + body.radius:
        raise InputError(f"body {body.name!r}: orbit: must be closed, and stay clear of {parent.name}")
    return replace(
        body,
        parent=parent,
        semi_major_axis=size / (1.0 - eccentricity**2),
        eccentricity=eccentricity,
        state_at_epoch=(vector(position[0]), vector(velocity[0])),
    )
