"""Reads a scenario from a file, a bundled example or a dictionary."""

import re
import tomllib
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from perilune._examples import EXAMPLES
from perilune_automation.runtime.registry import read_order
from perilune_automation.runtime.rules import read_rule
from perilune_shared.world.casting import Readers
from perilune_shared.world.errors import InputError, unknown
from perilune_shared.world.limits import MOST_FILE_BYTES
from perilune_shared.world.scenario import Scenario, read_scenario

Source = str | PathLike[str] | Mapping[str, Any] | Scenario

READERS: Readers = {"orders": read_order, "rules": read_rule}


def load(source: Source) -> Scenario:
    """Check a scenario: a TOML file, the name of a bundled example, or a dictionary of the same shape.

    Raises `InputError`, whose message names each ship and key at fault.
    """
    if isinstance(source, Scenario):
        return source
    return read_scenario(dict(source) if isinstance(source, Mapping) else read_file(source), READERS)


def read_file(source: str | PathLike[str]) -> dict[str, Any]:
    path = Path(source)
    if not path.is_file() and str(source).lower() in EXAMPLES:
        path = EXAMPLES[str(source).lower()]
    try:
        with path.open("rb") as file:
            content = file.read(MOST_FILE_BYTES + 1)
        if len(content) > MOST_FILE_BYTES:
            raise InputError(f"{path} is over the limit of {MOST_FILE_BYTES // 2**20} MiB; write like ships as a fleet")
        return tomllib.loads(content.decode("utf-8-sig"))
    except FileNotFoundError:
        bare = not path.suffix and len(path.parts) == 1
        raise InputError(
            unknown("file or example", str(source), EXAMPLES) if bare else f"{path}: no such file"
        ) from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}: line {line} is not UTF-8; save the file with the UTF-8 encoding") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}{_quotation(content, str(error))}") from None


def _quotation(content: bytes, complaint: str) -> str:
    """The line at fault, with what is invisible spelt out, such as a no-break space."""
    if not (place := re.search(r"at line (\d+)", complaint)):
        return ""
    return f": {content.decode('utf-8-sig').split(chr(10))[int(place[1]) - 1].rstrip()[:160]!r}"
