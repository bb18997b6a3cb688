"""Serves a recording at a broker, as a world that clients can watch and pace but not change."""

import asyncio
import time
from collections.abc import Callable
from typing import Any

from nats.errors import Error as NatsError

from perilune._recording.reader import RecordingReader
from perilune._recording.reconstruction import Reconstruction, RecordedResult
from perilune_scheduler.cursors import Cursors
from perilune_scheduler.gateway.server import Gateway
from perilune_scheduler.gateway.world import WorldInfo
from perilune_shared.wire import subjects
from perilune_shared.wire.broker import Broker, Unreachable
from perilune_shared.wire.connection import Connection, connect
from perilune_shared.wire.messages import Event
from perilune_shared.wire.public import Map
from perilune_shared.wire.state import WorldReport
from perilune_shared.world.errors import InputError

_FRAME_SECONDS = 0.02
"""How often the clock of a paced playback is moved on: more often than the fastest telemetry."""
_ANSWER_SECONDS = 1.0
"""How long a world has to answer before its name is taken to be free."""
_LINGER_SECONDS = 2.0
"""The seconds for which an ended world is still served, so that its clients hear of the end."""


class PlaybackWorld:
    """A recording as a gateway's `WorldView`. Like a live world, it stands only at tick boundaries."""

    def __init__(self, reader: RecordingReader, time_scale: float | None, paused: bool) -> None:
        self._reader, self._reconstruction, self.setting = reader, Reconstruction(reader), reader.setting
        self._time_scale, self._paused, self.stopped = time_scale, paused, asyncio.Event()
        self._events = list(reader.earlier_events)
        self._go_to(reader.start)

    @property
    def cursors(self) -> Cursors:
        return Cursors()

    def info(self) -> WorldInfo:
        population, busy = self._reconstruction.counts(self._time)
        state: Any = "ended" if self._ended else "paused" if self._paused else "running"
        return WorldInfo(state, self._time, self._time_scale, population, busy, len(self._events), 0)

    async def report(self, names: list[str] | None, brief: bool = False) -> WorldReport:
        return self._reconstruction.report(self._time, names)

    def present(self, report: WorldReport) -> Map:
        return RecordedResult(self._reader, report, self._time_of(report.tick), []).to_dict()

    async def events(self, index: int, most: int) -> list[Event]:
        return self._events[index : index + most]

    async def pause(self) -> None:
        self._paused = True

    async def resume(self) -> None:
        self._paused = False

    async def speed(self, time_scale: float | None) -> None:
        self._time_scale = time_scale

    async def stop(self) -> None:
        self.stopped.set()

    async def play(self) -> None:
        """Play to the end, or until stopped. It reads a chunk at a time, so that clients are answered in between."""
        due, then = self._time, time.monotonic()
        while not self._ended:
            now, reach = time.monotonic(), self._reconstruction.reach
            if not self._paused:
                due = reach if self._time_scale is None else due + (now - then) * self._time_scale
                self._go_to(reach if due >= reach else self._time_of(int(due / self._reader.tick_length + 1e-9)))
            then = now
            await asyncio.sleep(_FRAME_SECONDS if self._paused or due < reach else 0.0)

    @property
    def _ended(self) -> bool:
        return self.stopped.is_set() or self._time >= self._reader.end

    def _time_of(self, tick: int) -> float:
        return min(tick * self._reader.tick_length, self._reader.end)

    def _go_to(self, moment: float) -> None:
        self._time = moment
        self._events += self._reconstruction.seek(moment)


async def play_onto(broker: Broker, playback: PlaybackWorld, keep_alive: bool, announce: Callable[[str], None]) -> None:
    """`announce` is told the world's name once clients can connect."""
    async with connect(broker, broker.user or "client") as connection:
        world = await _free_name(connection)
        serving = asyncio.create_task(Gateway(connection.client, world, playback, playback.present).serve())
        try:
            while not await _is_served(connection, world):
                for denial in connection.denials.values():
                    raise Unreachable(f"the broker at {broker.address} does not let this user serve a world: {denial}")
            announce(world)
            await playback.play()
            if keep_alive:
                await playback.stopped.wait()
            await asyncio.sleep(_LINGER_SECONDS)
        finally:
            serving.cancel()
            await asyncio.wait([serving])


async def _free_name(connection: Connection) -> str:
    """The default world's name is never taken, since a live world may come to want it."""
    if (asked := connection.broker.world) != Broker.world:
        if await _is_served(connection, asked):
            raise InputError(f"world {asked!r} is in use at {connection.broker.address}; play under another name")
        return asked
    name, number = "replay", 1
    while await _is_served(connection, name):
        name = f"replay-{(number := number + 1)}"
    return name


async def _is_served(connection: Connection, world: str) -> bool:
    try:
        await connection.client.request(subjects.request(world, "info"), b"", _ANSWER_SECONDS)
    except NatsError:
        return False
    return True
