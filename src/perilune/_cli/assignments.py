"""Reads KEY=VALUE arguments into a table, as a scenario file would have it."""

import tomllib
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from perilune_shared.world.errors import InputError

_NAMING_KEYS = ("name", "id", "owner", "class", "docked", "target", "station", "body")
"""A ship may be called 7, or true."""


def read_assignments(words: Iterable[str] | None, **table: Any) -> dict[str, Any]:
    """A key may be dotted. A value is TOML, or else text, so that `50 km` needs no quotes of its own."""
    for word in words or ():
        dotted, equals, text = word.partition("=")
        *outer, key = path = [part.strip().lower() for part in dotted.split(".")]
        if not equals or not all(path):
            raise InputError(f"{word!r} is not KEY=VALUE; if a value has a space in it, put it in quotes")
        inner: Any = table
        for part in outer:
            inner = inner.setdefault(part, {}) if isinstance(inner, dict) else None
        if not isinstance(inner, dict) or key in inner:
            raise InputError(f"{dotted} is given twice")
        inner[key] = _value(dotted, text.strip(), is_name=key in _NAMING_KEYS)
    return table


def _value(key: str, text: str, is_name: bool) -> Any:
    with suppress(tomllib.TOMLDecodeError, RecursionError):
        match list(tomllib.loads(f"value = {text}").values()):
            case [str() | list() | dict() as value]:
                return value
            case [int() | float() as value] if not is_name and "#" not in text:
                return value
    if text.startswith(("{", "[")) and not is_name:
        raise InputError(f'{key}: {text} is not valid TOML; write [1, 0, 0], or {{ body = "Luna", lat = 5 }}')
    return text
