"""How the workers of a world and its leading scheduler know of each other. Malformed ones fail to decode."""

import hashlib
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field
from pydantic.dataclasses import dataclass

from perilune_shared.wire.codec import message

BEAT_SECONDS = 0.2

_Generation = Annotated[int, Field(ge=0, lt=2**63)]


@message
@dataclass(frozen=True)
class Accusation:
    """The order that an automation worker was flying when it hung or died."""

    ship: str
    order_id: str
    time: float
    reason: str
    evidence: Literal["proof", "alone", "among others"]
    """A hang is proof. A death is not, and says least if two orders were being flown."""


@message
@dataclass(frozen=True)
class Beat:
    """From each physics and automation worker."""

    role: Literal["physics", "automation"]
    name: str
    """Never used again by another process."""
    build: str
    generation: _Generation
    state: Literal["starting", "willing", "leaving"] = "willing"
    succeeds: str = ""
    """The worker that it was started in place of, which has ended."""
    accusations: tuple[Accusation, ...] = ()


@message
@dataclass(frozen=True)
class Muster:
    """From the leading scheduler."""

    leader: str
    build: str
    generation: _Generation
    seated: tuple[str, ...]
    """The workers that have shards."""
    suspects: tuple[tuple[str, str], ...]
    """Ships and their orders, whose long solves are not to be started early."""


@cache
def this_build() -> str:
    """A hash of the source that decides a flight's bits and a message's meaning."""
    digest = hashlib.sha256()
    for package in ("perilune_shared", "perilune_physics", "perilune_automation", "perilune_scheduler"):
        for source in sorted(Path(str(files(package))).rglob("*.py")):
            digest.update(source.read_bytes())
    return digest.hexdigest()[:12]
