"""The two ways to steer the main burn of an ascent."""

import math
from collections.abc import Iterator

from perilune_automation.command import Command
from perilune_automation.maneuvers.ascend.order import Ascent, Course
from perilune_automation.maneuvers.insertion.steering import Insertion, Situation, air_at, heading, updated
from perilune_automation.maneuvers.reshaping.options import apsis_speed
from perilune_automation.progress import LONGEST_BLIND_BURN
from perilune_automation.ship import Ship
from perilune_shared.dynamics.records import Attitude
from perilune_shared.orbits.vectors import along, blend, dot, norm, scale, sub

TOWER = 100.0
"""The height up to which a ship climbs straight."""
_RAMP = 0.3
"""The share of the target altitude over which the gravity turn pitches over."""
_THICK_AIR = 0.05
"""The share of its speed that a ship would lose by climbing straight out through the air above it."""
_LOWEST_CUTOFF = 2_000.0
_EASY, _MOST_LOOKS = 60.0, 6
"""In vacuum a course is kept for one look per this many seconds of burn that remain, up to so many looks."""
_RUNG = 0.6
_DIPS = (0.0, 0.03, 0.1, 0.3)
"""How far below the cut-off a transfer's periapsis may lie, as a share of its radius, to leave the air sooner."""


def gravity_turn(ascent: Ascent, ship: Ship) -> Command:
    """Blend from straight up to forward as the height grows."""
    up, ramp = ship.up, _RAMP * (ascent.radius - ship.body.radius)
    forward = heading(ship, None)
    if ascent.inclination is not None:
        forward = Situation(
            ship, apsis_speed(ship.body.mu, norm(ship.position), ascent.radius), ascent.inclination
        ).forward
    share, rate = (ship.altitude - TOWER) / ramp, dot(ship.velocity, up) / ramp
    look = min(0.05 / max(abs(rate), 1e-3), 100.0 / ship.max_acceleration)
    now, then = (min(max(share + rate * ahead, 0.0), 1.0) for ahead in (0.0, look))
    turn = scale((then - now) / look, sub(forward, up))
    return Command(Attitude.DIRECTION, blend(1.0 - now, up, now, forward), turn, 1.0, wake_time=ship.time + look)


def optimal(ascent: Ascent, ship: Ship) -> tuple[Ascent, Command]:
    """Straight up through thick air, then by linear-tangent steering onto the cheapest transfer to the target."""
    if (course := ascent.course) and ship.time < course.until:
        direction = along(course.direction, ship.time - course.since, course.turn)
        return ascent, Command(Attitude.DIRECTION, direction, course.turn, 1.0, wake_time=course.until)
    drag, falloff = air_at(ship, ship.altitude)
    if ascent.insertion is None and drag / falloff > _THICK_AIR:
        return ascent, Command(Attitude.LOCAL_VERTICAL, throttle=1.0, wake_time=ship.time + 5.0)
    if plan := ascent.insertion or _cheapest(ascent, ship):
        situation = Situation(ship, plan.speed, ascent.inclination)
        if plan := updated(plan, situation):
            command = situation.command(plan)
            until = ship.time + LONGEST_BLIND_BURN * min(
                (plan.solved_at + plan.duration - ship.time) // _EASY, _MOST_LOOKS
            )
            course = None if drag else Course(command.direction, command.turn, ship.time, until)
            return ascent._replace(insertion=plan, course=course), command
    return ascent._replace(insertion=None), gravity_turn(ascent, ship)


def _cheapest(ascent: Ascent, ship: Ship) -> Insertion | None:
    situation = Situation(ship, math.sqrt(ship.body.mu / norm(ship.position)), ascent.inclination)
    dips = _DIPS if ship.body.atmosphere else _DIPS[:1]
    priced = (option for dip in dips for option in _ladder(ascent.radius, dip, situation))
    return min(priced, default=(0.0, None))[1]


def _ladder(target: float, dip: float, situation: Situation) -> Iterator[tuple[float, Insertion]]:
    """Cut-offs at one height after another, downwards for as long as they get cheaper, each with its whole Δv."""
    ship, body = situation.ship, situation.ship.body
    height, plan, last = target - body.radius, Insertion(0.0, 0.0, 0.0), math.inf
    floor = min(_LOWEST_CUTOFF, 0.3 * height)
    while (height := _RUNG * height) > floor:
        radius = body.radius + height
        arrival = apsis_speed(body.mu, target, (1.0 - dip) * radius)
        speed = arrival * target / radius
        climb = math.sqrt(max(arrival**2 + 2.0 * body.mu * (1.0 / radius - 1.0 / target) - speed**2, 0.0))
        if (solved := situation.solved(Insertion(radius, climb, speed, *plan[3:]))) is None:
            continue
        plan, exhaust_speed = solved, ship.vehicle.exhaust_speed
        burn = -exhaust_speed * math.log1p(-plan.duration * ship.max_acceleration / exhaust_speed)
        drag, falloff = air_at(ship, height)
        cost = burn + math.sqrt(body.mu / target) - arrival + drag * speed**2 / (falloff * max(climb, 0.003 * speed))
        if cost > last:
            return
        last = cost
        yield cost, plan
