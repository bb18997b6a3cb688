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

_MOST_AT_ONCE = 2_000
"""Requests of one verb, so that a flood of one leaves room for the others."""
_PARTS_KEPT_SECONDS, _PARTS_KEPT_BYTES = 30.0, 512 * 2**20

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
        """By verb, and "ok" or the code of the refusal."""
        self._under_way: Counter[str] = Counter()
        self._long_answers: dict[str, tuple[float, bytes]] = {}

    async def serve(self) -> None:
        """Until it is cancelled. What is unanswered then, its client asks again."""
        async with asyncio.TaskGroup() as tasks:

            async def receive(message: "Msg") -> None:
                tasks.create_task(self._reply(message))

            subscription = await self._broker.subscribe(subjects.all_requests(self._world), cb=receive)
            try:
                await race(self.telemetry.run(), self._queries.run())
            finally:
                with suppress(NatsError):
                    await subscription.unsubscribe()

    async def _reply(self, message: "Msg") -> None:
        if not message.reply:  # the connection has dropped any reply subject that is not an inbox
            self.answered["unknown", "no_inbox"] += 1
            return
        verb = "unknown"
        try:
            verb, address = _route(message.subject)
            request = parse(requests.VERBS[verb], public.read_request(message.data))
            data, outcome = self._fitted({"ok": True, **await self._admitted(verb, request, address)}), "ok"
        except InputError as fault:
            outcome = fault.code if isinstance(fault, Refused) else "invalid"
            data = public.pack({"ok": False, "code": outcome, "message": str(fault)[:10_000]})
        except Exception:
            _log.exception("request failed", verb=verb)
            outcome = "internal"
            data = public.pack({"ok": False, "code": outcome, "message": "the request failed; see the scheduler's log"})
        self.answered[verb, outcome] += 1
        await self._publish(message.reply, data)

    async def _admitted(self, verb: str, request: requests.Request, address: Address | None) -> Map:
        if self._under_way[verb] >= _MOST_AT_ONCE:
            raise Refused("unavailable", f"{_MOST_AT_ONCE:,} {verb} requests are under way already")
        self._under_way[verb] += 1
        try:
            return await self._answer(request, address)
        except InputError as fault:
            if self._is_current() or (isinstance(fault, Refused) and fault.code == "unavailable"):
                raise
            raise Refused("unavailable", "the scheduler cannot confirm that it still leads") from None
        finally:
            self._under_way[verb] -= 1

    async def _answer(self, request: requests.Request, address: Address | None) -> Map:
        match request:
            case requests.Find():
                return await self._queries.find(request)
            case requests.Status():
                return await self._queries.status(request)
            case requests.Events():
                return await self._queries.events(request)
            case requests.Follow():
                return await self.telemetry.follow(request)
            case requests.Part():
                return self._part(request)
            case requests.Change():
                return {"id": request.id, **await self._change(request, address)}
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

    async def _change(self, request: requests.Change, address: Address | None) -> Map:
        if self._changes is None:
            raise Refused("read_only", "this world is a recording, which cannot be changed")
        if isinstance(request, requests.Spawn):
            return await self._changes.spawn(request)
        assert address is not None
        return await self._changes.change(request, address)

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
