"""A broker and a pool of workers that last for one run."""

import gc
import os
import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from perilune._cluster.server import PrivateServer
from perilune._cluster.supervisor import ProcessSupervisor, fork
from perilune._cluster.worker import warm_up, work
from perilune._logs import configure_logs
from perilune_automation.runtime.planners import planner_pool
from perilune_shared.wire.broker import Broker, Unreachable
from perilune_shared.wire.subjects import Role


@dataclass(frozen=True)
class Cluster:
    broker: Broker
    server: PrivateServer
    supervisors: list[tuple[Role, psutil.Process]]

    def require_alive(self) -> None:
        """A worker that dies is started again by its supervisor, but nobody restarts the broker or a supervisor."""
        if self.server.process.poll() is not None:
            raise Unreachable("the private nats-server has ended")
        alive = {role for role, supervisor in self.supervisors if supervisor.status() != psutil.STATUS_ZOMBIE}
        if gone := {role for role, _ in self.supervisors} - alive:
            raise Unreachable(f"every {gone.pop()} worker has ended")


@contextmanager
def private_cluster(workers: int, patience: float) -> Iterator[Cluster]:
    """Enter it while there is one thread and no event loop. The workers are forks of this process, so they import
    nothing, and know the maneuvers that it has registered."""
    with ExitStack() as stack:
        server = stack.enter_context(PrivateServer(Path(stack.enter_context(TemporaryDirectory(prefix="perilune-")))))
        cluster = Cluster(Broker(server.url), server, [])
        stack.callback(_end, cluster)
        warm_up()
        gc.freeze()
        roles: list[Role] = ["physics", "automation"]
        for role in ["scheduler", *roles * workers]:
            cluster.supervisors.append((role, fork(partial(_supervise, role, cluster.broker, patience))))
        yield cluster


def _supervise(role: Role, broker: Broker, patience: float) -> int:
    os.setsid()  # Ctrl-C is for the run, which ends them all
    configure_logs("warning")
    return ProcessSupervisor(
        partial(work, role, broker, new_planners=partial(planner_pool, patience=patience)), patience
    ).run()


def _end(cluster: Cluster) -> None:
    supervisors = [supervisor for _, supervisor in cluster.supervisors]
    for supervisor in supervisors:
        with suppress(psutil.NoSuchProcess):
            supervisor.send_signal(signal.SIGQUIT)
    for supervisor in psutil.wait_procs(supervisors, timeout=2.0)[1]:
        supervisor.kill()
