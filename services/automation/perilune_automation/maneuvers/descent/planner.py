"""Plans the way from wherever a ship is to the ground: which pass, which burns, and what it will all cost."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from perilune_automation.guidance.burns import Burn, plan_burn
from perilune_automation.guidance.command import Command
from perilune_automation.guidance.kernels import Table
from perilune_automation.guidance.prediction import Trial, survey
from perilune_automation.guidance.ship import Cause, Ship, Status, rows
from perilune_automation.guidance.targeter import Floats
from perilune_automation.maneuvers.descent import targeting
from perilune_automation.maneuvers.descent.kernels.arcs import ARC, Approach, aim_arcs, sample_times
from perilune_automation.maneuvers.descent.kernels.profile import Candidate, time_of_gate
from perilune_automation.maneuvers.descent.targeting import Handover, find_descent
from perilune_shared.orbits.anomaly import time_to_apsides
from perilune_shared.orbits.elements import eccentricity_vector, orbit_normal, orbital_period
from perilune_shared.orbits.formulae import circular_period, circular_speed
from perilune_shared.orbits.vectors import ZERO, Vector, angle_about, dot, norm, rotate, sub, vector

_LOW_PASS, _PLUNGE, _LOWEST_PASS = 0.006, -0.01, 100.0
"""A descent orbit's periapsis altitude: in body radii without air and with it, and the least in metres."""
_LONGEST_FALL, _LATEST_IGNITION = 100.0 / math.tau, 0.3 / math.tau
"""How long after periapsis a descent may begin, with thick air and without, in periods of a grazing orbit."""
_PASSES, _MOST_SAMPLES = 2.6, 16_384
"""Enough revolutions for a plane change and a deorbit burn to any site, and enough points for some 400."""
_IMPATIENCE, _MOST_IMPATIENCE = 0.01, 0.2
"""What a ship will spend to land on an earlier pass: this share of its Δv, up to that share of the orbital speed."""
_HIGH = 1.2
"""With an apoapsis of more than this many body radii, third bodies may pull an arc well away from its conic."""


class PlaneChange(NamedTuple):
    """It brings the site's place at the time of `landing` into the orbit's plane."""

    time: float
    delta_v: float
    landing: float


class LandingPlan(NamedTuple):
    forecast: Candidate
    deorbit: Burn | None = None
    handover: Handover | None = None
    turn: PlaneChange | None = None

    @property
    def delta_v_in_orbit(self) -> float:
        return sum(burn.delta_v for burn in (self.turn, self.deorbit) if burn)


class _Departure(NamedTuple):
    turn: PlaneChange | None
    ship: Ship
    delta_v: Vector
    sideways: float = 0.0
    """About how much of its cost is for the site's being off the track."""


class _Previewed(NamedTuple):
    departure: _Departure
    approach: Approach
    forecast: Candidate


def turn_time(ship: Ship) -> float:
    """The time that it takes to face any way for a burn."""
    return ship.slew_time(math.pi) + 1.0


def plan_landing(ship: Ship, site: Vector | None, max_wait: float, may_turn: bool) -> LandingPlan:
    """The best way down. Its forecast has a violation if even that is unsafe."""
    ways = _Planner(ship, site, max_wait, may_turn).ways()
    return min(ways, key=lambda way: way.delta_v_in_orbit + way.forecast.cost)


def free_descent(ship: Ship) -> tuple[Candidate, float]:
    """The cheapest descent to anywhere from the arc that the ship is on, and the time of that arc's periapsis."""
    body = ship.body
    near = targeting.lowest_pass(ship, 0.1 * body.radius) if ship.apsides[1] > _HIGH * body.radius else ship
    wait = time_to_apsides(body.mu, near.position, near.velocity)[0] if near.cause != Cause.ANOMALY else 0.0
    low = near.time + (wait if wait < math.inf else 0.0)
    beyond = _LONGEST_FALL if air_brakes(ship) else _LATEST_IGNITION
    return find_descent(ship, None, low + beyond * circular_period(body.mu, body.radius)), low


def air_brakes(ship: Ship) -> bool:
    """Whether a pass that grazed the ground would lose much of its speed to drag."""
    if (air := ship.body.atmosphere) is None:
        return False
    scale_height = -1.0 / air.shapes[0][0]
    column = air.densities[0] * math.sqrt(math.tau * ship.body.radius * scale_height)
    return column * ship.vehicle.drag_area > 0.5 * ship.mass


class _Planner:
    def __init__(self, ship: Ship, site: Vector | None, max_wait: float, may_turn: bool) -> None:
        self.ship, self.site, self.max_wait, self.may_turn = ship, site, max_wait, may_turn
        self.plunging, body = air_brakes(ship), ship.body
        usual, present = max(_LOW_PASS * body.radius, _LOWEST_PASS), ship.apsides[0] - body.radius
        low_pass = min(usual, 0.8 * present) if present > 0.3 * usual else usual
        self.periapsis = body.radius + (_PLUNGE * body.radius if self.plunging else low_pass)
        period = orbital_period(body.mu, ship.position, ship.velocity)
        self.period = period if period < 1e3 * ship.circular_period else ship.circular_period
        self.horizon = turn_time(ship) + (_PASSES if site else 1.05) * self.period
        self.passes = _Passes(ship, site, self.horizon, self.plunging)

    def ways(self) -> Iterator[LandingPlan]:
        """By a descent orbit, and then, if that won't do or the ship is falling anyway, by the arc that it is on."""
        if way := self._by_descent_orbit():
            yield way
        if way and self.passes.in_orbit and not way.forecast.violation:
            return
        yield LandingPlan(find_descent(self.ship, self.site, latest := self._last_chance()))
        if self.site and not self.passes.in_orbit and len(self.passes.path):
            there = self.passes.at(0)
            yield self._aimed(there, ZERO, Handover.of(find_descent(there, None, latest).descent, True))

    def _last_chance(self) -> float:
        """When a descent from the present arc must have begun: by its impact, or else by its lowest pass."""
        trial, body = Trial(self.ship), self.ship.body
        end = trial.fly(Command(wake_time=self.ship.time + self.horizon))
        if end.status == Status.FLYING and norm(end.position) < body.clear_radius:
            end = trial.fly(Command(wake_time=end.time + _LONGEST_FALL * circular_period(body.mu, body.radius)))
        is_over = end.status in (Status.LANDED, Status.CRASHED) or not len(self.passes.path)
        return end.time if is_over else self.passes.closest_approach()

    def _by_descent_orbit(self) -> LandingPlan | None:
        """An arc to anywhere shows how far past its periapsis the ship lands. Each arc to the site shows better."""
        departure = self.passes.to_anywhere(self.periapsis)
        previewed = departure and self._preview(departure)
        if not (previewed := self._to_site(previewed) if previewed and self.site else previewed):
            return None
        (turn, there, delta_v, _), _, forecast = previewed
        is_deep = dot(forecast.descent.point, forecast.descent.site) < 0.7 * there.altitude
        handover = Handover.of(forecast.descent, self.plunging and is_deep)
        if self.site and not turn:
            return self._aimed(there, delta_v, handover)
        return LandingPlan(forecast, plan_burn(delta_v, self.ship, there.time), handover, turn)

    def _to_site(self, first: _Previewed) -> _Previewed | None:
        """Within a few revolutions, or within `max_wait` if the ground's turning may save enough to wait for."""
        passes, descent = self.passes, first.forecast.delta_v
        departure = passes.to_site(first.approach, descent, self.period, self.may_turn)
        is_dear = departure is None or departure.sideways > passes.slack(descent)
        if is_dear and passes.in_orbit and self.ship.body.spin:
            passes = _Passes(self.ship, self.site, self.horizon + self.max_wait, self.plunging)
            departure = passes.to_site(first.approach, descent, self.period, self.may_turn)
        if departure is None:
            return None
        if abs((second := self._preview(departure)).approach.overshoot - first.approach.overshoot) < 0.005:
            return second
        passes.path = passes.path[np.abs(passes.path["time"] - departure.ship.time) < 0.5 * self.horizon]
        departure = passes.to_site(second.approach, second.forecast.delta_v, self.period, self.may_turn)
        return self._preview(departure) if departure else second

    def _aimed(self, there: Ship, guess: Vector, handover: Handover) -> LandingPlan:
        delta_v, _ = targeting.aimed(there, self.site, handover, guess)
        forecast = find_descent(there.after_impulse(delta_v), self.site, handover)
        return LandingPlan(forecast, plan_burn(delta_v, self.ship, there.time), handover)

    def _preview(self, departure: _Departure) -> _Previewed:
        """Fly its arc, and find the cheapest descent from that to anywhere."""
        there, delta_v, body = departure.ship, departure.delta_v, self.ship.body
        if there.after_impulse(delta_v).apsides[1] > _HIGH * body.radius:
            delta_v = targeting.with_true_periapsis(there, delta_v, self.periapsis)
        forecast, low = free_descent(ship := there.after_impulse(delta_v))
        spot = rotate(forecast.descent.site, body.pole, body.spin * (landing := time_of_gate(forecast.descent)))
        towards_periapsis = eccentricity_vector(body.mu, ship.position, ship.velocity)
        overshoot = angle_about(orbit_normal(ship.position, ship.velocity), towards_periapsis, spot)
        approach = Approach(self.periapsis, overshoot, landing - low)
        return _Previewed(departure._replace(delta_v=delta_v), approach, forecast)


class _Passes:
    """The path ahead of a ship. Each of its points is weighed, on conics, as the place for the deorbit burn."""

    def __init__(self, ship: Ship, site: Vector | None, span: float, plunging: bool) -> None:
        self.ship, self.body, self.site, self.plunging = ship, ship.body, site, plunging
        span = min(span, ship.world.system.end - ship.time)
        times = ship.time + sample_times(
            self.body.mu, ship.position, ship.velocity, turn_time(ship), span, _MOST_SAMPLES
        )
        self.path = survey(ship, times)
        self.in_orbit = 0 < len(self.path) == len(times)
        """Whether it stays aloft about this body for the whole span."""

    def at(self, sample: int) -> Ship:
        return Ship(self.ship.context, next(rows(self.path[sample : sample + 1])))

    def closest_approach(self) -> float:
        """The time at which it is nearest to the site, or with none, to the ground."""
        offsets = self.path["position"] - (self.body.radius * self._site_at(self.path["time"]) if self.site else 0.0)
        return float(self.path["time"][np.vecdot(offsets, offsets).argmin()])

    def _site_at(self, times: Floats) -> Floats:
        pole, site = np.array(self.body.pole), np.array(self.site)
        axial, angles = pole * (pole @ site), self.body.spin * times[:, None]
        return np.asarray(axial + np.cos(angles) * (site - axial) + np.sin(angles) * np.cross(pole, site))

    def slack(self, needed: float) -> float:
        """The Δv that is worth spending to land sooner."""
        left, orbital_speed = self.ship.delta_v_left, circular_speed(self.body.mu, self.body.radius)
        return max(min(_IMPATIENCE * left, 0.1 * (left - needed), _MOST_IMPATIENCE * orbital_speed), 1e-3 * needed)

    def _costs(self, path: Table, velocities: Floats, periapsis_speeds: Floats) -> Floats:
        """The Δv to go onto these arcs and brake at their ends; infinite where the burn has no time or room."""
        ship, radii = self.ship, np.linalg.norm(path["position"], axis=1)
        sizes = np.linalg.norm(velocities - path["velocity"], axis=1)
        lengths = sizes / ship.max_acceleration
        angles = lengths * np.linalg.norm(path["velocity"], axis=1) / radii
        costs = sizes * (1.0 + 0.25 * angles**2) + (0.0 if self.plunging else periapsis_speeds)
        in_time = path["time"] - 0.5 * lengths >= ship.time + turn_time(ship) - 1.0
        in_air = radii < min(self.body.clear_radius, 0.999 * norm(ship.position))
        return np.where(in_time & ~in_air & np.isfinite(costs), costs, math.inf)

    def _soonest(self, costs: Floats, descent: float) -> int | None:
        if not np.isfinite(costs).any():
            return None
        least = float(costs.min())
        return int((costs <= least + self.slack(least + descent * self.plunging)).argmax())

    def to_anywhere(self, periapsis: float) -> _Departure | None:
        """A level burn that moves the periapsis."""
        path, mu = self.path, self.body.mu
        radii = np.linalg.norm(path["position"], axis=1)
        ups = path["position"] / radii[:, None]
        climbs = np.vecdot(path["velocity"], ups)
        levels = path["velocity"] - climbs[:, None] * ups
        with np.errstate(all="ignore"):
            fall = 2.0 * mu * (1.0 / periapsis - 1.0 / radii)
            wanted = np.sqrt((climbs**2 + fall) / ((radii / periapsis) ** 2 - 1.0))
            velocities = climbs[:, None] * ups + (wanted / np.linalg.norm(levels, axis=1))[:, None] * levels
            costs = self._costs(path, velocities, wanted * radii / periapsis)
        escapes = (climbs > 0.0) & (climbs**2 + wanted**2 > 2.0 * mu * (1.0 / radii - 1.0 / self.body.soi))
        sample = self._soonest(np.where(escapes | (radii <= periapsis), math.inf, costs), 0.0)
        if sample is None:
            return None
        return _Departure(None, self.at(sample), vector(velocities[sample] - path["velocity"][sample]))

    def _arcs(self, approach: Approach, path: Table, in_plane: bool) -> tuple[Table, Floats]:
        assert self.site is not None
        arcs = np.full(len(path), math.nan, ARC)
        aim_arcs(self.ship.world.system.model.bodies, self.body.index, approach, self.site, path, in_plane, arcs)
        costs = self._costs(path, arcs["velocity"], arcs["periapsis_speed"])
        burns = np.linalg.norm(arcs["velocity"] - path["velocity"], axis=1) / self.ship.max_acceleration
        coasts = arcs["landing"] - path["time"] - 1.5 * max(approach.delay, 0.0)
        has_time_to_trim = coasts > 4.0 * turn_time(self.ship) + 2.0 * burns
        return arcs, np.where(has_time_to_trim, costs, math.inf)

    def to_site(self, approach: Approach, descent: float, period: float, may_turn: bool) -> _Departure | None:
        """The cheapest burn of the first pass that is cheap enough, with a plane change before it if that pays."""
        path = self.path
        arcs, costs = self._arcs(approach, path, False)
        level, level_costs = self._arcs(approach, path, True)
        turn_times = turns = np.zeros(len(path))
        if may_turn and self.in_orbit:
            turn_times, turns = self._turns(path, level)
            split = level_costs + turns + 1e-3 * descent < costs
            arcs, costs = np.where(split, level, arcs), np.where(split, level_costs + turns, costs)
            turns = np.where(split, turns, 0.0)
        first = self._soonest(costs, descent)
        if first is None:
            return None
        same_pass = np.abs(arcs["landing"] - arcs["landing"][first]) < 0.3 * period
        sample = int(np.where(same_pass, costs, math.inf).argmin())
        there, arc = self.at(sample), arcs[sample]
        turn = PlaneChange(float(turn_times[sample]), float(turns[sample]), float(arc["landing"]))
        sideways = max(float(costs[sample] - level_costs.min()), 0.0)
        return _Departure(turn if turn.delta_v else None, there, sub(vector(arc["velocity"]), there.velocity), sideways)

    def _turns(self, path: Table, arcs: Table) -> tuple[Floats, Floats]:
        """The time and the Δv of each arc's plane change, at the slower of the last two nodes before its burn.

        A node is a quarter turn from the landing, or from its antipode. A rotation about it lays the track on the site
        and leaves the motion along the track as it was.
        """
        ship, radii = self.ship, np.linalg.norm(path["position"], axis=1)
        ups, momenta = path["position"] / radii[:, None], np.cross(path["position"], path["velocity"])
        speeds = np.linalg.norm(momenta, axis=1) / radii
        swept = np.concatenate([[0.0], np.cumsum(np.arccos(np.clip(np.vecdot(ups[1:], ups[:-1]), -1.0, 1.0)))])
        sines = np.vecdot(self._site_at(arcs["landing"]), momenta) / (speeds * radii)
        tilts = np.abs(np.arcsin(np.clip(sines, -1.0, 1.0)))
        last_node = swept - (0.5 * math.pi - arcs["sweep"]) % math.pi
        times, costs = np.zeros(len(path)), np.full(len(path), math.inf)
        for node in (last_node, last_node - math.pi):
            time, cost = np.interp(node, swept, path["time"]), tilts * np.interp(node, swept, speeds)
            room = 0.6 * cost / ship.max_acceleration + turn_time(ship)
            fits = (node > 0.0) & (time - room > ship.time) & (time + 1.5 * room < path["time"])
            better = fits & (cost < 0.98 * costs)
            times, costs = np.where(better, time, times), np.where(better, cost, costs)
        return times, costs
