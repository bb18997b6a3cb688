"""Landings are judged by what physics reports: the contact event, and where the ship is afterwards."""

import json
import math
import random
import re

import pytest
from benchmarks import landings

import perilune
from commands import perilune as command
from flying import Bench
from perilune_automation.guidance.execution import Execution

DESCENT = ["deorbit", "braking", "vertical_descent", "terminal"]
UNTARGETED = [*DESCENT, "touchdown"]
TARGETED = ["plane_change", "coast_to_deorbit", *UNTARGETED]
RADII = {"Luna": 1_737.4e3, "Earth": 6_371e3, "Mars": 3_389.5e3, "Venus": 6_051.8e3, "Titan": 2_574.73e3}
RADII |= {"Phobos": 11.08e3}
LUNAR_GRAVITY, LUNAR_ESCAPE = 1.624, 2_376.0
ERRORS = {"thrust": -0.02, "isp": -0.01, "pointing": 0.2}
SPOT = {"target_lat": 25, "target_lon": 70}
DESCENT_STAGE = {"dry_mass": 6_950, "fuel_capacity": 8_200, "thrust": 43_900, "isp": 305, "min_throttle": 0.1}


def orbit(body="Luna", altitude=100e3, apoapsis=None, **angles):
    sizes = {"periapsis_altitude": altitude, "apoapsis_altitude": apoapsis or altitude}
    return {"orbit": {"body": body, **sizes, "inclination": 40, **angles}}


def lunar_state(position, velocity):
    return {"state": {"body": "Luna", "position": position, "velocity": velocity}}


def engine(thrust_to_weight, **keys):
    """A 10 t class, with this thrust over its lunar weight."""
    thrust = thrust_to_weight * 10e3 * LUNAR_GRAVITY
    return {"dry_mass": 5e3, "fuel_capacity": 5e3, "thrust": thrust, "isp": 20_000, **keys}


def scenario(start, *orders, kind="fast_frigate", **sections):
    if isinstance(kind, dict):
        sections["classes"], kind = {"lander": kind}, "lander"
    orders = [{"type": "land", **order} for order in orders or [{}]]
    return {"ships": [{"name": "ship", "class": kind, **start, "orders": orders}], **sections}


def fly(*args, **keys):
    return perilune.run(scenario(*args, **keys))


def landed(result):
    """The ship, once it is shown to have met the ground gently each time, and to be on its last order's spot."""
    ship = result.ships["ship"]
    assert [(order.outcome, order.reason) for order in ship.orders] == [("completed", None)] * len(ship.orders)
    touchdowns = [event for event in result.events if event["kind"] == "touchdown"]
    assert ship.status == "landed" and len(touchdowns) == sum(order.type == "land" for order in ship.orders)
    assert all(0 < event["vertical_speed"] <= 2.0 and event["horizontal_speed"] <= 0.5 for event in touchdowns)
    assert not [event for event in result.events if event["kind"] == "actor_restart"]
    last = ship.orders[-1]
    assert last.details["vertical_speed"] == touchdowns[-1]["vertical_speed"]
    assert last.details["horizontal_speed"] == touchdowns[-1]["horizontal_speed"]
    if "target_lat" in last.parameters:
        spot = last.parameters["target_lat"], last.parameters["target_lon"]
        miss = landings.distance(RADII[ship.body], (ship.lat, ship.lon), spot)
        assert miss <= 5.0 and last.details["miss"] == pytest.approx(miss, abs=1e-3)
    return ship


def refused(result, code):
    ship = result.ships["ship"]
    order = ship.orders[0]
    assert (order.outcome, order.reason_code, order.ended, ship.delta_v) == ("aborted", code, 0.0, 0.0)
    return order


def test_land_luna_untargeted_frigate():
    assert landed(fly(orbit(inclination=0))).orders[0].phases == UNTARGETED


def test_land_luna_targeted_frigate():
    assert landed(fly(orbit(inclination=0), {"target_lat": 0, "target_lon": 0})).orders[0].phases == TARGETED


def test_land_earth_untargeted_hauler_is_refused():
    order = refused(fly(orbit("Earth", 400e3), kind="cargo_hauler"), "insufficient_thrust")
    assert "0.41 of its weight on Earth" in order.reason
    assert order.details["thrust_to_weight"] == pytest.approx(400e3 / (100e3 * 9.80), abs=0.002)


def test_land_earth_untargeted_hauler_forced_crashes_and_says_how_fast():
    result = fly(orbit("Earth", 400e3), {"force": True}, kind="cargo_hauler")
    ship, (crash,) = result.ships["ship"], [event for event in result.events if event["kind"] in ("crash", "touchdown")]
    (order,) = ship.orders
    assert (ship.status, crash["kind"], order.outcome, order.reason_code) == ("crashed", "crash", "aborted", "crashed")
    assert order.phases == DESCENT
    terminal_speed = math.sqrt(2 * ((100e3 + ship.fuel) * 9.80 - 400e3) / (1.225 * 300))
    assert order.details["speed"] == crash["speed"] == pytest.approx(terminal_speed, rel=0.03)
    assert f"{crash['speed']:.0f} m/s" in order.reason


def test_apollo_lands_at_tranquility_base_on_its_budget():
    eagle = json.loads(command("run", "apollo-landing", "--json").stdout)["ships"]["eagle"]
    assert eagle["status"] == "landed"
    assert landings.distance(RADII["Luna"], (eagle["lat"], eagle["lon"]), (0.674, 23.473)) <= 5.0
    assert 305 * 9.80665 * math.log(15_150 / (6_950 + eagle["fuel"])) <= 2_085


@pytest.mark.parametrize("with_errors", [False, True], ids=["faultless", "errors"])
@pytest.mark.parametrize("pairing", landings.PAIRINGS, ids=lambda pairing: f"{pairing.body}-{pairing.ship_class}")
def test_a_sample_of_the_campaign(pairing, with_errors):
    flown = list(landings.fly(pairing, 3, seed=11 + with_errors, with_errors=with_errors))
    assert len(flown) == 3 and not [landing for landing in flown if not landing.is_good]


def test_land_ascend_and_land_again_is_one_flight_at_any_tick():
    orders = SPOT, {"type": "ascend"}, {"target_lat": -10, "target_lon": -120}
    ships = [landed(fly(orbit(), *orders, world={"tick": tick})) for tick in (1, 60, 3_600)]
    assert len({(ship.fuel, *(order.ended for order in ship.orders)) for ship in ships}) == 1


@pytest.mark.parametrize("dry_mass", [9_500, 10_000])
def test_thrust_too_low_is_refused_before_deorbit(dry_mass):
    weak = {"dry_mass": dry_mass, "fuel_capacity": 500, "thrust": 15e3, "isp": 305}
    order = refused(fly(orbit(), kind=weak), "insufficient_thrust")
    assert order.details["weight"] == pytest.approx(dry_mass * LUNAR_GRAVITY, rel=1e-3)


def test_thrust_too_high_pulses_its_burn():
    strong = {"dry_mass": 3_000, "fuel_capacity": 4_000, "thrust": 45e3, "isp": 305, "min_throttle": 0.4}
    flight = scenario(orbit(inclination=0), {"target_lat": 0, "target_lon": 0}, kind=strong, world={"tick": 0.1})
    bench, throttles = Bench(flight), set()
    bench.advance(int(10 * landed(perilune.run(flight)).orders[0].ended) - 80)
    for _ in range(80):
        bench.advance()
        throttles.add(bench.result().ships["ship"].throttle)
    assert throttles == {0.0, 0.4}


@pytest.mark.parametrize("spot", [{}, SPOT], ids=["untargeted", "targeted"])
@pytest.mark.parametrize(
    "kind",
    [engine(1.03), engine(300), engine(300, min_throttle=1), engine(3, settling_time=120), engine(3, settling_time=0)],
    ids=["barely enough", "300 weights", "300 weights, on or off", "slow to turn", "turns at once"],
)
def test_any_engine(kind, spot):
    landed(fly(orbit() | {"errors": ERRORS}, spot, kind=kind))


def test_an_engine_that_can_hover_only_once_the_fuel_is_burnt():
    landed(fly(orbit(), SPOT, kind={"dry_mass": 3_000, "fuel_capacity": 7_000, "thrust": 11e3, "isp": 320}))


STARTS = {
    "eccentric": orbit(altitude=50e3, apoapsis=9_000e3, true_anomaly=30),
    "high": orbit(altitude=20_000e3),
    "pulled about by Earth": orbit(altitude=35_000e3),
    "skimming": orbit(altitude=3e3),
    "arriving": lunar_state([20e6, 3e6, 0], [-1_200, 0, 0]),
    "leaving": lunar_state([3e6, 0, 0], [1_500, 1_800, 0]),
    "dropped": lunar_state([1_757e3, 0, 0], [0, 0, 0]),
    "geostationary": orbit("Earth", 35_786e3, inclination=0),
    "Molniya": orbit("Earth", 500e3, 39_800e3, inclination=63.4),
    "Venus": orbit("Venus", 600e3),
    "sinking through Venus' air": orbit("Venus", 32e3, 138e3, true_anomaly=180),
    "Titan": orbit("Titan", 800e3),
    "Phobos": orbit("Phobos", 3e3, inclination=170),
}


@pytest.mark.parametrize("spot", [{}, SPOT], ids=["untargeted", "targeted"])
@pytest.mark.parametrize("start", STARTS)
def test_any_start(start, spot):
    ship = landed(fly(STARTS[start] | {"errors": ERRORS}, spot))
    assert ship.orders[0].phases == (TARGETED if spot else UNTARGETED)


@pytest.mark.parametrize("start", ["eccentric", "high", "pulled about by Earth"])
def test_from_high_up_it_costs_little_more_than_the_speed_of_the_fall(start):
    assert landed(fly(STARTS[start], kind=engine(5, isp=450))).delta_v < 1.2 * LUNAR_ESCAPE


@pytest.mark.parametrize(("latitude", "inclination"), [(90, 0), (-90, 90), (0, 180)])
def test_the_poles_and_the_equator(latitude, inclination):
    landed(fly(orbit("Mars", 300e3, inclination=inclination), {"target_lat": latitude, "target_lon": 180}))


def test_the_air_does_the_braking_for_a_small_tank():
    booster = {"dry_mass": 25e3, "fuel_capacity": 6e3, "thrust": 845e3, "isp": 282, "min_throttle": 0.57}
    landed(fly(orbit("Earth", 400e3) | {"errors": ERRORS}, SPOT, kind=booster | {"drag_area": 30}))


def test_a_docked_ship_casts_off_and_leaves_its_station_in_orbit():
    result = fly({"docked": "gateway"}, SPOT, stations=[{"name": "gateway", **orbit()}])
    landed(result)
    assert math.hypot(*result.stations["gateway"].position) == pytest.approx(RADII["Luna"] + 100e3, abs=2e3)


def test_a_parking_orbit_can_be_asked_for_or_ruled_out():
    direct, parked = (landed(fly(STARTS["geostationary"], {"parking_orbit": parks})) for parks in (False, True))
    assert direct.delta_v < 2_000 and parked.delta_v > 3_900  # Hohmann's transfer down takes 3,930 m/s
    assert landed(fly(STARTS["geostationary"])).delta_v == direct.delta_v


def test_waiting_for_the_ground_to_turn_saves_a_plane_change():
    polar, abeam = orbit(inclination=90), {"target_lat": 0, "target_lon": -60}
    order = refused(fly(polar, abeam, kind=DESCENT_STAGE), "insufficient_fuel")
    assert order.details["needed"] > 2_400
    assert landed(fly(polar, abeam | {"max_wait": "14 d"}, kind=DESCENT_STAGE)).delta_v < 2_085


def test_what_is_predicted_is_what_is_flown():
    (order,) = landed(fly(orbit(), SPOT)).orders
    assert order.delta_v == pytest.approx(order.resolved["predicted_delta_v"], rel=1e-4)


def test_too_little_fuel_is_refused_with_the_figures_and_crashes_if_forced():
    start = orbit() | {"fuel": 4_000}
    order = refused(fly(start, kind=DESCENT_STAGE), "insufficient_fuel")
    available = 305 * 9.80665 * math.log(10_950 / 6_950)
    assert re.fullmatch(rf"needs 1,[789]\d\d m/s, has {available:,.0f}", order.reason)
    forced = fly(start, {"force": True}, kind=DESCENT_STAGE).ships["ship"]
    assert (forced.status, forced.fuel, forced.orders[0].reason_code) == ("crashed", 0.0, "crashed")
    assert forced.orders[0].details["speed"] > 300


@pytest.mark.parametrize(
    ("start", "order", "kind", "code"),
    [
        (orbit("Jupiter", 9_000e3), {"force": True}, "fast_frigate", "no_surface"),
        (orbit(), {"target_body": "Earth"}, "fast_frigate", "wrong_body"),
        (orbit("Phobos", 24e3), {"force": True}, "fast_frigate", "wrong_body"),
        ({"landed": {"body": "Luna"}}, {}, "fast_frigate", "already_landed"),
        (orbit("Earth", 400e3), {}, "long_range_explorer", "insufficient_thrust"),
        (orbit() | {"fuel": 0}, {}, "fast_frigate", "insufficient_fuel"),
        (lunar_state([1_750e3, 0, 0], [-500, 0, 0]), {}, "cargo_hauler", "no_safe_descent"),
    ],
)
def test_refusals(start, order, kind, code):
    refused(fly(start, order, kind=kind), code)


def test_an_engine_that_fails_it_never_ends_completed():
    ship = fly(orbit() | {"errors": {"thrust": -0.5}}, SPOT, kind=engine(1.5)).ships["ship"]
    assert (ship.status, ship.orders[0].outcome, ship.orders[0].reason_code) == ("crashed", "aborted", "crashed")


@pytest.mark.parametrize(
    ("keys", "words"), [({"target_lat": 3}, "target_lon"), (SPOT | {"target_lat": 91}, "target_lat")]
)
def test_a_bad_spot_is_bad_input(keys, words):
    with pytest.raises(perilune.InputError, match=words):
        fly(orbit(), keys)


def test_reloading_at_every_tick_changes_no_bit_and_every_phase_has_its_status():
    start = orbit(altitude=60e3, apoapsis=80e3) | {"errors": ERRORS}
    flight = scenario(start, SPOT | {"parking_orbit": True}, kind=engine(4, min_throttle=0.5), world={"tick": 4})
    whole, bench, statuses = perilune.run(flight), Bench(flight), {}
    while not bench.timeline.finished:
        bench.reload()
        bench.advance(1 if bench.result().time > whole.time - 200 else 40)
        (order,) = bench.result().ships["ship"].orders
        statuses[order.phase] = order.status_text
    assert bench.result().digest == whole.digest
    assert {"plane_change", "braking", "vertical_descent", "terminal"} <= set(statuses)
    assert all(text.startswith("Landing — ") for phase, text in statuses.items() if phase != "touchdown")


@pytest.mark.parametrize(("seed", "phase"), list(enumerate(2 * ["plane_change", *DESCENT])))
def test_it_is_taken_up_again_from_any_phase(seed, phase, monkeypatch):
    """Its state is dropped at one of that phase's wake-ups, drawn at random, as a migration would drop it."""
    draw, fly_on, wake_ups, lost_at = random.Random(seed), Execution.fly, [], None
    start = orbit("Mars" if seed > 4 else "Luna", 300e3, inclination=120, true_anomaly=200)
    order = SPOT | {"force": True, "parking_orbit": phase == "plane_change", "max_wait": 0}
    flight = scenario(start | {"errors": ERRORS}, order, kind=engine(5, min_throttle=seed % 2, drag_area=40))

    def forgetful(execution, ship, keep=None):
        flown = fly_on(execution._replace(phase=None, state=None) if ship.time == lost_at else execution, ship, keep)
        if flown[0].progress.phases[-1] == phase and ship.time > 0:
            wake_ups.append(ship.time)
        return flown

    monkeypatch.setattr(Execution, "fly", forgetful)
    whole, lost_at = landed(perilune.run(flight)), draw.choice(wake_ups)
    ship = landed(perilune.run(flight))
    assert ship.orders[0].phases == TARGETED and ship.delta_v < 1.1 * whole.delta_v
