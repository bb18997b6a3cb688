"""The ways that a strategy may go, each searched for its best impulses on patched conics."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from perilune_automation.guidance.kernels import Record
from perilune_automation.guidance.points import Coast, Point
from perilune_automation.guidance.ship import Body, Ship
from perilune_automation.maneuvers.transfer.ballistic.conics.model import ARC, Family, Plane
from perilune_automation.maneuvers.transfer.ballistic.conics.search import search
from perilune_automation.maneuvers.transfer.ballistic.plan import CircularOrbit, Conic, Impulse, Trajectory
from perilune_automation.maneuvers.transfer.ballistic.problem import Endpoint, TransferProblem
from perilune_shared.orbits.anomaly import time_to_apsides
from perilune_shared.orbits.elements import apsides, eccentricity_vector, orbital_period
from perilune_shared.orbits.formulae import apsis_speed, half_period, hohmann
from perilune_shared.orbits.vectors import Vector, along, angle_about, angle_between, cross, dot, norm, scale, unit

_COARSE_HOPS, _FINE_HOPS = 8, 48
"""Every family gets a coarse search, and those that come near the best get a fine one."""
_NEAR_THE_BEST = 1.3
_EXTRA_BURN, _EXTRA_BURN_IN_HASTE = 1.005, 1.2
"""An extra burn has to save this much: for the strategies that save Δv, and for those that save time."""
_PRELIMINARY_SURCHARGE = 1.08
"""Preliminary burns cost this many times their Δv, to match the search's surcharges."""
_ECONOMICAL = ("hohmann", "lambert")
_DEEPEST = 2e-3
"""A transfer that strays past a floor by more than this share of it is dropped."""
_MOST_OF_THE_WAY = 0.3
"""The share of a flight that the hyperbola at either end may take."""
_Preliminary = tuple[list[Impulse], TransferProblem]
"""First burns that make the rest of a transfer cheaper, and the problem that is left after them."""

_WORTH_A_CLIMB, _NEARLY_LEVEL = math.radians(30.0), math.radians(5.0)
_SHARES_OF_THE_WAIT = (0.25, 0.7)
"""A high orbit for a plane change is tried at each of these shares of the wait."""
_HIGHEST = 0.25
"""Above this share of the sphere of influence, third bodies would move the periapsis too far."""
_ONE_PASS, _TOO_LONG = 1.2, 1.7
"""As angles of an orbit: how long each of several burns lasts, and a departure that is better split into them."""
_MOST_PASSES = 12


class Candidate(NamedTuple):
    cost: float
    impulses: list[Impulse]
    revolves: bool
    burn_arc: float
    """The angle that an orbit sweeps during its longest burn."""

    @property
    def delta_v(self) -> float:
        return _delta_v(self.impulses)


class _Minimum(NamedTuple):
    cost: float
    family: Family
    point: Vector
    arc: Record


def is_one_arc(strategy: str, attempt: int) -> bool:
    """`lambert` is one arc and nothing else, unless its first attempt has failed."""
    return strategy == "lambert" and not attempt


def candidates(transfer: TransferProblem, strategy: str, attempt: int) -> list[Candidate]:
    """Each family's best, the cheapest first. Each attempt looks elsewhere, and is more wary of long burns."""
    transfer = transfer._replace(search=transfer.search._replace(caution=4.0**attempt))
    is_single_arc = is_one_arc(strategy, attempt)
    found = list(_best(transfer, strategy, is_single_arc, attempt))
    best = min(found, key=lambda candidate: candidate.cost, default=None)
    cost = best.cost if best else math.inf
    for first, rest in () if is_single_arc else _preliminary_burns(transfer, best and best.impulses, cost):
        if (spent := _PRELIMINARY_SURCHARGE * _delta_v(first)) < cost:
            for candidate in _best(rest, strategy, False, attempt):
                found.append(candidate._replace(cost=spent + candidate.cost, impulses=first + candidate.impulses))
    return _varied(sorted(found, key=lambda candidate: candidate.cost))


def _varied(ranked: list[Candidate]) -> list[Candidate]:
    """The best of the three best kinds come first, since conics misjudge the candidates of one kind alike."""
    kinds = [(one.revolves, [burn.role for burn in one.impulses if burn.role != "broken_plane"]) for one in ranked]
    firsts = [candidate for rank, candidate in enumerate(ranked) if kinds.index(kinds[rank]) == rank][:3]
    return firsts + [candidate for candidate in ranked if not any(candidate is first for first in firsts)]


def _delta_v(impulses: list[Impulse]) -> float:
    return sum(norm(impulse.delta_v) for impulse in impulses)


def _families(transfer: TransferProblem, strategy: str, is_single_arc: bool) -> Iterator[Family]:
    yield Family()
    if strategy in _ECONOMICAL and transfer.is_local:
        yield Family(revolves=True)
    if transfer.goal.is_circular_orbit and len(transfer.goal.bodies) == 1:
        return
    yield Family(sense=-1.0)
    may_bend = strategy in _ECONOMICAL and not is_single_arc
    planes = [int(plane) for plane in Plane if may_bend or plane == Plane.EXACT]
    yield from (Family(plane=plane) for plane in planes[1:])
    if transfer.is_local and transfer.start.is_bound and not is_single_arc:
        yield from (Family(plane=plane, phased=True) for plane in planes)


def _best(transfer: TransferProblem, strategy: str, is_single_arc: bool, attempt: int) -> Iterator[Candidate]:
    start = (transfer.search.earliest, transfer.search.earliest + transfer.search.longest, 0.0)
    first = 1 + 100_000 * attempt
    extra = _EXTRA_BURN if strategy in _ECONOMICAL else _EXTRA_BURN_IN_HASTE
    families = _families(transfer, strategy, is_single_arc)
    coarse = [_search(transfer, family, extra, first, _COARSE_HOPS, start) for family in families]
    coarse.sort(key=lambda minimum: minimum.cost)
    for rank, minimum in enumerate(coarse):
        if attempt or (minimum.cost <= _NEAR_THE_BEST * coarse[0].cost and rank < 3):
            minimum = _search(transfer, minimum.family, extra, first + 10_000, _FINE_HOPS, minimum.point)
        if minimum.cost < math.inf and minimum.arc["depth"] < _DEEPEST:
            impulses = _impulses(transfer, minimum.family, minimum.arc)
            yield Candidate(minimum.cost, impulses, minimum.family.revolves, float(minimum.arc["burn_arc"]))


def _search(transfer: TransferProblem, family: Family, extra: float, first: int, hops: int, known: Vector) -> _Minimum:
    problem, period = transfer.search, transfer.start.period
    if transfer.is_local and not family.revolves:  # a slower arc of less than a turn is never the cheapest
        longest = 4.0 * half_period(transfer.start.bodies[0].mu, transfer.start.reach, transfer.goal.reach)
        problem = problem._replace(longest=min(problem.longest, max(longest, problem.shortest)))
    third, width = (0.0, 0.0), 0.0
    if family.phased:
        third, width = (-period, period), 0.02 * period
    elif transfer.goal.is_circular_orbit and len(transfer.goal.bodies) == 1:
        third, width = (0.0, math.tau), 0.2
    flight = 0.1 * min(problem.hohmann_time, problem.longest)
    arrival = flight if transfer.goal.is_circular_orbit else min(_basin(transfer.goal), flight)
    scales = (min(_basin(transfer.start), flight), arrival, width)
    arcs = np.zeros(1, ARC)
    point, cost = search(problem, transfer.ephemerides, family, arcs, third, scales, first, hops, known)
    extra_burns = family.phased + family.revolves + (family.plane != Plane.EXACT)
    return _Minimum(cost * extra**extra_burns, family, point, arcs[0])


def _basin(end: Endpoint) -> float:
    """The time in which an end moves by a good part of a radian."""
    radius = math.sqrt(max(end.periapsis, end.bodies[-1].radius) * end.apoapsis)
    return 0.15 * half_period(end.bodies[-1].mu, radius, radius)


def _impulses(transfer: TransferProblem, family: Family, arc: Record) -> list[Impulse]:
    """The impulses of the transfer that the search found."""
    leaving = _conics(transfer.start.bodies, float(arc["departure"]), arc["leaving"])
    reaching = _conics(transfer.goal.bodies, float(arc["arrival"]), arc["reaching"])
    before, after = (tuple(arc[name].tolist()) for name in ("before", "after"))
    start, end = leaving[-1]._replace(velocity=before), reaching[-1]
    bend = start.time + leaving[0].time_to_sweep(float(arc["bend"])) if arc["bend"] else None
    coast = _patched(leaving, reaching, bend)
    impulses = [Impulse("departure", start, leaving[-1].velocity, coast), Impulse("arrival", end, after)]
    if bend is not None:
        impulses.insert(1, Impulse("broken_plane", leaving[0].at(bend), reaching[0].at(bend).velocity, coast))
    if family.phased:
        time = float(arc["phasing_time"])
        first = Conic(start.body, time, *transfer.origin.state(start.body, time))
        phasing = Impulse("phase", first, scale(float(arc["phasing_gain"]), first.velocity))
        impulses.insert(0, phasing._replace(coast=_faded(phasing.after.drifted, start.drifted, time, start.time)))
    return impulses


def _conics(bodies: Sequence[Body], time: float, states: Record) -> list[Conic]:
    return [Conic(body, time, tuple(r), tuple(v)) for body, (r, v) in zip(bodies, states.tolist(), strict=False)]


def _faded(first: Trajectory, second: Trajectory, start: float, end: float) -> Trajectory:
    """Spreads the difference between two accounts of one coast evenly along it."""
    return lambda time: first(time).mixed(second(time), (time - start) / (end - start))


def _reach(body: Body) -> float:
    """The outer arc leads to a body's centre, so even the smallest body has to take over well above its ground."""
    return max(body.soi, 12.0 * body.radius) if body.soi < 3.0 * body.radius else body.soi


def _patched(leaving: list[Conic], reaching: list[Conic], bend: float | None) -> Trajectory:
    """The innermost hyperbola that is still within its sphere of influence, or else the arc about the common body."""
    start, end = leaving[0].time, reaching[0].time
    whole = _faded(leaving[0].at, reaching[0].at, start, end)

    def coast(time: float) -> Conic:
        for levels in (leaving, reaching):
            for inner in levels[:0:-1]:
                is_near = abs(time - inner.time) < _MOST_OF_THE_WAY * (end - start)
                if is_near and norm((there := inner.at(time)).position) < _reach(inner.body):
                    return there
        return whole(time) if bend is None else (leaving if time < bend else reaching)[0].at(time)

    return coast


def _preliminary_burns(transfer: TransferProblem, best: list[Impulse] | None, cost: float) -> Iterator[_Preliminary]:
    """The preliminary burns that might improve on the `best` transfer that has none."""
    target, body = transfer.destination, transfer.start.bodies[-1]
    if not (transfer.start.is_bound and transfer.origin.ship.body is body):
        return
    if best:
        yield from _passes(transfer, best[0].before, next(impulse for impulse in best if impulse.role == "departure"))
    if transfer.is_local and not isinstance(target, CircularOrbit):
        here = _on_path(transfer.origin, transfer.search.earliest + 0.15 * transfer.start.period)
        yield from _plane_changes(transfer, target, here)
        if cost > 1.3 * hohmann(body.mu, transfer.start.size, transfer.goal.size)[0]:
            yield from _early_crossing(transfer, target, here)


def _plane_changes(transfer: TransferProblem, target: Point, here: Conic) -> Iterator[_Preliminary]:
    """Climb from a node, turn where the ship is slow, and come down in the target's plane."""
    body, heights = here.body, set()
    for share in _SHARES_OF_THE_WAIT:
        period = share * (transfer.search.latest - here.time - 0.5 * transfer.start.period)
        if period < transfer.start.period:
            continue
        plane = _target_at(transfer, target, here.time + period).normal
        if (tilt := angle_between(here.normal, plane)) < _WORTH_A_CLIMB:
            continue
        node = _lower_node(transfer.origin, here, plane)
        radius, sine = norm(node.position), math.sin(0.5 * tilt)
        best = radius * max(sine / (1.0 - 2.0 * sine), 1.5) if sine < 0.5 else math.inf  # between equal circles
        apoapsis = min(2.0 * math.cbrt(body.mu * (period / math.tau) ** 2) - radius, _HIGHEST * body.soi, best)
        if apoapsis <= 1.2 * max(radius, transfer.goal.periapsis) or apoapsis in heights:
            continue
        heights.add(apoapsis)
        up = unit(node.position)  # the radius half a turn on doesn't depend on the rate of climb, so that is kept
        velocity = along(_from_apsis(node, node.normal, apoapsis), dot(up, node.velocity), up)
        climb = Impulse("plane_change", node, velocity)
        if (ascent := climb.after.time_to_sweep(math.pi)) > transfer.search.latest - node.time:
            continue
        top = climb.after.at(node.time + ascent)
        there = _target_at(transfer, target, 2.0 * top.time - node.time)
        periapsis = min(_radius_towards(there, node.position), apoapsis)
        periapsis = periapsis if periapsis > transfer.constraints.floors[body.index] else radius
        turn = Impulse("plane_change", top, _from_apsis(top, there.normal, periapsis))
        yield _followed_by_rest(transfer, climb, turn)


def _early_crossing(transfer: TransferProblem, target: Point, here: Conic) -> Iterator[_Preliminary]:
    """Go out to the target's orbit at once, since the phase may be cheaper to gain from there."""
    there = _target_at(transfer, target, here.time)
    far = _radius_towards(there, scale(-1.0, here.position))
    floor = transfer.constraints.floors[here.body.index]
    is_level = angle_between(here.normal, there.normal) < _NEARLY_LEVEL
    is_near = 0.01 < abs(math.log(far / norm(here.position))) < 1.0 and far > floor
    if is_level and is_near and transfer.search.latest > here.time + 2.0 * transfer.goal.period:
        yield _followed_by_rest(transfer, Impulse("phase", here, _from_apsis(here, here.normal, far)))


def _passes(transfer: TransferProblem, point: Conic, departure: Impulse) -> Iterator[_Preliminary]:
    """A weak engine gains its speed a little at each periapsis, and the departure is only the last of those burns."""
    problem, mu = transfer.search, point.body.mu
    speed, radius = norm(point.velocity), norm(point.position)
    size = _ONE_PASS * problem.acceleration * radius / speed
    needed = norm(departure.velocity) - speed
    if needed < _TOO_LONG / _ONE_PASS * size:
        return
    count = min(math.ceil(needed / size), _MOST_PASSES + 1)
    size, periods = needed / count, list[float]()
    for done in range(1, count):
        faster = scale(1.0 + done * size / speed, point.velocity)
        period = orbital_period(mu, point.position, faster)
        is_in_time = sum(periods) + 1.3 * period < problem.latest - problem.earliest - transfer.start.period
        if is_in_time and apsides(mu, point.position, faster)[1] < _HIGHEST * point.body.soi:
            periods.append(period)
    soonest = max(problem.earliest + size / problem.acceleration, point.time - sum(periods) - transfer.start.period)
    here = _on_path(transfer.origin, soonest)
    to_go = angle_about(here.normal, here.position, point.position) % math.tau
    here = _on_path(transfer.origin, here.time + here.time_to_sweep(to_go))
    impulses = []
    for _ in periods:
        impulses.append(_coasting(transfer, Impulse("phase", here, along(here.velocity, size, unit(here.velocity)))))
        origin = Coast(_as_ship(transfer, impulses[-1].after))
        top = _on_path(origin, here.time + 0.75 * orbital_period(mu, here.position, impulses[-1].velocity))
        here = _on_path(origin, top.time + time_to_apsides(mu, top.position, top.velocity)[0])
    if impulses:
        yield _followed_by_rest(transfer, *impulses)


def _followed_by_rest(transfer: TransferProblem, *impulses: Impulse) -> _Preliminary:
    last = impulses[-1]
    ready = last.before.time + norm(last.delta_v) / transfer.search.acceleration + 2.0 * transfer.search.turn_time
    rest = transfer.starting_from(_as_ship(transfer, last.after), ready)
    return [*impulses[:-1], _coasting(transfer, last)], rest


def _coasting(transfer: TransferProblem, impulse: Impulse) -> Impulse:
    """The impulse with the real path after it, which on a high orbit is far from a conic."""
    origin = Coast(_as_ship(transfer, impulse.after))
    return impulse._replace(coast=lambda time: _on_path(origin, time))


def _as_ship(transfer: TransferProblem, state: Conic) -> Ship:
    return transfer.origin.ship.changed(time=state.time, position=state.position, velocity=state.velocity)


def _on_path(origin: Coast, time: float) -> Conic:
    return Conic(origin.ship.body, time, *origin.state(origin.ship.body, time))


def _target_at(transfer: TransferProblem, target: Point, time: float) -> Conic:
    body, time = transfer.start.bodies[0], min(time, transfer.search.horizon)
    return Conic(body, time, *target.state(body, time))


def _radius_towards(orbit: Conic, direction: Vector) -> float:
    """An orbit's radius in a direction. It is vast where an open orbit never goes."""
    mu, momentum = orbit.body.mu, cross(orbit.position, orbit.velocity)
    leaning = dot(eccentricity_vector(mu, orbit.position, orbit.velocity), unit(direction))
    return dot(momentum, momentum) / (mu * max(1.0 + leaning, 1e-9))


def _from_apsis(point: Conic, normal: Vector, opposite: float) -> Vector:
    """The velocity that makes a point one apsis of an orbit."""
    return scale(apsis_speed(point.body.mu, norm(point.position), opposite), unit(cross(normal, point.position)))


def _lower_node(origin: Coast, here: Conic, plane: Vector) -> Conic:
    """The ship's next crossing of a plane, or the one after if that is much lower."""
    normal = here.normal
    angle = angle_about(normal, here.position, cross(normal, plane)) % math.pi
    first, second = (_on_path(origin, here.time + here.time_to_sweep(angle + extra)) for extra in (0.0, math.pi))
    return second if norm(second.position) < 0.9 * norm(first.position) else first
