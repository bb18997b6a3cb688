"""What the codec makes of messages and tables that another release wrote. They are packed here by hand."""

from dataclasses import dataclass, replace

import msgpack
import numpy as np
import pytest

from perilune_shared.dynamics.records import SEGMENT, SHIP
from perilune_shared.formats import FORMAT, FormatError, Tag, migrations
from perilune_shared.formats.migrations import Migration
from perilune_shared.wire import codec
from perilune_shared.wire.codec import Garbled, decode, encode
from perilune_shared.wire.inputs import Cancel, GiveOrder, Spawn
from perilune_shared.wire.messages import PhysicsState, SavedShard
from perilune_shared.wire.state import Checkpoint, TimelineState


def packed(extension, *content):
    return msgpack.packb(msgpack.ExtType(extension, msgpack.packb(content)))


def content_of(value):
    return msgpack.unpackb(msgpack.unpackb(encode(value)).data)


@pytest.fixture
def next_format(monkeypatch):
    """Makes this build a later one, in which one layout has changed."""

    def change(migration, **layout):
        changed = codec.LAYOUTS[migration.tag]._replace(format=migration.format, **layout)
        monkeypatch.setattr(migrations, "MIGRATIONS", [*migrations.MIGRATIONS, migration])
        monkeypatch.setitem(codec.LAYOUTS, migration.tag, changed)
        monkeypatch.setitem(codec._BY_KIND, changed.kind, changed)

    return change


def test_fields_are_matched_by_name_and_not_by_place():
    assert decode(packed(1, "Cancel", {"order_id": "a-1", "ship": "a"})) == Cancel("a", "a-1")


def test_a_field_of_format_1_is_renamed():
    assert decode(packed(1, "Spawn", {"cast": []})) == Spawn([])
    assert content_of(Spawn([])) == ["Spawn", {"groups": []}, 2]


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (["Abort", {"ship": "a"}], "tag 'Abort'"),
        (["Cancel", {"ship": "a"}], "lacks 'order_id'"),  # although the field has a default
        (["Cancel", {"ship": "a", "order_id": None, "urgent": True}], "has 'urgent'"),
        (["Cancel", {"ship": "a", "order_id": None}, FORMAT + 1], f"Cancel has format {FORMAT + 1}"),
        (["Spawn", {"groups": []}], "Spawn of format 1 lacks cast"),
    ],
)
def test_a_message_that_cannot_be_loaded_is_refused_by_name(content, complaint):
    with pytest.raises(FormatError, match=complaint):
        decode(packed(1, *content))


def test_a_renamed_column_is_refused_and_not_read_as_zeros():
    tag, shape, columns = content_of(np.ones(3, SEGMENT))
    columns["propellant"] = columns.pop("fuel")
    with pytest.raises(FormatError, match="lacks 'fuel', and has 'propellant'"):
        decode(packed(2, tag, shape, columns))


@pytest.mark.parametrize("shape", [(0,), (1,), (1, 1), (5,), (3, 2)])
def test_a_table_keeps_every_bit_and_can_be_written_to(shape):
    size = int(np.prod(shape))
    table = np.frombuffer(np.random.default_rng(0).bytes(2 * size * SHIP.itemsize), SHIP).copy()[::2].reshape(shape)
    table["now"]["fuel"] = 7.0
    columns, loaded = content_of(table)[2], decode(encode(table))
    assert columns["now.position"] == table["now"]["position"].tobytes() and len(columns["now.fuel"]) == 8 * bool(size)
    assert (loaded.dtype, loaded.shape, loaded.tobytes()) == (SHIP, shape, table.tobytes())
    assert loaded.flags.writeable and loaded.flags.aligned


def test_rubbish_is_garbled():
    for data in (b"\xc1", packed(1, "Cancel"), encode(Cancel("a"))[:-1]):
        with pytest.raises(Garbled):
            decode(data)


def test_a_checkpoint_or_a_shard_of_a_newer_format_is_refused():
    shard = SavedShard(0, [], PhysicsState(), {})
    for value in (shard, Checkpoint({}, 0, TimelineState([], [], [], 0), [shard])):
        tag, fields, version = content_of(value)
        assert fields["format"] == FORMAT
        with pytest.raises(FormatError, match=f"has format {FORMAT + 1}, which is newer"):
            decode(packed(1, tag, fields | {"format": FORMAT + 1}, version))


def test_a_later_release_may_rename_a_class_and_rename_add_and_remove_its_fields(next_format, monkeypatch):
    @dataclass
    class QueueOrder:
        after: list
        vessel: str
        order: dict

    old = encode([GiveOrder("a", {"type": "land"})] * 2)
    change = Migration(FORMAT + 1, Tag.GIVE_ORDER, {"ship": "vessel"}, added={"after": []}, removed=("interrupt",))
    next_format(change, kind=QueueOrder, fields=dict.fromkeys(["after", "vessel", "order"]))
    first, second = decode(old)
    assert first == second == QueueOrder([], "a", {"type": "land"}) and first.after is not second.after
    new = encode(later := replace(first, after=["b-1"]))
    assert decode(new) == later
    monkeypatch.undo()
    with pytest.raises(FormatError, match=f"GiveOrder has format {FORMAT + 1}"):
        decode(new)


def test_a_column_that_is_added_later_gets_its_value_from_the_migration(next_format):
    table = np.zeros(3, SEGMENT)
    table["fuel"] = [[1, 2], [3, 4], [5, 6]]
    old = encode(table)
    later = np.dtype([("stage", "i8"), *(("propellant" if n == "fuel" else n, SEGMENT[n]) for n in SEGMENT.names)])
    change = Migration(FORMAT + 1, Tag.SEGMENT_TABLE, renamed={"fuel": "propellant"}, added={"stage": 7})
    next_format(change, kind=later, columns=later, fields=dict.fromkeys(later.names))
    loaded = decode(old)
    assert loaded["stage"].tolist() == [7, 7, 7] and np.array_equal(loaded["propellant"], table["fuel"])
