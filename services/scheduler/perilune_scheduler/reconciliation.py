"""Keeps a world's events consistent when one build flies again what another has published. It has no bus and no clock.

The later build flies other bits, so something may happen a little sooner or later than clients were told, and so on the
other side of the journal's end. What has happened sooner is published at once. What happens later is not published
twice. Each ship's `sequence` goes on counting the events that were published.
"""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from perilune_shared.wire.messages import Event
from perilune_shared.wire.state import ReconcilerState

_IDENTIFYING_KEYS = ("ship", "kind", "order", "phase", "outcome", "rule", "body", "station")
"""Two events that agree in these tell of the same thing, whatever their times and figures."""
_LONGEST_DELAY = 3_600.0
"""An event that comes more simulated seconds than this after its like was published is taken to be a new one. A second
notice of the same thing does less harm than the loss of a new one."""


class Reconciler:
    def __init__(self, saved: ReconcilerState | None = None) -> None:
        self._awaited = {ship: list(events) for ship, events in saved.awaited.items()} if saved else {}
        self._sequences = dict(saved.sequences) if saved else {}

    def save(self) -> ReconcilerState | None:
        awaited = {ship: list(events) for ship, events in self._awaited.items() if events}
        return ReconcilerState(awaited, dict(self._sequences)) if self._sequences else None

    def reconcile(self, published: list[Event], recomputed: list[Event], despawned: Iterable[str]) -> list[Event]:
        """Compare two flights of one stretch of time. Returns the recomputed events that have yet to be published."""
        early, late = _unpaired(recomputed, published), _unpaired(published, recomputed)
        for event in late:
            self._awaited.setdefault(event["ship"], []).append(event)
        counts = {event["ship"]: event["sequence"] - 1 for event in reversed(recomputed)}
        counts |= {event["ship"]: event["sequence"] for event in published}
        self._sequences |= {event["ship"]: counts[event["ship"]] for event in early + late if event["ship"]}
        early = [self._renumbered(event) for event in early]
        self.forget(despawned)
        return early

    def filter(self, events: list[Event]) -> list[Event]:
        """The events that are to be published, of those that the shards have sent."""
        if not self._sequences:
            return events
        return [self._renumbered(event) for event in events if not self._was_published(event)]

    def forget(self, ships: Iterable[str]) -> None:
        """Forget ships that have left the world. A new ship of the same name counts its events from 1."""
        for ship in ships:
            self._awaited.pop(ship, None)
            self._sequences.pop(ship, None)

    def _was_published(self, event: Event) -> bool:
        awaited = self._awaited.get(event["ship"], [])
        awaited[:] = [one for one in awaited if event["time"] <= one["time"] + _LONGEST_DELAY]
        if twin := next((one for one in awaited if _identity(one) == _identity(event)), None):
            awaited.remove(twin)
        return twin is not None

    def _renumbered(self, event: Event) -> Event:
        if event["ship"] not in self._sequences:
            return event
        self._sequences[event["ship"]] += 1
        return event | {"sequence": self._sequences[event["ship"]]}


def _identity(event: Event) -> tuple[Any, ...]:
    return tuple(repr(event.get(key)) for key in _IDENTIFYING_KEYS)


def _unpaired(events: list[Event], others: list[Event]) -> list[Event]:
    """The events that are left when each of the others has been paired with the earliest that is like it."""
    spare, left = Counter(map(_identity, others)), []
    for event in events:
        spare[identity := _identity(event)] -= 1
        if spare[identity] < 0:
            left.append(event)
    return left
