"""The commands that act on a live world, and the examples of docs/live.md."""

import json
import os
import pty
import re
import shlex
import signal
import subprocess
import sys

import pytest

from commands import COMMAND, environment
from live.stacks import examples, until
from perilune import InputError
from perilune._cli.assignments import read_assignments


def status_of(command, *arguments):
    return json.loads(command("status", "--json", *arguments))


def test_the_manuals_game_server_runs(url):
    [program] = examples("live.md")
    printed = subprocess.check_output([sys.executable, "-c", program], env=environment(), text=True, timeout=120)
    assert printed in examples("live.md", "text")


def test_the_manuals_commands_run(command, url):
    command("despawn", "eagle")
    command("despawn", "gateway")
    lines = examples("live.md", "sh")[1].splitlines()
    printed = [command(*shlex.split(line, comments=True)[1:]) for line in lines]
    assert "rendezvous completed" in "".join(printed) and "ended" in printed[-1]


def test_values_are_toml_or_else_text():
    words = ["a=50 km", "b=1e3", "c=true", "d=[1, 0, 0]", "at.time=5", "AT.x={ y = 1 }", "target=7", "e=2027-01-01"]
    table = {"a": "50 km", "b": 1e3, "c": True, "d": [1, 0, 0], "at": {"time": 5, "x": {"y": 1}}, "target": "7"}
    assert read_assignments([*words, "f=5 # km", "g=a=b"]) == {**table, "e": "2027-01-01", "f": "5 # km", "g": "a=b"}
    for wrong, cause in [("km", "not KEY=VALUE"), ("a=1 a=2", "twice"), ("a=1 a.b=2", "twice"), ("a=[1,", "TOML")]:
        with pytest.raises(InputError, match=cause):
            read_assignments(wrong.split())


def test_an_order_is_predicted_then_flown(command, url):
    ascend = ["order", "eagle", "ascend", "target_altitude=70km"]
    predicted = json.loads(command(*ascend, "--dry-run", "--json"))
    assert f"Δv {predicted['delta_v']:,.1f} m/s" in command(*ascend, "--dry-run")
    assert status_of(command)["ships"]["eagle"]["orders"] == []
    flown = json.loads(command(*ascend, "--wait", "--json", "--id", "up"))
    assert (flown["id"], flown["delta_v"]) == ("up", pytest.approx(predicted["delta_v"]))
    assert command(*ascend, "--id", "up") == "eagle has order up already\n"
    assert status_of(command)["ships"]["eagle"]["orders"] == [flown]


def test_an_order_that_cannot_be_flown_exits_1_with_the_figures(command, url):
    command("set", "eagle", "fuel=1")
    for mode in ("--dry-run", "--wait"):
        assert "m/s, has 25" in command("order", "eagle", "ascend", mode, status=1)
    command("stop")
    assert "Aborted" in command("watch", status=1)


def test_spawn_set_cancel_and_despawn(command, url, tmp_path):
    (tmp_path / "more.toml").write_text('[[ships]]\nname = "tug"\ndocked = "depot"')
    when = 'when = [{ field = "time", op = ">", value = 0 }]'
    (tmp_path / "rules.toml").write_text(f'[[rules]]\n{when}\nthen = [{{ type = "burn", delta_v = 3 }}]')
    command("spawn", "depot", "--station", "orbit.body=mars", "orbit.altitude=500 km")
    command("spawn", "gate", "--jumpgate", 'orbit={ body = "Sun", altitude = "1 au" }')
    command("spawn", "7", "count=2", "owner=8", "landed.body=Luna", "landed.lat={ min = 0, max = 9 }", "landed.lon=0")
    command("spawn", tmp_path / "more.toml")
    command("despawn", "7-1")
    command("set", "columbia", "fuel=2 t", "--rules", tmp_path / "rules.toml")
    command("order", "eagle", "wait", "duration=100", "--wait")
    command("pause")
    command("order", "eagle", "wait", "duration=1 d", "--id", "nap")
    command("cancel", "eagle", "nap")
    status = status_of(command)
    assert list(status["ships"]) == ["7-2", "columbia", "eagle", "tug"]
    assert (status["stations"]["depot"]["body"], list(status["jumpgates"])) == ("Mars", ["gate"])
    assert (status["ships"]["tug"]["status"], list(status_of(command, "--owner", "8")["ships"])) == ("docked", ["7-2"])
    assert status["ships"]["columbia"]["delta_v"] == pytest.approx(3) and status["ships"]["columbia"]["fuel"] < 2000
    assert status["ships"]["eagle"]["orders"][-1]["outcome"] == "cancelled"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("order egle ascend", "did you mean 'eagle'"),
        ("order eagle ascend target_altitude=50 km", "put it in quotes"),
        ("order eagle ascend altitude=5 --dry-run", "did you mean 'target_altitude'"),
        ("status egle", "did you mean 'eagle'"),
        ("spawn tug", "needs a start"),
        ("spawn apollo-ascent", "may hold only [[ships]]"),
        ("set eagle fule=5", "did you mean 'fuel'"),
        ("set eagle", "needs fuel or rules"),
        ("speed fast", "a number above 0, or max"),
        ("speed nan", "time_scale"),
        ("worker physics --metrics 9464", "HOST:PORT"),
    ],
)
def test_bad_input_exits_2(command, url, arguments, cause):
    assert cause in command(*arguments.split(), status=2)


def test_a_missing_broker_world_or_worker_exits_3(command, url, stack, start_nats, monkeypatch):
    monkeypatch.setattr("perilune._client.client._START_SECONDS", 1.0)
    (gone := start_nats()).kill()
    assert "connection refused" in command("status", "--nats", gone.url, status=3)
    assert "no scheduler serves it" in command("pause", "--world", "other", status=3)
    stack.pool.kill("physics")
    try:
        until(lambda: stack.metric("scheduler", "perilune_stalled"))
        assert "there is no physics worker" in command("order", "eagle", "ascend", status=3)
    finally:
        stack.pool.start("physics", "--metrics", "127.0.0.1:0").wait_for("ready")


def test_watch_redraws_its_table_on_a_terminal_until_ctrl_c(command, url):
    command("spawn", "[red]*", "docked=gateway")
    command("pause")
    command("order", "eagle", "ascend")
    ours, theirs = pty.openpty()

    def screen_until(words):
        screen = b""
        while words.encode() not in screen:
            screen += os.read(ours, 4096)
            assert screen.count(b"PHASE") < 100, screen
        return screen.decode(errors="ignore")

    variables = environment(TERM="xterm", COLUMNS="120")
    with subprocess.Popen([*COMMAND, "watch"], stdout=theirs, stderr=theirs, env=variables) as watch:
        os.close(theirs)
        try:
            assert re.search(r"paused.*\[red\]\* +docked.*eagle +landed.*ascend", screen_until("station"), re.DOTALL)
            command("resume")
            assert re.search(r"eagle +flying +Luna .* ascend +complete +Completed", screen_until("Completed"))
        finally:
            watch.send_signal(signal.SIGINT)
    os.close(ours)
    assert watch.returncode == 130
