"""Weighs the accusations that automation workers bring when they start again. It has no bus and no clock.

Recomputation is exact, so an order that killed a worker does so again at the very same wake-up, and a bystander is
not there twice.
"""

from collections import deque

from perilune_shared.wire.inputs import Condemn
from perilune_shared.wire.presence import Accusation, Beat

_REMEMBERED = 256


class Watchdog:
    def __init__(self) -> None:
        self.verdicts: list[Condemn] = []
        """Those that have yet to be admitted."""
        self.suspects: deque[tuple[str, str]] = deque(maxlen=_REMEMBERED)
        self._strikes: deque[tuple[str, str, float]] = deque(maxlen=_REMEMBERED)
        self._accusers: deque[str] = deque(maxlen=_REMEMBERED)

    def hear(self, beat: Beat) -> None:
        if beat.accusations and beat.name not in self._accusers:
            self._accusers.append(beat.name)
            for accusation in beat.accusations:
                self._weigh(accusation)

    def acquit(self) -> None:
        """Forget every order, as they were another world's."""
        self.verdicts.clear()
        self.suspects.clear()
        self._strikes.clear()

    def _weigh(self, accusation: Accusation) -> None:
        wake_up = accusation.ship, accusation.order_id, accusation.time
        self.suspects.append(wake_up[:2])
        if accusation.evidence == "proof" or (accusation.evidence == "alone" and wake_up in self._strikes):
            self.verdicts.append(Condemn(*wake_up, accusation.reason))
        elif accusation.evidence == "alone":
            self._strikes.append(wake_up)
