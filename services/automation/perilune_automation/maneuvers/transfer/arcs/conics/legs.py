"""The pieces of a patched-conic transfer: the arc about the common body, the hyperbolas at its ends, and phasing."""

import math

from perilune_automation.maneuvers.transfer.arcs.conics.problem import MOST_PHASING_ORBITS, Plane, Way
from perilune_automation.maneuvers.transfer.arcs.conics.tracks import drifted_state, secular_rates, track_state
from perilune_shared.dynamics.records import Record
from perilune_shared.jit import jitable
from perilune_shared.orbits.elements import apsides, inverse_semi_major_axis, orbit_normal
from perilune_shared.orbits.lambert import arc_velocity, planar_arc, plane_through
from perilune_shared.orbits.vectors import (
    Vector,
    angle_about,
    angle_between,
    blend,
    cross,
    dot,
    norm,
    perpendicular,
    reject,
    rotate,
    scale,
    sub,
    unit,
    vector,
)

PENALTY = 20.0
"""Straying past a limit by some share costs this many times that share of the speed: more than it could save."""


@jitable
def escape_velocity(mu: float, position: Vector, excess: Vector) -> Vector:
    """On the hyperbola that leads from a position to a velocity at infinity (Battin, 1999, section 6.8)."""
    speed, out, up = norm(excess), unit(excess), unit(position)
    d = math.sqrt(1.0 + 4.0 * mu / (norm(position) * speed * speed * (1.0 + dot(out, up))))
    return blend(0.5 * speed * (d + 1.0), out, 0.5 * speed * (d - 1.0), up)


@jitable
def ring_entry(track: Record, radius: float, excess: Vector) -> tuple[Vector, Vector]:
    """The circular orbit's state under the periapsis of the hyperbola that comes in nearest to the equator."""
    heading = unit(excess)
    normal = reject(vector(track.pole), heading)
    normal = unit(normal) if norm(normal) > 1e-6 else perpendicular(heading)
    ahead = rotate(heading, normal, math.asin(1.0 / (1.0 + radius * dot(excess, excess) / track.mu)))
    return scale(radius, cross(ahead, normal)), scale(math.sqrt(track.mu / radius), ahead)


@jitable
def trespass(track: Record, position: Vector, velocity: Vector, angle: float) -> float:
    """How far a conic strays below the floor or above the ceiling within an angle, as a share of that radius."""
    radius, momentum = norm(position), norm(cross(position, velocity))
    anomaly = math.atan2(momentum * dot(position, velocity), momentum * momentum - track.mu * radius)
    periapsis, apoapsis = apsides(track.mu, position, velocity)
    below = 1.0 - periapsis / track.floor if -anomaly % math.tau < angle else 0.0
    above = 1.0 - track.ceiling / apoapsis if math.pi - anomaly < angle and apoapsis < math.inf else 0.0
    return max(below, above, 0.0)


@jitable
def phase(track: Record, arc: Record, earliest: float, lag: float) -> tuple[Vector, Vector, float]:
    """Whole orbits of another period bring the ship, at the departure, to where it would have been `lag` later.

    Returns that state, and the Δv that begins them: infinite if there is no time for one.
    """
    mu, pole = track.mu, vector(track.pole)
    orbits = min((arc.departure + lag - earliest) // track.period, MOST_PHASING_ORBITS)
    arc.phasing_time = arc.departure + lag - orbits * track.period
    span, (r, v) = arc.departure - arc.phasing_time, track_state(track, arc.phasing_time)
    alpha = inverse_semi_major_axis(mu, r, v) * (orbits * track.period / span) ** (2.0 / 3.0)
    if not (orbits >= 1.0 and 0.0 < alpha < 2.0 / norm(r)):
        return r, v, math.inf
    arc.phasing_gain = math.sqrt(mu * (2.0 / norm(r) - alpha)) / norm(v)
    arc.depth = max(arc.depth, trespass(track, r, scale(arc.phasing_gain, v), math.tau))
    end_r, end_v = drifted_state(mu, track.j2_area, pole, r, scale(arc.phasing_gain, v), span)
    return end_r, end_v, abs(arc.phasing_gain - 1.0) * norm(v)


@jitable
def parabolic_time(mu: float, start: Vector, end: Vector, normal: Vector, alpha: float) -> float:
    """Euler's equation for the arc that turns right-handedly about `normal`, with Lagrange's next term in α = 1/a."""
    chord = norm(sub(end, start))
    s, side = 0.5 * (norm(start) + norm(end) + chord), dot(normal, cross(start, end))
    far, near = math.sqrt(s**3), math.copysign(math.sqrt(abs(s - chord) ** 3), side)
    return math.sqrt(2.0 / mu) * ((far - near) / 3.0 + alpha * (far * s - near * (s - chord)) / 20.0)


@jitable
def _planes(way: Way, r0: Vector, v0: Vector, r1: Vector, v1: Vector) -> tuple[Vector, Vector, float, float]:
    """The arc's normals before and after its bend, and the angles that it sweeps before and after."""
    normal = scale(way.sense, orbit_normal(r0, v0))
    if way.plane == Plane.EXACT:
        normal = plane_through(r0, r1, normal)
        return normal, normal, 0.0, angle_about(normal, r0, r1) % math.tau
    if way.plane == Plane.GOALS:
        normal = unit(reject(orbit_normal(r1, v1), unit(r0)))
    best = math.acos((norm(r1) - norm(r0)) / (norm(r1) + norm(r0)))  # on a Hohmann ellipse
    before = angle_about(normal, r0, r1) % math.tau - max(best, abs(dot(normal, unit(r1))))
    hinge = rotate(r0, normal, before)
    return normal, unit(cross(hinge, r1)), before if before > 0.1 else math.nan, angle_between(hinge, r1)


@jitable
def connect(
    track: Record, way: Way, arc: Record, r0: Vector, v0: Vector, r1: Vector, v1: Vector
) -> tuple[Vector, Vector, float]:
    """The velocities at both ends of the arc from one state to another, and the Δv of its bend. NaN if it has none."""
    mu, pole, span = track.mu, vector(track.pole), arc.arrival - arc.departure
    twist, alpha = 0.0, inverse_semi_major_axis(mu, r0, v0)
    if way.winds and alpha > 0.0:  # over several orbits the arc's plane precesses much as the ship's does
        twist = secular_rates(mu, track.j2_area, pole, r0, v0)[2] * span
        r1, v1 = rotate(r1, pole, -twist), rotate(v1, pole, -twist)
    first, second, arc.bend, rest = _planes(way, r0, v0, r1, v1)
    angle, most = arc.bend + rest, 0
    if way.winds:
        other = inverse_semi_major_axis(mu, r1, v1)
        size = 0.5 / alpha + 0.5 / other if min(alpha, other) > 0.0 else 0.5 * (norm(r0) + norm(r1))
        most = max(math.floor((span * math.sqrt(mu / size**3) - angle) / math.tau + 0.75), 0)
    least, depth = math.inf, 0.0
    leaving = reaching = (math.nan, math.nan, math.nan)
    for choice in range(max(2 * most - 2, 1), 2 * most + 2):  # two arcs for each count of revolutions, but one for none
        revolutions, larger = choice // 2, choice % 2 == 1
        rising, arriving, momentum = planar_arc(mu, norm(r0), norm(r1), angle, span, revolutions, larger)
        start, end = arc_velocity(r0, first, rising, momentum), arc_velocity(r1, second, arriving, momentum)
        strays = trespass(track, r0, start, angle + math.tau * revolutions)
        cost = norm(sub(start, v0)) + norm(sub(end, v1)) + PENALTY * norm(start) * strays
        if cost < least:
            least, depth, leaving, reaching = cost, strays, start, end
    arc.depth = max(arc.depth, depth)
    across, climb = dot(cross(first, unit(r0)), leaving), dot(unit(r0), leaving)
    circling = mu / (across * norm(r0))
    at_bend = circling + (across - circling) * math.cos(arc.bend) - climb * math.sin(arc.bend)
    return leaving, rotate(reaching, pole, twist), abs(at_bend) * norm(sub(first, second))
