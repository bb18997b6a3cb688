"""The way into orbit about a moon so small that its planet's tide rivals its own gravity, and conics are no guide.

A ship hops a quarter of the way round to a point of its orbit, and joins it there, by burns that are aimed in the real
dynamics. The orbit that lasts is a quasi-satellite's, which is retrograde and near the equator: it is the variation
orbit of Hill (1878), "Researches in the lunar theory".
"""

import cmath
import math
from collections.abc import Callable

from perilune_automation.guidance.burns import Burn, fly_burn, plan_burn
from perilune_automation.guidance.command import Command
from perilune_automation.guidance.prediction import Trial
from perilune_automation.guidance.ship import Ship, Status
from perilune_automation.guidance.targeter import Objective, Variable, target
from perilune_automation.maneuvers.ascent.state import Ascent
from perilune_automation.maneuvers.orbit_change.insertion.steering import heading
from perilune_automation.maneuvers.orbit_change.target_orbit import TargetOrbit
from perilune_shared.orbits.formulae import circular_period, circular_speed
from perilune_shared.orbits.kepler import propagate
from perilune_shared.orbits.vectors import Vector, along, angle_about, blend, cross, dot, norm, sub, unit, vector

_SERIES_PASSES = 6
_LATITUDE, _HEIGHT, _SPEED = 0.25, 0.4, 0.02
"""A quasi-satellite is on its orbit within this sine of latitude, and these shares of its altitude and speed."""
_LOOSEST, _TOLERANCE = 750.0, 1.2
"""A circular orbit is joined within this many metres of its radius. Its apsides may stray this factor more."""
_TILT_TOLERANCE = math.radians(0.095)
"""A ship that is further from the equator than its plane ever goes may keep this error, since only a hop mends it."""
_SHORT_OF_THE_TOP = 0.02
"""A hop ends this share nearer the equator than its plane does, since a ship beyond the plane's top cannot join it."""
_SKIMMING = 0.01
"""A hop has met the ground at this share of the orbit's altitude."""
_ACCURACY = 1e-4
"""A burn is aimed to within this share of the radius or the speed."""


def next_burn(ascent: Ascent, ship: Ship) -> tuple[Burn | None, float | None]:
    """The next burn, unless the ship has arrived, and for a hop, when it will reach its point."""
    ship.plan_in_background()
    if ascent.crossing is not None:
        return _joining(ascent, ship, ascent.crossing), None
    radius, sine = ascent.radius, abs(dot(ship.up, ship.body.pole))
    leeway = _HEIGHT * (radius - ship.body.radius)
    if ascent.is_quasi_satellite:
        is_in_plane, is_there = sine < _LATITUDE, norm(_to_gain(ascent, ship)) < _SPEED * norm(ship.velocity)
    else:
        leeway = min(leeway, _LOOSEST)
        is_in_plane = ascent.inclination is None or sine < math.sin(ascent.inclination) + _TILT_TOLERANCE
        orbit = TargetOrbit(ship.body.index, radius, radius, ascent.inclination, given_tolerance=_TOLERANCE * leeway)
        is_beyond_top = ascent.inclination is not None and sine > math.sin(ascent.inclination)
        is_there = orbit.has_size(ship) and abs(orbit.tilt_error(ship)) <= _TILT_TOLERANCE * is_beyond_top
    if ascent.burn is None or not is_in_plane or abs(norm(ship.position) - radius) > leeway:
        return _hop(ascent, ship)
    return None if is_there else _joining(ascent, ship, ship.time), None


def variation_velocity(ship: Ship) -> Vector:
    """The velocity of the retrograde variation orbit through the ship's position, by Hill's series in m."""
    body, position = ship.body, ship.position
    assert body.parent is not None
    outward, motion = ship.world.system.state(body, body.parent, ship.time)
    normal, planet_rate = unit(cross(outward, motion)), math.tau / circular_period(body.parent.mu, norm(outward))
    longitude = mean_longitude = angle_about(normal, outward, position)
    mean_radius = norm(position)
    for _ in range(_SERIES_PASSES):
        synodic_rate = -math.tau / circular_period(body.mu, mean_radius) - planet_rate
        m, turn = planet_rate / synodic_rate, cmath.exp(1j * mean_longitude)
        size = mean_radius * (1.0 - m**2 / 6.0 + m**3 / 3.0)
        ahead = size * m**2 * (3.0 / 16.0 + m / 2.0 + 7.0 * m**2 / 12.0) * turn**3
        behind = -size * m**2 * (19.0 / 16.0 + 5.0 * m / 3.0 + 43.0 * m**2 / 36.0) / turn
        place = size * turn + ahead + behind
        mean_radius *= norm(position) / abs(place)
        mean_longitude += math.remainder(longitude - cmath.phase(place), math.tau)
    velocity = 1j * (synodic_rate * (size * turn + 3.0 * ahead - behind) + planet_rate * place) * abs(place) / place
    return blend(velocity.real, ship.up, velocity.imag, unit(cross(normal, ship.up)))


def _to_gain(ascent: Ascent, ship: Ship) -> Vector:
    if ascent.is_quasi_satellite:
        return sub(variation_velocity(ship), ship.velocity)
    speed = circular_speed(ship.body.mu, norm(ship.position))
    return blend(speed, heading(ship, ascent.inclination), -1.0, ship.velocity)


def _hop(ascent: Ascent, ship: Ship) -> tuple[Burn, float]:
    """A burn at the top of the climb. A quasi-satellite's is due west, which brings it to the equator."""
    body, radius, speed = ship.body, ascent.radius, circular_speed(ship.body.mu, ascent.radius)
    rise_time = max(dot(ship.velocity, ship.up), 0.0) * dot(ship.position, ship.position) / body.mu
    top = Trial(ship).coast(ship.time + rise_time)
    ahead = heading(top, math.pi if ascent.is_quasi_satellite else ascent.inclination)
    point = unit(along(ahead, -_SHORT_OF_THE_TOP * dot(ahead, body.pole), body.pole))
    crossing = top.time + 0.25 * circular_period(body.mu, radius)

    def miss(trial: Trial) -> Vector:
        """A path that would meet the ground goes on through it, so that the search can find its way out."""
        end = trial.fly(Command(wake_time=crossing, wake_altitude=_SKIMMING * (radius - body.radius)))
        reached = propagate(body.mu, end.position, end.velocity, crossing - end.time)[0]
        return blend(speed / radius, reached, -speed, point)

    climb = 1.5 * (radius - norm(top.position)) / (crossing - top.time)
    return _aimed(ship, top.time, sub(blend(speed, ahead, climb, top.up), top.velocity), miss), crossing


def _joining(ascent: Ascent, ship: Ship, centre: float) -> Burn:
    guess = _to_gain(ascent, Trial(ship).coast(centre))
    return _aimed(ship, centre, guess, lambda trial: _to_gain(ascent, trial.ship))


def _aimed(ship: Ship, centre: float, guess: Vector, miss: Callable[[Trial], Vector]) -> Burn:
    """The burn in one direction that leaves the least miss, which is a velocity, in the real dynamics."""
    speed = circular_speed(ship.body.mu, norm(ship.position))
    tanker = ship.vehicle._replace(dry_mass=0.5 * ship.vehicle.dry_mass)  # whether it has the fuel is another question
    ample = ship.changed(tanker, fuel=ship.mass - tanker.dry_mass)

    def evaluate(x: float, y: float, z: float) -> Vector:
        trial, burn = Trial(ample), plan_burn((x, y, z), ship, centre)
        while trial.ship.status == Status.FLYING and trial.ship.fuel:
            burn, command = fly_burn(burn, trial.ship)
            if command is None:
                return miss(trial)
            trial.fly(command._replace(wake_time=command.wake_time or trial.ship.time + ship.circular_period))
        return (math.nan,) * 3

    found = target(evaluate, [Variable(part, speed) for part in guess], [Objective(0.0, _ACCURACY * speed)] * 3)
    return plan_burn(vector(found.values), ship, centre)
