"""A track as a table of named columns: SI, with angles in degrees."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from perilune._recording.sky import Sky, latitudes_longitudes
from perilune._recording.tracks import Track
from perilune_shared.dynamics.records import Status, Table
from perilune_shared.wire.segments import Floats

_STATUSES = np.array([status.name.lower() for status in Status])


def grid(start: float, end: float, step: float) -> Floats:
    """Both ends, and each multiple of the step between them."""
    multiples = np.arange(math.floor(start / step), math.ceil(end / step) + 1) * step
    return np.unique([start, *multiples[(multiples > start + 1e-9 * step) & (multiples < end - 1e-9 * step)], end])


def columns_at(track: Track, sky: Sky, times: ArrayLike) -> dict[str, Any]:
    return columns_of(track.at(np.atleast_1d(np.asarray(times, float))), sky)


def columns_of(states: Table, sky: Sky) -> dict[str, Any]:
    altitude, latitude, longitude = np.zeros((3, len(states)))
    for index in np.unique(states["body"]).tolist():
        body, rows = sky.bodies[index], states["body"] == index
        altitude[rows] = np.linalg.norm(states["position"][rows], axis=1) - body.radius
        latitude[rows], longitude[rows] = latitudes_longitudes(body, states["position"][rows], states["time"][rows])
    return {
        "time": states["time"],
        "status": _STATUSES[states["status"]],
        "body": np.array([body.name for body in sky.bodies])[states["body"]],
        "position": states["position"],
        "velocity": states["velocity"],
        "altitude": altitude,
        "speed": np.linalg.norm(states["velocity"], axis=1),
        "lat": latitude,
        "lon": longitude,
        "fuel": states["fuel"],
        "throttle": states["throttle"],
    }
