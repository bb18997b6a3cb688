"""Judges a ship, as a result's JSON has it, by the manual's tolerances and by what the first release spent."""

import math

import pytest

MARGIN, ALLOWANCE = 0.02, 2.0
"""An order may cost this fraction, and this many m/s, more than it did in the first release. One that is taken up in
mid-flight may plan afresh, and the smallest here cost only a few m/s."""


def require_same_endings(ship, released):
    """Every order keeps its id and ends as it did. A `burn` spends just its Δv, so it was neither cut nor repeated."""
    keys = ("id", "type", "outcome", "reason_code")
    assert [[order[key] for key in keys] for order in ship["orders"]] == [
        [order[key] for key in keys] for order in released["orders"]
    ], [order["reason"] for order in ship["orders"]]
    for order, then in zip(ship["orders"], released["orders"], strict=True):
        assert order["details"].keys() >= then["details"].keys()
        if order["type"] == "burn" and order["outcome"] == "completed":
            assert order["delta_v"] == pytest.approx(order["parameters"]["delta_v"], abs=1e-3)
        elif order["type"] in ("steer", "wait") and order["outcome"] == "completed":
            assert order["ended"] - order["started"] == pytest.approx(order["parameters"]["duration"], abs=1e-3)
            assert order["delta_v"] == pytest.approx(then["delta_v"], abs=1e-3)
        else:
            assert order["delta_v"] <= (1.0 + MARGIN) * then["delta_v"] + ALLOWANCE
    assert ship["delta_v"] == pytest.approx(sum(order["delta_v"] for order in ship["orders"]), abs=1e-3)
    assert (ship["status"], ship["body"]) == (released["status"], released["body"])


def require_same_past(order, earlier):
    assert (order["id"], order["started"]) == (earlier["id"], earlier["started"])
    assert order["phases"][: len(earlier["phases"])] == earlier["phases"]


def require_orbit(ship, periapsis=None, apoapsis=None, inclination=None):
    """With neither altitude, it must be round. The inclination is held to an ascent's tolerance."""
    orbit = ship["orbit"]
    tolerance = max(1e3, 1e-3 * orbit["semi_major_axis"])
    if periapsis is None:
        periapsis = apoapsis = 0.5 * (orbit["periapsis_altitude"] + orbit["apoapsis_altitude"])
    assert [orbit["periapsis_altitude"], orbit["apoapsis_altitude"]] == pytest.approx(
        [periapsis, apoapsis], abs=tolerance
    )
    if inclination is not None:
        assert orbit["inclination"] == pytest.approx(inclination, abs=0.1)


def require_touchdown(ship, events, lat=None, lon=None):
    (touchdown,) = (event for event in events if event["kind"] == "touchdown")
    assert abs(touchdown["vertical_speed"]) <= 2.0 and touchdown["horizontal_speed"] <= 0.5
    if lat is not None:
        east = math.remainder(ship["lon"] - lon, 360.0) * math.cos(math.radians(lat))
        assert math.radians(math.hypot(ship["lat"] - lat, east)) * math.hypot(*ship["position"]) <= 5.0


def require_alongside(ship, station):
    assert ship["body"] == station["body"]
    assert math.dist(ship["position"], station["position"]) <= 100.0
    assert math.dist(ship["velocity"], station["velocity"]) <= 0.5
