"""The options that keep the plane, which have closed forms.

Between ellipses whose periapsis may point anywhere, the cheapest impulses are horizontal and lie at apsides: two as in
Hohmann's transfer, or three with the middle one as high as it can be. A ship that cannot wait burns at once.
"""

import math
from collections.abc import Iterator
from itertools import product

from perilune_automation.guidance.command import Command
from perilune_automation.guidance.ship import Ship
from perilune_automation.maneuvers.orbit_change.options import Arc, Join, Level, Option, Reach, foresee
from perilune_automation.maneuvers.orbit_change.target_orbit import TargetOrbit
from perilune_shared.orbits.elements import apsides
from perilune_shared.orbits.formulae import apsis_speed
from perilune_shared.orbits.vectors import add, cross, dot, norm

_LEVEL = 1e-5
"""A flight path angle below this is an apsis."""
_LEEWAY = 0.7
"""The share of its tolerance by which an apsis may be off, for the last impulse to be made there."""
_SHORT_SWEEPS = (0.6 * math.pi, 0.35 * math.pi, 0.2 * math.pi)
_FAR = 4.0
"""No detour pays unless the higher apoapsis is this many times the lower periapsis."""


def coming_apsides(ship: Ship) -> list[Ship]:
    """The next two apsides as they would really be flown, for as long as they clear the ground and the air."""
    climb = dot(ship.velocity, ship.up)
    is_level = abs(climb) <= _LEVEL * norm(ship.velocity)
    rising = dot(ship.velocity, ship.velocity) * norm(ship.position) > ship.body.mu if is_level else climb > 0.0
    found, point = [ship] if is_level else [], ship
    while len(found) < 2 and (rising or point.apsides[0] > ship.body.radius):
        there = foresee(point, Command(wake_anomaly=math.pi if rising else 0.0))
        if there is None or norm(there.position) < ship.body.clear_radius:
            break
        found.append(point := there)
        rising = not rising
    return [point for point in found if norm(point.position) >= ship.body.clear_radius]


def apsidal_options(orbit: TargetOrbit, ship: Ship, expected: Ship | None) -> Iterator[Option]:
    """`expected` is the ship where the last burn meant the next to be."""
    turning_points = [*coming_apsides(ship), *([expected] if expected else [])]
    for point in turning_points:
        yield from _levelling(orbit, point, is_apsis=True)
        yield from _detours(orbit, point)
    if ship not in turning_points:
        yield from (*_levelling(orbit, ship, is_apsis=False), *_reaching(orbit, ship), *_joining(orbit, ship))
    low, high = ship.apsides
    crosses = orbit.is_circular and low < orbit.apoapsis < high
    if crosses and (there := foresee(ship, Command(wake_altitude=orbit.apoapsis - ship.body.radius))):
        yield Option(there, Level(), orbit.apoapsis)


def short_arcs(orbit: TargetOrbit, ship: Ship) -> Iterator[Option]:
    """Dearer options, for dynamics so strong that half a revolution cannot be aimed. Correcting costs them."""
    for (there, opposite), sweep in product(_ends(orbit), _SHORT_SWEEPS):
        yield Option(ship, Arc(0.0, 0.0, sweep), there, norm(ship.velocity), opposite)


def _ends(orbit: TargetOrbit) -> list[tuple[float, float]]:
    return sorted({(orbit.periapsis, orbit.apoapsis), (orbit.apoapsis, orbit.periapsis)})


def _moving(mu: float, apsis: float, opposite: float, to: float) -> float:
    """The Δv at an apsis that moves the opposite one."""
    return abs(apsis_speed(mu, apsis, to) - apsis_speed(mu, apsis, opposite))


def _levelling(orbit: TargetOrbit, point: Ship, is_apsis: bool) -> Iterator[Option]:
    """A suborbital ship is slow, so it takes up its inclination on the way."""
    body, radius = point.body, norm(point.position)
    law = Level(orbit.inclination if is_apsis and point.apsides[0] < body.radius else None)
    for here, opposite in _ends(orbit):
        last, leeway = Option(point, law, opposite, is_on_course=is_apsis), _LEEWAY * orbit.tolerance(here, body)
        if orbit.is_circular and is_apsis:  # a long burn can steer to the radius
            gain = last.delta_v
            steerable = 0.02 * gain * point.burn_time(gain) if gain > 0.05 * norm(point.velocity) else 0.0
            steerable = min(steerable, 0.02 * here)
            nearest = min(max(here, radius - steerable), radius + steerable)
            last, leeway = last._replace(law=law._replace(radius=nearest)), leeway + steerable
        if abs(radius - here) <= leeway:
            yield last
        elif here > radius or radius >= body.clear_radius:
            yield Option(point, law, here, _moving(body.mu, here, radius, opposite), opposite)


def _detours(orbit: TargetOrbit, point: Ship) -> Iterator[Option]:
    """The bi-elliptic transfer, in which the periapsis is moved from the ceiling."""
    mu, radius, (low, high) = point.body.mu, norm(point.position), point.apsides
    if max(high, orbit.apoapsis) < _FAR * min(low, orbit.periapsis) or radius > 1.1 * low:
        return
    top = orbit.ceiling(point)
    if top > 1.1 * max(orbit.apoapsis, high if high < point.body.soi else radius):
        later = _moving(mu, top, radius, orbit.periapsis) + _moving(mu, orbit.periapsis, top, orbit.apoapsis)
        yield Option(point, Level(), top, later, is_detour=True)


def _reaching(orbit: TargetOrbit, ship: Ship) -> Iterator[Option]:
    mu = ship.body.mu
    for there, opposite in _ends(orbit):
        option = Option(ship, Reach(), there)
        if impulse := option.impulse:
            velocity = add(ship.velocity, impulse)
            arrives_first = there > norm(ship.position) and dot(velocity, ship.position) > 0.0
            departs = there < norm(ship.position) and dot(velocity, ship.position) > 0.0
            low, high = apsides(mu, ship.position, velocity)
            if (arrives_first or low > ship.body.clear_radius) and not (departs and high > ship.body.soi):
                arrival_speed = norm(cross(ship.position, velocity)) / there
                yield option._replace(later=abs(apsis_speed(mu, there, opposite) - arrival_speed), then=opposite)


def _joining(orbit: TargetOrbit, ship: Ship) -> Iterator[Option]:
    """A ship between the goal's apsides can join it with one impulse, which may be best on a collision course."""
    radius, e = norm(ship.position), orbit.eccentricity
    if orbit.periapsis < radius < orbit.apoapsis and not ship.is_in_safe_orbit:
        e_cos = orbit.periapsis * (1.0 + e) / radius - 1.0
        e_sin = math.copysign(math.sqrt(max(e * e - e_cos * e_cos, 0.0)), dot(ship.position, ship.velocity))
        yield Option(ship, Join(0.0, e_cos, e_sin), radius)
