"""Made ../stores, with nats-server 2.9.10. It runs only against b8eb79e, so it is never run again."""

import asyncio
import json
import signal
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import perilune
from perilune_scheduler.durable.journal import Journal
from perilune_scheduler.durable.records import Step
from perilune_shared.wire.broker import Broker
from perilune_shared.wire.jetstream import StreamLog
from perilune_shared.wire.nats_bus import open_bus
from released.making.recordings import CLASSES, ERRORS, LLO, OVAL, PAD, SITE, orbit, order
from released.serving import FOLDER, Stack, events_so_far, fly_on, serving, unpack

GATEWAY = orbit("Luna", 200, inclination=1, true_anomaly=25)
TIME_SCALE = 20


def rule(name, field, op, value, *then, **keys):
    return {"name": name, "when": [{"field": field, "op": op, "value": value}], "then": list(then), **keys}


SHIPS = [
    {"name": "eagle", "class": "ascent_stage", "owner": "ada", "landed": PAD, "errors": ERRORS},
    {"name": "lander", "class": "lander", "owner": "ada", "orbit": orbit("Luna", 100, inclination=178.75)},
    {"name": "chaser", "class": "orbiter", "owner": "Zoë", "orbit": orbit("Luna", 60), "fuel": 130},
    {"name": "burner", "class": "orbiter", "orbit": LLO, "fuel": 600},
    {"name": "rounder", "class": "orbiter", "orbit": OVAL, "fuel": 200},
    {"name": "moored", "class": "orbiter", "docked": "gateway"},
    {"name": "leaver", "class": "orbiter", "docked": "gateway"},
    {"name": "visitor", "class": "orbiter", "orbit": GATEWAY, "fuel": 10},
    {
        "name": "ruled",
        "class": "orbiter",
        "orbit": LLO,
        "rules": [
            rule("early", "time", ">=", 10, order("burn", delta_v=1)),
            rule("soon", "time", ">=", 130, order("burn", delta_v=2)),
            rule("late", "time", ">=", 900, order("burn", delta_v=3)),
        ],
    },
]
FIRST_ORDERS = [
    ("eagle", order("ascend", target_altitude="50 km", profile="optimal")),
    ("eagle", order("change_orbit", apoapsis_altitude="90 km")),
    ("lander", order("land", **SITE)),
    ("chaser", order("rendezvous", target="gateway", max_wait="4 h", dock=True)),
    ("burner", order("burn", delta_v=300, finite=True)),
    ("burner", order("wait", duration=100)),
    ("burner", order("burn", delta_v=10, at={"true_anomaly": 180})),
    ("rounder", order("circularize")),
    ("visitor", order("dock", target="gateway")),
    ("leaver", order("undock", not_before=600)),
    ("leaver", order("burn", delta_v=20)),
]
LATER_ORDERS = [
    ("rounder", order("burn", delta_v=4)),
    ("latecomer", order("burn", delta_v=100, finite=True)),
    ("latecomer", order("circularize")),
]
acknowledged = []


async def give(world, orders):
    for ship, table in orders:
        receipt = await world.order(ship, table, id=f"order-{len(acknowledged) + 1}")
        acknowledged.append({"ship": ship, "order": table, "id": receipt.id, "time": receipt.time})


async def until(world, time):
    while (await world.info())["time"] < time:
        await asyncio.sleep(0.02)


async def seen(world):
    return {"acknowledged": list(acknowledged), "status": await world.status(), "events": await events_so_far(world)}


async def terminate(stack):
    classes = "".join(
        f"[classes.{name}]\n" + "".join(f"{k} = {v}\n" for k, v in CLASSES[name].items()) for name in CLASSES
    )
    (scenario := stack.folder / "world.toml").write_text(f"[world]\ntick = 1\n{classes}")
    options = ["--nats", stack.url, "--keep-alive", "--detach", "--shards", "3"]
    subprocess.run([sys.executable, "-m", "perilune", "run", scenario, *options], check=True)
    async with perilune.connect(stack.url) as world:
        await world.pause()
        await world.spawn(SHIPS, stations=[{"name": "gateway", "orbit": GATEWAY}], id="cast")
        trim = rule("trim", "orbit.apoapsis_altitude", ">", "80 km", order("wait", duration=5))
        await world.set("eagle", rules=[trim], id="rules")
        await give(world, FIRST_ORDERS)
        await world.speed(TIME_SCALE)
        await world.resume()
        await until(world, 100)
        await world.pause()
        notes = await seen(world)
    assert stack.end(signal.SIGTERM, "scheduler") + stack.end(signal.SIGTERM, "physics", "automation") == [0, 0, 0]
    stack.end(signal.SIGTERM)
    return notes


async def kill(stack):
    async with perilune.connect(stack.url) as world:
        await world.resume()
        await until(world, 132)
        await world.spawn([{"name": "latecomer", "class": "orbiter", "orbit": LLO, "fuel": 250}], id="late-cast")
        await give(world, LATER_ORDERS)
        await world.cancel("burner", "order-6", id="no-wait")
        await until(world, 155)
        notes = await seen(world)
        stack.end(signal.SIGKILL)
    return notes


async def past_the_checkpoint(url):
    broker = Broker(url)
    async with open_bus(broker, broker.login) as bus:
        await (journal := Journal(StreamLog(bus, "default", "journal"))).open()
        anchor = await journal.record(journal.totals.anchor)
        steps = [record for record in await journal.since(anchor.after) if isinstance(record, Step)]
    return {
        "checkpoint_tick": anchor.ledger.tick,
        "steps": len(steps),
        "inputs": sum(len(step.inputs) for step in steps),
        "events": sum(len(step.events) for step in steps),
    }


def anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)


async def keep(name, folder, notes):
    with tarfile.open(FOLDER / f"{name}.tar.xz", "w:xz") as archive:
        archive.add(folder / "jetstream", "jetstream", filter=anonymous)
    with tempfile.TemporaryDirectory() as copy:
        stack = Stack(unpack(name, Path(copy)))
        try:
            stack.start_broker()
            notes["past_the_checkpoint"] = await past_the_checkpoint(stack.url)
            stack.start_workers()
            async with perilune.connect(stack.url) as world:
                notes["end"] = await fly_on(world)
        finally:
            stack.end(signal.SIGKILL)
    for status in (notes["status"], notes["end"]):
        del status["bodies"]
    (FOLDER / f"{name}.json").write_text(json.dumps(notes, ensure_ascii=False) + "\n", "utf-8")


async def main():
    with tempfile.TemporaryDirectory() as folder:
        for name, leave in (("terminated", terminate), ("killed", kill)):
            with serving(Path(folder)) as stack:
                notes = await leave(stack)
            await keep(name, Path(folder), notes)


if __name__ == "__main__":
    asyncio.run(main())
