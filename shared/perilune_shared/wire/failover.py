"""Moves a connection to another server of a cluster when the world cannot be heard through the present one.

A server that is cut off from its peers still answers its own clients' pings, so nats-py would stay with it for good.
Each kind of connection has its own sign that it is on the same side as the world, and moves when that sign stops.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Protocol

from nats import errors
from nats.aio.msg import Msg

from perilune_shared.wire import public, subjects
from perilune_shared.wire.broker import Broker
from perilune_shared.wire.nats_client import NatsClient


class Movable(Protocol):
    """What is needed of a connection."""

    broker: Broker
    client: NatsClient
    store_answered: asyncio.Event

    async def move_to_next_server(self) -> None: ...


Watch = Callable[[Movable], Awaitable[None]]
"""Runs beside a connection to a cluster, until it is cancelled."""

_LOOK_SECONDS = 0.5
"""Silence is counted in looks, not by the clock, so a process that was busy or frozen does not blame its server."""
_LEADER_LOOKS = 6
"""Longer than a standby takes to replace a scheduler that has frozen."""
_STORE_LOOKS = 20
"""Longer than JetStream's election, which begins after 4 to 9 s."""
_MOST_LOOKS = 60
"""Once every server has been tried in vain, the silence that is allowed doubles up to this: the world may be down."""


async def watch_leader(connection: Movable) -> None:
    """For workers and the gateway, whose sign is the leading scheduler's heartbeat."""
    heard = asyncio.Event()

    async def on_heartbeat(_: Msg) -> None:
        heard.set()

    async def has_heard() -> bool:
        return _take(heard)

    await connection.client.subscribe(subjects.leader_heartbeat(connection.broker.world), cb=on_heartbeat)
    await _move_on_silence(connection, has_heard, _LEADER_LOOKS)


async def watch_store(connection: Movable) -> None:
    """For schedulers, whose sign is an answer from the store. They all ask about the lease several times a second."""

    async def has_heard() -> bool:
        return _take(connection.store_answered)

    await _move_on_silence(connection, has_heard, _STORE_LOOKS)


async def watch_answers(connection: Movable) -> None:
    """For clients, whose sign is any message since their last request.

    A request may only be slow, so a client that has heard nothing for a whole look asks for `info`, which is quick.
    """
    client, info = connection.client, subjects.request(connection.broker.world, "info")
    sent, received, waiting = client.stats["out_msgs"], client.received, False

    async def has_heard() -> bool:
        nonlocal sent, received, waiting
        if waiting and client.received == received:
            with suppress(errors.Error):
                await client.request(info, public.pack({}), timeout=_LOOK_SECONDS)
        waiting = client.received == received and (waiting or client.stats["out_msgs"] != sent)
        sent, received = client.stats["out_msgs"], client.received
        return not waiting

    await _move_on_silence(connection, has_heard, _LEADER_LOOKS)


async def _move_on_silence(connection: Movable, has_heard: Callable[[], Awaitable[bool]], looks: int) -> None:
    client, clock = connection.client, asyncio.get_running_loop().time
    silence, allowed, moves, started = 0, looks, 0, clock()
    while True:
        await asyncio.sleep(max(_LOOK_SECONDS - (clock() - started), _LOOK_SECONDS / 10))
        started = clock()
        if not client.is_connected:
            silence = 0
        elif await has_heard():
            silence, allowed, moves = 0, looks, 0
        elif (silence := silence + 1) >= allowed and len(client.servers) > 1:
            silence, moves = 0, moves + 1
            if moves >= len(client.servers):
                allowed = min(2 * allowed, _MOST_LOOKS)
            await connection.move_to_next_server()


def _take(flag: asyncio.Event) -> bool:
    was_set = flag.is_set()
    flag.clear()
    return was_set
