"""Before any fuel is spent: rehearses a landing, picks its route, and says no with the figures if it can't be done."""

import math
from typing import NoReturn

from perilune_automation.guidance.maneuver import Abort, require_delta_v, require_engine
from perilune_automation.guidance.rehearsal import Rehearsal, rehearse
from perilune_automation.guidance.ship import Ship
from perilune_automation.maneuvers.descent.order import Land
from perilune_automation.maneuvers.descent.parking import parking_radius
from perilune_shared.dynamics.records import Status
from perilune_shared.orbits.elements import apsides
from perilune_shared.orbits.vectors import cross, norm

_HIGH = 1.5
"""An apoapsis, in radii of the parking orbit."""
_WORTH_PARKING = 0.97
"""The share of the direct route's Δv below which the slower one is taken."""


def require_ground(order: Land, ship: Ship) -> None:
    """What even `force` can't get round."""
    body = ship.body
    if order.target_body not in (None, body.name):
        raise Abort("wrong_body", f"the ship is at {body.name}, not {order.target_body}; transfer there first")
    if not body.has_surface:
        raise Abort("no_surface", f"{body.name} has no surface to land on")
    if ship.status == Status.LANDED:
        raise Abort("already_landed", f"the ship is already on {body.name}; ascend first")
    require_engine(ship)


def require_hover(order: Land, ship: Ship) -> None:
    ratio = _thrust_to_weight(order, ship, ship.vehicle.dry_mass)
    if ratio <= 1.0:
        raise _too_weak(ship, ratio, f"is at most {ratio:.2f} of its weight on {ship.body.name}, with empty tanks")


def best_route(order: Land, ship: Ship) -> tuple[bool, Rehearsal]:
    """Whether to go by a parking orbit, and how that ends. It is tried from high up, and when nothing else works."""
    parks = bool(order.parking_orbit)
    first = rehearse(order, ship, parking_orbit=parks)
    is_high = apsides(ship.body.mu, ship.position, ship.velocity)[1] > _HIGH * parking_radius(ship.body)
    if order.parking_orbit is None and (is_high or not first.completed):
        parked = rehearse(order, ship, parking_orbit=True)
        if parked.completed and (not first.completed or parked.delta_v < _WORTH_PARKING * first.delta_v):
            return True, parked
    return parks, first


def refuse(order: Land, ship: Ship, forecast: float, rehearsal: Rehearsal) -> NoReturn:
    """Name what a failed rehearsal lacked. `forecast` is the Δv that the planner expected it to take."""
    end, left = rehearsal.ship, ship.delta_v_left
    ratio = _thrust_to_weight(order, ship, end.mass)
    if ratio < 1.02:
        raise _too_weak(ship, ratio, f"would be {ratio:.2f} of its weight at touchdown on {ship.body.name}")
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


def _too_weak(ship: Ship, ratio: float, words: str) -> Abort:
    thrust = ship.vehicle.thrust
    reason = f"its thrust of {thrust:,.0f} N {words}"
    return Abort("insufficient_thrust", reason, thrust=thrust, weight=thrust / ratio, thrust_to_weight=ratio)
