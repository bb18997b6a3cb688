"""What `perilune run`, `record`, `backup` and `restore` ask of the leading scheduler. All are safe to repeat."""

from typing import Annotated

from pydantic import Field, InstanceOf, NonNegativeInt, SkipValidation
from pydantic.dataclasses import dataclass

from perilune_shared.formats import Tag
from perilune_shared.wire.codec import message
from perilune_shared.wire.messages import Event
from perilune_shared.world.limits import MOST_SHARDS
from perilune_shared.world.scenario import Scenario

STORING_SECONDS = 10.0
"""The longest that a `Launch` or a `Restore` waits for its world to be stored, before it is told to ask again."""


@message(Tag.WORLD_CONFIG)
@dataclass(frozen=True)
class WorldConfig:
    """The settings that a world is created with, beside its scenario."""

    id: str
    """The `world_id` that clients see."""
    shards: Annotated[int, Field(ge=1, le=MOST_SHARDS)]
    keep_alive: bool = False
    time_scale: Annotated[float, Field(gt=0)] | None = None
    recorded: bool = False
    """Whether the world is recorded from its start."""


@message(Tag.LAUNCH)
@dataclass(frozen=True)
class Launch:
    """Creates a world. The answer is its `WorldConfig`, which is an older one if this scenario was flying already."""

    build: str
    scenario: InstanceOf[Scenario]
    config: WorldConfig
    replace: bool = False
    workers: int = 1
    """How many workers of each role to wait for."""


@message(Tag.JOIN)
@dataclass(frozen=True)
class Join:
    """Asks for the world's `WorldConfig`. The answer comes once the scenario's ships are in place."""

    build: str


@message(Tag.POLL)
@dataclass(frozen=True)
class Poll:
    """Asks for the events after the first `index`. A `PollReply` comes after a moment, or as soon as the world ends."""

    world_id: str
    index: NonNegativeInt
    leader_epoch: str | None = None
    """The leader epoch of the last reply, by which a store that has been put back to an older copy is noticed."""


@message(Tag.POLL_REPLY)
@dataclass(frozen=True)
class PollReply:
    time: float
    ships: int
    busy: int
    events: SkipValidation[list[Event]]
    index: int
    """How many events there have been up to the last of these, with any that have expired."""
    leader_epoch: str
    last: bool
    """Whether the world has ended and no event is left."""


@message(Tag.FINAL_REPORT)
@dataclass(frozen=True)
class FinalReport:
    """Asks for a `WorldReport` of every ship."""

    world_id: str


@message(Tag.READ_COUNTERS)
@dataclass(frozen=True)
class ReadCounters:
    """Asks for the scheduler's counts of ticks, overruns and the like, by name."""

    world_id: str


@message(Tag.FLUSH_CHUNK)
@dataclass(frozen=True)
class FlushChunk:
    """Starts recording if need be, and ends the present chunk with a checkpoint. The answer is a `ChunkOffset`."""

    world_id: str


@message(Tag.CHUNK_OFFSET)
@dataclass(frozen=True)
class ChunkOffset:
    chunk: int
    """The chunk's number, counted from 0."""
    event_count: int
    """How many events there have been up to the chunk's end."""


@message(Tag.FETCH_CHUNK)
@dataclass(frozen=True)
class FetchChunk:
    """Asks for a chunk by its number. The answer is a `ChunkReply`."""

    world_id: str
    chunk: NonNegativeInt


@message(Tag.CHUNK_REPLY)
@dataclass(frozen=True)
class ChunkReply:
    chunk: bytes | None
    """The encoded `Chunk`, or None if it has not been made yet."""
    ended: bool


@message(Tag.FETCH_BACKUP)
@dataclass(frozen=True)
class FetchBackup:
    """Asks for a copy of the stored world. The answer is an encoded `Backup`, whose events are left to be polled."""

    world_id: str


@message(Tag.RESTORE)
@dataclass(frozen=True)
class Restore:
    """Makes a world, with a new id, from an encoded `Backup`. The answer is its `WorldConfig`."""

    build: str
    world_id: str
    backup: bytes
    replace: bool = False


@message(Tag.UNAVAILABLE)
@dataclass(frozen=True)
class Unavailable:
    """The answer to a request that cannot be served at present."""

    cause: str
    permanent: bool = False
    """Whether the cause is sure to remain until someone acts."""
    transient: bool = False
    """Whether the cause is sure to pass by itself."""


Control = Launch | Join | Poll | FinalReport | ReadCounters | FlushChunk | FetchChunk | FetchBackup | Restore
