"""The path of a powered descent, and the thrust that flying it takes.

On the chart its acceleration is linear in time while it brakes, as in ZEM/ZEV guidance (Cherry's E guidance), and then
fades to nothing in a flare, which leaves the ship upright over the site. From that gate it goes straight down, slowing
to the speed that it keeps for the last few metres.
"""

import math
from typing import NamedTuple

from perilune_automation.maneuvers.descent.numeric.chart import off_chart, onto_chart
from perilune_shared.dynamics.records import Record, Table
from perilune_shared.jit import jitable, kernel
from perilune_shared.orbits.vectors import ZERO, Vector, along, blend, cross, dot, norm, rotate, scale, sub, vector

DROP_TIME = 8.0
"""Of the vertical descent."""
TERMINAL_TIME = 4.0
_TOUCHDOWN_SINK = 1.0
_DROP_BRAKING = 0.25


class Craft(NamedTuple):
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
    """On the chart, at ignition."""
    first_bend: Vector
    last_bend: Vector
    """The acceleration on the chart at each end of the braking."""
    gate_sink: float
    touchdown_sink: float


@jitable
def air_density(body: Record, altitude: float) -> float:
    layer = body.layers
    while layer > 0 and altitude < body.layer_base[layer]:
        layer -= 1
    if layer == body.layers:
        return 0.0
    height, (a, b, c) = max(altitude - body.layer_base[layer], 0.0), vector(body.layer_shape[layer])
    return float(body.layer_density[layer] * math.exp(height * (a + height * (b + height * c))))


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
def lay_descent(
    body: Record, craft: Craft, spare: float, site: Vector, time: float, position: Vector, velocity: Vector, span: float
) -> Descent:
    """The descent that brakes for `span` seconds from a state on the ground's axes.

    `spare` is the acceleration that the engine will have left over in a hover.
    """
    gravity = body.mu / body.radius**2
    free_fall = math.sqrt(2.0 * craft.mass * gravity / max(air_density(body, 0.0) * craft.drag_area, 1e-30))
    sink = min(_TOUCHDOWN_SINK, max(0.05, 0.3 * math.sqrt(gravity * body.radius)), 0.5 * free_fall)
    gate_sink = min(sink + DROP_TIME * min(_DROP_BRAKING, 0.25 * spare, 0.5 * gravity), 0.6 * free_fall)
    flare = max(3.0 / craft.turn_rate, 0.06 * span)
    point, rate = onto_chart(body.radius, site, position, velocity)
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
def _cubic(point: Vector, rate: Vector, bend: Vector, jerk: Vector, t: float) -> tuple[Vector, Vector, Vector]:
    return (
        along(point, t, along(rate, 0.5 * t, along(bend, t / 3.0, jerk))),
        along(rate, t, along(bend, 0.5 * t, jerk)),
        along(bend, t, jerk),
    )


@jitable
def charted_at(descent: Descent, time: float) -> tuple[Vector, Vector, Vector]:
    """The point and its two derivatives. After touchdown it carries on down."""
    site, first, last, past_gate = descent.site, descent.first_bend, descent.last_bend, time - time_of_gate(descent)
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
def natural_acceleration(body: Record, position: Vector, velocity: Vector, area_per_mass: float) -> Vector:
    """Gravity with J2, drag, and the centrifugal and Coriolis terms, on the ground's axes."""
    pole, radius = vector(body.pole), norm(position)
    central, north = -body.mu / radius**3, dot(position, pole)
    bulge = 1.5 * body.j2_area / radius**2 * central
    gravity = blend(central + bulge * (1.0 - 5.0 * (north / radius) ** 2), position, 2.0 * bulge * north, pole)
    turning = cross(pole, blend(-(body.spin**2), cross(pole, position), -2.0 * body.spin, velocity))
    drag = 0.5 * air_density(body, radius - body.radius) * norm(velocity) * area_per_mass
    return along(along(gravity, 1.0, turning), -drag, velocity)


@jitable
def flown_at(body: Record, descent: Descent, time: float, area_per_mass: float) -> tuple[Vector, Vector, Vector]:
    """Position, velocity and the acceleration that the engine must give, on the ground's axes."""
    point, rate, bend = charted_at(descent, time)
    position, velocity, acceleration = off_chart(body.radius, descent.site, point, rate, bend)
    return position, velocity, sub(acceleration, natural_acceleration(body, position, velocity, area_per_mass))


@kernel
def reference(
    bodies: Table, index: int, descent: Descent, time: float, area_per_mass: float
) -> tuple[Vector, Vector, Vector]:
    """`flown_at`, as an inertial state and thrust."""
    body = bodies[index]
    pole, angle = vector(body.pole), body.spin * time
    position, velocity, thrust = flown_at(body, descent, time, area_per_mass)
    velocity = along(velocity, body.spin, cross(pole, position))
    return rotate(position, pole, angle), rotate(velocity, pole, angle), rotate(thrust, pole, angle)
