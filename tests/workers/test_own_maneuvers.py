from typing import NamedTuple

import numpy as np
import pytest

from flying import Bench
from perilune.guidance import Attitude, Command, Done, Maneuver, Order, Phase, Start, Vector, register


class Memory(NamedTuple):
    home: Vector
    laps: int = 0


def lap(order, memory, ship):
    """Written as a numpy user would: arrays in its state and in its commands."""
    if memory.laps == 3:
        return memory, Done({"away": np.linalg.norm(ship.position - np.array(memory.home)), "home": memory.home})
    bearing = (-1) ** (memory.laps + 1) * np.array(memory.home) / np.linalg.norm(memory.home)
    return memory._replace(laps=memory.laps + 1), Command(Attitude.DIRECTION, bearing, wake_bearing=bearing)


def begin(order, ship):
    return Start(Memory(np.array(ship.position)), "lap")


def test_arrays_may_stand_for_vectors_even_through_reloads():
    register(Maneuver("laps", Order, Memory, begin, {"lap": Phase(lap, 1e5)}))
    ship = {"name": "s", "orbit": {"body": "Luna", "altitude": 100e3}, "orders": [{"type": "laps"}]}
    scenario = {"world": {"tick": 1000, "forces": []}, "ships": [ship]}
    result = Bench(scenario).finish()
    assert result.ships["s"].orders[0].details["away"] == pytest.approx(2 * 1_837_400)
    assert Bench(scenario).finish(1, reloading=True).digest == result.digest


def test_a_state_that_cannot_be_stored_is_refused_at_once():
    with pytest.raises(TypeError, match="cannot be stored"):
        register(Maneuver("hoarder", Order, np.ndarray, begin, {"lap": Phase(lap, 1)}))


def test_a_built_in_name_cannot_be_taken():
    with pytest.raises(ValueError, match="built-in"):
        register(Maneuver("land", Order, Memory, begin, {"lap": Phase(lap, 1)}))


def test_a_table_must_hold_every_phase_that_it_leads_to():
    with pytest.raises(ValueError, match="'cool_down'"):
        Maneuver("laps", Order, Memory, begin, {"lap": Phase(lap, 1, then=("cool_down",))})
