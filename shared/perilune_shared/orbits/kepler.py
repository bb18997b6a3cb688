"""Two-body motion on every conic, by the universal variable χ (Bate, Mueller and White, chapter 4)."""

import math

from perilune_shared.jit import jitable, kernel
from perilune_shared.orbits.vectors import Vector, blend, dot, norm

_MOST_ITERATIONS = 200


@jitable
def stumpff(z: float) -> tuple[float, float]:
    """The Stumpff functions c2 and c3."""
    if z > 1.0:
        root = math.sqrt(z)
        return 2.0 * math.sin(0.5 * root) ** 2 / z, (root - math.sin(root)) / (root * z)
    if z < -1.0:
        root = math.sqrt(-z)
        return (1.0 - math.cosh(root)) / z, (root - math.sinh(root)) / (root * z)
    c2 = c3 = 1.0
    for k in range(9, 0, -1):
        c2 = 1.0 - z * c2 / ((2 * k + 1) * (2 * k + 2))
        c3 = 1.0 - z * c3 / ((2 * k + 2) * (2 * k + 3))
    return c2 / 2.0, c3 / 6.0


@jitable
def _universal_anomaly(radius: float, sigma: float, alpha: float, tau: float) -> float:
    """Solve Kepler's equation for χ at τ = √μ·Δt ≥ 0: Newton's method, kept inside a bracket of the root."""
    low, high = 0.0, math.inf
    chi = tau * alpha if alpha * radius > 0.5 else tau / radius
    last_move = math.inf
    for _ in range(_MOST_ITERATIONS):
        z = alpha * chi * chi
        c2, c3 = stumpff(z)
        excess = (sigma * c2 + (1.0 - alpha * radius) * chi * c3) * chi * chi + radius * chi - tau
        slope = chi * chi * c2 + sigma * chi * (1.0 - z * c3) + radius * (1.0 - z * c2)
        if excess < 0.0:
            low = chi
        else:  # also when a hyperbola's guess overflowed
            high = chi
        move = -excess / slope
        if abs(move) <= 1e-13 * chi:
            return chi + move
        if high < math.inf and not (low < chi + move < high and abs(move) < 0.5 * last_move):
            move = 0.5 * (low + high) - chi
        chi += move
        last_move = abs(move)
    return chi


@jitable
def conic_state(mu: float, position: Vector, velocity: Vector, duration: float) -> tuple[Vector, Vector]:
    """`propagate`, for use inside kernels."""
    radius, root_mu = norm(position), math.sqrt(mu)
    alpha = 2.0 / radius - dot(velocity, velocity) / mu
    if alpha > 0.0:
        period = math.tau / (root_mu * alpha * math.sqrt(alpha))
        if abs(duration) > period:
            duration %= period
    sense = math.copysign(1.0, duration)
    sigma = dot(position, velocity) / root_mu
    chi = sense * _universal_anomaly(radius, sense * sigma, alpha, root_mu * abs(duration))
    z = alpha * chi * chi
    c2, c3 = stumpff(z)
    g = (sigma * chi * chi * c2 + radius * chi * (1.0 - z * c3)) / root_mu
    arrival = blend(1.0 - chi * chi * c2 / radius, position, g, velocity)
    distance = norm(arrival)
    f_rate = root_mu * chi * (z * c3 - 1.0) / (radius * distance)
    return arrival, blend(f_rate, position, 1.0 - chi * chi * c2 / distance, velocity)


@kernel
def propagate(mu: float, position: Vector, velocity: Vector, duration: float) -> tuple[Vector, Vector]:
    """Position and velocity after `duration`, which may be negative, under a point mass."""
    return conic_state(mu, position, velocity, duration)
