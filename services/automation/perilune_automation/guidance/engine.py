"""The engine estimator: learns how the real engine differs from its class, which guidance is never told."""

from typing import NamedTuple

from perilune_automation.guidance.command import Attitude, Command
from perilune_automation.guidance.prediction import Trial
from perilune_automation.guidance.ship import Ship, Status
from perilune_shared.orbits.formulae import delta_v_from
from perilune_shared.orbits.vectors import ZERO, Vector, add, dot, norm, reject, scale, sub, unit

_LEAST_MEASURABLE = 1e-3
"""A stretch of a burn must give this many m/s to be measured."""
_NO_ERROR = 1e-6
"""A relative error this small is rounding."""
_SAME_SIDE = 0.8
"""The cosine of the turn after which a measured misalignment says nothing of the present one."""


class _Stretch(NamedTuple):
    """A ship as it was given a command, and that command."""

    time: float
    body: int
    position: Vector
    velocity: Vector
    fuel: float
    delta_v: float
    pointing: Vector
    turning: Vector
    attitude: Attitude
    direction: Vector
    turn: Vector
    throttle: float


class EngineEstimate(NamedTuple):
    """Call `watching` with each command that is to be measured, and `updated` at the next wake-up.

    That stretch is flown again on a copy of the ship. The fuel gauge and the accelerometer then give the thrust and the
    exhaust speed, and the difference in velocity gives the misalignment.
    """

    thrust: float | None = None
    exhaust_speed: float | None = None
    misalignment: Vector = ZERO
    """The direction of the thrust less that of the ship, when the ship pointed along `axis`."""
    axis: Vector = ZERO
    is_exact: bool = False
    """Whether the last stretch went just as this estimate said, so that there is nothing more to learn."""
    stretch: _Stretch | None = None

    @property
    def is_measured(self) -> bool:
        return self.is_exact or self.thrust is not None

    def applied(self, ship: Ship) -> Ship:
        """The ship with the engine that it turned out to have, to plan with."""
        if self.thrust is None or self.exhaust_speed is None:
            return ship
        measured = ship.changed(ship.vehicle._replace(thrust=self.thrust, exhaust_speed=self.exhaust_speed))
        measured.cause = ship.cause
        return measured

    def knows(self, direction: Vector) -> bool:
        """Whether it knows the misalignment of a ship that points this way."""
        return self.is_exact or dot(direction, self.axis) > _SAME_SIDE

    def thrust_axis(self, pointing: Vector) -> Vector:
        return unit(add(pointing, self.misalignment)) if self.knows(pointing) else pointing

    def pointing_for(self, direction: Vector) -> Vector:
        return unit(sub(direction, self.misalignment)) if self.knows(direction) else direction

    def watching(self, ship: Ship, command: Command) -> "EngineEstimate":
        if self.is_exact or not command.throttle or command.attitude is None or ship.status == Status.LANDED:
            return self
        motion = ship.position, ship.velocity, ship.fuel, ship.delta_v, ship.pointing, ship.turning
        steering = command.attitude, command.direction, command.turn, command.throttle
        return self._replace(stretch=_Stretch(ship.time, ship.body.index, *motion, *steering))

    def updated(self, ship: Ship) -> "EngineEstimate":
        if (stretch := self.stretch) is None:
            return self
        before = self.applied(ship).changed(None, **dict(zip(stretch._fields[:-4], stretch, strict=False)))
        twin = Trial(before).fly(Command(*stretch[-4:], wake_time=ship.time))
        spent, expected, burnt = ship.delta_v - before.delta_v, twin.delta_v - before.delta_v, before.fuel - ship.fuel
        is_comparable = (twin.time, twin.status, twin.throttle) == (ship.time, ship.status, ship.throttle)
        is_comparable &= twin.body is ship.body  # only one of them may have crossed into another sphere of influence
        if min(spent, expected) < _LEAST_MEASURABLE or burnt <= 1e-9 * ship.mass or not is_comparable:
            return self._replace(stretch=None)
        gain = spent / delta_v_from(burnt, before.mass, before.vehicle.exhaust_speed)
        flow, axis = burnt / (before.fuel - twin.fuel), unit(add(before.pointing, ship.pointing))
        misalignment = scale(1.0 / spent, reject(sub(ship.velocity, twin.velocity), axis))
        if abs(gain - 1.0) + abs(flow - 1.0) + norm(misalignment) < _NO_ERROR:
            return EngineEstimate(self.thrust, self.exhaust_speed, is_exact=True)
        vehicle = before.vehicle
        return EngineEstimate(gain * flow * vehicle.thrust, gain * vehicle.exhaust_speed, misalignment, axis)
