"""Changes that come together are taken in together, with the outcomes that they would have had one by one."""

import asyncio
from random import Random

import pytest

from cluster.network import run_virtually
from cluster.simulation import ORBIT, virtually
from gateway.serving import WAIT, fleet, serving
from perilune_automation.runtime import actor
from perilune_scheduler.gateway import batch, changes, slots
from perilune_shared.world.limits import MOST_ORDERS


def codes(answers):
    return [answer.get("code") or ("repeat" if answer["repeat"] else "new") for answer in answers]


def random_requests(random):
    """Few names and ids, so that they often collide."""
    for _ in range(70):
        ship, id = f"probe-{random.randint(1, 3)}", str(random.randrange(9))
        order = {**WAIT, "duration": random.choice([3600] * 8 + [60, -1])}
        verb, request = random.choices(
            [
                ("order", {"order": order, "interrupt": random.random() < 0.1}),
                ("cancel", {"order": random.choice([None, *"0123456789"])}),
                ("set", {"fuel": random.choice([5, 6, 1e9]), "rules": random.choice([None, [], [{}]])}),
                ("despawn", {}),
            ],
            [30, 8, 4, 0.4],
        )[0]
        yield (verb, "ada", ship), {"id": id, **request}


@pytest.mark.parametrize("seed", range(8))
def test_a_batch_has_the_outcomes_of_its_changes_made_one_by_one(seed, monkeypatch):
    monkeypatch.setattr(batch, "MOST_ORDERS", 4)
    asked = list({repr(one): one for one in random_requests(Random(seed))}.values())

    async def outcomes(size):
        async with serving(fleet("probe", 3, "ada")) as served:
            await served.order("ada", "probe-1", "0")
            await served.live.resume()
            while (await served.orders("probe-1"))[0]["outcome"] != "running":
                await asyncio.sleep(0.05)
            await served.live.pause()
            answers = []
            for first in range(0, len(asked), size):
                some = asked[first : first + size]
                answers += await asyncio.gather(*(served.ask(*subject, **request) for subject, request in some))
            ships = (await served.ask("status"))["ships"]
            orders = {name: [(one["id"], one["outcome"]) for one in ship["orders"]] for name, ship in ships.items()}
            return codes(answers), orders, [ship["fuel"] for ship in ships.values()]

    one_by_one = run_virtually(outcomes(1))
    assert {"new", "repeat", "invalid"} <= set(one_by_one[0])
    assert run_virtually(outcomes(30)) == one_by_one


@virtually
async def test_a_burst_takes_few_writes_and_keeps_its_order_up_to_the_limit():
    async with serving(fleet("probe", 1, "ada")) as served:
        ids, before = [str(number) for number in range(MOST_ORDERS + 2)], served.live.history.journal.position
        answers = await asyncio.gather(*(served.order("ada", "probe-1", id) for id in ids))
        assert codes(answers) == ["new"] * MOST_ORDERS + ["limit"] * 2
        assert served.live.history.journal.position - before <= 4
        assert [order["id"] for order in await served.orders("probe-1")] == ids[:MOST_ORDERS]


@virtually
async def test_spawns_in_one_batch_see_each_other():
    async with serving(fleet("probe", 1, "ada")) as served:
        await served.live.queue.run(lambda _: asyncio.sleep(0))
        busy = asyncio.ensure_future(served.live.queue.run(lambda _: asyncio.sleep(1)))
        hub = {"name": "hub", "orbit": ORBIT}
        answers = await asyncio.gather(
            served.order("bob", "probe-1", "a"),
            served.ask("spawn", id="early", ships=[{"name": "tug", "docked": "hub"}]),
            served.ask("spawn", id="hub", stations=[hub]),
            served.ask("spawn", id="hub", ships=[hub]),
            served.ask("spawn", id="twin", ships=[hub]),
            served.ask("spawn", id="late", ships=[{"name": "tug", "docked": "hub"}]),
        )
        await busy
        assert codes(answers) == ["wrong_owner", "invalid", "new", "repeat", "duplicate_name", "new"]
        assert (await served.ask("status"))["ships"]["tug"]["status"] == "docked"


@virtually
async def test_another_owner_waits_for_one_batch_of_a_burst_at_the_most(monkeypatch):
    monkeypatch.setattr(changes, "BATCH_WEIGHT", 10)
    async with serving(fleet("probe", 1, "ada"), fleet("tug", 1, "bob")) as served:
        burst = [asyncio.ensure_future(served.order("ada", "probe-1", str(number))) for number in range(100)]
        await burst[0]
        assert (await served.order("bob", "tug-1", "a"))["ok"]
        assert sum(order.done() for order in burst) < 30
        assert codes(await asyncio.gather(*burst)) == ["new"] * 100


@virtually
async def test_repeats_take_no_slot_and_a_flood_leaves_slots_for_others(monkeypatch):
    monkeypatch.setattr(slots, "SLOTS_PER_VERB", 8)
    async with serving(fleet("probe", 1, "ada"), fleet("tug", 1, "bob")) as served:
        ada = [served.order("ada", "probe-1", id) for id in "aaabbbcccdef"]
        answers = await asyncio.gather(*ada, served.order("bob", "tug-1", "a"))
        assert codes(answers) == ["new", "repeat", "repeat"] * 3 + ["new", "unavailable", "unavailable", "new"]
        assert codes([await served.order("ada", "probe-1", "e")]) == ["new"]


@virtually
async def test_nothing_is_acknowledged_until_it_is_stored():
    async with serving(fleet("probe", 1, "ada")) as served:
        commit, stored = served.live.history.commit, asyncio.Event()

        async def slow_commit(record):
            await stored.wait()
            await commit(record)

        served.live.history.commit = slow_commit
        tries = [
            asyncio.ensure_future(served.order("ada", "probe-1", "a", interrupt=one)) for one in (True, True, False)
        ]
        await asyncio.sleep(0.3)
        assert not any(one.done() for one in tries)
        stored.set()
        assert codes(await asyncio.gather(*tries)) == ["new", "repeat", "repeat"]


@virtually
async def test_a_check_that_a_dead_worker_had_holds_up_no_later_batch():
    async with serving(fleet("probe", 1, "ada")) as served:
        [automation], clock = served.simulation.of("automation"), asyncio.get_running_loop().time
        automation.freeze()
        served.simulation.start("automation")
        started = clock()
        assert codes([await served.order("ada", "probe-1", "a")]) == ["unavailable"]
        assert codes([await served.order("ada", "probe-1", "a")]) == ["new"]
        assert clock() - started < 8


@virtually
async def test_an_id_is_known_for_as_long_as_its_order_is_remembered_and_after_a_recovery(monkeypatch):
    monkeypatch.setattr(actor, "MOST_ORDERS", 2)
    async with serving(fleet("probe", 1, "ada")) as served:
        for id in "abcd":
            await served.order("ada", "probe-1", id, interrupt=True)
        generation = served.live.history.journal.totals.generation
        served.simulation.start("physics")
        while served.live.history.journal.totals.generation == generation:
            await asyncio.sleep(0.1)
        other = {**WAIT, "duration": 5}
        answers = await asyncio.gather(*(served.order("ada", "probe-1", id, other) for id in "abcd"))
        assert codes(answers) == ["new", "id_in_use", "id_in_use", "id_in_use"]
