"""The gateway asks automation to read what a client wrote, since only automation knows the maneuvers."""

from dataclasses import dataclass
from typing import Any, Literal

from perilune_shared.wire.codec import message


@message
@dataclass(frozen=True)
class Check:
    setting: dict[str, Any]
    time: float
    what: Literal["order", "rules", "cast"]
    written: Any
    """An order's table, a list of rules, or a scenario's sections by name."""


@message
@dataclass(frozen=True)
class Checked:
    read: Any
    """In SI: an order's table, a list of rules' tables, or a list of `Group`s. None if there is a fault."""
    fault: str | None = None
