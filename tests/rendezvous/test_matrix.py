import json
from collections import Counter

import pytest

import perilune
from commands import perilune as command
from journeys import separation
from perilune import matrix

CASES = matrix.cases()
TANKS = {"fast_frigate": 15e3, "cargo_hauler": 60e3, "long_range_explorer": 40e3}
SHARES = {"efficient": 0.9, "fastest": 0.9, None: 0.5, 0.25: 0.25, 0.75: 0.75}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_every_case_arrives(case):
    """A flight's distance and speed are read from the physics state; a test below holds them to that."""
    (flight,) = matrix.fly([case])
    assert flight.outcome == "completed", flight.reason
    assert flight.distance <= 100 and flight.relative_speed <= 0.5
    assert flight.fuel > 0
    if case.strategy == "brachistochrone":
        assert flight.fuel >= (1 - SHARES[case.budget]) * TANKS[case.ship_class]
    assert (flight.phases[0], *flight.phases[-2:]) == ("transfer_plan", "approach", "complete")


def test_there_are_240_different_cases():
    assert len({case.name for case in CASES}) == len({case.toml().split("\n", 1)[1] for case in CASES}) == 240
    assert set(Counter((case.strategy, case.budget) for case in CASES).values()) == {24}


def test_filters_combine():
    chosen = matrix.cases(strategy="Brachistochrone", budget=[0.25, "none"], soi="cross", ship_class="cargo_hauler")
    assert [(case.budget, case.soi) for case in chosen] == [(None, "cross")] * 4 + [(0.25, "cross")] * 4


def test_the_command_flies_on_several_cores_what_its_files_fly_alone(tmp_path):
    filters = "--budget", "0.25", "--soi", "same", "--ship-class", "fast_frigate", "--attitude", "instant"
    flights = json.loads(command("matrix", *filters, "--json", "--processes", 2).stdout)
    command("matrix", *filters, "--write", tmp_path / "cases")
    assert [flight["target_type"] for flight in flights] == ["station", "ship", "jumpgate", "lagrange"]
    for flight in flights:
        result = perilune.run(tmp_path / "cases" / f"{flight['name']}.toml")
        ship = result.ships["chaser"]
        assert (flight["delta_v"], flight["fuel"], flight["ticks"]) == (ship.delta_v, ship.fuel, result.stats["ticks"])
        miss = separation(result, ship.orders[0].parameters["target"], "chaser")
        assert (flight["distance"], flight["relative_speed"]) == pytest.approx(miss, abs=1e-6)


def test_the_table_has_a_row_for_each_case():
    filters = "--budget", "fastest", "--soi", "same", "--ship-class", "fast_frigate", "--target-type", "station"
    heading, row, total = command("matrix", *filters).stdout.splitlines()
    assert row.split()[:6] == ["brachistochrone", "fastest", "station", "same", "fast_frigate", "completed"]
    assert heading.index("outcome") == row.index("completed") and total == "1 of 1 completed"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("--strategy", "homan"), "hohmann"),
        (("--strategy", "fast", "--budget", "0.25"), "no case"),
        (("--write", __file__), "exists"),
    ],
)
def test_bad_input_is_named(arguments, cause):
    assert cause in command("matrix", *arguments, status=2).stderr
