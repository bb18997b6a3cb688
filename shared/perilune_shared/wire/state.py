"""A whole world at one tick: as it is kept to fly on from, and as it is shown."""

from dataclasses import dataclass
from typing import Any

from perilune_shared.wire.codec import message
from perilune_shared.wire.messages import SavedShard, ShardReport


@message
@dataclass(frozen=True)
class Checkpoint:
    setting: dict[str, Any]
    tick: int
    scheduler: dict[str, Any]
    shards: list[SavedShard]
    format: int = 1


@message
@dataclass(frozen=True)
class WorldReport:
    setting: dict[str, Any]
    tick: int
    shards: list[ShardReport]
    guidance_steps: int
