"""A worker's Prometheus metrics and health, over HTTP. It serves from a thread, so a busy worker still answers."""

import json
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any
from urllib.parse import urlsplit

import structlog
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Metric, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from perilune_scheduler.gateway.server import Gateway
from perilune_scheduler.live import LiveWorld
from perilune_scheduler.worker import Scheduler
from perilune_shared.wire.connection import Connection
from perilune_shared.world.errors import InputError

_log = structlog.get_logger()


@dataclass(eq=False)
class Monitor(Collector):
    """The worker puts its parts here as it makes them."""

    connection: Connection | None = None
    scheduler: Scheduler | None = None
    gateway: Gateway | None = None

    @property
    def connected(self) -> bool:
        return self.connection is not None and self.connection.client.is_connected

    def health(self) -> tuple[bool, dict[str, Any]]:
        """Whether all is well, and the page that says so. Only a scheduler knows of the world and its store."""
        page: dict[str, Any] = {"connected": self.connected}
        if scheduler := self.scheduler:
            code, cause, ship = scheduler.health.trouble or (None, None, None)
            page |= {"stalled": code is not None, "trouble": cause, "trouble_code": code, "ship": ship}
            page |= {"lag": scheduler.health.lag, "leader": scheduler.leading}
        return page["connected"] and not page.get("stalled"), page

    def collect(self) -> Iterator[Metric]:
        yield _gauge("connected", "Whether the worker is connected to the broker", self.connected)
        troubles = dict(self.connection.troubles) if self.connection else {}
        by_kind = {(kind,): count for kind, count in troubles.items()}
        yield _counters("bus_troubles", "Disconnections, and messages that went wrong", ["kind"], by_kind)
        if self.scheduler:
            yield _gauge("leader", "Whether this scheduler leads the world", self.scheduler.leading)
            stalled = self.scheduler.health.trouble is not None
            yield _gauge("stalled", "Whether the world's clock stands still, or the store cannot be used", stalled)
            if live := self.scheduler.live:
                yield from _of_world(live)
        if gateway := self.gateway:
            yield _counters("requests", "Clients' requests", ["verb", "outcome"], dict(gateway.answered))
            yield _gauge("followed_ships", "Ships whose telemetry is being sent", len(gateway.telemetry.followed))
            yield _counter("telemetry_frames", "Frames sent", gateway.telemetry.frames)


def _of_world(live: LiveWorld) -> Iterator[Metric]:
    counters, info = live.counters, live.info()
    yield _counter("ticks", "Ticks flown", counters.ticks)
    yield _counter("tick_seconds", "Real time spent flying and storing ticks", counters.tick_seconds)
    yield _counter("overruns", "Steps of a paced world that ended after the next tick was due", counters.overruns)
    yield _counter("actor_wakeups", "Times that an actor was woken", counters.guidance_steps)
    yield _counter("actor_restarts", "Times that an actor was restarted after its phase failed", counters.restarts)
    yield _counter("slips", "Times that an order did not wait for a plan", counters.slips)
    yield _counter("recoveries", "Times that the world was recomputed from a checkpoint", counters.recoveries)
    yield _counter("checkpoints", "Checkpoints stored", counters.checkpoints)
    yield _gauge("active_actors", "Ships that have orders to fly", info.busy)
    yield _gauge("population", "Ships, stations and jump gates", info.population)
    yield _gauge("world_time_seconds", "Simulated time since the epoch", info.time)
    yield _gauge("lag_seconds", "Real seconds by which the clock is behind its pace", info.lag)
    yield _counter("lost_seconds", "Real seconds that a paced clock fell behind for good", counters.lost_seconds)


def _gauge(name: str, meaning: str, value: float) -> Metric:
    return GaugeMetricFamily(f"perilune_{name}", meaning, value)


def _counter(name: str, meaning: str, value: float) -> Metric:
    return CounterMetricFamily(f"perilune_{name}", meaning, value)


def _counters(name: str, meaning: str, labels: list[str], counts: dict[Any, int]) -> Metric:
    family = CounterMetricFamily(f"perilune_{name}", meaning, labels=labels)
    for values, count in counts.items():
        family.add_metric(values, count)
    return family


@contextmanager
def monitoring(address: tuple[str, int] | None) -> Iterator[Monitor]:
    """With no address, no port is opened."""
    monitor = Monitor()
    if address is None:
        yield monitor
        return
    try:
        server = _Server(address, monitor)
    except OSError as error:
        raise InputError(f"--metrics: cannot listen on {address[0]}, port {address[1]}: {error.strerror}") from None
    with server:
        threading.Thread(target=server.serve_forever, name="metrics", daemon=True).start()
        _log.info("serving metrics", host=address[0], port=server.server_address[1])
        try:
            yield monitor
        finally:
            server.shutdown()


class _Server(ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True

    def __init__(self, address: tuple[str, int], monitor: Monitor) -> None:
        self.address_family = socket.AF_INET6 if ":" in address[0] else socket.AF_INET
        self.monitor, self.registry = monitor, CollectorRegistry()
        self.registry.register(monitor)
        ProcessCollector(registry=self.registry)
        super().__init__(address, _Handler)

    def handle_error(self, *_: Any) -> None:
        _log.debug("a request for metrics failed", exc_info=True)


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = 10.0

    def do_GET(self) -> None:
        match urlsplit(self.path).path:
            case "/metrics":
                self._send(HTTPStatus.OK, CONTENT_TYPE_LATEST, generate_latest(self.server.registry))
            case "/health":
                is_well, page = self.server.monitor.health()
                status = HTTPStatus.OK if is_well else HTTPStatus.SERVICE_UNAVAILABLE
                self._send(status, "application/json", json.dumps(page).encode())
            case "/alive":
                self._send(HTTPStatus.OK, "text/plain", b"alive\n")
            case _:
                self._send(HTTPStatus.NOT_FOUND, "text/plain", b"There are /metrics, /health and /alive.\n")

    def log_message(self, *_: Any) -> None:
        pass

    def _send(self, status: HTTPStatus, kind: str, body: bytes) -> None:
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
