"""The Python client, against real workers on a real broker."""

import asyncio
import math
from contextlib import aclosing

import pytest

import perilune
from live.stacks import ABOVE_LUNA, ON_LUNA, launch, until
from perilune_shared.wire.broker import Broker

ASCEND = {"type": "ascend", "target_altitude": "60 km"}
FOREVER = {"type": "wait", "duration": "300 d"}


async def refusal(request):
    with pytest.raises(perilune.Refused) as caught:
        await request
    return caught.value.code, str(caught.value)


async def orders_of(world, ship):
    return (await world.status([ship]))["ships"][ship]["orders"]


async def test_live_orders_fly_exactly_as_a_scenario_does(stack):
    ships = [{"name": "eagle", **ON_LUNA, "orders": [{**ASCEND, "id": "up"}]}]
    expected = perilune.run({"ships": ships}).to_dict()
    await launch(Broker(stack.server.url), {})
    async with perilune.connect(stack.server.url) as world:
        await world.spawn([{"name": "eagle", **ON_LUNA}])
        assert await world.order("eagle", ASCEND, id="up") == perilune.Receipt("up", 0.0, repeat=False)
        assert await world.outcome("eagle", "up") == expected["ships"]["eagle"]["orders"][0]
        status = await world.status()
        assert status["digest"] == expected["digest"]
        assert status.keys() == {*expected, "world"}
        await world.stop()
        events = [event async for event in world.events(cursor=0)]
        assert [event | {"leader_epoch": ""} for event in events] == [
            {**event, "cursor": k, "leader_epoch": ""} for k, event in enumerate(expected["events"], 1)
        ]
        assert [event async for event in world.events(cursor=events[2]["cursor"])] == events[3:]
        assert (await refusal(world.order("eagle", ASCEND)))[0] == "ended"


@pytest.mark.parametrize("name", ["St. Elmo", "*", ">", "a.*.>", "~", "%41", "Zoë 🚀", "🚀" * 100, "$JS", '"[red]'])
async def test_any_text_names_a_ship_and_its_owner(world, name):
    await world.spawn([{"name": name, "owner": name, **ABOVE_LUNA}])
    receipt = await world.order(name, {"type": "burn", "delta_v": 5})
    assert (await world.outcome(name, receipt.id))["outcome"] == "completed"
    async with aclosing(world.telemetry([name])) as frames:
        frame = await anext(frames)
    assert (frame["name"], frame["owner"], frame["delta_v"]) == (name, name, pytest.approx(5))
    assert list((await world.status(owner=name))["ships"]) == [name]
    assert await orders_of(world, "columbia") == []


async def test_a_change_that_is_sent_again_is_made_once(world):
    burn = {"type": "burn", "delta_v": 10}
    receipts = await asyncio.gather(*(world.order("columbia", burn, id="kick") for _ in range(5)))
    await world.outcome("columbia", "kick")
    receipts.append(await world.order("columbia", burn, id="kick", interrupt=True))
    assert sorted(receipt.repeat for receipt in receipts) == [False] + [True] * 5
    assert (await world.status())["ships"]["columbia"]["delta_v"] == pytest.approx(10)
    assert (await refusal(world.order("columbia", {**burn, "delta_v": 11}, id="kick")))[0] == "id_in_use"

    await world.set("columbia", fuel="1 t", id="first")
    await world.set("columbia", fuel=500)
    assert (await world.set("columbia", fuel="1 t", id="first")).repeat
    assert (await world.status())["ships"]["columbia"]["fuel"] == 500

    probe = [{"name": "probe", **ABOVE_LUNA}]
    await world.spawn(probe, id="once")
    await world.despawn("probe")
    assert (await world.spawn(probe, id="once")).repeat
    assert "probe" not in (await world.status())["ships"]


async def test_of_two_who_spawn_one_name_at_once_one_is_refused(world):
    spawns = [world.spawn([{"name": "probe", "owner": owner, **ABOVE_LUNA}]) for owner in ("ada", "bob")]
    ada, bob = await asyncio.gather(*spawns, return_exceptions=True)
    winner, lost = ("ada", bob) if isinstance(ada, perilune.Receipt) else ("bob", ada)
    assert (lost.code, (await world.find("probe"))["owner"]) == ("duplicate_name", winner)


async def test_cancel_and_interrupt(world):
    await world.speed(50)
    for id in "abc":
        await world.order("columbia", FOREVER, id=id)
    await world.cancel("columbia", "b")
    await world.order("columbia", FOREVER, id="d", interrupt=True)
    await world.cancel("columbia")
    for id in "ad":  # if a tick came in between, "d" has begun, and it ends with the next
        await world.outcome("columbia", id)
    reasons = {order["id"]: order["reason_code"] for order in await orders_of(world, "columbia")}
    assert reasons.keys() == set("abcd")
    assert (reasons["b"], reasons["c"], reasons["d"]) == ("cancelled", "interrupted", "cancelled")


async def test_rules_that_are_set_fire(world):
    when = [{"field": "ship.fuel_fraction", "op": "<", "value": 0.5}]
    await world.set("columbia", fuel=100, rules=[{"name": "low", "when": when, "then": [FOREVER]}])
    await world.speed(1000)
    async with aclosing(world.events(["columbia"], cursor=0)) as events:
        assert {"kind": "rule", "rule": "low"}.items() <= (await anext(events)).items()


async def test_a_paused_world_holds_its_time_and_takes_orders(world):
    assert (await world.speed(1000))["time_scale"] == 1000
    paused = await world.pause()
    receipt = await world.order("eagle", ASCEND)
    await asyncio.sleep(0.1)
    assert (paused["state"], receipt.time, (await world.info())["time"]) == ("paused", paused["time"], paused["time"])
    assert (await world.resume())["state"] == "running"
    assert (await world.outcome("eagle", receipt.id))["started"] == paused["time"]


async def test_bad_requests_are_refused_with_their_cause_and_change_nothing(world):
    before = (await world.status())["digest"]
    good, sunk = {"name": "good", **ON_LUNA}, {"name": "sunk", "orbit": {"body": "Luna", "altitude": -5}}
    for request, code, words in [
        (world.order("egle", ASCEND), "unknown_ship", "did you mean 'eagle'"),
        (world.order("eagle", {"type": "asend"}), "invalid", "did you mean 'ascend'"),
        (world.order("eagle", {**ASCEND, "target_altitude": "5 kg"}), "invalid", "target_altitude"),
        (world.order("eagle", {**ASCEND, "target_altitude": math.nan}), "invalid", "target_altitude"),
        (world.order("eagle", {**ASCEND, "target_altitude": object()}), "malformed", "only text, numbers"),
        (world.order("eagle", ASCEND, owner="bob"), "wrong_owner", "does not belong to 'bob'"),
        (world.order("gateway", ASCEND), "invalid", "is a station"),
        (world.cancel("eagle", "nothing"), "unknown_order", "'nothing'"),
        (world.outcome("eagle", "nothing"), "unknown_order", "'nothing'"),
        (world.set("eagle", fuel="16 t"), "invalid", "15,000 kg"),
        (world.set("eagle", fuel=1, rules=[{"when": []}]), "invalid", "rules[1]"),
        (world.spawn([good, sunk]), "invalid", "'sunk'"),
        (world.spawn([good], stations=[{"name": "eagle", **ABOVE_LUNA}]), "duplicate_name", "'eagle'"),
        (world.spawn([{"name": "tug", "docked": "columbia"}]), "invalid", "no station called 'columbia'"),
        (world.spawn(fleets=[{**good, "count": 10**6}]), "limit", "100,000"),
        (world.spawn([{**good, "name": "x" * 300_000}]), "oversized", "262,144"),
        (world.spawn(), "invalid", "nothing to spawn"),
        (world.speed(0), "invalid", "time_scale"),
        (anext(world.events(cursor=999)), "invalid", "cursor"),
        (anext(world.telemetry(["gateway"])), "invalid", "is a station"),
        (anext(world.telemetry(["egle"])), "unknown_ship", "'egle'"),
        (anext(world.telemetry(["eagle"], rate=1000)), "invalid", "rate"),
    ]:
        found, message = await refusal(request)
        assert found == code and words in message, message
    assert (await world.status())["digest"] == before


async def test_a_status_longer_than_a_message_comes_whole_and_can_be_narrowed(world):
    await world.spawn(fleets=[{"name": "probe", "count": 3000, "owner": "bob", **ABOVE_LUNA}])
    assert len((await world.status())["ships"]) == 3002
    assert list((await world.status(owner="bob", limit=11))["ships"]) == [f"probe-{k}" for k in range(1, 12)]
    few = await world.status(limit=4)
    assert (list(few["ships"]), list(few["stations"])) == (["columbia", "eagle", "probe-1"], ["gateway"])


async def test_each_follower_gets_only_its_own_ships_and_no_more_than_its_rate(world):
    async def count(rate, ships, seen):
        async for frame in world.telemetry(ships, rate):
            seen.append(frame["name"])

    fast, slow, started = [], [], asyncio.get_running_loop().time()
    tasks = [asyncio.create_task(count(*one)) for one in [(20, ["eagle", "columbia"], fast), (1, ["eagle"], slow)]]
    while len(fast) < 60:
        await asyncio.sleep(0.05)
    seconds = asyncio.get_running_loop().time() - started
    assert (set(fast), set(slow)) == ({"eagle", "columbia"}, {"eagle"})
    assert len(slow) <= seconds + 2 and len(slow) < fast.count("eagle")
    await world.stop()
    await asyncio.gather(*tasks)


async def test_a_prediction_matches_the_flight_and_leaves_the_world_alone(world):
    await world.outcome("eagle", (await world.order("eagle", {"type": "wait", "duration": "3 d"})).id)
    await world.spawn([{"name": "tug", "docked": "gateway"}])
    flights = [
        ("eagle", ASCEND),
        ("eagle", {"type": "change_orbit", "apoapsis_altitude": "200 km"}),
        ("tug", {"type": "undock"}),
    ]
    for ship, order in flights:
        before = (await world.status())["digest"]
        predicted = await world.predict(ship, order)
        assert (await world.status())["digest"] == before
        flown = await world.outcome(ship, (await world.order(ship, order)).id)
        assert (predicted["outcome"], flown["outcome"]) == ("completed", "completed")
        assert predicted["delta_v"] == pytest.approx(flown["delta_v"], rel=1e-3)
        assert predicted["ended"] == pytest.approx(flown["ended"], abs=10)


async def test_a_follower_is_told_when_its_world_is_replaced(world, stack):
    waiting = asyncio.ensure_future(anext(world.events(["columbia"])))
    await world.outcome("eagle", (await world.order("eagle", ASCEND)).id)
    await launch(Broker(stack.server.url), {})
    assert await refusal(waiting) == ("ended", "the world has been replaced by another of the same name")


async def test_a_client_rides_out_a_broker_restart(world, stack):
    async def listen():
        return [event async for event in world.events(cursor=0)]

    await world.speed(200)
    listening, frames = asyncio.create_task(listen()), world.telemetry(["columbia"], rate=10)
    await world.order("eagle", ASCEND, id="up")
    await anext(frames)
    stack.server.kill()
    ordering = asyncio.create_task(world.order("columbia", {"type": "burn", "delta_v": 7}))
    await asyncio.to_thread(until, lambda: stack.get("physics", "/health") == (503, '{"connected": false}'))
    stack.server.start()
    await ordering
    while not (frame := await anext(frames))["delta_v"]:
        pass
    assert frame["delta_v"] == pytest.approx(7)
    await frames.aclose()
    await world.speed(None)
    assert (await world.outcome("eagle", "up"))["outcome"] == "completed"
    last = await world.stop()
    events = await listening
    assert [event["cursor"] for event in events] == list(range(1, last["cursor"] + 1))
    assert [event["ship"] for event in events if event["kind"] == "order"].count("columbia") == 1
    assert stack.get("physics", "/health") == (200, '{"connected": true}')
    assert stack.metric("scheduler", "perilune_bus_troubles_total", kind="disconnections") >= 1


async def test_metrics_count_what_the_world_does(world, stack):
    await world.outcome("eagle", (await world.order("eagle", ASCEND)).id)
    status = await world.status()
    assert stack.metric("scheduler", "perilune_ticks_total") == status["stats"]["ticks"] > 0
    assert stack.metric("scheduler", "perilune_actor_wakeups_total") == status["stats"]["guidance_steps"] > 0
    assert stack.metric("scheduler", "perilune_world_time_seconds") == status["time"]
    assert stack.metric("scheduler", "perilune_tick_seconds_total") > 0
    assert stack.metric("scheduler", "perilune_requests_total", verb="order", outcome="ok") == 1
    assert stack.metric("scheduler", "perilune_overruns_total") == 0
    await world.speed(1e9)
    await world.outcome("eagle", (await world.order("eagle", {"type": "wait", "duration": 100})).id)
    await world.pause()
    assert stack.metric("scheduler", "perilune_overruns_total") > 0
    assert stack.get("automation", "/")[0] == 404
