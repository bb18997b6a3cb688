"""What a spiral is for: an orbit to reach, or a craft to meet. Each gives the course from wherever the ship is."""

import math
from typing import NamedTuple

from perilune_automation.guidance.maneuver import Abort
from perilune_automation.guidance.points import Point, offset
from perilune_automation.guidance.ship import Ship
from perilune_automation.maneuvers.orbit_change.target_orbit import TargetOrbit
from perilune_automation.maneuvers.spiral.orbits import PER_REVOLUTION, Orbit, coming_revolution, mean_orbit
from perilune_automation.maneuvers.spiral.phasing import plan_phasing, price_of_time
from perilune_automation.maneuvers.spiral.qlaw import Room, delta_v_to_go, slowest_speed
from perilune_automation.maneuvers.spiral.train import Miss, Train, plan_train
from perilune_shared.orbits.vectors import along, angle_about, cross, dot, norm, perpendicular, rotate, scale, unit

_LINEAR = 0.03
"""Gauss's equations are near enough to linear, for a train, over this share of the orbital speed."""
_TRAIN_THRUST, _TRAIN_TIME = 2.0, 6.0
"""A train takes over once the course has at most this many revolutions of thrust, and this many in all."""
_TRAIN_LENGTHS = (2, 3, 4, 6, 8, 12)
"""The numbers of revolutions that are tried for a train."""
_ROUND = 0.05
"""With more eccentricity than this, a spiral ends in the outer half of its orbit, where J2 moves the elements least."""
_TOWARDS_NODE = 0.002
"""A circular orbit that is to be eccentric starts with its apsides at its nodes, by a lean of this share of the way."""
_APPROACH_THRUST, _APPROACH_SPEED = 0.05, 2e-4
"""What is left to the approach takes at most this share of a revolution's thrust, and this of the orbital speed."""
_ALONGSIDE = 50.0
"""Within this many metres of its target, a spiral has nothing to do."""


class Course(NamedTuple):
    """The way on from one wake-up. A train, if there is one, finishes it."""

    orbit: Orbit
    aim: Orbit
    room: Room
    delta_v: float
    duration: float
    train: Train | None = None
    wait: float = 0.0
    """How long to coast before any more thrust."""
    turn_back: float = math.inf
    """How much thrust, in seconds, brings the ship to a drift orbit from which it will turn back."""

    def is_for_a_train(self, ship: Ship) -> bool:
        most = min(_TRAIN_THRUST * self.orbit.period * ship.max_acceleration, _LINEAR * self.orbit.speed)
        return self.delta_v <= most and self.duration <= _TRAIN_TIME * self.orbit.period


class ToOrbit(NamedTuple):
    """An orbit with given apsides and perhaps a given inclination. Its node and its periapsis may be anywhere."""

    orbit: TargetOrbit

    def is_met(self, ship: Ship) -> bool:
        return self.orbit.is_reached(ship)

    def is_in_reach(self, ship: Ship) -> bool:
        """Whether it is a closed orbit about the ship's body."""
        return self.orbit.body == ship.body.index and self.orbit.apoapsis < ship.body.soi

    def miss(self, ship: Ship) -> Miss:
        """The wanted orbit is the nearest of all those that would do."""
        orbit, wanted = Orbit.of(self.orbit.seen(ship)), self.orbit
        node = cross(ship.body.pole, orbit.normal)
        node = unit(node) if norm(node) > 1e-9 else perpendicular(orbit.normal)
        tilt = 0.0 if wanted.inclination is None else wanted.inclination - orbit.inclination
        lean = _TOWARDS_NODE * max(wanted.eccentricity - norm(orbit.eccentricity), 0.0)
        apsis = unit(along(orbit.eccentricity, math.copysign(lean, dot(node, orbit.eccentricity)), node))
        normal, eccentricity = rotate(orbit.normal, node, tilt), scale(wanted.eccentricity, rotate(apsis, node, tilt))
        return Miss(orbit, Orbit.sized(ship.body, 0.5 * (wanted.apoapsis + wanted.periapsis), normal, eccentricity))

    def course(self, ship: Ship, waited: float) -> Course:
        """The goal need hold only for a moment, so the course is to the point of a revolution where it is nearest."""
        samples, (now, wanted, _) = coming_revolution(ship), self.miss(ship)
        room, inmost = Room.on_the_way(ship, wanted), now.semi_major_axis * (norm(now.eccentricity) > _ROUND)
        misses = {k: self.miss(one)[:2] for k, one in enumerate(samples) if norm(one.position) >= inmost}
        slowest = slowest_speed(now, room)
        delta_v, best = min((delta_v_to_go(*orbits, slowest), k) for k, orbits in misses.items())
        node, periapsis = ((ship.time - samples[best].time) * now.precession).tolist()
        orbit, aim = (one.precessed(node, periapsis) for one in misses[best])
        course = Course(orbit, aim, room, delta_v, ship.burn_time(delta_v))
        if course.is_for_a_train(ship):
            lengths = [revolutions * PER_REVOLUTION + best for revolutions in _TRAIN_LENGTHS[:3]]
            return course._replace(train=plan_train(ship, self.miss, lengths, price_of_time(ship, orbit)))
        return course._replace(train=Train((samples[best].time,))) if self.is_met(samples[best]) else course


class ToCraft(NamedTuple):
    """A place beside a craft or a Lagrange point, near enough for the approach to finish."""

    point: Point
    max_wait: float = math.inf

    def is_met(self, ship: Ship) -> bool:
        (distance, speed), period = map(norm, offset(self.point, ship)), ship.circular_period
        most = min(_APPROACH_THRUST * ship.max_acceleration * period, _APPROACH_SPEED * norm(ship.velocity))
        return max(distance * math.tau / period, speed) <= max(most, _ALONGSIDE * math.tau / period)

    def is_in_reach(self, ship: Ship) -> bool:
        """Whether it is in a safe orbit about the ship's body."""
        return self.point.body(ship.time) is ship.body and self._as_ship(ship).is_in_safe_orbit

    def miss(self, ship: Ship) -> Miss:
        craft = self._as_ship(ship)
        if craft.apsides[1] >= ship.body.soi:
            raise Abort("unreachable", f"{self.point.name} is leaving its orbit about {ship.body.name}")
        orbit, wanted = Orbit.of(ship), Orbit.of(craft)
        ahead = wanted.carried(wanted.mean_direction(craft.position), orbit)
        return Miss(orbit, wanted, angle_about(orbit.normal, orbit.mean_direction(ship.position), ahead))

    def course(self, ship: Ship, waited: float) -> Course:
        own, target, lead = mean_orbit(ship), mean_orbit(self._as_ship(ship)), self.miss(ship).lead or 0.0
        room = Room.on_the_way(ship, target)
        plan = plan_phasing(ship, own, target, lead, room, max(self.max_wait - waited, 0.0))
        course = Course(own, plan.aim, room, plan.delta_v, plan.duration, None, plan.wait, plan.turn_back)
        if course.is_for_a_train(ship):
            lengths = [revolutions * PER_REVOLUTION for revolutions in _TRAIN_LENGTHS]
            return course._replace(train=plan_train(ship, self.miss, lengths, price_of_time(ship, own)))
        return course

    def _as_ship(self, ship: Ship) -> Ship:
        position, velocity = self.point.state(ship.body, ship.time)
        return ship.changed(ship.vehicle._replace(drag_area=0.0), position=position, velocity=velocity)


Goal = ToOrbit | ToCraft
