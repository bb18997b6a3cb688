"""The commands, from their arguments to their exit status."""

import json
import shutil
import sys

import pytest

from perilune._cli import main


@pytest.fixture
def perilune(tmp_path, monkeypatch, capsys):
    """Runs one in this process, in a folder of its own."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["perilune", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit:
            main()
        printed = capsys.readouterr()
        assert exit.value.code == status, printed.err
        return printed

    return run


def test_a_run_is_recorded_reported_replayed_and_verified(perilune, tmp_path):
    flown = perilune("run", "apollo-ascent", "--json", "--record", "a.mcap", "--report", "b/a.html")
    assert "<title>apollo-ascent" in (tmp_path / "b/a.html").read_text("utf-8")
    assert perilune("replay", "a.mcap", "--json").out == flown.out
    assert perilune("replay", "a.mcap", "--verify").out.startswith("No difference in ")


def test_resume_from_takes_orders_and_reports(perilune, medley, tmp_path):
    (tmp_path / "orders.toml").write_text('low = [{ type = "burn", delta_v = "5 m/s" }]')
    orders = ["--orders", "orders.toml", "--order", "low burn 'delta_v=2 m/s' direction=normal"]
    options = ["--at", "8h", "--until", "9h", "--json", "--report", "a.html", *orders]
    result = json.loads(perilune("resume-from", medley.path, *options, status=1).out)  # the meteor
    assert result["time"] == 9 * 3600
    assert [(order["ended"], round(order["delta_v"], 6)) for order in result["ships"]["low"]["orders"]] == [
        (8 * 3600, 5.0),
        (8 * 3600, 2.0),
    ]
    assert {file.name for file in tmp_path.iterdir()} == {"orders.toml", "a.html"}


def test_a_cut_file_gets_a_warning_and_a_damaged_one_an_error(perilune, medley, tmp_path):
    data = medley.path.read_bytes()
    (tmp_path / "cut.mcap").write_bytes(data[: len(data) // 2])
    (tmp_path / "bad.mcap").write_bytes(data[:9000] + bytes(50) + data[9050:])
    done = perilune("export", "cut.mcap", "-o", "a.jsonl", "--ship", "gateway")
    assert "warning: cut.mcap is cut short" in done.err
    assert json.loads((tmp_path / "a.jsonl").read_text().splitlines()[1])["time"] == 60.0
    assert "bad.mcap is damaged" in perilune("report", "bad.mcap", status=2).err


def test_no_command_writes_over_what_it_reads(perilune, medley, tmp_path):
    path = shutil.copy(medley.path, tmp_path)
    assert "the recording itself" in perilune("report", path, "-o", path, status=2).err
    (scenario := tmp_path / "trip.toml").write_text("[world]\n")
    assert "would be overwritten" in perilune("run", scenario, "--record", scenario, status=2).err
    assert scenario.read_text() == "[world]\n"


def test_verify_names_the_first_difference(perilune, medley, monkeypatch):
    monkeypatch.setattr("perilune_automation.maneuvers.ascent.steering._RAMP", 0.31)
    found = json.loads(perilune("replay", medley.path, "--verify", "--json", status=1).out)["difference"]
    shown = perilune("replay", medley.path, "--verify", status=1).out
    assert (found["ship"], found["phase"]) == ("riser", "gravity_turn")
    assert all(str(found[key]) in shown for key in ("time", "ship", "phase", "field", "recorded", "today"))


def test_the_matrix_writes_a_report(perilune, tmp_path):
    case = ["--strategy", "hohmann", "--target-type", "station", "--soi", "same", "--ship-class", "fast_frigate"]
    perilune("matrix", *case, "--report", "matrix.html")
    assert "1 of 1" in (tmp_path / "matrix.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["replay", "--tolerance", "1"], "goes with --verify"),
        (["replay", "--verify", "--tolerance", "nan"], "must be 0 or more"),
        (["replay", "--time-scale", "5"], "go with --nats"),
        (["resume-from", "--at", "0", "--order", "low"], "as one argument"),
        (["resume-from", "--at", "0", "--report", "."], "cannot write"),
        (["report", "--ship", "rizer", "-o", "a.html"], "did you mean 'riser'"),
    ],
)
def test_bad_arguments_are_named(perilune, medley, arguments, words):
    assert words in perilune(*arguments, medley.path, status=2).err
