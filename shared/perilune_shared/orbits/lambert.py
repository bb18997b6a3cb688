"""The conic between two points in a given time (Izzo, "Revisiting Lambert's problem", 2015).

The unknown is Lancaster's x: under 1 on an ellipse, 1 on the parabola and over 1 on a hyperbola. λ holds the geometry,
and T is the flight time in units of √(s³/2μ), where s is the semi-perimeter of the two points and the focus.
"""

import math

from perilune_shared.jit import jitable, kernel
from perilune_shared.orbits.vectors import Vector, angle_about, blend, cross, dot, norm, reject, scale, unit

_MOST_ITERATIONS = 80
_IN_LINE = 1e-9
"""Below this sine of the angle between them, two points fix no plane."""


@jitable
def _flight_time(lam: float, x: float, revolutions: int) -> float:
    e = 1.0 - x * x
    y = math.sqrt(1.0 - lam * lam * e)
    eta = y - lam * x
    if revolutions == 0 and abs(x - 1.0) < 0.05:  # the closed form cancels near the parabola; Battin's series doesn't
        z, term, series = 0.5 * (1.0 - lam - x * eta), 1.0, 1.0
        for k in range(18):
            term *= z * (3.0 + k) / (2.5 + k)
            series += term
        return 2.0 / 3.0 * eta**3 * series + 2.0 * lam * eta
    root = math.sqrt(abs(e))
    psi = math.atan2(eta * root, x * y + lam * e) if e > 0.0 else math.asinh(eta * root)
    return ((psi + revolutions * math.pi) / root - x + lam * y) / e


@jitable
def _slopes(lam: float, x: float, time: float, revolutions: int) -> tuple[float, float, float]:
    """The first three derivatives of T(x)."""
    e = 1.0 - x * x
    if revolutions == 0 and x > 0.0 and abs(e) < 1e-3:
        return -0.4 * (1.0 - lam**5), 0.0, 0.0
    y = math.sqrt(1.0 - lam * lam * e)
    ratio = lam / y
    bend = (1.0 - lam * lam) * ratio * ratio * ratio
    first = (3.0 * time * x - 2.0 + 2.0 * lam * lam * ratio * x) / e
    second = (3.0 * time + 5.0 * x * first + 2.0 * bend) / e
    return first, second, (7.0 * x * second + 8.0 * first - 6.0 * bend * ratio * ratio * x) / e


@jitable
def _quickest(lam: float, revolutions: int) -> float:
    """The x at which whole revolutions take least time, by Halley's method."""
    x, low, high = 0.1, 0.0, 1.0
    for _ in range(_MOST_ITERATIONS):
        first, second, third = _slopes(lam, x, _flight_time(lam, x, revolutions), revolutions)
        low, high = (x, high) if first < 0.0 else (low, x)
        move = -first * second / (second * second - 0.5 * first * third)
        if abs(move) < 1e-10:
            break
        x = x + move if low < x + move < high else 0.5 * (low + high)
    return x


@jitable
def _first_guess(lam: float, time: float, revolutions: int, rising: bool) -> float:
    if revolutions:
        turns = revolutions * math.pi
        q = (8.0 * time / turns if rising else (turns + math.pi) / (8.0 * time)) ** (2.0 / 3.0)
        return float((q - 1.0) / (q + 1.0))
    least_energy, parabolic = math.acos(lam) + lam * math.sqrt(1.0 - lam * lam), 2.0 / 3.0 * (1.0 - lam**3)
    if time >= least_energy:
        return float((least_energy / time) ** (2.0 / 3.0) - 1.0)
    if time < parabolic:
        return 2.5 * parabolic * (parabolic - time) / (time * (1.0 - lam**5)) + 1.0
    return math.exp(math.log(2.0) * math.log(time / least_energy) / math.log(parabolic / least_energy)) - 1.0


@jitable
def _solve(lam: float, time: float, revolutions: int, larger: bool) -> float:
    """Householder's method, kept inside a bracket of the root. NaN if the revolutions don't fit in the time."""
    low, high, rising = -1.0, math.inf, revolutions > 0 and larger
    if revolutions:
        turning_point = _quickest(lam, revolutions)
        if time < _flight_time(lam, turning_point, revolutions):
            return math.nan
        low, high = (turning_point, 1.0) if rising else (-1.0, turning_point)
    x = _first_guess(lam, time, revolutions, rising)
    for _ in range(_MOST_ITERATIONS):
        if not low < x < high:
            x = 0.5 * (low + high) if high < math.inf else 2.0 * low + 2.0
        reached = _flight_time(lam, x, revolutions)
        excess = reached - time
        low, high = (low, x) if (excess > 0.0) == rising else (x, high)
        first, second, third = _slopes(lam, x, reached, revolutions)
        square = first * first
        x -= excess * (square - 0.5 * excess * second) / (first * (square - excess * second) + third * excess**2 / 6.0)
        if abs(excess) < 1e-10 * time:
            break
    return x


@jitable
def planar_arc(
    mu: float, start: float, end: float, angle: float, duration: float, revolutions: int, larger: bool
) -> tuple[float, float, float]:
    """Lambert's problem between two radii, an `angle` in (0, 2π) apart. All NaN where it has no answer.

    Returns the radial speeds at the start and at the end, and the angular momentum.
    """
    mean = math.sqrt(start * end)
    across = 2.0 * mean * math.sin(0.5 * angle)
    chord = math.hypot(start - end, across)
    s = 0.5 * (start + end + chord)
    lam = mean * math.cos(0.5 * angle) / s
    if not (duration > 0.0 and abs(lam) < 1.0):
        return math.nan, math.nan, math.nan
    x = _solve(lam, math.sqrt(2.0 * mu / s**3) * duration, revolutions, larger)
    y = math.sqrt(1.0 - lam * lam * (1.0 - x * x))
    gamma, rho = math.sqrt(0.5 * mu * s), (start - end) / chord
    behind, ahead = lam * y - x, rho * (lam * y + x)
    return gamma * (behind - ahead) / start, -gamma * (behind + ahead) / end, gamma * across / chord * (y + lam * x)


@jitable
def plane_through(start: Vector, end: Vector, normal: Vector) -> Vector:
    """The normal of the plane of two points and the focus that is nearest to a reference `normal`."""
    own = cross(unit(start), unit(end))
    if norm(own) < _IN_LINE:
        return unit(reject(normal, unit(start)))
    return scale(math.copysign(1.0, dot(own, normal)), unit(own))


@jitable
def arc_velocity(position: Vector, normal: Vector, radial_speed: float, momentum: float) -> Vector:
    up = unit(position)
    return blend(radial_speed, up, momentum / norm(position), cross(normal, up))


@kernel
def lambert(
    mu: float, start: Vector, end: Vector, duration: float, normal: Vector, revolutions: int, larger: bool
) -> tuple[Vector, Vector] | None:
    """The velocities at both ends of the arc that turns right-handedly about `normal`; None if there is no such arc.

    Points in line with the focus take their plane from `normal` too. With whole `revolutions` there are two arcs, and
    `larger` picks the one with the larger orbit.
    """
    plane = plane_through(start, end, normal)
    angle = angle_about(plane, start, end) % math.tau
    leaving, arriving, momentum = planar_arc(mu, norm(start), norm(end), angle, duration, revolutions, larger)
    if math.isnan(momentum) or norm(plane) == 0.0:
        return None
    return arc_velocity(start, plane, leaving, momentum), arc_velocity(end, plane, arriving, momentum)
