"""Cuts a timeline's conversations into takes for a recording. It has no bus and no clock."""

from dataclasses import replace
from typing import Any

from perilune_scheduler.timeline import Conversation, Timeline
from perilune_shared.wire.inputs import Spawn
from perilune_shared.wire.messages import ShardReport, Tick
from perilune_shared.wire.state import WorldReport
from perilune_shared.wire.takes import Take

_SEGMENTS_IN_A_TAKE = 40, 16
_SEGMENTS_BETWEEN_CHECKPOINTS = 400, 100
"""So many, and so many more for each ship. Spaced by the work done, checkpoints stay a small part of a file."""


class Tape:
    """It must `hear` all that the timeline says. Its first take has a checkpoint."""

    def __init__(self, timeline: Timeline) -> None:
        timeline.traced = True
        self.most_ticks = 4
        """How long the next grant may be. A file that is cut short loses the whole of its last take."""
        self._timeline, self._tick = timeline, timeline.tick
        self._exchanges: list[list[Any]] = []
        self._segments_since_checkpoint: int | None = None

    def hear(self, requests: dict[int, Any], answers: dict[int, Any]) -> None:
        self._exchanges += [[k, request, answers[k]] for k, request in requests.items() if isinstance(request, Tick)]

    def take(self, with_checkpoint: bool = False) -> Conversation[Take]:
        timeline, exchanges, first_tick = self._timeline, self._exchanges, self._tick
        self._exchanges, self._tick = [], timeline.tick
        segments = sum(len(table) for _, _, done in exchanges for table in done.trail)
        if flown := timeline.tick - first_tick:
            fitting = flown * self._allowance(_SEGMENTS_IN_A_TAKE) // max(segments, 1)
            self.most_ticks = max(1, min(fitting, 2 * max(flown, self.most_ticks // 2)))
        since = self._segments_since_checkpoint
        if with_checkpoint or since is None or since + segments > self._allowance(_SEGMENTS_BETWEEN_CHECKPOINTS):
            self._segments_since_checkpoint = 0
            return Take(timeline.time, exchanges, (yield from timeline.report()), (yield from timeline.save()))
        self._segments_since_checkpoint = since + segments
        shards = (yield from timeline.report(names)).shards if (names := _concerned(exchanges)) else []
        shards = [_without_old_orders(shard, timeline.world.time_of(first_tick)) for shard in shards]
        report = WorldReport(timeline.setting, timeline.tick, shards, timeline.guidance_steps)
        return Take(timeline.time, exchanges, report, None)

    def _allowance(self, rule: tuple[int, int]) -> int:
        return rule[0] + rule[1] * self._timeline.ships


def _concerned(exchanges: list[list[Any]]) -> list[str]:
    names = {event["ship"] for _, _, done in exchanges for event in done.events}
    for change in (change for shard, tick, _ in exchanges if shard == 0 for change in tick.inputs):
        if isinstance(change, Spawn):
            names.update(group.member_name(number) for group in change.cast for number in group.numbers.tolist())
        else:
            names.add(change.ship)
    return sorted(names)


def _without_old_orders(report: ShardReport, since: float) -> ShardReport:
    orders = {
        name: [record for record in records if record["ended"] is None or record["ended"] >= since]
        for name, records in report.orders.items()
    }
    return replace(report, orders=orders)
