"""The keys of `rendezvous` and `transfer`."""

from typing import Annotated, Any, Literal, Self, get_args

from pydantic import Field, PlainValidator, StrictBool, ValidationInfo, WithJsonSchema, model_validator

from perilune_automation.guidance.keys import Altitude, BodyName, Name, Span, any_case, read_quantity, unknown
from perilune_automation.guidance.maneuver import Order
from perilune_automation.guidance.ship import Body, Ship

Strategy = Literal["hohmann", "fast", "express", "parabolic", "lambert", "brachistochrone"]
NamedBudget = Literal["fastest", "efficient"]


def _read_budget(budget: Any) -> Any:
    if isinstance(budget, str) and (word := budget.strip().lower()).isalpha():
        if word not in get_args(NamedBudget):
            raise ValueError(unknown("budget", budget, get_args(NamedBudget)))
        return word
    if not 0.0 < (share := read_quantity(budget, "")) <= 1.0:
        raise ValueError(f"a share of the fuel must be above 0 and at most 1, not {share:g}")
    return share


Budget = Annotated[
    Any, PlainValidator(_read_budget), WithJsonSchema({"anyOf": [{"type": "number"}, {"type": "string"}]})
]
"""A share of the fuel on board, or a `NamedBudget`."""


class Journey(Order):
    """What the two orders have in common: how to get there."""

    strategy: Annotated[Strategy, any_case(Strategy)] = "hohmann"
    budget: Budget | None = None
    max_wait: Span | None = None
    """It bounds the time before departure, phasing orbits included."""
    flight_time: Annotated[Span, Field(gt=0)] | None = None

    @model_validator(mode="after")
    def _keys_suit_strategy(self) -> Self:
        if self.budget is not None and self.strategy != "brachistochrone":
            raise ValueError(f'budget goes with strategy = "brachistochrone", not "{self.strategy}"')
        if self.flight_time is not None and self.strategy != "lambert":
            raise ValueError(f'flight_time goes with strategy = "lambert", not "{self.strategy}"')
        return self


class Rendezvous(Journey):
    target: Name
    """A station, a ship, a jump gate, or a Lagrange point such as "Earth-Luna L4"."""
    dock: StrictBool = False


class Transfer(Journey):
    target_body: BodyName
    target_altitude: Altitude | None = None
    """Left out, it is the body's safe orbit altitude."""

    def final_orbit(self, ship: Ship) -> tuple[Body, float]:
        """The body that it ends about, and the radius of its circular orbit."""
        body = ship.find_body(self.target_body)
        return body, body.radius + (self.target_altitude or body.safe_orbit_altitude)

    @model_validator(mode="after")
    def _orbit_exists(self, info: ValidationInfo) -> Self:
        if info.context and self.target_altitude is not None:
            body = info.context.system.body(self.target_body)
            lowest, highest = body.clear_radius - body.radius, body.soi - body.radius
            if self.target_altitude < lowest:
                raise ValueError(
                    f"target_altitude is in {body.name}'s atmosphere, which ends at {lowest / 1e3:,.0f} km"
                )
            if self.target_altitude >= highest:
                raise ValueError(
                    f"target_altitude is past {body.name}'s sphere of influence, {highest / 1e3:,.0f} km up"
                )
        return self
