"""A ballistic journey that loses its state, as it does in a migration, is taken up again from where the ship is."""

import random

import pytest

import perilune
from flying import assert_orbit
from journeys import GEOSTATIONARY, LOW_EARTH, LOW_LUNAR, assert_met, chase
from perilune_automation.guidance.execution import Execution

HAULER = {"class": "cargo_hauler"}
TO_LUNA = {"type": "transfer", "target_body": "Luna", "target_altitude": 100e3}
JOURNEYS = {
    "up": chase(LOW_EARTH, GEOSTATIONARY, strategy="hohmann", ship=HAULER, dock=True),
    "phasing": chase(LOW_EARTH, {**LOW_EARTH, "true_anomaly": 60}, strategy="hohmann", ship=HAULER),
    "across": chase(LOW_EARTH, LOW_LUNAR, strategy="hohmann", ship=HAULER),
    "into orbit": {"ships": [{"name": "ship", "orbit": LOW_EARTH, "orders": [TO_LUNA], **HAULER}]},
}


def fly_forgetting(scenario, monkeypatch, wake_up=None):
    """The result, and the phase at each of the order's wake-ups. The state is dropped at one of them."""
    fly, phases = Execution.fly, []

    def forgetful(execution, ship, *rest):
        if execution.order.type in ("rendezvous", "transfer") and execution.phase:
            if len(phases) == wake_up:
                execution = execution._replace(phase=None, state=None)
            phases.append(execution.progress.phases[-1])
        return fly(execution, ship, *rest)

    with monkeypatch.context() as patch:
        patch.setattr(Execution, "fly", forgetful)
        return perilune.run(scenario), phases


@pytest.mark.parametrize("name", JOURNEYS)
def test_it_arrives_from_a_random_wake_up_of_every_phase(name, monkeypatch):
    unbroken, phases = fly_forgetting(JOURNEYS[name], monkeypatch)
    draw, costs = random.Random(name), {}
    for phase in dict.fromkeys(phases):
        wake_up = draw.choice([number for number, one in enumerate(phases) if one == phase])
        result, _ = fly_forgetting(JOURNEYS[name], monkeypatch, wake_up)
        if name == "into orbit":
            assert_orbit(result.ships["ship"].orders[0], 100e3, 100e3)
        else:
            assert_met(result)
        costs[phase] = result.ships["ship"].delta_v
    assert max(costs.values()) < 1.03 * unbroken.ships["ship"].delta_v + 5.0, costs
