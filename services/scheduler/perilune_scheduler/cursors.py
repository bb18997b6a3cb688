"""The cursors by which clients know a world's events. It has no bus and no clock.

Inside the scheduler, a place among the events is an index: how many events come before it. A cursor is the same number
until the world is restored from an older copy of itself. Then clients may hold cursors of events that were lost, so the
cursors jump past any that can have been given out.

A store that was put back by hand, with every process stopped, looks no different from one that was only shut down. For
that case each event also has a leader epoch, as a record has in Kafka: the random id of the generation that stored it.
A client that sends it back with its cursor is refused unless this world had the very event that it last saw.
"""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import NamedTuple

from perilune_shared.formats import Tag
from perilune_shared.wire.codec import message
from perilune_shared.wire.messages import Event


@message(Tag.LEADER_EPOCH)
@dataclass(frozen=True)
class LeaderEpoch:
    """Begins a run of events that one generation stored."""

    id: str
    index: int
    """How many events came before."""
    cursor: int
    """One less than the cursor of its first event."""


_BEFORE_ANY = LeaderEpoch("", 0, 0)
"""The epoch of a recording's events, and of those that were stored in format 1."""


class Place(NamedTuple):
    """The place after some event, as a client knows it."""

    cursor: int
    leader_epoch: str


@dataclass(frozen=True)
class Cursors:
    """Converts between indices and cursors, by a world's leader epochs."""

    epochs: Sequence[LeaderEpoch] = ()

    def place(self, index: int) -> Place:
        epoch = self._last_epoch("index", index)
        return Place(epoch.cursor + index - epoch.index, epoch.id)

    def index(self, cursor: int, leader_epoch: str | None = None) -> int | None:
        """The index of a cursor that is not past the newest. None if it is that of an event which has been lost."""
        epoch = self._last_epoch("cursor", cursor)
        place = self.place(index := epoch.index + cursor - epoch.cursor)
        return index if place.cursor == cursor and leader_epoch in (None, place.leader_epoch) else None

    def stamped(self, event: Event, index: int) -> Event:
        """The event that follows an index, with its own cursor and leader epoch."""
        return event | self.place(index + 1)._asdict()

    def followed_by(self, epoch: LeaderEpoch) -> list[LeaderEpoch]:
        """The epochs with one more. One that has had no event is dropped."""
        return [*(earlier for earlier in self.epochs if earlier.index < epoch.index), epoch]

    def since(self, index: int) -> list[LeaderEpoch]:
        """The epochs that are needed for the places from an index on."""
        return list(self.epochs[max(bisect_left(self.epochs, index, key=attrgetter("index")) - 1, 0) :])

    def _last_epoch(self, key: str, before: int) -> LeaderEpoch:
        count = bisect_left(self.epochs, before, key=attrgetter(key))
        return self.epochs[count - 1] if count else _BEFORE_ANY
