"""Runs a timeline's operations on the physics workers, over a bus, and paces its ticks."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Any

from perilune_scheduler.timeline import Answer, Operation, Timeline
from perilune_shared.wire.bus import Bus
from perilune_shared.wire.hosting import Caller
from perilune_shared.wire.messages import Event, world_event

Listener = Callable[[dict[int, Any], dict[int, Any]], None]
"""A listener is given each set of requests to shards, with their answers."""

_GRANT_SECONDS = 0.4
"""A grant is sized to take about this long at the most, since requests wait for its end."""
_MOST_CATCH_UP = 1.0
"""The most real seconds that a paced clock makes up. That absorbs a slow tick or a checkpoint; to make up a long stall,
ships would have to race past their players."""
_FIRST_GRANT_TICKS = 16
"""The first grant is short, since nothing is known yet of how long a tick takes."""
_MOST_GRANT_GROWTH = 4
"""A grant is at most this many times the last, in case that one was unusually quiet."""


class TickDriver:
    """Drives one generation of a world. Shard k is on the k-th physics and automation subjects, counting round."""

    def __init__(
        self,
        bus: Bus,
        timeline: Timeline,
        generation: int,
        physics: Sequence[str],
        automation: Sequence[str],
        listener: Listener | None = None,
    ) -> None:
        self.timeline, self.listener = timeline, listener
        self._callers = [
            Caller(bus, physics[shard % len(physics)], generation, shard, automation[shard % len(automation)])
            for shard in range(timeline.shard_count)
        ]
        self._clock, self._grant = asyncio.get_running_loop().time, _FIRST_GRANT_TICKS
        self.set_pace(None)

    async def run(self, operation: Operation[Answer]) -> Answer:
        answers: Any = None
        while True:
            try:
                requests = operation.send(answers)
            except StopIteration as end:
                return end.value  # type: ignore[no-any-return]
            answers = await self.ask(requests)
            if self.listener:
                self.listener(requests, answers)

    async def ask(self, requests: dict[int, Any]) -> dict[int, Any]:
        asked = (self._callers[shard].ask(request) for shard, request in requests.items())
        return dict(zip(requests, await asyncio.gather(*asked), strict=True))

    def close(self) -> None:
        """Stop repeating whatever is still unanswered."""
        for caller in self._callers:
            caller.superseded = True

    def set_pace(self, time_scale: float | None, is_kept_alive: bool = False) -> None:
        """Simulated seconds per second, counted from now. None is as fast as it can, and waits for every plan."""
        late_plans = self.timeline.world.options.late_plans or ("slip" if is_kept_alive else "wait")
        self.timeline.slip_scale = time_scale if late_plans == "slip" else None
        self.time_scale, self._paced_from = time_scale, (self._clock(), self.timeline.time)

    def time_to_next_tick(self) -> float:
        """The real seconds until the next tick is due; negative if it is late."""
        if self.time_scale is None:
            return 0.0
        (then, simulated), timeline = self._paced_from, self.timeline
        return then + (timeline.world.time_of(timeline.tick + 1) - simulated) / self.time_scale - self._clock()

    def limit_catch_up(self) -> float:
        """Give up the part of a paced clock's delay that it may not make up. Returns the real seconds given up."""
        lost = max(0.0, -self.time_to_next_tick() - _MOST_CATCH_UP)
        self._paced_from = self._paced_from[0] + lost, self._paced_from[1]
        return lost

    async def step(self, most: int | None = None) -> list[Event]:
        """Wait for the next tick, then fly those that are due, or as many of them as fit in a moment."""
        await asyncio.sleep(max(0.0, self.time_to_next_tick()))
        ticks = min(self._grant, most or self._grant)
        if self.time_scale is not None:
            late = max(0.0, -self.time_to_next_tick()) * self.time_scale / self.timeline.world.options.tick
            ticks = 1 + int(min(late, ticks - 1))
        started, first = self._clock(), self.timeline.tick
        events = await self.run(self.timeline.advance(ticks))
        flown, took = self.timeline.tick - first, self._clock() - started
        if flown == self._grant or took > _GRANT_SECONDS:
            self._grant = max(1, round(min(flown * _GRANT_SECONDS / max(took, 1e-6), _MOST_GRANT_GROWTH * self._grant)))
        if self.timeline.world.options.duration is None and first < self.timeline.tick == self.timeline.world.last_tick:
            events.append(world_event(self.timeline.time, "ephemeris_end"))
        return events
