"""Asks a world's gateway until it answers. Every request is harmless to repeat."""

import asyncio
import itertools
import math
import time
from contextlib import suppress

from nats.aio.msg import Msg
from nats.errors import Error as NatsError

from perilune._client.window import Window
from perilune_shared.wire import public, requests, subjects
from perilune_shared.wire.broker import Unreachable
from perilune_shared.wire.connection import Connection
from perilune_shared.wire.public import Map, Refused
from perilune_shared.wire.subjects import Address

POLL_SECONDS = 2.0
"""How long a request for events waits for one. It is short, since that is how long its loss goes unnoticed."""
IN_FLIGHT = 1_000
"""The size of a window. It is two of the gateway's batches, so that one is ready when the other has been stored, and
half of the slots that the gateway gives an owner."""
_SHORTEST_PAUSE, _LONGEST_PAUSE, _PAUSE_FRACTION = 0.1, 1.0, 1 / 8
"""The pause before another try is this fraction of the time spent trying, so it adds little to any outage. It has no
jitter, which would shuffle a ship's orders."""
_FIRST_WAIT, _LONGEST_WAIT = 1.0, 120.0
_SLOW_VERBS = {"status": 10.0, "spawn": 10.0, "events": POLL_SECONDS + 2.0, "find": 2.0, "follow": 2.0, "part": 2.0}
"""How long to wait at first for an answer that may take a while, or whose repeats the gateway would work out again."""
_UNSERVED = "no scheduler serves it; start the workers, and then `perilune run SCENARIO --nats URL --keep-alive`"


class Channel:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self._inbox, self._numbers = connection.client.new_inbox(), itertools.count()
        self._replies: dict[str, asyncio.Future[bytes]] = {}
        """The requests in flight by their reply subjects, oldest first. No bytes stand for a loss."""
        changes = [verb for verb, kind in requests.VERBS.items() if issubclass(kind, requests.Change)]
        self._windows = dict.fromkeys(changes, Window(IN_FLIGHT))
        """All changes share one window, so that a cancellation does not overtake its order."""
        self._windows.update(find=Window(IN_FLIGHT), status=Window(IN_FLIGHT))
        self._cause = _UNSERVED
        """Why the last try that failed did so."""
        connection.on_interruption.append(self._interrupt)

    async def open(self) -> None:
        """Listen for answers. The library's own `request` would cost each one a task more, and hear only one try."""
        await self.connection.client.subscribe(f"{self._inbox}.*", cb=self._on_reply)

    async def ask(self, verb: str, request: Map, patience: float, address: Address | None = None) -> Map:
        """Raises `Refused`, or `Unreachable` if `patience` seconds pass with no answer.

        The time that a request waits for its turn does not count, as long as those before it are being answered.
        """
        broker, clock = self.connection.broker, asyncio.get_running_loop().time
        subject, data, called = subjects.request(broker.world, verb, address), _written(request), clock()
        window = self._windows.get(verb) or Window(1)
        await window.enter(address and address.owner)
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout_at(max(called, window.answered_at) + patience):
                    answer = await self._answer(subject, data, _SLOW_VERBS.get(verb, _FIRST_WAIT))
                    window.answered_at = clock()
                    if answer.pop("ok"):
                        return answer
                    raise Refused(answer["code"], answer["message"])
        finally:
            window.leave()
        where = f"world {broker.world!r} at {broker.address}"
        raise Unreachable(f"{where} did not answer within {patience:g} s: {self._cause}")

    async def require_world(self, patience: float) -> None:
        """Raises `Unreachable` unless it is soon found, with the workers that it needs."""
        broker, deadline = self.connection.broker, time.monotonic() + patience
        while trouble := (info := await self.ask("info", {}, patience))["trouble"]:
            if info.get("trouble_code") in ("slow", "recovering"):  # it is on its way, and requests will wait for it
                return
            if time.monotonic() > deadline:
                raise Unreachable(f"world {broker.world!r} at {broker.address} stands still: {trouble}")
            await asyncio.sleep(_SHORTEST_PAUSE)

    def require_allowed(self, subject: str) -> None:
        if denial := self.connection.denials.pop(subject.lower(), None):
            raise Refused("forbidden", f"the broker at {self.connection.broker.address} refused this user: {denial}")

    async def _answer(self, subject: str, data: bytes, wait: float) -> Map:
        """Try until there is an answer other than "unavailable"."""
        clock = asyncio.get_running_loop().time
        began = clock()
        while True:
            answer = await self._exchange(subject, data, wait)
            if answer is not None and "ticket" in answer:
                answer = await self._assembled(answer)
            if answer is None:
                self._cause = _UNSERVED if self.connection.client.is_connected else "the broker is away"
            elif answer.get("code") == "unavailable":
                self._cause = answer["message"]
            else:
                self._cause = _UNSERVED
                return answer
            await asyncio.sleep(min(max(_PAUSE_FRACTION * (clock() - began), _SHORTEST_PAUSE), _LONGEST_PAUSE))

    async def _exchange(self, subject: str, data: bytes, wait: float) -> Map | None:
        """None if the request or its answer was lost. A request that is only slow is still heard, after its repeats."""
        connection, inbox = self.connection, f"{self._inbox}.{next(self._numbers)}"
        if connection.closed.is_set():
            raise Unreachable(f"the connection to the broker at {connection.broker.address} is closed")
        waited = 0.0
        try:
            while connection.client.is_connected:
                reply = self._replies[inbox] = asyncio.get_running_loop().create_future()
                try:
                    async with asyncio.timeout(waited := min(waited + wait, _LONGEST_WAIT)):
                        await connection.client.publish(subject, data, reply=inbox)
                        if answer := await reply:
                            return public.unpack(answer)
                    break
                except TimeoutError:
                    continue
        except NatsError:
            pass
        finally:
            self._replies.pop(inbox, None)
        for denied in [subject, *(one for one in connection.denials if one.startswith("_inbox."))]:
            self.require_allowed(denied)
        return None

    async def _assembled(self, ticket: Map) -> Map | None:
        """A long answer. None if the gateway has lost it, as it does when another scheduler takes over."""
        parts = [{"ticket": ticket["ticket"], "index": index} for index in range(ticket["parts"])]
        try:
            return public.unpack(b"".join([(await self.ask("part", one, math.inf))["data"] for one in parts]))
        except Refused as refusal:
            if refusal.code != "expired":
                raise
        return None

    async def _on_reply(self, message: Msg) -> None:
        """The broker's word that nobody listens has no bytes."""
        if (reply := self._replies.get(message.subject)) and not reply.done():
            reply.set_result(message.data)

    def _interrupt(self) -> None:
        for reply in self._replies.values():
            if not reply.done():
                reply.set_result(b"")


def _written(request: Map) -> bytes:
    try:
        data = public.pack(request)
    except (TypeError, ValueError, OverflowError) as error:
        raise Refused("malformed", f"a request holds only text, numbers, lists and dictionaries: {error}") from None
    public.require_size(data)
    return data
