"""Plans the way from wherever a ship is to the ground: which pass, which burns, and what it will all cost."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from perilune_automation.command import Command
from perilune_automation.maneuvers.land.aiming import (
    Burn,
    Entry,
    correct,
    descent_through,
    entry_of,
    find_descent,
    is_high,
    kicked,
    lowest_pass,
    survey,
    with_true_periapsis,
)
from perilune_automation.maneuvers.land.numeric.arcs import OPTION, Approach, aim_arcs, sample_times
from perilune_automation.maneuvers.land.numeric.profile import time_of_gate
from perilune_automation.maneuvers.land.numeric.search import Appraisal
from perilune_automation.prediction import Trial
from perilune_automation.ship import Ship, rows
from perilune_shared.dynamics.records import Cause, Status, Table
from perilune_shared.orbits.anomaly import time_to_apsides
from perilune_shared.orbits.elements import apsides, eccentricity_vector, orbit_normal, orbital_period
from perilune_shared.orbits.vectors import ZERO, Vector, angle_about, dot, norm, rotate, sub, vector

Column = NDArray[np.float64]

_LOW_PASS, _PLUNGE = 0.006, -0.01
"""The altitude of a descent orbit's periapsis, in body radii: with no air to speak of, and with."""
_LOWEST_PASS = 100.0
_PASSES = 2.6
"""Enough revolutions to hold a plane change and a deorbit burn for any site."""
_MOST_SAMPLES = 16_384
"""Some 400 revolutions."""
_IMPATIENCE = 0.01
"""The share of the Δv on board that a ship will spend to land on an earlier pass."""


class Turn(NamedTuple):
    """A plane change, which brings the site's place at the time of `landing` into the orbit's plane."""

    time: float
    delta_v: float
    landing: float


class Itinerary(NamedTuple):
    turn: Turn | None
    burn: Burn | None
    entry: Entry | None
    forecast: Appraisal

    @property
    def in_orbit(self) -> float:
        """The Δv before the descent."""
        return (self.turn.delta_v if self.turn else 0.0) + (norm(self.burn.delta_v) if self.burn else 0.0)

    @property
    def delta_v(self) -> float:
        return self.in_orbit + self.forecast.delta_v


class _Departure(NamedTuple):
    turn: Turn | None
    ship: Ship
    delta_v: Vector
    sideways: float = 0.0
    """About how much of its cost is for the site's being off the track."""


def plan(ship: Ship, gain: float, site: Vector | None, max_wait: float, may_turn: bool) -> Itinerary:
    """The best way down. Its forecast has a strain if even that is unsafe."""
    ways = _Planner(ship, gain, site, max_wait, may_turn).ways()
    return min(ways, key=lambda way: way.in_orbit + way.forecast.price)


def notice(ship: Ship) -> float:
    """The time that it takes to face any way for a burn."""
    return ship.slew_time(math.pi) + 1.0


def _air_brakes(ship: Ship) -> bool:
    """Whether a pass that grazed the ground would lose much of its speed to drag."""
    air = ship.body.atmosphere
    if air is None:
        return False
    scale_height = -1.0 / air.shapes[0][0]
    column = air.densities[0] * math.sqrt(math.tau * ship.body.radius * scale_height)
    return column * ship.vehicle.drag_area > 0.5 * ship.mass


def _dots(a: Column, b: Column) -> Column:
    return np.asarray(np.einsum("ij,ij->i", a, b))


class _Planner:
    def __init__(self, ship: Ship, gain: float, site: Vector | None, max_wait: float, may_turn: bool) -> None:
        self.ship, self.gain, self.site, self.max_wait, self.may_turn = ship, gain, site, max_wait, may_turn
        body = self.body = ship.body
        self.plunging = _air_brakes(ship)
        usual = max(_LOW_PASS * body.radius, _LOWEST_PASS)
        present = apsides(body.mu, ship.position, ship.velocity)[0] - body.radius
        low_pass = min(usual, 0.8 * present) if present > 0.3 * usual else usual
        self.periapsis = body.radius + (_PLUNGE * body.radius if self.plunging else low_pass)
        period = orbital_period(body.mu, ship.position, ship.velocity)
        circuit = math.tau * math.sqrt(norm(ship.position) ** 3 / body.mu)
        self.horizon = notice(ship) + (_PASSES if site else 1.05) * (period if period < 1e3 * circuit else circuit)
        self.path, self.in_orbit = self._path(self.horizon)

    def ways(self) -> Iterator[Itinerary]:
        """By a descent orbit, and then, if that won't do or the ship is falling anyway, by the arc that it is on."""
        way = self._by_descent_orbit()
        if way:
            yield way
        if way and self.in_orbit and not way.forecast.strain:
            return
        ship, latest = self.ship, self._last_chance()
        yield Itinerary(None, None, None, find_descent(ship, self.gain, self.site, latest))
        if self.site and not self.in_orbit and len(self.path):
            there = self._at(0)
            natural = find_descent(there, self.gain, None, latest)
            yield self._aimed(there, ZERO, entry_of(natural.descent, True))

    def _path(self, span: float) -> tuple[Table, bool]:
        """Places to burn at, and whether the ship stays in orbit for the whole span."""
        ship = self.ship
        span = min(span, ship.world.system.end - ship.time)
        times = ship.time + sample_times(self.body.mu, ship.position, ship.velocity, notice(ship), span, _MOST_SAMPLES)
        path = survey(ship, times)
        return path, 0 < len(path) == len(times)

    def _at(self, sample: int) -> Ship:
        return Ship(self.ship.dossier, next(rows(self.path[sample : sample + 1])))

    def _last_chance(self) -> float:
        """When a descent from the present arc must have begun: by its impact, or else by its lowest pass."""
        ship = self.ship
        end = Trial(ship).fly(Command(wake_time=ship.time + self.horizon))
        if end.status in (Status.LANDED, Status.CRASHED) or not len(self.path):
            return end.time
        offsets = self.path["position"] - (self.body.radius * self._site_at(self.path["time"]) if self.site else 0.0)
        return float(self.path["time"][_dots(offsets, offsets).argmin()])

    def _site_at(self, times: Column) -> Column:
        pole, site = np.array(self.body.pole), np.array(self.site)
        axial, angles = pole * (pole @ site), self.body.spin * times[:, None]
        return np.asarray(axial + np.cos(angles) * (site - axial) + np.sin(angles) * np.cross(pole, site))

    def _by_descent_orbit(self) -> Itinerary | None:
        """An arc to anywhere shows how far past its periapsis the ship lands. Each arc to the site shows better."""
        departure = self._to_anywhere()
        if departure is None:
            return None
        departure, approach, forecast = self._scout(departure)
        if self.site:
            assumed, departure = approach, self._to_site(approach, forecast.delta_v)
            if (
                self.in_orbit
                and self.body.spin
                and (not departure or departure.sideways > self._slack(forecast.delta_v))
            ):
                self.path = self._path(self.horizon + self.max_wait)[0]
                departure = self._to_site(approach, forecast.delta_v)
            if departure is None:
                return None
            departure, approach, forecast = self._scout(departure)
            if abs(approach.overshoot - assumed.overshoot) > 0.005:
                self.path = self.path[np.abs(self.path["time"] - departure.ship.time) < 0.5 * self.horizon]
                departure, _, forecast = self._scout(self._to_site(approach, forecast.delta_v) or departure)
        is_deep = dot(forecast.descent.point, forecast.descent.site) < 0.7 * departure.ship.altitude
        entry = entry_of(forecast.descent, self.plunging and is_deep)
        if self.site and not departure.turn:
            return self._aimed(departure.ship, departure.delta_v, entry)
        return Itinerary(departure.turn, Burn(departure.ship.time, departure.delta_v), entry, forecast)

    def _aimed(self, there: Ship, guess: Vector, entry: Entry) -> Itinerary:
        delta_v, _ = correct(there, self.site, entry, guess)
        forecast = descent_through(entry, kicked(there, delta_v), self.gain, self.site)
        return Itinerary(None, Burn(there.time, delta_v), entry, forecast)

    def _scout(self, departure: _Departure) -> tuple[_Departure, Approach, Appraisal]:
        ship, body = kicked(departure.ship, departure.delta_v), self.body
        if is_high(ship):
            departure = departure._replace(
                delta_v=with_true_periapsis(departure.ship, departure.delta_v, self.periapsis)
            )
            ship = kicked(departure.ship, departure.delta_v)
        near = lowest_pass(ship, 0.1 * body.radius) if is_high(ship) else ship
        wait = time_to_apsides(body.mu, near.position, near.velocity)[0] if near.cause != Cause.ANOMALY else 0.0
        low = near.time + min(wait, 10.0 * self.horizon)
        radian = math.sqrt(body.radius**3 / body.mu)
        forecast = find_descent(ship, self.gain, None, low + (100.0 if self.plunging else 0.3) * radian)
        landing = time_of_gate(forecast.descent)
        spot = rotate(forecast.descent.site, body.pole, body.spin * landing)
        towards_periapsis = eccentricity_vector(body.mu, ship.position, ship.velocity)
        overshoot = angle_about(orbit_normal(ship.position, ship.velocity), towards_periapsis, spot)
        return departure, Approach(self.periapsis, overshoot, landing - low), forecast

    def _slack(self, needed: float) -> float:
        left, orbital_speed = self.ship.delta_v_left, math.sqrt(self.body.mu / self.body.radius)
        return max(min(_IMPATIENCE * left, 0.1 * (left - needed), 0.2 * orbital_speed), 1e-3 * needed)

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
        return int((costs <= least + self._slack(least + descent * self.plunging)).argmax())

    def _to_anywhere(self) -> _Departure | None:
        """A level burn that moves the periapsis."""
        path, mu, periapsis = self.path, self.body.mu, self.periapsis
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
        return _Departure(None, self._at(sample), vector(velocities[sample] - path["velocity"][sample]))

    def _options(self, approach: Approach, path: Table, in_plane: bool) -> tuple[Table, Column]:
        assert self.site is not None
        options = np.full(len(path), math.nan, OPTION)
        aim_arcs(self.ship.world.system.model.bodies, self.body.index, approach, self.site, path, in_plane, options)
        costs = self._costs(path, options["velocity"], options["periapsis_speed"])
        burns = np.linalg.norm(options["velocity"] - path["velocity"], axis=1) / self.ship.max_acceleration
        coasts = options["landing"] - path["time"] - 1.5 * max(approach.delay, 0.0)
        has_time_to_trim = coasts > 4.0 * notice(self.ship) + 2.0 * burns
        return options, np.where(has_time_to_trim, costs, math.inf)

    def _to_site(self, approach: Approach, descent: float) -> _Departure | None:
        """With one burn, or with a plane change first: the cheapest burn of the first pass that is cheap enough."""
        path = self.path
        options, costs = self._options(approach, path, False)
        level, level_costs = self._options(approach, path, True)
        turn_times = turns = np.zeros(len(path))
        if self.may_turn and self.in_orbit:
            turn_times, turns = self._turns(path, level)
            split = level_costs + turns + 1e-3 * descent < costs
            options, costs = np.where(split, level, options), np.where(split, level_costs + turns, costs)
            turns = np.where(split, turns, 0.0)
        first = self._soonest(costs, descent)
        if first is None:
            return None
        same_pass = np.abs(options["landing"] - options["landing"][first]) < 0.3 * self.horizon / _PASSES
        sample = int(np.where(same_pass, costs, math.inf).argmin())
        there, option = self._at(sample), options[sample]
        turn = (
            Turn(float(turn_times[sample]), float(turns[sample]), float(option["landing"])) if turns[sample] else None
        )
        sideways = max(float(costs[sample] - level_costs.min()), 0.0)
        return _Departure(turn, there, sub(vector(option["velocity"]), there.velocity), sideways)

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
