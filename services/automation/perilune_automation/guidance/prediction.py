"""Flying ahead on a copy of a ship, with the integrator that will fly the real one. Only its `errors` are missing."""

import numpy as np
from numpy.typing import ArrayLike

from perilune_automation.guidance.burns import Burn, fly_burn
from perilune_automation.guidance.command import LONGEST_BLIND_BURN, Attitude, Command, command_table
from perilune_automation.guidance.ship import Cause, Ship, Status, rows
from perilune_shared.dynamics.path import ONLY
from perilune_shared.dynamics.records import Table, new_ships
from perilune_shared.dynamics.transitions import obey


def twin_of(ship: Ship) -> Table:
    """A table of one `SHIP` record, coasting from this snapshot with its slew under way."""
    table = new_ships(1)
    twin = table[0]
    twin["status"], twin["body"], twin["vehicle"] = ship.status, ship.body.index, tuple(ship.vehicle)
    twin["now"] = (ship.time, ship.position, ship.velocity, ship.fuel, ship.delta_v)
    twin["command"]["attitude"], twin["command"]["direction"] = Attitude.DIRECTION, ship.pointing
    twin["slew"]["since"], twin["slew"]["rate"] = ship.time, ship.turning
    return table


def survey(ship: Ship, times: ArrayLike) -> Table:
    """Snapshots of the coasting ship at these times, as far as it stays aloft about this body."""
    path = ship.world.system.integrator.survey(twin_of(ship), ONLY, times)[:, 0]
    return np.ascontiguousarray(path[path["cause"] == Cause.NONE])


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
            self.ship = Ship(self.ship.context, next(rows(self._system.integrator.survey(table, ONLY, (until,)))))
            if self.ship.cause != Cause.LIFTOFF:
                return self.ship
            table["cause"] = Cause.NONE

    def burn(self, burn: Burn) -> Ship:
        """Coast to a burn and fly it to its end, or until the ship is dry or down."""
        while self.ship.fuel > 0.0 and self.ship.cause != Cause.CONTACT:
            burn, command = fly_burn(burn, self.ship)
            if command is None:
                break
            self.fly(command._replace(wake_time=command.wake_time or self.ship.time + LONGEST_BLIND_BURN))
        return self.ship

    def coast(self, until: float) -> Ship:
        """Coast to a time, from one sphere of influence to the next, unless the ship meets the ground first."""
        while self.ship.time < until and self.fly(Command(wake_time=until)).cause != Cause.CONTACT:
            if self.ship.status == Status.CRASHED:
                break
        return self.ship
