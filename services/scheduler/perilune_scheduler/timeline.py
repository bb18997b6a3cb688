"""A world's time: which ticks its shards are granted, and what they hear at each boundary.

It has no bus and no clock. Each operation is a generator, which yields a request for each of some shards and is sent
their answers. Between operations every shard stands at `tick`. How a run is cut into grants changes no bit of it.
"""

from collections.abc import Generator, Iterable
from dataclasses import replace
from typing import Any, TypeVar

from perilune_scheduler.reconciliation import Reconciler
from perilune_shared.wire.inputs import Despawn, Input, Slip, Spawn
from perilune_shared.wire.messages import (
    Event,
    Load,
    LookUp,
    LookUpResult,
    Pacing,
    Report,
    Save,
    Tick,
    TickDone,
    event_order,
)
from perilune_shared.wire.state import Checkpoint, ShardProgress, TimelineState, WorldReport
from perilune_shared.world.roster import shard_of
from perilune_shared.world.setting import build_world
from perilune_shared.world.targets import Publication

Answer = TypeVar("Answer")
Operation = Generator[dict[int, Any], dict[int, Any], Answer]


class Timeline:
    def __init__(self, setting: dict[str, Any], shards: int, keep_alive: bool = False) -> None:
        self.setting, self.world = setting, build_world(setting)
        self.shard_count = shards
        self.open_ended = self.world.options.duration is None and not keep_alive
        """Whether the world ends with its last order."""
        self.traced = False
        """Whether shards send what a recording needs."""
        self.slip_scale: float | None = None
        """The time scale, while late plans are to slip. With None, the world waits for them."""
        self.guidance_steps = 0
        self.reconciler = Reconciler()
        self._slips: list[Slip] = []
        self._planning_seconds = 0.0
        self._shards = [ShardProgress() for _ in range(shards)]
        self._news: dict[str, Publication] = {}
        self._followed: set[str] = set()
        self._unpublished: set[str] = set()

    @property
    def tick(self) -> int:
        return self._shards[0].tick

    @property
    def time(self) -> float:
        return self.world.time_of(self.tick)

    @property
    def ships(self) -> int:
        return sum(shard.ships for shard in self._shards)

    @property
    def busy(self) -> int:
        return sum(shard.busy for shard in self._shards)

    @property
    def finished(self) -> bool:
        return self.tick >= self.world.last_tick or (self.open_ended and not self.busy)

    def load(self, checkpoint: Checkpoint | None = None) -> Operation[None]:
        """Begin with an empty world, or from a checkpoint with as many shards."""
        count, parts = self.shard_count, dict(enumerate(checkpoint.shards if checkpoint else ()))
        ready = yield {k: Load(self.setting, k, count, parts.get(k)) for k in range(count)}
        if checkpoint:
            saved = checkpoint.timeline
            self._shards = [
                replace(one, steady_until=0) if ready[k].resuming else one for k, one in enumerate(saved.shards)
            ]
            self._news = {publication.name: publication for publication in saved.news}
            self._followed, self.guidance_steps = set(saved.followed), saved.guidance_steps
            self.reconciler = Reconciler(saved.reconciler)

    def admit(self, inputs: list[Input]) -> Operation[list[Event]]:
        """Let inputs take effect at the present boundary."""
        events = yield from self._grant({k: Tick(self.tick, self.tick, its) for k, its in self._routed(inputs).items()})
        if self._unpublished:
            request = Tick(self.tick, self.tick, publish=sorted(self._unpublished))
            owners = {shard_of(name, self.shard_count) for name in self._unpublished}
            self._unpublished = set()
            events += yield from self._grant(dict.fromkeys(sorted(owners), request))
        events = self._to_publish(events)
        self.reconciler.forget(change.ship for change in inputs if isinstance(change, Despawn))
        return events

    def advance(self, ticks: int) -> Operation[list[Event]]:
        """Fly up to this many ticks: fewer if a target maneuvers, since its news is due at the next boundary."""
        news, self._news = list(self._news.values()), {}
        steady_until = self.tick + 1 if news else min(shard.steady_until for shard in self._shards)
        until = min(self.tick + ticks, max(steady_until, self.tick + 1), self.world.last_tick)
        retired = self._followed.difference(*(shard.wanted for shard in self._shards))
        self._followed -= retired
        pacing = Pacing(self.world.time_of(until), self.slip_scale) if self.slip_scale else None
        grant = Tick(self.tick if self.open_ended else until, until, retire=sorted(retired), pacing=pacing)
        events = yield from self._grant({k: self._with_news(grant, k, news) for k in range(self.shard_count)})
        # A shard that ran out of orders stopped early. It must go as far as any other did.
        while behind := [k for k, shard in enumerate(self._shards) if shard.tick < self._lead]:
            events += yield from self._grant(dict.fromkeys(behind, Tick(self._lead, until, pacing=pacing)))
        return self._to_publish(events)

    def take_planning(self) -> tuple[list[Slip], float]:
        """The slips since this was last asked, and the seconds of planning that flying those ticks again would take."""
        taken, self._slips, self._planning_seconds = (self._slips, self._planning_seconds), [], 0.0
        return taken

    def report(self, names: list[str] | None = None) -> Operation[WorldReport]:
        reports = yield self._everywhere(Report(names))
        return WorldReport(self.setting, self.tick, [reports[k] for k in sorted(reports)], self.guidance_steps)

    def brief_report(self, names: list[str] | None) -> Operation[WorldReport]:
        """A report with only each ship's latest orders, from only the shards that would have these names."""
        named = dict.fromkeys(range(self.shard_count)) if names is None else self._by_shard(names)
        reports = yield {k: Report(its_names, brief=True) for k, its_names in named.items()}
        return WorldReport(self.setting, self.tick, [reports[k] for k in sorted(reports)], self.guidance_steps)

    def look_up(self, query: LookUp) -> Operation[list[LookUpResult]]:
        named = self._by_shard(query.names)
        results = yield {k: LookUp({name: query.names[name] for name in names}) for k, names in named.items()}
        return list(results.values())

    def save(self) -> Operation[Checkpoint]:
        parts = yield self._everywhere(Save())
        return Checkpoint(self.setting, self.tick, self.own_state(), [parts[k] for k in sorted(parts)])

    def own_state(self) -> TimelineState:
        news = list(self._news.values())
        return TimelineState(
            list(self._shards), news, sorted(self._followed), self.guidance_steps, self.reconciler.save()
        )

    @property
    def _lead(self) -> int:
        return max(shard.tick for shard in self._shards)

    def _everywhere(self, request: Any) -> dict[int, Any]:
        return dict.fromkeys(range(self.shard_count), request)

    def _routed(self, inputs: list[Input]) -> dict[int, list[Input]]:
        """The inputs for each shard that has any. The first is given all, since recordings read them from it."""
        routed: dict[int, list[Input]] = {k: [] for k in range(self.shard_count)}
        for change in inputs:
            # Every shard keeps every station, and a fleet has members in many.
            for k in routed if isinstance(change, Spawn | Despawn) else {0, shard_of(change.ship, self.shard_count)}:
                routed[k].append(change)
        return {k: its for k, its in routed.items() if its or k == 0}

    def _by_shard(self, names: Iterable[str]) -> dict[int, list[str]]:
        by_shard: dict[int, list[str]] = {}
        for name in names:
            by_shard.setdefault(shard_of(name, self.shard_count), []).append(name)
        return by_shard

    def _with_news(self, grant: Tick, shard: int, news: list[Publication]) -> Tick:
        wanted = set(self._shards[shard].wanted) if news else set()
        return replace(grant, news=[publication for publication in news if publication.name in wanted])

    def _grant(self, requests: dict[int, Tick]) -> Operation[list[Event]]:
        answers: dict[int, TickDone] = yield {k: replace(tick, traced=self.traced) for k, tick in requests.items()}
        for k, done in sorted(answers.items()):
            self._unpublished.update(set(done.wanted).difference(self._shards[k].wanted))
            self._shards[k] = ShardProgress(done.tick, done.ships, done.busy, done.steady_until, done.wanted)
            self.guidance_steps += done.guidance_steps
            self._slips += done.slips
            self._planning_seconds += done.planning_seconds
            for publication in done.news:
                earlier = self._news.get(publication.name)
                self._news[publication.name] = (
                    replace(publication, changed=True) if earlier and earlier.changed else publication
                )
        self._followed |= self._unpublished
        return [event for done in answers.values() for event in done.events]

    def _to_publish(self, events: list[Event]) -> list[Event]:
        return self.reconciler.filter(sorted(events, key=event_order))
