"""JetStream's API for one stream, which is made when it is found to be missing. One that exists is only checked.

It speaks through the bus, whose requests end as soon as the broker is lost, and name a denial. It uses no consumer and
no watch, since neither outlasts a broker's restart dependably, and nothing newer than NATS 2.9.
"""

import json
from typing import Any, NamedTuple

import structlog

from perilune_shared.wire.bus import Unanswered
from perilune_shared.wire.nats_bus import NatsBus
from perilune_shared.wire.store import StoreFault, StoreFull
from perilune_shared.wire.stream_settings import CLUSTER_REPLICAS, Config, StreamSpec

Answer = dict[str, Any]

_WAIT = 5.0
_REPLICATED_APPEND_WAIT = 3.0
"""Less than the shortest election, so that waiting for an append that was dropped adds nothing to an outage."""
_CLUSTER_SENDS = 5
"""A cluster drops requests during an election, so one that is harmless to repeat is sent again every second."""

# JetStream's error codes.
NO_MESSAGE, NO_SEQUENCE, NOT_DELETED, NO_STREAM, WRONG_LAST_SEQUENCE = 10037, 10043, 10057, 10059, 10071
_NO_PEERS, _NAME_IN_USE, _NOT_CLUSTERED = 10005, 10058, 10074
_PASSING = {
    None,  # Raft's own errors, such as "not leader", have no code
    10008,  # the cluster is unavailable
    10009,  # this server does not lead
    10063,  # a replica is out of step
    10118,  # the stream is offline
    10164,  # another append is under way
}
_NO_ROOM = {
    10002,  # the account's limit
    10023,  # the server's limit
    10028,  # there is no memory for a new stream
    10047,  # there is no storage for a new stream
}
_WRITE_FAILED, _NO_ROOM_WORDS = 10077, ("maximum bytes", "maximum messages", "no space left")
"""One code covers every write that fails. These words in its description mean a stream's own limit, or a full disk."""

_log = structlog.get_logger()


class StreamState(NamedTuple):
    """What one server says of a stream."""

    kept: range
    majority_heard: float | None
    """How many seconds ago it last heard from a majority, if it leads a replicated stream."""


class _Refusal(StoreFault):
    def __init__(self, code: int, message: str) -> None:
        super().__init__(message)
        self.code = code


class Stream:
    """Its methods raise `Unanswered` or `StoreFault`, and return None for an error whose code is `expected`."""

    def __init__(self, bus: NatsBus, spec: StreamSpec) -> None:
        self._bus, self._spec = bus, spec
        self._config: Config = {}
        self._warnings: set[str] = set()

    @property
    def replicated(self) -> bool:
        """As it was at the last look."""
        return bool(self._config.get("num_replicas", 1) > 1)

    async def publish(self, entry: bytes, headers: dict[str, str], *expected: int) -> Answer | None:
        wait = _REPLICATED_APPEND_WAIT if self.replicated else _WAIT
        return self._checked(await self._bus.exchange(self._spec.subject, entry, wait, headers or None), expected)

    async def ask(self, verb: str, request: dict[str, Any], *expected: int) -> Answer | None:
        subject, sends = (
            f"$JS.API.STREAM.{verb}.{self._spec.name}",
            _CLUSTER_SENDS if self._bus.client.in_cluster else 1,
        )
        return self._checked(
            await self._bus.exchange(subject, json.dumps(request).encode(), _WAIT, sends=sends), expected
        )

    async def look(self) -> StreamState:
        answer = await self.ask("INFO", {}, NO_STREAM) or await self._create()
        if (config := answer["config"]) != self._config:
            if faults := "; ".join(self._spec.faults(config)):
                raise StoreFault(f"stream {self._spec.name} exists and cannot be used: {faults}")
            client = self._bus.client
            for risk in self._spec.risks(config, client.cluster_size, client.server_version):
                self._warn("a stream's settings put the world at risk", risk)
            self._config = config
        kept = range(max(answer["state"]["first_seq"], 1), answer["state"]["last_seq"] + 1)
        return StreamState(kept, _majority_heard(answer.get("cluster", {})))

    async def _create(self) -> Answer:
        """A cluster is taken to have three servers, some perhaps still starting, unless it is known to have two."""
        client = self._bus.client
        replicas = self._spec.replicas or (CLUSTER_REPLICAS if client.in_cluster else 1)
        try:
            return await self._create_with(replicas)
        except _Refusal as refusal:
            if refusal.code not in (_NO_PEERS, _NOT_CLUSTERED):
                raise
            if not self._spec.replicas and (refusal.code == _NOT_CLUSTERED or client.cluster_size == 2):
                self._warn("a stream has only one replica", "the cluster has fewer than three servers")
                return await self._create_with(1)
            if refusal.code == _NOT_CLUSTERED:
                raise StoreFault(f"--replicas {replicas} needs a cluster, and the broker is a lone server") from None
            advice = f"{replicas} replicas need as many servers with room; start them, or give a lower --replicas"
            self._warn("a stream cannot be made yet", f"{advice} ({refusal})")
            raise Unanswered(self._spec.name) from None

    async def _create_with(self, replicas: int) -> Answer:
        if (answer := await self.ask("CREATE", self._spec.config(replicas), _NAME_IN_USE)) is None:
            raise Unanswered(self._spec.name)  # another scheduler was first, and the next look will find its stream
        return answer

    def _checked(self, reply: bytes, expected: tuple[int, ...]) -> Answer | None:
        answer: Answer = json.loads(reply)
        if "error" not in answer:
            return answer
        if (code := answer["error"].get("err_code")) in expected:
            return None
        if code in _PASSING:
            raise Unanswered(self._spec.name)
        cause = f"JetStream refused stream {self._spec.name}: {answer['error'].get('description')}"
        if code in _NO_ROOM or (code == _WRITE_FAILED and any(words in cause for words in _NO_ROOM_WORDS)):
            raise StoreFull(cause)
        raise _Refusal(code, cause)

    def _warn(self, event: str, cause: str) -> None:
        if cause not in self._warnings:
            self._warnings.add(cause)
            _log.warning(event, stream=self._spec.name, cause=cause)


def _majority_heard(group: Answer) -> float | None:
    """JetStream gives each follower's silence in nanoseconds, and 0 for one that it has never heard."""
    followers = group.get("replicas") or []
    silences = sorted(follower["active"] / 1e9 for follower in followers if follower.get("active"))
    needed = (len(followers) + 1) // 2
    return silences[needed - 1] if group.get("leader") and 0 < needed <= len(silences) else None
