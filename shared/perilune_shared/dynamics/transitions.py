"""The instants at which a ship's state jumps: a step is accepted, an event takes effect, or a command is obeyed."""

import math

from perilune_shared.dynamics.attitude import commanded_direction, ground_velocity, rotation_between, slew_error, turned
from perilune_shared.dynamics.forces.thrust import is_powered, misaligned, true_exhaust_speed
from perilune_shared.dynamics.motion import state_about
from perilune_shared.dynamics.probe import Point, point_of, store_point
from perilune_shared.dynamics.records import CRASH_SPEED, Attitude, Cause, Model, Plan, Record, Status, Table
from perilune_shared.jit import jitable, kernel
from perilune_shared.orbits.tracker import Tracker, track
from perilune_shared.orbits.vectors import ZERO, Vector, add, along, dot, norm, reject, scale, store, sub, unit, vector


@jitable
def thrust_axis(ship: Record, body: Record, point: Point) -> tuple[Vector, Vector]:
    """Where the ship points, and the angular velocity of its slew."""
    error, rate = slew_error(ship, point.time)
    return turned(commanded_direction(ship, body, point.time, point.position, point.velocity), error), rate


@jitable
def tracked_to(ship: Record, point: Point) -> Tracker:
    tracker, now = Tracker(ship.tracker.swept, ship.tracker.lap_time, ship.tracker.period), point_of(ship.now)
    if ship.status == Status.LANDED or ship.status == Status.CRASHED:
        return tracker
    return track(tracker, now.time, now.position, now.velocity, point.time, point.position, point.velocity)


@jitable
def _start_slew(ship: Record, body: Record, axis: Vector, rate: Vector) -> None:
    """Carry the axis and its motion over to a command, or a frame, that has just changed."""
    now = point_of(ship.now)
    ship.slew.since = now.time
    wanted = commanded_direction(ship, body, now.time, now.position, now.velocity)
    store(ship.slew.error, rotation_between(wanted, axis))
    store(ship.slew.rate, reject(rate, wanted))


@jitable
def _shut_down(ship: Record) -> None:
    ship.command.throttle = 0.0
    store(ship.command.translation, ZERO)


@jitable
def _restart_tracker(ship: Record) -> None:
    ship.tracker.swept, ship.tracker.lap_time, ship.tracker.period = 0.0, ship.now.time, math.nan


@jitable
def _meet_ground(ship: Record, body: Record) -> None:
    up = unit(vector(ship.now.position))
    site = scale(body.radius, up)
    slip = sub(vector(ship.now.velocity), ground_velocity(body, site))
    ship.contact_speed[0], ship.contact_speed[1] = -dot(slip, up), norm(reject(slip, up))
    ship.status = Status.CRASHED.value if norm(slip) > CRASH_SPEED else Status.LANDED.value
    store(ship.now.position, site)
    store(ship.now.velocity, ground_velocity(body, site))
    _shut_down(ship)
    ship.command.attitude = Attitude.LOCAL_VERTICAL.value
    _start_slew(ship, body, up, ZERO)


@jitable
def _change_body(model: Model, ship: Record) -> None:
    now, command = point_of(ship.now), ship.command
    axis, rate = thrust_axis(ship, model.bodies[ship.body], now)
    position, velocity = state_about(model, ship.body, ship.next_body, now.time)
    store(ship.now.position, add(now.position, position))
    store(ship.now.velocity, add(now.velocity, velocity))
    if command.attitude != Attitude.PRIMER:
        store(command.direction, along(vector(command.direction), now.time - ship.slew.since, vector(command.turn)))
    if command.attitude == Attitude.TARGET_RETROGRADE:
        store(command.direction, add(vector(command.direction), velocity))
    ship.body, ship.step = ship.next_body, 0.0
    _start_slew(ship, model.bodies[ship.body], axis, rate)
    _restart_tracker(ship)


@jitable
def accept_step(model: Model, ship: Record) -> None:
    """Move the ship to the end of its planned step, and let whatever ended the step take effect."""
    end = point_of(ship.next)
    ship.tracker.swept, ship.tracker.lap_time, ship.tracker.period = tracked_to(ship, end)
    store_point(ship.now, end)
    ship.planned, ship.cause, ship.step = Plan.NONE.value, ship.next_cause, ship.next_step
    if ship.cause == Cause.CONTACT:
        _meet_ground(ship, model.bodies[ship.body])
    elif ship.cause == Cause.LIFTOFF:
        ship.status = Status.FLYING.value
        _restart_tracker(ship)
    elif ship.cause == Cause.SOI:
        _change_body(model, ship)
    if ship.now.fuel < 0.0 or ship.cause == Cause.FUEL_EMPTY:
        ship.now.fuel, ship.step = 0.0, 0.0
        _shut_down(ship)


@jitable
def _apply_impulse(ship: Record, impulse: Vector) -> None:
    """By the rocket equation, and as far as the fuel goes."""
    now, exhaust_speed = ship.now, true_exhaust_speed(ship)
    ship.cause = Cause.SERVED.value
    if now.fuel <= 0.0:
        return
    if ship.status == Status.LANDED:
        _restart_tracker(ship)
    mass = ship.vehicle.dry_mass + now.fuel
    size = min(norm(impulse), exhaust_speed * math.log(mass / ship.vehicle.dry_mass))
    store(now.velocity, along(vector(now.velocity), size, misaligned(ship, unit(impulse))))
    now.fuel = max(0.0, now.fuel + mass * math.expm1(-size / exhaust_speed)) if size == norm(impulse) else 0.0
    now.delta_v += size
    ship.status, ship.step = Status.FLYING.value, 0.0


@kernel
def obey(bodies: Table, ships: Table, slots: Table, commands: Table) -> None:
    """Give each of these stopped ships its command, and let it go on. A wreck heeds only the time to wake."""
    for k in range(len(slots)):
        ship = ships[slots[k]]
        body, command, was_powered = bodies[ship.body], ship.command, is_powered(ship)
        ship.planned, ship.cause = Plan.NONE.value, Cause.NONE.value
        if ship.status == Status.CRASHED:
            command.wake_time = commands[k].wake_time
            continue
        axis, rate = thrust_axis(ship, body, point_of(ship.now))
        ship.command = commands[k]
        if norm(vector(command.impulse)) > 0.0:
            _apply_impulse(ship, vector(command.impulse))
            store(command.impulse, ZERO)
        if command.attitude == Attitude.HOLD:
            command.attitude = Attitude.DIRECTION.value
            store(command.direction, axis)
            store(command.turn, ZERO)
        command.throttle = min(max(command.throttle, ship.vehicle.min_throttle), 1.0) if command.throttle > 0.0 else 0.0
        translation = vector(command.translation)
        store(command.translation, scale(1.0 / max(norm(translation), 1.0), translation))
        if ship.now.fuel <= 0.0:
            _shut_down(ship)
        if is_powered(ship) and ship.status == Status.DOCKED:
            ship.status = Status.FLYING.value
        if is_powered(ship) != was_powered:
            ship.step = 0.0
        _start_slew(ship, body, axis, rate)
