"""What an operator sees of a real broker that is full, and of settings that are wrong."""

import asyncio
import json

import nats
import pytest

import perilune
from live.stacks import ABOVE_LUNA, launch, running_stack, until
from perilune_shared.wire.broker import Broker

JOURNAL = "perilune-default-journal"


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    def options(role):
        return ["--event-retention", "1MB"] * (role == "scheduler")

    with running_stack(tmp_path_factory.mktemp("small"), "jetstream { max_file_store: 4MB }", options) as running:
        yield running


async def fill_the_server(streams):
    await streams.add_stream(name="ballast", subjects=["ballast"])
    with pytest.raises(nats.js.errors.APIError):
        for _ in range(100):
            await streams.publish("ballast", bytes(500_000))
    return lambda: streams.delete_stream("ballast")


async def limit_the_journal(streams):
    journal = await streams.stream_info(JOURNAL)
    await streams.update_stream(journal.config.evolve(max_bytes=journal.state.bytes + 1_000, discard="new"))
    return lambda: streams.update_stream(journal.config)


@pytest.mark.parametrize("fill", [fill_the_server, limit_the_journal])
async def test_a_full_store_stalls_the_world_until_there_is_room(stack, fill):
    await launch(Broker(stack.server.url), {"world": {"tick": 0.1}, "ships": [{"name": "a", **ABOVE_LUNA}]})
    async with perilune.connect(stack.server.url) as world, await nats.connect(stack.server.url) as admin:
        await world.speed(1)
        make_room = await fill(admin.jetstream())
        await asyncio.to_thread(until, lambda: "store_full" in stack.get("scheduler", "/health")[1])
        order = asyncio.create_task(world.order("a", {"type": "burn", "delta_v": 5}, id="once"))
        await asyncio.to_thread(until, lambda: stack.metric("scheduler", "perilune_lag_seconds") > 2.0)

        info, (status, page) = await world.info(), stack.get("scheduler", "/health")
        assert (info["trouble_code"], status, json.loads(page)["trouble_code"]) == ("store_full", 503, "store_full")
        assert info["trouble"].startswith("the store is full: JetStream refused stream perilune-default-")
        assert stack.get("scheduler", "/alive")[0] == 200 and stack.metric("scheduler", "perilune_stalled")
        assert not order.done()
        assert stack.pool.of("scheduler")[0].logged("the world stands still")[-1]["code"] == "store_full"

        await make_room()
        await order
        assert (await world.outcome("a", "once"))["outcome"] == "completed"
        assert (await world.status())["ships"]["a"]["delta_v"] == pytest.approx(5)
        await asyncio.to_thread(until, lambda: stack.get("scheduler", "/health")[0] == 200)
        assert stack.metric("scheduler", "perilune_lost_seconds_total") > 0.5


@pytest.mark.parametrize("size", ["256", "a lot", "-1GB"])
def test_a_retention_that_is_no_fair_size_is_refused(command, size):
    assert "--event-retention takes a size" in command("worker", "scheduler", f"--event-retention={size}", status=2)


def test_backup_and_restore_say_what_is_wrong(stack, command, tmp_path):
    assert "cannot write" in command("backup", "/dev/null/a.backup", "--nats", stack.server.url, status=2)
    assert "No such file" in command("restore", tmp_path / "none", "--nats", stack.server.url, status=2)
