"""How long a conic takes from one point to another."""

import math

from perilune_shared.jit import jitable
from perilune_shared.orbits.elements import eccentricity_vector, inverse_semi_major_axis, orbital_period
from perilune_shared.orbits.kepler import stumpff
from perilune_shared.orbits.vectors import Vector, dot, norm


@jitable
def _time_at(mu: float, periapsis: float, eccentricity: float, alpha: float, chi: float) -> float:
    return (eccentricity * chi**3 * stumpff(alpha * chi * chi)[1] + periapsis * chi) / math.sqrt(mu)


@jitable
def time_since_periapsis(mu: float, semi_latus_rectum: float, eccentricity: float, anomaly: float) -> float:
    """Negative on the way in. Infinite at an anomaly beyond an open orbit's asymptotes."""
    periapsis = semi_latus_rectum / (1.0 + eccentricity)
    half = math.tan(0.5 * anomaly)
    x = (1.0 - eccentricity) / (1.0 + eccentricity) * half * half
    if x <= -1.0:
        return math.copysign(math.inf, half)
    root = math.sqrt(abs(x))
    stretch = 1.0 if root < 1e-8 else (math.atan(root) if x > 0.0 else math.atanh(root)) / root
    chi = 2.0 * math.sqrt(periapsis / (1.0 + eccentricity)) * half * stretch
    return _time_at(mu, periapsis, eccentricity, (1.0 - eccentricity) / periapsis, chi)


@jitable
def time_to_anomaly(mu: float, semi_latus_rectum: float, eccentricity: float, now: float, then: float) -> float:
    """The wait from true anomaly `now` to the next pass of `then`. Infinite if an open orbit never gets there."""
    wait = time_since_periapsis(mu, semi_latus_rectum, eccentricity, then)
    wait -= time_since_periapsis(mu, semi_latus_rectum, eccentricity, now)
    if eccentricity < 1.0:
        return wait % (math.tau * math.sqrt((semi_latus_rectum / (1.0 - eccentricity * eccentricity)) ** 3 / mu))
    return wait if wait >= 0.0 else math.inf


@jitable
def time_to_apsides(mu: float, position: Vector, velocity: Vector) -> tuple[float, float]:
    """The waits until the next periapsis and apoapsis, even in vertical flight. Infinite for one that never comes."""
    alpha = inverse_semi_major_axis(mu, position, velocity)
    radius, sigma = norm(position), dot(position, velocity) / math.sqrt(mu)
    eccentricity = norm(eccentricity_vector(mu, position, velocity))
    root = math.sqrt(abs(alpha))
    if alpha > 0.0:
        chi = math.atan2(sigma * root, 1.0 - alpha * radius) / root
    else:
        chi = math.asinh(sigma * root / eccentricity) / root if alpha < 0.0 else sigma
    periapsis = (radius * (2.0 - alpha * radius) - sigma * sigma) / (1.0 + eccentricity)
    since = _time_at(mu, periapsis, eccentricity, alpha, chi)
    if alpha <= 0.0:
        return -since if since <= 0.0 else math.inf, math.inf
    period = orbital_period(mu, position, velocity)
    return -since % period, (0.5 * period - since) % period
