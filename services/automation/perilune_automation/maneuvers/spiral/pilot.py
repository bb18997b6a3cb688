"""Flies a spiral. An order keeps a `Spiral` in its state and calls `fly_spiral`, as it would keep and fly a burn.

Every wake-up works out the course afresh from the ship's state, so a new `Spiral()` takes up any flight where it is.
"""

import math
from typing import NamedTuple

from perilune_automation.guidance.command import Attitude, Command
from perilune_automation.guidance.engine import EngineEstimate
from perilune_automation.guidance.maneuver import Abort
from perilune_automation.guidance.ship import Cause, Ship, Status
from perilune_automation.maneuvers.spiral.goals import Course, Goal
from perilune_automation.maneuvers.spiral.orbits import PER_REVOLUTION
from perilune_automation.maneuvers.spiral.qlaw import BEARABLE_DRAG, drag_at, steering
from perilune_automation.maneuvers.spiral.train import Train, fly_train
from perilune_shared.orbits.vectors import Vector

_LEAST_OF_ESTIMATE = 0.85
"""No spiral takes less than this share of its estimated Δv."""
_SHARE_OF_COURSE, _SHARE_OF_SPEED, _MOST_PRECESSION = 0.15, 0.005, 0.15
"""One command spends at most these shares of the Δv to go and of the orbital speed, while J2 turns the orbit by at
most this angle."""
_MOST_PER_REVOLUTION = 0.04
"""The law is one of averages, so the engine pulses rather than give more than this share of the speed in one turn."""
_MEASURABLE = 0.01
"""The first command, by which the engine is measured, gives at least this many m/s."""
_MOST_DECAY = 1e-4
"""A waiting ship looks again once drag may have taken this share of its speed."""
_PATIENCE, _PATIENT_REVOLUTIONS = 0.5, 30.0
"""A spiral is given up if it gets no nearer on this share of the Δv to go, and this many revolutions of thrust more."""
_MOST_TRAINS = 20


class Pulsing(NamedTuple):
    """One steering law, flown at a share of the engine's thrust by turning it on and off."""

    weights: tuple[Vector, Vector]
    spans: tuple[float, float]
    """How long the engine is on, and then off."""
    left: int
    """How many spans are to come, of both kinds."""


class Spiral(NamedTuple):
    engine: EngineEstimate = EngineEstimate()
    has_fired: bool = False
    pulsing: Pulsing | None = None
    train: Train | None = None
    trains: int = 0
    waited: float = 0.0
    """How long the ship has waited for its target's node and phase."""
    to_go: float = math.inf
    arrival: float = math.inf
    """The Δv that was left at the last look, and when the ship was then to arrive."""
    least_to_go: float = math.inf
    gained_at: float = 0.0
    """The reading of `Ship.delta_v` when it last got nearer."""

    def in_words(self, ship: Ship) -> str:
        doing = "trimming" if self.train else "spiralling" if ship.throttle or self.pulsing else "drifting"
        if self.to_go == math.inf:
            return doing
        return f"{doing}, about {self.to_go:,.0f} m/s and {max(self.arrival - ship.time, 0.0) / 86_400.0:,.1f} d to go"


def fly_spiral(spiral: Spiral, goal: Goal, ship: Ship, force: bool) -> tuple[Spiral, Command | None]:
    """The spiral as it now stands, which the phase must keep, and its command. There is none once the goal is met."""
    _require_orbit(goal, ship)
    engine = spiral.engine.updated(ship)
    spiral, ship = spiral._replace(engine=engine), engine.applied(ship)
    if ship.cause == Cause.NEWS:  # its target may have moved away
        spiral = spiral._replace(pulsing=None, least_to_go=math.inf, trains=0)
    if spiral.pulsing and spiral.pulsing.left:
        return _pulse(spiral, spiral.pulsing, ship)
    if spiral.train:
        train, command = fly_train(spiral.train, goal.miss, ship)
        if command:
            return spiral._replace(train=train), command
    if goal.is_met(ship):
        return spiral, None
    course = goal.course(ship, spiral.waited)
    spiral, period = _with_progress(spiral._replace(train=None, pulsing=None), course, ship), course.orbit.period
    if course.train:
        train, command = fly_train(course.train, goal.miss, ship)
        return spiral._replace(train=train, trains=spiral.trains + 1), command or Command(wake_time=ship.time)
    if _LEAST_OF_ESTIMATE * course.delta_v > ship.delta_v_left and ship.is_in_safe_orbit and not force:
        needs = f"it needs about {course.delta_v:,.0f} m/s more and has {ship.delta_v_left:,.0f} m/s"
        raise Abort("insufficient_fuel", f"{needs}, so it has stopped in a safe orbit about {ship.body.name}")
    if course.wait > period / PER_REVOLUTION:
        decay = _MOST_DECAY * course.orbit.speed / max(drag_at(ship, course.orbit.periapsis), 1e-30)
        wait = min(course.wait, max(period, min(0.5 * course.wait, decay)))
        return spiral._replace(waited=spiral.waited + wait), Command(wake_time=ship.time + wait)
    spiral, command = _thrust(spiral, course, ship)
    if (air := ship.body.atmosphere) and drag_at(ship, course.orbit.periapsis) > BEARABLE_DRAG * ship.max_acceleration:
        command = command._replace(wake_altitude=air.top)
    return spiral, command


def _thrust(spiral: Spiral, course: Course, ship: Ship) -> tuple[Spiral, Command]:
    """Thrust is spread over whole revolutions, in which its periodic effects cancel. The engine is measured first."""
    orbit, period, hold = course.orbit, course.orbit.period, _longest_hold(course, ship)
    duty = min(_MOST_PER_REVOLUTION * orbit.speed / ship.max_acceleration, course.turn_back, period) / period
    if not spiral.has_fired:
        hold = min(hold, max(period / PER_REVOLUTION**2, ship.burn_time(_MEASURABLE)))
    elif duty < 1.0:
        span = period / PER_REVOLUTION
        count = max(int(min(hold / duty, period) / span + 1e-9), 1)
        weights = steering(orbit, course.aim, course.room, count * span)
        return _pulse(spiral, Pulsing(weights, (duty * span, (1.0 - duty) * span), 2 * count), ship)
    elif hold > period:
        hold = period * math.floor(min(hold, course.turn_back) / period)
    command = _burning(steering(orbit, course.aim, course.room, hold), ship.time + hold)
    engine = spiral.engine if spiral.has_fired else spiral.engine.watching(ship, command)
    return spiral._replace(engine=engine, has_fired=True), command


def _pulse(spiral: Spiral, pulsing: Pulsing, ship: Ship) -> tuple[Spiral, Command]:
    is_off = pulsing.left % 2
    command = _burning(pulsing.weights, ship.time + pulsing.spans[is_off])._replace(throttle=1.0 - is_off)
    return spiral._replace(pulsing=pulsing._replace(left=pulsing.left - 1)), command


def _burning(weights: tuple[Vector, Vector], until: float) -> Command:
    return Command(Attitude.PRIMER, *weights, throttle=1.0, wake_time=until, longest_burn=math.inf)


def _longest_hold(course: Course, ship: Ship) -> float:
    """How long one command may thrust. It is less than a revolution only where that could bring the ship too low."""
    orbit, room, thrust = course.orbit, course.room, ship.max_acceleration
    delta_v = min(_SHARE_OF_COURSE * course.delta_v, _SHARE_OF_SPEED * orbit.speed)
    precession = max(float(abs(orbit.precession).max()), 1e-30)
    wanted = max(min(delta_v / thrust, _MOST_PRECESSION / precession), orbit.period)
    clearance = max(orbit.periapsis - room.floor, 0.0) + room.band
    safe = 0.25 * orbit.speed * clearance / (orbit.periapsis * thrust)  # an apsis moves by 4·Δv/v at the very most
    return min(wanted, max(safe, orbit.period / PER_REVOLUTION**2))


def _require_orbit(goal: Goal, ship: Ship) -> None:
    body = ship.body
    if ship.status == Status.LANDED or ship.apsides[1] >= body.soi:
        raise Abort("left_orbit", f"the ship is no longer in an orbit that {body.name} holds")
    if not goal.is_in_reach(ship):
        raise Abort("left_orbit", f"the ship is at {body.name}, and its goal is no longer in an orbit there")
    if body.atmosphere and ship.altitude < body.atmosphere.top + 1.0:
        drag = f"its drag is {drag_at(ship, body.clear_radius) / ship.max_acceleration:,.1f} times its thrust"
        raise Abort("insufficient_thrust", f"the ship has sunk into {body.name}'s atmosphere, where {drag}")


def _with_progress(spiral: Spiral, course: Course, ship: Ship) -> Spiral:
    """The spiral with a note of how far it has to go. It aborts one that has long stopped gaining."""
    if course.delta_v < spiral.least_to_go:
        spiral = spiral._replace(least_to_go=course.delta_v, gained_at=ship.delta_v)
    wasted = ship.delta_v - spiral.gained_at
    if wasted > _PATIENCE * spiral.least_to_go + _PATIENT_REVOLUTIONS * course.orbit.period * ship.max_acceleration:
        reason = f"its last {wasted:,.0f} m/s about {ship.body.name} have brought the ship no nearer"
        raise Abort("no_convergence", f"{reason}, and {course.delta_v:,.0f} m/s are left to go")
    if spiral.trains >= _MOST_TRAINS:
        reason = f"the orbit about {ship.body.name} is perturbed faster than the engine can trim it"
        raise Abort("no_convergence", f"{reason}, with {course.delta_v:,.1f} m/s left to go")
    return spiral._replace(to_go=course.delta_v, arrival=ship.time + course.duration)
