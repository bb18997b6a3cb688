"""Looks down a coasting arc, through the real dynamics: for the descent that it leads to, or the burn that mends it."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from perilune_automation.guidance.command import Command
from perilune_automation.guidance.maneuver import Abort
from perilune_automation.guidance.prediction import Trial, twin_of
from perilune_automation.guidance.ship import Ship
from perilune_automation.maneuvers.descent.numeric.chart import onto_chart, onto_ground_axes
from perilune_automation.maneuvers.descent.numeric.profile import Craft, Descent
from perilune_automation.maneuvers.descent.numeric.search import Appraisal, cheapest_descent
from perilune_shared.dynamics.path import ONLY
from perilune_shared.dynamics.records import Cause, Status, Table
from perilune_shared.orbits.anomaly import time_to_apsides
from perilune_shared.orbits.elements import apsides
from perilune_shared.orbits.vectors import ZERO, Vector, add, along, blend, dot, norm, reject, vector

_LEADS = (0.5, 0.43, 0.36)
"""A free descent's range, over its first speed times its duration. Less suits air, or a very weak engine."""
_LADDER_RATIO, _LADDER_FOOT, _FINE_RUNGS = 1.5, 2.0, 9
_MOST_NEWTON_STEPS, _MOST_HALVINGS = 8, 4


class Burn(NamedTuple):
    time: float
    """Of its middle."""
    delta_v: Vector


class Entry(NamedTuple):
    """Where an arc should hand over to the descent."""

    time: float
    altitude: float
    lead: float
    """The site should be as far ahead as the ship would then coast in this time."""
    tolerance: float
    """A miss that the descent takes up at little cost."""
    plunging: bool
    """Whether it is met at its altitude, whenever that is, rather than at its time."""


def turn_rate(ship: Ship) -> float:
    """The peak rate of the ship's own slew through one radian."""
    return 4.0 / math.e / max(ship.vehicle.settling_time, 3.0)


def kicked(ship: Ship, delta_v: Vector) -> Ship:
    """The ship after an impulse. It pays with its mass, whether or not that is fuel."""
    row = list(ship.row)
    row[1], row[8:11] = int(Status.FLYING), add(ship.velocity, delta_v)
    row[11] = max(0.0, ship.fuel + ship.mass * math.expm1(-norm(delta_v) / ship.vehicle.exhaust_speed))
    return Ship(ship.context, row)


def survey(ship: Ship, times: ArrayLike) -> Table:
    """Snapshots of the coasting ship, as far as it stays aloft about this body."""
    path = ship.world.system.integrator.survey(twin_of(ship), ONLY, times)[:, 0]
    return np.ascontiguousarray(path[path["cause"] == Cause.NONE])


def find_descent(ship: Ship, gain: float, site: Vector | None, latest: float, entry: Entry | None = None) -> Appraisal:
    """The best descent that starts by a given time.

    Ignitions are tried on a ladder whose rungs close up towards that time, or the impact, and then finely about the
    best rung. A weak engine's window can fall between rungs, so they are also tried about an `entry` that is expected.
    """
    vehicle, bodies = ship.vehicle, ship.world.system.model.bodies
    craft = Craft(ship.mass, gain * vehicle.thrust, vehicle.exhaust_speed, vehicle.drag_area, turn_rate(ship))

    def best(arc: Table, lead: float) -> Appraisal:
        return cheapest_descent(bodies, ship.body.index, craft, arc, ship.time, ship.pointing, site or ZERO, lead)

    span = Trial(ship).fly(Command(wake_time=latest)).time - ship.time if latest > ship.time else 0.0
    rungs = math.ceil(math.log(max(span / _LADDER_FOOT, 1.0), _LADDER_RATIO))
    times = ship.time + span * (1.0 - _LADDER_RATIO ** -np.arange(rungs + 1.0))
    if entry and not entry.plunging:
        nearby = entry.time + entry.lead * np.linspace(-0.2, 0.2, _FINE_RUNGS)
        times = np.union1d(times, nearby[(ship.time < nearby) & (nearby < times[-1])])
    is_plain = not ship.body.atmosphere and craft.thrust > 1.5 * craft.mass * ship.body.mu / ship.body.radius**2
    arc, found = survey(ship, times), {}
    if not len(arc):
        raise Abort("wrong_body", f"the ship is leaving {ship.body.name}'s sphere of influence")
    for lead in (0.0,) if site else _LEADS:
        found[lead] = best(arc, lead)
        if is_plain and not found[lead].strain:
            break
    lead = min(found, key=lambda lead: found[lead].price)
    result = found[lead]
    for _ in range(2):
        rung = int(np.abs(times - result.descent.ignition).argmin())
        times = np.unique(np.linspace(times[max(rung - 1, 0)], times[min(rung + 1, len(times) - 1)], _FINE_RUNGS))
        result = min(result, best(survey(ship, times), lead), key=lambda appraisal: appraisal.price)
        if not site and not result.strain:
            break
    return result


def descent_through(entry: Entry, ship: Ship, gain: float, site: Vector | None) -> Appraisal:
    """For a ship that is bound for this entry. It starts before the ship is over the site, or on the ground."""
    leeway = 3.0 * abs(entry.time - ship.time) + 600.0 if entry.plunging else entry.lead
    return find_descent(ship, gain, site, entry.time + leeway, entry)


def entry_of(descent: Descent, plunging: bool) -> Entry:
    site = descent.site
    altitude, distance, speed = (
        dot(descent.point, site),
        norm(reject(descent.point, site)),
        norm(reject(descent.rate, site)),
    )
    lead = distance / speed if speed > 0.0 else 0.0
    return Entry(descent.ignition, altitude, lead, 2.0 + 0.01 * (altitude + distance), plunging)


def arrival(ship: Ship, entry: Entry) -> Ship:
    if entry.plunging:
        patience = 3.0 * max(entry.time - ship.time, 0.0) + 600.0
        return Trial(ship).fly(Command(wake_time=ship.time + patience, wake_altitude=entry.altitude))
    return Trial(ship).fly(Command(wake_time=max(entry.time, ship.time)))


def miss(ship: Ship, site: Vector | None, entry: Entry) -> NDArray[np.float64]:
    """How far the coasting ship is from making its entry, on the chart and in tolerances."""
    there, body = arrival(ship, entry), ship.body
    if there.body is not body:
        return np.full(3, math.inf)
    too_high = 0.0 if entry.plunging and there.cause == Cause.ALTITUDE else there.altitude - entry.altitude
    if there.cause == Cause.CONTACT and not entry.plunging:  # carry on underground, so that the miss stays smooth
        too_high -= there.contact_speed[0] * (entry.time - there.time)
    too_high /= 0.2 * entry.altitude + 5.0
    if site is None:
        return np.array([0.0, 0.0, too_high])
    point, rate = onto_chart(body.radius, site, *onto_ground_axes(body, there.time, there.position, there.velocity))
    aside = reject(along(point, entry.lead, rate), site)
    return np.array(blend(1.0 / entry.tolerance, aside, too_high, site))


def is_high(ship: Ship) -> bool:
    """Whether tides may pull the arc that it is on well away from a conic."""
    return apsides(ship.body.mu, ship.position, ship.velocity)[1] > 1.2 * ship.body.radius


def lowest_pass(ship: Ship, floor: float) -> Ship:
    """At its next periapsis, or at this altitude if it gets that low. A ship that is leaving has passed it."""
    wait = time_to_apsides(ship.body.mu, ship.position, ship.velocity)[0]
    if wait == math.inf:
        return ship
    return Trial(ship).fly(Command(wake_time=ship.time + 1.5 * wait, wake_altitude=floor, wake_anomaly=0.0))


def with_true_periapsis(ship: Ship, delta_v: Vector, periapsis: float) -> Vector:
    """A conic's burn, lengthened or shortened until tides and J2 bring the real arc as low as it should go."""
    body = ship.body
    for _ in range(_MOST_NEWTON_STEPS):
        after = kicked(ship, delta_v)
        there = lowest_pass(after, body.clear_radius - body.radius)
        error = apsides(body.mu, there.position, there.velocity)[0] - periapsis
        if there.body is not body or abs(error) < 0.3 * abs(periapsis - body.radius):
            break
        level = reject(after.velocity, after.up)
        low, higher = (apsides(body.mu, after.position, along(after.velocity, k, level))[0] for k in (0.0, 1e-4))
        delta_v = along(delta_v, max(-0.5, min(-1e-4 * error / (higher - low), 0.5)), level)
    return delta_v


def correct(ship: Ship, site: Vector | None, entry: Entry, guess: Vector = ZERO) -> tuple[Vector, float]:
    """The impulse nearest to a guess that makes the entry, by Gauss and Newton's method, and the miss that is left."""

    def shoot(delta_v: NDArray[np.float64]) -> NDArray[np.float64]:
        return miss(kicked(ship, vector(delta_v)), site, entry)

    speed = math.sqrt(ship.body.mu / norm(ship.position))
    delta_v, nudge = np.array(guess), 1e-6 * speed
    residual = shoot(delta_v)
    for _ in range(_MOST_NEWTON_STEPS):
        if not 0.2 < np.linalg.norm(residual) < math.inf:
            break
        slopes = np.stack([(shoot(delta_v + nudge * axis) - residual) / nudge for axis in np.eye(3)], axis=1)
        if not np.isfinite(slopes).all():
            break
        step = -np.linalg.lstsq(slopes, residual, rcond=1e-5)[0]
        step *= min(1.0, 0.5 * speed / max(float(np.linalg.norm(step)), nudge))
        for _ in range(_MOST_HALVINGS):
            if np.linalg.norm(trial := shoot(delta_v + step)) < np.linalg.norm(residual):
                delta_v, residual = delta_v + step, trial
                break
            step *= 0.4
        else:
            break
    return vector(delta_v), float(np.linalg.norm(residual))
