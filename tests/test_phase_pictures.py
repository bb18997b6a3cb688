"""The manual's pictures of each order's phases. Run this file as a script, with Graphviz, to draw them again."""

import html
import re
import subprocess
from pathlib import Path

import pytest

from perilune_automation.runtime.registry import find_maneuver

FOLDER = Path(__file__).parents[1] / "docs" / "phases"
ORDERS = ["ascend", "burn", "change_orbit", "land", "transfer"]
"""`circularize` and `rendezvous` share the tables of two of these, and every other order has one phase."""
_HUB = 4
"""Phases that each lead to and from this many others are drawn in one box, without the arrows among them."""


def transitions(order):
    """Between the phases as a record shows them, in the order of the table."""
    table = find_maneuver(order).phases
    shown = {row: phase.shown_as or row for row, phase in table.items()}
    pairs = ((shown[row], shown[then]) for row, phase in table.items() for then in phase.then)
    return [pair for pair in dict.fromkeys(pairs) if pair[0] != pair[1]]


def source(order):
    pairs = transitions(order)
    phases = list(dict.fromkeys(phase for pair in pairs for phase in pair))
    boxed = [one for one in phases if sum({(one, other), (other, one)} <= set(pairs) for other in phases) >= _HUB]
    boxed = [one for one in boxed if one != "transfer_plan"]
    rows = [" | ".join(boxed[start : start + 2]) for start in range(0, len(boxed), 2)]
    box = f'box [shape=Mrecord, label="in the order of the plan | {" | ".join(f"{{{row}}}" for row in rows)}"]'
    arrows = dict.fromkeys(tuple("box" if phase in boxed else phase for phase in pair) for pair in pairs)
    style = 'shape=box, style="rounded,filled", fillcolor="#e8eefa", fontname=Helvetica, fontsize=12'
    lines = [f"{start} -> {end}" for start, end in arrows if start != end]
    lines = ["{rank=source; transfer_plan}", box, *lines] if boxed else lines
    return f"digraph {order} {{ rankdir=LR; node [{style}]; {'; '.join(lines)} }}"


@pytest.mark.parametrize("order", ORDERS)
def test_the_picture_is_of_todays_table(order):
    drawn = re.search(r"<desc>(.*)</desc>", (FOLDER / f"{order}.svg").read_text("utf-8"))[1]
    assert html.unescape(drawn) == described(order)


def described(order):
    return "; ".join(f"{start} to {end}" for start, end in transitions(order))


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for order in ORDERS:
        picture = subprocess.run(
            ["dot", "-Tsvg"], input=source(order), capture_output=True, text=True, check=True
        ).stdout
        picture = re.sub(r"<!--.*?-->\n", "", picture, flags=re.DOTALL)
        (FOLDER / f"{order}.svg").write_text(
            picture.replace("</title>", f"</title><desc>{described(order)}</desc>", 1), "utf-8"
        )
