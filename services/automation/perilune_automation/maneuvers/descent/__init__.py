"""`land`: from an orbit or a fall to the ground, on a given spot or wherever is cheapest.

`itinerary` plans the burns in orbit, choosing among `passes`, and `departure` flies them; `aiming` finds the powered
descent that they lead to, and `descent` flies that, by `tracking`. Throughout, `calibration` measures the engine.
`preflight` rehearses it all beforehand, and may send the ship round by `parking`.
"""

import math
from collections.abc import Callable

from perilune_automation.guidance.command import Command
from perilune_automation.guidance.maneuver import Abort, Maneuver, Outcome, Phase, Start
from perilune_automation.guidance.ship import Ship
from perilune_automation.maneuvers.descent.calibration import Calibration
from perilune_automation.maneuvers.descent.departure import coast_to_deorbit, deorbit, plane_change
from perilune_automation.maneuvers.descent.descent import braking, terminal, verdict, vertical_descent
from perilune_automation.maneuvers.descent.itinerary import plan
from perilune_automation.maneuvers.descent.numeric.profile import time_of_gate
from perilune_automation.maneuvers.descent.order import Land, State
from perilune_automation.maneuvers.descent.parking import bound_for_parking, parking_phases
from perilune_automation.maneuvers.descent.preflight import best_route, refuse, require_ground, require_hover
from perilune_shared.dynamics.records import Status
from perilune_shared.orbits.vectors import dot, norm

Flying = Callable[[Land, State, Ship], tuple[State, Outcome]]


def _begin(order: Land, ship: Ship) -> Start[State]:
    require_ground(order, ship)
    if not order.force:
        require_hover(order, ship)
    site = order.site(ship.body)
    way = plan(ship, 1.0, site, order.max_wait, may_turn=True)
    parks, predicted = order.parking_orbit, None
    if parks is None or not order.force:
        parks, rehearsal = best_route(order, ship)
        if not (rehearsal.completed or order.force):
            refuse(order, ship, way.delta_v, rehearsal)
        predicted = rehearsal.delta_v if rehearsal.completed else None
    state = State.flying(way, ship, Calibration())
    phase = "plane_change" if site else "deorbit"
    resolved = {"target_body": ship.body.name, "parking_orbit": parks, "predicted_delta_v": predicted}
    return Start(bound_for_parking(state, ship), f"{phase}:coast", resolved) if parks else Start(state, phase, resolved)


def _watched(fly: Flying) -> Flying:
    """What every phase does besides its own work: look out for the ground, and measure the engine."""

    def watched(order: Land, state: State, ship: Ship) -> tuple[State, Outcome]:
        if ship.body.name != state.body:
            raise Abort("wrong_body", f"the ship has left {state.body} for {ship.body.name}")
        if ship.status == Status.LANDED:
            return state, verdict(order, ship)
        state, outcome = fly(order, state._replace(engine=state.engine.updated(ship)), ship)
        if isinstance(outcome, Command):
            state = state._replace(engine=state.engine.watching(ship, outcome))
        return state, outcome

    return watched


def _deadline(order: Land, state: State, ship: Ship) -> float:
    """Twice the forecast time to the ground, and then long enough to fall there."""
    circuit = math.tau * math.sqrt(norm(ship.position) ** 3 / ship.body.mu)
    return 2.0 * max(time_of_gate(state.descent) - ship.time, 0.0) + 3.0 * circuit + 100.0 * ship.vehicle.settling_time


def _turn_status(order: Land, state: State, ship: Ship) -> str:
    if state.turn is None or state.goal is not None:
        return "Landing — plane change"
    return f"Landing — plane change, {state.turn.delta_v:,.0f} m/s in {max(state.turn.time - ship.time, 0.0):,.0f} s"


def _burn_status(order: Land, state: State, ship: Ship) -> str:
    if state.burn is None:
        return "Landing — deorbit"
    if state.goal is not None:
        return f"Landing — deorbit, {state.goal - ship.delta_v:,.1f} m/s to go"
    name, wait = "trim" if state.attempts else "deorbit", max(state.burn.time - ship.time, 0.0)
    return f"Landing — coast to {name}, {norm(state.burn.delta_v):,.1f} m/s in {wait:,.0f} s"


def _braking_status(order: Land, state: State, ship: Ship) -> str:
    if ship.time < state.descent.ignition:
        return f"Landing — braking in {state.descent.ignition - ship.time:,.0f} s, {ship.altitude / 1e3:,.1f}km up"
    return f"Landing — braking, {norm(ship.surface_velocity):,.0f} m/s at {ship.altitude / 1e3:,.1f}km"


def _sinking_status(name: str) -> Callable[[Land, State, Ship], str]:
    return lambda _, __, ship: f"Landing — {name}, {ship.altitude:,.0f} m at {-dot(ship.velocity, ship.up):,.1f} m/s"


LAND = Maneuver(
    "land",
    Land,
    State,
    _begin,
    {
        **parking_phases("plane_change"),
        **parking_phases("deorbit"),
        "plane_change": Phase(_watched(plane_change), _deadline, ("plane_change", "coast_to_deorbit"), _turn_status),
        "coast_to_deorbit": Phase(_watched(coast_to_deorbit), _deadline, ("deorbit",), _burn_status),
        "deorbit": Phase(_watched(deorbit), _deadline, ("deorbit", "braking"), _burn_status),
        "braking": Phase(_watched(braking), _deadline, ("vertical_descent",), _braking_status),
        "vertical_descent": Phase(
            _watched(vertical_descent), _deadline, ("terminal",), _sinking_status("vertical descent")
        ),
        "terminal": Phase(_watched(terminal), _deadline, status=_sinking_status("terminal")),
    },
    version=2,
)
