"""The bus over NATS. A message of any size travels as one frame or several, each well under the broker's limit."""

import asyncio
import itertools
import random
import struct
import traceback
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from typing import Any

from nats import errors
from nats.aio.msg import Msg

from perilune_shared.formats import Tag
from perilune_shared.wire.broker import Broker, Unreachable
from perilune_shared.wire.bus import Failed, Handler, NoSubscriber, Subscription, Unanswered
from perilune_shared.wire.codec import Garbled, decode, encode, message
from perilune_shared.wire.connection import Connection, connect
from perilune_shared.wire.failover import Watch, watch_answers
from perilune_shared.world.errors import InputError

VERSION = 1
LARGEST_MESSAGE = 2**31

_HEADER = struct.Struct("!BQHH")
"""The version, the message's id, this frame's index and the number of frames."""
_LARGEST_FRAME = 2**19
"""The most bytes in a frame: half of what a broker carries in one message by default."""
_WINDOW = 4
"""A sender waits for a receipt after this many frames, since the broker cuts off a reader that falls behind."""
_FRAME_SECONDS = 10.0
"""How long the next frame of a message, or a receipt, is waited for."""
_MOST_ASSEMBLIES = 256
"""The most messages that are kept half received, which bounds the memory that a faulty sender can take."""


@message(Tag.RAISED)
@dataclass(frozen=True)
class Raised:
    """The answer to a request that could not be read, or whose handler raised."""

    cause: str
    bad_input: bool = False


class _Late(Unanswered):
    """The time is up, or the connection was interrupted, and the broker has given no reason."""


class NatsBus:
    def __init__(self, connection: Connection) -> None:
        self.connection, self.client = connection, connection.client
        self._inbox, self._tokens = self.client.new_inbox(), itertools.count()
        self._waiting: dict[str, asyncio.Queue[Msg | None]] = {}
        """The replies to each request, by its reply subject. None says that messages may have been lost."""
        self._assemblies: dict[int, list[bytes]] = {}
        self._handling: set[asyncio.Task[None]] = set()
        connection.on_interruption.append(self._interrupt)

    async def publish(self, subject: str, message: Any) -> None:
        with suppress(Unanswered):
            for frame in self._frames(message):
                await self._put(subject, frame)

    async def request(self, subject: str, message: Any, timeout: float) -> Any:
        """Also raises `Unreachable` if the broker denies the subject."""
        async with self._replies() as (inbox, replies):
            await self._send(subject, message, inbox)
            while (data := await self._assemble(await self._next(replies, subject, timeout))) is None:
                timeout = max(timeout, _FRAME_SECONDS)
        if isinstance(answer := decode(data), Raised):
            raise (InputError if answer.bad_input else Failed)(answer.cause)
        return answer

    async def subscribe(self, subject: str, handler: Handler) -> Subscription:
        async def receive(frame: Msg) -> None:
            task = asyncio.create_task(self._handle(frame, handler))
            self._handling.add(task)
            task.add_done_callback(self._handling.discard)

        return await self.client.subscribe(subject, cb=receive)

    async def exchange(
        self, subject: str, data: bytes, timeout: float, headers: dict[str, str] | None = None, sends: int = 1
    ) -> bytes:
        """One bare NATS request, without frames. Raises as `request` does.

        While there is no answer it is sent again, `sends` times in all at even intervals. An answer to any will do.
        """
        async with self._replies() as (inbox, replies):
            for _ in range(sends):
                await self._put(subject, data, inbox, headers)
                with suppress(_Late):
                    return (await self._next(replies, subject, timeout / sends)).data
        raise Unanswered(subject)

    async def _handle(self, frame: Msg, handler: Handler) -> None:
        try:
            if (data := await self._assemble(frame)) is None:
                return
            answer = await handler(decode(data))
        except Unanswered:
            return
        except Garbled as fault:
            self.connection.note("malformed", subject=frame.subject, cause=str(fault)[:200])
            answer = Raised(str(fault))
        except InputError as fault:
            answer = Raised(str(fault), bad_input=True)
        except Failed as failure:
            answer = Raised(str(failure))
        except Exception as error:
            self.connection.note("failed", subject=frame.subject, exc_info=error)
            answer = Raised("".join(traceback.format_exception_only(error)).strip())
        if frame.reply and answer is not None:
            with suppress(Unanswered):
                try:
                    await self._send(frame.reply, answer)
                except (TypeError, OverflowError, ValueError) as error:
                    await self._send(frame.reply, Raised(f"its answer cannot be sent: {error}"))

    def _frames(self, message: Any) -> list[bytes]:
        data, size = memoryview(encode(message)), min(_LARGEST_FRAME, self.client.max_payload // 2)
        if len(data) > LARGEST_MESSAGE:
            raise ValueError(f"a message of {len(data):,} bytes is over the limit of {LARGEST_MESSAGE:,}")
        identity, count = random.getrandbits(64), -(-len(data) // size)
        return [_HEADER.pack(VERSION, identity, k, count) + data[k * size : (k + 1) * size] for k in range(count)]

    async def _send(self, subject: str, message: Any, reply: str = "") -> None:
        *frames, last = self._frames(message)
        for number, frame in enumerate(frames, 1):
            await (self._put(subject, frame) if number % _WINDOW else self.exchange(subject, frame, _FRAME_SECONDS))
        await self._put(subject, last, reply)

    async def _assemble(self, frame: Msg) -> bytes | None:
        """The whole message, if this is its last frame. Raises `Unanswered` if one was lost."""
        if len(frame.data) < _HEADER.size or frame.data[0] != VERSION:
            raise Garbled(f"not a frame of version {VERSION}")
        _, identity, index, count = _HEADER.unpack_from(frame.data)
        parts = self._assemblies.pop(identity, [])
        if index != len(parts):
            self.connection.note("dropped", subject=frame.subject)
            raise Unanswered(frame.subject)
        parts.append(frame.data[_HEADER.size :])
        if len(parts[0]) * (count - 1) > LARGEST_MESSAGE:
            raise Garbled(f"a message is over the limit of {LARGEST_MESSAGE:,} bytes")
        if len(parts) >= count:
            return b"".join(parts)
        if len(self._assemblies) >= _MOST_ASSEMBLIES:
            del self._assemblies[next(iter(self._assemblies))]
        self._assemblies[identity] = parts
        asyncio.get_running_loop().call_later(6 * _FRAME_SECONDS, self._abandon, identity, len(parts))
        if frame.reply:
            await self._put(frame.reply, b"")
        return None

    def _abandon(self, identity: int, frames: int) -> None:
        if len(self._assemblies.get(identity, ())) == frames:
            del self._assemblies[identity]

    async def _put(self, subject: str, data: bytes, reply: str = "", headers: dict[str, str] | None = None) -> None:
        """Nothing is kept for after a reconnection, by when it would be stale."""
        if not self.client.is_connected:
            raise Unanswered(subject)
        try:
            await self.client.publish(subject, data, reply, headers)
        except (errors.Error, OSError) as error:
            raise Unanswered(subject) from error
        if (task := asyncio.current_task()) and task.cancelling():  # nats-py swallows a cancellation as it flushes
            raise asyncio.CancelledError

    @asynccontextmanager
    async def _replies(self) -> AsyncIterator[tuple[str, asyncio.Queue[Msg | None]]]:
        inbox = f"{self._inbox}.{next(self._tokens)}"
        self._waiting[inbox] = asyncio.Queue()
        try:
            yield inbox, self._waiting[inbox]
        finally:
            del self._waiting[inbox]

    async def _next(self, replies: asyncio.Queue[Msg | None], subject: str, timeout: float) -> Msg:
        timer = asyncio.get_running_loop().call_later(timeout, replies.put_nowait, None)
        try:
            reply = await replies.get()
        finally:
            timer.cancel()
        if reply is not None and not (reply.headers and reply.headers.get("Status") == "503"):
            return reply
        denials = self.connection.denials
        if denial := denials.pop(subject.lower(), None) or denials.get(f"{self._inbox}.*".lower()):
            raise Unreachable(f"the broker at {self.connection.broker.address} refused this user: {denial}")
        if reply is None:
            raise _Late(subject)
        raise (NoSubscriber if self.connection.settled else Unanswered)(subject)

    async def _on_reply(self, reply: Msg) -> None:
        if (replies := self._waiting.get(reply.subject)) is not None:
            replies.put_nowait(reply)

    def _interrupt(self) -> None:
        for replies in self._waiting.values():
            replies.put_nowait(None)


@asynccontextmanager
async def open_bus(
    broker: Broker, name: str, wait: bool = False, watch: Watch = watch_answers
) -> AsyncIterator[NatsBus]:
    """Connect a bus. The arguments and errors are those of `connect`."""
    async with connect(broker, name, wait, watch) as connection:
        bus = NatsBus(connection)
        await bus.client.subscribe(f"{bus._inbox}.*", cb=bus._on_reply)
        try:
            yield bus
        finally:
            for task in bus._handling:
                task.cancel()
