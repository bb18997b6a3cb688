"""The gateway's side of the broker: every request is answered or counted, and none can stop it."""

import asyncio
import secrets
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

import structlog
from nats.errors import Error as NatsError

from perilune_scheduler.gateway.changes import Changes
from perilune_scheduler.gateway.directory import Directory
from perilune_scheduler.gateway.queries import Queries
from perilune_scheduler.gateway.slots import Slots
from perilune_scheduler.gateway.telemetry import Telemetry
from perilune_scheduler.gateway.world import Presenter, WorldControls, WorldView
from perilune_shared.wire import public, requests, subjects
from perilune_shared.wire.public import Map, Refused
from perilune_shared.wire.racing import race
from perilune_shared.wire.subjects import Address
from perilune_shared.world.errors import InputError, unknown
from perilune_shared.world.tables import parse

if TYPE_CHECKING:
    from nats.aio.client import Client
    from nats.aio.msg import Msg

_MOST_REPEATS = 16
"""How many repeats of one change may wait for its answer. A client that backs off sends far fewer."""
_PARTS_KEPT_SECONDS, _PARTS_KEPT_BYTES = 30.0, 512 * 2**20
"""How long a long answer is kept after its last use, and the most memory that all of them may take."""
_FAILED = {"ok": False, "code": "internal", "message": "the request failed; see the scheduler's log"}

_log = structlog.get_logger()


class Gateway:
    def __init__(
        self,
        broker: "Client",
        world: str,
        view: WorldView,
        present: Presenter,
        controls: WorldControls | None = None,
        is_current: Callable[[], bool] = lambda: True,
    ) -> None:
        """Without `controls` the world can be watched and paced, but not changed.

        While `is_current` is false, another scheduler may have taken the world further, so no refusal is final.
        """
        self._is_current = is_current
        self._broker, self._world, self._view = broker, world, view
        directory = Directory(view)
        self._queries = Queries(view, present, directory)
        self._changes = Changes(view, controls, directory) if controls else None
        self.telemetry = Telemetry(world, view, present, directory, self._publish)
        self.answered: Counter[tuple[str, str]] = Counter()
        """The count of requests, by verb and by "ok" or the code of the refusal."""
        self._slots = Slots()
        self._repeats: dict[tuple[str, bytes], list[str]] = {}
        """For each change that is under way, by its subject and bytes: the inboxes of the repeats that have come."""
        self._long_answers: dict[str, tuple[float, bytes]] = {}

    async def serve(self) -> None:
        """Answer requests until cancelled. A request that is unanswered then is sent again by its client."""
        async with asyncio.TaskGroup() as tasks:

            async def receive(message: "Msg") -> None:
                tasks.create_task(self._reply(message))

            subscription = await self._broker.subscribe(subjects.all_requests(self._world), cb=receive)
            try:
                await race(self.telemetry.run(), self._queries.run(), *([self._changes.run()] if self._changes else []))
            finally:
                with suppress(NatsError):
                    await subscription.unsubscribe()

    async def _reply(self, message: "Msg") -> None:
        if not message.reply:  # the connection has dropped any reply subject that is not an inbox
            self.answered["unknown", "no_inbox"] += 1
            return
        if (repeats := self._repeats.get((message.subject, message.data))) is not None:
            if len(repeats) < _MOST_REPEATS:
                repeats.append(message.reply)
            else:
                refusal = _refusal("unavailable", "the same request is under way already")
                await self._send(_route(message.subject)[0], message.reply, refusal)
            return
        verb, repeats = "unknown", []
        try:
            verb, address = _route(message.subject)
            with self._slots.held(verb, address and address.owner):
                answer = {"ok": True, **await self._served(verb, address, message, repeats)}
        except InputError as fault:
            answer = _refusal(fault.code if isinstance(fault, Refused) else "invalid", str(fault)[:10_000])
        except Exception:
            _log.exception("request failed", verb=verb)
            answer = _FAILED
        await self._send(verb, message.reply, answer)
        for inbox in set(repeats) - {message.reply}:
            await self._send(verb, inbox, {**answer, "repeat": True} if answer["ok"] else answer)

    async def _served(self, verb: str, address: Address | None, message: "Msg", repeats: list[str]) -> Map:
        request = parse(requests.VERBS[verb], public.read_request(message.data))
        try:
            if isinstance(request, requests.Change):
                return await self._change(request, address, message, repeats)
            return await self._answer(request, message.reply)
        except InputError as fault:
            if self._is_current() or (isinstance(fault, Refused) and fault.code == "unavailable"):
                raise
            raise Refused("unavailable", "the scheduler cannot confirm that it still leads") from None

    async def _change(
        self, request: requests.Change, address: Address | None, message: "Msg", repeats: list[str]
    ) -> Map:
        """A change's repeats share its slot and its answer. A read's do not: it may have looked before they came."""
        if self._changes is None:
            raise Refused("read_only", "this world is a recording, which cannot be changed")
        self._repeats[message.subject, message.data] = repeats
        try:
            return await self._changes.make(request, address, len(message.data))
        finally:
            del self._repeats[message.subject, message.data]

    async def _send(self, verb: str, inbox: str, answer: Map) -> None:
        try:
            data = self._fitted(answer)
        except Exception:
            _log.exception("an answer cannot be sent", verb=verb)
            data = public.pack(answer := _FAILED)
        self.answered[verb, answer.get("code", "ok")] += 1
        await self._publish(inbox, data)

    async def _answer(self, request: requests.Request, inbox: str) -> Map:
        match request:
            case requests.Find():
                return await self._queries.find(request)
            case requests.Status():
                return await self._queries.status(request)
            case requests.Events():
                return await self._queries.events(request)
            case requests.Follow():
                return await self.telemetry.follow(request, client=inbox.rpartition(".")[0])
            case requests.Part():
                return self._part(request)
            case requests.Pause() | requests.Resume() | requests.Speed() if self._view.info().state == "ended":
                raise Refused("ended", "the world has ended")
            case requests.Pause():
                await self._view.pause()
            case requests.Resume():
                await self._view.resume()
            case requests.Speed():
                await self._view.speed(request.time_scale)
            case requests.Stop():
                await self._view.stop()
        return self._queries.info()

    def _fitted(self, answer: Map) -> bytes:
        """An answer, or if that is too long for one message, the ticket that its parts are fetched with."""
        data, now, kept = public.pack(answer), time.monotonic(), self._long_answers
        for ticket, (last_used, _) in list(kept.items()):
            if now - last_used > _PARTS_KEPT_SECONDS:
                del kept[ticket]
        if len(data) <= public.PART_BYTES or "data" in answer:
            return data
        while kept and len(data) + sum(len(earlier) for _, earlier in kept.values()) > _PARTS_KEPT_BYTES:
            del kept[next(iter(kept))]
        kept[ticket := secrets.token_hex(16)] = (now, data)
        return public.pack({"ok": True, "ticket": ticket, "parts": -(-len(data) // public.PART_BYTES)})

    def _part(self, request: requests.Part) -> Map:
        if request.ticket not in self._long_answers:
            raise Refused("expired", "the answer is no longer kept; ask for it again")
        _, data = self._long_answers[request.ticket]
        self._long_answers[request.ticket] = (time.monotonic(), data)
        return {"data": data[request.index * public.PART_BYTES : (request.index + 1) * public.PART_BYTES]}

    async def _publish(self, subject: str, data: bytes) -> None:
        with suppress(NatsError):  # a lost answer is asked for again, and a lost frame is replaced by the next
            await self._broker.publish(subject, data)


def _refusal(code: public.Code, message: str) -> Map:
    return {"ok": False, "code": code, "message": message}


def _route(subject: str) -> tuple[str, Address | None]:
    version, verb, rest = subjects.split_request(subject)
    if version != subjects.VERSION:
        raise Refused("unknown_version", f"this world speaks {subjects.VERSION}, not {version}")
    if verb not in requests.VERBS:
        raise Refused("unknown_request", unknown("request", verb, requests.VERBS))
    about_a_ship = requests.VERBS[verb].about_a_ship
    if len(rest) != 2 * about_a_ship:
        raise Refused("malformed", f"the subject must end with {verb}" + ".<owner>.<ship>" * about_a_ship)
    try:
        return verb, Address.from_tokens(*rest) if about_a_ship else None
    except InputError as fault:
        raise Refused("malformed", str(fault)) from None
