"""The toolkit's parts, through the public API, against closed forms."""

import math

import numpy as np
import pytest

import perilune
from flying import SIZES, Bench, fly_one
from perilune.guidance import (
    Along,
    Attitude,
    Burn,
    Command,
    Done,
    EngineEstimate,
    Failure,
    Inertial,
    Maneuver,
    Mass,
    Objective,
    Order,
    Phase,
    Piecewise,
    Solution,
    Start,
    Variable,
    circular_period,
    circular_speed,
    fly_burn,
    hohmann,
    hyperbolic_velocity,
    locate,
    plan_burn,
    propagate,
    register,
    rehearse,
    target,
    vectors,
)

G0 = 9.80665
STAGE = {"dry_mass": 2_000, "fuel_capacity": 3_000, "thrust": 20e3, "isp": 320, "rcs_thrust": 400, "min_throttle": 0.5}
LOW = {"body": "Earth", "altitude": 400e3}


def probe(function, world=None, **ship):
    """What a function makes of a ship at its first wake-up."""
    seen = []
    phases = {"look": Phase(lambda _, state, ship: (seen.append(function(ship)), Done()), 1.0)}
    register(Maneuver("probe", Order, None, lambda *_: Start(None, "look"), phases))
    flown = fly_one(
        [{"type": "probe"}], world, {"classes": {"stage": STAGE}}, **{"class": "stage", "orbit": LOW, **ship}
    )
    assert flown.orders[0].outcome == "completed", flown.orders[0].reason
    return seen[0]


def burnt(plan, **errors):
    """The order's record, the burn, and the engine's estimate, of a burn in empty space."""
    ends = []

    def fly(order, state, ship):
        burn, engine = state[0], state[1].updated(ship)
        burn, command = fly_burn(burn, ship)
        if command is None:
            ends.append((burn, engine, ship))
        return (burn, engine.watching(ship, command) if command else engine), command or Done()

    def begin(order, ship):
        return Start((plan(ship), EngineEstimate()), "burn")

    register(Maneuver("push", Order, tuple[Burn, EngineEstimate], begin, {"burn": Phase(fly, 1e4)}))
    rest = {"body": "Speck", "position": [1e9, 0, 0], "velocity": [0, 1, 0]}
    ship = {"name": "s", "class": "stage", "state": rest, "errors": errors, "orders": [{"type": "push"}]}
    scenario = {"bodies": [{"name": "Speck", "mu": 1.0, "radius": 10}], "classes": {"stage": STAGE}, "ships": [ship]}
    result = perilune.run(scenario)
    assert Bench(scenario).finish(1, reloading=True).digest == result.digest
    return ends[0]


@pytest.mark.parametrize(("asked", "longest"), [({}, 10.0), ({"longest_burn": 250.0}, 250.0)])
def test_a_burn_is_woken_every_ten_seconds_unless_it_asks_otherwise(asked, longest):
    times = []

    def fly(order, state, ship):
        times.append(ship.time)
        return state, Command(Attitude.PROGRADE, throttle=0.5, wake_time=500.0, **asked) if ship.time < 500 else Done()

    register(Maneuver("push", Order, None, lambda *_: Start(None, "burn"), {"burn": Phase(fly, 1e4)}))
    fly_one([{"type": "push"}], orbit=LOW)
    assert times == list(np.arange(0.0, 501.0, longest))


@pytest.mark.parametrize(("size", "on_thrusters"), [(0.002, True), (0.5, True), (3.0, False), (400.0, False)])
@pytest.mark.parametrize("thrust", [0.0, -0.02])
def test_a_burn_gives_its_delta_v_centred_on_its_time(size, on_thrusters, thrust):
    wanted = vectors.scale(size, (0.6, 0.0, -0.8))
    burn, _, ship = burnt(lambda ship: plan_burn(wanted, ship, centre=200.0), thrust=thrust)
    assert burn.on_thrusters == on_thrusters
    assert vectors.sub(ship.velocity, (0, 1, 0)) == pytest.approx(wanted, rel=1e-6, abs=1e-8)
    assert ship.mass == pytest.approx(5_000 * math.exp(-size / (320 * G0)), rel=1e-9)
    assert 0.5 * (burn.ignition + ship.time) == pytest.approx(200.0, abs=0.02 * (ship.time - burn.ignition))


def test_a_steadily_turning_burn_gives_the_chord_of_its_arc():
    _, _, ship = burnt(lambda _: Burn(50.0, math.inf, Inertial((0, 0, 1), (0.002, 0, 0), 100.0), until_time=150.0))
    times = np.linspace(0.0, 100.0, 10_001)
    pull, angles = 20e3 / (5_000 - 20e3 / (320 * G0) * times), 0.002 * (times - 50.0)
    expected = [0.0, 1.0 - np.trapezoid(pull * np.sin(angles), times), np.trapezoid(pull * np.cos(angles), times)]
    assert (ship.time, ship.velocity) == (150.0, pytest.approx(expected, abs=0.05))


def test_piecewise_steering_passes_through_its_nodes():
    steering = Piecewise((50.0, 70.0, 90.0), ((0, 0, 1), (0, 0.1, 1), (0.1, 0.1, 1)))
    _, _, ship = burnt(lambda _: Burn(50.0, math.inf, steering, until_time=90.0))
    assert ship.pointing == pytest.approx(vectors.unit((0.1, 0.1, 1)), abs=1e-6)


def test_the_estimator_finds_the_errors_that_guidance_is_not_told():
    _, engine, _ = burnt(lambda _: Burn(50.0, 200.0, Along(Attitude.NORMAL)), thrust=-0.02, isp=0.01, pointing=0.2)
    assert (engine.thrust, engine.exhaust_speed) == pytest.approx((0.98 * 20e3, 1.01 * 320 * G0), rel=1e-6)
    _, engine, _ = burnt(lambda _: Burn(50.0, 200.0, Inertial((0, 0, 1))), pointing=0.2)
    assert math.degrees(vectors.norm(engine.misalignment)) == pytest.approx(0.2, rel=1e-3)


def test_the_targeter_solves_keplers_equation_vallado_2_1():
    found = target(
        lambda anomaly: [anomaly - 0.4 * math.sin(anomaly)],
        [Variable(4.0, 1.0)],
        [Objective(math.radians(235.4), 1e-12)],
    )
    assert isinstance(found, Solution) and math.degrees(found.values[0]) == pytest.approx(220.512074767522)


def test_the_targeter_changes_spare_variables_least():
    found = target(lambda x, y: [x + 2 * y], [Variable(0.0, 10.0)] * 2, [Objective(5.0, 1e-9)])
    assert found.values == pytest.approx([1.0, 2.0])


@pytest.mark.parametrize(
    ("function", "high", "cause", "residual"),
    [
        (lambda x: [x * x + 4.0], math.inf, "stalled", 1.0),
        (lambda x: [x], 2.0, "stalled", -1.0),
        (lambda x: [math.nan], 9.0, "undefined", math.nan),
    ],
)
def test_the_targeter_says_why_it_failed(function, high, cause, residual):
    found = target(function, [Variable(1.0, 2.0, high=high)], [Objective(3.0, 1e-6)])
    assert isinstance(found, Failure) and found.cause == cause
    assert found.residuals[0] == pytest.approx(residual, abs=0.01, nan_ok=True)
    assert found.as_abort().code == "no_convergence" and cause in found.as_abort().reason


def test_bodies_and_lagrange_points_are_where_they_should_be():
    def distances(ship):
        return [
            vectors.norm(locate(name, ship).state(ship.body, 86_400.0)[0]) for name in ("moon", "Earth-Luna L2", "Sun")
        ]

    moon, l2, sun = probe(distances)
    assert 356e6 < moon < 407e6 and sun == pytest.approx(147.1e9, rel=1e-3)  # perihelion is on 3 January
    assert l2 / moon == pytest.approx(1.1678, abs=1e-4)  # Szebehely, Theory of Orbits: 1.155682 + μ
    assert probe(lambda ship: ship.find_body("mars").mu) == pytest.approx(SIZES["Mars"][0], rel=1e-6)


def test_the_formulae_agree_with_curtis_and_with_propagation():
    mu = 398_600e9
    assert (circular_speed(mu, 42_164e3), circular_period(mu, 42_164e3)) == pytest.approx((3_075, 86_164), rel=2e-4)
    position, excess = (7e6, 1e6, -2e6), (500.0, 3_000.0, 1_000.0)
    assert propagate(mu, position, hyperbolic_velocity(mu, position, excess), 1e10)[1] == pytest.approx(
        excess, abs=0.02
    )


def test_a_rehearsals_plan_is_hohmanns_transfer_and_is_what_is_flown():
    order, world = {"type": "circularize", "target_altitude": 2_000e3}, {"forces": []}
    plan, (mu, radius) = probe(lambda ship: rehearse(order, ship).plan, world), SIZES["Earth"]
    delta_v, duration = hohmann(mu, radius + 400e3, radius + 2_000e3)
    first, second = (burn for burn in plan.burns if burn.delta_v > 1.0)
    assert first.delta_v + second.delta_v == pytest.approx(delta_v, rel=2e-3)
    assert second.time + 0.5 * second.duration - first.time - 0.5 * first.duration == pytest.approx(duration, rel=0.01)
    heights = [vectors.norm(waypoint.position) - radius for waypoint in plan.path]
    assert (heights[0], heights[-1]) == pytest.approx((400e3, 2_000e3), rel=5e-3) and max(np.diff(heights)) < 100e3
    flown = fly_one([order], world, {"classes": {"stage": STAGE}}, **{"class": "stage", "orbit": LOW}).orders[0]
    assert (flown.ended, flown.end_state.position) == (
        pytest.approx(plan.arrival),
        pytest.approx(plan.path[-1].position),
    )


@pytest.mark.parametrize(("reserve", "code"), [(0.05, None), (0.5, "insufficient_fuel")])
def test_an_order_is_refused_if_it_would_not_leave_its_reserve(reserve, code):
    """The stage has 2,875 m/s."""
    orders = [{"type": "burn", "delta_v": 2_000, "reserve": reserve}]
    (order,) = fly_one(orders, extra={"classes": {"stage": STAGE}}, **{"class": "stage", "orbit": LOW}).orders
    assert (order.reason_code, order.delta_v) == (code, pytest.approx(0 if code else 2_000))
    assert order.details.get("needed", 3_000) == pytest.approx(3_000)


def test_a_maneuvers_own_key_called_reserve_keeps_its_meaning():
    class Keep(Order):
        reserve: Mass

    def fly(order, burn, ship):
        burn, command = fly_burn(burn, ship)
        return burn, command or Done()

    register(
        Maneuver(
            "keep", Keep, Burn, lambda *_: Start(Burn(0, 9e3, Along(Attitude.PROGRADE)), "a"), {"a": Phase(fly, 1e4)}
        )
    )
    assert fly_one([{"type": "keep", "reserve": "500 kg"}], orbit=LOW).orders[0].outcome == "completed"
