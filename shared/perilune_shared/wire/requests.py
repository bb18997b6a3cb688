"""What a client may ask of a live world: one table for each verb."""

from typing import Annotated, Any, ClassVar, Self

from pydantic import Field, StrictBool, StrictInt, model_validator

from perilune_shared.wire import public
from perilune_shared.world.limits import MOST_RULES
from perilune_shared.world.quantities import Duration, Mass, Number
from perilune_shared.world.tables import Name, UserTable

Names = Annotated[list[Name], Field(max_length=public.MOST_NAMES)]
Section = Annotated[list[Any], Field(default_factory=list, max_length=1_000)]
Count = Annotated[StrictInt, Field(ge=0, lt=2**63)]


class Request(UserTable):
    about_a_ship: ClassVar[bool] = False
    """Whether its subject ends with an owner and a ship."""


# These change nothing.


class Info(Request):
    pass


class Find(Request):
    ship: Name


class Status(Request):
    ships: Names | None = None
    owner: Name | None = None
    limit: Annotated[Count, Field(le=public.MOST_LISTED)] | None = None


class Events(Request):
    cursor: Count | None = None
    world_id: str | None = None
    leader_epoch: str | None = None
    ships: Names | None = None
    wait: Annotated[Duration, Field(ge=0, le=public.LONGEST_POLL)] = 0.0


class Follow(Request):
    ships: Names
    rate: Annotated[Number, Field(ge=public.SLOWEST_RATE, le=public.FASTEST_RATE)] = 1.0


class Part(Request):
    ticket: Name
    index: Count


# These set the pace.


class Pause(Request):
    pass


class Resume(Request):
    pass


class Speed(Request):
    time_scale: Annotated[Number, Field(gt=0)] | None


class Stop(Request):
    pass


# These become inputs.


class Change(Request):
    about_a_ship = True
    id: Name
    """Chosen by the client, so that a repeat is known for one."""


class Spawn(Change):
    about_a_ship = False
    stations: Section
    jumpgates: Section
    ships: Section
    fleets: Section


class Despawn(Change):
    pass


class Set(Change):
    fuel: Annotated[Mass, Field(ge=0)] | None = None
    rules: Annotated[list[Any], Field(max_length=MOST_RULES)] | None = None

    @model_validator(mode="after")
    def _sets_something(self) -> Self:
        if self.fuel is None and self.rules is None:
            raise ValueError("needs fuel or rules")
        return self


class Order(Change):
    order: dict[str, Any]
    interrupt: StrictBool = False


class Cancel(Change):
    order: Name | None = None


VERBS: dict[str, type[Request]] = {
    kind.__name__.lower(): kind
    for kind in (
        Info,
        Find,
        Status,
        Events,
        Follow,
        Part,
        Pause,
        Resume,
        Speed,
        Stop,
        Spawn,
        Despawn,
        Set,
        Order,
        Cancel,
    )
}
