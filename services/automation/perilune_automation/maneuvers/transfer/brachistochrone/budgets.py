"""What each budget asks of the planner, and the refusal when it cannot be had."""

from perilune_automation.guidance.maneuver import Abort
from perilune_automation.guidance.ship import Ship
from perilune_automation.maneuvers.transfer.brachistochrone.course import Course, delta_v_of, turning_time
from perilune_automation.maneuvers.transfer.brachistochrone.planning import cheapest, quickest
from perilune_automation.maneuvers.transfer.brachistochrone.shooting import Limits
from perilune_automation.maneuvers.transfer.brachistochrone.trip import Trip
from perilune_automation.maneuvers.transfer.order import Journey
from perilune_automation.maneuvers.transfer.pulse import effort
from perilune_shared.orbits.elements import orbital_period

_DEFAULT_SHARE, _FASTEST_SHARE = 0.5, 0.9
_SPARE_SHARE, _SPARE_DELTA_V = 0.0015, 3.0
"""Of a budget, this share and this many m/s are kept for trims and the approach."""


def _share_of(order: Journey) -> float:
    """How much of the fuel on board it may spend."""
    return _FASTEST_SHARE if isinstance(order.budget, str) else float(order.budget or _DEFAULT_SHARE)


def _for_the_burns(fuel: float, ship: Ship) -> float:
    return fuel - min(_SPARE_SHARE * fuel + effort(_SPARE_DELTA_V, ship).fuel, 0.2 * fuel)


def plan(order: Journey, trip: Trip, delay: float) -> tuple[Course, float]:
    """The course that an order asks for, starting no sooner than after a delay, and the fuel that it must leave."""
    ship, fuel = trip.ship, _share_of(order) * trip.ship.fuel
    earliest = ship.time + delay + turning_time(ship)
    limits = Limits(_for_the_burns(fuel, ship), (earliest, max(earliest, ship.time + _longest_wait(order, ship))))
    if (course := quickest(trip, limits)) is None:
        course = _last_resort(order, trip, limits, fuel)
    if order.budget == "efficient":
        fastest = course.arrival - ship.time
        for_the_approach = min(_SPARE_SHARE * fastest + 4.0 * turning_time(ship) + 30.0, 0.2 * fastest)
        patient = limits._replace(arrival=ship.time + 2.0 * fastest - for_the_approach)
        course = cheapest(trip, patient, course) or course
    return course, ship.fuel - max(limits.fuel, course.fuel(ship))


def replan(trip: Trip, old: Course, reserve: float) -> Course | None:
    """For a goal that has moved: on about the fuel that the old course had left, or the budget, or what is there."""
    ship, ignition = trip.ship, trip.ship.time + turning_time(trip.ship)
    budget = ship.fuel - reserve
    for fuel in sorted({min(1.2 * old.after(ship.time).fuel(ship), budget), budget, _FASTEST_SHARE * ship.fuel}):
        if fuel > 0.0 and (course := quickest(trip, Limits(fuel, (ignition, max(ignition, old.boost.ignition))))):
            return course
    return None


def _last_resort(order: Journey, trip: Trip, limits: Limits, fuel: float) -> Course:
    """The cheapest course there is says what the trip would take. It may even be affordable."""
    ship, there = trip.ship, "the target" if trip.goal else f"that orbit about {trip.body.name}"
    if (course := cheapest(trip, limits)) is None:
        reason = f"with {ship.max_acceleration:.3g} m/s² of thrust, no course of two burns leads to {there}"
        raise Abort("unreachable", reason, acceleration=ship.max_acceleration)
    if course.fuel(ship) <= limits.fuel:
        return quickest(trip, limits, course) or course
    if order.force:
        return course
    needed = delta_v_of(course.fuel(ship) * fuel / limits.fuel if fuel else course.fuel(ship), ship)
    available = delta_v_of(fuel, ship)
    reason = f"needs {needed:,.0f} m/s, has {ship.delta_v_left:,.0f}, of which its budget is {available:,.0f}"
    raise Abort("insufficient_fuel", reason, needed=needed, available=available)


def _longest_wait(order: Journey, ship: Ship) -> float:
    """A ship on its way into a body, or out of its reach, has no orbit to wait in."""
    period = orbital_period(ship.body.mu, ship.position, ship.velocity)
    if not ship.is_in_safe_orbit:
        return 0.0
    return max(86_400.0, 5.0 * period) if order.max_wait is None else order.max_wait
