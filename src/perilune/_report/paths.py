"""What the page's script draws: tracks, sampled finely where they bend, and the bodies that they are about."""

import base64
import math
from bisect import bisect_right
from collections.abc import Sequence
from typing import Any

import numpy as np

from perilune._recording.sky import Sky
from perilune._recording.tracks import Arc, Track, columns_of
from perilune_shared.dynamics.records import Table
from perilune_shared.wire.segments import Floats
from perilune_shared.world.bodies import Body

_MOST_SAMPLES, _MOST_OF_ONE = 120_000, 20_000
"""The most points that are drawn, in all and for one ship, which keeps a page to a few megabytes."""
_TURN = math.radians(2.0)
"""The angle that a path may turn through between two samples, if there are samples enough."""
_FEWEST_IN_AN_ARC = 48
"""Even a short arc, such as a burn, gets this many samples, so that it can be zoomed in on."""
_BODY_SAMPLES = 720
"""The number of places at which each body is drawn over the flight."""


def drawing(sky: Sky, tracks: Sequence[Track], targets: dict[str, Track]) -> dict[str, Any]:
    """There is a view about each body that a track was about. It shows what happened at that body's moons too."""
    most = min(_MOST_SAMPLES // max(len(tracks), 1), _MOST_OF_ONE)
    samples = [_sampled(sky, track, most) for track in tracks]
    visited = [sky.bodies[k] for k in sorted({k for states in samples for k in np.unique(states["body"]).tolist()})]
    return {
        "bodies": [body.name for body in sky.bodies],
        "views": [_view(sky, body, visited) for body in visited],
        "tracks": [
            _track(sky, track, states, visited, targets.get(track.name))
            for track, states in zip(tracks, samples, strict=True)
        ],
    }


def _sampled(sky: Sky, track: Track, most: int) -> Table:
    """Both sides of each jump are there, at one time. If there is no room for all, the longest arcs are thinned."""
    arcs = list(track.arcs())
    plans = [_progress(arc, sky.bodies[arc.segments["body"][0]]) for arc in arcs]
    wanted = [math.ceil(progress[-1]) for _, progress in plans]
    ceiling = bisect_right(range(most), most, key=lambda level: sum(min(count, level) for count in wanted))
    pieces = []
    for arc, (knots, progress) in zip(arcs, plans, strict=True):
        marks = np.linspace(0.0, progress[-1], max(2, min(math.ceil(progress[-1]), ceiling)))
        pieces.append(track.at(np.interp(marks, progress, knots), arc))
    states = np.concatenate(pieces)
    return states if len(states) <= 2 * most else states[np.linspace(0, len(states) - 1, most).astype(int)]


def _progress(arc: Arc, body: Body) -> tuple[Floats, Floats]:
    """Some times, and how many samples the arc deserves up to each: for its length, its steps and all that turns."""
    segments = arc.segments
    knots = np.minimum(np.append(segments["time"][:, 0], arc.end), arc.end)
    radius, speed = (np.linalg.norm(segments[column][:, 0], axis=1) for column in ("position", "velocity"))
    rate = np.maximum(speed / radius, abs(body.spin)) / _TURN + _FEWEST_IN_AN_ARC / max(arc.end - arc.start, 1.0)
    return knots, np.append(0.0, np.cumsum(np.diff(knots) * rate + 1.0))


def _track(sky: Sky, track: Track, states: Table, visited: list[Body], target: Track | None) -> dict[str, Any]:
    columns = columns_of(states, sky)
    series = {key: columns[key] for key in ("altitude", "speed", "lat", "lon", "fuel", "throttle")}
    series |= {"body": states["body"], "status": states["status"]}
    if target:
        series["range"] = _ranges(sky, states, target)
    return {
        "name": track.name,
        "kind": track.kind,
        "target": target and target.name,
        "time": _packed(states["time"], "<f8"),
        "series": {key: _packed(values) for key, values in series.items()},
        "places": [_packed(_about(sky, states, body) @ np.array(body.equator).T) for body in visited],
    }


def _about(sky: Sky, states: Table, centre: Body) -> Floats:
    """NaN where the ship was outside that body's sphere of influence."""
    places = np.full((len(states), 3), math.nan)
    for index in np.unique(states["body"]).tolist():
        if centre in (body := sky.bodies[index]).lineage:
            rows = states["body"] == index
            places[rows] = states["position"][rows] + sky.states(body, centre, states["time"][rows])[0]
    return places


def _ranges(sky: Sky, states: Table, target: Track) -> Floats:
    theirs, root = target.at(states["time"]), sky.bodies[0].lineage[-1]
    ranges, both = np.full(len(states), math.nan), np.isin(states["time"], theirs["time"])
    ranges[both] = np.linalg.norm(_about(sky, states[both], root) - _about(sky, theirs, root), axis=1)
    return ranges


def _view(sky: Sky, body: Body, visited: list[Body]) -> dict[str, Any]:
    times, axes, star = np.linspace(sky.start, sky.end, _BODY_SAMPLES), np.array(body.equator), body.lineage[-1]
    x, y, _ = axes @ body.prime_meridian

    def path(other: Body) -> str:
        return _packed(sky.states(other, body, times)[0] @ axes.T)

    return {
        "name": body.name,
        "index": body.index,
        "radius": body.radius,
        "air": sky.air[body.index],
        "spin": body.spin,
        "meridian": math.atan2(y, x),
        "sun": None if star is body else path(star),
        "moons": [
            {"name": other.name, "radius": other.radius, "places": path(other)}
            for other in visited
            if other.parent is body
        ],
    }


def _packed(values: Any, kind: str = "<f4") -> str:
    return base64.b64encode(np.asarray(values, kind).tobytes()).decode()
