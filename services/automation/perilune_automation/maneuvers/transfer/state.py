"""What a journey remembers from one wake-up to the next: a slot for each of its parts."""

from typing import Any, NamedTuple

from perilune_automation.guidance.execution import Execution
from perilune_automation.guidance.maneuver import Abort
from perilune_automation.maneuvers.proximity.approach import ApproachState
from perilune_automation.maneuvers.spiral.pilot import Spiral
from perilune_automation.maneuvers.transfer.ballistic.plan import BallisticState
from perilune_automation.maneuvers.transfer.brachistochrone.trajectory import Flight


class PendingAbort(NamedTuple):
    """An abort that waits until the ship is safe."""

    code: str
    reason: str
    details: dict[str, Any]

    @classmethod
    def of(cls, abort: Abort) -> "PendingAbort":
        return cls(abort.code, abort.reason, abort.details)


class JourneyState(NamedTuple):
    delta_v_before: float
    """The ship's reading as the order began."""
    departed: float | None = None
    """When the transfer proper began, after any waiting, phasing or plane change. The strategy sets it."""
    arrived: float | None = None
    """When the strategy handed over to the approach, or reached its orbit."""
    attempt: int = 1
    """This counts the times that it has set out, since a target that maneuvers may slip away."""
    approach: ApproachState = ApproachState()
    alongside: dict[str, float] = {}  # noqa: RUF012
    """The distance and the speed at which it asked to dock."""
    ballistic: BallisticState | None = None
    brachistochrone: Flight | None = None
    spiral: Spiral = Spiral()
    orbit_change: Execution | None = None
    failure: PendingAbort | None = None
    advice: dict[str, float] = {}  # noqa: RUF012
    """What a longer wait would have saved."""

    def details(self, now: float) -> dict[str, Any]:
        """What every finished journey reports."""
        arrived = now if self.arrived is None else self.arrived
        return {"transfer_time": 0.0 if self.departed is None else arrived - self.departed, **self.advice}
