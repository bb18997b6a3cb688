"""Whatever is flown, its recording is faithful. PERILUNE_SEEDS=N tries more."""

import math
import os
from contextlib import suppress

import pytest

import perilune
from scenarios.test_any_scenario import Author


def valid_scenario(author):
    while True:
        with suppress(perilune.InputError):
            perilune.load(scenario := author.scenario())
            return scenario


@pytest.mark.parametrize("seed", range(int(os.environ.get("PERILUNE_SEEDS", 10))))
def test_it_verifies_resumes_and_plays_back(seed, tmp_path):
    scenario = valid_scenario(author := Author(seed))
    result = perilune.run(scenario, record=tmp_path / "a.mcap")
    recording, time = perilune.open_recording(tmp_path / "a.mcap"), author.uniform(0.0, result.time)
    assert recording.verify().difference is None
    assert recording.result().digest == recording.resume(time).digest == result.digest
    earlier = recording.result(at=time)
    for name, ship in recording.resume(0, until=time).ships.items():
        assert (earlier.ships[name].status, earlier.ships[name].body) == (ship.status, ship.body)
        assert math.dist(earlier.ships[name].position, ship.position) < 1.0
        assert math.dist(recording.states(name, time)["position"][0], ship.position) < 1.0
    recording.report(tmp_path / "a.html")
    assert len(recording.export(tmp_path, "oem", step=max(result.time / 100, 1.0))) == len(result.ships)
