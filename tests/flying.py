"""Short ways to fly scenarios in tests."""

import math

import numpy as np

import perilune
from perilune._result import Result
from perilune_automation.shard import AutomationShard
from perilune_physics.shard import PhysicsShard
from perilune_scheduler.timeline import Timeline
from perilune_shared.wire.codec import decode, encode
from perilune_shared.wire.inputs import Spawn
from perilune_shared.wire.messages import Load

SIZES = {
    "Earth": (3.986004418e14, 6_371_000.0),
    "Luna": (4.9028e12, 1_737_400.0),
    "Mars": (4.282837e13, 3_389_500.0),
    "Callisto": (7.179289e12, 2_410_300.0),
}
"""μ and mean radius, from JPL's tables of physical parameters."""


def fly_one(orders, world=None, extra=None, **ship):
    """The result of one ship, called "ship". `extra` holds further sections of the scenario."""
    scenario = {"world": world or {}, "ships": [{"name": "ship", "orders": orders, **ship}], **(extra or {})}
    return perilune.run(scenario).ships["ship"]


def assert_orbit(order, periapsis, apoapsis, radius=None):
    """The order completed with both apsides within 1 km, or 0.1% of the radius, of these altitudes."""
    assert order.outcome == "completed", order.reason
    mu, mean_radius = SIZES[order.end_state.body]
    position, velocity = np.array(order.end_state.position), np.array(order.end_state.velocity)
    a = 1 / (2 / np.linalg.norm(position) - velocity @ velocity / mu)
    e = math.sqrt(max(0.0, 1 - np.sum(np.cross(position, velocity) ** 2) / (mu * a)))
    for flown, altitude in ((a * (1 - e), periapsis), (a * (1 + e), apoapsis)):
        wanted = (radius or mean_radius) + altitude
        assert abs(flown - wanted) <= max(1e3, 1e-3 * wanted)


class Bench:
    """The three services' cores, stepped by hand, with every message encoded and decoded on its way."""

    def __init__(self, scenario, shards=1, planners=None, slips=()):
        scenario, self._planners = perilune.load(scenario), planners
        self.timeline, self.events = Timeline(scenario.setting, shards), []
        self._physics, self._automation = {}, {}
        self.run(self.timeline.load())
        self.admit(Spawn(scenario.cast), *slips)

    def admit(self, *inputs):
        self.events += self.run(self.timeline.admit(list(inputs)))

    def advance(self, ticks=1):
        self.events += self.run(self.timeline.advance(ticks))

    def reload(self):
        """Start every service afresh, from a checkpoint's bytes."""
        checkpoint = decode(encode(self.run(self.timeline.save())))
        self.timeline = Timeline(checkpoint.setting, len(checkpoint.shards))
        self.run(self.timeline.load(checkpoint))

    def finish(self, ticks=10**6, reloading=False):
        while not self.timeline.finished:
            if reloading:
                self.reload()
            self.advance(ticks)
        return self.result()

    def result(self):
        return Result(self.run(self.timeline.report()), self.events)

    def run(self, operation):
        return _run_operation(operation, lambda requests: {k: self._ask(k, one) for k, one in requests.items()})

    def _ask(self, shard, request):
        if isinstance(request := decode(encode(request)), Load):
            self._physics[shard] = PhysicsShard(request)
        return decode(
            encode(_run_operation(self._physics[shard].answer(request), lambda one: self._consult(shard, one)))
        )

    def _consult(self, shard, question):
        if isinstance(question := decode(encode(question)), Load):
            self._automation[shard] = AutomationShard(question, self._planners)
        return decode(encode(self._automation[shard].answer(question)))


def _run_operation(operation, answer):
    reply = None
    while True:
        try:
            question = operation.send(reply)
        except StopIteration as end:
            return end.value
        reply = answer(question)
