"""Learns how the real engine differs from its data sheet, by comparing each stretch of a burn with a faultless twin."""

from typing import Any, NamedTuple

from perilune_automation.guidance.command import Command
from perilune_automation.guidance.prediction import Trial
from perilune_automation.guidance.ship import Ship
from perilune_shared.dynamics.records import Attitude, Status
from perilune_shared.orbits.vectors import ZERO, Vector, add, dot, norm, reject, scale, sub, unit

_LEAST_MEASURABLE = 1e-3
"""In m/s."""
_NO_ERROR = 1e-6
_SAME_SIDE = 0.8
"""The cosine of the turn after which a measured lean says nothing of the present one."""


class _Stretch(NamedTuple):
    row: tuple[Any, ...]
    direction: Vector
    turn: Vector
    throttle: float


class Calibration(NamedTuple):
    gain: float = 1.0
    """Real thrust over rated."""
    lean: Vector = ZERO
    """The direction of the thrust less that of the ship, when the ship pointed along `axis`."""
    axis: Vector = ZERO
    faultless: bool = False
    stretch: _Stretch | None = None
    """The burn that is being measured."""

    def knows(self, direction: Vector) -> bool:
        return self.faultless or dot(direction, self.axis) > _SAME_SIDE

    def thrust_axis(self, pointing: Vector) -> Vector:
        return unit(add(pointing, self.lean)) if self.knows(pointing) else pointing

    def pointing_for(self, direction: Vector) -> Vector:
        return unit(sub(direction, self.lean)) if self.knows(direction) else direction

    def watching(self, ship: Ship, command: Command) -> "Calibration":
        if self.faultless or not command.throttle:
            return self
        return self._replace(stretch=_Stretch(tuple(ship.row), command.direction, command.turn, command.throttle))

    def updated(self, ship: Ship) -> "Calibration":
        if self.stretch is None:
            return self
        row, direction, turn, throttle = self.stretch
        before = Ship(ship.context, row)
        twin = Trial(before).fly(Command(Attitude.DIRECTION, direction, turn, throttle, wake_time=ship.time))
        spent, rated = ship.delta_v - before.delta_v, twin.delta_v - before.delta_v
        if min(spent, rated) < _LEAST_MEASURABLE or twin.time != ship.time or twin.status != Status.FLYING:
            return self._replace(stretch=None)
        axis = unit(add(before.pointing, ship.pointing))
        lean = scale(1.0 / spent, reject(sub(ship.velocity, twin.velocity), axis))
        if abs(spent / rated - 1.0) + norm(lean) < _NO_ERROR:
            return Calibration(faultless=True)
        return Calibration(spent / rated, lean, axis)
