"""All that a gateway needs of a world. A recording can be a `WorldView`; only a live world has `WorldControls`."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple, Protocol

from perilune_scheduler.cursors import Cursors
from perilune_scheduler.transaction import Transaction
from perilune_shared.wire.messages import Check, Checked, Event
from perilune_shared.wire.public import Map
from perilune_shared.wire.state import WorldReport

Presenter = Callable[[WorldReport], Map]
"""A presenter gives a report the shape of a result."""


class WorldInfo(NamedTuple):
    state: Literal["running", "paused", "ended"]
    time: float
    time_scale: float | None
    population: int
    """The number of ships, stations and jump gates."""
    busy: int
    cursor: int
    """The cursor of the newest event."""
    oldest_cursor: int
    """The lowest cursor whose following events are still kept."""
    world_id: str = ""
    """The id that tells this world from one that replaces it under the same name."""
    trouble: str | None = None
    """Why the clock stands still, if it does."""
    trouble_code: str | None = None
    lag: float = 0.0
    """The real seconds by which the clock is behind its pace."""
    leader_epoch: str = ""
    """The leader epoch of the newest event."""


class WorldView(Protocol):
    """A method may raise `Refused`: with the code "unavailable" if the client should try again."""

    @property
    def setting(self) -> dict[str, Any]: ...

    @property
    def cursors(self) -> Cursors: ...

    def info(self) -> WorldInfo: ...

    async def report(self, names: list[str] | None, brief: bool = False) -> WorldReport:
        """A report of those of the names that exist, or of everything, with every acknowledged input in effect.

        A `brief` one may leave out all orders but each ship's last to have ended and its first few open ones.
        """

    async def events(self, index: int, most: int) -> list[Event]:
        """The events that follow an index, with no gap. There is at least one, unless there is none so new."""

    async def pause(self) -> None: ...

    async def resume(self) -> None: ...

    async def speed(self, time_scale: float | None) -> None: ...

    async def stop(self) -> None: ...


class WorldControls(Protocol):
    async def check(self, check: Check) -> list[Checked]: ...

    async def transact(self, transaction: Transaction) -> None:
        """Have a transaction decided at the next tick boundary, and return once its decision is stored."""
