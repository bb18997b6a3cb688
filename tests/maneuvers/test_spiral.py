"""Spirals, against Edelbaum's formula and the physics state."""

import math
import random

import numpy as np
import pytest
from benchmarks.spirals import DAY, edelbaum, fly, random_spiral, tug

import perilune
from flying import SIZES, Bench, assert_orbit
from journeys import assert_met
from perilune_automation.guidance import rehearsal
from perilune_automation.guidance.execution import Execution

MU, RADIUS = SIZES["Earth"]
LOW = {"body": "Earth", "altitude": 500e3, "inclination": 51.6}
UP = {"type": "circularize", "target_altitude": 700e3}
CLIMB = edelbaum(MU, RADIUS + 500e3, RADIUS + 700e3, 0.0)
MEET = {"type": "rendezvous", "target": "target"}


def record(scenario):
    return perilune.run(scenario).ships["ship"].orders[0]


def meeting(orbit, order=MEET, thrust=2.0, start=LOW, **keys):
    return {**tug(start, order, thrust, 6_000.0, **keys), "stations": [{"name": "target", "orbit": orbit}]}


def test_a_tug_reaches_geostationary_orbit_on_less_than_edelbaums_delta_v():
    start = {"body": "Earth", "semi_major_axis": "7000 km", "eccentricity": 0, "inclination": 28.5}
    order = {"type": "change_orbit", "periapsis_altitude": 35_795e3, "apoapsis_altitude": 35_795e3, "inclination": 0}
    scenario = {
        "world": {"forces": [], "attitude": "instant"},
        "classes": {"tug": {"dry_mass": 1500, "fuel_capacity": 1000, "thrust": 1, "isp": 3000}},
        "ships": [{"name": "ship", "class": "tug", "orbit": start, "orders": [order]}],
    }
    ship = perilune.run(scenario).ships["ship"]
    assert_orbit(ship.orders[0], 35_795e3, 35_795e3)
    assert ship.orbit.inclination < 0.05 and ship.orders[0].phases == ["spiral", "complete"]
    assert edelbaum(MU, 7e6, 42_166e3, 28.5) == pytest.approx(5_784, abs=1)
    assert 0.95 * 5_784 < ship.delta_v < 5_784


@pytest.mark.parametrize("seed", range(6))
def test_any_spiral_is_within_five_percent_of_edelbaums_formula(seed):
    flown = fly("", *random_spiral(seed))
    assert flown.is_there, flown.reason
    assert flown.ratio == pytest.approx(1.0, abs=0.05)


@pytest.mark.parametrize("seed", [1, 3])
def test_any_spiral_meets_its_station(seed):
    flown = fly("", *random_spiral(seed, meets=True))
    assert flown.is_there, flown.reason


@pytest.mark.parametrize(("start", "end"), [((300e3, 35_786e3), (35_786e3, 35_786e3)), ((900e3, 900e3), (600e3, 4e6))])
def test_it_starts_or_ends_on_an_ellipse(start, end):
    orbit = {"body": "Earth", "periapsis_altitude": start[0], "apoapsis_altitude": start[1], "inclination": 7}
    flown = record(
        tug(orbit, {"type": "change_orbit", "periapsis_altitude": end[0], "apoapsis_altitude": end[1]}, 2, 4e3)
    )
    assert_orbit(flown, *end)
    assert flown.phases[0] == "spiral"


def test_burns_in_passes_are_kept_where_they_are_much_cheaper_and_not_too_long():
    flown = record(tug(LOW, {"type": "change_orbit", "apoapsis_altitude": 1_500e3}, 12.0, 1_000.0))
    assert flown.outcome == "completed" and "spiral" not in flown.phases
    assert flown.delta_v < 1.15 * 251.0  # one impulse at periapsis


def test_it_meets_mean_elements_within_a_given_tolerance():
    orbit = perilune.run(tug(LOW, {**UP, "elements": "mean", "tolerance": 200}, 1.0, 500.0)).ships["ship"].orders[0]
    assert orbit.phases == ["spiral", "complete"]
    assert list(orbit.details.values()) == pytest.approx([700e3, 700e3], abs=200)


def test_it_holds_its_height_against_drag_while_it_turns_its_plane():
    order = {"type": "change_orbit", "periapsis_altitude": 250e3, "apoapsis_altitude": 250e3, "inclination": 53}
    flown = record(tug({**LOW, "altitude": 250e3}, order, 1.0, 1_000.0, drag_area=60))
    assert_orbit(flown, 250e3, 250e3)
    assert flown.delta_v < 1.1 * edelbaum(MU, RADIUS + 250e3, RADIUS + 250e3, 1.4)


@pytest.mark.parametrize("strategy", ["hohmann", "fast", "brachistochrone"])
def test_a_transfer_about_the_same_body_spirals(strategy):
    order = {"type": "transfer", "target_body": "Earth", "target_altitude": 700e3, "strategy": strategy}
    flown = record(tug(LOW, order, 2.0, 500.0))
    assert_orbit(flown, 700e3, 700e3)
    assert "spiral" in flown.phases and flown.delta_v == pytest.approx(CLIMB, rel=0.05)


def test_a_rendezvous_lets_j2_turn_its_node_unless_it_may_not_wait():
    station = {**LOW, "altitude": 900e3, "longitude_of_ascending_node": -10, "true_anomaly": 100}
    patient, hasty = (perilune.run(meeting(station, {**MEET, **keys})) for keys in ({"dock": True}, {"max_wait": 0}))
    assert_met(patient), assert_met(hasty)
    assert patient.ships["ship"].status == "docked"
    assert patient.ships["ship"].orders[0].phases == ["transfer_plan", "spiral", "approach", "complete"]
    assert patient.ships["ship"].delta_v < 1.1 * edelbaum(MU, RADIUS + 500e3, RADIUS + 900e3, 0.0)
    assert hasty.time < patient.time and hasty.ships["ship"].delta_v > 2.0 * patient.ships["ship"].delta_v


def test_it_moves_along_the_geostationary_ring_on_what_a_drift_orbit_costs():
    ring = {"body": "Earth", "altitude": 35_786e3}
    result = perilune.run(meeting({**ring, "true_anomaly": 60}, thrust=0.25, start=ring))
    assert_met(result)
    drifting = 2.0 * (RADIUS + 35_786e3) * math.radians(60) / (3.0 * result.time)
    assert drifting < result.ships["ship"].delta_v < 1.35 * drifting


def test_a_rendezvous_whose_burns_are_too_long_for_an_arc_spirals():
    result = perilune.run(meeting({**LOW, "altitude": 540e3, "true_anomaly": 30}, thrust=8.0))
    assert_met(result)
    assert "spiral" in result.ships["ship"].orders[0].phases
    assert result.ships["ship"].delta_v < 1.2 * edelbaum(MU, RADIUS + 500e3, RADIUS + 540e3, 0.0)


def test_it_follows_a_target_that_maneuvers():
    scenario = tug(LOW, MEET, 3.0, 2_000.0, errors={"thrust": -0.1, "pointing": 0.5})
    away = [{"type": "circularize", "target_altitude": 760e3, "not_before": DAY}]
    scenario["ships"].append(
        {"name": "target", "orbit": {**LOW, "altitude": 700e3, "true_anomaly": 40}, "orders": away}
    )
    assert_met(perilune.run(scenario))


@pytest.mark.parametrize(
    ("scenario", "code", "words"),
    [
        (tug(LOW, UP, 1.0, 0.9 * CLIMB), "insufficient_fuel", "needs 10"),
        (tug({**LOW, "altitude": 170e3}, UP, 0.2, 500.0, drag_area=100), "insufficient_thrust", "atmosphere"),
        (tug(LOW, UP, 1e-6, 500.0), "insufficient_thrust", "years"),
    ],
)
def test_a_refusal_is_true_and_names_the_body(scenario, code, words):
    flown = record(scenario)
    assert (flown.outcome, flown.reason_code, flown.delta_v) == ("aborted", code, 0.0)
    assert words in flown.reason and "Earth" in flown.reason


def test_nothing_is_refused_for_being_long_to_rehearse(monkeypatch):
    monkeypatch.setattr(rehearsal, "_MOST_COMMANDS", 3)
    assert_orbit(record(tug(LOW, UP, 1.0, 1.1 * CLIMB)), 700e3, 700e3)


def test_an_engine_that_proves_too_thirsty_stops_while_it_has_fuel():
    ship = perilune.run(tug(LOW, UP, 1.0, 1.05 * CLIMB, errors={"isp": -0.15})).ships["ship"]
    assert ship.orders[0].reason_code == "insufficient_fuel" and "safe orbit about Earth" in ship.orders[0].reason
    assert ship.fuel > 0.0 and ship.orbit.periapsis_altitude > 480e3


@pytest.mark.parametrize(
    "scenario", [tug(LOW, UP, 2.0, 500.0), meeting({**LOW, "altitude": 700e3, "true_anomaly": 99})]
)
def test_it_is_taken_up_again_from_any_wake_up(scenario, monkeypatch):
    unbroken, draw, flying = record(scenario), random.Random(1), Execution.fly

    def forgetful(execution, ship, *keep):
        forgets = keep and execution.phase and draw.random() < 0.03
        return flying(execution._replace(phase=None, state=None) if forgets else execution, ship, *keep)

    monkeypatch.setattr(Execution, "fly", forgetful)
    flown = record(scenario)
    assert flown.outcome == "completed", flown.reason
    assert flown.delta_v != unbroken.delta_v and flown.delta_v < 1.03 * unbroken.delta_v


def test_neither_the_tick_nor_company_nor_a_reload_changes_a_bit():
    scenario = meeting({**LOW, "altitude": 700e3, "true_anomaly": 99}, thrust=3.0, errors={"thrust": 0.02})
    alone = record(scenario)
    others = [{**scenario["ships"][0], "name": f"other-{k}", "orders": [UP]} for k in range(2)]
    crowded = {**scenario, "world": {"tick": 3_600}, "ships": others + scenario["ships"]}
    again = Bench(crowded, shards=2).finish(15, reloading=True).ships["ship"].orders[0]
    assert (again.ended, again.delta_v, again.end_state) == (alone.ended, alone.delta_v, alone.end_state)


def test_its_recording_verifies_and_is_within_a_metre_of_the_flight(tmp_path):
    order = {"type": "change_orbit", "periapsis_altitude": 3e7, "apoapsis_altitude": 3e7, "inclination": 45}
    scenario = tug({**LOW, "altitude": 2e7}, order, 1.5, 2_000.0)
    result = perilune.run(scenario, record=tmp_path / "spiral.mcap")
    recording = perilune.open_recording(tmp_path / "spiral.mcap")
    assert recording.verify().difference is None
    times = np.sort(np.random.default_rng(2).uniform(0.0, result.time, 5))
    track = recording.states("ship", times)
    for time, position, fuel in zip(times.tolist(), track["position"], track["fuel"], strict=True):
        ship = perilune.run({**scenario, "world": {"duration": time}}).ships["ship"]
        assert math.dist(position, ship.position) < 1.0 and fuel == pytest.approx(ship.fuel, abs=0.01)
        assert "m/s and" in ship.orders[0].status_text
