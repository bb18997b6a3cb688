"""A cluster of real nats-servers on loopback, with links that can be partitioned."""

import asyncio
import json
import socket
import threading
import time
import urllib.request
from contextlib import ExitStack, suppress
from itertools import permutations

from perilune._cluster.server import PrivateServer

LOOPBACK = "127.0.0.1"


class Network:
    """TCP proxies on loopback, served by a thread. Each carries the traffic between two named ends.

    A partition holds data back without closing anything, as a network that drops packets does. When it heals, what was
    held arrives late, or the connections are reset.
    """

    def __init__(self):
        self._loop, self._links = asyncio.new_event_loop(), []
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._call(self._close)
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def link(self, source, target, find_port):
        """Returns the port at which `source` reaches `target`, whose own port is looked up at each connection."""
        self._links.append(link := _Link({source, target}, find_port))
        return self._call(link.listen)

    def partition(self, end, others=None):
        """Cut one end off from some others, or from all."""
        for link in self._links:
            if end in link.ends and (others is None or link.ends & set(others)):
                self._loop.call_soon_threadsafe(link.open.clear)

    def heal(self, reset=False):
        for link in self._links:
            self._loop.call_soon_threadsafe(link.heal, reset)

    async def _close(self):
        for link in self._links:
            link.server.close()
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for link in self._links:
            link.open.clear()
            link.heal(reset=True)
        await asyncio.gather(*others, return_exceptions=True)

    def _call(self, work):
        return asyncio.run_coroutine_threadsafe(work(), self._loop).result()


class _Link:
    def __init__(self, ends, find_port):
        self.ends, self._find_port, self.open, self._writers = ends, find_port, asyncio.Event(), set()
        self.open.set()

    async def listen(self):
        self.server = await asyncio.start_server(self._serve, LOOPBACK, 0)
        return self.server.sockets[0].getsockname()[1]

    def heal(self, reset):
        if reset and not self.open.is_set():
            for writer in self._writers:
                writer.transport.abort()
        self.open.set()

    async def _serve(self, reader, writer):
        writers = {writer}
        self._writers |= writers
        with suppress(OSError, OverflowError):  # the port is -1 until the target has started
            await self.open.wait()
            far_reader, far_writer = await asyncio.open_connection(LOOPBACK, self._find_port())
            writers.add(far_writer)
            self._writers |= writers
            await asyncio.gather(self._carry(reader, far_writer), self._carry(far_reader, writer))
        self._writers -= writers
        writer.close()

    async def _carry(self, reader, writer):
        with suppress(OSError):
            while data := await reader.read(2**16):
                await self.open.wait()
                writer.write(data)
                await writer.drain()
        await self.open.wait()
        writer.close()


class BrokerCluster:
    """Its servers are named `broker-0` and so on, and reach each other only through `network`."""

    def __init__(self, folder, size=3):
        self._folder, self._exits, self.network = folder, ExitStack(), Network()
        self.names = [f"broker-{number}" for number in range(size)]
        self.servers = {}

    def __enter__(self):
        with ExitStack() as exits:
            exits.enter_context(self.network)
            # A server tells each peer where the others are. It gives a port that refuses, so none avoids its proxies.
            refusing = exits.enter_context(_reserved_port())
            self._ports = {name: [exits.enter_context(_reserved_port()) for _ in "ab"] for name in self.names}
            routes = {name: [] for name in self.names}
            for source, target in permutations(self.names, 2):
                port = self.network.link(source, target, lambda target=target: self._port(target, 0))
                routes[source].append(f"nats://{LOOPBACK}:{port}")
            for name in self.names:
                (folder := self._folder / name).mkdir()
                config = f"""
                    server_name: {name}
                    http: {LOOPBACK}:{self._port(name, 1)}
                    cluster {{
                        name: test, listen: {LOOPBACK}:{self._port(name, 0)}, routes: {json.dumps(routes[name])}
                        advertise: "{LOOPBACK}:{refusing.getsockname()[1]}", no_advertise: true
                    }}"""
                self.servers[name] = exits.enter_context(PrivateServer(folder, config))
            self._exits = exits.pop_all()
        return self

    def __exit__(self, *_):
        self._exits.close()

    def urls(self, end, names=None):
        """The `--nats` of a client, each of whose links can be partitioned by its name, `end`."""
        ports = [
            self.network.link(end, name, lambda name=name: self.servers[name].port) for name in names or self.names
        ]
        return ",".join(f"nats://{LOOPBACK}:{port}" for port in ports)

    def streams(self, name):
        """What one server's monitoring page says of each stream."""
        with urllib.request.urlopen(f"http://{LOOPBACK}:{self._port(name, 1)}/jsz?streams=1", timeout=30) as page:
            accounts = json.load(page).get("account_details", [])
        return {stream["name"]: stream for account in accounts for stream in account.get("stream_detail", [])}

    def await_leaders(self, seconds=120.0):
        """Returns the leader of each stream, once the servers agree on it and every replica has caught up."""
        deadline = time.monotonic() + seconds
        while True:
            views = {name: self.streams(name) for name in self.names}
            leaders = [{key: one["cluster"].get("leader") for key, one in view.items()} for view in views.values()]
            if leaders[0] and all(leaders[0].values()) and all(one == leaders[0] for one in leaders):
                groups = [views[leader][stream]["cluster"] for stream, leader in leaders[0].items()]
                if all(replica["current"] for group in groups for replica in group.get("replicas", [])):
                    return leaders[0]
            if time.monotonic() > deadline:
                raise RuntimeError(f"the replicas did not catch up: {views}")
            time.sleep(0.1)

    def _port(self, name, which):
        return self._ports[name][which].getsockname()[1]


def _reserved_port():
    """A socket that is bound and does not listen. It keeps others off its port, but for a server that asks for it."""
    reserved = socket.socket()
    reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    reserved.bind((LOOPBACK, 0))
    return reserved
