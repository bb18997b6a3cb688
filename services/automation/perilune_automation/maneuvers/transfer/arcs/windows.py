"""How long a journey may wait, and how long it may fly."""

import math

from perilune_automation.guidance.command import Command
from perilune_automation.guidance.prediction import Trial
from perilune_automation.guidance.ship import Ship
from perilune_automation.maneuvers.transfer.arcs.frames import End
from perilune_automation.maneuvers.transfer.order import Journey
from perilune_shared.dynamics.records import Cause
from perilune_shared.orbits.formulae import half_period
from perilune_shared.orbits.vectors import dot
from perilune_shared.world.bodies import Body
from perilune_shared.world.epoch import DAY

SHARE_OF_HOHMANN_TIME = {"fast": 0.75, "express": 0.55}
SPARE_TIME = 0.98
"""The share of that limit which a plan uses. The rest is for trims."""
_MOST_CROSSINGS = 8


def hohmann_time(home: End, away: End) -> float:
    return half_period(home.bodies[0].mu, home.size, away.size)


def flight_times(order: Journey, home: End, away: End) -> tuple[float, float]:
    """The shortest and the longest that are worth searching."""
    if order.flight_time is not None:
        return float(order.flight_time), float(order.flight_time)
    usual, slowest = hohmann_time(home, away), half_period(home.bodies[0].mu, home.reach, away.reach)
    if share := SHARE_OF_HOHMANN_TIME.get(order.strategy):
        return 0.05 * usual, SPARE_TIME * share * usual
    if order.strategy == "parabolic":
        return 0.02 * usual, 0.6 * slowest
    if len(home.bodies) == len(away.bodies) == 1:
        return 0.05 * usual, 10.0 * slowest  # five revolutions
    return 0.05 * usual, (1.6 if _synodic_period(home, away) < math.inf else 2.6) * slowest


def default_wait(home: End, away: End, crosses: bool) -> float:
    """A day or five orbits about one body. Between bodies, long enough for their phases and planes to line up once.

    A ship's plane holds the line to a moon twice a month, so 0.6 of that moon's period is sure to have such a time.
    """
    if len(home.bodies) == len(away.bodies) == 1 and not (crosses and away.period > home.period):
        return max(DAY, 5.0 * home.period)
    if len(away.bodies) == 1 and away.is_ring:
        return max(DAY, 5.0 * home.period, 0.6 * home.year)
    inner, outer = sorted((home, away), key=lambda end: end.year)
    if (synodic := _synodic_period(home, away)) == math.inf:
        return max(DAY, 0.6 * outer.year)
    return max(DAY, synodic, 0.6 * outer.year if len(inner.bodies) == 1 else 0.0)


def last_chance(ship: Ship, centre: Body, latest: float) -> float:
    """The ship must depart well before its path meets air or ground, or leaves `centre`."""
    trial = Trial(ship)
    for _ in range(_MOST_CROSSINGS):
        body = trial.ship.body
        there = trial.fly(Command(wake_time=latest, wake_altitude=body.clear_radius - body.radius or None))
        if there.cause == Cause.TIME:
            return latest
        is_climbing_out = there.cause == Cause.ALTITUDE and dot(there.position, there.velocity) > 0.0
        if not (is_climbing_out or (there.cause == Cause.SOI and there.body is centre)):
            break
        trial.coast(there.time + 1.0)
    return ship.time + 0.9 * (trial.ship.time - ship.time)


def _synodic_period(home: End, away: End) -> float:
    """Infinite for two ends that keep pace so nearly that there is no window to wait for."""
    slower, faster = sorted((1.0 / home.year, 1.0 / away.year))
    return 1.0 / (faster - slower) if faster > 1.15 * slower else math.inf
