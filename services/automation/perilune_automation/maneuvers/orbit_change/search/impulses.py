"""The Δv of a sequence of one to three impulses under a point mass, and its local minima.

The goal is a size, a shape and an inclination; its node and periapsis may lie anywhere. Each arc between impulses is
given by the radii at its ends, the angle that it sweeps and the slope at its start. Unlike Lambert's problem, that is
regular at a sweep of 180°, where most optima lie. The last impulse then meets the goal's shape by construction, and
the inclination and the limits on height are exact penalties. The units make μ and the ship's radius 1.
"""

import math
from typing import NamedTuple

import numpy as np

from perilune_automation.guidance.kernels import Table, inlined, jitable, kernel
from perilune_shared.orbits.anomaly import time_to_anomaly

WAIT, APSE_SHIFT, LAST_TURN, FIRST_ARC = range(4)
"""The variables: the angle to the first impulse, how far the periapsis moves, and the last impulse's turn."""
TURN, SLOPE, SWEEP, ARC_VARIABLES = range(4)
"""Each arc adds its turn about the vertical, the change in the tangent of its flight path angle, and its sweep."""
HEIGHT = FIRST_ARC + 2 * ARC_VARIABLES
"""The last variable is the logarithm of the middle impulse's radius over that of the first orbit in its direction."""
VARIABLES = HEIGHT + 1

TIME, RADIUS, DELTA_V, MISS, COLUMNS = range(5)
"""What is reported of an impulse. `MISS` is the angle, or the share of a radius, by which it breaks the constraints."""

_IMPOSSIBLE = 1e9
_PENALTY = 1.5
"""A miss costs this many times the speed at the goal's periapsis, which is more than any burn to make it good."""
_DIFFERENCE_STEP, _LONGEST_STEP, _MOST_HALVINGS = 1e-5, 1.0, 14
_SUFFICIENT_DECREASE = 1e-4
_CONVERGED = 1e-4
"""A descent ends when a step gains less than this share of the smoothing."""


class Conic(NamedTuple):
    """An orbit as seen from a point on it."""

    p: float
    e_cos: float
    e_sin: float
    """The semi-latus rectum, and the eccentricity times the cosine and the sine of the true anomaly."""
    pole_up: float
    pole_ahead: float
    pole_normal: float
    """The body's pole on the local axes."""


class Problem(NamedTuple):
    start: Conic
    anomaly: float
    earliest: float
    latest: float
    """The start's true anomaly, and the angles from there between which the first impulse must fall."""
    p: float
    eccentricity: float
    inclination: float
    """The goal. Its inclination is NaN if any will do."""
    leeway: float
    """A single impulse may end in an orbit that is larger or smaller than the goal by this share."""
    floor: float
    ceiling: float
    """No arc may have its periapsis below the one, or climb above the other."""


@inlined
def penalty(problem: Problem) -> float:
    """The Δv that a miss of 1 stands for."""
    return _PENALTY * (1.0 + problem.eccentricity) / math.sqrt(problem.p)


@inlined
def _radius(conic: Conic) -> float:
    return conic.p / (1.0 + conic.e_cos)


@inlined
def _coasted(conic: Conic, sweep: float) -> Conic:
    c, s = math.cos(sweep), math.sin(sweep)
    p, e_cos, e_sin, up, ahead, normal = conic
    return Conic(p, c * e_cos - s * e_sin, c * e_sin + s * e_cos, c * up + s * ahead, c * ahead - s * up, normal)


@inlined
def _burnt(before: Conic, p: float, e_cos: float, e_sin: float, turn: float) -> tuple[Conic, float]:
    """The orbit after an impulse that gives it this shape and turns it about the vertical, and that impulse's Δv²."""
    c, s, root, last_root = math.cos(turn), math.sin(turn), math.sqrt(p), math.sqrt(before.p)
    speed, last_speed = (1.0 + e_cos) / root, (1.0 + before.e_cos) / last_root
    square = (e_sin / root - before.e_sin / last_root) ** 2 + (c * speed - last_speed) ** 2 + (s * speed) ** 2
    ahead, normal = c * before.pole_ahead + s * before.pole_normal, c * before.pole_normal - s * before.pole_ahead
    return Conic(p, e_cos, e_sin, before.pole_up, ahead, normal), square


@inlined
def _rounded(square: float, smoothing: float) -> float:
    """A length from its square, with the corner at zero rounded off so that it has a gradient."""
    return math.sqrt(square + smoothing * smoothing) - smoothing


@inlined
def _trespass(problem: Problem, start: Conic, end: Conic, sweep: float) -> float:
    """How far an arc breaks the limits on height, as a share of them."""
    e = math.sqrt(start.e_cos**2 + start.e_sin**2)
    passes_apoapsis = start.e_sin > 0.0 > end.e_sin or (start.e_sin * end.e_sin >= 0.0 and sweep > math.pi)
    inverse_top = (1.0 - e) / start.p if passes_apoapsis else 1.0 / _radius(end)
    if inverse_top <= 0.0:
        return _IMPOSSIBLE
    return max(1.0 - start.p / (1.0 + e) / problem.floor, 0.0) + max(1.0 - problem.ceiling * inverse_top, 0.0)


@inlined
def usual_radius(problem: Problem, swept: float) -> float:
    """The radius that `HEIGHT` counts from."""
    return min(abs(_radius(_coasted(problem.start, swept))), problem.ceiling)


@jitable
def _duration(conic: Conic, sweep: float) -> float:
    """The time that a sweep of less than a revolution takes. A sweep backwards takes negative time."""
    e, anomaly = math.hypot(conic.e_cos, conic.e_sin), math.atan2(conic.e_sin, conic.e_cos)
    time = 0.0
    for half in range(2):  # in halves, so that rounding cannot confuse none of a revolution with all of it
        since = anomaly + min(sweep, 0.0) + 0.5 * half * abs(sweep)
        time += time_to_anomaly(1.0, conic.p, e, since, since + 0.5 * abs(sweep)) if abs(sweep) > 1e-9 else 0.0
    return math.copysign(time, sweep)


@jitable
def _cost(problem: Problem, x: Table, count: int, smoothing: float, report: Table) -> float:
    """The Δv of `count` impulses, with the penalties. A `report` that has rows is given one for each impulse."""
    swept = sweep = min(max(x[WAIT], problem.earliest), problem.latest)
    last, conic = problem.start, _coasted(problem.start, sweep)
    weight, total, time = penalty(problem), 0.0, 0.0
    for k in range(count):
        radius, arc, before = _radius(conic), FIRST_ARC + k * ARC_VARIABLES, conic
        if len(report):
            time += _duration(last, sweep)
        if k < count - 1:
            sweep = x[arc + SWEEP]
            swept += sweep
        anomaly = problem.anomaly + swept + x[APSE_SHIFT]
        e_cos = problem.eccentricity * math.cos(anomaly)
        far = problem.p / (1.0 + e_cos)
        if k == count - 1:
            e_sin = problem.eccentricity * math.sin(anomaly)
            last, square = _burnt(before, radius * (1.0 + e_cos), e_cos, e_sin, x[LAST_TURN])
            miss = max(abs(radius / far - 1.0) - problem.leeway, 0.0)
            if not math.isnan(problem.inclination):
                tilt = math.atan2(math.sqrt(last.pole_up**2 + last.pole_ahead**2), last.pole_normal)
                miss = math.sqrt(miss**2 + (tilt - problem.inclination) ** 2)
        else:
            if k < count - 2:
                far = usual_radius(problem, swept) * math.exp(x[HEIGHT])
            slope, cosine = before.e_sin / (1.0 + before.e_cos) + x[arc + SLOPE], math.cos(sweep)
            p = (1.0 - cosine) / (1.0 / far - (cosine - slope * math.sin(sweep)) / radius)
            if not (0.0 < p < _IMPOSSIBLE and 0.0 < sweep < math.tau):
                return _IMPOSSIBLE
            last, square = _burnt(before, p, p / radius - 1.0, slope * p / radius, x[arc + TURN])
            conic = _coasted(last, sweep)
            miss = _trespass(problem, last, conic, sweep)
        total += _rounded(square, smoothing) + _rounded((weight * miss) ** 2, smoothing)
        if len(report):
            report[k, TIME], report[k, RADIUS] = time, radius
            report[k, DELTA_V], report[k, MISS] = math.sqrt(square), miss
    return total


@kernel
def descend(problem: Problem, guesses: Table, count: int, scales: Table, smoothing: float, steps: int) -> Table:
    """Move each row of guesses towards its local minimum by BFGS, and report on the impulses that come of it.

    `scales` has a large change for each variable that is in use. A guess that cannot be flown has an infinite Δv.
    """
    n, none = len(scales), np.empty((0, COLUMNS))
    reports = np.empty((len(guesses), count, COLUMNS))
    inverse, work = np.empty((n, n)), np.empty((5, VARIABLES))
    trial, gradient, change, step, bent = work[0], work[1], work[2], work[3], work[4]
    for row in range(len(guesses)):
        x = guesses[row]
        cost = _cost(problem, x, count, smoothing, none)
        for i in range(n):
            trial[i], gradient[i] = x[i], 0.0
            for j in range(n):
                inverse[i, j] = (i == j) / (cost + smoothing)
        for iteration in range(steps if cost < _IMPOSSIBLE else 0):
            for i in range(n):
                trial[i] = x[i] + _DIFFERENCE_STEP * scales[i]
                above = _cost(problem, trial, count, smoothing, none)
                trial[i] = x[i] - _DIFFERENCE_STEP * scales[i]
                slope = (above - _cost(problem, trial, count, smoothing, none)) / (2.0 * _DIFFERENCE_STEP)
                trial[i], change[i], gradient[i] = x[i], slope - gradient[i], slope
            if iteration:
                _update_inverse_hessian(inverse, step, change, bent)
            expected = _newton_step(inverse, gradient, step)
            for _ in range(_MOST_HALVINGS):
                for i in range(n):
                    trial[i] = x[i] + step[i] * scales[i]
                gain = cost - _cost(problem, trial, count, smoothing, none)
                if gain > _SUFFICIENT_DECREASE * expected:
                    break
                expected *= 0.5
                for i in range(n):
                    step[i] *= 0.5
            if not gain > _CONVERGED * smoothing:
                break
            cost -= gain
            for i in range(n):
                x[i] = trial[i]
        x[WAIT] = min(max(x[WAIT], problem.earliest), problem.latest)
        if not _cost(problem, x, count, smoothing, reports[row]) < _IMPOSSIBLE:
            for k in range(count):
                for column in range(COLUMNS):
                    reports[row, k, column] = math.inf
    return reports


@jitable
def _newton_step(inverse: Table, gradient: Table, step: Table) -> float:
    """Fill in the quasi-Newton step, and return the gain that the gradient promises for it."""
    n, longest, expected = len(inverse), _LONGEST_STEP, 0.0
    for i in range(n):
        step[i] = 0.0
        for j in range(n):
            step[i] -= inverse[i, j] * gradient[j]
        longest = max(longest, abs(step[i]))
    for i in range(n):
        step[i] *= _LONGEST_STEP / longest
        expected -= step[i] * gradient[i]
    return expected


@jitable
def _update_inverse_hessian(inverse: Table, step: Table, change: Table, bent: Table) -> None:
    """The BFGS update (Nocedal and Wright, 2006, equation 6.17). It is skipped where the curvature is negative."""
    n, curvature, stretch = len(inverse), 0.0, 0.0
    for i in range(n):
        bent[i] = 0.0
        for j in range(n):
            bent[i] += inverse[i, j] * change[j]
        curvature += step[i] * change[i]
        stretch += bent[i] * change[i]
    if curvature > 0.0:
        for i in range(n):
            for j in range(n):
                outer = (1.0 + stretch / curvature) * step[i] * step[j]
                inverse[i, j] += (outer - bent[i] * step[j] - step[i] * bent[j]) / curvature
