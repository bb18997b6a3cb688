"""The stacks of deploy/, in containers. It is one test, so the image is built once however tests are shared out."""

import asyncio
import json
import os
import re
import secrets
import shutil
import socket
import subprocess
from collections import Counter
from contextlib import ExitStack, contextmanager
from datetime import datetime
from random import Random

import pytest
from benchmarks import chaos

import perilune
from deploy.images import ROOT, nats_image, python_image, run
from live.stacks import until
from perilune_shared.wire.broker import Broker

USERS = ("scheduler", "physics", "automation", "operator", "player", "cluster")
BROKERS = {"nats": "NATS_PORT", "nats-2": "NATS_PORT_2", "nats-3": "NATS_PORT_3"}
FLEET = """
[[stations]]
name = "gateway"
orbit = { body = "Luna", altitude = "300 km" }

[[ships]]
name = "shuttle"
owner = "player"
landed = { body = "Luna", lat = 0, lon = 0 }
orders = [{ type = "ascend" }, { type = "rendezvous", target = "gateway", strategy = "hohmann" }]

[[fleets]]
name = "hauler"
count = 100
class = "cargo_hauler"
landed = { body = "Luna", lat = { min = -80, max = 80 }, lon = { min = -180, max = 180 } }
orders = [{ type = "ascend", profile = "optimal", target_altitude = { min = "50 km", max = "120 km" } }]
"""


class Compose:
    def __init__(self, docker, env_file, *files):
        env_file.touch()  # in place of any deploy/.env
        with ExitStack() as held:
            self.ports = [held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in BROKERS]
        self.docker, self.project = docker, f"perilune-test-{secrets.token_hex(4)}"
        self.passwords = {f"{user.upper()}_PASSWORD": f"12k{secrets.token_hex(8)}" for user in USERS}
        self.settings = {"PERILUNE_IMAGE": "perilune-test", "NATS_IMAGE": nats_image(), "PYTHON_IMAGE": python_image()}
        has_plugin = subprocess.run(["docker", "compose", "version"], capture_output=True).returncode == 0
        self.command = ["docker", "compose"] if has_plugin else ["docker-compose"]
        self.command += [*(f"--file={file}" for file in files), "--env-file", env_file, "-p", self.project]

    def __call__(self, *arguments, **options):
        variables = {**os.environ, **self.settings, **self.passwords}
        variables.update(zip(BROKERS.values(), map(str, self.ports), strict=True))
        return run(*self.command, *arguments, env=variables, **options)

    def containers(self, service=None):
        labels = [f"project={self.project}", *([f"service={service}"] if service else [])]
        filters = {"label": [f"com.docker.compose.{label}" for label in labels]}
        found = self.docker.containers.list(all=True, filters=filters, ignore_removed=True)
        return sorted(found, key=lambda container: container.name)

    def scale(self, count):
        self("up", "--detach", "--no-recreate", *(f"--scale={role}={count}" for role in USERS[:3]))

    def logs(self):
        return "".join(container.logs().decode() for container in self.containers())

    def seated(self):
        """How many physics and automation workers the newest generation flies on."""
        logs = b"".join(container.logs() for container in self.containers("scheduler")).decode().splitlines()
        flying = [json.loads(line) for line in logs if '"event": "flying"' in line]
        newest = max(flying, key=lambda entry: entry["generation"], default={})
        return newest.get("physics"), newest.get("automation")

    def client(self, user):
        password = self.passwords[f"{user.upper()}_PASSWORD"]
        return perilune.connect(f"nats://127.0.0.1:{self.ports[0]}", user=user, password=password)


@contextmanager
def stack(docker, folder, *files):
    compose = Compose(docker, folder / "empty.env", *files)
    try:
        yield compose
    finally:
        print(compose.logs())
        compose("down", "--volumes", "--timeout", "0")


async def test_the_stacks(docker, tmp_path):
    with stack(docker, tmp_path, ROOT / "deploy/compose.yaml") as compose:
        await fly_through_scaling_a_partition_and_a_broker_restart(compose, docker)
    deploy = shutil.copytree(ROOT / "deploy", tmp_path / "deploy")  # since adding a player edits it
    with stack(docker, tmp_path, deploy / "compose.yaml", deploy / "compose.cluster.yaml") as compose:
        await fly_on_a_cluster_through_kills_and_a_freeze(compose, deploy)
        stop_in_order(compose)


async def fly_through_scaling_a_partition_and_a_broker_restart(compose, docker):
    unset = subprocess.run([*compose.command, "config"], capture_output=True, text=True)
    assert unset.returncode and "_PASSWORD" in unset.stderr
    compose("build")
    compose("up", "--detach")
    expected = json.loads(
        run("docker", "run", "--rm", "-i", "perilune-test", "run", "/dev/stdin", "--json", input=FLEET)
    )
    until(lambda: [container.health for container in compose.containers()] == ["healthy"] * 4)
    require_unprivileged_and_compiled(*compose.containers("automation"))
    compose("run", "--rm", "-T", "perilune", "run", "/dev/stdin", "--time-scale=10", "--detach", input=FLEET)

    async with compose.client("operator") as operator, compose.client("player") as player:

        async def flies_on(seated):
            await asyncio.to_thread(until, lambda: compose.seated() == seated)
            then = (await operator.status([]))["time"]
            while (now := (await operator.status([]))["world"])["time"] <= then:
                await asyncio.sleep(0.2)
            assert now["busy"]

        async def listen():
            return [event async for event in player.events(cursor=0)]

        listening = asyncio.create_task(listen())
        with pytest.raises(perilune.Refused, match="refused this user"):
            await player.stop()
        await flies_on((1, 1))

        await asyncio.to_thread(compose.scale, 2)
        await flies_on((2, 2))

        network, cut_off = docker.networks.get(f"{compose.project}_default"), compose.containers("physics")[0]
        network.disconnect(cut_off)
        await flies_on((1, 2))
        network.connect(cut_off)
        await flies_on((2, 2))

        await asyncio.to_thread(compose.scale, 1)
        await flies_on((1, 1))

        compose.containers("nats")[0].remove(force=True)  # only its volume is left
        await asyncio.to_thread(compose.scale, 1)
        await flies_on((1, 1))

        await operator.speed(None)
        events, status = await listening, await player.status()
    assert status["digest"] == expected["digest"]
    assert all(event.pop("leader_epoch") for event in events)
    assert events == [{**event, "cursor": cursor} for cursor, event in enumerate(expected["events"], 1)]
    logs = compose.logs()
    assert not any(password in logs for password in compose.passwords.values())


async def fly_on_a_cluster_through_kills_and_a_freeze(compose, deploy):
    compose("up", "--detach", "--no-build")
    url = ",".join(f"nats://127.0.0.1:{port}" for port in compose.ports)
    brokers = {f"nats-{number}": compose.containers(name)[0] for number, name in enumerate(BROKERS, 1)}
    (physics,), (automation,) = compose.containers("physics"), compose.containers("automation")
    until(lambda: all(b"Server is ready" in broker.logs() for broker in brokers.values()))

    async def disturb(player):
        await player.longest_wait(0, orders=3)
        password = run(deploy / "add-player", "ada").strip()
        for name in BROKERS:
            await asyncio.to_thread(compose, "exec", "-T", name, "nats-server", "--signal", "reload=1")
        group = journal_group(brokers["nats-1"])
        assert len(group["replicas"]) == 2
        brokers[group["leader"]].kill()
        await player.longest_wait(0, orders=5)
        physics.kill()
        physics.start()
        await player.longest_wait(0, orders=5)
        automation.pause()
        await asyncio.to_thread(until, lambda: "there is no automation worker" in compose.logs())
        automation.unpause()
        brokers[group["leader"]].start()
        await player.longest_wait(0, orders=5)
        async with perilune.connect(url, user="ada", password=password) as ada:
            assert (await ada.info())["state"] == "running"

    operator = Broker(url, user="operator", password=compose.passwords["OPERATOR_PASSWORD"])
    _, sent, given, _ = await chaos.fly_disturbed(operator, disturb, Random(0))
    assert [event["cursor"] for event in sent] == list(range(1, len(sent) + 1))
    assert max(Counter((event["order"], event["kind"]) for event in sent).values()) == 1
    assert {order["id"] for *_, order in given} <= {event["order"] for event in sent}
    logs = compose.logs()
    assert not any(password in logs for password in compose.passwords.values())


def journal_group(broker):
    """The journal's leader and its other replicas, as one broker sees them."""
    page = json.loads(broker.exec_run(["wget", "-q", "-O", "-", "http://127.0.0.1:8222/jsz?streams=1"]).output)
    streams = [stream for account in page["account_details"] for stream in account.get("stream_detail", [])]
    return next(stream["cluster"] for stream in streams if stream["name"] == "perilune-default-journal")


def stop_in_order(compose):
    compose("stop")
    stopped = sorted(compose.containers(), key=lambda one: datetime.fromisoformat(one.attrs["State"]["FinishedAt"]))
    services = [container.labels["com.docker.compose.service"] for container in stopped]
    assert (services[0], set(services[3:])) == ("scheduler", set(BROKERS))
    assert [container.attrs["State"]["ExitCode"] for container in stopped[:3]] == [0, 0, 0]
    assert "without a last checkpoint" not in compose.logs()


def require_unprivileged_and_compiled(worker):
    assert worker.exec_run(["id", "-u"]).output == b"10001\n"
    sources = "".join(path.read_text("utf-8") for top in ("shared", "services") for path in (ROOT / top).rglob("*.py"))
    cached = worker.exec_run(["ls", "-R", ".cache/perilune"]).output.decode()
    kernels = re.findall(r"^@kernel\ndef (\w+)", sources, re.MULTILINE)
    assert kernels and [name for name in kernels if f".{name}-" not in cached] == [], "deploy/warm-up.toml misses these"
