"""What a scheduler hands to a recorder."""

from dataclasses import dataclass
from typing import Any

from perilune_shared.wire.codec import message
from perilune_shared.wire.state import Checkpoint, WorldReport


@message
@dataclass(frozen=True)
class Take:
    """All that was said since the last take, up to a boundary at which every shard stands."""

    time: float
    exchanges: list[list[Any]]
    """Each is a shard, a `Tick` and its `TickDone`."""
    report: WorldReport
    """Of everyone if there is a checkpoint; otherwise of the ships that something happened to, and their new orders."""
    checkpoint: Checkpoint | None
