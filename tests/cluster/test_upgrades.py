"""A world goes on in another build than the one that flew it, however that one ended."""

import asyncio
from collections import Counter
from itertools import product

import pytest

import perilune
from cluster.simulation import FLEET, ORBIT, launched, leader, virtually
from perilune_physics import fleet
from perilune_scheduler.reconciliation import Reconciler
from perilune_shared.formats import FORMAT, FormatError
from perilune_shared.wire.codec import decode, encode
from perilune_shared.wire.inputs import GiveOrder

BURN = {"type": "burn", "delta_v": 20.0, "finite": True}
BURNERS = {
    "world": {"tick": 1},
    "classes": {"weak": {"dry_mass": 900, "fuel_capacity": 100, "thrust": 1000, "isp": 300}},
    "ships": [
        {"name": f"ship-{k}", "class": "weak", "orbit": ORBIT, "orders": [BURN | {"delta_v": 8.0 + k}, BURN]}
        for k in range(12)
    ],
}


def change_the_engines(monkeypatch, factor):
    """Stands for a later build, whose burns end at other times."""
    place = fleet.Fleet.__init__

    def load(self, *arguments):
        place(self, *arguments)
        store = self._store

        def stronger(slots, ships):
            ships["vehicle"]["thrust"] *= factor
            store(slots, ships)

        self._store = stronger

    monkeypatch.setattr(fleet.Fleet, "__init__", load)


@virtually
async def test_a_world_that_was_shut_down_goes_on_with_nothing_recomputed():
    simulation = await launched(FLEET, time_scale=10)
    await asyncio.sleep(5)
    await asyncio.gather(*(process.terminate() for process in simulation.processes))
    simulation.start_workers(build="newer")
    result, alone = await simulation.world.follow(), perilune.run(FLEET)
    assert (result.digest, result.events) == (alone.digest, alone.events)


@pytest.mark.parametrize(("factor", "writes_before_a_kill"), [(1.0, None), *product([0.8, 1.3], [None, 2, 3, 4, 5])])
@virtually
async def test_a_world_that_was_killed_keeps_its_inputs_and_its_events(factor, writes_before_a_kill, monkeypatch):
    """The later build writes two claims, a leader epoch, the checkpoint and a step. It is killed after each."""
    simulation = await launched(BURNERS, time_scale=10, keep_alive=True)
    await asyncio.sleep(0.5)
    given = await simulation.ask("submit", [GiveOrder("ship-0", BURN | {"id": "live"})], "receipt")
    await asyncio.sleep(1.0)
    await simulation.ask("pause")
    published = await simulation.ask("events", 0, 1_000)
    assert 0 < sum(event["kind"] == "order" for event in published) < 12
    simulation.kill_all()

    change_the_engines(monkeypatch, factor)
    simulation.start_workers(build="newer")
    if writes_before_a_kill:
        for _ in range(writes_before_a_kill):
            (grown := simulation.network.store.journal.grown).clear()
            await grown.wait()
        simulation.kill_all()
        simulation.start_workers(build="newer")
    await simulation.ask("resume")
    await asyncio.sleep(0.3)
    simulation.kill_all()
    simulation.start_workers(build="newer")
    await asyncio.sleep(20)

    events = await simulation.ask("events", 0, 1_000)
    assert events[: len(published)] == published and await simulation.ask("receipt", "receipt") == given
    (upgraded,) = [event for event in events if event["kind"] == "upgraded"]
    assert upgraded == events[len(published)] and upgraded["to_build"] == "newer"
    sooner = [event for event in events[len(published) + 1 :] if event["time"] < upgraded["time"]]
    assert bool(sooner) == (factor > 1.0)
    ships = perilune.Result(await simulation.ask("report", None), []).ships
    assert ships["ship-0"].orders[-1].id == "live"
    for name, ship in ships.items():
        own = [event for event in events if event["ship"] == name]
        assert [event["sequence"] for event in own] == list(range(1, len(own) + 1))
        endings = [(event["order"], event["outcome"]) for event in own if event["kind"] == "order"]
        assert endings == [(order.id, "completed") for order in ship.orders]
        phases = Counter((event["order"], event["phase"]) for event in own if event["kind"] == "phase")
        assert phases == Counter((order.id, phase) for order in ship.orders for phase in order.phases)


def event(time, kind, sequence, **details):
    return {"time": time, "ship": "a", "kind": kind, "sequence": sequence, **details}


def test_an_order_that_ends_otherwise_than_was_published_is_told_of_again():
    reconciler = Reconciler()
    assert reconciler.reconcile([event(5.0, "order", 7, order="a-1", outcome="completed")], [], []) == []
    reconciler = Reconciler(decode(encode(reconciler.save())))
    aborted = event(9.0, "order", 7, order="a-1", outcome="aborted")
    assert reconciler.filter([aborted]) == [aborted | {"sequence": 8}]


def test_an_event_that_never_came_again_does_not_hide_a_much_later_one():
    reconciler = Reconciler()
    reconciler.reconcile([event(5.0, "crash", 3, body="Luna")], [], [])
    assert reconciler.filter([event(9e4, "crash", 3, body="Luna")]) == [event(9e4, "crash", 4, body="Luna")]
    reconciler.forget(["a"])
    assert reconciler.save() is None


@virtually
async def test_a_build_refuses_a_journal_of_a_later_format_and_writes_nothing_to_it():
    simulation = await launched(FLEET, time_scale=10)
    simulation.kill_all()
    await asyncio.sleep(1)
    entries = simulation.network.store.journal.entries
    entries[max(entries)] = bytes([FORMAT + 1]) + entries[max(entries)][1:]
    before = dict(entries)
    with pytest.raises(FormatError, match=f"has format {FORMAT + 1}, which is newer"):
        await simulation.start("scheduler").task
    assert entries == before


@virtually
async def test_a_scheduler_alone_leaves_an_older_journal_in_its_format():
    """So an upgrade that gets no further, such as one that is refused, can be rolled back."""
    simulation = await launched(FLEET, time_scale=10)
    simulation.kill_all()
    await asyncio.sleep(1)
    entries = simulation.network.store.journal.entries
    entries.update({position: b"\1" + entry[1:] for position, entry in entries.items()})
    count = len(entries)
    simulation.start("scheduler")
    await asyncio.sleep(5)
    assert leader(simulation) and len(entries) > count and {entry[0] for entry in entries.values()} == {1}
