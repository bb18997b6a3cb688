"""Small worlds and single ships, for flying the kernel with no scenario and no workers."""

import math
from datetime import UTC, datetime
from functools import cache

import numpy as np

from perilune_shared.dynamics.records import Attitude, Status, idle_commands, new_ships
from perilune_shared.dynamics.transitions import obey
from perilune_shared.orbits.elements import elements_to_state
from perilune_shared.world.bodies import Body
from perilune_shared.world.ephemeris import open_ephemeris
from perilune_shared.world.epoch import barycentric_time
from perilune_shared.world.solar import solar_system
from perilune_shared.world.system import System

EARTH_MU, EARTH_RADIUS = 3.986004418e14, 6_378_137.0
LUNA_MU, LUNA_RADIUS = 4.9028e12, 1_737_400.0
EPOCH = barycentric_time(datetime(2026, 1, 1, tzinfo=UTC))
ONLY = np.zeros(1, np.int64)

VEHICLE = {
    "dry_mass": 2_000.0,
    "fuel_capacity": 3_000.0,
    "thrust": 20_000.0,
    "exhaust_speed": 3_000.0,
    "rcs_thrust": 400.0,
    "rcs_exhaust_speed": 2_000.0,
}


def lone(mu=EARTH_MU, radius=EARTH_RADIUS, **traits):
    """A world of one body."""
    return System([Body("Lone", 0, None, mu, radius, **traits)])


def still_luna(**traits):
    return lone(LUNA_MU, LUNA_RADIUS, **traits)


def deep_space():
    """Gravity too weak to measure."""
    return lone(1e-3, 1.0)


@cache
def solar(j2=True, air=True):
    bodies = solar_system(EPOCH, j2, air)
    return System(bodies, open_ephemeris(None, [segment for body in bodies for segment in body.segments], EPOCH))


def fleet(body, positions, velocities, **vehicle):
    """Ships with full tanks, coasting from these states at the epoch."""
    ships = new_ships(len(positions))
    ships["body"], ships["now"]["position"], ships["now"]["velocity"] = body.index, positions, velocities
    for column, value in (VEHICLE | vehicle).items():
        ships["vehicle"][column] = value
    ships["now"]["fuel"] = ships["vehicle"]["fuel_capacity"]
    return ships


class Flight:
    """One ship in a world."""

    def __init__(self, system, position, velocity, body=None, **vehicle):
        self.system = system
        self.ships = fleet(system.body(body) if body else system.bodies[0], [position], [velocity], **vehicle)

    @classmethod
    def in_orbit(cls, system, a, e=0.0, inclination=0.0, anomaly=0.0, body=None, **vehicle):
        mu = (system.body(body) if body else system.bodies[0]).mu
        return cls(system, *elements_to_state(mu, a * (1 - e * e), e, inclination, 0, 0, anomaly), body, **vehicle)

    @classmethod
    def landed(cls, system, latitude=0.0, body=None, **vehicle):
        ground = system.body(body) if body else system.bodies[0]
        site = ground.site(latitude, 0.0, 0.0)
        flight = cls(system, site, ground.ground_velocity(site), body, **vehicle)
        flight.ships["status"], flight.ships["command"]["attitude"] = Status.LANDED, Attitude.LOCAL_VERTICAL
        return flight

    def command(self, attitude=Attitude.HOLD, **columns):
        commands = idle_commands(1, attitude)
        for column, value in columns.items():
            commands[column] = value
        obey(self.system.model.bodies, self.ships, ONLY, commands)
        return self

    def to(self, time):
        """The snapshot at this time, or at whatever stops the ship first."""
        return self.system.integrator.survey(self.ships, ONLY, [time])[0, 0]

    def resume(self):
        self.ships["cause"] = 0
        return self

    def poke(self, time):
        """Stop the ship at a time that it has been advanced to."""
        self.ships["command"]["wake_time"], self.ships["planned"] = time, 0
        return self.to(time)


def length(vector):
    return math.hypot(*vector)


def angle(a, b):
    return math.atan2(length(np.cross(a, b)), np.dot(a, b))
