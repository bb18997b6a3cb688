"""`land`: from an orbit or a fall to the ground, on a given spot or wherever is cheapest.

`planner` chooses the pass and the burns in orbit, `targeting` corrects them and finds the descent that they lead to,
`tracking` holds the ship on that, and `phases` flies it all. Here the order is refused, begun or taken up again.
"""

import math
from collections.abc import Callable
from typing import NoReturn

import numpy as np

from perilune_automation.guidance.command import Command
from perilune_automation.guidance.keys import LONGEST_RUN
from perilune_automation.guidance.maneuver import (
    Abort,
    Maneuver,
    Outcome,
    Phase,
    Progress,
    Start,
    require_delta_v,
    require_engine,
)
from perilune_automation.guidance.rehearsal import Rehearsal, rehearse
from perilune_automation.guidance.ship import Ship, Status
from perilune_automation.maneuvers.descent import phases
from perilune_automation.maneuvers.descent.kernels import profile
from perilune_automation.maneuvers.descent.phases import Land, Landing
from perilune_automation.maneuvers.descent.planner import LandingPlan, air_brakes, free_descent, plan_landing
from perilune_automation.maneuvers.descent.targeting import Handover, find_descent
from perilune_automation.maneuvers.orbit_change.orders import circularization, orbit_in_words
from perilune_shared.orbits.vectors import cross, dot, norm, rotate

_HIGH, _WORTH_PARKING = 1.5, 0.97
"""Parking is tried from an apoapsis of this many of its radii, and taken if it costs that share of the direct route."""

_Fly = Callable[[Land, Landing, Ship], tuple[Landing, Outcome]]


def _begin(order: Land, ship: Ship) -> Start[Landing]:
    body, site = ship.body, order.site(ship.body)
    if order.target_body not in (None, body.name):
        raise Abort("wrong_body", f"the ship is at {body.name}, not {order.target_body}; transfer there first")
    if not body.has_surface:
        raise Abort("no_surface", f"{body.name} has no surface to land on")
    if ship.status == Status.LANDED:
        raise Abort("already_landed", f"the ship is already on {body.name}; ascend first")
    require_engine(ship)
    if not order.force and (ratio := _thrust_to_weight(order, ship, ship.vehicle.dry_mass)) <= 1.0:
        _refuse_thrust(ship, ratio, f"is at most {ratio:.2f} of its weight on {body.name}, with empty tanks")
    plan, parks, predicted = _plan_of_a_fall(order, ship), order.parking_orbit, None
    if plan is None:
        plan = plan_landing(ship, site, order.max_wait, may_turn=True)
        if parks is None or not order.force:
            parks, rehearsal = _best_route(order, ship)
            if not (rehearsal.completed or order.force):
                _refuse(order, ship, plan.delta_v_in_orbit + plan.forecast.delta_v, rehearsal)
            predicted = rehearsal.delta_v if rehearsal.completed else None
    resolved = {"target_body": body.name, "parking_orbit": bool(parks), "predicted_delta_v": predicted}
    return _start(plan, "plane_change" if site else "deorbit", bool(parks), ship)._replace(resolved=resolved)


def _resume(order: Land, progress: Progress, ship: Ship) -> Start[Landing]:
    """In orbit it plans afresh. Lower down it finds a descent from its arc, or joins the vertical part of one."""
    phase, site = progress.phases[-1], order.site(ship.body)
    if phase in ("plane_change", "coast_to_deorbit", "deorbit"):
        plan = _plan_of_a_fall(order, ship) or plan_landing(ship, site, order.max_wait, phase == "plane_change")
        is_above = ship.apsides[1] > 1.01 * _parking_radius(ship)
        return _start(plan, phase, len(progress.phases) == 1 and progress.resolved["parking_orbit"] and is_above, ship)
    plan = _from_present_arc(order, ship)
    if ship.altitude < (gate := profile.gate_height(descent := plan.forecast.descent)):
        past_gate = np.interp(ship.altitude, (0.0, gate), (profile.DROP_TIME + profile.TERMINAL_TIME, 0.0))
        below, shift = rotate(ship.up, ship.body.pole, -ship.body.spin * ship.time), profile.time_of_gate(descent)
        descent = descent._replace(site=site or below, ignition=descent.ignition + ship.time - float(past_gate) - shift)
        plan = LandingPlan(plan.forecast._replace(descent=descent))
    return _start(plan, phase, False, ship)


def _start(plan: LandingPlan, phase: str, parks: bool, ship: Ship) -> Start[Landing]:
    parking = circularization(ship, _parking_radius(ship)) if parks else None
    return Start(Landing(ship.body.name, plan, parking=parking), f"{phase}:park" if parks else phase)


def _parking_radius(ship: Ship) -> float:
    return ship.body.radius + ship.body.safe_orbit_altitude


def _plan_of_a_fall(order: Land, ship: Ship) -> LandingPlan | None:
    """A quick plan, for a ship that must brake before a background planner could answer. Any other waits for one."""
    if ship.apsides[0] > ship.body.radius:
        ship.plan_in_background()
        return None
    plan = _from_present_arc(order, ship)
    return None if ship.can_plan_by(plan.forecast.descent.ignition) else plan


def _from_present_arc(order: Land, ship: Ship) -> LandingPlan:
    found, site = free_descent(ship)[0], order.site(ship.body)
    return LandingPlan(find_descent(ship, site, Handover.of(found.descent, air_brakes(ship))) if site else found)


def _best_route(order: Land, ship: Ship) -> tuple[bool, Rehearsal]:
    """Whether to go by a parking orbit, and how that ends. It is tried from high up, and when nothing else works."""
    first = rehearse(order, ship, parking_orbit=bool(order.parking_orbit))
    if order.parking_orbit is None and (ship.apsides[1] > _HIGH * _parking_radius(ship) or not first.completed):
        parked = rehearse(order, ship, parking_orbit=True)
        if parked.completed and (not first.completed or parked.delta_v < _WORTH_PARKING * first.delta_v):
            return True, parked
    return bool(order.parking_orbit), first


def _refuse(order: Land, ship: Ship, forecast: float, rehearsal: Rehearsal) -> NoReturn:
    """Name what a failed rehearsal lacked. `forecast` is the Δv that the planner expected it to take."""
    end, left = rehearsal.ship, ship.delta_v_left
    if (ratio := _thrust_to_weight(order, ship, end.mass)) < 1.02:
        _refuse_thrust(ship, ratio, f"would be {ratio:.2f} of its weight at touchdown on {ship.body.name}")
    if end.fuel <= 0.0:
        require_delta_v(order, ship, forecast if forecast > left else left + max(math.hypot(*end.contact_speed), 1.0))
    start = f"{ship.altitude:,.0f} m at {norm(ship.surface_velocity):,.0f} m/s"
    reason = f"no safe descent from {start}; in rehearsal: {rehearsal.ending}"
    raise Abort("no_safe_descent", reason, thrust_to_weight=ratio)


def _thrust_to_weight(order: Land, ship: Ship, mass: float) -> float:
    """Its weight is less what the body's spin takes off at the site, or at best, and what the air bears at 1 m/s."""
    body, site = ship.body, order.site(ship.body)
    lift = body.spin**2 * body.radius * (norm(cross(body.pole, site)) ** 2 if site else 1.0)
    drag = 0.5 * body.atmosphere.densities[0] * ship.vehicle.drag_area if body.atmosphere else 0.0
    weight = mass * (body.mu / body.radius**2 - lift) - drag
    return ship.vehicle.thrust / weight if weight > 0.0 else math.inf


def _refuse_thrust(ship: Ship, ratio: float, words: str) -> NoReturn:
    thrust, reason = ship.vehicle.thrust, f"its thrust of {ship.vehicle.thrust:,.0f} N {words}"
    raise Abort("insufficient_thrust", reason, thrust=thrust, weight=thrust / ratio, thrust_to_weight=ratio)


def _phase(fly: _Fly, *then: str, shown_as: str | None = None) -> Phase[Land, Landing]:
    """Besides its own work, every phase looks out for the ground and measures the engine."""

    def watched(order: Land, state: Landing, ship: Ship) -> tuple[Landing, Outcome]:
        if ship.body.name != state.body:
            raise Abort("wrong_body", f"the ship has left {state.body} for {ship.body.name}")
        if ship.status == Status.LANDED:
            return state, phases.touchdown(order, ship)
        engine = state.engine.updated(ship)
        state, outcome = fly(order, state._replace(engine=engine), engine.applied(ship))
        return state._replace(engine=engine.watching(ship, outcome)) if isinstance(outcome, Command) else state, outcome

    return Phase(watched, _deadline, then, _status, shown_as)


def _deadline(order: Land, state: Landing, ship: Ship) -> float:
    """Twice the forecast time to the ground, and then long enough to fall there."""
    forecast = max(profile.time_of_gate(state.plan.forecast.descent) - ship.time, 0.0)
    return 2.0 * forecast + 3.0 * ship.circular_period + 100.0 * ship.vehicle.settling_time


def _status(order: Land, state: Landing, ship: Ship) -> str:
    plan, descent = state.plan, state.plan.forecast.descent
    if state.parking:
        return f"Landing — to a parking orbit, {orbit_in_words(ship)}"
    if burn := state.burn if plan.turn else plan.deorbit:
        name, wait = "plane change" if plan.turn else "trim" if state.attempts else "deorbit", burn.ignition - ship.time
        return f"Landing — {name}, {burn.left(ship):,.1f} m/s {f'in {wait:,.0f} s' if wait > 0.0 else 'to go'}"
    if ship.time < descent.ignition:
        return f"Landing — braking in {descent.ignition - ship.time:,.0f} s, {ship.altitude / 1e3:,.1f}km up"
    if (past_gate := ship.time - profile.time_of_gate(descent)) < 0.0:
        return f"Landing — braking, {norm(ship.surface_velocity):,.0f} m/s at {ship.altitude / 1e3:,.1f}km"
    name = "vertical descent" if past_gate < profile.DROP_TIME else "terminal"
    return f"Landing — {name}, {ship.altitude:,.0f} m at {-dot(ship.velocity, ship.up):,.1f} m/s"


_PHASES: dict[str, Phase[Land, Landing]] = {
    "plane_change:park": Phase(phases.park, LONGEST_RUN, ("plan_turn",), _status, "plane_change"),
    "plan_turn": _phase(phases.replan, "plane_change", shown_as="plane_change"),
    "plane_change": _phase(phases.plane_change, "plan_turn", "coast_to_deorbit"),
    "coast_to_deorbit": _phase(phases.coast_to_deorbit, "deorbit"),
    "deorbit:park": Phase(phases.park, LONGEST_RUN, ("plan_deorbit",), _status, "deorbit"),
    "plan_deorbit": _phase(phases.replan, "deorbit", shown_as="deorbit"),
    "deorbit": _phase(phases.deorbit, "trim", "braking"),
    "trim": _phase(phases.trim, "deorbit", "braking", shown_as="deorbit"),
    "braking": _phase(phases.braking, "vertical_descent"),
    "vertical_descent": _phase(phases.vertical_descent, "terminal"),
    "terminal": _phase(phases.track),
}
LAND = Maneuver("land", Land, Landing, _begin, _PHASES, version=2, resume=_resume)
