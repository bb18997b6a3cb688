"""A recording is a world that clients can watch and pace, on a real broker."""

import asyncio
import math
from contextlib import asynccontextmanager
from dataclasses import replace

import pytest

import perilune
from perilune._recording import playback
from perilune._recording.playback import PlaybackWorld, play_onto
from perilune._recording.reader import RecordingReader


@pytest.fixture(autouse=True)
def no_lingering(monkeypatch):
    monkeypatch.setattr(playback, "_LINGER_SECONDS", 0.0)


@asynccontextmanager
async def playing(broker, path, time_scale=None):
    named = asyncio.get_running_loop().create_future()
    async with asyncio.timeout(120), asyncio.TaskGroup() as tasks:
        tasks.create_task(
            play_onto(broker, PlaybackWorld(RecordingReader(path), time_scale, paused=True), True, named.set_result)
        )
        async with perilune.connect(broker.url, world=await named) as world:
            yield world, named.result()
            await asyncio.wait([stopping := asyncio.create_task(world.stop())], timeout=1.0)
            stopping.cancel()


async def test_clients_get_every_event_once_and_the_final_state(broker, lively):
    async with playing(broker, lively.path) as (world, _):
        first = await world.status()
        assert (first["time"], first["world"]["state"], first["world"]["population"]) == (500.0, "paused", 7)
        assert first["ships"]["riser"]["orders"][0]["phase"] == "gravity_turn"
        await world.resume()
        events = [event async for event in world.events(cursor=0)]
        last = await world.status()
    assert {event.pop("leader_epoch") for event in events} == {""}
    assert [event.pop("cursor") for event in events] == list(range(1, len(events) + 1))
    assert events == lively.result.events
    assert last["digest"] == lively.result.digest
    assert {name: ship["position"] for name, ship in last["ships"].items()} == {
        name: list(ship.position) for name, ship in lively.result.ships.items()
    }


async def test_telemetry_follows_the_flight_at_the_pace_asked(broker, medley):
    async with playing(broker, medley.path, time_scale=500.0) as (world, _):
        await world.resume()
        frames = []
        async for frame in world.telemetry(["riser"], rate=20):
            frames.append(frame)
            if frame["time"] > 400.0:
                break
        held = (await world.pause())["time"]
        await asyncio.sleep(0.1)
        assert (await world.info())["time"] == held
        assert (await world.speed(7))["time_scale"] == 7
        with pytest.raises(perilune.Refused, match="cannot be changed"):
            await world.order("riser", {"type": "wait", "duration": 1})
    truth = perilune.run({**medley.scenario, "world": {"duration": frames[-1]["time"]}}).ships["riser"]
    assert math.dist(frames[-1]["position"], truth.position) < 1.0
    assert [order["phase"] for order in frames[-1]["orders"]][-2:] == [order.phase for order in truth.orders][-2:]
    assert all(frame["time"] % 10.0 == 0.0 for frame in frames)


async def test_it_never_takes_a_name_that_is_in_use(broker, lively):
    async with playing(broker, lively.path) as (_, one), playing(broker, lively.path) as (_, other):
        assert (one, other) == ("replay", "replay-2")
        with pytest.raises(perilune.InputError, match="world 'replay' is in use"):
            await play_onto(
                replace(broker, world="replay"), PlaybackWorld(RecordingReader(lively.path), None, False), False, print
            )


async def test_a_user_who_may_not_serve_is_told(start_nats, lively):
    from perilune_shared.wire.broker import Broker

    rights = '{user: a, password: b, permissions: {subscribe: ["_INBOX.>"]}}'
    broker = Broker(start_nats(f"authorization {{users: [{rights}]}}").url, user="a", password="b")
    with pytest.raises(perilune.Unreachable, match="does not let this user serve"):
        await play_onto(broker, PlaybackWorld(RecordingReader(lively.path), None, False), False, print)
