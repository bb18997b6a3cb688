"""Engines and orbits against Apollo 11's, from its Mission Report (MSC-00171) and its lander's flight software."""

import math

from pytest import approx
from scipy.optimize import brentq

from dynamics.rig import EARTH_MU, EARTH_RADIUS, LUNA_MU, Flight, angle, deep_space, length, lone, solar
from perilune_shared.dynamics.records import G0, Attitude
from perilune_shared.orbits.elements import apsides


def burn(mass, fuel, thrust, exhaust_speed, seconds):
    vehicle = {"dry_mass": mass - fuel, "fuel_capacity": fuel, "thrust": thrust, "exhaust_speed": exhaust_speed}
    return Flight(deep_space(), (1e9, 0, 0), (0, 1, 0), **vehicle).command(throttle=1.0).to(seconds)


def test_the_flight_softwares_constants():
    """Luminary 099, CONTROLLED_CONSTANTS.agc: each engine's thrust, exhaust speed and flow; and Luna's μ and radius."""
    assert 2_000 - burn(4_869.9, 2_000, 15_569, 3_030, 1.0)["fuel"] == approx(5.135, rel=1e-3)
    assert 2_000 - burn(15_000, 2_000, 43_670, 2_955.88868, 1.0)["fuel"] == approx(14.8, rel=2e-3)
    assert solar().body("Luna").mu == approx(4.902778e12, rel=1e-5)
    assert solar().body("Luna").radius == approx(1_738_090, rel=1e-3)


def test_the_ascent_engine_burns_for_434_88_seconds():
    end = burn(4_888.18, 2_375.92, 15_408.64, 309.4 * G0, 434.88)
    assert 4_888.18 - 2_375.92 + end["fuel"] == approx(2_689.17, rel=0.005)
    assert end["delta_v"] == approx(1_850.17, rel=0.02)  # as flown
    assert end["delta_v"] == approx(1_845.78, rel=0.02)  # as planned


def test_the_ascent_ends_in_the_reported_orbit():
    """Its altitudes are above the landing site, which is 1,735.6 km from the centre."""
    site = 1_735.6e3
    perilune, apolune = apsides(LUNA_MU, (site + 18_379.44, 0, 0), (9.7536, 1_687.6776, 0))
    assert (perilune - site, apolune - site) == approx((17_408.8, 88_896.0), abs=3_000)


def test_translunar_injection():
    """A prograde burn of 346.83 s from the parking orbit, sized to end at the reported speed.

    The report gives no Δv; 3,050 to 3,250 m/s is the usual range. The stage's Isp is taken as 425 s, and its real
    steering was not quite prograde, so the altitude and the climb are held only to 5%.
    """
    parking_speed, seconds, exhaust_speed = 7_793.096, 346.83, 425 * G0

    def cut_off(delta_v):
        fuel = 1e5 * -math.expm1(-delta_v / exhaust_speed)
        stage = {"dry_mass": 1e5 - fuel, "fuel_capacity": fuel, "thrust": fuel * exhaust_speed / seconds}
        flight = Flight.in_orbit(lone(), EARTH_MU / parking_speed**2, exhaust_speed=exhaust_speed, **stage)
        return flight.command(Attitude.PROGRADE, throttle=1.0).to(seconds)

    end = cut_off(brentq(lambda delta_v: length(cut_off(delta_v)["velocity"]) - 10_834.30, 2_000, 4_000))
    assert 3_050 < end["delta_v"] < 3_250
    assert length(end["position"]) - EARTH_RADIUS == approx(334_436, rel=0.05)
    assert math.pi / 2 - angle(end["position"], end["velocity"]) == approx(0.128578, rel=0.05)
