"""Weighs every point of a coasting path as the place for a deorbit burn, on conics, and picks one."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from perilune_automation.guidance.ship import Ship, rows
from perilune_automation.maneuvers.descent.aiming import (
    survey,
)
from perilune_automation.maneuvers.descent.numeric.arcs import OPTION, Approach, aim_arcs, sample_times
from perilune_shared.dynamics.records import Table
from perilune_shared.orbits.vectors import Vector, norm, sub, vector

Column = NDArray[np.float64]

_MOST_SAMPLES = 16_384
"""Some 400 revolutions."""
_IMPATIENCE, _MOST_IMPATIENCE = 0.01, 0.2
"""What a ship will spend to land on an earlier pass: this share of its Δv, up to that share of the orbital speed."""


class Turn(NamedTuple):
    """A plane change, which brings the site's place at the time of `landing` into the orbit's plane."""

    time: float
    delta_v: float
    landing: float


class Departure(NamedTuple):
    turn: Turn | None
    ship: Ship
    delta_v: Vector
    sideways: float = 0.0
    """About how much of its cost is for the site's being off the track."""


def notice(ship: Ship) -> float:
    """The time that it takes to face any way for a burn."""
    return ship.slew_time(math.pi) + 1.0


def _dots(a: Column, b: Column) -> Column:
    return np.asarray(np.einsum("ij,ij->i", a, b))


class Passes:
    """The path ahead of a ship, for a span of time."""

    def __init__(self, ship: Ship, gain: float, site: Vector | None, span: float, plunging: bool) -> None:
        self.ship, self.body, self.gain, self.site, self.plunging = ship, ship.body, gain, site, plunging
        span = min(span, ship.world.system.end - ship.time)
        times = ship.time + sample_times(self.body.mu, ship.position, ship.velocity, notice(ship), span, _MOST_SAMPLES)
        self.path = survey(ship, times)
        self.in_orbit = 0 < len(self.path) == len(times)
        """Whether it stays aloft about this body for the whole span."""

    def narrow(self, time: float, leeway: float) -> None:
        self.path = self.path[np.abs(self.path["time"] - time) < leeway]

    def at(self, sample: int) -> Ship:
        return Ship(self.ship.context, next(rows(self.path[sample : sample + 1])))

    def closest_approach(self) -> float:
        """The time at which it is nearest to the site, or with none, to the ground."""
        offsets = self.path["position"] - (self.body.radius * self._site_at(self.path["time"]) if self.site else 0.0)
        return float(self.path["time"][_dots(offsets, offsets).argmin()])

    def _site_at(self, times: Column) -> Column:
        pole, site = np.array(self.body.pole), np.array(self.site)
        axial, angles = pole * (pole @ site), self.body.spin * times[:, None]
        return np.asarray(axial + np.cos(angles) * (site - axial) + np.sin(angles) * np.cross(pole, site))

    def slack(self, needed: float) -> float:
        """The Δv that is worth spending to land sooner."""
        left, orbital_speed = self.ship.delta_v_left, math.sqrt(self.body.mu / self.body.radius)
        return max(min(_IMPATIENCE * left, 0.1 * (left - needed), _MOST_IMPATIENCE * orbital_speed), 1e-3 * needed)

    def _costs(self, path: Table, velocities: Column, periapsis_speeds: Column) -> Column:
        """Of going onto these arcs and braking at their ends; infinite where there is no time or room for the burn."""
        ship, radii = self.ship, np.linalg.norm(path["position"], axis=1)
        sizes = np.linalg.norm(velocities - path["velocity"], axis=1)
        lengths = sizes / (self.gain * ship.max_acceleration)
        angles = lengths * np.linalg.norm(path["velocity"], axis=1) / radii
        costs = sizes * (1.0 + 0.25 * angles**2) + (0.0 if self.plunging else periapsis_speeds)
        in_time = path["time"] - 0.5 * lengths >= ship.time + notice(ship) - 1.0
        in_air = radii < min(self.body.clear_radius, 0.999 * norm(ship.position))
        return np.where(in_time & ~in_air & np.isfinite(costs), costs, math.inf)

    def _soonest(self, costs: Column, descent: float) -> int | None:
        if not np.isfinite(costs).any():
            return None
        least = float(costs.min())
        return int((costs <= least + self.slack(least + descent * self.plunging)).argmax())

    def to_anywhere(self, periapsis: float) -> Departure | None:
        """A level burn that moves the periapsis."""
        path, mu = self.path, self.body.mu
        radii = np.linalg.norm(path["position"], axis=1)
        ups = path["position"] / radii[:, None]
        climbs = _dots(path["velocity"], ups)
        levels = path["velocity"] - climbs[:, None] * ups
        with np.errstate(all="ignore"):
            wanted = np.sqrt(
                (climbs**2 + 2.0 * mu * (1.0 / periapsis - 1.0 / radii)) / ((radii / periapsis) ** 2 - 1.0)
            )
            velocities = climbs[:, None] * ups + (wanted / np.linalg.norm(levels, axis=1))[:, None] * levels
            costs = self._costs(path, velocities, wanted * radii / periapsis)
        escapes = (climbs > 0.0) & (climbs**2 + wanted**2 > 2.0 * mu * (1.0 / radii - 1.0 / self.body.soi))
        sample = self._soonest(np.where(escapes | (radii <= periapsis), math.inf, costs), 0.0)
        if sample is None:
            return None
        return Departure(None, self.at(sample), vector(velocities[sample] - path["velocity"][sample]))

    def _options(self, approach: Approach, path: Table, in_plane: bool) -> tuple[Table, Column]:
        assert self.site is not None
        options = np.full(len(path), math.nan, OPTION)
        aim_arcs(self.ship.world.system.model.bodies, self.body.index, approach, self.site, path, in_plane, options)
        costs = self._costs(path, options["velocity"], options["periapsis_speed"])
        burns = np.linalg.norm(options["velocity"] - path["velocity"], axis=1) / self.ship.max_acceleration
        coasts = options["landing"] - path["time"] - 1.5 * max(approach.delay, 0.0)
        has_time_to_trim = coasts > 4.0 * notice(self.ship) + 2.0 * burns
        return options, np.where(has_time_to_trim, costs, math.inf)

    def to_site(self, approach: Approach, descent: float, period: float, may_turn: bool) -> Departure | None:
        """With one burn, or with a plane change first: the cheapest burn of the first pass that is cheap enough."""
        path = self.path
        options, costs = self._options(approach, path, False)
        level, level_costs = self._options(approach, path, True)
        turn_times = turns = np.zeros(len(path))
        if may_turn and self.in_orbit:
            turn_times, turns = self._turns(path, level)
            split = level_costs + turns + 1e-3 * descent < costs
            options, costs = np.where(split, level, options), np.where(split, level_costs + turns, costs)
            turns = np.where(split, turns, 0.0)
        first = self._soonest(costs, descent)
        if first is None:
            return None
        same_pass = np.abs(options["landing"] - options["landing"][first]) < 0.3 * period
        sample = int(np.where(same_pass, costs, math.inf).argmin())
        there, option = self.at(sample), options[sample]
        turn = (
            Turn(float(turn_times[sample]), float(turns[sample]), float(option["landing"])) if turns[sample] else None
        )
        sideways = max(float(costs[sample] - level_costs.min()), 0.0)
        return Departure(turn, there, sub(vector(option["velocity"]), there.velocity), sideways)

    def _turns(self, path: Table, options: Table) -> tuple[Column, Column]:
        """The time and the Δv of each arc's plane change, at the slower of the last two nodes before its burn.

        A node is a quarter turn from the landing, or from its antipode. A rotation about it lays the track on the site
        and leaves the motion along the track as it was.
        """
        ship, radii = self.ship, np.linalg.norm(path["position"], axis=1)
        ups, momenta = path["position"] / radii[:, None], np.cross(path["position"], path["velocity"])
        speeds = np.linalg.norm(momenta, axis=1) / radii
        swept = np.concatenate([[0.0], np.cumsum(np.arccos(np.clip(_dots(ups[1:], ups[:-1]), -1.0, 1.0)))])
        sines = _dots(self._site_at(options["landing"]), momenta) / (speeds * radii)
        tilts = np.abs(np.arcsin(np.clip(sines, -1.0, 1.0)))
        last_node = swept - (0.5 * math.pi - options["sweep"]) % math.pi
        times, costs = np.zeros(len(path)), np.full(len(path), math.inf)
        for node in (last_node, last_node - math.pi):
            time, cost = np.interp(node, swept, path["time"]), tilts * np.interp(node, swept, speeds)
            room = 0.6 * cost / (self.gain * ship.max_acceleration) + notice(ship)
            better = (
                (node > 0.0) & (time - room > ship.time) & (time + 1.5 * room < path["time"]) & (cost < 0.98 * costs)
            )
            times, costs = np.where(better, time, times), np.where(better, cost, costs)
        return times, costs
