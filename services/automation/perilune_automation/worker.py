"""The automation worker: answers for its shards on the bus."""

from typing import Any

from perilune_automation.runtime.blackbox import ROUNDS
from perilune_automation.shard import AutomationShard
from perilune_shared.wire.hosting import Host


def automation_host() -> Host[AutomationShard]:
    return Host(lambda envelope: AutomationShard(envelope.body), _work, lambda shard: None)


async def _work(shard: AutomationShard, question: Any) -> Any:
    try:
        return shard.answer(question)
    finally:
        ROUNDS.leave()
