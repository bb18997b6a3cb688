"""The trajectories near a given one, as a problem for the targeter.

A trajectory is flown forward from the ship and backward from its goal, and the two halves must meet in the middle of
the coast (as Sims and Flanagan do). Each half then only climbs out of a gravity well, which is far more nearly linear
than falling into one. Both are flown about the smallest body that both ends go round.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from perilune_automation.guidance.burns import Piecewise, effort, fly_burn
from perilune_automation.guidance.kernels import Table
from perilune_automation.guidance.prediction import Trial
from perilune_automation.guidance.ship import Body, Cause
from perilune_automation.guidance.targeter import DIFFERENCE_STEP, Floats
from perilune_automation.maneuvers.transfer.brachistochrone.numeric import bundle
from perilune_automation.maneuvers.transfer.brachistochrone.trajectory import ALIGNED, Route, Trajectory, flip_time
from perilune_shared.orbits.formulae import circular_speed
from perilune_shared.orbits.vectors import Vector, angle_between, norm, unit, vector

WAIT, BOOST, COAST, BRAKE, THROTTLE, SKIP = range(6)
"""The first variables: four durations, the braking burn's throttle, and more coasting while the goal stands still."""
DURATIONS, TRIM, ORBIT, NODES = slice(0, 4), slice(6, 9), slice(9, 15), slice(15, None)
"""`TRIM` is an impulse now. `ORBIT` is where a circular orbit is joined: a direction from the centre, and of motion."""
TIME, FUEL = 6, 7
"""The residuals that can be minimised. The gap between the halves comes before them, and the margins after."""

_LARGEST_RESIDUAL = 1e3
_TRIM_SCALE = 0.02
"""Turning the braking burn through a radian is thought as costly as a trim of this share of its Δv."""


class Limits(NamedTuple):
    fuel: float
    ignition: tuple[float, float]
    """The earliest and the latest."""
    arrival: float = math.inf
    caution: float = 1.0
    """The share of the usual headroom that each body is given."""


class Shooting:
    """Its variables are offsets from the given trajectory, scaled to have like effects. A scale of zero fixes one."""

    equalities, inequalities = slice(0, 6), slice(8, None)

    def __init__(self, route: Route, given: Trajectory, limits: Limits, frozen_about: Body | None = None) -> None:
        """`frozen_about` frees `SKIP`, during which all motion about that body stands still."""
        ship, (boost, brake, throttle, end) = route.ship, given
        self.route, self.limits, self._given, self._frozen_about = route, limits, given, frozen_about or route.body
        self.time, self.fuel = brake.end - ship.time, max(given.fuel(ship), 1e-12 * ship.mass)
        self.speed = max(ship.delta_v_from(self.fuel), 1e-6)
        """These three are the units of the residuals."""
        spans = boost.start - ship.time, boost.duration, given.coast, brake.duration
        vectors = np.ravel([(0.0, 0.0, 0.0), *map(unit, end), *boost.directions, *brake.directions])
        self._origin, self._defect = np.concatenate([spans, [throttle, 0.0], vectors]), np.zeros(6)
        self._shares, self._is_braking = [_shares(boost), _shares(brake)], brake.start <= ship.time
        wells = (ship.body, route.body) if self._is_braking else (ship.body,), (route.body,)
        self._near = [np.array([*route.neighbours(limits.caution, *ends)], bundle.NEIGHBOUR) for ends in wells]
        self._scales = self._natural_scales()
        self._scales[SKIP] = 0.5 * self.time if frozen_about else 0.0
        self._low, self._high = np.full((2, len(self._origin)), [[-math.inf], [math.inf]])
        self._low[DURATIONS] = limits.ignition[0] - ship.time, 0.0, flip_time(ship), 0.0
        self._high[DURATIONS] = limits.ignition[1] - ship.time, *(3.0 * self.time + flip_time(ship),) * 3
        self._low[SKIP], self._high[SKIP] = -0.9 * given.coast, self.time
        self._low[THROTTLE], self._high[THROTTLE] = max(ship.vehicle.min_throttle, 0.1), 1.0

    def in_flight(self, keeps_margins: bool = False) -> "Shooting":
        """Fix what is past and add what the coarse model leaves out. The margins are the throttle and a trim."""
        ship, scales, (boost, brake, _, _) = self.route.ship, self._scales, self._given
        coast, scales[THROTTLE] = brake.start - ship.time, 0.0 if keeps_margins else 0.5
        scales[[WAIT, BOOST, COAST]] *= np.greater([boost.start, boost.end, brake.start], ship.time)
        if boost.end <= ship.time:
            self._low[COAST] = min(coast, ship.slew_time(angle_between(ship.pointing, brake.directions[0]), ALIGNED))
            if not keeps_margins and coast > 4.0 * (flip_time(ship) + effort(1e-3 * self.speed, ship).burn_time):
                scales[TRIM] = _TRIM_SCALE * self.speed
        trial, ahead = Trial(ship), self._halves(self._origin[None])[0]
        until = min(ahead["time"][0, -1].item(), brake.end)
        while ship.time < until and (command := fly_burn(self._given.burn(ship.time), ship)[1]):
            ship = trial.fly(command._replace(wake_time=min(until, command.wake_time or until)))
            if ship.cause in (Cause.CONTACT, Cause.FUEL_EMPTY):
                return self
        centre = np.ravel(self.route.system.state(ship.body, self.route.common, ship.time))
        self._defect = np.add(centre, [*ship.position, *ship.velocity]) - self._forward(self._origin[None], ahead)[0]
        return self

    @property
    def start(self) -> Floats:
        return np.zeros(np.count_nonzero(self._scales))

    @property
    def bounds(self) -> tuple[Floats, Floats]:
        scales = self._scales[free := self._scales != 0.0]
        return (self._low - self._origin)[free] / scales, (self._high - self._origin)[free] / scales

    def residuals(self, values: Floats) -> Floats:
        return np.asarray(self._evaluate(self.unscaled(values)[None])[0])

    def jacobian(self, values: Floats) -> Floats:
        rows, free = np.tile(self.unscaled(values), (len(values) + 1, 1)), np.flatnonzero(self._scales)
        rows[np.arange(1, len(rows)), free] += DIFFERENCE_STEP * self._scales[free]
        residuals = self._evaluate(rows)
        return np.asarray((residuals[1:] - residuals[0]).T / DIFFERENCE_STEP)

    def unscaled(self, values: Floats) -> Floats:
        """Every variable in its own unit, with those that are fixed."""
        row, free = self._origin.copy(), np.flatnonzero(self._scales)
        row[free] += values * self._scales[free]
        return row

    def trajectory(self, values: Floats) -> Trajectory:
        rows = self.unscaled(values)[None]
        boost, brake = (Piecewise(tuple(at[0].tolist()), tuple(map(vector, aims[0]))) for at, aims in self._burns(rows))
        end = self._ends(rows, np.array([brake.end]))[0]
        return Trajectory(boost, brake, rows[0, THROTTLE].item(), (vector(end), vector(end[3:])))

    def _evaluate(self, rows: Floats) -> Floats:
        """The residuals of each row of unscaled variables."""
        route, ship, (ahead, behind) = self.route, self.route.ship, self._halves(rows)
        arrival, flow = behind["time"][:, 0], ship.vehicle.thrust / ship.vehicle.exhaust_speed
        fuel, ends = (rows[:, BOOST] + rows[:, THROTTLE] * rows[:, BRAKE]) * flow, self._ends(rows, arrival)
        if route.body is not self._frozen_about:
            ends += _sampled(partial(route.system.state, route.body, self._frozen_about), arrival - rows[:, SKIP])
        if self._frozen_about is not route.common:
            ends += _sampled(partial(route.system.state, self._frozen_about, route.common), arrival)
        backward = self._fly(1, ends, np.maximum(ship.mass - fuel, 1e-3 * ship.mass), behind)
        gap = (self._forward(rows, ahead) + self._defect - backward) / self.speed
        gap[:, :3] /= 0.5 * self.time
        spent = (arrival - ship.time) / self.time, fuel / self.fuel
        spare = (self.limits.arrival - arrival) / self.time, (self.limits.fuel - fuel) / self.fuel
        slews = [_slew_margins(*burn, ship.vehicle.settling_time) for burn in self._burns(rows)]
        table = np.column_stack([gap, *spent, *spare, ahead["clearance"][:, :-1], behind["clearance"][:, :-1], *slews])
        return np.asarray(np.nan_to_num(table, nan=-_LARGEST_RESIDUAL).clip(-_LARGEST_RESIDUAL, _LARGEST_RESIDUAL))

    def _burns(self, rows: Floats) -> list[tuple[Floats, Floats]]:
        """The times and directions of each burn's nodes."""
        ends = self.route.ship.time + np.cumsum(rows[:, DURATIONS], axis=1)
        boost = ends[:, WAIT, None] + rows[:, BOOST, None] * self._shares[0]
        brake = ends[:, COAST, None] + rows[:, SKIP, None] + rows[:, BRAKE, None] * self._shares[1]
        directions, count = rows[:, NODES].reshape(len(rows), -1, 3), len(self._shares[0])
        return [(boost, directions[:, :count]), (brake, directions[:, count:])]

    def _halves(self, rows: Floats) -> tuple[Table, Table]:
        """The nodes of the forward and backward halves. Once the ship is braking, the forward half is all there is."""
        (boost, brake), thrust = self._burns(rows), self.route.ship.vehicle.thrust
        braking, arrival = thrust * rows[:, THROTTLE, None], brake[0][:, -1:]
        if self._is_braking:
            return _half(*brake, braking, arrival), _half(arrival, brake[1][:, -1:], 0.0, arrival)
        middle = 0.5 * (boost[0][:, -1:] + brake[0][:, :1])
        return _half(*boost, thrust, middle), _half(brake[0][:, ::-1], brake[1][:, ::-1], braking, middle)

    def _forward(self, rows: Floats, nodes: Table) -> Floats:
        starts = _sampled(partial(self.route.coast.state, self.route.common), nodes["time"][:, 0])
        starts[:, 3:] += rows[:, TRIM]
        return self._fly(0, starts, self.route.ship.mass, nodes)

    def _ends(self, rows: Floats, times: Floats) -> Floats:
        body, goal, radius = self.route.body, self.route.goal, self.route.radius
        if goal:
            return _sampled(lambda time: goal.state(body, max(time, self.route.ship.time)), times - rows[:, SKIP])
        up, ahead = _units(rows[:, ORBIT][:, :3]), rows[:, ORBIT][:, 3:]
        ahead = _units(ahead - up * np.sum(up * ahead, axis=1, keepdims=True))
        return np.hstack([radius * up, circular_speed(body.mu, radius) * ahead])

    def _fly(self, half: int, states: Floats, mass: Floats | float, nodes: Table) -> Floats:
        """Fill in the nodes' clearances. Most variables touch one half only, and for the other need not be flown."""
        members = np.column_stack([states, np.full(len(states), mass)])
        inputs = np.hstack([members, nodes.view(np.float64)])
        differs = (inputs != inputs[0]).any(axis=1)
        differs[0] = True
        flown, members, exhaust_speed = nodes[differs], members[differs], self.route.ship.vehicle.exhaust_speed
        records = members.view(bundle.MEMBER)[:, 0]
        bundle.propagate_bundle(*self.route.system.model, self._near[half], exhaust_speed, flown, records)
        rows = (np.cumsum(differs) - 1) * differs
        nodes["clearance"] = flown["clearance"][rows]
        return np.asarray(members[rows, :6])

    def _natural_scales(self) -> Floats:
        """Turning a node by δ wastes δ²/2 of its part of the Δv, so that sets its scale."""
        route, ship, (boost, brake, _, end) = self.route, self.route.ship, self._given
        scales, burning = np.zeros(len(self._origin)), max(boost.duration + brake.duration, 1e-9)
        pulls = ship.body.mu / norm(ship.position) ** 2, route.body.mu / norm(end[0]) ** 2
        wait, coast = (0.5 / (1.0 / self.time + pull / self.speed) for pull in (max(pulls), pulls[1]))
        scales[DURATIONS] = wait, min(0.5 * burning, 4.0 * coast), coast, min(0.5 * burning, 4.0 * coast)
        scales[ORBIT] = 0.0 if route.goal else 2.0
        parts = [np.convolve(np.diff(at), (0.5, 0.5)) / burning if at[1:] else [math.inf] for at, _ in (boost, brake)]
        scales[NODES] = np.repeat(np.maximum(np.concatenate(parts), 0.03) ** -0.5, 3)
        return scales


def _shares(burn: Piecewise) -> Floats:
    """How far through a burn each of its nodes is."""
    return np.subtract(burn.times, burn.start) / burn.duration if burn.duration else np.linspace(0, 1, len(burn.times))


def _half(times: Floats, directions: Floats, thrust: Floats | float, meeting: Floats) -> Table:
    """The nodes of a burn, and then of a coast to the meeting."""
    nodes = np.zeros((len(times), times.shape[1] + 1), bundle.NODE)
    nodes["time"][:, :-1], nodes["time"][:, -1:], nodes["clearance"] = times, meeting, 2.0
    nodes["direction"][:, :-1], nodes["thrust"][:, :-2] = directions, thrust
    return nodes


def _slew_margins(times: Floats, directions: Floats, settling_time: float) -> Floats:
    """A margin is negative where a burn swings round faster than the ship can slew."""
    spans, swings = np.abs(np.diff(times)), np.diff(_units(directions), axis=1)
    limit = 0.05 + 1.5 * spans / (spans + 2.0 * settling_time + 1e-3)
    return np.asarray(0.5 * (limit - np.sum(swings * swings, axis=2) / limit))


def _sampled(state_at: Callable[[float], tuple[Vector, Vector]], times: Floats) -> Floats:
    """The states at times that differ only by a difference step."""
    lags = times - times[0]
    first, lag = np.ravel(state_at(times[0].item())), np.abs(lags).max().item()
    rate = (np.ravel(state_at(times[0].item() + lag)) - first) / lag if lag else np.zeros(6)
    return np.asarray(first + lags[:, None] * rate)


def _units(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.sqrt(np.sum(vectors * vectors, axis=-1, keepdims=True)))
