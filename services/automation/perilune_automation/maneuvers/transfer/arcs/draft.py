"""Turns impulses into a first draft of a course: burns that take time, room for trims, and knots along the way."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise

from perilune_automation.maneuvers.transfer.arcs.course import SHORTEST_BURN, Burn, Course, Engine, Knot, Terms
from perilune_automation.maneuvers.transfer.arcs.sketch import Coast, Conic, Impulse
from perilune_shared.orbits.vectors import ZERO, Vector, along, cross, dot, norm, scale, sub

_PIECE = 0.25
"""The most that an orbit turns between two knots of a burn."""
_MOST_PIECES = 24
_MOST_TRIMS = {"departure": 6, "bend": 4, "phase": 2, "plane_change": 2}
"""In the coast that follows a burn."""
_DEEPEST = 30


def draft(impulses: Sequence[Impulse], engine: Engine, terms: Terms) -> Course:
    burns: list[Burn] = []
    knots: list[Knot] = []

    def tie(place: float, state: Conic) -> None:
        knots.append(Knot(2 * len(burns) + place, state.body.index, state.position, state.velocity))

    spent, cutoff, last = 0.0, 0.0, None
    for impulse in impulses:
        push = sub(impulse.velocity, impulse.before.velocity)
        duration = engine.duration(norm(push), spent)
        ignition = impulse.before.time - 0.5 * duration
        if last:
            ignition, coast = max(ignition, cutoff + engine.turning), last.coast or last.after.at
            times = _knot_times(coast, cutoff, ignition)
            trims = _trim_times(times, cutoff, ignition, _MOST_TRIMS[last.role], 2.0 * (engine.turning + SHORTEST_BURN))
            for start, end in pairwise((cutoff, *trims, ignition)):
                for time in times:
                    if start < time < end:
                        tie((time - start) / (end - start) - 1.0, coast(time))
                if end < ignition:
                    tie(0.0, coast(end))
                    tie(1.0, coast(end + SHORTEST_BURN))
                    burns.append(Burn("trim", end, ZERO, ZERO))
        for share, state in _through(impulse, ignition, duration):
            tie(share, state)
        burns.append(Burn(impulse.role, ignition, push, _spin(impulse, duration)))
        spent, cutoff, last = spent + norm(push), ignition + duration, impulse
    return Course(tuple(burns), tuple(knots), terms, cutoff)


def _through(impulse: Impulse, ignition: float, duration: float) -> Iterator[tuple[float, Conic]]:
    """A steady burn leaves one conic and joins the other, and cuts the corner between them."""
    before, push = impulse.before, sub(impulse.velocity, impulse.before.velocity)
    rate = max(norm(before.velocity), norm(impulse.velocity)) / norm(before.position)
    pieces = min(math.ceil(rate * duration / _PIECE), _MOST_PIECES)
    for share in (piece / pieces for piece in range(pieces + 1)):
        time = ignition + share * duration
        state = before.at(time).mixed(impulse.after.at(time), share)
        yield share, state._replace(position=along(state.position, 0.5 * duration * share * (1.0 - share), push))


def _spin(impulse: Impulse, duration: float) -> Vector:
    """The thrust turns with the radius or the velocity, whichever is slower, and less on average in a long burn."""
    middle = impulse.before.mixed(impulse.after, 0.5)
    radius, momentum = norm(middle.position), cross(middle.position, middle.velocity)
    spin = scale(1.0 / max(radius * radius, radius * dot(momentum, momentum) / middle.body.mu), momentum)
    half = 0.5 * norm(spin) * duration
    return scale(math.atan(half) / half, spin) if half else ZERO


def _knot_times(coast: Coast, start: float, end: float, depth: int = 0) -> list[float]:
    """Halves a coast until, in each part, the ship turns by about a radian or less, or doubles its distance."""
    if depth >= _DEEPEST or (depth >= 2 and end - start < min(_time_scale(coast(start)), _time_scale(coast(end)))):
        return []
    middle = 0.5 * (start + end)
    return [*_knot_times(coast, start, middle, depth + 1), middle, *_knot_times(coast, middle, end, depth + 1)]


def _time_scale(state: Conic) -> float:
    radius = norm(state.position)
    return 1.7 * radius / max(norm(state.velocity), math.sqrt(state.body.mu / radius))


def _trim_times(times: list[float], start: float, end: float, most: int, gap: float) -> list[float]:
    """Evenly through the knots, which crowd where errors grow fastest, and with time to turn for each."""
    roomy = [time for time in times if start + gap < time < end - gap]
    trims: list[float] = []
    for k in range(most if roomy else 0):
        time = roomy[round(k * (len(roomy) - 1) / (most - 1))]
        if not trims or time > trims[-1] + gap:
            trims.append(time)
    return trims
