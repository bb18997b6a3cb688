"""An order's record, as results and `status` show it."""

from typing import Any, NamedTuple

from perilune_automation.guidance.maneuver import Progress
from perilune_automation.guidance.ship import Ship
from perilune_shared.wire.messages import OrderRecord


class Ending(NamedTuple):
    outcome: str
    reason_code: str | None = None
    reason: str | None = None
    details: dict[str, Any] | None = None


def unstarted_record(table: dict[str, Any], ending: Ending, time: float | None = None) -> OrderRecord:
    return {
        "id": table["id"],
        "type": table["type"],
        "outcome": ending.outcome,
        "reason_code": ending.reason_code,
        "reason": ending.reason,
        "phase": None,
        "status_text": ending.outcome.capitalize() + (f" — {ending.reason}" if ending.reason else ""),
        "started": None,
        "ended": time,
        "delta_v": 0.0,
        "phases": [],
        "end_state": None,
        "details": ending.details or {},
        "parameters": {key: value for key, value in table.items() if key not in ("id", "type")},
    }


def started_record(table: dict[str, Any], progress: Progress, ending: Ending, ship: Ship) -> OrderRecord:
    running = ending.outcome == "running"
    record = unstarted_record(table, ending, None if running else ship.time)
    record["phase"], record["phases"] = progress.phases[-1] if progress.phases else None, list(progress.phases)
    record["started"], record["delta_v"] = progress.started, ship.delta_v - progress.delta_v_before
    if not running:
        place = {"position": list(ship.position), "velocity": list(ship.velocity)}
        record["end_state"] = {"body": ship.body.name, **place, "fuel": ship.fuel}
    return record | {key: value for key, value in progress.resolved.items() if key not in record}
