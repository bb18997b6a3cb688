"""Takes clients' changes in batches, with the owners in turn. A batch costs one check, one look-up and one write."""

import asyncio
from typing import Any, Literal, NamedTuple

import structlog

from perilune_scheduler.gateway.batch import Accepted, Batch, Change
from perilune_scheduler.gateway.directory import Directory
from perilune_scheduler.gateway.world import WorldControls, WorldView
from perilune_scheduler.request_queue import settle
from perilune_shared.wire import requests
from perilune_shared.wire.fair_queue import FairQueue
from perilune_shared.wire.messages import Check, Checked
from perilune_shared.wire.public import MOST_SPAWNED, Map, Refused
from perilune_shared.wire.subjects import Address
from perilune_shared.world.casting import SECTIONS

BATCH_WEIGHT = 500
"""A batch is closed when it weighs as much as this many plain orders. The clock stands while a batch is taken in, and
whoever comes next waits for it, so it must take well under a tenth of a second."""
_BYTES_PER_WEIGHT = 256
"""A long request, such as one with many rules, weighs one more for each of these. So does each ship of a spawn."""
_SPAWN_LANE = object()
"""A spawn's subject names no owner, so all spawns together have the turn of one."""

_log = structlog.get_logger()


class _Waiting(NamedTuple):
    change: Change
    weight: int
    outcome: asyncio.Future[Accepted]


class Changes:
    """One owner's changes take effect in the order in which they came. So do spawns, among themselves."""

    def __init__(self, view: WorldView, controls: WorldControls, directory: Directory) -> None:
        self._view, self._controls, self._directory = view, controls, directory
        self._waiting, self._arrived = FairQueue[_Waiting](), asyncio.Event()
        self._spawn_turn = asyncio.Lock()

    async def make(self, request: requests.Change, address: Address | None, size: int) -> Map:
        """Answer a request of `size` bytes, once its change is stored."""
        change, weight = Change(request, address), 1 + size // _BYTES_PER_WEIGHT
        if address is None:
            async with self._spawn_turn:  # reading a large spawn takes seconds, for which no batch should wait
                weight += await self._read_spawn(change)
        outcome: asyncio.Future[Accepted] = asyncio.get_running_loop().create_future()
        self._waiting.put(address.owner if address else _SPAWN_LANE, _Waiting(change, weight, outcome))
        self._arrived.set()
        try:
            return {"id": request.id, **(await outcome)._asdict()}
        except Refused as refusal:
            if address and refusal.code == "unknown_ship":
                raise await self._directory.unknown(address.ship) from None
            raise

    async def run(self) -> None:
        """Whatever comes while one batch is being stored makes up the next."""
        while True:
            await self._arrived.wait()
            self._arrived.clear()
            while taken := self._take_batch():
                try:
                    outcomes = await self._transact([one.change for one in taken])
                except Refused as refusal:
                    outcomes = [Refused(refusal.code, refusal.message) for _ in taken]
                except Exception:
                    _log.exception("a batch of changes failed")
                    outcomes = [Refused("internal", "the request failed; see the scheduler's log") for _ in taken]
                for one, outcome in zip(taken, outcomes, strict=True):
                    settle(one.outcome, outcome)

    def _take_batch(self) -> list[_Waiting]:
        taken, weight = [], 0
        while self._waiting and weight < BATCH_WEIGHT:
            taken.append(self._waiting.pop())
            weight += taken[-1].weight
        return taken

    async def _transact(self, changes: list[Change]) -> list[Accepted | Refused]:
        await self._read_orders_and_rules(changes)
        await self._controls.transact(batch := Batch(changes))
        return [batch.outcomes[index] for index in range(len(changes))]

    async def _read_orders_and_rules(self, changes: list[Change]) -> None:
        unread = [(change, written) for change in changes if (written := _written(change.request))]
        if unread:
            for (change, _), read in zip(unread, await self._read([one for _, one in unread]), strict=True):
                change.read = read

    async def _read_spawn(self, change: Change) -> int:
        """Returns how many ships, stations and jump gates it adds."""
        sections = {section: getattr(change.request, section) for section in SECTIONS}
        size = sum(sum(map(_count, tables)) if name == "fleets" else len(tables) for name, tables in sections.items())
        if size > MOST_SPAWNED:
            too_many = f"{size:,} ships are more than the {MOST_SPAWNED:,} that one request may spawn"
            change.read = Refused("limit", too_many)
        else:
            [groups] = await self._read([("groups", sections)])
            nothing = f"there is nothing to spawn; give {', '.join(SECTIONS)} or several of them"
            change.read = groups or Refused("invalid", nothing)
        return 0 if isinstance(change.read, Refused) else size

    async def _read(self, written: list[tuple[Literal["order", "rules", "groups"], Any]]) -> list[Any]:
        """Each thing as automation reads it, or a `Refused`."""
        answers: list[Checked] = await self._controls.check(Check(self._view.setting, self._view.info().time, written))
        return [one.read if one.fault is None else Refused("invalid", one.fault) for one in answers]


def _written(request: requests.Change) -> tuple[Literal["order", "rules"], Any] | None:
    """The part of a request about one ship that only automation can read."""
    if isinstance(request, requests.Order):
        return "order", {"id": request.id, **request.order}
    if isinstance(request, requests.Set) and request.rules is not None:
        return "rules", request.rules
    return None


def _count(fleet: Any) -> int:
    """The size of a fleet whose table has not been checked yet."""
    items = fleet.items() if isinstance(fleet, dict) else ()
    return sum(max(value, 0) for key, value in items if key.lower() == "count" and isinstance(value, int))
