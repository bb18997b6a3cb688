"""Reads the orders, rules and ships that clients send to a live world, just as a scenario's are read."""

from typing import Any

from perilune_automation.runtime.registry import read_order
from perilune_automation.runtime.rules import read_rule
from perilune_shared.wire.messages import Check, Checked
from perilune_shared.world.casting import Readers, read_group
from perilune_shared.world.errors import InputError
from perilune_shared.world.scenario import check_names
from perilune_shared.world.setting import World, build_world
from perilune_shared.world.tables import dotted, within


def answer_check(check: Check) -> list[Checked]:
    world = build_world(check.setting)
    return [_checked(what, written, world, check.time) for what, written in check.written]


def _checked(what: str, written: Any, world: World, time: float) -> Checked:
    try:
        return Checked(_read(what, written, world, time))
    except InputError as fault:
        return Checked(None, str(fault))
    except Exception as error:  # a user's maneuver has validators of its own
        return Checked(None, f"the {what} cannot be read: {type(error).__name__}: {error}")


def _read(what: str, written: Any, world: World, time: float) -> Any:
    match what:
        case "order":
            return read_order(written, world, within(dotted, "order")).as_table()
        case "rules":
            return [
                read_rule(rule, world, within(dotted, "rules", index)).as_table() for index, rule in enumerate(written)
            ]
        case "groups":
            readers: Readers = {"orders": read_order, "rules": read_rule}
            cast = [
                read_group(section, table, world, readers, position, time)
                for section, tables in written.items()
                for position, table in enumerate(tables)
            ]
            check_names(cast)
            return cast
