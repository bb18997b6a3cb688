"""Decides which orders to abort, from the fault reports of restarted automation workers. It has no bus and no clock.

Recomputation is exact, so an order that crashed a worker does so again at the very same wake-up. An order that was only
running by chance is not there twice.
"""

from collections import deque

from perilune_shared.wire.heartbeats import FaultReport, WorkerHeartbeat
from perilune_shared.wire.inputs import WatchdogAbort

_REMEMBERED = 256
"""The length of each list below. A repeated crash comes within a few reports."""


class Watchdog:
    def __init__(self) -> None:
        self.aborts: list[WatchdogAbort] = []
        """The aborts that have yet to be admitted as inputs."""
        self._crashes: deque[tuple[str, str, float]] = deque(maxlen=_REMEMBERED)
        self._reporters: deque[str] = deque(maxlen=_REMEMBERED)

    def observe(self, heartbeat: WorkerHeartbeat) -> None:
        if heartbeat.faults and heartbeat.name not in self._reporters:
            self._reporters.append(heartbeat.name)
            for fault in heartbeat.faults:
                self._weigh(fault)

    def reset(self) -> None:
        """Forget every order, once their world has been replaced."""
        self.aborts.clear()
        self._crashes.clear()

    def _weigh(self, fault: FaultReport) -> None:
        wake_up = fault.ship, fault.order_id, fault.time
        if fault.kind == "hang" or wake_up in self._crashes:
            self.aborts.append(WatchdogAbort(*wake_up, fault.reason))
        else:
            self._crashes.append(wake_up)
