"""Seeded faults on the simulated network change nothing. PERILUNE_SEEDS=10000 flies the whole campaign."""

import asyncio
import os
from contextlib import suppress
from functools import cache
from random import Random

import pytest

import perilune
from cluster.network import run_virtually
from cluster.simulation import ROLES, Simulation
from flying import Bench
from perilune._cluster.remote import ChunkStream
from perilune.guidance import Attitude, Command, Done, Goto, Maneuver, Order, Phase, Start, register
from perilune_scheduler.generation import Generation
from perilune_scheduler.persistence import history, journal
from perilune_shared.wire.inputs import Cancel, Despawn, GiveOrder, SetFuel, Spawn
from perilune_shared.wire.public import Refused

DURATION, TICK = 400, 20
FAULTS = ["kill", "kill", "freeze", "freeze", "terminate", "join", "outage", "blackout", "upgrade", "full", "full"]


def orbit(altitude):
    return {"body": "Earth", "altitude": altitude}


def thrust(seconds, **keys):
    return {"type": "steer", "attitude": "prograde", "throttle": 0.01, "duration": seconds, **keys}


class Deliberate(Order):
    """Plans a burn of 5 s for `lead` seconds later. If the plan takes over `patience`, it burns at once instead."""

    lead: float
    patience: float = 1e9


def plan(order, _, ship):
    return ship.time + (order.lead if ship.can_plan_by(ship.time + order.patience) else 0.0), Goto("burn")


def burn(_, ignition, ship):
    if ship.time >= ignition + 5.0:
        return ignition, Done()
    if ship.time < ignition:
        return ignition, Command(wake_time=ignition)
    return ignition, Command(Attitude.PROGRADE, throttle=0.01, wake_time=ignition + 5.0)


PHASES = {"plan": Phase(plan, 100.0, ("burn",)), "burn": Phase(burn, 1_000.0)}
register(Maneuver("deliberate", Deliberate, float, lambda *_: Start(0.0, "plan"), PHASES))


def deliberate(lead, **keys):
    return {"type": "deliberate", "lead": lead, **keys}


@cache
def scenario():
    """Ships under thrust, one that steers by another, one with a rule, and two that plan in the background."""
    rule = {"when": [{"field": "time", "op": ">", "value": 150}], "then": [{"type": "burn", "delta_v": 3}]}
    chase = thrust(60, attitude="target_retrograde", target="hare", not_before=90)
    ships = [
        {"name": "hare", "orbit": orbit(7e5), "orders": [{"type": "wait", "duration": 100}, thrust(35)]},
        {"name": "hound", "orbit": orbit(8e5), "orders": [chase, {"type": "wait", "duration": 70}]},
        {"name": "ruled", "orbit": orbit(9e5), "rules": [rule]},
        {"name": "idle", "orbit": orbit(6e5)},
        {"name": "patient", "orbit": orbit(1e6), "orders": [deliberate(90), deliberate(0)]},
        {"name": "hurried", "orbit": orbit(2e6), "orders": [thrust(50), deliberate(10, patience=45)]},
    ]
    return perilune.load({"world": {"duration": DURATION, "tick": TICK, "late_plans": "slip"}, "ships": ships})


@cache
def live_inputs():
    """Any of these would show if it were lost, and most if they were taken twice."""
    late = perilune.load({"ships": [{"name": "late", "orbit": orbit(5e5), "orders": [thrust(25)]}]})
    return [
        GiveOrder("idle", {"type": "burn", "delta_v": 5.0}),
        SetFuel("hare", 9_000.0),
        Spawn(late.cast),
        GiveOrder("ruled", thrust(30), interrupt=True),
        GiveOrder("patient", deliberate(30), interrupt=True),
        Cancel("hound"),
        Despawn("hare"),
    ]


async def a_busy_moment(simulation, random):
    """Waits for the journal to grow, so that a world which is down is not flown past its faults in peace."""
    grown = simulation.network.store.journal.grown
    with suppress(TimeoutError):
        async with asyncio.timeout(5.0):
            for _ in range(random.randint(1, 8)):
                grown.clear()
                await grown.wait()
    await asyncio.sleep(random.choice([0.0, 0.02, 0.6]) * random.random())


async def disturb(simulation, random):
    for _ in range(random.randint(3, 7)):
        await a_busy_moment(simulation, random)
        role = random.choice(ROLES)
        victim = random.choice(simulation.of(role))
        match random.choice(FAULTS):
            case "kill":
                victim.kill()
                await asyncio.sleep(random.uniform(0.001, 3.0))
                simulation.start(role)
            case "freeze":
                victim.freeze()
                asyncio.get_running_loop().call_later(random.uniform(0.5, 8.0), victim.thaw)
            case "terminate":
                await victim.terminate()
                simulation.start(role)
            case "join":
                simulation.start(role)
            case "outage":
                simulation.network.down = True
                await asyncio.sleep(random.uniform(0.1, 3.0))
                simulation.network.down = False
            case "full":
                for log in random.sample(simulation.network.store, random.randint(1, 4)):
                    log.full = True
                    asyncio.get_running_loop().call_later(random.uniform(0.1, 5.0), setattr, log, "full", False)
            case "upgrade" if not simulation.world.config.recorded:  # which would end the recording
                simulation.kill_all()
                simulation.build += "+"
                simulation.start_workers()
            case "blackout":
                simulation.kill_all()
                simulation.start_workers()


async def give_inputs(simulation, random):
    """Returns those that were acknowledged, each with its time."""
    given = []
    for number, change in enumerate(random.sample(live_inputs(), 4)):
        await a_busy_moment(simulation, random)
        try:
            given.append((await simulation.ask("submit", [change], f"receipt {number}"), change))
        except Refused as refusal:
            assert refusal.code == "ended"
    return given


async def record(world):
    return [chunk async for chunk in ChunkStream(world, 0, []).chunks()] if world.config.recorded else []


async def fly_through_faults(seed):
    random = Random(seed)
    simulation = Simulation(random, faults=random.choice([0.003, 0.01, 0.04]))
    simulation.start_workers(random.randint(1, 2))
    terms = {"time_scale": random.choice([None, 20, 40]), "shards": random.randint(1, 3), "recorded": seed % 5 == 0}
    await simulation.world.launch(scenario(), patience=None, **terms)
    disturbance = simulation.client.start(disturb(simulation, random))
    world = simulation.world
    result, given, chunks = await asyncio.gather(world.follow(), give_inputs(simulation, random), record(world))
    disturbance.cancel()
    simulation.kill_all()
    assert not simulation.network.crashes
    return result, given, chunks


@pytest.fixture
def slips(monkeypatch):
    """Those in the journal. A leader that dies as it stores a step is not told so, but the next one recomputes it."""
    stored, commit, recompute = set(), history.History.commit, Generation._recompute

    async def commit_and_note(self, record):
        await commit(self, record)
        stored.update(getattr(record, "slips", ()))

    async def note_and_recompute(self, steps):
        stored.update(slip for step in steps for slip in step.slips)
        return await recompute(self, steps)

    monkeypatch.setattr(history.History, "commit", commit_and_note)
    monkeypatch.setattr(Generation, "_recompute", note_and_recompute)
    return stored


def undisturbed(given, slips):
    """The same inputs and slips, with no network, no planner and no clock."""
    bench = Bench(scenario(), slips=slips)
    for time, change in given:
        while bench.timeline.time < time:
            bench.advance(round((time - bench.timeline.time) / TICK))
        bench.admit(change)
    return bench.finish()


@pytest.mark.parametrize("seed", range(int(os.environ.get("PERILUNE_SEEDS", 30))))
def test_faults_change_no_bit_and_no_event(seed, slips, monkeypatch):
    monkeypatch.setattr(journal, "LARGEST_ENTRY", 400 if seed % 5 else 20_000)  # so that records are torn, too
    monkeypatch.setattr(history, "LARGEST_ENTRY", 4_000)
    monkeypatch.setattr(history, "_JOURNAL_TAIL", 1_000)  # so that events are archived
    monkeypatch.setattr("perilune_scheduler.driver._GRANT_SECONDS", 0.01)  # an unpaced world takes many steps
    monkeypatch.setattr("perilune._cluster.remote._POLL_SECONDS", 0.2)
    result, given, chunks = run_virtually(fly_through_faults(seed))
    expected = undisturbed(given, slips)
    assert result.digest == expected.digest
    assert [event for event in result.events if event["kind"] != "upgraded"] == expected.events
    if chunks:
        recorded = [event for chunk in chunks for _, _, done in chunk.exchanges for event in done.events]
        assert perilune.Result(chunks[-1].report, recorded).events == expected.events
        assert perilune.Result(chunks[-1].report, []).digest == expected.digest


def test_the_seeds_have_plans_that_slip_that_come_too_late_and_that_lose_their_planner(slips):
    for seed in range(12):
        run_virtually(fly_through_faults(seed))
    assert any(slip.aim for slip in slips)
    assert any(slip.until == slip.time and not slip.fault for slip in slips)
    assert any(slip.fault for slip in slips)
