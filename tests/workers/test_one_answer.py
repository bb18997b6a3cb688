"""However a flight is sharded, cut into grants, paced, saved and reloaded, it has the same bits."""

import random

import pytest

import perilune
from flying import Bench
from perilune_shared.wire.inputs import Cancel, Despawn, GiveOrder, SetFuel

LOW = {"body": "Earth", "altitude": "300 km", "inclination": 51.6}
RULE = {
    "when": [{"field": "ship.altitude", "op": ">", "value": "500 km"}],
    "then": [{"type": "burn", "delta_v": 5, "direction": "normal"}],
    "mode": "continuous",
}
SHIPS = [
    {"name": "riser", "class": "cargo_hauler", "landed": {"body": "Luna", "lat": 40}, "orders": [{"type": "ascend"}]},
    {"name": "launcher", "landed": {"body": "Earth"}, "orders": [{"type": "ascend", "profile": "optimal"}]},
    {"name": "raiser", "orbit": LOW, "orders": [{"type": "circularize", "target_altitude": "600 km"}]},
    {"name": "ruled", "orbit": LOW, "orders": [{"type": "burn", "delta_v": 70}], "rules": [RULE]},
    {"name": "leaver", "orbit": {"body": "Phobos", "altitude": 2e3}, "orders": [{"type": "burn", "delta_v": 40}]},
    {"name": "faller", "orbit": LOW, "orders": [{"type": "burn", "delta_v": 500, "direction": "retrograde"}]},
    {
        "name": "watcher",
        "orbit": LOW,
        "orders": [{"type": "steer", "attitude": "target_retrograde", "target": "raiser", "duration": 3000}],
    },
]
FLEET = {
    "name": "probe",
    "count": 12,
    "orbit": {**LOW, "true_anomaly": {"min": 0, "max": 360}},
    "errors": {"thrust": {"mean": 0, "sigma": 0.01}, "pointing": {"min": 0, "max": 0.2}},
    "orders": [{"type": "burn", "delta_v": 30, "finite": True, "at": {"time": {"min": 0, "max": 3000}}}],
}
SCENARIO = {"world": {"tick": 30, "duration": 4000}, "ships": SHIPS, "fleets": [FLEET]}


@pytest.fixture(scope="module")
def plain():
    return perilune.run(SCENARIO)


def same(one, other):
    return (one.digest, one.events, dict(one.ships)) == (other.digest, other.events, dict(other.ships))


def test_the_scenario_is_eventful(plain):
    assert {"liftoff", "burn", "rule", "soi", "crash", "phase"} <= {event["kind"] for event in plain.events}


@pytest.mark.parametrize(("shards", "grant"), [(1, 1), (2, 7), (5, 1000)])
def test_shards_and_grants_change_no_bit(plain, shards, grant):
    assert same(Bench(SCENARIO, shards).finish(grant), plain)


@pytest.mark.parametrize("shards", [1, 3])
def test_saving_and_reloading_at_every_tick_changes_no_bit(plain, shards):
    assert same(Bench(SCENARIO, shards).finish(1, reloading=True), plain)


def test_the_pace_changes_no_bit(plain):
    assert same(perilune.run(SCENARIO, time_scale=8000), plain)


@pytest.mark.parametrize("seed", range(3))
def test_other_ships_and_their_order_change_no_bit(plain, seed):
    some = random.Random(seed).sample(SHIPS[:-1], 3)
    result = perilune.run({**SCENARIO, "ships": some, "fleets": [{**FLEET, "count": 3 + 20 * seed}]})
    for name in [ship["name"] for ship in some] + ["probe-1", "probe-3"]:
        assert result.ships[name] == plain.ships[name]


@pytest.mark.parametrize("grant", [1, 1000])
def test_an_open_ended_run_stops_at_the_boundary_after_its_last_order(grant):
    result = Bench({**SCENARIO, "world": {"tick": 30}, "ships": SHIPS[:3]}, shards=3).finish(grant)
    last = max(order.ended for ship in result.ships.values() for order in ship.orders)
    assert result.time - 30 < last <= result.time


def test_live_inputs_survive_reloads():
    def fly(shards, reloading):
        bench = Bench(SCENARIO, shards)
        for change in (
            GiveOrder("riser", {"type": "wait", "duration": 5.0, "id": "once"}),
            GiveOrder("riser", {"type": "wait", "duration": 5.0, "id": "once"}),
            GiveOrder("raiser", {"type": "burn", "delta_v": 9.0, "id": "instead"}, interrupt=True),
            Cancel("launcher"),
            SetFuel("probe-2", 7.0),
            Despawn("raiser"),
        ):
            bench.advance()
            bench.admit(change)
            if reloading:
                bench.reload()
        return bench.finish()

    result = fly(1, reloading=False)
    assert same(fly(4, reloading=True), result)
    assert [order.id for order in result.ships["riser"].orders] == ["riser-1", "once"]
    assert result.ships["launcher"].orders[0].outcome == "cancelled"
    assert result.ships["watcher"].orders[0].reason_code == "unknown_target"
    assert "raiser" not in result.ships
