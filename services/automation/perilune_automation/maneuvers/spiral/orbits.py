"""Orbits as a pair of vectors, which no circular, equatorial or retrograde orbit makes singular."""

import math
from typing import NamedTuple

import numpy as np

from perilune_automation.guidance.maneuver import Abort
from perilune_automation.guidance.prediction import survey
from perilune_automation.guidance.ship import Body, Ship, rows
from perilune_automation.guidance.targeter import Floats
from perilune_shared.orbits.elements import eccentricity_vector
from perilune_shared.orbits.formulae import circular_period, circular_speed
from perilune_shared.orbits.vectors import (
    Vector,
    angle_about,
    angle_between,
    cross,
    dot,
    norm,
    rotate,
    scale,
    unit,
    vector,
)

PER_REVOLUTION = 16
"""A revolution is sampled, or cut into pulses, this many times. J2's terms have at most five periods in one."""


class Orbit(NamedTuple):
    """A closed orbit, by its angular momentum and its eccentricity."""

    body: Body
    momentum: Vector
    eccentricity: Vector

    @classmethod
    def of(cls, ship: Ship) -> "Orbit":
        motion = ship.position, ship.velocity
        return cls(ship.body, cross(*motion), eccentricity_vector(ship.body.mu, *motion))

    @classmethod
    def sized(cls, body: Body, semi_major_axis: float, normal: Vector, eccentricity: Vector) -> "Orbit":
        momentum = math.sqrt(body.mu * semi_major_axis * (1.0 - dot(eccentricity, eccentricity)))
        return cls(body, scale(momentum, normal), eccentricity)

    @property
    def normal(self) -> Vector:
        return unit(self.momentum)

    @property
    def inclination(self) -> float:
        return angle_between(self.body.pole, self.momentum)

    @property
    def semi_major_axis(self) -> float:
        return dot(self.momentum, self.momentum) / (self.body.mu * (1.0 - dot(self.eccentricity, self.eccentricity)))

    @property
    def periapsis(self) -> float:
        return self.semi_major_axis * (1.0 - norm(self.eccentricity))

    @property
    def apoapsis(self) -> float:
        return self.semi_major_axis * (1.0 + norm(self.eccentricity))

    @property
    def speed(self) -> float:
        """The speed of a circular orbit with the same period."""
        return circular_speed(self.body.mu, self.semi_major_axis)

    @property
    def period(self) -> float:
        return circular_period(self.body.mu, self.semi_major_axis)

    @property
    def precession(self) -> Floats:
        """The rates of its node and its periapsis."""
        return drift_rates(self.body, self.speed, norm(self.eccentricity), self.inclination)[1:]

    def precessed(self, node: float, periapsis: float) -> "Orbit":
        """The orbit with its node and its periapsis moved on by these angles."""
        eccentricity, pole = rotate(self.eccentricity, self.normal, periapsis), self.body.pole
        return Orbit(self.body, rotate(self.momentum, pole, node), rotate(eccentricity, pole, node))

    def carried(self, direction: Vector, other: "Orbit") -> Vector:
        """A vector in this orbit's plane, turned into another's about the line in which the two planes meet."""
        hinge = unit(cross(self.momentum, other.momentum))
        return rotate(direction, hinge, angle_between(self.momentum, other.momentum))

    def eccentric_anomaly(self, position: Vector) -> tuple[float, float]:
        """The eccentric anomaly of a position, and the true one."""
        e, true = norm(self.eccentricity), angle_about(self.normal, self.eccentricity, position)
        return math.atan2(math.sqrt(1.0 - e * e) * math.sin(true), e + math.cos(true)), true

    def mean_direction(self, position: Vector) -> Vector:
        """Where a ship at this position would be seen from the centre, if it went round at an even rate."""
        eccentric, true = self.eccentric_anomaly(position)
        return rotate(unit(position), self.normal, eccentric - norm(self.eccentricity) * math.sin(eccentric) - true)


def drift_rates(body: Body, speed: Floats | float, eccentricity: Floats | float, inclination: Floats | float) -> Floats:
    """The mean motion, and J2's secular rates of the node and the periapsis, for any number of orbits."""
    motion, cosine = speed**3 / body.mu, np.cos(inclination)
    strength = 1.5 * motion * body.j2_area * (speed**2 / (body.mu * (1.0 - eccentricity**2))) ** 2
    return np.array([motion, -strength * cosine, strength * (2.5 * cosine**2 - 0.5)])


def even_times(ship: Ship, count: int, per_revolution: int = PER_REVOLUTION) -> Floats:
    """Times from now on that are evenly spaced in eccentric anomaly, and so lie closest where the ship is fastest."""
    orbit = Orbit.of(ship)
    anomalies = orbit.eccentric_anomaly(ship.position)[0] + np.arange(count) * (math.tau / per_revolution)
    mean = anomalies - norm(orbit.eccentricity) * np.sin(anomalies)
    return np.asarray(ship.time + (mean - mean[0]) * (orbit.period / math.tau))


def coasting(ship: Ship, times: Floats) -> list[Ship]:
    """The ship at each of these times if it only coasted, for as long as it stays aloft about its body."""
    return [Ship(ship.context, row) for row in rows(survey(ship, times))]


def coming_revolution(ship: Ship) -> list[Ship]:
    """Samples of a coasting revolution, in which J2 and third bodies move the osculating orbit about."""
    samples = coasting(ship, even_times(ship, PER_REVOLUTION))
    if len(samples) < PER_REVOLUTION or not all(one.apsides[1] < ship.body.soi for one in samples):
        fate = "within a revolution it would meet the ground, or reach past the sphere of influence"
        raise Abort("left_orbit", f"an orbit about {ship.body.name} is too disturbed for a spiral: {fate}")
    return samples


def mean_orbit(ship: Ship) -> Orbit:
    """The average of the osculating orbits of a revolution, each with its precession since now taken out."""
    samples, (node, periapsis) = coming_revolution(ship), Orbit.of(ship).precession.tolist()
    still = [Orbit.of(one).precessed(node * (ago := ship.time - one.time), periapsis * ago)[1:] for one in samples]
    durations = [norm(one.position) for one in samples]  # by Kepler's equation
    momentum, eccentricity = np.average(still, axis=0, weights=durations).tolist()
    return Orbit(ship.body, vector(momentum), vector(eccentricity))
