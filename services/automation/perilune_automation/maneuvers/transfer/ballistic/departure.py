"""Chooses how to set out: from the orbit that the ship is in, or from a parking orbit that lasts until the window."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from perilune_automation.guidance.maneuver import Abort, require_delta_v
from perilune_automation.guidance.rehearsal import rehearse
from perilune_automation.guidance.ship import Ship
from perilune_automation.maneuvers.transfer.ballistic.plan import BallisticPlan, Destination
from perilune_automation.maneuvers.transfer.ballistic.planner import best_plan
from perilune_automation.maneuvers.transfer.ballistic.problem import LEAD, pose
from perilune_automation.maneuvers.transfer.order import Journey
from perilune_automation.maneuvers.transfer.parking import Keys, parking_orbits

_IMPATIENCE = 0.02
"""Departures are compared as the search compares arcs: halving the time to arrival is worth 1.4% of the Δv."""
_SPARE_LIFETIME = 1.15
"""A parking orbit should last this many times as long as the wait."""
_COSTLY, _COSTLY_SPEED = 0.03, 5.0
"""A limit on the wait is reported if it costs this share of the Δv, and this many m/s."""


class Departure(NamedTuple):
    plan: BallisticPlan
    parking: Keys | None = None
    parking_delta_v: float = 0.0
    """The orbit change that comes first, and its Δv. The plan is made again once that has been flown."""

    @property
    def delta_v(self) -> float:
        return self.parking_delta_v + self.plan.delta_v

    @property
    def time(self) -> float:
        return self.plan.burns[self.plan.roles.index("departure")].ignition


class DeparturePlanner:
    def __init__(self, order: Journey, ship: Ship, destination: Destination, since: float) -> None:
        """The ship's wait counts from `since`."""
        self._order, self._ship, self._destination, self._since = order, ship, destination, since
        self._refusals: list[Abort] = []
        self._lost_window = -math.inf
        """The end of a wait that the ship's orbit does not last through."""

    def best(self, may_park: bool) -> Departure:
        """Raises `Abort` if the ship can fly none."""
        ship, found = self._ship, list(self._departures(self._ship))
        if may_park and self._lost_window > ship.time:
            orbits = list(parking_orbits(ship, self._lost_window))
            longest = max(orbits, key=lambda orbit: orbit[1], default=None)
            found += (parked := self._after_parking(longest[0]) if longest else [])
            if parked:  # now that the window is known, a nearer orbit may do
                needed = ship.time + _SPARE_LIFETIME * (min(parked, key=self._cost).time - ship.time)
                nearest = next((orbit for orbit in orbits if orbit[1] >= needed), longest)
                found += self._after_parking(nearest[0]) if nearest and nearest is not longest else []
        if found:
            return min(found, key=self._cost)
        needs = [refusal.details["needed"] for refusal in self._refusals if refusal.code == "insufficient_fuel"]
        require_delta_v(self._order, ship, min(needs, default=0.0))
        raise self._refusals[0]

    def saving_from_waiting(self, delta_v: float) -> dict[str, float]:
        """What the record says of a `max_wait` that makes the journey cost this much, or infinitely much."""
        if self._order.max_wait is None:
            return {}
        patient = self._order.model_copy(update={"max_wait": None, "force": True})
        try:
            best = DeparturePlanner(patient, self._ship, self._destination, self._since).best(may_park=True)
        except Abort:
            return {}
        wait = best.time - self._since
        if wait <= self._order.max_wait or (1.0 + _COSTLY) * best.delta_v + _COSTLY_SPEED > delta_v:
            return {}
        saving = {"waiting_would_save": delta_v - best.delta_v} if delta_v < math.inf else {}
        return {**saving, "best_wait": wait, "delta_v_after_wait": best.delta_v}

    def _departures(self, ship: Ship, parking: Keys | None = None) -> Iterator[Departure]:
        spent = ship.delta_v - self._ship.delta_v
        for transfer in pose(self._order, ship, self._destination, ship.time + LEAD, self._since):
            if not parking and transfer.search.latest < transfer.longest_wait:
                self._lost_window = max(self._lost_window, transfer.longest_wait)
            try:
                yield Departure(best_plan(self._order, transfer), parking, spent)
            except Abort as refusal:
                if "needed" in refusal.details:
                    refusal.details["needed"] += spent
                self._refusals.append(refusal)

    def _after_parking(self, keys: Keys) -> list[Departure]:
        flight = rehearse(keys, self._ship)
        if not flight.completed or flight.ship.time >= self._lost_window:
            return []
        try:
            return list(self._departures(flight.ship, keys))
        except Abort:
            return []

    def _cost(self, departure: Departure) -> float:
        return float(departure.delta_v * (departure.plan.end - self._ship.time) ** _IMPATIENCE)
