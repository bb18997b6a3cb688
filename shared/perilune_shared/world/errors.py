"""How bad input is reported."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """A scenario or a request is wrong. The message says where and why, and is fit to show to its author."""


def unknown(kind: str, name: str, known: Iterable[str]) -> str:
    """Words for a name that is not among the valid ones, offering the nearest."""
    by_folded = {option.casefold(): option for option in known}
    if nearest := get_close_matches(name.casefold(), by_folded, n=1, cutoff=0.5):
        return f"unknown {kind} {name!r}; did you mean {by_folded[nearest[0]]!r}?"
    listed = ", ".join(list(by_folded.values())[:20])
    return f"unknown {kind} {name!r}" + (f"; choose from {listed}" if listed else "")
