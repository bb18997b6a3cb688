"""Plans how a spiral gets to its target's node and phase: out to a drift orbit, a wait there, and on to the target.

In an orbit of another size the ship gains or loses on its target, and J2 turns the two planes at different rates. Each
drift orbit and wait that ends in phase is priced, with whatever turn of the plane it leaves to the engine. The plan is
made afresh at every wake-up, so it needs to be exact only as it runs out.
"""

import math
from typing import NamedTuple

import numpy as np

from perilune_automation.guidance.ship import Ship
from perilune_automation.guidance.targeter import Floats
from perilune_automation.maneuvers.spiral.orbits import Orbit, drift_rates
from perilune_automation.maneuvers.spiral.qlaw import PER_TILT, Room, drag_at, reshaping
from perilune_shared.orbits.formulae import circular_speed
from perilune_shared.orbits.vectors import angle_about, norm

_OFFSETS = np.geomspace(2e-5, 0.4, 48)
"""The drift orbits that are tried, by how much faster or slower than the target's they are."""
_SHARES_OF_WAIT = np.array([0.0, 0.4, 0.7, 0.9, 0.97, 1.0])[:, None]
"""The waits that are tried in each, as shares of the one after which the nodes would meet by themselves."""
_SHARE_OF_THRUST, _SHARE_OF_SPEED = 0.05, 2e-4
"""A day sooner is worth this share of a day's thrust, and a revolution at most this share of the orbital speed."""
_LATENESS = 0.02
"""A ship may leave this share of its last leg too late, and a quarter of a revolution more. The train makes it up."""
_IN_HAND = 0.05
"""A wait is cut short by this share of the last leg. An early ship can wait on the way, but a late one pays."""
_OVERDUE = 100.0
"""Time past the order's `max_wait`, and Δv past what the ship has, cost this many times as much."""
_SPENDABLE = 0.95
"""A plan may count on this share of the ship's Δv."""
_ITERATIONS, _UNSETTLED = 4, 2.0
"""Δv that a plan has no time for, after this many iterations, is charged this many times more."""
_NEARLY_THERE = 0.05
"""A ship is in its drift orbit once it is within this share of a revolution's thrust."""


class Phasing(NamedTuple):
    aim: Orbit
    """The orbit to steer for: the target's, turned by the drift to come, and sized as if the two legs were one."""
    delta_v: float
    duration: float
    wait: float = 0.0
    """How long to coast now."""
    turn_back: float = math.inf
    """How long to thrust before the ship reaches a drift orbit that is out of its way."""


def price_of_time(ship: Ship, orbit: Orbit) -> float:
    """The Δv that it is worth to arrive a second sooner."""
    return min(_SHARE_OF_THRUST * ship.max_acceleration, _SHARE_OF_SPEED * orbit.speed / orbit.period)


def plan_phasing(ship: Ship, own: Orbit, target: Orbit, lead: float, room: Room, may_wait: float) -> Phasing:
    """The cheapest plan between two mean orbits, for a target that is ahead by the angle `lead`."""
    legs = _Legs(own, target, _drift_speeds(own, target, room))
    plans, price = _plans_in_phase(ship, legs, lead), price_of_time(ship, own)
    drag = np.array([drag_at(ship, radius) for radius in legs.periapsis.tolist()])
    spent = plans.delta_v + drag * np.abs(plans.wait) + _UNSETTLED * ship.max_acceleration * plans.shortfall
    excess = np.maximum(spent - _SPENDABLE * ship.delta_v_left, 0.0) + price * np.maximum(plans.wait - may_wait, 0.0)
    cost = spent + price * (plans.thrusting + np.abs(plans.wait)) + _OVERDUE * excess
    row, best = np.unravel_index(np.argmin(cost), cost.shape)
    delta_v, thrusting, wait, _ = (float(column[row, best]) for column in plans)

    _, node, periapsis = (legs.mean_drift[:, best] * thrusting + legs.drift_there[:, best] * wait).tolist()
    plan = Phasing(target.precessed(-node, -periapsis), delta_v, thrusting + max(wait, 0.0))
    if (first_leg := float(legs.share[best]) * thrusting) < _NEARLY_THERE * own.period:
        in_hand = min(_IN_HAND * thrusting, math.pi / abs(float(legs.drift_there[0, best])))
        return plan._replace(wait=max(wait - in_hand, 0.0))
    if (length := float(legs.length[best])) <= abs(target.speed - own.speed) * (1.0 + 1e-9):
        return plan
    speed = max(own.speed + math.copysign(length, legs.speed[best] - own.speed), 0.1 * own.speed)
    unfolded = Orbit.sized(own.body, own.body.mu / speed**2, plan.aim.normal, plan.aim.eccentricity)
    return plan._replace(aim=unfolded, turn_back=first_leg)


class _Plans(NamedTuple):
    """Each has a row for each share of the wait, and a column for each drift orbit."""

    delta_v: Floats
    thrusting: Floats
    wait: Floats
    shortfall: Floats
    """By how many seconds `thrusting` is still too short for the Δv."""


def _plans_in_phase(ship: Ship, legs: "_Legs", lead: float) -> _Plans:
    """The time under thrust sets the drift of the node, which sets the Δv and so that time. So it is iterated."""
    own, (gaining, turning, _), (gaining_there, turning_there, _) = legs.own, legs.mean_drift, legs.drift_there

    def thrust_time(delta_v: Floats) -> Floats:
        return np.asarray(ship.burn_time(math.inf) * -np.expm1(-delta_v / ship.vehicle.exhaust_speed))

    lap, node_gap = math.tau / np.abs(gaining_there), legs.node_gap
    thrusting, shortfall = thrust_time(legs.delta_v(0.0 if own.body.j2_area else node_gap)), np.zeros(1)
    wait = _SHARES_OF_WAIT * _time_to_turn(node_gap - turning * thrusting, turning_there)
    for _ in range(_ITERATIONS):
        thrusting, wait = thrusting + shortfall, wait - shortfall * gaining / gaining_there  # for the same drift in all
        in_phase = (lead - gaining * thrusting) / gaining_there
        soonest = np.ceil((-_LATENESS * (1.0 - legs.share) * thrusting - 0.25 * own.period - in_phase) / lap)
        wait = in_phase + lap * np.maximum(np.round((wait - in_phase) / lap), soonest)
        delta_v = legs.delta_v(node_gap - turning * thrusting - turning_there * wait)
        shortfall = np.maximum(thrust_time(delta_v) - thrusting, 0.0)
    return _Plans(delta_v, thrusting, wait, shortfall)


def _drift_speeds(own: Orbit, target: Orbit, room: Room) -> Floats:
    """The speeds of the drift orbits that there is room for. The first is that of the ship's own."""
    mu, eccentricity = own.body.mu, max(norm(own.eccentricity), norm(target.eccentricity))
    speeds = target.speed * np.concatenate([1.0 + _OFFSETS, 1.0 - _OFFSETS])
    fastest = max(circular_speed(mu, room.floor / (1.0 - eccentricity)), own.speed)
    slowest = min(circular_speed(mu, room.ceiling), 0.9 * target.speed, own.speed)
    return np.concatenate([[own.speed], speeds[(slowest <= speeds) & (speeds <= fastest)]])


def _time_to_turn(angle: Floats, rate: Floats) -> Floats:
    """How long a steady rate takes to turn through an angle, the long way round if it must. With no rate it is zero."""
    return np.divide(np.mod(np.sign(rate) * angle, math.tau), np.abs(rate), out=np.zeros_like(rate), where=rate != 0.0)


class _Legs:
    """The two legs by way of each drift orbit. The plane and the shape change evenly along them."""

    def __init__(self, own: Orbit, target: Orbit, speed: Floats) -> None:
        self.own, self._target, self.speed = own, target, speed
        self.length = np.abs(speed - own.speed) + np.abs(speed - target.speed) + 1e-12
        self.share = share = np.abs(speed - own.speed) / self.length
        """The first leg's share of the thrust."""
        ends = [(orbit.speed, norm(orbit.eccentricity), orbit.inclination) for orbit in (own, target)]
        start, end = np.array(ends)[:, :, None] + 0.0 * speed
        there = start + share * (end - start)
        there[0] = speed
        self.periapsis = own.body.mu / speed**2 * (1.0 - there[1])
        nodes = np.stack([start, 0.5 * (start + there), there, 0.5 * (there + end), end], axis=1)
        drift = drift_rates(own.body, *nodes)
        drift = drift - drift[:, -1:]
        simpson = np.array([share, 4.0 * share, 1.0 + 0.0 * share, 4.0 * (1.0 - share), 1.0 - share]) / 6.0
        self.mean_drift, self.drift_there = (simpson * drift).sum(axis=1), drift[:, 2]
        """How fast the ship gains on the target in phase, node and periapsis: under thrust, and as it waits."""
        self.drift_there[0] += np.where(self.drift_there[0] == 0.0, 1e-30, 0.0)
        self.node_gap = angle_about(own.body.pole, own.momentum, target.momentum)
        self._reshaping = reshaping(own, target.precessed(-self.node_gap, 0.0))

    def delta_v(self, node_gap: Floats | float) -> Floats:
        """Edelbaum's Δv over both legs, with this angle between the nodes left to the engine."""
        first, last = self.own.inclination, self._target.inclination
        haversine = math.sin(0.5 * (last - first)) ** 2 + math.sin(first) * math.sin(last) * np.sin(0.5 * node_gap) ** 2
        angle = np.hypot(2.0 * PER_TILT * np.arcsin(np.sqrt(np.minimum(haversine, 1.0))), self._reshaping)
        chord = 2.0 * math.sqrt(self.own.speed * self._target.speed) * np.sin(0.5 * np.minimum(angle, math.pi))
        return np.asarray(np.hypot(self.length, chord))
