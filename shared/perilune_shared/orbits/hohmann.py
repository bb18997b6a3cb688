"""Transfers by half ellipses, from apsis to apsis."""

import math
from itertools import pairwise


def apsis_speed(mu: float, radius: float, opposite: float) -> float:
    """The speed at one apsis of the ellipse that has the other at `opposite`."""
    return math.sqrt(2.0 * mu * opposite / (radius * (radius + opposite)))


def half_period(mu: float, radius: float, opposite: float) -> float:
    return math.pi * math.sqrt((0.5 * (radius + opposite)) ** 3 / mu)


def hohmann(mu: float, *radii: float) -> tuple[float, float]:
    """The Δv and the time from one circular orbit to another in its plane. A radius between makes it bi-elliptic."""
    stops = (radii[0], *radii, radii[-1])
    delta_v = sum(
        abs(apsis_speed(mu, here, after) - apsis_speed(mu, here, before))
        for before, here, after in zip(stops, stops[1:], stops[2:], strict=False)
    )
    return delta_v, sum(half_period(mu, *leg) for leg in pairwise(radii))
