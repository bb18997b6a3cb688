"""A broker with one worker process of each role, as a user would start them."""

import re
import time
import urllib.error
import urllib.request
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from benchmarks.workers import ROLES, WorkerPool
from prometheus_client.parser import text_string_to_metric_families

from perilune import load
from perilune._cluster.remote import open_world
from perilune._cluster.server import PrivateServer
from perilune_shared.wire.broker import Broker

ROOT = Path(__file__).parents[2]

ON_LUNA = {"landed": {"body": "Luna", "lat": 0, "lon": 0}}
ABOVE_LUNA = {"orbit": {"body": "Luna", "altitude": "100 km"}}


@dataclass
class Stack:
    server: PrivateServer
    pool: WorkerPool

    def get(self, role, path):
        """The status and text of one of a worker's pages."""
        port = self.pool.of(role)[0].logged("serving metrics")[-1]["port"]
        try:
            with urllib.request.urlopen(f"http://127.0.0.1:{port}{path}", timeout=30) as page:
                return page.status, page.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()

    def metric(self, role, name, **labels):
        families = text_string_to_metric_families(self.get(role, "/metrics")[1])
        samples = [sample for family in families for sample in family.samples if sample.name == name]
        return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())


@contextmanager
def running_stack(folder, config="", options=lambda role: []):
    with PrivateServer(folder, config) as server, WorkerPool(Broker(server.url), 0, 0, 0, PERILUNE_LOG="debug") as pool:
        for worker in [pool.start(role, "--metrics", "127.0.0.1:0", *options(role)) for role in ROLES]:
            worker.wait_for("ready")
        yield Stack(server, pool)


async def launch(broker, scenario):
    async with open_world(broker) as world:
        await world.launch(load(scenario), keep_alive=True, replace=True, shards=3, patience=60)


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return found


def examples(page, language="python"):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text("utf-8"), re.DOTALL)
