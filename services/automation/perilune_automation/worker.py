"""The automation worker: answers for its shards on the bus, and gives each a thread for long solves."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

from perilune_automation.shard import AutomationShard
from perilune_shared.wire.hosting import Envelope, Host


class _Hosted(NamedTuple):
    shard: AutomationShard
    thinker: ThreadPoolExecutor


def automation_host() -> Host[_Hosted]:
    return Host(_open, _work, _close)


def _open(envelope: Envelope) -> _Hosted:
    thinker = ThreadPoolExecutor(max_workers=1, thread_name_prefix="thinker")
    return _Hosted(AutomationShard(envelope.body, thinker), thinker)


async def _work(hosted: _Hosted, question: Any) -> Any:
    return hosted.shard.answer(question)


def _close(hosted: _Hosted) -> None:
    hosted.thinker.shutdown(wait=False, cancel_futures=True)
