"""Real `perilune worker` processes, to be measured, killed and frozen."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress

import psutil

from perilune._cluster.server import die_with_parent

ROLES = ("scheduler", "physics", "automation")


class Worker(subprocess.Popen):
    """It leads a session, as a service does, so a signal can reach an automation worker and its supervisor together."""

    def __init__(self, role, broker, options, variables):
        self.role, self._log = role, tempfile.NamedTemporaryFile("w+", encoding="utf-8")  # noqa: SIM115
        command = [sys.executable, "-m", "perilune", "worker", role, "--nats", broker.url, "--world", broker.world]
        environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path), **variables}
        super().__init__(
            [*command, *options], stderr=self._log, env=environment, start_new_session=True, preexec_fn=die_with_parent
        )

    @property
    def log(self):
        with open(self._log.name, encoding="utf-8") as file:
            return file.read()

    def logged(self, event):
        entries = [json.loads(line) for line in self.log.split("\n")[:-1] if line.startswith("{")]
        return [entry for entry in entries if entry["event"] == event]

    def wait_for(self, event, count=1, seconds=300.0):
        deadline = time.monotonic() + seconds
        while len(self.logged(event)) < count:
            if self.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"the {self.role} worker did not log {event!r}:\n{self.log}")
            time.sleep(0.05)

    def signal_group(self, how):
        with suppress(ProcessLookupError):
            os.killpg(self.pid, how)

    @property
    def cpu_seconds(self):
        process = psutil.Process(self.pid)
        return sum(sum(one.cpu_times()[:2]) for one in [process, *process.children()])


class WorkerPool:
    """Is ready when it has been entered. `variables` are added to the workers' environment."""

    def __init__(self, broker, scheduler=1, physics=1, automation=1, **variables):
        self.broker, self._variables = broker, variables
        self._counts = {"scheduler": scheduler, "physics": physics, "automation": automation}
        self.workers = []

    def __enter__(self):
        try:
            for worker in [self.start(role) for role in ROLES for _ in range(self._counts[role])]:
                worker.wait_for("ready")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for worker in list(self.workers):
            self.end(worker)

    def of(self, role):
        return [worker for worker in self.workers if worker.role == role]

    def start(self, role, *options, broker=None):
        self.workers.append(worker := Worker(role, broker or self.broker, options, self._variables))
        return worker

    def end(self, worker, how=signal.SIGKILL):
        """Returns its exit status."""
        if worker.poll() is None:
            worker.signal_group(how)
        self.workers.remove(worker)
        return worker.wait()

    def kill(self, role):
        """The oldest of that role, with SIGKILL."""
        self.end(self.of(role)[0])
