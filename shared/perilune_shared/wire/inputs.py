"""Everything that changes a world from outside. An input takes effect at a tick boundary; a scenario is the first."""

from dataclasses import dataclass
from typing import Any

from perilune_shared.formats import Tag
from perilune_shared.wire.codec import message
from perilune_shared.world.groups import Group


@message(Tag.SPAWN)
@dataclass(frozen=True)
class Spawn:
    groups: list[Group]


@message(Tag.DESPAWN)
@dataclass(frozen=True)
class Despawn:
    ship: str


@message(Tag.SET_FUEL)
@dataclass(frozen=True)
class SetFuel:
    ship: str
    fuel: float


@message(Tag.SET_RULES)
@dataclass(frozen=True)
class SetRules:
    ship: str
    rules: list[dict[str, Any]]


@message(Tag.GIVE_ORDER)
@dataclass(frozen=True)
class GiveOrder:
    """Gives a ship an order. It is ignored if the ship already knows the order's `id`."""

    ship: str
    order: dict[str, Any]
    interrupt: bool = False


@message(Tag.CANCEL)
@dataclass(frozen=True)
class Cancel:
    ship: str
    order_id: str | None = None
    """The order to cancel, or None for all of the ship's orders."""


@message(Tag.WATCHDOG_ABORT)
@dataclass(frozen=True)
class WatchdogAbort:
    """Abort an order, without running it, at its first wake-up from `time` on."""

    ship: str
    order_id: str
    time: float
    reason: str


@message(Tag.SLIP)
@dataclass(frozen=True)
class Slip:
    """An order did not wait for a plan at one wake-up. Automation decides that in flight, and recovery is told."""

    ship: str
    order_id: str
    time: float
    decision: int
    """It counts the order's decisions, since one wake-up may have several."""
    until: float
    """When the ship is next woken. If that is `time`, the wake-up goes on without the plan."""
    aim: float | None = None
    """The time that a new job plans for; None if the ship keeps the job that it has."""
    fault: str | None = None
    """How the job ended its planner, for which the order is aborted."""


Input = Spawn | Despawn | SetFuel | SetRules | GiveOrder | Cancel | WatchdogAbort | Slip
