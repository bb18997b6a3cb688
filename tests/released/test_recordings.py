"""Orders that the first release left in flight are flown to their end, from every checkpoint in `recordings`.

Each recording is one ship's flight. The notes beside it list its checkpoints, each with the row of the phase table that
its order is in and whether it is burning, and the `end` that the first release reached from every one of them.

A row that lasts no time cannot be caught at a tick boundary. Those are `dock`, `undock`, and the `berth` and
`start_over` of a rendezvous. The first three are still to come at the checkpoints of `rendezvous-and-dock`.
"""

import json
import math
from pathlib import Path

import numpy as np
import pytest

import perilune
from commands import perilune as command
from perilune.guidance import register
from released import goals
from released.kicks import KICKS

FOLDER = Path(__file__).with_name("recordings")
NOTES = {file.stem: json.loads(file.read_text("utf-8")) for file in sorted(FOLDER.glob("*.json"))}
CHECKPOINTS = [
    pytest.param(name, one, id=f"{name}-{one['row']}-{'burning' if one['burning'] else 'coasting'}-{one['time']:.0f}")
    for name, notes in NOTES.items()
    for one in notes["checkpoints"]
]
EARTH_SAFE_ALTITUDE = 200e3
UNNAMED_APSIS_DRIFT = 10e3
"""The manual says only that an apsis that is not named stays about where it is."""


@pytest.fixture(scope="module", autouse=True)
def own_maneuver():
    register(KICKS)


def opened(name):
    return perilune.open_recording(FOLDER / f"{name}.mcap")


def order_of(ship, checkpoint):
    return next(order for order in ship["orders"] if order["id"] == checkpoint["order"])


def require_goal(result, notes):
    """That of the ship's last order, in the physics state. The run ends within a second of that order."""
    ship, released, start = result["ships"]["ship"], notes["end"], notes["scenario"]["ships"][0]
    order = start["orders"][-1]
    if released["orders"][-1]["outcome"] == "aborted":
        assert ship["orbit"]["periapsis_altitude"] > EARTH_SAFE_ALTITUDE and ship["orbit"]["eccentricity"] < 0.11
        return
    match order["type"]:
        case "ascend":
            altitude = order.get("target_altitude", EARTH_SAFE_ALTITUDE)
            goals.require_orbit(ship, altitude, altitude, order.get("inclination"))
        case "circularize" | "transfer":
            goals.require_orbit(ship, order.get("target_altitude"), order.get("target_altitude"))
        case "change_orbit" if "inclination" in order:
            assert ship["orbit"]["inclination"] == pytest.approx(order["inclination"], abs=0.05)
            for apsis in ("periapsis_altitude", "apoapsis_altitude"):
                assert ship["orbit"][apsis] == pytest.approx(start["orbit"][apsis], abs=UNNAMED_APSIS_DRIFT)
        case "change_orbit":
            goals.require_orbit(ship, order["periapsis_altitude"], order["apoapsis_altitude"])
        case "land":
            goals.require_touchdown(ship, result["events"], order.get("target_lat"), order.get("target_lon"))
        case "rendezvous" | "dock":
            goals.require_alongside(ship, result["stations"]["station"])
        case kind:
            # At the same time and in the same direction, as the angular momentum shows to 1% of the burn's effect.
            assert kind == "burn"
            assert ship["orders"][-1]["ended"] == pytest.approx(released["orders"][-1]["ended"], abs=2.0)
            now, then = (np.cross(one["position"], one["velocity"]) for one in (ship, released))
            assert math.dist(now, then) < 0.01 * order["delta_v"] * math.hypot(*ship["position"])


@pytest.mark.parametrize(("name", "checkpoint"), CHECKPOINTS)
def test_a_flight_goes_on_from_its_checkpoint(name, checkpoint):
    recording = opened(name)
    before = recording.result(at=checkpoint["time"]).to_dict()
    running = order_of(before["ships"]["ship"], checkpoint)
    assert (running["outcome"], running["phases"]) == ("running", checkpoint["phases"])
    assert running["delta_v"] == pytest.approx(checkpoint["delta_v"])

    result = recording.resume(checkpoint["time"]).to_dict()
    ship = result["ships"]["ship"]
    goals.require_same_endings(ship, NOTES[name]["end"])
    goals.require_same_past(order_of(ship, checkpoint), running)
    require_goal(result, NOTES[name])
    assert result["events"][: len(before["events"])] == before["events"]
    assert [event for event in result["events"] if event["kind"] == "actor_restart"] == []


@pytest.mark.parametrize(("name", "checkpoint"), [one for one in CHECKPOINTS if one.values[1]["type"] == "kicks"])
def test_a_users_maneuver_ends_exactly_as_it_did(name, checkpoint):
    """But for rounding, which differs between processors."""
    order = opened(name).resume(checkpoint["time"]).ships["ship"].orders[0]
    released = NOTES[name]["end"]["orders"][0]
    assert order.phases == released["phases"]
    for key, value in released["details"].items():
        assert order.details[key] == (pytest.approx(value, rel=1e-9) if isinstance(value, float) else value)
    assert (order.ended, order.delta_v) == pytest.approx((released["ended"], released["delta_v"]), rel=1e-9)


def test_the_command_resumes_a_burn_under_way():
    name = "burn-finite-at-anomaly"
    time = next(one["time"] for one in NOTES[name]["checkpoints"] if one["burning"])
    result = json.loads(command("resume-from", FOLDER / f"{name}.mcap", "--at", time, "--json").stdout)
    goals.require_same_endings(result["ships"]["ship"], NOTES[name]["end"])
    require_goal(result, NOTES[name])


def test_the_checkpoints_hold_every_row_that_lasts():
    tables = json.loads(FOLDER.with_name("phase_tables.json").read_text("utf-8"))
    caught = {(one["type"], one["row"]) for notes in NOTES.values() for one in notes["checkpoints"]}
    missed = {kind: {row for row in rows if (kind, row) not in caught} for kind, rows in tables.items()}
    assert {kind: rows for kind, rows in missed.items() if rows} == {
        "dock": {"dock"},
        "undock": {"undock"},
        # These two share one table and one type of state, so each has rows that only the other was caught in.
        "rendezvous": {"berth", "start_over", "settle"},
        "transfer": {"berth", "start_over", "approach", "plane_change", "retreat"},
    }
    assert {row for kind, row in caught if kind == "kicks"} == set(KICKS.phases)
