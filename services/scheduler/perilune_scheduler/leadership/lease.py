"""Which scheduler leads: the last to have written to the lease's log.

No two clocks are compared. A rival takes the lease once it has itself seen the log stand still for long enough, or
sooner if the holder has disconnected from the broker. That only saves schedulers from getting in each other's way: it
is the journal that keeps a deposed one from doing harm.
"""

import asyncio
import math
from collections.abc import Awaitable, Callable

from perilune_shared.wire.racing import race
from perilune_shared.wire.store import Conflict, Log

_RENEWAL_SECONDS, _LOOK_SECONDS = 0.4, 0.2
"""How often the leader renews the lease, and how often a standby looks at it."""
_STILL_LOOKS = 10
"""A standby takes the lease after this many looks with no renewal, in which the leader has missed five."""
_OVERDUE_LOOKS = 2
"""After this many, a renewal is overdue, and the standby asks the broker whether the leader is still connected."""
_RENEWALS_KEPT = 1_000
"""The lease's log is trimmed after this many renewals, so that trimming is rare and the log stays small."""
_VACANT = b"\0"


class Deposed(Exception):
    """Another scheduler has taken the lease."""


class Lease:
    def __init__(self, log: Log, name: str, has_disconnected: Callable[[str], Awaitable[bool]]) -> None:
        """`has_disconnected` is asked about another scheduler, by its name."""
        self._log, self._name, self._position = log, name.encode(), 0
        self._has_disconnected, self._turn = has_disconnected, asyncio.Lock()
        self._trim_due = asyncio.Event()
        self._clock, self._renewed_at = asyncio.get_running_loop().time, -math.inf

    def is_fresh(self) -> bool:
        """Whether it was renewed so lately that no standby can have outwaited it."""
        return self._clock() - self._renewed_at < _STILL_LOOKS * _LOOK_SECONDS

    async def acquire(self) -> None:
        seen, still = -1, 0
        while True:
            last, looked_at = (await self._log.span()).stop - 1, self._clock()
            seen, still = last, still + 1 if last == seen else 0
            if not last or still >= _STILL_LOOKS or await self._is_free(last, still):
                self._position = last
                try:
                    return await self.renew()
                except Deposed:
                    pass
            await asyncio.sleep(looked_at + _LOOK_SECONDS - self._clock())

    async def keep(self) -> None:
        """Renew the lease until cancelled. Raises `Deposed` if another scheduler has taken it."""
        await race(self._keep_renewing(), self._keep_trimming())

    async def renew(self) -> None:
        started = self._clock()
        await self._write(self._name)
        self._renewed_at = started
        if self._position % _RENEWALS_KEPT == 0:
            self._trim_due.set()

    async def release(self) -> None:
        await self.renew()  # which settles a renewal that was cancelled on its way
        await self._write(_VACANT)

    async def _keep_renewing(self) -> None:
        while True:
            await asyncio.sleep(_RENEWAL_SECONDS)
            await self.renew()

    async def _keep_trimming(self) -> None:
        """A replicated log takes longer to trim than a standby waits, so no renewal waits for a trim."""
        while True:
            await self._trim_due.wait()
            self._trim_due.clear()
            await self._log.trim(self._position)

    async def _is_free(self, last: int, still: int) -> bool:
        if (holder := await self._log.read(last)) in (_VACANT, self._name):
            return True
        return bool(holder and still >= _OVERDUE_LOOKS and await self._has_disconnected(holder.decode()))

    async def _write(self, holder: bytes) -> None:
        async with self._turn:
            try:
                self._position = await self._log.append(holder, after=self._position)
            except Conflict:
                raise Deposed from None
