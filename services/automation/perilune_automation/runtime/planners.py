"""The planner pool: processes of low priority that run an automation worker's planning jobs, fairly among owners."""

import asyncio
import io
import os
import pickle
import signal
import socket
import struct
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NoReturn, Protocol

import cloudpickle
import structlog
from numba.core import event

from perilune_automation.guidance.maneuver import Maneuver
from perilune_automation.runtime.blackbox import BLACK_BOX, how_it_ended
from perilune_automation.runtime.jobs import Fault, Job, Kind, Look, kind_of
from perilune_automation.runtime.planning import Ticket
from perilune_automation.runtime.registry import find_maneuver

PATIENCE = 15.0
"""By default, a job has hung once it has used this many seconds of CPU, not counting the compiler's."""
_REAL_PATIENCE = 20.0
"""A job that uses no CPU has hung after this many times as long."""
_NICENESS = 15
_MOST_DEATHS = 2
"""A job is tried again after its planner dies, since that may be no fault of its own, but only once."""
_FIRST_GUESS, _LEAST_GUESS = 0.3, 0.05
"""The seconds that a kind of job is expected to take before any has been timed, and the least after that."""
_LENGTH = struct.Struct("!Q")

_log = structlog.get_logger()


class PlannerDied(Exception):
    def __init__(self, reason: str, has_hung: bool = False) -> None:
        super().__init__(reason)
        self.has_hung = has_hung


class Planner(Protocol):
    async def run(self, job: Job) -> Look:
        """Raises `PlannerDied`, after which it is not used again."""

    def close(self) -> None: ...


class PlannerPool:
    """A free planner goes to the owner who holds the fewest, and then to the one who has lately had least of them.

    No owner may hold them all, so one whose jobs are many or long delays nobody else's first job.
    """

    def __init__(self, size: int, start_planner: Callable[[], Planner]) -> None:
        self._size, self._start_planner = size, start_planner
        self._idle: list[Planner] = []
        self._queues: dict[str | None, list[Ticket]] = {}
        self._running: dict[Ticket, asyncio.Task[None]] = {}
        self._dropped: set[Ticket] = set()
        self._used: dict[str | None, float] = {}
        """The seconds that each owner's jobs have taken since that owner last had none."""
        self._expected: dict[Kind, float] = {}

    def submit(self, ticket: Ticket) -> None:
        self._queues.setdefault(ticket.owner, []).append(ticket)
        self._dispatch()

    def drop(self, ticket: Ticket) -> None:
        """A job that is under way is left to end, since killing its planner would let one player keep them all cold."""
        if ticket in self._running:
            self._dropped.add(ticket)
        elif not ticket.has_started:
            self._dequeue(ticket)

    def has_room_for(self, owner: str | None) -> bool:
        held = sum(ticket.owner == owner for ticket in self._running)
        return len(self._running) < self._size and held < max(self._size - 1, 1)

    def expected_seconds(self, kind: Kind) -> float:
        return max(self._expected.get(kind, _FIRST_GUESS), _LEAST_GUESS)

    def close(self) -> None:
        self._queues.clear()
        for task in self._running.values():
            task.cancel()
        while self._idle:
            self._idle.pop().close()

    def _dequeue(self, ticket: Ticket) -> None:
        self._queues[ticket.owner].remove(ticket)
        if not self._queues[ticket.owner]:
            del self._queues[ticket.owner]

    def _dispatch(self) -> None:
        while len(self._running) < self._size and (owners := list(filter(self.has_room_for, self._queues))):
            held = Counter(ticket.owner for ticket in self._running)
            owner = min(owners, key=lambda owner: (held[owner], self._used.get(owner, 0.0)))
            self._dequeue(ticket := min(self._queues[owner], key=lambda ticket: ticket.by))
            ticket.has_started, self._running[ticket] = True, asyncio.create_task(self._run(ticket))
        active = {*self._queues, *(ticket.owner for ticket in self._running)}
        self._used = {owner: seconds for owner, seconds in self._used.items() if owner in active}

    async def _run(self, ticket: Ticket) -> None:
        clock, kind = asyncio.get_running_loop().time, kind_of(ticket.job.execution)
        started, planner = clock(), self._idle.pop() if self._idle else self._start_planner()
        try:
            ticket.result = await planner.run(ticket.job)
        except PlannerDied as death:
            _log.warning("a planner has ended", ship=ticket.job.name, cause=str(death))
            ticket.deaths += 1
            if death.has_hung or ticket.deaths >= _MOST_DEATHS:
                ticket.fault = str(death)
            elif ticket not in self._dropped:
                ticket.has_started = False
                self._queues.setdefault(ticket.owner, []).insert(0, ticket)
        finally:
            self._idle.append(planner) if ticket.result else planner.close()
            del self._running[ticket]
            self._dropped.discard(ticket)
        ticket.seconds = clock() - started
        self._used[ticket.owner] = self._used.get(ticket.owner, 0.0) + ticket.seconds
        self._expected[kind] = 0.5 * (self._expected.get(kind, _FIRST_GUESS) + ticket.seconds)
        self._dispatch()


def planner_pool(size: int | None = None, patience: float = PATIENCE) -> PlannerPool:
    """A pool of processes, each started when it is first needed. By default there is one more than there are cores."""
    return PlannerPool(size or min(os.cpu_count() or 1, 7) + 1, lambda: _Process(patience))


class _Process:
    """It is forked, so it has the worker's maneuvers and kernels. It ends when its socket closes."""

    def __init__(self, patience: float) -> None:
        self._patience, (self._socket, theirs) = patience, socket.socketpair()
        self._pid: int | None = os.fork()
        if self._pid == 0:
            _serve(theirs, patience)
        theirs.close()
        self._socket.setblocking(False)

    async def run(self, job: Job) -> Look:
        try:
            request = _framed(job)
        except Exception as error:
            return Look(job.execution, Fault(f"its state cannot be sent to a planner: {error}"))
        try:
            await asyncio.get_running_loop().sock_sendall(self._socket, request)
            return pickle.loads(await self._receive(*_LENGTH.unpack(await self._receive(_LENGTH.size))))  # type: ignore[no-any-return]
        except OSError:
            status = self._end()
        if -status in (signal.SIGPROF, signal.SIGALRM):
            raise PlannerDied(f"it ran for {self._patience:g} s without answering", has_hung=True)
        raise PlannerDied(f"it killed its planner ({how_it_ended(status)})")

    def close(self) -> None:
        self._end()
        self._socket.close()

    def _end(self) -> int:
        pid, self._pid = self._pid, None
        if pid is None:
            return 0
        os.kill(pid, signal.SIGKILL)
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])

    async def _receive(self, size: int) -> bytes:
        data = b""
        while len(data) < size:
            if not (more := await asyncio.get_running_loop().sock_recv(self._socket, size - len(data))):
                raise ConnectionResetError
            data += more
        return data


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        """A planner has the same maneuvers as its worker, so one is sent by name."""
        return (find_maneuver, (value.name,)) if isinstance(value, Maneuver) else super().reducer_override(value)


def _framed(value: Any) -> bytes:
    _Pickler(data := io.BytesIO()).dump(value)
    return _LENGTH.pack(data.tell()) + data.getvalue()


class _Alarm(event.Listener):  # type: ignore[misc]
    """Has the kernel end this process if a job takes too long. The count starts again after any compiling."""

    def __init__(self, patience: float) -> None:
        self._patience, self._depth = patience, 0

    def set(self, is_on: bool) -> None:
        signal.setitimer(signal.ITIMER_PROF, is_on * self._patience)
        signal.setitimer(signal.ITIMER_REAL, is_on * self._patience * _REAL_PATIENCE)

    def on_start(self, _: Any) -> None:
        self._depth += 1
        self.set(False)

    def on_end(self, _: Any) -> None:
        self._depth -= 1
        self.set(not self._depth)


def _serve(connection: socket.socket, patience: float) -> NoReturn:
    """The life of a planner process. It first lets go of all that it shares with its worker."""
    try:
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        for ending in (signal.SIGTERM, signal.SIGALRM, signal.SIGPROF):
            signal.signal(ending, signal.SIG_DFL)
        os.closerange(3, connection.fileno())
        os.closerange(connection.fileno() + 1, os.sysconf("SC_OPEN_MAX"))
        BLACK_BOX.renew()
        os.nice(_NICENESS)
        event.register("numba:compiler_lock", alarm := _Alarm(patience))
        with connection.makefile("rb") as requests, suppress(OSError):
            while header := requests.read(_LENGTH.size):
                alarm.set(True)
                connection.sendall(_answer(pickle.loads(requests.read(*_LENGTH.unpack(header)))))
                alarm.set(False)
    finally:
        os._exit(0)


def _answer(job: Job) -> bytes:
    try:
        return _framed(job.run())
    except Exception as error:
        return _framed(Look(job.execution, Fault(f"{type(error).__name__}: {error}")))
