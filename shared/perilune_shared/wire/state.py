"""A whole world at one tick boundary: as it is saved to fly on from, as it is reported, and as it is recorded."""

from dataclasses import dataclass, field
from typing import Any

from perilune_shared.formats import FORMAT, Tag, require_readable
from perilune_shared.wire.codec import message
from perilune_shared.wire.messages import Event, SavedShard, ShardReport
from perilune_shared.world.targets import Publication


@message(Tag.SHARD_PROGRESS)
@dataclass(frozen=True)
class ShardProgress:
    """What the timeline keeps of a shard's last `TickDone`."""

    tick: int = 0
    ships: int = 0
    busy: int = 0
    steady_until: int = 0
    wanted: list[str] = field(default_factory=list)


@message(Tag.RECONCILER_STATE)
@dataclass(frozen=True)
class ReconcilerState:
    """What is left to reconcile, by ship, in a world that one build has recomputed after another had flown it."""

    awaited: dict[str, list[Event]]
    """The events that the earlier build published, and that have not yet happened in the later build's flight."""
    sequences: dict[str, int]
    """The `sequence` of the last event that was published, for each ship whose shard may count otherwise."""


@message(Tag.TIMELINE_STATE)
@dataclass(frozen=True)
class TimelineState:
    """The scheduler's part of a checkpoint."""

    shards: list[ShardProgress]
    news: list[Publication]
    """The publications that are due to their followers at the next boundary."""
    followed: list[str]
    """The targets that are being published."""
    guidance_steps: int
    reconciler: ReconcilerState | None = None


@message(Tag.CHECKPOINT)
@dataclass(frozen=True)
class Checkpoint:
    setting: dict[str, Any]
    tick: int
    timeline: TimelineState
    shards: list[SavedShard]
    format: int = FORMAT
    """The format of the build that took it."""

    def __post_init__(self) -> None:
        require_readable(f"the checkpoint of tick {self.tick}", self.format)


@message(Tag.WORLD_REPORT)
@dataclass(frozen=True)
class WorldReport:
    setting: dict[str, Any]
    tick: int
    shards: list[ShardReport]
    guidance_steps: int


@message(Tag.CHUNK)
@dataclass(frozen=True)
class Chunk:
    """One piece of a recording: all that the shards have said since the last piece, up to a common tick boundary."""

    time: float
    exchanges: list[list[Any]]
    """Each exchange is a shard's number, a `Tick` and its `TickDone`."""
    report: WorldReport
    """With a checkpoint, the report covers every ship. Without, it covers the ships that something happened to, and
    only their recent orders."""
    checkpoint: Checkpoint | None
