import pytest

import perilune
from flying import fly_one

ELLIPSE = {"body": "Earth", "periapsis_altitude": 500e3, "apoapsis_altitude": 1500e3, "inclination": 30}
PAUSE = {"type": "wait", "duration": 25}


def when(field, op, value, **keys):
    return {"field": field, "op": op, "value": value, **keys}


def rule(*conditions, **keys):
    return {"when": list(conditions), "then": [PAUSE], **keys}


def fly(rules, duration=100, orders=(), **sections):
    ship = {"name": "ship", "orbit": ELLIPSE, "rules": rules, "orders": list(orders)}
    return perilune.run({"world": {"duration": duration, "forces": []}, "ships": [ship], **sections})


def firings(result):
    return [(event["time"], event["rule"]) for event in result.events if event["kind"] == "rule"]


def test_a_reboost_rule_keeps_a_low_orbit_up_for_30_days():
    sail = {"classes": {"sail": {"dry_mass": 900, "fuel_capacity": 100, "thrust": 500, "isp": 320, "drag_area": 60}}}
    reboost = {
        "name": "reboost",
        "mode": "continuous",
        "when": [when("orbit.periapsis_altitude", "<", "300 km")],
        "then": [{"type": "circularize", "target_altitude": "340 km"}],
    }
    ship = {"class": "sail", "orbit": {"body": "Earth", "altitude": "340 km", "inclination": 51.6}}
    assert fly_one([], {"duration": "30 d"}, sail, **ship).status == "crashed"
    kept = fly_one([], {"duration": "30 d"}, sail, rules=[reboost], **ship)
    assert kept.status == "flying"
    assert kept.orbit.periapsis_altitude > 295e3
    assert len(kept.orders) >= 2
    assert {order.outcome for order in kept.orders[:-1]} == {"completed"}


def test_once_fires_one_time_and_continuous_again_after_its_orders():
    late = when("time", ">=", 15)
    assert firings(fly([rule(late, name="a")])) == [(20, "a")]
    assert firings(fly([rule(late, name="b", mode="continuous")])) == [(20, "b"), (50, "b"), (80, "b")]


def test_the_lowest_priority_number_goes_first_and_all_conditions_must_hold():
    always, never = when("time", ">=", 0), when("ship.status", "==", "landed")
    rules = [rule(always, name="second", priority=5), rule(always, name="first", priority=-1), rule(always, never)]
    assert firings(fly(rules)) == [(0, "first"), (0, "second")]


def test_an_interrupting_rule_replaces_the_queue():
    long = {"type": "wait", "duration": 1000}
    ship = fly([rule(when("time", ">", 30), interrupt=True)], orders=[long, long]).ships["ship"]
    assert sorted((order.outcome, order.ended) for order in ship.orders) == [("cancelled", 40)] * 2 + [
        ("completed", 65)
    ]


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("ship.fuel_fraction", 1.0),
        ("ship.speed", (3.986004418e14 * (2 / 6871e3 - 1 / 7371e3)) ** 0.5),
        ("ship.surface_speed", 7440.9),  # by the law of cosines, with 501.0 m/s of ground speed 30° off
        ("ship.altitude", 500e3),
        ("orbit.semi_major_axis", 7371e3),
        ("orbit.eccentricity", 500 / 7371),
        ("orbit.inclination", 30),
        ("orbit.periapsis_altitude", 500e3),
        ("orbit.apoapsis_altitude", 1500e3),
    ],
)
def test_each_field_reads_what_it_says(field, value):
    inside = rule(when(field, ">", 0.9999 * value), when(field, "<", 1.0001 * value), name="inside")
    assert firings(fly([inside, rule(when(field, ">", 1.0001 * value))], duration=10)) == [(0, "inside")]


def test_distances_are_to_stations_and_bodies():
    post = {"name": "post", "orbit": {"body": "Earth", "altitude": 501e3}}
    rules = [
        rule(when("ship.distance_to", "<", "1.01 km", target="post"), name="near"),
        rule(when("ship.distance_to", "<", "0.99 km", target="post"), name="too near"),
        rule(when("ship.distance_to", ">", 3e8, target="Moon"), when("ship.body", "==", "earth"), name="home"),
    ]
    assert firings(fly(rules, stations=[post])) == [(0, "near"), (0, "home")]


def test_rules_wake_no_actor_until_they_fire():
    high = rule(when("ship.altitude", ">", "1499 km"))
    fleet = {"name": "f", "count": 200, "orbit": {**ELLIPSE, "true_anomaly": {"min": 0, "max": 90}}, "rules": [high]}
    result = perilune.run({"world": {"duration": 4000, "forces": []}, "fleets": [fleet]})
    assert len(firings(result)) == 200
    assert result.stats["guidance_steps"] == 2 * 200  # a wait begins and ends; the run has 400 ticks
