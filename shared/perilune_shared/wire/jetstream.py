"""Logs as JetStream streams.

It speaks JetStream's API through the bus, whose requests end as soon as the broker is lost, and name a denial. It uses
no consumer and no watch, since neither outlasts a broker's restart dependably, and nothing newer than NATS 2.9.
"""

import base64
import json
from typing import Any

from perilune_shared.wire import subjects
from perilune_shared.wire.bus import Unanswered
from perilune_shared.wire.nats_bus import NatsBus
from perilune_shared.wire.store import LOG_NAMES, Conflict, Store, StoreFault

_WAIT = 5.0
_NO_MESSAGE, _NO_STREAM, _WRONG_LAST_SEQUENCE, _BUSY = 10037, 10059, 10071, 10008


def jetstream_store(bus: NatsBus, world: str) -> Store:
    return Store(*(StreamLog(bus, world, name) for name in LOG_NAMES))


class StreamLog:
    """Its stream is made when it is found to be missing. One that an operator made beforehand is used as it is."""

    def __init__(self, bus: NatsBus, world: str, name: str) -> None:
        self._bus, self._stream, self._subject = bus, f"perilune-{world}-{name}", subjects.log(world, name)

    async def append(self, entry: bytes, after: int | None = None) -> int:
        headers = None if after is None else {"Nats-Expected-Last-Sequence": str(after)}
        try:
            reply = await self._bus.exchange(self._subject, entry, _WAIT, headers)
        except Unanswered:
            await self.span()  # perhaps there is no stream to answer
            raise
        if (answer := self._checked(reply, _WRONG_LAST_SEQUENCE)) is None:
            raise Conflict(self._stream)
        return int(answer["seq"])

    async def read(self, position: int) -> bytes | None:
        answer = await self._ask("MSG.GET", {"seq": position}, _NO_MESSAGE, _NO_STREAM)
        return answer and base64.b64decode(answer["message"].get("data", ""))  # type: ignore[return-value]

    async def span(self) -> range:
        settings = {"name": self._stream, "subjects": [self._subject], "storage": "file"}
        answer = await self._ask("INFO", {}, _NO_STREAM) or await self._ask("CREATE", settings)
        assert answer is not None
        return range(max(answer["state"]["first_seq"], 1), answer["state"]["last_seq"] + 1)

    async def trim(self, before: int) -> None:
        if before > 1:  # 0 and 1 would purge everything
            await self._ask("PURGE", {"seq": before}, _NO_STREAM)

    async def _ask(self, verb: str, request: dict[str, Any], *expected: int) -> dict[str, Any] | None:
        reply = await self._bus.exchange(f"$JS.API.STREAM.{verb}.{self._stream}", json.dumps(request).encode(), _WAIT)
        return self._checked(reply, *expected)

    def _checked(self, reply: bytes, *expected: int) -> dict[str, Any] | None:
        """None for an error that is expected."""
        answer: dict[str, Any] = json.loads(reply)
        if "error" not in answer:
            return answer
        if (code := answer["error"].get("err_code")) in expected:
            return None
        if code == _BUSY:
            raise Unanswered(self._subject)
        raise StoreFault(f"JetStream refused stream {self._stream}: {answer['error'].get('description')}")
