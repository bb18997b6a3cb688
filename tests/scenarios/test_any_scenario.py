"""Any valid scenario flies or is refused. It never hangs, raises or yields NaN, and no built-in phase fails.

Set PERILUNE_SEEDS to fly more of them.
"""

import json
import math
import os
import random

import pytest

import perilune

ROCKS = {
    "Luna": 1737e3,
    "Earth": 6371e3,
    "Mars": 3390e3,
    "Venus": 6052e3,
    "Titan": 2575e3,
    "Io": 1822e3,
    "Phobos": 11e3,
}
GIANTS = {"Jupiter": 69_911e3, "Sun": 695_700e3}
HEADINGS = ["prograde", "retrograde", "normal", "antinormal", "radial", "antiradial"]
FLYING = ["burn", "steer", "circularize", "change_orbit", "land", "rendezvous", "transfer"]
STRATEGIES = ["hohmann", "fast", "express", "parabolic", "lambert", "brachistochrone"]


class Author(random.Random):
    """Writes scenarios that lean towards edges: zeros, poles, feeble and monstrous engines, open orbits."""

    def span(self, low, high):
        return math.exp(self.uniform(math.log(low), math.log(high)))

    def angle(self, low, high):
        return self.choice([low, 0, 90, high, self.uniform(low, high), self.uniform(low, high)])

    def some(self, **keys):
        return {key: value for key, value in keys.items() if self.random() < 0.5}

    def scenario(self):
        self.radii, sections = ROCKS | GIANTS, {}
        if self.random() < 0.25:
            sections["bodies"] = self.bodies()
            self.radii = {body["name"]: body["radius"] for body in sections["bodies"]}
        self.home = self.choice(list(self.radii))
        world = self.some(attitude="instant", forces=self.sample(["third_body", "j2", "drag"], self.randrange(4)))
        return {
            "world": {**world, "tick": self.choice([1, 10, 600, 3600]), "duration": self.span(600, 2e5)},
            "classes": {"custom": self.ship_class()},
            "stations": [{"name": "port", "orbit": self.orbit()}],
            "ships": [self.ship(name) for name in ("a", "b.* >")],
            **sections,
        }

    def bodies(self):
        radius, density = self.span(300, 2e7), self.span(500, 9000)
        air = {"density": self.span(1e-4, 100), "scale_height": 0.003 * radius + 1, "ceiling": 0.04 * radius + 9}
        quirks = self.some(rotation_period=self.span(8e3, 1e6), j2=self.uniform(0, 0.02), atmosphere=air)
        moon = {"name": "Moonlet", "mass": density * radius**3 / 200, "radius": radius / 8}
        return [
            {"name": "Home", "mass": 4 * density * radius**3, "radius": radius, **quirks},
            {**moon, "orbit": {"body": "Home", "altitude": radius * self.span(3, 60)}},
        ]

    def ship_class(self):
        mass = self.span(1, 1e6)
        basics = {"dry_mass": mass, "fuel_capacity": mass * self.span(0.01, 20), "isp": self.span(50, 3e4)}
        quirks = self.some(min_throttle=self.choice([0.3, 1]), rcs_thrust=0, settling_time=self.span(0.1, 300))
        return {**basics, "thrust": mass * self.choice([0, self.span(1e-3, 1e3), self.span(3, 100)]), **quirks}

    def altitude(self):
        return self.radii[self.home] * self.span(0.004, 4)

    def orbit(self):
        low, high = sorted([self.altitude(), self.altitude()])
        radius = self.radii[self.home] + low
        size = self.choice(
            [
                {"altitude": low},
                {"periapsis_altitude": low, "apoapsis_altitude": high, "true_anomaly": self.angle(0, 180)},
                {"periapsis_altitude": -low / 9, "apoapsis_altitude": high, "true_anomaly": 180},
                {"semi_major_axis": -2 * radius, "eccentricity": 1.5, "true_anomaly": self.uniform(-100, 100)},
            ]
        )
        return {"body": self.home, "inclination": self.angle(0, 180), **size}

    def ship(self, name):
        starts = [{"orbit": self.orbit()}, {"orbit": self.orbit()}, {"docked": "port"}]
        if self.home not in GIANTS:
            starts.append({"landed": {"body": self.home, "lat": self.angle(-90, 90)}})
        low = {"field": "ship.altitude", "op": "<", "value": self.altitude()}
        quirks = self.some(
            errors={"thrust": self.uniform(-0.05, 0.05), "pointing": self.uniform(0, 1)},
            rules=[{"when": [low], "then": [self.order()], "interrupt": self.random() < 0.5}],
        )
        kind = self.choice(["custom", "custom", "fast_frigate", "cargo_hauler"])
        fuel = {"fuel": 0} if self.random() < 0.05 else {}
        start = self.choice(starts)
        orders = [self.order(["ascend"] if "landed" in start else FLYING), *(self.order() for _ in range(2))]
        return {"name": name, "class": kind, "orders": orders, **start, **quirks, **fuel}

    def order(self, kinds=None):
        at = self.choice([{"time": self.span(1, 1e4)}, {"true_anomaly": self.angle(0, 360)}])
        keys = {
            "burn": {
                "delta_v": self.span(1e-3, 1e4),
                "direction": self.choice(HEADINGS),
                **self.some(at=at, finite=True),
            },
            "steer": {"attitude": self.choice(HEADINGS), "throttle": self.random(), "duration": self.span(1e-4, 300)},
            "wait": {"duration": self.choice([0, self.span(1e-6, 1e4)])},
            "ascend": self.some(target_altitude=self.altitude(), inclination=self.angle(0, 180), profile="optimal"),
            "circularize": self.some(target_altitude=self.altitude()),
            "change_orbit": {"inclination": self.angle(0, 180), **self.some(apoapsis_altitude=self.altitude())},
            "land": self.choice([{}, {"target_lat": self.angle(-90, 90), "target_lon": self.angle(-180, 180)}]),
            "rendezvous": {"target": self.choice(["port", "port", "a", "nobody"]), "strategy": self.choice(STRATEGIES)},
            "transfer": {"target_body": self.choice(list(self.radii)), "strategy": self.choice(STRATEGIES)},
            "dock": {"target": "port"},
            "undock": {},
        }
        kind = self.choice(kinds or list(keys))
        return {"type": kind, **keys[kind], "force": self.random() < 0.2}


@pytest.mark.parametrize("seed", range(int(os.environ.get("PERILUNE_SEEDS", 100))))
def test_it_flies_or_is_refused(seed):
    author = Author(seed)
    for _ in range(20):
        try:
            scenario = perilune.load(author.scenario())
            break
        except perilune.InputError:
            continue
    result = json.loads(perilune.run(scenario).to_json(), parse_constant=pytest.fail)
    assert [event for event in result["events"] if event["kind"] == "actor_restart"] == []
    for ship in result["ships"].values():
        assert ship["fuel"] >= 0
        assert ship["altitude"] > -1e-3
        assert all(order["reason"] for order in ship["orders"] if order["outcome"] == "aborted")
