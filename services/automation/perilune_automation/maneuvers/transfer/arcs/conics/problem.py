"""What the search is asked, and what it answers."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

MOST_LEVELS = 8
MOST_PHASING_ORBITS = 100


class Problem(NamedTuple):
    """Goes with a table of tracks: first the `up` that lead from the common body down to the ship, then the goal's."""

    up: int
    down: int
    ring: float
    """If not zero, the goal is any circular orbit of this radius, and its last track has no samples."""
    earliest: float
    latest: float
    """The bounds on the departure's ignition."""
    shortest: float
    longest: float
    """The bounds on the time from that ignition to the arrival's cut-off."""
    horizon: float
    """When the goal's track ends."""
    hohmann_time: float
    parabolic: bool
    acceleration: float
    exhaust_speed: float
    turning: float
    """How long the ship takes to turn round."""
    caution: float = 1.0
    """Scales the price of a long burn."""
    bias: float = 0.0
    """The 1/a that a patched conic needs, for the real arc to be parabolic."""


class Plane(IntEnum):
    """Half a turn apart, two points fix their plane badly. An arc may then keep another plane, and bend on the way."""

    EXACT = 0
    SHIPS = 1
    GOALS = 2


class Way(NamedTuple):
    """The discrete choices, which one search holds fixed."""

    sense: float = 1.0
    """Whether the arc goes round the same way as the ship, or against it."""
    plane: int = int(Plane.EXACT)
    winds: bool = False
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
        ("strain", "f8"),  # the angle that a circular orbit would sweep during its longest burn
        # At each level from the common body down: the position, and the velocity on the arc.
        ("leaving", "f8", (MOST_LEVELS, 2, 3)),
        ("reaching", "f8", (MOST_LEVELS, 2, 3)),
        ("before", "f8", 3),  # the ship's velocity before the one impulse, and after the other
        ("after", "f8", 3),
        ("bend", "f8"),  # the angle from the departure at which the arc bends; zero if it doesn't
        ("phasing_time", "f8"),
        ("phasing_gain", "f8"),  # the factor by which the burn at that time multiplies the speed
    ],
    align=True,
)
