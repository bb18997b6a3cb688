"""The ways that a strategy may go, each searched for its best transfer."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from perilune_automation.maneuvers.transfer.arcs.conics.problem import ARC, Plane, Way
from perilune_automation.maneuvers.transfer.arcs.conics.search import search
from perilune_automation.maneuvers.transfer.arcs.frames import End
from perilune_automation.maneuvers.transfer.arcs.preludes import preludes
from perilune_automation.maneuvers.transfer.arcs.sketch import Impulse, sketch
from perilune_automation.maneuvers.transfer.arcs.trip import Trip
from perilune_shared.dynamics.records import Record
from perilune_shared.orbits.formulae import half_period
from perilune_shared.orbits.vectors import Vector, norm, sub

_GLANCE, _STUDY = 8, 48
"""Hops: every way gets the first, and those that come near the best get the second."""
_NEAR_THE_BEST = 1.3
_EXTRA_BURN, _EXTRA_BURN_IN_HASTE = 1.005, 1.2
"""A way has to save this much to be worth a burn more: to the strategies that save Δv, and to those that save time."""
_PRELUDE = 1.08
"""The price of its Δv, with the same allowances for long burns and for waiting."""
_THRIFTY = ("hohmann", "lambert")
_DEEPEST = 2e-3


class Option(NamedTuple):
    price: float
    impulses: list[Impulse]
    winds: bool
    strain: float
    """The angle that an orbit sweeps during its longest burn."""

    @property
    def delta_v(self) -> float:
        return _delta_v(self.impulses)


class _Finding(NamedTuple):
    price: float
    way: Way
    point: Vector
    arc: Record


def is_one_arc(strategy: str, attempt: int) -> bool:
    """`lambert` is one arc and nothing else, unless its first attempt has failed."""
    return strategy == "lambert" and not attempt


def options(trip: Trip, strategy: str, attempt: int) -> list[Option]:
    """The cheapest first. Each attempt looks elsewhere, and is more wary of long burns."""
    trip = trip._replace(problem=trip.problem._replace(caution=4.0**attempt))
    is_plain = is_one_arc(strategy, attempt)
    found = list(_best(trip, strategy, is_plain, attempt))
    best = min(found, key=lambda option: option.price, default=None)
    price = best.price if best else math.inf
    for first, rest in () if is_plain else preludes(trip, best and best.impulses, price):
        if (spent := _PRELUDE * _delta_v(first)) < price:
            for option in _best(rest, strategy, False, attempt):
                found.append(option._replace(price=spent + option.price, impulses=first + option.impulses))
    return _varied(sorted(found, key=lambda option: option.price))


def _varied(ranked: list[Option]) -> list[Option]:
    """The best of the three best kinds come first, since conics misjudge the options of one kind alike."""
    kinds = [(option.winds, [one.role for one in option.impulses if one.role != "bend"]) for option in ranked]
    firsts = [option for rank, option in enumerate(ranked) if kinds.index(kinds[rank]) == rank][:3]
    return firsts + [option for option in ranked if not any(option is first for first in firsts)]


def _delta_v(impulses: list[Impulse]) -> float:
    return sum(norm(sub(impulse.velocity, impulse.before.velocity)) for impulse in impulses)


def _ways(trip: Trip, strategy: str, is_plain: bool) -> Iterator[Way]:
    yield Way()
    if strategy in _THRIFTY and trip.is_local:
        yield Way(winds=True)
    if trip.away.is_ring and len(trip.away.bodies) == 1:
        return
    yield Way(sense=-1.0)
    may_bend = strategy in _THRIFTY and not is_plain
    planes = [int(plane) for plane in Plane if may_bend or plane == Plane.EXACT]
    yield from (Way(plane=plane) for plane in planes[1:])
    if trip.is_local and trip.home.is_held and not is_plain:
        yield from (Way(plane=plane, phased=True) for plane in planes)


def _best(trip: Trip, strategy: str, is_plain: bool, attempt: int) -> Iterator[Option]:
    start = (trip.problem.earliest, trip.problem.earliest + trip.problem.longest, 0.0)
    first = 1 + 100_000 * attempt
    extra = _EXTRA_BURN if strategy in _THRIFTY else _EXTRA_BURN_IN_HASTE
    glances = [_search(trip, way, extra, first, _GLANCE, start) for way in _ways(trip, strategy, is_plain)]
    glances.sort(key=lambda finding: finding.price)
    for rank, finding in enumerate(glances):
        if attempt or (finding.price <= _NEAR_THE_BEST * glances[0].price and rank < 3):
            finding = _search(trip, finding.way, extra, first + 10_000, _STUDY, finding.point)
        if finding.price < math.inf and finding.arc["depth"] < _DEEPEST:
            yield Option(
                finding.price, sketch(trip, finding.way, finding.arc), finding.way.winds, float(finding.arc["strain"])
            )


def _search(trip: Trip, way: Way, extra: float, first: int, hops: int, known: Vector) -> _Finding:
    problem, period = trip.problem, trip.home.period
    if trip.is_local and not way.winds:  # an arc of less than a turn that takes longer is never the cheapest
        longest = 4.0 * half_period(trip.home.bodies[0].mu, trip.home.reach, trip.away.reach)
        problem = problem._replace(longest=min(problem.longest, max(longest, problem.shortest)))
    third, width = (0.0, 0.0), 0.0
    if way.phased:
        third, width = (-period, period), 0.02 * period
    elif trip.away.is_ring and len(trip.away.bodies) == 1:
        third, width = (0.0, math.tau), 0.2
    flight = 0.1 * min(problem.hohmann_time, problem.longest)
    scales = (min(_basin(trip.home), flight), flight if trip.away.is_ring else min(_basin(trip.away), flight), width)
    arcs = np.zeros(1, ARC)
    point, price = search(problem, trip.tracks, way, arcs, third, scales, first, hops, known)
    return _Finding(price * extra ** (way.phased + way.winds + (way.plane != Plane.EXACT)), way, point, arcs[0])


def _basin(end: End) -> float:
    """The time in which an end moves by a good part of a radian."""
    radius = math.sqrt(max(end.periapsis, end.bodies[-1].radius) * end.apoapsis)
    return 0.15 * half_period(end.bodies[-1].mu, radius, radius)
