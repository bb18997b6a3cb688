"""Poses a journey to the search: which bodies it goes by, how long it may wait and fly, and where its ends will be."""

import math
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from perilune_automation.command import Command
from perilune_automation.maneuver import Abort
from perilune_automation.maneuvers.rendezvous.arcs.conics.problem import MOST_LEVELS, MOST_PHASING_ORBITS, Problem
from perilune_automation.maneuvers.rendezvous.arcs.conics.tracks import MOST_SAMPLES, TRACK
from perilune_automation.maneuvers.rendezvous.arcs.course import Engine, Terms
from perilune_automation.maneuvers.rendezvous.arcs.ends import Destination, Origin, Ring
from perilune_automation.maneuvers.rendezvous.arcs.frames import End, find_ends
from perilune_automation.maneuvers.rendezvous.goals import Goal
from perilune_automation.maneuvers.rendezvous.order import Journey
from perilune_automation.prediction import Trial
from perilune_automation.ship import Ship
from perilune_shared.dynamics.records import Cause, Record, Table
from perilune_shared.orbits.hohmann import half_period
from perilune_shared.orbits.vectors import Vector, dot, norm
from perilune_shared.world.bodies import Body
from perilune_shared.world.epoch import DAY
from perilune_shared.world.limits import LONGEST_RUN

SHARE_OF_HOHMANN_TIME = {"fast": 0.75, "express": 0.55}
SPARE_TIME = 0.98
"""The share of that limit which a plan uses. The rest is for trims."""
_SHARE_OF_TIME_LEFT = 0.97
"""Before the ephemeris ends."""


class Trip(NamedTuple):
    origin: Origin
    destination: Destination
    home: End
    away: End
    problem: Problem
    tracks: Table
    terms: Terms
    crash: float
    """When the goal will hit the ground, if it only coasts."""

    @property
    def is_local(self) -> bool:
        return len(self.home.bodies) == len(self.away.bodies) == 1

    def starting_from(self, ship: Ship, earliest: float) -> "Trip":
        """The same trip, for the ship as some first burns would leave it."""
        origin, tracks, problem = Origin(ship), self.tracks.copy(), self.problem
        home = self.home.with_orbit(ship.position, ship.velocity)
        problem = problem._replace(
            earliest=earliest, latest=min(max(problem.latest, earliest), earliest + MOST_PHASING_ORBITS * home.period)
        )
        until = min(problem.latest + home.period, problem.horizon)
        _sample(tracks[problem.up - 1], partial(origin.state, ship.body), ship.time, until, home.period)
        return self._replace(origin=origin, home=home, problem=problem, tracks=tracks)


def pose(order: Journey, ship: Ship, destination: Destination, engine: Engine, now: float, since: float) -> Trip:
    """The ship can act from `now`, and its wait counts from `since`."""
    home, away = find_ends(ship, destination)
    if max(len(home.bodies), len(away.bodies)) > MOST_LEVELS:
        raise Abort("unreachable", f"the way leads through more than {MOST_LEVELS} nested spheres of influence")
    top, system = home.bodies[0], ship.world.system
    hohmann_time = half_period(top.mu, home.size, away.size)
    shortest, longest = _flight_times(order, home, away, hohmann_time)
    earliest = max(now + engine.turning, home.free_from)
    crosses = not isinstance(destination, Ring) and destination.body(ship.time) is not ship.body
    latest = since + order.max_wait if order.max_wait is not None else earliest + _default_wait(home, away, crosses)
    final = now + _SHARE_OF_TIME_LEFT * (min(system.end, LONGEST_RUN) - now)
    if (last := final - shortest) <= earliest:
        raise Abort("unreachable", f"the world's time runs out in {(final - now) / DAY:,.1f} days, before any arrival")
    latest = _end_of_path(ship, home.bodies[-1], earliest, min(max(latest, earliest), last))
    horizon = min(latest + longest + hohmann_time, final)

    origin, tracks = Origin(ship), np.zeros(len(home.bodies) + len(away.bodies), TRACK)
    floors = tuple(min(home.floor(body), away.floor(body)) for body in system.bodies)
    for track, body in zip(tracks, (*home.bodies, *away.bodies), strict=True):
        track["mu"], track["pole"], track["floor"] = body.mu, body.pole, floors[body.index]
        track["ceiling"] = max(0.7 * body.soi, 1.2 * max(home.reach, away.reach) * (body is top))
    rows = iter(tracks)
    for end, source, until in ((home, origin, min(latest + home.period, final)), (away, destination, horizon)):
        for parent, child in pairwise(end.bodies):
            period = 2.0 * half_period(parent.mu, child.semi_major_axis, child.semi_major_axis)
            _sample(next(rows), partial(system.state, child, parent), ship.time, until, period)
        track = next(rows)
        if not isinstance(source, Ring):
            track["j2_area"] = end.bodies[-1].j2_area
            until = latest + engine.turning if end is home and not end.is_held else until
            _sample(track, partial(source.state, end.bodies[-1]), ship.time, until, end.period)
    crash = math.inf if isinstance(destination, Ring) else _time_of_crash(tracks[-1], away.bodies[-1], destination)
    if not isinstance(destination, Ring) and crash < math.inf:
        horizon = crash - min(0.2 * (crash - ship.time), 2.0 * away.period)
        _sample(tracks[-1], partial(destination.state, away.bodies[-1]), ship.time, horizon, away.period)

    ring = destination.radius if isinstance(destination, Ring) else 0.0
    parabolic, bound = order.strategy == "parabolic", order.flight_time or order.strategy in SHARE_OF_HOHMANN_TIME
    problem = Problem(
        len(home.bodies), len(away.bodies), float(ring), earliest, float(latest), shortest, longest, horizon,
        hohmann_time, parabolic, engine.thrust / engine.mass, engine.exhaust_speed, engine.turning,
    )  # fmt: skip
    limits = (order.flight_time or 0.0, longest if bound else 2.0 * longest)
    terms = Terms(now + engine.turning, latest, *limits, floors, top.index if parabolic else None)
    return Trip(origin, destination, home, away, problem, tracks, terms, crash)


def _flight_times(order: Journey, home: End, away: End, hohmann_time: float) -> tuple[float, float]:
    if order.flight_time is not None:
        return float(order.flight_time), float(order.flight_time)
    if share := SHARE_OF_HOHMANN_TIME.get(order.strategy):
        return 0.05 * hohmann_time, SPARE_TIME * share * hohmann_time
    slowest = half_period(home.bodies[0].mu, home.reach, away.reach)
    if order.strategy == "parabolic":
        return 0.02 * hohmann_time, 0.6 * slowest
    if len(home.bodies) > 1 or len(away.bodies) > 1:
        return 0.05 * hohmann_time, (1.6 if _synodic_period(home, away) < math.inf else 2.6) * slowest
    return 0.05 * hohmann_time, 10.0 * slowest


def _default_wait(home: End, away: End, crosses: bool) -> float:
    """A day or five orbits about one body. Between bodies, long enough for their phases and planes to line up once."""
    if len(home.bodies) == len(away.bodies) == 1 and not (crosses and away.period > home.period):
        return max(DAY, 5.0 * home.period)
    if len(away.bodies) == 1 and away.is_ring:
        return max(DAY, 5.0 * home.period, 0.6 * home.year)
    inner, outer = sorted((home, away), key=lambda end: end.year)
    synodic = _synodic_period(home, away)
    if synodic == math.inf or len(inner.bodies) == 1:
        return max(DAY, 0.6 * outer.year, synodic if synodic < math.inf else 0.0)
    return max(DAY, synodic)


def _synodic_period(home: End, away: End) -> float:
    """Infinite for two ends that keep pace so nearly that there is no window to wait for."""
    faster, slower = sorted((1.0 / home.year, 1.0 / away.year), reverse=True)
    return 1.0 / (faster - slower) if faster > 1.15 * slower else math.inf


def _end_of_path(ship: Ship, centre: Body, earliest: float, latest: float) -> float:
    """The ship must depart well before its path meets air or ground, or leaves `centre`."""
    trial = Trial(ship)
    while True:
        body = trial.ship.body
        there = trial.fly(Command(wake_time=latest, wake_altitude=body.clear_radius - body.radius or None))
        if there.cause == Cause.TIME:
            return latest
        is_climbing_out = there.cause == Cause.ALTITUDE and dot(there.position, there.velocity) > 0.0
        if not (is_climbing_out or (there.cause == Cause.SOI and there.body is centre)):
            return max(earliest, ship.time + 0.9 * (there.time - ship.time))


def _time_of_crash(track: Record, centre: Body, goal: Goal) -> float:
    """Infinite unless the goal's track ends on the ground."""
    radii = np.linalg.norm(track["states"][: track["count"], 0], axis=1)
    if not (grounded := np.flatnonzero(radii < centre.radius + 1.0)).size:
        return math.inf
    early, late = (float(track["start"] + sample * track["step"]) for sample in (max(grounded[0] - 1, 0), grounded[0]))
    while late - early > 1.0:
        middle = 0.5 * (early + late)
        early, late = (early, middle) if norm(goal.state(centre, middle)[0]) < centre.radius + 1.0 else (middle, late)
    return early


def _sample(
    track: Record, state: Callable[[float], tuple[Vector, Vector]], start: float, end: float, period: float
) -> None:
    count = 48 if end - start < 48 * period else min(math.ceil((end - start) / period), MOST_SAMPLES // 2)
    if not track["j2_area"]:  # a body: cheap to ask, and pulled about by more than J2
        count = min(max(count, math.ceil(12 * (end - start) / period)), MOST_SAMPLES)
    step = max(end - start, 1.0) / (count - 1)
    track["period"], track["start"], track["step"], track["count"] = period, start, step, count
    track["states"][:count] = [state(start + sample * step) for sample in range(count)]
