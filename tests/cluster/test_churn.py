"""Ships that come and go leave nothing behind in any worker. `python -m benchmarks.churn` measures real processes."""

import asyncio
import gc
import sys
from types import FunctionType, ModuleType

import numpy as np

import perilune
from cluster.network import MemoryLog, Network, Port
from cluster.simulation import IDLE, ORBIT, launched, leader, virtually
from flying import Bench
from perilune_shared.wire.inputs import Cancel, Despawn, GiveOrder, Spawn

RULE = {"when": [{"field": "time", "op": "<", "value": 0}], "then": [{"type": "wait", "duration": 1}]}


def size_of(root):
    """The bytes of all that an object holds, short of the network, the store and the event loop."""
    seen, waiting, size = set(), [root], 0
    while waiting:
        one = waiting.pop()
        if id(one) not in seen and not isinstance(
            one, type | ModuleType | FunctionType | Port | Network | MemoryLog | asyncio.AbstractEventLoop
        ):
            seen.add(id(one))
            size += one.nbytes if isinstance(one, np.ndarray) else sys.getsizeof(one)
            waiting += gc.get_referents(one)
    return size


def wave(number):
    """Ships with rules and orders, which chase a ship and dock at a station of their own. Each name is used once."""
    name = f"w{number:04}"
    orders = [{"type": "steer", "attitude": "target_retrograde", "target": f"{name}-1", "duration": 1e4}]
    fleets = [
        {"name": name, "count": 10, "orbit": ORBIT, "rules": [RULE]},
        {"name": f"{name}c", "count": 5, "orbit": ORBIT | {"altitude": 8e5}, "orders": orders},
        {"name": f"{name}d", "count": 5, "docked": f"{name}s"},
    ]
    groups = perilune.load({"stations": [{"name": f"{name}s", "orbit": ORBIT}], "fleets": fleets}).cast
    return groups, [group.member_name(member) for group in groups for member in group.numbers.tolist()]


@virtually
async def test_no_worker_grows_with_the_ships_that_have_come_and_gone(monkeypatch):
    persistence = "perilune_scheduler.persistence"
    monkeypatch.setattr(f"{persistence}.records.MOST_RECEIPTS", 10)
    monkeypatch.setattr(f"{persistence}.journal._CACHED_HEADERS", 10)
    monkeypatch.setattr(f"{persistence}.journal._CACHED_BYTES", 0)
    monkeypatch.setattr(f"{persistence}.checkpointer._MOST_ENTRIES", 20)
    scenario = {**IDLE, "world": {"tick": 1}}
    simulation = await launched(scenario, keep_alive=True, time_scale=10, shards=1, settings={"retention": 5_000})
    workers = [leader(simulation).scheduler, *(simulation.of(role)[0].host for role in ("physics", "automation"))]
    sizes = []
    for number in range(60):
        groups, names = wave(number)
        await simulation.ask("submit", [Spawn(groups)], f"spawn {number}")
        await asyncio.sleep(0.2)
        last_words = [GiveOrder(names[1], {"type": "wait", "duration": 1}), Cancel(names[1])]
        await simulation.ask("submit", [*last_words, *map(Despawn, names)], f"despawn {number}")
        await asyncio.sleep(0.2)
        if number % 30 >= 20:
            sizes.append([size_of(worker) for worker in workers])
    growth = np.min(sizes[10:], axis=0) - np.min(sizes[:10], axis=0)
    assert (growth < 1_000).all(), growth  # over 30 waves of 21, so under 2 bytes each


def test_a_ships_last_events_keep_their_sequence_when_it_is_despawned_at_the_same_boundary():
    bench = Bench(IDLE)
    bench.admit(
        GiveOrder("idle", {"type": "wait", "duration": 100}), GiveOrder("idle", {"type": "wait", "duration": 1})
    )
    bench.advance()
    bench.admit(Cancel("idle"), Despawn("idle"))
    assert len(bench.events) > 1
    assert [event["sequence"] for event in bench.events] == list(range(1, len(bench.events) + 1))
