"""Which workers are alive, and which of them get shards. It has no bus and no clock."""

from typing import NamedTuple

from perilune_shared.wire.heartbeats import WorkerHeartbeat

_OVERDUE_ROUNDS = 2
"""A heartbeat is overdue when this many rounds have begun since the last. One may begin at once, by chance."""
_SILENT_ROUNDS = 4
"""A stall is laid to a worker that has missed this many rounds, which is most of the stall's first second."""


class ShardAssignment(NamedTuple):
    """The workers of each role that have shards. Shard k is on the k-th of each, counting round."""

    physics: tuple[str, ...] = ()
    automation: tuple[str, ...] = ()

    @property
    def names(self) -> tuple[str, ...]:
        return self.physics + self.automation


class Membership:
    """Time is counted in rounds: the leader's own heartbeats, as they come back from the broker. So no worker is taken
    for dead while it is the broker that is away."""

    def __init__(self) -> None:
        self.rounds = 0
        self.newest_generation = 0
        """The highest generation that any worker has seen."""
        self._members: dict[str, tuple[WorkerHeartbeat, int]] = {}
        """Each worker's last heartbeat, and the round in which it came."""

    def observe(self, heartbeat: WorkerHeartbeat) -> None:
        self._members.pop(heartbeat.succeeds, None)
        self._members[heartbeat.name] = (heartbeat, self.rounds)
        self.newest_generation = max(self.newest_generation, heartbeat.generation)

    def count_round(self, most_missed: int) -> None:
        """Begin the next round, and forget the workers that have missed too many."""
        self.rounds += 1
        self._members = {name: one for name, one in self._members.items() if self.rounds - one[1] <= most_missed}

    def overdue(self) -> list[WorkerHeartbeat]:
        """The last heartbeat of each worker whose next is overdue."""
        return [last for last, heard_in in self._members.values() if self.rounds - heard_in >= _OVERDUE_ROUNDS]

    def remove_if_overdue(self, name: str) -> None:
        if any(last.name == name for last in self.overdue()):
            del self._members[name]

    def names(self, role: str, state: str = "ready") -> list[str]:
        return sorted(name for name, (last, _) in self._members.items() if (last.role, last.state) == (role, state))

    def missing(self, each: int = 1) -> list[str]:
        """The roles that have fewer than `each` workers ready."""
        return [role for role in ShardAssignment._fields if len(self.names(role)) < each]

    def assignment(self, shards: int) -> ShardAssignment:
        return ShardAssignment(*(tuple(self.names(role)[:shards]) for role in ShardAssignment._fields))

    def silent(self, assignment: ShardAssignment) -> list[WorkerHeartbeat]:
        """The last heartbeat of each assigned worker that has missed several, but is not yet taken for dead."""
        return [last for last, heard_in in self._assigned(assignment) if self.rounds - heard_in >= _SILENT_ROUNDS]

    def stuck_orders(self, assignment: ShardAssignment) -> list[tuple[str, str]]:
        return [last.stuck_on for last, _ in self._assigned(assignment) if last.stuck_on]

    def _assigned(self, assignment: ShardAssignment) -> list[tuple[WorkerHeartbeat, int]]:
        return [member for name in assignment.names if (member := self._members.get(name))]

    def lost(self, assignment: ShardAssignment) -> list[str]:
        return [name for name in assignment.names if name not in self._members]
