"""What reaches a subscriber, whatever another client has sent."""

import random

import pytest

from perilune_shared.wire.nats_client import NatsClient, is_inbox


@pytest.mark.parametrize("subject", [b"_INBOX.a", b"_INBOX.Zo%C3%AB.Xh3k.12", b"_INBOX.a-b_c." + b"x" * 1_500])
def test_inboxes(subject):
    assert is_inbox(subject)


@pytest.mark.parametrize(
    "subject",
    [
        *(b"", b"_INBOX", b"_INBOX.", b"_INBOX..a", b"_INBOXES.a", b"a._INBOX.b", b"$JS.API.STREAM.DELETE.a"),
        *(b"_INBOX.>", b"_INBOX.*.a", b"_INBOX.a b", b"_INBOX.a\n", b"_INBOX.\xeb", b"_INBOX." + b"x" * 4_000),
    ],
)
def test_subjects_that_are_not_inboxes(subject):
    assert not is_inbox(subject)


@pytest.mark.parametrize("seed", range(20))
async def test_messages_of_any_bytes_are_read_in_order_however_the_stream_is_cut(seed, monkeypatch):
    chance, client, stream, expected, read = random.Random(seed), NatsClient(), b"", [], []

    def token():
        return bytes(chance.choices(b"ab.\x0b\x0c\r\x00\xeb\xff7", k=chance.randint(1, 6)))

    for sid in range(50):
        subject, reply = token(), chance.choice([b"", b"_INBOX.a.1", token()])
        headers = chance.choice([b"", b"NATS/1.0", b"NATS/1.0 \xff\xff\xff \xff\r\n\r\n", chance.randbytes(20)])
        data = chance.choice([b"", b"\r\nMSG a 1 0\r\n\r\n", chance.randbytes(300)])
        sizes = [b"%d" % len(headers)] * bool(headers) + [b"%d" % len(headers + data)]
        line = [b"HMSG" if headers else b"MSG", subject, b"%d" % sid, *[reply] * bool(reply), *sizes]
        stream += b" ".join(line) + b"\r\n" + headers + data + b"\r\n" + b"+OK\r\n" * chance.randint(0, 1)
        expected.append((sid, subject.decode(errors="replace"), reply * (reply == b"_INBOX.a.1"), data, b""))

    async def take(sid, subject, *rest):
        read.append((sid, subject.decode(), *rest))

    monkeypatch.setattr(client, "_process_msg", take)
    while stream:
        size = chance.choice([1, 7, 500])
        await client._ps.parse(stream[:size])
        stream = stream[size:]
    assert read == expected
