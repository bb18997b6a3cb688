"""Messages as msgpack. A message is its tag and a map of its fields; a table is a map of columns, each a numpy buffer.

Either is followed by the format in which its layout last changed, unless that is 1. What was written in an earlier
format is migrated as it is decoded. After that its fields or columns must be exactly those of today.
"""

import dataclasses
from collections.abc import Callable, Iterator
from enum import IntEnum
from typing import Any, NamedTuple, TypeVar

import msgpack
import numpy as np

from perilune_shared.dynamics.records import COMMAND, SEGMENT, SHIP, SNAPSHOT, Table
from perilune_shared.formats import FormatError, Tag
from perilune_shared.formats.migrations import Fields, layout_format, migrate
from perilune_shared.world.groups import Group, Spread
from perilune_shared.world.roster import Members
from perilune_shared.world.scenario import Scenario
from perilune_shared.world.targets import Publication

Message = TypeVar("Message")


class Garbled(ValueError):
    """The bytes are not a message, or not one that belongs where they came."""


class Layout(NamedTuple):
    """How one kind of message or table is written."""

    tag: Tag
    kind: Any
    """A message's class, or a table's dtype."""
    fields: dict[str, Any]
    """The name of each field; or of each column, with the slice of a row's bytes that it has."""
    format: int
    columns: Any = None
    """A table's dtype with its nested records flattened into columns, such as `now.position`."""


class _Extension(IntEnum):
    MESSAGE = 1
    TABLE = 2
    ARRAY = 3


LAYOUTS: dict[str, Layout] = {}
"""The layout of every message and table, by its tag."""
_BY_KIND: dict[Any, Layout] = {}


def message(tag: Tag) -> Callable[[type[Message]], type[Message]]:
    """Let a dataclass be sent and stored under a tag."""

    def register(kind: Any) -> Any:
        _register(tag, kind, dict.fromkeys(field.name for field in dataclasses.fields(kind)))
        return kind

    return register


def encode(value: Any) -> bytes:
    return msgpack.packb(value, default=_extend)  # type: ignore[no-any-return]


def decode(data: bytes) -> Any:
    """Raises `FormatError` for a message whose tag or layout this build does not know, and `Garbled` for rubbish."""
    try:
        return _unpack(data)
    except FormatError:
        raise
    except Exception as error:
        raise Garbled(f"not a message: {error!r}") from error


def _register(tag: Tag, kind: Any, fields: dict[str, Any], columns: Any = None) -> None:
    if tag in LAYOUTS:
        raise TypeError(f"two messages have the tag {tag}")
    LAYOUTS[tag] = _BY_KIND[kind] = Layout(tag, kind, fields, layout_format(tag), columns)


def _extend(value: Any) -> Any:
    if layout := _BY_KIND.get(type(value)):
        code, content = _Extension.MESSAGE, [layout.tag, vars(value)]
    elif isinstance(value, np.ndarray) and value.dtype.names:
        layout = _BY_KIND[value.dtype]
        code, content = _Extension.TABLE, [layout.tag, value.shape, _columns_of(value, layout)]
    elif isinstance(value, np.ndarray):
        return msgpack.ExtType(_Extension.ARRAY, encode([value.dtype.str, value.shape, value.tobytes()]))
    else:
        raise TypeError(f"cannot send a {type(value).__name__}")
    return msgpack.ExtType(code, encode(content if layout.format == 1 else [*content, layout.format]))


def _columns_of(table: Table, layout: Layout) -> dict[str, bytes]:
    """A column that is the same in every row, as most of a fleet's are, is sent as one row."""
    if table.size == 1:  # as when a round wakes one ship, which is the commonest case
        row = table.tobytes()
        return {name: row[part] for name, part in layout.fields.items()}
    flat, columns = table.view(layout.columns), {}
    for name, part in layout.fields.items():
        data, size = flat[name].tobytes(), part.stop - part.start
        columns[name] = data[:size] if data.startswith(data[size:]) else data
    return columns


def _unpack(data: bytes) -> Any:
    return msgpack.unpackb(data, ext_hook=_restore)


def _restore(code: int, data: bytes) -> Any:
    if code == _Extension.MESSAGE:
        return _build_message(*_unpack(data))
    if code == _Extension.TABLE:
        return _build_table(*_unpack(data))
    if code != _Extension.ARRAY:
        raise FormatError(f"this release does not know the msgpack extension type {code}")
    dtype, shape, content = _unpack(data)
    return np.frombuffer(content, np.dtype(dtype)).reshape(shape).copy()


def _build_message(tag: str, fields: Fields, written_in: int = 1) -> Any:
    layout, fields = _up_to_date(tag, fields, written_in)
    return layout.kind(**fields)


def _build_table(tag: str, shape: list[int], columns: Fields, written_in: int = 1) -> Table:
    layout, columns = _up_to_date(tag, columns, written_in)
    if shape == [1] and written_in == layout.format:
        return np.frombuffer(bytearray().join([columns[name] for name in layout.fields]), layout.kind).reshape(shape)
    table = np.zeros(shape, layout.kind)
    flat = table.view(layout.columns)
    for name in layout.fields:
        column, values = flat[name], columns[name]
        if type(values) is bytes:  # otherwise it is a migration's value for every row
            values = np.frombuffer(values, column.dtype)
            values = values.reshape(column.shape if values.size == column.size else column.shape[len(shape) :])
        column[...] = values
    return table


def _up_to_date(tag: str, fields: Fields, written_in: int) -> tuple[Layout, Fields]:
    if (layout := LAYOUTS.get(tag)) is None:
        raise FormatError(f"this release knows no message or table with the tag {tag!r}")
    if written_in != layout.format:
        fields = migrate(layout.tag, fields, written_in, _build_message)
    if fields.keys() != layout.fields.keys():
        faults = [f"lacks {name!r}" for name in layout.fields if name not in fields]
        faults += [f"has {name!r}, which this release does not know" for name in fields if name not in layout.fields]
        raise FormatError(f"a {tag} of format {written_in} {', and '.join(faults)}")
    return layout, fields


def _leaves(dtype: np.dtype[Any], prefix: str = "") -> Iterator[tuple[str, np.dtype[Any]]]:
    for name in dtype.names or ():
        yield from _leaves(dtype[name], f"{prefix}{name}.") if dtype[name].names else [(prefix + name, dtype[name])]


def _register_table(tag: Tag, dtype: np.dtype[Any]) -> None:
    columns = np.dtype(list(_leaves(dtype)))
    assert columns.fields and columns.itemsize == dtype.itemsize, "a table's rows must have no padding"
    parts = {name: slice(start, start + kind.itemsize) for name, (kind, start, *_) in columns.fields.items()}
    _register(tag, dtype, parts, columns)


# The layers below know nothing of the wire, so their types are registered here.
_register_table(Tag.SHIP_TABLE, SHIP)
_register_table(Tag.COMMAND_TABLE, COMMAND)
_register_table(Tag.SNAPSHOT_TABLE, SNAPSHOT)
_register_table(Tag.SEGMENT_TABLE, SEGMENT)
message(Tag.SCENARIO)(Scenario)
message(Tag.GROUP)(Group)
message(Tag.SPREAD)(Spread)
message(Tag.MEMBERS)(Members)
message(Tag.PUBLICATION)(Publication)
