"""The live world that the first release left on SIGTERM goes on, on a real broker with today's workers."""

import asyncio

import pytest

import perilune
from released import goals
from released.serving import fly_on, notes, serving, unpack

NOTES = notes("terminated")
SHIPS = sorted(NOTES["status"]["ships"])
RESENT = NOTES["acknowledged"][0]


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    """The status as it opens, the receipt for an old order that is sent again, and the status at the end."""

    async def look(url):
        async with perilune.connect(url, patience=300) as world:
            async with asyncio.timeout(300):  # a slow recovery shows as trouble for a moment after its end
                while (opening := await world.status())["world"]["trouble"]:
                    await asyncio.sleep(0.1)
            receipt = await world.order(RESENT["ship"], RESENT["order"], id=RESENT["id"])
            return {"opening": opening, "receipt": receipt, "end": await fly_on(world)}

    with serving(unpack("terminated", tmp_path_factory.mktemp("store"))) as stack:
        return asyncio.run(look(stack.url))


def test_it_opens_paused_where_it_stood(seen):
    assert seen["opening"]["world"].items() >= NOTES["status"]["world"].items()


@pytest.mark.parametrize("name", SHIPS)
def test_a_ship_is_as_it_was_left(seen, name):
    ship, left = seen["opening"]["ships"][name], NOTES["status"]["ships"][name]
    for key in ("status", "body", "owner"):
        assert ship[key] == left[key]
    for key in ("position", "velocity", "fuel", "delta_v"):
        assert ship[key] == pytest.approx(left[key], rel=1e-9), key
    for order, earlier in zip(ship["orders"], left["orders"], strict=True):
        goals.require_same_past(order, earlier)
        assert order["outcome"] == earlier["outcome"]
        assert order["parameters"].items() >= earlier["parameters"].items()


@pytest.mark.parametrize("name", SHIPS)
def test_a_ships_orders_complete(seen, name):
    ship = seen["end"]["ships"][name]
    goals.require_same_endings(ship, NOTES["end"]["ships"][name])
    for order, earlier in zip(ship["orders"], NOTES["status"]["ships"][name]["orders"], strict=False):
        if earlier["outcome"] != "pending":
            goals.require_same_past(order, earlier)


def test_they_reach_their_goals(seen):
    ships, events = seen["end"]["ships"], seen["end"]["events"]
    goals.require_touchdown(ships["lander"], [one for one in events if one["ship"] == "lander"], 0.674, 23.473)
    goals.require_orbit(ships["rounder"])
    goals.require_orbit(ships["eagle"], 50e3, 90e3)


@pytest.mark.parametrize("name", ["moored", "visitor", "chaser"])
def test_a_docked_ship_moves_with_its_station(seen, name):
    assert seen["end"]["ships"][name]["status"] == "docked"
    goals.require_alongside(seen["end"]["ships"][name], seen["end"]["stations"]["gateway"])


def test_each_rule_fires_once(seen):
    """`early` had fired before the shutdown, and `trim` was set on the live world."""
    fired = {(one["ship"], one["rule"], one["time"]) for one in seen["end"]["events"] if one["kind"] == "rule"}
    assert {("ruled", "early", 10), ("ruled", "soon", 130), ("ruled", "late", 900)} < fired
    assert sorted(rule for _, rule, _ in fired) == ["early", "late", "soon", "trim"]


def test_published_events_keep_their_numbers(seen):
    events = seen["end"]["events"]
    for event, published in zip(events[: len(NOTES["events"])], NOTES["events"], strict=True):
        assert event.items() >= published.items()
    assert [event["cursor"] for event in events] == list(range(1, len(events) + 1))
    assert "actor_restart" not in {event["kind"] for event in events}


def test_each_acknowledged_order_is_flown_once(seen):
    assert (seen["receipt"].repeat, seen["receipt"].time) == (True, RESENT["time"])
    endings = [(one["ship"], one["order"], one["outcome"]) for one in seen["end"]["events"] if one["kind"] == "order"]
    for order in NOTES["acknowledged"]:
        assert endings.count((order["ship"], order["id"], "completed")) == 1
