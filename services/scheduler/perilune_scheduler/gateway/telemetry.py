"""Publishes the ships that someone follows. It waits for no reader, and gives way to the world when it is costly.

Its time is shared among clients. Each is sure of an equal part, and may use what the others leave. So it is the
client who follows too much whose rate falls.
"""

import asyncio
import heapq
import itertools
import time
from collections import Counter, deque
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field

import structlog

from perilune_scheduler.gateway.directory import Directory
from perilune_scheduler.gateway.world import Presenter, WorldView
from perilune_shared.wire import public, requests, subjects
from perilune_shared.wire.messages import BRIEF_ORDERS, OrderRecord
from perilune_shared.wire.public import Map, Refused

_BATCH = 100
"""The most ships in one report. A frame that falls due may have to wait for this many others."""
_ROUNDING = 1e-6
"""In seconds. Without it, a frame that is sent exactly when it is due could fall due at that moment again."""
_SHARE = 0.2
"""The part of the scheduler's time that telemetry may take."""

_log = structlog.get_logger()


@dataclass
class _Followed:
    leases: dict[tuple[str, float], float] = field(default_factory=dict)
    """When each client's request for each rate runs out."""
    due: float | None = None
    """When its next frame is due. It is None while a frame is owed."""


@dataclass
class _Follower:
    backlog: dict[str, None] = field(default_factory=dict)
    """The ships of which this client is owed a frame, oldest first. Some may have been sent in another's turn."""
    rests_until: float = 0.0
    """Until then, this client has used up the part that it is sure of."""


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
        self._followers: dict[str, _Follower] = {}
        """The clients that are owed a frame or are resting, with the one that was served longest ago first."""
        self._schedule: list[tuple[float, int, str]] = []
        """A heap of when each ship is due, with ties in the order of their last frames. An entry that differs from its
        ship's `due` is out of date."""
        self._entry_numbers = itertools.count()
        self._rests_until = 0.0
        """Until then, there is no time left over for a client that has used up its own part."""
        self._clock = asyncio.get_running_loop().time
        self.frames = 0

    async def follow(self, request: requests.Follow, client: str) -> Map:
        """`client` is any text that is the same for all of one client's requests."""
        found = await self._directory.look_up(request.ships)
        ships = {name: entry for name, entry in found.items() if entry.group.kind == "ship"}
        if len(self.followed.keys() | ships.keys()) > public.MOST_FOLLOWED:
            raise Refused("limit", f"a world sends telemetry for {public.MOST_FOLLOWED:,} ships at the most")
        until = self._clock() + public.FOLLOW_LEASE
        for name in ships:
            followed = self.followed.setdefault(name, _Followed())
            followed.due, followed.leases[client, request.rate] = None, until
            self._owe(client, name)
        self._asked.set()
        addresses = {name: self._subject(entry.owner, name) for name, entry in ships.items()}
        return {"subjects": addresses, "lease": public.FOLLOW_LEASE, "ended": self._view.info().state == "ended"}

    async def run(self) -> None:
        while True:
            self._asked.clear()
            self._note_due_frames(now := self._clock())
            if batch := self._take_batch(now):
                started = time.thread_time()
                try:
                    await self._send(list(batch))
                except Refused:
                    pass  # the world is recovering; the next frames will make up for these
                except Exception:
                    _log.exception("telemetry failed")
                self._charge(Counter(batch.values()), now, time.thread_time() - started)
                await asyncio.sleep(0)
            else:
                with suppress(TimeoutError):
                    async with asyncio.timeout_at(self._next_work()):
                        await self._asked.wait()

    def _note_due_frames(self, now: float) -> None:
        while self._schedule and self._schedule[0][0] <= now:
            due, _, name = heapq.heappop(self._schedule)
            if (followed := self.followed.get(name)) and followed.due == due and self._is_leased(name, now):
                followed.due = None
                for client, _ in followed.leases:
                    self._owe(client, name)

    def _owe(self, client: str, name: str) -> None:
        if client not in self._followers:
            self._followers[client] = _Follower()
        self._followers[client].backlog[name] = None

    def _take_batch(self, now: float) -> dict[str, str]:
        """The ships to send next, each with the client in whose turn it goes. The clients take one each in turn."""
        self._followers = {
            client: one for client, one in self._followers.items() if one.backlog or one.rests_until > now
        }
        turns = deque(client for client, one in self._followers.items() if self._ready_at(one) <= now)
        batch: dict[str, str] = {}
        while turns and len(batch) < _BATCH:
            if backlog := self._followers[client := turns.popleft()].backlog:
                del backlog[name := next(iter(backlog))]
                if name in self.followed and self.followed[name].due is None and self._is_leased(name, now):
                    batch[name] = client
                    self._schedule_next(name, now)
                turns.append(client)
        return batch

    def _is_leased(self, name: str, now: float) -> bool:
        """Drop a ship's leases that have run out, and the ship with its last."""
        followed = self.followed[name]
        followed.leases = {lease: until for lease, until in followed.leases.items() if until > now}
        if not followed.leases:
            del self.followed[name]
        return bool(followed.leases)

    def _schedule_next(self, name: str, now: float) -> None:
        """Frames fall due on a grid, so that ships followed at one rate share a report."""
        followed = self.followed[name]
        period = 1.0 / max(rate for _, rate in followed.leases)
        followed.due = min(((now + _ROUNDING) // period + 1.0) * period, max(followed.leases.values()))
        heapq.heappush(self._schedule, (followed.due, next(self._entry_numbers), name))

    def _charge(self, frames: Counter[str], began: float, seconds: float) -> None:
        """Divide the cost of a batch among its clients, by their frames."""
        self._rests_until = max(self._rests_until, began) + seconds / _SHARE
        rest_per_frame = seconds / frames.total() * len(self._followers) / _SHARE
        for client, count in frames.items():
            self._followers[client] = follower = self._followers.pop(client)
            follower.rests_until = began + count * rest_per_frame

    def _ready_at(self, follower: _Follower) -> float:
        return min(follower.rests_until, self._rests_until)

    def _next_work(self) -> float | None:
        owed = [self._ready_at(follower) for follower in self._followers.values() if follower.backlog]
        return min([*owed, *(due for due, _, _ in self._schedule[:1])], default=None)

    async def _send(self, names: list[str]) -> None:
        shown = self._present(await self._view.report(names, brief=True))
        for name, ship in shown["ships"].items():
            frame = {**ship, "name": name, "time": shown["time"], "orders": _latest(ship["orders"])}
            await self._publish(self._subject(ship["owner"], name), public.pack(frame))
            self.frames += 1

    def _subject(self, owner: str | None, ship: str) -> str:
        return subjects.telemetry(self._world, subjects.Address(owner, ship))


def _latest(orders: list[OrderRecord]) -> list[OrderRecord]:
    """The last order to have ended, and the first few that have not."""
    ended = sum(order["outcome"] not in ("running", "pending") for order in orders)
    return orders[max(ended - 1, 0) : ended + BRIEF_ORDERS]
