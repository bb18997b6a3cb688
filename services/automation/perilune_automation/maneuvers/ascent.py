"""`ascend`: from the ground to a circular orbit, by a gravity turn or by linear-tangent steering."""

import math
from collections.abc import Iterator
from typing import Annotated, Literal, NamedTuple

from perilune_automation.guidance.burns import Piecewise
from perilune_automation.guidance.command import LONGEST_BLIND_BURN, Attitude, Command
from perilune_automation.guidance.execution import Execution
from perilune_automation.guidance.keys import LONGEST_RUN, Altitude, Inclination, any_case
from perilune_automation.guidance.maneuver import (
    Abort,
    Goto,
    Maneuver,
    Order,
    Outcome,
    Phase,
    Progress,
    Start,
    require_engine,
)
from perilune_automation.guidance.rehearsal import rehearse, require_success
from perilune_automation.guidance.ship import Cause, Ship, Status
from perilune_automation.maneuvers.orbit_change.insertion.steering import Insertion, Situation, air_at, heading, updated
from perilune_automation.maneuvers.orbit_change.orders import circularization, status
from perilune_automation.maneuvers.orbit_change.target_orbit import TargetOrbit, is_nearly_keplerian, require_room
from perilune_shared.orbits.formulae import apsis_speed, circular_speed
from perilune_shared.orbits.vectors import blend, dot, norm, scale, sub

Profile = Literal["gravity_turn", "optimal"]
_COAST, _CIRCULARIZE = "coast_to_apoapsis", "circularize"
_TOWER = 100.0
"""A ship climbs straight up to this height."""
_RAMP, _TURN_ENDS = 0.3, 0.95
"""The shares of the target altitude over which the gravity turn pitches over, and that its apoapsis then reaches."""
_NEAR_APOAPSIS = math.radians(165.0)
_THICK_AIR = 0.05
"""Air is thick where a ship would lose this share of its speed by climbing straight out through it."""
_LOWEST_CUTOFF, _CUTOFF_RATIO = 2_000.0, 0.6
"""Cut-offs are tried down to this height, each at this share of the height of the last."""
_EASY, _MOST_LOOKS = 60.0, 6
"""In vacuum the steering is held for one look per this many seconds of burn that remain, up to so many looks."""
_DIPS = (0.0, 0.03, 0.1, 0.3)
"""A transfer's periapsis may lie this far below the cut-off, as a share of its radius, to leave the air sooner."""


class Ascend(Order):
    target_altitude: Altitude | None = None
    inclination: Inclination | None = None
    profile: Annotated[Profile, any_case(Profile)] | None = None


class Ascent(NamedTuple):
    profile: Profile
    radius: float
    inclination: float | None
    insertion: Insertion | None = None
    """Where the optimal profile's main burn ends."""
    steering: Piecewise | None = None
    circularization: Execution | None = None

    @classmethod
    def of(cls, order: Ascend, profile: Profile, radius: float) -> "Ascent":
        return cls(profile, radius, order.inclination and math.radians(order.inclination))


def _begin(order: Ascend, ship: Ship) -> Start[Ascent]:
    body = ship.body
    if ship.status != Status.LANDED:
        raise Abort("not_landed", f"the ship is {ship.status.name.lower()}, and not landed")
    require_engine(ship)
    radius = body.radius + (order.target_altitude or body.safe_orbit_altitude)
    require_room(body, radius, radius)
    latitude = abs(math.degrees(body.latitude_longitude(ship.position, ship.time)[0]))
    if order.inclination is not None and not latitude - 1e-6 <= order.inclination <= 180.0 - latitude + 1e-6:
        reason = f"latitude {latitude:.2f}° reaches inclinations from {latitude:.2f}° to {180.0 - latitude:.2f}°"
        raise Abort("unreachable_inclination", f"{reason}, not {order.inclination:g}°")
    weight = ship.mass * (body.mu / body.radius**2 - norm(body.ground_velocity(ship.position)) ** 2 / body.radius)
    if ship.vehicle.thrust <= weight and not order.force:
        reason = (
            f"thrust is {ship.vehicle.thrust / 1e3:,.1f} kN, and the ship weighs {weight / 1e3:,.1f} kN on {body.name}"
        )
        raise Abort("insufficient_thrust", reason, thrust=ship.vehicle.thrust, weight=weight)
    is_easy = ship.vehicle.thrust > 1.25 * weight and not body.atmosphere and is_nearly_keplerian(body, radius, radius)
    profile = _choose_profile(order, ship, is_easy)
    resolved = {"target_body": body.name, "target_altitude": radius - body.radius, "target_sma": radius}
    return Start(Ascent.of(order, profile, radius), "launch", {**resolved, "profile": profile})


def _resume(order: Ascend, progress: Progress, ship: Ship) -> Start[Ascent]:
    ascent, phase = Ascent.of(order, progress.resolved["profile"], progress.resolved["target_sma"]), progress.phases[-1]
    if phase == _CIRCULARIZE:
        ascent = ascent._replace(circularization=circularization(ship, ascent.radius, order.inclination))
    return Start(ascent, phase)


def _choose_profile(order: Ascend, ship: Ship, is_easy: bool) -> Profile:
    """The ascent is rehearsed, unless it is the optimal one with thrust to spare and thrice the fuel."""
    if order.profile is None and rehearse(order, ship, profile="gravity_turn").completed:
        return "gravity_turn"
    profile = order.profile or "optimal"
    is_sure = (
        is_easy and profile == "optimal" and ship.delta_v_left > 3.0 * circular_speed(ship.body.mu, ship.body.radius)
    )
    if not (order.force or is_sure):
        require_success(order, ship, profile=profile)
    return profile


def _turn_goal(ascent: Ascent, ship: Ship) -> float:
    share = _TURN_ENDS if ascent.profile == "gravity_turn" else 1.0
    return ship.body.radius + share * (ascent.radius - ship.body.radius)


def _launch(_: Ascend, ascent: Ascent, ship: Ship) -> tuple[Ascent, Outcome]:
    """On a very small body the burn is over before the ship has cleared the tower."""
    goal = _turn_goal(ascent, ship)
    if ship.cause in (Cause.ALTITUDE, Cause.APOAPSIS) or ship.altitude > _TOWER or ship.apsides[1] >= goal:
        return ascent, Goto("gravity_turn")
    return ascent, Command(Attitude.LOCAL_VERTICAL, throttle=1.0, wake_altitude=_TOWER, wake_apoapsis=goal)


def _gravity_turn(_: Ascend, ascent: Ascent, ship: Ship) -> tuple[Ascent, Outcome]:
    goal = _turn_goal(ascent, ship)
    if ship.status == Status.LANDED:
        raise Abort("fell_back", f"the ship came back down on {ship.body.name}")
    if ship.cause == Cause.APOAPSIS or ship.apsides[1] >= goal * (1.0 - 1e-12):
        return ascent, Goto("coast_to_apoapsis")
    if ascent.profile == "optimal":
        ascent, command = _steer_optimally(ascent, ship)
    else:
        command = _steer_gravity_turn(ascent, ship)
    return ascent, command._replace(throttle=1.0, wake_apoapsis=goal)


def _raise_apoapsis(order: Ascend, ascent: Ascent, ship: Ship) -> tuple[Ascent, Outcome]:
    """Bring apoapsis to the target, and keep it there until the ship is out of the air."""
    body, (periapsis, apoapsis) = ship.body, ship.apsides
    sag = 0.1 * TargetOrbit(body.index, ascent.radius, ascent.radius).tolerance(ascent.radius, body)
    is_low = ship.cause != Cause.APOAPSIS and apoapsis < ascent.radius - sag * (ship.throttle == 0.0)
    has_sagged = ship.cause == Cause.APOAPSIS and apoapsis < ascent.radius - 0.5 * sag
    is_falling = dot(ship.position, ship.velocity) < 0.0 and periapsis < body.radius
    if (is_low or has_sagged) and not is_falling:
        return ascent, Command(Attitude.PROGRADE, throttle=1.0, wake_apoapsis=ascent.radius)
    if ship.cause not in (Cause.ALTITUDE, Cause.ANOMALY) and norm(ship.position) < body.clear_radius:
        top, sagged = body.clear_radius - body.radius + 1.0, ascent.radius - 10.0 * sag
        return ascent, Command(Attitude.PROGRADE, wake_altitude=top, wake_apoapsis=sagged, wake_anomaly=math.pi)
    return ascent._replace(circularization=circularization(ship, ascent.radius, order.inclination)), Goto("coast")


def _circularize(_: Ascend, ascent: Ascent, ship: Ship) -> tuple[Ascent, Outcome]:
    assert ascent.circularization is not None
    flown, outcome = ascent.circularization.fly(ship)
    return ascent._replace(circularization=flown), outcome


def _coast(order: Ascend, ascent: Ascent, ship: Ship) -> tuple[Ascent, Outcome]:
    """Coast up to the neighbourhood of apoapsis. A burn that is due at once, and is not the last, only trims it."""
    is_near = ship.cause == Cause.ANOMALY or math.cos(ship.elements.true_anomaly) <= math.cos(_NEAR_APOAPSIS)
    ascent, outcome = _circularize(order, ascent, ship)
    if not (ascent.circularization and (leg := ascent.circularization.state.leg)):
        return ascent, Goto(_CIRCULARIZE)
    if leg.is_brief and not leg.is_last and leg.burn.ignition - ship.time < 0.05 * ship.circular_period:
        return ascent, outcome
    if is_near or ship.time >= (turning := leg.burn.ignition - ship.slew_time()):
        return ascent, Goto(_CIRCULARIZE)
    return ascent, Command(Attitude.PROGRADE, wake_time=turning, wake_anomaly=_NEAR_APOAPSIS)


def _steer_gravity_turn(ascent: Ascent, ship: Ship) -> Command:
    """Blend from straight up to forward as the height grows."""
    up, ramp = ship.up, _RAMP * (ascent.radius - ship.body.radius)
    forward = heading(ship, None)
    if ascent.inclination is not None:
        speed = apsis_speed(ship.body.mu, norm(ship.position), ascent.radius)
        forward = Situation(ship, speed, ascent.inclination).forward
    share, rate = (ship.altitude - _TOWER) / ramp, dot(ship.velocity, up) / ramp
    look = min(0.05 / max(abs(rate), 1e-3), 100.0 / ship.max_acceleration)
    now, then = (min(max(share + rate * ahead, 0.0), 1.0) for ahead in (0.0, look))
    turn = scale((then - now) / look, sub(forward, up))
    return Command(Attitude.DIRECTION, blend(1.0 - now, up, now, forward), turn, wake_time=ship.time + look)


def _steer_optimally(ascent: Ascent, ship: Ship) -> tuple[Ascent, Command]:
    """Straight up through thick air, then by linear-tangent steering onto the cheapest transfer to the target."""
    if (held := ascent.steering) and ship.time < held.times[-1]:
        return ascent, held.command(ship.time)
    drag, falloff = air_at(ship, ship.altitude)
    if ascent.insertion is None and drag / falloff > _THICK_AIR:
        return ascent, Command(Attitude.LOCAL_VERTICAL, wake_time=ship.time + 5.0)
    if plan := ascent.insertion or _cheapest(ascent, ship):
        situation = Situation(ship, plan.speed, ascent.inclination)
        if plan := updated(plan, situation):
            hold = 0.0 if drag else LONGEST_BLIND_BURN * min(plan.left(ship.time) // _EASY, _MOST_LOOKS)
            steering = situation.steering(plan, hold if hold > 0.0 else plan.next_look(ship.time))
            return ascent._replace(insertion=plan, steering=steering if hold > 0.0 else None), steering.command(
                ship.time
            )
    return ascent._replace(insertion=None), _steer_gravity_turn(ascent, ship)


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
        drag, falloff = air_at(ship, height)
        cost = (
            burn + circular_speed(body.mu, target) - arrival + drag * speed**2 / (falloff * max(climb, 0.003 * speed))
        )
        if cost > last:
            return
        last = cost
        yield cost, plan


def _until_dry(_: Ascend, ascent: Ascent, ship: Ship) -> float:
    return 2.0 * ship.burn_time(ship.delta_v_left) + ship.circular_period


def _turn_status(_: Ascend, ascent: Ascent, ship: Ship) -> str:
    apoapsis, target = ((radius - ship.body.radius) / 1e3 for radius in (ship.apsides[1], ascent.radius))
    return f"Ascent — gravity turn, apo {apoapsis:.0f}km / {target:.0f}km"


def _coast_status(_: Ascend, ascent: Ascent, ship: Ship) -> str:
    return f"Ascent — coast to apoapsis, {(180.0 - math.degrees(ship.elements.true_anomaly)) % 360.0:.0f}° to apo"


def _circularize_status(order: Ascend, ascent: Ascent, ship: Ship) -> str:
    return status(order, ascent.circularization.state, ship) if ascent.circularization else ""


_PHASES: dict[str, Phase[Ascend, Ascent]] = {
    "launch": Phase(_launch, _until_dry, ("gravity_turn",), "Ascent — launch"),
    "gravity_turn": Phase(_gravity_turn, _until_dry, (_COAST,), _turn_status),
    _COAST: Phase(_raise_apoapsis, _until_dry, ("coast",), _coast_status),
    "coast": Phase(_coast, LONGEST_RUN, (_CIRCULARIZE,), _coast_status, shown_as=_COAST),
    _CIRCULARIZE: Phase(_circularize, LONGEST_RUN, status=_circularize_status),
}
ASCEND = Maneuver("ascend", Ascend, Ascent, _begin, _PHASES, version=2, resume=_resume)
