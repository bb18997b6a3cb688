"""Flies a course's next burn, and corrects the rest of the course from where the ship really is."""

import math

from perilune_automation.guidance.command import Command
from perilune_automation.guidance.ship import Ship
from perilune_automation.maneuvers.transfer.arcs.course import Course, Engine
from perilune_automation.maneuvers.transfer.arcs.ends import CLOSING_RATE, Destination, Origin
from perilune_automation.maneuvers.transfer.arcs.shooting import correct
from perilune_automation.maneuvers.transfer.arcs.voyage import Firing, Voyage
from perilune_automation.maneuvers.transfer.goals import Goal
from perilune_shared.dynamics.records import Attitude
from perilune_shared.orbits.vectors import cross, norm, scale

NEGLIGIBLE = 5e-3
"""A burn of fewer m/s is skipped."""
_OFF_COURSE = 1.0
_NOTICEABLE = 1e-3
"""An error in the thrust that is worth correcting the course for, in mid-burn."""


def last_look(course: Course, engine: Engine) -> float:
    """When the next burn gets its last correction, with time to turn even if that brings it forward."""
    return course.burns[0].ignition - 1.5 * engine.turning - 0.1 * engine.duration(norm(course.burns[0].push))


def has_moved(goal: Goal, course: Course, ship: Ship) -> bool:
    """Whether the goal will no longer be at the end of the course. Most news of a ship is only that it has turned."""
    end = course.knots[-1]
    position, velocity = goal.state(ship.world.system.bodies[end.body], max(course.end, ship.time))
    return CLOSING_RATE * math.dist(position, end.position) + math.dist(velocity, end.velocity) > _OFF_COURSE


def corrected(course: Course, ship: Ship, destination: Destination, engine: Engine) -> Course | None:
    earliest = min(ship.time + engine.turning, max(course.burns[0].ignition, ship.time))
    terms = course.terms._replace(earliest=earliest, latest=max(course.terms.latest, earliest))
    return correct(course._replace(terms=terms), Origin(ship), destination, engine, "coasting")


def is_much_dearer(course: Course, than: Course) -> bool:
    """Whether a correction has cost so much that a new plan might do better."""
    return course.delta_v > 1.1 * than.delta_v + 10.0


def aim(course: Course, engine: Engine) -> Command:
    burn = course.burns[0]
    return Command(Attitude.DIRECTION, burn.direction(-0.5 * engine.duration(norm(burn.push))), wake_time=burn.ignition)


def ignite(course: Course, ship: Ship, engine: Engine) -> Firing:
    size = norm(course.burns[0].push)
    duration = engine.duration(size)
    throttle = engine.full_throttle_time(size) / duration
    return Firing(ship.time + 0.5 * duration, throttle, ship.delta_v + size, (ship.time, ship.delta_v, ship.mass))


def steer(voyage: Voyage, ship: Ship) -> Command | None:
    """None once the accelerometer says that the burn is over."""
    course, firing = voyage.course, voyage.firing
    assert course is not None and firing is not None
    if ship.delta_v >= firing.cutoff - 1e-6:
        return None
    burn = course.burns[0]
    direction = burn.direction(ship.time - firing.middle)
    return Command(
        Attitude.DIRECTION, direction, cross(burn.spin, direction), firing.throttle, wake_delta_v=firing.cutoff
    )


def measured(voyage: Voyage, ship: Ship, destination: Destination | None) -> Voyage:
    """With the thrust that the engine has given since the last look. A surprise changes the rest of the burn."""
    course, firing = voyage.course, voyage.firing
    assert course is not None and firing is not None
    time, delta_v, mass = firing.since
    firing = firing._replace(since=(ship.time, ship.delta_v, ship.mass))
    if ship.time - time < 0.2 or not ship.throttle or mass - ship.mass < 1e-9 * mass:
        return voyage._replace(firing=firing)
    exhaust_speed = (ship.delta_v - delta_v) / math.log(mass / ship.mass)
    gain = exhaust_speed * (mass - ship.mass) / ((ship.time - time) * ship.throttle * ship.vehicle.thrust)
    if abs(gain / voyage.gain - 1.0) < _NOTICEABLE:
        return voyage._replace(firing=firing)
    engine, burn, left = Engine.of(ship, gain), course.burns[0], firing.cutoff - ship.delta_v
    if destination is not None and len(course.burns) > 1 and engine.duration(left) > 3.0 * engine.turning:
        push = scale(left, burn.direction(ship.time + 0.5 * engine.duration(left) - firing.middle))
        rest = course.resumed(burn._replace(ignition=ship.time, push=push), 1.0 - left / norm(burn.push))
        rest = rest._replace(terms=rest.terms._replace(earliest=ship.time))
        if better := correct(rest, Origin(ship), destination, engine, "burning"):
            course, firing = better, ignite(better, ship, engine)
    return voyage._replace(course=course, firing=firing, gain=gain)
