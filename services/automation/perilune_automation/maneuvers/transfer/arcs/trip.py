"""Poses a journey to the search."""

import math
from typing import NamedTuple

import numpy as np

from perilune_automation.guidance.maneuver import Abort
from perilune_automation.guidance.ship import Ship
from perilune_automation.maneuvers.transfer.arcs import windows
from perilune_automation.maneuvers.transfer.arcs.conics.problem import MOST_LEVELS, MOST_PHASING_ORBITS, Problem
from perilune_automation.maneuvers.transfer.arcs.course import Engine, Terms
from perilune_automation.maneuvers.transfer.arcs.ends import Destination, Origin, Ring
from perilune_automation.maneuvers.transfer.arcs.frames import End, find_ends
from perilune_automation.maneuvers.transfer.arcs.sampling import sample_craft, time_of_crash, tracks_of
from perilune_automation.maneuvers.transfer.order import Journey
from perilune_shared.dynamics.records import Table
from perilune_shared.world.epoch import DAY
from perilune_shared.world.limits import LONGEST_RUN

_SHARE_OF_TIME_LEFT = 0.97
"""That a journey may take, before the ephemeris ends."""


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
        latest = min(max(problem.latest, earliest), earliest + MOST_PHASING_ORBITS * home.period)
        sample_craft(tracks[problem.up - 1], home, origin, ship.time, min(latest + home.period, problem.horizon))
        problem = problem._replace(earliest=earliest, latest=latest)
        return self._replace(origin=origin, home=home, problem=problem, tracks=tracks)


def pose(order: Journey, ship: Ship, destination: Destination, engine: Engine, now: float, since: float) -> Trip:
    """The ship can act from `now`, and its wait counts from `since`."""
    system, origin, (home, away) = ship.world.system, Origin(ship), find_ends(ship, destination)
    if max(len(home.bodies), len(away.bodies)) > MOST_LEVELS:
        raise Abort("unreachable", f"the way leads through more than {MOST_LEVELS} nested spheres of influence")
    problem = _problem(order, ship, destination, home, away, engine, now, since)
    floors = tuple(min(home.floor(body), away.floor(body)) for body in system.bodies)
    leaving = min(problem.latest + (home.period if home.is_held else engine.turning), problem.horizon)
    tracks = np.concatenate([
        tracks_of(system, home, origin, floors, ship.time, leaving),
        tracks_of(system, away, destination, floors, ship.time, problem.horizon),
    ])  # fmt: skip
    tracks[0]["ceiling"] = max(tracks[0]["ceiling"], 1.2 * home.reach, 1.2 * away.reach)
    crash = math.inf
    if (
        not isinstance(destination, Ring)
        and (crash := time_of_crash(tracks[-1], away.bodies[-1], destination)) < math.inf
    ):
        problem = problem._replace(horizon=crash - min(0.2 * (crash - ship.time), 2.0 * away.period))
        sample_craft(tracks[-1], away, destination, ship.time, problem.horizon)
    is_bound = order.flight_time is not None or order.strategy in windows.SHARE_OF_HOHMANN_TIME
    terms = Terms(
        earliest=now + engine.turning,
        latest=problem.latest,
        shortest=order.flight_time or 0.0,
        longest=problem.longest * (1.0 if is_bound else 2.0),
        floors=floors,
        parabolic_about=home.bodies[0].index if problem.parabolic else None,
    )
    return Trip(origin, destination, home, away, problem, tracks, terms, crash)


def _problem(
    order: Journey, ship: Ship, destination: Destination, home: End, away: End, engine: Engine, now: float, since: float
) -> Problem:
    shortest, longest = windows.flight_times(order, home, away)
    earliest = max(now + engine.turning, home.free_from)
    final = now + _SHARE_OF_TIME_LEFT * (min(ship.world.system.end, LONGEST_RUN) - now)
    if final - shortest <= earliest:
        raise Abort("unreachable", f"the world's time runs out in {(final - now) / DAY:,.1f} days, before any arrival")
    if order.max_wait is None:
        crosses = not isinstance(destination, Ring) and destination.body(ship.time) is not ship.body
        latest = earliest + windows.default_wait(home, away, crosses)
    else:
        latest = max(since + order.max_wait, earliest)
    latest = max(windows.last_chance(ship, home.bodies[-1], min(latest, final - shortest)), earliest)
    hohmann_time = windows.hohmann_time(home, away)
    return Problem(
        up=len(home.bodies),
        down=len(away.bodies),
        ring=float(destination.radius) if isinstance(destination, Ring) else 0.0,
        earliest=earliest,
        latest=latest,
        shortest=shortest,
        longest=longest,
        horizon=min(latest + longest + hohmann_time, final),
        hohmann_time=hohmann_time,
        parabolic=order.strategy == "parabolic",
        acceleration=engine.thrust / engine.mass,
        exhaust_speed=engine.exhaust_speed,
        turning=engine.turning,
    )
