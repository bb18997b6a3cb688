"""`circularize`: a round orbit at a given altitude, or at the next apsis that clears the ground and the air."""

from perilune_automation.maneuver import Maneuver, Order, Start
from perilune_automation.maneuvers.reshaping.options import coming_apsides
from perilune_automation.maneuvers.reshaping.phases import PHASES, Reshaping, begin, require_flight
from perilune_automation.maneuvers.reshaping.shape import Altitude, Shape
from perilune_automation.ship import Ship
from perilune_shared.orbits.vectors import dot, norm


class Circularize(Order):
    target_altitude: Altitude | None = None


def _begin(order: Circularize, ship: Ship) -> Start[Reshaping]:
    require_flight(ship)
    radius = _natural_radius(ship) if order.target_altitude is None else ship.body.radius + order.target_altitude
    return begin(order, Shape(ship.body.index, radius, radius), ship)


def _natural_radius(ship: Ship) -> float:
    """A ship that is leaving stops where it is, and one that is falling makes for the safe orbit."""
    body = ship.body
    if apsides := coming_apsides(ship):
        return norm(apsides[0].position)
    safe = body.radius + body.safe_orbit_altitude
    return max(norm(ship.position), safe) if dot(ship.position, ship.velocity) > 0.0 else safe


CIRCULARIZE = Maneuver("circularize", Circularize, Reshaping, _begin, PHASES)
