"""Writes a file for a user."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, TextIO

from perilune_shared.world.errors import InputError


@contextmanager
def writing(path: Path, mode: Literal["w", "a"] = "w") -> Iterator[TextIO]:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open(mode, encoding="utf-8", newline="") as file:
            yield file
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None


def require_writable(path: Path) -> None:
    """Raise `InputError` now if a file cannot be written, so that no work is lost. A file that is there is kept."""
    is_new = not path.exists()
    with writing(path, "a"):
        pass
    if is_new:
        path.unlink()
