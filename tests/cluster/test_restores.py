"""Events are kept for as long as was asked, and no restore lets a client skip any without being told."""

import asyncio
from copy import deepcopy
from pathlib import Path
from random import Random

import pytest

import perilune
from cluster.simulation import FLEET, IDLE, Simulation, launched, leader, virtually
from perilune._cluster.backups import fetch_backup, read_backup, restorable, restore_backup, write_backup
from perilune._result import present
from perilune_scheduler.cursors import Cursors, LeaderEpoch
from perilune_scheduler.gateway.queries import Queries
from perilune_shared.formats import FORMAT
from perilune_shared.wire import requests
from perilune_shared.wire.broker import Unreachable
from perilune_shared.wire.control import Poll
from perilune_shared.wire.inputs import GiveOrder
from perilune_shared.wire.public import Refused
from released.serving import notes


async def give_orders(simulation, *ids):
    """Each makes three events."""
    for id in ids:
        await simulation.ask("submit", [GiveOrder("idle", {"type": "wait", "duration": 1.0, "id": id})], id)
        await asyncio.sleep(1.1)


async def events(simulation, **request):
    """As the gateway answers."""
    return await Queries(simulation.live, present, None).events(requests.Events(**request))


def place_of(answer):
    return {key: answer[key] for key in ("cursor", "leader_epoch")}


def copy_of(store):
    return [deepcopy((log.entries, log._next)) for log in store]


def put_back(store, copy):
    for log, saved in zip(store, copy, strict=True):
        log.entries, log._next = saved


def test_cursors_and_indices_correspond_across_any_epochs():
    random, epochs, places = Random(1), [], [(0, "")]
    for number in range(40):
        index = len(places) - 1
        first = places[-1][0] + random.choice([0, 0, 1_000])
        epochs = Cursors(epochs).followed_by(LeaderEpoch(f"e{number}", index, first))
        places += [(first + k, f"e{number}") for k in range(1, random.randint(1, 4))]
    for oldest in (0, 17, len(places) - 1):
        cursors = Cursors(Cursors(epochs).since(oldest))
        assert [cursors.place(index) for index in range(oldest, len(places))] == places[oldest:]
        indices = {cursor: index for index, (cursor, _) in enumerate(places)}
        for cursor in range(places[oldest][0], places[-1][0] + 1):
            assert cursors.index(cursor) == indices.get(cursor) and cursors.index(cursor, "another") is None


@virtually
async def test_idle_ticks_do_not_use_up_the_retention(monkeypatch):
    monkeypatch.setattr("perilune_scheduler.persistence.checkpointer._MOST_ENTRIES", 50)
    simulation = await launched(IDLE, settings={"retention": 5_000}, keep_alive=True, time_scale=100, shards=1)
    await give_orders(simulation, "a", "b", "c")
    seen = await events(simulation, cursor=0)
    await asyncio.sleep(60)
    await give_orders(simulation, "d")
    simulation.kill_all()
    simulation.start_workers()
    await asyncio.sleep(15)
    journal = simulation.network.store.journal
    assert simulation.live.history.journal.totals.volume > 20 * 5_000 > 3 * sum(map(len, journal.entries.values()))
    later = (await events(simulation, cursor=0))["events"]
    assert later[:9] == seen["events"] and [event["cursor"] for event in later] == list(range(1, 13))

    await simulation.world.launch(perilune.load(IDLE), replace=True, keep_alive=True, time_scale=100)
    await give_orders(simulation, "e")
    await asyncio.sleep(15)
    assert [event["order"] for event in (await events(simulation, cursor=0))["events"]] == ["e"] * 3


@virtually
async def test_after_a_store_is_put_back_by_hand_a_lost_event_is_known_by_its_leader_epoch():
    simulation = await launched(IDLE, keep_alive=True, time_scale=10)
    await give_orders(simulation, "a")
    copy, kept = copy_of(simulation.network.store), await events(simulation, cursor=0)
    await give_orders(simulation, "b")
    lost = await events(simulation, **place_of(kept))
    simulation.kill_all()
    await asyncio.sleep(1)
    put_back(simulation.network.store, copy)
    simulation.start_workers()
    for ids in ((), ("c", "d")):  # before and after the world has passed that cursor again
        await asyncio.sleep(5)
        await give_orders(simulation, *ids)
        with pytest.raises(Refused, match="restored from an older copy") as refusal:
            await events(simulation, **place_of(lost))
        assert refusal.value.code == "expired"
    assert [event["order"] for event in (await events(simulation, **place_of(kept)))["events"]] == [*"cccddd"]


@virtually
async def test_a_scheduler_that_sees_its_store_put_back_gives_the_world_a_new_id_and_new_cursors():
    simulation = await launched(IDLE, keep_alive=True, time_scale=10)
    following = asyncio.create_task(simulation.world.follow())
    await give_orders(simulation, "a")
    copy = copy_of(simulation.network.store)
    await give_orders(simulation, "b")
    before = simulation.live.info()
    put_back(simulation.network.store, copy)
    await asyncio.sleep(8)
    await give_orders(simulation, "c", "d")
    with pytest.raises(Refused, match="replaced"):
        await events(simulation, cursor=before.cursor, world_id=before.world_id)
    with pytest.raises(Refused, match="restored"):
        await events(simulation, cursor=before.cursor)
    restored, *later = (await events(simulation, cursor=3))["events"]
    assert (restored["kind"], restored["from_world_id"], restored["from_cursor"]) == ("restored", before.world_id, 3)
    assert [event["order"] for event in later] == [*"cccddd"]
    with pytest.raises(Unreachable):
        await following


@pytest.mark.parametrize("most_entries", [4, 1_000], ids=["from a checkpoint", "from the scenario"])
@virtually
async def test_a_backup_flies_on_elsewhere_to_the_same_bits_and_events(most_entries, tmp_path, monkeypatch):
    monkeypatch.setattr("perilune_scheduler.persistence.checkpointer._MOST_ENTRIES", most_entries)
    first = await launched(FLEET, time_scale=10, settings={"retention": 3_000})
    await asyncio.sleep(8)
    given = await first.ask("submit", [GiveOrder("probe-1", {"type": "burn", "delta_v": 5.0})], "receipt")
    write_backup(await fetch_backup(first.world), tmp_path / "world.backup")
    original = await first.world.follow()

    second = Simulation(Random(1), faults=0.02)
    second.start_workers(2)
    await restore_backup(second.world, read_backup(tmp_path / "world.backup"), False)
    second.kill_all()
    second.start_workers()
    copy = await second.world.follow()
    assert second.world.config.id != first.world.config.id and await second.ask("receipt", "receipt") == given
    assert copy.digest == original.digest
    assert [event for event in copy.events if event["kind"] != "restored"] == original.events


@virtually
async def test_a_restore_keeps_the_old_cursors_and_never_gives_out_one_that_was_lost():
    simulation = await launched(IDLE, keep_alive=True, time_scale=10)
    await give_orders(simulation, "a")
    simulation.of("physics")[0].kill()
    await asyncio.sleep(5)
    backup = await fetch_backup(simulation.world)  # of a world that stands still
    simulation.start("physics")
    await give_orders(simulation, "b")
    seen = (await events(simulation, cursor=0))["events"]
    with pytest.raises(perilune.InputError, match="--replace"):
        await restore_backup(simulation.world, backup, False)
    await restore_backup(simulation.world, backup, True)
    await give_orders(simulation, "c", "d")
    for event in seen[3:]:
        with pytest.raises(Refused, match="restored"):
            await events(simulation, cursor=event["cursor"])
    now = (await events(simulation, cursor=0))["events"]
    assert now[:3] == seen[:3] and [event.get("order") for event in now[3:]] == [None, *"cccddd"]
    assert (await events(simulation, cursor=now[3]["cursor"]))["events"] == now[4:]
    assert now[3]["cursor"] < now[-1]["cursor"] == simulation.live.info().cursor < 2**53


@virtually
async def test_of_too_many_events_the_latest_are_restored(monkeypatch):
    monkeypatch.setattr("perilune._cluster.backups.EVENT_BATCH", 2)
    simulation = await launched(IDLE, keep_alive=True, time_scale=10)
    await give_orders(simulation, "a", "b")
    backup, seen = await fetch_backup(simulation.world), (await events(simulation, cursor=0))["events"]
    monkeypatch.setattr("perilune._cluster.backups._MOST_RESTORED_EVENT_BYTES", sum(map(len, backup.event_pages)) - 1)
    await restore_backup(simulation.world, restorable(backup), True)
    assert simulation.live.info().oldest_cursor == 2 and (await events(simulation, cursor=2))["events"][:-1] == seen[2:]


@virtually
async def test_a_backup_of_format_2_is_restored():
    """`perilune backup` made it of the paused world in `tests/released/stores/terminated`. Never make it again."""
    simulation, left = Simulation(Random(0)), notes("terminated")
    simulation.start_workers()
    await restore_backup(simulation.world, read_backup(Path(__file__).parents[1] / "formats/format_2.backup"), False)
    ships = perilune.Result(await simulation.ask("report", None), []).ships
    for name, ship in left["status"]["ships"].items():
        assert ships[name].position == pytest.approx(ship["position"], rel=1e-9)
        assert [order.id for order in ships[name].orders] == [order["id"] for order in ship["orders"]]
    *kept, restored = (await events(simulation, cursor=0))["events"]
    assert kept == [event | {"leader_epoch": ""} for event in left["events"]] and restored["kind"] == "restored"


@pytest.mark.parametrize(
    ("spoil", "complaint"),
    [
        (lambda data: data[:-3], "damaged or cut short"),
        (lambda data: data[:-40] + bytes([data[-40] ^ 1]) + data[-39:], "damaged or cut short"),
        (lambda data: data.replace(b"format %d" % FORMAT, b"format 99"), "has format 99, which is newer"),
        (lambda data: b"[world]\n", "is not a backup"),
    ],
)
@virtually
async def test_a_bad_backup_is_refused(spoil, complaint, tmp_path):
    write_backup(await fetch_backup((await launched(IDLE, keep_alive=True)).world), path := tmp_path / "a.backup")
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(perilune.InputError, match=complaint):
        read_backup(path)


@virtually
async def test_a_leader_that_thaws_does_not_take_its_old_view_for_a_lost_world():
    simulation = await launched(IDLE, each=2, time_scale=1, keep_alive=True)
    (old := leader(simulation)).freeze()
    await asyncio.sleep(5.0)
    await simulation.world.launch(perilune.load(FLEET), time_scale=1, keep_alive=True, replace=True)
    next(process for process in simulation.of("scheduler") if process is not old).kill()
    asyncio.get_running_loop().call_later(0.1, old.thaw)
    await simulation.world.ask(Poll(simulation.world.config.id, 0))
    assert simulation.live.config == simulation.world.config
