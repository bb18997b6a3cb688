"""Corrects a plan until it holds in the real dynamics, by multiple shooting.

Every segment starts from a node of its own, so a poor guess leaves small gaps all along the plan, and not one vast
miss at its end. Each iteration closes those gaps to first order, with the controls that cost least. It answers as the
targeter does, but takes its own steps, since it minimises a sum of norms and not of squares.
"""

import math  # noqa: I001
from typing import Literal, NamedTuple

import numpy as np

from perilune_automation.guidance.burns import SHORTEST_BURN, Burn, Inertial
from perilune_automation.guidance.command import Attitude
from perilune_automation.guidance.kernels import Record, Table, new_ships
from perilune_automation.guidance.points import Coast, Point
from perilune_automation.guidance.ship import Body, Cause, Ship
from perilune_automation.guidance.targeter import DIFFERENCE_STEP, Failure, FailureCause, Floats, Solution
from perilune_automation.maneuvers.transfer.ballistic.plan import (
    CLOSING_RATE, BallisticPlan, CircularOrbit, Destination, steering_of, turn_time,
)  # fmt: skip
from perilune_shared.orbits.anomaly import time_to_apsides
from perilune_shared.orbits.elements import apsides
from perilune_shared.orbits.formulae import circular_speed
from perilune_shared.orbits.vectors import scale, unit, vector

Occasion = Literal["first_guess", "coasting", "burning"]
"""A first guess is also made cheaper. A plan in flight is changed as little as can be, and a lit burn stays lit."""

_MOST_ITERATIONS, _MOST_SETBACKS = 40, 6
_ECONOMISING_STEPS = 8
"""A first guess may take this many full steps towards less Δv."""
_SETTLED, _TRUST, _DIVERGED = 2e-4, 0.3, 30.0
"""These are lengths of a step, as shares of a node's radius and speed."""
_STIFFNESS = 10.0
"""This weighs a miss, in m/s, or a broken limit, in m/s or seconds, against Δv."""
_NEAR_ENOUGH, _TOLERANCE, _HOPELESS = 0.05, 0.5, 5.0
"""In the same units: a violation that is not chased further, one that will do, and one that counts as a setback."""
_TRIM_WEIGHT = 4.0
"""A trim's Δv counts this many times over, to keep a first guess from leaning on its trims."""
_CONTROL_STEP, _TIME_STEP = 1e-3, 1e-2
"""The difference steps of a control, and of the time along a path."""
_REWEIGHTINGS, _MOST_REWEIGHTINGS, _LEAST_BURN = 8, 20, 1e-3
POSITION, VELOCITY, START, END, DELTA_V = slice(0, 3), slice(3, 6), 6, 7, slice(8, 11)
"""A segment's inputs. Its outputs are its last position and velocity, and then its least radius."""
LOWEST = 6
_INPUTS = 11
_NEXT, _LAST = np.array([1, 2, 0]), np.array([2, 0, 1])


def correct(plan: BallisticPlan, origin: Coast, goal: Destination, occasion: Occasion) -> BallisticPlan | Failure:
    found = (corrector := Corrector(plan, origin, goal)).solve(occasion)
    return corrector.plan_of(found) if isinstance(found, Solution) else found


class _Linearisation(NamedTuple):
    """Each row holds its derivatives by the controls, and then its present value."""

    moves: Floats
    """How each node moves, once the gaps are closed."""
    scales: Floats
    """The size of each part of each node."""
    equalities: Floats
    inequalities: Floats
    """The first should be zero, and the second should not be negative."""
    delays: Floats
    """How each ignition moves, as an angle of the orbit."""


class Corrector:
    """The controls are each burn's ignition and Δv. Closing the gaps between segments fixes the nodes from them."""

    def __init__(self, plan: BallisticPlan, origin: Coast, destination: Destination) -> None:
        self._plan, self._origin, self._destination, self._epoch = plan, origin, destination, plan.burns[0].ignition
        self._segments, roles = _Segments(plan, origin.ship, self._epoch), plan.roles
        self._departure = self._segments.ignitions[roles.index("departure")] if "departure" in roles else None
        self._floors = np.array(plan.constraints.floors)[self._segments.bodies[1:]]
        self._midway: int | None = None

    def solve(self, occasion: Occasion) -> Solution | Failure:
        """The values are the controls and then the nodes, and the residuals are the miss at the destination."""
        plan, is_guess = self._plan, occasion == "first_guess"
        vectors = [scale(burn.delta_v, steering_of(burn).direction) for burn in plan.burns]
        controls = np.column_stack([[burn.ignition - self._epoch for burn in plan.burns], vectors])
        states = np.array([[*node.position, *node.velocity] for node in plan.nodes])
        weights = np.array([_TRIM_WEIGHT if is_guess and role == "trim" else 1.0 for role in plan.roles])
        economising, setbacks, damping, last_length = _ECONOMISING_STEPS * is_guess, 0, 2.0, math.inf
        change, moves, forgiven = np.zeros_like(controls), np.zeros_like(states), np.zeros(1)
        miss, violation = np.zeros(0), math.inf
        cause: FailureCause | None = "iteration_limit"
        for iteration in range(1, _MOST_ITERATIONS + 1):  # noqa: B007
            if (linear := self._linearised(controls, states)) is None:
                if (setbacks := setbacks + 1) > _MOST_SETBACKS or not change.any():
                    cause = "undefined"
                    break
                change, moves = 0.5 * change, 0.5 * moves
                controls, states = controls - change, states - moves
                continue
            delta_vs = controls[:, 1:]
            total = np.linalg.norm(delta_vs, axis=1).sum() + 1.0  # it serves as a scale, so it is never zero
            squares = _squares(linear, delta_vs, forgiven, damping, is_lit=occasion == "burning")
            limits = _STIFFNESS * linear.inequalities
            step = _least_delta_v(squares, limits, delta_vs * bool(economising), weights, total)
            change, moves, miss = step[:-1].reshape(-1, 4), linear.moves @ step, linear.equalities @ step
            length = max(np.abs(moves / linear.scales[..., 0]).max(), _TRUST * np.abs(change[:, 1:]).max() / total)
            violation = max(np.abs(miss).max(), -(linear.inequalities @ step).min())
            setbacks += violation > _HOPELESS
            if not length < _DIVERGED or setbacks > _MOST_SETBACKS:
                cause = "infeasible" if length < _DIVERGED else "diverged"
                break
            if length > _TRUST:
                change, moves = _TRUST / length * change, _TRUST / length * moves
            controls, states = controls + change, states + moves
            if length < _SETTLED:
                cause = None if violation < _TOLERANCE else "infeasible"
                break
            if economising and length <= _TRUST:
                saving = total - 1.0 - np.linalg.norm(controls[:, 1:], axis=1).sum()
                economising = 0 if abs(saving) < _SETTLED * total else economising - 1
                damping, last_length = damping * (4.0 if length > 0.8 * last_length else 1.0), length
            forgiven = miss * (not economising and violation < _NEAR_ENOUGH)
        found = Solution(np.append(controls, states), miss, float(violation), iteration)
        return Failure(*found, cause) if cause else found

    def plan_of(self, solution: Solution) -> BallisticPlan:
        plan, size = self._plan, 4 * len(self._plan.burns)
        controls, states = solution.values[:size].reshape(-1, 4), solution.values[size:].reshape(-1, 6)
        burns = tuple(
            Burn(self._epoch + delay, math.hypot(*delta_v), Inertial(unit(vector(delta_v)), steering_of(burn).spin))
            for burn, (delay, *delta_v) in zip(plan.burns, controls.tolist(), strict=True)
        )
        nodes = tuple(
            node._replace(position=vector(row), velocity=vector(row[3:]))
            for node, row in zip(plan.nodes, states.tolist(), strict=True)
        )
        end = self._epoch + float(self._segments.timetable(controls[None])[0][0, -1])
        return plan._replace(burns=burns, nodes=nodes, end=end).constrained(parabolic_about=None)

    def _linearised(self, controls: Floats, states: Floats) -> _Linearisation | None:
        """None if a segment cannot be flown. The first of the `states` is moved onto the ship's path."""
        segments, size, bodies = self._segments, controls.size, self._origin.ship.world.system.bodies
        perturbed = controls + _CONTROL_STEP * np.eye(size + 1, size).reshape(size + 1, -1, 4)
        node_times, pieces, masses = segments.timetable(perturbed)
        times = np.vstack([(node_times[:-1] - node_times[-1]) / _CONTROL_STEP, node_times[-1]]).T
        delta_vs = (pieces[:-1] - pieces[-1]).transpose(1, 2, 0) / _CONTROL_STEP
        first, last = (self._epoch + float(times[node, -1]) for node in (0, -1))
        states[0], rate = _state_and_rate(self._origin, bodies[segments.bodies[0]], first)
        if (flown := segments.fly(states, node_times[-1], pieces[-1], masses[-1])) is None:
            return None
        ends, jacobian = flown
        inputs = np.concatenate([times[:-1, None, :-1], times[1:, None, :-1], delta_vs], axis=1)
        ends[:, :6] -= states[1:]
        outputs = np.concatenate([jacobian[..., 6:] @ inputs, ends[..., None]], axis=2)
        moves = np.zeros((len(states), 6, size + 1))
        moves[0, :, 0] = rate
        for segment, output in enumerate(outputs):
            output += jacobian[segment, :, :6] @ moves[segment]
            moves[segment + 1] = output[:6]

        errors, by_state, by_time = _miss(self._destination, bodies[segments.bodies[-1]], last, states[-1])
        wanted = by_state @ moves[-1] + np.column_stack([np.outer(by_time, times[-1, :-1]), errors])
        if self._plan.constraints.parabolic_about is not None:
            wanted = np.vstack([wanted, self._excess_speed(times[:, -1], states, moves)])
        heights = outputs[:, LOWEST]
        heights[:, -1] -= self._floors
        scales = segments.scales(states)
        delays = np.eye(size, size + 1)[::4] * (scales[:, 3:4] / scales[:, :1])[segments.ignitions]
        limits = np.vstack([CLOSING_RATE * heights, self._time_limits(times)])
        return _Linearisation(moves, scales[..., None], wanted, limits, delays)

    def _excess_speed(self, times: Floats, states: Floats, moves: Floats) -> Floats:
        """The speed over that of escape, at the node nearest to the middle of the arc."""
        if self._midway is None:
            from_middle = np.abs(times - 0.5 * (times[self._departure] + times[-1]))
            from_middle[self._segments.bodies != self._plan.constraints.parabolic_about] = np.inf
            self._midway = int(from_middle.argmin())
        r, v = states[self._midway, POSITION], states[self._midway, VELOCITY]
        radius, speed = math.hypot(*r), math.hypot(*v)
        escape = math.sqrt(2.0 * self._segments.mu[self._midway] / radius)
        row = np.concatenate([0.5 * escape * r / radius**2, v / speed]) @ moves[self._midway]
        row[-1] += speed - escape
        return np.asarray(row)

    def _time_limits(self, times: Floats) -> Floats:
        constraints, segments, one = self._plan.constraints, self._segments, np.eye(times.shape[1])[-1]
        gaps = times[segments.ignitions[1:]] - times[segments.cutoffs[:-1]] - turn_time(self._origin.ship) * one
        limits = [*gaps, times[0] - (constraints.earliest - self._epoch) * one]
        if self._departure is not None and constraints.departed is None:
            limits.append((constraints.latest - self._epoch) * one - times[self._departure])
        left = times[self._departure] if constraints.departed is None else (constraints.departed - self._epoch) * one
        flight = times[-1] - left
        return np.array([*limits, flight - constraints.shortest * one, constraints.longest * one - flight])


def _state_and_rate(source: Point, centre: Body, time: float) -> tuple[Floats, Floats]:
    now, soon = (np.ravel(source.state(centre, moment)) for moment in (time, time + _TIME_STEP))
    return now, (soon - now) / ((time + _TIME_STEP) - time)


def _miss(destination: Destination, centre: Body, time: float, state: Floats) -> tuple[Floats, Floats, Floats]:
    """By how many m/s a state misses, and how that changes with the state and with the time."""
    if not isinstance(destination, CircularOrbit):
        wanted, rate = _state_and_rate(destination, centre, time)
        weights = np.repeat([CLOSING_RATE, 1.0], 3)
        return weights * (state - wanted), np.diag(weights), -weights * rate
    r, v = state[:3], state[3:]
    radius, speed = math.hypot(*r), math.hypot(*v)
    up, climb, wanted_speed = r / radius, float(r @ v) / radius, circular_speed(centre.mu, destination.radius)
    errors = [CLOSING_RATE * (radius - destination.radius), climb, speed - wanted_speed]
    jacobian = [[*CLOSING_RATE * up, 0, 0, 0], [*(v - climb * up) / radius, *up], [0, 0, 0, *v / speed]]
    return np.array(errors), np.array(jacobian), np.zeros(3)


def _squares(linear: _Linearisation, delta_vs: Floats, forgiven: Floats, damping: float, is_lit: bool) -> Floats:
    """What a step should keep small, besides its burns: the miss, and what the first order leaves out.

    A node that moves by an angle θ leaves an error of about θ² times its speed, and a burn, of θ² times its size.
    """
    sizes, miss = np.linalg.norm(delta_vs, axis=1, keepdims=True), linear.equalities.copy()
    miss[:, -1] -= forgiven
    speeds = np.maximum(linear.scales[:, 3:4], sizes.sum())
    nodes = np.sqrt(damping * speeds / len(linear.moves)) * linear.moves / linear.scales
    burns = np.sqrt(damping * (2.0 * sizes + 0.05 * (sizes.sum() + 1.0))) * linear.delays
    pinned = _STIFFNESS**3 * np.eye(int(is_lit), miss.shape[1])
    return np.vstack([_STIFFNESS * miss, nodes.reshape(-1, miss.shape[1]), burns, pinned])


def _least_delta_v(squares: Floats, limits: Floats, delta_vs: Floats, weights: Floats, typical: float) -> Floats:
    """The change of controls that minimises Σ weight·|Δv + change| + ½|squares|² + ½|min(limits, 0)|², and a 1.

    It uses iteratively reweighted least squares, in variables that make `squares` the identity: a metre per second at
    one end of a plan may be worth a million kilometres at the other. `typical` is about the size of the burns.
    """
    size = squares.shape[1] - 1
    is_delta_v = np.arange(size) % 4 > 0
    weakest = 1e-2 / typical
    rows = np.vstack([squares, np.sqrt(weakest) * np.eye(size, size + 1)[is_delta_v]])
    triangle = np.asarray(np.linalg.qr(rows, mode="r"))
    back = np.linalg.inv(triangle[:size, :size])
    start = -back @ triangle[:size, size]
    burns, jacobian = back[is_delta_v], limits[:, :-1] @ back
    offsets, margins = delta_vs.ravel() + start[is_delta_v], limits[:, -1] + limits[:, :-1] @ start
    sizes, active = np.linalg.norm(delta_vs, axis=1) + 0.01 * typical, np.zeros(len(limits), bool)
    for turn in range(_MOST_REWEIGHTINGS):
        weighted = burns.T * np.repeat(weights / sizes, 3)
        curvature = np.eye(size) + weighted @ burns + jacobian[active].T @ jacobian[active]
        change = -np.linalg.solve(curvature, weighted @ offsets + jacobian[active].T @ margins[active])
        sizes = np.linalg.norm((offsets + burns @ change).reshape(-1, 3), axis=1) + _LEAST_BURN
        broken = margins + jacobian @ change < 0.0
        if turn >= _REWEIGHTINGS - 1 and not (broken & ~active).any():
            break
        active = broken if turn < _REWEIGHTINGS - 2 else active | broken
    return np.append(start + back @ change, 1.0)


class _Segments:
    """Flies every segment at once from its own node, and again with each input perturbed, in the real dynamics."""

    def __init__(self, plan: BallisticPlan, ship: Ship, epoch: float) -> None:
        """Times are counted from `epoch`, which keeps their differences exact."""
        self._ship, self._epoch, self._system = ship, epoch, ship.world.system
        places = np.array([node.place for node in plan.nodes])
        self.bodies = np.array([node.body for node in plan.nodes])
        self.mu = self._system.model.bodies["mu"][self.bodies]
        self._stretch = np.minimum(places.astype(int), 2 * len(plan.burns) - 2)
        self._share = places - self._stretch
        self._burn, self._powered = self._stretch[:-1] // 2, self._stretch[:-1] % 2 == 0
        self._shares = self._share[:-1], places[1:] - self._stretch[:-1]
        self._spin = np.array([steering_of(burn).spin for burn in plan.burns])[self._burn]
        self.ignitions, self.cutoffs = (np.flatnonzero(places % 2 == end) for end in (0.0, 1.0))
        """The nodes at which each burn begins and ends."""
        wanted = np.ones((len(self._burn), 1 + _INPUTS), bool)
        wanted[~self._powered, 1 + DELTA_V.start :] = False
        self._slots = np.flatnonzero(wanted)

    def timetable(self, controls: Floats) -> tuple[Floats, Floats, Floats]:
        """The time of each node, and the Δv and first mass of each segment, for each of several sets of controls."""
        engine, ignitions, delta_vs = self._ship.vehicle, controls[..., 0], controls[..., 1:]
        sizes = np.clip(np.linalg.norm(delta_vs, axis=-1) / engine.exhaust_speed, 1e-30, 30.0)
        masses, burnt = self._ship.mass * np.exp(sizes - np.cumsum(sizes, axis=1)), -np.expm1(-sizes)
        durations = np.hypot(masses * burnt * engine.exhaust_speed / engine.thrust, SHORTEST_BURN)
        marks = np.stack([ignitions, ignitions + durations], axis=-1).reshape(len(controls), -1)
        times = marks[:, self._stretch] * (1.0 - self._share) + marks[:, self._stretch + 1] * self._share
        burn, (first, last) = self._burn, self._shares
        before, after = (np.log1p(-burnt[:, burn] * np.where(self._powered, share, 1.0)) for share in (first, last))
        pieces = delta_vs[:, burn] * ((before - after) / sizes[:, burn])[..., None]
        turned = _rotated(pieces, self._spin, durations[:, burn] * 0.5 * (first + last - 1.0))
        return times, turned, masses[:, burn] * np.exp(before)

    def scales(self, states: Floats) -> Floats:
        """For each node, the size of each part of its state."""
        radii, speeds = (np.linalg.norm(states[:, part], axis=1) for part in (POSITION, VELOCITY))
        return np.repeat(np.stack([radii, np.maximum(speeds, np.sqrt(self.mu / radii))], axis=1), 3, axis=1)

    def fly(self, states: Floats, times: Floats, delta_vs: Floats, masses: Floats) -> tuple[Floats, Floats] | None:
        """Each segment's outputs, and their derivatives by its inputs. None if one cannot be flown."""
        if not (np.diff(times) > 0.0).all():
            return None
        scales, times = self.scales(states)[:-1], times + self._epoch
        lapse = np.maximum(scales[:, :1] / scales[:, 3:4], 1e3)
        steps = DIFFERENCE_STEP * np.hstack([scales, -lapse, lapse, np.maximum(scales[:, 3:], 10.0)])
        inputs = np.hstack([states[:-1], times[:-1, None], times[1:, None], delta_vs])
        perturbed = inputs[:, None, :] + steps[:, None, :] * np.eye(1 + _INPUTS, _INPUTS, -1)
        ships = self._launch(perturbed, masses)
        if not self._advance(ships.reshape(-1), float(perturbed[..., END].max())):
            return None
        ends = self._outputs(ships, perturbed)
        taken = np.diagonal(perturbed[:, 1:], axis1=1, axis2=2) - inputs
        jacobian = ((ends[:, 1:] - ends[:, :1]) / taken[..., None]).transpose(0, 2, 1)
        jacobian[~self._powered, :, DELTA_V] = 0.0
        return (ends[:, 0], jacobian) if np.isfinite(jacobian).all() else None

    def _launch(self, inputs: Floats, masses: Floats) -> Table:
        """Ships that are nearly all fuel, already point the right way, and have just the thrust for their Δv."""
        ships = new_ships(inputs[..., 0].size).reshape(inputs.shape[:2])
        now, vehicle, command = ships["now"], ships["vehicle"], ships["command"]
        exhaust = self._ship.vehicle.exhaust_speed
        ships["body"] = self.bodies[:-1, None]
        now["position"], now["velocity"] = inputs[..., POSITION], inputs[..., VELOCITY]
        now["time"] = ships["slew"]["since"] = inputs[..., START]
        now["fuel"], vehicle["dry_mass"] = (1.0 - 1e-6) * masses[:, None], 1e-6 * masses[:, None]
        vehicle["exhaust_speed"], vehicle["drag_area"] = exhaust, self._ship.vehicle.drag_area
        command["wake_time"], command["attitude"] = inputs[..., END], Attitude.DIRECTION
        on, inputs = self._powered, inputs[self._powered]
        sizes, spans = np.linalg.norm(inputs[..., DELTA_V], axis=-1), inputs[..., END] - inputs[..., START]
        directions = inputs[..., DELTA_V] / np.maximum(sizes, 1e-30)[..., None]
        command["turn"][on] = turn = _cross(self._spin[on, None], directions)
        command["direction"][on], command["throttle"][on] = directions - 0.5 * spans[..., None] * turn, 1.0
        vehicle["thrust"][on] = -np.expm1(-sizes / exhaust) * masses[on, None] * exhaust / spans
        return ships

    def _advance(self, ships: Table, until: float) -> bool:
        """False if one hits the ground, or is bound for a close pass of a body that the plan doesn't go by."""
        slots = self._slots
        while slots.size:
            self._system.integrator.advance(ships, slots, until)
            slots = slots[ships["cause"][slots] != Cause.TIME]
            if (ships["cause"][slots] != Cause.SOI).any():
                return False
            if any(map(self._meets_other_body, ships[slots[slots % (1 + _INPUTS) == 0]])):
                return False
            ships["cause"][slots] = Cause.NONE
        return True

    def _meets_other_body(self, ship: Record) -> bool:
        body, r, v = self._system.bodies[ship["body"]], vector(ship["now"]["position"]), vector(ship["now"]["velocity"])
        if body.index in self.bodies or apsides(body.mu, r, v)[0] > 1.1 * body.clear_radius:
            return False
        return bool(ship["now"]["time"] + time_to_apsides(body.mu, r, v)[0] < ship["command"]["wake_time"])

    def _outputs(self, ships: Table, inputs: Floats) -> Floats:
        now, bodies = ships["now"], self._system.bodies
        ends = np.concatenate([now["position"], now["velocity"], np.empty((*ships.shape, 1))], axis=-1)
        for segment, trial in np.argwhere(ships["body"] != self.bodies[1:, None]).tolist():
            flown, wanted = bodies[ships["body"][segment, trial]], bodies[self.bodies[segment + 1]]
            ends[segment, trial, :6] += np.ravel(self._system.state(flown, wanted, now["time"][segment, trial]))
        ends[..., LOWEST] = self._lowest(inputs[:, 0], ends[..., POSITION], ends[..., VELOCITY])
        return ends

    def _lowest(self, inputs: Floats, r: Floats, v: Floats) -> Floats:
        """Each segment's periapsis if it has coasted past one, or else its last radius, about its last body."""
        mu, depths = self.mu[1:, None], self._system.model.bodies["depth"][self.bodies]
        radii, climbs = np.linalg.norm(r, axis=-1), (r * v).sum(axis=-1)
        was_falling = (inputs[:, POSITION] * inputs[:, VELOCITY]).sum(axis=-1) < 0.0
        was_inbound = np.where(np.diff(depths) == 0, was_falling, np.diff(depths) > 0)
        p = np.abs(radii**2 * (v * v).sum(axis=-1) - climbs**2) / mu
        periapses = p / (1.0 + np.sqrt((p / radii - 1.0) ** 2 + p / mu * (climbs / radii) ** 2))
        has_dipped = was_inbound & (climbs[:, 0] > 0.0) & ~self._powered
        return np.asarray(np.where(has_dipped[:, None], periapses, radii))


def _cross(a: Floats, b: Floats) -> Floats:
    """This is much quicker than `np.cross`, on arrays this small."""
    return np.asarray(a[..., _NEXT] * b[..., _LAST] - a[..., _LAST] * b[..., _NEXT])


def _rotated(vectors: Floats, spins: Floats, spans: Floats) -> Floats:
    """Rodrigues' formula."""
    rates = np.linalg.norm(spins, axis=-1)
    axes, angles = spins / np.maximum(rates, 1e-30)[:, None], (rates * spans)[..., None]
    across = _cross(axes, vectors)
    return np.asarray(vectors + np.sin(angles) * across + (1.0 - np.cos(angles)) * _cross(axes, across))
