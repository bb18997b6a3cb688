"""Tells the world about the ships of this shard that others steer by."""

import numpy as np

from perilune_physics.fleet import Fleet
from perilune_shared.dynamics.path import ONLY
from perilune_shared.world.groups import Numbers
from perilune_shared.world.targets import Publication

_LOOKAHEAD = 86_400.0
"""How many seconds ahead the publisher looks for a target's next wake-up."""


class Publisher:
    def __init__(self, fleet: Fleet, saved: dict[str, bool]) -> None:
        self._fleet = fleet
        self._exists = dict(saved)
        """The targets, and whether each existed when it was last published."""
        self._wakes: dict[str, float] = {}

    def save(self) -> dict[str, bool]:
        return dict(self._exists)

    def news(self, publish: list[str], retire: list[str]) -> list[Publication]:
        """Publish the targets that are newly asked for, and those that have changed."""
        fleet, asked = self._fleet, {name for name in publish if self._fleet.roster.owns(name)}
        for name in retire:
            self._exists.pop(name, None)
            self._wakes.pop(name, None)
        news = []
        for name in sorted({*self._exists, *asked}):
            slot = fleet.roster.slots.get(name)
            changed = self._exists.get(name, False) if slot is None else bool(fleet.changed[slot] or self._strays(slot))
            self._exists[name] = slot is not None
            if slot is None and (changed or name in asked):
                news.append(Publication(name, "ship", None, changed=changed))
            elif slot is not None and (changed or name in asked):
                ship = fleet.ships[slot : slot + 1].copy()
                ship["errors"], fleet.changed[slot] = 0.0, False
                news.append(Publication(name, fleet.roster.group(slot).kind, ship, bool(fleet.busy[slot]), changed))
                self._wakes.pop(name, None)
        return news

    def steady_until(self, tick: int, ruled: Numbers) -> int:
        """The first boundary by which a target may have changed."""
        fleet, world = self._fleet, self._fleet.world
        slots = np.array([fleet.roster.slots[name] for name, exists in self._exists.items() if exists], np.int64)
        if len(slots) and (np.isin(slots, ruled).any() or any(map(self._strays, slots.tolist()))):
            return tick + 1
        now, earliest = world.time_of(tick), world.end
        for slot in slots[fleet.busy[slots]].tolist():
            name = fleet.roster.names[slot]
            if self._wakes.get(name, now) <= now or fleet.ships["cause"][slot]:
                ship, horizon = fleet.ships[slot : slot + 1].copy(), min(now + _LOOKAHEAD, world.end)
                world.system.integrator.advance(ship, ONLY, horizon)
                self._wakes[name] = float(ship["now"]["time"][0]) if ship["cause"][0] else horizon
            earliest = min(earliest, self._wakes[name])
        return max(world.tick_at(earliest), tick + 1)

    def _strays(self, slot: int) -> bool:
        """Whether it is firing an engine with errors, and so leaving the path that was published without them."""
        ship = self._fleet.ships[slot]
        return any(ship["errors"].item()) and bool(ship["command"]["throttle"] > 0.0)
