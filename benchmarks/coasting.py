"""Perilune beside heyoka's batch mode: a fleet coasts for a day in low orbit under Earth, Luna and the Sun.

Perilune's time is a whole `perilune.run`, from reading the scenario to the result.
Both must end within 1 m of a reference, which is heyoka at the limit of double precision. heyoka gets every advantage:
its loosest tolerance that passes, its best batch size, and Luna and the Sun as low polynomials in time.

    python -m benchmarks.coasting [ships]
"""

import math
import sys
import time
from functools import partial
from typing import NamedTuple

import heyoka
import numpy as np

import perilune

DAY = 86_400.0
ALLOWED_MISS = 1.0
LENGTH, DURATION = 7e6, 1e3  # heyoka's units, in which its tolerance weighs position and velocity alike
UNITS = np.repeat([LENGTH, LENGTH / DURATION], 3)


class Outcome(NamedTuple):
    cpu_seconds: float
    worst_miss: float


def scenario(count, duration):
    """Nearly circular orbits from 300 to 800 km up, in every plane."""
    orbit = {
        "body": "Earth",
        "semi_major_axis": {"min": "6671 km", "max": "7171 km"},
        "eccentricity": {"min": 0, "max": 0.005},
        "inclination": {"min": 0, "max": 180},
        **{
            angle: {"min": 0, "max": 360}
            for angle in ("longitude_of_ascending_node", "argument_of_periapsis", "true_anomaly")
        },
    }
    world = {"duration": duration, "forces": ["third_body"]}
    return {"world": world, "fleets": [{"name": "probe", "count": count, "seed": 0, "orbit": orbit}]}


def states_of(result):
    return np.array([(*ship.position, *ship.velocity) for ship in result.ships.values()])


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


def timed(work):
    """The least CPU time of five runs, so that the first can warm up, and what the work gave."""
    times = []
    for _ in range(5):
        start = time.process_time()
        product = work()
        times.append(time.process_time() - start)
    return min(times), product


def measure(count=4096):
    """Perilune's outcome and heyoka's. Raises unless both are within the allowed miss."""
    system, width = perilune.load(scenario(1, DAY)).world.system, heyoka.recommended_simd_size()
    states = states_of(perilune.run(scenario(count, 0)))
    truth = heyoka_flier(system, 1e-16, width, degree=6)(states)

    def judge(seconds, ends):
        return Outcome(seconds, float(np.linalg.norm(ends - truth, axis=1).max()))

    for tolerance in 10.0 ** -np.arange(8, 16):
        fliers = (heyoka_flier(system, tolerance, batch) for batch in (width, 2 * width))
        theirs = min(judge(*timed(partial(fly, states))) for fly in fliers)
        if theirs.worst_miss <= ALLOWED_MISS:
            break
    seconds, result = timed(partial(perilune.run, scenario(count, DAY)))
    ours = judge(seconds, states_of(result)[:, :3])
    if max(ours.worst_miss, theirs.worst_miss) > ALLOWED_MISS:
        raise RuntimeError(f"not within {ALLOWED_MISS} m: Perilune {ours}, heyoka {theirs}")
    return ours, theirs


if __name__ == "__main__":
    ship_count = int(sys.argv[1]) if len(sys.argv) > 1 else 4096
    own, peer = measure(ship_count)
    for name, outcome in (("Perilune", own), ("heyoka", peer)):
        each = 1e6 * outcome.cpu_seconds / ship_count
        print(f"{name:9}{each:6.1f} µs per ship-day, within {outcome.worst_miss:.3f} m")
    print(f"ratio    {own.cpu_seconds / peer.cpu_seconds:6.2f}")
