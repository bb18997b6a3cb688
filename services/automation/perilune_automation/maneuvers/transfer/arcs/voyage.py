"""What the ballistic strategies remember from one wake-up to the next."""

from typing import NamedTuple

from perilune_automation.maneuvers.transfer.arcs.course import Course


class Firing(NamedTuple):
    """The burn under way."""

    middle: float
    throttle: float
    cutoff: float
    """The reading of the ship's Δv at which it ends."""
    since: tuple[float, float, float]
    """The time, Δv and mass at the last look, by which the thrust is measured."""


class Voyage(NamedTuple):
    began: float
    crosses: bool
    """Whether it goes from one sphere of influence to another."""
    course: Course | None = None
    is_aiming: bool = False
    """Whether the next burn has had its last correction."""
    firing: Firing | None = None
    gain: float = 1.0
    """The thrust as measured, over the class's."""
    has_news: bool = False
    """Whether the target has done anything since the last correction."""
    haven: tuple[int, float] | None = None
    """Once it has departed: the body that it is bound for, and how far from it the course ends."""
    plans: int = 0
