"""Finds the course that a budget asks for, or says why there is none."""

import math

import numpy as np

from perilune_automation.maneuvers.rendezvous.brachistochrone.course import Course, delta_v_of
from perilune_automation.maneuvers.rendezvous.brachistochrone.guesses import Guess, course_of, families
from perilune_automation.maneuvers.rendezvous.brachistochrone.shooting import FUEL, TIME, Limits, Shooting
from perilune_automation.maneuvers.rendezvous.brachistochrone.solvers import fault, mend, refine
from perilune_automation.maneuvers.rendezvous.brachistochrone.trip import Trip

_SOUND = 2e-5
"""A course with less fault than this is a solution."""
_MOST_TRIES = 30
_ENOUGH = 2
"""The search ends when it has this many solutions to choose from."""


def quickest(trip: Trip, limits: Limits, known: Course | None = None) -> Course | None:
    """The least time within the limits. A course that is `known` to keep to them is a place to start."""
    allowed, guesses = delta_v_of(limits.fuel, trip.ship), []
    for family in families(trip, limits):
        affordable = [guess for guess in family if guess.delta_v <= allowed]
        cheapest = min(family, key=lambda guess: guess.delta_v)
        guesses += affordable[:7:3] or [cheapest] * (cheapest.delta_v < 1.3 * allowed)
    return _best(trip, limits, guesses, known, TIME)


def cheapest(trip: Trip, limits: Limits, known: Course | None = None) -> Course | None:
    """The least fuel within the limits of time, however much that is."""
    guesses = [one for family in families(trip, limits) for one in sorted(family, key=lambda one: one.delta_v)[:4:3]]
    return _best(trip, limits._replace(fuel=math.inf), guesses, known, FUEL)


def _best(trip: Trip, limits: Limits, guesses: list[Guess], known: Course | None, cost: int) -> Course | None:
    found = [course] if known and (course := _refined(Shooting(trip, known, limits), cost)) else []
    for shooting in _most_promising(trip, limits, guesses, cost)[:_MOST_TRIES]:
        unknowns, left = mend(shooting, np.zeros(len(shooting.free)), 1e-2, damping=1e-2)
        if left < 3e-2 and (course := _refined(Shooting(trip, shooting.course(unknowns), limits), cost)):
            found.append(course)
            if len(found) >= _ENOUGH + bool(known):
                break
    return min(found, key=lambda course: course.arrival if cost == TIME else course.fuel(trip.ship), default=None)


def _most_promising(trip: Trip, limits: Limits, guesses: list[Guess], cost: int) -> list[Shooting]:
    """By what they cost, and by how wrong they are."""

    def price(shooting: Shooting) -> float:
        flaw = fault(shooting.measure(np.zeros(len(shooting.free))))
        return math.log(shooting.time if cost == TIME else shooting.fuel) + flaw

    guesses = sorted(guesses, key=lambda guess: guess.arrival if cost == TIME else guess.delta_v)[: 2 * _MOST_TRIES]
    return sorted((Shooting(trip, course_of(guess, trip), limits) for guess in guesses), key=price)


def _refined(shooting: Shooting, cost: int) -> Course | None:
    start = np.zeros(len(shooting.free))
    for unknowns in (refine(shooting, start, cost), start):
        unknowns, left = mend(shooting, unknowns, _SOUND, damping=1e-4)
        if left <= _SOUND:
            return shooting.course(unknowns)
    return None
