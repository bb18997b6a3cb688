"""What the services say to each other about one shard. The scheduler asks physics, and physics asks automation."""

from dataclasses import dataclass, field
from operator import itemgetter
from typing import Any, Literal

import numpy as np

from perilune_shared.dynamics.records import SHIP, Table
from perilune_shared.formats import FORMAT, Tag, require_readable
from perilune_shared.wire.codec import message
from perilune_shared.wire.inputs import Input, Slip
from perilune_shared.world.groups import Numbers
from perilune_shared.world.roster import Members
from perilune_shared.world.targets import Publication

Event = dict[str, Any]
"""An event has `time`, `ship` and `kind`. Physics adds `sequence`, which counts each ship's events."""
OrderRecord = dict[str, Any]

BRIEF_ORDERS = 5
"""A brief report lists no more of a ship's open orders than this, so that its cost does not grow with them."""

event_order = itemgetter("time", "ship", "sequence")


def world_event(time: float, kind: str, **details: Any) -> Event:
    """An event that is about the whole world, and no ship."""
    return {"time": time, "ship": "", "kind": kind, "sequence": 0, **details}


# Both services answer these.


@message(Tag.SAVE)
@dataclass(frozen=True)
class Save:
    """Asks for a shard's state. Physics answers with a `SavedShard`, and automation with its own part of one."""

    is_deferred: bool = False
    """Automation then answers with nothing, and gives its part, as it was at this moment, when that is fetched."""


@message(Tag.DOCKS_STATE)
@dataclass(frozen=True)
class DocksState:
    stations: list[Publication] = field(default_factory=list)
    berths: list[tuple[int, str]] = field(default_factory=list)
    """The slot of each docked ship, with its station's name."""


@message(Tag.PHYSICS_STATE)
@dataclass(frozen=True)
class PhysicsState:
    """Physics' part of a saved shard. Its defaults are those of an empty shard, and its arrays are indexed by slot."""

    ships: Table = field(default_factory=lambda: np.zeros(0, SHIP))
    busy: Table = field(default_factory=lambda: np.zeros(0, bool))
    """Whether each ship's actor wants to be woken."""
    changed: Table = field(default_factory=lambda: np.zeros(0, bool))
    """Whether each ship has taken a command since it was last published."""
    docks: DocksState = field(default_factory=DocksState)
    sequences: dict[str, int] = field(default_factory=dict)
    """How many events each ship has had."""
    published: dict[str, bool] = field(default_factory=dict)
    """The targets that this shard publishes, and whether each existed when it was last published."""
    wanted: list[str] = field(default_factory=list)
    """The targets that this shard's ships follow."""
    ruled: Numbers = field(default_factory=lambda: np.zeros(0, np.int64))
    """The slots of the ships that have rules."""
    next_check: int = 0
    """No rule can fire before this tick."""
    lookahead: int = 0
    """How many ticks ahead the next check of the rules will look."""


@message(Tag.SAVED_SHARD)
@dataclass(frozen=True)
class SavedShard:
    tick: int
    members: list[Members]
    physics: PhysicsState
    automation: dict[str, Any]
    """Automation's part, which it versions and migrates itself."""
    format: int = FORMAT
    """The format of the build that saved it."""

    def __post_init__(self) -> None:
        require_readable(f"a shard saved at tick {self.tick}", self.format)


@message(Tag.LOAD)
@dataclass(frozen=True)
class Load:
    """Opens a shard, either empty at the epoch or as it was saved. The answer is `Ready`."""

    setting: dict[str, Any]
    shard: int
    shards: int
    saved: SavedShard | None = None


@message(Tag.READY)
@dataclass(frozen=True)
class Ready:
    resuming: list[int] = field(default_factory=list)
    """After a `Load`, the slots of the ships that must be woken at once, since their orders are taken up again."""


# The scheduler asks physics.


@message(Tag.PACING)
@dataclass(frozen=True)
class Pacing:
    """What automation must know of the real clock, in a world whose plans may slip."""

    horizon: float
    """The simulated time at which the ticks that are being flown end."""
    time_scale: float


@message(Tag.TICK)
@dataclass(frozen=True)
class Tick:
    """Take in what is new at this boundary; fly to tick `firm`, and on to `until` while any ship has orders."""

    firm: int
    until: int
    inputs: list[Input] = field(default_factory=list)
    news: list[Publication] = field(default_factory=list)
    publish: list[str] = field(default_factory=list)
    """The targets to publish now, and from now on whenever they change."""
    retire: list[str] = field(default_factory=list)
    """The targets that nobody follows any longer."""
    traced: bool = False
    pacing: Pacing | None = None
    """None if the world waits for every plan."""


@message(Tag.TICK_DONE)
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
    slips: list[Slip] = field(default_factory=list)
    planning_seconds: float = 0.0
    """How long planners took over the plans that were taken up, which a recovery would have to make again."""


@message(Tag.REPORT)
@dataclass(frozen=True)
class Report:
    names: list[str] | None = None
    """The ships to report, or None for everything in the shard."""
    brief: bool = False
    """Whether to give only the last order of each ship to have ended, and its first `BRIEF_ORDERS` open ones."""


@message(Tag.SHARD_REPORT)
@dataclass(frozen=True)
class ShardReport:
    members: list[Members]
    snapshots: Table
    """The ships' states, in the order of their slots."""
    orders: dict[str, list[OrderRecord]]
    """The order records of each ship that has had any."""


# Physics asks automation.


@message(Tag.BOUNDARY_INPUTS)
@dataclass(frozen=True)
class BoundaryInputs:
    """Tells automation what is new at a boundary. The answer is a `WakeList`."""

    time: float
    inputs: list[Input]
    news: list[Publication]


@message(Tag.WAKE_LIST)
@dataclass(frozen=True)
class WakeList:
    """`wake` has the slots of the ships whose actors must be woken at this boundary."""

    wake: Numbers
    events: list[Event]
    wanted: list[str]
    ruled: Numbers | None
    """The slots of the ships that have rules, if that has changed."""


@message(Tag.RULE_QUERY)
@dataclass(frozen=True)
class RuleQuery:
    """Asks which rules fire. The snapshots have a column for each ship with rules, and a row for this boundary and
    for each that follows. The answer is a `RuleResult`."""

    snapshots: Table


@message(Tag.RULE_RESULT)
@dataclass(frozen=True)
class RuleResult:
    wake: Numbers
    events: list[Event]
    quiet: int
    """At how many of the following boundaries no rule would fire."""


@message(Tag.SNAPSHOTS)
@dataclass(frozen=True)
class Snapshots:
    """One round's woken ships, each at its own time. The answer is `Commands`."""

    snapshots: Table
    pacing: Pacing | None = None


@message(Tag.COMMANDS)
@dataclass(frozen=True)
class Commands:
    commands: Table
    """One command for each snapshot."""
    finished: list[int]
    """The rows of ships that have nothing more to do."""
    services: list[list[Any]]
    """Each request for a service is a row, "dock" or "undock", and a station's name."""
    events: list[Event]
    slips: list[Slip] = field(default_factory=list)
    planning_seconds: float = 0.0


@message(Tag.ORDERS_QUERY)
@dataclass(frozen=True)
class OrdersQuery:
    """Asks for these ships' order records, by name."""

    snapshots: Table
    brief: bool = False


# The gateway asks automation, since only automation knows the maneuvers.


@message(Tag.CHECK)
@dataclass(frozen=True)
class Check:
    """Asks automation to validate things that clients wrote. The answer is a list, with a `Checked` for each."""

    setting: dict[str, Any]
    time: float
    written: list[tuple[Literal["order", "rules", "groups"], Any]]
    """Each is an order's table, a list of rules, or a scenario's sections by name, after the word that says which."""


@message(Tag.CHECKED)
@dataclass(frozen=True)
class Checked:
    read: Any
    """What was written, in SI: an order's table, a list of rules' tables or a list of `Group`s. None with a fault."""
    fault: str | None = None


@message(Tag.LOOK_UP)
@dataclass(frozen=True)
class LookUp:
    """Asks what a shard has under some names. Physics passes it on to automation. The answer is a `LookUpResult`."""

    names: dict[str, list[str]]
    """The ids of the orders that are asked about, by the name of their ship."""


@message(Tag.KNOWN_ORDERS)
@dataclass(frozen=True)
class KnownOrders:
    """What one ship knows of the orders that were asked about, and how many it has to fly."""

    tables: dict[str, dict[str, Any]]
    """The orders asked for that the ship is flying, has queued or remembers, by id."""
    queued_ids: list[str]
    """The ids of the orders in `tables` that have not begun."""
    queued: int
    """How many of all its orders have not begun."""
    flying: bool


@message(Tag.LOOK_UP_RESULT)
@dataclass(frozen=True)
class LookUpResult:
    members: list[Members]
    """The ships, stations and jump gates that have any of the names."""
    orders: dict[str, KnownOrders]
    """The orders of each of those ships that has ever had any, by its name."""
