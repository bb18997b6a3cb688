"""What keeps stored state readable: the tags of messages, the format's version, and the migrations between versions.

To change a message or a table, edit it, add a `Migration` to `migrations.py`, and bring `tests/formats/layouts.json` up
to date. If the present format has been released, raise `FORMAT` first.
"""

from perilune_shared.formats.tags import Tag
from perilune_shared.formats.versions import FORMAT, FormatError, require_readable

__all__ = ["FORMAT", "FormatError", "Tag", "require_readable"]
