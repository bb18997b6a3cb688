"""Plans that are late slip, and a world that is given its slips flies the same bits."""

import asyncio
import os
import signal
from random import Random
from typing import NamedTuple

import pytest

import perilune
from flying import Bench, assert_orbit
from perilune.guidance import Attitude, Cause, Command, Done, Execution, Goto, Maneuver, Order, Phase, Start, register
from perilune_automation.runtime.planners import PlannerDied, PlannerPool
from perilune_automation.runtime.planning import Ticket
from perilune_shared.wire.inputs import Cancel, SetFuel

ORBIT = {"body": "Luna", "altitude": 100e3}
LANDER = {"dry_mass": 4_000, "fuel_capacity": 6_000, "thrust": 45e3, "isp": 320, "min_throttle": 0.1}


class SlowPlanners:
    """One planner, whose jobs take a number of ticks. They are expected to take 1 s."""

    def __init__(self, ticks):
        self._ticks, self.queue, self._left, self.runs = ticks, [], 0, 0

    def submit(self, ticket):
        self.queue.append(ticket)
        self._start()

    def drop(self, ticket):
        if ticket in self.queue:
            self.queue.remove(ticket)
            self._start()

    def has_room_for(self, owner):
        return not self.queue

    def expected_seconds(self, kind):
        return 1.0

    def tick(self, seconds):
        self._left -= 1
        if self.queue and self._left <= 0:
            ticket, self.runs = self.queue.pop(0), self.runs + 1
            ticket.result, ticket.seconds = ticket.job.run(), seconds * self._took
            self._start()

    def _start(self):
        if self.queue and not self.queue[0].has_started:
            self.queue[0].has_started = True
            self._left = self._took = self._ticks()


def fly_live(scenario, planners, inputs=None):
    """Returns the result and the slips. `inputs` are by tick. Time races on while no job is waited for."""
    bench, slips, inputs = Bench(scenario, planners=planners), [], dict(inputs or {})
    timeline = bench.timeline
    timeline.slip_scale = 1.0
    while not timeline.finished:
        if timeline.tick in inputs:
            bench.admit(inputs.pop(timeline.tick))
        bench.advance(1 if planners.queue or inputs or timeline.tick < 100 else 5)
        planners.tick(timeline.world.options.tick)
        slips += timeline.take_planning()[0]
    return bench.result(), slips


def fly_again(scenario, slips, reloading_until=0):
    """With no planners, as a recovery would. After each reload it is told the slips again."""
    bench = Bench(scenario)
    bench.admit(*slips)
    while bench.timeline.tick < reloading_until and not bench.timeline.finished:
        bench.advance()
        bench.reload()
        bench.admit(*slips)
    return bench.finish()


class Ponder(Order):
    by: float | None = None
    coast: float = 0.0


class Pondered(NamedTuple):
    planned_at: float = -1.0
    had_time: bool = True


def ponder(order, state, ship):
    """Plans once it has sunk by 10 m, and burns for 2 s when it has then coasted for a while."""
    if ship.cause != Cause.ALTITUDE:
        return state, Command(wake_altitude=99_990.0)
    had_time = ship.can_plan_by(ship.time + order.by) if order.by is not None else ship.plan_in_background() is None
    return Pondered(ship.time, had_time), Goto("act")


def act(order, state, ship):
    ignition = state.planned_at + order.coast
    if ship.time >= ignition + 2.0:
        return state, Done(state._asdict())
    if ship.time < ignition:
        return state, Command(wake_time=ignition)
    return state, Command(Attitude.PROGRADE, throttle=0.01, wake_time=ignition + 2.0)


PHASES = {"ponder": Phase(ponder, 30.0, ("act",)), "act": Phase(act, 1_000.0)}
register(Maneuver("ponder", Ponder, Pondered, lambda *_: Start(Pondered(), "ponder"), PHASES))
SINKING = {"body": "Luna", "position": [1_837_400, 0, 0], "velocity": [-2, 1_634, 0]}


def pondering(**keys):
    ship = {"name": "s", "state": SINKING, "orders": [{"type": "ponder", **keys}]}
    return {"world": {"tick": 1, "attitude": "instant"}, "ships": [ship]}


def details(result):
    (order,) = result.ships["s"].orders
    assert order.outcome == "completed", order.reason
    return order.details


def test_a_batch_run_waits_and_a_live_one_coasts_until_its_plan_is_due():
    woken_at = details(perilune.run(pondering()))["planned_at"]
    result, (slip,) = fly_live(pondering(), SlowPlanners(lambda: 1))
    assert (slip.time, details(result)["planned_at"]) == (woken_at, slip.aim)
    assert slip.aim == pytest.approx(woken_at + 2.0, abs=0.51)  # the end of its tick, and half again its estimate


def test_a_late_plan_that_only_coasts_is_kept():
    result, slips = fly_live(pondering(coast=300), planners := SlowPlanners(lambda: 20))
    assert (planners.runs, details(result)["planned_at"]) == (1, slips[0].aim)


def test_a_late_plan_that_should_have_burnt_is_made_again_with_more_lead_and_the_wait_passes_no_deadline():
    result, slips = fly_live(pondering(), planners := SlowPlanners(lambda: 20))
    first, second = (slip for slip in slips if slip.aim)
    assert (planners.runs, details(result)["planned_at"]) == (2, second.aim)
    assert second.aim - second.time > 20 > first.aim - first.time


@pytest.mark.parametrize(("ticks", "had_time"), [(1, True), (20, False)])
def test_a_ship_that_cannot_wait_goes_on_without_its_plan(ticks, had_time):
    woken_at = details(perilune.run(pondering()))["planned_at"]
    result, _ = fly_live(pondering(by=6), SlowPlanners(lambda: ticks))
    assert details(result)["had_time"] == had_time
    assert details(result)["planned_at"] <= woken_at + 6


def test_a_cancelled_order_drops_its_job():
    planners = SlowPlanners(lambda: 1_000)
    result, _ = fly_live(pondering(), planners, {10: Cancel("s")})
    assert (result.ships["s"].orders[0].outcome, planners.queue, planners.runs) == ("cancelled", [], 0)


def test_a_plan_is_made_again_if_the_fuel_is_set_meanwhile():
    _, slips = fly_live(pondering(coast=300), SlowPlanners(lambda: 20), {10: SetFuel("s", 100.0)})
    assert [slip.time for slip in slips if slip.aim][1:] == [10.0]


def test_a_ship_that_waits_says_so():
    bench = Bench(pondering(), planners=SlowPlanners(lambda: 1_000))
    bench.timeline.slip_scale = 1.0
    bench.advance(8)
    assert bench.result().ships["s"].orders[0].status_text == "Ponder — planning"


def test_a_thinking_phase_takes_effect_its_thinking_time_after_the_snapshot_that_it_saw():
    phases = {
        "think": Phase(lambda _, __, ship: (ship.time, Goto("end")), 100.0, ("end",), thinking_time=4.0),
        "end": Phase(lambda _, saw, ship: (saw, Done({"delay": ship.time - saw})), 1.0),
    }
    register(Maneuver("think", Order, float, lambda *_: Start(0.0, "think"), phases))
    scenario = {"world": {"tick": 1}, "ships": [{"name": "s", "orbit": ORBIT, "orders": [{"type": "think"}]}]}
    result, slips = fly_live(scenario, SlowPlanners(lambda: 9))
    assert details(result) == details(perilune.run(scenario)) == {"delay": 4.0}
    assert fly_again(scenario, slips, reloading_until=60).digest == result.digest


@pytest.mark.parametrize("seed", range(3))
def test_real_orders_complete_through_slips_and_fly_again_to_the_same_bits(seed):
    random, station = Random(seed), {"name": "gateway", "orbit": {**ORBIT, "altitude": 200e3, "true_anomaly": 20}}
    orders = {
        "riser": {"type": "ascend", "target_altitude": 50e3},
        "lander": {"type": "land", "target_lat": 1, "target_lon": random.uniform(-180, 180)},
        "chaser": {"type": "rendezvous", "target": "gateway"},
        "dasher": {"type": "rendezvous", "target": "gateway", "strategy": "brachistochrone"},
        "dreamer": {"type": "transfer", "target_body": "Earth", "strategy": "express", "max_wait": 0},
    }
    ships = [
        {"name": name, "class": "lander", "orders": [order], "errors": {"thrust": random.uniform(-0.02, 0.02)}}
        | ({"landed": {"body": "Luna"}} if name == "riser" else {"orbit": ORBIT})
        | ({"fuel": 100} if name == "dreamer" else {})
        for name, order in orders.items()
    ]
    scenario = {"world": {"tick": 4}, "classes": {"lander": LANDER}, "stations": [station], "ships": ships}
    result, slips = fly_live(scenario, SlowPlanners(lambda: random.choice([1, 1, 2, 5])))
    ended = {name: ship.orders[0] for name, ship in result.ships.items()}
    assert ended.pop("dreamer").reason_code == "insufficient_fuel"
    assert {name: order.reason for name, order in ended.items()} == dict.fromkeys(ended)
    assert_orbit(ended["riser"], 50e3, 50e3)
    assert {slip.ship for slip in slips} == set(orders)
    again = fly_again(scenario, slips, reloading_until=25 * (seed == 0))
    assert (again.digest, again.events) == (result.digest, result.events)


# The pool


class HeldPlanner:
    """Its jobs end when the test says so."""

    def __init__(self, running):
        self._running = running

    async def run(self, job):
        self._running[job.name] = ending = asyncio.get_running_loop().create_future()
        try:
            return await ending
        finally:
            del self._running[job.name]

    def close(self):
        pass


class Named(NamedTuple):
    name: str
    execution: Execution = Execution(Maneuver("any", Order, int, None, {}), None, None)


class Pool:
    def __init__(self, size):
        self.running, self.tickets = {}, {}
        self.pool = PlannerPool(size, lambda: HeldPlanner(self.running))

    async def submit(self, *names, by=float("inf")):
        """A job's owner is the first letter of its name."""
        for name in names:
            self.tickets[name] = Ticket(name[0], Named(name), by)
            self.pool.submit(self.tickets[name])
        await asyncio.sleep(0)

    async def end(self, name, death=None):
        self.running[name].set_exception(death) if death else self.running[name].set_result("a plan")
        for _ in range(3):
            await asyncio.sleep(0)


async def test_one_owner_cannot_hold_every_planner_and_owners_take_turns():
    pool = Pool(3)
    await pool.submit(*(f"a{number}" for number in range(50)))
    assert sorted(pool.running) == ["a0", "a1"]
    await pool.submit("b0", "b1", "c0")
    assert sorted(pool.running) == ["a0", "a1", "b0"]
    await pool.end("a0")
    assert sorted(pool.running) == ["a1", "b0", "c0"]
    await pool.submit("a-urgent", by=5.0)
    await pool.end("a1")
    assert sorted(pool.running) == ["a-urgent", "b0", "c0"]
    pool.pool.close()


async def test_a_player_who_keeps_replacing_an_order_delays_only_themselves():
    pool = Pool(3)
    for number in range(100):
        await pool.submit(f"a{number}")
        pool.pool.drop(pool.tickets[f"a{number}"])
    await pool.submit("b0")
    assert sorted(pool.running) == ["a0", "a1", "b0"]
    await pool.end("a0")
    assert sorted(pool.running) == ["a1", "b0"]
    pool.pool.close()


async def test_a_job_is_tried_again_once_when_its_planner_dies():
    pool = Pool(2)
    await pool.submit("a0", "b0")
    for name in ("a0", "b0"):
        await pool.end(name, PlannerDied("killed"))
    await pool.end("a0")
    await pool.end("b0", PlannerDied("killed again"))
    assert [(ticket.result, ticket.fault) for ticket in pool.tickets.values()] == [
        ("a plan", None),
        (None, "killed again"),
    ]


# Real processes


class Misbehave(Order):
    how: str


def misbehave(order, state, ship):
    ship.plan_in_background()
    if order.how == "die":
        os.kill(os.getpid(), signal.SIGKILL)
    if order.how == "loop":
        signal.setitimer(signal.ITIMER_PROF, 0.05)  # so that the test need not wait for the real limit
        while True:
            pass
    if order.how == "raise":
        raise RuntimeError("the gyro is on fire")
    return state, Done({"planner": os.getpid(), "niceness": os.nice(0)})


def test_planner_processes_plan_and_a_job_that_hangs_or_kills_one_ends_only_its_order():
    register(Maneuver("misplan", Misbehave, int, lambda *_: Start(0, "plan"), {"plan": Phase(misbehave, 10.0)}))
    ships = [
        {"name": how, "owner": how, "orbit": ORBIT, "orders": [{"type": "misplan", "how": how}]}
        for how in ("well", "die", "loop", "raise")
    ]
    result = perilune.run({"world": {"tick": 1, "late_plans": "slip"}, "ships": ships}, time_scale=50)
    well, died, hung, raised = (result.ships[ship["name"]].orders[0] for ship in ships)
    assert well.details["planner"] != os.getpid() and well.details["niceness"] > os.nice(0)
    assert (died.reason_code, died.reason) == ("watchdog", "it killed its planner (SIGKILL)")
    assert (hung.reason_code, hung.reason) == ("watchdog", "it ran for 15 s without answering")
    assert raised.reason == "failed 3 times, last with RuntimeError: the gyro is on fire"


def test_a_recording_of_slips_verifies_and_resumes_to_the_same_bits(tmp_path):
    scenario = pondering(coast=20)
    scenario["world"]["late_plans"] = "slip"
    result = perilune.run(scenario, time_scale=50, record=tmp_path / "slips.mcap")
    assert result.digest != perilune.run(scenario).digest
    recording = perilune.open_recording(tmp_path / "slips.mcap")
    assert recording.verify().difference is None
    assert recording.resume(2).digest == result.digest
