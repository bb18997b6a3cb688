"""Bounds the requests that a client has in flight, so that a burst waits here and not in the gateway."""

import asyncio
import math
from collections.abc import Hashable

from perilune_shared.wire.fair_queue import FairQueue


class Window:
    """Each owner's requests enter in the order in which they were made, and the owners take turns."""

    def __init__(self, size: float) -> None:
        self._free, self._waiting = size, FairQueue[asyncio.Future[None]]()
        self.answered_at = -math.inf
        """When a request in this window was last answered, on the event loop's clock."""

    async def enter(self, owner: Hashable) -> None:
        if self._free > 0:
            self._free -= 1
            return
        self._waiting.put(owner, turn := asyncio.get_running_loop().create_future())
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled():
                self.leave()
            raise

    def leave(self) -> None:
        while self._waiting:
            if not (turn := self._waiting.pop()).cancelled():
                turn.set_result(None)
                return
        self._free += 1
