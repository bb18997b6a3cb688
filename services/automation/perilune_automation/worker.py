"""The automation worker: answers for its shards on the bus."""

from typing import Any

from perilune_automation.runtime.blackbox import BLACK_BOX
from perilune_automation.runtime.planning import Planners
from perilune_automation.shard import AutomationShard
from perilune_shared.wire.hosting import FetchSave, Host


def automation_host(planners: Planners | None = None) -> Host[AutomationShard]:
    return Host(lambda envelope: AutomationShard(envelope.body, planners), _work, lambda shard: shard.planning.close())


async def _work(shard: AutomationShard, question: Any) -> Any:
    try:
        return shard.finish_save() if isinstance(question, FetchSave) else shard.answer(question)
    finally:
        BLACK_BOX.leave()
