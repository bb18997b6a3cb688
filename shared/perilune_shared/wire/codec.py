"""Messages as msgpack. A table travels as a map of named columns, each a numpy buffer.

Fields and columns are matched by name, so a stored message still opens when a later release adds one.
"""

from collections.abc import Iterator
from enum import IntEnum
from functools import cache
from typing import Any, TypeVar

import msgpack
import numpy as np

from perilune_shared.dynamics.records import COMMAND, SEGMENT, SHIP, SNAPSHOT, Table
from perilune_shared.world.groups import Group, Spread
from perilune_shared.world.roster import Members
from perilune_shared.world.scenario import Scenario
from perilune_shared.world.targets import Publication

Message = TypeVar("Message")

_TABLES = {"ship": SHIP, "command": COMMAND, "snapshot": SNAPSHOT, "segment": SEGMENT}
_TABLE_NAMES = {dtype: name for name, dtype in _TABLES.items()}
_CLASSES: dict[str, type] = {kind.__name__: kind for kind in (Group, Spread, Members, Scenario, Publication)}


class _Extension(IntEnum):
    MESSAGE = 1
    TABLE = 2
    ARRAY = 3


class Garbled(ValueError):
    """The bytes are not a message that this release knows."""


def message(kind: type[Message]) -> type[Message]:
    """Let a dataclass travel, under its own name."""
    if _CLASSES.setdefault(kind.__name__, kind) is not kind:
        raise TypeError(f"two messages are called {kind.__name__}")
    return kind


def encode(value: Any) -> bytes:
    return msgpack.packb(value, default=_extend)  # type: ignore[no-any-return]


def decode(data: bytes) -> Any:
    try:
        return _unpack(data)
    except Exception as error:
        raise Garbled(f"not a message: {error!r}") from error


def _unpack(data: bytes) -> Any:
    return msgpack.unpackb(data, ext_hook=_restore)


def _extend(value: Any) -> Any:
    if isinstance(value, np.ndarray) and value.dtype.names:
        columns = {name: _squeezed(_column(value, path), value.ndim) for name, path in _columns(value.dtype)}
        return msgpack.ExtType(_Extension.TABLE, encode([_TABLE_NAMES[value.dtype], value.shape, columns]))
    if isinstance(value, np.ndarray):
        return msgpack.ExtType(_Extension.ARRAY, encode([value.dtype.str, value.shape, value.tobytes()]))
    if _CLASSES.get(type(value).__name__) is type(value):
        return msgpack.ExtType(_Extension.MESSAGE, encode([type(value).__name__, vars(value)]))
    raise TypeError(f"cannot send a {type(value).__name__}")


def _squeezed(column: Table, table_dimensions: int) -> bytes:
    """A column that is the same in every row, as most of a fleet's are, is sent as one row."""
    data, row = column.tobytes(), column[(slice(1),) * table_dimensions].tobytes()
    return row if data.startswith(data[len(row) :]) else data


def _restore(code: int, data: bytes) -> Any:
    if code == _Extension.MESSAGE:
        name, fields = _unpack(data)
        return _CLASSES[name](**fields)
    kind, shape, content = _unpack(data)
    if code == _Extension.ARRAY:
        return np.frombuffer(content, np.dtype(kind)).reshape(shape).copy()
    table = np.zeros(shape, _TABLES[kind])
    for name, path in _columns(table.dtype):
        if name in content:
            column = _column(table, path)
            values = np.frombuffer(content[name], column.dtype)
            column[...] = values.reshape(column.shape if values.size == column.size else column.shape[len(shape) :])
    return table


def _column(table: Table, path: tuple[str, ...]) -> Table:
    return _column(table[path[0]], path[1:]) if path else table


@cache
def _columns(dtype: np.dtype[Any]) -> list[tuple[str, tuple[str, ...]]]:
    return [(".".join(path), path) for path in _leaves(dtype)]


def _leaves(dtype: np.dtype[Any]) -> Iterator[tuple[str, ...]]:
    for name in dtype.names or ():
        yield from ((name, *rest) for rest in _leaves(dtype[name])) if dtype[name].names else [(name,)]
