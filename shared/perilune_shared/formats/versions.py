"""The version of what this build stores, and the error for what it cannot load."""

from perilune_shared.world.errors import InputError

FORMAT = 2
"""The format of the checkpoints, journals, recordings and backups that this build writes. It reads all earlier ones."""


class FormatError(InputError):
    """Stored state is whole, but this build cannot load it. The message names what is newer, missing or unknown."""


def require_readable(what: str, stored: int) -> None:
    if stored > FORMAT:
        raise FormatError(f"{what} has format {stored}, which is newer than this release reads ({FORMAT}); upgrade it")
