"""What a maneuver is written with. The built-in maneuvers use these same parts."""

from perilune_automation.guidance.burns import Along, Burn, Inertial, Piecewise, fly_burn, plan_burn
from perilune_automation.guidance.command import Attitude, Command
from perilune_automation.guidance.engine import EngineEstimate
from perilune_automation.guidance.execution import Execution
from perilune_automation.guidance.keys import Angle, BodyName, Duration, Length, Mass, Name, Number, Speed
from perilune_automation.guidance.maneuver import (
    Abort,
    Done,
    Goto,
    Maneuver,
    Order,
    Outcome,
    Phase,
    Progress,
    Start,
    require_delta_v,
)
from perilune_automation.guidance.points import Point, locate
from perilune_automation.guidance.prediction import Trial
from perilune_automation.guidance.rehearsal import Rehearsal, TrajectoryPlan, rehearse, require_success
from perilune_automation.guidance.ship import Body, Cause, Ship, Status
from perilune_automation.guidance.targeter import Failure, Objective, Solution, Variable, target
from perilune_automation.runtime.registry import register
from perilune_shared.orbits import vectors
from perilune_shared.orbits.anomaly import time_to_anomaly, time_to_apsides
from perilune_shared.orbits.elements import apsides, eccentricity_vector, orbit_normal, orbital_period
from perilune_shared.orbits.formulae import (
    apsis_speed,
    circular_period,
    circular_speed,
    half_period,
    hohmann,
    hyperbolic_velocity,
)
from perilune_shared.orbits.kepler import propagate
from perilune_shared.orbits.lambert import lambert
from perilune_shared.orbits.vectors import Vector

__all__ = [
    "Abort",
    "Along",
    "Angle",
    "Attitude",
    "Body",
    "BodyName",
    "Burn",
    "Cause",
    "Command",
    "Done",
    "Duration",
    "EngineEstimate",
    "Execution",
    "Failure",
    "Goto",
    "Inertial",
    "Length",
    "Maneuver",
    "Mass",
    "Name",
    "Number",
    "Objective",
    "Order",
    "Outcome",
    "Phase",
    "Piecewise",
    "Point",
    "Progress",
    "Rehearsal",
    "Ship",
    "Solution",
    "Speed",
    "Start",
    "Status",
    "TrajectoryPlan",
    "Trial",
    "Variable",
    "Vector",
    "apsides",
    "apsis_speed",
    "circular_period",
    "circular_speed",
    "eccentricity_vector",
    "fly_burn",
    "half_period",
    "hohmann",
    "hyperbolic_velocity",
    "lambert",
    "locate",
    "orbit_normal",
    "orbital_period",
    "plan_burn",
    "propagate",
    "register",
    "rehearse",
    "require_delta_v",
    "require_success",
    "target",
    "time_to_anomaly",
    "time_to_apsides",
    "vectors",
]
