"""The last kilometres of a rendezvous."""

from typing import Any

from perilune_automation.command import Command
from perilune_automation.maneuver import Done, Outcome, Phase
from perilune_automation.maneuvers.rendezvous.goals import find_goal
from perilune_automation.maneuvers.rendezvous.order import Rendezvous
from perilune_automation.maneuvers.rendezvous.state import State
from perilune_automation.ship import Ship
from perilune_shared.orbits.vectors import blend, norm, scale, sub

NEAR, SLOW = 100.0, 0.5


def _approach(order: Rendezvous, state: State, ship: Ship) -> tuple[State, Outcome]:
    if state.arrived is None:
        state = state._replace(arrived=ship.time)
    position, velocity = find_goal(order.target, ship).state(ship.body, ship.time)
    gap, drift = sub(position, ship.position), sub(velocity, ship.velocity)
    if norm(gap) <= NEAR and norm(drift) <= SLOW:
        return state, Done({"distance": norm(gap), "relative_speed": norm(drift), **state.details(ship.time)})
    authority = ship.vehicle.rcs_thrust / ship.mass
    rate = min(0.02, (0.5 * authority / norm(gap)) ** 0.5)
    return state, Command(translation=scale(0.1 / authority, blend(rate, gap, 1.0, drift)))


PHASES: dict[str, Phase[Any, State]] = {"approach": Phase(_approach, 86_400.0)}
