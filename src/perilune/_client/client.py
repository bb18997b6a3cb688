"""`perilune.connect`, and what can be done with a live world."""

import asyncio
import math
import uuid
from collections.abc import AsyncIterator, Generator, Iterable, Mapping
from contextlib import AsyncExitStack, aclosing
from copy import copy
from dataclasses import dataclass, field
from typing import Any, Self
from weakref import WeakValueDictionary

from perilune._client.channel import POLL_SECONDS, Channel
from perilune._client.following import Following
from perilune_shared.wire import connection, subjects
from perilune_shared.wire.broker import Broker, File, Unreachable
from perilune_shared.wire.public import Map, Refused

Table = Mapping[str, Any]
"""A ship, an order or a rule, with the keys and units that it has in a scenario file."""

_START_SECONDS = 7.0
"""How long `connect` waits for the world: long enough for a new scheduler to take a dead one's lease."""


@dataclass(frozen=True)
class Receipt:
    """A change is stored, and no crash will lose it."""

    id: str
    time: float
    """The world's time when it was acknowledged."""
    repeat: bool
    """Whether an earlier request with this id had made it: perhaps a try of this very call, whose answer was lost."""


@dataclass
class _Addressing:
    """The changes to one ship that are under way share this, so that they keep their order and ask its owner once."""

    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    found: subjects.Address | None = None
    failure: Refused | Unreachable | None = None
    failures: int = 0
    """How many times the ship could not be found. Those who were waiting for their turn then fail with it."""


def connect(
    url: str | None = None,
    *,
    world: str | None = None,
    user: str | None = None,
    password: str | None = None,
    token: str | None = None,
    creds: File | None = None,
    tls_ca: File | None = None,
    tls_cert: File | None = None,
    tls_key: File | None = None,
    patience: float = 60.0,
) -> "Client":
    """A client of the live world at a broker, for `async with` or `await`.

    `url` may name several servers of one cluster, with commas between. A setting that is left out comes from its
    `PERILUNE_` variable. A command is repeated, through restarts of the broker or the workers, for up to `patience`
    seconds.
    """
    secrets = {"user": user, "password": password, "token": token, "creds": creds}
    tls = {"tls_ca": tls_ca, "tls_cert": tls_cert, "tls_key": tls_key}
    return Client(Broker.from_environment(url=url, world=world, **secrets, **tls), patience)


class Client:
    """Its methods raise `Refused` if the world turns them down, and `Unreachable` if it doesn't answer.

    Every change takes an `id`. Given the same one again, it does nothing; left out, it is a new one. A change to one
    ship also takes an `owner`, and is refused unless that is the ship's.
    """

    def __init__(self, broker: Broker, patience: float = 60.0) -> None:
        self._broker, self._patience, self._exits = broker, patience, AsyncExitStack()
        self._channel: Channel | None = None
        self._addressing: WeakValueDictionary[str, _Addressing] = WeakValueDictionary()

    def __await__(self) -> Generator[Any, None, Self]:
        return self.__aenter__().__await__()

    async def __aenter__(self) -> Self:
        if self._channel is None:
            async with AsyncExitStack() as exits:
                channel = Channel(await exits.enter_async_context(connection.connect(self._broker, self._broker.login)))
                await channel.open()
                await channel.require_world(min(_START_SECONDS, self._patience))
                self._channel, self._exits = channel, exits.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        self._channel = None
        await self._exits.aclose()

    # Looking.

    async def info(self) -> Map:
        """The world's state, time, pace, population, event cursor and setting."""
        return await self._ask("info")

    async def find(self, name: str) -> Map:
        """The name, kind, owner and class of a ship, station or jump gate."""
        return await self._ask("find", ship=name)

    async def status(
        self, ships: Iterable[str] | None = None, *, owner: str | None = None, limit: int | None = None
    ) -> Map:
        """The world now, in the shape of a result: all of it, or these names, one owner's ships, or the first few."""
        return await self._ask("status", ships=_names(ships), owner=owner, limit=limit)

    async def events(
        self, ships: Iterable[str] | None = None, *, cursor: int | None = None, leader_epoch: str | None = None
    ) -> AsyncIterator[Map]:
        """Each event after `cursor`, or from now on, once and in order, until the world ends.

        An event's own `cursor` is the one to resume from, and 0 is the world's start. Give its `leader_epoch` too, to
        be refused as `expired` if that event has been lost in a restore.
        """
        now = await self._opened.ask("info", {}, math.inf)
        request = {"ships": _names(ships), "world_id": now["world_id"], "wait": POLL_SECONDS}
        batch: Map = now if cursor is None else {"cursor": cursor, "leader_epoch": leader_epoch}
        while not batch.get("ended"):
            # A gateway of the first release neither gives nor takes a leader epoch.
            place = {key: batch[key] for key in ("cursor", "leader_epoch") if batch.get(key) is not None}
            batch = await self._opened.ask("events", request | place, math.inf)
            for event in batch["events"]:
                yield event

    async def telemetry(self, ships: Iterable[str], rate: float = 1.0) -> AsyncIterator[Map]:
        """Each ship's state, `rate` times a real second, until the world ends or the ships are gone.

        A reader that falls behind is given the newest frames, not a backlog.
        """
        names = _names(ships) or []
        present = (await self._ask("follow", ships=names, rate=rate))["subjects"]
        for name in names:
            if name not in present and (found := await self.find(name))["kind"] != "ship":
                raise Refused("invalid", f"{name!r} is a {found['kind']}, which sends no telemetry; ask for its status")
        async with aclosing(Following(self._opened, names, rate).frames()) as frames:
            async for frame in frames:
                yield frame

    async def outcome(self, ship: str, id: str) -> Map:
        """Wait for an order to end, and return its record. If the world ends first, that is as it stood then."""
        while True:
            status = await self.status([ship])
            records = (record for one in status["ships"].values() for record in one["orders"] if record["id"] == id)
            if (record := next(records, None)) is None:
                await self.find(ship)
                raise Refused("unknown_order", f"ship {ship!r} has no order with the id {id!r}")
            if record["ended"] is not None or status["world"]["state"] == "ended":
                return dict(record)
            # A despawned ship's order has no last event, so this looks again after a quiet while too.
            await self._ask("events", ships=[ship], cursor=status["world"]["cursor"], wait=POLL_SECONDS)

    async def predict(self, ship: str, order: Table) -> Map:
        """The record that an order would end with if it began now. It is flown in this process, on a copy."""
        from perilune._client.forecast import forecast

        return await forecast(self, ship, dict(order))

    # Changing.

    async def spawn(
        self,
        ships: Iterable[Table] = (),
        *,
        fleets: Iterable[Table] = (),
        stations: Iterable[Table] = (),
        jumpgates: Iterable[Table] = (),
        id: str | None = None,
    ) -> Receipt:
        """Add all of these, or none."""
        sections = {"ships": ships, "fleets": fleets, "stations": stations, "jumpgates": jumpgates}
        return await self._change("spawn", None, id, **{key: _tables(tables) for key, tables in sections.items()})

    async def despawn(self, name: str, *, id: str | None = None, owner: str | None = None) -> Receipt:
        return await self._change_ship("despawn", name, owner, id)

    async def set(
        self,
        ship: str,
        *,
        fuel: float | str | None = None,
        rules: Iterable[Table] | None = None,
        id: str | None = None,
        owner: str | None = None,
    ) -> Receipt:
        """Set a ship's fuel, or replace its rules."""
        rules = None if rules is None else _tables(rules)
        return await self._change_ship("set", ship, owner, id, fuel=fuel, rules=rules)

    async def order(
        self, ship: str, order: Table, *, interrupt: bool = False, id: str | None = None, owner: str | None = None
    ) -> Receipt:
        """Queue an order; or with `interrupt`, fly it in place of all others. The receipt's id is the order's."""
        id = order.get("id") if id is None else id
        return await self._change_ship("order", ship, owner, id, order=dict(order), interrupt=interrupt)

    async def cancel(
        self, ship: str, order: str | None = None, *, id: str | None = None, owner: str | None = None
    ) -> Receipt:
        """Cancel the order that has this id, or all of a ship's."""
        return await self._change_ship("cancel", ship, owner, id, order=order)

    # Pacing. Each returns what `info` does.

    async def pause(self) -> Map:
        return await self._ask("pause")

    async def resume(self) -> Map:
        return await self._ask("resume")

    async def speed(self, time_scale: float | None) -> Map:
        """Simulated seconds per second. None is as fast as it can."""
        return await self._ask("speed", time_scale=time_scale)

    async def stop(self) -> Map:
        """End the world for good."""
        return await self._ask("stop")

    @property
    def _opened(self) -> Channel:
        if self._channel is None:
            raise RuntimeError("the client is not connected: use `async with perilune.connect(url) as world`")
        return self._channel

    async def _ask(self, verb: str, **request: Any) -> Map:
        return await self._opened.ask(verb, request, self._patience)

    async def _change_ship(self, verb: str, ship: str, owner: str | None, id: str | None, **request: Any) -> Receipt:
        addressing = self._addressing.setdefault(ship, _Addressing())
        while True:
            address = await self._address(addressing, ship, owner)
            try:
                return await self._change(verb, address, id, **request)
            except Refused as refusal:
                if owner is not None or refusal.code != "wrong_owner":
                    raise
                if addressing.found is address:  # another owner's ship has taken the name since it was found
                    addressing.found = None

    async def _address(self, addressing: _Addressing, ship: str, owner: str | None) -> subjects.Address:
        failures = addressing.failures
        async with addressing.turn:
            if owner is not None:
                return subjects.Address(owner, ship)
            if addressing.found is None:
                if addressing.failure and addressing.failures > failures:
                    raise copy(addressing.failure)
                try:
                    addressing.found = subjects.Address((await self.find(ship))["owner"], ship)
                except (Refused, Unreachable) as failure:
                    addressing.failure, addressing.failures = copy(failure), addressing.failures + 1
                    raise
            return addressing.found

    async def _change(self, verb: str, address: subjects.Address | None, id: str | None, **request: Any) -> Receipt:
        request["id"] = uuid.uuid4().hex if id is None else id
        answer = await self._opened.ask(verb, request, self._patience, address)
        return Receipt(answer["id"], answer["time"], answer["repeat"])


def _names(ships: Iterable[str] | None) -> list[str] | None:
    return None if ships is None else [ships] if isinstance(ships, str) else list(ships)


def _tables(tables: Iterable[Table]) -> list[Any]:
    listed = [tables] if isinstance(tables, Mapping) else tables
    return [dict(table) if isinstance(table, Mapping) else table for table in listed]
