"""The named columns that the kernel works on: bodies, ships, commands and what is reported of them."""

import math
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Record = Any
"""One row of a structured array. Kernels read its columns as attributes."""
Table = NDArray[Any]
"""A structured array."""

G0 = 9.80665
CRASH_SPEED = 10.0
MOST_BODIES = 64
MOST_LAYERS = 32


class Status(IntEnum):
    FLYING = 0
    LANDED = 1
    DOCKED = 2
    CRASHED = 3


class Attitude(IntEnum):
    """Where the thrust axis is told to point."""

    HOLD = 0
    DIRECTION = 1
    PROGRADE = 2
    RETROGRADE = 3
    NORMAL = 4
    ANTINORMAL = 5
    RADIAL = 6
    ANTIRADIAL = 7
    LOCAL_VERTICAL = 8
    SURFACE_RETROGRADE = 9
    TARGET_RETROGRADE = 10
    PRIMER = 11
    """The way that most quickly raises a weighted sum of the orbit's angular momentum and eccentricity vectors."""


class Cause(IntEnum):
    """Why a ship has stopped short of where it was being taken."""

    NONE = 0
    CONTACT = 1
    LIFTOFF = 2
    FUEL_EMPTY = 3
    ALTITUDE = 4
    APOAPSIS = 5
    PERIAPSIS = 6
    ANOMALY = 7
    BEARING = 8
    DELTA_V = 9
    SOI = 10
    TIME = 11
    SERVED = 12
    """Its command asked for something instantaneous, such as an impulse, and that is done."""
    NEWS = 13
    """Something happened at a tick boundary: its first order, a live order, a rule, or its target's maneuver."""


class Plan(IntEnum):
    """How far a ship's next step has been worked out."""

    NONE = 0
    READY = 1
    UNSEARCHED = 2
    """It may yet be cut short by an event. No ship leaves the kernel in this state."""


def _columns(*columns: tuple[Any, ...]) -> np.dtype[Any]:
    return np.dtype(list(columns), align=True)


SERIES = _columns(("sign", "f8"), ("start", "f8"), ("span", "f8"), ("offset", "i8"), ("terms", "i8"), ("count", "i8"))
"""One SPK segment: `count` Chebyshev records of `span` seconds each, the first at `start` seconds from the epoch."""

BODY = _columns(
    ("parent", "i8"),  # −1 for the root
    ("depth", "i8"),
    ("mu", "f8"),
    ("radius", "f8"),
    ("soi", "f8"),
    ("nearest", "f8"),  # the bounds of its distance from its parent
    ("farthest", "f8"),
    # About its parent it follows a signed sum of Chebyshev series or, with none, a conic from its state at the epoch.
    ("series_count", "i8"),
    ("first_series", "i8"),
    ("position", "f8", 3),
    ("velocity", "f8", 3),
    ("pole", "f8", 3),
    ("spin", "f8"),
    ("j2_area", "f8"),  # J2 times the square of its reference radius
    # Layer k of the air starts at altitude base[k]; the last base is the ceiling.
    ("layers", "i8"),
    ("layer_base", "f8", MOST_LAYERS),
    ("layer_density", "f8", MOST_LAYERS),
    ("layer_shape", "f8", (MOST_LAYERS, 3)),  # x above the base, the density has changed by exp(a·x + b·x² + c·x³)
    # The other bodies, by the distance from this one beyond which each one's pull counts.
    ("perturber", "i8", MOST_BODIES),
    ("perturber_reach", "f8", MOST_BODIES),
    ("perturber_span", "f8", MOST_BODIES),  # over twice this time, its path about this one is as good as a quintic
)


class Model(NamedTuple):
    """A system of bodies, as the kernel reads it."""

    bodies: Table
    series: Table
    coefficients: NDArray[np.float64]


VEHICLE = _columns(
    ("dry_mass", "f8"),
    ("fuel_capacity", "f8"),
    ("thrust", "f8"),
    ("exhaust_speed", "f8"),
    ("min_throttle", "f8"),
    ("rcs_thrust", "f8"),
    ("rcs_exhaust_speed", "f8"),
    ("settling_time", "f8"),  # zero: it aligns at once
    ("drag_area", "f8"),
)

ERRORS = _columns(("thrust", "f8"), ("isp", "f8"), ("pointing", "f8"))
"""How the real engine differs from its vehicle's. Guidance is never told."""

COMMAND = _columns(
    ("attitude", "i8"),
    # DIRECTION points along direction + turn·t. For TARGET_RETROGRADE that is the target's velocity.
    # For PRIMER, they are the weights on the angular momentum and on the eccentricity.
    ("direction", "f8", 3),
    ("turn", "f8", 3),
    ("throttle", "f8"),
    ("translation", "f8", 3),  # a fraction of the RCS thrust, on ICRF axes
    ("impulse", "f8", 3),
    # The ship stops at the first of these. NaN is no condition.
    ("wake_time", "f8"),
    ("wake_altitude", "f8"),
    ("wake_apoapsis", "f8"),  # radii
    ("wake_periapsis", "f8"),
    ("wake_anomaly", "f8"),
    ("wake_bearing", "f8", 3),  # on passing this direction from the body's centre
    ("wake_delta_v", "f8"),  # a reading of the ship's running total
)

STATE = _columns(("time", "f8"), ("position", "f8", 3), ("velocity", "f8", 3), ("fuel", "f8"), ("delta_v", "f8"))

SLEW = _columns(("since", "f8"), ("error", "f8", 3), ("rate", "f8", 3))
"""The rotation from the commanded direction to the thrust axis, and its rate, when the command was given."""

TRACKER = _columns(("swept", "f8"), ("lap_time", "f8"), ("period", "f8"))

SHIP = _columns(
    ("status", "i8"),
    ("body", "i8"),
    ("cause", "i8"),
    ("step", "f8"),  # the length of step to try next; zero before the first
    ("now", STATE),  # where its last step ended
    ("planned", "i8"),  # a `Plan`: how far the step after that has been worked out
    ("next", STATE),
    ("next_cause", "i8"),
    ("next_body", "i8"),
    ("next_step", "f8"),  # what `step` becomes once the planned step is taken
    ("command", COMMAND),
    ("slew", SLEW),
    ("tracker", TRACKER),
    ("contact_speed", "f8", 2),  # downward and across the ground, when it last met it
    ("vehicle", VEHICLE),
    ("errors", ERRORS),
)

SNAPSHOT = _columns(
    ("slot", "i8"),  # the ship's row in its shard
    ("status", "i8"),
    ("body", "i8"),
    ("cause", "i8"),
    ("time", "f8"),
    ("position", "f8", 3),
    ("velocity", "f8", 3),
    ("fuel", "f8"),
    ("delta_v", "f8"),
    ("pointing", "f8", 3),
    ("turning", "f8", 3),  # the slew's angular velocity
    ("throttle", "f8"),
    ("contact_speed", "f8", 2),
    ("revolutions", "f8"),
    ("period", "f8"),
)

SEGMENT = _columns(
    ("slot", "i8"),
    ("status", "i8"),
    ("body", "i8"),
    ("throttle", "f8"),
    ("time", "f8", 2),
    ("position", "f8", (2, 3)),
    ("velocity", "f8", (2, 3)),
    ("acceleration", "f8", (2, 3)),
    ("fuel", "f8", 2),
)
"""Both ends of one step, which fix a quintic. A ship's later segment replaces its earlier ones from its start on."""


def idle_commands(count: int, attitude: Attitude = Attitude.HOLD) -> Table:
    """Commands with the engine off and nothing to wake for."""
    commands = np.zeros(count, COMMAND)
    commands["attitude"] = attitude
    for column in COMMAND.names or ():
        if column.startswith("wake_"):
            commands[column] = math.nan
    return commands


_NEW_SHIP = np.zeros(1, SHIP)
_NEW_SHIP["command"] = idle_commands(1, Attitude.PROGRADE)
_NEW_SHIP["tracker"]["period"] = math.nan


def new_ships(count: int) -> Table:
    """Ships that coast pointing prograde, yet to be given a vehicle and a place."""
    return np.frombuffer(bytearray(_NEW_SHIP.tobytes()) * count, SHIP)
