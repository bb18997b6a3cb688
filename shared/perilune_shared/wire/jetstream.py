"""Logs as JetStream streams, on one server or replicated over a cluster.

On a cluster, an append is acknowledged once a majority has it, and its expected position is checked in the order of
the stream's Raft log. Any other answer may be stale: a leader that is cut off goes on answering for a while, and during
an election any replica may. Entries never change, so an entry that is found is right, and a stale `span` leads only to
an append that is refused. That leaves a server which says that the log ends before a position that it is known to have
reached, and such a server is not believed.
"""

import asyncio
import base64

from perilune_shared.wire import subjects
from perilune_shared.wire.bus import Unanswered
from perilune_shared.wire.nats_bus import NatsBus
from perilune_shared.wire.store import LOG_NAMES, Conflict, Store
from perilune_shared.wire.stream_api import (
    NO_MESSAGE,
    NO_SEQUENCE,
    NO_STREAM,
    NOT_DELETED,
    WRONG_LAST_SEQUENCE,
    Stream,
)
from perilune_shared.wire.stream_settings import StreamSpec

_LOOK_SECONDS = 0.2
_STALE_LOOKS = 150
"""A server is believed at last if it is behind at so many looks. A leader that is cut off steps down within 20 s."""
_STEP_DOWN_LOOKS = 15
"""A leader that is still behind after so many is not merely applying its log, and is asked to let another lead."""
_DELETIONS_AT_ONCE = 20
"""In one call to trim a replicated stream, which must end well before the store would be thought lost."""


def jetstream_store(bus: NatsBus, world: str, replicas: int | None = None) -> Store:
    """With no `replicas`, a new stream has three on a cluster of three or more, and otherwise one."""
    return Store(*(StreamLog(bus, world, name, replicas) for name in LOG_NAMES))


class StreamLog:
    def __init__(self, bus: NatsBus, world: str, name: str, replicas: int | None = None) -> None:
        self._name = f"perilune-{world}-{name}"
        self._stream = Stream(bus, StreamSpec(self._name, subjects.log(world, name), replicas))
        self._connection, self._clock = bus.connection, asyncio.get_running_loop().time
        self._has_entries = False
        self._unanswered_since: float | None = None
        """When the last append was sent, if it has had no answer."""

    async def append(self, entry: bytes, after: int | None = None) -> int:
        if self._stream.replicated and self._unanswered_since is not None:
            await self._require_majority_since(self._unanswered_since)
        self._unanswered_since = self._clock()
        try:
            answer = await self._stream.publish(entry, self._conditions(after), WRONG_LAST_SEQUENCE)
        except Unanswered:
            await self._look()  # perhaps there is no stream to answer
            raise
        self._unanswered_since = None
        if answer is None:
            if after is not None and self._stream.replicated and (await self._await_position(after)).stop == after + 1:
                raise Unanswered(self._name)  # it was the server that was behind
            raise Conflict(self._name)
        self._has_entries = True
        self._connection.store_answered.set()
        return int(answer["seq"])

    async def read(self, position: int) -> bytes | None:
        """A replicated stream is slow to say that it has not reached a position."""
        if (entry := await self._get(position)) is None and self._connection.client.in_cluster:
            entry = await self._get(position) if position in await self._await_position(position) else None
        self._connection.store_answered.set()
        return entry

    async def span(self) -> range:
        kept = await self._look()
        self._connection.store_answered.set()
        return kept

    async def trim(self, before: int) -> bool:
        """A replicated stream is not purged: on a restart, NATS 2.9.10 replays a partial purge as a whole one."""
        if before <= 1:  # to JetStream, 0 and 1 mean everything
            return False
        kept = await self._look()
        if not self._stream.replicated:
            await self._stream.ask("PURGE", {"seq": before}, NO_STREAM)
            return False
        unwanted = range(kept.start, min(before, kept.stop))
        for position in unwanted[:_DELETIONS_AT_ONCE]:
            request = {"seq": position, "no_erase": True}
            await self._stream.ask("MSG.DELETE", request, NO_MESSAGE, NO_SEQUENCE, NOT_DELETED, NO_STREAM)
        return len(unwanted) > _DELETIONS_AT_ONCE

    def _conditions(self, after: int | None) -> dict[str, str]:
        """The first header decides. A leader checks the second before it replicates anything, so that one which has
        been replaced does not log the appends that were meant for its successor."""
        if after is None:
            return {}
        headers = {"Nats-Expected-Last-Sequence": str(after)}
        if self._stream.replicated and self._has_entries:
            headers["Nats-Expected-Last-Subject-Sequence"] = str(after)
        return headers

    async def _require_majority_since(self, moment: float) -> None:
        """Raises `Unanswered` unless the stream has a leader that has heard from a majority since then.

        So appends do not pile up at a leader that is frozen or cut off, which NATS 2.9.10 would apply on its return.
        """
        elapsed = self._clock() - moment
        if (heard := (await self._stream.look()).majority_heard) is None or heard > elapsed:
            raise Unanswered(self._name)

    async def _await_position(self, position: int) -> range:
        """The positions that are kept, once they have come as far as one that the log is known to have reached."""
        for looks in range(1, _STALE_LOOKS):
            if (kept := await self._look()).stop > position or not self._stream.replicated:
                break
            if looks % _STEP_DOWN_LOOKS == 0:
                await self._stream.ask("LEADER.STEPDOWN", {}, NO_STREAM)
            await asyncio.sleep(_LOOK_SECONDS)
        return kept

    async def _get(self, position: int) -> bytes | None:
        answer = await self._stream.ask("MSG.GET", {"seq": position}, NO_MESSAGE, NO_STREAM)
        return None if answer is None else base64.b64decode(answer["message"].get("data", ""))

    async def _look(self) -> range:
        kept = (await self._stream.look()).kept
        self._has_entries = bool(kept)
        return kept
