import math

import pytest

import perilune


@pytest.mark.parametrize(("which", "time"), [("medley", 0), ("medley", 615.5), ("medley", 30_000), ("lively", 500),
                                             ("lively", 1000), ("lively", 2500), ("lively", 5990)])  # fmt: skip
def test_left_alone_it_flies_the_same_flight(which, time, request):
    flown = request.getfixturevalue(which)
    result = perilune.open_recording(flown.path).resume(time)
    assert (result.digest, result.events) == (flown.result.digest, flown.result.events)


def test_a_flight_that_ends_with_its_orders_does_so_again(tmp_path):
    result = perilune.run("apollo-ascent", record=tmp_path / "a.mcap")
    recording = perilune.open_recording(tmp_path / "a.mcap")
    assert recording.resume("3 min").digest == result.digest
    longer = recording.resume(recording.end, {"eagle": [{"type": "wait", "duration": "1 h"}]})
    assert longer.time == result.time + 3600 and not longer.failures


def test_other_orders_take_the_place_of_a_ships_own(medley, tmp_path):
    orders = {"riser": [{"type": "circularize", "target_altitude": "200 km"}]}
    result = perilune.open_recording(medley.path).resume(8000, orders, record=tmp_path / "fork.mcap")
    riser = result.ships["riser"]
    assert [(order.type, order.outcome) for order in riser.orders[2:]] == [
        ("land", "cancelled"),
        ("circularize", "completed"),
    ]
    assert riser.altitude == pytest.approx(200e3, abs=3e3)
    assert result.ships["leaver"] == medley.result.ships["leaver"]
    fork = perilune.open_recording(tmp_path / "fork.mcap")
    assert (fork.start, fork.result().digest, fork.result().events) == (8000, result.digest, result.events)
    assert fork.verify().difference is None


def test_later_orders_of_a_redirected_ship_are_dropped(lively):
    assert perilune.open_recording(lively.path).resume(600, {"sat-1": []}).ships["sat-1"].delta_v == 0.0


def test_it_flies_past_a_short_last_tick(tmp_path):
    def scenario(duration):
        return {"world": {"duration": duration}, "ships": [{"name": "a", "orbit": {"body": "Earth", "altitude": 5e5}}]}

    perilune.run(scenario(95), record=tmp_path / "a.mcap")
    result = perilune.open_recording(tmp_path / "a.mcap").resume(95, until=1000)
    assert math.dist(result.ships["a"].position, perilune.run(scenario(1000)).ships["a"].position) == 0.0


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"at": 40_000}, "covers 0 s to 30,000 s"),
        ({"at": "3 kg"}, "wrong kind of unit"),
        ({"at": 100, "until": 50}, "cannot fly until"),
        ({"at": 100, "orders": {"risr": []}}, "did you mean 'riser'"),
        ({"at": 100, "orders": {"low": [{"type": "burn"}]}}, "ship 'low': orders.1..delta_v"),
        ({"at": 100, "orders": {"riser": [{"type": "wait", "duration": 1, "id": "riser-1"}]}}, "already has"),
    ],
)
def test_bad_requests_are_named(medley, arguments, words):
    with pytest.raises(perilune.InputError, match=words):
        perilune.open_recording(medley.path).resume(**arguments)


def test_it_will_not_record_over_its_source(medley):
    with pytest.raises(perilune.InputError, match="the recording itself"):
        perilune.open_recording(medley.path).resume(0, record=medley.path)
