"""Recordings of worlds on real workers and a real broker."""

import asyncio
import json
import math
import signal
import subprocess

import numpy as np
import pytest
from benchmarks.workers import WorkerPool

import perilune
from commands import COMMAND, environment
from perilune._cluster.remote import fly_remotely, open_world
from perilune._cluster.server import PrivateServer
from perilune._recording.reader import RecordingReader
from perilune_shared.wire.broker import Broker

EXAMPLE = "lunar-shuttle"


@pytest.fixture(scope="module")
def at_home(tmp_path_factory):
    """It flies first, so that the workers find the kernels compiled."""
    path = tmp_path_factory.mktemp("shuttle") / "home.mcap"
    return path, perilune.run(EXAMPLE, record=path)


@pytest.fixture(scope="module")
def pool(at_home, tmp_path_factory):
    with PrivateServer(tmp_path_factory.mktemp("nats")) as server, WorkerPool(Broker(server.url), 2, 2, 1) as pool:
        yield pool


def but_for_the_clock(result):
    shown = json.loads(result.to_json())
    del shown["stats"]["wall_seconds"]
    return shown


def require_faithful(path, result):
    """It verifies, it replays to the result, and each shard has each tick once."""
    recording = perilune.open_recording(path)
    verification = recording.verify()
    assert verification.difference is None and verification.commands > 0
    assert but_for_the_clock(recording.result()) == but_for_the_clock(result)
    chunks = list(RecordingReader(path).chunks())
    reached = dict.fromkeys(range(len(chunks[0].one("checkpoint").shards)), chunks[0].tick)
    for chunk in chunks:
        for (shard, tick), done in zip(chunk.all("tick"), chunk.all("done"), strict=True):
            assert reached[shard] <= done.tick <= tick.until
            reached[shard] = done.tick
        assert set(reached.values()) == {chunk.tick}
    return recording, verification


def test_in_one_process(at_home):
    _, verification = require_faithful(*at_home)
    assert verification.commands == at_home[1].stats["guidance_steps"]


@pytest.mark.parametrize("victims", [[], ["physics", "scheduler"]], ids=["undisturbed", "through kills"])
async def test_over_nats(pool, at_home, tmp_path, victims):
    home, expected = at_home
    due = [(expected.time * (k + 1) / 3, role) for k, role in enumerate(victims)]

    def strike(time, *_):
        if due and due[0][0] <= time < expected.time:
            role = due.pop(0)[1]
            pool.end(next(one for one in pool.of(role) if role != "scheduler" or one.logged("leading")))

    terms = {"shards": 3, "replace": True, "time_scale": expected.time / 6 if victims else None}
    async with open_world(pool.broker) as world:
        await world.launch(perilune.load({}), replace=True, patience=None)
    result = await fly_remotely(perilune.load(EXAMPLE), pool.broker, strike, tmp_path / "a.mcap", **terms)
    assert not due
    recording, verification = require_faithful(tmp_path / "a.mcap", result)
    assert but_for_the_clock(result) == but_for_the_clock(expected)
    assert verification.commands == expected.stats["guidance_steps"]
    times = np.linspace(0.0, expected.time, 2000)
    for ship in expected.ships:
        one, other = (each.states(ship, times)["position"] for each in (recording, perilune.open_recording(home)))
        assert np.abs(one - other).max() < 0.5


async def test_two_recorders_join_a_live_world(pool, tmp_path):
    scenario = {
        "ships": [
            {"name": "flier", "orbit": {"body": "Luna", "altitude": 1e5}, "orders": [{"type": "wait", "duration": 5}]},
            {"name": "parked", "landed": {"body": "Earth", "lat": 0, "lon": 0}},
        ]
    }
    async with open_world(pool.broker) as world:
        await world.launch(perilune.load(scenario), keep_alive=True, replace=True, time_scale=100.0, patience=None)
    recorders = []
    try:
        async with asyncio.timeout(300), perilune.connect(pool.broker.url) as client:
            for name in ("first", "second"):
                command = [*COMMAND, "record", tmp_path / name, "--nats", pool.broker.url]
                recorders.append(subprocess.Popen(command, stderr=subprocess.PIPE, env=environment(), text=True))
                assert "Recording world default" in await asyncio.to_thread(recorders[-1].stderr.readline)
                await client.outcome("flier", (await client.order("flier", {"type": "wait", "duration": 30})).id)
            recorders[0].send_signal(signal.SIGINT)
            assert await asyncio.to_thread(recorders[0].wait) == 0
            await client.outcome("flier", (await client.order("flier", {"type": "burn", "delta_v": 9})).id)
            await client.stop()
            assert await asyncio.to_thread(recorders[1].wait) == 0
            result = await client.status()
            events = [event async for event in client.events(cursor=0)]
    finally:
        for recorder in recorders:
            recorder.kill()
            recorder.communicate()
    first, second = (perilune.open_recording(tmp_path / name) for name in ("first", "second"))
    assert 0.0 < first.start < second.start < first.end <= second.end == result["time"]
    assert first.verify().difference is second.verify().difference is None
    assert second.result().digest == second.resume(second.start, until=second.end).digest == result["digest"]
    assert [event["kind"] for event in second.result().events] == [event["kind"] for event in events]
    for ship in ("flier", "parked"):
        one, other = (each.states(ship, second.start + 9.0)["position"][0] for each in (first, second))
        assert math.dist(one, other) < 0.5
