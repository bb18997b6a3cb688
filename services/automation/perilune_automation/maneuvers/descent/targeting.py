"""Looks down a coasting arc in the real dynamics: for the descent that it leads to, or the burn that corrects it."""

import math
from typing import NamedTuple

import numpy as np

from perilune_automation.guidance.command import Command
from perilune_automation.guidance.kernels import Table
from perilune_automation.guidance.maneuver import Abort
from perilune_automation.guidance.prediction import Trial, survey
from perilune_automation.guidance.ship import Cause, Ship
from perilune_automation.guidance.targeter import Floats, Objective, Variable, correct, target
from perilune_automation.maneuvers.descent.kernels import profile
from perilune_automation.maneuvers.descent.kernels.profile import Candidate, Descent, Lander
from perilune_shared.orbits.anomaly import time_to_apsides
from perilune_shared.orbits.formulae import circular_speed
from perilune_shared.orbits.vectors import ZERO, Vector, along, blend, dot, norm, reject, vector

_LEADS = (0.5, 0.43, 0.36)
"""A free descent's range, over its first speed times its duration. Less suits air, or a very weak engine."""
_LADDER_RATIO, _LADDER_FOOT, _FINE_RUNGS = 1.5, 2.0, 9
_WELL_AIMED = 0.2
"""A burn is corrected until its miss is this share of the tolerance."""


class Handover(NamedTuple):
    """Where a coasting arc should hand over to the descent."""

    time: float
    altitude: float
    lead: float
    """The site should be as far ahead as the ship would then coast in this time."""
    tolerance: float
    """A miss that the descent takes up at little cost."""
    plunging: bool
    """Whether it is met at its altitude, whenever that is, rather than at its time."""

    @classmethod
    def of(cls, descent: Descent, plunging: bool) -> "Handover":
        distance, speed = (norm(reject(one, descent.site)) for one in (descent.point, descent.rate))
        altitude, lead = dot(descent.point, descent.site), distance / speed if speed > 0.0 else 0.0
        return cls(descent.ignition, altitude, lead, 2.0 + 0.01 * (altitude + distance), plunging)

    def latest(self, ship: Ship) -> float:
        """The time by which the ship is over the site, or on the ground."""
        return self.time + (3.0 * abs(self.time - ship.time) + 600.0 if self.plunging else self.lead)


def turn_rate(ship: Ship) -> float:
    """The peak rate of the ship's own slew through one radian."""
    return 4.0 / math.e / max(ship.vehicle.settling_time, 3.0)


def find_descent(ship: Ship, site: Vector | None, by: float | Handover) -> Candidate:
    """The best descent that starts by a given time, or near a handover.

    Ignitions are tried on a ladder whose rungs close up towards that time, or the impact, and then finely about the
    best rung. A weak engine's window can fall between rungs, so they are also tried about the handover.
    """
    vehicle, body, bodies = ship.vehicle, ship.body, ship.world.system.model.bodies
    lander = Lander(ship.mass, vehicle.thrust, vehicle.exhaust_speed, vehicle.drag_area, turn_rate(ship))

    def best(arc: Table, lead: float) -> Candidate:
        return profile.cheapest_descent(bodies, body.index, lander, arc, ship.time, ship.pointing, site or ZERO, lead)

    latest = by.latest(ship) if isinstance(by, Handover) else by
    span = Trial(ship).fly(Command(wake_time=latest)).time - ship.time if latest > ship.time else 0.0
    rungs = math.ceil(math.log(max(span / _LADDER_FOOT, 1.0), _LADDER_RATIO))
    times = ship.time + span * (1.0 - _LADDER_RATIO ** -np.arange(rungs + 1.0))
    if isinstance(by, Handover) and not by.plunging:
        nearby = by.time + by.lead * np.linspace(-0.2, 0.2, _FINE_RUNGS)
        times = np.union1d(times, nearby[(ship.time < nearby) & (nearby < times[-1])])
    is_plain = not body.atmosphere and ship.max_acceleration > 1.5 * body.mu / body.radius**2
    arc, found = survey(ship, times), {}
    if not len(arc):
        raise Abort("wrong_body", f"the ship is leaving {body.name}'s sphere of influence")
    for lead in (0.0,) if site else _LEADS:
        found[lead] = best(arc, lead)
        if is_plain and not found[lead].violation:
            break
    lead, result = min(found.items(), key=lambda item: item[1].cost)
    for _ in range(2):
        rung = int(np.abs(times - result.descent.ignition).argmin())
        times = np.unique(np.linspace(times[max(rung - 1, 0)], times[min(rung + 1, len(times) - 1)], _FINE_RUNGS))
        result = min(result, best(survey(ship, times), lead), key=lambda candidate: candidate.cost)
        if not site and not result.violation:
            break
    return result


def miss(ship: Ship, site: Vector | None, handover: Handover) -> Vector:
    """How far the coasting ship is from making its handover, on the map and in tolerances."""
    body, wake = ship.body, Command(wake_time=max(handover.time, ship.time))
    if handover.plunging:
        wake = Command(wake_time=handover.latest(ship), wake_altitude=handover.altitude)
    if (there := Trial(ship).fly(wake)).body is not body:
        return math.inf, math.inf, math.inf
    too_high = 0.0 if there.cause == Cause.ALTITUDE else there.altitude - handover.altitude
    if there.cause == Cause.CONTACT and not handover.plunging:  # carry on underground, so that the miss stays smooth
        too_high -= there.contact_speed[0] * (handover.time - there.time)
    too_high /= 0.2 * handover.altitude + 5.0
    if site is None:
        return 0.0, 0.0, too_high
    on_ground_axes = profile.onto_ground_axes(body, there.time, there.position, there.velocity)
    point, rate = profile.onto_map(body.radius, site, *on_ground_axes)
    return blend(1.0 / handover.tolerance, reject(along(point, handover.lead, rate), site), too_high, site)


def aimed(ship: Ship, site: Vector | None, handover: Handover, guess: Vector = ZERO) -> tuple[Vector, float]:
    """The impulse nearest to a guess that makes the handover, and the miss that is left."""
    variables = [Variable(part, circular_speed(ship.body.mu, norm(ship.position))) for part in guess]
    objectives = [Objective(0.0, _WELL_AIMED)] * 3
    found = target(lambda *delta_v: miss(ship.after_impulse(vector(delta_v)), site, handover), variables, objectives)
    return vector(found.values), _WELL_AIMED * found.violation


def lowest_pass(ship: Ship, floor: float) -> Ship:
    """The ship at its next periapsis, or at this altitude if it gets that low. One that is leaving has passed it."""
    if (wait := time_to_apsides(ship.body.mu, ship.position, ship.velocity)[0]) == math.inf:
        return ship
    return Trial(ship).fly(Command(wake_time=ship.time + 1.5 * wait, wake_altitude=floor, wake_anomaly=0.0))


class _TruePeriapsis:
    """A `Problem` whose variable is the share by which the level speed after a burn is raised."""

    equalities, inequalities, bounds = slice(None), slice(0), (np.array([-1.0]), np.array([1.0]))

    def __init__(self, ship: Ship, periapsis: float) -> None:
        self.ship, self.periapsis, self.level = ship, periapsis, reject(ship.velocity, ship.up)

    def _after(self, share: float) -> Ship:
        return self.ship.changed(velocity=along(self.ship.velocity, float(share), self.level))

    def residuals(self, values: Floats) -> Floats:
        there = lowest_pass(self._after(values[0]), (body := self.ship.body).clear_radius - body.radius)
        return np.array([there.apsides[0] - self.periapsis if there.body is body else math.nan])

    def jacobian(self, values: Floats) -> Floats:
        """That of the conic, which takes no trial flight."""
        return np.array([[(self._after(values[0] + 1e-4).apsides[0] - self._after(values[0]).apsides[0]) / 1e-4]])


def with_true_periapsis(ship: Ship, delta_v: Vector, periapsis: float) -> Vector:
    """A conic's burn, lengthened or shortened until third bodies and J2 bring the real arc as low as it should go."""
    problem = _TruePeriapsis(ship.after_impulse(delta_v), periapsis)
    found = correct(problem, np.zeros(1), 0.3 * abs(periapsis - ship.body.radius), damping=0.0)
    return along(delta_v, float(found.values[0]), problem.level)
