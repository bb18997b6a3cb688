"""Linear-tangent steering: the tangent of the pitch falls in a straight line with time (Lawden, 1963).

Its two constants and the length of the burn are found by Newton's method, shooting through a small model: a point
mass over a sphere, in exponential air, with a constant thrust whose horizontal part keeps one heading.
"""

import math
from typing import NamedTuple

from perilune_automation.guidance.kernels import jitable, kernel
from perilune_shared.orbits.vectors import Vector, along, cross, dot, norm, scale, sub

_STEPS = 10
_MOST_ITERATIONS = 25
_DIFFERENCE_STEP = 1e-6
_CONVERGED = 1e-7
"""A miss of this share of the circular speed is none."""

Motion = tuple[float, float, float, float]
"""Radius, climb rate, and horizontal speed along and across the final heading."""


class Powered(NamedTuple):
    mu: float
    acceleration: float
    exhaust_speed: float
    forward: float
    """The thrust's heading, along and across the final one."""
    sideways: float
    drag: float
    """At the starting radius: the deceleration, over the square of the airspeed."""
    falloff: float
    wind: float


@jitable
def _rates(ship: Powered, start: float, tangent: float, time: float, motion: Motion) -> Motion:
    radius, climb, ahead, across = motion
    level = (
        ship.acceleration / (1.0 - time * ship.acceleration / ship.exhaust_speed) / math.sqrt(1.0 + tangent * tangent)
    )
    braking, headwind = 0.0, ahead - ship.wind
    if ship.drag:
        braking = ship.drag * math.exp(min((start - radius) * ship.falloff, 2.0)) * norm((climb, headwind, across))
    return (
        climb,
        level * tangent + (ahead * ahead + across * across - ship.mu / radius) / radius - braking * climb,
        level * ship.forward - climb * ahead / radius - braking * headwind,
        level * ship.sideways - (climb / radius + braking) * across,
    )


@jitable
def _moved(motion: Motion, time: float, rates: Motion) -> Motion:
    return (
        motion[0] + time * rates[0],
        motion[1] + time * rates[1],
        motion[2] + time * rates[2],
        motion[3] + time * rates[3],
    )


@jitable
def _miss(ship: Powered, motion: Motion, goal: Vector, steering: Vector, pace: float) -> tuple[Vector, float]:
    """How far a burn ends from its goal, as three speeds, and the lowest radius on the way. Classical Runge–Kutta."""
    first, last, duration = steering[0], steering[1], steering[2] / pace
    start, lowest, step, change = motion[0], math.inf, duration / _STEPS, (last - first) / _STEPS
    for k in range(_STEPS):
        a = _rates(ship, start, first + k * change, k * step, motion)
        b = _rates(ship, start, first + (k + 0.5) * change, (k + 0.5) * step, _moved(motion, 0.5 * step, a))
        c = _rates(ship, start, first + (k + 0.5) * change, (k + 0.5) * step, _moved(motion, 0.5 * step, b))
        d = _rates(ship, start, first + (k + 1.0) * change, (k + 1.0) * step, _moved(motion, step, c))
        motion = _moved(_moved(motion, step / 6.0, _moved(a, 1.0, d)), step / 3.0, _moved(b, 1.0, c))
        lowest = min(lowest, motion[0])
    return ((motion[0] - goal[0]) * pace, motion[1] - goal[1], motion[2] - goal[2]), lowest


@kernel
def solve(figures: tuple[float, ...], motion: Motion, goal: Vector, guess: Vector) -> tuple[Vector, float]:
    """The pitch's first and last tangents and the duration that reach a goal's radius, climb rate and speed.

    Also returns the lowest radius on the way, or zero if it found no such burn. `figures` are those of a `Powered`.
    """
    ship = Powered(*figures)
    pace, burnout = 1.0 / guess[2], 0.999 * ship.exhaust_speed / ship.acceleration
    steering = (guess[0], guess[1], 1.0)
    miss, lowest = _miss(ship, motion, goal, steering, pace)
    for _ in range(_MOST_ITERATIONS):
        if norm(miss) < _CONVERGED * math.sqrt(ship.mu / goal[0]):
            return (steering[0], steering[1], steering[2] / pace), lowest
        a = sub(_miss(ship, motion, goal, along(steering, _DIFFERENCE_STEP, (1.0, 0.0, 0.0)), pace)[0], miss)
        b = sub(_miss(ship, motion, goal, along(steering, _DIFFERENCE_STEP, (0.0, 1.0, 0.0)), pace)[0], miss)
        c = sub(_miss(ship, motion, goal, along(steering, _DIFFERENCE_STEP, (0.0, 0.0, 1.0)), pace)[0], miss)
        cofactors = (dot(miss, cross(b, c)), dot(miss, cross(c, a)), dot(miss, cross(a, b)))
        move = scale(-_DIFFERENCE_STEP / dot(a, cross(b, c)), cofactors)
        for _ in range(8):
            trial = along(steering, 1.0, move)
            nearer, lowest = _miss(ship, motion, goal, trial, pace)
            if 0.0 < trial[2] < burnout * pace and norm(nearer) < norm(miss):
                break
            move = scale(0.4, move)
        else:
            break
        steering, miss = trial, nearer
    return guess, 0.0
