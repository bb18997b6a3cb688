"""Starts a real broker and real workers on a JetStream store that the first release left.

`stores/terminated` was paused and then shut down with SIGTERM, so it ends with a checkpoint. `stores/killed` is the
same world a little later, running at 20 times real time when every process got SIGKILL: its journal has steps, inputs
and events past its last checkpoint. The notes beside each hold what a client had seen by then (`acknowledged`,
`events`, `status`), and the `end` that the first release flew it on to.
"""

import asyncio
import json
import os
import shutil
import signal
import subprocess
import sys
import tarfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

FOLDER = Path(__file__).with_name("stores")
ROLES = ("scheduler", "physics", "automation")
PATIENCE = 300.0
"""Seconds. The workers may have to compile their kernels."""


def notes(name):
    return json.loads((FOLDER / f"{name}.json").read_text("utf-8"))


def unpack(name, folder):
    with tarfile.open(FOLDER / f"{name}.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder


class Stack:
    """The `url` of a broker on loopback, and its `processes` by role. Each writes ROLE.log in `folder`."""

    def __init__(self, folder):
        self.folder, self.processes, self.url = folder, {}, None

    def start_broker(self):
        named = os.environ.get("PERILUNE_NATS_SERVER", "nats-server")
        program = shutil.which(named, path=os.pathsep.join([*os.get_exec_path(), "/usr/sbin"])) or named
        options = ["-a", "127.0.0.1", "-p", "-1", "-js", "-sd", self.folder, "--ports_file_dir", self.folder]
        broker = self._start("broker", program, *options)
        while not (text := "".join(file.read_text() for file in self.folder.glob(f"*_{broker.pid}.ports"))):
            assert broker.poll() is None, self.log("broker")
            time.sleep(0.01)
        self.url = json.loads(text)["nats"][0]

    def start_workers(self, *options):
        """Returns once each has logged that it is ready."""
        for role in ROLES:
            self._start(role, sys.executable, "-m", "perilune", "worker", role, "--nats", self.url, *options)
        deadline = time.monotonic() + PATIENCE
        for role in ROLES:
            while '"ready"' not in self.log(role):
                assert self.processes[role].poll() is None and time.monotonic() < deadline, self.log(role)
                time.sleep(0.05)

    def log(self, role):
        return (self.folder / f"{role}.log").read_text("utf-8")

    def end(self, how, *roles):
        """Signals these, or all, at once. Returns their exit statuses."""
        processes = [self.processes.pop(role) for role in roles or list(self.processes)]
        for process in processes:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, how)
        return [process.wait() for process in processes]

    def _start(self, role, *command):
        environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
        with (self.folder / f"{role}.log").open("wb") as log:
            self.processes[role] = subprocess.Popen(command, stdout=log, stderr=log, env=environment, process_group=0)
        return self.processes[role]


@contextmanager
def serving(folder, *worker_options):
    """A broker whose store is in `folder`, with one worker of each role: `with serving(unpack("killed", tmp_path))`."""
    stack = Stack(folder)
    try:
        stack.start_broker()
        stack.start_workers(*worker_options)
        yield stack
    finally:
        stack.end(signal.SIGKILL)


async def events_so_far(world):
    count, events = (await world.info())["cursor"], []
    async for event in world.events(cursor=0):
        events.append(event)
        if event["cursor"] >= count:
            break
    return events


async def fly_on(world):
    """Flies as fast as it can until no ship has orders. Returns the world's status, with all of its events."""
    await world.speed(None)
    await world.resume()
    async with asyncio.timeout(PATIENCE):
        while (standing := await world.info())["busy"]:
            assert standing["state"] == "running", standing
            await asyncio.sleep(0.1)
    return {**await world.status(), "events": await events_so_far(world)}
