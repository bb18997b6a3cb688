"""Workers on this machine, with their broker in a container."""

import socket

from benchmarks.workers import WorkerPool
from testcontainers.community.nats import NatsContainer

import perilune
from deploy.images import nats_image
from live.stacks import ON_LUNA, launch
from perilune_shared.wire.broker import Broker


async def test_an_acknowledged_order_outlives_the_broker_and_every_worker(docker):
    ship, order = {"name": "eagle", **ON_LUNA}, {"type": "ascend", "id": "up"}
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    container = NatsContainer(nats_image(), jetstream=True)
    container.ports = {4222: ("127.0.0.1", port)}
    broker = Broker(f"nats://127.0.0.1:{port}")
    with container:
        with WorkerPool(broker):
            await launch(broker, {"ships": [ship]})
            world = await perilune.connect(broker.url)
            await world.pause()
            await world.order("eagle", order)
            container.get_wrapped_container().kill()
        container.get_wrapped_container().wait()
        container.get_wrapped_container().start()
        async with world:
            with WorkerPool(broker):
                assert (await world.order("eagle", order)).repeat
                await world.resume()
                await world.outcome("eagle", "up")
                digest = (await world.status())["digest"]
    assert digest == perilune.run({"ships": [{**ship, "orders": [order]}]}).digest
