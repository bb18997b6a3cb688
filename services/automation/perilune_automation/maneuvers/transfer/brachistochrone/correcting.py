"""Keeps a course true in flight, by the least change that brings it back onto its goal."""

from perilune_automation.maneuvers.transfer.brachistochrone.course import ALIGNED, Course, turning_time
from perilune_automation.maneuvers.transfer.brachistochrone.shooting import (
    BOOST,
    COAST,
    THROTTLE,
    TRIM,
    WAIT,
    Limits,
    Shooting,
)  # fmt: skip
from perilune_automation.maneuvers.transfer.brachistochrone.solvers import mend
from perilune_automation.maneuvers.transfer.brachistochrone.trip import Trip
from perilune_automation.maneuvers.transfer.pulse import effort
from perilune_shared.orbits.vectors import ZERO, angle_between, norm

_TRUE = 2e-5
"""A course with less fault than this is left alone."""
_TOLERABLE = 1e-3
_FOR_THE_APPROACH = (3e3, 30.0)
"""A miss of this many metres, and m/s, is tolerable however large a fault it makes."""
_TRIM_SCALE = 0.02
"""Turning the braking burn through an angle is thought as costly as a trim of this share of its Δv per radian."""


def corrected(course: Course, trip: Trip, fuel: float) -> tuple[Course, bool]:
    """What is left of a course, corrected as far as a small change on this much fuel can, and whether that will do."""
    ship, course = trip.ship, course.after(trip.ship.time)
    wait = course.boost.ignition - ship.time
    ignition = (ship.time + min(wait, turning_time(ship)), course.boost.ignition)
    shooting = Shooting(trip, course, Limits(fuel, ignition), caution=0.5)
    _free_what_can_still_change(shooting, course)
    shooting.heed_real_dynamics()
    unknowns, fault = mend(shooting, shooting.start, _TRUE, damping=3e-3)
    mended, speed = shooting.course(unknowns), fault * shooting.speed
    if mended.trim != ZERO and effort(norm(mended.trim), ship).burn > 0.3 * (mended.brake.ignition - ship.time):
        return course, False
    is_near = 0.5 * speed * shooting.time <= _FOR_THE_APPROACH[0] and speed <= _FOR_THE_APPROACH[1]
    return mended, is_near or fault <= _TOLERABLE


def _free_what_can_still_change(shooting: Shooting, course: Course) -> None:
    ship, scales = shooting.trip.ship, shooting.scales
    coast = course.brake.ignition - ship.time
    scales[THROTTLE] = 0.5
    if course.boost.ignition <= ship.time:
        scales[WAIT] = 0.0
    if course.boost.cutoff <= ship.time:
        scales[BOOST] = 0.0
        turn = ship.slew_time(angle_between(ship.pointing, course.brake.directions[0]), ALIGNED)
        shooting.low[COAST] = min(coast, turn)
        trim = effort(1e-3 * shooting.speed, ship)
        if coast > 4.0 * (turning_time(ship) + trim.burn):
            scales[TRIM] = _TRIM_SCALE * shooting.speed
    if coast <= 0.0:
        scales[COAST] = 0.0
