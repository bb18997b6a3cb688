"""The manual's examples, run as a reader would.

A block under `<!-- file: NAME -->` is saved by that name, and then each `sh` block of the page is run in turn.
"""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from commands import environment

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"(?:<!-- file: (\S+) -->\n)?^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = [
    "README.md",
    "docs/first-flight.md",
    "docs/scenarios.md",
    "docs/python.md",
    "docs/guidance.md",
    "docs/recordings.md",
]


def follow(page, folder):
    """Returns what the commands print. Those that set up this very checkout are CI's to run."""
    printed = ""
    for name, language, text in BLOCK.findall((ROOT / page).read_text("utf-8")):
        if name:
            (folder / name).write_text(text, "utf-8")
        elif language == "sh" and not text.startswith("make "):
            printed += shell(text, folder)
    return printed


def shell(script, folder, **variables):
    variables = environment(**variables)
    variables["PATH"] = f"{Path(sys.executable).parent}:{variables['PATH']}"
    done = subprocess.run(["sh", "-ec", script], cwd=folder, env=variables, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("page", PAGES)
def test_the_examples_run(page, tmp_path):
    assert follow(page, tmp_path)


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))], ids=lambda page: page.name
)
def test_every_link_leads_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []
