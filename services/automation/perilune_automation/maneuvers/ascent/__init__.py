"""`ascend`: from the ground to a circular orbit, by a gravity turn or by linear-tangent steering.

`steering` flies the main burn, `margins` changes its plan for an engine that proves weak, and `small_moon` finds the
way where a tide is strong. `phases` has the table of phases, and here the order is checked before lift-off.
"""

import math

from perilune_automation.guidance.execution import Execution
from perilune_automation.guidance.maneuver import Abort, Done, Maneuver, Progress, Start, require_engine
from perilune_automation.guidance.rehearsal import Rehearsal, rehearse, require_success
from perilune_automation.guidance.ship import Ship, Status
from perilune_automation.maneuvers.ascent import phases
from perilune_automation.maneuvers.ascent.margins import landing
from perilune_automation.maneuvers.ascent.state import Ascend, Ascent, Profile
from perilune_automation.maneuvers.orbit_change.lifetime import tidal_ratio
from perilune_automation.maneuvers.orbit_change.target_orbit import is_nearly_keplerian, require_room
from perilune_shared.orbits.formulae import circular_speed
from perilune_shared.orbits.vectors import norm

_AMPLE_THRUST, _AMPLE_DELTA_V = 1.25, 3.0
"""With this many times its weight and the orbital speed, a ship in a calm vacuum needs no rehearsal of `optimal`."""
_STRONG_TIDE = 0.1
"""Above this `tidal_ratio`, a default orbit that would not last gives way to a quasi-satellite orbit."""
_RIVAL_TIDE = 0.2
"""Above this `tidal_ratio` at the ground, as on Phobos, an ordinary circularization may not converge."""


def _begin(order: Ascend, ship: Ship) -> Start[Ascent]:
    body = ship.body
    radius = body.radius + (order.target_altitude or body.safe_orbit_altitude)
    try:
        _require_possible(order, ship, radius)
        ascent = _choose(order, _first_state(order, order.profile or "gravity_turn", radius, ship), ship)
    except Abort as refusal:
        if body.name in refusal.reason:
            raise
        raise Abort(refusal.code, f"to ascend from {body.name}, {refusal.reason}", **refusal.details) from None
    resolved = {"target_body": body.name, "target_altitude": radius - body.radius, "target_sma": radius}
    resolved["profile"] = order.profile or ascent.profile
    if ascent.profile != resolved["profile"]:
        resolved["steering"] = ascent.profile
    if ascent.is_quasi_satellite:
        resolved["quasi_satellite"] = True
    return Start(ascent, "launch", resolved)


def _resume(order: Ascend, progress: Progress, ship: Ship) -> Start[Ascent]:
    resolved, phase = progress.resolved, progress.phases[-1]
    ascent = _first_state(order, resolved.get("steering", resolved["profile"]), resolved["target_sma"], ship)
    if resolved.get("quasi_satellite"):
        ascent = ascent.as_quasi_satellite(ship)
    if phase == phases.TURN_BACK:
        ascent = ascent._replace(then=landing(ship), shortfall="its engine proved too weak for its fuel")
    return Start(ascent, phase)


def _first_state(order: Ascend, profile: Profile, radius: float, ship: Ship) -> Ascent:
    inclination = order.inclination and math.radians(order.inclination)
    return Ascent(profile, radius, inclination, tidal_ratio(ship.body, ship.body.radius) > _RIVAL_TIDE)


def _weight(ship: Ship) -> float:
    body = ship.body
    return ship.mass * (body.mu / body.radius**2 - norm(body.ground_velocity(ship.position)) ** 2 / body.radius)


def _require_possible(order: Ascend, ship: Ship, radius: float) -> None:
    body, thrust = ship.body, ship.vehicle.thrust
    if ship.status != Status.LANDED:
        raise Abort("not_landed", f"the ship is {ship.status.name.lower()} at {body.name}, and not landed")
    require_engine(ship)
    require_room(body, radius, radius)
    latitude = abs(math.degrees(body.latitude_longitude(ship.position, ship.time)[0]))
    if order.inclination is not None and not latitude - 1e-6 <= order.inclination <= 180.0 - latitude + 1e-6:
        reach = f"reaches inclinations from {latitude:.2f}° to {180.0 - latitude:.2f}°, not {order.inclination:g}°"
        raise Abort("unreachable_inclination", f"latitude {latitude:.2f}° on {body.name} {reach}")
    if thrust <= (weight := _weight(ship)) and not order.force:
        size, unit = (1e3, "kN") if weight > 1e3 else (1.0, "N")
        reason = (
            f"thrust is {thrust / size:,.1f} {unit}, and the ship weighs {weight / size:,.1f} {unit} on {body.name}"
        )
        raise Abort("insufficient_thrust", reason, thrust=thrust, weight=weight)


def _choose(order: Ascend, ascent: Ascent, ship: Ship) -> Ascent:
    """Choose the steering and the kind of orbit by rehearsal, unless the ship plainly has the means."""
    body, radius = ship.body, ascent.radius
    is_calm = not body.atmosphere and is_nearly_keplerian(body, radius, radius)
    is_ample = ship.delta_v_left > _AMPLE_DELTA_V * circular_speed(body.mu, body.radius)
    if order.profile == "optimal" and is_calm and is_ample and ship.vehicle.thrust > _AMPLE_THRUST * _weight(ship):
        return ascent
    ascent, ending = _best_profile(order, ascent, ship)
    is_default = order.target_altitude is None and order.inclination is None
    is_lasting = isinstance(ending, Done) and "warning" not in ending.details
    if is_default and not is_lasting and tidal_ratio(body, radius) > _STRONG_TIDE:
        ascent, ending = _best_profile(order, ascent.as_quasi_satellite(ship), ship)
    if isinstance(ending, Abort) and not order.force:
        require_success(order, ship)
    return ascent


def _best_profile(order: Ascend, ascent: Ascent, ship: Ship) -> tuple[Ascent, Done | Abort]:
    """By default it is the gravity turn if that will do. `optimal` takes whichever steering is the cheaper."""
    flights: dict[Profile, Rehearsal] = {
        "gravity_turn": _rehearsal(order, ascent._replace(profile="gravity_turn"), ship)
    }
    if order.profile == "optimal" or not (order.profile or flights["gravity_turn"].completed):
        flights = {"optimal": _rehearsal(order, ascent._replace(profile="optimal"), ship), **flights}
    best = min(flights, key=lambda one: flights[one].delta_v if flights[one].completed else math.inf)
    return ascent._replace(profile=best), flights[best].ending


def _rehearsal(order: Ascend, ascent: Ascent, ship: Ship) -> Rehearsal:
    forced, progress = order.model_copy(update={"force": True}), Progress(ship.time, ship.delta_v, ("launch",))
    deadline = ship.time + phases.until_dry(order, ascent, ship)
    return rehearse(Execution(ASCEND, forced, progress, "launch", ascent, deadline), ship)


ASCEND = Maneuver("ascend", Ascend, Ascent, _begin, phases.PHASES, version=2, resume=_resume)
