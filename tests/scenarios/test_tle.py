"""Starts from two-line elements, against Skyfield."""

import math
from datetime import UTC, datetime

import pytest
from skyfield.api import EarthSatellite, load

import perilune

ISS = [
    "1 25544U 98067A   19343.69339541  .00001764  00000-0  38792-4 0  9991",
    "2 25544  51.6439 211.2001 0007417  17.6667  85.6398 15.50103472202482",
]
EPOCH = datetime(2019, 12, 11, 3, 30, tzinfo=UTC)


def scenario(tle, duration=0, epoch=EPOCH):
    craft = {"stations": [{"name": "station", "tle": tle}], "ships": [{"name": "ship", "tle": tle}]}
    return {"world": {"epoch": epoch, "duration": duration}, **craft}


def skyfield(seconds):
    scale = load.timescale(builtin=True)
    return EarthSatellite(*ISS, ts=scale).at(scale.utc(2019, 12, 11, 3, 30, seconds))


@pytest.mark.parametrize(
    "tle", [ISS, ["ISS (ZARYA)", *ISS], "\r\n".join(["", *ISS, ""]), [f" {line} " for line in ISS]]
)
def test_the_start_is_skyfields_in_the_celestial_frame(tle):
    result = perilune.run(scenario(tle))
    for craft in (result.stations["station"], result.ships["ship"]):
        assert craft.body == "Earth"
        assert math.dist(craft.position, skyfield(0).position.m) < 0.1
        assert math.dist(craft.velocity, skyfield(0).velocity.m_per_s) < 1e-3


def test_an_orbit_later_it_is_still_near_sgp4():
    assert math.dist(perilune.run(scenario(ISS, 5600)).stations["station"].position, skyfield(5600).position.m) < 1e3


@pytest.mark.parametrize(
    ("bad", "words"),
    [
        (scenario([ISS[0], ISS[1].replace("51.6439", "51.6438")]), "checksum"),
        (scenario([" ".join(line.split()) for line in ISS]), "keep every space"),
        (scenario(ISS[::-1]), "TLE format error"),
        (scenario(ISS[:1]), "two lines"),
        (scenario(7), "line 1"),
        (scenario(ISS, epoch="2027-01-01"), "dated 2019-12-09"),
        ({**scenario(ISS), "bodies": [{"name": "Earth", "mu": 4e14, "radius": 6e6}]}, "real Earth"),
    ],
)
def test_bad_elements_are_named(bad, words):
    with pytest.raises(perilune.InputError, match=f"ship 'ship': tle: .*{words}"):
        perilune.load(bad)
