"""One shard's physics: flies its ships through the ticks that it is granted, in rounds with automation.

It has no bus. Each request is answered by a generator, which yields questions for automation and is sent the answers.
"""

from collections.abc import Generator
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from perilune_physics.fleet import Fleet
from perilune_physics.publisher import Publisher
from perilune_shared.dynamics.records import Cause
from perilune_shared.wire.inputs import Slip
from perilune_shared.wire.messages import (
    BoundaryInputs,
    Commands,
    Load,
    LookUp,
    OrdersQuery,
    Pacing,
    PhysicsState,
    Ready,
    Report,
    RuleQuery,
    RuleResult,
    Save,
    SavedShard,
    ShardReport,
    Snapshots,
    Tick,
    TickDone,
    WakeList,
)
from perilune_shared.world.groups import Numbers
from perilune_shared.world.setting import build_world

Answer = TypeVar("Answer")
Operation = Generator[Any, Any, Answer]

_MOST_RULE_QUERY_ROWS = 16_384
"""The most snapshots in one `RuleQuery`, which keeps it to a few megabytes."""


class PhysicsShard:
    def __init__(self, load: Load) -> None:
        saved = load.saved.physics if load.saved else PhysicsState()
        self._world = build_world(load.setting)
        self._fleet = Fleet(self._world, load)
        self._publisher = Publisher(self._fleet, saved.published)
        self._tick = load.saved.tick if load.saved else 0
        self._wanted = saved.wanted
        self._ruled = saved.ruled
        self._next_check = saved.next_check
        """No rule can fire before this boundary."""
        self._lookahead = saved.lookahead
        self._pacing: Pacing | None = None
        self._guidance_steps, self._slips, self._planning_seconds = 0, list[Slip](), 0.0
        self._dialogue: list[list[Any]] | None = None

    def answer(self, request: Load | Tick | Report | LookUp | Save) -> Operation[Any]:
        match request:
            case Load(saved=saved):
                ready: Ready = yield replace(request, saved=saved and replace(saved, physics=PhysicsState()))
                self._fleet.wake(np.array(ready.resuming, np.int64), self._world.time_of(self._tick))
                return ready
            case Tick():
                return (yield from self._run(request))
            case Report(names, brief):
                return (yield from self._report(names, brief))
            case LookUp():
                return (yield request)
            case Save():
                self._fleet.trail = None  # it starts afresh, so that a recording can begin at any checkpoint
                return self._save((yield request))

    def _run(self, tick: Tick) -> Operation[TickDone]:
        fleet = self._fleet
        self._pacing, self._guidance_steps, self._slips, self._planning_seconds = tick.pacing, 0, [], 0.0
        was_traced = fleet.trail is not None
        fleet.trail, self._dialogue = ([], []) if tick.traced else (None, None)
        if not was_traced:
            fleet.extend_trail(fleet.occupied, self._world.time_of(self._tick))
        if tick.inputs or tick.news:
            yield from self._admit(tick)
        while self._tick < tick.firm or (self._tick < tick.until and fleet.busy.any()):
            if len(self._ruled) and self._next_check <= self._tick:
                yield from self._check_rules()
            yield from self._fly(tick.firm, min(tick.until, self._next_check) if len(self._ruled) else tick.until)
        return TickDone(
            tick=self._tick,
            ships=len(fleet.occupied),
            busy=int(np.count_nonzero(fleet.busy)),
            guidance_steps=self._guidance_steps,
            events=fleet.take_events(),
            wanted=self._wanted,
            news=self._publisher.news(tick.publish, tick.retire),
            steady_until=self._publisher.steady_until(self._tick, self._ruled),
            trail=fleet.trail or [],
            dialogue=self._dialogue or [],
            slips=self._slips,
            planning_seconds=self._planning_seconds,
        )

    def _admit(self, tick: Tick) -> Operation[None]:
        now = self._world.time_of(self._tick)
        self._fleet.admit(tick.inputs, now)
        wake_list: WakeList = yield from self._ask(BoundaryInputs(now, tick.inputs, tick.news))
        self._fleet.note(wake_list.events)
        self._fleet.forget_despawned(tick.inputs)
        self._fleet.wake(wake_list.wake, now)
        self._wanted, self._next_check = wake_list.wanted, self._tick
        if wake_list.ruled is not None:
            self._ruled = wake_list.ruled

    def _check_rules(self) -> Operation[None]:
        """Check the rules at this boundary and, on a copy of the ships, see how many more can pass without a check."""
        fleet, ruled = self._fleet, self._ruled
        ahead = min(self._lookahead, _MOST_RULE_QUERY_ROWS // len(ruled), self._world.last_tick - self._tick)
        times = [self._world.time_of(tick) for tick in range(self._tick, self._tick + ahead + 1)]
        snapshots = self._world.system.integrator.survey(fleet.ships[ruled], np.arange(len(ruled)), times)
        snapshots["slot"] = ruled
        undisturbed = int(np.count_nonzero(~snapshots["cause"][1:].any(axis=1)))
        result: RuleResult = yield from self._ask(RuleQuery(snapshots[: undisturbed + 1]))
        fleet.note(result.events)
        fleet.wake(result.wake, times[0])
        self._next_check = self._tick + result.quiet + 1
        self._lookahead = 2 * result.quiet + 1

    def _fly(self, firm: int, until: int) -> Operation[None]:
        """Past `firm`, the ships with orders go first, since the last of them to finish says how far the rest go."""
        fleet = self._fleet
        if until > firm:
            last_end = yield from self._rounds(np.flatnonzero(fleet.busy), until, only_busy=True)
            if not fleet.busy.any():
                until = max(firm, self._tick, self._world.tick_at(last_end))
        yield from self._rounds(fleet.occupied, until, only_busy=False)
        self._tick = until

    def _rounds(self, slots: Numbers, tick: int, only_busy: bool) -> Operation[float]:
        """Take ships to a boundary, waking their actors on the way. Returns when the last one finished its orders."""
        fleet, until, last_end = self._fleet, self._world.time_of(tick), 0.0
        while len(slots := fleet.advance(slots, until)):
            snapshots = fleet.look(slots, until)
            fleet.note_stops(snapshots)
            awake, woken = fleet.busy[slots] & (snapshots["cause"] != Cause.LIFTOFF), slots
            if not awake.all():
                fleet.let_go(slots[~awake])
                snapshots, woken = snapshots[awake], slots[awake]
            if len(woken):
                commands: Commands = yield from self._ask(Snapshots(snapshots, self._pacing))
                fleet.obey(woken, commands)
                self._guidance_steps += len(woken)
                self._slips += commands.slips
                self._planning_seconds += commands.planning_seconds
                if commands.finished and only_busy:
                    last_end = max(last_end, float(snapshots["time"][commands.finished].max()))
                    slots = slots[fleet.busy[slots]]
        return last_end

    def _ask(self, question: Any) -> Operation[Any]:
        answer = yield question
        if self._dialogue is not None:
            self._dialogue.append([question, answer])
        return answer

    def _report(self, names: list[str] | None, brief: bool) -> Operation[ShardReport]:
        roster, slots = self._fleet.roster, self._fleet.occupied
        if names is not None:
            slots = np.array(sorted({roster.slots[name] for name in names if name in roster.slots}), np.int64)
        snapshots = self._fleet.peek(slots, self._world.time_of(self._tick))
        orders = yield OrdersQuery(snapshots, brief)
        return ShardReport(roster.members(None if names is None else slots), snapshots, orders)

    def _save(self, automation: dict[str, Any]) -> SavedShard:
        physics = replace(
            self._fleet.save(),
            published=self._publisher.save(),
            wanted=self._wanted,
            ruled=self._ruled,
            next_check=self._next_check,
            lookahead=self._lookahead,
        )
        return SavedShard(self._tick, self._fleet.roster.members(), physics, automation)
