"""The leader's side of the heartbeats: it sends its own, and notices the workers that join, leave or fall silent."""

import asyncio
import random
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from perilune_scheduler.membership.members import Membership, ShardAssignment
from perilune_scheduler.membership.watchdog import Watchdog
from perilune_shared.wire import subjects
from perilune_shared.wire.bus import Bus, Unanswered
from perilune_shared.wire.codec import Garbled
from perilune_shared.wire.heartbeats import HEARTBEAT_SECONDS, LeaderHeartbeat, WorkerHeartbeat, has_disconnected
from perilune_shared.wire.messages import Check, Checked
from perilune_shared.wire.public import Refused
from perilune_shared.wire.racing import race

_MOST_MISSED_ROUNDS = 10
"""A worker that is silent for more rounds than this is taken for dead."""
_MOST_DOUBLINGS = 4
"""The allowance of missed rounds doubles with each failed generation, but no more often than this."""
_CHECK_SECONDS = 10.0
"""How long an automation worker has to check what a client wrote. The largest spawn takes a few seconds."""


class FailureDetector:
    def __init__(self, bus: Bus, world: str, name: str, build: str, on_change: Callable[[], None]) -> None:
        self._bus, self._world, self._name, self._build, self._on_change = bus, world, name, build, on_change
        self.members, self.watchdog = Membership(), Watchdog()
        self.generation, self.assignment = 0, ShardAssignment()
        self.failed_generations = 0
        """The generations that have lost a worker since the last checkpoint. Each doubles the silence that is allowed,
        in case it is the work itself that keeps a worker silent."""
        self._round_begun = asyncio.Event()

    async def run(self) -> None:
        workers = await self._bus.subscribe(subjects.worker_heartbeat(self._world), self._on_worker_heartbeat)
        echoes = await self._bus.subscribe(subjects.leader_heartbeat(self._world), self._on_leader_heartbeat)
        try:
            await race(self._send_heartbeats(), self._probe_overdue_workers())
        finally:
            await workers.unsubscribe()
            await echoes.unsubscribe()

    async def send_heartbeat(self) -> None:
        heartbeat = LeaderHeartbeat(self._name, self._build, self.generation, self.assignment.names)
        await self._bus.publish(subjects.leader_heartbeat(self._world), heartbeat)

    async def check(self, check: Check) -> list[Checked]:
        """Have any live automation worker check what clients wrote."""
        if names := self.members.names("automation"):
            with suppress(Unanswered):
                subject = subjects.worker(self._world, "automation", random.choice(names))
                return await self._bus.request(subject, check, _CHECK_SECONDS)  # type: ignore[no-any-return]
        raise Refused("unavailable", "no automation worker answers")

    async def _send_heartbeats(self) -> None:
        while True:
            await self.send_heartbeat()
            await asyncio.sleep(HEARTBEAT_SECONDS)

    async def _probe_overdue_workers(self) -> None:
        """A worker that is both overdue and disconnected is lost at once. One that is only overdue has longer."""
        while True:
            self._round_begun.clear()
            await self._round_begun.wait()
            await asyncio.gather(*map(self._probe, self.members.overdue()))

    async def _probe(self, worker: WorkerHeartbeat) -> None:
        if await has_disconnected(self._bus, subjects.worker(self._world, worker.role, worker.name)):
            self.members.remove_if_overdue(worker.name)
            self._on_change()

    async def _on_worker_heartbeat(self, heartbeat: Any) -> None:
        if not isinstance(heartbeat, WorkerHeartbeat):
            raise Garbled(f"a {type(heartbeat).__name__} is not a worker's heartbeat")
        if heartbeat.build == self._build:
            self.members.observe(heartbeat)
            self.watchdog.observe(heartbeat)
            self._on_change()

    async def _on_leader_heartbeat(self, heartbeat: Any) -> None:
        if isinstance(heartbeat, LeaderHeartbeat) and heartbeat.leader == self._name:
            self.members.count_round(_MOST_MISSED_ROUNDS * 2 ** min(self.failed_generations, _MOST_DOUBLINGS))
            self._round_begun.set()
            self._on_change()
