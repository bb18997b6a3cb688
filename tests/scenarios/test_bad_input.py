"""What is wrong is refused before anything flies, in words that name the ship, the key and the cause."""

import math

import pytest

import perilune
from perilune_shared.world import limits

ORBIT = {"body": "Earth", "altitude": "400 km"}
WAIT = {"type": "wait", "duration": 1}
RULE = {"when": [{"field": "time", "op": ">", "value": 1}], "then": [WAIT]}


def ship(**keys):
    return {"ships": [{"name": "eagle", "orbit": ORBIT, **keys}]}


def fleet(**keys):
    return {"fleets": [{"name": "probe", "count": 50, "orbit": ORBIT, **keys}]}


def orbit(**keys):
    return ship(orbit={**ORBIT, **keys})


@pytest.mark.parametrize(
    ("scenario", "words"),
    [
        (ship(fule=3), ["'eagle'", "'fule'", "did you mean 'fuel'"]),
        (orbit(body="Lunna"), ["'eagle'", "orbit.body", "did you mean 'Luna'"]),
        (ship(**{"class": "fast_frigat"}), ["'eagle'", "class", "did you mean 'fast_frigate'"]),
        (ship(orders=[{"type": "ascent"}]), ["'eagle'", "orders[1].type", "did you mean 'ascend'"]),
        (ship(orders=[WAIT, {"type": "ascend", "altitude": 5}]), ["orders[2]", "did you mean 'target_altitude'"]),
        (ship(orders=[{"type": "ascend", "profile": "optimum"}]), ["profile", "did you mean 'optimal'"]),
        (ship(orders=["ascend"]), ["orders[1]", "an order is a table"]),
        (ship(orders=[{"type": "burn"}]), ["orders[1].delta_v", "required"]),
        (ship(orders=[{**WAIT, "id": "a"}] * 2), ["'eagle'", "two have the id 'a'"]),
        (orbit(altitude="400 kg"), ["'eagle'", "orbit.altitude", "wrong kind of unit"]),
        (orbit(altitude="400 kilometerz"), ["orbit.altitude", "unknown unit"]),
        (orbit(inclination="3 km"), ["orbit.inclination", "wrong kind of unit"]),
        (orbit(altitude="1,5 km"), ["orbit.altitude", "comma"]),
        (orbit(altitude="1,500 km"), ["orbit.altitude", "comma"]),
        (orbit(altitude="9**9**9 km"), ["orbit.altitude", "not a unit"]),
        (orbit(altitude=math.nan), ["'eagle'", "orbit.altitude", "finite"]),
        (orbit(altitude=math.inf), ["orbit.altitude", "finite"]),
        (orbit(altitude=True), ["orbit.altitude", "expected a number"]),
        (orbit(altitude="-3 km"), ["'eagle'", "orbit.altitude", "below ground"]),
        (orbit(semi_major_axis=7e6), ["'eagle'", "orbit", "one way"]),
        (ship(landed={"body": "Luna"}), ["'eagle'", "exactly one start"]),
        (ship(orbit=None, landed={"body": "Jupiter"}), ["'eagle'", "no surface"]),
        (ship(orbit=None, landed={"body": "Luna", "lat": 91}), ["landed.lat", "90"]),
        (ship(orbit=None, docked="gatway"), ["'eagle'", "docked", "unknown station"]),
        (ship(fuel="16 t"), ["'eagle'", "fuel", "15,000 kg"]),
        (ship(rules=[{**RULE, "when": [{"field": "ship.altitud", "op": "<", "value": 1}]}]), ["'ship.altitude'"]),
        ({"ships": ship()["ships"] * 2}, ["'eagle'", "duplicate"]),
        ({**ship(), "stations": ship()["ships"]}, ["'eagle'", "duplicate"]),
        ({**ship(name="probe-7"), **fleet()}, ["'probe-7'", "duplicate"]),
        ({"ship": ship()["ships"]}, ["did you mean 'ships'"]),
        ({"world": {"epoch": "2127-01-01"}}, ["world.epoch", "outside the ephemeris", "2053"]),
        ({"world": {"epoch": "2026-13-01"}}, ["world.epoch", "month"]),
        ({"world": {"duration": "40 year"}}, ["world.duration", "outside the ephemeris"]),
        ({"world": {"tick": 0}}, ["world.tick"]),
        ({"world": {"forces": ["dreg"]}}, ["world.forces", "did you mean 'drag'"]),
        ({"format": 2}, ["format", "newer"]),
        (fleet(fuel={"min": 9, "max": 1}), ["'probe'", "fuel", "max is below min"]),
        (fleet(fuel={"mean": 10, "sigma": 100}), ["ship 'probe-", "fuel"]),
        (fleet(orbit={**ORBIT, "altitude": {"min": "-100 km", "max": "100 km"}}), ["ship 'probe-", "below ground"]),
        (ship(fuel={"min": 1, "max": 9}), ["'eagle'", "fuel", "fleet"]),
        (fleet(count=limits.MOST_SHIPS + 1), ["count", "10,000,000"]),
        (ship(orders=[WAIT] * (limits.MOST_ORDERS + 1)), ["'eagle'", "orders", "1000"]),
        (ship(rules=[RULE] * (limits.MOST_RULES + 1)), ["'eagle'", "rules", "100"]),
        ({"world": {"duration": "101 year"}}, ["world.duration"]),
    ],
)
def test_the_message_says_where_and_why(scenario, words):
    with pytest.raises(perilune.InputError) as refusal:
        perilune.load(scenario)
    assert [word for word in words if word not in str(refusal.value)] == [], refusal.value


def test_every_fault_is_reported_at_once():
    with pytest.raises(perilune.InputError) as refusal:
        perilune.load({**ship(fule=3, orders=[{"type": "wiat"}]), **fleet(count=-1)})
    assert len(str(refusal.value).splitlines()) == 3


def test_a_file_past_the_limit_is_not_parsed(tmp_path):
    with (path := tmp_path / "huge.toml").open("wb") as file:
        file.truncate(limits.MOST_FILE_BYTES + 1)
    with pytest.raises(perilune.InputError, match="64 MiB"):
        perilune.load(path)


def test_a_million_ships_are_allowed():
    spread = {**ORBIT, "inclination": {"min": 0, "max": 98}}
    assert perilune.load(fleet(count=1_000_000, orbit=spread)).ship_count == 1_000_000
