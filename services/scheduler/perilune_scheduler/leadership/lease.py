"""Which scheduler leads: the last to have written to the lease's log.

No two clocks are compared. A rival takes the lease once it has itself seen the log stand still for long enough. That
only saves schedulers from getting in each other's way: it is the journal that keeps a deposed one from doing harm.
"""

import asyncio

from perilune_shared.wire.store import Conflict, Log

_RENEWAL_SECONDS, _LOOK_SECONDS = 0.4, 0.2
"""How often the leader renews the lease, and how often a standby looks at it."""
_STILL_LOOKS = 10
"""A standby takes the lease after this many looks with no renewal, in which the leader has missed five."""
_RENEWALS_KEPT = 1_000
"""The lease's log is trimmed after this many renewals, so that trimming is rare and the log stays small."""
_VACANT = b"\0"


class Deposed(Exception):
    """Another scheduler has taken the lease."""


class Lease:
    def __init__(self, log: Log, name: str) -> None:
        self._log, self._name, self._position = log, name.encode(), 0
        self._turn = asyncio.Lock()

    async def acquire(self) -> None:
        seen, still = -1, 0
        while True:
            last = (await self._log.span()).stop - 1
            seen, still = last, still + 1 if last == seen else 0
            if not last or still >= _STILL_LOOKS or await self._log.read(last) in (_VACANT, self._name):
                self._position = last
                try:
                    return await self.renew()
                except Deposed:
                    pass
            await asyncio.sleep(_LOOK_SECONDS)

    async def keep(self) -> None:
        """Renew the lease until cancelled. Raises `Deposed` if another scheduler has taken it."""
        while True:
            await asyncio.sleep(_RENEWAL_SECONDS)
            await self.renew()

    async def renew(self) -> None:
        await self._write(self._name)
        if self._position % _RENEWALS_KEPT == 0:
            await self._log.trim(self._position)

    async def release(self) -> None:
        await self.renew()  # which settles a renewal that was cancelled on its way
        await self._write(_VACANT)

    async def _write(self, holder: bytes) -> None:
        async with self._turn:
            try:
                self._position = await self._log.append(holder, after=self._position)
            except Conflict:
                raise Deposed from None
