"""Plans a ballistic transfer, or says why there is none: the best impulses of each family, corrected by shooting."""

import math  # noqa: I001
from collections.abc import Iterator
from functools import partial
from statistics import median
from typing import NamedTuple, cast

import numpy as np

from perilune_automation.guidance.kernels import Record
from perilune_automation.guidance.maneuver import Abort, require_delta_v
from perilune_automation.guidance.points import Coast, Point
from perilune_automation.guidance.targeter import Failure
from perilune_automation.maneuvers.transfer.ballistic.conics.model import ARC, Family, Plane
from perilune_automation.maneuvers.transfer.ballistic.conics.search import search
from perilune_automation.maneuvers.transfer.ballistic.plan import (
    BallisticPlan, CircularOrbit, Conic, Impulse, Trajectory, first_guess,
)  # fmt: skip
from perilune_automation.maneuvers.transfer.ballistic.problem import Endpoint, TransferProblem
from perilune_automation.maneuvers.transfer.ballistic.shooting import correct
from perilune_automation.maneuvers.transfer.order import Journey
from perilune_shared.orbits.anomaly import time_to_apsides
from perilune_shared.orbits.elements import apsides, eccentricity_vector, inverse_semi_major_axis, orbital_period
from perilune_shared.orbits.formulae import apsis_speed, half_period, hohmann
from perilune_shared.orbits.vectors import Vector, along, angle_about, angle_between, cross, dot, norm, scale, unit

_ATTEMPTS, _TRIES = 3, 4
"""There are up to this many searches, and this many candidates are corrected after each."""
_FAR_BEYOND, _NEARLY = 1.3, 1.03
"""No candidate is corrected when all need the first multiple of the ship's Δv, or the second for another strategy's.
Otherwise even the costly ones are, since correcting a plan of many burns can take most of its cost away."""
_BOUNDLESS = 1e9
_LONG_BURN, _ENDLESS_BURN = 1.0, 5.0
"""As angles of an orbit: a burn that is little like an impulse, and one that is not worth trying."""
_COARSE_HOPS, _FINE_HOPS = 8, 48
"""Every family gets a coarse search, and those that come near the best get a fine one."""
_NEAR_THE_BEST = 1.3
_EXTRA_BURN, _EXTRA_BURN_IN_HASTE = 1.005, 1.2
"""An extra burn has to save this much: for the strategies that save Δv, and for those that save time."""
_PRELIMINARY_SURCHARGE = 1.08
"""Preliminary burns cost this many times their Δv, to match the search's surcharges."""
_ECONOMICAL = ("hohmann", "lambert")
_RIVALS, _BEATEN = ("lambert", "fast", "express", "parabolic"), 0.999
"""`hohmann` takes the plan of one of these strategies if it costs less than this share of its own."""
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
        return sum(norm(impulse.delta_v) for impulse in self.impulses)


class _Minimum(NamedTuple):
    cost: float
    family: Family
    point: Vector
    arc: Record


def best_plan(order: Journey, transfer: TransferProblem) -> BallisticPlan:
    """The strategy's cheapest plan. Raises `Abort` if the ship can fly none.

    The search is finite, and a narrower one may be luckier. So `hohmann` takes any cheaper plan of another strategy.
    """
    if order.strategy != "hohmann":
        return _own_plan(order, transfer)
    try:
        best: BallisticPlan | Abort = _own_plan(order, transfer)
    except Abort as refusal:
        best = refusal
    for strategy in _RIVALS:
        rival = order.model_copy(update={"strategy": strategy})
        posed = transfer.by_strategy(rival)
        to_beat = transfer.origin.ship.delta_v_left if isinstance(best, Abort) else _BEATEN * best.delta_v
        if any(minimum.cost < _NEAR_THE_BEST * to_beat for minimum in _coarse(posed, strategy, True, 0)):
            plans, _ = _plans(rival, posed, 1, to_beat, _NEARLY)
            best = min((plan for plan in plans if _is_within(plan, to_beat, order, transfer)), key=_total, default=best)
    if isinstance(best, Abort):
        raise best
    return best


def _total(plan: BallisticPlan) -> float:
    return plan.delta_v


def _is_within(plan: BallisticPlan, to_beat: float, order: Journey, transfer: TransferProblem) -> bool:
    return plan.delta_v < to_beat and (order.force or _with_reserve(plan.delta_v) <= transfer.origin.ship.delta_v_left)


def _own_plan(order: Journey, transfer: TransferProblem) -> BallisticPlan:
    plans, failure = _plans(order, transfer, _ATTEMPTS, math.inf if order.force else transfer.origin.ship.delta_v_left)
    if not plans:
        raise _refusal(order, transfer, failure)
    best = min(plans, key=_total)
    require_delta_v(order, transfer.origin.ship, _with_reserve(best.delta_v))
    return best


def _plans(
    order: Journey, transfer: TransferProblem, searches: int, available: float, margin: float = _FAR_BEYOND
) -> tuple[list[BallisticPlan], Failure | float]:
    """The best candidates that hold in the real dynamics, and what to blame if there are none.

    That is the first failure to converge, or else the least Δv of the candidates that were too costly to correct.
    """
    plans: list[BallisticPlan] = []
    failure: Failure | None = None
    least = math.inf
    attempts = [(transfer, attempt) for attempt in range(searches)]
    if transfer.constraints.parabolic_about is not None and not transfer.is_local:
        attempts.insert(0, (_calibrated(transfer), 0))
    for posed, attempt in attempts:
        found = [one for one in _candidates(posed, order.strategy, attempt) if one.burn_arc < _ENDLESS_BURN]
        hopeful = found[:_TRIES] if any(one.delta_v < margin * available for one in found) else []
        least = min([least, *(one.delta_v for one in found)])
        for candidate in hopeful:
            if not any(plan.delta_v <= min(_to_beat(candidate), available) for plan in plans):
                if isinstance(plan := _corrected(candidate, transfer), Failure):
                    failure = failure or plan
                else:
                    plans.append(plan)
        is_affordable = any(_with_reserve(plan.delta_v) <= available for plan in plans)
        lacks_fuel = bool(plans or (found and not hopeful))
        if is_affordable or (lacks_fuel and (attempt or order.strategy != "lambert")):
            break
    return plans, failure or least


def _corrected(candidate: Candidate, transfer: TransferProblem) -> BallisticPlan | Failure:
    key = tuple((impulse.before.time, impulse.velocity) for impulse in candidate.impulses), transfer.constraints
    if key not in transfer.solved:
        guess = first_guess(candidate.impulses, transfer.origin.ship, transfer.constraints)
        transfer.solved[key] = correct(guess, transfer.origin, transfer.destination, "first_guess")
    return cast(BallisticPlan | Failure, transfer.solved[key])


def _calibrated(transfer: TransferProblem) -> TransferProblem:
    """The bodies at the ends hurry the ship along, so the real arc with a parabola's times has too little energy.

    Shooting could correct that only by changing those times, which are tied to the phases of the orbits at both ends.
    """
    top = transfer.start.bodies[0]
    free = transfer._replace(constraints=transfer.constraints._replace(parabolic_about=None))
    for candidate in _candidates(transfer, "parabolic", 0)[:1]:
        if not isinstance(plan := _corrected(candidate, free), Failure):
            nodes = [node for node in plan.nodes if node.body == top.index]
            alphas = [inverse_semi_major_axis(top.mu, node.position, node.velocity) for node in nodes]
            return transfer._replace(search=transfer.search._replace(bias=-median(alphas or [0.0])))
    return transfer


def _with_reserve(delta_v: float) -> float:
    """A plan's Δv, with an allowance for trims and the approach."""
    return 1.005 * delta_v + 1.0


def _to_beat(candidate: Candidate) -> float:
    """The Δv of a plan that makes a candidate not worth correcting.

    Conics misjudge any candidate by about J2 times the speed, and a change of plane is only roughly drawn.
    """
    share = 0.92 if candidate.impulses[0].role == "plane_change" else 1.05
    return share * max(candidate.delta_v, 0.95 * candidate.cost) - 2e-3 * norm(candidate.impulses[0].before.velocity)


def _refusal(order: Journey, transfer: TransferProblem, failure: Failure | float) -> Abort:
    """What a ship with boundless thrust could do tells whether geometry, fuel or thrust is to blame."""
    ship, problem = transfer.origin.ship, transfer.search
    if transfer.crash < math.inf:
        reason = f"the target will hit {transfer.goal.bodies[-1].name} in {transfer.crash - ship.time:,.0f} s"
        reason += f", and no {order.strategy} arc reaches it in time"
        return Abort("unreachable", reason, crash_time=transfer.crash)
    wait = max(problem.latest - ship.time, 0.0)
    arc = f"no {order.strategy} arc that leaves within {wait:,.0f} s and takes at most {problem.longest:,.0f} s"
    ideal = _candidates(transfer._replace(search=problem._replace(acceleration=_BOUNDLESS)), order.strategy, 1)
    if not ideal:
        top = transfer.start.bodies[0].name
        reason = f"the search found {arc} and stays clear of {top}, inside its sphere of influence"
        return Abort("unreachable", reason, max_wait=wait, flight_time=problem.longest)
    best = min(ideal, key=lambda candidate: candidate.delta_v)
    require_delta_v(order, ship, _with_reserve(best.delta_v))
    if not isinstance(failure, Failure) and failure < math.inf:  # what it takes with the thrust that the ship has
        require_delta_v(order, ship, _with_reserve(failure))
    burning = ship.burn_time(best.delta_v)
    if best.burn_arc * _BOUNDLESS / problem.acceleration > _LONG_BURN or burning > 0.3 * problem.longest:
        reason = f"{best.delta_v:,.0f} m/s at {ship.max_acceleration:.3g} m/s² is {burning:,.0f} s of burning"
        return Abort("insufficient_thrust", f"{reason}, too long for a ballistic arc", needed=best.delta_v)
    reason = f"{arc} holds in the real dynamics; the best on conics takes {best.delta_v:,.0f} m/s"
    if not isinstance(failure, Failure):
        reason = f"{arc} leaves time for its burns; the best takes {best.delta_v:,.0f} m/s, or {burning:,.0f} s"
        return Abort("insufficient_thrust", f"{reason} at {ship.max_acceleration:.3g} m/s²", needed=best.delta_v)
    why = failure.as_abort()
    return Abort(why.code, f"{reason}, but its {why.reason}", needed=best.delta_v, **why.details)


def _candidates(transfer: TransferProblem, strategy: str, attempt: int) -> list[Candidate]:
    """Each family's best, the cheapest first. Each attempt looks elsewhere, and is more wary of long burns."""
    transfer = transfer._replace(search=transfer.search._replace(caution=4.0**attempt))
    is_single_arc = strategy == "lambert" and not attempt  # it takes extra burns only when one arc has failed
    found = list(_best(transfer, strategy, is_single_arc, attempt))
    best = min(found, key=lambda candidate: candidate.cost, default=None)
    cost = best.cost if best else math.inf
    for first, rest in () if is_single_arc else _preliminary_burns(transfer, best and best.impulses, cost):
        if (spent := _PRELIMINARY_SURCHARGE * sum(norm(impulse.delta_v) for impulse in first)) < cost:
            for candidate in _best(rest, strategy, False, attempt):
                found.append(candidate._replace(cost=spent + candidate.cost, impulses=first + candidate.impulses))
    return _varied(sorted(found, key=lambda candidate: candidate.cost))


def _varied(ranked: list[Candidate]) -> list[Candidate]:
    """The best of the three best kinds come first, since conics misjudge the candidates of one kind alike."""
    kinds = [(one.revolves, [burn.role for burn in one.impulses if burn.role != "broken_plane"]) for one in ranked]
    firsts = [candidate for rank, candidate in enumerate(ranked) if kinds.index(kinds[rank]) == rank][:3]
    return firsts + [candidate for candidate in ranked if not any(candidate is first for first in firsts)]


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
    if transfer.is_local and transfer.start.is_bound and not (is_single_arc or transfer.start.wanders):
        yield from (Family(plane=plane, phased=True) for plane in planes)


def _coarse(transfer: TransferProblem, strategy: str, is_single_arc: bool, attempt: int) -> list[_Minimum]:
    """A quick search of each family, the cheapest first."""
    start = (transfer.search.earliest, transfer.search.earliest + transfer.search.longest, 0.0)
    families = _families(transfer, strategy, is_single_arc)
    found = (_search(transfer, family, strategy, attempt, _COARSE_HOPS, start) for family in families)
    return sorted(found, key=lambda minimum: minimum.cost)


def _best(transfer: TransferProblem, strategy: str, is_single_arc: bool, attempt: int) -> Iterator[Candidate]:
    coarse = _coarse(transfer, strategy, is_single_arc, attempt)
    for rank, minimum in enumerate(coarse):
        if attempt or (minimum.cost <= _NEAR_THE_BEST * coarse[0].cost and rank < 3):
            minimum = _search(transfer, minimum.family, strategy, attempt, _FINE_HOPS, minimum.point)
        if minimum.cost < math.inf and minimum.arc["depth"] < _DEEPEST:
            impulses = _impulses(transfer, minimum.family, minimum.arc)
            yield Candidate(minimum.cost, impulses, minimum.family.revolves, float(minimum.arc["burn_arc"]))


def _search(
    transfer: TransferProblem, family: Family, strategy: str, attempt: int, hops: int, known: Vector
) -> _Minimum:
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
    if (key := (problem, family, attempt, hops, known)) not in transfer.solved:
        arcs, first = np.zeros(1, ARC), 1 + 100_000 * attempt + 10_000 * (hops == _FINE_HOPS)
        transfer.solved[key] = (
            *search(problem, transfer.ephemerides, family, arcs, third, scales, first, hops, known),
            arcs,
        )
    point, cost, arcs = transfer.solved[key]
    extra = _EXTRA_BURN if strategy in _ECONOMICAL else _EXTRA_BURN_IN_HASTE
    extra_burns = family.phased + family.revolves + (family.plane != Plane.EXACT)
    return _Minimum(cost * extra**extra_burns, family, point, arcs[0])


def _basin(end: Endpoint) -> float:
    """The time in which an end moves by a good part of a radian."""
    radius = math.sqrt(max(end.periapsis, end.bodies[-1].radius) * end.apoapsis)
    return 0.15 * half_period(end.bodies[-1].mu, radius, radius)


def _impulses(transfer: TransferProblem, family: Family, arc: Record) -> list[Impulse]:
    """The impulses of the transfer that the search found."""
    ends = (transfer.start, float(arc["departure"])), (transfer.goal, float(arc["arrival"]))
    leaving, reaching = (
        [Conic(body, time, *map(tuple, states[level])) for level, body in enumerate(end.bodies)]
        for (end, time), states in zip(ends, arc["states"].tolist(), strict=True)
    )
    before, after = map(tuple, arc["outside"].tolist())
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


def _faded(first: Trajectory, second: Trajectory, start: float, end: float) -> Trajectory:
    """Spreads the difference between two accounts of one coast evenly along it."""
    return lambda time: first(time).mixed(second(time), (time - start) / (end - start))


def _patched(leaving: list[Conic], reaching: list[Conic], bend: float | None) -> Trajectory:
    """The innermost hyperbola that is still within its sphere of influence, or else the arc about the common body."""
    start, end = leaving[0].time, reaching[0].time
    whole = _faded(leaving[0].at, reaching[0].at, start, end)

    def coast(time: float) -> Conic:
        for levels in (leaving, reaching):
            for inner in levels[:0:-1]:
                is_near, body = abs(time - inner.time) < _MOST_OF_THE_WAY * (end - start), inner.body
                reach = body.soi if body.soi >= 3.0 * body.radius else 12.0 * body.radius  # clear of a small body
                if is_near and norm((there := inner.at(time)).position) < reach:
                    return there
        return whole(time) if bend is None else (leaving if time < bend else reaching)[0].at(time)

    return coast


def _preliminary_burns(transfer: TransferProblem, best: list[Impulse] | None, cost: float) -> Iterator[_Preliminary]:
    """The preliminary burns that might improve on the `best` transfer that has none."""
    target, body = transfer.destination, transfer.start.bodies[-1]
    if transfer.start.wanders or not (transfer.start.is_bound and transfer.origin.ship.body is body):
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
    impulses: list[Impulse] = []
    for _ in periods:
        impulses.append(Impulse("phase", here, along(here.velocity, size, unit(here.velocity))))
        origin = _after(transfer, impulses[-1])
        top = _on_path(origin, here.time + 0.75 * orbital_period(mu, here.position, impulses[-1].velocity))
        here = _on_path(origin, top.time + time_to_apsides(mu, top.position, top.velocity)[0])
    if impulses:
        yield _followed_by_rest(transfer, *impulses)


def _followed_by_rest(transfer: TransferProblem, *impulses: Impulse) -> _Preliminary:
    last = impulses[-1]
    ready = last.before.time + norm(last.delta_v) / transfer.search.acceleration + 2.0 * transfer.search.turn_time
    followed = [one._replace(coast=partial(_on_path, _after(transfer, one))) for one in impulses]
    return followed, transfer.starting_from(_after(transfer, last).ship, ready)


def _after(transfer: TransferProblem, impulse: Impulse) -> Coast:
    """The real path after an impulse, which on a high orbit is far from a conic."""
    time, position = impulse.before.time, impulse.before.position
    return Coast(transfer.origin.ship.changed(time=time, position=position, velocity=impulse.velocity))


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
