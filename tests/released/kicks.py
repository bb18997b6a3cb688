"""A user's own maneuver, written against the first release. Its state is in a checkpoint, so it must not be edited.

It thinks, then flies several prograde burns five minutes apart.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

from perilune.guidance import Attitude, Command, Done, Goto, Maneuver, Order, Phase, Speed, Start, Trial


class Kicks(Order):
    delta_v: Speed
    count: int = 2


class Kick(NamedTuple):
    ignition: float
    delta_v: float


@dataclass(frozen=True)
class Tally:
    flown: int
    cut_off: float
    """What the accelerometer will read at the end of the present burn."""


class State(NamedTuple):
    label: str
    start: tuple[float, float, float]
    kicks: tuple[Kick, ...]
    tally: Tally
    foreseen_altitude: float | None = None


def begin(order, ship):
    return Start(State(f"{order.count} kicks", tuple(ship.position), (), Tally(0, 0.0)), "plan", {"began": ship.time})


def plan(order, state, ship):
    first = ship.time + 120.0
    kicks = tuple(Kick(first + 300.0 * k, order.delta_v / order.count) for k in range(order.count))
    return state._replace(kicks=kicks, foreseen_altitude=Trial(ship).coast(first).altitude), Goto("coast")


def coast(order, state, ship):
    kick = state.kicks[state.tally.flown]
    if ship.time < kick.ignition:
        return state, Command(Attitude.PROGRADE, wake_time=kick.ignition)
    return state._replace(tally=replace(state.tally, cut_off=ship.delta_v + kick.delta_v)), Goto("kick")


def kick(order, state, ship):
    if ship.delta_v < state.tally.cut_off - 1e-6:
        return state, Command(Attitude.PROGRADE, throttle=1.0, wake_delta_v=state.tally.cut_off)
    state = state._replace(tally=replace(state.tally, flown=state.tally.flown + 1))
    if state.tally.flown < len(state.kicks):
        return state, Goto("coast")
    return state, Done(
        {
            "label": state.label,
            "flown": state.tally.flown,
            "foreseen_altitude": state.foreseen_altitude,
            "distance": math.dist(state.start, ship.position),
        }
    )


KICKS = Maneuver(
    name="kicks",
    order=Kicks,
    state=State,
    begin=begin,
    phases={
        "plan": Phase(plan, deadline=60, then=("coast",), thinking_time=20.0),
        "coast": Phase(coast, deadline=600, then=("kick",)),
        "kick": Phase(kick, deadline=600, then=("coast",), shown_as="burn", status="Kicks — burning"),
    },
)
