"""What a journey remembers from one wake-up to the next: a slot for each of its parts."""

from typing import Any, NamedTuple


class State(NamedTuple):
    departed: float | None = None
    """When the transfer proper began, after any waiting, phasing or plane change. The strategy sets it."""
    arrived: float | None = None
    """When the strategy handed over to the approach, or reached its orbit."""

    def details(self, now: float) -> dict[str, Any]:
        """What every finished journey reports."""
        arrived = now if self.arrived is None else self.arrived
        return {"transfer_time": 0.0 if self.departed is None else arrived - self.departed}
