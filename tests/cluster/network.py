"""A bus and a store in memory that lose, repeat, delay and reorder by a seed, on a clock that skips all waiting."""

import asyncio
import heapq
import itertools
from functools import lru_cache, partial
from types import SimpleNamespace

from perilune_shared.wire.bus import Failed, NoSubscriber, Unanswered
from perilune_shared.wire.codec import decode, encode
from perilune_shared.wire.heartbeats import LeaderHeartbeat, WorkerHeartbeat
from perilune_shared.wire.store import Conflict, Store, StoreFull
from perilune_shared.world.errors import InputError

_STORE_WAIT = 0.3


class VirtualLoop(asyncio.BaseEventLoop):
    """When nothing is ready to run, its clock jumps to the next timer. Timers that fall together keep their order."""

    def __init__(self):
        super().__init__()
        self._now, self._timers, self._order = 0.0, [], itertools.count()

    def time(self):
        return self._now

    def call_soon(self, callback, *arguments, context=None):
        self._ready.append(handle := asyncio.Handle(callback, arguments, self, context))
        return handle

    def call_at(self, when, callback, *arguments, context=None):
        handle = asyncio.Handle(callback, arguments, self, context)
        heapq.heappush(self._timers, (when, next(self._order), handle))
        return handle

    def call_later(self, delay, callback, *arguments, context=None):
        return self.call_at(self._now + delay, callback, *arguments, context=context)

    def _run_once(self):
        ready, timers = self._ready, self._timers
        while not self._stopping:
            assert ready or timers, "deadlock: nothing is left to wait for"
            if not ready and timers[0][0] > self._now:
                self._now = timers[0][0]
            while timers and timers[0][0] <= self._now:
                ready.append(heapq.heappop(timers)[2])
            if not (handle := ready.popleft())._cancelled:
                handle._run()

    def _write_to_self(self):
        pass


def run_virtually(work, seconds=3_600):
    with asyncio.Runner(loop_factory=VirtualLoop) as runner:
        return runner.get_loop().run_until_complete(asyncio.wait_for(work, seconds))


class MemoryLog:
    def __init__(self):
        self.entries, self._next, self.grown = {}, 1, asyncio.Event()
        self.full = False

    async def append(self, entry, after=None):
        if after not in (None, self._next - 1):
            raise Conflict
        if self.full:
            raise StoreFull("no room")
        self.entries[self._next] = entry
        self._next += 1
        self.grown.set()
        return self._next - 1

    async def read(self, position):
        return self.entries.get(position)

    async def span(self):
        return range(next(iter(self.entries), self._next), self._next)

    async def trim(self, before):
        self.entries = {position: entry for position, entry in self.entries.items() if position >= before}


class Network:
    """`faults` is the chance of each: a loss, a repeat, and a delay long enough for others to overtake."""

    def __init__(self, random, faults=0.0):
        self.random, self.faults, self.down = random, faults, False
        self.store = Store(*(MemoryLog() for _ in Store._fields))
        self.handlers = {}
        self.crashes = []
        """What handlers raised, other than on purpose."""
        self.broker = Port(self)

    def carry(self, sender, receiver, arrive):
        def send():
            chance = self.random.random
            for _ in range(0 if self.down or chance() < self.faults else 1 + (chance() < self.faults)):
                delay = self.random.uniform(0.0, 1.5 if chance() < self.faults else 0.004)
                asyncio.get_running_loop().call_later(delay, receiver.when_awake, arrive)

        sender.when_awake(send)


class Port:
    """One process's bus and store. While it is frozen, nothing comes in or goes out."""

    def __init__(self, network):
        self._network, self._tasks, self._held, self._dead = network, set(), None, False

    @property
    def store(self):
        return Store(*(_RemoteLog(self, self._network.broker, log) for log in self._network.store))

    def start(self, work):
        self._tasks.add(task := asyncio.ensure_future(work))
        task.add_done_callback(self._ended)
        return task

    def kill(self):
        self._dead = True
        for task in self._tasks:
            task.cancel()

    def freeze(self):
        self._held = self._held or []

    def thaw(self):
        held, self._held = self._held or [], None
        for action in held:
            self.when_awake(action)

    def when_awake(self, action):
        if not self._dead:
            action() if self._held is None else self._held.append(action)

    async def publish(self, subject, message):
        if not isinstance(message, WorkerHeartbeat | LeaderHeartbeat):
            self._send(subject, message, None)
            return
        # Most messages are heartbeats, which are immutable, mostly the same, and handled without waiting.
        heartbeat = _decoded(message)
        for receiver, handler in self._network.handlers.get(subject, ()):
            if not receiver._dead:
                self._network.carry(self, receiver, partial(receiver.run_at_once, handler, heartbeat))

    def run_at_once(self, work, *arguments):
        """As `start`, for work that never waits. It saves making a task, which is much of what a seed costs."""
        try:
            work(*arguments).send(None)
            raise AssertionError(f"{work} has waited")
        except StopIteration:
            pass
        except Exception as error:
            self._network.crashes.append(error)

    async def request(self, subject, message, timeout):
        answer = asyncio.get_running_loop().create_future()
        self._send(subject, message, answer)
        if all(receiver._dead for receiver, _ in self._network.handlers.get(subject, ())):
            self.call(self._network.broker, lambda: asyncio.sleep(0, NoSubscriber()), answer)
        return decode(await _awaited(answer, timeout))

    async def subscribe(self, subject, handler):
        handlers = self._network.handlers.setdefault(subject, [])
        handlers.append(entry := (self, handler))

        async def unsubscribe():
            handlers.remove(entry)

        return SimpleNamespace(unsubscribe=unsubscribe)

    def call(self, receiver, work, answer, waits=True):
        """Have another port do some work, and bring back its outcome."""

        async def serve():
            try:
                outcome = await work()
            except (Conflict, StoreFull, Failed, InputError) as error:
                outcome = error
            if answer is not None and outcome is not _SILENCE:
                self._network.carry(receiver, self, lambda: answer.done() or answer.set_result(outcome))

        self._network.carry(self, receiver, lambda: receiver.start(serve()) if waits else receiver.run_at_once(serve))

    def _send(self, subject, message, answer):
        data = encode(message)
        for receiver, handler in self._network.handlers.get(subject, ()):

            async def work(handler=handler):
                try:
                    reply = await handler(decode(data))
                except (Failed, InputError):
                    raise
                except Exception as error:
                    self._network.crashes.append(error)
                    raise Failed(repr(error)) from None
                return _SILENCE if reply is None else encode(reply)

            if not receiver._dead:
                self.call(receiver, work, answer)

    def _ended(self, task):
        self._tasks.discard(task)
        if not task.cancelled() and task.exception():
            self._network.crashes.append(task.exception())


_SILENCE = object()


@lru_cache(maxsize=256)
def _decoded(heartbeat):
    return decode(encode(heartbeat))


class _RemoteLog:
    def __init__(self, port, broker, log):
        self._port, self._broker, self._log = port, broker, log

    def __getattr__(self, method):
        async def ask(*arguments, **keywords):
            answer = asyncio.get_running_loop().create_future()
            self._port.call(
                self._broker, lambda: getattr(self._log, method)(*arguments, **keywords), answer, waits=False
            )
            return await _awaited(answer, _STORE_WAIT)

        return ask


async def _awaited(answer, timeout):
    timer = asyncio.get_running_loop().call_later(timeout, lambda: answer.done() or answer.set_result(Unanswered()))
    outcome = await answer
    timer.cancel()
    if isinstance(outcome, Exception):
        raise outcome
    return outcome
