"""The ways to log in besides a password, against a real broker."""

import base64
import json
import os
import time

import nkeys
import pytest

from perilune import Unreachable
from perilune_shared.wire.broker import Broker
from perilune_shared.wire.connection import connect


def new_key(prefix):
    return nkeys.from_seed(nkeys.encode_seed(os.urandom(32), prefix))


def jwt(issuer, subject, kind, **claims):
    def encoded(data):
        return base64.urlsafe_b64encode(data).rstrip(b"=")

    names = {"iss": issuer.public_key.decode(), "sub": subject.public_key.decode(), "name": kind}
    body = {**names, "iat": int(time.time()), "nats": {"type": kind, "version": 2, **claims}}
    signed = b".".join(encoded(json.dumps(part).encode()) for part in ({"typ": "JWT", "alg": "ed25519-nkey"}, body))
    return (signed + b"." + encoded(issuer.sign(signed))).decode()


async def require_only(admitted, refused, secret):
    async with connect(admitted, "test") as connection:
        assert connection.client.is_connected
    with pytest.raises(Unreachable, match="refused the credentials") as error:
        async with connect(refused, "test"):
            pass
    assert secret not in f"{error.value} {refused!r}"


async def test_a_token(start_nats):
    url = start_nats("authorization { token: sesame }").url
    await require_only(Broker(url, token="sesame"), Broker(url, token="barley"), "barley")
    await require_only(Broker(url.replace("//", "//sesame@")), Broker(url.replace("//", "//barley@")), "barley")


async def test_a_credentials_file(start_nats, tmp_path):
    operator, user = new_key(nkeys.PREFIX_BYTE_OPERATOR), new_key(nkeys.PREFIX_BYTE_USER)
    account, system, stranger = (new_key(nkeys.PREFIX_BYTE_ACCOUNT) for _ in range(3))
    unlimited = {"subs": -1, "data": -1, "payload": -1}
    for name, issuer in [("known", account), ("unknown", stranger)]:
        sections = {"NATS USER JWT": jwt(issuer, user, "user", **unlimited), "USER NKEY SEED": user.seed.decode()}
        blocks = [f"-----BEGIN {title}-----\n{text}\n------END {title}------\n" for title, text in sections.items()]
        (tmp_path / name).write_text("\n".join(blocks))
    accounts = [
        f"{one.public_key.decode()}: '{jwt(operator, one, 'account', limits={**unlimited, 'conn': -1})}'"
        for one in (account, system)
    ]
    url = start_nats(
        f"operator: '{jwt(operator, operator, 'operator')}', system_account: {system.public_key.decode()}\n"
        f"resolver: MEMORY, resolver_preload {{ {', '.join(accounts)} }}"
    ).url
    known, unknown = (Broker(url, creds=tmp_path / name) for name in ("known", "unknown"))
    await require_only(known, unknown, user.seed.decode())
