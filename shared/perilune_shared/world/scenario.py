"""A whole scenario: a setting, and the cast that starts in it."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import Field

from perilune_shared.world.casting import SECTIONS, Readers, read_group
from perilune_shared.world.errors import InputError, unknown
from perilune_shared.world.groups import Group
from perilune_shared.world.limits import MOST_SHIPS
from perilune_shared.world.setting import Setting, World, build_world
from perilune_shared.world.tables import Location, dotted, parse

Section = Annotated[list[Any], Field(default_factory=list)]


class Document(Setting):
    """The top level of a scenario file."""

    format: Literal[1] = 1
    stations: Section
    jumpgates: Section
    ships: Section
    fleets: Section


@dataclass(frozen=True)
class Scenario:
    """Checked, in SI, and ready to fly."""

    setting: dict[str, Any]
    cast: list[Group]

    @property
    def world(self) -> World:
        return build_world(self.setting)

    @property
    def ship_count(self) -> int:
        return sum(group.size for group in self.cast if group.kind == "ship")


def read_scenario(table: dict[str, Any], readers: Readers) -> Scenario:
    if isinstance(version := table.get("format"), int) and version > 1:
        raise InputError(f"format: {version} is newer than this release, which reads format 1; upgrade Perilune")
    document = parse(Document, table, lambda location: _place(table, location))
    setting = document.model_dump(mode="json", exclude_unset=True, include=set(Setting.model_fields))
    world = build_world(setting)
    counts = [fleet.get("count") for fleet in document.fleets if isinstance(fleet, dict)]
    if (total := len(document.ships) + sum(count for count in counts if isinstance(count, int))) > MOST_SHIPS:
        raise InputError(f"fleets: count: {total:,} ships are more than the limit of {MOST_SHIPS:,}")
    cast, faults = [], []
    for section in SECTIONS:
        for position, item in enumerate(getattr(document, section)):
            try:
                cast.append(read_group(section, item, world, readers, position))
            except InputError as fault:
                faults.append(str(fault))
                if len(faults) == 10:
                    raise InputError("\n".join(faults)) from None
    if faults:
        raise InputError("\n".join(faults))
    check_names(cast)
    _check_docks(cast)
    return Scenario(setting, cast)


def check_names(cast: list[Group]) -> None:
    """Refuses two things with one name, without spelling out any fleet's members."""
    seen: dict[tuple[bool, str], Group] = {}
    for group in cast:
        if seen.setdefault((group.count is None, group.name), group) is not group:
            raise InputError(f"{group.kind} {group.member_name(1)!r}: name: duplicate; something else has this name")
    for group in cast:
        stem, _, number = group.name.rpartition("-")
        fleet = seen.get((False, stem)) if group.count is None and number.isdecimal() else None
        if fleet and 1 <= int(number) <= fleet.size and fleet.member_name(int(number)) == group.name:
            raise InputError(f"{group.kind} {group.name!r}: name: duplicate; a member of fleet {stem!r} has this name")


def _check_docks(cast: list[Group]) -> None:
    stations = {group.name for group in cast if group.kind == "station"}
    for group in cast:
        if (station := group.table.get("docked")) and station not in stations:
            raise InputError(f"ship {group.name!r}: docked: {unknown('station', station, sorted(stations))}")


def _place(table: dict[str, Any], location: Location) -> str:
    """Calls a body by its name, where it has one."""
    match location:
        case ("bodies", int(position), *rest) if isinstance(body := table.get("bodies", {position: 0})[position], dict):
            return ": ".join(filter(None, [f"body {body.get('name', position + 1)!r}", dotted(tuple(rest))]))
    return dotted(location)
