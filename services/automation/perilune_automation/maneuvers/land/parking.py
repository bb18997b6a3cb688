"""The detour by a low circular orbit, which is flown by `circularize`'s own phases."""

from perilune_automation.maneuver import Done, Goto, Outcome, Phase
from perilune_automation.maneuvers.land.departure import replanned
from perilune_automation.maneuvers.land.order import Land, State
from perilune_automation.maneuvers.reshaping import phases as reshaping
from perilune_automation.maneuvers.reshaping.shape import Shape
from perilune_automation.ship import Ship
from perilune_shared.world.bodies import Body


def parking_radius(body: Body) -> float:
    return body.radius + body.safe_orbit_altitude


def bound_for_parking(state: State, ship: Ship) -> State:
    radius = parking_radius(ship.body)
    return state._replace(parking=reshaping.planned(reshaping.Reshaping(Shape(ship.body.index, radius, radius)), ship))


def parking_phases(shown_as: str) -> dict[str, Phase[Land, State]]:
    """Rows for the table of phases, which lead to the row that they are shown as."""

    def row(phase: Phase[Land, reshaping.Reshaping]) -> Phase[Land, State]:
        def fly(order: Land, state: State, ship: Ship) -> tuple[State, Outcome]:
            assert state.parking is not None
            parking, outcome = phase.fly(order, state.parking, ship)
            if isinstance(outcome, Done):
                return replanned(order, state, ship, attempts=0), Goto(shown_as)
            outcome = Goto(f"{shown_as}:{outcome.phase}") if isinstance(outcome, Goto) else outcome
            return state._replace(parking=parking), outcome

        def deadline(order: Land, state: State, ship: Ship) -> float:
            assert state.parking is not None
            return phase.deadline(order, state.parking, ship) if callable(phase.deadline) else phase.deadline

        then = (shown_as, *(f"{shown_as}:{step}" for step in phase.then))
        return Phase(fly, deadline, then, _status, shown_as)

    return {f"{shown_as}:{step}": row(phase) for step, phase in reshaping.PHASES.items()}


def _status(order: Land, state: State, ship: Ship) -> str:
    return f"Landing — to a parking orbit, {reshaping.orbit_in_words(ship)}"
