"""Makes the integrator's steps into a trail that has no gaps and is good to a metre. It only ever flies copies."""

import math

import numpy as np

from perilune_shared.dynamics.control import LONGEST_STEP
from perilune_shared.dynamics.flight import Integrator
from perilune_shared.dynamics.records import SEGMENT, Cause, Status, Table, idle_commands
from perilune_shared.wire.segments import interpolate
from perilune_shared.world.groups import Numbers

_TOLERANCE = 0.2
"""The error that is allowed, in metres, half way along a segment, where a quintic is at its worst."""
_GAIN_OF_HALVING = 32.0
"""Halving a segment divides its error by at least this. In the limit it divides it by 2⁶."""
_BRIEF = 16.0
"""A step under thrust is never too long if it lasts at most this many seconds."""


def traced(integrator: Integrator, ships: Table, slots: Numbers, until: float) -> Table:
    """Take ships to a time, and return their trail."""
    commands = ships["command"]
    powered = np.sort(slots[(commands["throttle"][slots] > 0.0) | commands["translation"][slots].any(axis=1)])
    before = ships[powered]  # whatever stops one of these may also change its command
    segments = integrator.trace(ships, slots, until)
    if not (under_power := np.isin(segments["slot"], powered)).any():
        return _refined(integrator, ships, segments)
    burns = segments[under_power]
    burns["slot"] = np.searchsorted(powered, burns["slot"])
    burns = _refined(integrator, before, burns)
    burns["slot"] = powered[burns["slot"]]
    return np.concatenate([_refined(integrator, ships, segments[~under_power]), burns])


def _refined(integrator: Integrator, ships: Table, segments: Table) -> Table:
    """Halve the steps that are too long for one quintic. The ships have the commands that they took those under."""
    is_brief_burn = (segments["fuel"][:, 0] != segments["fuel"][:, 1]) & (np.diff(segments["time"])[:, 0] <= _BRIEF)
    doubtful = np.flatnonzero((_beyond_a_cubic(segments) > _TOLERANCE) & ~is_brief_burn)
    while len(doubtful):
        halves = _first_halves(integrator, ships, segments[doubtful])
        guess, _ = interpolate(segments[doubtful], halves["time"][:, 1])
        error = np.linalg.norm(guess - halves["position"][:, 1], axis=1)
        coarse = (error > _TOLERANCE) & (error > 1e-14 * np.linalg.norm(guess, axis=1))
        copies = np.ones(len(segments), np.int64)
        copies[doubtful[coarse]] = 2
        segments, first = np.repeat(segments, copies), doubtful[coarse] + np.arange(np.count_nonzero(coarse))
        for column in ("time", "position", "velocity", "acceleration", "fuel"):
            segments[column][first, 1] = segments[column][first + 1, 0] = halves[column][coarse, 1]
        again = first[error[coarse] > _GAIN_OF_HALVING * _TOLERANCE]
        doubtful = np.sort(np.concatenate([again, again + 1]))
    return segments


def untraced_segments(integrator: Integrator, ships: Table, slots: Numbers, times: Table) -> Table:
    """What the integrator will not trace of these ships, each from its own time on.

    That is the rest of a step that is already planned, and a stay on the ground, whose segment has no end. Any other
    ship gets a segment of no length, which says where it is.
    """
    copies, rows = ships[slots], np.arange(len(slots))
    planned = (copies["planned"] != 0) & (copies["cause"] == Cause.NONE)
    segments = np.zeros(len(slots), SEGMENT)
    segments["slot"], segments["status"], segments["body"] = slots, copies["status"], copies["body"]
    segments["throttle"] = copies["command"]["throttle"]
    for time in np.unique(times[planned | (copies["now"]["time"] < times)]):
        seen = integrator.survey(ships[slots[times == time]], rows[: np.count_nonzero(times == time)], (time,))[0]
        for column in ("time", "position", "velocity", "fuel"):
            copies["now"][column][times == time] = seen[column]
    for column in ("time", "position", "velocity", "fuel"):
        segments[column] = copies["now"][column][:, None]
    segments["time"][np.isin(copies["status"], (Status.LANDED, Status.CRASHED)), 1] = math.inf
    if not planned.any():
        return segments
    rests = _steps_to(integrator, copies[planned], copies["next"]["time"][planned])
    rests["slot"] = slots[planned][rests["slot"]]
    return np.concatenate([segments, _refined(integrator, ships, rests)])


def _beyond_a_cubic(segments: Table) -> Table:
    """How far the accelerations move the middle of each segment. The quintic's own error is much less."""
    h, velocity, acceleration = np.diff(segments["time"]), segments["velocity"], segments["acceleration"]
    shift = h * (h * (acceleration[:, 0] + acceleration[:, 1]) / 64.0 - (velocity[:, 1] - velocity[:, 0]) / 32.0)
    return np.asarray(np.abs(shift).max(axis=1))


def _first_halves(integrator: Integrator, ships: Table, segments: Table) -> Table:
    copies = ships[segments["slot"]]
    copies["status"], copies["body"] = segments["status"], segments["body"]
    copies["command"][segments["fuel"][:, 0] == segments["fuel"][:, 1]] = idle_commands(1)
    for column in ("time", "position", "velocity", "fuel"):
        copies["now"][column] = segments[column][:, 0]
    halves, steps = segments.copy(), _steps_to(integrator, copies, segments["time"].mean(axis=1))
    halves[steps["slot"]] = steps
    return halves


def _steps_to(integrator: Integrator, copies: Table, times: Table) -> Table:
    """Trace each copy to its own time, which is within one step."""
    copies["command"]["wake_time"], copies["step"] = times, LONGEST_STEP
    copies["planned"], copies["cause"] = 0, Cause.NONE
    return integrator.trace(copies, np.arange(len(copies)), float(times.max()))
