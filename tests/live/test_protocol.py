"""The protocol as docs/protocol.md gives it. Nothing here uses Perilune's client or its encoding."""

import asyncio
import random
import re
import subprocess
import sys
from typing import get_args

import msgpack
import nats
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from commands import environment
from live.stacks import ROOT, examples
from perilune_shared.wire import public, requests, subjects

PAGE = (ROOT / "docs/protocol.md").read_text()
REQUEST = "perilune.v1.default.request"


@pytest.fixture
async def raw(url):
    async with await nats.connect(url) as connection:
        yield connection


async def ask(raw, subject, request=b""):
    data = request if isinstance(request, bytes) else msgpack.packb(request)
    return msgpack.unpackb((await raw.request(subject, data, timeout=60)).data)


def test_the_pages_client_flies_a_ship_with_only_nats_and_msgpack(url):
    [program] = examples("protocol.md")
    assert re.findall(r"^(?:import|from) (\w+)", program, re.MULTILINE) == ["asyncio", "os", "re", "msgpack", "nats"]
    variables = environment()
    printed = subprocess.check_output([sys.executable, "-c", program], env=variables, text=True, timeout=120)
    assert f"It prints `{printed.strip()}`" in PAGE


async def test_the_page_names_every_verb_key_and_code(raw):
    keys = [key for request in requests.VERBS.values() for key in request.model_fields]
    for word in [*requests.VERBS, *keys, *get_args(public.Code), *await ask(raw, f"{REQUEST}.info")]:
        assert re.search(rf"`[^`\n]*\b{word}\b[^`\n]*`", PAGE), word


def test_the_pages_tokens():
    table = re.findall(r"^\| `([^`]+)` \| `([\w%-]+)` \|$", PAGE, re.MULTILINE)
    assert len(table) == 3 and all(subjects.token(name) == token for name, token in table)


names = st.text(st.characters(exclude_categories=["Cs"]), min_size=1, max_size=30).filter(str.strip)


@settings(derandomize=True, deadline=None)
@given(st.none() | names, names)
def test_any_address_is_two_plain_tokens_that_read_back(owner, ship):
    tokens = subjects.Address(owner, ship).tokens
    assert re.fullmatch(r"(~|[A-Za-z0-9_%-]+)\.[A-Za-z0-9_%-]+", tokens)
    read = subjects.Address.from_tokens(*tokens.split("."))
    assert read.tokens == tokens and (read.owner is None) == (owner is None)


async def test_what_is_malformed_oversized_or_of_another_version_is_answered_and_counted(raw, stack):
    wait = {"id": "a", "order": {"type": "wait", "duration": 1}}
    cases = [
        ("perilune.v2.default.request.info", b"", "unknown_version"),
        (f"{REQUEST}.teleport", b"", "unknown_request"),
        (f"{REQUEST}.info", b"\xc1", "malformed"),
        (f"{REQUEST}.info", b'{"json": true}', "malformed"),
        (f"{REQUEST}.info", [1, 2], "malformed"),
        (f"{REQUEST}.info", b"\x91" * 100_000, "malformed"),
        (f"{REQUEST}.info", b"\xdd\xff\xff\xff\xff", "malformed"),
        (f"{REQUEST}.find", b"\x81\xa4ship\xa1\xff", "malformed"),
        (f"{REQUEST}.find", {"ship": msgpack.ExtType(1, b"")}, "malformed"),
        (f"{REQUEST}.find", {"ship": "x" * 900_000}, "oversized"),
        (f"{REQUEST}.find", {"shp": "eagle"}, "invalid"),
        (f"{REQUEST}.info.extra", b"", "malformed"),
        (f"{REQUEST}.order", wait, "malformed"),
        (f"{REQUEST}.order.%61da.eagle", wait, "malformed"),
        (f"{REQUEST}.order.ada%20.eagle", wait, "malformed"),
        (f"{REQUEST}.order.ada.%FF", wait, "malformed"),
        (f"{REQUEST}.order.~.eagle", wait, "wrong_owner"),
        (f"{REQUEST}.order.ada.eagle", {"order": wait["order"]}, "invalid"),
        (f"{REQUEST}.part", {"ticket": "none", "index": 0}, "expired"),
    ]
    for subject, request, code in cases:
        answer = await ask(raw, subject, request)
        assert (answer["ok"], answer["code"]) == (False, code), (subject, answer)
    await raw.publish(f"{REQUEST}.stop")
    await raw.publish(f"{REQUEST}.stop", reply="elsewhere")
    assert (await ask(raw, f"{REQUEST}.info"))["state"] == "running"
    for code in {"no_inbox"} | {code for *_, code in cases}:
        expected = 2 if code == "no_inbox" else sum(case[2] == code for case in cases)
        assert stack.metric("scheduler", "perilune_requests_total", outcome=code) == expected


async def test_a_subject_in_latin_1_is_answered(stack, url):
    reader, writer = await asyncio.open_connection("127.0.0.1", stack.server.port)
    writer.write(b'CONNECT {"verbose":false}\r\nSUB _INBOX.a 1\r\n')
    writer.write(f"PUB {REQUEST}.cancel.Zoë.eagle _INBOX.a 0\r\n\r\n".encode("latin-1"))
    await asyncio.wait_for(reader.readuntil(b"malformed"), 60)
    writer.close()


async def test_requests_with_a_random_value_in_them_never_find_a_fault_in_the_gateway(raw, stack):
    orbit = {"body": "Luna", "altitude": 1e5, "inclination": {"min": 0, "max": 9}}
    burn = {"type": "burn", "delta_v": 1, "direction": [1, 0, 0], "at": {"time": 5}}
    rule = {"when": [{"field": "time", "op": ">", "value": 5}], "then": [burn]}
    sound = {
        "order.ada.eagle": {"order": burn, "interrupt": True},
        "set.ada.eagle": {"fuel": 5, "rules": [rule]},
        "cancel.ada.eagle": {"order": "0"},
        "spawn": {"fleets": [{"name": "f", "count": 2, "seed": 1, "owner": "o", "orbit": orbit, "orders": [burn]}]},
    }
    odd = [None, True, -1, 0, 2**64 - 1, 1e308, float("nan"), "", "\0", "1,5 km", "min", [], [[]], {}, {"min": {}}]
    chance = random.Random(5)

    def spoiled(value):
        if not isinstance(value, dict | list) or chance.random() < 0.15:
            return chance.choice(odd)
        changed, key = value.copy(), chance.choice(list(value) if isinstance(value, dict) else range(len(value)))
        changed[key] = spoiled(value[key])
        return changed

    await ask(raw, f"{REQUEST}.pause")
    for number in range(300):
        verb = chance.choice(list(sound))
        request = spoiled({"id": str(number), **sound[verb]})
        answer = await ask(raw, f"{REQUEST}.{verb}", request)
        assert answer["ok"] or answer["code"] not in ("internal", "unavailable"), (request, answer)
        assert "Error" not in answer.get("message", ""), (request, answer)
    assert (await ask(raw, f"{REQUEST}.status"))["ok"]
    assert stack.metric("scheduler", "perilune_recoveries_total") == 0
