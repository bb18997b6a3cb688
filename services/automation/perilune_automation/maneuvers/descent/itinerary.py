"""Plans the way from wherever a ship is to the ground: which pass, which burns, and what it will all cost."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from perilune_automation.guidance.command import Command
from perilune_automation.guidance.prediction import Trial
from perilune_automation.guidance.ship import Ship
from perilune_automation.maneuvers.descent.aiming import (
    Burn,
    Entry,
    correct,
    descent_through,
    entry_of,
    find_descent,
    is_high,
    kicked,
    lowest_pass,
    with_true_periapsis,
)
from perilune_automation.maneuvers.descent.numeric.arcs import Approach
from perilune_automation.maneuvers.descent.numeric.profile import time_of_gate
from perilune_automation.maneuvers.descent.numeric.search import Appraisal
from perilune_automation.maneuvers.descent.passes import Departure, Passes, Turn, notice
from perilune_shared.dynamics.records import Cause, Status
from perilune_shared.orbits.anomaly import time_to_apsides
from perilune_shared.orbits.elements import apsides, eccentricity_vector, orbit_normal, orbital_period
from perilune_shared.orbits.vectors import ZERO, Vector, angle_about, dot, norm, rotate

_LOW_PASS, _PLUNGE = 0.006, -0.01
"""The altitude of a descent orbit's periapsis, in body radii: with no air to speak of, and with."""
_LOWEST_PASS = 100.0
_LONGEST_FALL = 100.0
"""Through thick air, in radians of a grazing orbit."""
_PASSES = 2.6
"""Enough revolutions to hold a plane change and a deorbit burn for any site."""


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


class _Scouted(NamedTuple):
    departure: Departure
    approach: Approach
    forecast: Appraisal


def plan(ship: Ship, gain: float, site: Vector | None, max_wait: float, may_turn: bool) -> Itinerary:
    """The best way down. Its forecast has a strain if even that is unsafe."""
    ways = _Planner(ship, gain, site, max_wait, may_turn).ways()
    return min(ways, key=lambda way: way.in_orbit + way.forecast.price)


def _air_brakes(ship: Ship) -> bool:
    """Whether a pass that grazed the ground would lose much of its speed to drag."""
    air = ship.body.atmosphere
    if air is None:
        return False
    scale_height = -1.0 / air.shapes[0][0]
    column = air.densities[0] * math.sqrt(math.tau * ship.body.radius * scale_height)
    return column * ship.vehicle.drag_area > 0.5 * ship.mass


class _Planner:
    def __init__(self, ship: Ship, gain: float, site: Vector | None, max_wait: float, may_turn: bool) -> None:
        self.ship, self.gain, self.site, self.max_wait, self.may_turn = ship, gain, site, max_wait, may_turn
        body = self.body = ship.body
        self.radian = math.sqrt(body.radius**3 / body.mu)
        """The time that a grazing orbit takes over one."""
        self.plunging = _air_brakes(ship)
        usual = max(_LOW_PASS * body.radius, _LOWEST_PASS)
        present = apsides(body.mu, ship.position, ship.velocity)[0] - body.radius
        low_pass = min(usual, 0.8 * present) if present > 0.3 * usual else usual
        self.periapsis = body.radius + (_PLUNGE * body.radius if self.plunging else low_pass)
        period = orbital_period(body.mu, ship.position, ship.velocity)
        circuit = math.tau * math.sqrt(norm(ship.position) ** 3 / body.mu)
        self.period = period if period < 1e3 * circuit else circuit
        self.horizon = notice(ship) + (_PASSES if site else 1.05) * self.period
        self.passes = Passes(ship, gain, site, self.horizon, self.plunging)

    def ways(self) -> Iterator[Itinerary]:
        """By a descent orbit, and then, if that won't do or the ship is falling anyway, by the arc that it is on."""
        way = self._by_descent_orbit()
        if way:
            yield way
        if way and self.passes.in_orbit and not way.forecast.strain:
            return
        ship, latest = self.ship, self._last_chance()
        yield Itinerary(None, None, None, find_descent(ship, self.gain, self.site, latest))
        if self.site and not self.passes.in_orbit and len(self.passes.path):
            there = self.passes.at(0)
            natural = find_descent(there, self.gain, None, latest)
            yield self._aimed(there, ZERO, entry_of(natural.descent, True))

    def _last_chance(self) -> float:
        """When a descent from the present arc must have begun: by its impact, or else by its lowest pass."""
        trial = Trial(self.ship)
        end = trial.fly(Command(wake_time=self.ship.time + self.horizon))
        if end.status == Status.FLYING and norm(end.position) < self.body.clear_radius:
            end = trial.fly(Command(wake_time=end.time + _LONGEST_FALL * self.radian))
        if end.status in (Status.LANDED, Status.CRASHED) or not len(self.passes.path):
            return end.time
        return self.passes.closest_approach()

    def _by_descent_orbit(self) -> Itinerary | None:
        """An arc to anywhere shows how far past its periapsis the ship lands. Each arc to the site shows better."""
        departure = self.passes.to_anywhere(self.periapsis)
        scouted = departure and self._scout(departure)
        if scouted and self.site:
            scouted = self._to_site(scouted)
        if scouted is None:
            return None
        departure, _, forecast = scouted
        is_deep = dot(forecast.descent.point, forecast.descent.site) < 0.7 * departure.ship.altitude
        entry = entry_of(forecast.descent, self.plunging and is_deep)
        if self.site and not departure.turn:
            return self._aimed(departure.ship, departure.delta_v, entry)
        return Itinerary(departure.turn, Burn(departure.ship.time, departure.delta_v), entry, forecast)

    def _to_site(self, first: _Scouted) -> _Scouted | None:
        """Within a few revolutions, or within `max_wait` if the ground's turning may save enough to wait for."""
        passes, descent = self.passes, first.forecast.delta_v
        departure = passes.to_site(first.approach, descent, self.period, self.may_turn)
        is_dear = departure is None or departure.sideways > passes.slack(descent)
        if is_dear and passes.in_orbit and self.body.spin:
            passes = Passes(self.ship, self.gain, self.site, self.horizon + self.max_wait, self.plunging)
            departure = passes.to_site(first.approach, descent, self.period, self.may_turn)
        if departure is None:
            return None
        second = self._scout(departure)
        if abs(second.approach.overshoot - first.approach.overshoot) < 0.005:
            return second
        passes.narrow(departure.ship.time, 0.5 * self.horizon)
        departure = passes.to_site(second.approach, second.forecast.delta_v, self.period, self.may_turn)
        return self._scout(departure) if departure else second

    def _aimed(self, there: Ship, guess: Vector, entry: Entry) -> Itinerary:
        delta_v, _ = correct(there, self.site, entry, guess)
        forecast = descent_through(entry, kicked(there, delta_v), self.gain, self.site)
        return Itinerary(None, Burn(there.time, delta_v), entry, forecast)

    def _scout(self, departure: Departure) -> _Scouted:
        """Fly its arc, and find the cheapest descent from that to anywhere."""
        ship, body = kicked(departure.ship, departure.delta_v), self.body
        if is_high(ship):
            delta_v = with_true_periapsis(departure.ship, departure.delta_v, self.periapsis)
            departure, ship = departure._replace(delta_v=delta_v), kicked(departure.ship, delta_v)
        near = lowest_pass(ship, 0.1 * body.radius) if is_high(ship) else ship
        wait = time_to_apsides(body.mu, near.position, near.velocity)[0] if near.cause != Cause.ANOMALY else 0.0
        low = near.time + min(wait, 10.0 * self.horizon)
        forecast = find_descent(ship, self.gain, None, low + (_LONGEST_FALL if self.plunging else 0.3) * self.radian)
        landing = time_of_gate(forecast.descent)
        spot = rotate(forecast.descent.site, body.pole, body.spin * landing)
        towards_periapsis = eccentricity_vector(body.mu, ship.position, ship.velocity)
        overshoot = angle_about(orbit_normal(ship.position, ship.velocity), towards_periapsis, spot)
        return _Scouted(departure, Approach(self.periapsis, overshoot, landing - low), forecast)
