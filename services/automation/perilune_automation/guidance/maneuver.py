"""What a maneuver is made of. The built-in ones and users' own are written with the same parts.

A maneuver is a table of phases. Each is a pure function from (order, state, ship) to (state, outcome), where the state
is immutable and can be stored: a NamedTuple or a frozen dataclass of numbers, strings, vectors and the like.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, Any, Generic, NamedTuple, TypeVar

from pydantic import Field, StrictBool, TypeAdapter

from perilune_automation.guidance.command import Command
from perilune_automation.guidance.keys import Name, Number, Span, UserTable
from perilune_automation.guidance.ship import Ship
from perilune_shared.wire.codec import decode, encode


class Order(UserTable):
    """The keys that every order has. A subclass adds its own; one called `target` names a ship, station or gate."""

    type: str
    id: Name | None = None
    not_before: Span | None = None
    force: StrictBool = False
    """Whether to fly it even if it is predicted to fail."""
    reserve: Annotated[Number, Field(ge=0, le=100)] = 0.0
    """The share of its predicted Δv that must be spare."""


class Goto(NamedTuple):
    """Go on to another phase, at the same instant."""

    phase: str


class Done(NamedTuple):
    """The order's goal holds."""

    details: Mapping[str, Any] = {}
    phase: str = "complete"
    """What its list of phases ends with."""
    event: str | None = None
    """The kind of an event to publish, with the details."""


class Abort(Exception):
    """Raised to end an order with the engine off: a refusal, if it has spent nothing."""

    def __init__(self, code: str, reason: str, **details: Any) -> None:
        super().__init__(reason)
        self.code, self.reason, self.details = code, reason, details

    def __reduce__(self) -> tuple[Any, ...]:
        return Abort, (self.code, self.reason), vars(self)


Outcome = Command | Goto | Done

Parameters = TypeVar("Parameters", bound=Order)
State = TypeVar("State")


class Progress(NamedTuple):
    """What an order has done so far. It is all that an order keeps when it is taken up again."""

    started: float
    delta_v_before: float
    """The reading of `Ship.delta_v` as it began."""
    phases: tuple[str, ...] = ()
    resolved: Mapping[str, Any] = {}

    def showing(self, phase: str) -> "Progress":
        return self if self.phases[-1:] == (phase,) else self._replace(phases=(*self.phases, phase))


class Start(NamedTuple, Generic[State]):
    state: State
    phase: str
    resolved: Mapping[str, Any] = {}
    """Parameters that were worked out, to show in the order's record."""


@dataclass(frozen=True)
class Phase(Generic[Parameters, State]):
    fly: Callable[[Parameters, State, Ship], tuple[State, Outcome]]
    deadline: float | Callable[[Parameters, State, Ship], float]
    """How many seconds it may last, asked as it begins. Past that, the order aborts."""
    then: tuple[str, ...] = ()
    """The phases that it may go on to."""
    status: str | Callable[[Parameters, State, Ship], str] = ""
    shown_as: str | None = None
    """The name in the order's record, where several rows of the table make up one phase."""
    thinking_time: float = 0.0
    """If it is set, `fly` plans in the background, and its outcome takes effect this long after its snapshot."""


@dataclass(frozen=True)
class Maneuver(Generic[Parameters, State]):
    name: str
    """What an order gives as its `type`."""
    order: type[Parameters]
    state: Any
    """The type of its state, by which that is stored."""
    begin: Callable[[Parameters, Ship], Start[State]]
    """It raises `Abort` to refuse the order."""
    phases: Mapping[str, Phase[Parameters, State]] = field(repr=False)
    version: int = 1
    """Raise it with every change to the state's fields or meaning, or to the names of the phases."""
    resume: Callable[[Parameters, Progress, Ship], Start[State]] | None = None
    """Takes up an order that an older version stored, from wherever the ship is."""
    migrate: Callable[[int, str, Any], tuple[str, Any]] | None = None
    """Turns an older version's phase and stored state into this version's. If it is given, `resume` is not used."""

    def __post_init__(self) -> None:
        for name, phase in self.phases.items():
            if missing := set(phase.then) - set(self.phases):
                raise ValueError(f"{self.name}: phase {name!r} leads to {missing.pop()!r}, which is not in its table")

    @cached_property
    def state_adapter(self) -> TypeAdapter[State]:
        return TypeAdapter(self.state)

    def dump_state(self, state: State, writer: Any = None) -> bytes:
        """The state by field name. A state that holds a sub-maneuver needs a `StateWriter`."""
        return encode(_named(state, self.state_adapter.dump_python(state, warnings=False, context=writer)))

    def load_state(self, stored: bytes, reader: Any = None) -> State:
        return self.state_adapter.validate_python(decode(stored), context=reader)


def _named(value: Any, dumped: Any) -> Any:
    """What pydantic dumped of a value, with each NamedTuple as a map by field name."""
    if isinstance(dumped, tuple | list) and isinstance(value, tuple | list):
        items = list(map(_named, value, dumped))
        return dict(zip(value._fields, items, strict=True)) if hasattr(value, "_fields") else items
    if isinstance(dumped, dict) and not isinstance(value, tuple):
        members = value if isinstance(value, Mapping) else {name: getattr(value, name, None) for name in dumped}
        return {name: _named(members.get(name), item) for name, item in dumped.items()}
    return dumped


def require_delta_v(order: Order, ship: Ship, needed: float) -> None:
    """Refuse an order that the ship hasn't the fuel for."""
    if needed > ship.delta_v_left * (1.0 + 1e-12) and not order.force:
        reason = f"needs {needed:,.0f} m/s, has {ship.delta_v_left:,.0f}"
        raise Abort("insufficient_fuel", reason, needed=needed, available=ship.delta_v_left)


def require_engine(ship: Ship) -> None:
    if ship.vehicle.thrust <= 0.0:
        raise Abort("insufficient_thrust", "the ship has no main engine")
