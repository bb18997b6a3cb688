"""Which workers are alive, and which have shards. It has no bus and no clock."""

from typing import NamedTuple

from perilune_shared.wire.presence import Beat

MOST_SILENCE = 10
"""In musters. They are counted as they come back from the broker, so no worker is blamed for the broker's absence."""


class Seating(NamedTuple):
    physics: tuple[str, ...] = ()
    automation: tuple[str, ...] = ()

    @property
    def names(self) -> tuple[str, ...]:
        return self.physics + self.automation


class Crew:
    def __init__(self) -> None:
        self.musters = 0
        self.newest_generation = 0
        """That any worker has seen."""
        self._members: dict[str, tuple[Beat, int]] = {}

    def hear(self, beat: Beat) -> None:
        self._members.pop(beat.succeeds, None)
        self._members[beat.name] = (beat, self.musters)
        self.newest_generation = max(self.newest_generation, beat.generation)

    def count_muster(self, most_silence: int) -> None:
        self.musters += 1
        self._members = {name: one for name, one in self._members.items() if self.musters - one[1] <= most_silence}

    def names(self, role: str, state: str = "willing") -> list[str]:
        return sorted(name for name, (beat, _) in self._members.items() if (beat.role, beat.state) == (role, state))

    def missing(self, each: int = 1) -> list[str]:
        """The roles that have too few."""
        return [role for role in Seating._fields if len(self.names(role)) < each]

    def seating(self, shards: int) -> Seating:
        return Seating(*(tuple(self.names(role)[:shards]) for role in Seating._fields))

    def lost(self, seating: Seating) -> list[str]:
        return [name for name in seating.names if name not in self._members]
