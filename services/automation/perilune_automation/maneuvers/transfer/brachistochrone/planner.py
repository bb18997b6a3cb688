"""Finds the trajectory that a budget asks for, or says why there is none."""

import math
from itertools import islice

import numpy as np

from perilune_automation.guidance.burns import effort
from perilune_automation.guidance.maneuver import Abort
from perilune_automation.guidance.ship import Ship
from perilune_automation.guidance.targeter import Failure, Solution, correct, minimise, violation
from perilune_automation.maneuvers.transfer.brachistochrone.guesses import families, trajectory_of
from perilune_automation.maneuvers.transfer.brachistochrone.shooting import FUEL, SKIP, TIME, Limits, Shooting
from perilune_automation.maneuvers.transfer.brachistochrone.trajectory import Route, Trajectory, flip_time
from perilune_automation.maneuvers.transfer.order import Journey
from perilune_shared.orbits.elements import orbital_period
from perilune_shared.orbits.formulae import circular_period
from perilune_shared.orbits.vectors import norm

DEFAULT_SHARE, FASTEST_SHARE = 0.5, 0.9
ROUGH, EXACT = 1e-3, 2e-5
"""The violations of a trajectory that is worth refining, and of a solution."""
_SPARE_SHARE, _SPARE_DELTA_V = 0.0015, 3.0
"""Of a budget, this share and this many m/s are kept for trims and the approach."""
_MOST_GUESSES, _ENOUGH_SOLUTIONS, _MOST_REVOLUTIONS_TRIED, _PHASES_TRIED = 30, 2, 5, 24
_MANY_REVOLUTIONS, _PRECESSING_REVOLUTIONS = 10.0, 30.0
"""A goal that makes this many during the coast is frozen. Over this many it may precess, so its time is found again."""


def budget(order: Journey, ship: Ship, spent: float = 0.0) -> tuple[float, float]:
    """The fuel that an order may still use once it has spent a Δv, and the part of that which is for its two burns."""
    share = FASTEST_SHARE if isinstance(order.budget, str) else float(order.budget or DEFAULT_SHARE)
    burnt = ship.fuel_for(spent, after=-spent)
    fuel = share * (ship.fuel + burnt)
    return fuel - burnt, fuel - burnt - min(_SPARE_SHARE * fuel + effort(_SPARE_DELTA_V, ship).fuel, 0.2 * fuel)


def plan(order: Journey, route: Route, started: float) -> Trajectory:
    """The trajectory that an order asks for. A ship that is in no safe orbit cannot wait for a better moment."""
    ship, earliest = route.ship, route.ship.time + flip_time(route.ship)
    period, (allowed, fuel) = orbital_period(ship.body.mu, ship.position, ship.velocity), budget(order, ship)
    wait = max(86_400.0, 5.0 * period) if order.max_wait is None else order.max_wait
    limits = Limits(fuel, (earliest, max(earliest, started + wait) if ship.is_in_safe_orbit else earliest))
    if quickest := search(route, limits, TIME):
        return within_budget(order, route, limits, quickest, started)
    if (cheapest := search(route, limits, FUEL)) is None:
        there = f"{'the target' if route.goal else 'that orbit'} about {route.body.name}"
        reason = f"with {ship.max_acceleration:.3g} m/s² of thrust, no course of two burns leads to {there}"
        raise Abort("unreachable", reason, acceleration=ship.max_acceleration)
    if cheapest.fuel(ship) <= fuel:
        return within_budget(order, route, limits, search(route, limits, TIME, cheapest) or cheapest, started)
    if order.force:
        return cheapest
    needed = ship.delta_v_from(cheapest.fuel(ship) * (allowed / fuel if fuel else 1.0))
    available, name = ship.delta_v_from(allowed), route.body.name
    reason = f"needs {needed:,.0f} m/s, has {ship.delta_v_left:,.0f}, of which its budget is {available:,.0f}"
    raise Abort("insufficient_fuel", f"the trip ends about {name} and {reason}", needed=needed, available=available)


def within_budget(order: Journey, route: Route, limits: Limits, quickest: Trajectory, started: float) -> Trajectory:
    """The quickest trajectory, or for an `efficient` order the cheapest that arrives within twice its time."""
    if order.budget != "efficient":
        return quickest
    fastest = quickest.brake.end - started
    for_the_approach = min(_SPARE_SHARE * fastest + 4.0 * flip_time(route.ship) + 30.0, 0.2 * fastest)
    patient = limits._replace(arrival=started + 2.0 * fastest - for_the_approach)
    return search(route, patient, FUEL, quickest) or quickest


def search(route: Route, limits: Limits, cost: int, known: Trajectory | None = None) -> Trajectory | None:
    """The least `TIME`, or the least `FUEL` however much that is, starting from any `known` trajectory."""
    bounds = limits if cost == TIME else limits._replace(fuel=math.inf)

    def cost_of(trajectory: Trajectory) -> float:
        return trajectory.brake.end if cost == TIME else trajectory.fuel(route.ship)

    tries = (_solved(route, bounds, start, cost) for start in [known, *_starts(route, limits, bounds, cost)] if start)
    solutions = islice((one for one in tries if isinstance(one, Trajectory)), _ENOUGH_SOLUTIONS + bool(known))
    if (best := min(solutions, key=cost_of, default=None)) is None:
        return None
    for _ in range(_MOST_REVOLUTIONS_TRIED):  # the goal's last revolution may be quicker, or its next one cheaper
        period, spare = _period_of_goal(best, route), limits.arrival - best.brake.end
        has_fuel = best.fuel(route.ship) < 0.99 * limits.fuel and period < best.coast
        if not period or not (has_fuel if cost == TIME else 0.3 * period < spare < math.inf):
            break
        shooting = Shooting(route, best.delayed(-period if cost == TIME else min(period, spare)), bounds)
        found = optimised(shooting, cost)
        if isinstance(found, Failure) or cost_of(other := shooting.trajectory(found.values)) >= cost_of(best):
            break
        best = other
    return best


def _starts(route: Route, limits: Limits, bounds: Limits, cost: int) -> list[Trajectory]:
    """The most promising guesses, in order of what they cost and how wrong they are."""
    allowed, guesses = route.ship.delta_v_from(limits.fuel), []
    for family in families(route, limits):
        by_cost = sorted(family, key=lambda guess: guess.delta_v)
        quickest = [guess for guess in family if guess.delta_v <= allowed][:7:3]  # two more, lest it is too hopeful
        guesses += by_cost[:4:3] if cost == FUEL else quickest or by_cost[: by_cost[0].delta_v < 1.3 * allowed]

    def merit(trajectory: Trajectory) -> float:
        shooting = Shooting(route, trajectory, bounds)
        error = violation(shooting, shooting.residuals(shooting.start))
        return math.log(shooting.time if cost == TIME else shooting.fuel) + error

    guesses.sort(key=lambda guess: guess.arrival if cost == TIME else guess.delta_v)
    starts = (trajectory_of(guess, route.ship) for guess in guesses[: 2 * _MOST_GUESSES])
    return sorted(starts, key=merit)[:_MOST_GUESSES]


def _solved(route: Route, limits: Limits, trajectory: Trajectory, cost: int) -> Trajectory | Failure:
    """A goal that goes round many times during a trip makes a local optimum of every revolution.

    So the arrival is first found with the goal standing still in its orbit, and then moved to a moment at which the
    goal really is there. Where the goal's body is a quick moon, that stands still too.
    """
    body, parent, goal = route.body, route.body.parent, route.goal
    is_moon = parent and parent not in route.common.lineage
    month = circular_period(body.mu + parent.mu, body.semi_major_axis) if parent and is_moon else 0.0
    for _ in range(2):
        periods = month, _period_of_goal(trajectory, route)
        moon, orbit = (period if period * _MANY_REVOLUTIONS < trajectory.coast else 0.0 for period in periods)
        if not moon and not orbit:
            break
        shooting = Shooting(route, trajectory, limits, frozen_about=parent if moon else body)
        if isinstance(found := optimised(shooting, cost), Failure):
            return found
        trajectory, skipped = shooting.trajectory(found.values), shooting.unscaled(found.values)[SKIP].item()
        arrival = trajectory.brake.end + (-skipped % moon if moon else 0.0)
        arrival -= moon * (arrival > limits.arrival)
        if orbit and goal:
            times = np.linspace(0.0, orbit, _PHASES_TRIED) + min(arrival, limits.arrival - orbit)
            arrival = min(times.tolist(), key=lambda time: math.dist(goal.state(body, time)[0], trajectory.end[0]))
        trajectory = trajectory.delayed(arrival - trajectory.brake.end)
        if abs(skipped) < _PRECESSING_REVOLUTIONS * max(moon, orbit):
            break
    found = optimised(shooting := Shooting(route, trajectory, limits), cost)
    return found if isinstance(found, Failure) else shooting.trajectory(found.values)


def _period_of_goal(trajectory: Trajectory, route: Route) -> float:
    """It is zero unless the goal is in a closed orbit that is small beside the trip."""
    is_small = route.goal and route.distance > 4.0 * norm(trajectory.end[0])
    return period if is_small and (period := orbital_period(route.body.mu, *trajectory.end)) < math.inf else 0.0


def optimised(shooting: Shooting, cost: int) -> Solution | Failure:
    """Correct roughly, minimise, and correct exactly. If minimising goes astray, the rough answer is corrected."""
    if (rough := correct(shooting, shooting.start, ROUGH, damping=3e-3)).violation > 3.0 * ROUGH:
        return rough
    best = correct(shooting, minimise(shooting, rough.values, cost, EXACT), EXACT, damping=1e-4)
    return best if isinstance(best, Solution) else correct(shooting, rough.values, EXACT, damping=1e-4)
