"""The bodies as a recording keeps them, so that it needs neither the ephemeris nor a later release's constants."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.polynomial.chebyshev import chebder, chebval

from perilune_shared.orbits.kepler import conic_state
from perilune_shared.orbits.vectors import Vector, vector
from perilune_shared.wire.segments import Floats
from perilune_shared.world.bodies import Body
from perilune_shared.world.errors import InputError, unknown
from perilune_shared.world.system import System

_SCALARS = ("name", "mu", "radius", "spin", "has_surface", "semi_major_axis", "eccentricity")


def describe_bodies(system: System) -> list[dict[str, Any]]:
    return [
        {
            **{key: getattr(body, key) for key in (*_SCALARS, "j2_area", "pole", "prime_meridian", "state_at_epoch")},
            "parent": body.parent.index if body.parent else None,
            "air": body.clear_radius - body.radius,
        }
        for body in system.bodies
    ]


class Excerpter:
    """Copies out each Chebyshev record of the ephemeris when time first reaches it."""

    def __init__(self, system: System, start: float) -> None:
        self._model = system.model
        self._next = self._records_at(start)

    def up_to(self, time: float) -> Iterator[dict[str, Any]]:
        model, last = self._model, self._records_at(time)
        owners = np.repeat(np.arange(len(model.bodies)), model.bodies["series_count"])
        for k in np.flatnonzero(last >= self._next).tolist():
            series = model.series[k]
            size = 3 * series["terms"] + 2
            for record in range(self._next[k], last[k] + 1):
                words = model.coefficients[series["offset"] + record * size :][2:size]
                yield {
                    "body": int(owners[k]),
                    "series": k,
                    "start": float(series["start"] + record * series["span"]),
                    "span": float(series["span"]),
                    "coefficients": 1e3 * series["sign"] * words.reshape(3, -1).T,
                }
        self._next = last + 1

    def _records_at(self, time: float) -> Any:
        series = self._model.series
        return np.clip((time - series["start"]) // series["span"], 0, series["count"] - 1).astype(int)


class Sky:
    """Where the bodies were, from `start` to `end`."""

    def __init__(self, bodies: list[dict[str, Any]], excerpts: list[dict[str, Any]], start: float, end: float) -> None:
        self.start, self.end = start, end
        self.air: list[float] = [body["air"] for body in bodies]
        """The depth of each body's atmosphere."""
        built: dict[int, Body] = {}

        def build(index: int) -> Body:
            if index not in built:
                table = bodies[index]
                built[index] = Body(
                    index=index,
                    parent=None if table["parent"] is None else build(table["parent"]),
                    pole=vector(table["pole"]),
                    prime_meridian=vector(table["prime_meridian"]),
                    state_at_epoch=(vector(table["state_at_epoch"][0]), vector(table["state_at_epoch"][1])),
                    j2_area=table.get("j2_area", np.nan),  # format 1 lacks it, so its results have no mean altitude
                    **{key: table[key] for key in _SCALARS},
                )
            return built[index]

        self.bodies = tuple(map(build, range(len(bodies))))
        self._series: dict[int, dict[int, list[dict[str, Any]]]] = {}
        for record in excerpts:
            self._series.setdefault(record["body"], {}).setdefault(record["series"], []).append(record)

    def body(self, name: str) -> Body:
        by_name = {body.name.casefold(): body for body in self.bodies}
        folded = name.strip().casefold()
        if body := by_name.get(folded) or by_name.get({"moon": "luna", "luna": "moon"}.get(folded, "")):
            return body
        raise InputError(unknown("body", name, [body.name for body in self.bodies]))

    def state(self, body: Body, centre: Body, time: float) -> tuple[Vector, Vector]:
        position, velocity = self.states(body, centre, np.array([time]))[:, 0].tolist()
        return vector(position), vector(velocity)

    def states(self, body: Body, centre: Body, times: Floats) -> Floats:
        """One body about another: a table of positions, and one of velocities."""
        total = np.zeros((2, len(times), 3))
        for sign, one, other in ((1.0, body, centre), (-1.0, centre, body)):
            for link in one.lineage:
                if link not in other.lineage:
                    total += sign * self._about_parent(link, times)
        return total

    def _about_parent(self, body: Body, times: Floats) -> Floats:
        total = np.zeros((2, len(times), 3))
        if body.index not in self._series:
            mu = body.mu + body.lineage[1].mu
            for row, time in enumerate(times.tolist()):
                total[:, row] = conic_state(mu, *body.state_at_epoch, time)
        for records in self._series.get(body.index, {}).values():
            which = np.searchsorted([record["start"] for record in records[1:]], times, side="right")
            for k in np.unique(which).tolist():
                start, span, coefficients = (records[k][key] for key in ("start", "span", "coefficients"))
                x = 2.0 * (times[which == k] - start) / span - 1.0
                total[0, which == k] += chebval(x, coefficients).T
                total[1, which == k] += chebval(x, chebder(coefficients, scl=2.0 / span)).T
        return total


def spun(body: Body, positions: Floats, lapses: Floats) -> Floats:
    """Where points that turn with a body are, each after its own lapse of time."""
    pole, angles = np.array(body.pole), body.spin * lapses[:, None]
    axial = (positions @ pole)[:, None] * pole
    return np.asarray(axial + (positions - axial) * np.cos(angles) + np.cross(pole, positions) * np.sin(angles))


def latitudes_longitudes(body: Body, positions: Floats, times: Floats) -> tuple[Floats, Floats]:
    """The latitudes and longitudes, in degrees, under positions at their times."""
    x, y, z = np.array(body.fixed_axes(0.0)) @ spun(body, positions, -times).T
    return np.degrees(np.arctan2(z, np.hypot(x, y))), np.degrees(np.arctan2(y, x))
