"""`ascend`: from the ground to a circular orbit."""

import math
from collections.abc import Callable
from typing import Any

from perilune_automation.command import Command
from perilune_automation.maneuver import Abort, Goto, Maneuver, Outcome, Phase, Start, require_engine
from perilune_automation.maneuvers.ascend import profiles
from perilune_automation.maneuvers.ascend.order import Ascend, Ascent, Profile
from perilune_automation.maneuvers.reshaping import phases as reshaping
from perilune_automation.maneuvers.reshaping import pilot
from perilune_automation.maneuvers.reshaping.options import circuit
from perilune_automation.maneuvers.reshaping.shape import Shape, is_nearly_keplerian, require_room
from perilune_automation.prediction import rehearse, require_success
from perilune_automation.ship import Ship
from perilune_shared.dynamics.records import Attitude, Cause, Status
from perilune_shared.orbits.elements import apsides
from perilune_shared.orbits.vectors import dot, norm

_TURN_ENDS = 0.95
"""The share of the target altitude that apoapsis reaches in the gravity turn."""
_NEAR_APOAPSIS = math.radians(165.0)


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
    inclination = None if order.inclination is None else math.radians(order.inclination)
    ascent = Ascent(profile, reshaping.Reshaping(Shape(body.index, radius, radius, inclination)))
    resolved = {
        "target_body": body.name,
        "target_altitude": radius - body.radius,
        "target_sma": radius,
        "profile": profile,
    }
    return Start(ascent, "launch", resolved)


def _choose_profile(order: Ascend, ship: Ship, is_easy: bool) -> Profile:
    """Rehearses the ascent, unless it is the optimal one with thrust to spare and thrice the fuel."""
    if order.profile is None and rehearse(order, ship, profile="gravity_turn").completed:
        return "gravity_turn"
    profile = order.profile or "optimal"
    is_sure = is_easy and profile == "optimal" and ship.delta_v_left > 3.0 * math.sqrt(ship.body.mu / ship.body.radius)
    if not (order.force or is_sure):
        require_success(order, ship, profile=profile)
    return profile


def _apoapsis(ship: Ship) -> float:
    return apsides(ship.body.mu, ship.position, ship.velocity)[1]


def _turn_goal(ascent: Ascent, ship: Ship) -> float:
    share = _TURN_ENDS if ascent.profile == "gravity_turn" else 1.0
    return ship.body.radius + share * (ascent.radius - ship.body.radius)


def _launch(_: Ascend, ascent: Ascent, ship: Ship) -> tuple[Ascent, Outcome]:
    """On a very small body the burn is over before the ship has cleared the tower."""
    goal = _turn_goal(ascent, ship)
    if ship.cause in (Cause.ALTITUDE, Cause.APOAPSIS) or ship.altitude > profiles.TOWER or _apoapsis(ship) >= goal:
        return ascent, Goto("gravity_turn")
    return ascent, Command(Attitude.LOCAL_VERTICAL, throttle=1.0, wake_altitude=profiles.TOWER, wake_apoapsis=goal)


def _gravity_turn(_: Ascend, ascent: Ascent, ship: Ship) -> tuple[Ascent, Outcome]:
    goal = _turn_goal(ascent, ship)
    if ship.status == Status.LANDED:
        raise Abort("fell_back", f"the ship came back down on {ship.body.name}")
    if ship.cause == Cause.APOAPSIS or _apoapsis(ship) >= goal * (1.0 - 1e-12):
        return ascent, Goto("coast_to_apoapsis")
    if ascent.profile == "optimal":
        ascent, command = profiles.optimal(ascent, ship)
    else:
        command = profiles.gravity_turn(ascent, ship)
    return ascent, command._replace(wake_apoapsis=goal)


def _raise_apoapsis(_: Ascend, ascent: Ascent, ship: Ship) -> tuple[Ascent, Outcome]:
    """Brings it to the target, and keeps it there until the ship is out of the air."""
    body, (periapsis, apoapsis) = ship.body, apsides(ship.body.mu, ship.position, ship.velocity)
    sag = 0.1 * ascent.reshaping.shape.tolerance(ascent.radius, body)
    is_low = ship.cause != Cause.APOAPSIS and apoapsis < ascent.radius - sag * (ship.throttle == 0.0)
    has_sagged = ship.cause == Cause.APOAPSIS and apoapsis < ascent.radius - 0.5 * sag
    is_falling = dot(ship.position, ship.velocity) < 0.0 and periapsis < body.radius
    if (is_low or has_sagged) and not is_falling:
        return ascent, Command(Attitude.PROGRADE, throttle=1.0, wake_apoapsis=ascent.radius)
    if ship.cause not in (Cause.ALTITUDE, Cause.ANOMALY) and norm(ship.position) < body.clear_radius:
        top, sagged = body.clear_radius - body.radius + 1.0, ascent.radius - 10.0 * sag
        return ascent, Command(Attitude.PROGRADE, wake_altitude=top, wake_apoapsis=sagged, wake_anomaly=math.pi)
    return ascent._replace(reshaping=reshaping.planned(ascent.reshaping, ship)), Goto("coast")


def _coast(order: Ascend, ascent: Ascent, ship: Ship) -> tuple[Ascent, Outcome]:
    """Up to the neighbourhood of apoapsis. A burn that is due at once, and is not the last, only trims apoapsis."""
    leg = ascent.reshaping.leg
    if (
        leg
        and not leg.is_last
        and leg.ignition - ship.time < 0.05 * circuit(ship)
        and leg.law in ("thrusters", "fixed")
    ):
        return ascent, pilot.coast(leg, ship) or Goto("trim")
    is_near = ship.cause == Cause.ANOMALY or math.cos(ship.elements.true_anomaly) <= math.cos(_NEAR_APOAPSIS)
    if leg is None or is_near or ship.time >= pilot.turning_time(leg, ship):
        return ascent, Goto("wait")
    return ascent, Command(Attitude.PROGRADE, wake_time=pilot.turning_time(leg, ship), wake_anomaly=_NEAR_APOAPSIS)


def _reshaping(step: str, then: str) -> Callable[[Ascend, Ascent, Ship], tuple[Ascent, Outcome]]:
    """One of `circularize`'s phases, going on to a row of this table."""

    def fly(order: Ascend, ascent: Ascent, ship: Ship) -> tuple[Ascent, Outcome]:
        state, outcome = reshaping.PHASES[step].fly(order, ascent.reshaping, ship)
        return ascent._replace(reshaping=state), Goto(then) if isinstance(outcome, Goto) else outcome

    return fly


def _asking(question: Callable[[Ascend, reshaping.Reshaping, Ship], Any]) -> Callable[[Ascend, Ascent, Ship], Any]:
    return lambda order, ascent, ship: question(order, ascent.reshaping, ship)


def _until_dry(_: Ascend, ascent: Ascent, ship: Ship) -> float:
    return 2.0 * ship.burn_time(ship.delta_v_left) + circuit(ship)


def _turn_status(_: Ascend, ascent: Ascent, ship: Ship) -> str:
    apoapsis, target = ((radius - ship.body.radius) / 1e3 for radius in (_apoapsis(ship), ascent.radius))
    return f"Ascent — gravity turn, apo {apoapsis:.0f}km / {target:.0f}km"


def _coast_status(_: Ascend, ascent: Ascent, ship: Ship) -> str:
    return f"Ascent — coast to apoapsis, {(180.0 - math.degrees(ship.elements.true_anomaly)) % 360.0:.0f}° to apo"


_COAST, _CIRCULARIZE = "coast_to_apoapsis", "circularize"
_coasted, _burnt, _status = map(_asking, (reshaping.coast_deadline, reshaping.burn_deadline, reshaping.status))

ASCEND = Maneuver(
    "ascend",
    Ascend,
    Ascent,
    _begin,
    {
        "launch": Phase(_launch, _until_dry, ("gravity_turn",), "Ascent — launch"),
        "gravity_turn": Phase(_gravity_turn, _until_dry, (_COAST,), _turn_status),
        _COAST: Phase(_raise_apoapsis, _until_dry, ("coast",), _coast_status),
        "coast": Phase(_coast, _coasted, ("trim", "wait"), _coast_status, shown_as=_COAST),
        "trim": Phase(_reshaping("burn", then="coast"), _burnt, ("coast",), _coast_status, shown_as=_COAST),
        "wait": Phase(_reshaping("coast", then="burn"), _coasted, ("burn",), _status, shown_as=_CIRCULARIZE),
        "burn": Phase(_reshaping("burn", then="wait"), _burnt, ("wait",), _status, shown_as=_CIRCULARIZE),
    },
)
