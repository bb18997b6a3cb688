"""The events that have been trimmed from the journal. They have a log of their own, so that how long they are kept
depends on events alone, and not on the ticks, inputs and checkpoints that came between them."""

from perilune_scheduler.cursors import Cursors
from perilune_scheduler.persistence.journal import Journal
from perilune_scheduler.persistence.records import ArchivedEvents
from perilune_shared.wire.messages import Event
from perilune_shared.wire.store import Log


class EventArchive:
    """It serves one unbroken run of one world's events, by their indices. Anything older is left to be trimmed."""

    def __init__(self, log: Log, retention: int) -> None:
        """`retention` is how many bytes of events it keeps."""
        self._journal, self._retention = Journal(log), retention
        self._start = self._end = 0

    async def open(self, cursors: Cursors, event_count: int) -> None:
        """Take up the last run, if it belongs to the world that has had these events."""
        await (journal := self._journal).open()
        if journal.totals.events > journal.dropped.events:
            last: ArchivedEvents = await journal.record((await journal.find("events", journal.totals.events - 1))[0])
            if last.end <= event_count and cursors.place(last.end).leader_epoch == last.leader_epoch:
                self._start, self._end = last.unbroken_since, last.end

    def forget(self) -> None:
        self._start = self._end = 0

    @property
    def kept(self) -> range:
        stored = self._journal.totals.events - self._journal.dropped.events
        return range(max(self._start, self._end - stored), self._end)

    async def append(self, index: int, events: list[Event], cursors: Cursors) -> None:
        """Add the events that follow an index. If that is not where the run ends, they begin a new one."""
        journal, start, end = self._journal, self._start if index == self._end else index, index + len(events)
        await journal.append(ArchivedEvents(events, end, cursors.place(end).leader_epoch, start), events=len(events))
        self._start, self._end = start, end
        await journal.trim(*await journal.trim_point(self._retention, journal.position))

    async def events(self, index: int, most: int) -> list[Event]:
        """Some of the events that follow an index which is kept. Raises `Trimmed` if they are trimmed meanwhile."""
        return await self._journal.events(self._journal.totals.events - self._end + index, min(most, self._end - index))
