"""Ballistic trips of every shape, on any tree of bodies, judged from the physics state."""

import pytest
from benchmarks import rendezvous as campaign

import perilune
from flying import Bench
from journeys import Watched, assert_met, chase


def orbit(body, kilometres, **angles):
    return {"body": body, "altitude": 1e3 * kilometres, **angles}


def ellipse(body, low, high, **angles):
    return {"body": body, "periapsis_altitude": 1e3 * low, "apoapsis_altitude": 1e3 * high, **angles}


LEO, GEO, LLO = orbit("Earth", 400), orbit("Earth", 35_786, true_anomaly=90), orbit("Luna", 100)
FLYBY = {"body": "Earth", "semi_major_axis": -2e7, "eccentricity": 1.4, "true_anomaly": -100}
TRIPS = {
    "through drag and precession": (
        orbit("Earth", 300, inclination=51.6),
        orbit("Earth", 420, inclination=51.7, true_anomaly=140),
    ),
    "from the edge of the air": (orbit("Earth", 160), GEO),
    "from a falling arc": (ellipse("Earth", -2_000, 800, true_anomaly=150), orbit("Earth", 800, true_anomaly=170)),
    "from a flyby": (FLYBY, GEO),
    "to a retrograde neighbour": (LEO, orbit("Earth", 400, inclination=180, true_anomaly=30)),
    "to skim the ground": (LLO, orbit("Luna", 5)),
    "to a polar lunar orbit": (LEO, orbit("Luna", 100, inclination=90)),
    "from Luna to a low orbit": (LLO, orbit("Earth", 200, inclination=51.6)),
    "from Luna to its L2": (LLO, "Earth-Luna L2"),
    "out to the Sun's L2": (LEO, "Sun-Earth L2"),
    "from Io to Callisto": (orbit("Io", 100), orbit("Callisto", 200, inclination=120)),
    "from Mars to Phobos": (orbit("Mars", 400), orbit("Phobos", 3, inclination=180)),
}
BODIES = [
    {"name": "Star", "mu": 1.2e18, "radius": 2.6e8},
    {"name": "Inner", "mu": 3.5e12, "radius": 6e5, "orbit": {"body": "Star", "semi_major_axis": 1.4e10}},
    {"name": "Near", "mu": 6.5e10, "radius": 2e5, "orbit": {"body": "Inner", "semi_major_axis": 1.2e7}},
    {"name": "Far", "mu": 1.8e9, "radius": 6e4, "orbit": {"body": "Inner", "semi_major_axis": 4.7e7, "inclination": 6}},
    {
        "name": "Outer",
        "mu": 3e11,
        "radius": 3.2e5,
        "orbit": {"body": "Star", "semi_major_axis": 2.1e10, "true_anomaly": 60},
    },
    {"name": "Other", "mu": 1.9e10, "radius": 1.3e5, "orbit": {"body": "Outer", "semi_major_axis": 3.2e6}},
]


@pytest.mark.parametrize("trip", TRIPS)
def test_arrives_clear_of_air_and_ground(trip):
    bench = Watched(chase(*TRIPS[trip], strategy="hohmann", ship={"class": "cargo_hauler"}))
    assert_met(bench.finish(), TRIPS[trip][1] if isinstance(TRIPS[trip][1], str) else "target")
    assert bench.least_headroom() > 0


@pytest.mark.parametrize(("start", "end"), [("Inner", "Near"), ("Far", "Inner"), ("Near", "Far"), ("Near", "Other")])
def test_goes_up_down_and_across_any_tree(start, end):
    bench = Watched({**chase(orbit(start, 100), orbit(end, 90), strategy="hohmann"), "bodies": BODIES})
    assert_met(bench.finish())
    assert bench.least_headroom() > 0


@pytest.mark.parametrize("number", range(35))
def test_a_sample_of_the_campaign(number):
    """Every kind of trip by every strategy."""
    assert campaign.fly(number, seed=1).verdict in ("arrived", "lacks fuel")
    bench = Watched(campaign.scenario(number, seed=1))
    assert not bench.finish().ships["chaser"].delta_v or bench.least_headroom() > 0


@pytest.mark.parametrize("number", [101, 227, 413])
def test_a_plan_that_is_too_costly_on_conics_is_flown_if_correcting_it_makes_it_affordable(number):
    assert campaign.fly(number, seed=1).verdict == "arrived"


def test_goes_from_luna_to_mars():
    assert_met(perilune.run(chase(LLO, orbit("Mars", 400), strategy="hohmann", world={"epoch": "2028-10-01"})))


def test_absorbs_gross_errors():
    errors = {"thrust": -0.1, "isp": -0.05, "pointing": 1.0}
    result = perilune.run(chase(LEO, LLO, strategy="hohmann", ship={"class": "cargo_hauler", "errors": errors}))
    assert_met(result)
    assert result.ships["ship"].delta_v < 4_500


def test_the_tick_changes_nothing():
    scenarios = (chase(LEO, LLO, strategy="fast", world={"tick": tick}) for tick in (0.1, 60, 3_600))
    first, *others = (perilune.run(scenario).ships["ship"].orders[0] for scenario in scenarios)
    assert first.outcome == "completed"
    assert all(other.end_state == first.end_state for other in others)


def test_reloading_at_every_tick_changes_no_bit():
    scenario = chase(LEO, GEO, strategy="express", world={"tick": 100}, ship={"errors": {"thrust": 0.02}}, max_wait=0)
    assert Bench(scenario).finish(ticks=1, reloading=True).digest == perilune.run(scenario).digest
