"""The detour by a low circular orbit, which is flown by `circularize`'s own phases."""

from perilune_automation.guidance.keys import LONGEST_RUN
from perilune_automation.guidance.maneuver import Done, Goto, Outcome, Phase
from perilune_automation.guidance.ship import Body, Ship
from perilune_automation.maneuvers.descent.departure import replanned
from perilune_automation.maneuvers.descent.order import Land, State
from perilune_automation.maneuvers.orbit_change.orders import circularization, orbit_in_words


def parking_radius(body: Body) -> float:
    return body.radius + body.safe_orbit_altitude


def bound_for_parking(state: State, ship: Ship) -> State:
    return state._replace(parking=circularization(ship, parking_radius(ship.body)))


def parking_phases(shown_as: str) -> dict[str, Phase[Land, State]]:
    def fly(order: Land, state: State, ship: Ship) -> tuple[State, Outcome]:
        assert state.parking is not None
        parking, outcome = state.parking.fly(ship)
        if isinstance(outcome, Done):
            return replanned(order, state, ship, attempts=0), Goto(shown_as)
        return state._replace(parking=parking), outcome

    return {f"{shown_as}:coast": Phase(fly, LONGEST_RUN, (shown_as,), _status, shown_as)}


def _status(order: Land, state: State, ship: Ship) -> str:
    return f"Landing — to a parking orbit, {orbit_in_words(ship)}"
