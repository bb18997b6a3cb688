"""Keeps long plans from holding a live world's clock. It has no bus and no clock of its own.

A wake-up that asks to plan is a decision. If the world waits for plans, the phase simply goes on. If not, the order
slips: the ship coasts, and a planner runs that wake-up for the ship as it will be a little later. Each wake-up until
the plan is taken is a decision too.

Only these decisions depend on real time. Each one that is not "wait" is a `Slip`, which is stored with its tick. A
shard that is given those slips, and otherwise waits, therefore flies the same bits.
"""

import math
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Protocol

from perilune_automation.guidance.command import SHORTEST_SLEEP, Attitude, Command
from perilune_automation.guidance.execution import Execution
from perilune_automation.guidance.maneuver import Abort
from perilune_automation.guidance.ship import Cause, Row, Ship, ShipContext, as_table, rows
from perilune_automation.runtime.jobs import Deferred, Fault, Job, Kind, Look, kind_of, look
from perilune_shared.orbits.vectors import Vector, vector
from perilune_shared.wire.inputs import Slip
from perilune_shared.wire.messages import Pacing
from perilune_shared.world.targets import Publication

_MARGIN = 1.5
"""A job is given this many times as long as it is expected to take."""
_BACKOFF = 0.25
"""A ship that waits for a job looks again after this share of its wait so far, so that a long queue costs little."""


@dataclass(eq=False)
class Ticket:
    """A job's place with the planners. Its job may be replaced until it has started."""

    owner: str | None
    job: Job
    by: float
    has_started: bool = False
    result: Look | None = None
    fault: str | None = None
    """Why it will never have a result."""
    seconds: float = 0.0
    deaths: int = 0


class Planners(Protocol):
    def submit(self, ticket: Ticket) -> None: ...

    def drop(self, ticket: Ticket) -> None: ...

    def has_room_for(self, owner: str | None) -> bool: ...

    def expected_seconds(self, kind: Kind) -> float: ...


@dataclass
class ShardPlanning:
    """What the orders of one shard share."""

    setting: dict[str, Any]
    planners: Planners | None
    pacing: Pacing | None = None
    """The pace of the present round, if its plans may slip."""
    recorded: dict[tuple[str, str, float, int], Slip] = field(default_factory=dict)
    """The slips that history holds for wake-ups that are yet to be flown again."""
    slips: list[Slip] = field(default_factory=list)
    seconds: float = 0.0
    """The slips of the present round, and how long the plans that it has taken up were in the making."""
    tickets: dict[str, Ticket] = field(default_factory=dict)

    def expect(self, slip: Slip) -> None:
        self.recorded[slip.ship, slip.order_id, slip.time, slip.decision] = slip

    def close(self) -> None:
        for ship in list(self.tickets):
            self.drop(ship)

    def drop(self, ship: str) -> None:
        if (ticket := self.tickets.pop(ship, None)) and self.planners:
            self.planners.drop(ticket)


class _Pending(NamedTuple):
    """A wake-up that has been put off, and all that its job is made from."""

    since: float
    by: float
    cause: Cause
    attitude: Attitude
    direction: Vector
    aim: float = math.nan
    snapshot: Row = ()
    target: Publication | None = None


class OrderPlanning:
    """One order's decisions."""

    def __init__(self, shard: ShardPlanning, order_id: str, owner: str | None) -> None:
        self._shard, self._order_id, self._owner = shard, order_id, owner
        self._decisions, self._planning_time, self._time_slipped = 0, 0.0, 0.0
        self._pending: _Pending | None = None
        self._missed_news = self._is_out_of_time = False
        self._context: ShipContext | None = None
        self._execution: Execution
        self._least_seconds = 0.0
        """How long its last job took, if that went stale."""

    def save(self) -> dict[str, Any]:
        pending = self._pending
        return {
            "decisions": self._decisions,
            "planning_time": self._planning_time,
            "time_slipped": self._time_slipped,
            "missed_news": self._missed_news,
            "pending": pending and {**pending._asdict(), "snapshot": as_table(pending.snapshot)},
        }

    def restore(self, saved: dict[str, Any]) -> None:
        self._decisions, self._missed_news = saved["decisions"], saved["missed_news"]
        self._planning_time, self._time_slipped = saved["planning_time"], saved["time_slipped"]
        if pending := saved["pending"] and _Pending(**saved["pending"]):
            self._pending = pending._replace(
                cause=Cause(pending.cause),
                attitude=Attitude(pending.attitude),
                direction=vector(pending.direction),
                snapshot=next(rows(saved["pending"]["snapshot"])),
            )

    @property
    def is_waiting(self) -> bool:
        return self._pending is not None

    def close(self, ship: str) -> None:
        self._shard.drop(ship)
        self._context = None

    def look(self, execution: Execution, ship: Ship, last: Command) -> Look:
        """Fly a wake-up, or put it off. The outcome is never `Deferred`."""
        self._is_out_of_time = False
        if self._pending:
            if looked := self._collect(self._pending, execution, ship):
                return looked if self._pending else self._heeding_news(looked, ship)
        elif self._missed_news and ship.cause in (Cause.TIME, Cause.NEWS):
            ship.cause, self._missed_news = Cause.NEWS, False
        self._execution, ship.context = execution, self._context or self._renewed(ship.context)
        looked = look(execution, ship)
        if isinstance(looked.outcome, Deferred):
            (slip, by), coast = looked.outcome.args, Command().following(last, ship)
            pending = _Pending(ship.time, by, ship.cause, coast.attitude or Attitude.HOLD, vector(coast.direction))
            return self._slip(slip, pending, looked.execution, ship)
        return self._heeding_news(looked, ship) if self._missed_news else looked

    def _renewed(self, context: ShipContext) -> ShipContext:
        self._context = context._replace(
            may_plan=self._may_plan, planning_time=self._planning_time, time_slipped=self._time_slipped
        )
        return self._context

    def _may_plan(self, ship: Ship, by: float) -> bool:
        if self._is_out_of_time and by < math.inf:
            return False
        if (slip := self._decide(ship, by)) and slip.until > ship.time:
            raise Deferred(slip, by)
        return slip is None

    def _collect(self, pending: _Pending, execution: Execution, ship: Ship) -> Look | None:
        """The plan, or a command to wait for it. None if the wake-up has to be flown afresh."""
        self._missed_news |= ship.cause == Cause.NEWS
        self._execution, shard, looked = execution, self._shard, None
        then = Ship(ship.context, pending.snapshot)
        if (then.status, then.fuel) == (ship.status, ship.fuel):
            if (slip := self._decide(ship, pending.by)) is None:
                if ship.time < pending.aim:
                    return Look(execution, Command(wake_time=pending.aim))
                ticket = shard.tickets.get(ship.name)
                looked = (ticket and ticket.result) or self._job(pending, execution, ship).run()
                shard.seconds += ticket.seconds if ticket else 0.0
                if self._is_stale(looked, pending, ship):
                    looked, self._least_seconds = (
                        None,
                        max(ticket.seconds if ticket else 0.0, 2.0 * self._least_seconds),
                    )
            elif slip.fault:
                looked = Look(execution, Abort("watchdog", slip.fault))
            elif slip.until > ship.time:
                return self._slip(slip, pending, execution, ship)
            else:
                self._is_out_of_time = True
        shard.drop(ship.name)
        self._pending, self._planning_time, ship.cause = None, ship.time - pending.since, pending.cause
        self._time_slipped, self._context = self._time_slipped + self._planning_time, None
        return looked

    def _is_stale(self, looked: Look, pending: _Pending, ship: Ship) -> bool:
        """A plan that comes after its time still holds if all that it asks is to coast for a good while yet."""
        if isinstance(command := looked.outcome, Abort | Fault):
            return False
        if ship.time == pending.aim:
            return self._missed_news and not isinstance(command, Command)
        if (
            not isinstance(command, Command)
            or command.packed() != Command(*command[:2], wake_time=command.wake_time).packed()
        ):
            return True
        return (command.wake_time or 0.0) <= ship.time + ship.slew_time()

    def _heeding_news(self, looked: Look, ship: Ship) -> Look:
        """News of the target that came while the ship waited is passed on a moment after its next command."""
        if self._missed_news and isinstance(command := looked.outcome, Command) and not command.is_instant:
            return looked._replace(outcome=command._replace(wake_time=ship.time + SHORTEST_SLEEP))
        return looked

    def _slip(self, slip: Slip, pending: _Pending, execution: Execution, ship: Ship) -> Look:
        if slip.aim is not None:
            target = ship.target(str(getattr(execution.order, "target", "")))
            pending = pending._replace(aim=slip.aim, snapshot=ship.row, target=target.publication if target else None)
            if (shard := self._shard).pacing and shard.planners:
                job = self._job(pending, execution, ship)
                if ticket := shard.tickets.get(ship.name):
                    ticket.job = job
                else:
                    shard.tickets[ship.name] = ticket = Ticket(self._owner, job, pending.by)
                    shard.planners.submit(ticket)
        self._pending = pending
        return Look(execution, Command(wake_time=slip.until))

    def _job(self, pending: _Pending, execution: Execution, ship: Ship) -> Job:
        # A queued order may be cancelled while the ship waits, so its record would make two jobs differ.
        flown = [record for record in ship.history if record["started"] is not None]
        coast = Command(pending.attitude, pending.direction, wake_time=pending.aim)
        known = self._shard.setting, ship.name, ship.vehicle, flown, execution, pending.snapshot, pending.target
        waited = pending.aim - pending.since
        return Job(*known, coast, pending.cause, waited, self._time_slipped + waited)

    def _decide(self, ship: Ship, by: float) -> Slip | None:
        """None is to wait for the plan, however long that takes."""
        shard, self._decisions = self._shard, self._decisions + 1
        decision = ship.name, self._order_id, ship.time, self._decisions
        slip = shard.recorded.pop(decision, None)
        if slip is None and shard.pacing and shard.planners:
            slip = self._decide_live(Slip(*decision, until=ship.time), by, shard.pacing, shard.planners)
        if slip:
            shard.slips.append(slip)
        return slip

    def _decide_live(self, without: Slip, by: float, pacing: Pacing, planners: Planners) -> Slip | None:
        """`without` is the slip that does without a plan. No job can end before the ticks being flown have."""
        ticket, pending, now = self._shard.tickets.get(without.ship), self._pending, without.time
        if ticket and pending:
            if ticket.fault:
                return replace(without, fault=ticket.fault)
            if ticket.result or (ticket.has_started and now < pending.aim):
                return None
        if by <= pacing.horizon:
            return without
        lead = (
            _MARGIN * max(planners.expected_seconds(kind_of(self._execution)), self._least_seconds) * pacing.time_scale
        )
        waited = now - pending.since if pending else 0.0
        until = min(pacing.horizon + max(lead, _BACKOFF * waited), by)
        if ticket and ticket.has_started:
            return replace(without, until=until)
        is_queued = ticket or not planners.has_room_for(self._owner)
        return replace(without, until=until, aim=min(until + lead, by) if is_queued else until)
