"""Whether a scheduler's world keeps time, and if it does not, why. `info`, the metrics, /health and the log all say
what is worked out here. Its properties may be read from another thread."""

import asyncio
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import structlog

from perilune_shared.wire.store import RetryingLog

TroubleCode = Literal["store_lost", "store_full", "no_worker", "refused", "fault", "recovering", "slow"]

_STALL_SECONDS = 1.0
"""A clock that has waited this long for its workers stands still. A shorter wait shows only in the lag."""
_STORE_SECONDS = 2.0
"""A store that has not answered for this long is lost. A broker that restarts is back sooner."""
_REVIEW_SECONDS = 0.5
"""How often the trouble is looked at, to log any change in it."""

_log = structlog.get_logger()


class Trouble(NamedTuple):
    """Why a world's clock stands still."""

    code: TroubleCode
    cause: str
    ship: str | None = None

    @property
    def blocks_requests(self) -> bool:
        """Whether requests are refused with the cause. Otherwise they wait, since the world is on its way."""
        return self.code not in ("recovering", "slow")

    @property
    def permanent(self) -> bool:
        return self.code in ("refused", "fault")


@dataclass
class Counters:
    """What has happened since this scheduler began to lead the world."""

    ticks: int = 0
    overruns: int = 0
    """The steps of a paced world that ended after the next tick was due."""
    tick_seconds: float = 0.0
    """The real time spent on flying and storing ticks."""
    lost_seconds: float = 0.0
    """The real time by which a paced clock fell behind, and which it will not make up."""
    guidance_steps: int = 0
    restarts: int = 0
    """The times that an actor was restarted."""
    slips: int = 0
    """The times that an order did not wait for a plan."""
    recoveries: int = 0
    checkpoints: int = 0


class Health:
    def __init__(self, logs: Iterable[RetryingLog]) -> None:
        self._logs, self._clock = tuple(logs), asyncio.get_running_loop().time
        self._logged: Trouble | None = None
        self._troubled_at = 0.0
        self.reset()

    def reset(self) -> None:
        """Forget the world, when it is replaced or another scheduler leads it."""
        self.counters = Counters()
        self.next_tick_due: float | None = None
        """The real time at which the next tick should be flown. None unless the world is paced and running."""
        self.on_change: Callable[[Trouble | None], None] = lambda _: None
        self.reported: Trouble | None = None
        self._wait: tuple[float, Callable[[], Trouble]] | None = None

    @property
    def lag(self) -> float:
        """The real seconds by which the clock is behind its pace."""
        return 0.0 if (due := self.next_tick_due) is None else max(0.0, self._clock() - due)

    @property
    def store_is_full(self) -> bool:
        return any(log.full() for log in self._logs)

    @property
    def trouble(self) -> Trouble | None:
        for log in self._logs:
            if refusal := log.full():
                return Trouble("store_full", f"the store is full: {refusal}")
        if (silence := max(log.silence() for log in self._logs)) > _STORE_SECONDS:
            return Trouble("store_lost", "the store does not answer; the broker must be up, with JetStream on")
        if reported := self.reported:
            return reported
        if (wait := self._wait) and self._clock() - max(wait[0], self.next_tick_due or 0.0) > _STALL_SECONDS:
            return Trouble("slow", "the store is slow to answer") if silence > _STALL_SECONDS / 2 else wait[1]()
        return None

    def report(self, trouble: Trouble | None) -> None:
        """Say that the world cannot be flown at all, or with None that it can again."""
        self.reported = trouble
        self.review()

    def begin_wait(self, explain: Callable[[], Trouble]) -> None:
        """Note that the clock waits for something. If that takes too long, `explain` is asked what it is."""
        self._wait = (self._wait[0] if self._wait else self._clock()), explain

    def end_wait(self) -> None:
        self._wait = None

    def review(self) -> None:
        """Log any change in the trouble, and pass it on."""
        if (trouble := self.trouble) != self._logged:
            if trouble is None:
                _log.info("the world goes on", after=round(self._clock() - self._troubled_at, 1))
            else:
                # An unpaced world has no time to keep, so a long step is no cause for alarm.
                write = _log.warning if trouble.blocks_requests or self.next_tick_due is not None else _log.info
                write("the world stands still", **{key: value for key, value in trouble._asdict().items() if value})
                self._troubled_at = self._troubled_at if self._logged else self._clock()
            self._logged = trouble
        self.on_change(trouble)

    async def watch(self) -> None:
        while True:
            await asyncio.sleep(_REVIEW_SECONDS)
            self.review()
