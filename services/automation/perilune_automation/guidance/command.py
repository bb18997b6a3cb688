"""What a phase tells physics to do, and when to wake it."""

import math
import struct
from typing import Literal, NamedTuple

import numpy as np

from perilune_automation.guidance.ship import Ship, Status
from perilune_shared.dynamics.records import COMMAND, Table
from perilune_shared.dynamics.records import Attitude as Attitude
from perilune_shared.orbits.vectors import ZERO, Vector

LONGEST_BLIND_BURN = 10.0
"""A ship under thrust is woken at least this often, unless its command has another `longest_burn`."""
SHORTEST_SLEEP = 1e-3

_LAYOUT = struct.Struct("q22d")
_NO_BEARING = (math.nan,) * 3


class Command(NamedTuple):
    """It holds until one of its `wake_` conditions is met. Contact, an empty tank or a new body also ends it."""

    attitude: Attitude | None = None
    """None keeps the present mode."""
    direction: Vector = ZERO
    turn: Vector = ZERO
    """`DIRECTION` points along direction + turn·t. For `TARGET_RETROGRADE` that is the target's velocity.
    For `PRIMER` they are weights: on the angular momentum, as a share of its size, and on the eccentricity vector."""
    throttle: float = 0.0
    translation: Vector = ZERO
    """A fraction of the RCS thrust."""
    impulse: Vector = ZERO
    """It is applied at once, and the phase is woken just after it."""
    wake_time: float | None = None
    wake_altitude: float | None = None
    wake_apoapsis: float | None = None
    """A radius, like the periapsis. These three are met from either side."""
    wake_periapsis: float | None = None
    wake_anomaly: float | None = None
    wake_bearing: Vector | None = None
    """It is met on passing this direction from the body's centre."""
    wake_delta_v: float | None = None
    """A reading of `Ship.delta_v`."""
    service: tuple[Literal["dock", "undock"], str] | None = None
    """A request, with a station's name. The phase is woken at once, and `Ship.status` has the answer."""
    longest_burn: float = LONGEST_BLIND_BURN
    """Under thrust, the phase is woken after this many seconds if nothing else has woken it. It may be infinite."""

    @property
    def is_powered(self) -> bool:
        return self.throttle > 0.0 or any(self.translation)

    @property
    def is_instant(self) -> bool:
        return any(self.impulse) or self.service is not None

    @property
    def _conditions(self) -> tuple[float | None, ...]:
        return self.wake_time, self.wake_altitude, self.wake_apoapsis, self.wake_periapsis, self.wake_anomaly

    def following(self, last: "Command", ship: Ship) -> "Command":
        """This command with its attitude filled in from the last. A direction that was on the move is held still."""
        if self.attitude is not None:
            return self
        if ship.status == Status.LANDED:
            return Command(Attitude.LOCAL_VERTICAL, ZERO, ZERO, *self[3:])
        is_moving = any(last.turn) or last.attitude in (Attitude.TARGET_RETROGRADE, Attitude.PRIMER)
        return Command(Attitude.HOLD if is_moving else last.attitude, last.direction, ZERO, *self[3:])

    def check(self) -> None:
        """Raise unless physics could obey it."""
        bearing = ZERO if self.wake_bearing is None else self.wake_bearing
        vectors = (self.direction, self.turn, self.translation, self.impulse, bearing)
        total = self.throttle + (self.wake_delta_v or 0.0) + sum(filter(None, self._conditions))
        for x, y, z in vectors:
            total += x * x + y * y + z * z
        if not math.isfinite(total):
            raise ValueError(f"the command is not finite: {self}")
        if not self.longest_burn > 0.0:
            raise ValueError(f"longest_burn must be above 0, not {self.longest_burn}")
        if not isinstance(self.attitude, Attitude | None):
            raise TypeError(f"{self.attitude!r} is not an Attitude")
        if self.service and not (self.service[0] in ("dock", "undock") and isinstance(self.service[1], str)):
            raise ValueError(f"there is no service {self.service!r}")

    def packed(self) -> bytes:
        """The bytes of its `COMMAND` record."""
        return _LAYOUT.pack(
            self.attitude or Attitude.HOLD,
            *self.direction,
            *self.turn,
            self.throttle,
            *self.translation,
            *self.impulse,
            *[math.nan if condition is None else condition for condition in self._conditions],
            *(_NO_BEARING if self.wake_bearing is None else self.wake_bearing),
            math.nan if self.wake_delta_v is None else self.wake_delta_v,
        )


def command_table(packed: list[bytes]) -> Table:
    return np.frombuffer(bytearray().join(packed), COMMAND)
