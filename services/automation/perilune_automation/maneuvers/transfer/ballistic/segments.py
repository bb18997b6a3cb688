"""Flies every segment of a plan at once, from its own node, with the integrator that will fly the ship.

Each is flown a dozen times over, with one of its inputs perturbed, for the Jacobian of its end.
"""

from typing import NamedTuple

import numpy as np

from perilune_automation.guidance.burns import SHORTEST_BURN
from perilune_automation.guidance.command import Attitude
from perilune_automation.guidance.kernels import Record, Table, new_ships
from perilune_automation.guidance.ship import Cause, Ship
from perilune_automation.guidance.targeter import DIFFERENCE_STEP, Floats
from perilune_automation.maneuvers.transfer.ballistic.plan import BallisticPlan, steering_of
from perilune_shared.orbits.anomaly import time_to_apsides
from perilune_shared.orbits.elements import apsides
from perilune_shared.orbits.vectors import vector

POSITION, VELOCITY, START, END, DELTA_V = slice(0, 3), slice(3, 6), 6, 7, slice(8, 11)
"""A segment's inputs. Its outputs are its last position and velocity, and then its least radius."""
LOWEST = 6
_INPUTS = 11
_NEXT, _LAST = np.array([1, 2, 0]), np.array([2, 0, 1])


class Timetable(NamedTuple):
    """The time of each node, and the Δv and first mass of each segment, for each of several sets of controls."""

    times: Floats
    delta_vs: Floats
    masses: Floats


class Segments:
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

    def timetable(self, controls: Floats) -> Timetable:
        """The controls are each burn's ignition and Δv."""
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
        return Timetable(times, turned, masses[:, burn] * np.exp(before))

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
