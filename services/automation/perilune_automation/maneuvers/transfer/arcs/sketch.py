"""A transfer as impulses between conics."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from perilune_automation.maneuvers.transfer.arcs.conics.problem import Way
from perilune_automation.maneuvers.transfer.arcs.conics.tracks import drift
from perilune_automation.maneuvers.transfer.arcs.course import Role
from perilune_automation.maneuvers.transfer.arcs.trip import Trip
from perilune_shared.dynamics.records import Record
from perilune_shared.orbits.anomaly import time_to_anomaly
from perilune_shared.orbits.elements import state_to_elements
from perilune_shared.orbits.kepler import propagate
from perilune_shared.orbits.vectors import Vector, blend, norm, scale, vector
from perilune_shared.world.bodies import Body

_MOST_OF_THE_WAY = 0.3
"""The share of a flight that the hyperbola at either end may take."""


class Conic(NamedTuple):
    body: Body
    time: float
    position: Vector
    velocity: Vector

    def at(self, time: float) -> "Conic":
        return Conic(self.body, time, *propagate(self.body.mu, self.position, self.velocity, time - self.time))

    def drifted(self, time: float) -> "Conic":
        body, span = self.body, time - self.time
        return Conic(body, time, *drift(body.mu, body.j2_area, body.pole, self.position, self.velocity, span))

    def time_to_sweep(self, angle: float) -> float:
        """Less than a whole turn."""
        p, e, *_, anomaly = state_to_elements(self.body.mu, self.position, self.velocity)
        return time_to_anomaly(self.body.mu, p, e, anomaly, anomaly + angle)

    def mixed(self, other: "Conic", share: float) -> "Conic":
        position = blend(1.0 - share, self.position, share, other.position)
        return Conic(self.body, self.time, position, blend(1.0 - share, self.velocity, share, other.velocity))


Coast = Callable[[float], Conic]


class Impulse(NamedTuple):
    role: Role
    before: Conic
    velocity: Vector
    """After it."""
    coast: Coast | None = None
    """What follows it, if that is more than one conic."""

    @property
    def after(self) -> Conic:
        return self.before._replace(velocity=self.velocity)


def sketch(trip: Trip, way: Way, arc: Record) -> list[Impulse]:
    """From what the search found."""
    leaving = list(_conics(trip.home.bodies, float(arc["departure"]), arc["leaving"]))
    reaching = list(_conics(trip.away.bodies, float(arc["arrival"]), arc["reaching"]))
    start, end = leaving[-1]._replace(velocity=vector(arc["before"])), reaching[-1]
    bend = start.time + leaving[0].time_to_sweep(float(arc["bend"])) if arc["bend"] else None
    coast = _patched(leaving, reaching, bend)
    impulses = [Impulse("departure", start, leaving[-1].velocity, coast), Impulse("arrival", end, vector(arc["after"]))]
    if bend is not None:
        impulses.insert(1, Impulse("bend", leaving[0].at(bend), reaching[0].at(bend).velocity, coast))
    if way.phased:
        time = float(arc["phasing_time"])
        before = Conic(start.body, time, *trip.origin.state(start.body, time))
        after = before._replace(velocity=scale(float(arc["phasing_gain"]), before.velocity))
        impulses.insert(
            0, Impulse("phase", before, after.velocity, _faded(after.drifted, start.drifted, time, start.time))
        )
    return impulses


def _conics(bodies: Sequence[Body], time: float, states: Record) -> Iterator[Conic]:
    for body, (position, velocity) in zip(bodies, states, strict=False):
        yield Conic(body, time, vector(position), vector(velocity))


def _faded(first: Coast, second: Coast, start: float, end: float) -> Coast:
    """Spreads the difference between two accounts of one coast evenly along it."""
    return lambda time: first(time).mixed(second(time), (time - start) / (end - start))


def _reach(body: Body) -> float:
    """The outer arc leads to a body's centre, so even the smallest body has to take over well above its ground."""
    return max(body.soi, 12.0 * body.radius) if body.soi < 3.0 * body.radius else body.soi


def _patched(leaving: list[Conic], reaching: list[Conic], bend: float | None) -> Coast:
    """The innermost hyperbola that is still within its sphere of influence, or else the arc about the common body."""
    start, end = leaving[0].time, reaching[0].time
    whole = _faded(leaving[0].at, reaching[0].at, start, end)

    def coast(time: float) -> Conic:
        for levels in (leaving, reaching):
            for inner in levels[:0:-1]:
                is_near = abs(time - inner.time) < _MOST_OF_THE_WAY * (end - start)
                if is_near and norm((there := inner.at(time)).position) < _reach(inner.body):
                    return there
        return whole(time) if bend is None else (leaving if time < bend else reaching)[0].at(time)

    return coast
