"""Fills the search's tracks from the real paths of the ship, its goal and the bodies that carry them."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise

import numpy as np

from perilune_automation.maneuvers.transfer.arcs.conics.tracks import MOST_SAMPLES, TRACK
from perilune_automation.maneuvers.transfer.arcs.ends import Destination, Origin, Ring
from perilune_automation.maneuvers.transfer.arcs.frames import End
from perilune_automation.maneuvers.transfer.goals import Goal
from perilune_shared.dynamics.records import Record, Table
from perilune_shared.orbits.formulae import half_period
from perilune_shared.orbits.vectors import Vector, norm
from perilune_shared.world.bodies import Body
from perilune_shared.world.system import System

_FEWEST_SAMPLES = 48
_OF_A_BODY, _OF_A_CRAFT = (12.0, MOST_SAMPLES), (1.0, MOST_SAMPLES // 2)
"""Samples an orbit, and the most in all. A body is far cheaper to ask."""


def tracks_of(
    system: System, end: End, source: Origin | Destination, floors: Sequence[float], start: float, until: float
) -> Table:
    """One for each body that an end hangs from."""
    tracks = np.zeros(len(end.bodies), TRACK)
    for track, body in zip(tracks, end.bodies, strict=True):
        track["mu"], track["pole"] = body.mu, body.pole
        track["floor"], track["ceiling"] = floors[body.index], 0.7 * body.soi
    for track, (parent, child) in zip(tracks[:-1], pairwise(end.bodies), strict=True):
        period = 2.0 * half_period(parent.mu, child.semi_major_axis, child.semi_major_axis)
        _sample(track, partial(system.state, child, parent), start, until, period, *_OF_A_BODY)
    if not isinstance(source, Ring):
        sample_craft(tracks[-1], end, source, start, until)
    return tracks


def sample_craft(track: Record, end: End, source: Origin | Goal, start: float, until: float) -> None:
    track["j2_area"] = end.bodies[-1].j2_area
    density = _OF_A_CRAFT if end.is_held else _OF_A_BODY
    _sample(track, partial(source.state, end.bodies[-1]), start, until, end.period, *density)


def time_of_crash(track: Record, centre: Body, goal: Goal) -> float:
    """Infinite unless the goal's track ends on the ground."""
    ground = centre.radius + 1.0
    grounded = np.flatnonzero(np.linalg.norm(track["states"][: track["count"], 0], axis=1) < ground)
    if not grounded.size:
        return math.inf
    early, late = (float(track["start"] + sample * track["step"]) for sample in (max(grounded[0] - 1, 0), grounded[0]))
    while late - early > 1.0:
        middle = 0.5 * (early + late)
        early, late = (early, middle) if norm(goal.state(centre, middle)[0]) < ground else (middle, late)
    return early


def _sample(
    track: Record, state: Callable[[float], tuple[Vector, Vector]], start: float, end: float, period: float,
    density: float, most: int,
) -> None:  # fmt: skip
    count = min(max(math.ceil(density * (end - start) / period), _FEWEST_SAMPLES), most)
    step = max(end - start, 1.0) / (count - 1)
    track["period"], track["start"], track["step"], track["count"] = period, start, step, count
    track["states"][:count] = [state(start + sample * step) for sample in range(count)]
