"""A recording gives back the flight, from the file alone."""

import json
import math

import numpy as np
import pytest
from mcap.reader import NonSeekingReader

import perilune
from perilune_shared.dynamics.flight import Integrator


def flown_to(scenario, time):
    return perilune.run({**scenario, "world": {**scenario["world"], "duration": time}})


def test_recording_changes_no_bit_of_a_flight(medley):
    assert perilune.run(medley.scenario).digest == medley.result.digest


@pytest.mark.parametrize("which", ["medley", "lively"])
def test_replay_gives_the_result_without_physics_or_ephemeris(which, request, monkeypatch):
    flown = request.getfixturevalue(which)
    expected = flown.result.to_json()
    monkeypatch.delattr(Integrator, "_fly")
    monkeypatch.delattr("perilune_shared.world.setting._build_world")
    assert json.loads(perilune.open_recording(flown.path).result().to_json()) == json.loads(expected)


def test_every_track_is_within_a_metre_of_the_flight(medley):
    recording = perilune.open_recording(medley.path)
    assert {event["kind"] for event in medley.result.events} >= {"liftoff", "touchdown", "crash", "soi", "burn"}
    random = np.random.default_rng(6)
    times = np.sort([*random.uniform(0, 3000, 10), *random.uniform(3000, 30_000, 20)])
    worst = 0.0
    tracks = {name: recording.states(name, times) for name in medley.result.ships}
    for row, time in enumerate(times.tolist()):
        for name, ship in flown_to(medley.scenario, time).ships.items():
            track = tracks[name]
            assert (track["body"][row], track["status"][row]) == (ship.body, ship.status), (name, time)
            worst = max(worst, math.dist(track["position"][row], ship.position))
            assert worst < 1.0, (name, time)
            assert math.dist(track["velocity"][row], ship.velocity) < 0.05, (name, time)
            assert track["fuel"][row] == pytest.approx(ship.fuel, abs=1.0), (name, time)
            assert (track["lat"][row], track["lon"][row]) == pytest.approx((ship.lat, ship.lon), abs=1e-4)
    print(f"worst track error: {worst:.3f} m")


@pytest.mark.parametrize("time", [5.0, 340.0, 700.0, 1240.0, 9010.0, 25_000.0])
def test_the_world_at_an_earlier_time(medley, time):
    shown, truth = perilune.open_recording(medley.path).result(at=time), flown_to(medley.scenario, time)
    assert shown.events == truth.events
    for name, ship in truth.ships.items():
        assert math.dist(shown.ships[name].position, ship.position) < 1.0
        assert [(o.id, o.outcome, o.phases) for o in shown.ships[name].orders] == [
            (o.id, o.outcome, o.phases) for o in ship.orders
        ]
        for order, true_order in zip(shown.ships[name].orders, ship.orders, strict=True):
            assert order.delta_v == pytest.approx(true_order.delta_v, abs=30.0)  # as at its last look, within 10 s
    for name, body in truth.bodies.items():
        assert math.dist(shown.bodies[name].position, body.position) < 0.01
        assert shown.bodies[name].orientation == pytest.approx(body.orientation)


def test_ships_are_there_only_while_they_exist(lively):
    recording, times = perilune.open_recording(lively.path), np.arange(0.0, 6001.0, 500.0)
    assert (recording.start, recording.end) == (500.0, 6000.0)
    assert recording.states("sat-2", times)["time"].tolist() == [500.0, 1000.0, 1500.0, 2000.0]
    assert recording.states("new-1", times)["time"][0] == 3000.0
    assert recording.states("sat-3", [999.0, 1001.0])["fuel"].tolist() == [15_000.0, 100.0]
    assert "sat-2" in recording.result(at=1990).ships and "sat-2" not in recording.result(at=2010).ships
    for number in range(1, 5):
        assert recording.states(f"new-{number}", times)["altitude"] == pytest.approx(300e3, abs=2e3)


def test_a_recording_begun_in_mid_flight_has_no_gap_at_its_start(lively):
    recording = perilune.open_recording(lively.path)
    for name, ship in flown_to(lively.scenario, 503.0).ships.items():
        assert math.dist(recording.states(name, 503.0)["position"][0], ship.position) < 1.0


def test_the_mcap_library_reads_it(medley):
    with medley.path.open("rb") as file:
        messages = list(NonSeekingReader(file, validate_crcs=True).iter_messages(log_time_order=False))
    assert {channel.topic for _, channel, _ in messages} >= {"/tick", "/dialogue", "/trail", "/checkpoint"}
    assert {channel.message_encoding for _, channel, _ in messages} == {"msgpack"}
    assert messages[-1][2].log_time == 30_000 * 10**9
    assert medley.path.stat().st_size < sum(len(message.data) for *_, message in messages) / 2
