"""Numbers as users write them: bare in SI (angles in degrees), or as a string with a unit."""

import math
import re
from decimal import Decimal
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BeforeValidator, WithJsonSchema

if TYPE_CHECKING:
    import pint

_QUANTITY = re.compile(r"\s*([-+]?(?:\d[\d_]*\.?\d*|\.\d+)(?:[eE][-+]?\d{1,3})?)\s*(.*?)\s*")
_UNIT = re.compile(r"(?:1\s*/\s*)?(?:(?:[^\W\d]+|[°%])(?:(?:\^|\*\*)-?\d)?[\s/*·]*){1,6}")
"""Names with small powers. pint would evaluate any arithmetic, however long it took."""


@cache
def _registry() -> "pint.UnitRegistry[float]":
    import pint

    registry: pint.UnitRegistry[float] = pint.UnitRegistry()
    return registry


@lru_cache(maxsize=256)
def _factor(unit: str, wanted: str) -> Decimal:
    """In decimal, so that "1.1 km" has the same bits as 1100."""
    import pint

    if len(unit) > 24 or not _UNIT.fullmatch(unit):
        raise ValueError(f"{unit!r} is not a unit; write one number and one unit, such as '50 km'")
    try:
        quantity = _registry().Quantity(1.0, unit)
        if quantity.to_root_units().units != _registry().Quantity(1.0, wanted).to_root_units().units:
            raise ValueError(
                f"{unit!r} is the wrong kind of unit here, which needs {f'one like {wanted!r}' if wanted else 'none'}"
            )
        return Decimal(f"{quantity.m_as(wanted):.15g}")
    except (pint.PintError, AssertionError) as error:
        raise ValueError(f"unknown unit {unit!r}; units are case-sensitive, as in 'km', 'kN' and 'min'") from error


def to_number(value: Any, unit: str) -> float:
    """A finite number of `unit`s."""
    if isinstance(value, str):
        if "," in value:
            raise ValueError(f"the comma in {value!r} is ambiguous; write 1.5 or 1500")
        if not (match := _QUANTITY.fullmatch(value.replace("−", "-"))):
            raise ValueError(f"{value!r} is not a number, or a number with a unit")
        value = float(Decimal(match[1]) * (_factor(match[2], unit) if match[2] else 1))
    if isinstance(value, dict):
        raise ValueError("expected a number; only a fleet draws its numbers at random")
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise ValueError(f"expected a number, not {value!r}")
    if not abs(value) < 1e100 or math.isnan(value):
        raise ValueError(f"must be a finite number, not {value}")
    return float(value)


class Drawn:
    """Stands for a fleet's random number while its table is validated, to learn the unit that its key is in."""

    def __init__(self) -> None:
        self.unit: str | None = None


def read_quantity(value: Any, unit: str) -> float:
    """`to_number`, for a key that a fleet may draw at random."""
    if isinstance(value, Drawn):
        value.unit = unit
        raise ValueError("not drawn yet")
    return to_number(value, unit)


def _reader(unit: str) -> BeforeValidator:
    return BeforeValidator(lambda value: read_quantity(value, unit))


_SCHEMA = WithJsonSchema({"type": ["number", "string"], "format": "quantity"})

Number = Annotated[float, _reader(""), _SCHEMA]
Angle = Annotated[float, _reader("deg"), _SCHEMA]
Duration = Annotated[float, _reader("s"), _SCHEMA]
Length = Annotated[float, _reader("m"), _SCHEMA]
Area = Annotated[float, _reader("m^2"), _SCHEMA]
Speed = Annotated[float, _reader("m/s"), _SCHEMA]
Mass = Annotated[float, _reader("kg"), _SCHEMA]
Force = Annotated[float, _reader("N"), _SCHEMA]
Density = Annotated[float, _reader("kg/m^3"), _SCHEMA]
GravitationalParameter = Annotated[float, _reader("m^3/s^2"), _SCHEMA]
