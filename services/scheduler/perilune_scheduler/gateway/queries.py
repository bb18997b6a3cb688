"""Answers the requests that read a world and change nothing."""

import asyncio
import heapq
import time
from collections.abc import Container
from contextlib import suppress
from dataclasses import replace
from itertools import islice

import numpy as np

from perilune_scheduler.gateway.directory import Directory, entries_of
from perilune_scheduler.gateway.world import Presenter, WorldInfo, WorldView
from perilune_shared.wire import public, requests
from perilune_shared.wire.messages import Event
from perilune_shared.wire.public import Map, Refused
from perilune_shared.wire.state import WorldReport
from perilune_shared.world.roster import Members

_POLL_SECONDS = 0.05
"""How often the world is checked for new events. It is the most that an event waits for a client that is polling."""
_RECENT_EVENTS = 100
"""A status has those of the world's last events that are about its ships."""
_MOST_PRESENTED_INLINE = 100
"""A status of more ships than this is built in a thread, so that it holds up no tick."""


class Queries:
    def __init__(self, view: WorldView, present: Presenter, directory: Directory) -> None:
        self._view, self._present, self._directory = view, present, directory
        self._survey_turn = asyncio.Lock()
        """A report of everything is large, so only one is made at a time."""
        self._news = asyncio.Event()

    async def run(self) -> None:
        """Looks for new events on behalf of all who wait for them."""
        seen = None
        while True:
            info = self._view.info()
            if seen != (seen := (info.cursor, info.state)):
                self._news.set()
                self._news.clear()
            await asyncio.sleep(_POLL_SECONDS)

    def info(self) -> Map:
        return {**self._view.info()._asdict(), "setting": self._view.setting}

    async def find(self, request: requests.Find) -> Map:
        entry = await self._directory.find(request.ship)
        return {"name": request.ship, "kind": entry.group.kind, "owner": entry.owner, "class": entry.ship_class}

    async def status(self, request: requests.Status) -> Map:
        if request.ships is not None:
            return await self._status(request)
        if request.limit is None and request.owner is None:
            _require_listable(self._view.info().population)
        async with self._survey_turn:
            return await self._status(request)

    async def events(self, request: requests.Events) -> Map:
        """A client asks for each batch when it is ready for it, so a slow one holds nothing up."""
        deadline, ships = time.monotonic() + request.wait, None if request.ships is None else set(request.ships)
        cursor, epoch = request.cursor, request.leader_epoch
        if cursor is None:
            cursor, epoch = self._view.info().cursor, None
        while True:
            info = self._view.info()
            if request.world_id not in (None, info.world_id):
                raise Refused("ended", "the world has been replaced by another of the same name")
            index = self._index_of(cursor, epoch, info)
            events = await self._view.events(index, public.MOST_EVENTS) if cursor < info.cursor else []
            wanted = self._stamped(events, index, ships)
            cursor, epoch = self._view.cursors.place(index + len(events))
            ended = info.state == "ended" and cursor >= info.cursor
            if wanted or ended or time.monotonic() >= deadline:
                return {"events": wanted, "cursor": cursor, "leader_epoch": epoch, "ended": ended}
            with suppress(TimeoutError):
                await (asyncio.sleep(0) if events else asyncio.wait_for(self._news.wait(), deadline - time.monotonic()))

    async def _status(self, request: requests.Status) -> Map:
        """The world's info is taken first, so that whoever follows events from its cursor misses nothing."""
        info = self._view.info()
        report = await self._view.report(request.ships)
        if request.owner is not None or request.limit is not None:
            report = _selection(report, request.owner, request.limit)
        size = sum(len(members.numbers) for shard in report.shards for members in shard.members)
        _require_listable(size)
        shown = (
            self._present(report) if size <= _MOST_PRESENTED_INLINE else await asyncio.to_thread(self._present, report)
        )
        now, cursors = self._view.info(), self._view.cursors
        end = cursors.index(info.cursor) or 0
        first = max(cursors.index(now.oldest_cursor) or 0, end - _RECENT_EVENTS)
        recent = await self._view.events(first, end - first) if first < end else []
        return {**shown, "events": self._stamped(recent, first, entries_of(report)), "world": info._asdict()}

    def _index_of(self, cursor: int, leader_epoch: str | None, info: WorldInfo) -> int:
        if cursor < info.oldest_cursor:
            kept = f"those after {info.oldest_cursor} are kept"
            raise Refused("expired", f"the events after cursor {cursor} are gone; {kept}")
        if cursor > info.cursor and leader_epoch is None:
            raise Refused("invalid", f"cursor: {cursor} is not of this world, whose newest is {info.cursor}")
        if cursor > info.cursor or (index := self._view.cursors.index(cursor, leader_epoch)) is None:
            cause = "the world has been restored from an older copy"
            raise Refused("expired", f"the event at cursor {cursor} has been lost, since {cause}")
        return index

    def _stamped(self, events: list[Event], index: int, ships: Container[str] | None) -> list[Event]:
        """Of the events that follow an index, those about some ships, each with its cursor and leader epoch."""
        cursors, numbered = self._view.cursors, enumerate(events, index)
        return [cursors.stamped(event, at) for at, event in numbered if ships is None or event["ship"] in ships]


def _require_listable(size: int) -> None:
    if size > public.MOST_LISTED:
        advice = "name some ships, or give a limit"
        raise Refused("limit", f"{size:,} ships are more than the {public.MOST_LISTED:,} that status lists; {advice}")


def _selection(report: WorldReport, owner: str | None, limit: int | None) -> WorldReport:
    """Cut a report down to one owner's ships, and of those to the first `limit` in a result's order."""

    def owned(members: Members) -> bool:
        return owner is None or members.group.table.get("owner") == owner

    listings = [
        [(members.group.name, number) for number in np.sort(members.numbers)[:limit].tolist()]
        for shard in report.shards
        for members in filter(owned, shard.members)
    ]
    last_numbers = dict(islice(heapq.merge(*listings), limit))
    shards = []
    for shard in report.shards:
        kept = [
            Members(members.group, members.numbers[chosen], members.slots[chosen])
            for members in filter(owned, shard.members)
            if (chosen := members.numbers <= last_numbers.get(members.group.name, 0)).any()
        ]
        orders = {name: shard.orders[name] for members in kept for name in members.names if name in shard.orders}
        shards.append(replace(shard, members=kept, orders=orders))
    return replace(report, shards=shards)
