"""`perilune worker` and `perilune run --nats`, on a real broker."""

import asyncio
import signal
import struct

import pytest
from benchmarks.workers import ROLES, WorkerPool

import perilune
from commands import perilune as command
from perilune._cluster.remote import open_world
from perilune_shared.wire import subjects
from perilune_shared.wire.broker import Broker, Unreachable
from perilune_shared.wire.bus import Failed
from perilune_shared.wire.codec import encode
from perilune_shared.wire.control import Poll
from perilune_shared.wire.heartbeats import WorkerHeartbeat
from perilune_shared.wire.hosting import Envelope, Fenced
from perilune_shared.wire.jetstream import jetstream_store
from perilune_shared.wire.messages import Load
from perilune_shared.wire.nats_bus import open_bus
from perilune_shared.wire.store import LARGEST_ENTRY, Conflict, RetryingLog


async def test_a_stream_is_a_log_that_outlasts_its_broker(broker, nats_server):
    async with open_bus(broker, "test") as bus:
        log = RetryingLog(jetstream_store(bus, "world").journal)
        assert (await log.read(1), await log.append(b"first", after=0)) == (None, 1)
        assert await log.append(b"first", after=0) == 1
        with pytest.raises(Conflict):
            await log.append(b"rival", after=0)
        assert await log.append(bytes(LARGEST_ENTRY + 100)) == 2
        await log.trim(1)
        assert await log.span() == range(1, 3)
        await log.trim(2)
        nats_server.kill()
        nats_server.start()
        assert await log.append(b"third", after=2) == 3
        assert (await log.span(), await log.read(1), await log.read(3)) == (range(2, 4), None, b"third")


async def test_a_world_is_attached_to_kept_and_replaced_and_resumes_after_every_process_has_stopped(
    broker, nats_server
):
    at = ["--nats", broker.url]
    nats_server.kill()
    with WorkerPool(broker, 0, 0, 0) as pool:
        for worker in [pool.start(role) for role in ROLES]:
            worker.wait_for("waiting for the broker")
        nats_server.start()
        for worker in pool.workers:
            worker.wait_for("ready")
        assert "now flying" in command("run", "lunar-fleet", *at, "--detach", "--time-scale", 1).stdout
        assert "already flying" in command("run", "lunar-fleet", *at, "--detach").stdout
        assert "--replace" in command("run", "apollo-ascent", *at, status=2).stderr
        command("run", "apollo-ascent", *at, "--detach", "--replace", "--time-scale", 5)
        async with perilune.connect(broker.url) as world:
            await anext(world.events(cursor=0))
            receipt = await world.order("eagle", {"type": "wait", "duration": 0})
        workers = list(pool.workers)
        assert [pool.end(worker, signal.SIGTERM) for worker in reversed(workers)] == [0, 0, 0]
        assert not any("Traceback" in worker.log for worker in workers)
    nats_server.kill()
    nats_server.start()
    with WorkerPool(broker):
        async with open_world(broker) as remote, asyncio.timeout(300):
            await remote.launch(perilune.load("apollo-ascent"), patience=None)
            async with perilune.connect(broker.url) as world:
                await world.speed(None)
            eagle = (await remote.follow()).ships["eagle"]
    assert remote.attached
    assert [eagle.orders[0], eagle.orders[1].id] == [perilune.run("apollo-ascent").ships["eagle"].orders[0], receipt.id]


async def test_malformed_messages_stop_no_worker(broker):
    framed = struct.pack("!BQHH", 1, 0, 0, 1)
    heartbeat, poll = encode(WorkerHeartbeat("physics", "x", "", 77)), encode(Poll("x", 77))
    rubbish = [b"", b"\xff" * 40, framed + b"\xc1", framed + encode({"a": 1}), framed + encode([1, 2])]
    rubbish += [framed + message.replace(encode(77), encode(None)) for message in (heartbeat, poll)]
    with WorkerPool(broker) as pool:
        async with open_world(broker) as world, open_bus(broker, "test") as bus, asyncio.timeout(300):
            await world.launch(perilune.load("apollo-ascent"), time_scale=2_000, patience=None)
            hosts = [subjects.worker("default", w.role, w.logged("ready")[0]["worker"]) for w in pool.workers[1:]]
            for subject in [
                *hosts,
                *(make("default") for make in (subjects.worker_heartbeat, subjects.leader_heartbeat, subjects.control)),
            ]:
                for data in rubbish:
                    await bus.client.publish(subject, data)
            for subject in hosts:
                assert await bus.request(subject, Envelope(0, 1, 0, "", "nonsense"), 60) == Fenced()
                with pytest.raises((Failed, perilune.InputError)):
                    await bus.request(subject, Envelope(99, 1, 0, "", Load({"world": 5}, 0, 1)), 60)
            assert (await world.follow()).digest == perilune.run("apollo-ascent").digest
        assert all(worker.poll() is None and worker.logged("bus trouble") for worker in pool.workers)


def test_an_absent_broker_and_wrong_credentials_are_named(start_nats):
    server = start_nats("authorization { user: pilot, password: hunter2 }")
    for arguments in (["run", "apollo-ascent"], ["worker", "automation"]):
        stderr = command(*arguments, "--nats", server.url, "--user", "pilot", "--password", "guess", status=3).stderr
        assert "refused the credentials" in stderr and "guess" not in stderr
    server.kill()
    assert "is nats-server running" in command("run", "apollo-ascent", "--nats", server.url, status=3).stderr


async def test_missing_workers_are_named(broker):
    async def refusal(broker):
        async with open_world(broker) as world:
            with pytest.raises(Unreachable) as refused:
                await world.launch(perilune.load("apollo-ascent"), patience=1.0)
        return str(refused.value)

    with WorkerPool(broker, physics=0, automation=0) as pool:
        pool.workers[0].wait_for("leading")
        assert "no scheduler answers" in await refusal(Broker(broker.url, "elsewhere"))
        stderr = command("run", "apollo-ascent", "--nats", broker.url, status=3).stderr
        assert "no physics or automation worker" in stderr
