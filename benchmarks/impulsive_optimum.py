"""The cheapest two or three impulses from one orbit to a size, shape and inclination, as a reference for the autopilot.

It shares no code with Perilune, and works another way. The impulses are points in space: one on each orbit, and one
anywhere. Conics are passed through them by Lagrange's coefficients, and differential evolution (Storn and Price, 1997)
moves the points and picks the conics. So every sequence that it tries meets the goal exactly.
"""

import math

import numba
import numpy as np

IMPOSSIBLE = 1e12
compiled = numba.njit(cache=True, error_model="numpy")


@compiled
def _mix(a, u, b, v):
    return a * u[0] + b * v[0], a * u[1] + b * v[1], a * u[2] + b * v[2]


@compiled
def _dot(u, v):
    return u[0] * v[0] + u[1] * v[1] + u[2] * v[2]


@compiled
def _distance(u, v):
    difference = _mix(1.0, u, -1.0, v)
    return math.sqrt(_dot(difference, difference))


@compiled
def _state(low, high, inclination, node, latitude, anomaly):
    """A position and velocity where μ is 1. `latitude` is the argument of latitude."""
    p, e = 2 * low * high / (low + high), (high - low) / (high + low)
    towards_node = math.cos(node), math.sin(node), 0.0
    ahead = -towards_node[1] * math.cos(inclination), towards_node[0] * math.cos(inclination), math.sin(inclination)
    c, s = math.cos(latitude), math.sin(latitude)
    out, along, k = _mix(c, towards_node, s, ahead), _mix(-s, towards_node, c, ahead), 1 + e * math.cos(anomaly)
    return _mix(p / k, out, 0.0, out), _mix(e * math.sin(anomaly) / math.sqrt(p), out, k / math.sqrt(p), along)


@compiled
def _arc(r1, v1, r2, across, floor, ceiling):
    """The Δv onto an ellipse through two points, the way round that is cheaper to join, and the velocity at the end.

    Every such ellipse has the same eccentricity along the chord; `across` is the rest of it.
    """
    a, b, chord = math.sqrt(_dot(r1, r1)), math.sqrt(_dot(r2, r2)), _distance(r1, r2)
    cosine = _dot(r1, r2) / (a * b)
    sine = math.sqrt(max(1 - cosine * cosine, 0.0))
    lengthwise = (a - b) / chord
    across *= math.sqrt(max(1 - lengthwise**2, 0.0))
    p = a + a * (lengthwise * (b * cosine - a) - across * b * sine) / chord
    e = math.hypot(lengthwise, across)
    if not (sine > 1e-6 and e < 1 and p / (1 + e) >= floor and p / (1 - e) <= ceiling):
        return IMPOSSIBLE, v1
    f, g, g_rate = 1 - b / p * (1 - cosine), a * b * sine / math.sqrt(p), 1 - a / p * (1 - cosine)
    if _dot(_mix(1 / g, r2, -f / g, r1), v1) < 0:
        g = -g
    return _distance(_mix(1 / g, r2, -f / g, r1), v1), _mix(g_rate / g, r2, -1 / g, r1)


@compiled
def _delta_v(x, start, goal, floor, ceiling):
    """Five variables make two impulses, and nine make three. Each runs from 0 to 1, and wraps round."""
    turn = 2 * math.pi
    r, v = _state(start[0], start[1], start[2], 0.0, start[3] + turn * x[0], turn * x[0])
    end, wanted = _state(goal[0], goal[1], goal[2], turn * x[1], turn * (x[2] - x[1] * goal[3]), turn * x[3])
    total = 0.0
    if len(x) > 5:
        radius = floor * (ceiling / floor) ** math.sin(math.pi * x[5]) ** 2
        middle, _ = _state(radius, radius, start[2] + turn * x[6], start[3] + turn * x[0], turn * x[7], 0.0)
        total, v = _arc(r, v, middle, math.sin(turn * x[8]), floor, ceiling)
        r = middle
    spent, v = _arc(r, v, end, math.sin(turn * x[4]), floor, ceiling)
    return total + spent + _distance(v, wanted)


@compiled
def _evolve(size, start, goal, floor, ceiling, members, generations, seed):
    """Each member moves towards one of the better ones and along the difference of two others."""
    np.random.seed(seed)
    population, costs, trial = np.random.random((members, size)), np.empty(members), np.empty(size)
    for k in range(members):
        costs[k] = _delta_v(population[k], start, goal, floor, ceiling)
    for _ in range(generations):
        ranks = np.argsort(costs)
        if costs[ranks[members // 2]] < (1 + 1e-5) * costs[ranks[0]] < IMPOSSIBLE:
            break
        for k in range(members):
            better = ranks[np.random.randint(members // 4)]
            one, other, weight = np.random.randint(members), np.random.randint(members), np.random.uniform(0.4, 0.95)
            for j in range(size):
                pull = (population[better, j] - population[k, j] + 0.5) % 1 - 0.5
                spread = (population[one, j] - population[other, j] + 0.5) % 1 - 0.5
                trial[j] = (population[k, j] + weight * (pull + spread)) % 1
            cost = _delta_v(trial, start, goal, floor, ceiling)
            if cost <= costs[k]:
                costs[k] = cost
                for j in range(size):
                    population[k, j] = trial[j]
    return costs.min()


def _on_the_apse_line(start, goal, ceiling):
    """Hohmann's transfers and the bi-elliptic ones, which are the optimum where the plane is not turned."""

    def burn(here, before, after):
        return abs(math.sqrt(2 / here - 2 / (here + after)) - math.sqrt(2 / here - 2 / (here + before)))

    return min(
        total
        for a, b in (start, start[::-1])
        for c, d in (goal, goal[::-1])
        for total in (
            burn(a, b, c) + burn(c, a, d),
            burn(a, b, ceiling) + burn(ceiling, a, c) + burn(c, ceiling, d),
        )
    )


def optimum(mu, start, goal, floor, ceiling, runs=8):
    """The least Δv. No orbit on the way may reach below the radius `floor`, or above `ceiling`.

    `start` is the radii of periapsis and apoapsis, the inclination and the argument of periapsis, in radians. `goal` is
    the two radii and the inclination, which is None if any will do.
    """
    unit = start[0]
    start, floor, ceiling = (1.0, start[1] / unit, *map(float, start[2:])), floor / unit, ceiling / unit
    radii = goal[0] / unit, goal[1] / unit
    if goal[2] is None:
        return math.sqrt(mu / unit) * _on_the_apse_line(start[:2], radii, ceiling)
    goal = (*radii, float(goal[2]), math.copysign(1.0, math.cos(goal[2])))
    limits = floor * (1 - 1e-9), ceiling * (1 + 1e-9)
    found = (_evolve(size, start, goal, *limits, 10 * size, 60 * size, run) for size in (5, 9) for run in range(runs))
    return math.sqrt(mu / unit) * min(found)
