"""What the journal holds, and the ledger that it adds up to."""

from dataclasses import dataclass, field
from typing import Any

from perilune_shared.formats import Tag
from perilune_shared.wire.codec import message
from perilune_shared.wire.control import WorldConfig
from perilune_shared.wire.inputs import Input
from perilune_shared.wire.messages import Event
from perilune_shared.wire.state import TimelineState
from perilune_shared.world.groups import Group

MOST_RECEIPTS = 10_000


@message(Tag.LEADER_CLAIM)
@dataclass(frozen=True)
class LeaderClaim:
    """From here on, whatever was written for an earlier place in the journal is refused."""

    scheduler: str


@message(Tag.STEP)
@dataclass(frozen=True)
class Step:
    """The world has been flown to `tick`, or has taken in `inputs` there."""

    tick: int
    inputs: list[Input]
    receipts: list[str]
    events: list[Event]
    chunk: bytes | None
    ships: int
    busy: int
    ended: bool
    build: str


@message(Tag.PACE)
@dataclass(frozen=True)
class Pace:
    time_scale: float | None
    paused: bool = False
    stopped: bool = False


@message(Tag.WORLD_METADATA)
@dataclass
class WorldMetadata:
    """All that is known of a world without its shards."""

    config: WorldConfig
    fingerprint: str
    """Of its scenario."""
    setting: dict[str, Any]
    pace: Pace
    recorded: bool
    earlier_events: int
    earlier_chunks: int
    """The journal's totals of these, from the worlds that it held before."""
    tick: int = 0
    ships: int = 0
    busy: int = 0
    populated: bool = False
    """Whether the scenario's cast, which is the first input, has been taken in."""
    finished: bool = False
    receipts: dict[str, int] = field(default_factory=dict)
    """The tick at which each of the latest was honoured."""

    @property
    def ended(self) -> bool:
        return self.finished or self.pace.stopped

    def apply(self, record: Any) -> None:
        match record:
            case Pace():
                self.pace = record
            case Step():
                self.tick, self.ships, self.busy, self.finished = record.tick, record.ships, record.busy, record.ended
                self.recorded, self.populated = record.chunk is not None, self.populated or bool(record.inputs)
                self.receipts.update(dict.fromkeys(record.receipts, record.tick))
                while len(self.receipts) > MOST_RECEIPTS:
                    del self.receipts[next(iter(self.receipts))]


@message(Tag.WORLD_CREATED)
@dataclass(frozen=True)
class WorldCreated:
    """A new world, in place of any other."""

    metadata: WorldMetadata
    groups: list[Group]


@message(Tag.CHECKPOINT_STORED)
@dataclass(frozen=True)
class CheckpointStored:
    """Every shard's part is in the vault. The world went on meanwhile: these are of the moment `after`."""

    after: int
    """A position in the journal."""
    metadata: WorldMetadata
    timeline: TimelineState
    parts: list[list[int]]
    """For each shard, its positions in the vault."""


Record = LeaderClaim | Step | Pace | WorldCreated | CheckpointStored
