"""Who is in which slot of a shard. Physics and automation each keep one, and change it by the same inputs."""

import heapq
import zlib
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from perilune_shared.world.groups import Group, Numbers


def shard_of(name: str, shards: int) -> int:
    return zlib.crc32(name.encode()) % shards


@lru_cache(maxsize=4)
def _shards_of_members(fleet: str, count: int, shards: int) -> Numbers:
    return np.fromiter((shard_of(f"{fleet}-{number}", shards) for number in range(1, count + 1)), np.int64, count)


@dataclass(frozen=True)
class Members:
    """Some of a group, and the slots that they are in."""

    group: Group
    numbers: Numbers
    slots: Numbers

    @property
    def names(self) -> list[str]:
        return [self.group.member_name(number) for number in self.numbers.tolist()]


class Roster:
    """A ship keeps its slot for life. The lowest free slot is taken first."""

    def __init__(self, shard: int, shards: int, saved: list[Members] | None = None) -> None:
        self._shard, self._shards = shard, shards
        self.slots: dict[str, int] = {}
        self.names: list[str] = []
        """By slot; empty where the slot is free."""
        self._groups: list[Group | None] = []
        self._numbers: list[int] = []
        self._everyone: list[Members] | None = None
        for members in saved or ():
            self._seat(members, members.names)
        self._free = [slot for slot, name in enumerate(self.names) if not name]

    def owns(self, name: str) -> bool:
        """Whether something of this name is, or would be, in this shard."""
        return shard_of(name, self._shards) == self._shard

    def group(self, slot: int) -> Group:
        group = self._groups[slot]
        assert group is not None
        return group

    def add(self, group: Group) -> Members:
        """Seat the members that belong to this shard, except any whose name is taken."""
        if group.count is None or self._shards == 1:
            numbers = group.numbers if self.owns(group.name) else group.numbers[:0]
        else:
            numbers = group.numbers[_shards_of_members(group.name, group.count, self._shards) == self._shard]
        fresh = {name: n for n in numbers.tolist() if (name := group.member_name(n)) not in self.slots}
        reused = [heapq.heappop(self._free) for _ in range(min(len(fresh), len(self._free)))]
        slots = np.concatenate([np.array(reused, np.int64), len(self.names) + np.arange(len(fresh) - len(reused))])
        members = Members(group, np.fromiter(fresh.values(), np.int64), slots)
        self._seat(members, list(fresh))
        return members

    def remove(self, name: str) -> int | None:
        """Returns the slot that it had, if it was here."""
        slot = self.slots.pop(name, None)
        if slot is not None:
            self.names[slot], self._groups[slot], self._everyone = "", None, None
            heapq.heappush(self._free, slot)
        return slot

    def members(self, slots: Numbers | None = None) -> list[Members]:
        """Everyone, or those in the given slots, by group."""
        if slots is None and self._everyone is not None:
            return self._everyone
        by_group: dict[int, list[int]] = {}
        for slot in self.slots.values() if slots is None else slots.tolist():
            by_group.setdefault(id(self._groups[slot]), []).append(slot)
        found = [
            Members(self.group(seated[0]), np.array([self._numbers[slot] for slot in seated]), np.array(seated))
            for seated in by_group.values()
        ]
        if slots is None:
            self._everyone = found
        return found

    def _seat(self, members: Members, names: list[str]) -> None:
        self._everyone, group = None, members.group
        more = int(members.slots.max(initial=-1)) + 1 - len(self.names)
        self.names += [""] * more
        self._groups += [None] * more
        self._numbers += [0] * more
        for name, number, slot in zip(names, members.numbers.tolist(), members.slots.tolist(), strict=True):
            self.slots[name], self.names[slot], self._groups[slot], self._numbers[slot] = slot, name, group, number
