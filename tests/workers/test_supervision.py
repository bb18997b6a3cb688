"""A ship's fault stays with that ship."""

import math

import pytest

import perilune
from perilune.guidance import Attitude, Command, Done, Goto, Maneuver, Order, Phase, Start, register

ORBIT = {"body": "Luna", "altitude": 100e3}
BYSTANDERS = [
    {"name": "riser", "landed": {"body": "Luna"}, "orders": [{"type": "ascend"}]},
    {"name": "drifter", "orbit": ORBIT},
]


def raising(time):
    raise RuntimeError("the gyro is on fire")


FAULTS = {
    "raises": raising,
    "exits": lambda time: exit(1),
    "is_not_finite": lambda time: Command(throttle=math.nan),
    "returns_nonsense": lambda time: 42,
    "leaves_its_table": lambda time: Goto("elsewhere"),
}


class Faulty(Order):
    fault: str
    until: float = 1e9


def burn_then_fail(order, looks, ship):
    """Burns for 30 s, and fails at every look from 20 s to `until`."""
    if 20 <= ship.time <= order.until:
        return looks + 1, FAULTS[order.fault](ship.time)
    return looks + 1, Done({"looks": looks}) if ship.time >= 30 else Command(Attitude.PROGRADE, throttle=0.1)


register(Maneuver("faulty", Faulty, int, lambda *_: Start(0, "burn"), {"burn": Phase(burn_then_fail, 100)}))
register(
    Maneuver("idle", Order, int, lambda *_: Start(0, "idle"), {"idle": Phase(lambda _, n, __: (n, Command()), 75.0)})
)
register(
    Maneuver(
        "spin", Order, int, lambda *_: Start(0, "a"), {"a": Phase(lambda _, n, __: (n, Goto("a")), 1.0, then=("a",))}
    )
)


def fly(*orders):
    ships = [{"name": "faulty", "orbit": ORBIT, "orders": list(orders)}, *BYSTANDERS]
    return perilune.run({"world": {"duration": 4000}, "ships": ships})


def restarts(result):
    return [event for event in result.events if event["kind"] == "actor_restart"]


@pytest.mark.parametrize("fault", FAULTS)
def test_a_failing_phase_is_restarted_then_aborted_and_no_other_ship_notices(fault):
    result, undisturbed = fly({"type": "faulty", "fault": fault}, {"type": "wait", "duration": 1}), fly()
    ship = result.ships["faulty"]
    assert [(order.outcome, order.reason_code) for order in ship.orders] == [
        ("aborted", "guidance_failed"),
        ("cancelled", "earlier_order_aborted"),
    ]
    assert len(restarts(result)) == 2
    assert restarts(result)[0]["cause"] in ship.orders[0].reason
    assert (ship.throttle, ship.fuel) == (0, ship.orders[0].end_state.fuel)
    assert result.failures == ["faulty"]
    for name in ("riser", "drifter"):
        assert result.ships[name] == undisturbed.ships[name]


def test_a_restart_goes_on_from_the_last_good_state():
    result = fly({"type": "faulty", "fault": "is_not_finite", "until": 20.05})
    (order,) = result.ships["faulty"].orders
    assert (order.outcome, len(restarts(result))) == ("completed", 1)
    assert order.details == {"looks": 3}  # at 0, 10 and 20.1 s: the failed one at 20 s left no trace


def test_a_phase_that_never_ends_meets_its_deadline():
    (order,) = fly({"type": "idle"}).ships["faulty"].orders
    assert (order.reason_code, order.ended) == ("deadline", 75.0)


def test_phases_that_go_round_in_circles_are_stopped():
    assert fly({"type": "spin"}).ships["faulty"].orders[0].reason_code == "deadline"


def test_a_crash_is_reported_with_its_speed():
    falling = {"body": "Luna", "position": [1_738_400, 0, 0], "velocity": [0, 0, 0]}
    ship = {"name": "stone", "state": falling, "orders": [{"type": "wait", "duration": 100}]}
    result = perilune.run({"world": {"forces": []}, "ships": [ship]})
    (crash,) = [event for event in result.events if event["kind"] == "crash"]
    assert crash["speed"] == pytest.approx(math.sqrt(2 * 4.9028e12 * (1 / 1_737_400 - 1 / 1_738_400)), rel=0.01)
    assert (result.ships["stone"].status, result.ships["stone"].orders[0].reason_code) == ("crashed", "crashed")
