"""Finds where two messages differ: in any bit, or by more than a tolerance."""

from collections.abc import Iterator
from dataclasses import is_dataclass
from typing import Any, NamedTuple

import numpy as np

from perilune_shared.dynamics.records import Attitude, Cause, Status, Table
from perilune_shared.wire.codec import decode, encode

_NAMED = {"attitude": Attitude, "cause": Cause, "status": Status}


class Mismatch(NamedTuple):
    field: str
    recorded: Any
    today: Any


def in_tables(recorded: Table, today: Table, tolerance: float) -> Iterator[tuple[int, Mismatch]]:
    """Each row that differs, with the first column in which it does. The tables are of one type and length."""
    if recorded.tobytes() == today.tobytes():
        return
    names = recorded.dtype.names or ()
    apart = np.array([_apart(recorded[name], today[name], tolerance) for name in names])
    for row in np.flatnonzero(apart.any(axis=0)).tolist():
        name = names[apart[:, row].argmax()]
        values = [table[name][row].tolist() for table in (recorded, today)]
        yield row, Mismatch(name, *([_NAMED[name](one).name.lower() for one in values] if name in _NAMED else values))


def in_values(recorded: Any, today: Any, tolerance: float, field: str) -> Mismatch | None:
    """The first mismatch, if any. Of a map only the recorded keys count, since a later release may add some."""
    return None if encode(recorded) == (data := encode(today)) else _in_values(recorded, decode(data), tolerance, field)


def _in_values(recorded: Any, today: Any, tolerance: float, field: str) -> Mismatch | None:
    recorded, today = _opened(recorded), _opened(today)
    if isinstance(recorded, dict) and isinstance(today, dict):
        parts = [(one, today.get(key), f"{field}.{key}") for key, one in recorded.items()]
    elif _is_numeric(recorded) and _is_numeric(today) and np.shape(recorded) == np.shape(today):
        apart = _apart(np.array([recorded]), np.array([today]), tolerance)[0]
        return Mismatch(field, recorded, today) if apart else None
    elif isinstance(recorded, list) and isinstance(today, list) and len(recorded) == len(today):
        parts = [(one, other, field) for one, other in zip(recorded, today, strict=True)]
    else:
        return None if recorded == today else Mismatch(field, recorded, today)
    return next(filter(None, (_in_values(one, other, tolerance, path) for one, other, path in parts)), None)


def _opened(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return {name: value[name] for name in value.dtype.names} if value.dtype.names else value.tolist()
    return vars(value) if is_dataclass(value) else value


def _is_numeric(value: Any) -> bool:
    return isinstance(value, float) or (isinstance(value, list) and all(isinstance(one, float) for one in value))


def _apart(recorded: Table, today: Table, tolerance: float) -> Table:
    """Which rows differ. The tolerance is a fraction of a number's or a vector's size, or of 1 if that is more."""
    recorded, today = (np.atleast_2d(column.T).T for column in (recorded, today))
    unequal = (recorded != today) & ~(np.isnan(recorded) & np.isnan(today))
    if tolerance and recorded.dtype.kind == "f":
        size = np.abs(np.nan_to_num(recorded, posinf=0.0, neginf=0.0)).max(axis=1, keepdims=True, initial=1.0)
        with np.errstate(invalid="ignore"):
            unequal &= ~(np.abs(recorded - today) <= tolerance * size)
    return np.asarray(unequal.any(axis=1))
