"""Who is in which row of a report's snapshots, once its shards' are laid end to end."""

import numpy as np

from perilune_shared.wire.messages import ShardReport
from perilune_shared.world.groups import Kind


class RowIndex:
    """It keeps no object for a ship but its name, so that a large fleet gives the garbage collector no work."""

    def __init__(self, shards: list[ShardReport]) -> None:
        count, offset = sum(len(shard.snapshots) for shard in shards), 0
        self.groups, self.numbers, ranks = np.empty(count, object), np.zeros(count, np.int64), np.zeros(count, np.int64)
        names = sorted({members.group.name for shard in shards for members in shard.members})
        rank_of = {name: rank for rank, name in enumerate(names, 1)}
        for shard in shards:
            for members in shard.members:
                rows = offset + np.searchsorted(shard.snapshots["slot"], members.slots)
                self.groups[rows], self.numbers[rows] = members.group, members.numbers
                ranks[rows] = rank_of[members.group.name]
            offset += len(shard.snapshots)
        order = np.lexsort((self.numbers, ranks))
        order = order[ranks[order] > 0]  # a report of chosen ships may keep the snapshots of others
        listed = zip(self.groups[order], self.numbers[order].tolist(), order.tolist(), strict=True)
        self.rows: dict[str, int] = {group.member_name(number): row for group, number, row in listed}
        """Each name's row, with a fleet's members in the order of their numbers."""

    def of_kind(self, kind: Kind) -> dict[str, int]:
        return {name: row for name, row in self.rows.items() if self.groups[row].kind == kind}
