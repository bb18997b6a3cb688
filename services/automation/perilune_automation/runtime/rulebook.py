"""One shard's rules, laid out in columns so that checking them wakes no actor."""

import operator
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from perilune_automation.runtime.readings import Readings
from perilune_automation.runtime.rules import STATUSES
from perilune_shared.dynamics.records import Status, Table
from perilune_shared.world.groups import Numbers
from perilune_shared.world.system import System
from perilune_shared.world.targets import Target

_COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}


@dataclass
class ShipRule:
    """One ship's rule."""

    slot: int
    rule: dict[str, Any]
    awaiting: list[str] | None = None
    """The ids of the orders that it gave when it fired; None while it is armed."""


class _Test(NamedTuple):
    """One comparison of one field, for every rule that makes it."""

    rules: Numbers
    ships: Numbers
    values: NDArray[np.float64]


class Rulebook:
    def __init__(
        self, system: System, targets: Mapping[str, Target], saved: list[dict[str, Any]] | None = None
    ) -> None:
        self._system, self._targets = system, targets
        self._ships: dict[int, tuple[float, list[ShipRule]]] = {
            ship["slot"]: (ship["capacity"], [ShipRule(ship["slot"], **one) for one in ship["rules"]])
            for ship in saved or ()
        }
        self._lay_out()

    def save(self) -> list[dict[str, Any]]:
        return [
            {
                "slot": slot,
                "capacity": capacity,
                "rules": [{"rule": one.rule, "awaiting": one.awaiting} for one in rules],
            }
            for slot, (capacity, rules) in self._ships.items()
        ]

    def set(self, slot: int, fuel_capacity: float, rules: list[dict[str, Any]]) -> None:
        """Replace a ship's rules. `settle` must follow."""
        if rules:
            in_order = sorted(rules, key=lambda rule: rule.get("priority", 0))
            self._ships[slot], self._stale = (fuel_capacity, [ShipRule(slot, rule) for rule in in_order]), True
        elif self._ships.pop(slot, None):
            self._stale = True

    def settle(self) -> Numbers | None:
        """The slots of the ships that have rules, if any were set."""
        if not self._stale:
            return None
        self._lay_out()
        return self._slots

    def check(self, snapshots: Table) -> tuple[list[ShipRule], int]:
        """The rules that fire in the first row of snapshots, and how many further rows pass with none that would."""
        readings = Readings(self._system, self._targets, snapshots, self._capacities)
        holds = self._armed & (snapshots["status"] != Status.CRASHED)[:, self._columns]
        for (field, target, comparison, _), test in self._tests.items():
            reading = readings.read(field, target)[:, test.ships]
            holds[:, test.rules] &= _COMPARISONS[comparison](reading, test.values) & ~np.isnan(reading)
        eventful = holds.any(axis=1)
        quiet = max(0, int(eventful.argmax()) - 1) if eventful.any() else len(snapshots) - 1
        self._armed &= ~holds[0]
        return [self._rules[index] for index in np.flatnonzero(holds[0])], quiet

    def rearm(self, slot: int, open_orders: list[dict[str, Any]]) -> None:
        """Let a ship's continuous rules fire again, once the orders that they gave have ended."""
        for ship_rule in self._ships[slot][1] if slot in self._ships else ():
            waiting = ship_rule.awaiting is not None and ship_rule.rule.get("mode") == "continuous"
            if waiting and not any(order["id"] in (ship_rule.awaiting or ()) for order in open_orders):
                ship_rule.awaiting = None
                if not self._stale:
                    self._armed[self._index[id(ship_rule)]] = True

    def _lay_out(self) -> None:
        self._slots = np.array(sorted(self._ships), np.int64)
        self._capacities = np.array([self._ships[slot][0] for slot in self._slots])
        self._rules = [ship_rule for slot in self._slots for ship_rule in self._ships[slot][1]]
        self._index = {id(ship_rule): index for index, ship_rule in enumerate(self._rules)}
        self._columns = np.searchsorted(self._slots, np.array([ship_rule.slot for ship_rule in self._rules], np.int64))
        self._armed = np.array([ship_rule.awaiting is None for ship_rule in self._rules], bool)
        self.targets: set[str] = set()
        """Whatever the rules measure from, or would send a ship to."""
        tests = defaultdict(list)
        for index, ship_rule in enumerate(self._rules):
            for place, when in enumerate(ship_rule.rule["when"]):  # no test has a rule twice
                tests[when["field"], when.get("target"), when["op"], place].append((index, self._number(when)))
            named = (part.get("target") for part in (*ship_rule.rule["when"], *ship_rule.rule["then"]))
            self.targets.update(name for name in named if isinstance(name, str))
        self._tests = {}
        for key, pairs in tests.items():
            rules, values = map(np.array, zip(*pairs, strict=True))
            self._tests[key] = _Test(rules, self._columns[rules], values)
        self._stale = False

    def _number(self, when: dict[str, Any]) -> float:
        if when["field"] == "ship.body":
            return self._system.body(when["value"]).index
        return STATUSES.index(when["value"]) if when["field"] == "ship.status" else float(when["value"])
