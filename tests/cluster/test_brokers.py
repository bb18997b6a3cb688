"""Streams and connections, on a lone nats-server and on a cluster of three."""

import asyncio
import json
from contextlib import AsyncExitStack
from types import SimpleNamespace

import pytest
from benchmarks import chaos
from benchmarks.brokers import BrokerCluster
from structlog.testing import capture_logs

from commands import perilune as command
from live.stacks import until
from perilune._client.channel import Channel
from perilune_scheduler.gateway.server import Gateway
from perilune_shared.wire import subjects
from perilune_shared.wire.broker import Broker, Unreachable
from perilune_shared.wire.bus import NoSubscriber, Unanswered
from perilune_shared.wire.connection import connect
from perilune_shared.wire.failover import watch_leader, watch_store
from perilune_shared.wire.jetstream import jetstream_store
from perilune_shared.wire.nats_bus import open_bus
from perilune_shared.wire.public import Refused
from perilune_shared.wire.store import Conflict, RetryingLog, StoreFault
from perilune_shared.world.errors import InputError

JOURNAL = "perilune-default-journal"


def journal(bus, world="default", replicas=None):
    return RetryingLog(jetstream_store(bus, world, replicas).journal)


async def make_journal(bus, world, **settings):
    name = f"perilune-{world}-journal"
    config = {"name": name, "subjects": [subjects.log(world, "journal")], **settings}
    answer = await bus.exchange(f"$JS.API.STREAM.CREATE.{name}", json.dumps(config).encode(), 30)
    assert "error" not in json.loads(answer)


@pytest.fixture
def cluster(tmp_path):
    with BrokerCluster(tmp_path) as brokers:
        yield brokers


@pytest.mark.parametrize(
    ("url", "servers", "login"),
    [
        ("a,b:5, nats://c:6", ["nats://a:4222", "nats://b:5", "nats://c:6"], "client"),
        ("tls://[::1]:1,tls://[::1]:1", ["tls://[::1]:1"], "client"),
        ("nats://a:1,nats://ada:hunter2@b:2", ["nats://ada:hunter2@a:1", "nats://ada:hunter2@b:2"], "ada"),
        ("nats://ada:hunter,2@a:1", ["nats://ada:hunter,2@a:1"], "ada"),
        ("hunter2@a:1,b:2", ["nats://hunter2@a:1", "nats://hunter2@b:2"], "client"),
    ],
)
def test_urls_are_split_at_commas_and_share_their_credentials(url, servers, login):
    broker = Broker(url)
    assert (list(broker.servers), broker.login) == (servers, login)
    assert "hunter" not in repr(broker)


@pytest.mark.parametrize("url", ["a,", "a,,b", "a,http://b", "nats://ada:hunter2@a,nats://bob:hunter3@b"])
def test_a_bad_list_of_urls_is_refused_without_being_quoted(url):
    with pytest.raises(InputError) as refusal:
        Broker(url)
    assert "hunter" not in str(refusal.value)


async def test_one_server_that_is_up_is_enough(start_nats):
    up, down = start_nats(), start_nats()
    down.kill()
    both = Broker(f"{down.url},{up.url}")
    for _ in range(8):  # they are tried in a random order
        async with connect(both, "test") as connection:
            assert connection.client.connected_url.port == up.port
    up.kill()
    with pytest.raises(Unreachable, match=f"{both.address}: connection refused"):
        async with connect(both, "test"):
            pass


async def test_nobody_is_said_to_be_gone_just_after_the_broker_was(nats_server, broker):
    async with open_bus(broker, "test") as bus, asyncio.timeout(60):
        with pytest.raises(NoSubscriber):
            await bus.request("nobody", 1, 30)
        back = asyncio.Event()
        bus.connection.on_interruption.append(lambda: bus.client.is_connected and back.set())
        nats_server.kill()
        nats_server.start()
        await back.wait()
        with pytest.raises(Unanswered) as silence:
            await bus.request("nobody", 1, 30)
        assert not isinstance(silence.value, NoSubscriber)


async def test_a_stream_that_cannot_serve_is_refused_with_what_is_wrong(broker):
    faults = {
        "subjects must include perilune.internal.w0.store.journal": {"subjects": None},
        "retention is by interest": {"retention": "interest"},
        "no_ack must be off": {"no_ack": True},
        "deny_purge must be off": {"deny_purge": True},
    }
    async with open_bus(broker, "test") as bus:
        for number, (fault, settings) in enumerate(faults.items()):
            await make_journal(bus, f"w{number}", **settings)
            with pytest.raises(StoreFault, match=f"perilune-w{number}-journal exists and cannot be used: .*{fault}"):
                await journal(bus, f"w{number}").span()
        await journal(bus).span()
        with pytest.raises(StoreFault, match="num_replicas is 1, and --replicas asks for 3"):
            await journal(bus, replicas=3).span()
        with pytest.raises(StoreFault, match="--replicas 3 needs a cluster"):
            await journal(bus, "new", replicas=3).span()
    stderr = command("worker", "scheduler", "--nats", broker.url, "--world", "w0", status=3).stderr
    assert "subjects must include" in stderr


@pytest.mark.parametrize(
    ("settings", "warning"),
    [
        ({"subjects": ["perilune.*.default.store.journal"], "max_bytes": 10**6, "discard": "new"}, None),
        ({"storage": "memory"}, "kept in memory"),
        ({"max_age": 10**12}, "max_age lets the broker delete"),
        ({"max_bytes": 10**6}, "max_bytes lets the broker delete"),
        ({"max_msg_size": 1_000}, "max_msg_size is under"),
    ],
)
async def test_a_stream_that_can_serve_is_used_and_any_risk_is_logged_once(broker, settings, warning):
    async with open_bus(broker, "test") as bus:
        await make_journal(bus, "default", **settings)
        with capture_logs() as logs:
            log = journal(bus)
            assert (await log.span(), await log.append(b"a", after=0), await log.span()) == (range(0), 1, range(1, 2))
    assert [warning in entry["cause"] for entry in logs] == [True] * bool(warning)


async def test_a_replica_that_restarts_keeps_what_a_trim_kept(cluster, monkeypatch):
    monkeypatch.setattr("perilune_shared.wire.jetstream._DELETIONS_AT_ONCE", 2)
    async with open_bus(Broker(cluster.urls("test")), "test") as bus, asyncio.timeout(120):
        log = journal(bus)
        for number in range(10):
            await log.append(b"%d" % number, after=number)
        await log.trim(6)
        leader = cluster.await_leaders()[JOURNAL]
        follower = next(name for name in cluster.names if name != leader)
        until(lambda: cluster.streams(follower)[JOURNAL]["state"]["first_seq"] == 6)
        cluster.servers[follower].kill()
        cluster.servers[follower].start()
        await log.append(b"10", after=10)
        until(lambda: cluster.streams(follower).get(JOURNAL, {"state": {}})["state"].get("last_seq") == 11)
        assert [cluster.streams(name)[JOURNAL]["state"]["first_seq"] for name in (leader, follower)] == [6, 6]
        assert (await log.read(5), await log.read(6)) == (None, b"5")


async def test_a_leader_that_is_cut_off_misleads_nobody_and_its_clients_move_on(cluster):
    async with AsyncExitStack() as stack, asyncio.timeout(180):
        first = await stack.enter_async_context(open_bus(Broker(cluster.urls("test")), "test"))
        await journal(first).append(b"before", after=0)
        cut_off = cluster.await_leaders()[JOURNAL]
        others = [name for name in cluster.names if name != cut_off]

        async def on(names, **watch):
            """A bus that is connected to the first of these servers, and knows the rest."""
            urls = cluster.urls("test", names).split(",")
            bus = await stack.enter_async_context(open_bus(Broker(urls[0]), "test", **watch))
            bus.client.set_server_pool([*urls[1:], urls[0]])
            return bus

        majority, scheduler = await on(others[:1]), await on([cut_off, *others], watch=watch_store)
        worker, client = await on([cut_off, *others], watch=watch_leader), await on([cut_off, *others])
        heard = asyncio.Queue()
        await worker.subscribe(subjects.leader_heartbeat("default"), heard.put)
        await majority.subscribe(subjects.control("default"), lambda _: asyncio.sleep(0, "here"))
        stale = journal(scheduler)
        assert await stale.read(1) == b"before"

        cluster.network.partition(cut_off, others)

        async def lead():
            while True:
                await majority.publish(subjects.leader_heartbeat("default"), "alive")
                await asyncio.sleep(0.2)

        async def ask():
            while True:
                try:
                    return await client.request(subjects.control("default"), "where?", 1)
                except Unanswered:
                    await asyncio.sleep(0.1)

        stack.callback(asyncio.create_task(lead()).cancel)
        # The old leader says at once that there is no such entry, and takes the write that it can never commit.
        reading, writing = asyncio.create_task(stale.read(2)), asyncio.create_task(stale.append(b"lost", after=2))
        asking = asyncio.create_task(ask())
        assert await journal(majority).append(b"second", after=1) == 2
        if await writing == 3:  # through another server, by now
            with pytest.raises(Conflict):
                await journal(majority).append(b"third", after=2)
        assert (await reading, await asking, await heard.get()) == (b"second", "here", "alive")


async def test_a_gateway_that_may_have_been_replaced_gives_no_final_refusal(broker):
    info = SimpleNamespace(state="running", world_id="w", cursor=3, oldest_cursor=0)
    behind, current = SimpleNamespace(info=lambda: info), asyncio.Event()
    async with connect(broker, "scheduler") as own, connect(broker, "client") as client:
        gateway = Gateway(own.client, "default", behind, None, None, current.is_set)
        serving = asyncio.create_task(gateway.serve())
        await (channel := Channel(client)).open()
        asking = asyncio.create_task(channel.ask("events", {"cursor": 5}, patience=60))
        await asyncio.to_thread(until, lambda: gateway.answered["events", "unavailable"] >= 2, 30)
        current.set()
        with pytest.raises(Refused, match="cursor: 5 is not of this world"):
            await asking
        serving.cancel()


def test_a_sample_of_the_campaign_loses_no_order_and_repeats_no_event():
    faults = [("kill", "physics"), ("partition", "scheduler"), ("freeze", "automation"), ("kill", "broker")]
    outcome = chaos.measure(faults)
    assert outcome.differences == [] and outcome.orders > 20 and len(outcome.outages) == len(faults)
