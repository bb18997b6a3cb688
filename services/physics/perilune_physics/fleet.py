"""The truth about one shard's ships, and every way in which it changes."""

import math

import numpy as np

from perilune_physics.docks import Docks
from perilune_physics.trail import traced, untraced_segments
from perilune_shared.dynamics.records import Cause, Status, Table
from perilune_shared.dynamics.transitions import obey
from perilune_shared.wire.inputs import Despawn, Input, SetFuel, Spawn
from perilune_shared.wire.messages import Commands, Event, Load, PhysicsState
from perilune_shared.world.groups import Numbers
from perilune_shared.world.placement import place
from perilune_shared.world.roster import Roster
from perilune_shared.world.setting import World

_NOTEWORTHY = np.isin(np.arange(len(Cause)), [Cause.CONTACT, Cause.LIFTOFF, Cause.FUEL_EMPTY, Cause.SOI])


class Fleet:
    """Every array is indexed by slot."""

    def __init__(self, world: World, load: Load) -> None:
        saved = load.saved.physics if load.saved else PhysicsState()
        self.world = world
        self.roster = Roster(load.shard, load.shards, load.saved.members if load.saved else None)
        self.ships: Table = saved.ships.copy()
        self.busy: Table = saved.busy.copy()
        """Whether each ship's actor wants to be woken."""
        self.changed: Table = saved.changed.copy()
        """Whether each ship has taken a command since it was last published."""
        self.occupied = self._occupied()
        self.trail: list[Table] | None = None
        """The path segments of the present tick, if it is traced."""
        self._docks = Docks(world, saved.docks)
        self._events: list[Event] = []
        self._sequences = dict(saved.sequences)

    def save(self) -> PhysicsState:
        """The fleet's part of the state. The shard fills in the rest."""
        ships, busy, changed = (one[: len(self.roster.names)].copy() for one in (self.ships, self.busy, self.changed))
        return PhysicsState(ships, busy, changed, self._docks.save(), dict(self._sequences))

    def admit(self, inputs: list[Input], time: float) -> None:
        for change in inputs:
            match change:
                case Spawn(groups):
                    self._docks.open(groups, time)
                    for group in groups:
                        members = self.roster.add(group)
                        if len(members.slots):
                            self._store(members.slots, place(self.world, group, members.numbers, time))
                        for slot in members.slots.tolist() if "docked" in group.table else ():
                            self._docks.start_docked(self.ships, slot, group.table["docked"], time)
                        self.extend_trail(members.slots, time)
                case Despawn(name):
                    if (slot := self.roster.remove(name)) is not None:
                        self.busy[slot] = False
                    self.wake(self._docks.close(name, slot, self.ships), time)
                case SetFuel(name, fuel) if name in self.roster.slots:
                    slot = self.roster.slots[name]
                    self.wake(np.array([slot]), time)
                    self.ships["now"]["fuel"][slot] = min(fuel, self.ships["vehicle"]["fuel_capacity"][slot])
        if any(isinstance(change, Spawn | Despawn) for change in inputs):
            self.occupied = self._occupied()

    def advance(self, slots: Numbers, until: float) -> Numbers:
        """Take ships to a time, and return those that something stopped first."""
        integrator = self.world.system.integrator
        if self.trail is None:
            integrator.advance(self.ships, slots, until)
        else:
            self.trail.append(traced(integrator, self.ships, slots, until))
        return slots[self.ships["cause"][slots] != Cause.NONE]  # type: ignore[no-any-return]

    def extend_trail(self, slots: Numbers, times: float | Table) -> None:
        """Add to the trail what `advance` will leave out of it."""
        if self.trail is not None and len(slots):
            since = np.broadcast_to(times, slots.shape)
            self.trail.append(untraced_segments(self.world.system.integrator, self.ships, slots, since))

    def look(self, slots: Numbers, time: float) -> Table:
        """Snapshots of ships that have been taken to this time, or stopped on the way."""
        return self.world.system.integrator.survey(self.ships, slots, (time,))[0]  # type: ignore[no-any-return]

    def peek(self, slots: Numbers, time: float) -> Table:
        """As `look`, but at copies, so that a ship which has yet to take a step is left as it is."""
        snapshots: Table = self.world.system.integrator.survey(self.ships[slots], np.arange(len(slots)), (time,))[0]
        snapshots["slot"] = slots
        return snapshots

    def wake(self, slots: Numbers, time: float) -> None:
        """Stop ships at the present boundary, so that the next round shows them to their actors."""
        self.busy[slots] = self.changed[slots] = True
        slots = slots[self.ships["cause"][slots] == Cause.NONE]
        if len(slots):
            self.ships["command"]["wake_time"][slots], self.ships["planned"][slots] = time, 0
            self.world.system.integrator.advance(self.ships, slots, time)
            self.ships["cause"][slots[self.ships["cause"][slots] == Cause.TIME]] = Cause.NEWS

    def let_go(self, slots: Numbers) -> None:
        """Let stopped ships fly on under the commands that they have."""
        self.ships["cause"][slots] = Cause.NONE
        self._trace_unflown(slots, self.ships["now"]["time"][slots])

    def obey(self, slots: Numbers, answer: Commands) -> None:
        self.note(answer.events)
        obey(self.world.system.model.bodies, self.ships, slots, answer.commands)
        self.changed[slots] = True
        if answer.finished:
            finished = slots[answer.finished]
            self.busy[finished], self.ships["command"]["wake_time"][finished] = False, math.nan
        for row, service, station in answer.services:
            slot = int(slots[row])
            time = float(self.ships["now"]["time"][slot])
            if served := self._docks.serve(self.ships, slot, service, station):
                self.note([{"time": time, "ship": self.roster.names[slot], **served}])
        times = self.ships["now"]["time"][slots]
        self._docks.moor(self.ships, slots)
        self._trace_unflown(slots, times)

    def note_stops(self, snapshots: Table) -> None:
        """Make events of what stopped these ships."""
        for stop in snapshots[_NOTEWORTHY[snapshots["cause"]]]:
            event = {"time": float(stop["time"]), "ship": self.roster.names[stop["slot"]]}
            body = self.world.system.bodies[stop["body"]].name
            if stop["cause"] == Cause.CONTACT:
                kind = "crash" if stop["status"] == Status.CRASHED else "touchdown"
                down, across = stop["contact_speed"].tolist()
                speeds = {"speed": math.hypot(down, across), "vertical_speed": down, "horizontal_speed": across}
                self.note([{**event, "kind": kind, "body": body, **speeds}])
            else:
                self.note([{**event, "kind": Cause(stop["cause"]).name.lower(), "body": body}])

    def note(self, events: list[Event]) -> None:
        for event in events:
            self._sequences[event["ship"]] = sequence = self._sequences.get(event["ship"], 0) + 1
            self._events.append({**event, "sequence": sequence})

    def forget_despawned(self, inputs: list[Input]) -> None:
        """Stop counting the events of ships that have left. Their last ones must have been noted."""
        for change in inputs:
            if isinstance(change, Despawn):
                self._sequences.pop(change.ship, None)

    def take_events(self) -> list[Event]:
        events, self._events = self._events, []
        return events

    def _trace_unflown(self, slots: Numbers, times: Table) -> None:
        if self.trail is not None:
            unflown = self.ships["status"][slots] != Status.FLYING
            self.extend_trail(slots[unflown], times[unflown])

    def _store(self, slots: Numbers, ships: Table) -> None:
        if (needed := len(self.roster.names)) > len(self.ships):
            self.ships, self.busy, self.changed = (
                _lengthened(array, max(needed, 2 * len(array))) for array in (self.ships, self.busy, self.changed)
            )
        self.ships[slots], self.changed[slots] = ships, True

    def _occupied(self) -> Numbers:
        return np.sort(np.fromiter(self.roster.slots.values(), np.int64))


def _lengthened(array: Table, length: int) -> Table:
    longer = np.zeros(length, array.dtype)
    longer[: len(array)] = array
    return longer
