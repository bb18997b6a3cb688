"""The cheapest sequence of up to three impulses from one orbit to another, found by descending from many guesses."""

import math
from itertools import product
from typing import NamedTuple

import numpy as np

from perilune_automation.guidance.kernels import Table
from perilune_automation.maneuvers.orbit_change.search import impulses as model
from perilune_automation.maneuvers.orbit_change.search.impulses import Problem, descend

_STAGES = ((0.05, 14, 10), (0.02, 60, 4), (2e-3, 100, 2), (2e-4, 100, 2))
"""Each descent's smoothing as a share of the Δv, its most steps, and how many of the best guesses go on from it."""
_LARGE = 0.3
"""A large change of a turn, a slope or a height, in a problem that is not itself smaller."""
_IMPULSE_CHARGE, _TIME_CHARGE = 2e-3, 1e-3
"""The shares of its Δv that a sequence must save to be worth another impulse, and to last e times as long."""
_FIXABLE = 0.01
"""Several impulses may miss by this share of the whole change, since each is planned again before it is flown."""
_SWEEPS = (0.6 * math.pi, math.pi, 1.4 * math.pi)
_JUST_MISSED = 0.2
"""A guess begins this angle before the window ends, since the best place may be one that the ship has just passed."""
_SLIGHT_TURN = 0.1
"""A guess turns by this share of a large turn, since the inclination has no gradient on the equator."""


class Sequence(NamedTuple):
    """Its impulses, in the units and the columns of `search.impulses`, and the variables that give them."""

    impulses: Table
    variables: Table

    @property
    def delta_v(self) -> float:
        return float(self.impulses[:, model.DELTA_V].sum())


def cheapest_sequence(problem: Problem, allowed_miss: float, enough: float) -> Sequence | None:
    """None if none meets the constraints. A single impulse, which none follows, must do so within `allowed_miss`.

    Longer sequences are not tried once one is found whose Δv is no more than `enough`.
    """
    size, found = _size(problem), []
    for count in (1, 2, 3):
        guesses, scales = _guesses(problem, count, size), _scales(problem, count, size)
        unit = size / math.sqrt(problem.p)
        for smoothing, steps, kept in _STAGES:
            reports = descend(problem, guesses, count, scales, smoothing * unit, steps)
            totals = (reports[:, :, model.DELTA_V] + model.penalty(problem) * reports[:, :, model.MISS]).sum(axis=1)
            best = np.argsort(totals * _charge(problem, reports), kind="stable")[:kept]
            guesses, reports, unit = guesses[best], reports[best], min(float(totals[best[0]]), 1.0) + 1e-12
        for report, variables, total in zip(reports, guesses, totals[best] * _charge(problem, reports), strict=True):
            if report[:, model.MISS].max() <= (allowed_miss if count == 1 else _FIXABLE * size):
                found.append((total, Sequence(report, variables)))
        if any(sequence.delta_v <= enough for _, sequence in found):
            break
    return min(found, key=lambda one: one[0])[1] if found else None


def _charge(problem: Problem, reports: Table) -> Table:
    """The factor on each sequence's Δv that stands for its impulses and its time."""
    orbits = reports[:, -1, model.TIME].clip(0.0, 1e9) / (math.tau * problem.p**1.5)
    return np.asarray(1.0 + _IMPULSE_CHARGE * reports.shape[1] + _TIME_CHARGE * np.log1p(orbits))


def _size(problem: Problem) -> float:
    """Roughly the Δv over the orbital speed."""
    start = problem.start
    tilt = math.acos(max(-1.0, min(start.pole_normal, 1.0))) - problem.inclination
    shape = abs(math.log(start.p / problem.p)) + abs(math.hypot(start.e_cos, start.e_sin) - problem.eccentricity)
    return min(0.5 * shape + (0.0 if math.isnan(tilt) else abs(tilt)) + 1e-9, _LARGE)


def _scales(problem: Problem, count: int, size: float) -> Table:
    apse_shift = size / max(problem.eccentricity, size)
    return np.array([0.5, 0.5 * apse_shift, size, *(size, size, 0.5) * (count - 1), *(2.0 * size,) * (count == 3)])


def _guesses(problem: Problem, count: int, size: float) -> Table:
    """Sequences that begin at an apsis, a node or an end of the window, and end at an apsis or keep the apse line."""
    start, turn = problem.start, _SLIGHT_TURN * size * (not math.isnan(problem.inclination))
    node = math.atan2(-start.pole_up, start.pole_ahead)
    marks = (problem.earliest + (mark - problem.earliest) % math.tau for mark in _both(-problem.anomaly, node))
    waits = sorted(
        {
            problem.earliest,
            max(problem.latest - _JUST_MISSED, problem.earliest),
            *(min(mark, problem.latest) for mark in marks),
        }
    )
    sweeps: list[tuple[float, ...]] = [(math.pi,) * (count - 2) + (last,) for last in _SWEEPS] if count > 1 else [()]
    rows = []
    for wait, arcs in product(waits, sweeps):
        to_periapsis = -problem.anomaly - wait - sum(arcs)
        shifts = (0.0, *_both(to_periapsis)) if problem.eccentricity else (0.0,)
        heights = [0.0]
        if count == 3:
            top = math.log(problem.ceiling / model.usual_radius(problem, wait + math.pi))
            heights = [0.0, 0.3 * top, 0.95 * top] if arcs[1] == math.pi else heights
        for shift, height in product(shifts, heights):
            row = [wait, shift, turn, *(value for sweep in arcs for value in (turn, 0.0, sweep))]
            rows.append([*row, *(0.0,) * (model.HEIGHT - len(row)), height])
    return np.array(rows)


def _both(*angles: float) -> list[float]:
    return [angle + half for angle in angles for half in (0.0, math.pi)]
