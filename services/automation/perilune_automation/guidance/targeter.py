"""The targeter: finds the values of some variables at which some objectives are met, or says why it could not.

`target` takes variables and objectives in their own units. A planner that scales its own problem, or has a quick way to
its Jacobian, gives a `Problem` to `correct` and `minimise`.
"""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Literal, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from perilune_automation.guidance.maneuver import Abort

Floats = NDArray[np.float64]
FailureCause = Literal["undefined", "stalled", "diverged", "infeasible", "iteration_limit"]

DIFFERENCE_STEP = 1e-6
"""The step of a finite difference, in scaled variables."""
_TRUST = 0.5
"""No step goes further than this, in scaled variables."""
_MOST_CORRECTIONS, _MOST_SQP_STEPS, _MOST_RETRIES, _MOST_ACTIVE_SETS = 30, 80, 6, 8
_STALL_STEPS, _STALL_SHARE = 4, 0.8
"""A search has stalled when this many steps leave more than this share of the violation."""


class Solution(NamedTuple):
    values: Floats
    residuals: Floats
    violation: float
    """The size of what is unmet, in the problem's scale."""
    iterations: int


class Failure(NamedTuple):
    """Why a search gave up, and the best point that it had found."""

    values: Floats
    residuals: Floats
    violation: float
    iterations: int
    cause: FailureCause

    def as_abort(self) -> Abort:
        residuals = ", ".join(f"{residual:.3g}" for residual in self.residuals)
        reason = f"targeting failed ({self.cause}) after {self.iterations} iterations, with residuals of {residuals}"
        return Abort("no_convergence", reason, cause=self.cause, residuals=self.residuals.tolist())


class Problem(Protocol):
    """Its variables are scaled so that a change of 1 is a large one."""

    equalities: slice
    inequalities: slice
    """The residuals that must be zero, and those that must not be negative. Any others are only measured."""

    @property
    def bounds(self) -> tuple[Floats, Floats]: ...

    def residuals(self, values: Floats) -> Floats: ...

    def jacobian(self, values: Floats) -> Floats: ...


class Variable(NamedTuple):
    guess: float
    scale: float
    """A change that would be a large one. The search goes at most half of this in a step."""
    low: float = -math.inf
    high: float = math.inf


class Objective(NamedTuple):
    value: float
    tolerance: float


def target(
    evaluate: Callable[..., ArrayLike], variables: Sequence[Variable], objectives: Sequence[Objective]
) -> Solution | Failure:
    """Change the variables as little as will bring `evaluate(*values)` within tolerance of the objectives.

    `evaluate` returns a number for each objective, which may be NaN where it has no meaning.
    """
    problem = _Differenced(evaluate, variables, objectives)
    found = correct(problem, np.zeros(len(variables)), 1.0, damping=1e-6)
    return found._replace(values=problem.unscaled(found.values), residuals=found.residuals * problem.tolerances)


class _Differenced:
    """A function as a `Problem`, with residuals in tolerances and a Jacobian by forward differences."""

    equalities, inequalities = slice(None), slice(0)

    def __init__(
        self, evaluate: Callable[..., ArrayLike], variables: Sequence[Variable], objectives: Sequence[Objective]
    ) -> None:
        self._evaluate = lru_cache(1)(evaluate)
        self._guesses, self._scales, low, high = np.array(variables, float).T
        self._wanted, self.tolerances = np.array(objectives, float).T
        self.bounds = (low - self._guesses) / self._scales, (high - self._guesses) / self._scales

    def unscaled(self, values: Floats) -> Floats:
        return np.asarray(self._guesses + values * self._scales)

    def residuals(self, values: Floats) -> Floats:
        return np.asarray((self._evaluate(*self.unscaled(values).tolist()) - self._wanted) / self.tolerances)

    def jacobian(self, values: Floats) -> Floats:
        here, steps = self.residuals(values), DIFFERENCE_STEP * np.eye(len(values))
        return np.stack([self.residuals(values + step) - here for step in steps], axis=1) / DIFFERENCE_STEP


def violation(problem: Problem, residuals: Floats) -> float:
    """The length of all that is unmet; infinite if a residual is not a number."""
    unmet = np.linalg.norm(residuals[problem.equalities]), np.linalg.norm(residuals[problem.inequalities].clip(max=0.0))
    return math.inf if math.isnan(size := float(np.hypot(*unmet))) else size


def correct(problem: Problem, values: Floats, tolerance: float, damping: float) -> Solution | Failure:
    """The least change that brings the violation within a tolerance, by Levenberg and Marquardt's method."""
    low, high = problem.bounds
    residuals = problem.residuals(values := np.clip(values, low, high))
    history, least_damping = [violation(problem, residuals)], damping

    def failure(cause: FailureCause) -> Failure:
        return Failure(values, residuals, history[-1], len(history) - 1, cause)

    while history[-1] > tolerance:
        if len(history) > _MOST_CORRECTIONS:
            return failure("iteration_limit")
        if len(history) > _STALL_STEPS and history[-1] > _STALL_SHARE * history[-1 - _STALL_STEPS]:
            return failure("stalled")
        if history[-1] == math.inf or not np.isfinite(jacobian := problem.jacobian(values)).all():
            return failure("undefined")
        trust = _TRUST
        for _ in range(_MOST_RETRIES):
            moved, tried = values, residuals
            for _ in range(2):  # a second step on the same Jacobian bends the first along a curved valley
                step = _least_step(problem, tried, jacobian, low - moved, high - moved, damping)
                moved = moved + step * min(1.0, trust / max(np.abs(step).max(), 1e-300))
                if not 0.7 * history[-1] <= (left := violation(problem, tried := problem.residuals(moved))) < math.inf:
                    break
            if left < history[-1]:
                break
            damping = max(5.0 * damping, 0.03)
            if history[-1] > 1.0 / damping:  # residuals this large dwarf the damping
                trust = 0.4 * min(trust, np.abs(step).max())
        else:
            return failure("stalled")
        values, residuals, damping = moved, tried, max(0.3 * damping, least_damping)
        history.append(left)
    return Solution(values, residuals, history[-1], len(history) - 1)


def minimise(problem: Problem, values: Floats, cost: int, tolerance: float) -> Floats:
    """Minimise one residual by sequential quadratic programming. What comes of it may need correcting."""
    from scipy.optimize import Bounds, minimize

    # SciPy asks for the cost and each kind of constraint separately, and one evaluation gives them all.
    residuals = lru_cache(1)(lambda asked: problem.residuals(np.frombuffer(asked)))
    jacobian = lru_cache(1)(lambda asked: problem.jacobian(np.frombuffer(asked)))

    def rows(which: slice | int) -> dict[str, Callable[[Floats], Floats]]:
        return {"fun": lambda x: residuals(x.tobytes())[which], "jac": lambda x: jacobian(x.tobytes())[which].copy()}

    constraints = [{"type": "eq", **rows(problem.equalities)}, {"type": "ineq", **rows(problem.inequalities)}]
    options, bounds = {"maxiter": _MOST_SQP_STEPS, "ftol": tolerance}, Bounds(*problem.bounds)
    found = minimize(x0=values, **rows(cost), method="SLSQP", bounds=bounds, constraints=constraints, options=options)
    return np.asarray(found.x)


def _least_step(
    problem: Problem, residuals: Floats, jacobian: Floats, low: Floats, high: Floats, damping: float
) -> Floats:
    """The least step that meets the equalities. An inequality or a bound that it would break is held at its limit."""
    (active, is_inequality), step = np.zeros((2, len(residuals)), bool), np.zeros(len(low))
    active[problem.equalities], is_inequality[problem.inequalities], free = True, True, np.ones(len(low), bool)
    for _ in range(_MOST_ACTIVE_SETS):
        rows, wanted = jacobian[active][:, free], -residuals[active] - jacobian[active][:, ~free] @ step[~free]
        step[free] = rows.T @ np.linalg.lstsq(rows @ rows.T + damping**2 * np.eye(len(rows)), wanted)[0]
        past, broken = (step < low) | (step > high), is_inequality & ~active & (residuals + jacobian @ step < 0.0)
        step = np.clip(step, low, high)
        if not past.any() and not broken.any():
            break
        active, free = active | broken, free & ~past
    return step
