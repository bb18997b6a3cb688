"""Publishes the ships that someone follows. It waits for no reader, and gives way to the world when it is costly."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field

import structlog

from perilune_scheduler.gateway.directory import Directory
from perilune_scheduler.gateway.world import Presenter, WorldView
from perilune_shared.wire import public, requests, subjects
from perilune_shared.wire.messages import OrderRecord
from perilune_shared.wire.public import Map, Refused

_BATCH = 200
"""The number of ships that are worked on between two turns of the event loop."""
_REST = 4.0
"""Telemetry rests this many seconds for each second of work, so it takes a fifth of the scheduler at the most."""
_ORDERS_SHOWN = 5
"""A frame lists no more open orders than this, so that it stays small."""

_log = structlog.get_logger()


@dataclass
class _Followed:
    leases: dict[float, float] = field(default_factory=dict)
    """When each rate that was asked for runs out."""
    due: float = 0.0


class Telemetry:
    def __init__(
        self,
        world: str,
        view: WorldView,
        present: Presenter,
        directory: Directory,
        publish: Callable[[str, bytes], Awaitable[None]],
    ) -> None:
        self._world, self._view, self._present, self._directory = world, view, present, directory
        self._publish = publish
        self._asked = asyncio.Event()
        self.followed: dict[str, _Followed] = {}
        self.frames = 0

    async def follow(self, request: requests.Follow) -> Map:
        found = await self._directory.look_up(request.ships)
        ships = {name: entry for name, entry in found.items() if entry.group.kind == "ship"}
        if len(self.followed.keys() | ships.keys()) > public.MOST_FOLLOWED:
            raise Refused("limit", f"a world sends telemetry for {public.MOST_FOLLOWED:,} ships at the most")
        now = time.monotonic()
        for name in ships:
            followed = self.followed.setdefault(name, _Followed())
            followed.leases = {rate: until for rate, until in followed.leases.items() if rate > request.rate}
            followed.due, followed.leases[request.rate] = now, now + public.FOLLOW_LEASE
        self._asked.set()
        addresses = {name: self._subject(entry.owner, name) for name, entry in ships.items()}
        return {"subjects": addresses, "lease": public.FOLLOW_LEASE, "ended": self._view.info().state == "ended"}

    async def run(self) -> None:
        while True:
            self._asked.clear()
            if due := self._take_due(time.monotonic()):
                started = time.thread_time()
                try:
                    for first in range(0, len(due), _BATCH):
                        await self._send(due[first : first + _BATCH])
                except Refused:
                    pass  # the world is recovering; the next frames will make up for these
                except Exception:
                    _log.exception("telemetry failed")
                await asyncio.sleep(_REST * (time.thread_time() - started))
            next_due = min((followed.due for followed in self.followed.values()), default=None)
            with suppress(TimeoutError):
                async with asyncio.timeout(None if next_due is None else next_due - time.monotonic()):
                    await self._asked.wait()

    def _take_due(self, now: float) -> list[str]:
        """Frames fall due on a grid, so that ships followed at one rate share a report."""
        due = []
        for name, followed in list(self.followed.items()):
            followed.leases = {rate: until for rate, until in followed.leases.items() if until > now}
            if not followed.leases:
                del self.followed[name]
            elif followed.due <= now:
                period = 1.0 / max(followed.leases)
                followed.due = (now // period + 1.0) * period
                due.append(name)
        return due

    async def _send(self, names: list[str]) -> None:
        shown = self._present(await self._view.report(names))
        for name, ship in shown["ships"].items():
            frame = {**ship, "name": name, "time": shown["time"], "orders": _latest(ship["orders"])}
            await self._publish(self._subject(ship["owner"], name), public.pack(frame))
            self.frames += 1

    def _subject(self, owner: str | None, ship: str) -> str:
        return subjects.telemetry(self._world, subjects.Address(owner, ship))


def _latest(orders: list[OrderRecord]) -> list[OrderRecord]:
    """The last order to have ended, and the first few that have not."""
    ended = sum(order["outcome"] not in ("running", "pending") for order in orders)
    return orders[max(ended - 1, 0) : ended + _ORDERS_SHOWN]
