"""The heartbeats by which a world's workers and its leader know of each other, and a worker's side of that exchange.

The messages are validated, so a malformed one fails to decode.
"""

import asyncio
import hashlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field
from pydantic.dataclasses import dataclass

from perilune_shared.formats import Tag
from perilune_shared.wire import subjects
from perilune_shared.wire.broker import Unreachable
from perilune_shared.wire.bus import Bus, Handler, NoSubscriber, Unanswered
from perilune_shared.wire.codec import Garbled, message
from perilune_shared.wire.hosting import Host

HEARTBEAT_SECONDS = 0.2
"""The period of the workers' heartbeats and of the leader's. One period of the leader's is a round."""

_LEADERLESS_SECONDS = 1.0
"""A leaving worker that hears no leader for this long has nobody to hand over to."""
_HANDOVER_SECONDS = 8.0
"""The longest that a leaving worker waits for its shards to be taken away. Docker kills it after 10 s."""
_FAULT_REPORT_ROUNDS = 10
"""A worker repeats its fault reports for this many rounds. If all are lost, the fault recurs and is reported again."""
_PROBE_SECONDS = 0.1
"""How long the broker has to say that a worker is gone. It is under a round, so that the next probe is not late."""

_Generation = Annotated[int, Field(ge=0, lt=2**63)]


@message(Tag.FAULT_REPORT)
@dataclass(frozen=True)
class FaultReport:
    """Names an order that an automation worker was running when it hung or crashed."""

    ship: str
    order_id: str
    time: float
    reason: str
    kind: Literal["hang", "crash"]
    """A hang is certainly the order's fault. A crash may not be."""


@message(Tag.WORKER_HEARTBEAT)
@dataclass(frozen=True)
class WorkerHeartbeat:
    role: Literal["physics", "automation"]
    name: Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,64}$")]
    """The name of this process, which no other will ever have. The scheduler makes a subject of it."""
    build: str
    generation: _Generation
    state: Literal["starting", "ready", "leaving"] = "ready"
    succeeds: str = ""
    """The name of the dead worker that this one was started in place of."""
    faults: tuple[FaultReport, ...] = ()
    stuck_on: tuple[str, str] | None = None
    """The ship and the order that the worker has been running for a whole heartbeat, if there is one."""


@message(Tag.LEADER_HEARTBEAT)
@dataclass(frozen=True)
class LeaderHeartbeat:
    """Its fields keep their names for good, since a worker of any build must read it to learn that it is refused."""

    leader: str
    build: str
    generation: _Generation
    seated: tuple[str, ...]
    """The workers that are assigned shards."""
    suspects: tuple[tuple[str, str], ...] = ()
    """It is always empty, and is sent because the first release's workers expect it."""


@message(Tag.PROBE)
@dataclass(frozen=True)
class Probe:
    """Asks the broker, not the worker, whether a worker is still there. The worker ignores it."""


async def has_disconnected(bus: Bus, subject: str) -> bool:
    """Whether the broker says that nobody listens at a worker's subject, as it does at once when a process has ended.

    That is never so of a worker that is only busy, starved or frozen. It is not said either while some other client,
    such as a monitor, has a wildcard subscription that covers the subject; then only the heartbeats tell.
    """
    try:
        await bus.request(subject, Probe(), _PROBE_SECONDS)
    except Unanswered as silence:
        return isinstance(silence, NoSubscriber)
    return False


class Member:
    """A physics or automation worker's membership of a world: it sends heartbeats, and heeds the leader's."""

    def __init__(self, world: str, heartbeat: WorkerHeartbeat, host: Host[Any]) -> None:
        self._world, self._heartbeat, self._host = world, heartbeat, host
        self._leader: LeaderHeartbeat | None = None
        self._heard, self._rounds = asyncio.Event(), 0

    async def send_heartbeats(self, bus: Bus, running: Callable[[], tuple[str, str] | None] = lambda: None) -> None:
        """This may run in a thread of its own, with a bus of its own, so that a busy worker is not taken for dead.

        `running` gives the ship and the order that the worker is running at the moment.
        """
        now = None
        while True:
            before, now = now, running()
            await self._send_heartbeat(bus, stuck_on=now if now == before else None)
            await asyncio.sleep(HEARTBEAT_SECONDS)

    async def join(self, bus: Bus, handler: Handler) -> None:
        async def handle(request: Any) -> Any:
            return None if isinstance(request, Probe) else await handler(request)

        await bus.subscribe(subjects.worker(self._world, self._heartbeat.role, self._heartbeat.name), handle)
        await bus.subscribe(subjects.leader_heartbeat(self._world), partial(self._on_leader_heartbeat, bus))
        self._heartbeat = replace(self._heartbeat, state="ready")
        await self._send_heartbeat(bus)

    async def stay(self) -> None:
        """Wait until cancelled. Raises `Unreachable` if the leader is of another build."""
        while True:
            require_build(await self._next_leader_heartbeat(), self._heartbeat.build)

    async def hand_over(self, bus: Bus) -> None:
        """Returns once the worker's shards have been checkpointed and taken away, or if no leader does that soon."""
        self._heartbeat = replace(self._heartbeat, state="leaving")
        await self._send_heartbeat(bus)
        with suppress(TimeoutError):
            async with asyncio.timeout(_HANDOVER_SECONDS):
                while True:
                    leader = await asyncio.wait_for(self._next_leader_heartbeat(), _LEADERLESS_SECONDS)
                    if self._heartbeat.name not in leader.seated:
                        return

    async def _next_leader_heartbeat(self) -> LeaderHeartbeat:
        self._heard.clear()
        await self._heard.wait()
        assert self._leader is not None
        return self._leader

    async def _send_heartbeat(self, bus: Bus, stuck_on: tuple[str, str] | None = None) -> None:
        heartbeat = replace(self._heartbeat, generation=self._host.generation, stuck_on=stuck_on)
        await bus.publish(subjects.worker_heartbeat(self._world), heartbeat)

    async def _on_leader_heartbeat(self, bus: Bus, heartbeat: Any) -> None:
        if not isinstance(heartbeat, LeaderHeartbeat):
            raise Garbled(f"a {type(heartbeat).__name__} is not a leader's heartbeat")
        earlier, self._leader = self._leader, heartbeat
        self._rounds += 1
        if self._rounds == _FAULT_REPORT_ROUNDS:
            self._heartbeat = replace(self._heartbeat, faults=())
        self._host.fence(heartbeat.generation)
        self._heard.set()
        if earlier is None or earlier.leader != heartbeat.leader:
            await self._send_heartbeat(bus)


def require_build(leader: LeaderHeartbeat, build: str) -> None:
    if leader.build != build:
        raise Unreachable(
            f"the world's scheduler runs build {leader.build}, and refuses this one, {build}. "
            "Install the same release everywhere, or stop the schedulers and start them again from this build."
        )


@cache
def this_build() -> str:
    """A hash of the source that decides a flight's bits and a message's meaning."""
    digest = hashlib.sha256()
    for package in ("perilune_shared", "perilune_physics", "perilune_automation", "perilune_scheduler"):
        for source in sorted(Path(str(files(package))).rglob("*.py")):
            digest.update(source.read_bytes())
    return digest.hexdigest()[:12]
