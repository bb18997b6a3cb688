"""Flies on from a moment in a recording: from the checkpoint before it, with the recorded inputs, on today's code."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from perilune._local import Destination, Flight, OnChunk, local_workers, recorded
from perilune._recording.reader import RecordingReader
from perilune._recording.reconstruction import read_result
from perilune._result import Result
from perilune_automation.runtime.registry import read_order
from perilune_scheduler.timeline import Timeline
from perilune_shared.wire.inputs import Cancel, GiveOrder, Input
from perilune_shared.wire.messages import Event
from perilune_shared.wire.state import Checkpoint
from perilune_shared.world.errors import InputError, unknown
from perilune_shared.world.limits import MOST_ORDERS
from perilune_shared.world.setting import World, build_world
from perilune_shared.world.tables import dotted

Orders = Mapping[str, Sequence[Mapping[str, Any]]]
"""The orders that each ship is to fly in place of its own."""


class _Past(NamedTuple):
    checkpoint: Checkpoint
    events: list[Event]
    """The events up to the checkpoint."""
    inputs: list[tuple[int, list[Input]]]
    """All the inputs that came after the checkpoint, each with its tick."""


async def resume(
    reader: RecordingReader, time: float, orders: Orders, until: float | None, record: Destination
) -> Result:
    setting = reader.setting
    if until is not None:
        if until < time:
            raise InputError(f"it cannot fly until {until:,g} s from {time:,g} s")
        setting = {**setting, "world": {**setting.get("world", {}), "duration": until}}
    tick = build_world(setting).tick_at(time)
    past = _past(reader, tick)
    timeline = Timeline(setting, len(past.checkpoint.shards))
    changes = _changes(reader, min(timeline.world.time_of(tick), reader.end), orders, timeline.world)
    script = [(at, inputs if at <= tick else _kept(inputs, orders)) for at, inputs in past.inputs]
    open_ended, timeline.open_ended = timeline.open_ended, False
    async with local_workers(timeline) as driver:
        flight = Flight(driver, events=past.events)
        await driver.run(timeline.load(replace(past.checkpoint, setting=setting)))
        await _play(flight, [(at, inputs) for at, inputs in script if at <= tick])
        await flight.fly_to(tick)

        async def fly_on(on_chunk: OnChunk | None) -> Result:
            await flight.record(on_chunk)
            await _play(
                flight, [(tick, changes), *(row for row in script if tick < row[0] <= timeline.world.last_tick)]
            )
            timeline.open_ended = open_ended
            return await flight.finish()

        return await recorded(record, fly_on, flight.events)


async def _play(flight: Flight, script: list[tuple[int, list[Input]]]) -> None:
    for tick, inputs in script:
        if inputs:
            await flight.fly_to(tick)
            await flight.admit(inputs)


def _past(reader: RecordingReader, tick: int) -> _Past:
    """A world's last tick may be a short one, and then a longer flight cannot start from its checkpoint."""
    chosen, events, inputs, known = None, list(reader.earlier_events), [], 0
    slips: list[Input] = []
    for chunk in reader.chunks():
        inputs += [(grant.firm, grant.inputs) for shard, grant in chunk.all("tick") if shard == 0 and grant.inputs]
        slips += [slip for done in chunk.all("done") for slip in done.slips]
        if chunk.tick <= tick:
            events += chunk.events()
            if chunk.has("checkpoint") and (chosen is None or chunk.time == chunk.tick * reader.tick_length):
                chosen, inputs, slips, known = chunk, [], [], len(events)
    assert chosen is not None
    return _Past(chosen.one("checkpoint"), events[:known], [(chosen.tick, slips), *inputs])


def _kept(inputs: list[Input], orders: Orders) -> list[Input]:
    return [one for one in inputs if not (isinstance(one, GiveOrder | Cancel) and one.ship in orders)]


def _changes(reader: RecordingReader, time: float, orders: Orders, world: World) -> list[Input]:
    ships = read_result(reader, time).ships if orders else {}
    changes: list[Input] = []
    for ship, tables in orders.items():
        if ship not in ships:
            raise InputError(f"at {time:,g} s: {unknown('ship', ship, ships)}")
        if not isinstance(tables, list | tuple) or len(tables) > MOST_ORDERS:
            raise InputError(f"ship {ship!r}: orders: expected a list of at most {MOST_ORDERS:,} orders")
        ids = {order.id for order in ships[ship].orders}
        changes.append(Cancel(ship))
        for index, table in enumerate(tables):
            order = _checked(ship, index, table, world)
            if "id" in order:
                if order["id"] in ids:
                    raise InputError(f"ship {ship!r}: orders: it already has an order with the id {order['id']!r}")
                ids.add(order["id"])
            changes.append(GiveOrder(ship, order))
    return changes


def _checked(ship: str, index: int, table: Any, world: World) -> dict[str, Any]:
    return read_order(table, world, lambda place: f"ship {ship!r}: {dotted(('orders', index, *place))}").as_table()
