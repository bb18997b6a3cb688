"""The convex problem that each round of shooting solves: the least sum of burns that meets linear conditions.

A set of conditions is a matrix. Its last column is their present values, and the others their slopes by each control.
"""

import numpy as np

from perilune_automation.maneuvers.transfer.arcs.ends import Floats

_ROUNDS, _MOST_ROUNDS = 8, 20
_LEAST_BURN = 1e-3


def least_burns(squares: Floats, limits: Floats, pushes: Floats, prices: Floats, scale: float) -> Floats:
    """The change of controls that minimises Σ price·|push + change| + ½|squares|² + ½|min(limits, 0)|².

    By iteratively reweighted least squares, in variables that make `squares` the identity: a metre per second at
    one end of a course may be worth a million kilometres at the other. `scale` is about the size of the pushes.
    """
    size = squares.shape[1] - 1
    is_push = np.arange(size) % 4 > 0
    weakest = 1e-2 / scale
    rows = np.vstack([squares, np.sqrt(weakest) * np.eye(size, size + 1)[is_push]])
    triangle = np.asarray(np.linalg.qr(rows, mode="r"))
    back = np.linalg.inv(triangle[:size, :size])
    start = -back @ triangle[:size, size]
    burns, slopes = back[is_push], limits[:, :-1] @ back
    offsets, margins = pushes.ravel() + start[is_push], limits[:, -1] + limits[:, :-1] @ start
    sizes, active = np.linalg.norm(pushes, axis=1) + 0.01 * scale, np.zeros(len(limits), bool)
    for turn in range(_MOST_ROUNDS):
        weighted = burns.T * np.repeat(prices / sizes, 3)
        curvature = np.eye(size) + weighted @ burns + slopes[active].T @ slopes[active]
        change = -np.linalg.solve(curvature, weighted @ offsets + slopes[active].T @ margins[active])
        sizes = np.linalg.norm((offsets + burns @ change).reshape(-1, 3), axis=1) + _LEAST_BURN
        broken = margins + slopes @ change < 0.0
        if turn >= _ROUNDS - 1 and not (broken & ~active).any():
            break
        active = broken if turn < _ROUNDS - 2 else active | broken
    return np.asarray(start + back @ change)
