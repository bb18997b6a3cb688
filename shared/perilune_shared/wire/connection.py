"""Opens connections to NATS, and says why when it cannot."""

import asyncio
import os
import ssl
from collections import Counter
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any

import structlog
from nats import errors
from nats.aio.client import Client

from perilune_shared.wire.broker import Broker, Unreachable
from perilune_shared.world.errors import InputError

_RETRY_SECONDS = 0.2
_CONNECT_SECONDS = 3
_CLOSE_SECONDS = 1.0

log = structlog.get_logger()


class _Client(Client):
    """nats-py stops reading for good at a subject that is not UTF-8, which any other client can send."""

    def _build_message(self, sid: int, subject: bytes, reply: bytes, data: bytes, headers: Any) -> Any:
        subject, reply = (one.decode(errors="replace").encode() for one in (subject, reply))
        return super()._build_message(sid, subject, reply, data, headers)


class Connection:
    """A client that reconnects for as long as it takes."""

    def __init__(self, broker: Broker) -> None:
        self.broker, self.client = broker, _Client()
        self.troubles: Counter[str] = Counter()
        """How many messages were "dropped", "denied" or "malformed", and how many "disconnections" there were."""
        self.denials: dict[str, str] = {}
        """The broker's words, by the subject that it refused, in lower case. It tells us nowhere else."""
        self.closed = asyncio.Event()
        """Set when the client has given up, as it does on an error from the broker that it does not know."""
        self.on_interruption: list[Callable[[], None]] = []
        """Called when messages in flight may have been lost: on a disconnection, a reconnection or a denial."""
        self._refusal: asyncio.Future[Exception] = asyncio.get_running_loop().create_future()

    def note(self, trouble: str, **details: Any) -> None:
        """Count it. Only the 1st, 2nd, 4th, 8th... are logged, so that a flood cannot fill a disk."""
        self.troubles[trouble] += 1
        if self.troubles[trouble].bit_count() == 1:
            log.warning("bus trouble", kind=trouble, count=self.troubles[trouble], **details)

    async def _open(self, name: str, inbox: str) -> Exception | None:
        """Returns what went wrong."""
        broker = self.broker
        opening = asyncio.create_task(
            self.client.connect(
                broker.url,
                name=f"perilune {name}",
                inbox_prefix=inbox,
                user=broker.user,
                password=broker.password,
                token=broker.token,
                user_credentials=os.fspath(broker.creds) if broker.creds else None,
                tls=_tls(broker),
                connect_timeout=_CONNECT_SECONDS,
                max_reconnect_attempts=-1,
                reconnect_time_wait=_RETRY_SECONDS,  # type: ignore[arg-type]
                ping_interval=2,
                max_outstanding_pings=4,
                error_cb=self._on_error,
                disconnected_cb=self._on_disconnection,
                reconnected_cb=self._on_reconnection,
                closed_cb=self._on_close,
            )
        )
        try:
            either: list[asyncio.Future[Any]] = [opening, self._refusal]
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        finally:
            opening.cancel()
        if self._refusal.done():
            return self._refusal.result()
        self._refusal.cancel()
        return opening.exception()  # type: ignore[return-value]

    async def _close(self) -> None:
        self.closed.set()
        with suppress(TimeoutError, OSError, errors.Error):
            async with asyncio.timeout(_CLOSE_SECONDS):
                await self.client.close()

    async def _on_error(self, error: Exception) -> None:
        if not self._refusal.done():
            self._refusal.set_result(error)
        elif isinstance(error, errors.SlowConsumerError):
            self.note("dropped", subject=error.subject)
        elif "permissions violation" in (words := str(error).removeprefix("nats: ")):
            self.denials[words.partition('"')[2].partition('"')[0].lower()] = words
            self.note("denied", cause=words)
            self._interrupt()
        elif not isinstance(error, OSError | errors.StaleConnectionError):
            self.note("errors", cause=words)

    async def _on_disconnection(self) -> None:
        if not self.closed.is_set():
            self.troubles["disconnections"] += 1
            log.warning("lost the broker", broker=self.broker.address)
        self._interrupt()

    async def _on_reconnection(self) -> None:
        log.info("the broker is back", broker=self.broker.address)
        self.denials.clear()
        self._interrupt()

    async def _on_close(self) -> None:
        self.closed.set()

    def _interrupt(self) -> None:
        for listener in self.on_interruption:
            listener()


@asynccontextmanager
async def connect(broker: Broker, name: str, wait: bool = False) -> AsyncIterator[Connection]:
    """Replies come to `_INBOX.<name>.>`, which permissions can keep from everyone else.

    Raises `Unreachable`. With `wait`, it does so only if the broker is there and refuses us.
    """
    waiting = False
    while True:
        connection = Connection(broker)
        try:
            if (error := await connection._open(name, f"_INBOX.{name}")) is None:
                yield connection
                return
        finally:
            await connection._close()
        refused, cause = _explain(error)
        if refused or not wait:
            raise Unreachable(f"cannot connect to the broker at {broker.address}: {cause}")
        if not waiting:
            log.info("waiting for the broker", broker=broker.address, cause=cause)
        waiting = True
        await asyncio.sleep(_RETRY_SECONDS)


def _explain(error: Exception) -> tuple[bool, str]:
    """Whether trying again is pointless, and the cause."""
    words = str(error).removeprefix("nats: ").strip("'")
    if "authorization" in words.lower():
        return True, "it refused the credentials, or needs some"
    if isinstance(error, ssl.SSLError):
        return True, f"TLS failed: {words}"
    if isinstance(error, errors.SecureConnRequiredError | errors.SecureConnWantedError):
        return True, "TLS was asked for, and it does not offer it"
    if isinstance(error, TimeoutError):
        return False, f"no answer within {_CONNECT_SECONDS} s"
    if isinstance(error, ConnectionRefusedError):
        return False, "connection refused; is nats-server running there?"
    return not isinstance(error, OSError | errors.Error), words or type(error).__name__


def _tls(broker: Broker) -> ssl.SSLContext | None:
    if not (broker.tls_ca or broker.tls_cert):
        return None
    try:
        context = ssl.create_default_context(cafile=broker.tls_ca)
        if broker.tls_cert:
            context.load_cert_chain(broker.tls_cert, broker.tls_key)
    except ssl.SSLError as error:
        raise InputError(f"the TLS files are not PEM certificates with a matching key: {error}") from None
    return context
