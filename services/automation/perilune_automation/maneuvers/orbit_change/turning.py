"""The option that the search finds: the first of up to three impulses, anywhere on the orbit, which share the turn.

The search knows only a point mass. It is therefore run on the osculating orbit at the place of the next burn, as the
real dynamics bring the ship there.
"""

import math
from functools import partial

from perilune_automation.guidance.prediction import Trial
from perilune_automation.guidance.ship import Ship, Status
from perilune_automation.maneuvers.orbit_change.legs import lead_time
from perilune_automation.maneuvers.orbit_change.options import Arc, Join, Option
from perilune_automation.maneuvers.orbit_change.search import impulses as model
from perilune_automation.maneuvers.orbit_change.search.impulses import Conic, Problem
from perilune_automation.maneuvers.orbit_change.sequences import cheapest_sequence
from perilune_automation.maneuvers.orbit_change.target_orbit import TILT_TOLERANCE, TargetOrbit
from perilune_shared.orbits.elements import orbit_normal
from perilune_shared.orbits.formulae import circular_speed
from perilune_shared.orbits.vectors import angle_about, cross, dot, norm

_LEEWAY = 0.4
"""The share of the tolerances that a last impulse may use up. The rest is left for the finite burn's errors."""
_KEPT = 0.6
"""An apsis that is within this share of its tolerance is left where it is."""
_NEARBY, _AS_CHEAP = 0.5, 1.002
"""A second search keeps within this angle of the first one's impulse, and is content with that many times its Δv."""


def searched_option(orbit: TargetOrbit, ship: Ship, expected: Ship | None, enough: float) -> Option | None:
    """`expected` is the ship where the last burn meant the next to be. No impulse is added to a Δv that is `enough`."""
    search = partial(_search, orbit, ship, enough)
    anchor, soonest = expected or ship, ship.time + ship.slew_time() * ship.is_in_safe_orbit
    if (first := search(anchor, soonest)) is None:
        return None
    if first.point.time < (soonest := soonest + lead_time(first, ship)) and not (first := search(anchor, soonest)):
        return None
    is_correction = expected and first.point.time < expected.time and first.later
    if is_correction or _is_same_conic(orbit, anchor, first.point):
        return first
    return _search(orbit, ship, max(enough, _AS_CHEAP * first.delta_v), first.point, soonest, _NEARBY) or first


def _is_same_conic(orbit: TargetOrbit, one: Ship, other: Ship) -> bool:
    """Whether the perturbations between two points have moved the orbit too little to matter."""
    one, other = orbit.seen(one), orbit.seen(other)
    tilt = norm(cross(orbit_normal(one.position, one.velocity), orbit_normal(other.position, other.velocity)))
    drift = max(abs(a / b - 1.0) if b < math.inf else 0.0 for a, b in zip(one.apsides, other.apsides, strict=True))
    return drift < 0.1 * _share(orbit, one) and tilt < 0.1 * TILT_TOLERANCE


def _share(orbit: TargetOrbit, ship: Ship) -> float:
    """The tolerance as a share of the orbit's size, with both apsides held as if they had been asked for."""
    strict = orbit._replace(loose=(False, False))
    return min(strict.tolerance(radius, ship.body) / radius for radius in (orbit.periapsis, orbit.apoapsis))


def _search(
    orbit: TargetOrbit, ship: Ship, enough: float, anchor: Ship, soonest: float, reach: float = math.inf
) -> Option | None:
    """Search on the conic that osculates at `anchor`, for a first impulse within the angle `reach` of there."""
    ready, seen = Trial(ship).coast(soonest), orbit.seen(anchor)
    if not _is_aloft(ready, ship):
        return None
    problem = _problem(orbit, seen, *_window(ship, ready, anchor, reach))
    allowed_miss = min(_LEEWAY * TILT_TOLERANCE, 0.5 * problem.leeway)
    speed = circular_speed(ship.body.mu, radius := norm(seen.position))
    if (sequence := cheapest_sequence(problem, allowed_miss, enough / speed)) is None:
        return None
    impulses, x = sequence.impulses.tolist(), sequence.variables.tolist()
    time = anchor.time + impulses[0][model.TIME] * radius / speed
    point = ready if x[model.WAIT] <= problem.earliest and reach == math.inf else Trial(ready).coast(time)
    if not _is_aloft(point, ship):
        return None
    if len(impulses) == 1:
        anomaly, e = problem.anomaly + x[model.WAIT] + x[model.APSE_SHIFT], problem.eccentricity
        option = Option(point, Join(x[model.LAST_TURN], e * math.cos(anomaly), e * math.sin(anomaly)), radius)
    else:
        aim, later = radius * impulses[1][model.RADIUS], speed * sum(one[model.DELTA_V] for one in impulses[1:])
        is_detour = aim > 1.1 * orbit._replace(may_detour=False).ceiling(seen)
        option = Option(point, Arc(*x[model.FIRST_ARC :][: model.ARC_VARIABLES]), aim, later, is_detour=is_detour)
    return option._replace(seen=orbit.seen(point))


def _is_aloft(later: Ship, ship: Ship) -> bool:
    return later.body is ship.body and later.status in (Status.FLYING, Status.DOCKED)


def _window(ship: Ship, ready: Ship, anchor: Ship, reach: float) -> tuple[float, float]:
    """The angles from the anchor between which the first impulse can be: once the ship is ready, and while it lasts."""
    angle = angle_about(orbit_normal(anchor.position, anchor.velocity), anchor.position, ready.position)
    is_close = abs(ready.time - anchor.time) * norm(anchor.velocity) < 0.1 * norm(anchor.position)
    earliest = angle if is_close else angle % math.tau - math.tau * (ready.time < anchor.time)
    latest = earliest + math.tau
    if not ship.is_in_safe_orbit:
        p, e, *_, anomaly = anchor.elements
        body, anomaly = ship.body, math.remainder(anomaly, math.tau)
        falls = math.acos(max(-1.0, min((p / body.clear_radius - 1.0) / e, 1.0)))
        leaves = math.acos(max(-1.0, min((p / (0.5 * body.soi) - 1.0) / e, 1.0)))
        if falls and anomaly < 0.0:
            latest = -falls - anomaly
        else:
            latest = (leaves if anchor.apsides[1] > body.soi else math.tau - falls) - anomaly
    return max(earliest, -reach), max(earliest, min(latest, reach))


def _problem(orbit: TargetOrbit, ship: Ship, earliest: float, latest: float) -> Problem:
    body, radius, normal = ship.body, norm(ship.position), orbit_normal(ship.position, ship.velocity)
    p = norm(cross(ship.position, ship.velocity)) ** 2 / (body.mu * radius)
    e_sin = dot(ship.velocity, ship.up) * math.sqrt(p) / circular_speed(body.mu, radius)
    pole = (dot(body.pole, axis) for axis in (ship.up, cross(normal, ship.up), normal))
    low, high = sorted(
        now if abs(now - goal) < _KEPT * orbit.tolerance(goal, body) else goal
        for now, goal in zip(ship.apsides, (orbit.periapsis, orbit.apoapsis), strict=True)
    )
    floor = min(body.radius + body.safe_orbit_altitude, low, ship.apsides[0] if ship.is_in_safe_orbit else radius)
    return Problem(
        Conic(p, p - 1.0, e_sin, *pole),
        math.atan2(e_sin, p - 1.0),
        earliest,
        latest,
        2.0 * low * high / ((low + high) * radius),
        (high - low) / (high + low),
        math.nan if orbit.inclination is None else orbit.inclination,
        _LEEWAY * _share(orbit, ship),
        max(floor, body.clear_radius) / radius,
        max(orbit.ceiling(ship), high) / radius,
    )
