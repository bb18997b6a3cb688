"""Asks a world's gateway until it answers. Every request is harmless to repeat."""

import asyncio
import math
import time
from contextlib import suppress
from typing import Any

from nats.aio.msg import Msg

from perilune_shared.wire import public, subjects
from perilune_shared.wire.broker import Unreachable
from perilune_shared.wire.connection import Connection
from perilune_shared.wire.public import Map, Refused
from perilune_shared.wire.subjects import Address

POLL_SECONDS = 2.0
"""How long a request for events waits for one. It is short, since that is how long its loss goes unnoticed."""
_PAUSE = 0.1
_FIRST_WAIT, _LONGEST_WAIT = 2.0, 120.0
_SLOW_VERBS = {"status": 10.0, "spawn": 10.0, "events": POLL_SECONDS + _FIRST_WAIT}
"""How long to wait at first for an answer that may take a while."""
_UNSERVED = "no scheduler serves it; start the workers, and then `perilune run SCENARIO --nats URL --keep-alive`"


class Channel:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self._attempts: set[asyncio.Task[Any]] = set()
        connection.on_interruption.append(self._interrupt)

    async def ask(self, verb: str, request: Map, patience: float, address: Address | None = None) -> Map:
        """Raises `Refused`, or `Unreachable` if `patience` seconds pass with no answer."""
        broker, cause = self.connection.broker, _UNSERVED
        subject, data = subjects.request(broker.world, verb, address), _written(request)
        with suppress(TimeoutError):
            async with asyncio.timeout(patience):
                while True:
                    answer = await self._exchange(subject, data, _SLOW_VERBS.get(verb, _FIRST_WAIT))
                    if answer is not None and "ticket" in answer:
                        answer = await self._assembled(answer)
                    if answer is None:
                        cause = _UNSERVED if self.connection.client.is_connected else "the broker is away"
                    elif answer.pop("ok"):
                        return answer
                    elif answer["code"] == "unavailable":
                        cause = answer["message"]
                    else:
                        raise Refused(answer["code"], answer["message"])
                    await asyncio.sleep(_PAUSE)
        raise Unreachable(f"world {broker.world!r} at {broker.address} did not answer within {patience:g} s: {cause}")

    async def require_world(self, patience: float) -> None:
        """Raises `Unreachable` unless it is soon found, with the workers that it needs."""
        broker, deadline = self.connection.broker, time.monotonic() + patience
        while trouble := (info := await self.ask("info", {}, patience))["trouble"]:
            if info.get("trouble_code") in ("slow", "recovering"):  # it is on its way, and requests will wait for it
                return
            if time.monotonic() > deadline:
                raise Unreachable(f"world {broker.world!r} at {broker.address} stands still: {trouble}")
            await asyncio.sleep(_PAUSE)

    def require_allowed(self, subject: str) -> None:
        if denial := self.connection.denials.pop(subject.lower(), None):
            raise Refused("forbidden", f"the broker at {self.connection.broker.address} refused this user: {denial}")

    async def _exchange(self, subject: str, data: bytes, wait: float) -> Map | None:
        """None if the request or its answer was lost. A request that is only slow is still heard, after its repeats."""
        connection, attempts = self.connection, list[asyncio.Task[Any]]()
        if connection.closed.is_set():
            raise Unreachable(f"the connection to the broker at {connection.broker.address} is closed")
        try:
            while connection.client.is_connected and not any(attempt.done() for attempt in attempts):
                attempts.append(asyncio.create_task(connection.client.request(subject, data, _LONGEST_WAIT)))
                self._attempts.add(attempts[-1])
                await asyncio.wait(attempts, timeout=wait * len(attempts), return_when=asyncio.FIRST_COMPLETED)
        finally:
            self._attempts.difference_update(attempts)
            for attempt in attempts:
                attempt.cancel()
            replies = await asyncio.gather(*attempts, return_exceptions=True)
        for reply in replies:
            if isinstance(reply, Msg):
                return public.unpack(reply.data)
        for denied in [subject, *(one for one in connection.denials if one.startswith("_inbox."))]:
            self.require_allowed(denied)
        return None

    async def _assembled(self, ticket: Map) -> Map | None:
        """A long answer. None if the gateway has lost it, as it does when another scheduler takes over."""
        requests = [{"ticket": ticket["ticket"], "index": index} for index in range(ticket["parts"])]
        try:
            return public.unpack(b"".join([(await self.ask("part", one, math.inf))["data"] for one in requests]))
        except Refused as refusal:
            if refusal.code != "expired":
                raise
        return None

    def _interrupt(self) -> None:
        for attempt in self._attempts:
            attempt.cancel()


def _written(request: Map) -> bytes:
    try:
        data = public.pack(request)
    except (TypeError, ValueError, OverflowError) as error:
        raise Refused("malformed", f"a request holds only text, numbers, lists and dictionaries: {error}") from None
    public.require_size(data)
    return data
