"""One worker process on NATS."""

import asyncio
import signal
import sys
import threading
from collections.abc import Callable
from functools import cache
from typing import Any, Literal, NamedTuple

import structlog

from perilune._cluster.monitoring import Monitor, monitoring
from perilune._cluster.supervisor import Incarnation
from perilune._local import run
from perilune._result import present
from perilune_automation.runtime.blackbox import BLACK_BOX
from perilune_automation.runtime.checking import answer_check
from perilune_automation.runtime.planners import PlannerPool, planner_pool
from perilune_automation.runtime.registry import find_maneuver, maneuver_names
from perilune_automation.worker import automation_host
from perilune_physics.worker import physics_host
from perilune_scheduler.gateway.server import Gateway
from perilune_scheduler.live import LiveWorld
from perilune_scheduler.persistence.history import EVENT_RETENTION
from perilune_scheduler.worker import Scheduler
from perilune_shared.formats import FormatError
from perilune_shared.wire.broker import Broker, Unreachable
from perilune_shared.wire.connection import connect
from perilune_shared.wire.failover import watch_leader, watch_store
from perilune_shared.wire.heartbeats import HEARTBEAT_SECONDS, Member, WorkerHeartbeat, this_build
from perilune_shared.wire.hosting import Host
from perilune_shared.wire.jetstream import jetstream_store
from perilune_shared.wire.messages import Check
from perilune_shared.wire.nats_bus import NatsBus, open_bus
from perilune_shared.wire.racing import race
from perilune_shared.wire.store import StoreFault
from perilune_shared.wire.subjects import Role
from perilune_shared.world.errors import InputError

_SWITCH_SECONDS = 5e-4
"""Python's default would let a long round hold up each heartbeat's reads and writes for 5 ms."""

_log = structlog.get_logger()


class StoreSettings(NamedTuple):
    """A scheduler's settings for its world's streams."""

    replicas: int | None = None
    event_retention: int = EVENT_RETENTION


@cache
def warm_up() -> None:
    """Compile or load the flight kernels now, and not in a world's first tick."""
    ship = {"name": "trial", "orbit": {"body": "Earth", "altitude": 1e6}, "orders": [{"type": "wait", "duration": 1}]}
    run({"ships": [ship]})


def import_maneuvers() -> None:
    for name in maneuver_names():
        try:
            find_maneuver(name)
        except InputError as fault:
            _log.warning("a maneuver is broken", cause=str(fault))


def work(
    role: Role,
    broker: Broker,
    incarnation: Incarnation,
    metrics: tuple[str, int] | None = None,
    store: StoreSettings = StoreSettings(),  # noqa: B008  (it is immutable)
    new_planners: Callable[[], PlannerPool] = planner_pool,
) -> None:
    """Work until SIGTERM or SIGINT. Raises `Unreachable` if the broker, the store or the leader refuses this worker."""
    sys.setswitchinterval(_SWITCH_SECONDS)
    structlog.contextvars.bind_contextvars(role=role, worker=incarnation.name, world=broker.world)
    with monitoring(metrics) as monitor:
        asyncio.run(serve(role, broker, incarnation, monitor, store, new_planners))


async def serve(
    role: Role,
    broker: Broker,
    incarnation: Incarnation,
    monitor: Monitor,
    store: StoreSettings,
    new_planners: Callable[[], PlannerPool],
) -> None:
    stop, connected = asyncio.Event(), asyncio.Event()
    for received in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(received, stop.set)

    async def stop_unless_connected() -> None:
        await stop.wait()
        while connected.is_set():
            await asyncio.sleep(0.1)

    async def serve_connections() -> None:
        while not stop.is_set():
            async with open_bus(
                broker, role, wait=True, watch=watch_store if role == "scheduler" else watch_leader
            ) as bus:
                connected.set()
                monitor.connection = bus.connection
                if role == "scheduler":
                    duty = _schedule(bus, incarnation, stop, monitor, store)
                else:
                    duty = _host_shards(role, bus, incarnation, stop, new_planners())
                await race(duty, bus.connection.closed.wait())
            connected.clear()

    await race(serve_connections(), stop_unless_connected())
    _log.info("stopped")


async def _schedule(
    bus: NatsBus, incarnation: Incarnation, stop: asyncio.Event, monitor: Monitor, store: StoreSettings
) -> None:
    broker, world = bus.connection.broker, bus.connection.broker.world

    async def serve_clients(live: LiveWorld) -> None:
        """Clients have a connection of their own, so that if they flood it the world's is not cut off."""
        try:
            while True:
                async with connect(broker, "scheduler", wait=True, watch=watch_leader) as own:
                    monitor.gateway = Gateway(own.client, world, live, present, live, scheduler.surely_leads)
                    await race(monitor.gateway.serve(), own.closed.wait())
        finally:
            monitor.gateway = None

    monitor.scheduler = scheduler = Scheduler(
        bus,
        jetstream_store(bus, world, store.replicas),
        world,
        incarnation.name,
        this_build(),
        serve_clients,
        store.event_retention,
    )
    _log.info("ready", build=this_build())
    try:
        await scheduler.run(stop)
    except (StoreFault, FormatError) as fault:
        raise Unreachable(str(fault)) from None


async def _host_shards(
    role: Literal["physics", "automation"],
    bus: NatsBus,
    incarnation: Incarnation,
    stop: asyncio.Event,
    planners: PlannerPool,
) -> None:
    broker = bus.connection.broker
    host: Host[Any] = physics_host(bus) if role == "physics" else automation_host(planners)
    heartbeat = WorkerHeartbeat(
        role, incarnation.name, this_build(), 0, "starting", incarnation.succeeds, incarnation.faults
    )
    member, done = Member(broker.world, heartbeat, host), threading.Event()

    async def handle(request: Any) -> Any:
        if not isinstance(request, Check):
            return await host.handle(request)
        BLACK_BOX.enter("a client's request", "", 0.0)  # a user's validator may hang too
        answer = answer_check(request)
        BLACK_BOX.leave()
        return answer

    async def send_heartbeats() -> None:
        while True:
            async with open_bus(broker, role, wait=True, watch=watch_leader) as own:
                await race(member.send_heartbeats(own, _running_order), own.connection.closed.wait())

    heartbeats = asyncio.get_running_loop().run_in_executor(
        None, asyncio.run, race(send_heartbeats(), _until_set(done))
    )
    try:
        warm_up()
        await member.join(bus, handle)
        _log.info("ready", build=this_build())
        await race(member.stay(), asyncio.shield(heartbeats), stop.wait())
        await member.hand_over(bus)
    finally:
        done.set()
        host.close()
        planners.close()


def _running_order() -> tuple[str, str] | None:
    running = BLACK_BOX.read()
    return (running.ship, running.order_id) if running and running.order_id else None


async def _until_set(flag: threading.Event) -> None:
    while not flag.is_set():
        await asyncio.sleep(HEARTBEAT_SECONDS)
