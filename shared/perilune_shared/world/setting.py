"""The part of a scenario that never changes: its clock, its bodies and its classes of ship."""

import json
import math
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Annotated, Any, Literal

from pydantic import Field

from perilune_shared.dynamics.records import MOST_BODIES
from perilune_shared.world.classes import BUILT_IN_CLASSES, ShipClass
from perilune_shared.world.ephemeris import open_ephemeris
from perilune_shared.world.epoch import Epoch, barycentric_time
from perilune_shared.world.errors import InputError
from perilune_shared.world.limits import LONGEST_RUN, LONGEST_TICK, SHORTEST_TICK
from perilune_shared.world.quantities import Duration
from perilune_shared.world.solar import solar_system
from perilune_shared.world.system import System
from perilune_shared.world.tables import Name, UserTable, any_case, parse
from perilune_shared.world.user_bodies import UserBody, user_system

_Attitude = Literal["slew", "instant"]
_LatePlans = Literal["wait", "slip"]
_Force = Literal["third_body", "j2", "drag"]


class Options(UserTable):
    """The `[world]` table."""

    epoch: Epoch = datetime(2027, 1, 1, tzinfo=UTC)
    duration: Annotated[Duration, Field(ge=0, le=LONGEST_RUN)] | None = None
    tick: Annotated[Duration, Field(ge=SHORTEST_TICK, le=LONGEST_TICK)] = 10.0
    attitude: Annotated[_Attitude, any_case(_Attitude)] = "slew"
    forces: tuple[Annotated[_Force, any_case(_Force)], ...] = ("third_body", "j2", "drag")
    ephemeris: str | None = None
    late_plans: Annotated[_LatePlans, any_case(_LatePlans)] | None = None


class Setting(UserTable):
    world: Options = Field(default_factory=Options)
    classes: dict[Name, ShipClass] = Field(default_factory=dict)
    bodies: list[UserBody] = Field(default_factory=list, max_length=MOST_BODIES - 1)


class World:
    """A setting, built. Tick n is the boundary n ticks after the epoch; the last one may come early, at `end`."""

    def __init__(self, setting: Setting) -> None:
        self.options = options = setting.world
        self.system = _build_system(setting)
        classes = {**BUILT_IN_CLASSES, **setting.classes}
        self.vehicles = {name: kind.vehicle(slews=options.attitude == "slew") for name, kind in classes.items()}
        self.end = min(self.system.end, LONGEST_RUN) if options.duration is None else options.duration
        self.last_tick = self.tick_at(self.end)

    def time_of(self, tick: int) -> float:
        return min(tick * self.options.tick, self.end)

    def tick_at(self, time: float) -> int:
        """The first boundary at or after a time."""
        time, length = min(time, self.end), self.options.tick
        nearest = math.floor(time / length + 0.5)
        return nearest if nearest * length >= time else nearest + 1


def build_world(setting: dict[str, Any]) -> World:
    """From a `Setting`'s table. Every shard in a process gets the same one."""
    return _build_world(json.dumps(setting))


@lru_cache(maxsize=8)
def _build_world(setting: str) -> World:
    return World(parse(Setting, json.loads(setting)))


def _build_system(setting: Setting) -> System:
    options = setting.world
    with_third_bodies, with_j2, with_air = (force in options.forces for force in ("third_body", "j2", "drag"))
    if setting.bodies:
        return System(user_system(setting.bodies, with_j2, with_air), with_third_bodies=with_third_bodies)
    epoch = barycentric_time(options.epoch)
    bodies = solar_system(epoch, with_j2, with_air)
    ephemeris = open_ephemeris(options.ephemeris, [segment for body in bodies for segment in body.segments], epoch)
    if not ephemeris.start <= 0.0 <= (options.duration or 0.0) < ephemeris.end:
        key = "duration: the run would end" if ephemeris.start <= 0.0 < ephemeris.end else "epoch: it is"
        first, last = (options.epoch + timedelta(seconds=edge) for edge in (ephemeris.start, ephemeris.end))
        raise InputError(f"world.{key} outside the ephemeris, which covers {first:%Y-%m-%d} to {last:%Y-%m-%d}")
    return System(bodies, ephemeris, with_third_bodies)
