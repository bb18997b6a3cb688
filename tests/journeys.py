"""Flies journeys and judges them from the physics state alone."""

import math
import random

import numpy as np

from flying import Bench
from perilune_shared.wire.messages import TickDone
from perilune_shared.world.lagrange import find_lagrange_point
from perilune_shared.world.setting import build_world

LOW_EARTH = {"body": "Earth", "altitude": 400e3}
GEOSTATIONARY = {"body": "Earth", "altitude": 35_786e3, "true_anomaly": 90}
LOW_LUNAR = {"body": "Luna", "altitude": 100e3}


class Watched(Bench):
    """Keeps every step that its ships take."""

    def __init__(self, scenario, shards=1):
        self._steps = []
        super().__init__(scenario, shards)
        self.timeline.traced = True

    def _ask(self, shard, request):
        if isinstance(answer := super()._ask(shard, request), TickDone):
            self._steps += answer.trail
        return answer

    def advance_to(self, time):
        while (ticks := self.timeline.world.tick_at(time) - self.timeline.tick) > 0:
            self.advance(ticks)

    def least_headroom(self):
        """How far above ground or thick air the ship that burned most stayed, by cubics through its steps."""
        steps = np.concatenate(self._steps)
        steps = steps[steps["status"] == 0]
        steps = steps[steps["slot"] == np.bincount(steps["slot"], steps["throttle"]).argmax()]
        starts = steps["time"][:, 0]
        ends = np.minimum(steps["time"][:, 1], [*starts[1:], self.timeline.time])  # a later step replaces an earlier
        span = steps["time"][:, 1] - starts
        x = (np.linspace(0, 1, 17)[:, None] * np.maximum(ends - starts, 0) / np.maximum(span, 1e-9))[..., None]
        (r0, r1), (v0, v1) = steps["position"].swapaxes(0, 1), steps["velocity"].swapaxes(0, 1) * span[:, None]
        places = r0 + x * (v0 + x * (3 * (r1 - r0) - 2 * v0 - v1 + x * (2 * (r0 - r1) + v0 + v1)))
        floors = np.array([body.clear_radius for body in self.timeline.world.system.bodies])
        return (np.linalg.norm(places, axis=-1) - floors[steps["body"]]).min()


def separation(result, target="target", ship="ship", epoch=None):
    """The distance and the relative speed as the run ends."""
    chaser = result.ships[ship]
    if other := {**result.ships, **result.stations, **result.jumpgates}.get(target):
        centre = result.body_state(other.body, result.time, chaser.body)
        state = np.add([centre.position, centre.velocity], [other.position, other.velocity])
    else:
        system = build_world({"world": {"epoch": epoch}} if epoch else {}).system
        state = find_lagrange_point(system, target).state(system.body(chaser.body), result.time)
    return math.dist(state[0], chaser.position), math.dist(state[1], chaser.velocity)


def assert_met(result, target="target", epoch=None):
    order = result.ships["ship"].orders[-1]
    assert order.outcome == "completed", order.reason
    distance, speed = separation(result, target, epoch=epoch)
    assert distance <= 100.0 and speed <= 0.5
    assert not [event for event in result.events if event["kind"] == "actor_restart"]


def chase(start, target, kind="stations", world=None, ship=None, target_keys=None, **order):
    """A scenario in which "ship" goes to "target", by brachistochrone unless the order says otherwise."""
    order = {"type": "rendezvous", "target": "target", "strategy": "brachistochrone", **order}
    scenario = {"world": world or {}, "ships": [{"name": "ship", "orbit": start, "orders": [order], **(ship or {})}]}
    if isinstance(target, str):
        order["target"] = target
    else:
        scenario.setdefault(kind, []).append({"name": "target", "orbit": target, **(target_keys or {})})
    return scenario


_ALTITUDES = {"Earth": (300e3, 40e6), "Luna": (50e3, 3e6), "Mars": (300e3, 15e6)}
_MOONS = ("Io", "Europa", "Ganymede", "Callisto")


def random_chase(seed):
    """Any plane, phase and shape; co-orbital and retrograde targets; up, down and across the tree; faulty engines."""
    draw = random.Random(seed)

    def orbit(body):
        low, high = _ALTITUDES.get(body, (150e3, 1e6))
        periapsis = low * (high / low) ** draw.random() ** 2
        angles = {key: draw.uniform(0, 360) for key in ("longitude_of_ascending_node", "true_anomaly")}
        size = {"periapsis_altitude": periapsis, "apoapsis_altitude": periapsis * draw.choice((1, 1, 1.5, 3))}
        return {
            "body": body,
            **size,
            "inclination": draw.choice((0, draw.uniform(0, 60), draw.uniform(0, 180))),
            **angles,
        }

    routes = [("Earth", "Earth"), ("Luna", "Luna"), ("Earth", "Luna"), ("Luna", "Earth"), draw.sample(_MOONS, 2)]
    start, target = map(orbit, draw.choice([*routes, *routes, ("Earth", "Mars")]))
    if start["body"] == target["body"] and draw.random() < 0.3:
        target = {**start, "true_anomaly": start["true_anomaly"] + draw.choice((-1, 1)) * 180 * draw.random() ** 3}
    elif "Luna" in (start["body"], target["body"]) and draw.random() < 0.2:
        target = f"Earth-Luna L{draw.randint(1, 5)}"
    ship = {"class": draw.choice(("fast_frigate", "cargo_hauler", "long_range_explorer"))}
    if draw.random() < 0.5:
        ship["errors"] = {"thrust": draw.uniform(-0.02, 0.02), "isp": draw.uniform(-0.02, 0.02), "pointing": 0.2}
    world = {"epoch": f"{draw.randint(2020, 2045)}-{draw.randint(1, 12):02}-{draw.randint(1, 28):02}T00:00:00Z"}
    budget = draw.choice(("efficient", "fastest", 0.25, 0.5, 0.75))
    return chase(start, target, draw.choice(("stations", "ships", "jumpgates")), world, ship, budget=budget)
