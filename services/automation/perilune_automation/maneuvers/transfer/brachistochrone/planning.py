"""Finds the course that a budget asks for, or says why there is none."""

import math
from itertools import islice

from perilune_automation.maneuvers.transfer.brachistochrone.course import Course, delta_v_of
from perilune_automation.maneuvers.transfer.brachistochrone.guesses import Guess, course_of, families
from perilune_automation.maneuvers.transfer.brachistochrone.laps import lap_of_goal, laps_of
from perilune_automation.maneuvers.transfer.brachistochrone.shooting import FUEL, TIME, Array, Limits, Shooting
from perilune_automation.maneuvers.transfer.brachistochrone.solvers import fault, mend, refine
from perilune_automation.maneuvers.transfer.brachistochrone.trip import Trip

_ROUGH, _SOUND = 1e-3, 2e-5
"""The faults of a course that is worth refining, and of a solution."""
_FEW_LAPS = 30.0
"""Over more than this many, an orbit may have precessed, so the time is found again."""
_MOST_TRIES, _MOST_HOPS = 30, 5
_ENOUGH = 2
"""The search ends when it has this many solutions to choose from."""


def quickest(trip: Trip, limits: Limits, known: Course | None = None) -> Course | None:
    """The least time within the limits. A course that is `known` to keep to them is a place to start."""
    allowed, guesses = delta_v_of(limits.fuel, trip.ship), []
    for family in families(trip, limits):
        affordable = [guess for guess in family if guess.delta_v <= allowed]
        guesses += affordable[:7:3]  # the quickest, and two slower ones in case it is too hopeful
        if not affordable and (nearest := min(family, key=lambda guess: guess.delta_v)).delta_v < 1.3 * allowed:
            guesses.append(nearest)
    return _best(trip, limits, guesses, known, TIME)


def cheapest(trip: Trip, limits: Limits, known: Course | None = None) -> Course | None:
    """The least fuel within the limits of time, however much that is."""
    guesses = [one for family in families(trip, limits) for one in sorted(family, key=lambda one: one.delta_v)[:4:3]]
    return _best(trip, limits._replace(fuel=math.inf), guesses, known, FUEL)


def _best(trip: Trip, limits: Limits, guesses: list[Guess], known: Course | None, cost: int) -> Course | None:
    starts = [known, *_most_promising(trip, limits, guesses, cost)[:_MOST_TRIES]]
    solutions = filter(None, (_solved(trip, limits, start, cost) for start in starts if start))

    def price(course: Course) -> float:
        return course.arrival if cost == TIME else course.fuel(trip.ship)

    best = min(islice(solutions, _ENOUGH + bool(known)), key=price, default=None)
    for _ in range(_MOST_HOPS):
        hopped = best and _a_lap_away(trip, limits, best, cost)
        if not best or not hopped or price(hopped) >= price(best):
            break
        best = hopped
    return best


def _a_lap_away(trip: Trip, limits: Limits, course: Course, cost: int) -> Course | None:
    """The goal's next lap may be cheaper, if there is time for it; or its last one quicker, if there is fuel."""
    lap = lap_of_goal(course, trip)
    if cost == TIME:
        shift, has_room = -lap, course.fuel(trip.ship) < 0.99 * limits.fuel and lap < course.coast
    else:
        spare = limits.arrival - course.arrival
        shift, has_room = min(lap, spare), 0.3 * lap < spare < math.inf
    if not lap or not has_room:
        return None
    unknowns = _optimised(shooting := Shooting(trip, course.arriving(course.arrival + shift), limits), cost)
    return None if unknowns is None else shooting.course(unknowns)


def _most_promising(trip: Trip, limits: Limits, guesses: list[Guess], cost: int) -> list[Course]:
    """By what they cost, and by how wrong they are."""

    def price(course: Course) -> float:
        shooting = Shooting(trip, course, limits)
        return math.log(shooting.time if cost == TIME else shooting.fuel) + fault(shooting.measure(shooting.start))

    guesses = sorted(guesses, key=lambda guess: guess.arrival if cost == TIME else guess.delta_v)[: 2 * _MOST_TRIES]
    return sorted((course_of(guess, trip) for guess in guesses), key=price)


def _solved(trip: Trip, limits: Limits, course: Course, cost: int) -> Course | None:
    for _ in range(2):
        if (laps := laps_of(course, trip)) is None:
            break
        shooting = Shooting(trip, course, limits)
        shooting.skip_laps(laps.about)
        if (unknowns := _optimised(shooting, cost)) is None:
            return None
        skipped = shooting.skipped(unknowns)
        course = laps.in_phase(shooting.course(unknowns), skipped, trip, limits.arrival)
        if abs(skipped) < _FEW_LAPS * max(laps.goal, laps.moon):
            break
    unknowns = _optimised(shooting := Shooting(trip, course, limits), cost)
    return None if unknowns is None else shooting.course(unknowns)


def _optimised(shooting: Shooting, cost: int) -> Array | None:
    """Roughly mended, refined, and mended exactly. If refining goes astray, the rough course is mended instead."""
    rough, left = mend(shooting, shooting.start, _ROUGH, damping=3e-3)
    if left > 3.0 * _ROUGH:
        return None
    for unknowns in (refine(shooting, rough, cost), rough):
        unknowns, left = mend(shooting, unknowns, _SOUND, damping=1e-4)
        if left <= _SOUND:
            return unknowns
    return None
