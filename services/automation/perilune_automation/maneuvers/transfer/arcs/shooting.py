"""Corrects a course until it holds in the real dynamics, by multiple shooting.

Every segment starts from a knot of its own, so a poor guess leaves small gaps all along the course, and not one vast
miss at its end. Each round closes those gaps to first order, with the controls that cost least.
"""

import math
from typing import Literal

import numpy as np

from perilune_automation.maneuvers.transfer.arcs.course import Burn, Course, Engine, Knot
from perilune_automation.maneuvers.transfer.arcs.ends import Destination, Floats, Origin
from perilune_automation.maneuvers.transfer.arcs.linear import Linear, Lineariser
from perilune_automation.maneuvers.transfer.arcs.step import least_burns
from perilune_shared.orbits.vectors import vector

Occasion = Literal["draft", "coasting", "burning"]
"""A draft is also made cheaper. A course in flight is changed as little as can be, and a lit burn stays lit."""

_MOST_ROUNDS, _MOST_SETBACKS = 40, 6
_THRIFTY_ROUNDS = 8
"""The full steps that a draft may take towards less Δv."""
_SETTLED, _LONGEST_STEP, _ASTRAY = 2e-4, 0.3, 30.0
"""As shares of a knot's radius and speed."""
_STIFFNESS = 10.0
"""Weighs a miss, in m/s, or a broken limit, in m/s or seconds, against Δv."""
_NEAR_ENOUGH, _TOLERANCE, _HOPELESS = 0.05, 0.5, 5.0
"""In the same units: a miss that is not chased further, one that will do, and one that counts as a setback."""
_TRIM_PRICE = 4.0
"""Keeps a draft from leaning on its trims."""


def correct(
    course: Course, origin: Origin, destination: Destination, engine: Engine, occasion: Occasion
) -> Course | None:
    """None if it doesn't converge."""
    epoch, is_draft = course.burns[0].ignition, occasion == "draft"
    lineariser = Lineariser(course, origin, destination, engine, epoch)
    controls = np.array([[burn.ignition - epoch, *burn.push] for burn in course.burns])
    states = np.array([[*knot.position, *knot.velocity] for knot in course.knots])
    prices = np.array([_TRIM_PRICE if is_draft and burn.role == "trim" else 1.0 for burn in course.burns])
    thrift, setbacks, damping, last_length = _THRIFTY_ROUNDS * is_draft, 0, 2.0, math.inf
    change, moves, forgiven = np.zeros_like(controls), np.zeros_like(states), np.zeros(1)
    for _ in range(_MOST_ROUNDS):
        if (linear := lineariser.about(controls, states)) is None:
            if (setbacks := setbacks + 1) > _MOST_SETBACKS or not change.any():
                return None
            change, moves = 0.5 * change, 0.5 * moves
            controls, states = controls - change, states - moves
            continue
        total, pushes = _delta_v(controls), controls[:, 1:]
        squares = _squares(linear, pushes, forgiven, damping, is_lit=occasion == "burning")
        step = np.append(least_burns(squares, _STIFFNESS * linear.limits, pushes * bool(thrift), prices, total), 1.0)
        change, moves, miss = step[:-1].reshape(-1, 4), linear.moves @ step, linear.wanted @ step
        length = max(np.abs(moves / linear.scales[..., 0]).max(), _LONGEST_STEP * np.abs(change[:, 1:]).max() / total)
        fault = max(np.abs(miss).max(), -(linear.limits @ step).min())
        setbacks += fault > _HOPELESS
        if not length < _ASTRAY or setbacks > _MOST_SETBACKS:
            return None
        if length > _LONGEST_STEP:
            change, moves = _LONGEST_STEP / length * change, _LONGEST_STEP / length * moves
        controls, states = controls + change, states + moves
        if length < _SETTLED:
            return _rewritten(course, controls, states, epoch, lineariser.end(controls)) if fault < _TOLERANCE else None
        if thrift and length <= _LONGEST_STEP:
            thrift = 0 if abs(_delta_v(controls) - total) < 2e-4 * total else thrift - 1
            damping, last_length = damping * (4.0 if length > 0.8 * last_length else 1.0), length
        forgiven = miss * (not thrift and fault < _NEAR_ENOUGH)
    return None


def _delta_v(controls: Floats) -> float:
    """Never quite zero, since it serves as a scale."""
    return float(np.linalg.norm(controls[:, 1:], axis=1).sum()) + 1.0


def _squares(linear: Linear, pushes: Floats, forgiven: Floats, damping: float, is_lit: bool) -> Floats:
    """What a step should keep small, besides its burns: the miss, and what the first order leaves out.

    A knot that moves by an angle θ leaves an error of about θ² times its speed, and a burn, of θ² times its size.
    """
    sizes, miss = np.linalg.norm(pushes, axis=1, keepdims=True), linear.wanted.copy()
    miss[:, -1] -= forgiven
    speeds = np.maximum(linear.scales[:, 3:4], sizes.sum())
    knots = np.sqrt(damping * speeds / len(linear.moves)) * linear.moves / linear.scales
    burns = np.sqrt(damping * (2.0 * sizes + 0.05 * (sizes.sum() + 1.0))) * linear.delays
    pinned = _STIFFNESS**3 * np.eye(int(is_lit), miss.shape[1])
    return np.vstack([_STIFFNESS * miss, knots.reshape(-1, miss.shape[1]), burns, pinned])


def _rewritten(course: Course, controls: Floats, states: Floats, epoch: float, end: float) -> Course:
    burns = (
        Burn(burn.role, epoch + row[0], vector(row[1:]), burn.spin)
        for burn, row in zip(course.burns, controls.tolist(), strict=True)
    )
    knots = (
        Knot(knot.place, knot.body, vector(row), vector(row[3:]))
        for knot, row in zip(course.knots, states.tolist(), strict=True)
    )
    return Course(tuple(burns), tuple(knots), course.terms._replace(parabolic_about=None), end)
