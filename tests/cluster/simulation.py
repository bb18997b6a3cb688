"""The production workers, as processes on a simulated network."""

import asyncio
import itertools
from contextlib import suppress
from functools import wraps
from random import Random

import perilune
from cluster.network import Network, Port, run_virtually
from perilune._cluster.remote import RemoteWorld
from perilune_automation.runtime.checking import answer_check
from perilune_automation.runtime.planners import PlannerDied, PlannerPool
from perilune_automation.worker import automation_host
from perilune_physics.worker import physics_host
from perilune_scheduler.transaction import Decision
from perilune_scheduler.worker import Scheduler
from perilune_shared.wire.broker import Broker
from perilune_shared.wire.bus import Unanswered
from perilune_shared.wire.heartbeats import Member, WorkerHeartbeat, this_build
from perilune_shared.wire.messages import Check, LookUp
from perilune_shared.wire.public import Refused
from perilune_shared.wire.racing import race

ROLES = ("scheduler", "physics", "automation")
WORLD = "default"

ORBIT = {"body": "Earth", "altitude": 7e5}
STEER = {"type": "steer", "attitude": "prograde", "throttle": 0.001, "duration": 300}
FLEET = {"fleets": [{"name": "probe", "count": 4, "orbit": ORBIT, "orders": [STEER]}]}
IDLE = {"ships": [{"name": "idle", "orbit": ORBIT}]}


class Once:
    """A transaction that gives the world some inputs, unless it has their receipt or has ended."""

    query = LookUp({})

    def __init__(self, inputs, receipt):
        self._inputs, self._receipt, self.time = inputs, receipt, None

    def decide(self, boundary):
        if self._receipt in boundary.receipts:
            self.time = boundary.world.time_of(boundary.receipts[self._receipt])
        elif not boundary.ended:
            self.time = boundary.time
            return Decision(self._inputs, [self._receipt])
        return Decision([], [])


class Planner:
    """A planner process whose jobs take from no time to several ticks, and which dies in one job in five."""

    def __init__(self, random):
        self._random = random

    async def run(self, job):
        await asyncio.sleep(self._random.choice([0.05, 0.5, 3.0]) * self._random.random())
        if self._random.random() < 0.2:
            raise PlannerDied("it was killed", has_hung=self._random.random() < 0.2)
        return job.run()

    def close(self):
        pass


class Process(Port):
    def __init__(self, network, role, name, build, **settings):
        super().__init__(network)
        self.role, self.name, self._stop = role, name, asyncio.Event()
        self._planners = PlannerPool(2, lambda: Planner(network.random))
        self.task = self.start(self._schedule(build, **settings) if role == "scheduler" else self._host(build))

    def kill(self):
        super().kill()
        self._planners.close()

    async def terminate(self):
        self._stop.set()
        await asyncio.wait([self.task])
        self.kill()

    async def _schedule(self, build, **settings):
        self.scheduler = Scheduler(self, self.store, WORLD, self.name, build, self._serve_clients, **settings)
        await self.scheduler.run(self._stop)

    async def _serve_clients(self, live):
        """Stands in for the gateway: a request is the name of one of the world's methods, and its arguments."""

        async def submit_once(inputs, receipt):
            await live.transact(once := Once(inputs, receipt))
            if once.time is None:
                raise Refused("ended", "the world has ended")
            return once.time

        async def time_of(receipt):
            await live.transact(once := Once([], receipt))
            return once.time if receipt in live.history.metadata.receipts else None

        async def answer(request):
            method = {"submit": submit_once, "receipt": time_of}.get(request[0]) or getattr(live, request[0])
            try:
                return [await method(*request[1:])]
            except Refused as refusal:
                return refusal.code

        subscription = await self.subscribe("gateway", answer)
        try:
            await asyncio.Future()
        finally:
            await subscription.unsubscribe()

    async def _host(self, build):
        self.running = None
        self.host = host = physics_host(self) if self.role == "physics" else automation_host(self._planners)
        member = Member(WORLD, WorkerHeartbeat(self.role, self.name, build, 0), host)

        async def handle(request):
            return answer_check(request) if isinstance(request, Check) else await host.handle(request)

        await member.join(self, handle)
        self.start(member.send_heartbeats(self, lambda: self.running))
        await race(member.stay(), self._stop.wait())
        await member.hand_over(self)


class Simulation:
    def __init__(self, random, faults=0.0, **settings):
        """`settings` are the schedulers'."""
        self.network, self.processes, self._settings = Network(random, faults), [], settings
        self.client = Port(self.network)
        self.world = RemoteWorld(self.client, Broker())
        self.build, self._numbers = this_build(), itertools.count()

    def start(self, role, build=None):
        name = f"{self.network.random.getrandbits(16):04x}-{next(self._numbers)}"
        self.processes.append(process := Process(self.network, role, name, build or self.build, **self._settings))
        return process

    def start_workers(self, each=1, build=None):
        for role in ROLES * each:
            self.start(role, build)

    def of(self, role):
        return [process for process in self.processes if process.role == role and not process.task.done()]

    def kill_all(self):
        for process in self.processes:
            process.kill()

    @property
    def live(self):
        return next(process.scheduler.live for process in self.of("scheduler") if process.scheduler.live)

    async def ask(self, *request):
        """As a client does, it asks until it is answered. Raises `Refused`."""
        while True:
            with suppress(Unanswered):
                answer = await self.client.request("gateway", request, 1.0)
                if isinstance(answer, list):
                    return answer[0]
                if answer != "unavailable":
                    raise Refused(answer, answer)
            await asyncio.sleep(0.1)


def virtually(test):
    return wraps(test)(lambda **fixtures: run_virtually(test(**fixtures)))


async def launched(scenario, each=1, settings=(), **terms):
    simulation = Simulation(Random(0), **dict(settings))
    simulation.start_workers(each)
    await simulation.world.launch(perilune.load(scenario), **{"shards": 2, "workers": each, **terms})
    return simulation


def leader(simulation):
    (only,) = [process for process in simulation.of("scheduler") if process.scheduler.leading]
    return only
