"""Opens connections to NATS, and says why when it cannot."""

import asyncio
import math
import os
import random
import ssl
from collections import Counter
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any

import structlog
from nats import errors

from perilune_shared.wire.broker import Broker, Unreachable
from perilune_shared.wire.failover import Watch, watch_answers
from perilune_shared.wire.nats_client import NatsClient
from perilune_shared.world.errors import InputError

_RETRY_SECONDS = 0.2
"""The pause between two tries to connect. It is short, since the world stands still meanwhile."""
_CONNECT_SECONDS = 3
"""How long a server has to accept a connection, with any TLS handshake."""
_CLOSE_SECONDS = 1.0
"""How long closing waits for the last messages to be sent, which with a dead server would be for ever."""
_PINGS = {"ping_interval": 2, "max_outstanding_pings": 4}
_CLUSTER_PINGS = {"ping_interval": 1, "max_outstanding_pings": 3}
"""A silent server is given up after 3 to 4 s if there are others to go to, and otherwise after 8 to 10 s."""
_RECONNECTING_SECONDS = 2.0
"""How much later than this client others may be in coming back to a broker that was away."""

log = structlog.get_logger()


class Connection:
    """A client that reconnects for as long as it takes, to each of the broker's servers in turn."""

    def __init__(self, broker: Broker) -> None:
        self.broker, self.client = broker, NatsClient()
        self.troubles: Counter[str] = Counter()
        """How many messages were "dropped", "denied" or "malformed", and how many "disconnections" there were."""
        self.denials: dict[str, str] = {}
        """The broker's words, by the subject that it refused, in lower case. It tells us nowhere else."""
        self.closed = asyncio.Event()
        """Set when the client has given up, as it does on an error from the broker that it does not know."""
        self.on_interruption: list[Callable[[], None]] = []
        """Called when messages in flight may have been lost: on a disconnection, a reconnection or a denial."""
        self.store_answered = asyncio.Event()
        """Set whenever JetStream has done what it was asked, which shows that this server can reach its peers."""
        self._loop = asyncio.get_running_loop()
        self._refusal: asyncio.Future[Exception] = self._loop.create_future()
        self._failed_attempts, self._reconnected_at = 0, -math.inf

    @property
    def settled(self) -> bool:
        """Whether any other client that lost the broker together with this one has had time to come back."""
        return self.client.is_connected and self._loop.time() - self._reconnected_at > _RECONNECTING_SECONDS

    async def move_to_next_server(self) -> None:
        log.info("the world cannot be heard through this server; trying the next", server=self._server)
        await self.client.force_reconnect()

    @property
    def _server(self) -> str:
        url = self.client.connected_url
        return url.netloc.rpartition("@")[2] if url else self.broker.address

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
                random.sample(broker.servers, len(broker.servers)),
                dont_randomize=True,  # or it might go straight back to the server that it has left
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
                error_cb=self._on_error,
                disconnected_cb=self._on_disconnection,
                reconnected_cb=self._on_reconnection,
                closed_cb=self._on_close,
                **_PINGS,  # type: ignore[arg-type]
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
        if len(self.client.servers) > 1:
            self.client.options.update(_CLUSTER_PINGS)
        return opening.exception()  # type: ignore[return-value]

    async def _close(self) -> None:
        self.closed.set()
        with suppress(TimeoutError, OSError, errors.Error):
            async with asyncio.timeout(_CLOSE_SECONDS):
                await self.client.close()

    async def _on_error(self, error: Exception) -> None:
        if not self._refusal.done():
            self._failed_attempts += 1
            if _explain(error)[0] or self._failed_attempts >= len(self.broker.servers):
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
        log.info("the broker is back", broker=self.broker.address, server=self._server)
        self._reconnected_at = self._loop.time()
        self.denials.clear()
        self._interrupt()

    async def _on_close(self) -> None:
        self.closed.set()

    def _interrupt(self) -> None:
        for listener in self.on_interruption:
            listener()


@asynccontextmanager
async def connect(
    broker: Broker, name: str, wait: bool = False, watch: Watch = watch_answers
) -> AsyncIterator[Connection]:
    """Replies come to `_INBOX.<name>.>`, which permissions can keep from everyone else.

    Raises `Unreachable`. With `wait`, it does so only if the broker is there and refuses us. On a cluster, `watch`
    decides when to try another server.
    """
    waiting = False
    while True:
        connection = Connection(broker)
        try:
            if (error := await connection._open(name, f"_INBOX.{name}")) is None:
                watching = asyncio.ensure_future(
                    watch(connection) if connection.client.in_cluster else asyncio.Future()
                )
                try:
                    yield connection
                finally:
                    watching.cancel()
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
