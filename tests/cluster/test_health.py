"""A world says when its clock stands still and why, and goes on without racing."""

import asyncio

import pytest
from structlog.testing import capture_logs

import perilune
from cluster.simulation import FLEET, IDLE, launched, leader, virtually
from perilune_automation.shard import AutomationShard
from perilune_shared.formats import FormatError
from perilune_shared.wire.broker import Unreachable
from perilune_shared.wire.inputs import GiveOrder
from perilune_shared.wire.public import Refused

QUICK = {**IDLE, "world": {"tick": 0.1}}


def delay_work(process, seconds):
    """The worker's next request takes this long, while its heartbeats go on."""
    work = process.host._work

    async def slowly(*arguments):
        process.host._work = work
        await asyncio.sleep(seconds)
        return await work(*arguments)

    process.host._work = slowly


def troubles(log):
    return [entry["code"] for entry in log if entry["event"] == "the world stands still"]


@virtually
async def test_a_world_that_keeps_time_has_no_trouble_and_no_lag():
    simulation = await launched(QUICK, keep_alive=True, time_scale=1)
    for _ in range(50):
        await asyncio.sleep(0.13)
        assert simulation.live.info().trouble is None and simulation.live.info().lag < 0.05
    await simulation.ask("pause")
    await asyncio.sleep(5)
    assert simulation.live.info()[-4:-1] == (None, None, 0.0)


@virtually
async def test_a_stall_names_its_ship_and_only_a_second_of_it_is_made_up():
    simulation = await launched(QUICK, keep_alive=True, time_scale=1)
    await asyncio.sleep(2)
    live, before = simulation.live, simulation.live.info().time
    with capture_logs() as log:
        simulation.of("automation")[0].running = ("idle", "to-mars")
        delay_work(simulation.of("physics")[0], 8.0)
        await asyncio.sleep(5)
        assert live.info().trouble == "automation is taking long over order 'to-mars' of ship 'idle'"
        assert (live.info().state, live.info().lag) == ("running", pytest.approx(5, abs=0.2))
        await asyncio.sleep(5)
    assert live.info().trouble is None and live.info().lag < 0.05
    assert live.info().time - before == pytest.approx(10 - 8 + 1, abs=0.25)
    assert live.counters.lost_seconds == pytest.approx(7, abs=0.25)
    assert [(entry["event"], entry.get("ship")) for entry in log if entry["log_level"] != "debug"] == [
        ("the world stands still", "idle"),
        ("the world goes on", None),
    ]


@virtually
async def test_a_slow_step_that_is_done_before_the_next_is_due_loses_no_time():
    simulation = await launched({**IDLE, "world": {"tick": 10}}, keep_alive=True, time_scale=1)
    delay_work(simulation.of("physics")[0], 6.0)
    await asyncio.sleep(41)
    assert simulation.live.info().time == 40 and simulation.live.counters.lost_seconds < 0.1


@virtually
async def test_a_worker_that_falls_silent_is_named_and_then_missed():
    simulation = await launched(QUICK, keep_alive=True, time_scale=1)
    (worker := simulation.of("physics")[0]).freeze()
    await asyncio.sleep(1.5)
    assert simulation.live.info().trouble == f"physics worker {worker.name} has fallen silent"
    await asyncio.sleep(10)
    assert simulation.live.info().trouble == "there is no physics worker"
    assert simulation.live.info().lag == pytest.approx(11.5, abs=0.2)
    worker.thaw()
    await asyncio.sleep(2)
    assert simulation.live.info().trouble is None and simulation.live.info().time < 2.5


@pytest.mark.parametrize("paused", [False, True])
@virtually
async def test_a_lost_store_is_trouble_for_the_leader_and_its_standby(paused):
    simulation = await launched(QUICK, each=2, keep_alive=True, time_scale=1)
    await simulation.ask("pause" if paused else "resume")
    schedulers = [process.scheduler for process in simulation.of("scheduler")]
    simulation.network.broker.freeze()
    await asyncio.sleep(4)
    assert [one.health.trouble.code for one in schedulers] == ["store_lost"] * 2
    with pytest.raises(Refused, match="the store does not answer"):
        await simulation.live.report(None)
    simulation.network.broker.thaw()
    await asyncio.sleep(5)
    assert [one.health.trouble for one in schedulers] == [None, None]


@pytest.mark.parametrize("logs", [["journal"], ["checkpoints"], ["lease", "journal", "checkpoints", "events"]])
@virtually
async def test_a_full_store_stalls_the_world_until_there_is_room(logs, monkeypatch):
    monkeypatch.setattr("perilune_scheduler.persistence.checkpointer._MOST_ENTRIES", 3)
    simulation = await launched(FLEET, time_scale=10)
    scheduler, logs = leader(simulation), [getattr(simulation.network.store, name) for name in logs]
    with capture_logs() as log:
        for one in logs:
            one.full = True
        await asyncio.sleep(7)
        stalled = simulation.live.info()
        await asyncio.sleep(60)
        assert simulation.live.info().time == stalled.time and not scheduler.task.done()
        assert stalled.trouble == "the store is full: no room"
        for one in logs:
            one.full = False
        result = await simulation.world.follow()
    assert troubles(log) == ["store_full"]
    assert (result.digest, result.events) == ((alone := perilune.run(FLEET)).digest, alone.events)


@virtually
async def test_an_order_that_meets_a_full_store_is_taken_once():
    simulation = await launched(IDLE, keep_alive=True)
    simulation.network.store.journal.full = True
    asking = asyncio.create_task(simulation.ask("submit", [GiveOrder("idle", {"type": "burn", "delta_v": 5.0})], "it"))
    await asyncio.sleep(20)
    assert not asking.done()
    with pytest.raises(Unreachable, match="the store is full"):
        await simulation.world.launch(perilune.load(FLEET), replace=True)
    simulation.network.store.journal.full = False
    await asking
    await asyncio.sleep(3)
    assert perilune.Result(await simulation.ask("report", None), []).ships["idle"].delta_v == pytest.approx(5.0)


@virtually
async def test_a_build_that_cannot_load_the_world_says_so_for_as_long_as_that_lasts(monkeypatch):
    def refuse(*_):
        raise FormatError("order a-1 has state of version 9")

    simulation = await launched(FLEET, time_scale=10)
    simulation.kill_all()
    with monkeypatch.context() as patch, capture_logs() as log:
        patch.setattr(AutomationShard, "__init__", refuse)
        simulation.start_workers()
        await asyncio.sleep(5)
        for _ in range(100):
            assert simulation.live.info().trouble.endswith("cannot load the world: order a-1 has state of version 9")
            await asyncio.sleep(0.25)
        with pytest.raises(Unreachable, match="version 9"):
            await simulation.world.follow()
    assert troubles(log) == ["refused"]
    await asyncio.sleep(12)
    assert (await simulation.world.follow()).digest == perilune.run(FLEET).digest
