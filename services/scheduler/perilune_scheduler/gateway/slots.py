"""Bounds the requests that the gateway has under way, so that nobody's flood shuts anyone else out."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from perilune_shared.wire.public import Refused

SLOTS_PER_VERB = 4_000
"""Each verb has its own slots. A single owner can hold half of them."""


class Slots:
    """An owner may take a slot only while they hold fewer than are free, so those who flood always leave room.

    This is the dynamic threshold of Choudhury and Hahne (1998). Requests that name no owner count as one owner's.
    """

    def __init__(self) -> None:
        self._by_verb: Counter[str] = Counter()
        self._by_owner: Counter[tuple[str, str | None]] = Counter()

    @contextmanager
    def held(self, verb: str, owner: str | None) -> Iterator[None]:
        holder = verb, owner
        if (held := self._by_owner[holder]) >= SLOTS_PER_VERB - self._by_verb[verb]:
            raise Refused("unavailable", f"{held or SLOTS_PER_VERB:,} {verb} requests are under way already")
        self._by_verb[verb] += 1
        self._by_owner[holder] += 1
        try:
            yield
        finally:
            self._by_verb[verb] -= 1
            self._by_owner[holder] -= 1
            if not self._by_owner[holder]:
                del self._by_owner[holder]
