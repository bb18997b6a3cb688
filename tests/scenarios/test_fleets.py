import math

import pytest
from scipy import stats

import perilune
from flying import fly_one

FLEET = {
    "name": "probe",
    "count": 2000,
    "seed": 7,
    "orbit": {"body": "Luna", "altitude": {"min": "400 km", "max": "900 km"}},
    "errors": {"thrust": {"mean": "-1 %", "sigma": 0.005}},
}


def draws(key, **changes):
    return [ship.draws[key] for ship in perilune.run({"fleets": [{**FLEET, **changes}]}).ships.values()]


def test_draws_follow_their_distributions_and_not_each_other():
    altitudes, errors = draws("orbit.altitude"), draws("errors.thrust")
    assert stats.kstest(altitudes, stats.uniform(400e3, 500e3).cdf).pvalue > 0.01
    assert stats.kstest(errors, stats.norm(-0.01, 0.005).cdf).pvalue > 0.01
    assert abs(stats.pearsonr(altitudes, errors).statistic) < 0.07


def test_draws_depend_on_the_seed_and_not_on_the_count_or_other_keys():
    few = draws("orbit.altitude", count=5)
    assert few == draws("orbit.altitude", count=9, errors={})[:5]
    assert not set(few) & set(draws("orbit.altitude", count=5, seed=8))


def test_a_member_can_be_flown_again_alone_from_its_draws():
    order = {"type": "circularize", "target_altitude": {"min": "100 km", "max": "200 km"}}
    member = perilune.run({"fleets": [{**FLEET, "count": 4, "orders": [order]}]}).ships["probe-3"]
    alone = fly_one(
        [{**order, "target_altitude": member.draws["orders[1].target_altitude"]}],
        orbit={"body": "Luna", "altitude": member.draws["orbit.altitude"]},
        errors={"thrust": member.draws["errors.thrust"]},
    )
    assert alone.orders[0].end_state == member.orders[0].end_state


def test_errors_change_the_real_engine():
    void = {"bodies": [{"name": "Speck", "mu": 1e-6, "radius": 1}]}
    start = {"body": "Speck", "position": [1e9, 0, 0], "velocity": [0, 0, 0]}
    order = {"type": "steer", "direction": [0, 0, 1], "throttle": 1, "duration": 10}
    errors = {"thrust": -0.02, "isp": 0.01, "pointing": 0.1}
    ship = fly_one([order], {"attitude": "instant"}, void, state=start, errors=errors)
    assert 15_000 - ship.fuel == pytest.approx(10 * 0.98 * 600e3 / (1.01 * 20e3 * 9.80665), rel=1e-5)
    assert math.degrees(math.acos(ship.velocity[2] / math.hypot(*ship.velocity))) == pytest.approx(0.1, rel=1e-4)
