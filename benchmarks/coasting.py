"""Perilune beside heyoka's batch mode: a fleet coasts for a day in low orbit under Earth, Luna and the Sun.

Both must end within 1 m of a reference, which is heyoka at the limit of double precision. heyoka gets every advantage:
its loosest tolerance that passes, its best batch size, and Luna and the Sun as low polynomials in time.

    python benchmarks/coasting.py [ships]
"""

import math
import sys
import time
from datetime import UTC, datetime
from typing import NamedTuple

import heyoka
import numpy as np

from perilune_shared.dynamics.records import new_ships
from perilune_shared.orbits.elements import elements_to_state
from perilune_shared.world.ephemeris import open_ephemeris
from perilune_shared.world.epoch import DAY, barycentric_time
from perilune_shared.world.solar import solar_system
from perilune_shared.world.system import System

EPOCH = datetime(2026, 1, 1, tzinfo=UTC)
ALLOWED_MISS = 1.0
LENGTH, DURATION = 7e6, 1e3  # heyoka's units, in which its tolerance weighs position and velocity alike
UNITS = np.repeat([LENGTH, LENGTH / DURATION], 3)


class Outcome(NamedTuple):
    cpu_seconds: float
    worst_miss: float


def point_masses():
    epoch = barycentric_time(EPOCH)
    bodies = solar_system(epoch, with_j2=False, with_air=False)
    return System(bodies, open_ephemeris(None, [segment for body in bodies for segment in body.segments], epoch))


def low_orbits(earth, count):
    """States from 300 to 800 km up, nearly circular, in every plane."""
    random = np.random.default_rng(0)
    size, eccentricity = earth.radius + random.uniform(3e5, 8e5, count), random.uniform(0.0, 0.005, count)
    inclination, angles = random.uniform(0.0, math.pi, count), random.uniform(0.0, math.tau, (3, count))
    return np.hstack(elements_to_state(earth.mu, size, eccentricity, inclination, *angles))


def fly_perilune(system, states):
    ships = new_ships(len(states))
    ships["body"] = system.body("Earth").index
    ships["now"]["position"], ships["now"]["velocity"] = states[:, :3], states[:, 3:]
    return system.integrator.survey(ships, np.arange(len(ships)), [DAY])[0]["position"]


def equations(system, degree):
    earth, gravity_unit = system.body("Earth"), LENGTH**3 / DURATION**2
    r, v = np.array(heyoka.make_vars("x", "y", "z")), heyoka.make_vars("vx", "vy", "vz")

    def pull(body, offset):
        return offset * (body.mu / gravity_unit * heyoka.sum(list(offset * offset)) ** -1.5)

    acceleration, times = -pull(earth, r), np.linspace(0.0, DAY, 50)
    for body in map(system.body, ("Luna", "Sun")):
        path = np.array([system.state(body, earth, moment)[0] for moment in times])
        leading, *others = np.polyfit(times / DURATION, path / LENGTH, degree)
        position = leading
        for coefficient in others:
            position = position * heyoka.time + coefficient
        acceleration = acceleration + pull(body, position - r) - pull(body, position)
    return [*zip(r, v, strict=True), *zip(v, acceleration, strict=True)]


def heyoka_flier(system, tolerance, batch, degree=3):
    integrator = heyoka.taylor_adaptive_batch(equations(system, degree), np.ones((6, batch)), tol=tolerance)

    def fly(states):
        ends = np.resize(states / UNITS, (math.ceil(len(states) / batch), batch, 6))
        for group in ends:
            integrator.set_time(0.0)
            integrator.state[:] = group.T
            integrator.propagate_until(DAY / DURATION)
            group[:] = integrator.state.T
        return ends.reshape(-1, 6)[: len(states), :3] * LENGTH

    return fly


def measure(fly, states, truth):
    """The best of five runs, so that the first can warm up."""
    times = []
    for _ in range(5):
        start = time.process_time()
        ends = fly(states)
        times.append(time.process_time() - start)
    return Outcome(min(times), float(np.linalg.norm(ends - truth, axis=1).max()))


def compare(count=4096):
    """Perilune's outcome and heyoka's."""
    system, width = point_masses(), heyoka.recommended_simd_size()
    states = low_orbits(system.body("Earth"), count)
    truth = heyoka_flier(system, 1e-16, width, degree=6)(states)
    for tolerance in 10.0 ** -np.arange(8, 16):
        theirs = min(measure(heyoka_flier(system, tolerance, batch), states, truth) for batch in (width, 2 * width))
        if theirs.worst_miss <= ALLOWED_MISS:
            break
    ours = measure(lambda states: fly_perilune(system, states), states, truth)
    if max(ours.worst_miss, theirs.worst_miss) > ALLOWED_MISS:
        raise RuntimeError(f"not within {ALLOWED_MISS} m: Perilune {ours}, heyoka {theirs}")
    return ours, theirs


if __name__ == "__main__":
    ship_count = int(sys.argv[1]) if len(sys.argv) > 1 else 4096
    perilune, peer = compare(ship_count)
    for name, outcome in (("Perilune", perilune), ("heyoka", peer)):
        each = 1e6 * outcome.cpu_seconds / ship_count
        print(f"{name:9}{each:6.1f} µs per ship-day, within {outcome.worst_miss:.3f} m")
    print(f"ratio    {perilune.cpu_seconds / peer.cpu_seconds:6.2f}")
