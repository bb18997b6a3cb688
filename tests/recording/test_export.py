import csv
import json
import math
from itertools import pairwise

import numpy as np
import pytest
from astropy.time import Time, TimeDelta
from astropy.utils import iers
from oem import OrbitEphemerisMessage

import perilune

iers.conf.auto_download = False
pytestmark = pytest.mark.filterwarnings("ignore:.*dubious year", "ignore:.*leap-second")

LOW = {"body": "Earth", "altitude": 400e3}


def recorded(folder, ships, **world):
    result = perilune.run({"world": world, "ships": ships}, record=folder / "flight.mcap")
    return perilune.open_recording(folder / "flight.mcap"), result


def test_csv_and_json_lines_run_from_the_start_to_the_final_state(medley, tmp_path):
    recording = perilune.open_recording(medley.path)
    recording.export(tmp_path / "a.csv", step="7 min")
    recording.export(tmp_path / "a.jsonl", "jsonl", step=420)
    rows = list(csv.DictReader((tmp_path / "a.csv").read_text().splitlines()))
    lines = [json.loads(line) for line in (tmp_path / "a.jsonl").read_text().splitlines()]
    assert [[float(row[axis]) for axis in ("vx", "vy", "vz")] for row in rows] == [line["velocity"] for line in lines]
    assert {row["ship"] for row in rows} == set(medley.result.ships)
    for name, ship in medley.result.ships.items():
        own = [row for row in rows if row["ship"] == name]
        assert [float(row["time"]) for row in own] == [*range(0, 30_000, 420), 30_000]
        assert tuple(float(own[-1][axis]) for axis in "xyz") == ship.position
        assert (own[-1]["status"], own[-1]["body"], float(own[-1]["fuel"])) == (ship.status, ship.body, ship.fuel)
        assert float(own[-1]["altitude"]) == pytest.approx(ship.altitude, abs=1e-6)


def test_a_name_is_never_a_formula_or_a_path(tmp_path):
    names = ["=1+1", "<script>", "@a", 'a,"b"', "../up", "Añil", "añil"]
    recording, _ = recorded(tmp_path, [{"name": name, "orbit": LOW} for name in names], duration=60)
    recording.export(tmp_path / "a.csv")
    cells = {row["ship"] for row in csv.DictReader((tmp_path / "a.csv").read_text("utf-8").splitlines())}
    assert cells == {"'=1+1", "<script>", "'@a", 'a,"b"', "../up", "Añil", "añil"}
    files = recording.export(tmp_path / "oems", "oem")
    assert {file.parent for file in files} == {tmp_path / "oems"}
    assert len({file.name.lower() for file in files}) == len(names)
    named = {next(iter(OrbitEphemerisMessage.open(file))).metadata["OBJECT_NAME"] for file in files}
    assert named == {*names[:5], "A\\xf1il", "a\\xf1il"}


def test_another_library_interpolates_the_oem_to_a_metre(medley, tmp_path):
    """The truth is the flight itself, flown again to each time."""
    names, epoch = ["low", "molniya", "leaver", "guest"], Time("2027-01-01", scale="utc")
    files = perilune.open_recording(medley.path).export(tmp_path, "oem", names, step=60)
    messages = dict(zip(names, map(OrbitEphemerisMessage.open, files), strict=True))
    awkward = [13.0, 1215.0, 1234.4, 1234.6, 1250.0, 19_990.0, 20_020.0, 29_980.0]
    worst = 0.0
    for time in [*awkward, *np.random.default_rng(2).uniform(0, 30_000, 12).round(3).tolist()]:
        truth = perilune.run({**medley.scenario, "world": {"duration": time}})
        for name, message in messages.items():
            state, ship = message(epoch + TimeDelta(time, format="sec")), truth.ships[name]
            assert (state.center, state.frame) == ({"Luna": "MOON", "Earth": "EARTH"}[ship.body], "ICRF")
            assert math.dist(1e3 * state.velocity, ship.velocity) < 0.01
            worst = max(worst, math.dist(1e3 * state.position, ship.position))
    print(f"worst interpolation error: {worst:.3f} m")
    assert worst < 1.0
    assert [segment.metadata["CENTER_NAME"] for segment in messages["leaver"]] == ["MOON", "MOON", "EARTH"]


def test_each_impulse_starts_a_segment_and_epochs_rise_strictly(tmp_path):
    burns = [{"type": "burn", "delta_v": 10, "at": {"time": time}} for time in (120, 120.0004)]
    recording, result = recorded(tmp_path, [{"name": "a", "orbit": LOW, "orders": burns}], duration=600)
    message = OrbitEphemerisMessage.open(*recording.export(tmp_path / "a.oem", "oem", step=60))
    segments = [list(segment.states) for segment in message]
    assert message.version == "2.0"
    assert [(segment.metadata["REF_FRAME"], segment.metadata["TIME_SYSTEM"]) for segment in message] == [
        ("ICRF", "UTC")
    ] * 3
    times = [[round((state.epoch - Time("2027-01-01")).sec, 6) for state in segment] for segment in segments]
    assert [(some[0], some[-1]) for some in times] == [(0, 120), (120, 120.0004), (120.0004, 600)]
    assert all(earlier < later for some in times for earlier, later in pairwise(some))
    assert set(range(0, 601, 60)) <= {time for some in times for time in some}
    for before, after in pairwise(segments):
        assert math.dist(before[-1].position, after[0].position) < 1e-6
        assert math.dist(before[-1].velocity, after[0].velocity) == pytest.approx(0.010, abs=1e-6)
    assert 1e3 * segments[-1][-1].position == pytest.approx(result.ships["a"].position, abs=1e-6)


def test_an_impulse_at_the_very_end_is_in_the_oem(tmp_path):
    burn = {"type": "burn", "delta_v": 10, "at": {"time": 120}}
    recording, result = recorded(tmp_path, [{"name": "a", "orbit": LOW, "orders": [burn]}])
    last = OrbitEphemerisMessage.open(*recording.export(tmp_path / "a.oem", "oem")).states[-1]
    assert 1e3 * last.velocity == pytest.approx(result.ships["a"].velocity, abs=1e-9)


def test_a_leap_second_shifts_the_labels(tmp_path):
    """IERS Bulletin C 52 put one at the end of 2016."""
    recording, _ = recorded(tmp_path, [{"name": "a", "orbit": LOW}], epoch="2016-12-31T23:55:30Z", duration=600)
    text = recording.export(tmp_path / "a.oem", "oem")[0].read_text()
    assert "\n2016-12-31T23:59:30.000000 " in text and "\n2017-01-01T00:00:29.000000 " in text


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"step": 0}, "step: must be at least"),
        ({"step": math.nan}, "finite"),
        ({"format": "cvs"}, "did you mean 'csv'"),
        ({"ships": "molnya"}, "did you mean 'molniya'"),
        ({"format": "oem"}, "an OEM holds one ship"),
    ],
)
def test_a_bad_request_leaves_the_output_as_it_was(medley, tmp_path, arguments, words):
    (output := tmp_path / "kept.txt").write_text("kept")
    with pytest.raises(perilune.InputError, match=words):
        perilune.open_recording(medley.path).export(output, **arguments)
    assert output.read_text() == "kept"
