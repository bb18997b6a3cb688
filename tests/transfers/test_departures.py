"""Journeys whose start or end is no lasting conic, limits that cost, and engines that fall short."""

import math

import pytest
from benchmarks import rendezvous as campaign
from pytest import approx

import perilune
from flying import assert_orbit, fly_one
from journeys import GEOSTATIONARY, LOW_EARTH, LOW_LUNAR, Watched, assert_met, chase
from perilune_shared.wire.inputs import SetFuel

DAY, G0 = 86_400, 9.80665
HALO = {"body": "Luna", "position": [-8151986.5, 28220098.8, -66328949.3], "velocity": [-30.4014, 62.0221, 18.4181]}
"""The apolune of a near-rectilinear halo orbit at the start of 2027, outside Luna's sphere of influence."""
TO_LUNA = {"type": "transfer", "target_body": "Luna", "target_altitude": 100e3}
PARKED = {**LOW_EARTH, "inclination": 27}


def stage(delta_v, thrust=130e3, isp=450, mass=42e3, **keys):
    dry_mass = mass * math.exp(-delta_v / (isp * G0))
    return {"stage": {"dry_mass": dry_mass, "fuel_capacity": mass - dry_mass, "thrust": thrust, "isp": isp, **keys}}


def at_halo(**ship):
    ships, stations = [{"name": "ship", "class": "stage", **ship}], [{"name": "target", "state": HALO}]
    return {"world": {"epoch": "2027-01-01"}, "classes": stage(5_500), "ships": ships, "stations": stations}


def to_luna(classes, **ship):
    ships = [{"name": "ship", "class": "stage", "orbit": PARKED, "orders": [TO_LUNA], **ship}]
    return {"classes": classes, "ships": ships}


@pytest.mark.parametrize("days", [0, 4.5])
def test_down_from_a_halo_orbit(days):
    """Capture at perilune and a Hohmann descent take about 700 m/s."""
    order = {**TO_LUNA, "not_before": days * DAY}
    (order,) = perilune.run(at_halo(docked="target", orders=[order])).ships["ship"].orders
    assert_orbit(order, 100e3, 100e3)
    assert order.delta_v < 760 and order.ended < (days + 7) * DAY


def test_up_to_a_halo_orbit():
    orbit = {**LOW_LUNAR, "inclination": 86.635, "longitude_of_ascending_node": 157.888}
    result = perilune.run(at_halo(orbit=orbit, orders=[{"type": "rendezvous", "target": "target"}]))
    assert_met(result)
    assert result.ships["ship"].delta_v < 810 and result.time < 10 * DAY


@pytest.mark.parametrize(("start", "end"), [("Phobos", "Deimos"), ("Deimos", "Phobos")])
def test_a_ship_that_drifts_off_a_moon_waits_for_its_window(start, end):
    """A Hohmann transfer between the two moons' orbits takes 748 m/s."""
    orders, orbit = [{"type": "transfer", "target_body": end}], {"body": start, "altitude": 3e3}
    ship = fly_one(orders, {"epoch": "2027-02-03"}, orbit=orbit)
    assert (ship.orders[0].outcome, ship.body) == ("completed", end)
    assert ship.delta_v < 850


def test_a_decaying_orbit_is_raised_until_the_window_to_mars():
    """Leaving before it decays would take 13,800 m/s."""
    orbit = {"body": "Earth", "altitude": 200e3, "inclination": 28.5}
    ship = fly_one([{"type": "transfer", "target_body": "Mars"}], {"epoch": "2028-06-01"}, orbit=orbit)
    assert_orbit(ship.orders[0], 250e3, 250e3)
    assert ship.delta_v < 6_600


def test_a_decaying_orbit_is_raised_until_its_plane_holds_luna():
    low, high = (fly_one([TO_LUNA], orbit={**PARKED, "altitude": one, "inclination": 80}) for one in (140e3, 400e3))
    assert_orbit(low.orders[0], 100e3, 100e3)
    assert low.delta_v < high.delta_v + 250  # the climb from one to the other takes 150 m/s


def test_the_record_says_what_waiting_would_have_saved():
    def flown(delta_v=12_000, **keys):
        target = {**GEOSTATIONARY, "true_anomaly": 270}
        scenario = chase(LOW_EARTH, target, strategy="hohmann", ship={"class": "stage"}, **keys)
        return perilune.run({**scenario, "classes": stage(delta_v, 400e3)}).ships["ship"].orders[0]

    hasty, patient = flown(max_wait=0), flown()
    assert hasty.details["waiting_would_save"] == approx(hasty.delta_v - patient.delta_v, abs=5)
    assert hasty.details["delta_v_after_wait"] == approx(patient.delta_v, abs=5)
    assert "waiting_would_save" not in flown(max_wait=hasty.details["best_wait"] + 600).details
    refused = flown(1.02 * patient.delta_v, max_wait=0)
    assert refused.reason_code == "insufficient_fuel" and "after a wait of" in refused.reason


@pytest.mark.parametrize("number", [0, 2, 4, 6])
def test_no_strategy_beats_hohmann(number):
    scenario, costs = campaign.scenario(2 * number, seed=2), {}
    for strategy in campaign.STRATEGIES:
        scenario["ships"][0]["orders"][0]["strategy"] = strategy
        order = perilune.run(scenario).ships["chaser"].orders[0]
        costs[strategy] = order.delta_v if order.outcome == "completed" else math.inf
    assert costs["hohmann"] <= 1.002 * min(costs.values()) < math.inf


@pytest.mark.parametrize("thrust", [0.05, 3.0])
def test_a_weak_engine_that_cannot_throttle_costs_a_few_percent(thrust):
    classes = stage(5_000, thrust * 42e3 * G0, min_throttle=1)
    errors = ({}, {"thrust": -0.02, "pointing": 0.2})
    sound, weak = (perilune.run(to_luna(classes, errors=one)).ships["ship"].orders[0] for one in errors)
    assert_orbit(weak, 100e3, 100e3)
    assert weak.delta_v < 1.03 * sound.delta_v


def assert_stopped_safely(result, body):
    ship = result.ships["ship"]
    assert ship.orders[0].reason_code == "insufficient_fuel" and ship.fuel > 0
    assert f"a safe orbit about {body}" in ship.orders[0].reason
    state = {"body": ship.body, "position": ship.position, "velocity": ship.velocity}
    later = {"world": {"duration": 3 * DAY}, "ships": [{"name": "ship", "state": state}]}
    assert (perilune.run(later).ships["ship"].status, ship.body) == ("flying", body)


def test_a_thirsty_engine_is_stopped_before_the_ship_has_left():
    scenario = to_luna(stage(4_100, 400e3), errors={"isp": -0.1})
    assert_stopped_safely(result := perilune.run(scenario), "Earth")
    assert result.ships["ship"].delta_v < 200


def test_a_ship_that_loses_fuel_on_the_way_is_captured_into_an_ellipse():
    scenario = to_luna(classes := stage(4_500, 400e3))
    bench = Watched(scenario)
    bench.advance_to(perilune.run(scenario).time - 2 * DAY)
    bench.admit(SetFuel("ship", classes["stage"]["dry_mass"] * math.expm1(500 / (450 * G0))))
    assert_stopped_safely(bench.finish(), "Luna")
    assert bench.least_headroom() > 0


@pytest.mark.parametrize("pointing", [-0.5, 0.5])
def test_a_long_capture_at_a_small_moon_is_steered_for_its_misalignment(pointing):
    """Half a degree would move the end of this burn by 5 km, and the orbit is 2 km above the ground."""
    orbit, errors = {"body": "Mars", "altitude": 3_000e3, "inclination": 30}, {"thrust": -0.02, "pointing": pointing}
    orders, classes = [{"type": "transfer", "target_body": "Deimos"}], {"classes": stage(3_000, 14e3)}
    ship = fly_one(orders, extra=classes, orbit=orbit, errors=errors, **{"class": "stage"})
    assert (ship.orders[0].outcome, ship.status, ship.body) == ("completed", "flying", "Deimos")


def test_no_strategy_beats_hohmann_about_one_body():
    orbit = {"body": "Luna", "periapsis_altitude": 80e3, "apoapsis_altitude": 900e3, "true_anomaly": 100}
    orders = ({**TO_LUNA, "target_altitude": 6_000e3, "strategy": one} for one in ("hohmann", "lambert", "fast"))
    hohmann, *others = (fly_one([order], orbit=orbit, **{"class": "cargo_hauler"}) for order in orders)
    assert_orbit(hohmann.orders[0], 6_000e3, 6_000e3)
    assert hohmann.delta_v <= 1.002 * min(other.delta_v for other in others)


def test_a_ship_on_a_flyby_is_captured_to_wait_for_its_window():
    """Capture into a circle at its periapsis would alone take 3,900 m/s."""
    flyby = {"body": "Earth", "semi_major_axis": -2e7, "eccentricity": 1.4, "true_anomaly": -100}
    (order,) = fly_one([TO_LUNA], orbit=flyby).orders
    assert_orbit(order, 100e3, 100e3)
    assert order.delta_v < 2_600
