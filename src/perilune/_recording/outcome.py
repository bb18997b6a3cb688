"""A recording's result, from the file alone."""

from perilune._outcomes import BodyState
from perilune._recording.playhead import Playhead
from perilune._recording.reel import Reel
from perilune._result import Bodies, Result
from perilune_shared.wire.messages import Event
from perilune_shared.wire.state import WorldReport


class RecordedResult(Result):
    def __init__(self, reel: Reel, report: WorldReport, time: float, events: list[Event]) -> None:
        self._reel, self._time = reel, time
        outcome = reel.outcome if time == reel.end else None
        super().__init__(report, events, outcome["wall_seconds"] if outcome else 0.0)
        if outcome:
            self.digest = outcome["digest"]
            self.bodies = {
                name: BodyState(
                    state["parent"], *(tuple(state[key]) for key in ("position", "velocity", "orientation"))
                )
                for name, state in outcome["bodies"].items()
            }

    def _bodies_and_time(self) -> tuple[Bodies, float]:
        return self._reel.sky, self._time


def read_result(reel: Reel, time: float) -> Result:
    """A last checkpoint comes with a report of everyone. Any other moment is put together from all that went before."""
    events = list(reel.earlier_events)
    if time == reel.end and reel.ends_with_checkpoint:
        for take in reel.takes():
            events += take.events()
        return RecordedResult(reel, take.one("report"), time, events)
    playhead = Playhead(reel)
    events += playhead.seek(time)
    return RecordedResult(reel, playhead.report(time), time, events)
