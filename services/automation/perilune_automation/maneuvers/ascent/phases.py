"""The phases of an ascent, from lift-off to the end of its circularization."""

import math

from perilune_automation.guidance.burns import fly_burn
from perilune_automation.guidance.command import Attitude, Command
from perilune_automation.guidance.execution import Execution
from perilune_automation.guidance.keys import LONGEST_RUN
from perilune_automation.guidance.maneuver import Abort, Done, Goto, Outcome, Phase
from perilune_automation.guidance.ship import Cause, Ship, Status
from perilune_automation.maneuvers.ascent import small_moon
from perilune_automation.maneuvers.ascent.margins import circularization_cost, lowest_radius, within_means
from perilune_automation.maneuvers.ascent.state import Ascend, Ascent
from perilune_automation.maneuvers.ascent.steering import REACHED, TOWER, goal_of, main_burn
from perilune_automation.maneuvers.orbit_change.lifetime import lifetime_warning
from perilune_automation.maneuvers.orbit_change.orders import circularization, orbit_in_words
from perilune_automation.maneuvers.orbit_change.target_orbit import TargetOrbit
from perilune_shared.orbits.vectors import dot, norm

_COAST, _CIRCULARIZE, TURN_BACK = "coast_to_apoapsis", "circularize", "turn_back"
_NEAR_APOAPSIS = math.radians(165.0)
_SOON = 0.05
"""A burn that is due within this share of an orbit, and is not the last, only trims the apoapsis."""
_MOST_ORBITS_TO_JOIN = 5.0


def _launch(_: Ascend, ascent: Ascent, ship: Ship) -> tuple[Ascent, Outcome]:
    """On a very small body the burn is over before the ship has cleared the tower."""
    goal = goal_of(ascent, ship)
    if ship.cause == Cause.APOAPSIS or round(ship.altitude) >= TOWER or ship.apsides[1] >= goal * REACHED:
        return ascent, Goto("gravity_turn")
    return ascent, Command(Attitude.LOCAL_VERTICAL, throttle=1.0, wake_altitude=TOWER, wake_apoapsis=goal)


def _gravity_turn(order: Ascend, ascent: Ascent, ship: Ship) -> tuple[Ascent, Outcome]:
    """The main burn. Its first stretch measures the engine."""
    if ship.status == Status.LANDED:
        raise Abort("fell_back", f"the ship came back down on {ship.body.name}")
    if ascent.engine.stretch:
        ascent = ascent._replace(engine=ascent.engine.updated(ship))
        if ascent.engine.thrust is not None and (ascent := within_means(order, ascent, ship)).then:
            return ascent, Goto(TURN_BACK)
    ascent, command = main_burn(ascent, ascent.engine.applied(ship))
    if command and not ascent.engine.is_measured:
        ascent = ascent._replace(engine=ascent.engine.watching(ship, command))
    return ascent, command or Goto(_COAST)


def _raise_apoapsis(order: Ascend, ascent: Ascent, ship: Ship) -> tuple[Ascent, Outcome]:
    """Bring apoapsis to the target, and keep it there until the ship is out of the air."""
    if ascent.is_small_moon:
        return ascent, Goto(_CIRCULARIZE)
    body, (periapsis, apoapsis) = ship.body, ship.apsides
    sag = 0.1 * TargetOrbit(body.index, ascent.radius, ascent.radius).tolerance(ascent.radius, body)
    is_low = ship.cause != Cause.APOAPSIS and apoapsis < ascent.radius * REACHED - sag * (ship.throttle == 0.0)
    has_sagged = ship.cause == Cause.APOAPSIS and apoapsis < ascent.radius - 0.5 * sag
    is_falling = dot(ship.position, ship.velocity) < 0.0 and periapsis < body.radius
    if (is_low or has_sagged) and not is_falling:
        return ascent, Command(Attitude.PROGRADE, throttle=1.0, wake_apoapsis=ascent.radius)
    if ship.cause not in (Cause.ALTITUDE, Cause.ANOMALY) and norm(ship.position) < body.clear_radius:
        top, sagged = body.clear_radius - body.radius + 1.0, ascent.radius - 10.0 * sag
        return ascent, Command(Attitude.PROGRADE, wake_altitude=top, wake_apoapsis=sagged, wake_anomaly=math.pi)
    return ascent, Goto("coast")


def _coast(order: Ascend, ascent: Ascent, ship: Ship) -> tuple[Ascent, Outcome]:
    """Coast up to the neighbourhood of apoapsis."""
    is_near = ship.cause == Cause.ANOMALY or math.cos(ship.elements.true_anomaly) <= math.cos(_NEAR_APOAPSIS)
    ascent, outcome = _fly_then(order, ascent, ship)
    if not (ascent.then and (leg := ascent.then.state.leg)):
        return ascent, Goto(_CIRCULARIZE)
    if leg.is_brief and not leg.is_last and leg.burn.ignition - ship.time < _SOON * ship.circular_period:
        return ascent, outcome
    if is_near or ship.time >= (turning := leg.burn.ignition - ship.slew_time()):
        return ascent, Goto(_CIRCULARIZE)
    return ascent, Command(Attitude.PROGRADE, wake_time=turning, wake_anomaly=_NEAR_APOAPSIS)


def _circularize(order: Ascend, ascent: Ascent, ship: Ship) -> tuple[Ascent, Outcome]:
    ascent, outcome = (_join if ascent.is_small_moon else _fly_then)(order, ascent, ship)
    if not isinstance(outcome, Done):
        return ascent, outcome
    details = outcome.details
    if ascent.shortfall:
        where = f"a lower, safe orbit of {orbit_in_words(ship)} about {ship.body.name}"
        raise Abort("insufficient_fuel", f"{ascent.shortfall}, so it has stopped in {where}", **details)
    return ascent, Done(details if ascent.engine.thrust is None else {**details, "steering": ascent.profile})


def _fly_then(order: Ascend, ascent: Ascent, ship: Ship) -> tuple[Ascent, Command | Done]:
    """Fly the order that follows the main burn. A ship that cannot afford to round its orbit only makes it safe."""
    ship = ascent.engine.applied(ship)
    if (then := ascent.then) is None:
        then = circularization(ship, ascent.radius, None if ascent.shortfall else order.inclination)
        if (needed := circularization_cost(ship, ascent.radius)) > ship.delta_v_left and not order.force:
            ascent = ascent._replace(shortfall=f"it needs {needed:,.0f} m/s more and has {ship.delta_v_left:,.0f}")
            altitude = max(lowest_radius(ship.body), ship.apsides[0]) - ship.body.radius
            then = Execution.of({"type": "change_orbit", "force": True, "periapsis_altitude": altitude}, ship)
    try:
        then, outcome = then.fly(ship)
    except Abort as abort:
        if not ship.is_in_safe_orbit or order.force:
            raise
        where = f"a safe orbit of {orbit_in_words(ship)} about {ship.body.name}"
        raise Abort(abort.code, f"{abort.reason}; the ship has stopped in {where}", **abort.details) from None
    return ascent._replace(then=then), outcome


def _join(_: Ascend, ascent: Ascent, ship: Ship) -> tuple[Ascent, Command | Done]:
    """Fly one burn after another until the ship is in its orbit about a small moon."""
    if ship.status == Status.LANDED:
        raise Abort("fell_back", f"the ship came back down on {ship.body.name}")
    burn, command = fly_burn(ascent.burn, ship) if ascent.burn else (None, None)
    if command is None:
        burn, crossing = small_moon.next_burn(ascent, ascent.engine.applied(ship))
        ascent, (burn, command) = ascent._replace(crossing=crossing), fly_burn(burn, ship) if burn else (None, None)
    if burn:
        return ascent._replace(burn=burn), (command or Command(wake_time=ship.time))._replace(longest_burn=math.inf)
    low, high = (radius - ship.body.radius for radius in ship.apsides)
    return ascent, Done({"periapsis_altitude": low, "apoapsis_altitude": high, **lifetime_warning(ship)})


def _turn_back(order: Ascend, ascent: Ascent, ship: Ship) -> tuple[Ascent, Outcome]:
    ascent, outcome = _fly_then(order, ascent, ship)
    if isinstance(outcome, Done):
        reason = f"{ascent.shortfall}; it could reach no orbit, so it has landed again on {ship.body.name}"
        raise Abort("insufficient_fuel", reason)
    return ascent, outcome


def until_dry(_: Ascend, ascent: Ascent, ship: Ship) -> float:
    return 2.0 * ship.burn_time(ship.delta_v_left) + ship.circular_period


def _time_to_circularize(_: Ascend, ascent: Ascent, ship: Ship) -> float:
    return _MOST_ORBITS_TO_JOIN * ship.circular_period if ascent.is_small_moon else LONGEST_RUN


def _turn_status(_: Ascend, ascent: Ascent, ship: Ship) -> str:
    apoapsis, target = ((radius - ship.body.radius) / 1e3 for radius in (ship.apsides[1], ascent.radius))
    return f"Ascent — gravity turn, apo {apoapsis:.0f}km / {target:.0f}km"


def _coast_status(_: Ascend, ascent: Ascent, ship: Ship) -> str:
    return f"Ascent — coast to apoapsis, {(180.0 - math.degrees(ship.elements.true_anomaly)) % 360.0:.0f}° to apo"


def _status_of_then(_: Ascend, ascent: Ascent, ship: Ship) -> str:
    return ascent.then.status(ship) if ascent.then else ""


PHASES: dict[str, Phase[Ascend, Ascent]] = {
    "launch": Phase(_launch, until_dry, ("gravity_turn",), "Ascent — launch"),
    "gravity_turn": Phase(_gravity_turn, until_dry, (_COAST, TURN_BACK), _turn_status),
    _COAST: Phase(_raise_apoapsis, until_dry, ("coast", _CIRCULARIZE), _coast_status),
    "coast": Phase(_coast, LONGEST_RUN, (_CIRCULARIZE,), _coast_status, shown_as=_COAST),
    _CIRCULARIZE: Phase(_circularize, _time_to_circularize, status=_status_of_then),
    TURN_BACK: Phase(_turn_back, LONGEST_RUN, status=_status_of_then),
}
