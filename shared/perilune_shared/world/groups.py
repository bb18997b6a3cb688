"""Ships as the workers hear of them. A fleet travels as one table and its spreads; a lone ship is a group too."""

import hashlib
import math
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from perilune_shared.world.tables import Location, dotted

Kind = Literal["ship", "station", "jumpgate"]
Numbers = NDArray[np.int64]
"""Members of a group, counted from 1."""


@dataclass(frozen=True)
class Spread:
    """A number that each member of a fleet draws for itself."""

    path: list[str | int]
    shape: Literal["uniform", "normal"]
    first: float
    """The minimum, or the mean."""
    second: float
    """The maximum, or the standard deviation."""

    @property
    def key(self) -> str:
        return dotted(tuple(self.path))


@dataclass(frozen=True)
class Group:
    kind: Kind
    name: str
    table: dict[str, Any]
    """The keys of a ship, checked and in SI."""
    count: int | None = None
    """None for what is not a fleet."""
    seed: int = 0
    spreads: list[Spread] = field(default_factory=list)

    @property
    def size(self) -> int:
        return 1 if self.count is None else self.count

    @property
    def numbers(self) -> Numbers:
        return np.arange(1, self.size + 1)

    def member_name(self, number: int) -> str:
        return self.name if self.count is None else f"{self.name}-{number}"

    def draw(self, spread: Spread, numbers: Numbers) -> NDArray[np.float64]:
        """A function of the seed, the member's name and the key alone, so no other ship or key changes it."""
        label = f"{self.seed}\0{self.name}\0{spread.key}".encode()
        stream = np.uint64(int.from_bytes(hashlib.blake2b(label, digest_size=8).digest(), "big"))
        counters = 2 * numbers.astype(np.uint64)
        fraction = _splitmix(stream, counters)
        if spread.shape == "uniform":
            return spread.first + (spread.second - spread.first) * fraction
        normal = np.sqrt(-2.0 * np.log(fraction)) * np.cos(math.tau * _splitmix(stream, counters + np.uint64(1)))
        return np.asarray(spread.first + spread.second * normal)

    def columns(self, numbers: Numbers) -> dict[str, Any]:
        """The table, with an array of these members' draws in place of each spread."""
        table = self.table
        for spread in self.spreads:
            table = substituted(table, tuple(spread.path), self.draw(spread, numbers))
        return table

    def tables(self, numbers: Numbers) -> list[dict[str, Any]]:
        """Each member's own table. What they don't draw, they share."""
        tables = [self.table] * len(numbers)
        for spread in self.spreads:
            path, values = tuple(spread.path), self.draw(spread, numbers).tolist()
            tables = [substituted(table, path, value) for table, value in zip(tables, values, strict=True)]
        return tables


def substituted(table: Any, path: Location, value: Any) -> Any:
    """Nested data with one item replaced, sharing all the rest."""
    if not path:
        return value
    changed = table.copy()
    changed[path[0]] = substituted(table[path[0]], path[1:], value)
    return changed


def _splitmix(stream: np.uint64, counters: NDArray[np.uint64]) -> NDArray[np.float64]:
    """The items at these places in a SplitMix64 stream (Steele, Lea and Flood, 2014), as fractions inside (0, 1)."""
    z = stream + counters * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.asarray((((z ^ (z >> np.uint64(31))) >> np.uint64(12)) + 0.5) * 2.0**-52)
