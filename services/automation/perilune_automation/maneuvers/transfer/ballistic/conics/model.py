"""What the search is asked, what it answers, and its quick model of where things will be.

An ephemeris is samples of a real path, joined by conics that precess as J2 makes them.
"""

import math
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from perilune_automation.guidance.kernels import Record, jitable
from perilune_shared.orbits.elements import inverse_semi_major_axis
from perilune_shared.orbits.formulae import secular_rates
from perilune_shared.orbits.kepler import conic_state
from perilune_shared.orbits.vectors import Vector, blend, cross, norm, rotate, scale, vector

MOST_LEVELS = 8
MOST_PHASING_ORBITS = 100
MOST_SAMPLES = 256


class SearchProblem(NamedTuple):
    """It goes with a table of ephemerides: `up` from the common body down to the ship, then `down` to the target."""

    up: int
    down: int
    radius: float
    """If it is not zero, the target is any circular orbit of this radius, and its last ephemeris has no samples."""
    earliest: float
    latest: float
    """The bounds on the departure's ignition."""
    shortest: float
    longest: float
    """The bounds on the time from that ignition to the arrival's cut-off."""
    horizon: float
    """When the target's ephemeris ends."""
    hohmann_time: float
    parabolic: bool
    acceleration: float
    exhaust_speed: float
    turn_time: float
    caution: float = 1.0
    """This factor scales the cost of a long burn."""
    bias: float = 0.0
    """The 1/a that a patched conic needs, for the real arc to be parabolic."""


class Plane(IntEnum):
    """Half a turn apart, two points fix their plane badly. A broken-plane arc keeps another, and bends later."""

    EXACT = 0
    SHIPS = 1
    TARGETS = 2


class Family(NamedTuple):
    """A family of transfers: the discrete choices, which one search holds fixed."""

    sense: float = 1.0
    """Whether the arc goes round the same way as the ship, or against it."""
    plane: int = int(Plane.EXACT)
    revolves: bool = False
    """Whether it may make whole revolutions."""
    phased: bool = False
    """Whether phasing orbits come before it."""


ARC = np.dtype(
    [
        ("departure", "f8"),  # the times of the two impulses
        ("arrival", "f8"),
        ("lead", "f8", 2),  # half of the time that each takes as a burn
        ("delta_v", "f8"),
        ("depth", "f8"),  # how far it passes below a floor, as a share of that radius
        ("burn_arc", "f8"),  # the angle that a circular orbit would sweep during its longest burn
        ("states", "f8", (2, MOST_LEVELS, 2, 3)),  # on the arc, at each end and each level from the common body down
        ("outside", "f8", (2, 3)),  # the ship's velocity before the one impulse, and after the other
        ("bend", "f8"),  # the angle from the departure at which the arc bends; zero if it doesn't
        ("phasing_time", "f8"),
        ("phasing_gain", "f8"),  # the factor by which the burn at that time multiplies the speed
    ],
    align=True,
)


EPHEMERIS = np.dtype(
    [
        # The body that it goes round.
        ("mu", "f8"),
        ("j2_area", "f8"),
        ("pole", "f8", 3),
        ("floor", "f8"),  # the radii that an arc about that body must keep between
        ("ceiling", "f8"),
        ("period", "f8"),
        # Its samples.
        ("start", "f8"),
        ("step", "f8"),
        ("count", "i8"),
        ("states", "f8", (MOST_SAMPLES, 2, 3)),
    ],
    align=True,
)

_OVERLAP = 0.3
"""The share of the way between two samples over which one's conic fades into the other's."""


@jitable
def drifted_state(mu: float, j2_area: float, pole: Vector, r: Vector, v: Vector, span: float) -> tuple[Vector, Vector]:
    alpha, momentum = inverse_semi_major_axis(mu, r, v), cross(r, v)
    if j2_area == 0.0 or alpha <= 0.0 or norm(momentum) == 0.0:
        return conic_state(mu, r, v, span)
    anomaly, periapsis, node = secular_rates(mu, j2_area, pole, r, v)
    r, v = conic_state(mu, r, v, span * anomaly / math.sqrt(mu * alpha**3))
    normal = scale(1.0 / norm(momentum), momentum)
    r, v = rotate(r, normal, periapsis * span), rotate(v, normal, periapsis * span)
    return rotate(r, pole, node * span), rotate(v, pole, node * span)


@jitable
def _from_sample(ephemeris: Record, sample: int, time: float) -> tuple[Vector, Vector]:
    r, v = vector(ephemeris.states[sample, 0]), vector(ephemeris.states[sample, 1])
    return drifted_state(
        ephemeris.mu, ephemeris.j2_area, vector(ephemeris.pole), r, v, time - ephemeris.start - sample * ephemeris.step
    )


@jitable
def state_at(ephemeris: Record, time: float) -> tuple[Vector, Vector]:
    place = (time - ephemeris.start) / ephemeris.step
    sample = min(max(math.floor(place), 0), ephemeris.count - 2)
    weight = 0.5 + (place - sample - 0.5) / _OVERLAP
    r, v = _from_sample(ephemeris, sample + (weight >= 1.0), time)
    if not 0.0 < weight < 1.0:
        return r, v
    next_r, next_v = _from_sample(ephemeris, sample + 1, time)
    return blend(1.0 - weight, r, weight, next_r), blend(1.0 - weight, v, weight, next_v)
