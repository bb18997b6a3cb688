"""Everything that changes a world from outside. An input takes effect at a tick boundary; a scenario is the first."""

from dataclasses import dataclass
from typing import Any

from perilune_shared.wire.codec import message
from perilune_shared.world.groups import Group


@message
@dataclass(frozen=True)
class Spawn:
    cast: list[Group]


@message
@dataclass(frozen=True)
class Despawn:
    ship: str


@message
@dataclass(frozen=True)
class SetFuel:
    ship: str
    fuel: float


@message
@dataclass(frozen=True)
class SetRules:
    ship: str
    rules: list[dict[str, Any]]


@message
@dataclass(frozen=True)
class GiveOrder:
    """Ignored if the ship already knows the order's `id`."""

    ship: str
    order: dict[str, Any]
    interrupt: bool = False


@message
@dataclass(frozen=True)
class Cancel:
    ship: str
    order_id: str | None = None
    """None for all of its orders."""


@message
@dataclass(frozen=True)
class Condemn:
    """Abort an order, without running it, at its first wake-up from `time` on."""

    ship: str
    order_id: str
    time: float
    reason: str


Input = Spawn | Despawn | SetFuel | SetRules | GiveOrder | Cancel | Condemn
