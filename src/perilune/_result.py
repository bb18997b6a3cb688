"""What a flight came to. A fleet's result stays in columns until a ship is asked for."""

import hashlib
import json
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import fields
from functools import cached_property
from typing import Any, Generic, Protocol, TypeVar

import numpy as np

from perilune._outcomes import BodyState, EndState, Orbit, OrderResult, ShipResult, State
from perilune._row_index import RowIndex
from perilune_shared.dynamics.records import SNAPSHOT, Record, Status, Table
from perilune_shared.orbits.elements import apsides, inverse_semi_major_axis, state_to_elements
from perilune_shared.orbits.formulae import mean_inverse_semi_major_axis
from perilune_shared.orbits.vectors import ZERO, Vector, into_frame, norm, vector
from perilune_shared.wire.codec import encode
from perilune_shared.wire.messages import Event, OrderRecord, event_order
from perilune_shared.wire.public import Map
from perilune_shared.wire.state import WorldReport
from perilune_shared.world.bodies import Body
from perilune_shared.world.errors import InputError
from perilune_shared.world.revolutions import Revolutions, revolutions_of
from perilune_shared.world.setting import build_world

FORMAT = 1

Item = TypeVar("Item")
_ORDER_KEYS = {column.name for column in fields(OrderResult)}
_DIGESTED_COLUMNS = ("status", "body", "position", "velocity", "fuel", "delta_v", "pointing")
_DIGESTED_KEYS = ("id", "type", "outcome", "reason_code", "started", "ended", "delta_v", "phases")


class Bodies(Protocol):
    """A world's own, or those that a recording keeps."""

    bodies: tuple[Body, ...]
    start: float
    end: float

    def body(self, name: str) -> Body: ...

    def state(self, body: Body, centre: Body, time: float) -> tuple[Vector, Vector]: ...


class _Lazy(Mapping[str, Item], Generic[Item]):
    def __init__(self, rows: dict[str, int], build: Callable[[str, int], Item]) -> None:
        self._rows, self._build = rows, build

    def __getitem__(self, name: str) -> Item:
        return self._build(name, self._rows[name])

    def __iter__(self) -> Iterator[str]:
        return iter(self._rows)

    def __len__(self) -> int:
        return len(self._rows)

    def __repr__(self) -> str:
        return repr(dict(self)) if len(self) <= 10 else f"<{len(self):,} by name>"


class Result:
    """A world at one moment, with all that led to it. `to_json` gives what `perilune run --json` prints."""

    def __init__(self, report: WorldReport, events: list[Event], wall_seconds: float = 0.0) -> None:
        self._report = report
        self._orders = {name: records for shard in report.shards for name, records in shard.orders.items()}
        self._system, self.time = self._bodies_and_time()
        self.events = sorted(events, key=event_order)
        self.stats = {"wall_seconds": wall_seconds, "ticks": report.tick, "guidance_steps": report.guidance_steps}

    def __repr__(self) -> str:
        return f"<Result at {self.time:,.1f} s: {len(self.ships):,} ships, {len(self.failures):,} failed>"

    @cached_property
    def ships(self) -> Mapping[str, ShipResult]:
        return _Lazy(self._index.of_kind("ship"), self._ship)

    @cached_property
    def stations(self) -> Mapping[str, State]:
        return _Lazy(self._index.of_kind("station"), self._state)

    @cached_property
    def jumpgates(self) -> Mapping[str, State]:
        return _Lazy(self._index.of_kind("jumpgate"), self._state)

    @cached_property
    def bodies(self) -> Mapping[str, BodyState]:
        return {body.name: self.body_state(body.name, self.time) for body in self._system.bodies}

    @cached_property
    def failures(self) -> list[str]:
        """The ships that crashed, or have an order that did not complete."""
        crashed = self._snapshots["status"] == Status.CRASHED
        failed = {name for name, orders in self._orders.items() if any(o["outcome"] != "completed" for o in orders)}
        if not failed and not crashed.any():
            return []
        return [name for name, row in self._index.of_kind("ship").items() if name in failed or crashed[row]]

    @cached_property
    def digest(self) -> str:
        """A hash of every final state and order outcome, in name order."""
        names = sorted(self._index.rows)
        rows = np.array([self._index.rows[name] for name in names], np.int64)
        digest = hashlib.sha256(encode([self.time, names]))
        for column in _DIGESTED_COLUMNS:
            digest.update(self._snapshots[column][rows].tobytes())
        for name in sorted(self._orders):
            for order in self._orders[name]:
                digest.update(encode([name, *(order[key] for key in _DIGESTED_KEYS)]))
        return digest.hexdigest()

    def body_state(self, name: str, time: float, centre: str | None = None) -> BodyState:
        """A body at any time, about its parent or another body."""
        system = self._system
        if not system.start <= time <= system.end:
            raise InputError(
                f"the ephemeris covers {system.start:,.0f} s to {system.end:,.0f} s, and not {time:,.0f} s"
            )
        body = system.body(name)
        about = system.body(centre) if centre else body.parent
        position, velocity = system.state(body, about, time) if about else (ZERO, ZERO)
        return BodyState(about.name if about else None, position, velocity, body.orientation(time))

    def body_revolutions(self, name: str) -> Revolutions:
        """How often a body has gone round its parent since the epoch, or since a recording began, and its period."""
        system = self._system
        return revolutions_of(system.body(name), system.state, max(system.start, 0.0), self.time)

    def to_dict(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "time": self.time,
            "digest": self.digest,
            "ships": {
                name: {**vars(ship), "orbit": vars(ship.orbit), "orders": self._orders.get(name, [])}
                for name, ship in self.ships.items()
            },
            **{
                key: {name: vars(one) for name, one in getattr(self, key).items()}
                for key in ("stations", "jumpgates", "bodies")
            },
            "events": self.events,
            "stats": self.stats,
        }

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), allow_nan=False)

    def _bodies_and_time(self) -> tuple[Bodies, float]:
        world = build_world(self._report.setting)
        return world.system, world.time_of(self._report.tick)

    def _tally(self) -> tuple[dict[str, int], list[OrderRecord]]:
        """How many ships have each status, and every order's record, without building any ship's result."""
        statuses = self._snapshots["status"][list(self._index.of_kind("ship").values())]
        counts = {status.name.lower(): int(count) for status in Status if (count := (statuses == status).sum())}
        return counts, [order for orders in self._orders.values() for order in orders]

    @cached_property
    def _snapshots(self) -> Table:
        return np.concatenate([np.zeros(0, SNAPSHOT), *(shard.snapshots for shard in self._report.shards)])

    @cached_property
    def _index(self) -> RowIndex:
        return RowIndex(self._report.shards)

    def _state(self, name: str, row: int) -> State:
        snapshot = self._snapshots[row]
        body = self._system.bodies[snapshot["body"]]
        return State(body.name, vector(snapshot["position"]), vector(snapshot["velocity"]))

    def _ship(self, name: str, row: int) -> ShipResult:
        snapshot: Record = self._snapshots[row]
        body, group = self._system.bodies[snapshot["body"]], self._index.groups[row]
        position, velocity = vector(snapshot["position"]), vector(snapshot["velocity"])
        latitude, longitude = body.latitude_longitude(position, self.time)
        return ShipResult(
            status=Status(snapshot["status"]).name.lower(),  # type: ignore[arg-type]
            body=body.name,
            position=position,
            velocity=velocity,
            fuel=float(snapshot["fuel"]),
            orbit=_orbit(body, position, velocity),
            altitude=norm(position) - body.radius,
            lat=math.degrees(latitude),
            lon=math.degrees(longitude),
            pointing=vector(snapshot["pointing"]),
            throttle=float(snapshot["throttle"]),
            revolutions=float(snapshot["revolutions"]),
            period=_finite(float(snapshot["period"])),
            delta_v=float(snapshot["delta_v"]),
            owner=group.table.get("owner"),
            draws={spread.key: float(group.draw(spread, self._index.numbers[[row]])[0]) for spread in group.spreads},
            orders=[_order(record) for record in self._orders.get(name, ())],
        )


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None


def _orbit(body: Body, position: Vector, velocity: Vector) -> Orbit:
    elements = state_to_elements(body.mu, into_frame(body.equator, position), into_frame(body.equator, velocity))
    periapsis, apoapsis = apsides(body.mu, position, velocity)
    alpha = inverse_semi_major_axis(body.mu, position, velocity)
    inclination, *orientation = map(math.degrees, elements[2:])
    altitudes = periapsis - body.radius, _finite(apoapsis - body.radius)
    mean = alpha
    if alpha > 0.0 and elements.semi_latus_rectum > body.radius:
        mean = mean_inverse_semi_major_axis(body.mu, body.j2_area, body.pole, position, velocity)
    node, argument, anomaly = orientation
    size, mean_altitude = 1.0 / alpha if alpha else None, 1.0 / mean - body.radius if mean > 0.0 else None
    return Orbit(size, elements.eccentricity, inclination, *altitudes, node, argument, anomaly, mean_altitude)


def _order(record: OrderRecord) -> OrderResult:
    known = {key: value for key, value in record.items() if key in _ORDER_KEYS}
    if end := record["end_state"]:
        known["end_state"] = EndState(end["body"], vector(end["position"]), vector(end["velocity"]), end["fuel"])
    return OrderResult(**{**known, "resolved": {key: value for key, value in record.items() if key not in _ORDER_KEYS}})


def present(report: WorldReport) -> Map:
    return Result(report, []).to_dict()
