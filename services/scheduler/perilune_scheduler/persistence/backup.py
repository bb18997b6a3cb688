"""A copy of all that is stored of a world."""

from dataclasses import dataclass, field

from perilune_scheduler.persistence.records import CheckpointStored, Step, WorldCreated, WorldMetadata
from perilune_shared.formats import Tag
from perilune_shared.wire.codec import decode, message
from perilune_shared.world.setting import build_world


@message(Tag.BACKUP)
@dataclass(frozen=True)
class Backup:
    """It has the world's last recovery point and the steps since, so making one needs no worker and stops no clock."""

    metadata: WorldMetadata
    """The metadata at the end of `steps`."""
    start: WorldCreated | CheckpointStored
    shards: list[bytes]
    """Each encoded `SavedShard`, if `start` is a checkpoint."""
    steps: list[Step]
    event_count: int
    first_event: int
    """The index of the first event in `event_pages`. They run from there to `event_count`."""
    event_pages: list[bytes] = field(default_factory=list)
    """Each page is an encoded list of events."""

    def require_loadable(self) -> None:
        """Raises `InputError` if this build cannot decode the shards or build the world, before any is replaced."""
        build_world(self.metadata.setting)
        for shard in self.shards:
            decode(shard)
