"""Telemetry's time is shared among clients. Here a frame has a fixed cost, on a clock of the test's own."""

import asyncio
from collections import Counter
from types import SimpleNamespace

import pytest

from cluster.simulation import virtually
from gateway.serving import fleet, serving
from perilune_scheduler.gateway import telemetry
from perilune_shared.wire import public

FRAME_SECONDS = 2e-4


@pytest.fixture
def present(monkeypatch):
    spent = [0.0]
    monkeypatch.setattr(telemetry, "time", SimpleNamespace(thread_time=lambda: spent[0]))

    def present(report):
        names = [name for shard in report.shards for members in shard.members for name in members.names]
        spent[0] += FRAME_SECONDS * len(names)
        return {"time": 0.0, "ships": {name: {"owner": None, "orders": []} for name in names}}

    return present


async def rates(served, seconds):
    served.frames.clear()
    await asyncio.sleep(seconds)
    return {name: count / seconds for name, count in Counter(frame["name"] for frame in served.frames).items()}


@pytest.mark.parametrize("ships_a_request", [500, 1])
@virtually
async def test_the_client_that_follows_too_much_is_the_one_whose_rate_falls(present, ships_a_request):
    async with serving(fleet("probe", 500, "ada"), fleet("tug", 1, "bob"), present=present) as served:
        names = [f"probe-{number}" for number in range(1, 501)]
        requests = [names[first : first + ships_a_request] for first in range(0, 500, ships_a_request)]
        await asyncio.gather(*(served.ask("follow", client="ada", ships=ships, rate=10) for ships in requests))
        await served.ask("follow", client="bob", ships=["tug-1", "probe-7"], rate=10)
        await asyncio.sleep(1)  # for the frames that `follow` brings at once
        seen = await rates(served, 4)
        assert sum(seen.values()) * FRAME_SECONDS == pytest.approx(0.2, rel=0.1)
        assert (seen.pop("tug-1"), seen.pop("probe-7")) == pytest.approx((10, 10), abs=0.3)
        assert len(seen) == 499 and max(seen.values()) - min(seen.values()) <= 0.25


@virtually
async def test_a_ship_goes_at_the_highest_rate_that_is_still_leased(present):
    async with serving(fleet("probe", 1, "ada"), present=present) as served:
        await served.ask("follow", client="fast", ships=["probe-1"], rate=5)
        await asyncio.sleep(public.FOLLOW_LEASE - 5)
        await served.ask("follow", client="slow", ships=["probe-1"], rate=2)
        await asyncio.sleep(0.5)
        assert await rates(served, 4) == {"probe-1": pytest.approx(5, abs=0.3)}
        await asyncio.sleep(1)
        assert await rates(served, 4) == {"probe-1": pytest.approx(2, abs=0.3)}
        await asyncio.sleep(6)
        assert not served.gateway.telemetry.followed


@virtually
async def test_a_frame_has_the_last_order_to_end_and_the_first_five_to_come():
    async with serving(fleet("probe", 1, "ada")) as served:
        await asyncio.gather(*(served.order("ada", "probe-1", id, interrupt=id == "c") for id in "abcdefghi"))
        await served.ask("follow", ships=["probe-1"])
        await asyncio.sleep(0.5)
        assert [order["id"] for order in served.frames[0]["orders"]] == list("bcdefg")
