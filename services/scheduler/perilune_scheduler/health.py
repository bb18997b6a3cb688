"""How a live world is doing. It outlasts the generations that fly the world."""

import asyncio
from dataclasses import dataclass

from perilune_shared.wire.control import Unavailable


@dataclass
class Counters:
    """What has happened since this scheduler began to lead the world."""

    ticks: int = 0
    overruns: int = 0
    """The steps of a paced world that ended after the next tick was due."""
    tick_seconds: float = 0.0
    """The real time spent on flying and storing ticks."""
    guidance_steps: int = 0
    restarts: int = 0
    """The times that an actor was restarted."""
    recoveries: int = 0
    checkpoints: int = 0


class Health:
    def __init__(self) -> None:
        self.counters = Counters()
        self.trouble: Unavailable | None = None
        """Why the world stands still, if that is more than a recovery."""
        self.chunk_fetched_at = asyncio.get_running_loop().time()
        self.ended = asyncio.Event()
