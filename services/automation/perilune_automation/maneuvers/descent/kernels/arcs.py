"""Conic first guesses at the burn that takes a ship from its orbit to the start of a descent."""

import math
from typing import NamedTuple

import numpy as np

from perilune_automation.guidance.kernels import Record, Table, jitable, kernel
from perilune_shared.orbits.anomaly import time_since_periapsis
from perilune_shared.orbits.formulae import circular_period, circular_speed
from perilune_shared.orbits.kepler import conic_state
from perilune_shared.orbits.vectors import Vector, angle_about, blend, cross, dot, norm, rotate, store, unit, vector

ARC = np.dtype([("velocity", "f8", 3), ("periapsis_speed", "f8"), ("landing", "f8"), ("sweep", "f8")], align=True)
"""An arc from one point of an orbit: its velocity there, and the time and the angle ahead at which the ship lands."""

_STRIDE = 0.15
"""Between the points of an orbit that are tried: about this many radians."""
_SWEEPS = 36
_LEAST_SINE = 0.22
"""Of an arc's sweep. Nearer to a half turn than this, a burn has no hold on where across its track the ship arrives."""


class Approach(NamedTuple):
    """The shape of an arrival."""

    periapsis: float
    """The arc's, as a radius. It is underground where the air is to do the braking."""
    overshoot: float
    delay: float
    """The angle and the time from that periapsis to touchdown."""


@kernel
def sample_times(mu: float, position: Vector, velocity: Vector, first: float, last: float, most: int) -> Table:
    """Times from now, spread along a conic so that they are closest where it turns fastest."""
    times, count, time = np.empty(most), 0, first
    while count < most and time <= last:
        times[count], count = time, count + 1
        r, v = conic_state(mu, position, velocity, time)
        distance = max(norm(r), 1e-2 * norm(position))
        time += _STRIDE * distance / max(norm(v), circular_speed(mu, distance))
    return times[:count]


@jitable
def _conic(mu: float, radius: float, periapsis: float, sweep: float) -> tuple[float, float, float, float]:
    """The radial and level speeds, periapsis speed and flight time of the conic whose periapsis is `sweep` ahead."""
    eccentricity = (radius - periapsis) / (periapsis - radius * math.cos(sweep))
    if not 0.0 <= eccentricity < (0.98 if sweep > math.pi else 20.0):
        return math.nan, math.nan, math.nan, math.nan
    size = periapsis * (1.0 + eccentricity)
    time = time_since_periapsis(mu, size, eccentricity, sweep)
    if sweep > math.pi:
        time += circular_period(mu, periapsis / (1.0 - eccentricity))
    momentum = math.sqrt(mu * size)
    return -mu / momentum * eccentricity * math.sin(sweep), momentum / radius, momentum / periapsis, time


@jitable
def _heading(up: Vector, normal: Vector, spot: Vector, in_plane: bool) -> tuple[Vector, float]:
    """The level direction that leads over a spot without reversing the orbit, and the angle to go."""
    if not in_plane:
        normal = unit(cross(up, spot) if dot(cross(up, spot), normal) >= 0.0 else cross(spot, up))
    return cross(normal, up), angle_about(normal, up, spot) % math.tau


@jitable
def _aim(body: Record, approach: Approach, site: Vector, snapshot: Record, in_plane: bool, arc: Record) -> None:
    """Lengthen the arc until it ends on the site, which moves meanwhile."""
    position, velocity = vector(snapshot.position), vector(snapshot.velocity)
    up, normal, radius = unit(position), unit(cross(position, velocity)), norm(position)
    step, before, least = math.tau / _SWEEPS, math.nan, math.inf
    for rung in range(1, _SWEEPS):
        landing = snapshot.time + _conic(body.mu, radius, approach.periapsis, rung * step)[3] + approach.delay
        if math.isnan(landing):
            before = math.nan
            continue
        spot = rotate(site, vector(body.pole), body.spin * landing)
        excess = rung * step + approach.overshoot - _heading(up, normal, spot, in_plane)[1]
        excess = (excess + math.pi) % math.tau - math.pi
        if before * excess <= 0.0 and abs(excess - before) < 1.5:
            sweep = step * (rung - excess / (excess - before))
            radial, level, fastest, time = _conic(body.mu, radius, approach.periapsis, sweep)
            landing = snapshot.time + time + approach.delay
            forward, ahead = _heading(up, normal, rotate(site, vector(body.pole), body.spin * landing), in_plane)
            wanted = blend(radial, up, level, forward)
            cost = norm(blend(1.0, wanted, -1.0, velocity)) + fastest
            if cost < least and (abs(math.sin(ahead)) > _LEAST_SINE or ahead < 1.0):
                least, arc.periapsis_speed, arc.landing, arc.sweep = cost, fastest, landing, ahead
                store(arc.velocity, wanted)
        before = excess


@kernel
def aim_arcs(
    bodies: Table, index: int, approach: Approach, site: Vector, path: Table, in_plane: bool, arcs: Table
) -> None:
    """Fill in an `ARC` for each snapshot that has one. `in_plane` aims abreast of the site, not at it."""
    for k in range(len(path)):
        _aim(bodies[index], approach, site, path[k], in_plane, arcs[k])
