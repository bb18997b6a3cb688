"""Where the bodies are."""

from perilune_shared.dynamics.records import Model, Record, Table
from perilune_shared.jit import jitable, kernel
from perilune_shared.orbits.kepler import conic_state
from perilune_shared.orbits.vectors import ZERO, Vector, add, along, sub, vector


@jitable
def _chebyshev(model: Model, series: Record, time: float) -> tuple[Vector, Vector]:
    """An SPK type 2 segment's position and velocity, in km and km/s. Past either end it holds its last value."""
    record, terms = min(max(int((time - series.start) / series.span), 0), series.count - 1), series.terms
    x = min(max(2.0 * (time - (series.start + record * series.span)) / series.span - 1.0, -1.0), 1.0)
    first = series.offset + record * (3 * terms + 2) + 2
    table = model.coefficients
    position, slope = ZERO, ZERO
    value, previous, rate, previous_rate = 1.0, x, 0.0, 1.0  # T₀ and T₋₁ = T₁, and their derivatives
    for k in range(first, first + terms):
        term = (table[k], table[k + terms], table[k + 2 * terms])
        position, slope = along(position, value, term), along(slope, rate, term)
        rate, previous_rate = 2.0 * (value + x * rate) - previous_rate, rate
        value, previous = 2.0 * x * value - previous, value
    return position, along(ZERO, 2.0 / series.span, slope)


@jitable
def state_about_parent(model: Model, index: int, time: float) -> tuple[Vector, Vector]:
    body = model.bodies[index]
    if body.series_count == 0:
        return conic_state(body.mu + model.bodies[body.parent].mu, vector(body.position), vector(body.velocity), time)
    position, velocity = ZERO, ZERO
    for k in range(body.first_series, body.first_series + body.series_count):
        series = model.series[k]
        r, v = _chebyshev(model, series, time)
        position, velocity = along(position, 1e3 * series.sign, r), along(velocity, 1e3 * series.sign, v)
    return position, velocity


@jitable
def state_about(model: Model, index: int, centre: int, time: float) -> tuple[Vector, Vector]:
    """One body's state about another, summed along the tree only as far as their common ancestor."""
    position, velocity = ZERO, ZERO
    while index != centre:
        climbing = model.bodies[index].depth >= model.bodies[centre].depth
        r, v = state_about_parent(model, index if climbing else centre, time)
        if climbing:
            position, velocity, index = add(position, r), add(velocity, v), model.bodies[index].parent
        else:
            position, velocity, centre = sub(position, r), sub(velocity, v), model.bodies[centre].parent
    return position, velocity


@kernel
def body_state(
    bodies: Table, series: Table, coefficients: Table, index: int, centre: int, time: float
) -> tuple[Vector, Vector]:
    """`state_about`, for Python."""
    return state_about(Model(bodies, series, coefficients), index, centre, time)
