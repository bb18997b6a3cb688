"""Rules as users write them."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, StrictBool, StrictInt, ValidationInfo, field_validator, model_validator

from perilune_automation.runtime.registry import read_order
from perilune_shared.dynamics.records import Status
from perilune_shared.world.errors import InputError, unknown
from perilune_shared.world.limits import MOST_ORDERS
from perilune_shared.world.quantities import read_quantity
from perilune_shared.world.setting import World
from perilune_shared.world.tables import Name, Place, UserTable, any_case, dotted, parse, within

UNITS = {
    "time": "s",
    "ship.fuel_fraction": "",
    "ship.speed": "m/s",
    "ship.surface_speed": "m/s",
    "ship.altitude": "m",
    "ship.distance_to": "m",
    "orbit.semi_major_axis": "m",
    "orbit.eccentricity": "",
    "orbit.inclination": "deg",
    "orbit.periapsis_altitude": "m",
    "orbit.apoapsis_altitude": "m",
    "orbit.mean_altitude": "m",
}
"""The fields that are numbers."""
FIELDS = (*UNITS, "ship.body", "ship.status")
STATUSES = [status.name.lower() for status in Status]

Mode = Literal["once", "continuous"]


class Condition(UserTable):
    field: str = Field(json_schema_extra={"enum": list(FIELDS)})
    op: Literal["<", "<=", ">", ">=", "==", "!="]
    value: Any
    target: Name | None = None

    @field_validator("field")
    @classmethod
    def _known_field(cls, field: str) -> str:
        if field.lower() not in FIELDS:
            raise ValueError(unknown("field", field, FIELDS))
        return field.lower()

    @field_validator("value")
    @classmethod
    def _in_the_fields_terms(cls, value: Any, info: ValidationInfo) -> Any:
        field = info.data.get("field")
        if field == "ship.body" and info.context:
            return info.context.system.body(str(value)).name
        if field == "ship.status" and str(value).lower() not in STATUSES:
            raise ValueError(unknown("status", str(value), STATUSES))
        return read_quantity(value, UNITS[field]) if field in UNITS else str(value).lower()

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if self.field not in UNITS and self.op not in ("==", "!="):
            raise ValueError(f"{self.field} is compared with == or !=")
        if (self.field == "ship.distance_to") != (self.target is not None):
            raise ValueError("target goes with the field ship.distance_to, which needs it")
        return self


class Rule(UserTable):
    name: Name = "rule"
    mode: Annotated[Mode, any_case(Mode)] = "once"
    priority: Annotated[StrictInt, Field(ge=-(2**31), le=2**31)] = 0
    interrupt: StrictBool = False
    when: list[Condition] = Field(min_length=1, max_length=20)
    then: list[Any] = Field(min_length=1, max_length=MOST_ORDERS)


def read_rule(table: Any, world: World, place: Place = dotted) -> Rule:
    """Reads its orders even after a fault, to report them all."""
    faults, orders, rule = [], [], None
    try:
        rule = parse(Rule, table, place, world)
    except InputError as fault:
        faults.append(str(fault))
    given = next((table[key] for key in table if str(key).lower() == "then"), None) if isinstance(table, dict) else None
    for index, order in enumerate(given[:MOST_ORDERS] if isinstance(given, list | tuple) else ()):
        try:
            orders.append(read_order(order, world, within(place, "then", index)).as_table())
        except InputError as fault:
            faults.append(str(fault))
    if faults or rule is None:
        raise InputError("\n".join(faults))
    return rule.model_copy(update={"then": orders})
