"""The `land` order's keys, its state, and its phases: first the burns in orbit, then the powered descent."""

import math
from typing import Annotated, NamedTuple, Self

from pydantic import Field, StrictBool, model_validator

from perilune_automation.guidance.burns import Burn, Inertial, Piecewise, fly_burn, plan_burn
from perilune_automation.guidance.command import Attitude, Command
from perilune_automation.guidance.engine import EngineEstimate
from perilune_automation.guidance.execution import Execution
from perilune_automation.guidance.keys import Angle, BodyName, Span
from perilune_automation.guidance.maneuver import Abort, Done, Goto, Order, Outcome
from perilune_automation.guidance.prediction import Trial
from perilune_automation.guidance.ship import Body, Cause, Ship
from perilune_automation.maneuvers.descent.kernels.profile import DROP_TIME, gate_height, terminal_height, time_of_gate
from perilune_automation.maneuvers.descent.planner import LandingPlan, PlaneChange, plan_landing, turn_time
from perilune_automation.maneuvers.descent.targeting import Handover, aimed, find_descent, miss
from perilune_automation.maneuvers.descent.tracking import deviation, fly_cycle, is_lost, next_cycle
from perilune_shared.orbits.anomaly import time_to_apsides
from perilune_shared.orbits.elements import orbit_normal
from perilune_shared.orbits.formulae import secular_rates
from perilune_shared.orbits.vectors import Vector, cross, dot, norm, rotate, scale, unit

MOST_SINK, MOST_SLIP, MOST_MISS = 2.0, 0.5, 5.0
"""A touchdown's limits: m/s down, m/s across the ground, and metres from the spot."""
_MOST_TURNS, _MOST_TRIMS, _MOST_NEW_DESCENTS = 3, 4, 12
_TOLERABLE_VIOLATION = 0.02
"""It eats into the thrust that is kept for corrections, but leaves most of it."""
_SHORTEST_TURN, _TURN_PER_LOOK = 2.0, 0.15
"""A plane change is throttled to last this many seconds, and is steered afresh after each turn through that angle."""
_EARLY = 1e-6


class Land(Order):
    target_body: BodyName | None = None
    target_lat: Annotated[Angle, Field(ge=-90, le=90)] | None = None
    target_lon: Annotated[Angle, Field(ge=-360, le=360)] | None = None
    max_wait: Span = 86_400.0
    """How long it may stay in orbit for the body's spin to bring the site nearer to its track."""
    parking_orbit: StrictBool | None = None
    """Whether to circularize at the body's safe orbit altitude first. Left out: if that is cheaper."""

    @model_validator(mode="after")
    def _is_a_spot(self) -> Self:
        if (self.target_lat is None) != (self.target_lon is None):
            raise ValueError("give both target_lat and target_lon, or neither")
        return self

    def site(self, body: Body) -> Vector | None:
        """The direction of its spot at the epoch."""
        if self.target_lat is None or self.target_lon is None:
            return None
        return unit(body.site(math.radians(self.target_lat), math.radians(self.target_lon), 0.0))


class Landing(NamedTuple):
    body: str
    plan: LandingPlan
    engine: EngineEstimate = EngineEstimate()
    burn: Burn | None = None
    """The plane change, or the cycle of the descent, that is under way."""
    attempts: int = 0
    """The plane changes, trims or new descents that this phase has taken."""
    parking: Execution | None = None
    """The burns to a parking orbit, from which all of the above is planned afresh."""


def park(order: Land, state: Landing, ship: Ship) -> tuple[Landing, Outcome]:
    assert state.parking is not None
    parking, outcome = state.parking.fly(ship)
    if isinstance(outcome, Done):
        return state._replace(parking=None), Goto("plan_turn" if order.site(ship.body) else "plan_deorbit")
    return state._replace(parking=parking), outcome


def replan(order: Land, state: Landing, ship: Ship) -> tuple[Landing, Outcome]:
    """Plan from the orbit that parking or a plane change has left the ship in."""
    ship.plan_in_background()
    plan = plan_landing(ship, site := order.site(ship.body), order.max_wait, may_turn=state.attempts < _MOST_TURNS)
    return state._replace(plan=plan), Goto("plane_change" if site else "deorbit")


def plane_change(order: Land, state: Landing, ship: Ship) -> tuple[Landing, Outcome]:
    """Thrust along the orbit's normal, which turns its plane and leaves its shape alone."""
    turn, site, burn = state.plan.turn, order.site(ship.body), state.burn
    if turn is None or site is None or ship.fuel <= 0.0:
        return state._replace(attempts=0, burn=None), Goto("coast_to_deorbit")
    normal, speed = orbit_normal(ship.position, ship.velocity), norm(cross(ship.up, ship.velocity))
    if burn is None:
        side = math.copysign(1.0, _turn_to_go(turn, site, there := Trial(ship).coast(turn.time)))
        facing = state.engine.pointing_for(scale(side, orbit_normal(there.position, there.velocity)))
        throttle = max(min(ship.burn_time(turn.delta_v) / _SHORTEST_TURN, 1.0), ship.vehicle.min_throttle)
        burn = Burn(turn.time - 0.5 * ship.burn_time(turn.delta_v), turn.delta_v, Inertial(facing), throttle)
    if ship.time >= burn.ignition:
        side, spent = math.copysign(1.0, dot(ship.pointing, normal)), burn.delta_v - burn.left(ship)
        if (angle := side * _turn_to_go(turn, site, ship)) < -0.25 * math.pi and spent < 0.5 * turn.delta_v:
            angle += math.pi  # a plane is the same after a half turn, so this is a long way to go and no overshoot
        to_go, rate = min(angle * speed, 1.5 * turn.delta_v - spent), burn.throttle * ship.max_acceleration / speed
        look = min(_TURN_PER_LOOK / rate, 10.0 if state.engine.knows(ship.pointing) else 1.0)
        aims = (state.engine.pointing_for(rotate(scale(side, normal), ship.up, side * rate * t)) for t in (0.0, look))
        steering, delta_v = Piecewise((ship.time, ship.time + look), tuple(aims)), spent + to_go
        burn = burn._replace(delta_v=delta_v if to_go > 1e-4 * turn.delta_v else spent, steering=steering)
    burn, command = fly_burn(burn, ship)
    if command is None:
        return state._replace(burn=None, attempts=state.attempts + 1), Goto("plan_turn")
    return state._replace(burn=burn), command


def _turn_to_go(turn: PlaneChange, site: Vector, ship: Ship) -> float:
    """The turn about the vertical that puts the site in the orbit's plane, allowing for J2's drift of the node."""
    body, normal, drift = ship.body, orbit_normal(ship.position, ship.velocity), 0.0
    if ship.apsides[1] < math.inf:
        drift = secular_rates(body.mu, body.j2_area, body.pole, ship.position, ship.velocity)[2]
    spot = rotate(site, body.pole, body.spin * turn.landing - drift * (turn.landing - ship.time))
    return math.remainder(math.atan2(dot(spot, normal), dot(spot, cross(normal, ship.up))), math.pi)


def coast_to_deorbit(order: Land, state: Landing, ship: Ship) -> tuple[Landing, Outcome]:
    burn = state.plan.deorbit
    return deorbit(order, state, ship) if burn and ship.time < burn.ignition else (state, Goto("deorbit"))


def deorbit(order: Land, state: Landing, ship: Ship) -> tuple[Landing, Outcome]:
    if (burn := state.plan.deorbit) is None:
        return state._replace(attempts=0), Goto("braking")
    assert isinstance(burn.steering, Inertial)
    burn, command = fly_burn(burn, ship)
    if command is None or ship.fuel <= 0.0:
        return state, Goto("trim")
    command = command._replace(direction=state.engine.pointing_for(command.direction))
    return state._replace(plan=state.plan._replace(deorbit=burn)), command


def trim(order: Land, state: Landing, ship: Ship) -> tuple[Landing, Outcome]:
    """After a burn: a trim if the arc misses its handover, a new plan if that can't be made, or else the descent."""
    site, plan, again = order.site(ship.body), state.plan, state._replace(attempts=state.attempts + 1)
    assert plan.handover is not None
    may_burn = state.attempts < _MOST_TRIMS and ship.fuel > 0.0
    may_burn = may_burn and ship.can_plan_by(plan.handover.time - 4.0 * turn_time(ship))
    if may_burn and (burn := _trim_burn(site, plan.handover, ship)):
        return again._replace(plan=plan._replace(deorbit=burn)), Goto("deorbit")
    found = find_descent(ship, site, plan.handover)
    if may_burn and found.violation > _TOLERABLE_VIOLATION:
        plan = plan_landing(ship, site, order.max_wait, may_turn=False)
        if plan.deorbit and plan.forecast.violation < 0.5 * found.violation:
            return again._replace(plan=plan), Goto("deorbit")
    return state._replace(plan=LandingPlan(found), attempts=0), Goto("braking")


def _trim_burn(site: Vector | None, handover: Handover, ship: Ship) -> Burn | None:
    """It comes a quarter of the way down, where a burn has a hold on every part of the miss."""
    way_down = min(time_to_apsides(ship.body.mu, ship.position, ship.velocity)[0], handover.time - ship.time)
    error, time = norm(miss(ship, site, handover)), ship.time + max(0.25 * way_down, 2.0 * turn_time(ship))
    if error <= 1.0 or time + 2.0 * turn_time(ship) > handover.time:
        return None
    if (there := Trial(ship).coast(time)).time < time or there.body is not ship.body:
        return None
    delta_v, left = aimed(there, site, handover)
    in_time = ship.burn_time(norm(delta_v)) < 2.0 * (time - ship.time - turn_time(ship))
    return plan_burn(delta_v, ship, time) if left < 0.5 * error and in_time else None


def braking(order: Land, state: Landing, ship: Ship) -> tuple[Landing, Outcome]:
    """A ship that falls to half the gate's height ahead of its time has lost its descent, but is in the next phase."""
    if ship.time >= time_of_gate(descent := state.plan.forecast.descent) - _EARLY or ship.cause == Cause.ALTITUDE:
        return state, Goto("vertical_descent")
    return track(order, state, ship, 0.5 * gate_height(descent))


def vertical_descent(order: Land, state: Landing, ship: Ship) -> tuple[Landing, Outcome]:
    descent = state.plan.forecast.descent
    if ship.time >= time_of_gate(descent) + DROP_TIME - _EARLY or ship.cause == Cause.ALTITUDE:
        return state, Goto("terminal")
    return track(order, state, ship, 0.5 * terminal_height(descent))


def track(order: Land, state: Landing, ship: Ship, floor: float | None = None) -> tuple[Landing, Outcome]:
    """Follow the descent, and wake at the `floor`. A ship that has lost it goes to the site, or to wherever is safe."""
    if ship.fuel <= 0.0:
        if ship.apsides[0] > ship.body.clear_radius:
            raise Abort("fuel_empty", "ran out of fuel while still in orbit")
        return state, Command(wake_altitude=floor)
    cycle, descent = state.burn, state.plan.forecast.descent
    if cycle is None or ship.time >= (cycle.until_time or 0.0) - _EARLY:
        now = deviation(ship, descent, max(ship.time, descent.ignition))
        if state.attempts < _MOST_NEW_DESCENTS and is_lost(ship, descent, now, 0.6 * MOST_MISS):
            found = find_descent(ship, site := order.site(ship.body), ship.time)
            if site and found.violation > 0.1:
                found = min(found, find_descent(ship, None, ship.time), key=lambda candidate: candidate.violation)
            state, descent = state._replace(plan=LandingPlan(found), attempts=state.attempts + 1), found.descent
            now = deviation(ship, descent, ship.time)
        if ship.time < descent.ignition:
            facing = state.engine.pointing_for(unit(now.thrust))
            return state._replace(burn=None), Command(Attitude.DIRECTION, facing, wake_time=descent.ignition)
        cycle = next_cycle(ship, descent, state.engine, now)
    cycle, command = fly_cycle(cycle, ship)
    return state._replace(burn=cycle), command._replace(wake_altitude=floor)


def touchdown(order: Land, ship: Ship) -> Done:
    """The outcome for a ship that has met the ground and is in one piece."""
    body, (sink, slip) = ship.body, ship.contact_speed
    site, (latitude, longitude) = order.site(body), body.latitude_longitude(ship.position, ship.time)
    off = math.dist(ship.position, scale(body.radius, rotate(site, body.pole, body.spin * ship.time))) if site else 0.0
    details = {"miss": off, "vertical_speed": sink, "horizontal_speed": slip}
    details |= {"lat": math.degrees(latitude), "lon": math.degrees(longitude)}
    if sink > MOST_SINK or slip > MOST_SLIP:
        reason = f"met the ground at {sink:.1f} m/s down and {slip:.1f} across"
        raise Abort("hard_landing", f"{reason}; the limits are {MOST_SINK:g} and {MOST_SLIP:g}", **details)
    if off > MOST_MISS:
        raise Abort("missed_site", f"landed {off:,.0f} m from the spot; the limit is {MOST_MISS:g}", **details)
    return Done(details, phase="touchdown")
