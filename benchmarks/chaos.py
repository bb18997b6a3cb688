"""Kills, freezes and partitions the brokers and workers of a live world, in mid-burn and while orders arrive.

The world has three brokers and two workers of each role. One client gives an order 0.1 s after the last was
acknowledged, and another follows the events. Each fault lasts until five more orders have been acknowledged, so the
world must go on without its victim, which then comes back to a world that has moved on. A fault's outage is the longest
wait from one acknowledgement to the next while it lasted.

Afterwards the same scenario is flown in one process, with each order given at its acknowledged time. The two must agree
in every bit and every event. It exits 1 if they do not, or if an outage is out of bounds.

    python -m benchmarks.chaos [faults] [seed]
"""

import asyncio
import itertools
import signal
import sys
import tempfile
import time
from functools import partial
from operator import itemgetter
from pathlib import Path
from random import Random
from statistics import median
from typing import NamedTuple

import perilune
from benchmarks.brokers import BrokerCluster
from benchmarks.workers import ROLES, WorkerPool
from perilune._cluster.remote import open_world
from perilune._local import Flight, local_workers
from perilune._logs import configure_logs
from perilune_automation.runtime.registry import read_order
from perilune_scheduler.timeline import Timeline
from perilune_shared.wire.broker import Broker
from perilune_shared.wire.inputs import GiveOrder, Spawn

SHIPS, SHARDS = 24, 2
FAULTS = list(itertools.product(["kill", "freeze", "partition"], [*ROLES, "broker"]))
PATIENCE = 180.0
ORDER_PAUSE, ORDERS_A_FAULT = 0.1, 5
LEAST_BROKER_FAULT = 3.0
"""In seconds. The loss of a stream that is seldom written takes this long to stop orders."""
WORST_AFTER_BROKER_KILL, MEDIAN_AFTER_WORKER_KILL = 15.0, 1.5
"""The bounds on an outage, in seconds."""


class Outage(NamedTuple):
    how: str
    role: str
    seconds: float
    on_return: float
    """The longest wait between acknowledgements from the victim's return until it had rejoined. A killed worker's
    replacement is not waited for."""


class Outcome(NamedTuple):
    differences: list[str]
    """What is not as in the undisturbed flight."""
    orders: int
    events: int
    outages: list[Outage]


def scenario():
    """Every ship is under thrust all the time, but for the live orders that interrupt it."""
    orbit = {"body": "Earth", "altitude": {"min": "800 km", "max": "2000 km"}, "inclination": {"min": 0, "max": 90}}
    fleet = {"name": "probe", "count": SHIPS, "seed": 1, "orbit": orbit, "orders": [thrust("prograde")]}
    return perilune.load({"world": {"tick": 2}, "fleets": [fleet]})


def thrust(attitude):
    return {"type": "steer", "attitude": attitude, "throttle": 1e-4, "duration": 1e6}


class Player:
    """Gives orders one at a time, and notes when each was acknowledged."""

    def __init__(self, client, random):
        self._client, self._random, self._acknowledged = client, random, asyncio.Event()
        self.given, self.moments, self.finishing = [], [time.perf_counter()], False

    async def give_orders(self):
        while not self.finishing:
            ship = f"probe-{self._random.randint(1, SHIPS)}"
            order = thrust(self._random.choice(["prograde", "normal", "radial"]))
            receipt = await self._client.order(ship, order, interrupt=True)
            self.given.append((receipt.time, ship, {"id": receipt.id, **order}))
            self.moments.append(time.perf_counter())
            self._acknowledged.set()
            await asyncio.sleep(ORDER_PAUSE)

    async def longest_wait(self, since, orders):
        """The longest wait for an acknowledgement, from the one numbered `since` until so many more than now have come
        and the world's clock has moved."""
        now = len(self.given)
        async with asyncio.timeout(PATIENCE):
            while len(self.given) < now + orders or self.given[-1][0] == self.given[now][0]:
                self._acknowledged.clear()
                await self._acknowledged.wait()
        return max(later - earlier for earlier, later in itertools.pairwise(self.moments[since:]))


class Saboteur:
    """Each of its faults returns what undoes it."""

    def __init__(self, brokers, pool, random):
        self._brokers, self._network, self._pool, self._random = brokers, brokers.network, pool, random
        self._ends = {}
        for role in ROLES * 2:
            self._start(f"{role}-{len(self._ends)}", role)

    def await_full_strength(self, role):
        """Until every replica has caught up, or a role's workers are ready and, unless they are schedulers, at work."""
        if role == "broker":
            self._brokers.await_leaders()
        for worker in self._pool.of(role):
            worker.wait_for("ready")
        deadline = time.monotonic() + PATIENCE
        while not (flight := self._leader()[1]) or flight.get(role, 2) < 2:
            if time.monotonic() > deadline:
                raise RuntimeError("the workers were not all given shards")
            time.sleep(0.05)

    def choose(self, role):
        """The leading scheduler; any other worker; or a broker, which two times in three is the journal's leader."""
        if role == "broker":
            leader = self._brokers.await_leaders()["perilune-default-journal"]
            return self._random.choice([leader] * 3 + self._brokers.names)
        return self._leader()[0] if role == "scheduler" else self._random.choice(self._pool.of(role))

    def kill(self, victim):
        if server := self._brokers.servers.get(victim):
            server.kill()
            return server.start
        victim.signal_group(signal.SIGKILL)

        def replace():
            self._pool.end(victim)
            end, broker = self._ends.pop(victim)
            self._start(end, victim.role, broker)

        return replace

    def freeze(self, victim):
        server = self._brokers.servers.get(victim)
        send = server.process.send_signal if server else victim.signal_group
        send(signal.SIGSTOP)
        return lambda: send(signal.SIGCONT)

    def partition(self, victim):
        """Half of the brokers are cut off only from their peers, and go on answering their own clients."""
        if victim in self._brokers.servers:
            self._network.partition(victim, self._random.choice([None, set(self._brokers.names) - {victim}]))
        else:
            self._network.partition(self._ends[victim][0])
        return lambda: self._network.heal(reset=self._random.random() < 0.5)

    def _start(self, end, role, broker=None):
        broker = broker or Broker(self._brokers.urls(end))
        self._ends[self._pool.start(role, broker=broker)] = end, broker

    def _leader(self):
        """The scheduler that began the newest generation, and what it logged of that."""
        flights = [(one, entry) for one in self._pool.of("scheduler") for entry in one.logged("flying")[-1:]]
        return max(flights, key=lambda flight: flight[1]["generation"], default=(None, {}))


async def inflict(faults, saboteur, report, player):
    outages = []
    for how, role in faults:
        await asyncio.to_thread(saboteur.await_full_strength, role)
        victim = await asyncio.to_thread(saboteur.choose, role)
        since, undo = len(player.given), getattr(saboteur, how)(victim)
        await asyncio.sleep(LEAST_BROKER_FAULT if role == "broker" else 0.0)
        seconds = await player.longest_wait(since, ORDERS_A_FAULT)
        since = len(player.given)
        undo()  # not in a thread, since a child dies with the thread that started it
        if how != "kill" or role == "broker":  # a new worker starts up during the next faults
            await asyncio.to_thread(saboteur.await_full_strength, role)
        outages.append(Outage(how, role, seconds, await player.longest_wait(since, orders=1)))
        report(outages[-1])
    return outages


async def fly_disturbed(broker, disturb, random):
    """Returns the result, the events that a client was sent, the orders, and what `disturb(player)` returned."""
    async with open_world(broker) as world:
        await world.launch(scenario(), time_scale=20, keep_alive=True, shards=SHARDS, patience=PATIENCE)
        async with (
            perilune.Client(broker, PATIENCE) as client,
            perilune.Client(broker, PATIENCE) as follower,
            asyncio.TaskGroup() as tasks,
        ):

            async def follow():
                return [event async for event in follower.events(cursor=0)]

            player = Player(client, Random(random.random()))
            following, ordering = tasks.create_task(follow()), tasks.create_task(player.give_orders())
            outages = await disturb(player)
            player.finishing = True
            await ordering
            await client.stop()
        return await world.follow(), following.result(), player.given, outages


async def fly_undisturbed(given, end):
    plan = scenario()
    timeline = Timeline(plan.setting, 1)
    async with local_workers(timeline) as driver:
        flight = Flight(driver)
        await driver.run(timeline.load())
        await flight.admit([Spawn(plan.cast)])
        for moment, ship, order in given:
            await flight.fly_to(plan.world.tick_at(moment))
            await flight.admit([GiveOrder(ship, read_order(order, plan.world).as_table(), interrupt=True)])
        await flight.fly_to(plan.world.tick_at(end))
        return perilune.Result(await driver.run(timeline.report()), flight.events)


def shuffled_faults(count, random):
    """Every kind comes once before any comes again."""
    return [fault for _ in range(0, count, len(FAULTS)) for fault in random.sample(FAULTS, len(FAULTS))][:count]


def measure(faults, seed=0, report=lambda outage: None):
    """`faults` are some of `FAULTS`, in the order that they are to happen."""
    random = Random(seed)
    with (
        tempfile.TemporaryDirectory() as folder,
        BrokerCluster(Path(folder)) as brokers,
        WorkerPool(None, 0, 0, 0) as pool,
    ):
        disturb = partial(inflict, faults, Saboteur(brokers, pool, random), report)
        result, sent, given, outages = asyncio.run(fly_disturbed(Broker(brokers.urls("clients")), disturb, random))
    expected = asyncio.run(fly_undisturbed(given, result.time))
    by_ship = itemgetter("ship", "sequence")  # a result sorts each moment's events, and a client has them as they come
    cursors, _ = ([event.pop(key) for event in sent] for key in ("cursor", "leader_epoch"))
    agreement = {
        "the digest": result.digest == expected.digest,
        "the result's events": result.events == expected.events,
        "the client's cursors": cursors == list(range(1, len(sent) + 1)),
        "the client's events": sorted(sent, key=by_ship) == sorted(expected.events, key=by_ship),
    }
    return Outcome([what for what, agrees in agreement.items() if not agrees], len(given), len(result.events), outages)


def main(count=300, seed=0):
    def report(outage):
        print(f"{outage.how} {outage.role}: {outage.seconds:.2f} s, {outage.on_return:.2f} s", file=sys.stderr)

    outcome, holds = measure(shuffled_faults(count, Random(seed)), seed, report), True
    for how, role in FAULTS:
        if outages := [one for one in outcome.outages if (one.how, one.role) == (how, role)]:
            middle, worst = median(one.seconds for one in outages), max(one.seconds for one in outages)
            in_bounds = worst <= WORST_AFTER_BROKER_KILL if role == "broker" else middle <= MEDIAN_AFTER_WORKER_KILL
            missed = how == "kill" and not in_bounds
            holds &= not missed
            figures = f"median {middle:4.1f} s, worst {worst:4.1f} s; worst on its return"
            figures += f" {max(one.on_return for one in outages):4.1f} s"
            print(f"{f'{how} {role}':22}{len(outages):3} times: {figures}{'  MISSED' * missed}")
    differences = ", ".join(outcome.differences) or "none"
    print(f"{outcome.orders:,} orders and {outcome.events:,} events; differences from the undisturbed: {differences}")
    return holds and not outcome.differences


if __name__ == "__main__":
    configure_logs("error")
    sys.exit(not main(*map(int, sys.argv[1:])))
