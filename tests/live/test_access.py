"""The users of deploy/nats.conf, over TLS, on a real broker."""

import asyncio
import secrets
import struct
import subprocess
from contextlib import aclosing
from dataclasses import replace

import pytest
from benchmarks.workers import ROLES

import perilune
from commands import COMMAND, environment
from live.stacks import ABOVE_LUNA, ROOT, launch, running_stack
from perilune._cluster.remote import fly_remotely
from perilune_shared.wire import subjects
from perilune_shared.wire.broker import Broker
from perilune_shared.wire.connection import connect
from perilune_shared.wire.jetstream import jetstream_store
from perilune_shared.wire.nats_bus import open_bus

PASSWORDS = {user: secrets.token_hex(16) for user in (*ROLES, "operator", "player")}
BURN = {"type": "burn", "delta_v": 5}


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tls")
    making = (
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=broker -keyout key -out crt"
    )
    names = ["-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run(["openssl", *making.split(), *names], cwd=folder, check=True, capture_output=True)
    return folder / "crt"


@pytest.fixture(scope="module")
def secured(tmp_path_factory, certificate):
    config = [f"{user.upper()}_PASSWORD: '{password}'" for user, password in PASSWORDS.items()]
    config += [f'tls {{ cert_file: "{certificate}", key_file: "{certificate.with_name("key")}" }}']
    config += [(ROOT / "deploy/nats.conf").read_text()]

    def options(role):
        return ["--user", role, "--password", PASSWORDS[role], "--tls-ca", str(certificate)]

    with running_stack(tmp_path_factory.mktemp("secured"), "\n".join(config), options) as stack:
        yield stack
        logs = "".join(worker.log for worker in stack.pool.workers)
    assert "flying" in logs and "permissions violation" not in logs.lower()
    assert not any(password in logs for password in PASSWORDS.values())


@pytest.fixture
def login(secured, certificate):
    def broker_of(user):
        return Broker(secured.server.url, user=user, password=PASSWORDS[user], tls_ca=certificate)

    ships = [{"name": "mine", "owner": "player"}, {"name": "theirs", "owner": "rival"}, {"name": "stray"}]
    asyncio.run(launch(broker_of("operator"), {"ships": [{**ship, **ABOVE_LUNA} for ship in ships]}))
    return broker_of


async def test_a_player_orders_their_own_ship_and_reads_everything(login):
    async with perilune.Client(login("player")) as player:
        receipt = await player.order("mine", BURN)
        assert (await player.outcome("mine", receipt.id))["outcome"] == "completed"
        await player.cancel("mine")
        async with aclosing(player.telemetry(["theirs"])) as frames, aclosing(player.events(cursor=0)) as events:
            assert ((await anext(frames))["owner"], (await anext(events))["ship"]) == ("rival", "mine")


async def test_a_player_cannot_order_anothers_ship_or_control_the_world(login):
    async with perilune.Client(login("player")) as player:
        before = await player.status()
        for request, code in [
            (player.order("theirs", BURN), "forbidden"),
            (player.order("stray", BURN), "forbidden"),
            (player.order("theirs", BURN, owner="player"), "wrong_owner"),
            (player.cancel("theirs", owner="player"), "wrong_owner"),
            (player.set("mine", fuel=1), "forbidden"),
            (player.despawn("mine"), "forbidden"),
            (player.spawn([{"name": "more", "owner": "player", **ABOVE_LUNA}]), "forbidden"),
            (player.speed(5), "forbidden"),
            (player.pause(), "forbidden"),
            (player.stop(), "forbidden"),
        ]:
            with pytest.raises(perilune.Refused) as refused:
                await request
            assert refused.value.code == code
        assert await player.status() == before
    with pytest.raises(perilune.Unreachable, match="refused this user"):
        await launch(login("player"), {})


@pytest.mark.parametrize("user", ["player", "operator"])
async def test_neither_a_player_nor_the_operator_can_steer_or_publish_state(login, secured, user):
    physics = secured.pool.of("physics")[0].logged("ready")[0]["worker"]
    async with open_bus(login(user), user) as bus:
        for subject in [
            subjects.worker("default", "physics", physics),
            "_INBOX.physics.any.1",  # where steering commands go
            "_INBOX.scheduler.any.1",  # and where state does
            subjects.telemetry("default", subjects.Address("player", "mine")),
            subjects.log("default", "journal"),
            subjects.leader_heartbeat("default"),
            "$JS.API.STREAM.INFO.perilune-default-journal",
        ]:
            with pytest.raises(perilune.Unreachable, match="violation for publish"):
                await bus.request(subject, None, 30)


async def test_a_player_cannot_read_what_is_not_theirs(login):
    async with connect(login("player"), "player") as connection:
        for subject in (private := ["_INBOX.operator.>", "perilune.internal.>", "perilune.v1.default.request.>"]):
            await connection.client.subscribe(subject)
        await connection.client.request(subjects.request("default", "info"), timeout=30)
        assert set(connection.denials) == {subject.lower() for subject in private}


async def test_no_user_can_have_a_worker_answer_anywhere_but_an_inbox(login, secured):
    names = {role: secured.pool.of(role)[0].logged("ready")[0]["worker"] for role in ROLES}
    heard_by_a_worker = {
        "automation": subjects.worker_heartbeat("default"),
        "physics": subjects.worker("default", "automation", names["automation"]),
        "operator": subjects.control("default"),
        "player": subjects.request("default", "info"),
    }
    # A part of a message is acknowledged, and anything else here is refused, which is an answer too.
    payloads = [struct.pack("!BQHH", 1, 7, 0, 2) + b"part", b"rubbish"]
    replies = ["$JS.API.STREAM.DELETE.perilune-default-journal", subjects.log("default", "journal"), "_INBOX.>"]
    async with open_bus(login("scheduler"), "scheduler") as inspector, perilune.Client(login("operator")) as operator:
        await operator.pause()
        journal = jetstream_store(inspector, "default").journal
        before = await journal.span()
        for user, subject in heard_by_a_worker.items():
            async with open_bus(login(user), user) as bus:
                for reply in replies:
                    for payload in payloads:
                        await bus.client.publish(subject, payload, reply)
                assert await bus.exchange(subject, b"rubbish", 30)  # by when the others have been dealt with
        assert await journal.span() == before
        await operator.order("mine", BURN)


async def test_no_message_from_a_player_stops_the_gateway_reading(login, secured):
    info, order = subjects.request("default", "info").encode(), b"perilune.v1.default.request.order.player."
    headers = [b"NATS/1.0", b"NATS/1.0 \xff\xff\xff\r\n\r\n", b"NATS/1.0 200 \xff\r\n\r\n", b"x", b"\r\n"]
    messages = [b"HPUB %s _INBOX.player.a %d %d\r\n%s\r\n" % (info, len(one), len(one), one) for one in headers]
    for odd in (b"a\x0cb", b"a\x0b1", b"a\rb", b"\xeb", b"x" * 3_900):
        messages += [b"PUB %s _INBOX.player.a 0\r\n\r\n" % (order + odd), b"PUB %s _INBOX.%s 0\r\n\r\n" % (info, odd)]
    async with connect(login("player"), "player") as connection:
        await connection.client.request(info.decode(), timeout=30)
        for message in messages:
            await connection.client._send_command(message)
            await connection.client.request(info.decode(), timeout=30)  # it is asked once, so a lost one fails
    assert not secured.pool.of("scheduler")[0].logged("lost the broker")


async def test_the_operator_runs_the_world_with_messages_of_many_frames(login):
    orbit = {"body": "Luna", "altitude": {"min": 1e5, "max": 2e5}, "inclination": {"min": 0, "max": 90}}
    scenario = perilune.load({"world": {"duration": 10}, "fleets": [{"name": "f", "count": 30_000, "orbit": orbit}]})
    result = await fly_remotely(scenario, login("operator"), replace=True, shards=1)
    assert result.digest == perilune.run(scenario).digest


async def test_the_operator_plays_a_recording_that_a_player_can_follow(login, tmp_path):
    ships = [{"name": "ghost", "orders": [BURN], **ABOVE_LUNA}]
    flown = perilune.run({"ships": ships}, record=tmp_path / "flight.mcap")
    operator = login("operator")
    variables = environment(PERILUNE_USER="operator", PERILUNE_PASSWORD=operator.password)
    options = ["--nats", operator.url, "--tls-ca", operator.tls_ca, "--keep-alive"]
    with subprocess.Popen(
        [*COMMAND, "replay", tmp_path / "flight.mcap", *options], env=variables, stderr=subprocess.PIPE
    ) as replay:
        try:
            replay.stderr.readline()
            async with perilune.Client(replace(login("player"), world="replay")) as player:
                assert (await player.outcome("ghost", "ghost-1"))["delta_v"] == flown.ships["ghost"].delta_v
                async with aclosing(player.telemetry(["ghost"])) as frames:
                    assert (await anext(frames))["name"] == "ghost"
        finally:
            replay.kill()


def test_a_refusal_exits_3_and_shows_no_password(login, command, certificate):
    player = login("player")
    trusting, url = ["--tls-ca", certificate], player.url.replace("//", f"//player:{player.password}@")
    assert "mine" in command("status", "--nats", url, *trusting)
    for arguments, cause in [
        (["stop", "--nats", url, *trusting], "refused this user"),
        (["status", "--nats", url.replace("player:", "operator:"), *trusting], "refused the credentials"),
        (["status", "--nats", player.url, *trusting], "refused the credentials"),
        (["status", "--nats", url], "TLS failed"),
    ]:
        printed = command(*arguments, status=3)
        assert cause in printed and player.password not in printed
    assert player.password not in repr(vars(perilune.Client(replace(player, url=url))))
