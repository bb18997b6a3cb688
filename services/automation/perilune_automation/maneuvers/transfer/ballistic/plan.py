"""A transfer as it is stored and flown: finite burns, and a chain of states that runs through them.

Its first guess is made from impulses between conics.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import Any, Literal, NamedTuple

from perilune_automation.guidance.burns import SHORTEST_BURN, Burn, Inertial
from perilune_automation.guidance.engine import EngineEstimate
from perilune_automation.guidance.points import Point
from perilune_automation.guidance.ship import Body, Ship
from perilune_automation.maneuvers.transfer.ballistic.conics.model import drifted_state
from perilune_shared.orbits.anomaly import time_to_anomaly
from perilune_shared.orbits.elements import orbit_normal, state_to_elements
from perilune_shared.orbits.formulae import circular_speed
from perilune_shared.orbits.kepler import propagate
from perilune_shared.orbits.vectors import ZERO, Vector, along, blend, cross, dot, norm, scale, sub, unit

Role = Literal["plane_change", "phase", "departure", "broken_plane", "trim", "arrival"]

CLOSING_RATE = 1e-3
"""This rate, in 1/s, puts a distance on one scale with a speed: about what it would cost to close."""
_BURN_SEGMENT, _MOST_BURN_SEGMENTS = 0.25, 24
"""A burn gets a node each time that its orbit has turned by this angle, up to this many."""
_MOST_TRIMS = {"departure": 6, "broken_plane": 4, "phase": 2, "plane_change": 2}
"""The coast that follows each kind of burn has up to this many trims."""
_MOST_HALVINGS = 30


class CircularOrbit(NamedTuple):
    """A destination that is any circular orbit of this radius."""

    centre: Body
    radius: float


Destination = Point | CircularOrbit


class ShootingNode(NamedTuple):
    place: float
    """It runs from 0 to 1 through the first burn, from 1 to 2 through the coast after it, and so on."""
    body: int
    position: Vector
    velocity: Vector


class Constraints(NamedTuple):
    earliest: float
    latest: float
    """The first ignition may not come before `earliest`, nor the departure's after `latest`."""
    shortest: float
    longest: float
    """These bound the time from the departure's ignition to the last cut-off."""
    floors: tuple[float, ...]
    """The radius to stay above, for each body."""
    parabolic_about: int | None = None
    """The body about which the arc has zero energy. It binds only a first guess."""
    departed: float | None = None


class BallisticPlan(NamedTuple):
    roles: tuple[Role, ...]
    burns: tuple[Burn, ...]
    """Each has `Inertial` steering, whose direction is that at its middle. A trim is zero until it is needed."""
    nodes: tuple[ShootingNode, ...]
    constraints: Constraints
    end: float
    """The time of its last node."""

    @property
    def delta_v(self) -> float:
        return sum(burn.delta_v for burn in self.burns)

    def constrained(self, **changes: Any) -> "BallisticPlan":
        return self._replace(constraints=self.constraints._replace(**changes))

    def with_first_burn(self, burn: Burn) -> "BallisticPlan":
        return self._replace(burns=(burn, *self.burns[1:]))

    def after_first_burn(self) -> "BallisticPlan":
        nodes = tuple(node._replace(place=node.place - 2.0) for node in self.nodes if node.place >= 2.0)
        return self._replace(roles=self.roles[1:], burns=self.burns[1:], nodes=nodes)

    def from_mid_burn(self, ship: Ship) -> "BallisticPlan":
        """The plan with only what is left of its first burn, which is under way."""
        burn, left = self.burns[0], self.burns[0].left(ship)
        flown, middle = 1.0 - left / burn.delta_v, ship.time + 0.5 * burn_duration(ship, left)
        rest = Burn(ship.time, left, steering_of(burn)._replace(direction=burn.steering.command(middle).direction))
        ahead = (node for node in self.nodes if node.place > flown)
        nodes = (node._replace(place=min((node.place - flown) / (1.0 - flown), node.place)) for node in ahead)
        return self.with_first_burn(rest)._replace(nodes=(self.nodes[0], *nodes)).constrained(earliest=ship.time)


def steering_of(burn: Burn) -> Inertial:
    assert isinstance(burn.steering, Inertial)
    return burn.steering


def turn_time(ship: Ship) -> float:
    """The time to leave for turning before a burn."""
    return ship.slew_time(math.pi, 1e-3) + 1.0


def burn_duration(ship: Ship, delta_v: float, after: float = 0.0) -> float:
    """It is smooth in the Δv, as shooting needs, since a small burn is throttled down to last about a second."""
    return math.hypot(ship.burn_time(delta_v, after), SHORTEST_BURN)


class Conic(NamedTuple):
    body: Body
    time: float
    position: Vector
    velocity: Vector

    @property
    def normal(self) -> Vector:
        return orbit_normal(self.position, self.velocity)

    def at(self, time: float) -> "Conic":
        return Conic(self.body, time, *propagate(self.body.mu, self.position, self.velocity, time - self.time))

    def drifted(self, time: float) -> "Conic":
        body, span = self.body, time - self.time
        return Conic(body, time, *drifted_state(body.mu, body.j2_area, body.pole, self.position, self.velocity, span))

    def time_to_sweep(self, angle: float) -> float:
        """The time that it takes over an angle of less than a whole turn."""
        p, e, *_, anomaly = state_to_elements(self.body.mu, self.position, self.velocity)
        return time_to_anomaly(self.body.mu, p, e, anomaly, anomaly + angle)

    def mixed(self, other: "Conic", share: float) -> "Conic":
        position = blend(1.0 - share, self.position, share, other.position)
        return Conic(self.body, self.time, position, blend(1.0 - share, self.velocity, share, other.velocity))


Trajectory = Callable[[float], Conic]


class Impulse(NamedTuple):
    role: Role
    before: Conic
    velocity: Vector
    """The velocity after it."""
    coast: Trajectory | None = None
    """What follows it, if that is more than one conic."""

    @property
    def after(self) -> Conic:
        return self.before._replace(velocity=self.velocity)

    @property
    def delta_v(self) -> Vector:
        return sub(self.velocity, self.before.velocity)


def first_guess(impulses: Sequence[Impulse], ship: Ship, constraints: Constraints) -> BallisticPlan:
    """The impulses as burns that take time, with room for trims and with nodes along the way."""
    roles: list[Role] = []
    burns: list[Burn] = []
    nodes: list[ShootingNode] = []

    def add_node(place: float, state: Conic) -> None:
        nodes.append(ShootingNode(2 * len(burns) + place, state.body.index, state.position, state.velocity))

    spent, cutoff, last, turning = 0.0, 0.0, None, turn_time(ship)
    for impulse in impulses:
        delta_v = impulse.delta_v
        duration = burn_duration(ship, norm(delta_v), spent)
        ignition = impulse.before.time - 0.5 * duration
        if last:
            ignition, coast = max(ignition, cutoff + turning), last.coast or last.after.at
            times = _node_times(coast, cutoff, ignition)
            trims = _trim_times(times, cutoff, ignition, _MOST_TRIMS[last.role], 2.0 * (turning + SHORTEST_BURN))
            for start, end in pairwise((cutoff, *trims, ignition)):
                for time in times:
                    if start < time < end:
                        add_node((time - start) / (end - start) - 1.0, coast(time))
                if end < ignition:
                    add_node(0.0, coast(end))
                    add_node(1.0, coast(end + SHORTEST_BURN))
                    roles.append("trim")
                    burns.append(Burn(end, 0.0, Inertial(ZERO)))
        for share, state in _through(impulse, ignition, duration):
            add_node(share, state)
        roles.append(impulse.role)
        burns.append(Burn(ignition, norm(delta_v), Inertial(unit(delta_v), _spin(impulse, duration))))
        spent, cutoff, last = spent + norm(delta_v), ignition + duration, impulse
    return BallisticPlan(tuple(roles), tuple(burns), tuple(nodes), constraints, cutoff)


def _through(impulse: Impulse, ignition: float, duration: float) -> Iterator[tuple[float, Conic]]:
    """A steady burn leaves one conic and joins the other, and cuts the corner between them."""
    before, delta_v = impulse.before, impulse.delta_v
    rate = max(norm(before.velocity), norm(impulse.velocity)) / norm(before.position)
    pieces = min(math.ceil(rate * duration / _BURN_SEGMENT), _MOST_BURN_SEGMENTS)
    for share in (piece / pieces for piece in range(pieces + 1)):
        time = ignition + share * duration
        state = before.at(time).mixed(impulse.after.at(time), share)
        yield share, state._replace(position=along(state.position, 0.5 * duration * share * (1.0 - share), delta_v))


def _spin(impulse: Impulse, duration: float) -> Vector:
    """The thrust turns with the radius or the velocity, whichever is slower, and less on average in a long burn."""
    middle = impulse.before.mixed(impulse.after, 0.5)
    radius, momentum = norm(middle.position), cross(middle.position, middle.velocity)
    spin = scale(1.0 / max(radius * radius, radius * dot(momentum, momentum) / middle.body.mu), momentum)
    half = 0.5 * norm(spin) * duration
    return scale(math.atan(half) / half, spin) if half else ZERO


def _node_times(coast: Trajectory, start: float, end: float, depth: int = 0) -> list[float]:
    """Halves a coast until, in each part, the ship turns by about a radian or less, or doubles its distance."""
    is_short = depth >= 2 and all(end - start < _time_scale(coast(time)) for time in (start, end))
    if is_short or depth >= _MOST_HALVINGS:
        return []
    middle = 0.5 * (start + end)
    return [*_node_times(coast, start, middle, depth + 1), middle, *_node_times(coast, middle, end, depth + 1)]


def _time_scale(state: Conic) -> float:
    radius = norm(state.position)
    return 1.7 * radius / max(norm(state.velocity), circular_speed(state.body.mu, radius))


def _trim_times(times: list[float], start: float, end: float, most: int, gap: float) -> list[float]:
    """Trims are spread evenly through the nodes, which crowd where errors grow fastest, with time to turn for each."""
    roomy = [time for time in times if start + gap < time < end - gap]
    trims: list[float] = []
    for k in range(most if roomy else 0):
        time = roomy[round(k * (len(roomy) - 1) / (most - 1))]
        if not trims or time > trims[-1] + gap:
            trims.append(time)
    return trims


class BallisticState(NamedTuple):
    """What the ballistic strategies remember from one wake-up to the next."""

    began: float
    crosses: bool
    """Whether it goes from one sphere of influence to another."""
    plan: BallisticPlan | None = None
    is_committed: bool = False
    """Whether the next burn has had its last correction."""
    engine: EngineEstimate = EngineEstimate()
    has_news: bool = False
    """Whether the target has done anything since the last correction."""
    fallback_orbit: tuple[int, float] | None = None
    """Once it has departed: the body that it is bound for, and how far from it the plan ends."""
    plans: int = 0
    has_parked: bool = False
