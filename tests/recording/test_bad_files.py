import asyncio
import gc
import math
import random
import resource
import tracemalloc

import pytest
from mcap.writer import Writer

import perilune
from perilune._local import fly, recorded
from perilune._recording import container


def test_a_file_cut_anywhere_plays_up_to_the_cut(medley, tmp_path):
    data, path, ends = medley.path.read_bytes(), tmp_path / "cut.mcap", []
    for length in [*(len(data) * k // 7 for k in range(1, 7)), len(data) - 20, len(data) - 1]:
        path.write_bytes(data[:length])
        recording = perilune.open_recording(path)
        result, truth = recording.result(), perilune.run({**medley.scenario, "world": {"duration": recording.end}})
        assert recording.cut_short and result.events == truth.events
        for name, ship in truth.ships.items():
            assert math.dist(result.ships[name].position, ship.position) < 1.0
            assert [order.phases for order in result.ships[name].orders] == [order.phases for order in ship.orders]
        ends.append(recording.end)
    assert ends == sorted(ends) and len(set(ends)) >= 6 and ends[-1] == 30_000
    path.write_bytes(data[: len(data) // 2])
    assert perilune.open_recording(path).verify().difference is None


@pytest.mark.parametrize("length", [0, 5, 8, 30, 200])
def test_a_file_cut_before_it_holds_anything_is_named_as_such(medley, tmp_path, length):
    (path := tmp_path / "cut.mcap").write_bytes(medley.path.read_bytes()[:length])
    with pytest.raises(perilune.InputError, match="cut short before its first checkpoint"):
        perilune.open_recording(path)


def test_no_flipped_bit_passes_unnoticed(lively, tmp_path):
    """The last 37 bytes are MCAP's footer, which no checksum covers and nothing is read from."""
    data, path, chance = lively.path.read_bytes(), tmp_path / "flipped.mcap", random.Random(4)
    for place in [*range(8, 200), *chance.sample(range(200, len(data) - 37), 150)]:
        flipped = bytearray(data)
        flipped[place] ^= 1 << chance.randrange(8)
        path.write_bytes(flipped)
        with pytest.raises(perilune.InputError, match="is damaged"):
            perilune.open_recording(path)


def test_a_newer_format_is_named_as_such(tmp_path, monkeypatch):
    with monkeypatch.context() as later:
        later.setattr(container, "FORMAT", container.FORMAT + 1)
        perilune.run({"world": {"duration": 10}}, record=tmp_path / "new.mcap")
    with pytest.raises(perilune.InputError, match=f"has format {container.FORMAT + 1}, which is newer"):
        perilune.open_recording(tmp_path / "new.mcap")


def test_other_files_are_named_for_what_they_are(tmp_path):
    (tmp_path / "text").write_text("[world]\ntick = 10\n")
    with (tmp_path / "robot").open("wb") as file:
        writer = Writer(file)
        writer.start()
        writer.add_message(writer.register_channel("/imu", "json", 0), 0, b"{}", 0)
        writer.finish()
    for name, words in {
        "text": "not a recording",
        "robot": "not one of Perilune's",
        "none": "No such",
        ".": "directory",
    }.items():
        with pytest.raises(perilune.InputError, match=words):
            perilune.open_recording(tmp_path / name)


def test_a_run_that_cannot_start_leaves_files_as_they_were(tmp_path):
    (tmp_path / "old.mcap").write_text("old")
    for name in ("old.mcap", "new.mcap"):
        with pytest.raises(perilune.InputError, match="time scale"):
            perilune.run("apollo-ascent", time_scale=-1, record=tmp_path / name)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("old.mcap", "old")]
    with pytest.raises(perilune.InputError, match="cannot record to"):
        perilune.run("apollo-ascent", record=tmp_path)


def test_a_full_disk_is_named_and_leaves_a_file_that_plays(medley, tmp_path):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (medley.path.stat().st_size // 2, limits[1]))
    try:
        with pytest.raises(perilune.InputError, match=r"cannot record to .* File too large"):
            perilune.run(medley.scenario, record=tmp_path / "a.mcap")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    recording = perilune.open_recording(tmp_path / "a.mcap")
    assert recording.cut_short and recording.end > 0.0


def test_an_interrupted_run_leaves_a_whole_file(medley, tmp_path):
    def interrupt(timeline):
        if timeline.time > 2000:
            raise KeyboardInterrupt

    scenario = perilune.load(medley.scenario)
    with pytest.raises(KeyboardInterrupt):
        asyncio.run(recorded(tmp_path / "a.mcap", lambda on_chunk: fly(scenario, watcher=interrupt, on_chunk=on_chunk)))
    recording = perilune.open_recording(tmp_path / "a.mcap")
    assert recording.end > 2000 and not recording.cut_short
    assert recording.resume(recording.end).digest == medley.result.digest


def test_memory_does_not_grow_with_a_recordings_length(tmp_path):
    fleet = {
        "name": "sat",
        "count": 30,
        "orbit": {"body": "Earth", "altitude": 800e3, "inclination": {"min": 1, "max": 90}},
    }
    scenario, held = perilune.load({"world": {"duration": "4 d"}, "fleets": [fleet]}), {}

    def weigh(timeline):
        if (day := int(timeline.time // 86_400)) not in held:
            gc.collect()
            held[day] = tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        asyncio.run(recorded(tmp_path / "a.mcap", lambda on_chunk: fly(scenario, watcher=weigh, on_chunk=on_chunk)))
    finally:
        tracemalloc.stop()
    assert (tmp_path / "a.mcap").stat().st_size > 1e6
    assert held[3] - held[1] < 200e3
