"""What the main engine and the thrusters really do, errors included."""

from perilune_shared.dynamics.attitude import commanded_direction, slew_error, turned
from perilune_shared.dynamics.records import Record
from perilune_shared.jit import inlined, jitable
from perilune_shared.orbits.vectors import Vector, blend, cross, dot, norm, scale, unit, vector

_MISALIGNMENT_REFERENCE: Vector = (0.36, 0.48, 0.8)
"""Ships have no roll angle, so a pointing error leans the thrust away from this arbitrary direction."""


@inlined
def is_powered(ship: Record) -> bool:
    translation = vector(ship.command.translation)
    return bool(ship.command.throttle > 0.0 or dot(translation, translation) > 0.0)


@jitable
def misaligned(ship: Record, axis: Vector) -> Vector:
    if ship.errors.pointing == 0.0:
        return axis
    return turned(axis, scale(ship.errors.pointing, unit(cross(_MISALIGNMENT_REFERENCE, axis))))


@jitable
def true_exhaust_speed(ship: Record) -> float:
    return float(ship.vehicle.exhaust_speed * (1.0 + ship.errors.isp))


@jitable
def propulsion(
    ship: Record, body: Record, time: float, position: Vector, velocity: Vector
) -> tuple[Vector, float, float]:
    """The force of engine and thrusters together, the sum of their magnitudes, and the fuel used per second."""
    vehicle, translation = ship.vehicle, vector(ship.command.translation)
    wanted = commanded_direction(ship, body, time, position, velocity)
    axis = turned(wanted, slew_error(ship, time)[0])
    main = vehicle.thrust * (1.0 + ship.errors.thrust) * ship.command.throttle * max(0.0, dot(axis, wanted))
    rcs = vehicle.rcs_thrust * norm(translation)
    flow = (main / true_exhaust_speed(ship) if main else 0.0) + (rcs / vehicle.rcs_exhaust_speed if rcs else 0.0)
    return blend(main, misaligned(ship, axis), vehicle.rcs_thrust, translation), main + rcs, flow
