"""The live world that the first release left on SIGKILL goes on, with every input and event that clients had seen."""

import asyncio
import signal
from collections import Counter

import pytest

import perilune
from commands import perilune as command
from released import goals
from released.serving import events_so_far, fly_on, notes, serving, unpack

NOTES = notes("killed")
SHIPS = sorted(NOTES["end"]["ships"])


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    """The world is opened, killed again and opened again. Then a backup of it flies to the end in its place."""
    folder = unpack("killed", tmp_path_factory.mktemp("store"))

    async def look(url):
        async with perilune.connect(url, patience=300) as world:
            status, order = await world.status(), NOTES["acknowledged"][-1]
            receipt = await world.order(order["ship"], order["order"], id=order["id"])
            return {"status": status, "receipt": receipt, "events": await events_so_far(world)}

    async def finish(url):
        async with perilune.connect(url, patience=300) as world:
            return await fly_on(world)

    with serving(folder) as stack:
        seen = asyncio.run(look(stack.url))
        stack.end(signal.SIGKILL, "scheduler", "physics", "automation")
        stack.start_workers()
        command("backup", folder / "world.backup", "--nats", stack.url)
        assert "--replace" in command("restore", folder / "world.backup", "--nats", stack.url, status=2).stderr
        command("restore", folder / "world.backup", "--nats", stack.url, "--replace")
        return seen | {"end": asyncio.run(finish(stack.url))}


def test_it_opens_under_its_id_and_no_earlier_than_it_was_seen(seen):
    world, left = seen["status"]["world"], NOTES["status"]["world"]
    assert (world["world_id"], world["time_scale"]) == (left["world_id"], left["time_scale"])
    assert world["time"] >= left["time"] and sorted(seen["status"]["ships"]) == SHIPS
    assert (seen["receipt"].repeat, seen["receipt"].time) == (True, NOTES["acknowledged"][-1]["time"])


def test_the_published_events_are_kept_and_one_more_tells_of_the_upgrade(seen):
    events = seen["end"]["events"]
    assert events[: len(seen["events"])] == seen["events"]
    for event, published in zip(events, NOTES["events"], strict=False):
        assert event.items() >= published.items()
    upgraded, restored = [event for event in events if not event["ship"]]
    assert (upgraded["kind"], restored["kind"]) == ("upgraded", "restored")
    assert upgraded["recomputed_since"] < NOTES["status"]["time"] <= upgraded["time"]
    assert restored["from_world_id"] == NOTES["status"]["world"]["world_id"] != seen["end"]["world"]["world_id"]


@pytest.mark.parametrize("name", SHIPS)
def test_each_order_ends_as_it_did_and_is_told_of_once(seen, name):
    ship, events = seen["end"]["ships"][name], [one for one in seen["end"]["events"] if one["ship"] == name]
    goals.require_same_endings(ship, NOTES["end"]["ships"][name])
    endings = Counter((one["order"], one["outcome"]) for one in events if one["kind"] == "order")
    assert endings == Counter((order["id"], order["outcome"]) for order in ship["orders"])
    assert [one["sequence"] for one in events] == list(range(1, len(events) + 1))


def test_each_rule_fires_once(seen):
    def firings(events):
        return sorted((one["ship"], one["rule"]) for one in events if one["kind"] == "rule")

    assert firings(seen["end"]["events"]) == firings(NOTES["end"]["events"])
