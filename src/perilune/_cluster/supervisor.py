"""Runs a worker as a child process, and starts it again if it dies or a maneuver hangs in it.

The supervisor runs none of a maneuver's code, so it outlives whatever one does. It reads the child's black box, and the
next child brings what it found to the scheduler.
"""

import os
import secrets
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import psutil
import structlog
from numba.core import event

from perilune._cli.app import Exit, complain
from perilune._cluster.server import die_with_parent
from perilune_automation.runtime.blackbox import BLACK_BOX, how_it_ended
from perilune_shared.wire.broker import Unreachable
from perilune_shared.wire.heartbeats import FaultReport
from perilune_shared.world.errors import InputError

_LOOK_SECONDS = 0.25
"""How often the child is looked at, and the pause before it is started again."""
_LEAST_LIFE_SECONDS = 0.5
"""A child that dies is started again at once, unless it was started less than this long ago."""
_BLOCKED_SHARE = 0.05
"""A child that uses less of a core than this is waiting for something, not for the core."""

_log = structlog.get_logger()


class Incarnation(NamedTuple):
    """One run of a worker process, with what is known of the run before it."""

    name: str
    succeeds: str = ""
    faults: tuple[FaultReport, ...] = ()

    @classmethod
    def first(cls) -> "Incarnation":
        return cls(secrets.token_hex(6))


def fork(work: Callable[[], int | None]) -> psutil.Process:
    """The child ends with the status that `work` returns, or with this process. Call it while there is one thread."""
    sys.stdout.flush()
    if child := os.fork():
        return psutil.Process(child)
    status: int | None = Exit.FAILURE
    try:
        die_with_parent()
        status = work()
    except (InputError, Unreachable) as fault:
        complain(str(fault))
        status = Exit.UNREACHABLE if isinstance(fault, Unreachable) else Exit.BAD_INPUT
    except Exception:
        _log.exception("the worker failed")
    finally:
        os._exit(status or Exit.SUCCESS)


class ProcessSupervisor:
    """SIGTERM and SIGINT ask the child to hand over. SIGQUIT ends it at once."""

    def __init__(self, work: Callable[[Incarnation], None], patience: float) -> None:
        self._work, self._patience = work, patience
        self._stopping: signal.Signals | None = None
        self._child: psutil.Process | None = None

    def run(self) -> int:
        """Returns the exit status of a child that ended of its own accord."""
        for received in (signal.SIGTERM, signal.SIGINT, signal.SIGQUIT):
            signal.signal(received, self._stop)
        incarnation = Incarnation.first()
        while not self._stopping:
            BLACK_BOX.renew()
            started, self._child = time.monotonic(), fork(partial(self._run_child, incarnation))
            self._pass_on()
            status, faults = self._watch(self._child)
            if not faults and status in (Exit.BAD_INPUT, Exit.UNREACHABLE):
                return status
            if not self._stopping:
                time.sleep(max(0.0, started + _LEAST_LIFE_SECONDS - time.monotonic()))
                _log.warning("starting the worker again", status=status, flying=[vars(one) for one in faults])
            incarnation = Incarnation.first()._replace(succeeds=incarnation.name, faults=faults)
        return Exit.SUCCESS

    def _run_child(self, incarnation: Incarnation) -> None:
        for received in (signal.SIGTERM, signal.SIGINT, signal.SIGQUIT):
            signal.signal(received, signal.SIG_DFL)
        event.register("numba:compiler_lock", BLACK_BOX)
        if not self._stopping:
            self._work(incarnation)

    def _watch(self, child: psutil.Process) -> tuple[int, tuple[FaultReport, ...]]:
        """It counts the child's CPU time, so that a crowded machine makes no maneuver look stuck."""
        seen, used, stuck = None, 0.0, 0.0
        while stuck < self._patience:
            try:
                status = child.wait(_LOOK_SECONDS) or 0
            except psutil.TimeoutExpired:
                earlier, earlier_used = seen, used
                seen, used = BLACK_BOX.read(), sum(child.cpu_times()[:2])
                if seen != earlier or not seen:
                    stuck = 0.0
                elif not BLACK_BOX.is_compiling and child.status() != psutil.STATUS_STOPPED:
                    spent = used - earlier_used
                    stuck += spent if spent > _BLOCKED_SHARE * _LOOK_SECONDS else _LOOK_SECONDS
            else:
                flying = BLACK_BOX.read()
                how = how_it_ended(status)
                return status, (FaultReport(*flying, f"it killed its worker ({how})", "crash"),) if flying else ()
        child.kill()
        child.wait()
        assert seen is not None
        return -signal.SIGKILL, (FaultReport(*seen, f"it ran for {self._patience:g} s without answering", "hang"),)

    def _stop(self, received: int, _: object) -> None:
        self._stopping = signal.SIGKILL if received == signal.SIGQUIT else signal.SIGTERM
        self._pass_on()

    def _pass_on(self) -> None:
        if self._child and self._stopping:
            with suppress(psutil.NoSuchProcess):
                self._child.send_signal(self._stopping)
