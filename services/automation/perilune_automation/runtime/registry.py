"""The maneuvers that orders can name: built in, registered in this process, or offered by an installed package."""

from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any

from pydantic import PydanticUserError

from perilune_automation.guidance.maneuver import Maneuver, Order
from perilune_shared.world.errors import InputError, unknown
from perilune_shared.world.setting import World
from perilune_shared.world.tables import Place, dotted, parse

if TYPE_CHECKING:
    from importlib.metadata import EntryPoints

ENTRY_POINT_GROUP = "perilune.maneuvers"

_BUILT_IN = {
    "ascend": "ascent",
    "burn": "manual.burn",
    "change_orbit": "orbit_change.orders",
    "circularize": "orbit_change.orders",
    "dock": "proximity.dock",
    "land": "descent",
    "rendezvous": "transfer",
    "steer": "manual.steer",
    "transfer": "transfer",
    "undock": "proximity.dock",
    "wait": "manual.steer",
}
"""Each one's module under `maneuvers`, which has it under its name in capitals. None is imported until it is flown."""

_known: dict[str, Maneuver[Any, Any]] = {}


def register(maneuver: Maneuver[Any, Any]) -> None:
    """Make a maneuver available in this process, in place of any that was registered under its name before."""
    if maneuver.name in _BUILT_IN or maneuver.name != maneuver.name.strip().lower():
        raise ValueError(f"a maneuver's name must be in lower case and not a built-in one, unlike {maneuver.name!r}")
    _known[maneuver.name] = _storable(maneuver)


def maneuver_names() -> list[str]:
    return sorted({*_BUILT_IN, *_known, *_offered().names})


def find_maneuver(name: str) -> Maneuver[Any, Any]:
    if name not in _known:
        if name in _BUILT_IN:
            _known[name] = getattr(import_module(f"perilune_automation.maneuvers.{_BUILT_IN[name]}"), name.upper())
        elif name in _offered().names:
            try:
                _known[name] = _storable(_offered()[name].load())
            except Exception as error:
                raise InputError(f"order {name!r} cannot be loaded from {_offered()[name].value}: {error!r}") from error
        else:
            raise InputError(unknown("order", name, maneuver_names()))
    return _known[name]


def read_order(table: Any, world: World, place: Place = dotted) -> Order:
    key = next((key for key in table if str(key).lower() == "type"), None) if isinstance(table, dict) else None
    try:
        if key is None or not isinstance(table[key], str):
            raise InputError('is required: an order is a table such as { type = "wait", duration = 60 }')
        maneuver = find_maneuver(name := table[key].strip().lower())
    except InputError as fault:
        raise InputError(f"{place(('type',))}: {fault}") from None
    return parse(maneuver.order, {**table, key: name}, place, world)  # type: ignore[no-any-return]


def open_order(table: Any, world: World) -> tuple[Maneuver[Any, Any], Order]:
    """The toolkit is given this, so that it can fly any order as a sub-maneuver without knowing of any."""
    order = read_order(table, world)
    return find_maneuver(order.type), order


def _storable(maneuver: Maneuver[Any, Any]) -> Maneuver[Any, Any]:
    """Better to learn now that a checkpoint cannot hold its state, than in the middle of a recovery."""
    try:
        _ = maneuver.state_adapter
    except PydanticUserError as error:
        advice = "build it from numbers, strings, tuples, NamedTuples and frozen dataclasses"
        raise TypeError(f"the state of {maneuver.name!r} cannot be stored; {advice}") from error
    return maneuver


@cache
def _offered() -> "EntryPoints":
    from importlib.metadata import entry_points

    return entry_points(group=ENTRY_POINT_GROUP)
