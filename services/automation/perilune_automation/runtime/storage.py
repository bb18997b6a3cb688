"""Orders in flight as a checkpoint keeps them: by field name, and with their maneuver's version.

Beside them goes a list of each maneuver's fields. Loading compares that list with the code's, so an edit without a new
version is refused even where a default would hide it. A state that merely fails to load is its own order's fault.
"""

from collections.abc import Iterator, Mapping
from dataclasses import is_dataclass
from functools import cache
from typing import Any, get_args, get_origin, get_type_hints

from pydantic import BaseModel

from perilune_automation.guidance.execution import Execution, Thinking
from perilune_automation.guidance.maneuver import Maneuver, Progress
from perilune_automation.guidance.ship import as_table, rows
from perilune_automation.runtime.registry import find_maneuver, read_order
from perilune_shared.wire.codec import decode, encode
from perilune_shared.world.errors import InputError
from perilune_shared.world.setting import World

Stored = dict[str, Any]


class Incompatible(Exception):
    """This code would misread what was stored. The message names the maneuver, and what is missing or newer."""


class StateWriter:
    def __init__(self) -> None:
        self.fields: dict[str, list[str]] = {}
        """The fields of each maneuver that it has written."""

    def write(self, execution: Execution) -> Stored:
        maneuver, order, progress, phase, state, deadline, transitions, thinking = execution
        self.fields[maneuver.name] = fields_of(maneuver.state)
        return {
            "order": order.as_table(),
            "version": maneuver.version,
            "progress": progress._asdict(),
            "phase": phase,
            "state": phase and maneuver.dump_state(state, self),
            "deadline": deadline,
            "transitions": transitions,
            "thinking": thinking
            and {
                "snapshot": thinking.snapshot and as_table(thinking.snapshot),
                "target": thinking.target,
                "missed_news": thinking.missed_news,
            },
        }


class StateReader:
    def __init__(self, world: World, fields: Mapping[str, list[str]]) -> None:
        """`fields` is the writer's. A maneuver that it lacks was stored by position, in format 1."""
        self._world, self._fields = world, fields

    def read(self, stored: Stored) -> Execution:
        """Raises `Incompatible`, or whatever the maneuver's own types raise."""
        maneuver, phase = require_maneuver(stored["order"]["type"]), stored["phase"]
        execution = Execution(maneuver, read_order(stored["order"], self._world), self.progress(stored["progress"]))
        version, this = stored["version"], f"maneuver {maneuver.name!r}"
        if version > maneuver.version:
            raise Incompatible(f"{this} was stored by its version {version}, which is newer than {maneuver.version}")
        if phase is None or (version < maneuver.version and maneuver.resume and not maneuver.migrate):
            return execution
        state = stored["state"]
        if version < maneuver.version:
            if maneuver.migrate is None:
                raise Incompatible(f"{this} was stored by its version {version}, and has no `migrate` or `resume`")
            phase, migrated = maneuver.migrate(version, phase, decode(state))
            state = encode(migrated)
        elif maneuver.name in self._fields:
            _require_fields(this, set(self._fields[maneuver.name]), set(fields_of(maneuver.state)))
        if phase not in maneuver.phases:
            raise Incompatible(f"{this} was stored in phase {phase!r}, which it no longer has")
        if thinking := stored["thinking"]:
            snapshot = None if thinking["snapshot"] is None else next(rows(thinking["snapshot"]))
            thinking = Thinking(snapshot, thinking["target"], thinking["missed_news"])
        state = maneuver.load_state(state, self)
        return Execution(*execution[:3], phase, state, stored["deadline"], stored["transitions"], thinking)

    @staticmethod
    def progress(stored: Stored) -> Progress:
        return Progress(**{**stored, "phases": tuple(stored["phases"])})


def require_maneuver(name: str) -> Maneuver[Any, Any]:
    try:
        return find_maneuver(name)
    except InputError as fault:
        raise Incompatible(f"maneuver {name!r} is missing: {fault}") from None


def _require_fields(this: str, stored: set[str], present: set[str]) -> None:
    if stored != present:
        gone, new = (", ".join(sorted(names)) or "none" for names in (stored - present, present - stored))
        raise Incompatible(f"the state of {this} has changed without a new version (fields gone: {gone}; new: {new})")


@cache
def fields_of(state: Any) -> list[str]:
    """The dotted name of every field that a state of this type can hold."""
    return sorted(set(_paths(state, ())))


def _paths(kind: Any, within: tuple[Any, ...]) -> Iterator[str]:
    record = get_origin(kind) or kind
    if record is Execution or record in within:
        return
    if isinstance(record, type) and (
        hasattr(record, "_fields") or is_dataclass(record) or issubclass(record, BaseModel)
    ):
        names = getattr(record, "model_fields", None) or get_type_hints(record)
        for name, hint in names.items():
            yield name
            yield from (f"{name}.{path}" for path in _paths(getattr(hint, "annotation", hint), (*within, record)))
    for argument in get_args(kind):
        yield from _paths(argument, within)
