"""The fields that rules test, for a whole table of snapshots at once."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from perilune_shared.dynamics.records import Table
from perilune_shared.world.errors import InputError
from perilune_shared.world.system import System
from perilune_shared.world.targets import Target

Values = NDArray[np.float64]


class Readings:
    """Snapshots have a row for each time and a column for each ship, and so has every reading."""

    def __init__(self, system: System, targets: Mapping[str, Target], snapshots: Table, capacities: Values) -> None:
        self._system, self._targets, self._snapshots, self._capacities = system, targets, snapshots, capacities
        self._position, self._velocity = snapshots["position"], snapshots["velocity"]

    def read(self, field: str, target: str | None) -> Values:
        """NaN where there is no such thing, as with the distance to a ship that is gone."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return self._distance_to(target) if target else getattr(self, f"_{field.rpartition('.')[2]}")

    def _of_body(self, column: str) -> Any:
        return self._system.model.bodies[column][self._snapshots["body"]]

    @property
    def _time(self) -> Any:
        return self._snapshots["time"]

    @property
    def _body(self) -> Any:
        return self._snapshots["body"]

    @property
    def _status(self) -> Any:
        return self._snapshots["status"]

    @property
    def _fuel_fraction(self) -> Any:
        return self._snapshots["fuel"] / self._capacities

    @property
    def _speed(self) -> Any:
        return _length(self._velocity)

    @property
    def _surface_speed(self) -> Any:
        return _length(
            self._velocity - self._of_body("spin")[..., None] * np.cross(self._of_body("pole"), self._position)
        )

    @property
    def _altitude(self) -> Any:
        return _length(self._position) - self._of_body("radius")

    @cached_property
    def _momentum(self) -> Any:
        return np.cross(self._position, self._velocity)

    @cached_property
    def _semi_major_axis(self) -> Any:
        return 1.0 / (2.0 / _length(self._position) - self._speed**2 / self._of_body("mu"))

    @cached_property
    def _eccentricity(self) -> Any:
        lever = np.cross(self._velocity, self._momentum) / self._of_body("mu")[..., None]
        return _length(lever - self._position / _length(self._position)[..., None])

    @property
    def _inclination(self) -> Any:
        pole = self._of_body("pole")
        return np.degrees(np.arctan2(_length(np.cross(pole, self._momentum)), (pole * self._momentum).sum(axis=-1)))

    @property
    def _periapsis_altitude(self) -> Any:
        return _length(self._momentum) ** 2 / (self._of_body("mu") * (1.0 + self._eccentricity)) - self._of_body(
            "radius"
        )

    @property
    def _apoapsis_altitude(self) -> Any:
        apoapsis = self._semi_major_axis * (1.0 + self._eccentricity)
        return np.where(apoapsis > 0.0, apoapsis - self._of_body("radius"), np.inf)

    @property
    def _mean_altitude(self) -> Any:
        """This is `mean_inverse_semi_major_axis` on whole columns. A path deep in the ground has no mean."""
        pole, surface, radius = self._of_body("pole"), self._of_body("radius"), _length(self._position)
        alpha, p = 1.0 / self._semi_major_axis, _length(self._momentum) ** 2 / self._of_body("mu")
        potential = (3.0 * ((pole * self._position).sum(axis=-1) / radius) ** 2 - 1.0) / radius**3
        flatness = 1.5 * np.cos(np.radians(self._inclination)) ** 2 - 0.5
        swing = self._of_body("j2_area") * (potential + alpha * np.sqrt(p * alpha) * flatness / p**2)
        mean = np.where(p > surface, alpha - swing, alpha)
        return np.where(mean > 0.0, 1.0 / mean - surface, np.inf)

    def _distance_to(self, name: str) -> Values:
        """To a ship, station or gate, or to a body's centre."""
        distances = np.full(self._snapshots.shape, np.nan)
        try:
            body = None if name in self._targets else self._system.body(name)
        except InputError:
            return distances
        for row, snapshots in enumerate(self._snapshots):
            time = float(snapshots["time"][0])
            for index in np.unique(snapshots["body"]):
                centre, there = self._system.bodies[index], snapshots["body"] == index
                place = self._system.state(body, centre, time) if body else self._targets[name].state(centre, time)
                distances[row, there] = _length(snapshots["position"][there] - place[0])
        return distances


def _length(vectors: Values) -> Any:
    return np.sqrt((vectors * vectors).sum(axis=-1))
