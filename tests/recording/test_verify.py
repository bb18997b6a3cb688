import re

import numpy as np
import pytest

import perilune
from perilune._recording.reader import RecordingReader
from perilune_automation.maneuvers.ascent import steering
from perilune_automation.shard import AutomationShard
from perilune_physics import fleet
from perilune_shared.formats import FormatError
from perilune_shared.wire.messages import Commands


@pytest.mark.parametrize("which", ["medley", "lively"])
@pytest.mark.parametrize("tolerance", [0.0, 1e-9])
def test_a_recording_verifies(which, tolerance, request):
    flown = request.getfixturevalue(which)
    verification = perilune.open_recording(flown.path).verify(tolerance)
    assert verification.difference is None
    assert verification.states > verification.commands > 10
    assert which == "lively" or verification.commands == flown.result.stats["guidance_steps"]


def commands_in(path):
    """Each with the snapshot that it answers."""
    for chunk in RecordingReader(path).chunks():
        for question, answer in (pair for dialogue in chunk.all("dialogue") for pair in dialogue):
            if isinstance(answer, Commands):
                yield from zip(question.snapshots, answer.commands, strict=True)


def test_a_changed_gain_is_found_at_the_first_command_that_it_changes(tmp_path, monkeypatch):
    ship = {"name": "a", "landed": {"body": "Luna", "lat": 0, "lon": 0}, "orders": [{"type": "ascend"}]}
    perilune.run({"ships": [ship]}, record=tmp_path / "before.mcap")
    monkeypatch.setattr(steering, "_RAMP", 0.31)
    perilune.run({"ships": [ship]}, record=tmp_path / "after.mcap")
    pairs = zip(commands_in(tmp_path / "before.mcap"), commands_in(tmp_path / "after.mcap"), strict=False)
    (snapshot, old), (_, new) = next(pair for pair in pairs if pair[0][1].tobytes() != pair[1][1].tobytes())

    found = perilune.open_recording(tmp_path / "before.mcap").verify().difference
    assert (found.service, found.time, found.ship, found.phase) == ("automation", snapshot["time"], "a", "gravity_turn")
    column = found.field.removeprefix("command.")
    assert (found.recorded, found.today) == (old[column].tolist(), new[column].tolist())
    assert found.time > 0.0 and found.recorded != found.today


def test_a_change_in_physics_is_laid_at_its_door(medley, monkeypatch):
    obey = fleet.obey

    def weaker(bodies, ships, slots, commands):
        commands = commands.copy()
        commands["throttle"] *= 0.999
        obey(bodies, ships, slots, commands)

    monkeypatch.setattr(fleet, "obey", weaker)
    found = perilune.open_recording(medley.path).verify().difference
    assert (found.service, found.ship, found.time) == ("physics", "riser", 343.0)  # the first look after ignition
    assert (found.field, found.phase) == ("state.position", "launch")
    assert np.linalg.norm(found.today) < np.linalg.norm(found.recorded)


def test_a_tolerance_lets_rounding_pass_and_no_more(medley, monkeypatch):
    steer = AutomationShard._steer

    def rounded_otherwise(self, snapshots):
        answer = steer(self, snapshots)
        answer.commands.flags.writeable = True
        answer.commands["direction"] *= 1.0 + 1e-12
        return answer

    monkeypatch.setattr(AutomationShard, "_steer", rounded_otherwise)
    recording = perilune.open_recording(medley.path)
    assert recording.verify(1e-11).difference is None
    for tolerance in (0.0, 1e-13):
        found = recording.verify(tolerance).difference
        assert found.field == "command.direction"
        assert np.allclose(found.recorded, found.today, rtol=2e-12) and found.recorded != found.today


def test_every_checkpoint_is_loaded_even_after_a_difference(medley, monkeypatch):
    times = [chunk.time for chunk in RecordingReader(medley.path).chunks() if chunk.has("checkpoint")]
    monkeypatch.setattr(fleet.Fleet, "note_stops", lambda *_: None)
    verification = perilune.open_recording(medley.path).verify()
    assert verification.difference.time < times[-1] / 2 and verification.checkpoints == len(times) > 1

    load_shard = AutomationShard.__init__

    def refuse_the_last(self, load, *arguments):
        if load.saved.tick == RecordingReader(medley.path).last_tick:
            raise FormatError("the state of order a-1 is too new")
        load_shard(self, load, *arguments)

    monkeypatch.setattr(AutomationShard, "__init__", refuse_the_last)
    with pytest.raises(FormatError, match=re.escape(f"at {times[-1]:,g} s cannot be loaded: the state of order a-1")):
        perilune.open_recording(medley.path).verify()
