"""The two ways to steer an ascent's main burn, which lasts until the apoapsis has reached its goal."""

import math
from collections.abc import Iterator

from perilune_automation.guidance.command import LONGEST_BLIND_BURN, Attitude, Command
from perilune_automation.guidance.ship import Cause, Ship
from perilune_automation.maneuvers.ascent.state import Ascent
from perilune_automation.maneuvers.orbit_change.insertion.steering import (
    BLIND_TIME,
    Insertion,
    Situation,
    air_at,
    heading,
)
from perilune_shared.orbits.formulae import apsis_speed, circular_speed
from perilune_shared.orbits.vectors import Vector, along, blend, dot, norm, reject, scale, sub

TOWER = 100.0
"""A ship climbs straight up to this height."""
REACHED = 1.0 - 1e-7
"""An apoapsis at this share of its goal has reached it. Any nearer, physics might not wake the ship as it passed."""
_RAMP, _TURN_ENDS = 0.3, 0.95
"""The shares of the target altitude over which the gravity turn pitches over, and that its apoapsis then reaches."""
_LOOK_SHARE, _LOOK_DELTA_V = 0.05, 100.0
"""The gravity turn is looked at again after this share of its ramp, or this many m/s."""
_LEVELLING_TIME, _STEEPEST = 20.0, 0.95
"""A ship that must not sink stops sinking over this many seconds, with a pitch whose sine is at most this."""
_THICK_AIR = 0.05
"""Air is thick where a ship would lose this share of its speed by climbing straight out through it."""
_LOWEST_CUTOFF, _CUTOFF_RATIO = 2_000.0, 0.6
"""Cut-offs are tried down to this height, each at this share of the height of the last."""
_EASY, _MOST_LOOKS = 40.0, 6
"""In vacuum the steering is held for one look per this many seconds of burn that remain, up to so many looks."""
_DIPS = (0.0, 0.03, 0.1, 0.3)
"""A transfer's periapsis may lie this far below the cut-off, as a share of its radius, to leave the air sooner."""
_OVERRUN = 1.0
"""A cut-off has been missed once it is this many seconds late."""


def goal_of(ascent: Ascent, ship: Ship) -> float:
    """The apoapsis at which the main burn ends."""
    share = _TURN_ENDS if ascent.profile == "gravity_turn" else 1.0
    return ship.body.radius + share * (ascent.radius - ship.body.radius)


def main_burn(ascent: Ascent, ship: Ship) -> tuple[Ascent, Command | None]:
    """There is no command once the burn is over."""
    goal = goal_of(ascent, ship)
    if ship.cause == Cause.APOAPSIS or ship.apsides[1] >= goal * REACHED:
        return ascent, None
    if ascent.profile == "optimal":
        ascent, command = _steer_optimally(ascent, ship)
    else:
        is_in_air = norm(ship.position) < ship.body.clear_radius
        command = _pitch_over(ascent, ship, may_sink=not (is_in_air or ascent.is_small_moon))
    return ascent, command._replace(throttle=1.0, wake_apoapsis=goal)


def drag_loss(ship: Ship, altitude: float, climb: float, speed: float) -> float:
    """About how much Δv it takes to make up for drag, on a coast out of the air from this altitude."""
    drag, falloff = air_at(ship, altitude)
    return drag * (speed**2 + climb**2) / (falloff * max(climb, 0.003 * speed, 1e-3))


def _forward(ascent: Ascent, ship: Ship) -> Vector:
    """The heading of the horizontal velocity that is yet to be gained, which brings the ship into its plane."""
    if ascent.inclination is None:
        return heading(ship, None)
    speed = apsis_speed(ship.body.mu, norm(ship.position), ascent.radius)
    soon = norm(reject(ship.velocity, ship.up)) + min(0.5 * BLIND_TIME * ship.max_acceleration, 0.05 * speed)
    return Situation(ship, max(speed, soon), ascent.inclination).forward  # so that it does not swing round at the end


def _pitch_over(ascent: Ascent, ship: Ship, may_sink: bool, is_level: bool = False) -> Command:
    """Blend from straight up to forward as the height grows, or else thrust forward from the first."""
    up, forward, ramp = ship.up, _forward(ascent, ship), _RAMP * (ascent.radius - ship.body.radius)
    share, rate = math.inf if is_level else (ship.altitude - TOWER) / ramp, dot(ship.velocity, up) / ramp
    look = min(_LOOK_SHARE / max(abs(rate), 1e-3), _LOOK_DELTA_V / ship.max_acceleration)
    most = 1.0 if may_sink else _flattest(ship)
    now, then = (min(max(share + rate * ahead, 0.0), most) for ahead in (0.0, look))
    turn = scale((then - now) / look, sub(forward, up))
    return Command(Attitude.DIRECTION, blend(1.0 - now, up, now, forward), turn, wake_time=ship.time + look)


def _flattest(ship: Ship) -> float:
    """The greatest share of forward in the blend at which the ship does not sink."""
    radius, climb = norm(ship.position), dot(ship.velocity, ship.up)
    weight = (ship.body.mu / radius - dot(ship.velocity, ship.velocity) + climb**2) / radius
    lift = weight - climb / max(_LEVELLING_TIME, ship.vehicle.settling_time)
    pitch = math.asin(min(max(lift / ship.max_acceleration, 0.0), _STEEPEST))
    return 1.0 / (1.0 + math.tan(pitch))


def _steer_optimally(ascent: Ascent, ship: Ship) -> tuple[Ascent, Command]:
    """Straight up through thick air, then by linear-tangent steering onto the cheapest transfer to the target."""
    if (held := ascent.steering) and ship.time < held.end:
        return ascent, held.command(ship.time)._replace(longest_burn=math.inf)
    (drag, falloff), plan, blind = air_at(ship, ship.altitude), ascent.insertion, _blind_time(ship)
    if plan is None and drag / falloff > _THICK_AIR:
        return ascent, Command(Attitude.LOCAL_VERTICAL, wake_time=ship.time + 5.0)
    if (plan is None or plan.left(ship.time) < blind) and _is_nearly_there(ascent, ship):
        return ascent, _pitch_over(ascent, ship, may_sink=False, is_level=True)
    if plan and plan.left(ship.time) > 0.0:
        plan = (situation := Situation(ship, plan.speed, ascent.inclination)).solved(plan)
    if not (plan and plan.solved_at == ship.time):  # there is no plan yet, or its cut-off is missed or out of reach
        if (plan := _cheapest(ascent, ship)) is None:
            is_level = ascent.insertion is not None
            return ascent, _pitch_over(ascent, ship, may_sink=False, is_level=is_level)
        situation = Situation(ship, plan.speed, ascent.inclination)
    left = plan.duration
    hold = max(0.0 if drag else LONGEST_BLIND_BURN * min(left // _EASY, _MOST_LOOKS), 0.0)
    hold = hold or min(plan.next_look(ship.time), LONGEST_BLIND_BURN)
    steering = situation.steering(plan, hold if left - hold > blind else left + _OVERRUN)
    ascent = ascent._replace(insertion=plan, steering=steering)
    longest = math.inf if ascent.engine.is_measured else LONGEST_BLIND_BURN
    return ascent, steering.command(ship.time)._replace(longest_burn=longest)


def _blind_time(ship: Ship) -> float:
    return max(BLIND_TIME, ship.vehicle.settling_time)


def _is_nearly_there(ascent: Ascent, ship: Ship) -> bool:
    """Whether a level burn too brief to steer would bring the apoapsis to its goal."""
    gained = ship.max_acceleration * _blind_time(ship)
    return ship.changed(velocity=along(ship.velocity, gained, heading(ship, None))).apsides[1] >= ascent.radius


def _cheapest(ascent: Ascent, ship: Ship) -> Insertion | None:
    situation = Situation(ship, circular_speed(ship.body.mu, norm(ship.position)), ascent.inclination)
    dips = _DIPS if ship.body.atmosphere else _DIPS[:1]
    costed = (option for dip in dips for option in _cutoffs(ascent.radius, dip, situation))
    return min(costed, default=(0.0, None))[1]


def _cutoffs(target: float, dip: float, situation: Situation) -> Iterator[tuple[float, Insertion]]:
    """Cut-offs at one height after another, downwards for as long as they get cheaper, each with its whole Δv."""
    ship, body = situation.ship, situation.ship.body
    height, plan, last = target - body.radius, Insertion(0.0, 0.0, 0.0), math.inf
    floor = min(_LOWEST_CUTOFF, 0.3 * height)
    while (height := _CUTOFF_RATIO * height) > floor:
        radius = body.radius + height
        arrival = apsis_speed(body.mu, target, (1.0 - dip) * radius)
        speed = arrival * target / radius
        climb = math.sqrt(max(arrival**2 + 2.0 * body.mu * (1.0 / radius - 1.0 / target) - speed**2, 0.0))
        if (solved := situation.solved(Insertion(radius, climb, speed, *plan[3:]))) is None:
            continue
        plan, burn = solved, ship.delta_v_from(solved.duration * ship.vehicle.thrust / ship.vehicle.exhaust_speed)
        if (cost := burn + circular_speed(body.mu, target) - arrival + drag_loss(ship, height, climb, speed)) > last:
            return
        last = cost
        yield cost, plan
