"""A change to a maneuver's state is migrated or refused, and never misread.

`states.json` pins each built-in maneuver's fields and phases to its version. After a change, raise the version if the
last one was released, and run this file as a script to pin it again.
"""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import pytest

from flying import Bench
from perilune.guidance import Command, Done, Execution, Maneuver, Order, Phase, Start, register
from perilune_automation.runtime.registry import _BUILT_IN, find_maneuver
from perilune_automation.runtime.storage import fields_of
from perilune_shared.formats import FormatError

PINNED = Path(__file__).with_name("states.json")
SCENARIO = {"ships": [{"name": "s", "orbit": {"body": "Luna", "altitude": 100e3}, "orders": [{"type": "doze"}]}]}


def layouts():
    maneuvers = map(find_maneuver, _BUILT_IN)
    return {
        one.name: {
            "version": one.version,
            "phases": " ".join(sorted(one.phases)),
            "fields": " ".join(fields_of(one.state)),
        }
        for one in maneuvers
    }


def test_every_built_in_state_is_the_one_that_its_version_was_pinned_with():
    assert layouts() == json.loads(PINNED.read_text("utf-8"))


def test_every_built_in_order_can_be_taken_up_again():
    assert [name for name in _BUILT_IN if not find_maneuver(name).resume] == []


class Alarm(NamedTuple):
    ring: float
    snooze: float = 0.0


@dataclass(frozen=True)
class Dozing:
    alarm: Alarm | None


def doze(order, state, ship):
    return state, Done() if ship.time >= state.alarm.ring else Command(wake_time=state.alarm.ring)


DOZE = Maneuver("doze", Order, Dozing, lambda *_: Start(Dozing(Alarm(100.0, 7.0)), "doze"), {"doze": Phase(doze, 1e3)})


def with_alarm(*fields, **changes):
    """The same maneuver, as a later edit would leave it."""
    alarm = NamedTuple("Alarm", [(name, float) for name in fields])
    return replace(DOZE, state=NamedTuple("Renamed", [("alarm", alarm)]), **changes)


def edited_in_flight(edited, first=DOZE):
    """The order's record, when a checkpoint of the first maneuver is opened by the edited one."""
    register(first)
    bench = Bench(SCENARIO)
    bench.advance(3)
    register(edited)
    bench.reload()
    return bench.finish().ships["s"].orders[0]


def test_fields_may_be_reordered_and_their_classes_renamed():
    assert edited_in_flight(with_alarm("snooze", "ring")).ended == 100.0


@pytest.mark.parametrize(
    ("edited", "words"),
    [
        (with_alarm("ring", "nap"), "fields gone: alarm.snooze; new: alarm.nap"),
        (with_alarm("ring"), "fields gone: alarm.snooze; new: none"),
        (replace(DOZE, phases={"sleep": DOZE.phases["doze"]}), "in phase 'doze', which it no longer has"),
        (with_alarm("ring", "nap", version=2), "version 1, and has no `migrate` or `resume`"),
        (replace(DOZE, version=0), "version 1, which is newer than 0"),
    ],
)
def test_an_edit_that_has_no_migration_is_refused_at_load_by_name(edited, words):
    with pytest.raises(FormatError, match=f"ship 's': .*maneuver 'doze'.*{words}"):
        edited_in_flight(edited)


def test_a_maneuver_that_is_gone_is_refused_at_load(monkeypatch):
    register(DOZE)
    bench = Bench(SCENARIO)
    bench.advance()
    save = bench.run(bench.timeline.save())
    monkeypatch.setattr("perilune_automation.runtime.registry._known", {})
    with pytest.raises(FormatError, match="maneuver 'doze' is missing"):
        bench.run(bench.timeline.load(save))


def test_a_new_version_migrates_the_old_state():
    def migrate(version, phase, state):
        return phase, {"alarm": {"ring": state["alarm"]["ring"] + version, "nap": state["alarm"]["snooze"]}}

    assert edited_in_flight(with_alarm("ring", "nap", version=2, migrate=migrate)).ended == 101.0


def test_a_new_version_takes_the_order_up_again_as_soon_as_it_is_loaded():
    def resume(order, progress, ship):
        return Start(Dozing(Alarm(ship.time + progress.started + 5.0)), progress.phases[-1])

    order = edited_in_flight(replace(DOZE, version=2, resume=resume))
    assert (order.id, order.started, order.ended, order.phases) == ("s-1", 0.0, 35.0, ["doze", "complete"])


def test_a_state_that_is_not_of_its_own_type_ends_only_its_order():
    wrong = replace(DOZE, begin=lambda *_: Start(Dozing(Alarm(100.0, "soon")), "doze"))
    order = edited_in_flight(wrong, first=wrong)
    assert order.reason_code == "guidance_failed" and "its state could not be loaded" in order.reason


def test_a_sub_maneuver_is_stored_and_checked_like_any_other():
    def begin(order, ship):
        return Start([Execution.of({"type": "doze"}, ship)], "delegate")

    def delegate(order, state, ship):
        inner, outcome = state[0].fly(ship)
        return [inner], outcome

    register(DOZE)
    register(Maneuver("delegate", Order, list[Execution], begin, {"delegate": Phase(delegate, 1e3)}))
    scenario = {"ships": [{**SCENARIO["ships"][0], "orders": [{"type": "delegate"}]}]}
    assert Bench(scenario).finish(1, reloading=True).ships["s"].orders[0].ended == 100.0
    bench = Bench(scenario)
    bench.advance()
    register(with_alarm("ring", "nap"))
    with pytest.raises(FormatError, match="maneuver 'doze' has changed"):
        bench.reload()


if __name__ == "__main__":
    PINNED.write_text(json.dumps(layouts(), indent=1) + "\n", "utf-8")
