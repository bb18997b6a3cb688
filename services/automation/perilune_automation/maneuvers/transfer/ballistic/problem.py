"""Poses a journey to the search: where its ends are, how long it may wait and fly, and their ephemerides."""

import math
from bisect import bisect
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from perilune_automation.guidance.command import Command
from perilune_automation.guidance.kernels import Record, Table
from perilune_automation.guidance.keys import LONGEST_RUN
from perilune_automation.guidance.maneuver import Abort
from perilune_automation.guidance.points import Coast, LagrangePoint, Point, System
from perilune_automation.guidance.prediction import Trial
from perilune_automation.guidance.ship import Body, Cause, Ship
from perilune_automation.maneuvers.transfer.ballistic.conics import model
from perilune_automation.maneuvers.transfer.ballistic.plan import CircularOrbit, Constraints, Destination, turn_time
from perilune_automation.maneuvers.transfer.order import Journey
from perilune_automation.maneuvers.transfer.parking import coast_to_end
from perilune_shared.orbits.elements import apsides
from perilune_shared.orbits.formulae import circular_period, half_period
from perilune_shared.orbits.vectors import Vector, norm

_BOUND, _FREE = 0.6, 0.4
"""As shares of a sphere of influence: an orbit within the first belongs to the body, and a ship that is on no such
orbit belongs to the parent once it is past the second."""
LEAD = 5.0
"""A new plan leaves the ship this many seconds before it has to act."""
_WANDERING, _FARTHEST_WANDER, _WANDER_SAMPLES = 0.6, 2.2, 64
"""A craft that goes past the first share of a sphere of influence, and yet stays within the second, is on a halo orbit
or the like. Its path is sampled this many times to tell."""
_DAY = 86_400.0
_SHARE_OF_TIME_LEFT = 0.97
"""A journey may take this share of the time until the world ends."""
SHARE_OF_HOHMANN_TIME = {"fast": 0.75, "express": 0.55}
SPARE_TIME = 0.98
"""The share of that limit which a plan uses. The rest is for trims."""
_MOST_CROSSINGS = 8
_MONTHS_TO_DRIFT = 20.0
"""A ship may wait to drift off for this many periods of an orbit at the edge of the sphere of influence."""
_WANDERING_WAIT = 1.2
"""The default wait about one body is this many periods of a halo orbit."""
_FEWEST_SAMPLES = 48
_OF_A_BODY, _OF_A_CRAFT = (12.0, model.MOST_SAMPLES), (1.0, model.MOST_SAMPLES // 2)
_OF_A_WANDERER = (64.0, model.MOST_SAMPLES)
"""These are the samples in each orbit, and the most in all. A body is far cheaper to ask."""


class Endpoint(NamedTuple):
    """Where one end of a journey hangs in the tree of bodies, as patched conics should see it."""

    bodies: tuple[Body, ...]
    """They lead from the body that both ends have in common, down to the one that this end goes round."""
    periapsis: float = 0.0
    apoapsis: float = 0.0
    """These are about that last body. What has no closed orbit is taken to stay at its distance."""
    is_bound: bool = True
    is_circular_orbit: bool = False
    free_from: float = 0.0
    """When it will be far enough from a body that has been left out."""
    wanders: bool = False
    """Whether a third body bends its orbit far from a conic. Its apsides are then those of its real path."""

    @property
    def period(self) -> float:
        return 2.0 * half_period(self.bodies[-1].mu, self.periapsis, self.apoapsis)

    @property
    def size(self) -> float:
        """Its radius about the common body, for the Hohmann time. A body's is its least, so limits always hold."""
        if len(self.bodies) == 1:
            return 0.5 * (self.periapsis + self.apoapsis) if self.is_bound else self.periapsis
        return self.bodies[1].semi_major_axis * (1.0 - self.bodies[1].eccentricity)

    @property
    def reach(self) -> float:
        """Its greatest radius about the common body."""
        if len(self.bodies) == 1:
            return self.apoapsis
        return self.bodies[1].semi_major_axis * (1.0 + self.bodies[1].eccentricity)

    @property
    def outer_period(self) -> float:
        """Its period about the common body."""
        return 2.0 * half_period(self.bodies[0].mu, self.size, self.reach) if len(self.bodies) > 1 else self.period

    def with_orbit(self, position: Vector, velocity: Vector) -> "Endpoint":
        periapsis, apoapsis = apsides(self.bodies[-1].mu, position, velocity)
        if math.isinf(apoapsis) or apoapsis > self.bodies[-1].soi:
            return self._replace(periapsis=norm(position), apoapsis=norm(position), is_bound=False)
        return self._replace(periapsis=periapsis, apoapsis=apoapsis)

    def floor(self, body: Body) -> float:
        """The least radius: half-way from a body's air to its safe orbit, or lower if this end is."""
        margin = 0.5 * max(body.radius + body.safe_orbit_altitude - body.clear_radius, 1e-3 * body.radius)
        if body is self.bodies[-1] and self.periapsis > body.clear_radius:
            margin = min(margin, 0.7 * (self.periapsis - body.clear_radius))
        return body.clear_radius + margin


def wanders_about(point: Point, ship: Ship) -> tuple[Body, float, float] | None:
    """The body that a craft stays with though it is at the edge of its hold, and its least and greatest distances."""
    own, now = point.body(ship.time), ship.time
    for body in (own, *(child for child in ship.world.system.bodies if child.parent is own)):
        position, velocity = point.state(body, now)
        limit, edge = _FARTHEST_WANDER * body.soi, _WANDERING * body.soi
        if body.parent and norm(position) < limit and apsides(body.mu, position, velocity)[1] > edge:
            span, radii = min(circular_period(body.mu, edge), ship.world.system.end - now), [norm(position)]
            while len(radii) <= _WANDER_SAMPLES and body.radius + 1.0 < radii[-1] < limit:
                radii.append(norm(point.state(body, now + span * len(radii) / _WANDER_SAMPLES)[0]))
            if body.radius + 1.0 < radii[-1] < limit:
                return body, min(radii), max(radii)
    return None


def _endpoints(ship: Ship, destination: Destination, drifts_off: bool = False) -> tuple[Endpoint, Endpoint]:
    """A ship that `drifts_off` waits until it has left its body, and sets out from an orbit about the parent."""
    origin, now = Coast(ship), ship.time
    there = destination.centre if isinstance(destination, CircularOrbit) else _centre_of_target(destination, ship)
    here, free_from = ship.body, now
    if here.parent and here not in there.lineage and (drifts_off or ship.apsides[1] > _bound_radius(here)):
        free, month = ship, circular_period(here.mu, here.soi)
        if drifts_off:
            free = coast_to_end(ship, now + _MONTHS_TO_DRIFT * month)
        elif norm(ship.position) < _FREE * here.soi:
            free = Trial(ship).fly(Command(wake_time=now + month, wake_altitude=_FREE * here.soi - here.radius))
        if free.body is here.parent if drifts_off else (free is ship or free.cause == Cause.ALTITUDE):
            here, free_from = here.parent, free.time
    start = Endpoint((here,), free_from=free_from).with_orbit(*origin.state(here, free_from))
    if isinstance(destination, CircularOrbit):
        return _joined(start, Endpoint((there,), destination.radius, destination.radius, is_circular_orbit=True))
    if isinstance(destination, LagrangePoint):
        moon = destination.secondary
        separation = norm(ship.world.system.state(moon, destination.primary, now)[0])
        share = norm(destination.state(there, now)[0]) / separation
        low, high = (share * moon.semi_major_axis * (1.0 + sign * moon.eccentricity) for sign in (-1.0, 1.0))
        return _joined(start, Endpoint((there,), low, high, is_bound=False))
    return _joined(start, Endpoint((there,)).with_orbit(*destination.state(there, now)))


def _joined(start: Endpoint, goal: Endpoint) -> tuple[Endpoint, Endpoint]:
    """The two ends, each with the bodies that lead down to its own from the one that they have in common."""
    here, there = start.bodies[-1].lineage, goal.bodies[-1].lineage
    top = next(body for body in here if body in there)
    return start._replace(bodies=here[here.index(top) :: -1]), goal._replace(bodies=there[there.index(top) :: -1])


def _as_wandering(end: Endpoint, source: Destination, ship: Ship) -> Endpoint:
    if isinstance(source, CircularOrbit | LagrangePoint) or not (found := wanders_about(source, ship)):
        return end
    return Endpoint(found[:1], *found[1:], wanders=True)


def _centre_of_target(target: Point, ship: Ship) -> Body:
    if isinstance(target, LagrangePoint):
        return target.secondary if target.number <= 2 and target.secondary in ship.body.lineage else target.primary
    body = target.body(ship.time)
    limit = body.soi if body in ship.body.lineage else _bound_radius(body)
    return body.parent if body.parent and apsides(body.mu, *target.state(body, ship.time))[1] > limit else body


def _bound_radius(body: Body) -> float:
    """A body too small to hold anything is still in the way, so it keeps whatever is near its ground."""
    return max(_BOUND * body.soi, 2.0 * body.radius)


class TransferProblem(NamedTuple):
    origin: Coast
    destination: Destination
    start: Endpoint
    goal: Endpoint
    search: model.SearchProblem
    ephemerides: Table
    constraints: Constraints
    crash: float
    """When the target will hit the ground, if it only coasts."""
    longest_wait: float
    """The latest departure that the order allows. The search's is earlier if the ship's orbit ends first."""
    solved: dict[Any, Any]
    """The searches and the corrections that have been made for it, which strategies may share."""

    @property
    def is_local(self) -> bool:
        return len(self.start.bodies) == len(self.goal.bodies) == 1

    def starting_from(self, ship: Ship, earliest: float) -> "TransferProblem":
        """The same transfer, for the ship as some first burns would leave it."""
        origin, ephemerides, problem = Coast(ship), self.ephemerides.copy(), self.search
        start = self.start.with_orbit(ship.position, ship.velocity)
        latest = min(max(problem.latest, earliest), earliest + model.MOST_PHASING_ORBITS * start.period)
        until = min(latest + start.period, problem.horizon)
        _sample_craft(ephemerides[problem.up - 1], start, origin, ship.time, until)
        problem = problem._replace(earliest=earliest, latest=latest)
        return self._replace(origin=origin, start=start, search=problem, ephemerides=ephemerides, solved={})

    def by_strategy(self, order: Journey) -> "TransferProblem":
        """The same transfer, with the flight times of a strategy that takes no longer."""
        shortest, longest = _flight_times(order, self.start, self.goal, self.search.hohmann_time)
        is_parabolic = order.strategy == "parabolic"
        problem = self.search._replace(shortest=shortest, longest=longest, parabolic=is_parabolic)
        return self if problem == self.search else self._replace(search=problem, solved={})


def pose(order: Journey, ship: Ship, destination: Destination, now: float, since: float) -> Iterator[TransferProblem]:
    """Each way in which patched conics may see the journey. The ship can act from `now`, and has waited `since`.

    An end at the edge of a sphere of influence may be taken to go round either body, and only planning tells which
    does better.
    """
    start, goal = ends = _endpoints(ship, destination)
    yield (usual := _posed(order, ship, destination, start, goal, now, since))
    if (other := _joined(_as_wandering(start, Coast(ship), ship), _as_wandering(goal, destination, ship))) != ends:
        yield _posed(order, ship, destination, *other, now, since)
    elif usual.search.latest < usual.longest_wait:
        start, goal = _endpoints(ship, destination, drifts_off=True)
        if start.bodies[-1] is not usual.start.bodies[-1] and start.free_from < usual.longest_wait:
            yield _posed(order, ship, destination, start, goal, now, since)


def _posed(
    order: Journey, ship: Ship, destination: Destination, start: Endpoint, goal: Endpoint, now: float, since: float
) -> TransferProblem:
    system, origin = ship.world.system, Coast(ship)
    if max(len(start.bodies), len(goal.bodies)) > model.MOST_LEVELS:
        raise Abort("unreachable", f"the way leads through more than {model.MOST_LEVELS} nested spheres of influence")
    hohmann_time = half_period(start.bodies[0].mu, start.size, goal.size)
    shortest, longest = _flight_times(order, start, goal, hohmann_time)
    earliest = max(now + turn_time(ship), start.free_from)
    final = now + _SHARE_OF_TIME_LEFT * (min(ship.world.system.end, LONGEST_RUN) - now)
    if final - shortest <= earliest:
        raise Abort("unreachable", f"the world's time runs out in {(final - now) / _DAY:,.1f} days, before any arrival")
    if order.max_wait is None:
        crosses = not isinstance(destination, CircularOrbit) and destination.body(ship.time) is not ship.body
        latest = earliest + _default_wait(start, goal, crosses)
    else:
        latest = max(since + order.max_wait, earliest)
    floors = tuple(min(start.floor(body), goal.floor(body)) for body in system.bodies)

    def ship_ephemerides(latest: float) -> Table:
        until = latest + min(start.period if start.is_bound else turn_time(ship), longest + hohmann_time)
        return _ephemerides(system, start, origin, floors, ship.time, min(until, final))

    longest_wait = min(latest, final - shortest)
    leaving = ship_ephemerides(latest := max(longest_wait, earliest))
    if not _is_calm(leaving[-1], start, ship) and (end := _last_chance(ship, start, longest_wait)) < longest_wait:
        leaving = ship_ephemerides(latest := max(end, earliest))
    problem = model.SearchProblem(
        up=len(start.bodies),
        down=len(goal.bodies),
        radius=float(destination.radius) if isinstance(destination, CircularOrbit) else 0.0,
        earliest=earliest,
        latest=latest,
        shortest=shortest,
        longest=longest,
        horizon=min(latest + longest + hohmann_time, final),
        hohmann_time=hohmann_time,
        parabolic=order.strategy == "parabolic",
        acceleration=ship.max_acceleration,
        exhaust_speed=ship.vehicle.exhaust_speed,
        turn_time=turn_time(ship),
    )
    ephemerides = np.concatenate([leaving, _ephemerides(system, goal, destination, floors, ship.time, problem.horizon)])
    ephemerides[0]["ceiling"] = max(ephemerides[0]["ceiling"], 1.2 * start.reach, 1.2 * goal.reach)
    crash = math.inf
    if not isinstance(destination, CircularOrbit):
        crash = _time_of_crash(ephemerides[-1], goal.bodies[-1], destination)
    if crash < math.inf:
        problem = problem._replace(horizon=crash - min(0.2 * (crash - ship.time), 2.0 * goal.period))
        _sample_craft(ephemerides[-1], goal, destination, ship.time, problem.horizon)
    is_timed = order.flight_time is not None or order.strategy in SHARE_OF_HOHMANN_TIME
    constraints = Constraints(
        earliest=now + turn_time(ship),
        latest=problem.latest,
        shortest=order.flight_time or 0.0,
        longest=problem.longest * (1.0 if is_timed else 2.0),
        floors=floors,
        parabolic_about=start.bodies[0].index if problem.parabolic else None,
    )
    return TransferProblem(origin, destination, start, goal, problem, ephemerides, constraints, crash, longest_wait, {})


def _flight_times(order: Journey, start: Endpoint, goal: Endpoint, usual: float) -> tuple[float, float]:
    """The shortest and the longest times that are worth searching, where the Hohmann time is `usual`."""
    if order.flight_time is not None:
        return float(order.flight_time), float(order.flight_time)
    slowest = half_period(start.bodies[0].mu, start.reach, goal.reach)
    if share := SHARE_OF_HOHMANN_TIME.get(order.strategy):
        return 0.05 * usual, SPARE_TIME * share * usual
    if order.strategy == "parabolic":
        return 0.02 * usual, 0.6 * slowest
    if len(start.bodies) == len(goal.bodies) == 1:
        return 0.05 * usual, (2.0 if start.wanders or goal.wanders else 10.0) * slowest  # one revolution, or five
    return 0.05 * usual, (1.6 if _synodic_period(start, goal) < math.inf else 2.6) * slowest


def _default_wait(start: Endpoint, goal: Endpoint, crosses: bool) -> float:
    """A day or five orbits about one body. Between bodies, long enough for their phases and planes to line up once.

    A ship's plane holds the line to a moon twice a month, so 0.6 of that moon's period is sure to have such a time.
    """
    if len(start.bodies) == len(goal.bodies) == 1 and (start.wanders or goal.wanders):
        return _WANDERING_WAIT * max(start.period, goal.period)
    if len(start.bodies) == len(goal.bodies) == 1 and not (crosses and goal.period > start.period):
        return max(_DAY, 5.0 * start.period)
    if len(goal.bodies) == 1 and goal.is_circular_orbit:
        return max(_DAY, 5.0 * start.period, 0.6 * start.outer_period)
    inner, outer = sorted((start, goal), key=lambda end: end.outer_period)
    if (synodic := _synodic_period(start, goal)) == math.inf:
        return max(_DAY, 0.6 * outer.outer_period)
    return max(_DAY, synodic, 0.6 * outer.outer_period if len(inner.bodies) == 1 else 0.0)


def _is_calm(ephemeris: Record, start: Endpoint, ship: Ship) -> bool:
    """Whether the ship's orbit plainly lasts, which saves integrating a wait of years a second time."""
    body, floor = start.bodies[-1], start.floor(start.bodies[-1])
    orbits = (apsides(body.mu, tuple(r), tuple(v)) for r, v in ephemeris["states"][: ephemeris["count"]].tolist())
    ceiling = 0.0 if start.wanders or ship.body is not body else _FREE * body.soi
    return len(start.bodies) > 1 and all(floor < low and high < ceiling for low, high in orbits)


def _last_chance(ship: Ship, start: Endpoint, latest: float) -> float:
    """The ship must depart well before its path meets air or ground, or leaves the body that it is to start from."""
    there, centre = ship, start.bodies[-1]
    for _ in range(_MOST_CROSSINGS):
        if (there := coast_to_end(there, latest)).cause == Cause.TIME:
            return latest
        if there.cause != Cause.SOI or not (start.wanders or there.body is centre):
            break
        there = Trial(there).coast(there.time + 1.0)
    return ship.time + 0.9 * (there.time - ship.time)


def _synodic_period(start: Endpoint, goal: Endpoint) -> float:
    """It is infinite for two ends that keep pace so nearly that there is no window to wait for."""
    slower, faster = sorted((1.0 / start.outer_period, 1.0 / goal.outer_period))
    return 1.0 / (faster - slower) if faster > 1.15 * slower else math.inf


def _ephemerides(
    system: System, end: Endpoint, source: Destination, floors: Sequence[float], start: float, until: float
) -> Table:
    """An ephemeris for each body that an end hangs from, sampled from the real paths."""
    ephemerides = np.zeros(len(end.bodies), model.EPHEMERIS)
    for ephemeris, body in zip(ephemerides, end.bodies, strict=True):
        ephemeris["mu"], ephemeris["pole"] = body.mu, body.pole
        ephemeris["floor"], ephemeris["ceiling"] = floors[body.index], 0.7 * body.soi
    for ephemeris, (parent, child) in zip(ephemerides[:-1], pairwise(end.bodies), strict=True):
        period = circular_period(parent.mu, child.semi_major_axis)
        _sample(ephemeris, partial(system.state, child, parent), start, until, period, *_OF_A_BODY)
    _sample_craft(ephemerides[-1], end, source, start, until)
    return ephemerides


def _sample_craft(ephemeris: Record, end: Endpoint, source: Destination, start: float, until: float) -> None:
    if not isinstance(source, CircularOrbit):
        ephemeris["j2_area"] = end.bodies[-1].j2_area
        density = _OF_A_WANDERER if end.wanders else _OF_A_CRAFT if end.is_bound else _OF_A_BODY
        _sample(ephemeris, partial(source.state, end.bodies[-1]), start, until, end.period, *density)


def _time_of_crash(ephemeris: Record, centre: Body, target: Point) -> float:
    """It is infinite unless the target's ephemeris ends on the ground."""
    ground = centre.radius + 1.0
    grounded = np.flatnonzero(np.linalg.norm(ephemeris["states"][: ephemeris["count"], 0], axis=1) < ground)
    if not grounded.size:
        return math.inf
    since, step = float(ephemeris["start"] + max(grounded[0] - 1, 0) * ephemeris["step"]), math.ceil(ephemeris["step"])
    return since + bisect(range(1, step), False, key=lambda late: norm(target.state(centre, since + late)[0]) < ground)


def _sample(
    ephemeris: Record, state: Callable[[float], tuple[Vector, Vector]], start: float, end: float, period: float,
    density: float, most: int,
) -> None:  # fmt: skip
    count = min(max(math.ceil(density * (end - start) / period), _FEWEST_SAMPLES), most)
    step = max(end - start, 1.0) / (count - 1)
    ephemeris["period"], ephemeris["start"], ephemeris["step"], ephemeris["count"] = period, start, step, count
    ephemeris["states"][:count] = [state(start + sample * step) for sample in range(count)]
