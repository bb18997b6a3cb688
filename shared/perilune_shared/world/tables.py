"""The base of every table that users write, and the wording of what is wrong with one."""

import unicodedata
from collections.abc import Callable
from functools import cache
from typing import Annotated, Any, TypeVar, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from perilune_shared.world.errors import InputError, unknown

Location = tuple[str | int, ...]
Place = Callable[[Location], str]
"""Says where a key is, in words."""


class UserTable(BaseModel):
    """Immutable, takes its keys in any letter case, and answers an unknown one with the nearest that it knows."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            return table
        known = _keys_of(cls)
        folded = fold_keys(table)
        for key in folded:
            if key not in known:
                raise ValueError(unknown("key", key, known))
        return folded

    def as_table(self) -> dict[str, Any]:
        """The keys that were given, as plain data in SI. Parsing it gives this table again."""
        return self.model_dump(mode="json", by_alias=True, exclude_unset=True)


@cache
def _keys_of(model: type[BaseModel]) -> list[str]:
    return [field.alias or name for name, field in model.model_fields.items()]


def fold_keys(table: dict[Any, Any]) -> dict[str, Any]:
    folded = {str(key).lower(): value for key, value in table.items()}
    if len(folded) < len(table):
        raise ValueError("two keys differ only in letter case")
    return folded


def any_case(choices: Any) -> BeforeValidator:
    """Lets a `Literal` of lower-case words be written in any letter case."""

    def read(word: Any) -> Any:
        if isinstance(word, str) and word.strip().lower() not in get_args(choices):
            raise ValueError(unknown("value", word, get_args(choices)))
        return word.strip().lower() if isinstance(word, str) else word

    return BeforeValidator(read)


def _clean_name(name: str) -> str:
    if not name.strip() or any(unicodedata.category(letter) in ("Cc", "Cs") for letter in name):
        raise ValueError("a name cannot be blank or hold control characters")
    return unicodedata.normalize("NFC", name.strip())


Name = Annotated[str, Field(max_length=100), AfterValidator(_clean_name)]
"""Users' own text. An accent is the same however it was typed."""


def _known_body(name: str, info: ValidationInfo) -> str:
    return str(info.context.system.body(name).name) if info.context else name


BodyName = Annotated[Name, AfterValidator(_known_body)]
"""Checked, and given its proper spelling, when the table is parsed with a `World` as its context."""

Parsed = TypeVar("Parsed", bound=BaseModel)


def dotted(location: Location) -> str:
    return "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in location if part != "").lstrip(
        "."
    )


def within(place: Place, *outer: str | int) -> Place:
    return lambda inner: place((*outer, *inner))


def parse(model: type[Parsed], table: Any, place: Place = dotted, context: Any = None) -> Parsed:
    """Validate a table. The error has a line for each fault, which `place` begins by saying where it is."""
    try:
        return model.model_validate(table, context=context)
    except ValidationError as error:
        lines = []
        for fault in error.errors()[:10]:
            words = "is required" if fault["type"] == "missing" else fault["msg"].removeprefix("Value error, ")
            lines.append(": ".join(filter(None, [place(fault["loc"]), words.replace("Input should", "must")])))
        raise InputError("\n".join(lines)) from None
