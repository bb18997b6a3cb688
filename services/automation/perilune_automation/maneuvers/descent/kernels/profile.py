"""The path of a powered descent, the thrust that it takes, and the search for the cheapest.

The path is a polynomial on a map: the azimuthal equidistant projection about the site, which turns with the ground. A
point of the map is a vector whose part along `site` is the altitude, and whose remainder is the way from the site over
the ground. `site` is a unit vector on the ground's axes, which were ICRF's at the epoch and have turned since.

The acceleration on the map is linear in time while the ship brakes, as in Cherry's E guidance. It fades to nothing in a
flare, which leaves the ship upright at a gate over the site. From there the ship goes straight down.
"""

import math
from typing import NamedTuple

from perilune_automation.guidance.kernels import Record, Table, air_density, drag, jitable, kernel, with_gravity
from perilune_shared.orbits.vectors import (
    ZERO,
    Vector,
    add,
    along,
    angle_between,
    blend,
    cross,
    dot,
    norm,
    reject,
    rotate,
    scale,
    sub,
    unit,
    vector,
)

DROP_TIME, TERMINAL_TIME = 8.0, 4.0
"""The seconds of the vertical descent, which slows the ship, and of the steady sinking that follows it."""
_TOUCHDOWN_SINK, _DROP_BRAKING = 1.0, 0.25
"""The most speed at touchdown, and the most deceleration in the vertical descent."""
_HEADROOM = 0.06
"""The share of the thrust that is kept for corrections, unless the engine has less than that to spare."""
_GLIDE_SLOPE = 0.01
_BRAKING_SAMPLES, _FLARE_SAMPLES, _SECONDS_A_SAMPLE = 10, 4, 150.0
"""The points at which limits are checked. A long braking gets more, lest the peak of its thrust fall between them."""
_SPANS, _REFINEMENTS, _PENALTY = 9, 7, 30.0
_DIFFERENCE_STEP = 0.125
"""Seconds to either side, for rates by central differences."""


class Lander(NamedTuple):
    """What a descent depends on, of the ship that flies it."""

    mass: float
    thrust: float
    exhaust_speed: float
    drag_area: float
    turn_rate: float
    """The fastest that its thrust axis is asked to swing."""


class Descent(NamedTuple):
    site: Vector
    ignition: float
    braking_time: float
    flare_time: float
    point: Vector
    rate: Vector
    """On the map, at ignition."""
    first_acceleration: Vector
    last_acceleration: Vector
    """The acceleration on the map at each end of the braking."""
    gate_sink: float
    touchdown_sink: float


class Candidate(NamedTuple):
    descent: Descent
    delta_v: float
    violation: float
    """How far it oversteps the limits on thrust, turning and ground clearance, as a sum of fractions; zero if safe."""
    cost: float
    """What the search minimises: Δv, with a penalty for the violation."""


class _Ignition(NamedTuple):
    time: float
    position: Vector
    velocity: Vector
    pointing: Vector
    """These three are on the ground's axes."""
    swing: float
    """The angle that the ship can turn through before then."""


@jitable
def onto_ground_axes(body: Record, time: float, position: Vector, velocity: Vector) -> tuple[Vector, Vector]:
    """An inertial state as the ground sees it."""
    pole, angle = vector(body.pole), -body.spin * time
    return rotate(position, pole, angle), rotate(along(velocity, -body.spin, cross(pole, position)), pole, angle)


@jitable
def _projected(radius: float, site: Vector, position: Vector) -> Vector:
    aside = reject(position, site)
    stretch = radius * math.atan2(norm(aside), dot(position, site)) / norm(aside) if norm(aside) > 0.0 else 0.0
    return blend(stretch, aside, norm(position) - radius, site)


@jitable
def _unprojected(radius: float, site: Vector, point: Vector) -> Vector:
    aside, distance = reject(point, site), radius + dot(point, site)
    angle = norm(aside) / radius
    shrink = math.sin(angle) / angle if angle > 0.0 else 1.0
    return blend(distance * math.cos(angle), site, distance * shrink / radius, aside)


@jitable
def onto_map(radius: float, site: Vector, position: Vector, velocity: Vector) -> tuple[Vector, Vector]:
    """A point and its rate, from a state on the ground's axes."""
    later = _projected(radius, site, along(position, _DIFFERENCE_STEP, velocity))
    earlier = _projected(radius, site, along(position, -_DIFFERENCE_STEP, velocity))
    return _projected(radius, site, position), blend(0.5 / _DIFFERENCE_STEP, later, -0.5 / _DIFFERENCE_STEP, earlier)


@jitable
def _off_map(radius: float, site: Vector, point: Vector, rate: Vector, second: Vector) -> tuple[Vector, Vector, Vector]:
    """Position, velocity and acceleration on the ground's axes, from a point and its first two derivatives."""
    position, middle = _unprojected(radius, site, point), along(point, 0.5 * _DIFFERENCE_STEP**2, second)
    later = _unprojected(radius, site, along(middle, _DIFFERENCE_STEP, rate))
    earlier = _unprojected(radius, site, along(middle, -_DIFFERENCE_STEP, rate))
    acceleration = scale(_DIFFERENCE_STEP**-2, along(add(later, earlier), -2.0, position))
    return position, blend(0.5 / _DIFFERENCE_STEP, later, -0.5 / _DIFFERENCE_STEP, earlier), acceleration


@jitable
def terminal_height(descent: Descent) -> float:
    return descent.touchdown_sink * TERMINAL_TIME


@jitable
def gate_height(descent: Descent) -> float:
    return terminal_height(descent) + 0.5 * (descent.gate_sink + descent.touchdown_sink) * DROP_TIME


@jitable
def time_of_gate(descent: Descent) -> float:
    return descent.ignition + descent.braking_time + descent.flare_time


@jitable
def _fit(body: Record, lander: Lander, spare: float, site: Vector, start: _Ignition, span: float) -> Descent:
    """The descent that brakes for `span` seconds. `spare` is the acceleration that is left over in a hover."""
    gravity = body.mu / body.radius**2
    free_fall = math.sqrt(2.0 * lander.mass * gravity / max(air_density(body, 0.0) * lander.drag_area, 1e-30))
    sink = min(_TOUCHDOWN_SINK, max(0.05, 0.3 * math.sqrt(gravity * body.radius)), 0.5 * free_fall)
    gate_sink = min(sink + DROP_TIME * min(_DROP_BRAKING, 0.25 * spare, 0.5 * gravity), 0.6 * free_fall)
    flare = max(3.0 / lander.turn_rate, 0.06 * span)
    time, (point, rate) = start.time, onto_map(body.radius, site, start.position, start.velocity)
    height = gate_height(Descent(site, time, span, flare, point, rate, ZERO, ZERO, gate_sink, sink))

    # What each of the two accelerations adds to the velocity and the position at the gate, and what they must add.
    first_v, first_r = 0.5 * span, span * (span / 3.0 + 0.5 * flare)
    last_v, last_r = 0.5 * (span + flare), span * (span / 6.0 + 0.5 * flare) + flare * flare / 3.0
    zev, zem = blend(-gate_sink, site, -1.0, rate), sub(scale(height, site), along(point, span + flare, rate))
    determinant = first_v * last_r - last_v * first_r
    first = blend(last_r / determinant, zev, -last_v / determinant, zem)
    last = blend(first_v / determinant, zem, -first_r / determinant, zev)
    return Descent(site, time, span, flare, point, rate, first, last, gate_sink, sink)


@jitable
def _cubic(point: Vector, rate: Vector, second: Vector, jerk: Vector, t: float) -> tuple[Vector, Vector, Vector]:
    return (
        along(point, t, along(rate, 0.5 * t, along(second, t / 3.0, jerk))),
        along(rate, t, along(second, 0.5 * t, jerk)),
        along(second, t, jerk),
    )


@jitable
def _mapped_at(descent: Descent, time: float) -> tuple[Vector, Vector, Vector]:
    """The point and its two derivatives. After touchdown it carries on down."""
    site, first, last, past_gate = (
        descent.site,
        descent.first_acceleration,
        descent.last_acceleration,
        time - time_of_gate(descent),
    )
    if past_gate < -descent.flare_time:
        jerk = scale(1.0 / descent.braking_time, sub(last, first))
        return _cubic(descent.point, descent.rate, first, jerk, time - descent.ignition)
    gate, gate_rate = scale(gate_height(descent), site), scale(-descent.gate_sink, site)
    if past_gate < 0.0:
        return _cubic(gate, gate_rate, ZERO, scale(-1.0 / descent.flare_time, last), past_gate)
    if past_gate < DROP_TIME:
        slowing = scale((descent.gate_sink - descent.touchdown_sink) / DROP_TIME, site)
        return _cubic(gate, gate_rate, slowing, ZERO, past_gate)
    top, sinking = scale(terminal_height(descent), site), scale(-descent.touchdown_sink, site)
    return _cubic(top, sinking, ZERO, ZERO, past_gate - DROP_TIME)


@jitable
def _natural_acceleration(body: Record, position: Vector, velocity: Vector, area_per_mass: float) -> Vector:
    """Gravity with J2, drag, and the centrifugal and Coriolis terms, on the ground's axes."""
    pole, density = vector(body.pole), air_density(body, norm(position) - body.radius)
    turning = cross(pole, blend(-(body.spin**2), cross(pole, position), -2.0 * body.spin, velocity))
    return sub(with_gravity(turning, body, position, dot(position, position)), drag(area_per_mass, density, velocity))


@jitable
def _flown_at(body: Record, descent: Descent, time: float, area_per_mass: float) -> tuple[Vector, Vector, Vector]:
    """Position, velocity and the acceleration that the engine must give, on the ground's axes."""
    point, rate, second = _mapped_at(descent, time)
    position, velocity, acceleration = _off_map(body.radius, descent.site, point, rate, second)
    return position, velocity, sub(acceleration, _natural_acceleration(body, position, velocity, area_per_mass))


@kernel
def reference(
    bodies: Table, index: int, descent: Descent, time: float, area_per_mass: float
) -> tuple[Vector, Vector, Vector]:
    """The inertial position and velocity of a descent at a time, and the acceleration that the engine must give."""
    body = bodies[index]
    pole, angle = vector(body.pole), body.spin * time
    position, velocity, thrust = _flown_at(body, descent, time, area_per_mass)
    velocity = along(velocity, body.spin, cross(pole, position))
    return rotate(position, pole, angle), rotate(velocity, pole, angle), rotate(thrust, pole, angle)


@jitable
def _candidate(body: Record, lander: Lander, start: _Ignition, site: Vector, lead: float, span: float) -> Candidate:
    """With a `lead`, the site is free, and lies as far ahead as the ship would coast in that share of the span."""
    up, gravity = unit(start.position), body.mu / body.radius**2
    if lead > 0.0:
        across = reject(start.velocity, up)
        angle = min(lead * span * norm(across) / norm(start.position), 3.0)
        site = blend(math.cos(angle), up, math.sin(angle), unit(across))
    hover = lander.thrust / lander.mass * math.exp(norm(start.velocity) / lander.exhaust_speed)
    spare = max(hover - gravity, 0.005 * gravity)
    usable = lander.thrust * (1.0 - min(_HEADROOM, 0.4 * spare / (gravity + spare)))
    descent = _fit(body, lander, spare, site, start, span)
    floor, ceiling = 0.7 * gate_height(descent), 0.7 * max(norm(start.position) - body.radius, 1e-3)

    time, mass, delta_v, pointing, felt = start.time, lander.mass, 0.0, start.pointing, 0.0
    overload = overturn = undershoot = 0.0
    samples = min(_BRAKING_SAMPLES + int(span / _SECONDS_A_SAMPLE), 3 * _BRAKING_SAMPLES)
    for sample in range(samples + _FLARE_SAMPLES + 1):
        step = span / samples if sample <= samples else descent.flare_time / _FLARE_SAMPLES
        step = step if sample else 0.0
        time = time + step if sample < samples + _FLARE_SAMPLES else time_of_gate(descent)
        position, _, thrust = _flown_at(body, descent, time, lander.drag_area / mass)
        spent, felt = 0.5 * step * (felt + norm(thrust)), norm(thrust)
        delta_v, mass = delta_v + spent, max(mass * math.exp(-spent / lander.exhaust_speed), 1e-3 * lander.mass)
        overload = max(overload, felt * mass / usable - 1.0)
        swing = min(lander.turn_rate * step, 1.0) if sample else start.swing
        overturn, pointing = max(overturn, angle_between(pointing, thrust) - swing), thrust
        distance = body.radius * angle_between(position, site)
        clearance = min(floor + _GLIDE_SLOPE * min(distance, 0.1 * body.radius), ceiling)
        undershoot = max(undershoot, 1.0 - (norm(position) - body.radius) / clearance)
    delta_v += felt * (DROP_TIME + TERMINAL_TIME)
    violation = overload + 0.2 * overturn + undershoot
    scale = norm(start.velocity) + math.sqrt(gravity * body.radius)
    return Candidate(descent, delta_v, violation, delta_v + _PENALTY * violation * (delta_v + scale))


@jitable
def _best_span(body: Record, lander: Lander, start: _Ignition, site: Vector, lead: float) -> Candidate:
    """A geometric ladder of braking times, and then ever shorter steps to either side of the best."""
    speed, gravity = norm(start.velocity), body.mu / body.radius**2
    way = norm(start.position) - body.radius + (0.0 if lead else body.radius * angle_between(start.position, site))
    shortest = max(0.5 * speed / (lander.thrust / lander.mass + 5.0 * gravity), 1.0)
    longest = 6.0 * (speed / gravity + math.sqrt(way / gravity)) + 20.0 / lander.turn_rate
    if body.layers:  # thick air makes for a slow passage
        longest = max(longest, min(4.0 * way / max(speed, 1.0), 20.0 * longest))
    ratio = (longest / shortest) ** (1.0 / (_SPANS - 1))
    best = _candidate(body, lander, start, site, lead, shortest)
    for rung in range(1, _SPANS):
        other = _candidate(body, lander, start, site, lead, shortest * ratio**rung)
        best = other if other.cost < best.cost else best
    for _ in range(_REFINEMENTS):
        ratio, span = math.sqrt(ratio), best.descent.braking_time
        for trial in (span * ratio, span / ratio):
            other = _candidate(body, lander, start, site, lead, trial)
            if other.cost < best.cost:
                best = other
                break
    return best


@jitable
def _ignition(body: Record, lander: Lander, snapshot: Record, now: float, pointing: Vector) -> _Ignition:
    time = snapshot.time
    position, velocity = onto_ground_axes(body, time, vector(snapshot.position), vector(snapshot.velocity))
    swing = min(0.2, 2.0 * lander.turn_rate) + 0.7 * lander.turn_rate * (time - now)
    return _Ignition(time, position, velocity, rotate(pointing, vector(body.pole), -body.spin * time), swing)


@kernel
def cheapest_descent(
    bodies: Table, index: int, lander: Lander, arc: Table, now: float, pointing: Vector, site: Vector, lead: float
) -> Candidate:
    """From any of the snapshots in `arc`, for a ship that points this way now."""
    body = bodies[index]
    best = _best_span(body, lander, _ignition(body, lander, arc[0], now, pointing), site, lead)
    for k in range(1, len(arc)):
        start = _ignition(body, lander, arc[k], now, pointing)
        if body.layers or best.cost**2 > dot(start.velocity, start.velocity):  # with no air, thrust must undo it all
            other = _best_span(body, lander, start, site, lead)
            best = other if other.cost < best.cost else best
    return best
