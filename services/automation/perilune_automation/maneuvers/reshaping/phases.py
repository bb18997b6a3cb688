"""The table of phases that `circularize` and `change_orbit` share, and the check that comes before it."""

from typing import Any, NamedTuple

from perilune_automation.maneuver import (
    Abort,
    Done,
    Goto,
    Order,
    Outcome,
    Phase,
    Start,
    require_delta_v,
    require_engine,
)
from perilune_automation.maneuvers.reshaping import pilot
from perilune_automation.maneuvers.reshaping.legs import Leg, longest_burn, next_leg
from perilune_automation.maneuvers.reshaping.options import circuit, is_safe
from perilune_automation.maneuvers.reshaping.shape import Shape, is_nearly_keplerian, require_room
from perilune_automation.prediction import require_success
from perilune_automation.ship import Ship
from perilune_shared.dynamics.records import Status
from perilune_shared.orbits.elements import apsides
from perilune_shared.orbits.vectors import norm

_SLACK = 600.0
_MOST_CORRECTIONS = 20
"""Burns that bring the shape no nearer."""


class Reshaping(NamedTuple):
    shape: Shape
    leg: Leg | None = None
    cheapest: float = float("inf")
    setbacks: int = 0


def require_flight(ship: Ship) -> None:
    if ship.status == Status.LANDED:
        raise Abort("not_in_orbit", f"the ship is on {ship.body.name}; ascend first")
    require_engine(ship)


def begin(order: Order, shape: Shape, ship: Ship) -> Start[Reshaping]:
    """It is rehearsed unless it plainly has the thrust and the fuel."""
    require_room(ship.body, shape.periapsis, shape.apoapsis)
    state, body = planned(Reshaping(shape), ship), ship.body
    if state.leg and not order.force:
        tilting = 2.0 * abs(shape.tilt_error(ship)) * norm(ship.velocity)
        estimate = 2.0 * state.leg.cost + tilting
        is_able = estimate < ship.delta_v_left and ship.burn_time(estimate) < 0.1 * circuit(ship)
        if not (is_able and is_safe(ship) and is_nearly_keplerian(body, shape.periapsis, shape.apoapsis)):
            require_delta_v(order, ship, state.leg.cost if not tilting else 0.0)
            require_success(order, ship)
    resolved = {"target_body": body.name, "target_sma": 0.5 * (shape.periapsis + shape.apoapsis)}
    return Start(state, "coast", resolved)


def planned(state: Reshaping, ship: Ship) -> Reshaping:
    """With its next leg, or with none if it has arrived."""
    if pilot.has_arrived(state.shape, ship):
        return state._replace(leg=None)
    leg = next_leg(state.shape, ship, state.leg.far_side if state.leg else None)
    cost = leg.cost + abs(state.shape.tilt_error(ship)) * norm(ship.velocity)
    setbacks = state.setbacks + (cost >= state.cheapest)
    if setbacks > _MOST_CORRECTIONS:
        raise Abort("no_convergence", f"the orbit is still {orbit_in_words(ship)}, and its burns bring it no nearer")
    return Reshaping(state.shape, leg, min(cost, state.cheapest), setbacks)


def orbit_in_words(ship: Ship) -> str:
    low, high = ((radius - ship.body.radius) / 1e3 for radius in apsides(ship.body.mu, ship.position, ship.velocity))
    return f"{low:,.0f} × {high:,.0f} km" if high < float("inf") else f"open, periapsis {low:,.0f} km"


def arrival(ship: Ship) -> Done:
    low, high = (radius - ship.body.radius for radius in apsides(ship.body.mu, ship.position, ship.velocity))
    return Done({"periapsis_altitude": low, "apoapsis_altitude": high})


def coast(_: Order, state: Reshaping, ship: Ship) -> tuple[Reshaping, Outcome]:
    if state.leg is None:
        return state, arrival(ship)
    pilot.has_arrived(state.shape, ship)
    return state, pilot.coast(state.leg, ship) or Goto("burn")


def burn(_: Order, state: Reshaping, ship: Ship) -> tuple[Reshaping, Outcome]:
    assert state.leg is not None
    leg, command = pilot.burn(state.leg, ship)
    if command:
        return state._replace(leg=leg), command
    state = planned(state, ship)
    return state, Goto("coast") if state.leg else arrival(ship)


def coast_deadline(_: Order, state: Reshaping, ship: Ship) -> float:
    return _SLACK + (max(state.leg.ignition - ship.time, 0.0) if state.leg else 0.0)


def burn_deadline(_: Order, state: Reshaping, ship: Ship) -> float:
    assert state.leg is not None
    return _SLACK + 3.0 * (ship.burn_time(longest_burn(state.leg, ship)) + ship.vehicle.settling_time)


def status(order: Order, state: Reshaping, ship: Ship) -> str:
    title = "Change orbit" if order.type == "change_orbit" else "Circularize"
    wait = state.leg.ignition - ship.time if state.leg else 0.0
    return f"{title} — {f'burn in {wait:,.0f} s' if wait > 0.0 else 'burning'}, {orbit_in_words(ship)}"


PHASES: dict[str, Phase[Any, Reshaping]] = {
    "coast": Phase(coast, coast_deadline, ("burn",), status),
    "burn": Phase(burn, burn_deadline, ("coast",), status),
}
