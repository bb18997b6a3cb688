"""The bus and its connection, against a real nats-server."""

import asyncio
import random
import struct
import subprocess

import pytest

from perilune._cluster.server import find_server
from perilune_shared.wire.broker import Broker, Unreachable
from perilune_shared.wire.bus import Failed, Unanswered
from perilune_shared.wire.codec import decode, encode
from perilune_shared.wire.nats_bus import open_bus
from perilune_shared.world.errors import InputError

USERS = """authorization { users = [
  {user: pilot, password: hunter2, permissions: {publish: {deny: "secret"}}}
] }"""


async def echo(message):
    return message


async def test_a_message_past_every_limit_of_the_broker_goes_there_and_back(broker):
    big = random.Random(1).randbytes(2**20) * 70  # the broker cuts off a reader that is 64 MiB behind
    async with open_bus(broker, "test") as bus:
        await bus.subscribe("echo", echo)
        assert await bus.request("echo", big, 60) == big
        assert not bus.connection.troubles


async def test_a_slow_handler_does_not_hold_up_the_next_message(broker):
    second = asyncio.Event()

    async def handler(number):
        await second.wait() if number == 1 else second.set()
        return number

    async with open_bus(broker, "test") as bus:
        await bus.subscribe("slow", handler)
        assert await asyncio.gather(bus.request("slow", 1, 30), bus.request("slow", 2, 30)) == [1, 2]


async def test_bad_frames_are_answered_and_counted(broker):
    header = struct.Struct("!BQHH").pack
    frames = {
        b"": "version 1",
        header(2, 0, 0, 1) + encode(1): "version 1",
        header(1, 0, 0, 1) + b"\xc1": "not a message",
        header(1, 0, 0, 65_535) + bytes(500_000): "over the limit",
    }
    async with open_bus(broker, "test") as bus:
        await bus.subscribe("echo", echo)
        for frame, cause in frames.items():
            assert cause in decode((await bus.exchange("echo", frame, 30))[13:]).cause
        assert bus.connection.troubles == {"malformed": 4}
        assert await bus.request("echo", "still here", 30) == "still here"


async def test_what_a_handler_raises_reaches_the_caller(broker):
    async def handler(bad_input):
        raise InputError("no such ship") if bad_input else ZeroDivisionError("oops")

    async with open_bus(broker, "test") as bus:
        await bus.subscribe("raise", handler)
        with pytest.raises(InputError, match="no such ship"):
            await bus.request("raise", True, 30)
        with pytest.raises(Failed, match="ZeroDivisionError: oops"):
            await bus.request("raise", False, 30)
        with pytest.raises(Unanswered):
            await bus.request("nobody", 1, 30)


async def test_it_rides_out_a_restart_of_the_broker(nats_server, broker):
    async with open_bus(broker, "test") as bus, asyncio.timeout(60):
        await bus.subscribe("echo", echo)
        nats_server.kill()
        with pytest.raises(Unanswered):
            await bus.request("echo", 1, 600)
        nats_server.start()
        while True:
            try:
                assert await bus.request("echo", 2, 30) == 2
                break
            except Unanswered:
                await asyncio.sleep(0.05)


async def test_refusals_give_their_cause_and_never_the_password(start_nats):
    server = start_nats(USERS)
    async with open_bus(Broker(server.url.replace("//", "//pilot:hunter2@")), "test") as bus:
        assert "hunter2" not in repr(bus.connection.broker)
        with pytest.raises(Unreachable, match='permissions violation for publish to "secret"'):
            await bus.request("secret", 1, 600)
    wrong = Broker(server.url.replace("//", "//pilot:hunter3@"))
    with pytest.raises(Unreachable, match="refused the credentials") as refusal:
        async with open_bus(wrong, "test", wait=True):
            pass
    assert "hunter" not in str(refusal.value)
    server.kill()
    with pytest.raises(Unreachable, match="connection refused"):
        async with open_bus(wrong, "test"):
            pass


async def test_tls_with_a_client_certificate(start_nats, nats_server, tmp_path):
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -days 1"
    names = ["-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([*request.split(), *names, "-out", cert, "-keyout", key], check=True, capture_output=True)
    server = start_nats(f'tls {{ cert_file: "{cert}", key_file: "{key}", ca_file: "{cert}", verify: true }}')
    async with open_bus(Broker(server.url, tls_ca=cert, tls_cert=cert, tls_key=key), "test") as bus:
        await bus.subscribe("echo", echo)
        assert await bus.request("echo", 1, 30) == 1
    for refused in (Broker(server.url), Broker(server.url, tls_ca=cert), Broker(nats_server.url, tls_ca=cert)):
        with pytest.raises(Unreachable):
            async with open_bus(refused, "test"):
                pass


@pytest.mark.parametrize("url", ["http://localhost", "nats://u:hunter/2@localhost", "nats://u:hunter2", "nats://"])
def test_a_bad_url_is_refused_without_being_quoted(url):
    with pytest.raises(InputError, match="HOST:PORT") as refusal:
        Broker(url)
    assert "hunter" not in str(refusal.value)


def test_settings_come_from_the_environment_unless_given(monkeypatch):
    monkeypatch.setenv("PERILUNE_NATS", "localhost")
    monkeypatch.setenv("PERILUNE_WORLD", "mars")
    broker = Broker.from_environment(world="venus", token=None)
    assert (broker.address, broker.world) == ("nats://localhost:4222", "venus")
    with pytest.raises(InputError, match="a world's name"):
        Broker(world="a.>")


def test_a_missing_server_says_how_to_get_one(monkeypatch):
    monkeypatch.setattr("shutil.which", lambda *_, **__: None)
    with pytest.raises(Unreachable, match="apt install nats-server"):
        find_server()
