"""A queue that serves its lanes in turn, so that a long lane delays only itself."""

from collections import OrderedDict, deque
from collections.abc import Hashable
from typing import Generic, TypeVar

Item = TypeVar("Item")


class FairQueue(Generic[Item]):
    """Each lane is first in, first out. A lane that has been served goes behind all the others."""

    def __init__(self) -> None:
        self._lanes: OrderedDict[Hashable, deque[Item]] = OrderedDict()

    def __bool__(self) -> bool:
        return bool(self._lanes)

    def put(self, lane: Hashable, item: Item) -> None:
        self._lanes.setdefault(lane, deque()).append(item)

    def pop(self) -> Item:
        lane, items = self._lanes.popitem(last=False)
        if len(items) > 1:
            self._lanes[lane] = items
        return items.popleft()
