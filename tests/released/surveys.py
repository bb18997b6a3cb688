"""Lists the public names of the code on the path, as a user can see them. `names.json` is the first release's list.

Each survey yields one line for each fact that a user's program may rely on. A line "X requires Y" is a demand on that
program instead, so a later release may drop it, and may not add one for the same X.
"""

import asyncio
import enum
import inspect
import json
import re
import subprocess
import sys
import tempfile
import typing
import urllib.request
from dataclasses import replace
from pathlib import Path

import msgpack
import nats
from prometheus_client.parser import text_string_to_metric_families

import perilune
from commands import environment
from commands import perilune as command
from perilune import guidance, matrix
from released.serving import ROLES, serving

ROOT = Path(perilune.__file__).parents[2]
LOW = {"body": "Luna", "altitude": "100 km"}
NEVER_BUILT_BY_USERS = (perilune.Client, perilune.Recording, perilune.Result, perilune.Scenario, guidance.Ship)


def arguments(name, function):
    for place, one in enumerate(one for one in inspect.signature(function).parameters.values() if one.name != "self"):
        if one.kind in (one.VAR_KEYWORD, one.VAR_POSITIONAL):
            yield f"{name} takes any {'keyword' if one.kind == one.VAR_KEYWORD else 'number of'} arguments"
            continue
        yield f"{name} takes {one.name}"
        if one.kind != one.KEYWORD_ONLY:
            yield f"{name} takes {one.name} in place {place}"
        if one.default is one.empty:
            yield f"{name} requires {one.name}"
        elif one.default is None or isinstance(one.default, str | float | int | tuple):
            yield f"{name} takes {one.name}={one.default!r}"


def members(name, thing):
    """Of a class or an instance, without those that it inherits from Python or pydantic."""
    kind = thing if inspect.isclass(thing) else type(thing)
    foreign = {key for base in kind.__mro__ if not base.__module__.startswith("perilune") for key in dir(base)}
    fields = {*getattr(kind, "__dataclass_fields__", ()), *getattr(kind, "model_fields", ())}
    for key in {*dir(thing), *fields} - foreign:
        if not key.startswith("_"):
            yield f"{name}.{key}"
            if inspect.isfunction(method := inspect.getattr_static(thing, key, None)):
                yield from arguments(f"{name}.{key}", method)
                if inspect.iscoroutinefunction(method):
                    yield f"{name}.{key} is awaited"
    yield from (f"{name}[{place}] is {key}" for place, key in enumerate(getattr(kind, "_fields", ())))


def exports():
    for module in (perilune, guidance, matrix):
        for key in module.__all__:
            name, thing = f"{module.__name__}.{key}", getattr(module, key)
            yield name
            if inspect.isfunction(thing):
                yield from arguments(name, thing)
            elif isinstance(thing, enum.EnumType):
                yield from (f"{name}.{word} = {member.value}" for word, member in thing.__members__.items())
            elif inspect.isclass(thing) and thing.__module__.startswith("perilune"):
                yield from members(name, thing)
                if issubclass(thing, Exception):
                    bases = [
                        base for base in thing.__mro__ if base.__module__ == "builtins" or base is perilune.InputError
                    ]
                    yield from (f"{name} is caught as {base.__name__}" for base in bases[:-2])
                if thing not in (*NEVER_BUILT_BY_USERS, guidance.Order, perilune.InputError, perilune.Unreachable):
                    yield from arguments(name, thing)


class Peek(guidance.Order):
    target: str


def returned_objects():
    """What the API hands to a user's program or maneuver."""
    ships = []

    def peek(order, state, ship):
        ships.append(ship)
        return state, guidance.Command(wake_time=5.0) if ship.time < 5.0 else guidance.Done()

    phases = {"peek": guidance.Phase(peek, 60)}
    maneuver = guidance.Maneuver("peek", Peek, int, lambda order, ship: guidance.Start(0, "peek"), phases)
    guidance.register(maneuver)
    ship = {"name": "ship", "orbit": LOW, "orders": [{"type": "peek", "target": "station"}]}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "flight.mcap")
        result = perilune.run({"ships": [ship], "stations": [{"name": "station", "orbit": LOW}]}, record=path)
        ship, recording = ships[0], perilune.open_recording(path)
        guidance.register(replace(maneuver, phases={"peek": guidance.Phase(lambda *_: (0, guidance.Done()), 60)}))
        verification = recording.verify()
        yield from (f"Recording.states has {key}" for key in recording.states("ship", [0.0]))
        for kind in ("csv", "jsonl"):
            line = recording.export(path.with_suffix(f".{kind}"), kind)[0].read_text().splitlines()[0]
            if kind == "csv":
                yield from (f"csv column {place} is {key}" for place, key in enumerate(line.split(",")))
            else:
                yield from (f"jsonl has {key}" for key in json.loads(line))
    things = {
        "Abort": guidance.Abort("code", "reason"),
        "Refused": perilune.Refused("invalid", "message"),
        "Trial": guidance.Trial(ship),
        "Ship": ship,
        "Ship.body": ship.body,
        "Ship.vehicle": ship.vehicle,
        "Ship.elements": ship.elements,
        "Ship.target()": ship.target("station"),
        "Recording": recording,
        "Recording.verify()": verification,
        "Recording.verify().difference": verification.difference,
        "Result": result,
        "Result.bodies[]": result.bodies["Luna"],
        "Result.body_revolutions()": result.body_revolutions("Luna"),
        "Result.stations[]": result.stations["station"],
        "Result.ships[]": result.ships["ship"],
        "Result.ships[].orbit": result.ships["ship"].orbit,
        "Result.ships[].orders[]": result.ships["ship"].orders[0],
        "Result.ships[].orders[].end_state": result.ships["ship"].orders[0].end_state,
    }
    for name, thing in things.items():
        yield from members(name, thing)


_ALL_HELP = """
import contextlib, io, json, re, runpy, sys

def show(*words):
    sys.argv[1:] = words
    with contextlib.redirect_stdout(io.StringIO()) as text, contextlib.suppress(SystemExit):
        runpy.run_module("perilune", run_name="__main__")
    return text.getvalue()

names = re.findall(r"(?m)^  ([a-z][a-z-]*)  ", show("--help"))
print(json.dumps({"help": {name: show(name, "--help") for name in names}, "examples": show("examples")}))
"""
"""One process asks for every page, which is much quicker than one for each."""


def commands():
    shown = json.loads(subprocess.check_output([sys.executable, "-c", _ALL_HELP], env=environment()))
    yield from (f"examples {name}" for name in re.findall(r"(?m)^[a-z][a-z-]+", shown["examples"]))
    for name, page in shown["help"].items():
        yield name
        usage = page.partition("\n\n")[0].partition("[OPTIONS]")[2].split()
        for place, word in enumerate(usage):
            yield f"{name} takes argument {place}"
            if word.startswith("{"):
                yield f"{name} requires argument {place}"
        for entry in re.split(r"\n(?=  -)", page.partition("\nOptions:")[2].partition("\n\n")[0])[1:]:
            heading, text = re.split(r"\s\s+", entry.strip())[0], " ".join(entry.split())
            value = "" if heading.split()[-1].startswith("-") else " VALUE"
            for flag in re.findall(r"(?<!\S)--?[a-z][a-z-]*", heading):
                yield f"{name} {flag}{value}"
                yield from (f"{name} {flag} reads {one}" for one in re.findall(r"env var: (\w+)", text))
                if "required]" in text:
                    yield f"{name} requires {flag}"


def scenario_keys():
    schema = json.loads(command("schema").stdout)

    def walk(path, node):
        if (reference := node.get("$ref")) and reference.endswith("/AnyOrder"):
            yield f"{path} is an order"
        elif reference:
            yield from walk(path, schema["$defs"][reference.rpartition("/")[2]])
        if "default" in node:
            yield f"{path} is by default {json.dumps(node['default'])}"
        yield from (f"{path} may be {word}" for word in node.get("enum", [node["const"]] if "const" in node else []))
        yield from (f"{path} requires {key}" for key in node.get("required", ()))
        for key, inner in node.get("properties", {}).items():
            if key not in ("min", "max", "mean", "sigma") or path == "quantity":
                yield f"{path}.{key}"
                yield from walk(f"{path}.{key}", inner)
        if path == "quantity" or not str(node.get("description")).startswith("A number in SI"):
            for inner in (*node.get("anyOf", ()), *node.get("oneOf", ())):
                yield from walk(path, inner)
        for key in ("items", "additionalProperties"):
            if isinstance(node.get(key), dict):
                yield from walk(f"{path}[]", node[key])

    yield from walk("scenario", schema)
    yield from walk("quantity", schema["$defs"]["Quantity"])
    for case in schema["$defs"]["AnyOrder"]["allOf"]:
        yield from walk(f"order {case['if']['properties']['type']['const']}", case["then"])


def keys(path, value):
    """Every key of some JSON. Ships and the like are listed as one, orders by their type, and events by their kind."""
    if isinstance(value, dict):
        by_name = path.endswith((".ships", ".stations", ".jumpgates", ".subjects", "result.bodies", "status.bodies"))
        for key, inner in value.items():
            yield (inner_path := f"{path}[]" if by_name else f"{path}.{key}")
            yield from keys(inner_path, inner)
    elif isinstance(value, list):
        for item in value:
            if isinstance(item, dict):
                yield from keys(f"{path}[{item.get('kind') or item.get('type') or ''}]", item)


def result_keys():
    orders = [
        {"type": "ascend"},
        {"type": "burn", "delta_v": 5, "at": {"true_anomaly": 90}},
        {"type": "change_orbit", "apoapsis_altitude": "80 km"},
        {"type": "circularize"},
        {"type": "steer", "attitude": "prograde", "duration": 5},
        {"type": "wait", "duration": 5},
        {"type": "transfer", "target_body": "Luna", "target_altitude": "300 km"},
        {"type": "rendezvous", "target": "station", "dock": True},
        {"type": "undock"},
        {"type": "dock"},
        {"type": "land", "target_lat": 0, "target_lon": 0},
    ]
    rule = {"when": [{"field": "time", "op": ">", "value": 0}], "then": [{"type": "wait", "duration": 1}]}
    ships = [
        {"name": "tourist", "landed": {"body": "Luna", "lat": 0, "lon": 0}, "orders": orders},
        {"name": "ruled", "orbit": LOW, "rules": [rule]},
        {
            "name": "dry",
            "orbit": LOW,
            "fuel": 1,
            "orders": [{"type": "steer", "throttle": 1, "attitude": "prograde", "duration": 9, "force": True}],
        },
        {"name": "falling", "state": {"body": "Luna", "position": [2e6, 0, 0], "velocity": [0, 0, 0]}},
        {"name": "leaving", "state": {"body": "Luna", "position": [2e6, 0, 0], "velocity": [5e4, 0, 0]}},
    ]
    fixed = {"stations": [{"name": "station", "orbit": LOW}], "jumpgates": [{"name": "gate", "orbit": LOW}]}
    result = json.loads(perilune.run({"ships": ships, **fixed}).to_json())
    yield from keys("result", result)
    yield from (f"body {name}" for name in result["bodies"])


_SHIP = {"name": "Zoë", "owner": "ada", "orbit": LOW}
_WAIT = {"type": "wait", "duration": 60}
_CONVERSATION = [
    ("pause", {}),
    ("spawn", {"id": "a", "ships": [_SHIP], "fleets": [], "stations": [], "jumpgates": []}),
    ("order.ada.Zo%C3%AB", {"id": "b", "order": _WAIT, "interrupt": True}),
    ("set.ada.Zo%C3%AB", {"id": "c", "fuel": 100, "rules": []}),
    ("info", {}),
    ("find", {"ship": "Zoë"}),
    ("status", {"ships": ["Zoë"], "owner": "ada", "limit": 1}),
    ("events", {"cursor": 0, "world_id": None, "ships": ["Zoë"], "wait": 1}),
    ("follow", {"ships": ["Zoë"], "rate": 1}),
    ("part", {"ticket": "old", "index": 0}),
    ("order.ada.Zo%C3%AB", {"id": "b", "order": {**_WAIT, "duration": 1}}),
    ("order.bob.Zo%C3%AB", {"id": "d", "order": _WAIT}),
    ("cancel.ada.Zo%C3%AB", {"id": "e", "order": "none"}),
    ("cancel.ada.Zo%C3%AB", {"id": "f", "order": "b"}),
    ("spawn", {"id": "g", "ships": [_SHIP]}),
    ("spawn", {"id": "h", "fleets": [{**_SHIP, "count": 100_001}]}),
    ("find", {"ship": "nobody"}),
    ("find", {"ship": "x" * 300_000}),
    ("find", {}),
    ("info", ["a list for a map"]),
    ("no_such_verb", {}),
    ("speed", {"time_scale": 100}),
    ("resume", {}),
    ("despawn.ada.Zo%C3%AB", {"id": "i"}),
    ("stop", {}),
    ("spawn", {"id": "j", "ships": [_SHIP]}),
]
"""Every verb with every key, and a request for each refusal that one request can cause."""


async def _converse(stack):
    facts, broker = [], await nats.connect(stack.url)

    async def ask(subject, request):
        reply = await broker.request(f"perilune.{subject}", msgpack.packb(request), timeout=300)
        return msgpack.unpackb(reply.data)

    try:
        frames = await broker.subscribe("perilune.v1.default.telemetry.ada.Zo%C3%AB")
        for subject, request in _CONVERSATION:
            verb, answer = subject.partition(".")[0], await ask(f"v1.default.request.{subject}", request)
            facts.append(f"{subject} with ({', '.join(request)}) is answered {answer.get('code', 'ok')}")
            facts += keys(verb if answer["ok"] else "refusal", answer)
            if verb == "follow":
                facts += keys("telemetry", msgpack.unpackb((await frames.next_msg(timeout=60)).data))
            if verb == "resume":
                facts += _metrics(stack)
        facts.append(f"version 0 is answered {(await ask('v0.default.request.info', {}))['code']}")
        facts += (f"stream {stream.config.name}" for stream in await broker.jsm().streams_info())
    finally:
        await broker.close()
    return facts


def _metrics(stack):
    for role in ROLES:
        entries = [json.loads(line) for line in stack.log(role).splitlines() if "serving metrics" in line]
        pages = {}
        for page in ("health", "metrics"):
            with urllib.request.urlopen(f"http://127.0.0.1:{entries[-1]['port']}/{page}", timeout=60) as answer:
                pages[page] = answer.read().decode()
        yield from keys(f"{role} /health", json.loads(pages["health"]))
        for family in text_string_to_metric_families(pages["metrics"]):
            if family.name.startswith("perilune_"):
                yield f"{role} /metrics has the {family.type} {family.name}"
                if family.name == "perilune_requests":
                    yield from (f"{family.name} has the label {key}" for key in family.samples[0].labels)


def live_world():
    """The protocol, the metrics and the streams, as a client with only NATS and HTTP sees them."""
    yield from (f"code {code}" for code in typing.get_args(typing.get_type_hints(perilune.Refused.__init__)["code"]))
    with tempfile.TemporaryDirectory() as folder, serving(Path(folder), "--metrics", "127.0.0.1:0") as stack:
        (scenario := Path(folder, "empty.toml")).touch()
        command("run", scenario, "--nats", stack.url, "--keep-alive", "--detach", "--shards", 1)
        yield from asyncio.run(_converse(stack))


def settings():
    """These are read from the source and the deployment's files, not tried."""
    source = "".join(
        file.read_text("utf-8") for folder in ("src", "services", "shared") for file in (ROOT / folder).rglob("*.py")
    )
    yield from (f"variable {name}" for name in re.findall(r'"(PERILUNE_[A-Z_]+)"', source))
    yield from (f"entry point group {name}" for name in re.findall(r'"(perilune\.maneuvers)"', source))
    compose, broker = ((ROOT / "deploy" / name).read_text("utf-8") for name in ("compose.yaml", "nats.conf"))
    yield from (f"compose.yaml reads {name}" for name in re.findall(r"\$\{(\w+)", compose))
    yield from (
        f"compose.yaml has {name}" for name in re.findall(r"(?m)^  (\w+):$", compose.partition("\nservices:")[2])
    )
    for user, variable in re.findall(r"user: (\w+), password: \$(\w+)", broker):
        yield f"nats.conf has the user {user}, with {variable}"


SURVEYS = {
    survey.__name__: survey
    for survey in (exports, returned_objects, commands, scenario_keys, result_keys, live_world, settings)
}
