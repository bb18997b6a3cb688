"""The queue in which clients' requests wait for a tick boundary. It outlasts the generations that serve it."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

from perilune_scheduler.transaction import Transaction
from perilune_shared.wire.public import Refused

Server = TypeVar("Server")
Answer = TypeVar("Answer")


class Submission(NamedTuple):
    """A transaction that waits for a boundary. `done` is set once what it decides is stored."""

    transaction: Transaction
    done: asyncio.Future[None]


@dataclass(frozen=True)
class Task(Generic[Server]):
    """Any other work that needs the world to stand at a boundary, such as a report."""

    work: Callable[[Server], Awaitable[Any]]
    done: asyncio.Future[Any]


class RequestQueue(Generic[Server]):
    """`Server` is the type of whoever takes the requests off the queue, and is handed to each task."""

    def __init__(self) -> None:
        self.submissions: list[Submission] = []
        self.tasks: list[Task[Server]] = []
        self.wakeup = asyncio.Event()
        """It is set whenever the server has something to attend to."""
        self.refusal: str | None = None
        """While this is set, new requests are refused at once with it as the cause."""
        self._open: set[asyncio.Future[Any]] = set()

    async def submit(self, transaction: Transaction) -> None:
        self.submissions.append(Submission(transaction, done := self._new_future()))
        await done

    async def run(self, work: Callable[[Server], Awaitable[Answer]]) -> Answer:
        self.tasks.append(Task(work, done := self._new_future()))
        return await done  # type: ignore[no-any-return]

    async def unless_rejected(self, work: Callable[[], Awaitable[Answer]]) -> Answer:
        """Do work that needs no boundary, but give it up at `reject_all`: its worker may be the one that has died."""
        rejection, working = self._new_future(), asyncio.ensure_future(work())
        try:
            await asyncio.wait([rejection, working], return_when=asyncio.FIRST_COMPLETED)
            return (rejection if rejection.done() else working).result()
        finally:
            rejection.cancel()
            working.cancel()

    async def wait(self, seconds: float | None) -> None:
        """Wait for `wakeup`, but no longer than this."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self.wakeup.wait()

    def reject_all(self, cause: str) -> None:
        """Tell everyone who is waiting, or being served, to ask again."""
        self.submissions, self.tasks = [], []
        for done in list(self._open):
            settle(done, Refused("unavailable", cause))

    def _new_future(self) -> asyncio.Future[Any]:
        if self.refusal:
            raise Refused("unavailable", self.refusal)
        done = asyncio.get_running_loop().create_future()
        self._open.add(done)
        done.add_done_callback(self._open.discard)
        self.wakeup.set()
        return done


def settle(done: asyncio.Future[Any], outcome: Any) -> None:
    """Give a request its answer or its refusal, unless whoever waited for it has gone."""
    if not done.done():
        done.set_exception(outcome) if isinstance(outcome, Refused) else done.set_result(outcome)
