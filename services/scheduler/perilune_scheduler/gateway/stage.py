"""All that a gateway needs of a world. A recording can be a `Stage`; only a live world has `Controls`."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple, Protocol

from perilune_shared.wire.checks import Check, Checked
from perilune_shared.wire.inputs import Input
from perilune_shared.wire.messages import Event
from perilune_shared.wire.public import Map
from perilune_shared.wire.state import WorldReport

Presenter = Callable[[WorldReport], Map]
"""Gives a report the shape of a result."""


class Standing(NamedTuple):
    state: Literal["running", "paused", "ended"]
    time: float
    time_scale: float | None
    population: int
    """Ships, stations and jump gates."""
    busy: int
    cursor: int
    """How many events there have ever been."""
    oldest_cursor: int
    """How many of those are no longer kept."""
    world_id: str = ""
    """Tells the world from one that replaces it under the same name."""
    trouble: str | None = None
    """Why it stands still, if that is more than a recovery."""


class Stage(Protocol):
    """A method may raise `Refused`: with the code "unavailable" if the client should try again."""

    @property
    def setting(self) -> dict[str, Any]: ...

    def standing(self) -> Standing: ...

    async def report(self, names: list[str] | None) -> WorldReport:
        """Those of the names that exist, or everything, with every acknowledged input in effect."""

    async def events(self, cursor: int, most: int) -> list[Event]:
        """Those that follow the first `cursor` events, with no gap. At least one, if there is any."""

    async def pause(self) -> None: ...

    async def resume(self) -> None: ...

    async def speed(self, time_scale: float | None) -> None: ...

    async def stop(self) -> None: ...


class Controls(Protocol):
    async def check(self, check: Check) -> Checked: ...

    async def submit(self, inputs: list[Input], receipt: str | None) -> float:
        """Returns the time that they take effect at, once they are stored."""

    async def receipt(self, receipt: str) -> float | None:
        """What `submit` returned, if it was given this receipt lately."""
