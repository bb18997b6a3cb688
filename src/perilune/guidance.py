"""What a maneuver is written with. The built-in maneuvers use these same parts."""

from perilune_automation.command import Command
from perilune_automation.maneuver import Abort, Done, Goto, Maneuver, Order, Outcome, Phase, Start, require_delta_v
from perilune_automation.prediction import Trial
from perilune_automation.registry import register
from perilune_automation.ship import Ship
from perilune_shared.dynamics.records import Attitude, Cause, Status
from perilune_shared.orbits.vectors import Vector
from perilune_shared.world.quantities import Angle, Duration, Length, Mass, Number, Speed

__all__ = [
    "Abort",
    "Angle",
    "Attitude",
    "Cause",
    "Command",
    "Done",
    "Duration",
    "Goto",
    "Length",
    "Maneuver",
    "Mass",
    "Number",
    "Order",
    "Outcome",
    "Phase",
    "Ship",
    "Speed",
    "Start",
    "Status",
    "Trial",
    "Vector",
    "register",
    "require_delta_v",
]
