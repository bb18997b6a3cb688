"""Brings automation's part of a checkpoint up to the present format."""

import struct
from typing import Any

import numpy as np

from perilune_shared.dynamics.records import SNAPSHOT
from perilune_shared.orbits.vectors import ZERO

Stored = dict[str, Any]


def migrate_automation(saved: Stored, written_in: int) -> Stored:
    """A maneuver's own state is left as it is, since each maneuver has a version of its own."""
    return _from_format_1(saved) if written_in == 1 else saved


def _from_format_1(saved: Stored) -> Stored:
    """Format 1 kept a maneuver's state by position and with no version, which makes it version 1 with no fields."""
    return {
        **saved,
        "fields": {},
        "actors": [[slot, _actor(actor)] for slot, actor in saved["actors"]],
        "rules": [
            {"slot": slot, "capacity": capacity, "rules": [{"rule": rule, "awaiting": ids} for rule, ids in rules]}
            for slot, capacity, rules in saved["rules"]
        ],
    }


def _actor(actor: Stored) -> Stored:
    names = ("outcome", "reason_code", "reason", "details")
    return {
        **{key: actor[key] for key in ("history", "queue", "given")},
        "running": actor["progress"] and _order(**actor["progress"], is_restarting=actor["restarting"]),
        "mailbox": {
            order: {"time": time, **dict(zip(names, ending, strict=True))}
            for order, (time, ending) in actor["mailbox"].items()
        },
        "steering": {"attitude": actor["attitude"][0], "direction": actor["attitude"][1], "turn": ZERO},
    }


def _order(log: Stored, state: bytes | None, is_restarting: bool) -> Stored:
    progress = {key: log[key] for key in ("started", "delta_v_before", "phases", "resolved")}
    thinking = log["thinking_about"] and {
        "snapshot": np.frombuffer(struct.pack("4q20d", *log["thinking_about"]), SNAPSHOT),
        "target": log["thinking_of"],
        "missed_news": log["missed_news"],
    }
    execution = {"order": log["table"], "version": 1, "progress": progress, "phase": log["step"], "state": state}
    execution |= {"deadline": log["deadline"], "transitions": log["transitions"], "thinking": thinking}
    counts = {key: log[key] for key in ("table", "failures", "last_look", "hurried_looks")}
    planning = {"decisions": 0, "planning_time": 0.0, "time_slipped": 0.0, "missed_news": False, "pending": None}
    order_state = {**counts, "is_restarting": is_restarting}
    return {"state": order_state, "progress": progress, "execution": execution, "planning": planning}
