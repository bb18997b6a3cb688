"""A goal that goes round many times during a trip makes a local optimum of every lap.

So the time of arrival is first found with the goal standing still in its orbit, and then moved to a moment at which
the goal really is there. Where the goal's body is a quick moon, that stands still too.
"""

import math
from typing import NamedTuple

import numpy as np

from perilune_automation.maneuvers.transfer.brachistochrone.course import Course
from perilune_automation.maneuvers.transfer.brachistochrone.trip import Trip
from perilune_shared.orbits.elements import orbital_period
from perilune_shared.orbits.vectors import norm
from perilune_shared.world.bodies import Body

_MANY = 10.0
_MOMENTS = 24


class Laps(NamedTuple):
    about: Body
    """Motion about this body is what stands still."""
    goal: float
    moon: float
    """The two periods, or zero for one that does not count."""

    def in_phase(self, course: Course, skipped: float, trip: Trip, latest: float) -> Course:
        """Arriving when things next stand as they did `skipped` seconds sooner, or last do before the time is up."""
        arrival, goal = course.arrival, trip.goal
        if self.moon:
            arrival += -skipped % self.moon
            arrival -= self.moon * (arrival > latest)
        if self.goal and goal:
            first = min(arrival, latest - self.goal)
            moments = np.linspace(first, first + self.goal, _MOMENTS).tolist()
            arrival = min(moments, key=lambda time: math.dist(goal.state(trip.body, time)[0], course.end[0]))
        return course.arriving(arrival)


def lap_of_goal(course: Course, trip: Trip) -> float:
    """Zero unless the goal is in a closed orbit that is small beside the trip."""
    is_small = trip.goal and trip.distance > 4.0 * norm(course.end[0])
    return lap if is_small and (lap := orbital_period(trip.body.mu, *course.end)) < math.inf else 0.0


def laps_of(course: Course, trip: Trip) -> Laps | None:
    """None if there are only a few of them."""
    body, longest = trip.body, course.coast / _MANY
    goal = lap if (lap := lap_of_goal(course, trip)) < longest else 0.0
    if body.parent and body.parent not in trip.common.lineage:
        moon = math.tau * math.sqrt(body.semi_major_axis**3 / (body.mu + body.parent.mu))
        if moon < longest:
            return Laps(body.parent, goal, moon)
    return Laps(body, goal, 0.0) if goal else None
