"""The records that the journal holds, and the metadata that they add up to."""

from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

from perilune_scheduler.cursors import Cursors, LeaderEpoch
from perilune_shared.formats import Tag
from perilune_shared.wire.codec import message
from perilune_shared.wire.control import WorldConfig
from perilune_shared.wire.inputs import Input, Slip
from perilune_shared.wire.messages import Event
from perilune_shared.wire.state import TimelineState
from perilune_shared.world.groups import Group

MOST_RECEIPTS = 10_000
"""A repeat of any of this many latest changes is recognised. Every checkpoint carries their receipts."""


@message(Tag.LEADER_CLAIM)
@dataclass(frozen=True)
class LeaderClaim:
    """Fences off other writers: once it is stored, an append that expects an earlier end of the journal is refused."""

    scheduler: str


@message(Tag.STEP)
@dataclass(frozen=True)
class Step:
    """The world has been flown to `tick`, or has taken in `inputs` there."""

    tick: int
    inputs: list[Input]
    receipts: list[str]
    """The names by which clients' repeats of these inputs are recognised."""
    events: list[Event]
    chunk: bytes | None
    """The step's piece of the recording, encoded, while the world is being recorded."""
    ships: int
    busy: int
    ended: bool
    build: str
    slips: list[Slip] = field(default_factory=list)
    """The orders that did not wait for their plans on the way to `tick`."""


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
    """A hash of the scenario, by which a second launch of it is recognised."""
    setting: dict[str, Any]
    pace: Pace
    recorded: bool
    earlier_events: int
    """The journal's total of events, less this world's count of them. A journal may have held other worlds before."""
    earlier_chunks: int
    """The same for the chunks of a recording."""
    tick: int = 0
    ships: int = 0
    busy: int = 0
    populated: bool = False
    """Whether the scenario's ships, which are the first input, have been taken in."""
    finished: bool = False
    receipts: dict[str, int] = field(default_factory=dict)
    """The tick at which each of the latest changes took effect, by its receipt."""
    epochs: list[LeaderEpoch] = field(default_factory=list)
    """The leader epochs of the events that are kept. The list is replaced, and never changed."""
    imported_events: int = 0
    """How many of the world's first events were never in this journal, since it was restored from a backup."""

    @property
    def ended(self) -> bool:
        return self.finished or self.pace.stopped

    def copy(self) -> "WorldMetadata":
        return replace(self, receipts=dict(self.receipts))

    def apply(self, record: Any) -> None:
        match record:
            case Pace():
                self.pace = record
            case LeaderEpoch():
                self.epochs = Cursors(self.epochs).followed_by(record)
            case Step():
                self.tick, self.ships, self.busy, self.finished = record.tick, record.ships, record.busy, record.ended
                self.recorded, self.populated = record.chunk is not None, self.populated or bool(record.inputs)
                self.receipts.update(dict.fromkeys(record.receipts, record.tick))
                for receipt in list(islice(self.receipts, max(len(self.receipts) - MOST_RECEIPTS, 0))):
                    del self.receipts[receipt]


# Recovery can start from each of the next three records.


@message(Tag.WORLD_CREATED)
@dataclass(frozen=True)
class WorldCreated:
    """A new world takes the place of any other."""

    metadata: WorldMetadata
    groups: list[Group]


@message(Tag.CHECKPOINT_STORED)
@dataclass(frozen=True)
class CheckpointStored:
    """Every shard's part of a checkpoint is in the checkpoint log. The world has gone on since it was taken."""

    after: int
    """The position at which the journal ended when the checkpoint was taken."""
    metadata: WorldMetadata
    timeline: TimelineState
    parts: list[list[int]]
    """For each shard, the positions of its part in the checkpoint log."""
    events: list[Event] = field(default_factory=list)
    """The events that are published together with the checkpoint, when it completes an upgrade."""


@message(Tag.WORLD_RESTORED)
@dataclass(frozen=True)
class WorldRestored:
    """An older copy of a world takes the place of any other, under a new id. It is one record, so that a restore that
    is interrupted has not happened."""

    metadata: WorldMetadata
    """The metadata at the end of `steps`."""
    start: WorldCreated | CheckpointStored
    steps: list[Step]
    events: list[Event]
    """The one event that tells clients of the restore."""


@message(Tag.ARCHIVED_EVENTS)
@dataclass(frozen=True)
class ArchivedEvents:
    """A record of the event archive. Its indices are among the world's events."""

    events: list[Event]
    end: int
    """The index that follows these events."""
    leader_epoch: str
    """The epoch of the last of them, which tells whether they are of the world that the journal holds."""
    unbroken_since: int
    """The records up to this one have every event from this index on."""


Record = LeaderClaim | LeaderEpoch | Step | Pace | WorldCreated | CheckpointStored | WorldRestored | ArchivedEvents
