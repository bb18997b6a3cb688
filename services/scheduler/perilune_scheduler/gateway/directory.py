"""Finds ships by name. It keeps nothing, so it is right after any recovery."""

import asyncio
from collections.abc import Iterable
from typing import NamedTuple

from perilune_scheduler.gateway.world import WorldView
from perilune_shared.wire.public import Refused
from perilune_shared.wire.state import WorldReport
from perilune_shared.world.classes import DEFAULT_CLASS
from perilune_shared.world.errors import unknown
from perilune_shared.world.groups import Group

_MOST_SUGGESTED_FROM = 500
"""In a larger world an unknown name gets no suggestion, since that takes a report of every ship."""
_MOST_SUGGESTIONS_AT_ONCE = 4
"""A suggestion takes milliseconds to find, so most of a burst of unknown names get none."""


class Entry(NamedTuple):
    group: Group

    @property
    def owner(self) -> str | None:
        return self.group.table.get("owner")

    @property
    def ship_class(self) -> str | None:
        return self.group.table.get("class", DEFAULT_CLASS) if self.group.kind == "ship" else None


def entries_of(report: WorldReport) -> dict[str, Entry]:
    return {
        name: Entry(members.group) for shard in report.shards for members in shard.members for name in members.names
    }


class Directory:
    """A report waits for a tick boundary, so all the look-ups that come while one is under way share the next."""

    def __init__(self, view: WorldView) -> None:
        self._view = view
        self._turn = asyncio.Lock()
        self._suggesting = asyncio.Semaphore(_MOST_SUGGESTIONS_AT_ONCE)
        self._waiting: list[tuple[list[str], asyncio.Future[dict[str, Entry]]]] = []

    async def look_up(self, names: Iterable[str]) -> dict[str, Entry]:
        """The entries of those of the names that exist."""
        names = list(names)
        found: asyncio.Future[dict[str, Entry]] = asyncio.get_running_loop().create_future()
        self._waiting.append((names, found))
        async with self._turn:
            if not found.done():
                batch, self._waiting = self._waiting, []
                try:
                    report = await self._view.report(list({name for names, _ in batch for name in names}), brief=True)
                except BaseException:
                    self._waiting += [waiter for waiter in batch if waiter[1] is not found]
                    raise
                entries = entries_of(report)
                for asked, future in batch:
                    future.set_result({name: entries[name] for name in asked if name in entries})
        return found.result()

    async def find(self, name: str) -> Entry:
        if entry := (await self.look_up([name])).get(name):
            return entry
        raise await self.unknown(name)

    async def unknown(self, name: str) -> Refused:
        known = []
        if self._view.info().population <= _MOST_SUGGESTED_FROM and not self._suggesting.locked():
            async with self._suggesting:
                known = sorted(entries_of(await self._view.report(None, brief=True)))
        return Refused("unknown_ship", unknown("ship", name, known))
