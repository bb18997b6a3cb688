"""`circularize` and `change_orbit`: their keys, and the table of phases that they share."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import Field, model_validator

from perilune_automation.guidance.burns import fly_burn
from perilune_automation.guidance.command import LONGEST_BLIND_BURN
from perilune_automation.guidance.engine import EngineEstimate
from perilune_automation.guidance.execution import Execution
from perilune_automation.guidance.keys import Altitude, Inclination, any_case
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
from perilune_automation.guidance.rehearsal import Rehearsal, rehearse, require_success
from perilune_automation.guidance.ship import Ship, Status
from perilune_automation.maneuvers.orbit_change.apsidal import coming_apsides
from perilune_automation.maneuvers.orbit_change.legs import Leg, fly_leg, realigned
from perilune_automation.maneuvers.orbit_change.lifetime import lifetime_warning
from perilune_automation.maneuvers.orbit_change.mean_elements import NEARLY_CIRCULAR, on_mean_orbit
from perilune_automation.maneuvers.orbit_change.planner import History, next_leg
from perilune_automation.maneuvers.orbit_change.target_orbit import ROOM, TargetOrbit, require_room
from perilune_automation.maneuvers.spiral import preflight
from perilune_automation.maneuvers.spiral.goals import ToOrbit
from perilune_automation.maneuvers.spiral.pilot import Spiral, fly_spiral
from perilune_shared.orbits.vectors import dot, norm

ElementKind = Literal["osculating", "mean"]
_SLACK = 600.0
_PATIENCE, _MOST_SETBACKS = 2, 20
"""After so many burns in a row that bring the orbit no nearer, the planner grows hasty, and then it gives up."""
_MEASURABLE = 3.0 * LONGEST_BLIND_BURN
"""The engine is measured at the start of each burn that lasts this long."""
_TIGHT = 0.97
"""The rest of an order is rehearsed in flight if its impulses would take this share of the Δv that is left."""
_THIRSTY = 0.999
"""An engine is thirsty if it leaves the ship less than this share of its class's Δv."""
_WORTHWHILE_DETOUR = 1.02
"""A detour that costs this many times its impulses in rehearsal is compared with the direct way."""


class _ToOrbit(Order):
    tolerance: Annotated[Altitude, Field(ge=1)] | None = None
    elements: Annotated[ElementKind, any_case(ElementKind)] = "osculating"

    def target(self, ship: Ship, low: float, high: float, **more: Any) -> TargetOrbit:
        is_mean = self.elements == "mean"
        return TargetOrbit(ship.body.index, low, high, given_tolerance=self.tolerance, is_mean=is_mean, **more)

    def seen(self, ship: Ship) -> Ship:
        """The ship in the elements that the order speaks of."""
        return on_mean_orbit(ship, ship.elements.eccentricity < NEARLY_CIRCULAR) if self.elements == "mean" else ship


class Circularize(_ToOrbit):
    target_altitude: Altitude | None = None


class ChangeOrbit(_ToOrbit):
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
    whole: float = 0.0
    """The Δv of the first plan's impulses."""
    cheapest: float = math.inf
    setbacks: int = 0
    engine: EngineEstimate = EngineEstimate()
    failure: tuple[str, str] | None = None
    """The code and the reason that the order will end with, once it has reached `orbit`, which is then a refuge."""
    spiral: Spiral = Spiral()


def circularization(ship: Ship, radius: float | None = None, inclination: float | None = None) -> Execution:
    """A forced sub-maneuver to a circular orbit. The inclination is in degrees, as in an order."""
    altitude = radius and radius - ship.body.radius
    if inclination is None:
        return Execution.of({"type": "circularize", "force": True, "target_altitude": altitude}, ship)
    keys = {"periapsis_altitude": altitude, "apoapsis_altitude": altitude, "inclination": inclination}
    return Execution.of({"type": "change_orbit", "force": True, **keys}, ship)


# Beginning, or refusing


def _begin_circularize(order: Circularize, ship: Ship) -> Start[OrbitChange]:
    with _naming_the_body(ship):
        _require_flight(ship)
        radius = _next_apsis(order, ship) if order.target_altitude is None else ship.body.radius + order.target_altitude
        return _begin(order, order.target(ship, radius, radius), ship)


def _begin_change(order: ChangeOrbit, ship: Ship) -> Start[OrbitChange]:
    with _naming_the_body(ship):
        _require_flight(ship)
        return _begin(order, _target_of(order, order.seen(ship).apsides, ship), ship)


@contextmanager
def _naming_the_body(ship: Ship) -> Iterator[None]:
    try:
        yield
    except Abort as refusal:
        if ship.body.name in refusal.reason:
            raise
        raise Abort(refusal.code, f"about {ship.body.name}, {refusal.reason}", **refusal.details) from None


def _next_apsis(order: Circularize, ship: Ship) -> float:
    """If there is none to come, a ship that is leaving stops where it is, and one that is falling seeks safety."""
    body, seen = ship.body, order.seen(ship)
    is_rising = dot(seen.position, seen.velocity) > 0.0
    if seen is not ship:
        return seen.apsides[is_rising]
    if apsides := coming_apsides(ship):
        return norm(apsides[0].position)
    return max(norm(ship.position) * is_rising, body.radius + body.safe_orbit_altitude)


def _target_of(order: ChangeOrbit, present: tuple[float, float], ship: Ship) -> TargetOrbit:
    """An apsis that isn't given stays where it is, unless the other one passes it. So an open orbit stays a flyby."""
    body, given = ship.body, (order.periapsis_altitude, order.apoapsis_altitude)
    low, high = (now if one is None else body.radius + one for now, one in zip(present, given, strict=True))
    if given[1] is None and present[1] >= ROOM * body.soi and dot(ship.position, ship.velocity) < 0.0:
        high = math.inf
    elif high == math.inf:
        raise Abort("open_orbit", f"the ship is leaving {body.name}, so the order needs an apoapsis_altitude")
    loose = (given[0] is None, given[1] is None)
    if low >= high:
        low = high = high if loose[0] else low
        loose = (all(loose),) * 2
    inclination = None if order.inclination is None else math.radians(order.inclination)
    if high == math.inf and inclination is not None and abs(dot(ship.up, body.pole)) > math.sin(inclination) + 1e-4:
        reason = f"no flyby of {body.name} from this latitude has that inclination, so it needs an apoapsis_altitude"
        raise Abort("open_orbit", reason)
    return order.target(ship, low, high, inclination=inclination, loose=loose)


def _begin(order: Order, orbit: TargetOrbit, ship: Ship) -> Start[OrbitChange]:
    require_room(ship.body, orbit.periapsis, orbit.periapsis if orbit.is_flyby else orbit.apoapsis)
    size = None if orbit.is_flyby else 0.5 * (orbit.periapsis + orbit.apoapsis)
    resolved = {"target_body": ship.body.name, "target_sma": size}
    if preflight.must_spiral(goal := ToOrbit(orbit), ship):
        resolved["predicted_delta_v"] = preflight.require_means(order, goal, ship)
        return Start(OrbitChange(orbit), "spiral", resolved)
    state = _planned(OrbitChange(orbit), ship)
    predicted = state.whole
    if not order.force:
        is_hopeless = _TIGHT * predicted > ship.delta_v_left and orbit.is_calm(ship)
        if not (is_hopeless or _is_plainly_able(state, ship)):
            state, predicted = _rehearsed(order, state, ship)
        require_delta_v(order, ship, predicted)
    return Start(state, "coast", {**resolved, "predicted_delta_v": predicted})


def _is_plainly_able(state: OrbitChange, ship: Ship) -> bool:
    """Whether the ship has so much thrust and fuel, and its orbits are so calm, that a rehearsal would add nothing."""
    orbit, generous = state.orbit, 2.0 * state.whole
    if state.leg is None:
        return True
    is_calm = ship.is_in_safe_orbit and orbit.is_calm(ship) and not state.leg.is_detour
    is_able = generous < ship.delta_v_left and ship.burn_time(generous) < 0.1 * ship.circular_period
    return is_able and is_calm and orbit.given_tolerance is None


def _rehearsed(order: Order, state: OrbitChange, ship: Ship) -> tuple[OrbitChange, float]:
    """The plan that does best in the real dynamics, which may spoil a detour, and its Δv."""
    tried = [(state, flight := _rehearsal(order, state, ship))]
    if (
        state.leg
        and state.leg.is_detour
        and not (flight.completed and flight.delta_v < _WORTHWHILE_DETOUR * state.whole)
    ):
        direct = _planned(OrbitChange(state.orbit._replace(may_detour=False)), ship)
        tried.append((direct, _rehearsal(order, direct, ship)))
    state, flight = min(tried, key=lambda one: (not one[1].completed, one[1].delta_v))
    if not flight.completed:
        require_success(order, ship)
    return state, flight.delta_v if flight.completed else max(flight.delta_v, state.whole)


def _rehearsal(order: Order, state: OrbitChange, ship: Ship) -> Rehearsal:
    """The rest of the order, forced, from a plan that has already been made. The copy's engine has no errors."""
    forced, state = order.model_copy(update={"force": True}), state._replace(engine=EngineEstimate(is_exact=True))
    progress, deadline = Progress(ship.time, ship.delta_v, ("coast",)), ship.time + _deadline(order, state, ship)
    maneuver: Maneuver[Any, OrbitChange] = CHANGE_ORBIT if isinstance(order, ChangeOrbit) else CIRCULARIZE
    return rehearse(Execution(maneuver, forced, progress, "coast", state, deadline), ship)


def _resume(order: Circularize | ChangeOrbit, progress: Progress, ship: Ship) -> Start[OrbitChange]:
    """The record's semi-major axis gives back an apsis that the order left to be worked out."""
    size = progress.resolved["target_sma"] or math.inf
    orbit = order.target(ship, size, size)
    if isinstance(order, ChangeOrbit):
        given, low = order.periapsis_altitude or order.apoapsis_altitude, order.seen(ship).apsides[0]
        other = 2.0 * size - (ship.body.radius + given if given else low)
        orbit = _target_of(order, (other if given else low, other), ship)
    phase = progress.phases[-1]
    return Start(OrbitChange(orbit) if phase == "spiral" else _planned(OrbitChange(orbit), ship), phase)


def _require_flight(ship: Ship) -> None:
    if ship.status == Status.LANDED:
        raise Abort("not_in_orbit", f"the ship is on {ship.body.name}; ascend first")
    require_engine(ship)


# Planning again after each burn


def _require_same_body(orbit: TargetOrbit, ship: Ship) -> None:
    if ship.status == Status.LANDED or ship.body.index != orbit.body:
        body = ship.world.system.bodies[orbit.body]
        how = f"has come down on {body.name}" if ship.body is body else f"has left {body.name} for {ship.body.name}"
        raise Abort("left_orbit", f"the ship {how}")


def _planned(state: OrbitChange, ship: Ship) -> OrbitChange:
    """The state with its next leg, or with none if the ship has arrived."""
    _require_same_body(orbit := state.orbit, ship)
    leg = next_leg(orbit, ship, History(state.leg, state.whole, state.setbacks >= _PATIENCE))
    if leg is None or not leg.cost:
        return state._replace(leg=leg)
    setbacks = state.setbacks + 1 if leg.cost >= state.cheapest else 0
    if setbacks > _MOST_SETBACKS:
        where = f"the orbit about {ship.body.name} is {orbit_in_words(ship)}"
        raise Abort("no_convergence", f"{where}, and {_MOST_SETBACKS} burns in a row have brought it no nearer")
    whole, cheapest = state.whole or leg.cost, min(leg.cost, state.cheapest)
    return state._replace(leg=leg, whole=whole, cheapest=cheapest, setbacks=setbacks)


def _planned_again(order: Order, state: OrbitChange, ship: Ship) -> OrbitChange:
    """As `_planned`, with the engine as measured. An order that is not forced makes for safety if it cannot finish."""
    ship = state.engine.applied(ship)
    if state.failure and ship.is_in_safe_orbit:
        return state._replace(leg=None)
    if order.force or state.failure:
        return _planned(state, ship)
    _require_same_body(state.orbit, ship)
    try:
        planned = _planned(state, ship)
        _require_means(order, planned, ship)
    except Abort as abort:
        state = OrbitChange(_refuge(ship), engine=state.engine, failure=(abort.code, abort.reason))
        return state if ship.is_in_safe_orbit else _planned(state, ship)
    return planned


def _require_means(order: Order, state: OrbitChange, ship: Ship) -> None:
    if not (state.leg and state.leg.cost > _TIGHT * ship.delta_v_left and ship.can_plan_by(state.leg.burn.ignition)):
        return
    if isinstance(ending := _rehearsal(order, state, ship).ending, Abort) and ending.code == "fuel_empty":
        needs = f"{state.leg.cost:,.0f} m/s more" if state.leg.cost > ship.delta_v_left else "more"
        raise Abort("insufficient_fuel", f"it needs {needs} and has {ship.delta_v_left:,.0f} m/s")


def _refuge(ship: Ship) -> TargetOrbit:
    """The nearest orbit that is safe."""
    body, (low, high) = ship.body, ship.apsides
    low = low if low > body.clear_radius else body.radius + body.safe_orbit_altitude
    return TargetOrbit(body.index, low, max(low, min(high, 0.5 * body.soi)), loose=(True, True), may_detour=False)


def _ending(state: OrbitChange, ship: Ship) -> Done:
    low, high = (radius - ship.body.radius for radius in state.orbit.seen(ship).apsides)
    details = {"periapsis_altitude": low, "apoapsis_altitude": high}
    if state.failure:
        code, reason = state.failure
        where = f"a safe orbit of {orbit_in_words(ship)} about {ship.body.name}"
        raise Abort(code, f"{reason}, so it has stopped in {where}", **details)
    return Done(details if state.orbit.is_flyby else {**details, **lifetime_warning(ship)})


# The phases


def _coast(order: Order, state: OrbitChange, ship: Ship) -> tuple[OrbitChange, Outcome]:
    if state.leg is None:
        return state, _ending(state, ship)
    _require_same_body(state.orbit, ship)
    if command := ship.time < state.leg.burn.ignition and fly_burn(state.leg.burn, ship)[1]:
        return state, command
    return (state, Goto("burn")) if state.leg.cost else (_planned_again(order, state, ship), Goto("coast"))


def _burn(order: Order, state: OrbitChange, ship: Ship) -> tuple[OrbitChange, Outcome]:
    if leg := state.leg:
        engine, is_unlit = state.engine.updated(ship), leg.burn.lit_at is None
        measured, has_learnt = engine.applied(ship), state.engine.stretch is not None and not engine.is_exact
        leg, command = fly_leg(realigned(leg, engine, ship) if has_learnt else leg, measured)
        if command and is_unlit and ship.burn_time(min(leg.limit, leg.cost)) > _MEASURABLE:
            engine = engine.watching(ship, command)
        state = state._replace(leg=leg, engine=engine)
        if command and not (has_learnt and not order.force and _would_run_dry(leg, measured, ship)):
            return state, command
        state = _planned_again(order, state, ship)
    return state, Goto("coast") if state.leg else _ending(state, ship)


def _would_run_dry(leg: Leg, measured: Ship, ship: Ship) -> bool:
    """Whether a burn should stop while the orbit is safe, since the engine has proved too thirsty for the plan."""
    rest = leg.cost - (leg.burn.delta_v - leg.burn.left(ship))
    return measured.delta_v_left < min(rest, _THIRSTY * ship.delta_v_left) and ship.is_in_safe_orbit


def _spiral(order: Order, state: OrbitChange, ship: Ship) -> tuple[OrbitChange, Outcome]:
    spiral, command = fly_spiral(state.spiral, ToOrbit(state.orbit), ship, order.force)
    return state._replace(spiral=spiral), command or _ending(state, ship)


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


def _spiral_status(order: Order, state: OrbitChange, ship: Ship) -> str:
    return f"{order.type.replace('_', ' ').capitalize()} — {state.spiral.in_words(ship)}, {orbit_in_words(ship)}"


_PHASES: dict[str, Phase[Any, OrbitChange]] = {
    "coast": Phase(_coast, _deadline, ("burn", "coast"), status),
    "burn": Phase(_burn, _deadline, ("coast",), status),
    "spiral": Phase(
        _spiral, lambda _, state, ship: preflight.time_allowed(ToOrbit(state.orbit), ship), (), _spiral_status
    ),
}
CIRCULARIZE = Maneuver("circularize", Circularize, OrbitChange, _begin_circularize, _PHASES, 2, _resume)
CHANGE_ORBIT = Maneuver("change_orbit", ChangeOrbit, OrbitChange, _begin_change, _PHASES, 2, _resume)
