"""`circularize` and `change_orbit`: their keys, and the table of phases that they share."""

import math
from typing import Any, NamedTuple, Self

from pydantic import model_validator

from perilune_automation.guidance.burns import Burn, Piecewise, fly_burn
from perilune_automation.guidance.execution import Execution
from perilune_automation.guidance.keys import Altitude, Inclination
from perilune_automation.guidance.maneuver import (
    Abort,
    Done,
    Goto,
    Maneuver,
    Order,
    Outcome,
    Phase,
    Progress,
    Start,
    require_delta_v,
    require_engine,
)
from perilune_automation.guidance.rehearsal import require_success
from perilune_automation.guidance.ship import Ship, Status
from perilune_automation.maneuvers.orbit_change.insertion.steering import Situation, updated
from perilune_automation.maneuvers.orbit_change.planner import Leg, coming_apsides, next_leg
from perilune_automation.maneuvers.orbit_change.target_orbit import TargetOrbit, is_nearly_keplerian, require_room
from perilune_shared.orbits.vectors import along, dot, norm, scale, unit

_SLACK = 600.0
_MOST_SETBACKS = 20
"""The order is given up after this many burns that bring its orbit no nearer."""


class Circularize(Order):
    target_altitude: Altitude | None = None


class ChangeOrbit(Order):
    periapsis_altitude: Altitude | None = None
    apoapsis_altitude: Altitude | None = None
    inclination: Inclination | None = None

    @model_validator(mode="after")
    def _is_an_orbit(self) -> Self:
        if self.periapsis_altitude is None and self.apoapsis_altitude is None and self.inclination is None:
            raise ValueError("give at least one of periapsis_altitude, apoapsis_altitude and inclination")
        if (self.periapsis_altitude or 0.0) > (self.apoapsis_altitude or math.inf):
            raise ValueError("apoapsis_altitude is below periapsis_altitude")
        return self


class OrbitChange(NamedTuple):
    orbit: TargetOrbit
    leg: Leg | None = None
    """The next burn; None once the ship has arrived."""
    cheapest: float = math.inf
    setbacks: int = 0


def circularization(ship: Ship, radius: float | None = None, inclination: float | None = None) -> Execution:
    """A forced sub-maneuver to a circular orbit. The inclination is in degrees, as in an order."""
    altitude = radius and radius - ship.body.radius
    if inclination is None:
        return Execution.of({"type": "circularize", "force": True, "target_altitude": altitude}, ship)
    keys = {"periapsis_altitude": altitude, "apoapsis_altitude": altitude, "inclination": inclination}
    return Execution.of({"type": "change_orbit", "force": True, **keys}, ship)


def _begin_circularize(order: Circularize, ship: Ship) -> Start[OrbitChange]:
    """With no altitude, it is at the next apsis. A ship that is leaving stops, and one that is falling seeks safety."""
    _require_flight(ship)
    body = ship.body
    if order.target_altitude is not None:
        radius = body.radius + order.target_altitude
    elif apsides := coming_apsides(ship):
        radius = norm(apsides[0].position)
    else:
        is_rising = dot(ship.position, ship.velocity) > 0.0
        radius = max(norm(ship.position) * is_rising, body.radius + body.safe_orbit_altitude)
    return _begin(order, TargetOrbit(body.index, radius, radius), ship)


def _begin_change(order: ChangeOrbit, ship: Ship) -> Start[OrbitChange]:
    _require_flight(ship)
    return _begin(order, _target_of(order, ship.apsides, ship), ship)


def _target_of(order: ChangeOrbit, present: tuple[float, float], ship: Ship) -> TargetOrbit:
    """An apsis that isn't given stays where it is, unless the other one passes it."""
    given = (order.periapsis_altitude, order.apoapsis_altitude)
    low, high = (now if one is None else ship.body.radius + one for now, one in zip(present, given, strict=True))
    if high == math.inf:
        raise Abort("open_orbit", "the orbit is open, so the order needs an apoapsis_altitude")
    loose = (given[0] is None, given[1] is None)
    if low >= high:
        low = high = high if loose[0] else low
        loose = (all(loose),) * 2
    inclination = None if order.inclination is None else math.radians(order.inclination)
    return TargetOrbit(ship.body.index, low, high, inclination, loose)


def _begin(order: Order, orbit: TargetOrbit, ship: Ship) -> Start[OrbitChange]:
    """The order is rehearsed unless the ship plainly has the thrust and the fuel."""
    require_room(ship.body, orbit.periapsis, orbit.apoapsis)
    state, body = _planned(OrbitChange(orbit), ship), ship.body
    if state.leg and not order.force:
        tilting = 2.0 * abs(orbit.tilt_error(ship)) * norm(ship.velocity)
        estimate = 2.0 * state.leg.cost + tilting
        is_able = estimate < ship.delta_v_left and ship.burn_time(estimate) < 0.1 * ship.circular_period
        if not (is_able and ship.is_in_safe_orbit and is_nearly_keplerian(body, orbit.periapsis, orbit.apoapsis)):
            require_delta_v(order, ship, state.leg.cost if not tilting else 0.0)
            require_success(order, ship)
    return Start(state, "coast", {"target_body": body.name, "target_sma": 0.5 * (orbit.periapsis + orbit.apoapsis)})


def _resume(order: Circularize | ChangeOrbit, progress: Progress, ship: Ship) -> Start[OrbitChange]:
    """The record's semi-major axis gives back an apsis that the order left to be worked out."""
    size = progress.resolved["target_sma"]
    orbit = TargetOrbit(ship.body.index, size, size)
    if isinstance(order, ChangeOrbit):
        given = order.periapsis_altitude or order.apoapsis_altitude
        other = 2.0 * size - (ship.body.radius + given if given else ship.apsides[0])
        orbit = _target_of(order, (other if given else ship.apsides[0], other), ship)
    return Start(_planned(OrbitChange(orbit), ship), progress.phases[-1])


def _require_flight(ship: Ship) -> None:
    if ship.status == Status.LANDED:
        raise Abort("not_in_orbit", f"the ship is on {ship.body.name}; ascend first")
    require_engine(ship)


def _require_same_body(orbit: TargetOrbit, ship: Ship) -> None:
    if ship.status == Status.LANDED or ship.body.index != orbit.body:
        raise Abort("left_orbit", f"the ship is {ship.status.name.lower()} at {ship.body.name}, and not in its orbit")


def _planned(state: OrbitChange, ship: Ship) -> OrbitChange:
    """The state with its next leg, or with none if the ship has arrived."""
    _require_same_body(orbit := state.orbit, ship)
    if orbit.has_size(ship) and not orbit.tilt_error(ship):
        return state._replace(leg=None)
    leg = next_leg(orbit, ship, state.leg.far_side if state.leg else None)
    cost = leg.cost + abs(orbit.tilt_error(ship)) * norm(ship.velocity)
    setbacks = state.setbacks + (cost >= state.cheapest)
    if setbacks > _MOST_SETBACKS:
        raise Abort("no_convergence", f"the orbit is still {orbit_in_words(ship)}, and its burns bring it no nearer")
    return OrbitChange(orbit, leg, min(cost, state.cheapest), setbacks)


def _arrival(ship: Ship) -> Done:
    low, high = (radius - ship.body.radius for radius in ship.apsides)
    return Done({"periapsis_altitude": low, "apoapsis_altitude": high})


def _coast(_: Order, state: OrbitChange, ship: Ship) -> tuple[OrbitChange, Outcome]:
    if state.leg is None:
        return state, _arrival(ship)
    _require_same_body(state.orbit, ship)
    return state, (ship.time < state.leg.burn.ignition and fly_burn(state.leg.burn, ship)[1]) or Goto("burn")


def _burn(_: Order, state: OrbitChange, ship: Ship) -> tuple[OrbitChange, Outcome]:
    if leg := state.leg:
        burn, command = fly_burn(leg.burn, ship)
        if command and leg.insertion and ship.time >= burn.ignition:
            leg = _steered(leg._replace(burn=burn), ship)
            burn, command = fly_burn(leg.burn, ship)
        if command:
            return state._replace(leg=leg._replace(burn=burn)), command
        state = _planned(state, ship)
    return state, Goto("coast") if state.leg else _arrival(ship)


def _steered(leg: Leg, ship: Ship) -> Leg:
    """An insertion, with its steering and its cut-off worked out afresh."""
    assert leg.insertion is not None
    situation = Situation(ship, leg.insertion.speed, leg.inclination)
    if (plan := updated(leg.insertion, situation)) is None:
        return _with_rest(leg, *_levelling_off(situation), ship)
    if plan.solved_at == ship.time:
        return _with_rest(
            leg._replace(insertion=plan), situation.steering(plan, plan.next_look(ship.time)), math.inf, ship
        )
    steering = situation.steering(plan, _SLACK)  # in its last seconds it only has to get the speed right
    slope = 0.5 * (plan.last_tangent + dot(steering.directions[0], situation.up))
    has_passed = dot(situation.forward, ship.pointing) <= 0.0
    return _with_rest(leg, steering, 0.0 if has_passed else situation.to_gain * math.hypot(1.0, slope), ship)


def _levelling_off(situation: Situation) -> tuple[Piecewise, float]:
    """Where no burn ends at the right height: gain the speed and stop the climb, at whatever height that comes to."""
    ship, (radius, climb, ahead, across) = situation.ship, situation.motion
    weight, duration = (ship.body.mu / radius - ahead**2 - across**2) / radius, ship.burn_time(situation.to_gain)
    impulse = along(scale(situation.to_gain, situation.forward), 0.5 * weight * duration - climb, situation.up)
    return Piecewise((ship.time, ship.time + max(0.3 * duration, 2.0)), (unit(impulse),) * 2), norm(impulse)


def _with_rest(leg: Leg, steering: Piecewise, rest: float, ship: Ship) -> Leg:
    delta_v = min(leg.burn.delta_v - leg.burn.left(ship) + rest, leg.limit)
    return leg._replace(burn=Burn(leg.burn.ignition, delta_v, steering, lit_at=leg.burn.lit_at))


def _deadline(_: Order, state: OrbitChange, ship: Ship) -> float:
    if state.leg is None:
        return _SLACK
    wait = max(state.leg.burn.ignition - ship.time, 0.0)
    return _SLACK + wait + 3.0 * (ship.burn_time(state.leg.limit) + ship.vehicle.settling_time)


def orbit_in_words(ship: Ship) -> str:
    low, high = ((radius - ship.body.radius) / 1e3 for radius in ship.apsides)
    return f"{low:,.0f} × {high:,.0f} km" if high < math.inf else f"open, periapsis {low:,.0f} km"


def status(order: Order, state: OrbitChange, ship: Ship) -> str:
    title = "Change orbit" if order.type == "change_orbit" else "Circularize"
    wait = state.leg.burn.ignition - ship.time if state.leg else 0.0
    return f"{title} — {f'burn in {wait:,.0f} s' if wait > 0.0 else 'burning'}, {orbit_in_words(ship)}"


_PHASES: dict[str, Phase[Any, OrbitChange]] = {
    "coast": Phase(_coast, _deadline, ("burn",), status),
    "burn": Phase(_burn, _deadline, ("coast",), status),
}
CIRCULARIZE = Maneuver("circularize", Circularize, OrbitChange, _begin_circularize, _PHASES, 2, _resume)
CHANGE_ORBIT = Maneuver("change_orbit", ChangeOrbit, OrbitChange, _begin_change, _PHASES, 2, _resume)
