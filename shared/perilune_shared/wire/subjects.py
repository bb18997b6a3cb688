"""Every subject."""

from typing import Literal

Role = Literal["physics", "automation", "scheduler"]


def worker(world: str, role: Role, name: str) -> str:
    """Where one worker takes requests about its shards."""
    return f"perilune.internal.{world}.{role}.{name}"
