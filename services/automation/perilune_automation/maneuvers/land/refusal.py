"""Says no, with the figures, to a landing that can't be done."""

import math

from perilune_automation.maneuver import Abort, require_delta_v, require_engine
from perilune_automation.maneuvers.land.itinerary import Itinerary
from perilune_automation.maneuvers.land.order import Land
from perilune_automation.prediction import rehearse
from perilune_automation.ship import Ship
from perilune_shared.dynamics.records import Status
from perilune_shared.orbits.vectors import cross, norm

_FORECAST_ERROR = 0.15
"""A landing whose forecast is within this share of the Δv on board is rehearsed in full."""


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


def require_safe(order: Land, ship: Ship, way: Itinerary) -> None:
    """A forecast with room to spare is trusted. Any other landing is flown first on a copy of the ship."""
    safe, left = not way.forecast.strain, ship.delta_v_left
    if safe and way.delta_v * (1.0 + _FORECAST_ERROR) < left:
        return
    if safe and way.delta_v * (1.0 - _FORECAST_ERROR) > left:
        require_delta_v(order, ship, way.delta_v)
    rehearsal = rehearse(order, ship)
    if rehearsal.completed:
        return
    end = rehearsal.ship
    ratio = _thrust_to_weight(order, ship, end.mass)
    if ratio < 1.02:
        raise _too_weak(ship, ratio, f"would be {ratio:.2f} of its weight at touchdown on {ship.body.name}")
    if end.fuel <= 0.0:
        require_delta_v(order, ship, way.delta_v if way.delta_v > left else left + max(end.contact_speed[0], 1.0))
    reason = f"no safe descent from {ship.altitude:,.0f} m at {norm(ship.surface_velocity):,.0f} m/s: in a rehearsal, "
    raise Abort("no_safe_descent", reason + f"it ended: {rehearsal.record['reason']}", thrust_to_weight=ratio)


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
