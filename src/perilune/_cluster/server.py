"""A private nats-server with JetStream, on the loopback interface."""

import ctypes
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path
from typing import Self

from perilune_shared.wire.broker import Unreachable

_START_SECONDS = 30.0
"""How long a private server has to start, which allows for a crowded machine."""
_PR_SET_PDEATHSIG = 1
_GO_SETTINGS = {"GOGC": "400", "GOMAXPROCS": str(max(1, (os.cpu_count() or 1) // 4))}
"""It shares its cores with the workers. Go's defaults double the CPU time that it takes from them."""


def find_server() -> str:
    named = os.environ.get("PERILUNE_NATS_SERVER")
    if found := shutil.which(named or "nats-server", path=os.pathsep.join([*os.get_exec_path(), "/usr/sbin"])):
        return found
    raise Unreachable(
        f"PERILUNE_NATS_SERVER: {named} is not a program"
        if named
        else "nats-server is not on the PATH. Install it (apt install nats-server, brew install nats-server, or from "
        "https://nats.io/download), or set PERILUNE_NATS_SERVER to its path."
    )


def die_with_parent(how: signal.Signals = signal.SIGKILL) -> None:
    """Have this process signalled when its parent ends, even by SIGKILL. Only Linux offers that."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, how)


class PrivateServer:
    """Keeps its store, log and `config` in `folder`. Started again, it has the same port and the same store."""

    def __init__(self, folder: Path, config: str = "") -> None:
        self._program, self._folder, self._config = find_server(), folder, config
        self.port = -1
        self.process: subprocess.Popen[bytes]

    @property
    def url(self) -> str:
        return f"nats://127.0.0.1:{self.port}"

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    def start(self) -> None:
        folder = self._folder
        (folder / "nats.conf").write_text(self._config)
        options = ["-a", "127.0.0.1", "-p", str(self.port), "-js", "-sd", str(folder), "--ports_file_dir", str(folder)]
        with (folder / "nats.log").open("wb") as log:
            self.process = subprocess.Popen(
                [self._program, *options, *(["-c", str(folder / "nats.conf")] if self._config else [])],
                env={**_GO_SETTINGS, **os.environ},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                preexec_fn=die_with_parent,
            )
        try:
            self.port = self._await_port()
        except BaseException:
            self.kill()
            raise

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def _await_port(self) -> int:
        deadline = time.monotonic() + _START_SECONDS
        while self.process.poll() is None and time.monotonic() < deadline:
            for file in self._folder.glob(f"*_{self.process.pid}.ports"):
                if text := file.read_text():
                    return int(json.loads(text)["nats"][0].rpartition(":")[2])
            time.sleep(0.005)
        last_words = (self._folder / "nats.log").read_text(errors="replace").strip().rpartition("\n")[2]
        raise Unreachable(f"{self._program} did not start: {last_words}")
