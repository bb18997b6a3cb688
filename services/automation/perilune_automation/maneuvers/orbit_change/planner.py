"""Chooses the next burn of an orbit change, among impulses that are each costed with those that must follow."""

import math
from collections.abc import Iterator
from typing import Literal, NamedTuple

from perilune_automation.guidance.burns import Along, Burn, effort, plan_burn
from perilune_automation.guidance.command import Attitude, Command
from perilune_automation.guidance.maneuver import Abort
from perilune_automation.guidance.prediction import Trial
from perilune_automation.guidance.ship import Cause, Ship
from perilune_automation.maneuvers.orbit_change.insertion.steering import BLIND_TIME, Insertion, heading
from perilune_automation.maneuvers.orbit_change.target_orbit import TargetOrbit
from perilune_shared.orbits.anomaly import time_to_apsides
from perilune_shared.orbits.elements import apsides, eccentricity_vector, orbit_normal, orbital_period
from perilune_shared.orbits.formulae import apsis_speed
from perilune_shared.orbits.vectors import (
    ZERO,
    Vector,
    add,
    angle_between,
    blend,
    cross,
    dot,
    norm,
    reject,
    rotate,
    scale,
    sub,
    unit,
)

_LEVEL = 1e-5
"""A flight path angle below this is an apsis."""
_NEAR_THE_NODE = 0.01
_BRIEF, _LONGEST = 0.02, 0.2
"""As shares of an orbit: a burn that may keep one direction, and one that is better spread over several passes."""
_IMPATIENCE = 2e-4
"""Waiting one orbit is worth this fraction of the orbital speed."""
_NOTHING = 1e-7
"""An impulse this small, as a fraction of the speed, would only bring the same choice round again."""
_MOST_AIMS = 6
_LONG = 0.4
"""The logarithm of the ratio of a long ellipse's apsides."""
_TANGENTIAL_LIMIT, _INSERTION_LIMIT = 1.5, 2.0
"""A burn that ends on a condition is given up at this many times its impulse."""


class Leg(NamedTuple):
    burn: Burn
    cost: float
    """The Δv of this burn and of those that must follow, as impulses."""
    is_last: bool
    is_brief: bool
    inclination: float | None
    far_side: Vector | None
    insertion: Insertion | None
    """The end of a burn that is steered to a height and a velocity, and `limit` is the most that it may spend."""
    limit: float


class Option(NamedTuple):
    point: Ship
    """The ship where the impulse would be."""
    kind: Literal["level", "reach", "tilt"]
    """It makes this point an apsis with the other at `aim`, only puts an apsis at `aim`, or turns the plane by it."""
    aim: float
    later: float = 0.0
    """The Δv that would remain to be spent."""
    inclination: float | None = None
    radius: float | None = None
    """Where a long burn should level off, if that is not at the point's own radius."""
    far_side: Vector | None = None

    @property
    def impulse(self) -> Vector | None:
        """The impulse that does it, or None if there is none here."""
        ship, up = self.point, self.point.up
        mu, radius, climb = ship.body.mu, norm(ship.position), dot(ship.velocity, up)
        if self.kind == "tilt":
            return sub(rotate(ship.velocity, up, self.aim), ship.velocity)
        if self.kind == "level":
            return sub(scale(apsis_speed(mu, radius, self.aim), heading(ship, self.inclination)), ship.velocity)
        if abs(self.aim - radius) < 1e-9 * radius:
            return None
        square = apsis_speed(mu, radius, self.aim) ** 2 - climb**2 / (1.0 - (radius / self.aim) ** 2)
        course = reject(ship.velocity, up)
        return blend(math.sqrt(square), heading(ship, None), -1.0, course) if square > 0.0 else None


def _foresee(ship: Ship, command: Command, impulse: Vector = ZERO) -> Ship | None:
    """The ship when a coasting command's condition is met, unless it leaves its orbit or goes right round first."""
    trial = Trial(ship)
    velocity = trial.fly(Command(impulse=impulse)).velocity if any(impulse) else ship.velocity
    period = orbital_period(ship.body.mu, ship.position, velocity)
    wait = period if period < math.inf else time_to_apsides(ship.body.mu, ship.position, velocity)[0]
    if wait == math.inf:
        return None
    there = trial.fly(command._replace(wake_time=min(ship.time + 1.2 * wait + 1.0, ship.world.system.end)))
    return there if there.cause in (Cause.ANOMALY, Cause.ALTITUDE, Cause.BEARING) else None


def coming_apsides(ship: Ship) -> list[Ship]:
    """The next two apsides as they would really be flown, for as long as they clear the ground and the air."""
    climb = dot(ship.velocity, ship.up)
    is_level = abs(climb) <= _LEVEL * norm(ship.velocity)
    rising = dot(ship.velocity, ship.velocity) * norm(ship.position) > ship.body.mu if is_level else climb > 0.0
    found, point = [ship] if is_level else [], ship
    while len(found) < 2 and (rising or point.apsides[0] > ship.body.radius):
        there = _foresee(point, Command(wake_anomaly=math.pi if rising else 0.0))
        if there is None or norm(there.position) < ship.body.clear_radius:
            break
        found.append(point := there)
        rising = not rising
    return [point for point in found if norm(point.position) >= ship.body.clear_radius]


def _sizing_options(orbit: TargetOrbit, ship: Ship, far_side: Vector | None) -> Iterator[Option]:
    """`far_side` is where the last burn meant to bring the ship to its radius. With J2 that may be no apsis."""
    turning_points = coming_apsides(ship)
    if far_side and (point := _foresee(ship, Command(wake_bearing=far_side))):
        turning_points.append(point)
    options = [option for point in turning_points for option in _levelling(orbit, point, is_apsis=True)]
    if ship not in turning_points:
        options += [*_levelling(orbit, ship, is_apsis=False), *_reaching(orbit, ship)]
    is_on_course = any(not option.later and option.point in turning_points for option in options)
    yield from (option for option in options if not (option.later and is_on_course))
    low, high = ship.apsides
    crosses = orbit.is_circular and low < orbit.apoapsis < high
    if crosses and (point := _foresee(ship, Command(wake_altitude=orbit.apoapsis - ship.body.radius))):
        yield Option(point, "level", orbit.apoapsis)


def _tilting_options(orbit: TargetOrbit, ship: Ship) -> Iterator[Option]:
    """The plane changes at either node or, from the equator, at once."""
    node = cross(ship.body.pole, orbit_normal(ship.position, ship.velocity))
    if norm(node) < 1e-4:
        yield from (Option(point, "tilt", orbit.tilt_error(ship)) for point in [ship, *coming_apsides(ship)])
        return
    for sense in (1.0, -1.0):
        if point := _foresee(ship, Command(wake_bearing=unit(scale(sense, node)))):
            yield Option(point, "tilt", sense * (orbit.tilt_error(point) or orbit.tilt_error(ship)))


def _ends(orbit: TargetOrbit) -> set[tuple[float, float]]:
    return {(orbit.periapsis, orbit.apoapsis), (orbit.apoapsis, orbit.periapsis)}


def _levelling(orbit: TargetOrbit, point: Ship, is_apsis: bool) -> Iterator[Option]:
    body, radius = point.body, norm(point.position)
    # A plane is turned on the way only where that is cheap: at the top of the orbit near a node, or before it has one.
    at_a_high_node = abs(dot(point.up, body.pole)) < _NEAR_THE_NODE and radius > 0.9 * orbit.apoapsis
    is_brief = point.burn_time(abs(orbit.tilt_error(point)) * norm(point.velocity)) < _BRIEF * point.circular_period
    is_suborbital = point.apsides[0] < body.radius
    inclination = orbit.inclination if (at_a_high_node and is_brief) or (is_suborbital and is_apsis) else None
    for here, opposite in sorted(_ends(orbit)):
        last = Option(point, "level", opposite, 0.0, inclination)
        leeway = 0.7 * orbit.tolerance(here, body)
        if orbit.is_circular and is_apsis:  # a long burn can steer to the radius
            gain = norm(last.impulse or point.velocity)
            steerable = 0.02 * gain * point.burn_time(gain) if gain > 0.05 * norm(point.velocity) else 0.0
            last, leeway = last._replace(radius=here), leeway + min(steerable, 0.02 * here)
        if abs(radius - here) <= leeway:
            yield last
        elif here > radius or radius >= body.clear_radius:
            later = abs(apsis_speed(body.mu, here, opposite) - apsis_speed(body.mu, here, radius))
            yield Option(point, "level", here, later, inclination)


def _reaching(orbit: TargetOrbit, ship: Ship) -> Iterator[Option]:
    mu = ship.body.mu
    for there, opposite in sorted(_ends(orbit)):
        option = Option(ship, "reach", there)
        if impulse := option.impulse:
            velocity = add(ship.velocity, impulse)
            arrives_first = there > norm(ship.position) and dot(velocity, ship.position) > 0.0
            departs = there < norm(ship.position) and dot(velocity, ship.position) > 0.0
            low, high = apsides(mu, ship.position, velocity)
            if (arrives_first or low > ship.body.clear_radius) and not (departs and high > ship.body.soi):
                arrival_speed = norm(cross(ship.position, velocity)) / there
                yield option._replace(later=abs(apsis_speed(mu, there, opposite) - arrival_speed))


def next_leg(orbit: TargetOrbit, ship: Ship, far_side: Vector | None) -> Leg:
    """The plane is turned before the orbit shrinks or after it grows, where the ship is slowest."""
    shrinks = ship.apsides[1] >= orbit.apoapsis
    options = (
        [] if orbit.has_size(ship) else [option for option in _sizing_options(orbit, ship, far_side) if option.impulse]
    )
    ranked = sorted(options, key=lambda option: _cost(option, ship))
    aimed = (_corrected(option, orbit) if option.later else option for option in ranked)
    best = next((option for option in aimed if norm(option.impulse or ZERO) > _NOTHING * norm(ship.velocity)), None)
    if orbit.tilt_error(ship) and ship.is_in_safe_orbit and (best is None or (shrinks and best.inclination is None)):
        best = min(_tilting_options(orbit, ship), key=lambda option: _cost(option, ship), default=best)
    if best is None:
        raise Abort("unreachable_orbit", f"no burn leads from this path about {ship.body.name} to that orbit")
    return _flown(best, ship)


def _cost(option: Option, ship: Ship) -> float:
    orbits = (option.point.time - ship.time) / option.point.circular_period + 0.5 * bool(option.later)
    return norm(option.impulse or ZERO) + option.later + _IMPATIENCE * orbits * norm(option.point.velocity)


def _corrected(option: Option, orbit: TargetOrbit) -> Option:
    """Aim off by as much as J2, third bodies and drag will move the far apsis."""
    wanted, point = option.aim, option.point
    towards = scale(-1.0, point.up)
    if option.kind == "reach":
        periapsis = eccentricity_vector(point.body.mu, point.position, add(point.velocity, option.impulse or ZERO))
        towards = unit(scale(norm(point.position) - wanted, periapsis))
    option = option._replace(far_side=towards)
    best, least = option, math.inf
    for _ in range(_MOST_AIMS):
        miss = _far_radius(option, towards) - wanted
        if not abs(miss) < least:
            break
        best, least, option = option, abs(miss), option._replace(aim=max(option.aim - miss, 0.1 * option.aim))
        if least < 0.1 * orbit.tolerance(wanted, point.body) or not option.impulse:
            break
    return best


def _far_radius(option: Option, towards: Vector) -> float:
    """The radius on the far side as it would be flown; NaN if the ship would never get there.

    A long ellipse has a true apsis, which third bodies swing far from its bearing. A round orbit may have none.
    """
    point = option.point
    is_long, is_lower = abs(math.log(option.aim / norm(point.position))) > _LONG, option.aim < norm(point.position)
    command = Command(wake_anomaly=0.0 if is_lower else math.pi) if is_long else Command(wake_bearing=towards)
    floor = point.body.clear_radius - point.body.radius + 1.0
    there = _foresee(point, command._replace(wake_altitude=floor) if is_lower else command, option.impulse or ZERO)
    if there is None:
        return math.nan
    is_too_low = there.cause == Cause.ALTITUDE
    return there.apsides[0] if is_too_low else norm(there.position)


def _flown(option: Option, ship: Ship, may_slip: bool = True) -> Leg:
    """The option as a finite burn: in a fixed direction if it is brief, and otherwise steered."""
    point, impulse = option.point, option.impulse or ZERO
    size, radius, turning = norm(impulse), norm(point.position), ship.slew_time(angle_between(ship.pointing, impulse))
    burn, duration, insertion = plan_burn(impulse, ship, point.time), ship.burn_time(size), None
    is_brief = burn.on_thrusters or duration < _BRIEF * point.circular_period or option.kind == "reach"
    if (
        not burn.on_thrusters
        and option.kind == "level"
        and duration > BLIND_TIME
        and _must_steer(option, ship, duration)
    ):
        level, is_brief = option.radius or radius, False
        insertion = Insertion(level, 0.0, apsis_speed(ship.body.mu, level, option.aim))
        lead = 0.5 + max(0.0, 1.0 - norm(reject(point.velocity, point.up)) / insertion.speed) / 6.0
        burn = burn._replace(ignition=max(point.time - lead * duration, ship.time), delta_v=_INSERTION_LIMIT * size)
    elif not is_brief:
        burn = _along_orbit(option, ship, ship.time + turning)
    elif may_slip:
        half = 0.5 * effort(size, ship).burn_time
        if point.time - half < (soonest := ship.time + (0.0 if burn.on_thrusters else turning)):
            later = option._replace(point=Trial(ship).coast(soonest + half))
            if later.impulse and later.point.body is ship.body and later.point.status == ship.status:
                return _flown(later, ship, may_slip=False)
    cost, is_last = size + option.later, not option.later
    return Leg(burn, cost, is_last, is_brief, option.inclination, option.far_side, insertion, burn.delta_v)


def _along_orbit(option: Option, ship: Ship, soonest: float) -> Burn:
    """A long burn along the velocity or the normal. In a safe orbit it is kept short, for another pass to finish."""
    point, impulse = option.point, option.impulse or ZERO
    longest = _LONGEST * point.circular_period if ship.is_in_safe_orbit else math.inf
    ignition = max(point.time - 0.5 * min(ship.burn_time(norm(impulse)), longest), soonest)
    most = longest * ship.max_acceleration
    if option.kind == "tilt":
        return Burn(
            ignition, min(norm(impulse), most), Along(Attitude.NORMAL if option.aim > 0 else Attitude.ANTINORMAL)
        )
    steering = Along(Attitude.PROGRADE if dot(impulse, point.velocity) > 0.0 else Attitude.RETROGRADE)
    burn = Burn(ignition, min(_TANGENTIAL_LIMIT * norm(impulse), most), steering)
    rises = option.aim > norm(point.position)
    return burn._replace(until_apoapsis=option.aim) if rises else burn._replace(until_periapsis=option.aim)


def _must_steer(option: Option, ship: Ship, duration: float) -> bool:
    """Whether the burn leaves an orbit much rounder than it finds it, and cannot be spread over several passes."""
    point = option.point
    radius = norm(point.position)
    rounder = point.elements.eccentricity > 2.0 * abs(option.aim - radius) / (option.aim + radius) + 0.02
    return rounder and (duration < _LONGEST * point.circular_period or not ship.is_in_safe_orbit)
