"""What the services say to each other about one shard. The scheduler asks physics, and physics asks automation."""

from dataclasses import dataclass, field
from operator import itemgetter
from typing import Any

from perilune_shared.dynamics.records import Table
from perilune_shared.wire.codec import message
from perilune_shared.wire.inputs import Input
from perilune_shared.world.groups import Numbers
from perilune_shared.world.roster import Members
from perilune_shared.world.targets import Publication

Event = dict[str, Any]
"""Has `time`, `ship` and `kind`. Physics adds `sequence`, which counts each ship's events."""
OrderRecord = dict[str, Any]

event_order = itemgetter("time", "ship", "sequence")


# Both services answer these.


@message
@dataclass(frozen=True)
class Save:
    """Answered by a `SavedShard`, or from automation by its part of one."""


@message
@dataclass(frozen=True)
class SavedShard:
    tick: int
    members: list[Members]
    physics: dict[str, Any]
    automation: dict[str, Any]
    format: int = 1


@message
@dataclass(frozen=True)
class Load:
    """Take up a shard: empty at the epoch, or as it was saved. Answered by `Ready`."""

    setting: dict[str, Any]
    shard: int
    shards: int
    saved: SavedShard | None = None


@message
@dataclass(frozen=True)
class Ready:
    pass


# The scheduler asks physics.


@message
@dataclass(frozen=True)
class Tick:
    """Take in what is new at this boundary; fly to tick `firm`, and on to `until` while any ship has orders."""

    firm: int
    until: int
    inputs: list[Input] = field(default_factory=list)
    news: list[Publication] = field(default_factory=list)
    publish: list[str] = field(default_factory=list)
    """Targets to publish now, and from now on whenever they change."""
    retire: list[str] = field(default_factory=list)
    """Targets that nobody follows any longer."""
    traced: bool = False


@message
@dataclass(frozen=True)
class TickDone:
    tick: int
    ships: int
    busy: int
    """How many ships have orders to fly."""
    guidance_steps: int
    events: list[Event]
    wanted: list[str]
    """The targets that this shard's ships follow."""
    news: list[Publication]
    steady_until: int
    """None of its published ships will have changed before this tick."""
    trail: list[Table]
    """If the tick was traced: its `SEGMENT`s, in the order that they were worked out."""
    dialogue: list[list[Any]]
    """If the tick was traced: each question to automation, with its answer."""


@message
@dataclass(frozen=True)
class Report:
    names: list[str] | None = None
    """None for everything in the shard."""


@message
@dataclass(frozen=True)
class ShardReport:
    members: list[Members]
    snapshots: Table
    """In the order of their slots."""
    orders: dict[str, list[OrderRecord]]
    """Only for ships that have had any."""


# Physics asks automation.


@message
@dataclass(frozen=True)
class Briefing:
    """Answered by `Attention`."""

    time: float
    inputs: list[Input]
    news: list[Publication]


@message
@dataclass(frozen=True)
class Attention:
    wake: Numbers
    events: list[Event]
    wanted: list[str]
    ruled: Numbers | None
    """The slots of the ships that have rules, if that has changed."""


@message
@dataclass(frozen=True)
class Outlook:
    """The ships that have rules: a row of snapshots for this boundary, then one for each that follows."""

    snapshots: Table


@message
@dataclass(frozen=True)
class Verdict:
    wake: Numbers
    events: list[Event]
    quiet: int
    """At how many of the following boundaries no rule would fire."""


@message
@dataclass(frozen=True)
class Snapshots:
    """One round's woken ships, each at its own time. Answered by `Commands`."""

    snapshots: Table


@message
@dataclass(frozen=True)
class Commands:
    commands: Table
    """One for each snapshot."""
    finished: list[int]
    """The rows of ships that have nothing more to do."""
    services: list[list[Any]]
    """Each is a row, "dock" or "undock", and a station's name."""
    events: list[Event]


@message
@dataclass(frozen=True)
class Inquiry:
    """Asks for these ships' order records, by name."""

    snapshots: Table
