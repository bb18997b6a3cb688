"""Where requests wait for a tick boundary. It outlasts the generations that serve it."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from perilune_shared.wire.control import NotNow
from perilune_shared.wire.inputs import Input
from perilune_shared.wire.public import Refused

if TYPE_CHECKING:
    from perilune_scheduler.generation import Generation


@dataclass
class Vitals:
    """Counts since this scheduler took the world up."""

    ticks: int = 0
    overruns: int = 0
    """Steps of a paced world that ended after the next tick was due."""
    tick_seconds: float = 0.0
    """Real time spent on those ticks."""
    guidance_steps: int = 0
    restarts: int = 0
    """Of actors."""
    recoveries: int = 0
    checkpoints: int = 0


class Submission(NamedTuple):
    inputs: list[Input]
    receipt: str | None
    done: asyncio.Future[float]


class Errand(NamedTuple):
    work: Callable[["Generation"], Awaitable[Any]]
    done: asyncio.Future[Any]


class Desk:
    def __init__(self) -> None:
        self.submissions: list[Submission] = []
        self.errands: list[Errand] = []
        self.vitals = Vitals()
        self.trouble: NotNow | None = None
        """Why nothing is being served, if that is more than a recovery."""
        self.recorder_heard = asyncio.get_running_loop().time()
        self.bell, self.ended = asyncio.Event(), asyncio.Event()
        self._open: set[asyncio.Future[Any]] = set()

    async def submit(self, inputs: list[Input], receipt: str | None) -> float:
        self.submissions.append(Submission(inputs, receipt, done := self._ticket()))
        return await done  # type: ignore[no-any-return]

    async def run(self, work: Callable[["Generation"], Awaitable[Any]]) -> Any:
        self.errands.append(Errand(work, done := self._ticket()))
        return await done

    async def wait(self, seconds: float | None) -> None:
        """Until the bell rings, or for so long."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self.bell.wait()

    def turn_away(self, cause: str) -> None:
        """Everyone who is waiting or being served is to ask again."""
        self.submissions, self.errands = [], []
        for done in list(self._open):
            settle(done, Refused("unavailable", cause))

    def _ticket(self) -> asyncio.Future[Any]:
        if self.trouble:
            raise Refused("unavailable", self.trouble.cause)
        done = asyncio.get_running_loop().create_future()
        self._open.add(done)
        done.add_done_callback(self._open.discard)
        self.bell.set()
        return done


def settle(done: asyncio.Future[Any], outcome: Any) -> None:
    """Unless whoever waited for it has gone."""
    if not done.done():
        done.set_exception(outcome) if isinstance(outcome, Refused) else done.set_result(outcome)
