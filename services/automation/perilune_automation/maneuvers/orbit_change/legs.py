"""An impulse as a finite burn: how many passes it is split over, when each is lit, and how it is steered."""

import math
from collections.abc import Callable
from typing import NamedTuple

from perilune_automation.guidance.burns import Along, Burn, Inertial, Piecewise, effort, fly_burn, plan_burn
from perilune_automation.guidance.command import Attitude, Command
from perilune_automation.guidance.engine import EngineEstimate
from perilune_automation.guidance.prediction import Trial
from perilune_automation.guidance.ship import Ship
from perilune_automation.maneuvers.orbit_change.insertion.steering import BLIND_TIME, Insertion, Situation, updated
from perilune_automation.maneuvers.orbit_change.options import Deflect, Level, Option, Reach
from perilune_shared.orbits.elements import apsides
from perilune_shared.orbits.formulae import apsis_speed
from perilune_shared.orbits.vectors import ZERO, Vector, add, along, angle_between, dot, norm, reject, scale, sub, unit

_BRIEF, _LONGEST = 0.02 * math.tau, 0.2 * math.tau
"""As angles of a circular orbit: a burn that is as good as an impulse, and the longest on one pass."""
_PASS_CHARGE = 0.004
"""Another pass must save this share of the impulse."""
_TANGENTIAL = 0.3
"""An impulse within this angle of the line of flight may be flown along it."""
_TANGENTIAL_LIMIT, _INSERTION_LIMIT = 1.5, 2.0
"""A burn that ends on a condition is given up at this many times its impulse."""
_FIZZLE = 0.01
"""A burn that gives less than this share of its impulse has done nothing."""
_HELD = 600.0
"""An insertion's last steering is good for this many seconds, which is far more than it needs."""


class Leg(NamedTuple):
    burn: Burn
    cost: float
    later: float = 0.0
    """The Δv of this burn and of those that must follow, as impulses; and that of the latter alone."""
    is_brief: bool = True
    is_detour: bool = False
    inclination: float | None = None
    far_side: Vector | None = None
    insertion: Insertion | None = None
    """The end of a burn that is steered to a height and a velocity, and `limit` is the most that it may spend."""
    limit: float = 0.0

    def has_fizzled(self, ship: Ship) -> bool:
        """Whether its burn, which is over, ended on its condition before it had done anything."""
        return self.burn.lit_at is not None and ship.delta_v - self.burn.lit_at < _FIZZLE * (self.cost - self.later)

    @property
    def is_last(self) -> bool:
        return not self.later


def pause(until: float) -> Leg:
    """A leg that only coasts."""
    return Leg(Burn(until, 0.0, Along(Attitude.PROGRADE)), 0.0)


def burn_angle(option: Option) -> float:
    """The angle that a circular orbit would sweep while the option's whole impulse was flown."""
    return math.tau * option.point.burn_time(norm(option.impulse or ZERO)) / option.point.circular_period


def passes(option: Option) -> int:
    """A burn through an angle θ loses at most θ²/24 of its Δv (Robbins, 1966), and so n passes lose 1/n² of that."""
    if not option.point.is_in_safe_orbit:
        return 1
    angle = burn_angle(option)
    return max(round(math.cbrt(angle**2 / (12.0 * _PASS_CHARGE))), math.ceil(angle / _LONGEST), 1)


def lead_time(option: Option, ship: Ship) -> float:
    """How long before the option's point the engine is lit."""
    return _centroid(norm(option.impulse or ZERO) / passes(option), ship)


def _centroid(delta_v: float, ship: Ship) -> float:
    """The mean time at which a burn's Δv is given, by Simpson's rule. It is late, as the ship grows lighter."""
    return (4.0 * ship.burn_time(0.5 * delta_v) + ship.burn_time(delta_v)) / 6.0


def leg_for(
    option: Option, ship: Ship, aimed: Callable[[Option], Option] = lambda one: one, may_steer: bool = True
) -> Leg:
    """The option's first pass: in a fixed direction if it is brief or turns the plane, and otherwise steered."""
    point, law, impulse = option.point, option.law, option.impulse or ZERO
    size, count, insertion = norm(impulse), passes(option), None
    soonest = ship.time + ship.slew_time(angle_between(ship.pointing, impulse))
    on_thrusters = effort(size, ship, angle_between(ship.pointing, impulse)).on_thrusters
    is_brief = on_thrusters or burn_angle(option) < _BRIEF or isinstance(law, Reach | Deflect)
    if isinstance(law, Level) and may_steer and not on_thrusters and count == 1 and _must_steer(option):
        level, is_brief = law.radius or norm(point.position), False
        insertion = Insertion(level, 0.0, apsis_speed(ship.body.mu, level, option.aim))
        lead = 0.5 + max(0.0, 1.0 - norm(reject(point.velocity, point.up)) / insertion.speed) / 6.0
        ignition = max(point.time - lead * ship.burn_time(size), ship.time)
        burn = plan_burn(impulse, ship)._replace(ignition=ignition, delta_v=_INSERTION_LIMIT * size)
    elif (
        isinstance(law, Level)
        and may_steer
        and not is_brief
        and abs(dot(unit(impulse), unit(point.velocity))) > math.cos(_TANGENTIAL)
    ):
        burn = _along_orbit(option, count, ship, soonest)
    else:
        ready = (ship.time if on_thrusters else soonest) + (
            0.5 * effort(size, ship).burn_time if on_thrusters else lead_time(option, ship)
        )
        option = aimed(_postponed(option, ship, ready) if is_brief else option)
        burn = _in_one_direction(option, count, ship)
    return Leg(
        burn,
        option.delta_v,
        option.later + size * (1.0 - 1.0 / count),
        is_brief=is_brief,
        is_detour=option.is_detour,
        inclination=law.inclination if isinstance(law, Level) else None,
        far_side=option.far_side if count == 1 else None,
        insertion=insertion,
        limit=burn.delta_v,
    )


def _must_steer(option: Option) -> bool:
    """Whether the burn is long enough to steer, and leaves an orbit much rounder than it finds it."""
    point, radius = option.point, norm(option.point.position)
    rounder = point.elements.eccentricity > 2.0 * abs(option.aim - radius) / (option.aim + radius) + 0.02
    return rounder and point.burn_time(norm(option.impulse or ZERO)) > BLIND_TIME


def _postponed(option: Option, ship: Ship, ready: float) -> Option:
    """An option that is due before the ship can be ready for it is applied to the point where it is."""
    if option.point.time >= ready or not isinstance(option.law, Level | Reach | Deflect):
        return option
    later = option._replace(point=Trial(ship).coast(ready))
    return later if later.impulse and later.point.body is ship.body and later.point.status == ship.status else option


def _in_one_direction(option: Option, count: int, ship: Ship) -> Burn:
    impulse = _portion(option, count)
    size = norm(impulse)
    lag = 0.0 if effort(size, ship).on_thrusters else _centroid(size, ship) - 0.5 * ship.burn_time(size)
    return plan_burn(impulse, ship, option.point.time - lag)


def _portion(option: Option, count: int) -> Vector:
    """One pass's share of the impulse. Part of a turn slows the ship, which keeps its speed if it would sink low."""
    point, impulse = option.point, option.impulse or ZERO
    if count == 1:
        return impulse
    body, before, after = point.body, point.velocity, add(point.velocity, impulse)
    between = along(before, 1.0 / count, impulse)
    ends = (apsides(body.mu, point.position, velocity)[0] for velocity in (before, after))
    if apsides(body.mu, point.position, between)[0] < min(body.radius + body.safe_orbit_altitude, *ends):
        first, last, course = (reject(velocity, point.up) for velocity in (before, after, between))
        speed = norm(first) + (norm(last) - norm(first)) / count
        between = along(sub(between, course), speed, unit(course))
    return sub(between, before)


def _along_orbit(option: Option, count: int, ship: Ship, soonest: float) -> Burn:
    """A long burn along the line of flight. Its last pass ends when the far apsis is at the aim."""
    point, impulse = option.point, option.impulse or ZERO
    size = norm(impulse) / count
    steering = Along(Attitude.PROGRADE if dot(impulse, point.velocity) > 0.0 else Attitude.RETROGRADE)
    ignition = max(point.time - _centroid(size, ship), soonest)
    if count > 1:
        return Burn(ignition, size, steering)
    burn = Burn(ignition, _TANGENTIAL_LIMIT * size, steering)
    rises = option.aim > norm(point.position)
    return burn._replace(until_apoapsis=option.aim) if rises else burn._replace(until_periapsis=option.aim)


def fly_leg(leg: Leg, ship: Ship) -> tuple[Leg, Command | None]:
    """The leg as it now stands, and its command. There is none once its burn is over."""
    burn, command = fly_burn(leg.burn, ship)
    if command and leg.insertion and ship.time >= burn.ignition:
        leg = _steered(leg._replace(burn=burn), ship)
        burn, command = fly_burn(leg.burn, ship)
    return leg._replace(burn=burn), command


def realigned(leg: Leg, engine: EngineEstimate, ship: Ship) -> Leg:
    """A burn in one direction, aimed off so that its rest makes up for the misalignment of all of it."""
    burn, left = leg.burn, leg.burn.left(ship)
    if not isinstance(burn.steering, Inertial) or left < 0.25 * burn.delta_v:
        return leg
    direction = along(burn.steering.direction, -burn.delta_v / left, engine.misalignment)
    return leg._replace(burn=burn._replace(steering=burn.steering._replace(direction=unit(direction))))


def _steered(leg: Leg, ship: Ship) -> Leg:
    """An insertion, with its steering and its cut-off worked out afresh."""
    assert leg.insertion is not None
    situation = Situation(ship, leg.insertion.speed, leg.inclination)
    if (plan := updated(leg.insertion, situation)) is None:
        return _with_rest(leg, *_levelling_off(situation), ship)
    if plan.solved_at == ship.time:
        return _with_rest(
            leg._replace(insertion=plan), situation.steering(plan, plan.next_look(ship.time)), math.inf, ship
        )
    steering = situation.steering(plan, _HELD)  # in its last seconds it only has to get the speed right
    slope = 0.5 * (plan.last_tangent + dot(steering.directions[0], situation.up))
    has_passed = dot(situation.forward, ship.pointing) <= 0.0
    return _with_rest(leg, steering, 0.0 if has_passed else situation.to_gain * math.hypot(1.0, slope), ship)


def _levelling_off(situation: Situation) -> tuple[Piecewise, float]:
    """Where no burn ends at the right height: gain the speed and stop the climb, at whatever height that comes to."""
    ship, (radius, climb, ahead, across) = situation.ship, situation.motion
    weight, duration = (ship.body.mu / radius - ahead**2 - across**2) / radius, ship.burn_time(situation.to_gain)
    impulse = along(scale(situation.to_gain, situation.forward), 0.5 * weight * duration - climb, situation.up)
    return Piecewise((ship.time, ship.time + max(0.3 * duration, 2.0)), (unit(impulse),) * 2), norm(impulse)


def _with_rest(leg: Leg, steering: Piecewise, rest: float, ship: Ship) -> Leg:
    delta_v = min(leg.burn.delta_v - leg.burn.left(ship) + rest, leg.limit)
    return leg._replace(burn=Burn(leg.burn.ignition, delta_v, steering, lit_at=leg.burn.lit_at))
