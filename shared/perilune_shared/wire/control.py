"""What `perilune run` and a recorder ask of the leading scheduler. Each may be repeated."""

from typing import Annotated

from pydantic import Field, InstanceOf, NonNegativeInt, SkipValidation
from pydantic.dataclasses import dataclass

from perilune_shared.wire.codec import message
from perilune_shared.wire.messages import Event
from perilune_shared.world.limits import MOST_SHARDS
from perilune_shared.world.scenario import Scenario


@message
@dataclass(frozen=True)
class Charter:
    """What a world is founded with, beside its scenario."""

    id: str
    shards: Annotated[int, Field(ge=1, le=MOST_SHARDS)]
    keep_alive: bool = False
    time_scale: Annotated[float, Field(gt=0)] | None = None
    taped: bool = False
    """Whether it is recorded from its start."""


@message
@dataclass(frozen=True)
class Launch:
    """Answered by the `Charter` that the world then has: an older one, if it was flying this scenario already."""

    build: str
    scenario: InstanceOf[Scenario]
    charter: Charter
    replace: bool = False
    workers: int = 1
    """How many of each role to wait for."""


@message
@dataclass(frozen=True)
class Join:
    """Answered by the `Charter` that the world has, once its cast is in place."""

    build: str


@message
@dataclass(frozen=True)
class Poll:
    """Answered by a `Bulletin`, after a moment or as soon as the world ends."""

    charter: str
    cursor: NonNegativeInt


@message
@dataclass(frozen=True)
class Bulletin:
    time: float
    ships: int
    busy: int
    events: SkipValidation[list[Event]]
    cursor: int
    """How many events there have been, up to the last of these. More than was expected, if some have expired."""
    last: bool
    """Whether the world has ended and no event is left."""


@message
@dataclass(frozen=True)
class Conclude:
    """Answered by a `WorldReport` of everyone."""

    charter: str


@message
@dataclass(frozen=True)
class Examine:
    """Answered by the scheduler's counts of ticks, overruns and the like, by name."""

    charter: str


@message
@dataclass(frozen=True)
class Cut:
    """Start recording if need be, and make a take with a checkpoint. Answered by a `Splice`."""

    charter: str


@message
@dataclass(frozen=True)
class Splice:
    take: int
    """How many takes came before."""
    cursor: int
    """How many events there have been, up to the take's end."""


@message
@dataclass(frozen=True)
class Wind:
    """Asks for the take that follows so many. Answered by `Footage`."""

    charter: str
    take: NonNegativeInt


@message
@dataclass(frozen=True)
class Footage:
    take: bytes | None
    """Encoded. None if it has not been made yet."""
    ended: bool


@message
@dataclass(frozen=True)
class NotNow:
    """The answer to anything that cannot be done at present."""

    cause: str
    lasting: bool = False
    """Whether waiting will not help."""
    passing: bool = False
    """Whether waiting is sure to."""


Control = Launch | Join | Poll | Conclude | Examine | Cut | Wind
