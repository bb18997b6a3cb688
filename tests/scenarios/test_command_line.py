import json
import os
import pty
import subprocess
from contextlib import suppress
from importlib import import_module

import pytest
import typer
from typer.testing import CliRunner

from commands import COMMAND, environment, perilune
from perilune import _cli
from perilune._examples import EXAMPLES

GROUNDED = """
[[fleets]]
name = "[bold]lump"
count = 40
class = "cargo_hauler"
landed = { body = "Earth" }
orders = [{ type = "ascend" }]
"""


def test_json_is_all_that_it_prints_and_has_the_documented_shape():
    result = json.loads(perilune("run", "apollo-ascent", "--json").stdout, parse_constant=pytest.fail)
    assert set(result) == {"format", "time", "digest", "ships", "stations", "jumpgates", "bodies", "events", "stats"}
    eagle = result["ships"]["eagle"]
    assert {"status", "body", "position", "velocity", "fuel", "orbit", "altitude", "lat", "lon"} <= set(eagle)
    assert {"pointing", "throttle", "revolutions", "period"} <= set(eagle)
    (order,) = eagle["orders"]
    assert (order["id"], order["outcome"], order["target_sma"]) == ("eagle-1", "completed", 1_787_400)
    assert result["bodies"]["Luna"]["parent"] == "Earth"
    assert "liftoff" in {event["kind"] for event in result["events"]}


def test_a_terminal_shows_progress_and_then_a_summary():
    ours, theirs = pty.openpty()
    arguments, shown = ["run", "apollo-ascent", "--time-scale", "4000"], b""
    with subprocess.Popen(
        [*COMMAND, *arguments], stdout=theirs, stderr=theirs, env=environment(TERM="xterm")
    ) as flight:
        os.close(theirs)
        with suppress(OSError), open(ours, "rb", buffering=0) as terminal:  # which is how a terminal ends
            while more := terminal.read(4096):
                shown += more
    assert flight.returncode == 0
    for words in ("1 of 1 have orders", "launch → gravity_turn", "Δv 1,8", "orbit about Luna"):
        assert words in shown.decode()


def test_a_fleet_gets_totals_and_its_failures_and_status_1(tmp_path):
    (tmp_path / "lumps.toml").write_text(GROUNDED)
    summary = perilune("run", tmp_path / "lumps.toml", status=1).stdout
    for words in ("40 ships: 40 landed", "ascend: 40 aborted", "[bold]lump-1: landed", "400.0 kN", "28 more"):
        assert words in summary


@pytest.mark.parametrize("command", ["run", "check"])
def test_bad_input_is_status_2(tmp_path, command):
    (tmp_path / "typo.toml").write_text(GROUNDED.replace("Earth", "Erth"))
    done = perilune(command, tmp_path / "typo.toml", status=2)
    assert (done.stdout, "did you mean 'Earth'" in done.stderr) == ("", True)


def test_an_unknown_example_gets_the_nearest():
    assert "'apollo-ascent'" in perilune("run", "apollo-asent", status=2).stderr


def test_a_printed_example_is_a_valid_scenario(tmp_path):
    assert [line.split()[0] for line in perilune("examples").stdout.splitlines()] == list(EXAMPLES)
    (tmp_path / "trip.toml").write_text(perilune("examples", "lunar-fleet").stdout, "utf-8")
    assert "1,000 ships" in perilune("check", tmp_path / "trip.toml").stdout


def test_every_commands_help_has_an_example():
    for module in _cli._COMMAND_MODULES:
        import_module(f"perilune._cli.{module}")
    app = import_module("perilune._cli.app").app
    for name in typer.main.get_command(app).commands:
        assert f"perilune {name}" in " ".join(
            CliRunner().invoke(app, [name, "--help"]).output.split("Example")[1].split()
        )
