"""What a journey remembers from one wake-up to the next: a slot for each of its parts."""

from typing import Any, NamedTuple

from perilune_automation.guidance.execution import Execution
from perilune_automation.maneuvers.transfer.arcs.voyage import Voyage
from perilune_automation.maneuvers.transfer.brachistochrone.dash import Dash
from perilune_automation.maneuvers.transfer.pulse import Pulse


class Approach(NamedTuple):
    pulse: Pulse | None = None
    arrival: float = -1.0
    pulses: int = 2
    """How many pulses the next plan has, and the Δv that they should come to."""
    delta_v: float = 0.0
    next_look: float = 0.0
    braking: float = 0.0
    distance: float = 0.0
    speed: float = 0.0
    """As last confirmed."""
    is_stilled: bool = False
    """Whether a last pulse has taken out what speed there was on arrival."""


class Failure(NamedTuple):
    """An abort that waits until the ship is safe."""

    code: str
    reason: str
    details: dict[str, Any]


class JourneyState(NamedTuple):
    delta_v_before: float
    """The ship's reading as the order began."""
    departed: float | None = None
    """When the transfer proper began, after any waiting, phasing or plane change. The strategy sets it."""
    arrived: float | None = None
    """When the strategy handed over to the approach, or reached its orbit."""
    attempt: int = 1
    """Counts the times that it has set out, since a target that maneuvers may slip away."""
    approach: Approach = Approach()
    voyage: Voyage | None = None
    brachistochrone: Dash | None = None
    settling: Execution | None = None
    failure: Failure | None = None

    def details(self, now: float) -> dict[str, Any]:
        """What every finished journey reports."""
        arrived = now if self.arrived is None else self.arrived
        return {"transfer_time": 0.0 if self.departed is None else arrived - self.departed}
