"""The courses near a given one, as a vector of unknowns, and how far each is from being a solution.

A course is flown forward from the ship and backward from its goal, and the two halves must meet in the middle of the
coast (as Sims and Flanagan do). Each half then only climbs out of a gravity well, which is a far more linear
business than falling into one. Both are flown about the smallest body that both ends go round.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from perilune_automation.maneuvers.transfer.brachistochrone.course import Burn, Course, forecast, turning_time
from perilune_automation.maneuvers.transfer.brachistochrone.sketch import KNOT, MEMBER, sketch
from perilune_automation.maneuvers.transfer.brachistochrone.trip import Trip
from perilune_shared.dynamics.records import Table
from perilune_shared.orbits.vectors import Vector, norm, unit, vector
from perilune_shared.world.bodies import Body

Array = NDArray[np.float64]

WAIT, BOOST, COAST, BRAKE, THROTTLE, LAPS = range(6)
"""The first unknowns: four durations; the braking burn's throttle; and more coasting, as `laps` explains."""
DURATIONS, TRIM, ORBIT, KNOTS = slice(0, 4), slice(6, 9), slice(9, 15), slice(15, None)
"""`ORBIT` is where a course with no goal joins its circular orbit: a direction from the centre, and one of motion."""
MISS, TIME, FUEL, ROOM = slice(0, 6), 6, 7, slice(8, None)
"""What is measured: the gap between the halves, the time and the fuel, and margins that must not be negative."""

_NUDGE = 1e-6
_WILD = 1e3
"""No measure is taken to be larger than this, nor is a limit that is far off or absent."""


class Limits(NamedTuple):
    fuel: float
    ignition: tuple[float, float]
    """The earliest and the latest."""
    arrival: float = math.inf


class Shooting:
    """Unknowns are offsets from the given course, scaled so that each has a like effect. `free` picks them."""

    def __init__(self, trip: Trip, course: Course, limits: Limits, caution: float = 1.0) -> None:
        ship, (boost, brake, end, _) = trip.ship, course
        self.trip, self.limits, self._first = trip, limits, course
        self.time, self.fuel = course.arrival - ship.time, max(course.fuel(ship), 1e-12 * ship.mass)
        self.speed = max(course.delta_v(ship), 1e-6)
        """These three are the units of what is measured."""
        spans = boost.ignition - ship.time, boost.duration, course.coast, brake.duration
        vectors = np.ravel([(0.0, 0.0, 0.0), *map(unit, end), *boost.directions, *brake.directions])
        self._origin = np.concatenate([spans, [brake.throttle, 0.0], vectors])
        self._shares = [_shares(burn) for burn in (boost, brake)]
        self._is_braking = brake.ignition <= ship.time
        first_half = (ship.body, trip.body) if self._is_braking else (ship.body,)
        self._skies = trip.sky(first_half, caution), trip.sky((trip.body,), caution)
        self._defect, self._still_about = np.zeros(6), trip.body
        self.scales = self._natural_scales()
        self.low, self.high = np.full((2, len(self._origin)), [[-math.inf], [math.inf]])
        self.low[DURATIONS] = limits.ignition[0] - ship.time, 0.0, turning_time(ship), 0.0
        self.high[DURATIONS] = limits.ignition[1] - ship.time, *(3.0 * self.time + turning_time(ship),) * 3
        self.low[LAPS], self.high[LAPS] = -0.9 * spans[COAST], self.time
        self.low[THROTTLE], self.high[THROTTLE] = max(ship.vehicle.min_throttle, 0.1), 1.0

    @property
    def free(self) -> NDArray[np.intp]:
        return np.flatnonzero(self.scales)

    @property
    def start(self) -> Array:
        """The unknowns of the given course."""
        return np.zeros(len(self.free))

    @property
    def bounds(self) -> tuple[Array, Array]:
        origin, scales = self._origin[self.free], self.scales[self.free]
        return (self.low[self.free] - origin) / scales, (self.high[self.free] - origin) / scales

    def measure(self, unknowns: Array) -> Array:
        return np.asarray(self._measure(self._values(unknowns)[None])[0])

    def slopes(self, unknowns: Array) -> Array:
        """The Jacobian of `measure`."""
        values, free = np.tile(self._values(unknowns), (len(unknowns) + 1, 1)), self.free
        values[np.arange(1, len(values)), free] += _NUDGE * self.scales[free]
        measures = self._measure(values)
        return np.asarray((measures[1:] - measures[0]).T / _NUDGE)

    def course(self, unknowns: Array) -> Course:
        values = self._values(unknowns)[None]
        burns = [Burn(tuple(times[0].tolist()), tuple(map(vector, aims[0]))) for times, aims in self._burns(values)]
        boost, brake = burns[0], burns[1]._replace(throttle=values[0, THROTTLE].item())
        end = self._ends(values, np.array([brake.cutoff]))[0]
        return Course(boost, brake, (vector(end), vector(end[3:])), vector(values[0, TRIM]))

    def skip_laps(self, about: Body) -> None:
        """Free `LAPS`, during which all motion about this body stands still."""
        self.scales[LAPS], self._still_about = 0.5 * self.time, about

    def skipped(self, unknowns: Array) -> float:
        return float(self._values(unknowns)[LAPS])

    def heed_real_dynamics(self) -> None:
        """Add to the forward half whatever the sketch leaves out of the given course."""
        ship, (ahead, _) = self.trip.ship, self._knots(self._origin[None])
        if there := forecast(self._first, ship, min(ahead["time"][0, -1].item(), self._first.arrival)):
            centre = self.trip.system.state(there.body, self.trip.common, there.time)
            real = np.add(np.ravel(centre), [*there.position, *there.velocity])
            self._defect = real - self._forward(self._origin[None], ahead)[0]

    def _values(self, unknowns: Array) -> Array:
        values, free = self._origin.copy(), self.free
        values[free] += unknowns * self.scales[free]
        return values

    def _measure(self, values: Array) -> Array:
        trip, ship = self.trip, self.trip.ship
        ahead, behind = self._knots(values)
        arrival = behind["time"][:, 0]
        fuel = (values[:, BOOST] + values[:, THROTTLE] * values[:, BRAKE]) * ship.vehicle.thrust
        fuel /= ship.vehicle.exhaust_speed
        forward = self._forward(values, ahead) + self._defect
        ends = self._ends(values, arrival)
        if trip.body is not self._still_about:
            ends += _sampled(partial(trip.system.state, trip.body, self._still_about), arrival - values[:, LAPS])
        if self._still_about is not trip.common:
            ends += _sampled(partial(trip.system.state, self._still_about, trip.common), arrival)
        backward = self._fly(1, ends, np.maximum(ship.mass - fuel, 1e-3 * ship.mass), behind)
        gap = (forward - backward) / self.speed
        gap[:, :3] /= 0.5 * self.time
        spent = (arrival - ship.time) / self.time, fuel / self.fuel
        spare = (self.limits.arrival - arrival) / self.time, (self.limits.fuel - fuel) / self.fuel
        room = [knots["clearance"][:, :-1] for knots in (ahead, behind)]
        turns = [_turning_room(*burn, ship.vehicle.settling_time) for burn in self._burns(values)]
        measures = np.column_stack([gap, *spent, *spare, *room, *turns])
        return np.asarray(np.nan_to_num(measures, nan=-_WILD).clip(-_WILD, _WILD))

    def _burns(self, values: Array) -> list[tuple[Array, Array]]:
        """The times and directions of each burn's knots."""
        ends = self.trip.ship.time + np.cumsum(values[:, DURATIONS], axis=1)
        boost = ends[:, WAIT, None] + values[:, BOOST, None] * self._shares[0]
        brake = ends[:, COAST, None] + values[:, LAPS, None] + values[:, BRAKE, None] * self._shares[1]
        directions, count = values[:, KNOTS].reshape(len(values), -1, 3), len(self._shares[0])
        return [(boost, directions[:, :count]), (brake, directions[:, count:])]

    def _knots(self, values: Array) -> tuple[Table, Table]:
        """Of the forward half and the backward one. Once the ship is braking, the forward half is all there is."""
        boost, brake = self._burns(values)
        thrust = self.trip.ship.vehicle.thrust
        braking = thrust * values[:, THROTTLE, None]
        if self._is_braking:
            arrival = brake[0][:, -1:]
            return _half(*brake, braking, arrival), _half(arrival, brake[1][:, -1:], 0.0, arrival)
        middle = 0.5 * (boost[0][:, -1:] + brake[0][:, :1])
        return _half(*boost, thrust, middle), _half(brake[0][:, ::-1], brake[1][:, ::-1], braking, middle)

    def _forward(self, values: Array, knots: Table) -> Array:
        trip, ship = self.trip, self.trip.ship
        starts = _sampled(lambda time: trip.adrift.state(trip.common, max(time, ship.time)), knots["time"][:, 0])
        starts[:, 3:] += values[:, TRIM]
        return self._fly(0, starts, ship.mass, knots)

    def _ends(self, values: Array, times: Array) -> Array:
        body, goal, radius = self.trip.body, self.trip.goal, self.trip.radius
        if goal:
            return _sampled(lambda time: goal.state(body, max(time, self.trip.ship.time)), times - values[:, LAPS])
        up, ahead = np.split(values[:, ORBIT], 2, axis=1)
        up = _units(up)
        ahead = _units(ahead - up * np.sum(up * ahead, axis=1, keepdims=True))
        return np.hstack([radius * up, math.sqrt(body.mu / radius) * ahead])

    def _fly(self, half: int, states: Array, mass: Array | float, knots: Table) -> Array:
        """Fills in the knots' clearances. Most unknowns touch one half only, and for the other need not be flown."""
        members = np.empty((len(states), 7))
        members[:, :6], members[:, 6] = states, mass
        inputs = np.hstack([members, knots.view(np.float64)])
        is_own = (inputs != inputs[0]).any(axis=1)
        is_own[0] = True
        own_knots, members, exhaust_speed = knots[is_own], members[is_own], self.trip.ship.vehicle.exhaust_speed
        sketch(*self.trip.system.model, self._skies[half], exhaust_speed, own_knots, members.view(MEMBER)[:, 0])
        rows = (np.cumsum(is_own) - 1) * is_own
        knots["clearance"] = own_knots["clearance"][rows]
        return np.asarray(members[rows, :6])

    def _natural_scales(self) -> Array:
        """As they are for planning. Turning a knot by δ wastes δ²/2 of its part of the Δv, so that sets its scale."""
        trip, ship, course = self.trip, self.trip.ship, self._first
        scales, burning = np.zeros(len(self._origin)), max(course.boost.duration + course.brake.duration, 1e-9)
        pulls = ship.body.mu / norm(ship.position) ** 2, trip.body.mu / norm(course.end[0]) ** 2
        wait, coast = (0.5 / (1.0 / self.time + pull / self.speed) for pull in (max(pulls), pulls[1]))
        scales[DURATIONS] = wait, min(0.5 * burning, 4.0 * coast), coast, min(0.5 * burning, 4.0 * coast)
        scales[ORBIT] = 0.0 if trip.goal else 2.0
        parts = [
            np.convolve(np.diff(burn.times), (0.5, 0.5)) / burning if len(burn.times) > 1 else [math.inf]
            for burn in (course.boost, course.brake)
        ]
        scales[KNOTS] = np.repeat(np.maximum(np.concatenate(parts), 0.03) ** -0.5, 3)
        return scales


def _shares(burn: Burn) -> Array:
    """How far through a burn each of its knots is."""
    if burn.duration == 0.0:
        return np.linspace(0.0, 1.0, len(burn.times))
    return np.array([(time - burn.ignition) / burn.duration for time in burn.times])


def _half(times: Array, directions: Array, thrust: Array | float, meeting: Array) -> Table:
    """A burn, and then a coast to the meeting."""
    knots = np.zeros((len(times), times.shape[1] + 1), KNOT)
    knots["time"][:, :-1], knots["time"][:, -1:], knots["clearance"] = times, meeting, 2.0
    knots["direction"][:, :-1], knots["thrust"][:, :-2] = directions, thrust
    return knots


def _turning_room(times: Array, directions: Array, settling_time: float) -> Array:
    """Keeps a burn from swinging round faster than the ship can slew."""
    spans, swings = np.abs(np.diff(times)), np.diff(_units(directions), axis=1)
    limit = 0.05 + 1.5 * spans / (spans + 2.0 * settling_time + 1e-3)
    return np.asarray(0.5 * (limit - np.sum(swings * swings, axis=2) / limit))


def _sampled(state_at: Callable[[float], tuple[Vector, Vector]], times: Array) -> Array:
    """States at times that differ only by a nudge."""
    lags = times - times[0]
    first, lag = np.ravel(state_at(times[0].item())), np.abs(lags).max().item()
    rate = (np.ravel(state_at(times[0].item() + lag)) - first) / lag if lag else np.zeros(6)
    return np.asarray(first + lags[:, None] * rate)


def _units(vectors: Array) -> Array:
    return np.asarray(vectors / np.sqrt(np.sum(vectors * vectors, axis=-1, keepdims=True)))
