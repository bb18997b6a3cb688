"""A change to a world that is decided at a tick boundary, from what the world holds there."""

from collections.abc import Mapping
from typing import NamedTuple, Protocol

from perilune_shared.wire.inputs import Input
from perilune_shared.wire.messages import LookUp, LookUpResult
from perilune_shared.world.setting import World


class Boundary(NamedTuple):
    """The world at the tick boundary where a transaction is decided."""

    world: World
    time: float
    ended: bool
    population: int
    receipts: Mapping[str, int]
    """The tick at which each of the latest changes was made."""
    shards: list[LookUpResult]
    """The answers to the transaction's query."""


class Decision(NamedTuple):
    inputs: list[Input]
    receipts: list[str]


class Transaction(Protocol):
    """Nothing happens in the world between the answer to `query` and the taking in of what was decided from it."""

    @property
    def query(self) -> LookUp: ...

    def decide(self, boundary: Boundary) -> Decision: ...
