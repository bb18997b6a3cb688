"""`perilune run --workers`, as a user runs it."""

import asyncio
import json
import signal
import subprocess
import time
from functools import cache

import psutil
import pytest
from benchmarks.workers import WorkerPool

import perilune
from commands import COMMAND, environment
from commands import perilune as command
from perilune._cluster.server import find_server
from perilune_shared.wire.broker import Unreachable

PACKAGE = """
import os, signal, time
from perilune.guidance import Command, Done, Goto, Maneuver, Order, Phase, Start

class Misbehave(Order):
    how: str
    thinking: bool = False

def _coast(order, state, ship):
    return state, Command(wake_time=25.0) if ship.time < 25.0 else Goto("think" if order.thinking else "act")

def _act(order, state, ship):
    while order.how == "loop":
        pass
    if order.how == "sleep":
        time.sleep(1e6)
    if order.how == "exit":
        os._exit(0)
    if order.how == "die":
        os.kill(os.getpid(), signal.SIGKILL)
    return state, Done({"flown": True})

MISBEHAVE = Maneuver("misbehave", Misbehave, int, lambda order, ship: Start(0, "coast"), {
    "coast": Phase(_coast, 100.0, ("think", "act")),
    "act": Phase(_act, 100.0),
    "think": Phase(_act, 100.0, thinking_time=30.0),
})
"""
BYSTANDERS = """
[world]
duration = 200

[[fleets]]
name = "bystander"
count = 6
orbit = { body = "Earth", altitude = { min = "500 km", max = "900 km" } }
orders = [{ type = "steer", attitude = "prograde", throttle = 0.01, duration = 150 }]
"""


def ship(name, how, thinking=False):
    order = f'{{ type = "misbehave", how = "{how}", thinking = {str(thinking).lower()} }}'
    rule = f'{{ when = [{{ field = "time", op = ">", value = 100 }}], then = [{order}] }}'
    return f"""
[[ships]]
name = "{name}"
orbit = {{ body = "Earth", altitude = "500 km" }}
{f"rules = [{rule}]" if name == "ruled" else f"orders = [{order}]"}
"""


@pytest.fixture
def installed(tmp_path, monkeypatch):
    """A user's package, laid out as pip leaves it."""
    (tmp_path / "mischief.py").write_text(PACKAGE)
    (metadata := tmp_path / "mischief-1.0.dist-info").mkdir()
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: mischief\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text("[perilune.maneuvers]\nmisbehave = mischief:MISBEHAVE\n")
    monkeypatch.syspath_prepend(tmp_path)
    return tmp_path


@cache
def in_one_process(example):
    return json.loads(perilune.run(example).to_json())


@pytest.mark.parametrize("workers", [1, 3])
@pytest.mark.parametrize("example", ["apollo-ascent", "lunar-fleet"])
def test_any_number_of_workers_gives_the_result_of_one_process(example, workers):
    result = json.loads(command("run", example, "--workers", workers, "--json").stdout)
    assert {**result, "stats": None} == {**in_one_process(example), "stats": None}


def test_maneuvers_that_hang_or_kill_their_worker_are_aborted_while_the_others_fly_on(installed):
    culprits = {
        "looping": ("loop", False, "ran for 2 s"),
        "sleeping thinker": ("sleep", True, "ran for 2 s"),
        "ruled": ("exit", False, "exit status 0"),
        "dying thinker": ("die", True, "SIGKILL"),
    }
    ships = "".join(ship(name, how, thinking) for name, (how, thinking, _) in culprits.items())
    (installed / "all.toml").write_text(BYSTANDERS + ships + ship("good thinker", "well", True))
    (installed / "bystanders.toml").write_text(BYSTANDERS)
    run = command("run", installed / "all.toml", "--workers", 2, "--watchdog", 2, "--json", status=1)
    flown = json.loads(run.stdout)["ships"]
    for name, (_, _, words) in culprits.items():
        (order,) = flown.pop(name)["orders"]
        assert (order["outcome"], order["reason_code"]) == ("aborted", "watchdog") and words in order["reason"]
    assert flown.pop("good thinker")["orders"][0]["details"] == {"flown": True}
    assert flown == json.loads(perilune.run(installed / "bystanders.toml").to_json())["ships"]


def test_a_users_maneuver_from_an_entry_point_flies_on_workers_that_were_started_by_hand(installed, broker):
    (scenario := installed / "one.toml").write_text(ship("good", "well"))
    with WorkerPool(broker):
        result = json.loads(command("run", scenario, "--nats", broker.url, "--json").stdout)
    assert result["ships"]["good"]["orders"][0]["details"] == {"flown": True}


async def test_a_plan_that_holds_the_clock_is_reported_with_its_ship(installed, broker):
    (scenario := installed / "one.toml").write_text(ship("sleeper", "sleep", thinking=True))
    with WorkerPool(broker):
        command("run", scenario, "--nats", broker.url, "--detach")
        async with asyncio.timeout(120), perilune.connect(broker.url) as world:
            while "sleeper" not in ((info := await world.info())["trouble"] or ""):
                await asyncio.sleep(0.1)
    assert info["trouble"] == "automation is taking long over order 'sleeper-1' of ship 'sleeper'"
    assert (info["state"], info["trouble_code"]) == ("running", "slow")


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_run_leaves_no_process_behind(how, tmp_path):
    arguments = ["run", "apollo-ascent", "--workers", "2", "--time-scale", "1"]
    variables = environment(PERILUNE_LOG="info", TMPDIR=str(tmp_path))
    with subprocess.Popen([*COMMAND, *arguments], stderr=subprocess.PIPE, text=True, env=variables) as run:
        try:
            next(line for line in run.stderr if '"flying"' in line)
            family = psutil.Process(run.pid).children(recursive=True)
        finally:
            run.send_signal(how)
        assert "Traceback" not in run.stderr.read()  # which ends when the last worker has
    assert len(family) == 1 + 2 * 5  # the broker, and each worker with its supervisor
    if how != signal.SIGKILL:
        assert (run.returncode, list(tmp_path.iterdir())) == (128 + how, [])
        assert not any(process.is_running() for process in family)
    for _ in range(600):  # those of a run that was killed end by themselves, and whoever adopts them may not reap them
        if not (family := [process for process in family if is_alive(process)]):
            break
        time.sleep(0.1)
    assert not family


def test_a_missing_server_is_named_with_how_to_get_one(monkeypatch):
    stderr = command("run", "apollo-ascent", "--workers", 1, status=3, PERILUNE_NATS_SERVER="no-such-server").stderr
    assert "no-such-server is not a program" in stderr
    monkeypatch.delenv("PERILUNE_NATS_SERVER", raising=False)
    monkeypatch.setattr("shutil.which", lambda *_, **__: None)
    with pytest.raises(Unreachable, match="apt install nats-server"):
        find_server()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--workers 1 --nats nats://127.0.0.1:1", "does not go with --nats"),
        ("--detach", "need --nats"),
        ("--keep-alive", "needs --nats or --workers"),
        ("--workers 1 --time-scale nan", "above 0"),
        ("--workers 1 --watchdog 0", "above 0"),
    ],
)
def test_options_that_make_no_sense_are_refused(options, words):
    assert words in command("run", "apollo-ascent", *options.split(), status=2).stderr
