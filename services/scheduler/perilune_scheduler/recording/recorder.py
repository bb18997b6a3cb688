"""Divides what a timeline and its shards say into the chunks of a recording. It has no bus and no clock."""

from dataclasses import replace
from typing import Any

from perilune_scheduler.timeline import Operation, Timeline
from perilune_shared.wire.inputs import Spawn
from perilune_shared.wire.messages import ShardReport, Tick
from perilune_shared.wire.state import Chunk, WorldReport

_SEGMENTS_IN_A_CHUNK = 40, 16
"""A chunk is meant to hold the first number of path segments, plus the second for each ship."""
_SEGMENTS_BETWEEN_CHECKPOINTS = 400, 100
"""Checkpoints are spaced by segments in the same way, so that they stay a small part of a file."""
_FIRST_CHUNK_TICKS = 4
"""The first chunk is short, since nothing is known yet of how many segments a tick makes."""


class Recorder:
    """`observe` must be given every request of the timeline, with its answer. The first chunk has a checkpoint."""

    def __init__(self, timeline: Timeline) -> None:
        timeline.traced = True
        self.most_ticks = _FIRST_CHUNK_TICKS
        """How long the next grant may be. A file that is cut short loses the whole of its last chunk."""
        self._timeline, self._tick = timeline, timeline.tick
        self._exchanges: list[list[Any]] = []
        self._segments_since_checkpoint: int | None = None

    def observe(self, requests: dict[int, Any], answers: dict[int, Any]) -> None:
        self._exchanges += [[k, request, answers[k]] for k, request in requests.items() if isinstance(request, Tick)]

    def chunk(self, with_checkpoint: bool = False) -> Operation[Chunk]:
        timeline, exchanges, first_tick = self._timeline, self._exchanges, self._tick
        self._exchanges, self._tick = [], timeline.tick
        segments = sum(len(table) for _, _, done in exchanges for table in done.trail)
        if flown := timeline.tick - first_tick:
            fitting = flown * self._allowance(_SEGMENTS_IN_A_CHUNK) // max(segments, 1)
            self.most_ticks = max(1, min(fitting, 2 * max(flown, self.most_ticks // 2)))
        since = self._segments_since_checkpoint
        if with_checkpoint or since is None or since + segments > self._allowance(_SEGMENTS_BETWEEN_CHECKPOINTS):
            self._segments_since_checkpoint = 0
            return Chunk(timeline.time, exchanges, (yield from timeline.report()), (yield from timeline.save()))
        self._segments_since_checkpoint = since + segments
        shards = (yield from timeline.report(names)).shards if (names := _concerned(exchanges)) else []
        shards = [_without_old_orders(shard, timeline.world.time_of(first_tick)) for shard in shards]
        report = WorldReport(timeline.setting, timeline.tick, shards, timeline.guidance_steps)
        return Chunk(timeline.time, exchanges, report, None)

    def _allowance(self, rule: tuple[int, int]) -> int:
        return rule[0] + rule[1] * self._timeline.ships


def _concerned(exchanges: list[list[Any]]) -> list[str]:
    names = {event["ship"] for _, _, done in exchanges for event in done.events}
    for change in (change for shard, tick, _ in exchanges if shard == 0 for change in tick.inputs):
        if isinstance(change, Spawn):
            names.update(group.member_name(number) for group in change.groups for number in group.numbers.tolist())
        else:
            names.add(change.ship)
    return sorted(names)


def _without_old_orders(report: ShardReport, since: float) -> ShardReport:
    orders = {
        name: [record for record in records if record["ended"] is None or record["ended"] >= since]
        for name, records in report.orders.items()
    }
    return replace(report, orders=orders)
