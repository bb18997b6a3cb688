"""What the ballistic strategies remember from one wake-up to the next."""

from typing import NamedTuple

from perilune_automation.guidance.engine import EngineEstimate
from perilune_automation.maneuvers.transfer.ballistic.plan import BallisticPlan


class BallisticState(NamedTuple):
    began: float
    crosses: bool
    """Whether it goes from one sphere of influence to another."""
    plan: BallisticPlan | None = None
    is_committed: bool = False
    """Whether the next burn has had its last correction."""
    engine: EngineEstimate = EngineEstimate()
    has_news: bool = False
    """Whether the target has done anything since the last correction."""
    fallback_orbit: tuple[int, float] | None = None
    """Once it has departed: the body that it is bound for, and how far from it the plan ends."""
    plans: int = 0
