"""Finds the cheapest descent from a coasting arc: when to light the engine, and how long to brake for."""

import math
from typing import NamedTuple

from perilune_automation.maneuvers.descent.numeric.chart import onto_ground_axes
from perilune_automation.maneuvers.descent.numeric.profile import (
    DROP_TIME,
    TERMINAL_TIME,
    Craft,
    Descent,
    flown_at,
    gate_height,
    lay_descent,
    time_of_gate,
)
from perilune_shared.dynamics.records import Record, Table
from perilune_shared.jit import jitable, kernel
from perilune_shared.orbits.vectors import Vector, angle_between, blend, dot, norm, reject, rotate, unit, vector

_HEADROOM = 0.06
"""The share of the thrust that is kept for corrections, unless the engine has less than that to spare."""
_GLIDE_SLOPE = 0.01
_BRAKING_SAMPLES, _FLARE_SAMPLES = 10, 4
_SECONDS_A_SAMPLE = 150.0
"""A long braking gets one more sample for each of these, lest the peak of its thrust fall between them."""
_SPANS, _REFINEMENTS = 9, 7
_STRAIN_PRICE = 30.0


class Appraisal(NamedTuple):
    descent: Descent
    delta_v: float
    strain: float
    """How far it oversteps the limits on thrust, turning and ground clearance, as a sum of fractions; zero if safe."""
    price: float
    """What the search minimises: Δv, with a surcharge for strain."""


class _Ignition(NamedTuple):
    time: float
    position: Vector
    velocity: Vector
    pointing: Vector
    """These three are on the ground's axes."""
    swing: float
    """The angle that the ship can turn through before then."""


@jitable
def _appraise(body: Record, craft: Craft, start: _Ignition, site: Vector, lead: float, span: float) -> Appraisal:
    """With a `lead`, the site is free, and lies as far ahead as the ship would coast in that share of the span."""
    up, gravity = unit(start.position), body.mu / body.radius**2
    if lead > 0.0:
        across = reject(start.velocity, up)
        angle = min(lead * span * norm(across) / norm(start.position), 3.0)
        site = blend(math.cos(angle), up, math.sin(angle), unit(across))
    hover = craft.thrust / craft.mass * math.exp(norm(start.velocity) / craft.exhaust_speed)
    spare = max(hover - gravity, 0.005 * gravity)
    usable = craft.thrust * (1.0 - min(_HEADROOM, 0.4 * spare / (gravity + spare)))
    descent = lay_descent(body, craft, spare, site, start.time, start.position, start.velocity, span)
    floor, ceiling = 0.7 * gate_height(descent), 0.7 * max(norm(start.position) - body.radius, 1e-3)

    time, mass, delta_v, pointing, felt = start.time, craft.mass, 0.0, start.pointing, 0.0
    overload = overturn = undershoot = 0.0
    samples = min(_BRAKING_SAMPLES + int(span / _SECONDS_A_SAMPLE), 3 * _BRAKING_SAMPLES)
    for sample in range(samples + _FLARE_SAMPLES + 1):
        step = span / samples if sample <= samples else descent.flare_time / _FLARE_SAMPLES
        step = step if sample else 0.0
        time = time + step if sample < samples + _FLARE_SAMPLES else time_of_gate(descent)
        position, _, thrust = flown_at(body, descent, time, craft.drag_area / mass)
        spent, felt = 0.5 * step * (felt + norm(thrust)), norm(thrust)
        delta_v, mass = delta_v + spent, max(mass * math.exp(-spent / craft.exhaust_speed), 1e-3 * craft.mass)
        overload = max(overload, felt * mass / usable - 1.0)
        swing = min(craft.turn_rate * step, 1.0) if sample else start.swing
        overturn, pointing = max(overturn, angle_between(pointing, thrust) - swing), thrust
        distance = body.radius * angle_between(position, site)
        clearance = min(floor + _GLIDE_SLOPE * min(distance, 0.1 * body.radius), ceiling)
        undershoot = max(undershoot, 1.0 - (norm(position) - body.radius) / clearance)
    delta_v += felt * (DROP_TIME + TERMINAL_TIME)
    strain = overload + 0.2 * overturn + undershoot
    scale = norm(start.velocity) + math.sqrt(gravity * body.radius)
    return Appraisal(descent, delta_v, strain, delta_v + _STRAIN_PRICE * strain * (delta_v + scale))


@jitable
def _best_span(body: Record, craft: Craft, start: _Ignition, site: Vector, lead: float) -> Appraisal:
    """A geometric ladder of braking times, and then ever shorter steps to either side of the best."""
    speed, gravity = norm(start.velocity), body.mu / body.radius**2
    way = norm(start.position) - body.radius + (0.0 if lead else body.radius * angle_between(start.position, site))
    shortest = max(0.5 * speed / (craft.thrust / craft.mass + 5.0 * gravity), 1.0)
    longest = 6.0 * (speed / gravity + math.sqrt(way / gravity)) + 20.0 / craft.turn_rate
    if body.layers:  # thick air makes for a slow passage
        longest = max(longest, min(4.0 * way / max(speed, 1.0), 20.0 * longest))
    ratio = (longest / shortest) ** (1.0 / (_SPANS - 1))
    best = _appraise(body, craft, start, site, lead, shortest)
    for rung in range(1, _SPANS):
        other = _appraise(body, craft, start, site, lead, shortest * ratio**rung)
        best = other if other.price < best.price else best
    for _ in range(_REFINEMENTS):
        ratio, span = math.sqrt(ratio), best.descent.braking_time
        for trial in (span * ratio, span / ratio):
            other = _appraise(body, craft, start, site, lead, trial)
            if other.price < best.price:
                best = other
                break
    return best


@jitable
def _ignition(body: Record, craft: Craft, snapshot: Record, now: float, pointing: Vector) -> _Ignition:
    time = snapshot.time
    position, velocity = onto_ground_axes(body, time, vector(snapshot.position), vector(snapshot.velocity))
    swing = min(0.2, 2.0 * craft.turn_rate) + 0.7 * craft.turn_rate * (time - now)
    return _Ignition(time, position, velocity, rotate(pointing, vector(body.pole), -body.spin * time), swing)


@kernel
def cheapest_descent(
    bodies: Table, index: int, craft: Craft, arc: Table, now: float, pointing: Vector, site: Vector, lead: float
) -> Appraisal:
    """From any of the snapshots in `arc`, for a ship that points this way now."""
    body = bodies[index]
    best = _best_span(body, craft, _ignition(body, craft, arc[0], now, pointing), site, lead)
    for k in range(1, len(arc)):
        start = _ignition(body, craft, arc[k], now, pointing)
        if body.layers or best.price**2 > dot(start.velocity, start.velocity):  # with no air, thrust must undo it all
            other = _best_span(body, craft, start, site, lead)
            best = other if other.price < best.price else best
    return best
