"""Manual flight and waiting."""

import math

import numpy as np
import pytest

from flying import fly_one

VOID = {"bodies": [{"name": "Speck", "mu": 1e-6, "radius": 1}]}
ADRIFT = {"body": "Speck", "position": [1e9, 0, 0], "velocity": [0, 10, 0]}
G0 = 9.80665


def drift(orders, extra=None, **ship):
    return fly_one(orders, {"attitude": "instant"}, {**VOID, **(extra or {})}, state=ADRIFT, **ship)


def test_the_main_engine_follows_the_rocket_equation():
    (order,) = drift([{"type": "steer", "direction": [0, 0, 2], "throttle": 0.5, "duration": 33.3}]).orders
    burnt = 0.5 * 600e3 / (20e3 * G0) * 33.3
    gain = 20e3 * G0 * math.log(23e3 / (23e3 - burnt))
    assert (order.ended, order.end_state.fuel) == pytest.approx((33.3, 15e3 - burnt))
    assert order.end_state.velocity == pytest.approx((0, 10, gain), abs=1e-6)


def test_thrusters_translate_without_turning_the_ship():
    ship = drift([{"type": "steer", "attitude": "hold", "translation": [-1, 0, 0], "duration": 20}])
    gain = 3e3 * G0 * -math.log1p(-4e3 / (3e3 * G0) * 20 / 23e3)
    assert ship.velocity == pytest.approx((-gain, 10, 0), abs=1e-6)
    assert ship.pointing == pytest.approx((0, 1, 0))


def test_target_retrograde_points_against_the_relative_velocity():
    station = {"name": "post", "state": {**ADRIFT, "velocity": [3, 10, 4]}}
    order = {"type": "steer", "attitude": "target_retrograde", "target": "post", "duration": 30}
    assert np.array(drift([order], {"stations": [station]}).pointing) == pytest.approx((0.6, 0, 0.8), abs=1e-9)


def test_a_burn_longer_than_the_fuel_is_refused():
    ship = drift([{"type": "steer", "throttle": 1, "duration": 100}], fuel=10)
    assert (ship.orders[0].reason_code, ship.fuel) == ("insufficient_fuel", 10)


def test_waits_add_up_and_not_before_holds_an_order_back():
    waits = [{"type": "wait", "duration": 12.5}, {"type": "wait", "duration": "1 min", "not_before": 100, "id": "late"}]
    orders = drift(waits).orders
    assert [(order.id, order.started, order.ended) for order in orders] == [("ship-1", 0, 12.5), ("late", 100, 160)]
