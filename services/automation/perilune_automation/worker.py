"""The automation worker: answers for its shards on the bus, and runs their long solves beside the rounds."""

from collections.abc import Callable, Container
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

from perilune_automation.blackbox import ROUNDS, THINKER
from perilune_automation.maneuver import Order
from perilune_automation.shard import AutomationShard
from perilune_automation.ship import Ship
from perilune_shared.wire.hosting import Envelope, Host

Suspects = Callable[[], Container[tuple[str, str]]]
"""Gives the ships and orders that may have hung or killed a worker."""


class _Deferred(Future[Any]):
    """Is worked out by whoever asks for its result."""

    def __init__(self, solve: Callable[[], Any]) -> None:
        super().__init__()
        self._solve = solve

    def result(self, timeout: float | None = None) -> Any:
        return self._solve()


class _Thinker(Executor):
    """One shard's use of its worker's thread. A suspect's solve waits until it is due, and then runs alone."""

    def __init__(self, thread: Executor, suspects: Suspects) -> None:
        self._thread, self._suspects, self._wanted = thread, suspects, True

    def submit(self, fly: Callable[..., Any], order: Order, state: Any, ship: Ship) -> Future[Any]:  # type: ignore[override]
        solve, order_id = partial(fly, order, state, ship), str(order.id)
        if (ship.name, order_id) in self._suspects():
            return _Deferred(solve)
        return self._thread.submit(self._think, solve, ship, order_id)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._wanted = False

    def _think(self, solve: Callable[[], Any], ship: Ship, order_id: str) -> Any:
        THINKER.enter(ship.name, order_id, ship.time)
        try:
            return solve() if self._wanted else None
        finally:
            THINKER.leave()


class _Hosted(NamedTuple):
    shard: AutomationShard
    thinker: _Thinker


def automation_host(suspects: Suspects = tuple, thread: Executor | None = None) -> Host[_Hosted]:
    thread = thread or ThreadPoolExecutor(max_workers=1, thread_name_prefix="thinker")

    def open_shard(envelope: Envelope) -> _Hosted:
        thinker = _Thinker(thread, suspects)
        return _Hosted(AutomationShard(envelope.body, thinker), thinker)

    return Host(open_shard, _work, lambda hosted: hosted.thinker.shutdown())


async def _work(hosted: _Hosted, question: Any) -> Any:
    try:
        return hosted.shard.answer(question)
    finally:
        ROUNDS.leave()
