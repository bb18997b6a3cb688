"""The end of a spiral: a train of pulses over a few revolutions, where averaging over each would be too rough.

The miss that the pulses must remove is that of a coast to the train's end, through the real dynamics. Their effect on
it comes from Gauss's variational equations. The pulses are those with the least sum of squares, which costs no more
than Edelbaum's steering, and they are solved afresh before each. An engine that cannot throttle flies them as well.
"""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from perilune_automation.guidance.burns import Burn, Inertial, fly_burn
from perilune_automation.guidance.command import Command
from perilune_automation.guidance.kernels import Table
from perilune_automation.guidance.prediction import survey
from perilune_automation.guidance.ship import Ship, rows
from perilune_automation.guidance.targeter import Floats
from perilune_automation.maneuvers.spiral.orbits import PER_REVOLUTION, Orbit, even_times
from perilune_shared.orbits.vectors import Vector, cross, dot, norm, perpendicular, sub, unit, vector

_PLANNED_DUTY = 0.7
"""A train is planned with the engine on for at most this share of any interval. The rest is left for corrections."""
_OPEN_LOOP = 3 * PER_REVOLUTION // 4
"""The last pulses are not solved afresh: less than this much of a revolution cannot correct every element cheaply."""
_SHORTEST_PULSE = 1e-3
"""A pulse of fewer seconds than this is left out."""


class Miss(NamedTuple):
    """How a ship stands to its goal at some time."""

    orbit: Orbit
    wanted: Orbit
    lead: float | None = None
    """The angle by which it should be further on, if that counts."""


Measure = Callable[[Ship], Miss]


class Train(NamedTuple):
    edges: tuple[float, ...]
    """The times between which the remaining pulses fall, one to an interval. The last is the end."""
    pulses: tuple[Vector, ...] = ()
    burn: Burn | None = None
    """The pulse in hand."""

    @property
    def delta_v(self) -> float:
        return sum(map(norm, self.pulses))


def plan_train(ship: Ship, measure: Measure, lengths: Iterable[int], price_of_time: float) -> Train | None:
    """The cheapest train that the engine can fly with one of these numbers of pulses, or None if it can fly none."""
    counts = sorted(lengths)
    times = even_times(ship, 2 * counts[-1] + 1, 2 * PER_REVOLUTION)
    path, trains = survey(ship, times), []
    for count in (count for count in counts if 2 * count < len(path)):
        edges = times[: 2 * count + 1 : 2]
        pulses, duty = _solve(ship, measure, edges, path[[*range(1, 2 * count, 2), 2 * count]])
        if duty <= _PLANNED_DUTY:
            trains.append(Train(tuple(edges.tolist()), pulses))
    return min(trains, key=lambda train: train.delta_v + price_of_time * train.edges[-1], default=None)


def fly_train(train: Train, measure: Measure, ship: Ship) -> tuple[Train, Command | None]:
    """The train as it now stands, and its command. There is none once it is over, or has become too much to fly."""
    while True:
        if train.burn:
            burn, command = fly_burn(train.burn, ship)
            if command:
                return train._replace(burn=burn), command._replace(longest_burn=math.inf)
        if not train.pulses:
            return Train(train.edges), Command(wake_time=train.edges[-1]) if ship.time < train.edges[-1] else None
        edges, pulses = np.array(train.edges), train.pulses
        middles = 0.5 * (edges[:-1] + edges[1:])
        if len(pulses) >= _OPEN_LOOP:
            if ship.time >= middles[0] or len(path := survey(ship, [*middles, edges[-1]])) < len(edges):
                return train, None
            pulses, duty = _solve(ship, measure, edges, path)
            if duty > 1.0:
                return train, None
        duration = ship.burn_time(size := norm(pulses[0]))
        burn = Burn(float(middles[0]) - 0.5 * duration, size, Inertial(unit(pulses[0])))
        train = Train(train.edges[1:], pulses[1:], burn if duration > _SHORTEST_PULSE else None)


def _solve(ship: Ship, measure: Measure, edges: Floats, path: Table) -> tuple[tuple[Vector, ...], float]:
    """A pulse for each point of a coasting path but its end, and the greatest share of its interval that any takes."""
    end = Ship(ship.context, next(rows(path[-1:])))
    if end.apsides[1] >= end.body.soi:
        return (), math.inf
    orbit, wanted, lead = measure(end)
    axes = (first := perpendicular(orbit.momentum)), cross(orbit.normal, first)
    reshape = sub(wanted.carried(wanted.eccentricity, orbit), orbit.eccentricity)
    resize = (1.0 - orbit.period / wanted.period) / 1.5  # ln a, in the form that is linear in the mean motion
    miss = [resize, *(dot(change, axis) for change in (reshape, wanted.normal) for axis in axes)]
    intervals, effects = np.diff(edges), _effects(orbit, axes, path[:-1], end.time - path["time"][:-1])
    gramian = np.einsum("ikx,k,jkx->ij", effects, intervals, effects)
    costates = np.linalg.solve(gramian[:5, :5], miss)
    if lead is not None:  # of all the whole laps that it might add, the cheapest is the nearest to gaining it anyway
        anyway = gramian[5, :5] @ costates
        costates = np.linalg.solve(gramian, [*miss, anyway + math.remainder(lead - anyway, math.tau)])
    accelerations = np.tensordot(costates, effects[: len(costates)], 1)
    duty = float(np.linalg.norm(accelerations, axis=1).max()) / ship.max_acceleration
    return tuple(map(vector, (accelerations * intervals[:, None]).tolist())), duty


def _effects(orbit: Orbit, axes: tuple[Vector, Vector], path: Table, time_left: Floats) -> Floats:
    """What a pulse at each point does by the end: to ln a, to e and the normal along two axes, and to the phase."""
    mu, r, v = orbit.body.mu, path["position"], path["velocity"]
    motion, climbing, momenta = math.tau / orbit.period, (r * v).sum(axis=1)[:, None], np.cross(r, v)
    size = 2.0 * orbit.semi_major_axis / mu * v
    node = -3.5 * orbit.precession[0] * time_left[:, None] * size

    def on_eccentricity(axis: Vector) -> Floats:
        return np.asarray((2.0 * (r @ axis)[:, None] * v - (v @ axis)[:, None] * r - climbing * axis) / mu)

    def on_normal(axis: Vector) -> Floats:
        by_thrust = (r @ cross(orbit.normal, axis))[:, None] * momenta / dot(orbit.momentum, orbit.momentum)
        return np.asarray(by_thrust + dot(cross(orbit.body.pole, orbit.normal), axis) * node)

    roundness = math.sqrt(1.0 - dot(orbit.eccentricity, orbit.eccentricity))
    at_once = on_eccentricity(cross(orbit.normal, orbit.eccentricity)) / (1.0 + roundness)
    at_once -= 2.0 * r / (motion * orbit.semi_major_axis**2)
    phase = at_once - 1.5 * motion * time_left[:, None] * size
    return np.array([size, *map(on_eccentricity, axes), *map(on_normal, axes), phase])
