"""Flying ahead on a copy of a ship, with the integrator that will fly the real one. Only its `errors` are missing."""

from typing import Any, NamedTuple

from perilune_automation.actor import Actor
from perilune_automation.command import Command, command_table
from perilune_automation.maneuver import Abort, Order, require_delta_v
from perilune_automation.records import Ending
from perilune_automation.ship import Ship, rows
from perilune_shared.dynamics.path import ONLY
from perilune_shared.dynamics.records import Attitude, Cause, Status, Table, new_ships
from perilune_shared.dynamics.transitions import obey
from perilune_shared.wire.messages import OrderRecord

_MOST_COMMANDS = 30_000
"""A rehearsal holds up its shard, so it is given up after this many: three and a half days of thrust."""


def twin_of(ship: Ship) -> Table:
    """A table of one `SHIP` record, coasting from this snapshot with its slew under way."""
    table = new_ships(1)
    twin = table[0]
    twin["status"], twin["body"], twin["vehicle"] = ship.status, ship.body.index, tuple(ship.vehicle)
    twin["now"] = (ship.time, ship.position, ship.velocity, ship.fuel, ship.delta_v)
    twin["command"]["attitude"], twin["command"]["direction"] = Attitude.DIRECTION, ship.pointing
    twin["slew"]["since"], twin["slew"]["rate"] = ship.time, ship.turning
    return table


class Trial:
    """A copy of a ship, to try commands on. `ship` is how it stands."""

    def __init__(self, ship: Ship) -> None:
        self.ship = ship
        self._table, self._system = twin_of(ship), ship.world.system

    def fly(self, command: Command) -> Ship:
        """Obey a command until it wakes the ship. It must have a `wake_time`."""
        assert command.wake_time is not None or command.is_instant
        until, table = max(command.wake_time or 0.0, self.ship.time), self._table
        obey(self._system.model.bodies, table, ONLY, command_table([command.packed()]))
        while True:
            self.ship = Ship(self.ship.dossier, next(rows(self._system.integrator.survey(table, ONLY, (until,)))))
            if self.ship.cause != Cause.LIFTOFF:
                return self.ship
            table["cause"] = Cause.NONE

    def coast(self, until: float) -> Ship:
        """To a time, from one sphere of influence to the next, unless it meets the ground first."""
        while self.ship.time < until and self.fly(Command(wake_time=until)).cause != Cause.CONTACT:
            if self.ship.status == Status.CRASHED:
                break
        return self.ship


class Rehearsal(NamedTuple):
    record: OrderRecord
    ship: Ship
    """As the order left it."""

    @property
    def completed(self) -> bool:
        return bool(self.record["outcome"] == "completed")

    @property
    def delta_v(self) -> float:
        return float(self.record["delta_v"])


def rehearse(order: Order, ship: Ship, bottomless: bool = False, **changes: Any) -> Rehearsal:
    """Fly an order to its end on a copy, forced, and with these changes to its keys.

    A `bottomless` copy weighs the same but is nearly all fuel, to find out how much an order would need.
    """
    vehicle, row = ship.vehicle, list(ship.row)
    if bottomless:
        vehicle = vehicle._replace(dry_mass=1e-3 * vehicle.dry_mass)
        row[11] = ship.mass - vehicle.dry_mass
    actor = Actor(ship.name, vehicle, ship.world, ship.dossier.targets)
    actor.give([{**order.as_table(), "force": True, "not_before": None, **changes}])
    trial = Trial(Ship(actor.dossier, row))
    for _ in range(_MOST_COMMANDS):
        command = actor.wake(trial.ship.row, [])
        if not actor.open_orders:
            return Rehearsal(actor.history[-1], trial.ship)
        trial.fly(command)
    days, spent = (trial.ship.time - ship.time) / 86_400.0, trial.ship.delta_v - ship.delta_v
    reason = f"it is unfinished after {days:,.1f} days and {spent:,.0f} m/s; force = true flies it regardless"
    actor.cancel(None, Ending("aborted", "insufficient_thrust", reason), trial.ship.time, [])
    actor.wake(trial.ship.row, [])
    return Rehearsal(actor.history[-1], trial.ship)


def require_success(order: Order, ship: Ship, **changes: Any) -> None:
    """Refuse an order that fails in rehearsal, saying how much fuel it would take if that is what it lacks."""
    rehearsal = rehearse(order, ship, **changes)
    if rehearsal.completed:
        return
    code, reason = rehearsal.record["reason_code"], rehearsal.record["reason"]
    if code == "fuel_empty":
        if (ample := rehearse(order, ship, bottomless=True, **changes)).completed:
            require_delta_v(order, ship, ample.delta_v)
        raise Abort("insufficient_fuel", f"needs more than the {ship.delta_v_left:,.0f} m/s that it has")
    code = "insufficient_thrust" if code in ("crashed", "fell_back") else code
    raise Abort(code, f"with {ship.max_acceleration:.3g} m/s² of thrust it is predicted to fail: {reason}")
