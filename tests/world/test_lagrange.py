import math

import numpy as np
import pytest

from perilune import InputError
from perilune_shared.world.lagrange import find_lagrange_point, lagrange_place
from perilune_shared.world.setting import build_world

EARTH_MOON = 0.01215058560962


@pytest.fixture(scope="module")
def system():
    return build_world({}).system


@pytest.mark.parametrize(
    ("number", "barycentric"),
    {
        1: (0.83691513, 0),
        2: (1.15568217, 0),
        3: (-1.00506265, 0),
        4: (0.48784941, 0.8660254),
        5: (0.48784941, -0.8660254),
    }.items(),
)
def test_earth_moon_points_jpl(number, barycentric):
    """JPL's periodic orbit database, as pumpkyn's lagrangePts.m quotes it."""
    toward, ahead = lagrange_place(EARTH_MOON, number)
    assert (toward - EARTH_MOON, ahead) == pytest.approx(barycentric, abs=1e-8)


@pytest.mark.parametrize(("number", "from_earth"), {1: 326_400e3, 2: 449_100e3, 3: -381_600e3}.items())
def test_collinear_points_curtis_figure_2_36(system, number, from_earth):
    earth = system.body("Earth")
    luna = np.array(system.state(system.body("Luna"), earth, 0.0)[0])
    point = find_lagrange_point(system, f"Earth-Luna L{number}").state(earth, 0.0)[0]
    assert 384_400e3 * (luna @ point) / (luna @ luna) == pytest.approx(from_earth, rel=1e-3)


def test_l4_leads_luna_by_sixty_degrees_at_its_present_distance(system):
    earth = system.body("Earth")
    luna, motion = system.state(system.body("Luna"), earth, 1e6)
    point = find_lagrange_point(system, "Earth-Luna L4").state(earth, 1e6)[0]
    assert [math.hypot(*point), math.dist(point, luna)] == pytest.approx([math.hypot(*luna)] * 2)
    assert np.cross(luna, point) @ np.cross(luna, motion) > 0


@pytest.mark.parametrize("name", ["Earth-Luna L1", "moon-earth l4", "Sun-Jupiter L5", "Jupiter-Io L3"])
def test_velocity_is_the_rate_of_position(system, name):
    point = find_lagrange_point(system, name)
    (before, _), (_, velocity), (after, _) = (point.state(point.secondary, 5e5 + lag) for lag in (-2, 0, 2))
    assert np.subtract(after, before) / 4 == pytest.approx(velocity, abs=1e-3)


@pytest.mark.parametrize(
    ("name", "cause"), [("Earth-Luna L6", "L1 to L5"), ("Earth-Mars L1", "does not orbit"), ("Earth-Lunar L1", "Luna")]
)
def test_a_name_that_is_no_point_says_why(system, name, cause):
    with pytest.raises(InputError, match=cause):
        find_lagrange_point(system, name)
