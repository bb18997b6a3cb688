"""The stack of deploy/, in containers. It is one test, so that the image is built once however tests are shared out."""

import asyncio
import json
import os
import re
import secrets
import socket
import subprocess

import pytest

import perilune
from deploy.images import ROOT, nats_image, python_image, run
from live.stacks import until

USERS = ("scheduler", "physics", "automation", "operator", "player")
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
    def __init__(self, docker, env_file):
        env_file.touch()  # in place of any deploy/.env
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.docker, self.project = docker, f"perilune-test-{secrets.token_hex(4)}"
        self.passwords = {f"{user.upper()}_PASSWORD": f"12k{secrets.token_hex(8)}" for user in USERS}
        self.settings = {"PERILUNE_IMAGE": "perilune-test", "NATS_IMAGE": nats_image(), "PYTHON_IMAGE": python_image()}
        has_plugin = subprocess.run(["docker", "compose", "version"], capture_output=True).returncode == 0
        self.command = ["docker", "compose"] if has_plugin else ["docker-compose"]
        self.command += ["--file", ROOT / "deploy/compose.yaml", "--env-file", env_file, "-p", self.project]

    def __call__(self, *arguments, **options):
        variables = {**os.environ, **self.settings, **self.passwords, "NATS_PORT": str(self.port)}
        return run(*self.command, *arguments, env=variables, **options)

    def containers(self, service=None):
        labels = [f"project={self.project}", *([f"service={service}"] if service else [])]
        found = self.docker.containers.list(filters={"label": [f"com.docker.compose.{label}" for label in labels]})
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
        return perilune.connect(f"nats://127.0.0.1:{self.port}", user=user, password=password)


@pytest.fixture
def compose(docker, tmp_path):
    compose = Compose(docker, tmp_path / "empty.env")
    yield compose
    print(compose.logs())
    compose("down", "--volumes", "--timeout", "0")


async def test_the_stack_flies_a_fleet_through_scaling_a_partition_and_a_broker_restart(compose, docker):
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


def require_unprivileged_and_compiled(worker):
    assert worker.exec_run(["id", "-u"]).output == b"10001\n"
    sources = "".join(path.read_text("utf-8") for top in ("shared", "services") for path in (ROOT / top).rglob("*.py"))
    cached = worker.exec_run(["ls", "-R", ".cache/perilune"]).output.decode()
    kernels = re.findall(r"^@kernel\ndef (\w+)", sources, re.MULTILINE)
    assert kernels and [name for name in kernels if f".{name}-" not in cached] == [], "deploy/warm-up.toml misses these"
