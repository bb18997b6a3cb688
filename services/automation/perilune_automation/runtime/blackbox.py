"""Which order this process is flying, in memory that its parent can still read once it has hung or died."""

import mmap
import struct
from typing import NamedTuple

_LAYOUT = struct.Struct("dII")
_LANE_BYTES = 4_096


class Flying(NamedTuple):
    ship: str
    order_id: str
    time: float


class Lane:
    """For one thread. It is shared with the processes that this one forks, until they make their own."""

    def __init__(self) -> None:
        self.renew()

    def renew(self) -> None:
        self._memory = mmap.mmap(-1, _LANE_BYTES)

    def enter(self, ship: str, order_id: str, time: float) -> None:
        first, second = ship.encode(), order_id.encode()
        note = (_LAYOUT.pack(time, len(first), len(second)) + first + second)[:_LANE_BYTES]
        self._memory[: len(note)] = note

    def leave(self) -> None:
        _LAYOUT.pack_into(self._memory, 0, 0.0, 0, 0)

    def read(self) -> Flying | None:
        note = self._memory[:]
        (time, first, second), names = _LAYOUT.unpack_from(note), note[_LAYOUT.size :]
        ship, order_id = (name.decode(errors="replace") for name in (names[:first], names[first : first + second]))
        return Flying(ship, order_id, time) if ship else None


ROUNDS, THINKER = Lane(), Lane()
