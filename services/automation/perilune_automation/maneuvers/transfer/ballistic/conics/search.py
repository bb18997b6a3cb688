"""Finds the cheapest transfer among thousands of local minima, one for each pair of passes round two orbits.

It samples the whole box, descends from the best samples, and then hops from basin to basin by steps of every size.
The samples and hops come from a fixed sequence, so its answer and its effort are always the same.
"""

import math

import numpy as np

from perilune_automation.guidance.kernels import Record, Table, jitable, kernel
from perilune_automation.maneuvers.transfer.ballistic.conics.cost import cost_of
from perilune_automation.maneuvers.transfer.ballistic.conics.model import Family, SearchProblem
from perilune_shared.orbits.vectors import ZERO, Vector, X, Y, Z, along, blend, store, vector

_SAMPLES_A_HOP = 24
_KEPT = 4
_STEPS = (2.0**0.5, 3.0**0.5, 5.0**0.5, 7.0**0.5, 11.0**0.5, 13.0**0.5)
"""Multiples of these fill a box evenly (Weyl's sequence)."""


@jitable
def _draw(count: int, axis: int) -> float:
    return float(count * _STEPS[axis] % 1.0)


@jitable
def _insert(ranking: Table, size: int, point: Vector, value: float) -> None:
    """Each row is a point and its value, the lowest first. The last of the first `size` rows is dropped."""
    row = size - 1
    while row and ranking[row - 1, 3] > value:
        for column in range(4):
            ranking[row, column] = ranking[row - 1, column]
        row -= 1
    store(ranking[row], point)
    ranking[row, 3] = value


@jitable
def _descend(
    problem: SearchProblem, ephemerides: Table, family: Family, arc: Record, simplex: Table, start: Vector,
    scales: Vector, moves: int,
) -> tuple[Vector, float]:  # fmt: skip
    """Nelder and Mead's method. A failed contraction is kept, in place of shrinking the whole simplex."""
    last = 3 if scales[2] else 2
    for row in range(last + 1):
        point = along(start, scales[row - 1], (X, Y, Z)[row - 1]) if row else start
        _insert(simplex, row + 1, point, cost_of(problem, ephemerides, family, arc, point))
    for _ in range(moves):
        if not simplex[last, 3] - simplex[0, 3] > 1e-6 * simplex[0, 3]:
            break
        centre, worst = ZERO, vector(simplex[last])
        for row in range(last):
            centre = along(centre, 1.0 / last, vector(simplex[row]))
        point = blend(2.0, centre, -1.0, worst)
        value = cost_of(problem, ephemerides, family, arc, point)
        if not simplex[0, 3] <= value < simplex[last - 1, 3]:
            reach = 2.0 if value < simplex[0, 3] else 0.5 if value < simplex[last, 3] else -0.5
            other = blend(1.0 + reach, centre, -reach, worst)
            other_value = cost_of(problem, ephemerides, family, arc, other)
            if other_value < value or reach < 0.0:
                point, value = other, other_value
        _insert(simplex, last + 1, point, value)
    least = cost_of(problem, ephemerides, family, arc, vector(simplex[0]))
    point = (arc.departure, arc.arrival, simplex[0, 2])  # the vertex may lie far outside the box
    value = cost_of(problem, ephemerides, family, arc, point)
    return (point, value) if value < 1.001 * least else (vector(simplex[0]), least)


@jitable
def _sample(problem: SearchProblem, third: tuple[float, float], count: int) -> Vector:
    """A point of the box. Every other one favours early departures and short flights."""
    wait, span = _draw(count, 0) ** (1 + 2 * (count % 2)), _draw(count, 1) ** (1 + count % 2)
    departure = problem.earliest + wait * (problem.latest - problem.earliest)
    arrival = departure + problem.shortest + span * (problem.longest - problem.shortest)
    return departure, arrival, third[0] + _draw(count, 2) * (third[1] - third[0])


@jitable
def _jump(count: int, axis: int, least: float, most: float) -> float:
    """A step in either direction, of a size whose logarithm is spread evenly."""
    return math.copysign(least * max(most / least, 1.0) ** _draw(count, axis), _draw(count, axis + 3) - 0.5)


@kernel
def search(
    problem: SearchProblem, ephemerides: Table, family: Family, arcs: Table, third: tuple[float, float], scales: Vector,
    first: int, hops: int, known: Vector,
) -> tuple[Vector, float]:  # fmt: skip
    """The best point and its cost, with its transfer in `arcs[0]`.

    `third` bounds the point's third number, and `scales` are the widths of a basin. `first` is where in the sequence
    to start, and `known` is a point to improve on.
    """
    arc, simplex, kept = arcs[0], np.empty((4, 4)), np.full((_KEPT, 4), math.inf)
    _insert(kept, _KEPT, known, cost_of(problem, ephemerides, family, arc, known))
    for count in range(first, first + _SAMPLES_A_HOP * hops):
        point = _sample(problem, third, count)
        value = cost_of(problem, ephemerides, family, arc, point)
        if value < kept[-1, 3]:
            _insert(kept, _KEPT, point, value)
    best, least = known, math.inf
    for turn in range(_KEPT + hops + 2):
        count, moves, start = first + turn, 40 if scales[2] else 24, best
        if turn < _KEPT:
            start = vector(kept[turn]) if kept[turn, 3] < math.inf else known
        elif turn < _KEPT + hops:
            delay = _jump(count, 0, scales[0], problem.latest - problem.earliest)
            stretch = _jump(count, 1, scales[1], 0.3 * (problem.longest - problem.shortest)) if turn % 3 else 0.0
            lag = _jump(count, 2, scales[2], third[1] - third[0]) if scales[2] and turn % 2 else 0.0
            start = (best[0] + delay, best[1] + delay + stretch, best[2] + lag)
        else:
            moves *= 4
        point, value = _descend(problem, ephemerides, family, arc, simplex, start, scales, moves)
        if value < least:
            best, least = point, value
    return best, cost_of(problem, ephemerides, family, arc, best)
