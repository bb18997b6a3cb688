"""A world's bodies in motion."""

import math
from collections.abc import Sequence

import numpy as np

from perilune_shared.dynamics.control import LONGEST_STEP
from perilune_shared.dynamics.flight import Integrator
from perilune_shared.dynamics.motion import body_state
from perilune_shared.dynamics.records import BODY, Model, Table
from perilune_shared.orbits.vectors import Vector
from perilune_shared.world.bodies import Body
from perilune_shared.world.ephemeris import NO_EPHEMERIS, Ephemeris
from perilune_shared.world.errors import InputError, unknown

THIRD_BODY_FLOOR = 1e-10
"""In m/s². A third body is skipped where it could not reach this even with the body at its nearest."""


class System:
    """The tree of bodies, their states at any time, and the integrator that flies ships among them."""

    def __init__(
        self, bodies: Sequence[Body], ephemeris: Ephemeris = NO_EPHEMERIS, with_third_bodies: bool = True
    ) -> None:
        self.bodies = tuple(bodies)
        self.start, self.end = ephemeris.start, ephemeris.end
        """The span of the ephemeris."""
        self.model = Model(_body_table(self.bodies, with_third_bodies), ephemeris.series, ephemeris.coefficients)
        self.integrator = Integrator(self.model)
        self._by_name = {body.name.casefold(): body for body in bodies}
        for name, alias in (("luna", "moon"), ("moon", "luna")):
            if name in self._by_name:
                self._by_name.setdefault(alias, self._by_name[name])

    def body(self, name: str) -> Body:
        """In any letter case."""
        if body := self._by_name.get(name.strip().casefold()):
            return body
        raise InputError(unknown("body", name, [body.name for body in self.bodies]))

    def state(self, body: Body, centre: Body, time: float) -> tuple[Vector, Vector]:
        """One body's position and velocity relative to another."""
        return body_state(*self.model, body.index, centre.index, float(time))


def _distance_bounds(body: Body) -> tuple[float, float]:
    return body.semi_major_axis * (1.0 - body.eccentricity), body.semi_major_axis * (1.0 + body.eccentricity)


def _links(centre: Body, other: Body) -> list[Body]:
    """The bodies whose orbits lead from one to the other."""
    return sorted({*centre.lineage} ^ {*other.lineage}, key=lambda body: body.index)


def _perturber_span(centre: Body, other: Body) -> float:
    """The longest power of two in which none of those orbits turns through more than 0.07 rad, even at periapsis."""
    fastest = max(
        math.sqrt((1.0 + body.eccentricity) * (body.mu + body.lineage[1].mu) / _distance_bounds(body)[0] ** 3)
        for body in _links(centre, other)
    )
    return min(math.ldexp(1.0, math.floor(math.log2(0.07 / fastest))), LONGEST_STEP)


def _perturber_reach(centre: Body, other: Body) -> float:
    """The distance from `centre` at which `other`, at its nearest, perturbs by the floor: μ/(d − r)² − μ/d²."""
    links = [_distance_bounds(body) for body in _links(centre, other)]
    slack = sum(farthest for _, farthest in links)
    distance = max(nearest - (slack - farthest) for nearest, farthest in links)
    return distance - 1.0 / math.sqrt(THIRD_BODY_FLOOR / other.mu + 1.0 / distance**2) if distance > 0.0 else 0.0


def _body_table(bodies: Sequence[Body], with_third_bodies: bool) -> Table:
    table = np.zeros(len(bodies), BODY)
    table["perturber_reach"] = math.inf
    first_series = 0
    for body, row in zip(bodies, table, strict=True):
        row["parent"], row["depth"] = body.parent.index if body.parent else -1, len(body.lineage)
        for column in ("mu", "radius", "soi", "pole", "spin", "j2_area"):
            row[column] = getattr(body, column)
        row["nearest"], row["farthest"] = _distance_bounds(body)
        row["position"], row["velocity"] = body.state_at_epoch
        row["first_series"], row["series_count"] = first_series, len(body.segments)
        first_series += len(body.segments)
        if air := body.atmosphere:
            row["layers"] = layers = len(air.shapes)
            row["layer_base"][: layers + 1], row["layer_density"][: layers + 1] = air.altitudes, air.densities
            row["layer_shape"][:layers] = air.shapes
        others = [other for other in bodies if other is not body and with_third_bodies]
        for k, (reach, index) in enumerate(sorted((_perturber_reach(body, other), other.index) for other in others)):
            row["perturber_reach"][k], row["perturber"][k] = reach, index
            row["perturber_span"][k] = _perturber_span(body, bodies[index])
    return table
