"""One ship's future under its present command, worked out on demand with the integrator that will fly it."""

import math
from bisect import bisect_right

import numpy as np

from perilune_shared.dynamics.flight import Integrator
from perilune_shared.dynamics.records import COMMAND, Cause, Record, Table, idle_commands

ONLY = np.zeros(1, np.int64)
"""The slots of a table that holds one ship."""

_IDLE = idle_commands(1)
_CONDITIONS = [column for column in COMMAND.names or () if column.startswith("wake_")]
_MOST_WAYPOINTS = 256


def fly_through(integrator: Integrator, ship: Table, time: float) -> tuple[Record, float]:
    """Fly a table of one ship to `time`, whatever stops it; return its snapshot, and when its actor would first wake.

    Nobody knows what the actor will do, so past its wake-up the ship is taken to coast.
    """
    woken = math.inf
    while (snapshot := integrator.survey(ship, ONLY, (time,))[0, 0])["cause"]:
        if snapshot["cause"] != Cause.LIFTOFF:
            woken = min(woken, float(snapshot["time"]))
            for column in ("throttle", "translation", *_CONDITIONS):
                ship["command"][column] = _IDLE[column]
        ship["cause"] = Cause.NONE
    return snapshot, woken


class Path:
    """Remembers the ship at the times asked for, so that the next question starts from nearby.

    A ship's steps don't depend on where it is looked at, so what has been asked before never changes an answer.
    """

    def __init__(self, integrator: Integrator, ship: Table) -> None:
        self._integrator = integrator
        self._waypoints = [(float(ship["now"]["time"][0]), ship.tobytes(), math.inf)]
        self._dtype = ship.dtype

    def at(self, time: float) -> tuple[Table, Record, float]:
        """The ship as a table of one, its snapshot, and the time of its first wake-up if that has come by then."""
        waypoints = self._waypoints  # replaced whole, never changed, because planners ask from other threads
        place = bisect_right(waypoints, time, key=lambda waypoint: waypoint[0])
        if place == 0:
            raise ValueError(f"the path is known from {waypoints[0][0]} s on, not at {time} s")
        since, saved, woken = waypoints[place - 1]
        ship = np.frombuffer(bytearray(saved), self._dtype)
        snapshot, woke = fly_through(self._integrator, ship, time)
        woken = min(woken, woke)
        if ship["now"]["time"][0] > since:
            waypoints = [*waypoints[:place], (time, ship.tobytes(), woken), *waypoints[place:]]
            self._waypoints = waypoints if len(waypoints) <= _MOST_WAYPOINTS else waypoints[::2]
        return ship, snapshot, woken
