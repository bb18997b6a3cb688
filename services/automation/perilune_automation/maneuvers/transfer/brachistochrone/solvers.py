"""Two things to do with a `Shooting`: mend its course by the least change, and make a sound course the best."""

from collections.abc import Callable

import numpy as np

from perilune_automation.maneuvers.transfer.brachistochrone.shooting import MISS, ROOM, Array, Shooting

_MOST_MENDS = 30
_MOST_REFINEMENTS = 80
_TRUST = 0.5
"""No step goes further than this, in scaled unknowns."""


def fault(measures: Array) -> float:
    return float(np.hypot(np.linalg.norm(measures[MISS]), np.linalg.norm(np.minimum(measures[ROOM], 0.0))))


def mend(shooting: Shooting, unknowns: Array, tolerance: float, damping: float) -> tuple[Array, float]:
    """Levenberg and Marquardt's method. Returns the best unknowns that it found, and their fault."""
    low, high = shooting.bounds
    measures = shooting.measure(unknowns := np.clip(unknowns, low, high))
    faults, least_damping = [fault(measures)], damping
    while faults[-1] > tolerance and len(faults) <= _MOST_MENDS and not _has_stalled(faults):
        slopes = shooting.slopes(unknowns)
        for _ in range(6):
            moved, tried = unknowns, measures
            for _ in range(2):  # a second step on the same slopes bends the first along a curved valley
                step = _least_step(tried, slopes, low - moved, high - moved, damping)
                moved = moved + step * min(1.0, _TRUST / max(np.abs(step).max(), 1e-300))
                if fault(tried := shooting.measure(moved)) < 0.7 * faults[-1]:
                    break
            if fault(tried) < faults[-1]:
                break
            damping = max(5.0 * damping, 0.03)
        else:
            break
        unknowns, measures, damping = moved, tried, max(0.3 * damping, least_damping)
        faults.append(fault(measures))
    return unknowns, faults[-1]


def refine(shooting: Shooting, unknowns: Array, cost: int) -> Array:
    """Minimise one of the measures by sequential quadratic programming. What comes of it may need mending."""
    from scipy.optimize import Bounds, minimize

    measure, slopes = _Remembered(shooting.measure), _Remembered(shooting.slopes)
    constraints = [
        {"type": kind, "fun": lambda x, rows=rows: measure(x)[rows], "jac": lambda x, rows=rows: slopes(x)[rows]}
        for kind, rows in (("eq", MISS), ("ineq", ROOM))
    ]
    low, high = shooting.bounds
    found = minimize(
        lambda x: measure(x)[cost],
        unknowns,
        jac=lambda x: slopes(x)[cost].copy(),
        method="SLSQP",
        bounds=Bounds(low, high),
        constraints=constraints,
        options={"maxiter": _MOST_REFINEMENTS, "ftol": 2e-5},
    )
    return np.asarray(found.x)


class _Remembered:
    """The optimiser asks for the cost and each kind of constraint separately, and one sketch gives them all."""

    def __init__(self, function: Callable[[Array], Array]) -> None:
        self._function, self._asked, self._answer = function, b"", np.zeros(0)

    def __call__(self, unknowns: Array) -> Array:
        if (asked := unknowns.tobytes()) != self._asked:
            self._asked, self._answer = asked, self._function(unknowns)
        return self._answer


def _has_stalled(faults: list[float]) -> bool:
    return len(faults) > 4 and faults[-1] > 0.8 * faults[-5]


def _least_step(measures: Array, slopes: Array, low: Array, high: Array, damping: float) -> Array:
    """The least step that closes the gap. A margin that would pass zero, or an unknown its bound, is held there."""
    held, step, loose = np.zeros(len(measures), bool), np.zeros(len(low)), np.ones(len(low), bool)
    held[MISS] = True
    for _ in range(8):
        rows, wanted = slopes[held][:, loose], -measures[held] - slopes[held][:, ~loose] @ step[~loose]
        step[loose] = rows.T @ np.linalg.lstsq(rows @ rows.T + damping**2 * np.eye(len(rows)), wanted)[0]
        past, broken = (step < low) | (step > high), ~held & (measures + slopes @ step < 0.0)
        step, broken[: ROOM.start] = np.clip(step, low, high), False
        if not past.any() and not broken.any():
            break
        held, loose = held | broken, loose & ~past
    return step
