"""The 240 rendezvous cases: every strategy and budget, kind of target, reach and built-in class.

Each is an ordinary scenario, flown to its end by the production workers on the memory bus.

    for flight in fly(cases(strategy="hohmann", soi="cross")):
        print(flight.name, flight.outcome, flight.delta_v)
"""

import math
import tomllib
from collections.abc import Collection, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import product

from perilune._local import run
from perilune._result import Result
from perilune_shared.orbits.elements import state_to_elements
from perilune_shared.orbits.vectors import add, into_frame
from perilune_shared.world.classes import BUILT_IN_CLASSES
from perilune_shared.world.errors import InputError, unknown
from perilune_shared.world.lagrange import find_lagrange_point
from perilune_shared.world.setting import build_world

__all__ = ["Case", "Flight", "cases", "fly"]

_BALLISTIC = ("hohmann", "fast", "express", "parabolic", "lambert")
_BUDGETS = ("efficient", "fastest", None, 0.25, 0.75)
_SECTIONS = {"station": "stations", "ship": "ships", "jumpgate": "jumpgates"}
_POINTS = {"same": "Earth-Luna L4", "cross": "Earth-Luna L1"}
_ORBITS = {
    "same": 'body = "Earth", altitude = "35786 km", true_anomaly = 90',
    "cross": 'body = "Luna", altitude = "100 km"',
}

_Filter = str | float | Collection[str | float] | None


@dataclass(frozen=True)
class Case:
    name: str
    strategy: str
    budget: str | float | None
    target_type: str
    soi: str
    ship_class: str

    def toml(self, attitude: str = "slew") -> str:
        """The text of its scenario file."""
        is_point = self.target_type == "lagrange"
        plane = _lunar_plane() if is_point or self.soi == "cross" else ""
        target = _POINTS[self.soi] if is_point else "target"
        budget = "" if self.budget is None else f", budget = {self.budget!r}".replace("'", '"')
        lines = [
            f"# The rendezvous case {self.name}\n",
            f'[world]\nattitude = "{attitude}"\n',
            f'[[ships]]\nname = "chaser"\nclass = "{self.ship_class}"',
            f'orbit = {{ body = "Earth", altitude = "400 km"{plane} }}',
            f'orders = [{{ type = "rendezvous", target = "{target}", strategy = "{self.strategy}"{budget} }}]\n',
        ]
        if not is_point:
            lines.append(f'[[{_SECTIONS[self.target_type]}]]\nname = "target"\norbit = {{ {_ORBITS[self.soi]} }}\n')
        return "\n".join(lines)


@dataclass(frozen=True)
class Flight(Case):
    """A case, and how it went."""

    outcome: str
    reason: str | None
    duration: float
    ticks: int
    phases: list[str]
    delta_v: float
    fuel: float
    """What is left."""
    distance: float
    relative_speed: float
    """These two come from the physics state as the run ends, not from what the order says of itself."""


def cases(
    *,
    strategy: _Filter = None,
    budget: _Filter = None,
    target_type: _Filter = None,
    soi: _Filter = None,
    ship_class: _Filter = None,
) -> list[Case]:
    """Each filter is a value or several. The budget `"none"` picks the cases that give none."""
    methods = [*product(_BALLISTIC, [None]), *product(["brachistochrone"], _BUDGETS)]
    every = [
        Case("-".join(str(part) for part in (*method, *rest) if part), *method, *rest)
        for method, *rest in product(methods, [*_SECTIONS, "lagrange"], _POINTS, BUILT_IN_CLASSES)
    ]
    filters = {"strategy": strategy, "budget": budget, "target_type": target_type, "soi": soi, "ship_class": ship_class}
    chosen = every
    for key, wanted in filters.items():
        if wanted is not None:
            words = {_word(one) for one in ([wanted] if isinstance(wanted, str | float | int) else wanted)}
            known = dict.fromkeys(_word(getattr(case, key)) for case in every)
            if strange := words.difference(known):
                raise InputError(unknown(key.replace("_", " "), min(strange), known))
            chosen = [case for case in chosen if _word(getattr(case, key)) in words]
    return chosen


def fly(chosen: Iterable[Case], *, attitude: str = "slew", processes: int | None = None) -> Iterator[Flight]:
    """Yields the flights in the order of the cases. Left out, `processes` is one for each core."""
    fly_one, queue = partial(_fly_one, attitude=attitude), list(chosen)
    here = len(queue) if processes == 1 else 1  # the first compiles the kernels, so that the others need not each do so
    yield from map(fly_one, queue[:here])
    if queue[here:]:
        with ProcessPoolExecutor(processes) as pool:
            yield from pool.map(fly_one, queue[here:])


def _fly_one(case: Case, attitude: str) -> Flight:
    result = run(tomllib.loads(case.toml(attitude)))
    ship = result.ships["chaser"]
    order, (distance, speed) = ship.orders[0], _separation(case, result)
    return Flight(
        *(case.name, case.strategy, case.budget, case.target_type, case.soi, case.ship_class),
        outcome=order.outcome,
        reason=order.reason,
        duration=result.time if order.ended is None else order.ended,
        ticks=int(result.stats["ticks"]),
        phases=order.phases,
        delta_v=order.delta_v,
        fuel=ship.fuel,
        distance=distance,
        relative_speed=speed,
    )


def _separation(case: Case, result: Result) -> tuple[float, float]:
    system, ship = build_world({}).system, result.ships["chaser"]
    if case.target_type == "lagrange":
        point = find_lagrange_point(system, _POINTS[case.soi])
        assert point is not None
        position, velocity = point.state(system.body(ship.body), result.time)
    else:
        target = getattr(result, _SECTIONS[case.target_type])["target"]
        centre = result.body_state(target.body, result.time, ship.body)
        position, velocity = add(centre.position, target.position), add(centre.velocity, target.velocity)
    return math.dist(position, ship.position), math.dist(velocity, ship.velocity)


def _lunar_plane() -> str:
    """The keys that put an Earth orbit in Luna's orbital plane at the epoch."""
    system = build_world({}).system
    earth = system.body("Earth")
    position, velocity = system.state(system.body("Luna"), earth, 0.0)
    elements = state_to_elements(earth.mu, into_frame(earth.equator, position), into_frame(earth.equator, velocity))
    inclination, node = map(math.degrees, elements[2:4])
    return f", inclination = {inclination:.6f}, longitude_of_ascending_node = {node:.6f}"


def _word(value: object) -> str:
    return str(value).strip().lower()
