"""Where a ship is looked at, and the company that it keeps, change no bit of its flight."""

import math
from itertools import pairwise

import numpy as np
import pytest
from pytest import approx
from scipy.interpolate import BPoly

from dynamics.rig import ONLY, Flight, length, lone, solar
from perilune_shared.dynamics.path import Path
from perilune_shared.dynamics.records import Attitude, Cause, Status

END = 20_000.0


def motley(count=150, seed=3):
    """Coasting, decaying, burning, watching, launching, falling, escaping and parked ships."""
    random, system, flights = np.random.default_rng(seed), solar(), []
    for k in range(count):
        tilt, anomaly, share = random.uniform(0, math.pi), random.uniform(0, math.tau), random.uniform()
        low = Flight.in_orbit(system, 6.6e6 + 4e5 * share, 0.005, tilt, anomaly, "Earth", drag_area=30.0)
        oval = Flight.in_orbit(system, 4e6, 0.6 * share, tilt, anomaly, "Luna", settling_time=10.0)
        parked = Flight.landed(system, share, "Luna", thrust=6e3 + 6e3 * share)
        match k % 10:
            case 0:
                flights.append(oval)
            case 1:
                flights.append(oval.command(Attitude.ANTIRADIAL, throttle=0.02 + share / 5))
            case 2:
                flights.append(low.command(wake_anomaly=anomaly, wake_altitude=4e5))
            case 3:
                flights.append(parked.command(Attitude.LOCAL_VERTICAL, throttle=k % 20 > 10))
            case 4:
                flights.append(Flight(system, (6e7, 0, 0), (900, 300 * share, 0), "Luna"))
            case 5:
                flights.append(oval.command(Attitude.PRIMER, direction=(share, 1, 0), turn=(0, 1, 1), throttle=1e-3))
            case _:
                flights.append(low)
    return np.concatenate([flight.ships for flight in flights])


def flown(ships, times, how="advance"):
    """The ships at the last time, having gone on from every stop, and the stops of each."""
    ships, stops = ships.copy(), [[] for _ in ships]
    for time in times:
        slots = np.arange(len(ships))
        while len(slots):
            getattr(solar().integrator, how)(ships, slots, [time] if how == "survey" else time)
            slots = np.flatnonzero(ships["cause"])
            for slot in slots:
                stops[slot].append((ships["cause"][slot], ships["now"][slot].tobytes()))
            ships["cause"] = Cause.NONE
    snapshots = solar().integrator.survey(ships, np.arange(len(ships)), [END])[0]
    snapshots["slot"] = 0
    return [(snapshot.tobytes(), stop) for snapshot, stop in zip(snapshots, stops, strict=True)]


@pytest.fixture(scope="module")
def ships():
    return motley()


@pytest.fixture(scope="module")
def undisturbed(ships):
    return flown(ships, [END])


def test_the_fleet_meets_most_kinds_of_event(undisturbed):
    causes = {Cause(cause).name for _, stops in undisturbed for cause, _ in stops}
    assert causes >= {"CONTACT", "LIFTOFF", "FUEL_EMPTY", "ALTITUDE", "ANOMALY", "SOI"}


@pytest.mark.parametrize("how", ["advance", "survey", "trace"])
@pytest.mark.parametrize("times", [np.arange(0, END, 256), np.sort(np.random.default_rng(4).uniform(0, END, 60))])
def test_looking_changes_no_bit(ships, undisturbed, how, times):
    assert flown(ships, [*times, END], how) == undisturbed


def test_company_changes_no_bit(ships, undisturbed):
    assert [flown(ships[k : k + 1], [END])[0] for k in range(len(ships))] == undisturbed
    order = np.random.default_rng(5).integers(len(ships), size=3_000)
    assert flown(ships[order], [END]) == [undisturbed[k] for k in order]


@pytest.mark.parametrize("time", [0.0, 0.1, 256.0, 1_000.0, 4_096.0])
def test_a_poke_stops_every_ship_at_its_time_however_it_got_there(ships, time):
    integrator, slots, poked = solar().integrator, np.arange(len(ships)), []
    for times in ([time], np.linspace(0, time, 37)):
        table = ships.copy()
        seen = integrator.survey(table, slots, times)[-1]
        table["command"]["wake_time"], table["planned"] = time, 0
        stops = integrator.survey(table, slots, [time])[0]
        assert np.array_equal(stops["cause"], np.where(seen["cause"], seen["cause"], Cause.TIME))
        assert (stops["time"][seen["cause"] == Cause.NONE] == time).all()
        assert stops["position"] == approx(seen["position"], abs=1e-6)
        table["command"]["wake_time"], table["cause"] = math.nan, Cause.NONE
        poked.append(integrator.survey(table, slots, [END]).tobytes())
    assert poked[0] == poked[1]


def test_a_poke_loses_no_event():
    def falling():
        return Flight.in_orbit(lone(), 7e6, 0.2, anomaly=math.pi)

    impact = falling().to(1e4)["time"]
    for lead in (100.0, 1.0, 1e-6):
        flight = falling()
        flight.to(impact - lead)
        assert flight.poke(impact - lead)["cause"] == Cause.TIME
        stop = flight.command().to(1e4)
        assert (stop["status"], stop["time"]) == (Status.CRASHED, approx(impact, abs=1e-5))


def test_segments_join_up_and_follow_the_flight_to_a_metre(ships):
    integrator = solar().integrator
    trail = integrator.trace(ships.copy(), np.arange(len(ships)), END)
    for slot in range(20):
        segments, ship = trail[trail["slot"] == slot], ships[slot : slot + 1].copy()
        assert all(earlier["time"][1] == later["time"][0] for earlier, later in pairwise(segments))
        for segment in segments[::4]:
            if (middle := segment["time"].mean()) > segment["time"][0]:
                ends = np.stack([segment["position"], segment["velocity"], segment["acceleration"]], axis=1)
                truth = integrator.survey(ship, ONLY, [middle])[0, 0]["position"]
                assert length(BPoly.from_derivatives(segment["time"], ends)(middle) - truth) < 1.0


def test_a_path_answers_alike_in_any_order():
    def burning():
        flight = Flight.in_orbit(solar(), 7e6, body="Earth")
        return flight.command(Attitude.PROGRADE, throttle=1.0, wake_time=100.0)

    path, times = Path(solar().integrator, burning().ships), np.random.default_rng(6).uniform(0, 1e5, 400)
    for time in (*times, 50.0, 100.0):
        _, snapshot, woken = path.at(time)
        assert snapshot.tobytes() == Path(solar().integrator, burning().ships).at(time)[1].tobytes()
        assert woken == (100.0 if time >= 100.0 else math.inf)
        assert snapshot["fuel"] == approx(3_000 - min(time, 100.0) * 20 / 3)
    with pytest.raises(ValueError, match="known from"):
        path.at(-1.0)
