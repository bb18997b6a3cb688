"""Plans a ballistic transfer, or says why there is none."""

import math
from statistics import median

from perilune_automation.guidance.maneuver import Abort, require_delta_v
from perilune_automation.guidance.targeter import Failure
from perilune_automation.maneuvers.transfer.ballistic.candidates import Candidate, candidates, is_one_arc
from perilune_automation.maneuvers.transfer.ballistic.plan import BallisticPlan, first_guess
from perilune_automation.maneuvers.transfer.ballistic.problem import TransferProblem
from perilune_automation.maneuvers.transfer.ballistic.shooting import correct
from perilune_automation.maneuvers.transfer.order import Journey
from perilune_shared.orbits.elements import inverse_semi_major_axis
from perilune_shared.orbits.vectors import norm

_ATTEMPTS, _TRIES = 3, 4
"""There are up to this many searches, and this many candidates are corrected after each."""
_FAR_BEYOND = 1.3
"""There is no shooting when every candidate needs this many times the ship's Δv."""
_BOUNDLESS = 1e9
_LONG_BURN, _ENDLESS_BURN = 1.0, 5.0
"""As angles of an orbit: a burn that is little like an impulse, and one that is not worth trying."""


def best_plan(order: Journey, transfer: TransferProblem) -> BallisticPlan:
    """The cheapest of the candidates that hold in the real dynamics. Raises `Abort` if the ship can fly none."""
    ship, plans = transfer.origin.ship, list[BallisticPlan]()
    failure: Failure | None = None
    available = math.inf if order.force else ship.delta_v_left
    attempts = [(transfer, attempt) for attempt in range(_ATTEMPTS)]
    if transfer.search.parabolic and not transfer.is_local:
        attempts.insert(0, (_calibrated(transfer), 0))
    for posed, attempt in attempts:
        found = [one for one in candidates(posed, order.strategy, attempt) if one.burn_arc < _ENDLESS_BURN]
        is_hopeful = any(candidate.delta_v < _FAR_BEYOND * available for candidate in found)
        for candidate in found[:_TRIES] if is_hopeful else ():
            if not any(plan.delta_v <= min(_to_beat(candidate), available) for plan in plans):
                if isinstance(plan := _corrected(candidate, transfer), Failure):
                    failure = failure or plan
                else:
                    plans.append(plan)
        is_affordable = any(_with_reserve(plan.delta_v) <= available for plan in plans)
        lacks_fuel = bool(plans or (found and not is_hopeful))
        if is_affordable or (lacks_fuel and not is_one_arc(order.strategy, attempt)):
            break
    if not plans:
        raise _refusal(order, transfer, failure)
    best = min(plans, key=lambda plan: plan.delta_v)
    require_delta_v(order, ship, _with_reserve(best.delta_v))
    return best


def _corrected(candidate: Candidate, transfer: TransferProblem) -> BallisticPlan | Failure:
    guess = first_guess(candidate.impulses, transfer.origin.ship, transfer.constraints)
    return correct(guess, transfer.origin, transfer.destination, "first_guess")


def _calibrated(transfer: TransferProblem) -> TransferProblem:
    """The bodies at the ends hurry the ship along, so the real arc with a parabola's times has too little energy.

    Shooting could correct that only by changing those times, which are tied to the phases of the orbits at both ends.
    """
    top = transfer.start.bodies[0]
    free = transfer._replace(constraints=transfer.constraints._replace(parabolic_about=None))
    for candidate in candidates(transfer, "parabolic", 0)[:1]:
        if not isinstance(plan := _corrected(candidate, free), Failure):
            nodes = [node for node in plan.nodes if node.body == top.index]
            alphas = [inverse_semi_major_axis(top.mu, node.position, node.velocity) for node in nodes]
            return transfer._replace(search=transfer.search._replace(bias=-median(alphas or [0.0])))
    return transfer


def _with_reserve(delta_v: float) -> float:
    """A plan's Δv, with an allowance for trims and the approach."""
    return 1.005 * delta_v + 1.0


def _to_beat(candidate: Candidate) -> float:
    """The Δv of a plan that makes a candidate not worth correcting.

    Conics misjudge any candidate by about J2 times the speed, and a change of plane is only roughly drawn.
    """
    share = 0.92 if candidate.impulses[0].role == "plane_change" else 1.05
    return share * max(candidate.delta_v, 0.95 * candidate.cost) - 2e-3 * norm(candidate.impulses[0].before.velocity)


def _refusal(order: Journey, transfer: TransferProblem, failure: Failure | None) -> Abort:
    """What a ship with boundless thrust could do tells whether geometry, fuel or thrust is to blame."""
    ship, problem = transfer.origin.ship, transfer.search
    if transfer.crash < math.inf:
        reason = f"the target will hit {transfer.goal.bodies[-1].name} in {transfer.crash - ship.time:,.0f} s"
        reason += f", and no {order.strategy} arc reaches it in time"
        return Abort("unreachable", reason, crash_time=transfer.crash)
    wait = max(problem.latest - ship.time, 0.0)
    arc = f"no {order.strategy} arc that leaves within {wait:,.0f} s and takes at most {problem.longest:,.0f} s"
    ideal = candidates(transfer._replace(search=problem._replace(acceleration=_BOUNDLESS)), order.strategy, 1)
    if not ideal:
        reason = f"{arc} stays clear of {transfer.start.bodies[0].name}"
        return Abort("unreachable", reason, max_wait=wait, flight_time=problem.longest)
    best = min(ideal, key=lambda candidate: candidate.delta_v)
    require_delta_v(order, ship, _with_reserve(best.delta_v))
    burning = ship.burn_time(best.delta_v)
    if best.burn_arc * _BOUNDLESS / problem.acceleration > _LONG_BURN or burning > 0.3 * problem.longest:
        reason = f"{best.delta_v:,.0f} m/s at {ship.max_acceleration:.3g} m/s² is {burning:,.0f} s of burning"
        return Abort("insufficient_thrust", f"{reason}, too long for a ballistic arc", needed=best.delta_v)
    reason = f"{arc} holds in the real dynamics; the best on conics takes {best.delta_v:,.0f} m/s"
    if failure is None:
        return Abort("no_convergence", reason, needed=best.delta_v)
    why = failure.as_abort()
    return Abort(why.code, f"{reason}, but its {why.reason}", needed=best.delta_v, **why.details)
