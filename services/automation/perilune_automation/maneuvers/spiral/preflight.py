"""Whether an order should spiral, whether its spiral would succeed, and how long that may take."""

import math
from typing import NamedTuple

from perilune_automation.guidance.execution import Execution
from perilune_automation.guidance.keys import LONGEST_RUN
from perilune_automation.guidance.maneuver import Abort, Done, Maneuver, Order, Outcome, Phase, Progress, Start
from perilune_automation.guidance.rehearsal import require_success
from perilune_automation.guidance.ship import Ship, Status
from perilune_automation.maneuvers.orbit_change.target_orbit import is_nearly_keplerian
from perilune_automation.maneuvers.spiral.goals import Goal, ToOrbit
from perilune_automation.maneuvers.spiral.pilot import Spiral, fly_spiral
from perilune_automation.maneuvers.spiral.qlaw import BEARABLE_DRAG, delta_v_to_go, drag_at
from perilune_shared.orbits.formulae import apsis_speed
from perilune_shared.orbits.vectors import blend, norm

_WEAK = 10.0
"""Burns at the apsides and the nodes serve an order whose spiral would thrust for up to this many revolutions."""
_WORTH_PASSES, _LONGEST_IN_PASSES = 1.1, 4.0 * 86_400.0
"""They also serve where a spiral would cost this many times as much, if they come to no more thrust than this. Spread
over passes, they take five times as long or more."""
_BRISK_PHASING = 5.0
"""An estimate allows this many revolutions to catch up with a target in the same orbit."""
_AMPLE = 1.5
"""A calm spiral to an orbit is not rehearsed if the ship has this many times its estimated Δv."""
_YEAR = 365.25 * 86_400.0


class Estimate(NamedTuple):
    delta_v: float
    revolutions: float
    """The Δv of a spiral, and how many revolutions it would thrust for."""
    impulsive: float
    """The Δv of two impulses at the apsides, with the whole turn of the plane in the higher."""


def estimate(goal: Goal, ship: Ship) -> Estimate | None:
    """None if no spiral leads to the goal, or the ship is already there."""
    is_able = ship.status != Status.LANDED and ship.vehicle.thrust and ship.is_in_safe_orbit
    if not (is_able and goal.is_in_reach(ship)) or goal.is_met(ship):
        return None
    (orbit, wanted, lead), mu = goal.miss(ship), ship.body.mu
    catching_up = 2.0 * orbit.speed * abs(lead or 0.0) / (3.0 * math.tau * _BRISK_PHASING)
    delta_v = math.hypot(delta_v_to_go(orbit, wanted), catching_up)
    inner, outer = sorted((orbit, wanted), key=lambda one: one.apoapsis)
    low = apsis_speed(mu, inner.periapsis, outer.apoapsis) - apsis_speed(mu, inner.periapsis, inner.apoapsis)
    before, after = (apsis_speed(mu, outer.apoapsis, one.periapsis) for one in (inner, outer))
    high = norm(blend(before, inner.normal, -after, outer.normal))
    revolutions = ship.burn_time(delta_v) / math.sqrt(orbit.period * wanted.period)
    return Estimate(delta_v, revolutions, math.hypot(low + high, catching_up))


def must_spiral(goal: Goal, ship: Ship) -> bool:
    """Whether the engine is too weak to reach the goal by burns at the apsides and the nodes."""
    if (cost := estimate(goal, ship)) is None or cost.revolutions <= _WEAK:
        return False
    return cost.delta_v < _WORTH_PASSES * cost.impulsive or ship.burn_time(cost.impulsive) > _LONGEST_IN_PASSES


def require_means(order: Order, goal: Goal, ship: Ship) -> float:
    """Refuse an order whose spiral would fail, or return its estimated Δv. It is rehearsed if there is any doubt."""
    ship.plan_in_background()
    course, body = goal.course(ship, 0.0), ship.body
    if course.duration > LONGEST_RUN and not order.force:
        reason = f"with {ship.max_acceleration:.3g} m/s² of thrust, the spiral about {body.name} would take"
        raise Abort("insufficient_thrust", f"{reason} {course.duration / _YEAR:,.0f} years, which no run lasts")
    low = min(course.orbit.periapsis, course.aim.periapsis)
    high = max(course.orbit.apoapsis, course.aim.apoapsis)
    is_calm = is_nearly_keplerian(body, low, high) and drag_at(ship, low) < BEARABLE_DRAG * ship.max_acceleration
    is_plain = isinstance(goal, ToOrbit) and goal.orbit.given_tolerance is None
    if not (order.force or (is_calm and is_plain and _AMPLE * course.delta_v < ship.delta_v_left)):
        try:
            require_success(_alone(order, goal, ship), ship)
        except Abort as refusal:
            raise Abort(refusal.code, f"a spiral about {body.name}: {refusal.reason}", **refusal.details) from None
    return course.delta_v


def time_allowed(goal: Goal, ship: Ship) -> float:
    """A generous deadline, since drag may take most of the thrust, and two nodes may take years to meet."""
    thrusting = ship.burn_time(cost.delta_v) if (cost := estimate(goal, ship)) else 0.0
    waiting = 1_000.0 * ship.circular_period + (0.0 if isinstance(goal, ToOrbit) else 10.0 * _YEAR)
    return min(20.0 * thrusting + waiting, LONGEST_RUN)


def _alone(order: Order, goal: Goal, ship: Ship) -> Execution:
    """The spiral as an order of one phase, which goes on until its tanks are empty."""

    def fly(_: Order, spiral: Spiral, ship: Ship) -> tuple[Spiral, Outcome]:
        spiral, command = fly_spiral(spiral, goal, ship, force=True)
        return spiral, command or Done()

    phases = {"spiral": Phase(fly, time_allowed(goal, ship))}
    maneuver = Maneuver("spiral", Order, Spiral, lambda *_: Start(Spiral(), "spiral"), phases)
    return Execution(maneuver, order, Progress(ship.time, ship.delta_v))
