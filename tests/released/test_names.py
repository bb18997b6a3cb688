"""A program that was written against the first release keeps working: nothing in `names.json` goes or moves."""

import json
from pathlib import Path

import pytest

from released.surveys import SURVEYS

RELEASED = json.loads(Path(__file__).with_name("names.json").read_text("utf-8"))


def demands(lines):
    return {line for line in lines if " requires " in line}


@pytest.mark.parametrize("part", RELEASED)
def test_nothing_released_is_gone_and_nothing_more_is_required(part):
    released, today = set(RELEASED[part]), set(SURVEYS[part]())
    gone = sorted(released - demands(released) - today)
    assert not gone, "\n".join(gone)

    known = {line.removesuffix(".type") for line in released} | {"scenario"}
    added = sorted(line for line in demands(today) - released if subject(line) in known)
    assert not added, "\n".join(added)


def subject(demand):
    """A scenario's `ships[]` is listed as `ships`."""
    return demand.partition(" requires ")[0].removesuffix("[]")
