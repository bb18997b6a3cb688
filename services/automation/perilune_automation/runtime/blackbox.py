"""Which order this process is flying, in memory that its parent can still read once it has hung or died."""

import mmap
import signal
import struct
from typing import Any, NamedTuple

from numba.core import event

_LAYOUT = struct.Struct("dII")
_BYTES = 4_096


class Flying(NamedTuple):
    ship: str
    order_id: str
    time: float


class BlackBox(event.Listener):  # type: ignore[misc]
    """It is shared with the processes that this one forks, until they renew it.

    As numba's listener it also shows when the process is compiling, which may take longer than any maneuver should.
    """

    def __init__(self) -> None:
        self.renew()

    def renew(self) -> None:
        self._memory, self._compilers = mmap.mmap(-1, _BYTES), memoryview(mmap.mmap(-1, 4)).cast("i")

    def enter(self, ship: str, order_id: str, time: float) -> None:
        first, second = ship.encode(), order_id.encode()
        note = (_LAYOUT.pack(time, len(first), len(second)) + first + second)[:_BYTES]
        self._memory[: len(note)] = note

    def leave(self) -> None:
        _LAYOUT.pack_into(self._memory, 0, 0.0, 0, 0)

    def read(self) -> Flying | None:
        note = self._memory[:]
        (time, first, second), names = _LAYOUT.unpack_from(note), note[_LAYOUT.size :]
        ship, order_id = (name.decode(errors="replace") for name in (names[:first], names[first : first + second]))
        return Flying(ship, order_id, time) if ship else None

    @property
    def is_compiling(self) -> bool:
        return bool(self._compilers[0])

    def on_start(self, _: Any) -> None:
        self._compilers[0] += 1

    def on_end(self, _: Any) -> None:
        self._compilers[0] -= 1


BLACK_BOX = BlackBox()


def how_it_ended(status: int) -> str:
    """A process's exit status in words. A negative one is a signal."""
    return signal.Signals(-status).name if status < 0 else f"exit status {status}"
