"""Who is taken for dead, and how soon, on the simulated network's clock."""

import asyncio

import pytest

from cluster.simulation import IDLE, ROLES, launched, leader, virtually
from perilune_shared.wire.inputs import SetFuel


async def flying(role):
    """A paced world with two workers of each role, and the one of a role that it depends on."""
    simulation = await launched(IDLE, each=2, keep_alive=True, time_scale=10)
    await asyncio.sleep(3)
    return simulation, leader(simulation) if role == "scheduler" else simulation.of(role)[0]


@pytest.mark.parametrize("role", ROLES)
@virtually
async def test_a_killed_worker_is_replaced_before_its_silence_alone_would_show(role):
    simulation, victim = await flying(role)
    generation = simulation.live.history.journal.totals.generation
    victim.kill()
    await asyncio.sleep(1.4)
    assert simulation.live.history.journal.totals.generation == generation + 1
    await asyncio.wait_for(simulation.ask("submit", [SetFuel("idle", 1.0)], "receipt"), 0.1)


@pytest.mark.parametrize("role", ROLES)
@virtually
async def test_a_worker_that_is_only_starved_keeps_its_place(role):
    simulation, starved = await flying(role)
    first, generation = leader(simulation), simulation.live.history.journal.totals.generation
    for _ in range(5):
        starved.freeze()
        await asyncio.sleep(1.4)
        starved.thaw()
        await asyncio.sleep(0.1)
    assert (leader(simulation), simulation.live.history.journal.totals.generation) == (first, generation)


@virtually
async def test_a_leader_stops_trusting_its_lease_before_a_standby_can_outwait_it():
    simulation, old = await flying("scheduler")
    (standby,) = set(simulation.of("scheduler")) - {old}
    assert old.scheduler.surely_leads() and not standby.scheduler.surely_leads()
    old.freeze()
    while not standby.scheduler.leading:
        await asyncio.sleep(0.01)
    assert old.scheduler.leading and not old.scheduler.surely_leads()


@virtually
async def test_a_long_trim_of_the_lease_deposes_no_leader_and_is_no_trouble(monkeypatch):
    monkeypatch.setattr("perilune_scheduler.leadership.lease._RENEWALS_KEPT", 20)
    monkeypatch.setattr("perilune_shared.wire.store._MOST_TRIM_PARTS", 10**6)
    simulation, first = await flying("scheduler")
    parts = []

    async def trim_a_part(before):
        parts.append(before)
        return True

    simulation.network.store.lease.trim = trim_a_part
    await asyncio.sleep(15)
    assert len(parts) > 1_000 and leader(simulation) is first and first.scheduler.surely_leads()
    assert first.scheduler.health.trouble is None


@virtually
async def test_a_worker_that_joins_does_not_lengthen_the_wait_for_one_that_freezes():
    simulation = await launched(IDLE, keep_alive=True, time_scale=10)
    for _ in range(10):  # at several moments of a round
        await asyncio.sleep(0.73)
        joined = simulation.start("physics")
        await asyncio.sleep(1)
        assert leader(simulation).scheduler._term.detector.failed_generations == 0
        await joined.terminate()
