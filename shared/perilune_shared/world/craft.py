"""Ships, fleets, stations and jump gates as users write them."""

from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, StrictInt, ValidationInfo, model_validator

from perilune_shared.world.classes import DEFAULT_CLASS
from perilune_shared.world.errors import unknown
from perilune_shared.world.limits import MOST_ORDERS, MOST_RULES, MOST_SHIPS
from perilune_shared.world.quantities import Angle, Mass, Number
from perilune_shared.world.starts import Landed, Orbit, State
from perilune_shared.world.tables import Name, UserTable
from perilune_shared.world.tle import Tle


def _known_class(name: str, info: ValidationInfo) -> str:
    assert info.context is not None
    known: list[str] = list(info.context.vehicles)
    alike = [option for option in known if option.casefold() == name.casefold()]
    if name not in known and len(alike) != 1:
        raise ValueError(unknown("class", name, known))
    return name if name in known else alike[0]


class Errors(UserTable):
    """How the real engine differs from its class: two fractions and an angle."""

    thrust: Annotated[Number, Field(gt=-1, le=1)] = 0.0
    isp: Annotated[Number, Field(gt=-1, le=1)] = 0.0
    pointing: Annotated[Angle, Field(ge=-90, le=90)] = 0.0


class Station(UserTable):
    """A jump gate has the same keys."""

    name: Name
    orbit: Orbit | None = None
    state: State | None = None
    tle: Tle | None = None

    @model_validator(mode="after")
    def _starts_in_one_place(self) -> Self:
        starts = [key for key in ("landed", "docked", "orbit", "state", "tle") if key in type(self).model_fields]
        if sum(getattr(self, key) is not None for key in starts) != 1:
            raise ValueError(f"needs exactly one start: {', '.join(starts)}")
        return self


class Ship(Station):
    landed: Landed | None = None
    docked: Name | None = None
    ship_class: Annotated[Name, AfterValidator(_known_class)] = Field(DEFAULT_CLASS, alias="class")
    fuel: Annotated[Mass, Field(ge=0)] | None = None
    owner: Name | None = None
    errors: Errors | None = None
    orders: list[Any] = Field(default_factory=list, max_length=MOST_ORDERS)
    rules: list[Any] = Field(default_factory=list, max_length=MOST_RULES)


class Fleet(Ship):
    count: Annotated[StrictInt, Field(ge=0, le=MOST_SHIPS)]
    seed: Annotated[StrictInt, Field(ge=-(2**63), lt=2**63)] = 0
