"""Pins what is stored to its format, so that no message or table can change without a migration.

`layouts.json` has, for each format, the fields of every stored message, the columns of every table and their codes.
Those of a released format are never edited. `python tests/formats/test_layouts.py` pins those of the present format.
"""

import json
import re
from itertools import pairwise
from pathlib import Path
from typing import get_args, get_type_hints

import numpy as np
import pytest

from perilune_scheduler.persistence.backup import Backup
from perilune_scheduler.persistence.records import Record
from perilune_shared.dynamics.records import Attitude, Cause, Status
from perilune_shared.formats import FORMAT, Tag
from perilune_shared.formats.migrations import MIGRATIONS
from perilune_shared.wire import messages
from perilune_shared.wire.codec import LAYOUTS
from perilune_shared.wire.state import Chunk

FILE = Path(__file__).with_name("layouts.json")
PINNED = json.loads(FILE.read_text("utf-8"))
DIALOGUE = ("BoundaryInputs", "WakeList", "RuleQuery", "RuleResult", "Snapshots", "Commands")
ROOTS = [Record, Backup, Chunk, messages.Tick, messages.TickDone, *(getattr(messages, name) for name in DIALOGUE)]
"""The store, backups and recordings hold these, and whatever their fields hold."""


def stored_messages():
    by_class, found, hints = {layout.kind: layout for layout in LAYOUTS.values()}, {}, list(ROOTS)
    while hints:
        if isinstance(hint := hints.pop(), type) and hint in by_class and by_class[hint].tag not in found:
            found[by_class[hint].tag] = sorted(by_class[hint].fields)
            hints += get_type_hints(hint).values()
        hints += get_args(hint)
    return found


def column_type(dtype):
    return f"{dtype.base.str}{list(dtype.shape) or ''}"


def todays_layouts():
    tables = [layout for layout in LAYOUTS.values() if isinstance(layout.kind, np.dtype)]
    return {
        "messages": stored_messages(),
        "tables": {one.tag: {name: column_type(one.columns[name]) for name in one.fields} for one in tables},
        "codes": {kind.__name__: {code.name: code.value for code in kind} for kind in (Attitude, Cause, Status)},
    }


def migrated(tag, fields, format):
    for migration in MIGRATIONS:
        if (migration.tag, migration.format) == (tag, format):
            fields = migration.apply(dict(fields), lambda *_: None)
    return fields


@pytest.mark.parametrize("part", ["messages", "tables", "codes"])
def test_todays_layouts_are_those_of_this_format(part):
    assert todays_layouts()[part] == PINNED[str(FORMAT)][part], "add a migration, and pin the new layout"


@pytest.mark.parametrize(("old", "new"), list(pairwise(range(1, FORMAT + 1))))
def test_migrations_lead_from_each_format_to_the_next(old, new):
    before, after = PINNED[str(old)], PINNED[str(new)]
    for tag, fields in before["messages"].items():
        assert sorted(migrated(tag, dict.fromkeys(fields), new)) == after["messages"][tag], tag
    for tag, types in before["tables"].items():
        columns = migrated(tag, types, new)
        assert columns.keys() == after["tables"][tag].keys(), tag
        kept = {name: kind for name, kind in columns.items() if isinstance(kind, str)}
        assert kept.items() <= after["tables"][tag].items(), f"a column of {tag} has changed its type"
    for kind, codes in before["codes"].items():
        assert codes.items() <= after["codes"][kind].items(), f"a code of {kind} has changed its meaning"


def test_every_tag_is_in_use_and_every_migration_is_in_order():
    import perilune_shared.wire.heartbeats
    import perilune_shared.wire.nats_bus  # noqa: F401

    assert set(LAYOUTS) == set(Tag)
    formats = [migration.format for migration in MIGRATIONS]
    assert formats == sorted(formats) and formats[0] >= 2 and formats[-1] <= FORMAT


if __name__ == "__main__":
    text = json.dumps(PINNED | {str(FORMAT): todays_layouts()}, indent=1, sort_keys=True)
    FILE.write_text(re.sub(r"\n {4}|\n {3}(?=[]}])", " ", text) + "\n", "utf-8")  # a line for each tag
