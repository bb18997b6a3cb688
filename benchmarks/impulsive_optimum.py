"""The cheapest two or three impulses from one orbit to a size, shape and inclination, as a reference for the autopilot.

It shares no code with Perilune. Each arc is one of the ellipses through its two ends, and the last ends where its plane
crosses a latitude of the goal, so every sequence that is tried meets the goal exactly. Differential evolution (Storn
and Price, 1997) searches among them from random starts. Its units make μ and the first periapsis 1.
"""

import math

import numba
import numpy as np

IMPOSSIBLE = 1e12
TURN = 2 * math.pi
compiled = numba.njit(cache=True, error_model="numpy")


@compiled
def _on_ellipse(low, high, anomaly):
    """The radius, the rate of climb and the horizontal speed."""
    p, e = 2 * low * high / (low + high), (high - low) / (high + low)
    k = 1 + e * math.cos(anomaly)
    return p / k, e * math.sin(anomaly) / math.sqrt(p), k / math.sqrt(p)


@compiled
def _impulse(climb, speed, new_climb, new_speed, cosine):
    """The law of cosines, for a course that turns through an angle with this cosine."""
    return math.sqrt(max((climb - new_climb) ** 2 + speed**2 + new_speed**2 - 2 * speed * new_speed * cosine, 0.0))


@compiled
def _arc(a, b, cosine, sine, across, floor, ceiling):
    """The climb and the speed at each end of an ellipse from radius a to radius b; NaN if it breaks the limits.

    Every such ellipse has the same eccentricity along the chord (Battin, 1999), and `across` is the rest of it.
    """
    x, y = b * cosine - a, b * sine
    chord = math.sqrt(x * x + y * y)
    lengthwise = (a - b) / chord
    across *= math.sqrt(max(1 - lengthwise**2, 0.0))
    e_x, e_y = (lengthwise * x - across * y) / chord, (lengthwise * y + across * x) / chord
    p, e = a * (1 + e_x), math.sqrt(e_x * e_x + e_y * e_y)
    first, last = -e_y, e_x * sine - e_y * cosine
    passes_apoapsis = first > 0 > last or (first * last >= 0 and sine < 0)
    is_allowed = e < 1 and floor * (1 + e) <= p and (p <= ceiling * (1 - e) or not passes_apoapsis)
    root = math.sqrt(p) if is_allowed else math.nan
    return first / root, root / a, last / root, root / b


@compiled
def _signed(x):
    """From -1 to 1, with more room near 0."""
    return (2 * x - 1) * abs(2 * x - 1)


@compiled
def _turned(ahead, beside, turn):
    """The pole's components along the course and the orbit's normal, after a turn whose cosine comes last."""
    cosine, sine = math.cos(turn), math.sin(turn)
    return cosine * ahead + sine * beside, cosine * beside - sine * ahead, cosine


@compiled
def _delta_v(x, start, goal, floor, ceiling):
    """Five variables make two impulses, and nine make three. Each runs from 0 to 1, and wraps round."""
    radius, climb, speed = _on_ellipse(start[0], start[1], TURN * x[0])
    up, ahead = (
        math.sin(start[2]) * math.sin(start[3] + TURN * x[0]),
        math.sin(start[2]) * math.cos(start[3] + TURN * x[0]),
    )
    beside, total = math.cos(start[2]), 0.0
    if len(x) > 5:
        middle = floor * (ceiling / floor) ** math.sin(math.pi * x[5]) ** 2
        ahead, beside, turn = _turned(ahead, beside, math.pi * _signed(x[6]))
        cosine, sine = math.cos(math.pi * (1 + _signed(x[7]))), math.sin(math.pi * (1 + _signed(x[7])))
        arc = _arc(radius, middle, cosine, sine, _signed(x[8]), floor, ceiling)
        total = _impulse(climb, speed, arc[0], arc[1], turn)
        radius, climb, speed, up, ahead = middle, arc[2], arc[3], cosine * up + sine * ahead, cosine * ahead - sine * up
        if math.isnan(arc[0]):
            return IMPOSSIBLE
    ahead, beside, turn = _turned(ahead, beside, math.pi * _signed(x[1]))
    end, last_climb, last_speed = _on_ellipse(goal[0], goal[1], TURN * x[2])
    square = up * up + ahead * ahead
    last_up = math.sqrt(min(square, math.sin(goal[2]) ** 2)) * math.sin(TURN * x[3])
    last_ahead = math.sqrt(max(math.sin(goal[2]) ** 2 - last_up**2, 0.0))
    arriving = math.copysign(math.sqrt(max(square - last_up**2, 0.0)), math.cos(TURN * x[3]))
    cosine, sine = (last_up * up + arriving * ahead) / square, (last_up * ahead - arriving * up) / square
    arc = _arc(radius, end, cosine, sine, _signed(x[4]), floor, ceiling)
    last_turn = (abs(arriving) * last_ahead + beside * math.cos(goal[2])) / (1 - last_up**2)
    total += _impulse(climb, speed, arc[0], arc[1], turn) + _impulse(arc[2], arc[3], last_climb, last_speed, last_turn)
    return IMPOSSIBLE if math.isnan(arc[0] + total) else total


@compiled
def _wrapped(x):
    return x - math.floor(x + 0.5)


@compiled
def _evolve(size, start, goal, floor, ceiling, members, generations, seed):
    """Each member moves towards one of the better ones and along the difference of two others."""
    np.random.seed(seed)
    population, costs, trial = np.random.random((members, size)), np.empty(members), np.empty(size)
    for k in range(members):
        if size > 5 and seed % 4:  # a high middle impulse has a narrow basin, so most runs start at one height
            population[k, 5] = 0.1 + 0.4 * (seed % 4) / 3 + 0.02 * (population[k, 5] - 0.5)
            for j in (4, 7, 8):
                population[k, j] = 0.5 + 0.3 * (population[k, j] - 0.5)
        costs[k] = _delta_v(population[k], start, goal, floor, ceiling)
    for _ in range(generations):
        ranks = np.argsort(costs)
        if costs[ranks[members // 2]] < (1 + 1e-4) * costs[ranks[0]] < IMPOSSIBLE:
            break
        for k in range(members):
            better = ranks[np.random.randint(members // 4)]
            one, other, weight = np.random.randint(members), np.random.randint(members), np.random.uniform(0.4, 0.95)
            for j in range(size):
                pull = _wrapped(population[better, j] - population[k, j])
                spread = _wrapped(population[one, j] - population[other, j])
                trial[j] = 0.5 + _wrapped(population[k, j] + weight * (pull + spread) - 0.5)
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
    """The least Δv. No orbit on the way has its periapsis below `floor`, and the ship stays below `ceiling`.

    `start` is the radii of periapsis and apoapsis, the inclination and the argument of periapsis, in radians. `goal` is
    the two radii and the inclination, which is None if any will do.
    """
    unit = start[0]
    start, floor, ceiling = (1.0, start[1] / unit, *map(float, start[2:])), floor / unit, ceiling / unit
    radii = goal[0] / unit, goal[1] / unit
    if goal[2] is None:
        return math.sqrt(mu / unit) * _on_the_apse_line(start[:2], radii, ceiling)
    goal = (*radii, float(goal[2]))
    limits = floor * (1 - 1e-9), ceiling * (1 + 1e-9)
    found = (_evolve(size, start, goal, *limits, 8 * size, 40 * size, run) for size in (5, 9) for run in range(runs))
    return math.sqrt(mu / unit) * min(found)
