"""format_1.mcap must open in every later release, so it is never made again, and nothing here flies it.

It came from `perilune run format_1.toml --record format_1.mcap --json > format_1.json`.
"""

import csv
import json
import math
from pathlib import Path

import pytest

import perilune

FILE = Path(__file__).with_name("format_1.mcap")


def require_within(stored, today):
    """A later release may add keys, and another processor may round what is derived otherwise."""
    if isinstance(stored, dict):
        for key, value in stored.items():
            require_within(value, today[key])
    elif isinstance(stored, list):
        for pair in zip(stored, today, strict=True):
            require_within(*pair)
    else:
        assert today == (pytest.approx(stored, rel=1e-9, abs=1e-6) if isinstance(stored, float) else stored)


def test_it_replays_to_the_result_of_its_run():
    stored = json.loads(FILE.with_suffix(".json").read_text("utf-8"))
    require_within(stored, json.loads(perilune.open_recording(FILE).result().to_json()))


def test_it_plays_back():
    world = perilune.open_recording(FILE).result(at=5)
    assert [(order.outcome, order.phase) for order in world.ships["eagle"].orders] == [("running", "launch")]
    assert world.ships["eagle"].fuel == pytest.approx(2376 - 5 * 15_409 / (309.4 * 9.80665), abs=0.01)
    assert math.hypot(*world.stations["gateway"].position) == pytest.approx(1737.4e3 + 100e3, abs=1e3)
    assert 356e6 < math.hypot(*world.bodies["Luna"].position) < 407e6


def test_it_exports_and_reports(tmp_path):
    recording = perilune.open_recording(FILE)
    rows = list(csv.DictReader(recording.export(tmp_path / "a.csv", ships="eagle")[0].read_text().splitlines()))
    assert [float(rows[0][key]) for key in ("time", "lat", "lon")] == pytest.approx([0.0, 0.674, 23.473])
    assert float(rows[-1]["altitude"]) == pytest.approx(50e3, abs=1e3)
    assert recording.export(tmp_path / "a.oem", "oem", "probe")[0].read_text().count("META_START") == 2
    recording.report(tmp_path / "a.html")
    assert "gravity turn" in (tmp_path / "a.html").read_text("utf-8")
