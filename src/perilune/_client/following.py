"""Keeps ships' telemetry coming, and holds the newest frame of each until it is read."""

import asyncio
import math
import time
from collections.abc import AsyncGenerator
from contextlib import suppress

from nats.aio.msg import Msg
from nats.aio.subscription import Subscription
from nats.errors import Error as NatsError

from perilune._client.channel import Channel
from perilune_shared.wire import public
from perilune_shared.wire.public import Map

_RENEWAL = 2.0
"""The seconds between renewals. It is far below the lease, since a scheduler that takes over knows of no followers."""


class Following:
    def __init__(self, channel: Channel, ships: list[str], rate: float) -> None:
        self._channel, self._request, self._rate = channel, {"ships": ships, "rate": rate}, rate
        self._subscriptions: dict[str, Subscription] = {}
        self._due: dict[str, float] = {}
        self._unread: dict[str, bytes] = {}
        self._stirred = asyncio.Event()

    async def frames(self) -> AsyncGenerator[Map, None]:
        renewing = asyncio.create_task(self._renew())
        renewing.add_done_callback(lambda _: self._stirred.set())
        try:
            while self._unread or not renewing.done():
                if self._unread:
                    yield public.unpack(self._unread.pop(next(iter(self._unread))))
                else:
                    self._stirred.clear()
                    await self._stirred.wait()
            renewing.result()
        finally:
            renewing.cancel()
            for subscription in self._subscriptions.values():
                with suppress(NatsError):
                    await subscription.unsubscribe()

    async def _renew(self) -> None:
        """Keep asking for the frames until the world has ended, or none of the ships is left."""
        while True:
            answer = await self._channel.ask("follow", self._request, math.inf)
            for subject in self._subscriptions:
                self._channel.require_allowed(subject)
            if new := [subject for subject in answer["subjects"].values() if subject not in self._subscriptions]:
                for subject in new:
                    self._subscriptions[subject] = await self._channel.connection.client.subscribe(
                        subject, cb=self._on_frame
                    )
                continue  # their first frames came too soon for us, and asking again brings others
            await asyncio.sleep(_RENEWAL)
            if answer["ended"] or not answer["subjects"]:
                return

    async def _on_frame(self, frame: Msg) -> None:
        """A ship is published at the fastest rate that anyone asks for, so frames that come early are dropped."""
        now, period, due = time.monotonic(), 1.0 / self._rate, self._due.get(frame.subject, -math.inf)
        if now >= due:
            self._due[frame.subject] = max(due + period, now + 0.5 * period)
            self._unread[frame.subject] = frame.data
            self._stirred.set()
