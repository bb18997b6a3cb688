"""`perilune run`, over NATS."""

import asyncio
from collections.abc import Callable
from typing import Any

from perilune._cluster.remote import Reel, RemoteWorld, open_world
from perilune._local import Destination, OnTake, recorded
from perilune._result import Result
from perilune_shared.wire.broker import Broker
from perilune_shared.world.scenario import Scenario

Show = Callable[[float, int, int], None]


async def fly_remotely(
    scenario: Scenario,
    broker: Broker,
    show: Show = lambda *_: None,
    record: Destination = None,
    require_alive: Callable[[], None] = lambda: None,
    **terms: Any,
) -> Result:
    """`terms` are those of `RemoteWorld.launch`."""
    if record:
        from perilune._recording.writer import Writer

        with Writer(record):  # a file that cannot be written is refused before any world is replaced
            pass
    async with open_world(broker, require_alive) as world:
        await world.launch(scenario, taped=record is not None, **terms)
        reel = await world.join() if record and world.attached else Reel(world, 0, [])
        return await recorded(record, lambda on_take: _follow(world, reel, show, on_take), reel.earlier_events)


async def detach(scenario: Scenario, broker: Broker, **terms: Any) -> bool:
    """Returns whether it was flying already."""
    async with open_world(broker) as world:
        await world.launch(scenario, **terms)
        return world.attached


async def _follow(world: RemoteWorld, reel: Reel, show: Show, on_take: OnTake | None) -> Result:
    async def pass_takes() -> None:
        if on_take:
            async for take in reel.takes():
                on_take(take)

    return (await asyncio.gather(world.follow(show), pass_takes()))[0]
