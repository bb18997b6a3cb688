"""Numbers the ships of a recording. Shards speak of slots, which are reused; here each name has one number for good."""

from collections.abc import Iterator

import numpy as np

from perilune._recording.reader import RecordingReader, StoredChunk
from perilune_shared.dynamics.records import SEGMENT, Table
from perilune_shared.wire.inputs import Despawn, Spawn
from perilune_shared.wire.messages import Tick
from perilune_shared.wire.state import Checkpoint
from perilune_shared.world.groups import Group, Kind, Numbers
from perilune_shared.world.roster import Members, Roster

GONE = -1
"""The status of a segment that marks a ship's leaving the world."""


class ShipIndex:
    def __init__(self, first: Checkpoint) -> None:
        self.names: list[str] = []
        self.numbers: dict[str, int] = {}
        self.origins: list[tuple[Group, int]] = []
        """Each ship's group, and its number there."""
        count = len(first.shards)
        self._rosters = [Roster(k, count, saved.members) for k, saved in enumerate(first.shards)]
        self._by_slot = [np.zeros(0, np.int64) for _ in first.shards]
        for k, saved in enumerate(first.shards):
            for members in saved.members:
                self._add(k, members)

    @property
    def population(self) -> int:
        return sum(len(roster.slots) for roster in self._rosters)

    def follow(self, shard: int, tick: Tick) -> list[int]:
        """Take in a tick's inputs, and return the numbers of those that left."""
        roster, left = self._rosters[shard], []
        for change in tick.inputs:
            if isinstance(change, Spawn):
                for group in change.groups:
                    self._add(shard, roster.add(group))
            elif isinstance(change, Despawn) and (slot := roster.remove(change.ship)) is not None:
                left.append(self.numbers[change.ship])
                self._by_slot[shard][slot] = GONE
        return left

    def renumbered(self, shard: int, table: Table) -> Table:
        """A table with each ship's number in place of its slot."""
        table = table.copy()
        table["slot"] = self._by_slot[shard][table["slot"]]
        return table[table["slot"] != GONE]  # type: ignore[no-any-return]

    def trails(self, chunk: StoredChunk, since: float) -> Iterator[tuple[int, Table]]:
        """Follow a chunk that begins at `since`. Yields each exchange's shard, and its segments by ship number."""
        for (shard, tick), trail in zip(chunk.all("tick"), chunk.all("trail"), strict=True):
            left = self.follow(shard, tick)
            partings = np.zeros(len(left), SEGMENT)
            partings["slot"], partings["status"], partings["time"] = left, GONE, since
            yield shard, np.concatenate([partings, self.renumbered(shard, trail)])

    def name(self, shard: int, slot: int) -> str:
        return self._rosters[shard].names[slot]

    def listing(self) -> list[str]:
        """Every name, in a result's order."""
        keys = [(group.name, member) for group, member in self.origins]
        return [name for _, name in sorted(zip(keys, self.names, strict=True))]

    def members(self, numbers: Numbers) -> list[Members]:
        """These ships as a report lists them, with their numbers for slots."""
        by_group: dict[int, list[int]] = {}
        for number in numbers.tolist():
            by_group.setdefault(id(self.origins[number][0]), []).append(number)
        return [
            Members(self.origins[some[0]][0], np.array([self.origins[one][1] for one in some]), np.array(some))
            for some in by_group.values()
        ]

    def _add(self, shard: int, members: Members) -> None:
        more = int(members.slots.max(initial=-1)) + 1 - len(self._by_slot[shard])
        if more > 0:
            self._by_slot[shard] = np.concatenate([self._by_slot[shard], np.full(more, GONE)])
        for name, member, slot in zip(members.names, members.numbers.tolist(), members.slots.tolist(), strict=True):
            number = self.numbers.setdefault(name, len(self.names))
            self.names[number : number + 1], self.origins[number : number + 1] = [name], [(members.group, member)]
            self._by_slot[shard][slot] = number


def everyone(reader: RecordingReader) -> dict[str, Kind]:
    """The kind of every ship, station and gate that was ever in the world, in a result's order."""
    chunks = reader.chunks()
    ships = ShipIndex(next(chunks).one("checkpoint"))
    for chunk in chunks:
        for shard, tick in chunk.all("tick"):
            ships.follow(shard, tick)
    return {name: ships.origins[ships.numbers[name]][0].kind for name in ships.listing()}
