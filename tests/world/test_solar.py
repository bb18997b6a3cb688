"""The solar system's places, sizes and axes, against Skyfield and published figures."""

import math
from contextlib import closing
from datetime import UTC, datetime, timedelta
from importlib.resources import files
from itertools import pairwise

import numpy as np
import pytest
from pytest import approx
from scipy.spatial.transform import Rotation
from skyfield.api import load, load_file
from skyfield.framelib import itrs

from dynamics.rig import EPOCH, angle, length, solar
from perilune_shared.world.ephemeris import open_ephemeris
from perilune_shared.world.epoch import DAY, J2000, barycentric_time
from perilune_shared.world.errors import InputError
from perilune_shared.world.solar import solar_system
from perilune_shared.world.system import System

DE421 = files("skyfield_data") / "data" / "de421.bsp"
YEAR = 365.25 * DAY
NAIF_CODES = {"Mercury": 1, "Venus": 2, "Earth": 399, "Luna": 301, "Mars": 4, "Jupiter": 5, "Saturn": 6, "Uranus": 7,
              "Neptune": 8}  # fmt: skip


def system_at(moment):
    epoch = barycentric_time(moment)
    bodies = solar_system(epoch, True, True)
    return System(bodies, open_ephemeris(None, [segment for body in bodies for segment in body.segments], epoch))


@pytest.mark.parametrize("name", NAIF_CODES)
def test_places_agree_with_skyfield(name):
    system, times = solar(), np.random.default_rng(1).integers(-100 * 365, 25 * 365, 20) * DAY
    with closing(load_file(str(DE421))) as kernel:
        moments = load.timescale().tdb_jd(J2000 + EPOCH // DAY + times / DAY, EPOCH % DAY / DAY)
        theirs = (kernel[NAIF_CODES[name]] - kernel[10]).at(moments)
    ours = np.array([system.state(system.body(name), system.body("Sun"), time) for time in times])
    assert ours[:, 0] == approx(theirs.position.m.T, abs=0.1, rel=0)
    assert ours[:, 1] == approx(theirs.velocity.m_per_s.T, abs=1e-6, rel=0)


def test_every_body_keeps_within_the_distances_that_the_kernel_counts_on():
    system = solar()
    for body, row in zip(system.bodies[1:], system.model.bodies[1:], strict=True):
        times = np.linspace(-126 * YEAR, system.end, 5_000)
        distances = [length(system.state(body, body.parent, time)[0]) for time in times]
        assert row["nearest"] * (1 - 1e-9) <= min(distances) <= max(distances) <= row["farthest"] * (1 + 1e-9)


@pytest.mark.parametrize(
    ("name", "kilometres"),
    [("Mercury", 112e3), ("Venus", 616e3), ("Earth", 925e3), ("Mars", 577e3), ("Jupiter", 48.2e6)],
)
def test_spheres_of_influence_curtis_table_a_2(name, kilometres):
    assert solar().body(name).soi == approx(1e3 * kilometres, rel=0.01)


def test_a_sphere_of_influence_is_at_least_twice_the_body():
    assert solar().body("Phobos").soi == 2 * solar().body("Phobos").radius


def test_the_fixed_constants():
    sun, earth, luna = map(solar().body, ("sun", "EARTH", "Moon"))
    assert (sun.mu, earth.mu, luna.mu) == (1.32712440018e20, 3.986004418e14, 4.9028e12)
    assert (earth.radius, luna.radius) == (6_371e3, 1_737.4e3)


def test_masses_agree_with_naif():
    """In km³/s², from NAIF's gm_de431.tpc."""
    published = {
        "Mercury": 22_031.78, "Venus": 324_858.592, "Mars": 42_828.3736, "Phobos": 7.08755e-4, "Deimos": 9.61557e-5,
        "Jupiter": 126_686_534.9, "Io": 5_959.916, "Europa": 3_202.739, "Ganymede": 9_887.834, "Callisto": 7_179.289,
        "Saturn": 37_931_207.5, "Titan": 8_978.139, "Uranus": 5_793_951.3, "Neptune": 6_835_099.5,
    }  # fmt: skip
    for name, mu in published.items():
        assert solar().body(name).mu == approx(1e9 * mu, rel=2e-5 if mu > 1 else 5e-4)


def test_an_unknown_body_gets_the_nearest_name():
    with pytest.raises(InputError, match="did you mean 'Ganymede'"):
        solar().body("Ganimede")


@pytest.mark.parametrize("year", [1980, 2005, 2024])
@pytest.mark.parametrize("days", [0, 30])
def test_greenwich_is_where_skyfield_has_it(year, days):
    """UTC stands in for UT1, which can cost 0.9 s of turning: 420 m."""
    epoch = datetime(year, 3, 5, 7, tzinfo=UTC)
    earth = system_at(epoch).body("Earth")
    theirs = itrs.rotation_at(load.timescale().from_datetime(epoch + timedelta(days)))
    assert length(earth.site(0.0, 0.0, days * DAY) - earth.radius * theirs[0]) < 420
    assert earth.radius * angle(earth.pole, theirs[2]) < (100 if days else 0.1)


@pytest.mark.parametrize(
    ("days", "under_earth", "under_sun", "kilometres"),
    [(0, (-4.624, -5.232), (-0.567, -27.058), 386_460), (5, (-6.303, -3.063), (-0.709, -87.758), 372_232)],
)
def test_luna_librates_as_nasa_has_it(days, under_earth, under_sun, kilometres):
    """Latitudes and longitudes from the Scientific Visualization Studio's Moon Phase and Libration, 2021."""
    system, time = system_at(datetime(2021, 1, 1, tzinfo=UTC)), days * DAY
    luna = system.body("Luna")
    to_earth, to_sun = (system.state(system.body(name), luna, time)[0] for name in ("Earth", "Sun"))
    assert np.degrees(luna.latitude_longitude(to_earth, time)) == approx(under_earth, abs=0.05)
    assert np.degrees(luna.latitude_longitude(to_sun, time)) == approx(under_sun, abs=0.05)
    assert length(to_earth) == approx(1e3 * kilometres, abs=5e4)


@pytest.mark.parametrize(
    ("name", "degrees"),
    [("Mercury", 0.03), ("Venus", 177.36), ("Earth", 23.44), ("Mars", 25.19), ("Jupiter", 3.13), ("Saturn", 26.73),
     ("Uranus", 97.77), ("Neptune", 28.32), ("Luna", 6.68)],
)  # fmt: skip
def test_obliquities_agree_with_nasas_fact_sheets(name, degrees):
    body = solar().body(name)
    normal = np.cross(*solar().state(body, body.parent, 0.0))
    assert math.degrees(angle(body.spin * np.array(body.pole), normal)) == approx(
        degrees, abs=0.5 if name == "Neptune" else 0.2
    )


@pytest.mark.parametrize(
    ("name", "kilometres"),
    [
        ("Phobos", 9_376),
        ("Deimos", 23_458),
        ("Io", 421_800),
        ("Europa", 671_100),
        ("Ganymede", 1_070_400),
        ("Callisto", 1_882_700),
        ("Titan", 1_221_865),
    ],
)
def test_a_locked_moon_keeps_its_published_distance_and_faces_its_planet(name, kilometres):
    moon = solar().body(name)
    assert moon.semi_major_axis == approx(1e3 * kilometres, rel=5e-4)
    for time in (0.0, 10 * DAY, YEAR):
        facing = moon.latitude_longitude(solar().state(moon.parent, moon, time)[0], time)
        assert facing == approx((0, 0), abs=4 * moon.eccentricity + 1e-3)


def test_sites_and_quaternions_agree_with_the_axes():
    random = np.random.default_rng(2)
    for body in solar().bodies:
        for latitude, longitude, time in random.uniform((-1.5, -3, 0), (1.5, 3, 1e7), (10, 3)):
            assert body.latitude_longitude(body.site(latitude, longitude, time), time) == approx((latitude, longitude))
            turn = Rotation.from_quat(body.orientation(time), scalar_first=True)
            assert approx(np.array(body.fixed_axes(time)), abs=1e-12) == turn.as_matrix().T


def test_a_safe_orbit_clears_the_air():
    assert all(body.radius + body.safe_orbit_altitude > body.clear_radius for body in solar().bodies)


@pytest.mark.parametrize(
    ("kilometres", "density"),
    [(0, 1.225), (2, 1.007), (8, 0.5258), (12, 0.3119), (18, 0.1217), (35, 8.463e-3)],
)
def test_earths_air_follows_the_us_standard_atmosphere(kilometres, density):
    assert solar().body("Earth").atmosphere.density(1e3 * kilometres) == approx(density, rel=0.03)


def test_air_thins_all_the_way_up():
    for air in (body.atmosphere for body in solar().bodies if body.atmosphere):
        densities = [air.density(altitude) for altitude in np.linspace(0, air.altitudes[-1], 2_000)]
        assert all(lower > higher for lower, higher in pairwise(densities))
    assert solar().body("Mars").atmosphere.density(11.1e3) == approx(0.020 / math.e)


@pytest.mark.parametrize("size", [None, 0, 64, 1_024, 8_192, 1_000_000])
def test_a_missing_or_cut_ephemeris_is_named(tmp_path, size):
    file = tmp_path / "short.bsp"
    if size is not None:
        file.write_bytes(DE421.read_bytes()[:size])
    with pytest.raises(InputError, match=r"short\.bsp"):
        open_ephemeris(str(file), [(1, 3, 301)], 0.0)
