"""Every change that a stored message or table has had, and how an old one is brought up to date.

A message is written with the format in which its layout last changed, so it can be read wherever it is nested.
"""

from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

from perilune_shared.formats.tags import Tag
from perilune_shared.formats.versions import FormatError

Fields = dict[str, Any]
Build = Callable[[Tag, Fields, int], Any]
"""Makes a message from its tag, its fields and the format that they were written in."""


@dataclass(frozen=True)
class Migration:
    """How the fields of one message, or the columns of one table, differ in `format` from the format before."""

    format: int
    tag: Tag
    renamed: Mapping[str, str] = field(default_factory=dict)
    """The new name for each old one."""
    added: Mapping[str, Any] = field(default_factory=dict)
    """The value that each new field has in an old message. For a table, it is the value in every row."""
    removed: tuple[str, ...] = ()
    tagged: Mapping[str, Tag] = field(default_factory=dict)
    """Fields that held a plain map, or a list of them, and now hold messages with this tag."""

    def apply(self, fields: Fields, build: Build) -> Fields:
        if missing := [name for name in (*self.renamed, *self.removed, *self.tagged) if name not in fields]:
            raise FormatError(f"a {self.tag} of format {self.format - 1} lacks {', '.join(missing)}")
        for name, tag in self.tagged.items():
            if isinstance(plain := fields[name], list):
                fields[name] = [build(tag, one, self.format - 1) for one in plain]
            else:
                fields[name] = build(tag, plain, self.format - 1)
        kept = {self.renamed.get(name, name): value for name, value in fields.items() if name not in self.removed}
        return kept | deepcopy(dict(self.added))


MIGRATIONS = [
    Migration(2, Tag.SPAWN, renamed={"cast": "groups"}),
    Migration(2, Tag.TICK, added={"pacing": None}),
    Migration(2, Tag.TICK_DONE, added={"slips": [], "planning_seconds": 0.0}),
    Migration(2, Tag.SNAPSHOTS, added={"pacing": None}),
    Migration(2, Tag.COMMANDS, added={"slips": [], "planning_seconds": 0.0}),
    Migration(2, Tag.CHECKPOINT, renamed={"scheduler": "timeline"}, tagged={"scheduler": Tag.TIMELINE_STATE}),
    Migration(2, Tag.TIMELINE_STATE, added={"reconciler": None}, tagged={"shards": Tag.SHARD_PROGRESS}),
    Migration(2, Tag.SAVED_SHARD, tagged={"physics": Tag.PHYSICS_STATE}),
    Migration(2, Tag.PHYSICS_STATE, renamed={"foresight": "lookahead"}, tagged={"docks": Tag.DOCKS_STATE}),
    Migration(2, Tag.WORLD_CONFIG, renamed={"taped": "recorded"}),
    Migration(2, Tag.WORLD_CREATED, renamed={"ledger": "metadata", "cast": "groups"}),
    Migration(
        2,
        Tag.WORLD_METADATA,
        renamed={"charter": "config", "taped": "recorded", "earlier_takes": "earlier_chunks", "peopled": "populated"},
        added={"epochs": [], "imported_events": 0},
    ),
    Migration(2, Tag.STEP, renamed={"take": "chunk"}, added={"slips": []}),
    Migration(
        2,
        Tag.CHECKPOINT_STORED,
        renamed={"ledger": "metadata"},
        added={"events": []},
        tagged={"timeline": Tag.TIMELINE_STATE},
    ),
    # These two are never stored. They are read so that a command and a scheduler can tell that their builds differ.
    Migration(2, Tag.LAUNCH, renamed={"charter": "config"}),
    Migration(2, Tag.UNAVAILABLE, renamed={"lasting": "permanent", "passing": "transient"}),
]
"""In order of format."""


def layout_format(tag: Tag) -> int:
    """The format in which a message or table last changed."""
    return max((migration.format for migration in MIGRATIONS if migration.tag == tag), default=1)


def migrate(tag: Tag, fields: Fields, written_in: int, build: Build) -> Fields:
    """Bring the fields of a message, or the columns of a table, from the format they were written in to this one."""
    if written_in > (known := layout_format(tag)):
        raise FormatError(f"a {tag} has format {written_in}, and this release reads those up to {known}; upgrade it")
    for migration in MIGRATIONS:
        if migration.tag == tag and migration.format > written_in:
            fields = migration.apply(fields, build)
    return fields
