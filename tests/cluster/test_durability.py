"""What a durable world promises, one thing at a time, on the simulated network."""

import asyncio
from random import Random

import pytest

import perilune
from cluster.network import MemoryLog
from cluster.simulation import FLEET, IDLE, ROLES, WORLD, Once, Simulation, launched, leader, virtually
from perilune_physics.fleet import Fleet
from perilune_scheduler.membership.watchdog import Watchdog
from perilune_scheduler.persistence import journal
from perilune_scheduler.persistence.journal import Journal, Trimmed
from perilune_shared.wire import subjects
from perilune_shared.wire.broker import Unreachable
from perilune_shared.wire.heartbeats import FaultReport, WorkerHeartbeat, this_build
from perilune_shared.wire.hosting import Envelope
from perilune_shared.wire.inputs import GiveOrder, SetFuel, WatchdogAbort
from perilune_shared.wire.public import Refused
from perilune_shared.wire.store import Conflict


async def test_a_journal_skips_a_torn_record_and_refuses_a_writer_that_is_behind(monkeypatch):
    monkeypatch.setattr(journal, "LARGEST_ENTRY", 10)
    log, random = MemoryLog(), Random(3)
    whole, writer = [], Journal(log)
    for _ in range(60):
        record = random.randbytes(random.randint(12, 60))
        await writer.append(record, events=len(record))
        if random.random() < 0.3:
            del log.entries[log._next - 1]
            log._next -= 1
            await (writer := Journal(log)).open()
        else:
            whole.append(record)
    await (reader := Journal(log)).open()
    assert await reader.between(0, reader.position) == whole
    owners = [record for record in whole for _ in record]
    for event in random.sample(range(len(whole[0]), len(owners)), 100):
        assert await reader.record((await reader.find("events", event))[0]) == owners[event]
    await reader.append("ahead")
    with pytest.raises(Conflict):
        await writer.append("behind")
    await reader.trim(*await reader.trim_point(500, reader.position))
    with pytest.raises(Trimmed):
        await reader.find("events", 100)


@virtually
async def test_the_store_stays_bounded_however_long_a_world_runs(monkeypatch):
    monkeypatch.setattr("perilune_scheduler.leadership.lease._RENEWALS_KEPT", 20)
    monkeypatch.setattr("perilune_scheduler.persistence.checkpointer._MOST_ENTRIES", 20)
    simulation = await launched(IDLE, settings={"retention": 10_000}, keep_alive=True, time_scale=20, shards=1)
    for number in range(100):
        await simulation.ask("submit", [GiveOrder("idle", {"type": "wait", "duration": 1.0})], f"order {number}")
        await asyncio.sleep(0.7)
    store, info = simulation.network.store, simulation.live.info()
    assert len(store.lease.entries) <= 20 and len(store.checkpoints.entries) <= 2
    assert 9_000 < sum(map(len, store.journal.entries.values())) < 25_000
    assert 9_000 < sum(map(len, store.events.entries.values())) < 15_000
    assert 0 < info.oldest_cursor < info.cursor == 300
    with pytest.raises(Refused, match="expired"):
        await simulation.ask("events", info.oldest_cursor - 1, 1)
    simulation.kill_all()
    simulation.start_workers()
    events = await simulation.ask("events", info.oldest_cursor, 1_000)
    assert [event["sequence"] for event in events] == list(range(info.oldest_cursor + 1, 301))


@virtually
async def test_shards_move_to_a_worker_that_joins_and_off_one_that_leaves_without_recomputing():
    simulation = await launched(FLEET, time_scale=10)
    first, second = simulation.of("physics")[0], simulation.start("physics")
    await asyncio.sleep(3)
    detector = leader(simulation).scheduler._term.detector
    assert set(detector.assignment.physics) == {first.name, second.name}
    await first.terminate()
    await asyncio.sleep(1)
    assert detector.assignment.physics == (second.name,)
    assert simulation.live.counters.recoveries == 0
    assert (await simulation.world.follow()).digest == perilune.run(FLEET).digest


@virtually
async def test_a_leader_that_thaws_after_it_was_replaced_stores_nothing():
    simulation = await launched(IDLE, each=2, keep_alive=True, time_scale=10)
    old = leader(simulation)
    stale = asyncio.ensure_future(old.scheduler.live.transact(Once([SetFuel("idle", 1.0)], "stale")))
    old.freeze()
    await asyncio.sleep(5)
    await simulation.ask("submit", [SetFuel("idle", 2.0)], "fresh")
    old.thaw()
    with pytest.raises(Refused, match=r"recovering|handing over|store does not answer"):
        await stale
    await asyncio.sleep(3)
    assert leader(simulation) is not old
    assert await simulation.ask("receipt", "stale") is None
    assert perilune.Result(await simulation.ask("report", None), []).ships["idle"].fuel == 2.0


@virtually
async def test_a_pause_a_speed_and_a_stop_outlast_every_process():
    simulation = await launched(IDLE, keep_alive=True, time_scale=10)
    for request, state in [(["speed", 50.0], "running"), (["pause"], "paused"), (["stop"], "ended")]:
        await simulation.ask(*request)
        before = simulation.live.info().time
        simulation.kill_all()
        simulation.start_workers()
        await asyncio.sleep(8)
        info = simulation.live.info()
        assert (info.state, info.time_scale, info.time > before) == (state, 50.0, state == "running")


@virtually
async def test_an_unpaced_world_that_is_kept_alive_waits_for_orders():
    simulation = await launched(FLEET, keep_alive=True)
    await asyncio.sleep(20)
    assert simulation.live.info()[:2] == ("running", 300.0)
    await simulation.ask("submit", [GiveOrder("probe-1", {"type": "wait", "duration": 45.0})], "receipt")
    await asyncio.sleep(20)
    assert simulation.live.info()[:2] == ("running", 350.0)


@virtually
async def test_a_world_pauses_with_one_event_where_its_ephemeris_ends():
    scenario = {**IDLE, "world": {"epoch": "2053-10-08T12:00:00Z", "tick": 3_600}}  # DE421 ends on 9 October
    simulation = await launched(scenario, keep_alive=True, time_scale=20_000)
    await asyncio.sleep(5)
    simulation.kill_all()
    simulation.start_workers()
    await asyncio.sleep(8)
    (event,) = await simulation.ask("events", 0, 10)
    assert (event["kind"], event["time"]) == ("ephemeris_end", pytest.approx(43_200, abs=120))
    assert simulation.live.info()[:2] == ("paused", event["time"])
    with pytest.raises(Refused, match="ended"):
        await simulation.ask("resume")


@pytest.mark.parametrize("role", ROLES)
@virtually
async def test_a_worker_of_another_build_is_refused(role):
    simulation = await launched(FLEET, time_scale=30)
    stranger = simulation.start(role, build="another")
    with pytest.raises(Unreachable, match="refuses this one, another"):
        await stranger.task
    assert (await simulation.world.follow()).digest == perilune.run(FLEET).digest


@virtually
async def test_an_input_that_physics_cannot_take_is_refused_and_not_stored():
    simulation = await launched(FLEET, time_scale=10)
    with pytest.raises(Refused, match="internal"):
        await simulation.ask("submit", [SetFuel("probe-1", "plenty")], "poison")
    assert (await simulation.world.follow()).digest == perilune.run(FLEET).digest


@virtually
async def test_a_fault_that_comes_every_time_is_reported_and_the_world_can_be_replaced(monkeypatch):
    simulation = await launched(FLEET, time_scale=10)
    with monkeypatch.context() as patch, pytest.raises(Unreachable, match=r"cannot go on.*ZeroDivisionError"):
        patch.setattr(Fleet, "advance", lambda *_: 1 / 0)
        await simulation.world.follow()
    await simulation.world.launch(perilune.load(IDLE), replace=True)
    assert list((await simulation.world.follow()).ships) == ["idle"]


@virtually
async def test_workers_that_outlive_a_lost_store_fly_the_next_world():
    simulation = await launched(FLEET, time_scale=10)
    for _ in range(3):
        simulation.start("physics")
        await asyncio.sleep(1)
    for log in simulation.network.store:
        log.__init__()
    await asyncio.sleep(5)
    await simulation.world.launch(perilune.load(FLEET))
    assert not simulation.world.attached
    assert (await simulation.world.follow()).digest == perilune.run(FLEET).digest


@virtually
async def test_a_recorder_that_was_away_too_long_is_told_of_the_gap():
    simulation = await launched(IDLE, keep_alive=True, time_scale=10)
    abandoned = await simulation.world.join()
    await asyncio.sleep(90)
    stop = asyncio.Event()
    stop.set()
    later = [chunk async for chunk in (await simulation.world.join()).chunks(stop)]
    assert later[0].checkpoint and later[-1].checkpoint
    with pytest.raises(Unreachable, match="too far behind"):
        async for _ in abandoned.chunks():
            pass


@virtually
async def test_a_worker_that_is_silent_whenever_it_works_is_given_longer():
    """As when one call holds the interpreter for seconds."""
    simulation = await launched(FLEET, time_scale=10, shards=1)
    worker = simulation.of("physics")[0]

    async def stall(envelope):
        if isinstance(envelope, Envelope) and envelope.sequence == 2:
            worker.freeze()
            asyncio.get_running_loop().call_later(5.0, worker.thaw)

    await simulation.client.subscribe(subjects.worker(WORLD, "physics", worker.name), stall)
    simulation.start("automation"), simulation.of("automation")[0].kill()
    assert (await simulation.world.follow()).digest == perilune.run(FLEET).digest


@virtually
async def test_a_launch_waits_for_a_worker_that_is_compiling_but_not_for_one_that_is_absent():
    simulation = Simulation(Random(0))
    simulation.start("scheduler"), simulation.start("automation")
    with pytest.raises(Unreachable, match="no physics worker"):
        await simulation.world.launch(perilune.load(IDLE))
    launch = asyncio.create_task(simulation.world.launch(perilune.load(IDLE)))
    for _ in range(30):
        await simulation.client.publish(
            subjects.worker_heartbeat(WORLD), WorkerHeartbeat("physics", "slow", this_build(), 0, "starting")
        )
        await asyncio.sleep(1)
    assert not launch.done()
    simulation.start("physics")
    await launch


def test_one_crash_aborts_no_order():
    watchdog = Watchdog()

    def report(reporter, time, kind):
        watchdog.observe(
            WorkerHeartbeat("automation", reporter, "", 1, faults=(FaultReport("a", "a-1", time, "why", kind),))
        )
        return watchdog.aborts

    assert not report("first", 10.0, "crash")
    assert not report("first", 10.0, "crash")
    assert not report("second", 20.0, "crash")
    assert report("third", 10.0, "crash") == [WatchdogAbort("a", "a-1", 10.0, "why")]
